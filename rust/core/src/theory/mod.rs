//! How well any policy could do.

mod geometry;
mod lower_bound;
mod spanner;

pub use lower_bound::{LowerBound, lower_bound};
pub use spanner::barycentric_spanner;
