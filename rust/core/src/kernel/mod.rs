//! SIMD loops and thread splitting: the only home of `unsafe` in this crate.
//!
//! Every loop is written once, on 64-byte packs, and compiled for each instruction set. Sums run
//! in an order that depends only on the number of features, so a row's result never depends on
//! its position, its neighbours or the thread that took it.

mod aligned;
#[macro_use]
mod isa;
#[cfg(target_arch = "aarch64")]
mod neon;
mod pack;
#[cfg(target_arch = "x86_64")]
mod x86;

mod ballot;
mod bits;
mod codes;
mod columns;
mod contrast;
mod dots;
mod extremes;
mod factor;
mod gram;
mod outlier;
mod panel;
mod rough;
mod rows;
mod sieve;
mod stored;
pub mod threads;
mod tile;
mod turned;

pub use aligned::Padded;
pub use ballot::Ballot;
pub use bits::{pack_word, pack_words};
pub use codes::{BLOCK, CodeQuery, Codes, Found, RUN, Singles};
pub use columns::{
    MASS_BLOCK, Opening, Outlook, STRICTLY, Tallies, add_costs, block_masses, first_within, lowest,
    mass, openings, restrict, smallest, survivors,
};
pub use contrast::{Column, Inflation, Projection};
pub use dots::{all_dots, bound_by_norm, dots};
pub use extremes::highest;
pub use factor::{Factor, Step, products};
pub use gram::{Gram, Slab};
pub use isa::Isa;
pub use panel::{Panel, PanelQuery};
pub use rough::{RoughBounds, RoughSum, Scales};
pub use rows::{BATCH, Batch, Picks, Rows, Values, set_bits};
pub use sieve::sieve;
pub use stored::Stored;
pub use tile::{Sketch, Tile};
pub use turned::{Recollection, Turned};
