//! The one loop that reads a caller's rows into registers, in either precision.

use bytemuck::{Pod, cast};

use super::selection::RowSelection;
use crate::kernel::simd::{Lanes, Pack};

/// A precision in which callers store rows.
pub(crate) trait Element: Pod + Into<f64> {
    fn full<S: Lanes>(simd: S, values: [Self; 8]) -> S::Regs;
    fn head<S: Lanes>(simd: S, values: &[Self]) -> S::Regs;
}

impl Element for f64 {
    #[inline(always)]
    fn full<S: Lanes>(_: S, values: [Self; 8]) -> S::Regs {
        cast(values)
    }

    #[inline(always)]
    fn head<S: Lanes>(simd: S, values: &[Self]) -> S::Regs {
        simd.head_f64(values)
    }
}

impl Element for f32 {
    #[inline(always)]
    fn full<S: Lanes>(simd: S, values: [Self; 8]) -> S::Regs {
        simd.widen(values)
    }

    #[inline(always)]
    fn head<S: Lanes>(simd: S, values: &[Self]) -> S::Regs {
        simd.head_f32(values)
    }
}

/// The selected rows of a row-major matrix, from position `first` on.
#[derive(Clone, Copy)]
pub(crate) struct SelectedRows<'a, E> {
    values: &'a [E],
    pub(crate) dim: usize,
    pub(crate) picks: RowSelection<'a>,
    pub(crate) first: usize,
}

impl<'a, E: Element> SelectedRows<'a, E> {
    #[inline(always)]
    pub(crate) fn new(values: &'a [E], dim: usize, picks: RowSelection<'a>) -> Self {
        Self { values, dim, picks, first: 0 }
    }

    #[inline(always)]
    pub(crate) fn skip(self, count: usize) -> Self {
        Self { first: self.first + count, ..self }
    }

    /// The `count` rows that a sequential scan will want after the next `count`.
    #[inline(always)]
    pub(crate) fn after(self, count: usize) -> &'a [u8] {
        let RowSelection::Range { start, .. } = self.picks else { return &[] };
        let rest = self.values.get((start + self.first + count) * self.dim..).unwrap_or_default();
        bytemuck::cast_slice(&rest[..rest.len().min(count * self.dim)])
    }
}

/// The loop skeleton: calls `visit(chunk, packs)` for each 8 columns of `N` rows, zero padded.
///
/// Past the end of the selection, its last row is repeated.
#[inline(always)]
pub(crate) fn each_chunk<S: Lanes, E: Element, const N: usize>(
    simd: S,
    rows: SelectedRows<E>,
    mut visit: impl FnMut(usize, [Pack<S>; N]),
) {
    let SelectedRows { values, dim, picks, first } = rows;
    let mut starts = [values.as_ptr(); N];
    match picks {
        RowSelection::Range { start, len } if first + N <= len => {
            let block = &values[(start + first) * dim..][..N * dim];
            for (r, start) in starts.iter_mut().enumerate() {
                *start = block.as_ptr().wrapping_add(r * dim);
            }
        }
        RowSelection::List(rows) if first + N <= rows.len() => {
            for (start, &row) in starts.iter_mut().zip(&rows[first..][..N]) {
                *start = values[row as usize * dim..][..dim].as_ptr();
            }
        }
        _ => {
            for (r, start) in starts.iter_mut().enumerate() {
                *start =
                    values[picks.get((first + r).min(picks.len() - 1)) * dim..][..dim].as_ptr();
            }
        }
    }
    let mut packs = [Pack::zero(simd); N];
    for chunk in 0..dim / 8 {
        for r in 0..N {
            // SAFETY: each start heads `dim` values, by the slicing above, and this chunk is whole.
            let chunk = unsafe { starts[r].add(8 * chunk).cast::<[E; 8]>().read() };
            packs[r] = Pack::new(simd, E::full(simd, chunk));
        }
        visit(chunk, packs);
    }
    if dim % 8 != 0 {
        for r in 0..N {
            // SAFETY: each start heads `dim` values, and these are the last `dim % 8` of them.
            let rest = unsafe { std::slice::from_raw_parts(starts[r].add(dim / 8 * 8), dim % 8) };
            packs[r] = Pack::new(simd, E::head(simd, rest));
        }
        visit(dim / 8, packs);
    }
}
