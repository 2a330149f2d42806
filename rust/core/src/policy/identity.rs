//! What sets a policy apart from its copies: its lineage and, unless it has a seed, its draws.

use super::lineage::{Lineage, VersionVector};
use crate::random::{self, Generator};

/// A policy's lineage, and whether a seed fixes its draws.
#[derive(Clone, Debug)]
pub struct Identity {
    pub(crate) seeded: bool,
    pub(crate) lineage: Lineage,
}

impl Identity {
    /// For an untrained policy.
    pub(super) fn new(seeded: bool) -> Self {
        Self { seeded, lineage: Lineage::new(VersionVector::default(), 0) }
    }

    /// Becomes that of a new replica of a policy with this count and generator.
    pub(crate) fn branch(&mut self, count: u64, generator: &mut Generator) {
        self.lineage = Lineage::new(self.lineage.rows(count), count);
        if !self.seeded {
            *generator = random::seeded(random::fresh_seed());
        }
    }

    /// The generator for a seed, or for `None` one from the operating system.
    pub(super) fn reseed(&mut self, seed: Option<u64>) -> Generator {
        self.seeded = seed.is_some();
        random::seeded(seed.unwrap_or_else(random::fresh_seed))
    }
}
