//! `AᵀA` for a tall `A`, a batch of rows at a time.
//!
//! A general matrix product wastes up to half its work on so small a triangle, and leaves the
//! memory idle while it computes. This loop fetches the next batch as it goes.

use faer::{MatMut, MatRef};

use crate::kernel::matrix::{RowSelection, Rows, SelectedRows, each_chunk, typed};
use crate::kernel::simd::{CacheLine, Isa, Lanes, Pack, prefetch_line};

/// Some rows of `A`, each starting on a cache line.
#[derive(Clone, Debug, Default)]
pub struct RowBlock {
    lines: Vec<CacheLine>,
    width: usize,
    /// The cache lines of the next batch.
    ahead: Vec<usize>,
}

/// The lines from one row to the next. An odd number spreads a column over the cache's sets.
#[inline(always)]
fn stride(width: usize) -> usize {
    width.div_ceil(8) | 1
}

impl RowBlock {
    /// Makes room for `len` rows of `width` values.
    pub fn resize(&mut self, len: usize, width: usize) {
        self.lines.resize(len * stride(width), CacheLine::default());
        self.width = width;
    }

    /// Starts each row with a picked row times its scale.
    pub fn fill(&mut self, isa: Isa, rows: &Rows, picks: RowSelection, scales: &[f64]) {
        let outs = self.lines.chunks_exact_mut(stride(self.width));
        typed!(rows.values, |values| dispatch!(isa, |simd| {
            for (position, (out, &scale)) in outs.zip(scales).enumerate() {
                each_chunk::<_, _, 1>(
                    simd,
                    SelectedRows::new(values, rows.dim(), picks).skip(position),
                    #[inline(always)]
                    |chunk, [x]| out[chunk] = (x * Pack::splat(simd, scale)).line(),
                );
            }
        }))
    }

    /// One row.
    #[inline]
    pub fn row_mut(&mut self, position: usize) -> &mut [f64] {
        &mut bytemuck::cast_slice_mut(&mut self.lines[position * stride(self.width)..])
            [..self.width]
    }

    #[inline(always)]
    pub(crate) fn line_mut(&mut self, position: usize, chunk: usize) -> &mut CacheLine {
        &mut self.lines[position * stride(self.width) + chunk]
    }

    /// The rows, as the columns of a matrix.
    pub fn columns_mut(&mut self) -> MatMut<'_, f64> {
        let (height, len) = (8 * stride(self.width), self.lines.len() / stride(self.width));
        let values = bytemuck::cast_slice_mut(&mut self.lines);
        MatMut::from_column_major_slice_mut(values, height, len).subrows_mut(0, self.width)
    }

    /// Has the next [`Gram::add`] of this block fetch these rows.
    pub fn fetch_later(&mut self, rows: &Rows, picks: RowSelection) {
        self.ahead.clear();
        let mut note = |first: usize, len: usize| {
            let span = typed!(rows.values, |values| {
                let span = values[first * rows.dim()..][..len * rows.dim()].as_ptr_range();
                span.start.addr() / 64..span.end.addr().div_ceil(64)
            });
            self.ahead.extend(span.map(|line| 64 * line));
        };
        match picks {
            RowSelection::Range { start, len } => note(start, len),
            RowSelection::List(_) => picks.iter().for_each(|row| note(row, 1)),
        }
    }
}

/// A running sum of `AᵀA`, of which only the lower triangle is kept right.
#[derive(Clone, Debug)]
pub struct Gram {
    lines: Vec<CacheLine>,
    width: usize,
}

impl Gram {
    /// The sum over no rows.
    pub fn zeros(width: usize) -> Self {
        Self { lines: vec![CacheLine::default(); width.next_multiple_of(8) * stride(width)], width }
    }

    /// The sum.
    pub fn matrix(&self) -> MatRef<'_, f64> {
        let (values, height) = (bytemuck::cast_slice(&self.lines), self.width.next_multiple_of(8));
        MatRef::from_row_major_slice(values, height, 8 * stride(self.width))
            .submatrix(0, 0, self.width, self.width)
    }

    pub(crate) fn width(&self) -> usize {
        self.width
    }

    /// The first eight entries of a row.
    #[inline(always)]
    pub(crate) fn line_mut(&mut self, row: usize) -> &mut CacheLine {
        &mut self.lines[row * stride(self.width)]
    }

    /// One row of the sum.
    #[inline]
    pub fn row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut bytemuck::cast_slice_mut(&mut self.lines[row * stride(self.width)..])[..self.width]
    }

    /// Starts again from no rows.
    pub fn clear(&mut self) {
        self.lines.fill(CacheLine::default());
    }

    /// Adds a block of the same width.
    pub fn add(&mut self, isa: Isa, block: &RowBlock) {
        assert_eq!(self.width, block.width);
        dispatch!(isa, |simd| self.add_bands(simd, block))
    }

    #[inline(always)]
    fn add_bands<S: Lanes>(&mut self, simd: S, block: &RowBlock) {
        let strips = self.width.div_ceil(8);
        let blocks = if S::WIDE { strips * (strips + 3) / 6 } else { strips * (strips + 1) };
        let steps = blocks.max(1) * (block.lines.len() / stride(self.width)).max(1);
        let ahead = &mut block.ahead.chunks(block.ahead.len().div_ceil(steps).max(1));
        let mut row = 0;
        while row < self.width {
            row += match self.width - row {
                ..=2 => self.band::<S, 2>(simd, block, row, ahead),
                5.. if S::WIDE => self.band::<S, 8>(simd, block, row, ahead),
                _ => self.band::<S, 4>(simd, block, row, ahead),
            };
        }
    }

    /// Adds to `I` rows of the sum, up to the diagonal. Returns `I`.
    #[inline(always)]
    fn band<S: Lanes, const I: usize>(
        &mut self,
        simd: S,
        block: &RowBlock,
        row: usize,
        ahead: &mut std::slice::Chunks<usize>,
    ) -> usize {
        let mut chunk = 0;
        while chunk <= row / 8 {
            chunk += match row / 8 + 1 - chunk {
                3 | 5.. if S::WIDE => self.add_tile::<S, I, 3>(simd, block, row, chunk, ahead),
                2 | 4 if S::WIDE => self.add_tile::<S, I, 2>(simd, block, row, chunk, ahead),
                _ => self.add_tile::<S, I, 1>(simd, block, row, chunk, ahead),
            };
        }
        I
    }

    /// Adds to `C` lines in each of `I` rows. Returns `C`.
    #[inline(always)]
    fn add_tile<S: Lanes, const I: usize, const C: usize>(
        &mut self,
        simd: S,
        block: &RowBlock,
        row: usize,
        chunk: usize,
        ahead: &mut std::slice::Chunks<usize>,
    ) -> usize {
        let (stride, mut sums) = (stride(self.width), [[Pack::<S>::zero(simd); C]; I]);
        for x in block.lines.chunks_exact(stride) {
            for &address in ahead.next().unwrap_or_default() {
                prefetch_line(std::ptr::without_provenance(address));
            }
            let (down, across) = (&x[row / 8].0[row % 8..][..I], &x[chunk..][..C]);
            for i in 0..I {
                for c in 0..C {
                    sums[i][c] = Pack::load(simd, &across[c])
                        .mul_add(Pack::splat(simd, down[i]), sums[i][c]);
                }
            }
        }
        for i in 0..I {
            let out = &mut self.lines[(row + i) * stride + chunk..][..C];
            for c in 0..C {
                out[c] = (Pack::load(simd, &out[c]) + sums[i][c]).line();
            }
        }
        C
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{each_matrix, normals};

    #[test]
    fn every_instruction_set_matches_a_plain_loop() {
        each_matrix(|isa, rows, plain, picks| {
            let (dim, scales) = (rows.dim(), normals(0, picks.len()));
            let (mut block, mut gram) = (RowBlock::default(), Gram::zeros(dim + 1));
            block.resize(picks.len(), dim + 1);
            block.fill(isa, rows, picks, &scales);
            block.fetch_later(rows, picks);
            (0..picks.len()).for_each(|position| block.row_mut(position)[dim] = scales[position]);
            gram.add(isa, &block);
            gram.add(isa, &block);
            for (i, j) in (0..=dim).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                let entry = |row: usize, at| plain[row].get(at).copied().unwrap_or(1.0);
                let terms =
                    picks.iter().zip(&scales).map(|(row, s)| s * s * entry(row, i) * entry(row, j));
                assert!((gram.matrix()[(i, j)] - 2.0 * terms.sum::<f64>()).abs() < 1e-11);
            }
        });
    }
}
