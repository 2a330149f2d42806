//! The units in which a self-tuning model works.

use super::extremes::Extremes;
use super::moments::Pooled;
use crate::Result;
use crate::kernel::{Isa, Padded, Rows, Standardiser};

/// A smaller difference within a column counts as this one, so that no product overflows.
pub(in crate::model) const LEAST_RANGE: f64 = 1e-30;
/// A far value lies this many half-ranges from its centre. It is no whole number, so that for a
/// column of whole numbers rounding cannot decide.
const FAR: f64 = 8.01;
/// In two columns at once, scaled values above this would round the other rows out of the sums.
const MOST_JOINTLY: f64 = 1e5;
/// The scaled size of the first value that differs from a column's only one so far.
const FIRST_DIFFERENCE: f64 = 2.0;

/// Turns `x` into `z = ((x − centre)·gain, 1)`, which is in half-ranges of each column.
#[derive(Clone, Debug)]
pub struct Scaling {
    pub(in crate::model) centres: Padded,
    /// 0 for a column that has never varied.
    pub(in crate::model) gains: Padded,
    /// What is subtracted from each reward.
    pub(in crate::model) baseline: f64,
    /// Before any data there is no centre, and all rows look alike.
    pub(in crate::model) is_blank: bool,
}

impl Scaling {
    /// For no data.
    pub(super) fn blank(dim: usize) -> Self {
        Self {
            centres: Padded::zeros(dim),
            gains: Padded::zeros(dim),
            baseline: 0.0,
            is_blank: true,
        }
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
    /// Returns whether it did.
    pub(super) fn note_difference(&mut self, column: usize, x: f64) -> bool {
        let difference = (x - self.centres[column]).abs();
        let is_first = self.gains[column] == 0.0 && difference > 0.0 && !self.is_blank;
        if is_first {
            self.gains[column] = FIRST_DIFFERENCE / difference.max(LEAST_RANGE);
        }
        is_first
    }

    /// Whether a value lies so far out that, if it is a new extreme, a refit is due.
    #[inline(always)]
    pub(super) fn is_far(&self, column: usize, x: f64) -> bool {
        self.distance(column, x) > FAR
    }

    #[inline(always)]
    fn distance(&self, column: usize, x: f64) -> f64 {
        (x - self.centres[column]).abs() * self.gains[column]
    }

    /// Whether a value is so far out that a row with two such must be weighed down.
    #[inline(always)]
    pub(super) fn is_huge(&self, column: usize, x: f64) -> bool {
        self.distance(column, x) > MOST_JOINTLY
    }

    /// What the weight of the row `x` must be multiplied by, to spare the digits of the sums.
    ///
    /// It is 1 unless several values are huge. Such a row pins one combination of the coefficients
    /// to zero, and does so as surely at the lower weight.
    #[inline]
    pub(super) fn weight_limit(&self, x: &[f64]) -> f64 {
        let columns = x.iter().zip(self.centres.iter().zip(self.gains.iter()));
        let distances = columns.map(|(x, (centre, gain))| (x - centre).abs() * gain);
        if distances.clone().filter(|&distance| distance > MOST_JOINTLY).count() < 2 {
            return 1.0;
        }
        let top_two =
            |(first, second): (f64, f64), z: f64| (first.max(z), second.max(first.min(z)));
        (MOST_JOINTLY / distances.fold((0.0, 0.0), top_two).1).powi(2)
    }

    /// Checks the rows from `first` on, and writes `z` for as many as `out` has room for.
    #[inline]
    pub fn write(&self, rows: &Rows, first: usize, out: &mut [f64]) -> Result<()> {
        let unscaled = if self.is_blank { 0.0 } else { FIRST_DIFFERENCE };
        let Self { centres, gains, .. } = self;
        Standardiser { centres, gains, unscaled }.write(Isa::active(), rows, first, out)
    }

    /// Turns coefficients of `z` into those of `(x, 1)`.
    pub fn unscale(&self, theta: &mut [f64]) {
        let (slopes, offset) = theta.split_at_mut(self.dim());
        for (slope, (centre, gain)) in
            slopes.iter_mut().zip(self.centres.iter().zip(self.gains.iter()))
        {
            *slope *= gain;
            offset[0] -= *slope * centre;
        }
        offset[0] += self.baseline;
    }
}
