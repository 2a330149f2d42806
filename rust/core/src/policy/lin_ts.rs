//! Linear Thompson sampling (Algorithm 2 of Russo and Van Roy, 2013): play the best action under
//! one draw from the posterior.

use rand::RngExt;
use rand_distr::Gamma;

use super::{FeaturePolicy, Rule};
use crate::error::{Error, Result};
use crate::kernel::Rows;
use crate::limits;
use crate::model::{Prior, Spread, Tally};
use crate::random::Generator;
use crate::search::Ranking;

/// The parameters of [`LinTs`].
#[derive(Clone, Copy, Debug)]
pub struct LinTsSettings<'a> {
    /// The noise level, or `None` to learn it.
    pub noise_sd: Option<f64>,
    /// The prior precision, in units of the noise variance.
    pub ridge: f64,
    /// Multiplies each draw's distance from the estimate.
    pub inflation: f64,
    /// The prior mean of theta, if not 0.
    pub prior_mean: Option<&'a [f64]>,
    /// The prior covariance of theta, in place of `ridge`.
    pub prior_cov: Option<Rows<'a>>,
}

impl Default for LinTsSettings<'_> {
    fn default() -> Self {
        Self { noise_sd: None, ridge: 1.0, inflation: 1.0, prior_mean: None, prior_cov: None }
    }
}

/// Posterior sampling, with a given or a learnt noise level.
#[derive(Clone, Copy, Debug)]
pub struct LinTs {
    noise_sd: Option<f64>,
    ridge: f64,
    inflation: f64,
}

impl LinTs {
    /// The rule that draws from `N(theta, V⁻¹)`.
    pub(super) fn with_unit_noise() -> Self {
        Self { noise_sd: Some(1.0), ..Self::learning(1.0) }
    }

    /// The default rule, for a checked ridge.
    pub(super) fn learning(ridge: f64) -> Self {
        Self { noise_sd: None, ridge, inflation: 1.0 }
    }

    /// An untrained policy.
    pub fn policy(dim: usize, settings: LinTsSettings, seed: u64) -> Result<FeaturePolicy> {
        let LinTsSettings { noise_sd, ridge, inflation, prior_mean, prior_cov } = settings;
        let noise_sd = noise_sd.map(|sd| limits::positive("noise_sd", sd)).transpose()?;
        let inflation = limits::non_negative("inflation", inflation)?;
        let mut prior = Prior::ridge(dim, ridge)?;
        if let Some(mean) = prior_mean {
            prior = prior.with_mean(mean)?;
        }
        if let Some(covariance) = prior_cov {
            let missing = || Error::must_be("noise_sd", "given with prior_cov", "None");
            prior = prior.with_covariance(covariance, noise_sd.ok_or_else(missing)?)?;
        }
        Ok(FeaturePolicy::new(Self { noise_sd, ridge, inflation }, prior, seed))
    }
}

impl Rule for LinTs {
    fn name(&self) -> &'static str {
        "LinTS"
    }

    fn ranking(&self, tally: &Tally, generator: &mut Generator) -> Ranking<'_> {
        let (noise, prior) = self.noise_sd.map(|sd| (sd, 0.0)).unwrap_or_else(|| {
            let (shape, scale) = tally.noise_posterior();
            let gamma = Gamma::new(shape, 1.0).expect("the shape is at least 1");
            let variance = scale / generator.sample::<f64, _>(gamma).max(1e-20);
            // The prior on theta keeps the rewards' own scale. If it shrank with the learnt
            // noise, quiet rewards would leave untried actions untried for ever.
            (variance.sqrt(), (self.ridge * (tally.reward_power() - variance).max(0.0)).sqrt())
        });
        Ranking::Sampled(Spread { noise: self.inflation * noise, prior: self.inflation * prior })
    }
}
