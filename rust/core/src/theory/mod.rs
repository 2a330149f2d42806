//! How well any policy could do.

mod bounds;
mod eluder;
mod geometry;
mod linear_class;
mod lower_bound;
mod spanner;
mod vc;

pub use bounds::dimension_bound;
pub use eluder::{Bracket, eluder_dimension, is_independent};
pub use linear_class::{linear_eluder_dimension, linear_width};
pub use lower_bound::{LowerBound, lower_bound};
pub use spanner::barycentric_spanner;
pub use vc::vc_dimension;
