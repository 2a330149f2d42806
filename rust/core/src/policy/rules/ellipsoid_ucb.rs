//! Algorithm 1 of Russo and Van Roy (2013): optimism around plain least squares.
//!
//! An action outside the span of the data has infinite width, so the policy first plays linearly
//! independent actions until they span those on offer.

use crate::model::{Prior, RewardStats};
use crate::policy::any::AnyPolicy;
use crate::policy::arguments::Arguments;
use crate::policy::generic::Policy;
use crate::policy::learners::linear::Linear;
use crate::policy::rule::Rule;
use crate::search::{Evidence, Radius, Ranking};
use crate::{Generator, Result, limits};

/// Optimism with `alpha = beta·sqrt(d·ln t)` in round `t`.
#[derive(Debug)]
pub struct EllipsoidUcb {
    /// In the reward's units.
    beta: f64,
}

pub(crate) fn build(arguments: &mut Arguments) -> Result<Box<dyn AnyPolicy>> {
    let prior = Prior::flat(arguments.count("dim")?)?;
    let rule = EllipsoidUcb { beta: arguments.number("beta", limits::non_negative)? };
    Policy::boxed(Linear::new(rule, prior)?, arguments)
}

impl Rule for EllipsoidUcb {
    fn ranking(&self, _: &RewardStats, _: &mut Generator) -> Ranking<'_> {
        Ranking::Optimistic(self)
    }
}

impl Radius for EllipsoidUcb {
    fn alpha(&self, evidence: &dyn Evidence) -> f64 {
        let round = evidence.count() as f64 + 1.0;
        self.beta * (evidence.dim() as f64 * round.ln()).sqrt()
    }
}
