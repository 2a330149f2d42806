//! The constant `c(theta, A)` of Lattimore and Szepesvári (2017): no consistent policy has regret
//! that grows more slowly than `c·ln n`.
//!
//! Optimal actions cost nothing, so they get infinite weight and their span is projected out.
//! With `z` what is left of an action and `gap` its regret, put `u = z / sqrt(gap)` and
//! `v = z / gap`. Then `c = 2·sigma²·min Σ w`, over `w ≥ 0` with `vᵀ(Σ w·uuᵀ)⁻¹v ≤ 1` for every `v`.

mod design;
mod newton;
mod whitening;

use faer::{Col, ColRef, Mat};

use super::geometry::{NEGLIGIBLE, columns, equilibrate, normalised, principal_axes, whitened};
use crate::kernel::Rows;
use crate::{Cancel, Error, Result, limits};

/// An action whose gap is this small beside `|x|·|theta|` is taken to be optimal.
const OPTIMAL: f64 = 1e-12;

/// `c`, with the proof of both its bounds. The vectors run over all sets' actions in turn.
#[derive(Clone, Debug)]
pub struct LowerBound {
    /// `c` is at least this.
    pub lower: f64,
    /// The cost of the allocation, so `c` is at most this.
    pub upper: f64,
    /// Plays of each action for each unit of `ln n`. Infinite for optimal actions.
    pub allocation: Vec<f64>,
    /// The multiplier of each action's constraint, which sum to `lower`.
    pub multipliers: Vec<f64>,
    /// Whether some set has distinct optimal actions, which the theorem does not cover.
    pub tied: bool,
    /// Whether the bounds are within the tolerance of each other.
    pub converged: bool,
}

/// Solves for `c`, where each round offers one of `sets` at random.
pub fn lower_bound(
    sets: &[Rows],
    theta: &[f64],
    noise_sd: f64,
    tolerance: f64,
    cancel: &Cancel,
) -> Result<LowerBound> {
    let (mut points, longest) = normalised(sets)?;
    limits::length("theta", theta.len(), points.nrows())?;
    limits::each("theta", theta, limits::magnitude)?;
    limits::positive("noise_sd", noise_sd)?;
    if !(1e-10..1.0).contains(&tolerance) {
        return Err(Error::must_be("tol", "at least 1e-10 and below 1", format!("{tolerance:?}")));
    }
    // c does not depend on the coordinates, so no threshold below may depend on their units.
    let theta = Col::from_iter(
        theta.iter().zip(equilibrate(&mut points)).map(|(value, scale)| value * scale),
    );
    let length = theta.norm_l2().max(f64::MIN_POSITIVE);
    let (gaps, tied) = gaps(sets, &points, (theta / length).as_ref());

    let (optimal, others): (Vec<_>, Vec<_>) = (0..gaps.len()).partition(|&at| gaps[at] <= OPTIMAL);
    let (free, _) = principal_axes(columns(points.as_ref(), &optimal).as_ref())?;
    let residuals = &points - &free * (free.transpose() * &points);
    let kept: Vec<_> =
        others.into_iter().filter(|&at| residuals.col(at).norm_l2() > NEGLIGIBLE).collect();

    let (mut allocation, multipliers) = (vec![0.0; gaps.len()], vec![0.0; gaps.len()]);
    optimal.iter().for_each(|&at| allocation[at] = f64::INFINITY);
    let mut bound =
        LowerBound { lower: 0.0, upper: 0.0, allocation, multipliers, tied, converged: true };
    if kept.is_empty() {
        return Ok(bound);
    }
    let z = whitened(columns(residuals.as_ref(), &kept).as_ref())?;
    let scaled = |power: f64| {
        let scales: Vec<_> = kept.iter().map(|&at| gaps[at].powf(-power)).collect();
        Mat::from_fn(z.nrows(), z.ncols(), |i, j| z[(i, j)] * scales[j])
    };
    let solution = design::solve(scaled(0.5).as_ref(), scaled(1.0).as_ref(), tolerance, cancel)?;

    // The gaps were divided by `scale`, and c is inversely proportional to them.
    let scale = longest * length;
    let unit = 2.0 * noise_sd * noise_sd / scale;
    for &(at, weight) in &solution.weights {
        bound.allocation[kept[at]] = unit * weight / (gaps[kept[at]] * scale);
    }
    solution.multipliers.iter().for_each(|&(at, value)| bound.multipliers[kept[at]] = unit * value);
    (bound.lower, bound.upper) = (unit * solution.lower.min(solution.upper), unit * solution.upper);
    bound.converged = solution.relative_gap() <= tolerance;
    Ok(bound)
}

/// Each action's gap within its own set, and whether any set has distinct optimal actions.
fn gaps(sets: &[Rows], points: &Mat<f64>, theta: ColRef<f64>) -> (Vec<f64>, bool) {
    let (means, mut gaps, mut tied) = (points.transpose() * theta, Vec::new(), false);
    for rows in sets {
        let set = gaps.len()..gaps.len() + rows.len();
        let best =
            set.clone().fold(set.start, |best, at| if means[at] > means[best] { at } else { best });
        for at in set {
            gaps.push(means[best] - means[at]);
            tied |=
                gaps[at] <= OPTIMAL && (points.col(at) - points.col(best)).norm_l2() > NEGLIGIBLE;
        }
    }
    (gaps, tied)
}
