//! LinUCB (Li, Chu, Langford and Schapire, 2010): play the highest `mean + alpha·width`.

use super::{FeaturePolicy, Rule};
use crate::error::Result;
use crate::limits;
use crate::model::{Prior, Tally};
use crate::random::Generator;
use crate::search::{Evidence, Radius, Ranking};

/// Optimism with a fixed multiplier.
#[derive(Debug)]
pub struct LinUcb {
    name: &'static str,
    alpha: f64,
}

impl LinUcb {
    pub(super) fn new(name: &'static str, alpha: f64) -> Result<Self> {
        Ok(Self { name, alpha: limits::non_negative("alpha", alpha)? })
    }

    /// An untrained policy. `alpha` is in the reward's units.
    pub fn policy(dim: usize, alpha: f64, ridge: f64, seed: u64) -> Result<FeaturePolicy> {
        Ok(FeaturePolicy::new(Self::new("LinUCB", alpha)?, Prior::ridge(dim, ridge)?, seed))
    }
}

impl Rule for LinUcb {
    fn name(&self) -> &'static str {
        self.name
    }

    fn ranking(&self, _: &Tally, _: &mut Generator) -> Ranking<'_> {
        if self.alpha > 0.0 { Ranking::Optimistic(self) } else { Ranking::Mean }
    }
}

impl Radius for LinUcb {
    fn alpha(&self, _: &dyn Evidence) -> f64 {
        self.alpha
    }
}
