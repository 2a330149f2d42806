//! Algorithm 1 of Russo and Van Roy (2013): optimism around plain least squares.
//!
//! An action outside the span of the data has infinite width, so the policy first plays linearly
//! independent actions until they span those on offer.

use super::{FeaturePolicy, Rule};
use crate::error::Result;
use crate::limits;
use crate::model::{Prior, Tally};
use crate::random::Generator;
use crate::search::{Evidence, Radius, Ranking};

/// Optimism with `alpha = beta·sqrt(d·ln t)` in round `t`.
#[derive(Debug)]
pub struct EllipsoidUcb {
    beta: f64,
    dim: usize,
}

impl EllipsoidUcb {
    /// An untrained policy. `beta` is in the reward's units.
    pub fn policy(dim: usize, beta: f64, seed: u64) -> Result<FeaturePolicy> {
        let rule = Self { beta: limits::non_negative("beta", beta)?, dim };
        Ok(FeaturePolicy::new(rule, Prior::flat(dim)?, seed))
    }
}

impl Rule for EllipsoidUcb {
    fn name(&self) -> &'static str {
        "EllipsoidUCB"
    }

    fn ranking(&self, _: &Tally, _: &mut Generator) -> Ranking<'_> {
        Ranking::Optimistic(self)
    }
}

impl Radius for EllipsoidUcb {
    fn alpha(&self, evidence: &dyn Evidence) -> f64 {
        let round = evidence.count() as f64 + 1.0;
        self.beta * (self.dim as f64 * round.ln()).sqrt()
    }
}
