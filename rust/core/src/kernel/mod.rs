//! SIMD loops and thread splitting: the only home of `unsafe` in this crate.
//!
//! Every loop is written once, on 64-byte packs, and compiled for each instruction set. Sums run
//! in an order that depends only on the number of features, so a row's result never depends on
//! its position, its neighbours or the thread that took it.

#[macro_use]
mod simd;
mod finite_class;
mod function_pairs;
mod ids;
mod linalg;
mod matrix;
mod score;
pub mod threads;

pub use finite_class::{MASS_BLOCK, add_costs, block_masses, first_within, lowest, mass};
pub use function_pairs::{
    Completion, Interval, PartialSums, STRICTLY, intervals, restrict, smallest, survivors,
};
pub use ids::{BatchValues, Covariance, Posterior, Projection, filter_indices};
pub use linalg::{Gram, RowBlock, Symmetric, UdFactor, WeightedRow, products};
pub use matrix::{BATCH, Batch, OwnedRows, RowSelection, Rows, Standardiser, Values};
pub use score::{
    ArmsF32, BLOCK, Blocks, ContextF32, Found, Frame, IntegerQuery, MultiArgmax, NormBound,
    Optimistic, QuantisedRows, QueryF32, RUN, Singles, Tile, TransposedRows, WarmStart, all_dots,
    bound_by_norm, dots, highest,
};
pub use simd::{Isa, Padded, pack_word, pack_words, set_bits};
