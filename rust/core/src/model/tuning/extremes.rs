//! The range of a column, without its outliers.

use std::ops::RangeInclusive;

/// The distinct values that are kept at each end.
const EACH_END: usize = 8;
/// An outlier lies this many times the range of the other values away from them. It is no whole
/// number, so that for a column of whole numbers rounding cannot decide.
const OUTLIER_GAP: f64 = 30.3;

/// A column's lowest and highest distinct values. They do not depend on the order of the rows.
#[derive(Clone, Copy, Debug)]
pub(in crate::model) struct Extremes {
    /// Ascending, and then NaN.
    values: [f64; 2 * EACH_END],
}

impl Default for Extremes {
    fn default() -> Self {
        Self { values: [f64::NAN; 2 * EACH_END] }
    }
}

impl Extremes {
    /// In ascending order.
    pub fn values(&self) -> &[f64] {
        &self.values[..self.values.partition_point(|value| !value.is_nan())]
    }

    /// Whether it would keep this value, and does not have it yet.
    #[inline(always)]
    pub fn lacks(&self, x: f64) -> bool {
        let values = &self.values;
        let is_inside = self.is_full() & (values[EACH_END - 1] <= x) & (x <= values[EACH_END]);
        !(is_inside || values.iter().fold(false, |found, &value| found | (value == x)))
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        !self.values[2 * EACH_END - 1].is_nan()
    }

    /// Takes in a value.
    #[inline(always)]
    pub fn insert(&mut self, x: f64) {
        if self.lacks(x) {
            self.insert_new(x);
        }
    }

    #[cold]
    fn insert_new(&mut self, x: f64) {
        let is_full = self.is_full();
        let at = self.values.partition_point(|&value| value < x);
        if is_full && at > EACH_END {
            self.values.copy_within(EACH_END + 1..at, EACH_END);
            self.values[at - 1] = x;
        } else {
            let end = if is_full { EACH_END } else { 2 * EACH_END };
            self.values.copy_within(at..end - 1, at + 1);
            self.values[at] = x;
        }
    }

    /// Takes in what another has seen.
    pub fn merge(&mut self, other: &Self) {
        other.values().iter().for_each(|&x| self.insert(x));
    }

    /// The range without outliers, and whether there are any. `None` if it has seen no value.
    ///
    /// It starts at the middle, and takes in the nearest value until that is an outlier. Outliers
    /// are always a minority of the distinct values, so a rare 1 among zeros is not one.
    pub fn range(&self) -> Option<(RangeInclusive<f64>, bool)> {
        let values = self.values();
        let last = values.len().checked_sub(1)?;
        let (mut low, mut high) = (last / 2, values.len() / 2);
        while high - low < last {
            let below = if low > 0 { values[low] - values[low - 1] } else { f64::INFINITY };
            let above = if high < last { values[high + 1] - values[high] } else { f64::INFINITY };
            let is_majority = 2 * (high - low + 1) > values.len();
            if is_majority && below.min(above) > OUTLIER_GAP * (values[high] - values[low]) {
                break;
            }
            if below < above { low -= 1 } else { high += 1 }
        }
        Some((values[low]..=values[high], high - low < last))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::normals;

    fn of(values: &[f64]) -> Extremes {
        let mut extremes = Extremes::default();
        values.iter().for_each(|&x| extremes.insert(x));
        extremes
    }

    #[test]
    fn it_keeps_both_ends_of_a_sorted_copy() {
        for len in [1, 5, 16, 17, 300] {
            let values: Vec<_> =
                normals(len as u64, len).iter().map(|x| (x * 9.0).round()).collect();
            let mut sorted = values.clone();
            sorted.sort_by(f64::total_cmp);
            sorted.dedup();
            if sorted.len() > 2 * EACH_END {
                sorted.drain(EACH_END..sorted.len() - EACH_END);
            }
            assert_eq!(of(&values).values(), sorted);
        }
    }

    #[test]
    fn only_a_distant_minority_is_left_out() {
        assert_eq!(of(&[]).range(), None);
        assert_eq!(of(&[0.0, 0.0, 1e9]).range(), Some((0.0..=1e9, false)));
        assert_eq!(of(&[0.0, 1.0, -9999.0]).range(), Some((0.0..=1.0, true)));
        assert_eq!(of(&[9999.0, 2.0, 0.0, 1.0, -9999.0]).range(), Some((0.0..=2.0, true)));
        assert_eq!(of(&[1.0, 10.0, 100.0, 1000.0]).range(), Some((1.0..=1000.0, false)));
    }
}
