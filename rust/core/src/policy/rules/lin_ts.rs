//! Linear Thompson sampling (Algorithm 2 of Russo and Van Roy, 2013): play the best action under
//! one draw from the posterior.

use rand::RngExt;
use rand_distr::Gamma;

use crate::model::{RewardStats, Spread};
use crate::policy::any::AnyPolicy;
use crate::policy::arguments::{Arguments, Kind};
use crate::policy::generic::Policy;
use crate::policy::learners::linear::Linear;
use crate::policy::rule::Rule;
use crate::search::Ranking;
use crate::{Error, Generator, Result, limits};

/// Posterior sampling, with a given or a learnt noise level.
#[derive(Clone, Copy, Debug)]
pub struct LinTs {
    /// `None` to learn it.
    noise_sd: Option<f64>,
    ridge: f64,
    /// Multiplies each draw's distance from the estimate.
    inflation: f64,
}

impl LinTs {
    /// The rule that draws from `N(theta, V⁻¹)`.
    pub(super) fn with_unit_noise() -> Self {
        Self { noise_sd: Some(1.0), ..Self::learning(1.0) }
    }

    /// The default rule, for a checked ridge.
    pub(crate) fn learning(ridge: f64) -> Self {
        Self { noise_sd: None, ridge, inflation: 1.0 }
    }
}

pub(crate) fn build(arguments: &mut Arguments) -> Result<Box<dyn AnyPolicy>> {
    let (mut prior, noise_sd) = (arguments.prior()?, arguments.noise_sd()?);
    let inflation = arguments.number("inflation", limits::non_negative)?;
    if let Some(mean) = arguments.optional_array("prior_mean", Kind::Features)? {
        prior = prior.with_mean(mean.values())?;
    }
    if let Some(covariance) = arguments.optional_array("prior_cov", Kind::Matrix)? {
        let missing = || Error::must_be("noise_sd", "given with prior_cov", "None");
        prior =
            prior.with_covariance(covariance.rows("prior_cov"), noise_sd.ok_or_else(missing)?)?;
    }
    let rule = LinTs { noise_sd, ridge: prior.precision(), inflation };
    Policy::boxed(Linear::new(rule, arguments.discounted(prior)?)?, arguments)
}

impl Rule for LinTs {
    fn ranking(&self, stats: &RewardStats, generator: &mut Generator) -> Ranking<'_> {
        let (noise, prior) = self.noise_sd.map(|sd| (sd, 0.0)).unwrap_or_else(|| {
            let (shape, scale) = stats.noise_posterior();
            let gamma = Gamma::new(shape, 1.0).expect("the shape is at least 1");
            let variance = scale / generator.sample::<f64, _>(gamma).max(1e-20);
            // The prior on theta keeps the rewards' own scale. If it shrank with the learnt
            // noise, quiet rewards would leave untried actions untried for ever.
            (variance.sqrt(), (self.ridge * (stats.reward_power() - variance).max(0.0)).sqrt())
        });
        Ranking::Sampled(Spread { noise: self.inflation * noise, prior: self.inflation * prior })
    }
}
