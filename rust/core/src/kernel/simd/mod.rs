//! Registers of 64 bytes on every instruction set, and storage that fills them.

#[macro_use]
pub(super) mod isa;
mod aligned;
mod bits;
#[cfg(target_arch = "aarch64")]
mod neon;
mod pack;
#[cfg(target_arch = "x86_64")]
mod x86;

pub(crate) use aligned::Block;
pub use aligned::{CacheLine, Padded};
pub use bits::{pack_word, pack_words, set_bits};
pub use isa::Isa;
pub(crate) use isa::{Lanes, low_bits, prefetch, prefetch_line};
pub(crate) use pack::{Pack, Real};
