//! Every class of policy, by the name that users and saved files know it by.

use super::any::AnyPolicy;
use super::arguments::{ArgumentSource, Arguments};
use super::ids::{asymptotic, gaussian};
use super::index::{beta_ts, finite_ts, finite_ucb, kl_ucb, three_phase, ucb};
use super::rules::{ellipsoid_ucb, glm, lin_greedy, lin_ts, lin_ucb, oful, rand_ucb};
use crate::{Cancel, Error, Result};

/// Reads a class's arguments, and makes an untrained policy of them.
pub type Constructor = fn(&mut Arguments) -> Result<Box<dyn AnyPolicy>>;

/// Constructors by name.
#[derive(Clone, Copy)]
pub struct Registry(pub &'static [(&'static str, Constructor)]);

/// The classes that eluder ships.
pub const CLASSES: Registry = Registry(&[
    ("LinUCB", lin_ucb::build),
    ("OFUL", oful::build),
    ("EllipsoidUCB", ellipsoid_ucb::build),
    ("LinTS", lin_ts::build),
    ("LinGreedy", lin_greedy::build),
    ("RandUCB", rand_ucb::build),
    ("IDS", gaussian::build),
    ("AsymptoticIDS", asymptotic::build),
    ("GLMUCB", glm::build_ucb),
    ("GLMTS", glm::build_ts),
    ("UCB", ucb::build),
    ("KLUCB", kl_ucb::build),
    ("BetaTS", beta_ts::build),
    ("ThreePhase", three_phase::build),
    ("FiniteUCB", finite_ucb::build),
    ("FiniteTS", finite_ts::build),
]);

impl Registry {
    /// An untrained policy of the named class.
    pub fn build(
        self,
        class: &str,
        source: &dyn ArgumentSource,
        seed: Option<u64>,
        cancel: &Cancel,
    ) -> Result<Box<dyn AnyPolicy>> {
        let unknown =
            || Error::must_be("the class", "one of eluder's policies", format_args!("{class:?}"));
        let (class, constructor) =
            self.0.iter().find(|(name, _)| *name == class).ok_or_else(unknown)?;
        constructor(&mut Arguments::new(class, source, seed, cancel))
    }
}
