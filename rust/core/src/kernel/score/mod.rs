//! Scores of many rows or arms, exact or bounded.

mod argmax;
mod arms_f32;
mod dots;
mod multi_argmax;
mod quantised;
mod tile;
mod transposed;

pub use argmax::highest;
pub use arms_f32::{ArmsF32, ContextF32};
pub use dots::{NormBound, all_dots, bound_by_norm, dots};
pub use multi_argmax::MultiArgmax;
pub use quantised::{BLOCK, Blocks, Found, Frame, IntegerQuery, QuantisedRows, RUN, Singles};
pub(crate) use tile::{Operands, PACKS, Precision};
pub use tile::{Optimistic, QueryF32, Tile};
pub use transposed::{TransposedRows, WarmStart};
