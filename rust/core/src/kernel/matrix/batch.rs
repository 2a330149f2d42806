//! The batches in which kernels take rows, and what they find.

use crate::kernel::simd::CacheLine;

/// The most rows that one kernel call takes: a bit of a `u64` each.
pub const BATCH: usize = 64;

/// What a kernel found for up to [`BATCH`] rows.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub(crate) scores: [CacheLine; BATCH / 8],
    pub(crate) widths: [CacheLine; BATCH / 8],
    /// A bit for each position whose score is not below the threshold.
    pub passed: u64,
    /// Whether some row may hold an entry out of range, and so needs [`Rows::check`].
    pub suspect: bool,
}

impl Batch {
    /// The score, or the bound on it, at each position.
    #[inline(always)]
    pub fn scores(&self) -> &[f64; BATCH] {
        bytemuck::cast_ref(&self.scores)
    }

    /// The width at each position, after [`Tile::score`](super::Tile::score).
    #[inline(always)]
    pub fn widths(&self) -> &[f64; BATCH] {
        bytemuck::cast_ref(&self.widths)
    }

    /// Records the outcome for `len` rows, of which there is at least one.
    #[inline(always)]
    pub(crate) fn conclude(&mut self, len: usize, passed: u64, suspect: bool) {
        (self.passed, self.suspect) = (passed & (u64::MAX >> (BATCH - len)), suspect);
    }
}
