//! The factored inverse Gram matrix and its updates.

mod gram;
mod refine;
mod symmetric;
mod ud_factor;

pub use gram::{Gram, RowBlock};
pub use symmetric::Symmetric;
pub(crate) use ud_factor::blocks_before;
pub use ud_factor::{UdFactor, WeightedRow, products};
