//! What a rule over fixed, numbered actions provides.

use std::fmt::Display;

use crate::format::{expect, stored};
use crate::model::Pulls;
use crate::policy::propensity::Propensities;
use crate::search::{Call, TopK};
use crate::{Error, Result, limits};

/// What a rule has learnt, as sums over its observations.
#[derive(Clone, Debug, Default)]
pub struct Sums {
    /// For a rule that counts plays.
    pub pulls: Option<Pulls>,
    /// For a rule on a table, each function's cost, in the caller's order.
    pub costs: Vec<f64>,
}

impl Sums {
    pub(super) fn of(pulls: &Pulls) -> Self {
        Self { pulls: Some(pulls.clone()), costs: Vec::new() }
    }

    pub(super) fn into_pulls(self) -> Result<Pulls> {
        self.pulls.ok_or_else(|| Error::Invalid("the plays must be given".into()))
    }
}

/// A rule over numbered actions, with all that it has learnt.
pub trait IndexRule: Clone + Send + Sync + 'static {
    /// Whether its propensities are the shares of the wins in many calls of [`rank`](Self::rank).
    const IS_SAMPLED: bool = false;

    /// Each action's estimated mean reward.
    fn means(&self) -> Vec<f64>;

    /// Offers the available actions with their scores, or at least those that could lead.
    fn rank(&mut self, call: &mut Call, top: &mut TopK) -> Result<()>;

    /// The action that [`rank`](Self::rank) puts first.
    #[inline]
    fn best(&mut self, call: &mut Call, top: &mut TopK) -> Result<usize> {
        top.reset(1);
        self.rank(call, top).map(|()| top.best())
    }

    /// Adds the chance with which each action is that one.
    fn propensities(
        &mut self,
        call: &mut Call,
        top: &mut TopK,
        out: &mut Propensities,
    ) -> Result<()> {
        if !Self::IS_SAMPLED {
            return self.best(call, top).map(|best| out.add(best, 1.0));
        }
        out.add_wins(1.0, |samples, on_winner| {
            for sample in 0..samples {
                if sample % 16 == 15 {
                    call.cancel.check()?;
                }
                on_winner(self.best(call, top)?);
            }
            Ok(())
        })
    }

    /// What it has learnt.
    fn sums(&self) -> Sums;

    /// Takes these sums, which are for as many actions, in place of its own.
    fn restore(&mut self, sums: Sums) -> Result<()>;

    /// Checks a reward that is finite.
    fn check(&self, _place: &dyn Display, _reward: f64) -> Result<()> {
        Ok(())
    }

    /// Learns a checked observation or, after an error, nothing.
    fn learn(&mut self, action: usize, reward: f64) -> Result<()>;

    /// Roughly the values that a round goes through, beyond a few for each action.
    fn size(&self) -> usize {
        0
    }

    /// Checks that its sums are all that it has learnt.
    fn check_merge(&self) -> Result<()> {
        Ok(())
    }

    /// The state of a rule that goes through phases.
    fn store_phases(&self) -> Result<Option<stored::Phases<'_>>> {
        Ok(None)
    }

    /// Takes that state in place of its own.
    fn restore_phases(&mut self, stored: Option<stored::Phases>) -> Result<()> {
        expect(stored.is_none(), "phases")
    }
}

/// Checks that a reward is a chance, as it must be for a rule on clicks.
pub(super) fn check_unit(place: &dyn Display, reward: f64) -> Result<()> {
    limits::probability(place, reward).map(drop)
}
