//! The units in which a self-tuning model works.

use super::extremes::Extremes;
use super::moments::Pooled;
use crate::Result;
use crate::kernel::{Isa, Rows};

/// A smaller difference within a column counts as this one, so that no product overflows.
pub(in crate::model) const LEAST_RANGE: f64 = 1e-30;
/// No scaled feature is larger, for the same reason.
const MOST_SCALED: f64 = 1e40;
/// The scaled size of the first value that differs from a column's only one so far.
const FIRST_DIFFERENCE: f64 = 2.0;

/// Turns `x` into `z = ((x − centre)·gain, 1)`, which is in half-ranges of each column.
#[derive(Clone, Debug)]
pub struct Scaling {
    pub(in crate::model) centres: Vec<f64>,
    /// 0 for a column that has never varied.
    pub(in crate::model) gains: Vec<f64>,
    /// What is subtracted from each reward.
    pub(in crate::model) baseline: f64,
    /// Before any data there is no centre, and all rows look alike.
    pub(in crate::model) is_blank: bool,
}

impl Scaling {
    /// For no data.
    pub(super) fn blank(dim: usize) -> Self {
        Self { centres: vec![0.0; dim], gains: vec![0.0; dim], baseline: 0.0, is_blank: true }
    }

    /// For these data. Returns too the total variance of the scaled columns, or 1 if that is more.
    pub(super) fn new(extremes: &[Extremes], pooled: &Pooled) -> (Self, f64) {
        let dim = extremes.len();
        let (mut scaling, mut total) = (Self::blank(dim), 0.0);
        for (j, extremes) in extremes.iter().enumerate() {
            let Some((range, has_outliers)) = extremes.range() else { continue };
            let (low, high) = range.into_inner();
            let gain = if high > low { 2.0 / (high - low).max(LEAST_RANGE) } else { 0.0 };
            // Outliers would drag the mean along, and swamp the variance of every other column.
            let centre = if has_outliers { low.midpoint(high) } else { pooled.means[j] };
            let uniform = 1.0 / 3.0;
            total += if has_outliers { uniform } else { pooled.variances[j] * gain * gain };
            (scaling.centres[j], scaling.gains[j]) = (centre.clamp(low, high), gain);
            scaling.is_blank = false;
        }
        (Self { baseline: pooled.means[dim], ..scaling }, f64::max(total, 1.0))
    }

    /// The number of raw features.
    #[inline]
    pub fn dim(&self) -> usize {
        self.gains.len()
    }

    /// What is subtracted from each reward.
    #[inline]
    pub fn baseline(&self) -> f64 {
        self.baseline
    }

    /// Gives a column that has never varied the scale at which `x` was offered.
    ///
    /// That is exact, as all earlier rows were 0 there at any scale.
    pub(super) fn note_difference(&mut self, column: usize, x: f64) {
        if self.gains[column] == 0.0 && !self.is_blank {
            let difference = (x - self.centres[column]).abs();
            self.gains[column] = FIRST_DIFFERENCE / difference.max(LEAST_RANGE);
        }
    }

    /// Turns a checked `x`, at the start of `row`, into `z`.
    #[inline(always)]
    pub(super) fn apply(&self, row: &mut [f64]) {
        let first = if self.is_blank { 0.0 } else { FIRST_DIFFERENCE };
        for (x, (centre, &gain)) in row.iter_mut().zip(self.centres.iter().zip(&self.gains)) {
            let offset = *x - centre;
            let is_new = (gain == 0.0) & (offset != 0.0);
            let z = if is_new { first.copysign(offset) } else { offset * gain };
            *x = z.clamp(-MOST_SCALED, MOST_SCALED);
        }
        row[self.dim()] = 1.0;
    }

    /// Checks the rows from `first` on, and writes `z` for as many as `out` has room for.
    pub fn write(&self, rows: &Rows, first: usize, out: &mut [f64]) -> Result<()> {
        Isa::active().vectorize(
            #[inline(always)]
            || {
                for (row, out) in (first..).zip(out.chunks_exact_mut(self.dim() + 1)) {
                    rows.read(row, out)?;
                    self.apply(out);
                }
                Ok(())
            },
        )
    }

    /// Turns coefficients of `z` into those of `(x, 1)`.
    pub fn unscale(&self, theta: &mut [f64]) {
        let (slopes, offset) = theta.split_at_mut(self.dim());
        for (slope, (centre, gain)) in slopes.iter_mut().zip(self.centres.iter().zip(&self.gains)) {
            *slope *= gain;
            offset[0] -= *slope * centre;
        }
        offset[0] += self.baseline;
    }
}
