//! The loops that only information-directed sampling uses.

mod filter_indices;
mod projection;

pub use filter_indices::filter_indices;
pub(crate) use projection::improvement;
pub use projection::{BatchValues, Covariance, Posterior, Projection};
