//! A caller's rows, and how kernels read them.

mod batch;
mod chunks;
mod owned;
mod rows;
mod selection;
mod standardise;

pub use batch::{BATCH, Batch};
pub(crate) use chunks::{Element, SelectedRows, each_chunk};
pub use owned::OwnedRows;
pub use rows::{Rows, Values};
pub(crate) use rows::{SAFE_SQUARES, typed};
pub use selection::RowSelection;
pub use standardise::Standardiser;
