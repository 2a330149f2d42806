//! Means and widths of many rows at once: `d(d + 1)` flops a row, near the processor's peak.
//!
//! Rows are transposed so that each lane holds one of them. The product with the triangular factor
//! then needs only broadcasts and multiply-adds. The same loop runs in float64, where it defines
//! the exact score, and in float32, where it gives an upper bound in about half the time.

use crate::kernel::linalg::{UdFactor, blocks_before};
use crate::kernel::matrix::{
    BATCH, Batch, Element, RowSelection, Rows, SAFE_SQUARES, SelectedRows, each_chunk, typed,
};
use crate::kernel::simd::{CacheLine, Isa, Lanes, Pack, Padded, Real, prefetch};

/// Packs of rows that share each broadcast, where the registers allow.
pub(crate) const PACKS: usize = 4;
/// Columns of the factor that share each load of the rows.
const COLUMNS: usize = 4;

/// The score `x·theta + alpha·width(x)`, where `width(x)² = xᵀV⁻¹x`.
#[derive(Clone, Copy)]
pub struct Optimistic<'a> {
    /// `V⁻¹`.
    pub factor: &'a UdFactor,
    /// The linear part.
    pub theta: &'a Padded,
    /// The multiplier of the width.
    pub alpha: f64,
}

/// Workspace for the transposed rows.
#[derive(Clone, Debug, Default)]
pub struct Tile {
    lines: Vec<CacheLine>,
}

/// The score `x·theta + alpha·width(x)` in float32, with what it takes to bound its rounding.
#[derive(Clone, Debug, Default)]
pub struct QueryF32 {
    /// `U·sqrt(D)`, laid out as [`UdFactor`] lays out `U`.
    root: Vec<[[f32; 8]; 8]>,
    theta: Vec<f32>,
    alpha: f64,
    /// The rounding error of a score is at most `slack·|x|`.
    slack: f64,
}

impl QueryF32 {
    #[inline(always)]
    fn operands(&self, threshold: f64) -> Operands<'_, f32> {
        let Self { root, theta, alpha, slack } = self;
        Operands { root, diagonal: &[], theta, alpha: *alpha, slack: *slack, threshold }
    }

    /// Rounds a query. Returns false if its magnitudes are too extreme for float32.
    pub fn prepare(&mut self, isa: Isa, query: Optimistic) -> bool {
        let Optimistic { factor, theta, alpha } = query;
        self.root.resize(factor.blocks.len(), Default::default());
        let root_norm = dispatch!(isa, |simd| {
            let mut squares = [Pack::zero(simd); 8];
            for (strip, diagonal) in factor.diagonal.lines().iter().enumerate() {
                let scales = Pack::<_>::load(simd, diagonal).sqrt().line().0;
                let span = blocks_before(strip)..blocks_before(strip + 1);
                for (out, block) in self.root[span.clone()].iter_mut().zip(&factor.blocks[span]) {
                    for j in 0..8 {
                        let column = Pack::load(simd, &block[j]) * Pack::splat(simd, scales[j]);
                        squares[j] = column.mul_add(column, squares[j]);
                        for (out, value) in out[j].iter_mut().zip(column.line().0) {
                            *out = value as f32;
                        }
                    }
                }
            }
            Pack::sum_each(squares).sum().sqrt()
        });
        self.theta.clear();
        self.theta.extend(theta.iter().map(|&value| value as f32));
        // A d-term product of rounded operands errs by (d + 2)·2⁻²⁴ of its absolute terms, and
        // the sum of squares adds half as much again. EPSILON is 2⁻²³.
        let rounding = (factor.dim() + 8) as f64 * f64::from(f32::EPSILON);
        let theta_norm = theta.norm();
        (self.alpha, self.slack) = (alpha, rounding * (theta_norm + alpha * root_norm));

        let ordinary = 1e-12..1e12;
        ordinary.contains(&alpha) && ordinary.contains(&root_norm) && theta_norm < ordinary.end
    }
}

impl Tile {
    /// Scores 1 to 64 rows by `x·theta + alpha·width(x)`, and gives their widths.
    #[inline]
    pub fn score(
        &mut self,
        isa: Isa,
        rows: &Rows,
        picks: RowSelection,
        query: Optimistic,
        threshold: f64,
        out: &mut Batch,
    ) {
        let operands = Operands::exact(query.factor, query.theta, query.alpha, threshold);
        self.run(isa, rows, picks, &operands, out);
    }

    /// Bounds the scores of 1 to 64 rows from above. A row that overflows float32 always passes.
    #[inline]
    pub fn bound(
        &mut self,
        isa: Isa,
        rows: &Rows,
        picks: RowSelection,
        query_f32: &QueryF32,
        threshold: f64,
        out: &mut Batch,
    ) {
        self.run(isa, rows, picks, &query_f32.operands(threshold), out);
    }

    #[inline]
    fn run<T: Precision>(
        &mut self,
        isa: Isa,
        rows: &Rows,
        picks: RowSelection,
        query: &Operands<T>,
        out: &mut Batch,
    ) {
        let lines = PACKS * rows.dim().next_multiple_of(8);
        if self.lines.len() != lines {
            self.lines.resize(lines, CacheLine::default());
        }
        let tile = &mut self.lines[..];
        typed!(rows.values, |values| dispatch!(isa, |simd| {
            query.pass(simd, SelectedRows::new(values, rows.dim(), picks), tile, out)
        }))
    }
}

/// What differs between the exact pass and the float32 one.
pub(crate) trait Precision: Real {
    const EXACT: bool;

    /// Transposes one pack of rows, writing feature `i` to `tile[i][at]`.
    fn transpose<S: Lanes, E: Element, const R: usize>(
        simd: S,
        rows: SelectedRows<E>,
        tile: &mut [[[CacheLine; R]; 8]],
        at: usize,
    );
}

impl Precision for f64 {
    const EXACT: bool = true;

    #[inline(always)]
    fn transpose<S: Lanes, E: Element, const R: usize>(
        simd: S,
        rows: SelectedRows<E>,
        tile: &mut [[[CacheLine; R]; 8]],
        at: usize,
    ) {
        each_chunk::<S, E, 8>(
            simd,
            rows,
            #[inline(always)]
            |chunk, [a, b, c, d, e, f, g, h]| {
                let rows = [a.regs, b.regs, c.regs, d.regs, e.regs, f.regs, g.regs, h.regs];
                store_transposed(simd, rows, &mut tile[chunk], at);
            },
        );
    }
}

impl Precision for f32 {
    const EXACT: bool = false;

    #[inline(always)]
    fn transpose<S: Lanes, E: Element, const R: usize>(
        simd: S,
        rows: SelectedRows<E>,
        tile: &mut [[[CacheLine; R]; 8]],
        at: usize,
    ) {
        each_chunk::<S, E, 16>(
            simd,
            rows,
            #[inline(always)]
            |chunk, x| {
                // Two neighbouring rows share each 64-bit lane, so the float64 transpose serves.
                let mut pairs = [x[0].regs; 8];
                for (r, pair) in pairs.iter_mut().enumerate() {
                    *pair = simd.zip_narrow(x[2 * r].regs, x[2 * r + 1].regs);
                }
                store_transposed(simd, pairs, &mut tile[chunk], at);
            },
        );
    }
}

#[inline(always)]
fn store_transposed<S: Lanes, const R: usize>(
    simd: S,
    rows: [S::Regs; 8],
    out: &mut [[CacheLine; R]; 8],
    at: usize,
) {
    let transposed = simd.transpose(rows);
    for i in 0..8 {
        out[i][at] = bytemuck::cast(transposed[i]);
    }
}

/// [`Batch::passed`] and [`Batch::suspect`], while they are kept in registers.
#[derive(Default)]
struct Flags {
    passed: u64,
    suspect: u32,
}

/// A score in one precision, laid out for the loop.
pub(crate) struct Operands<'a, T> {
    pub(crate) root: &'a [[[T; 8]; 8]],
    /// `D`, unless it is already part of `root`.
    pub(crate) diagonal: &'a [[T; 8]],
    pub(crate) theta: &'a [T],
    pub(crate) alpha: f64,
    slack: f64,
    threshold: f64,
}

impl<'a> Operands<'a, f64> {
    #[inline(always)]
    pub(crate) fn exact(
        factor: &'a UdFactor,
        theta: &'a [f64],
        alpha: f64,
        threshold: f64,
    ) -> Self {
        let root = bytemuck::cast_slice(&factor.blocks);
        let diagonal = bytemuck::cast_slice(factor.diagonal.lines());
        Self { root, diagonal, theta, alpha, slack: 0.0, threshold }
    }
}

impl<T: Precision> Operands<'_, T> {
    #[inline(always)]
    fn pass<S: Lanes, E: Element>(
        &self,
        simd: S,
        rows: SelectedRows<E>,
        tile: &mut [CacheLine],
        out: &mut Batch,
    ) {
        let len = rows.picks.len();
        assert!(len <= BATCH);
        let mut first = 0;
        let mut flags = Flags::default();
        while first < len {
            let rest = rows.skip(first);
            first += if S::WIDE && len - first > (PACKS - 1) * T::LANES {
                self.packs::<S, E, PACKS>(simd, rest, tile, &mut flags, out)
            } else if S::WIDE && len - first > T::LANES {
                self.packs::<S, E, 2>(simd, rest, tile, &mut flags, out)
            } else {
                self.packs::<S, E, 1>(simd, rest, tile, &mut flags, out)
            };
        }
        out.conclude(len, flags.passed, flags.suspect != 0);
    }

    /// Scores `R` packs of rows. Returns how many rows that is.
    #[inline(always)]
    fn packs<S: Lanes, E: Element, const R: usize>(
        &self,
        simd: S,
        rows: SelectedRows<E>,
        tile: &mut [CacheLine],
        flags: &mut Flags,
        out: &mut Batch,
    ) -> usize {
        let tile = tile.as_chunks_mut::<R>().0.as_chunks_mut::<8>().0;
        for r in 0..R {
            T::transpose(simd, rows.skip(r * T::LANES), tile, r);
        }
        let zero = Pack::<S, T>::zero(simd);
        let (mut means, mut squares) = ([zero; R], [zero; R]);
        for (lines, &theta) in tile.as_flattened().iter().zip(self.theta) {
            for r in 0..R {
                let x = Pack::load(simd, &lines[r]);
                means[r] = x.mul_add(Pack::splat(simd, theta), means[r]);
                squares[r] = x.mul_add(x, squares[r]);
            }
        }
        let variances = self.variances(simd, tile, rows.after(R * T::LANES));

        let alpha = Pack::constant(simd, self.alpha);
        for r in 0..R {
            let position = rows.first + r * T::LANES;
            let scores;
            if T::EXACT {
                let widths = variances[r].sqrt();
                scores = widths.mul_add(alpha, means[r]);
                (out.scores[position / 8], out.widths[position / 8]) =
                    (scores.line(), widths.line());
                flags.suspect |= squares[r].not_below(Pack::constant(simd, SAFE_SQUARES));
            } else {
                // The constant stands in for squares that underflowed.
                let tiny = Pack::constant(simd, 1e-30);
                let (widths, norms) = ((variances[r] + tiny).sqrt(), (squares[r] + tiny).sqrt());
                let slack = Pack::constant(simd, self.slack);
                scores = norms.mul_add(slack, widths.mul_add(alpha, means[r]));
                let [low, high] = bytemuck::cast(scores.line());
                out.scores[position / 8] = bytemuck::cast(simd.widen(low));
                out.scores[position / 8 + 1] = bytemuck::cast(simd.widen(high));
                flags.suspect |= squares[r].not_below(Pack::constant(simd, f64::INFINITY));
            }
            flags.passed |=
                u64::from(scores.not_below(Pack::constant(simd, self.threshold))) << position;
        }
        R * T::LANES
    }

    /// `Σ_j D[j]·(Uᵀx)[j]²` for each lane. Fetches `ahead` meanwhile, a little with each block.
    #[inline(always)]
    pub(crate) fn variances<S: Lanes, const R: usize>(
        &self,
        simd: S,
        tile: &[[[CacheLine; R]; 8]],
        ahead: &[u8],
    ) -> [Pack<S, T>; R] {
        self.variances_with(
            simd,
            tile,
            ahead,
            #[inline(always)]
            |_, _, _| (),
        )
    }

    /// The same, showing `keep` each `(Uᵀx)[j]` with its `j` and its pack.
    #[inline(always)]
    pub(crate) fn variances_with<S: Lanes, const R: usize>(
        &self,
        simd: S,
        tile: &[[[CacheLine; R]; 8]],
        ahead: &[u8],
        mut keep: impl FnMut(usize, usize, Pack<S, T>),
    ) -> [Pack<S, T>; R] {
        let share = ahead.len().div_ceil((tile.len() * tile.len()).max(1)).next_multiple_of(64);
        let mut ahead = ahead.chunks(share.max(64));
        let mut variances = [Pack::zero(simd); R];
        for group in 0..self.theta.len().div_ceil(COLUMNS) {
            let (strip, left) = (group / 2, group % 2 * COLUMNS);
            let blocks = &self.root[blocks_before(strip)..][..=strip];
            let mut sums = [[Pack::zero(simd); R]; COLUMNS];
            for (block, x) in blocks[..strip].iter().zip(tile) {
                prefetch(ahead.next().unwrap_or_default());
                for i in 0..8 {
                    add_feature(simd, &mut sums, &block[left..], i, &x[i], 0);
                }
            }
            let (columns, x) = (&blocks[strip][left..], &tile[strip]);
            prefetch(ahead.next().unwrap_or_default());
            if left > 0 {
                for i in 0..COLUMNS {
                    add_feature(simd, &mut sums, columns, i, &x[i], 0);
                }
            }
            for i in 0..COLUMNS {
                add_feature(simd, &mut sums, columns, left + i, &x[left + i], i);
            }
            for (j, sums) in sums.iter().enumerate() {
                if COLUMNS * group + j >= self.theta.len() {
                    break;
                }
                for r in 0..R {
                    keep(COLUMNS * group + j, r, sums[r]);
                    let mut scaled = sums[r];
                    if T::EXACT {
                        scaled = scaled * Pack::splat(simd, self.diagonal[strip][left + j]);
                    }
                    variances[r] = scaled.mul_add(sums[r], variances[r]);
                }
            }
        }
        variances
    }
}

impl Operands<'_, f64> {
    /// `|V⁻¹x|²` for each lane, where `f(j, r)` is what [`Self::variances_with`] showed.
    #[inline(always)]
    pub(crate) fn squared_gains<S: Lanes, const R: usize>(
        &self,
        simd: S,
        f: impl Fn(usize, usize) -> Pack<S>,
    ) -> [Pack<S>; R] {
        let (dim, zero) = (self.theta.len(), Pack::zero(simd));
        let mut squares = [zero; R];
        // `V⁻¹x = U·D·f`, four entries at a time. The zeros below the diagonal are stored.
        for top in (0..dim).step_by(4) {
            let mut sums = [[zero; R]; 4];
            for j in top..dim {
                let column = &self.root[blocks_before(j / 8) + top / 8][j % 8][top % 8..][..4];
                for r in 0..R {
                    let gain = f(j, r) * Pack::splat(simd, self.diagonal[j / 8][j % 8]);
                    for i in 0..4 {
                        sums[i][r] = gain.mul_add(Pack::splat(simd, column[i]), sums[i][r]);
                    }
                }
            }
            for sums in sums {
                for r in 0..R {
                    squares[r] = sums[r].mul_add(sums[r], squares[r]);
                }
            }
        }
        squares
    }
}

/// Adds feature `i`'s term to the sums of the columns from `from` on.
#[inline(always)]
fn add_feature<S: Lanes, T: Real, const R: usize>(
    simd: S,
    sums: &mut [[Pack<S, T>; R]; COLUMNS],
    columns: &[[T; 8]],
    i: usize,
    x: &[CacheLine; R],
    from: usize,
) {
    for j in from..COLUMNS {
        let entry = Pack::splat(simd, columns[j][i]);
        for r in 0..R {
            sums[j][r] = Pack::load(simd, &x[r]).mul_add(entry, sums[j][r]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{dot, each_matrix, trained};

    #[test]
    fn every_instruction_set_matches_a_plain_loop() {
        each_matrix(|isa, rows, plain_rows, picks| {
            let (factor, theta, plain) = trained(rows.dim(), 30);
            let (mut tile, mut query_f32) = (Tile::default(), QueryF32::default());
            let (mut exact, mut bound, mut alone) = <(Batch, Batch, Batch)>::default();
            let query = Optimistic { factor: &factor, theta: &theta, alpha: 1.5 };
            tile.score(isa, rows, picks, query, 1.0, &mut exact);
            assert!(query_f32.prepare(isa, query));
            tile.bound(isa, rows, picks, &query_f32, 1.0, &mut bound);
            assert!(!exact.suspect && !bound.suspect);
            assert_eq!(exact.passed & !bound.passed, 0);
            for (position, row) in picks.iter().enumerate() {
                let width = plain.variance(&plain_rows[row]).sqrt();
                let score = dot(&plain_rows[row], &plain.theta) + 1.5 * width;
                assert!((exact.widths()[position] - width).abs() < 1e-10);
                assert!((exact.scores()[position] - score).abs() < 1e-10);
                assert_eq!(exact.passed >> position & 1 == 1, score >= 1.0);
                assert!((0.0..1e-2).contains(&(bound.scores()[position] - score)));
                tile.score(isa, rows, picks.part(position, 1), query, 0.0, &mut alone);
                assert_eq!(alone.scores()[0], exact.scores()[position], "position must not matter");
            }
        });
    }
}
