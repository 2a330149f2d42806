//! Independent actions: all that matters is how often each was played, and what it paid.

use crate::error::Result;
use crate::limits;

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
        let zeros = vec![0.0; limits::count("n_actions", actions, limits::MAX_ARMS)?];
        Ok(Self { counts: zeros.clone(), sums: zeros, total: 0 })
    }

    /// Counts one play.
    #[inline]
    pub fn record(&mut self, action: usize, reward: f64) {
        self.counts[action] += 1.0;
        self.sums[action] += reward;
        self.total += 1;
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
