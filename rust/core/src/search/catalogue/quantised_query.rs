//! A query, rounded for the codes of one catalogue.

use super::index::Index;
use crate::kernel::{IntegerQuery, Isa, Padded};

/// A score, in the index's coordinates and with widths in their stored units.
#[derive(Clone, Debug, Default)]
pub(super) struct QuantisedQuery {
    pub(super) theta: Padded,
    pub(super) alpha: f64,
    pub(super) codes: IntegerQuery,
}

impl QuantisedQuery {
    /// Returns false if the score is zero or too extreme for the codes.
    #[inline]
    pub(super) fn prepare(&mut self, index: &Index, theta: &Padded, alpha: f64) -> bool {
        self.theta.set_product(theta, &index.varying);
        self.alpha = alpha;
        self.codes.prepare(Isa::active(), &self.theta, alpha)
    }
}
