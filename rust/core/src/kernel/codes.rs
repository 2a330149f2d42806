//! Rows at four bits a feature, with a rigorous bound on what that loses.
//!
//! A row `r` is stored as `step·(code − 7.5)` and the norm `error` of the remainder, so that
//! `q·r ≤ step·q·(code − 7.5) + |q|·error`. Scanning reads a fourteenth of the float64 bytes.

use bytemuck::{cast, cast_mut, cast_ref};

use super::aligned::{Line, Padded};
use super::isa::{Isa, Lanes};
use super::pack::Pack;
use super::rows::{Element, Picks, Rows, each_chunk, typed};

/// Rows in one block.
pub const BLOCK: usize = 16;

/// One float32 for each row of a block.
pub type Singles = [f32; BLOCK];

/// Blocks of 16 rows. In each line a row has 32 bits: the first line holds its step and error as
/// two 16-bit floats, and each further line holds 8 of its codes.
#[derive(Clone, Debug, Default)]
pub struct Codes {
    lines: Vec<Line>,
    stride: usize,
}

/// The score `q·r + alpha·width`, rounded so that it can only be too high.
#[derive(Clone, Debug, Default)]
pub struct CodeQuery {
    levels: Vec<[i8; 8]>,
    per_level: f32,
    per_step: f32,
    per_error: f32,
    per_width: f32,
    /// Bounds come in multiples of this, which keeps them within the range of float32.
    unit: f64,
}

/// Covers whatever underflows in float32, in a query's units.
const UNDERFLOW: f64 = 1e-20;
/// Covers the few roundings of float32 in one term.
const ROUNDED_UP: f64 = 1.0 + 1e-6;

impl CodeQuery {
    /// Rounds a query, for stored widths of at most 1. Returns false if it is zero or too extreme.
    pub fn prepare(&mut self, isa: Isa, q: &Padded, alpha: f64) -> bool {
        self.levels.resize(q.lines().len(), [0; 8]);
        dispatch!(isa, |simd| self.round(simd, q, alpha))
    }

    #[inline(always)]
    fn round<S: Lanes>(&mut self, simd: S, q: &Padded, alpha: f64) -> bool {
        let zero = Pack::zero(simd);
        let mut largest = Pack::splat(simd, 1e-200);
        for line in q.lines() {
            largest = largest.max(Pack::load(simd, line).abs());
        }
        let level = largest.highest() / 127.0;
        self.unit = level + alpha;
        let scale = Pack::splat(simd, 1.0 / level);
        let (mut total, mut size, mut lost, mut squares) = (zero, zero, zero, zero);
        for (levels, line) in self.levels.iter_mut().zip(q.lines()) {
            let exact = Pack::load(simd, line) * scale;
            let (rounded, bits) = exact.round();
            for i in 0..8 {
                levels[i] = bits[i] as i8;
            }
            (total, size) = (total + rounded, size + rounded.abs());
            (lost, squares) = (lost + (exact - rounded).abs(), exact.mul_add(exact, squares));
        }
        let [total, size, lost, squares, ..] =
            Pack::sum_each([total, size, lost, squares, zero, zero, zero, zero]).line().0;
        // A code is at most 7.5 from its middle, and its product with a level at most 15 levels.
        let (per_level, per_step) = (level / self.unit, 7.5 * (lost - total) + 15e-6 * size);
        self.per_level = per_level as f32;
        self.per_step = (per_level * per_step) as f32;
        self.per_error = (per_level * squares.sqrt() * ROUNDED_UP) as f32;
        self.per_width = (alpha / self.unit * ROUNDED_UP) as f32;
        (1e-150..1e150).contains(&self.unit)
    }

    /// A floor on the score, as a floor on the bounds.
    #[inline]
    pub fn to_bound(&self, score: f64) -> f32 {
        (score / self.unit - UNDERFLOW) as f32
    }

    /// A bound, as a ceiling on the score.
    #[inline]
    pub fn to_score(&self, bound: f32) -> f64 {
        (f64::from(bound) + UNDERFLOW) * self.unit
    }

    #[inline(always)]
    fn bounds<S: Lanes>(&self, simd: S, block: &[Line], widths: Option<&Singles>) -> Pack<S, f32> {
        let mut sums = Pack::<S, f32>::zero(simd).regs;
        for (line, &levels) in block[1..].iter().zip(&self.levels) {
            sums = simd.add_nibble_products(sums, cast(*line), levels);
        }
        let (mut steps, mut errors): (S::Regs, S::Regs) = (cast(block[0]), cast(block[0]));
        for (step, error) in steps.as_mut().iter_mut().zip(errors.as_mut()) {
            *step = cast(simd.and_u32s(cast(*step), simd.splat_u32s(0xffff_0000)));
            *error = cast(simd.wrapping_dyn_shl_u32s(cast(*error), simd.splat_u32s(16)));
        }
        let mut bounds = Pack::new(simd, errors) * Pack::splat(simd, self.per_error);
        if let Some(&widths) = widths {
            let widths = Pack::new(simd, cast(widths));
            bounds = widths.mul_add(Pack::splat(simd, self.per_width), bounds);
        }
        Pack::new(simd, simd.to_singles(sums))
            .mul_add(Pack::splat(simd, self.per_level), Pack::splat(simd, self.per_step))
            .mul_add(Pack::new(simd, steps), bounds)
    }
}

impl Codes {
    /// Makes this hold `blocks` blocks, with any contents.
    pub fn resize(&mut self, blocks: usize, dim: usize) {
        self.stride = 1 + dim.div_ceil(8);
        self.lines.resize(blocks * self.stride, Line::default());
    }

    /// The memory held.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.lines[..])
    }

    /// Encodes `(x − centre)·scales` for the picked rows. Also returns the largest such norm.
    pub fn encode(isa: Isa, rows: &Rows, picks: Picks, frame: (&Padded, &Padded)) -> (Self, f64) {
        let (mut codes, mut residual) = (Self::default(), Padded::zeros(rows.dim()));
        codes.resize(picks.len().div_ceil(BLOCK), rows.dim());
        let mut radius = 0.0_f64;
        typed!(rows.values, |values| dispatch!(isa, |simd| {
            for slot in 0..picks.len() {
                rows.prefetch(picks.get((slot + 8).min(picks.len() - 1)));
                let row = ((values, rows.dim()), picks.part(slot, 1));
                radius = radius.max(codes.set(simd, slot, row, frame, residual.lines_mut()));
            }
        }));
        (codes, radius * ROUNDED_UP)
    }

    /// Encodes one row into a slot. Returns the norm of what it encoded.
    #[inline(always)]
    fn set<S: Lanes, E: Element>(
        &mut self,
        simd: S,
        slot: usize,
        (matrix, row): ((&[E], usize), Picks),
        (centre, scales): (&Padded, &Padded),
        residual: &mut [Line],
    ) -> f64 {
        let (mut largest, mut squares) = (Pack::splat(simd, 1e-15), Pack::splat(simd, 1e-31));
        each_chunk::<S, E, 1>(
            simd,
            matrix,
            row,
            0,
            #[inline(always)]
            |chunk, [x]| {
                let offset = x - Pack::load(simd, &centre.lines()[chunk]);
                let r = offset * Pack::load(simd, &scales.lines()[chunk]);
                (largest, squares) = (largest.max(r.abs()), r.mul_add(r, squares));
                residual[chunk] = r.line();
            },
        );
        // Every |r| is under 8 steps, so every code rounds to one of 0 to 15.
        let step_bits = short_float_above(largest.highest() / 7.99);
        let step = f64::from(f32::from_bits(step_bits << 16));
        let (block, mut lost) = (&mut self.lines[slot / BLOCK * self.stride..], Pack::zero(simd));
        for (chunk, r) in residual.iter().enumerate() {
            let exact =
                Pack::load(simd, r).mul_add(Pack::splat(simd, 1.0 / step), Pack::splat(simd, 7.5));
            let (rounded, bits) = exact.round();
            // Where the scale is 0, as in the padding, queries are 0 too and nothing is lost.
            let live = Pack::load(simd, &scales.lines()[chunk]).abs() * Pack::splat(simd, 1e200);
            let miss = (exact - rounded) * live.min(Pack::splat(simd, 1.0));
            lost = miss.mul_add(miss, lost);
            let mut word = 0;
            for i in 0..8 {
                word |= (bits[i] as u32 & 15) << (8 * (i % 4) + 4 * (i / 4));
            }
            cast_mut::<_, [u32; BLOCK]>(&mut block[1 + chunk])[slot % BLOCK] = word;
        }
        let error_bits = short_float_above(step * (lost.sum().sqrt() + 1e-9));
        cast_mut::<_, [u32; BLOCK]>(&mut block[0])[slot % BLOCK] = step_bits << 16 | error_bits;
        squares.sum().sqrt()
    }

    /// Copies a row from another's slot.
    #[inline]
    pub fn copy_row(&mut self, slot: usize, (other, from): (&Self, usize)) {
        let source = &other.lines[from / BLOCK * self.stride..][..self.stride];
        for (out, line) in self.lines[slot / BLOCK * self.stride..].iter_mut().zip(source) {
            cast_mut::<_, [u32; BLOCK]>(out)[slot % BLOCK] =
                cast_ref::<_, [u32; BLOCK]>(line)[from % BLOCK];
        }
    }

    /// The first of these blocks with a bound that reaches `floor`, and a bit for each such row.
    ///
    /// `widths` is empty if the query has no bonus. The block's bounds are left in `bounds`.
    #[inline]
    pub fn find(
        &self,
        isa: Isa,
        (query, widths): (&CodeQuery, &[Singles]),
        (blocks, floor): (std::ops::Range<usize>, f32),
        bounds: &mut Singles,
    ) -> Option<(usize, u32)> {
        dispatch!(isa, |simd| {
            for index in blocks {
                let block = &self.lines[index * self.stride..][..self.stride];
                let found = query.bounds(simd, block, widths.get(index));
                let passed = found.not_below(Pack::splat(simd, floor));
                if passed != 0 {
                    *bounds = cast(found.regs);
                    return Some((index, passed));
                }
            }
            None
        })
    }

    /// The bounds of every block.
    pub fn bound_all(
        &self,
        isa: Isa,
        (query, widths): (&CodeQuery, &[Singles]),
        out: &mut Vec<Singles>,
    ) {
        out.resize(self.lines.len() / self.stride, [0.0; BLOCK]);
        dispatch!(isa, |simd| {
            for (index, block) in self.lines.chunks_exact(self.stride).enumerate() {
                out[index] = cast(query.bounds(simd, block, widths.get(index)).regs);
            }
        })
    }
}

/// The top 16 bits of a float32 that is above `value`.
#[inline(always)]
fn short_float_above(value: f64) -> u32 {
    (((value * ROUNDED_UP) as f32).to_bits() >> 16) + 1
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{dot, each_matrix, normals};

    #[test]
    fn every_instruction_set_bounds_a_plain_loop() {
        each_matrix(|isa, rows, plain, picks| {
            let dim = rows.dim();
            let (centre, q) =
                (Padded::from_slice(&normals(1, dim)), Padded::from_slice(&normals(2, dim)));
            let (codes, radius) =
                Codes::encode(isa, rows, picks, (&centre, &Padded::from_slice(&vec![0.5; dim])));
            let (mut query, mut bounds, widths) =
                (CodeQuery::default(), Vec::new(), [[0.25; BLOCK]; 4]);
            assert!(query.prepare(isa, &q, 2.0));
            codes.bound_all(isa, (&query, &widths), &mut bounds);
            for (slot, row) in picks.iter().enumerate() {
                let r: Vec<_> =
                    plain[row].iter().zip(centre.iter()).map(|(x, c)| 0.5 * (x - c)).collect();
                let (bound, norm) = (bounds.as_flattened()[slot], dot(&r, &r).sqrt());
                let excess = query.to_score(bound) - (dot(&q, &r) + 0.5);
                assert!((0.0..0.3 * norm * q.norm() + 1e-5).contains(&excess), "{excess}");
                assert!(norm <= radius);
                let search = (slot / BLOCK..slot / BLOCK + 1, bound);
                let (_, passed) =
                    codes.find(isa, (&query, &widths), search, &mut [0.0; BLOCK]).unwrap();
                assert_eq!(passed >> (slot % BLOCK) & 1, 1);
            }
        });
    }
}
