//! The mathematics of `eluder`, with no Python in it.
//!
//! A [`model`] says what is plausible, a [`policy`] is a short rule on a model, a [`search`]
//! finds the rule's best action, and a [`simulation`] runs that same code against an environment.
//! Each module imports only from those declared before it.
#![deny(unsafe_code)]

mod error;

mod cancel;
pub mod limits;
pub mod random;

// Counted loops over register arrays unroll reliably, where iterator chains may not.
#[allow(unsafe_code, clippy::needless_range_loop)]
pub mod kernel;

pub mod format;

pub mod model;

pub mod search;

pub mod theory;

pub mod policy;

pub mod simulation;

#[cfg(test)]
mod fixtures;

pub use cancel::Cancel;
pub use error::{Error, Result};
pub use random::Generator;
