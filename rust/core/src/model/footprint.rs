//! Copying a model, which may not fit in memory.

use crate::{Result, limits};

/// What can be large enough that a copy may not fit in memory.
pub trait Footprint: Clone {
    /// Roughly the memory that a copy takes.
    fn bytes(&self) -> usize;

    /// A copy, unless memory is short.
    fn try_clone(&self) -> Result<Self> {
        limits::reserve("a copy of the model", self.bytes()).map(|()| self.clone())
    }
}
