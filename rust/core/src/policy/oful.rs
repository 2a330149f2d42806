//! OFUL (Abbasi-Yadkori, Pál and Szepesvári, 2011): optimism over a self-normalised ellipsoid
//! that holds theta in all rounds at once with probability `1 − delta`.

use super::{FeaturePolicy, Rule};
use crate::error::Result;
use crate::limits;
use crate::model::{Prior, Tally};
use crate::random::Generator;
use crate::search::{Evidence, Radius, Ranking};

/// Optimism with `alpha = noise_sd·sqrt(ln det V − d·ln ridge + 2·ln(1/delta)) + sqrt(ridge)·bound`.
#[derive(Debug)]
pub struct Oful {
    noise_sd: f64,
    /// `2·ln(1/delta)`.
    confidence: f64,
    /// `sqrt(ridge)·theta_bound`.
    bias: f64,
}

impl Oful {
    /// An untrained policy, for `|theta| ≤ theta_bound` and `noise_sd`-sub-Gaussian noise.
    pub fn policy(
        dim: usize,
        (noise_sd, theta_bound): (f64, f64),
        delta: f64,
        ridge: f64,
        seed: u64,
    ) -> Result<FeaturePolicy> {
        let prior = Prior::ridge(dim, ridge)?;
        let rule = Self {
            noise_sd: limits::non_negative("noise_sd", noise_sd)?,
            confidence: -2.0 * limits::risk("delta", delta)?.ln(),
            bias: ridge.sqrt() * limits::non_negative("theta_bound", theta_bound)?,
        };
        Ok(FeaturePolicy::new(rule, prior, seed))
    }
}

impl Rule for Oful {
    fn name(&self) -> &'static str {
        "OFUL"
    }

    fn ranking(&self, _: &Tally, _: &mut Generator) -> Ranking<'_> {
        Ranking::Optimistic(self)
    }
}

impl Radius for Oful {
    fn alpha(&self, evidence: &dyn Evidence) -> f64 {
        self.noise_sd * (evidence.log_det_gain() + self.confidence).sqrt() + self.bias
    }
}
