//! What is plausible, given the data: means, widths and draws.

pub(crate) mod arms;
mod batch;
mod cost;
mod family;
mod finite;
pub(crate) mod forgetting;
pub(crate) mod glm;
pub(crate) mod merge;
mod observations;
mod prior;
mod pulls;
mod ridge;
mod shared;
pub(crate) mod span;
pub(crate) mod tally;

pub use arms::{ArmMatch, ArmsModel};
pub use cost::{dot_nanoseconds, update_nanoseconds, width_nanoseconds};
pub use family::Family;
pub use finite::{Costs, Table};
pub use observations::Observations;
pub use prior::Prior;
pub use pulls::Pulls;
pub use ridge::{Draw, Ridge, Spread};
pub use shared::{Mark, SharedModel};
pub use span::Span;
pub use tally::Tally;

/// What can be large enough that a copy may not fit in memory.
pub trait Footprint: Clone {
    /// Roughly the memory that a copy takes.
    fn bytes(&self) -> usize;

    /// A copy, unless memory is short.
    fn try_clone(&self) -> crate::error::Result<Self> {
        crate::limits::reserve("a copy of the model", self.bytes()).map(|()| self.clone())
    }
}

/// One of the two things that a model says about a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// The estimated mean reward.
    Mean,
    /// `sqrt(xᵀV⁻¹x)`.
    Width,
}
