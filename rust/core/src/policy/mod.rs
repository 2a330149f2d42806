//! Policies: a short rule, one to a file, on top of a model.

pub(crate) mod asymptotic_ids;
mod batch;
mod chances;
pub(crate) mod chooser;
mod classes;
mod ellipsoid_ucb;
mod feature;
mod glm;
pub(crate) mod identity;
pub(crate) mod ids;
pub mod index;
mod lin_greedy;
mod lin_ts;
mod lin_ucb;
pub(crate) mod lineage;
mod mix;
mod oful;
mod per_arm;
pub mod recipe;

pub use batch::Availability;
pub use chances::{Decision, Logging};
pub use classes::{Built, build};
pub use feature::FeaturePolicy;
pub use index::IndexPolicy;
pub use mix::{Mix, Mixer};
pub use per_arm::ArmPolicy;

use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::model::{Spread, Tally};
use crate::random::Generator;
use crate::search::Ranking;

/// How to order candidates. A rule holds parameters only: all that is learnt is in the model.
pub trait Rule: std::fmt::Debug + Send + Sync {
    /// The order for one decision.
    fn ranking(&self, tally: &Tally, generator: &mut Generator) -> Ranking<'_>;

    /// The chance of a uniform order, and the order otherwise.
    fn odds(&self, tally: &Tally, generator: &mut Generator) -> (f64, Ranking<'_>) {
        (0.0, self.ranking(tally, generator))
    }
}

/// What gives the spread of each draw of theta, for a rule that draws.
fn spreads<'a>(
    rule: &'a dyn Rule,
    tally: &'a Tally,
) -> Option<impl Fn(&mut Generator) -> Spread + 'a> {
    let spread = move |generator: &mut Generator| match rule.ranking(tally, generator) {
        Ranking::Sampled(spread) => Some(spread),
        _ => None,
    };
    spread(&mut crate::random::seeded(0))?;
    Some(move |generator: &mut Generator| spread(generator).expect("a rule that draws always does"))
}

fn draws_nothing(class: &str) -> Error {
    Error::Unsupported(format!(
        "sample needs a Thompson sampling policy, and {class} draws no theta"
    ))
}

/// Runs `job` on a copy of the generator, which advances only if the job succeeds.
#[inline(always)]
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
