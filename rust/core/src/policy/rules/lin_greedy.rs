//! Epsilon-greedy: play the highest mean, or with chance `epsilon` anything.

use rand::RngExt;

use crate::model::RewardStats;
use crate::policy::any::AnyPolicy;
use crate::policy::arguments::Arguments;
use crate::policy::generic::Policy;
use crate::policy::learners::linear::Linear;
use crate::policy::rule::Rule;
use crate::search::Ranking;
use crate::{Generator, Result, limits};

/// Greedy play with uniform exploration.
#[derive(Debug)]
pub struct LinGreedy {
    epsilon: f64,
}

impl LinGreedy {
    /// With no exploration.
    pub(crate) const PURE: Self = Self { epsilon: 0.0 };
}

pub(crate) fn build(arguments: &mut Arguments) -> Result<Box<dyn AnyPolicy>> {
    let prior = arguments.prior()?;
    let epsilon = arguments.number("epsilon", limits::probability)?;
    Policy::boxed(Linear::new(LinGreedy { epsilon }, arguments.discounted(prior)?)?, arguments)
}

impl Rule for LinGreedy {
    fn ranking(&self, _: &RewardStats, generator: &mut Generator) -> Ranking<'_> {
        if generator.random::<f64>() < self.epsilon { Ranking::Uniform } else { Ranking::Mean }
    }

    fn split_uniform(&self, _: &RewardStats, _: &mut Generator) -> (f64, Ranking<'_>) {
        (self.epsilon, Ranking::Mean)
    }
}
