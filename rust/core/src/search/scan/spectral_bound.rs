//! A bound on every width at once: `width(x) ≤ bound·|x|`.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};

use crate::kernel::UdFactor;
use crate::model::Version;

/// Squarings of `V⁻¹`. The bound is within `d^(1/32)` of the best possible.
const SQUARINGS: i32 = 3;
/// Above this, measuring would hold up one decision for too long, and the trace serves.
const MOST_DIM: usize = 512;

/// An upper bound on the square root of the largest eigenvalue of `V⁻¹`.
///
/// Within an epoch no width grows by more than the drift, so an old bound stays true with that. It is measured again once the
/// widths that it failed to rule out have cost several times what measuring does.
#[derive(Clone, Debug, Default)]
pub struct SpectralBound {
    /// Over the model's drift.
    bound: f64,
    /// The model's version when the bound was measured.
    measured: Option<Version>,
    spent: usize,
    powers: Vec<Mat<f64>>,
}

impl SpectralBound {
    /// Notes that this many rows got past the bound.
    pub fn charge(&mut self, rows: usize) {
        self.spent += rows;
    }

    /// The bound, for a scan of `rows` rows; infinite while it is not worth measuring.
    pub fn get(&mut self, factor: &UdFactor, now: Version, rows: usize) -> f64 {
        let is_due = match self.measured.filter(|then| then.epoch == now.epoch) {
            Some(then) => now.has_outgrown(then) && self.spent > 200 * factor.dim(),
            None if self.spent + rows > 50 * factor.dim() => true,
            None => return f64::INFINITY,
        };
        if is_due {
            self.bound = (1.0 + 1e-9) * self.measure(factor).sqrt() / now.drift;
            (self.measured, self.spent) = (Some(now), 0);
        }
        self.bound * now.drift
    }

    /// The largest eigenvalue is at most `|Pⁿ|^(1/n)` in the Frobenius norm, for `P = V⁻¹`.
    fn measure(&mut self, factor: &UdFactor) -> f64 {
        let dim = factor.dim();
        if dim > MOST_DIM {
            let column = |j| (0..=j).map(|i| factor.upper(i, j).powi(2)).sum::<f64>();
            return factor.diagonal().iter().enumerate().map(|(j, d)| d * column(j)).sum();
        }
        self.powers.resize_with(2, || Mat::zeros(dim, dim));
        let [power, next] = &mut self.powers[..] else { unreachable!() };
        factor.write_root(power);
        // `power` is scaled to unit norm as it is squared, and `bound` collects the scales.
        let mut bound = 1.0;
        for squared in -1..=SQUARINGS {
            let norm = power.norm_l2();
            if norm == 0.0 {
                return 0.0;
            }
            bound *= norm.powf(0.5_f64.powi(squared));
            if squared < SQUARINGS {
                let scale = norm.powi(-2);
                matmul(&mut *next, Accum::Replace, &*power, power.transpose(), scale, Par::Seq);
                std::mem::swap(power, next);
            }
        }
        bound
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::normals;
    use crate::kernel::Rows;
    use crate::model::{Prior, SharedModel};

    #[test]
    fn is_just_above_the_largest_singular_value() {
        let mut model = SharedModel::new(Prior::ridge(12, 0.01).unwrap());
        for round in 0..60 {
            let exact = model.ridge().root().singular_values().unwrap()[0];
            let ratio =
                SpectralBound::default().get(model.ridge().factor(), model.version(), 10_000)
                    / exact;
            assert!((1.0..1.09).contains(&ratio), "{ratio}");
            model.update(&Rows::doubles("x", &normals(round, 12), 12), 0, 0.0, 1.0).unwrap();
        }
    }
}
