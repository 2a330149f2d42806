//! Policies: a short rule, one to a file, on top of a model.

mod asymptotic_ids;
mod batch;
mod chooser;
mod ellipsoid_ucb;
mod feature;
mod glm;
mod ids;
pub mod index;
mod lin_greedy;
mod lin_ts;
mod lin_ucb;
mod mix;
mod oful;
mod per_arm;

pub use asymptotic_ids::AsymptoticIds;
pub use batch::Availability;
pub use ellipsoid_ucb::EllipsoidUcb;
pub use feature::FeaturePolicy;
pub use glm::{glm_ts, glm_ucb};
pub use ids::Ids;
pub use index::IndexPolicy;
pub use lin_greedy::LinGreedy;
pub use lin_ts::{LinTs, LinTsSettings};
pub use lin_ucb::LinUcb;
pub use mix::{Mix, Mixer};
pub use oful::Oful;
pub use per_arm::ArmPolicy;

use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::model::{Spread, Tally};
use crate::random::Generator;
use crate::search::Ranking;

/// How to order candidates. A rule holds parameters only: all that is learnt is in the model.
pub trait Rule: std::fmt::Debug + Send + Sync {
    /// The name that users know the rule by.
    fn name(&self) -> &'static str;

    /// The order for one decision.
    fn ranking(&self, tally: &Tally, generator: &mut Generator) -> Ranking<'_>;
}

/// The spread of one draw of theta, for a rule that draws.
fn spread(rule: &dyn Rule, tally: &Tally, generator: &mut Generator) -> Result<Spread> {
    match rule.ranking(tally, generator) {
        Ranking::Sampled(spread) => Ok(spread),
        _ => Err(Error::Unsupported(format!(
            "sample needs a Thompson sampling policy, and {} draws no theta",
            rule.name()
        ))),
    }
}

/// Runs `job` on a copy of the generator, which advances only if the job succeeds.
#[inline]
fn on_success<T>(
    generator: &mut Generator,
    cancel: &Cancel,
    job: impl FnOnce(&mut Generator) -> Result<T>,
) -> Result<T> {
    let mut copy = generator.clone();
    let value = job(&mut copy)?;
    cancel.confirm()?;
    *generator = copy;
    Ok(value)
}
