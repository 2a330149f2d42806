//! LinUCB (Li, Chu, Langford and Schapire, 2010): play the highest `mean + alpha·width`.

use crate::model::RewardStats;
use crate::policy::any::AnyPolicy;
use crate::policy::arguments::Arguments;
use crate::policy::generic::Policy;
use crate::policy::learners::linear::Linear;
use crate::policy::rule::Rule;
use crate::search::{Evidence, Radius, Ranking};
use crate::{Generator, Result, limits};

/// Optimism with a fixed multiplier.
#[derive(Debug)]
pub struct LinUcb {
    /// In the reward's units.
    alpha: f64,
}

impl LinUcb {
    pub(super) fn new(arguments: &mut Arguments) -> Result<Self> {
        Ok(Self { alpha: arguments.number("alpha", limits::non_negative)? })
    }
}

pub(crate) fn build(arguments: &mut Arguments) -> Result<Box<dyn AnyPolicy>> {
    let prior = arguments.prior()?;
    Policy::boxed(Linear::new(LinUcb::new(arguments)?, arguments.discounted(prior)?)?, arguments)
}

impl Rule for LinUcb {
    fn ranking(&self, _: &RewardStats, _: &mut Generator) -> Ranking<'_> {
        if self.alpha > 0.0 { Ranking::Optimistic(self) } else { Ranking::Mean }
    }
}

impl Radius for LinUcb {
    fn alpha(&self, _: &dyn Evidence) -> f64 {
        self.alpha
    }
}
