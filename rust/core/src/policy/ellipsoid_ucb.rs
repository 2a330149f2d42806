//! Algorithm 1 of Russo and Van Roy (2013): optimism around plain least squares.
//!
//! An action outside the span of the data has infinite width, so the policy first plays linearly
//! independent actions until they span those on offer.

use super::Rule;
use super::classes::Parts;
use super::recipe::Arguments;
use crate::error::Result;
use crate::limits;
use crate::model::{Prior, Tally};
use crate::random::Generator;
use crate::search::{Evidence, Radius, Ranking};

/// Optimism with `alpha = beta·sqrt(d·ln t)` in round `t`.
#[derive(Debug)]
pub struct EllipsoidUcb {
    /// In the reward's units.
    beta: f64,
}

pub(super) fn build(arguments: &mut Arguments) -> Result<Parts> {
    let prior = Prior::flat(arguments.count("dim")?)?;
    Parts::ranking(EllipsoidUcb { beta: arguments.number("beta", limits::non_negative)? }, prior)
}

impl Rule for EllipsoidUcb {
    fn ranking(&self, _: &Tally, _: &mut Generator) -> Ranking<'_> {
        Ranking::Optimistic(self)
    }
}

impl Radius for EllipsoidUcb {
    fn alpha(&self, evidence: &dyn Evidence) -> f64 {
        let round = evidence.count() as f64 + 1.0;
        self.beta * (evidence.dim() as f64 * round.ln()).sqrt()
    }
}
