//! OFUL (Abbasi-Yadkori, Pál and Szepesvári, 2011): optimism over a self-normalised ellipsoid
//! that holds theta in all rounds at once with probability `1 − delta`.

use super::Rule;
use super::classes::Parts;
use super::recipe::Arguments;
use crate::error::Result;
use crate::limits;
use crate::model::Tally;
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

/// For `|theta| ≤ theta_bound` and `noise_sd`-sub-Gaussian noise.
pub(super) fn build(arguments: &mut Arguments) -> Result<Parts> {
    let prior = arguments.prior()?;
    let rule = Oful {
        noise_sd: arguments.number("noise_sd", limits::non_negative)?,
        confidence: -2.0 * arguments.number("delta", limits::risk)?.ln(),
        bias: prior.precision().sqrt() * arguments.number("theta_bound", limits::non_negative)?,
    };
    Parts::ranking(rule, prior)
}

impl Rule for Oful {
    fn ranking(&self, _: &Tally, _: &mut Generator) -> Ranking<'_> {
        Ranking::Optimistic(self)
    }
}

impl Radius for Oful {
    fn alpha(&self, evidence: &dyn Evidence) -> f64 {
        self.noise_sd * (evidence.log_det_gain() + self.confidence).max(0.0).sqrt() + self.bias
    }
}
