//! LinUCB (Li, Chu, Langford and Schapire, 2010): play the highest `mean + alpha·width`.

use super::Rule;
use super::classes::Parts;
use super::recipe::Arguments;
use crate::error::Result;
use crate::limits;
use crate::model::Tally;
use crate::random::Generator;
use crate::search::{Evidence, Radius, Ranking};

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

pub(super) fn build(arguments: &mut Arguments) -> Result<Parts> {
    let prior = arguments.prior()?;
    Parts::ranking(LinUcb::new(arguments)?, arguments.discounted(prior)?)
}

impl Rule for LinUcb {
    fn ranking(&self, _: &Tally, _: &mut Generator) -> Ranking<'_> {
        if self.alpha > 0.0 { Ranking::Optimistic(self) } else { Ranking::Mean }
    }
}

impl Radius for LinUcb {
    fn alpha(&self, _: &dyn Evidence) -> f64 {
        self.alpha
    }
}
