//! What is plausible, given the data: means, widths and draws.

mod arms;
mod batch;
mod family;
mod finite;
mod glm;
mod observations;
mod prior;
mod pulls;
mod ridge;
mod shared;
mod span;
mod tally;

pub use arms::ArmsModel;
pub use family::Family;
pub use finite::{Costs, Table};
pub use observations::Observations;
pub use prior::Prior;
pub use pulls::Pulls;
pub use ridge::{Draw, Ridge, Spread};
pub use shared::{SharedModel, dot_nanoseconds, width_nanoseconds};
pub use span::Span;
pub use tally::Tally;

/// One of the two things that a model says about a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// The estimated mean reward.
    Mean,
    /// `sqrt(xᵀV⁻¹x)`.
    Width,
}
