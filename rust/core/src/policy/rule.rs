//! How a policy on a linear model orders its candidates.

use crate::model::{RewardStats, Spread};
use crate::search::Ranking;
use crate::{Generator, random};

/// A rule holds parameters only: all that is learnt is in the model.
pub trait Rule: Send + Sync {
    /// The order for one decision.
    fn ranking(&self, stats: &RewardStats, generator: &mut Generator) -> Ranking<'_>;

    /// The chance of a uniform order, and the order otherwise.
    fn split_uniform(&self, stats: &RewardStats, generator: &mut Generator) -> (f64, Ranking<'_>) {
        (0.0, self.ranking(stats, generator))
    }
}

impl dyn Rule {
    /// [`split_uniform`](Rule::split_uniform), for a caller who needs only the kind of any draw.
    #[inline]
    pub(super) fn kind(&self, stats: &RewardStats) -> (f64, Ranking<'_>) {
        self.split_uniform(stats, &mut random::seeded(0))
    }

    /// What gives the spread of each draw of theta, if the rule draws.
    pub(super) fn spreads<'a>(
        &'a self,
        stats: &'a RewardStats,
    ) -> Option<impl Fn(&mut Generator) -> Spread + 'a> {
        let spread = move |generator: &mut Generator| match self.ranking(stats, generator) {
            Ranking::Sampled(spread) => spread,
            _ => unreachable!("a rule that draws always does"),
        };
        matches!(self.kind(stats).1, Ranking::Sampled(_)).then_some(spread)
    }
}
