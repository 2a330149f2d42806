//! Epsilon-greedy: play the highest mean, or with chance `epsilon` anything.

use rand::RngExt;

use super::{FeaturePolicy, Rule};
use crate::error::Result;
use crate::limits;
use crate::model::{Prior, Tally};
use crate::random::Generator;
use crate::search::Ranking;

/// Greedy play with uniform exploration.
#[derive(Debug)]
pub struct LinGreedy {
    epsilon: f64,
}

impl LinGreedy {
    /// An untrained policy.
    pub fn policy(dim: usize, epsilon: f64, ridge: f64, seed: u64) -> Result<FeaturePolicy> {
        let rule = Self { epsilon: limits::probability("epsilon", epsilon)? };
        Ok(FeaturePolicy::new(rule, Prior::ridge(dim, ridge)?, seed))
    }
}

impl Rule for LinGreedy {
    fn name(&self) -> &'static str {
        "LinGreedy"
    }

    fn ranking(&self, _: &Tally, generator: &mut Generator) -> Ranking<'_> {
        if generator.random::<f64>() < self.epsilon { Ranking::Uniform } else { Ranking::Mean }
    }
}
