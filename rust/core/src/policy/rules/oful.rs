//! OFUL (Abbasi-Yadkori, Pál and Szepesvári, 2011): optimism over a self-normalised ellipsoid
//! that holds theta in all rounds at once with probability `1 − delta`.

use crate::model::RewardStats;
use crate::policy::any::AnyPolicy;
use crate::policy::arguments::Arguments;
use crate::policy::generic::Policy;
use crate::policy::learners::linear::Linear;
use crate::policy::rule::Rule;
use crate::search::{Evidence, Radius, Ranking};
use crate::{Generator, Result, limits};

/// Optimism with `alpha = noise_sd·sqrt(ln det V − d·ln ridge + 2·ln(1/delta)) + sqrt(ridge)·bound`.
#[derive(Debug)]
pub struct Oful {
    noise_sd: f64,
    /// `2·ln(1/delta)`.
    confidence: f64,
    /// `sqrt(ridge)·theta_bound`.
    bias: f64,
}

/// For `|theta| ≤ theta_bound` and `noise_sd`-sub-Gaussian noise.
pub(crate) fn build(arguments: &mut Arguments) -> Result<Box<dyn AnyPolicy>> {
    let prior = arguments.prior()?;
    let rule = Oful {
        noise_sd: arguments.number("noise_sd", limits::non_negative)?,
        confidence: -2.0 * arguments.number("delta", limits::risk)?.ln(),
        bias: prior.precision().sqrt() * arguments.number("theta_bound", limits::non_negative)?,
    };
    Policy::boxed(Linear::new(rule, prior)?, arguments)
}

impl Rule for Oful {
    fn ranking(&self, _: &RewardStats, _: &mut Generator) -> Ranking<'_> {
        Ranking::Optimistic(self)
    }
}

impl Radius for Oful {
    fn alpha(&self, evidence: &dyn Evidence) -> f64 {
        self.noise_sd * (evidence.log_det_gain() + self.confidence).max(0.0).sqrt() + self.bias
    }
}
