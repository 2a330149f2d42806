//! Means and widths of many rows at once: `d(d + 1)` flops a row, near the processor's peak.
//!
//! Rows are turned so that each lane holds one of them. The product with the triangular factor
//! then needs only broadcasts and multiply-adds. The same loop runs in float64, where it defines
//! the exact score, and in float32, where it gives an upper bound in about half the time.

use super::aligned::{Line, Padded};
use super::factor::{Factor, blocks_before};
use super::isa::{Isa, Lanes, prefetch};
use super::pack::{Pack, Real};
use super::rows::{
    BATCH, Batch, Element, Picks, Rows, SAFE_SQUARES, each_chunk, rows_after, typed,
};

/// Packs of rows that share each broadcast, where the registers allow.
pub(super) const PACKS: usize = 4;
/// Columns of the factor that share each load of the rows.
const COLUMNS: usize = 4;

/// Workspace for the turned rows.
#[derive(Clone, Debug, Default)]
pub struct Tile {
    lines: Vec<Line>,
}

/// The score `x·theta + alpha·width(x)` in float32, with what it takes to bound its rounding.
#[derive(Clone, Debug, Default)]
pub struct Sketch {
    /// `U·sqrt(D)`, laid out as [`Factor`] lays out `U`.
    root: Vec<[[f32; 8]; 8]>,
    theta: Vec<f32>,
    alpha: f64,
    /// The rounding error of a score is at most `slack·|x|`.
    slack: f64,
    pub(super) root_norm: f64,
}

impl Sketch {
    #[inline(always)]
    pub(super) fn query(&self, floor: f64) -> Query<'_, f32> {
        let Self { root, theta, alpha, slack, .. } = self;
        Query { root, diagonal: &[], theta, alpha: *alpha, slack: *slack, floor }
    }

    /// Rounds a query. Returns false if its magnitudes are too extreme for float32.
    pub fn prepare(&mut self, isa: Isa, factor: &Factor, theta: &Padded, alpha: f64) -> bool {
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
        self.root_norm = root_norm;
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
        picks: Picks,
        (factor, theta, alpha): (&Factor, &Padded, f64),
        floor: f64,
        out: &mut Batch,
    ) {
        self.run(isa, rows, picks, &Query::exact(factor, theta, alpha, floor), out);
    }

    /// Bounds the scores of 1 to 64 rows from above. A row that overflows float32 always passes.
    #[inline]
    pub fn bound(
        &mut self,
        isa: Isa,
        rows: &Rows,
        picks: Picks,
        sketch: &Sketch,
        floor: f64,
        out: &mut Batch,
    ) {
        self.run(isa, rows, picks, &sketch.query(floor), out);
    }

    #[inline]
    fn run<T: Precision>(
        &mut self,
        isa: Isa,
        rows: &Rows,
        picks: Picks,
        query: &Query<T>,
        out: &mut Batch,
    ) {
        let lines = PACKS * rows.dim().next_multiple_of(8);
        if self.lines.len() != lines {
            self.lines.resize(lines, Line::default());
        }
        let tile = &mut self.lines[..];
        typed!(rows.values, |values| dispatch!(isa, |simd| {
            query.pass(simd, (values, rows.dim()), picks, tile, out)
        }))
    }
}

/// What differs between the exact pass and the float32 one.
pub(super) trait Precision: Real {
    const EXACT: bool;

    /// Turns one pack of rows, writing feature `i` to `tile[i][at]`.
    fn turn<S: Lanes, E: Element, const R: usize>(
        simd: S,
        matrix: (&[E], usize),
        picks: (Picks, usize),
        tile: (&mut [[[Line; R]; 8]], usize),
    );
}

impl Precision for f64 {
    const EXACT: bool = true;

    #[inline(always)]
    fn turn<S: Lanes, E: Element, const R: usize>(
        simd: S,
        matrix: (&[E], usize),
        (picks, first): (Picks, usize),
        (tile, at): (&mut [[[Line; R]; 8]], usize),
    ) {
        each_chunk::<S, E, 8>(
            simd,
            matrix,
            picks,
            first,
            #[inline(always)]
            |chunk, [a, b, c, d, e, f, g, h]| {
                let rows = [a.regs, b.regs, c.regs, d.regs, e.regs, f.regs, g.regs, h.regs];
                store_turned(simd, rows, &mut tile[chunk], at);
            },
        );
    }
}

impl Precision for f32 {
    const EXACT: bool = false;

    #[inline(always)]
    fn turn<S: Lanes, E: Element, const R: usize>(
        simd: S,
        matrix: (&[E], usize),
        (picks, first): (Picks, usize),
        (tile, at): (&mut [[[Line; R]; 8]], usize),
    ) {
        each_chunk::<S, E, 16>(
            simd,
            matrix,
            picks,
            first,
            #[inline(always)]
            |chunk, x| {
                // Two neighbouring rows share each 64-bit lane, so the float64 transpose serves.
                let mut pairs = [x[0].regs; 8];
                for (r, pair) in pairs.iter_mut().enumerate() {
                    *pair = simd.zip_narrow(x[2 * r].regs, x[2 * r + 1].regs);
                }
                store_turned(simd, pairs, &mut tile[chunk], at);
            },
        );
    }
}

#[inline(always)]
fn store_turned<S: Lanes, const R: usize>(
    simd: S,
    rows: [S::Regs; 8],
    out: &mut [[Line; R]; 8],
    at: usize,
) {
    let turned = simd.transpose(rows);
    for i in 0..8 {
        out[i][at] = bytemuck::cast(turned[i]);
    }
}

pub(super) struct Query<'a, T> {
    pub(super) root: &'a [[[T; 8]; 8]],
    /// `D`, unless it is already part of `root`.
    pub(super) diagonal: &'a [[T; 8]],
    pub(super) theta: &'a [T],
    pub(super) alpha: f64,
    slack: f64,
    floor: f64,
}

impl<'a> Query<'a, f64> {
    #[inline(always)]
    pub(super) fn exact(factor: &'a Factor, theta: &'a [f64], alpha: f64, floor: f64) -> Self {
        let root = bytemuck::cast_slice(&factor.blocks);
        let diagonal = bytemuck::cast_slice(factor.diagonal.lines());
        Self { root, diagonal, theta, alpha, slack: 0.0, floor }
    }
}

impl<T: Precision> Query<'_, T> {
    #[inline(always)]
    fn pass<S: Lanes, E: Element>(
        &self,
        simd: S,
        matrix: (&[E], usize),
        picks: Picks,
        tile: &mut [Line],
        out: &mut Batch,
    ) {
        assert!(picks.len() <= BATCH);
        let (mut first, mut bits) = (0, (0, 0));
        while first < picks.len() {
            let (picks, left) = ((picks, first), picks.len() - first);
            first += if S::WIDE && left > (PACKS - 1) * T::LANES {
                self.packs::<S, E, PACKS>(simd, matrix, picks, tile, &mut bits, out)
            } else if S::WIDE && left > T::LANES {
                self.packs::<S, E, 2>(simd, matrix, picks, tile, &mut bits, out)
            } else {
                self.packs::<S, E, 1>(simd, matrix, picks, tile, &mut bits, out)
            };
        }
        out.conclude(picks.len(), bits.0, bits.1 != 0);
    }

    /// Scores `R` packs of rows. Returns how many rows that is.
    #[inline(always)]
    fn packs<S: Lanes, E: Element, const R: usize>(
        &self,
        simd: S,
        matrix: (&[E], usize),
        (picks, first): (Picks, usize),
        tile: &mut [Line],
        (passed, suspect): &mut (u64, u32),
        out: &mut Batch,
    ) -> usize {
        let tile = tile.as_chunks_mut::<R>().0.as_chunks_mut::<8>().0;
        for r in 0..R {
            T::turn(simd, matrix, (picks, first + r * T::LANES), (tile, r));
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
        let variances = self.variances(simd, tile, rows_after(matrix, picks, first, R * T::LANES));

        let alpha = Pack::constant(simd, self.alpha);
        for r in 0..R {
            let position = first + r * T::LANES;
            let scores;
            if T::EXACT {
                let widths = variances[r].sqrt();
                scores = widths.mul_add(alpha, means[r]);
                (out.scores[position / 8], out.widths[position / 8]) =
                    (scores.line(), widths.line());
                *suspect |= squares[r].not_below(Pack::constant(simd, SAFE_SQUARES));
            } else {
                // The constant stands in for squares that underflowed.
                let tiny = Pack::constant(simd, 1e-30);
                let (widths, norms) = ((variances[r] + tiny).sqrt(), (squares[r] + tiny).sqrt());
                let slack = Pack::constant(simd, self.slack);
                scores = norms.mul_add(slack, widths.mul_add(alpha, means[r]));
                let [low, high] = bytemuck::cast(scores.line());
                out.scores[position / 8] = bytemuck::cast(simd.widen(low));
                out.scores[position / 8 + 1] = bytemuck::cast(simd.widen(high));
                *suspect |= squares[r].not_below(Pack::constant(simd, f64::INFINITY));
            }
            *passed |= u64::from(scores.not_below(Pack::constant(simd, self.floor))) << position;
        }
        R * T::LANES
    }

    /// `Σ_j D[j]·(Uᵀx)[j]²` for each lane. Fetches `ahead` meanwhile, a little with each block.
    #[inline(always)]
    pub(super) fn variances<S: Lanes, const R: usize>(
        &self,
        simd: S,
        tile: &[[[Line; R]; 8]],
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
    pub(super) fn variances_with<S: Lanes, const R: usize>(
        &self,
        simd: S,
        tile: &[[[Line; R]; 8]],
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
                    add_feature(simd, &mut sums, &block[left..], (i, &x[i]), 0);
                }
            }
            let (columns, x) = (&blocks[strip][left..], &tile[strip]);
            prefetch(ahead.next().unwrap_or_default());
            if left > 0 {
                for i in 0..COLUMNS {
                    add_feature(simd, &mut sums, columns, (i, &x[i]), 0);
                }
            }
            for i in 0..COLUMNS {
                add_feature(simd, &mut sums, columns, (left + i, &x[left + i]), i);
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

    /// `|V⁻¹x|²` for each lane, where `f(j, r)` is what [`Self::variances_with`] showed.
    #[inline(always)]
    pub(super) fn pulls<S: Lanes, const R: usize>(
        &self,
        simd: S,
        f: impl Fn(usize, usize) -> Pack<S, T>,
    ) -> [Pack<S, T>; R] {
        let (dim, zero) = (self.theta.len(), Pack::zero(simd));
        let mut squares = [zero; R];
        // `V⁻¹x = U·D·f`, four entries at a time. The zeros below the diagonal are stored.
        for top in (0..dim).step_by(4) {
            let mut sums = [[zero; R]; 4];
            for j in top..dim {
                let column = &self.root[blocks_before(j / 8) + top / 8][j % 8][top % 8..][..4];
                for r in 0..R {
                    let mut pulled = f(j, r);
                    if T::EXACT {
                        pulled = pulled * Pack::splat(simd, self.diagonal[j / 8][j % 8]);
                    }
                    for i in 0..4 {
                        sums[i][r] = pulled.mul_add(Pack::splat(simd, column[i]), sums[i][r]);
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
    (i, x): (usize, &[Line; R]),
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
            let (mut tile, mut sketch) = (Tile::default(), Sketch::default());
            let (mut exact, mut bound, mut alone) = <(Batch, Batch, Batch)>::default();
            tile.score(isa, rows, picks, (&factor, &theta, 1.5), 1.0, &mut exact);
            assert!(sketch.prepare(isa, &factor, &theta, 1.5));
            tile.bound(isa, rows, picks, &sketch, 1.0, &mut bound);
            assert!(!exact.suspect && !bound.suspect);
            assert_eq!(exact.passed & !bound.passed, 0);
            for (position, row) in picks.iter().enumerate() {
                let width = plain.variance(&plain_rows[row]).sqrt();
                let score = dot(&plain_rows[row], &plain.theta) + 1.5 * width;
                assert!((exact.widths()[position] - width).abs() < 1e-10);
                assert!((exact.scores()[position] - score).abs() < 1e-10);
                assert_eq!(exact.passed >> position & 1 == 1, score >= 1.0);
                assert!((0.0..1e-2).contains(&(bound.scores()[position] - score)));
                tile.score(
                    isa,
                    rows,
                    picks.part(position, 1),
                    (&factor, &theta, 1.5),
                    0.0,
                    &mut alone,
                );
                assert_eq!(alone.scores()[0], exact.scores()[position], "position must not matter");
            }
        });
    }
}
