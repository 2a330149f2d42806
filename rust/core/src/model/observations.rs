//! Rewards and weights on their way into a model.

use super::family::Family;
use super::footprint::Footprint;
use super::reward_stats::RewardStats;
use crate::kernel::{BATCH, RowSelection, Rows, Values};
use crate::{Cancel, Result, limits};

/// Rows with their rewards and weights. The rewards and weights have been checked; the rows are
/// checked as they are read, which saves a pass over memory.
#[derive(Clone, Copy, Debug)]
pub struct Observations<'a> {
    pub(super) rows: Rows<'a>,
    pub(super) rewards: &'a [f64],
    pub(super) weights: Option<&'a [f64]>,
}

impl<'a> Observations<'a> {
    /// Checks the rewards and any weights, of which there must be one for each row.
    pub fn new(rows: Rows<'a>, rewards: &'a [f64], weights: Option<&'a [f64]>) -> Result<Self> {
        limits::each("rewards", rewards, limits::magnitude)?;
        limits::each("weights", weights.unwrap_or_default(), limits::non_negative)?;
        Ok(Self { rows, rewards, weights })
    }

    /// The number of rows.
    pub fn count(&self) -> usize {
        self.rewards.len()
    }

    #[inline]
    pub(super) fn weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// The square roots of the weights of up to 64 rows.
    #[inline]
    pub(super) fn root_weights(&self, picks: RowSelection) -> [f64; BATCH] {
        let mut roots = [1.0; BATCH];
        if let Some(weights) = self.weights {
            roots.iter_mut().zip(picks.iter()).for_each(|(root, row)| *root = weights[row].sqrt());
        }
        roots
    }

    /// Learns row by row, for a model that cannot undo a row: all of them or, after an error, none.
    ///
    /// Copying a model can take longer than a short batch, which then just runs to its end, on a
    /// copy of its rows that no other thread can spoil half-way.
    pub(super) fn stream<M: Footprint>(
        &self,
        model: &mut M,
        family: Option<Family>,
        nanoseconds_each: f64,
        cancel: &Cancel,
        learn: impl Fn(&mut M, &Rows, usize) -> Result<()>,
    ) -> Result<()> {
        if let Some(family) = family {
            limits::each("rewards", self.rewards, |place, reward| family.check(place, reward))?;
        }
        if self.count() as f64 * nanoseconds_each < 5e7 {
            let copy = self.rows.to_vec()?;
            let rows =
                Rows::new("a checked copy", Values::Double(&copy), self.count(), self.rows.dim());
            cancel.confirm()?;
            return (0..self.count()).try_for_each(|row| learn(model, &rows, row));
        }
        self.rows.check_all(cancel)?;
        let mut next = model.try_clone()?;
        for row in 0..self.count() {
            if row % 16 == 0 {
                cancel.check()?;
            }
            learn(&mut next, &self.rows, row)?;
        }
        cancel.confirm()?;
        *model = next;
        Ok(())
    }

    /// Whether these are too few to gain from matrix products.
    #[inline]
    pub(super) fn are_few(&self) -> bool {
        self.count() < BATCH
    }

    /// `stats` with these rewards counted in, each after one step of forgetting.
    pub(super) fn recorded(&self, mut stats: RewardStats, discount: f64) -> RewardStats {
        for (row, &reward) in self.rewards.iter().enumerate() {
            if self.weight(row) > 0.0 {
                if discount < 1.0 {
                    stats.fade(discount);
                }
                stats.record(reward, self.weight(row));
            }
        }
        stats
    }
}

/// Checks a single observation's reward and weight.
#[inline(always)]
pub(super) fn check_one(family: Option<Family>, reward: f64, weight: f64) -> Result<()> {
    limits::magnitude("reward", reward)?;
    if let Some(family) = family {
        family.check("reward", reward)?;
    }
    limits::non_negative("weight", weight).map(drop)
}
