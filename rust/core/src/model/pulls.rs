//! Independent actions: all that matters is how often each was played, and what it paid.

use crate::format::{Floats, counter, expect, stored, within};
use crate::{Result, limits};

/// Plays and total reward, by action.
#[derive(Clone, Debug, PartialEq)]
pub struct Pulls {
    counts: Vec<f64>,
    sums: Vec<f64>,
    total: u64,
}

impl Pulls {
    /// No plays of any of `actions` actions.
    pub fn new(actions: usize) -> Result<Self> {
        // With room for what a rule keeps besides.
        limits::count("n_actions", actions, limits::MAX_ARMS)?;
        limits::reserve("the actions", 96 * actions)?;
        let zeros = vec![0.0; actions];
        Ok(Self { counts: zeros.clone(), sums: zeros, total: 0 })
    }

    /// Its stored form.
    pub fn store(self) -> stored::Pulls<'static> {
        stored::Pulls {
            counts: Floats::Values(self.counts.into()),
            sums: Floats::Values(self.sums.into()),
        }
    }

    /// The stored plays of this many actions.
    pub fn restore(stored: stored::Pulls, actions: usize) -> Result<Self> {
        let counts = stored.counts.read("counts", actions, 0.0..=1e16)?;
        expect(counts.iter().all(|count| count.fract() == 0.0), "counts")?;
        let total = counts.iter().fold(0, |total: u64, &count| total.saturating_add(count as u64));
        let sums = stored.sums.read("sums", actions, within(1e70))?;
        Ok(Self { counts, sums, total: counter("counts", total)? })
    }

    /// Counts one play.
    #[inline]
    pub fn record(&mut self, action: usize, reward: f64) {
        self.counts[action] += 1.0;
        self.sums[action] += reward;
        self.total += 1;
    }

    /// Adds the plays that `other` has made since `base`.
    pub fn merge(&mut self, other: &Self, base: &Self) -> Result<()> {
        let follows =
            |pulls: &Self| pulls.counts.iter().zip(&base.counts).all(|(now, then)| now >= then);
        if !(follows(self) && follows(other)) {
            return Err(super::merge::not_a_base());
        }
        for ((action, count, sum), (_, base_count, base_sum)) in other.iter().zip(base.iter()) {
            self.counts[action] += count - base_count;
            self.sums[action] += sum - base_sum;
        }
        self.total += other.total - base.total;
        Ok(())
    }

    /// The same for rewards from 0 to 1, whose totals the rounding of a merge can push out of range.
    pub fn of_clicks(mut self) -> Self {
        self.sums
            .iter_mut()
            .zip(&self.counts)
            .for_each(|(sum, &count)| *sum = sum.clamp(0.0, count));
        self
    }

    /// The plays of all actions.
    #[inline]
    pub fn total(&self) -> u64 {
        self.total
    }

    /// The plays of each action.
    #[inline]
    pub fn counts(&self) -> &[f64] {
        &self.counts
    }

    /// Each action with its plays and its total reward.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (usize, f64, f64)> + Clone {
        self.counts
            .iter()
            .zip(&self.sums)
            .enumerate()
            .map(|(action, (&count, &sum))| (action, count, sum))
    }

    /// An action's average reward, or 0 before its first play.
    #[inline]
    pub fn mean(&self, action: usize) -> f64 {
        self.sums[action] / self.counts[action].max(1.0)
    }

    /// The same for each action.
    pub fn means(&self) -> Vec<f64> {
        (0..self.counts.len()).map(|action| self.mean(action)).collect()
    }
}
