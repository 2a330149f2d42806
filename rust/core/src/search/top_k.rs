//! The best k candidates so far.

use std::cmp::Ordering;

use crate::{Error, Result};

/// Collects the `k` highest scores. Exact ties go to the lowest index, in any order of arrival.
#[derive(Clone, Debug, Default)]
pub struct TopK {
    k: usize,
    /// Up to `1.5k` entries, cut back to the best `k` when full: O(1) an offer, amortised.
    entries: Vec<(f64, u32)>,
    /// The `k`-th best at the last cut.
    bar: (f64, u32),
    /// The highest score at which a candidate has tied with the bar, or NaN.
    tied_score: f64,
}

fn best_first(a: &(f64, u32), b: &(f64, u32)) -> Ordering {
    b.0.total_cmp(&a.0).then(a.1.cmp(&b.1))
}

impl TopK {
    /// Forgets everything and starts to collect `k`.
    #[inline]
    pub fn reset(&mut self, k: usize) {
        (self.k, self.bar, self.tied_score) = (k, (f64::NEG_INFINITY, u32::MAX), f64::NAN);
        self.entries.clear();
    }

    /// Starts to collect `k`, which are known to score `threshold` or more.
    #[inline]
    pub fn reset_above(&mut self, threshold: f64, k: usize) {
        self.reset(k);
        self.bar.0 = threshold;
    }

    /// Forgets the candidates, which may be offered again, but keeps the threshold that they set.
    #[inline]
    pub fn keep_threshold_only(&mut self) {
        self.reset_above(self.threshold(), self.k);
    }

    /// How many are wanted.
    #[inline]
    pub fn k(&self) -> usize {
        self.k
    }

    /// No candidate that scores below this can be among the best.
    #[inline]
    pub fn threshold(&self) -> f64 {
        self.bar.0
    }

    /// Considers a candidate that has not been offered before.
    #[inline]
    pub fn offer(&mut self, score: f64, index: usize) {
        if score > self.bar.0 || (score == self.bar.0 && self.wins_tie(index)) {
            // Adding 0 makes -0.0 tie with 0.0 in the total order.
            let entry = (score + 0.0, index as u32);
            if self.k == 1 {
                self.bar = entry;
            } else {
                self.push(entry);
            }
        }
    }

    #[inline]
    fn wins_tie(&mut self, index: usize) -> bool {
        if self.bar.1 != u32::MAX {
            self.tied_score = self.bar.0;
        }
        (index as u32) < self.bar.1
    }

    /// The best candidate of a search for one, unless another has the same score.
    #[inline]
    pub(super) fn sole_best(&self) -> Option<usize> {
        (self.tied_score != self.bar.0).then_some(self.bar.1 as usize)
    }

    fn push(&mut self, entry: (f64, u32)) {
        self.entries.push(entry);
        if self.entries.len() == self.k || self.entries.len() > self.k + self.k / 2 {
            self.bar = *self.entries.select_nth_unstable_by(self.k - 1, best_first).1;
            self.entries.truncate(self.k);
        }
    }

    /// Takes in what another thread collected.
    pub fn absorb(&mut self, other: &mut Self) {
        other.sorted().iter().for_each(|&(score, index)| self.offer(score, index as usize));
        self.tied_score = self.tied_score.max(other.tied_score);
    }

    /// This, unless no candidate had a score: only a forged saved model can bring that about.
    #[inline]
    pub fn found(&mut self) -> Result<&mut Self> {
        if self.bar.1 == u32::MAX && self.entries.len() < self.k {
            return Err(Error::Invalid("the model gives no score that is a number".into()));
        }
        Ok(self)
    }

    /// The best candidate, of which there must be one.
    #[inline]
    pub fn best(&mut self) -> usize {
        if self.k == 1 { self.bar.1 as usize } else { self.sorted()[0].1 as usize }
    }

    /// Writes them, best first.
    #[inline]
    pub fn write(&mut self, out: &mut [i64]) {
        out.iter_mut().zip(self.indices()).for_each(|(out, index)| *out = index as i64);
    }

    /// The best `k`, best first.
    pub fn indices(&mut self) -> impl Iterator<Item = usize> {
        self.sorted().iter().map(|entry| entry.1 as usize)
    }

    /// The best `k` with their scores, best first.
    pub(super) fn sorted(&mut self) -> &[(f64, u32)] {
        if self.k == 1 {
            return &std::slice::from_ref(&self.bar)[..usize::from(self.bar.1 != u32::MAX)];
        }
        self.entries.sort_unstable_by(best_first);
        self.entries.truncate(self.k);
        &self.entries
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::normals;

    #[test]
    fn agrees_with_a_stable_sort_in_any_order_of_arrival() {
        let scores: Vec<_> = normals(0, 200).iter().map(|x| (3.0 * x).round()).collect();
        let mut expected: Vec<_> = (0..200).collect();
        expected.sort_by(|&a, &b| scores[b].partial_cmp(&scores[a]).unwrap());
        for k in [1, 2, 3, 10, 120, 200] {
            let mut top = TopK::default();
            top.reset(k);
            (0..200).map(|i| i * 77 % 200).for_each(|i| top.offer(scores[i], i));
            assert_eq!(top.indices().collect::<Vec<_>>(), expected[..k]);
        }
    }
}
