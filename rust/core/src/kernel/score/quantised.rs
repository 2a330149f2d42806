//! Rows at four bits a feature, with a rigorous bound on what that loses.
//!
//! A row `r` is stored as `step·(code − 7.5)` and the norm `error` of the remainder, so that
//! `q·r ≤ step·q·(code − 7.5) + |q|·error`. Scanning that reads a fourteenth of the float64 bytes.
//! A second plane stores the remainder in the same way, and is read only where the first fails.

use bytemuck::{cast, cast_mut, cast_ref};

use crate::kernel::matrix::{Element, RowSelection, Rows, SelectedRows, each_chunk, typed};
use crate::kernel::simd::{CacheLine, Isa, Lanes, Pack, Padded, prefetch, set_bits};

/// Rows in one block.
pub const BLOCK: usize = 16;

/// One float32 for each row of a block.
pub type Singles = [f32; BLOCK];

/// The most blocks that one scan takes.
pub const RUN: usize = 32;

/// Two planes of blocks of 16 rows. In each line of a block a row has 32 bits: the first line
/// holds its step and error as two 16-bit floats, and each further line holds 8 of its codes.
#[derive(Clone, Debug, Default)]
pub struct QuantisedRows {
    planes: [Vec<CacheLine>; 2],
    stride: usize,
}

/// What a scan found in each block that it reports.
#[derive(Clone, Debug, Default)]
pub struct Found {
    bounds: [CacheLine; RUN],
    passed: [u16; RUN],
    /// Whether the last scan needed so much of the second plane that streaming it is quicker.
    dense: bool,
}

impl Found {
    /// Returns the block's bit, if any of its bounds reaches the threshold.
    #[inline(always)]
    fn record<S: Lanes>(
        &mut self,
        at: usize,
        bounds: Pack<S, f32>,
        threshold: Pack<S, f32>,
    ) -> u64 {
        (self.bounds[at], self.passed[at]) = (bounds.line(), bounds.not_below(threshold) as u16);
        u64::from(self.passed[at] != 0) << at
    }

    /// Whether the next scan will read both planes whole.
    #[inline]
    pub fn is_dense(&self) -> bool {
        self.dense
    }

    /// The bounds of a block, and a bit for each that reaches the threshold.
    #[inline]
    pub fn block(&self, at: usize) -> (&Singles, u64) {
        (cast_ref(&self.bounds[at]), self.passed[at].into())
    }
}

/// The score `q·r + alpha·width`, rounded so that it can only be too high.
#[derive(Clone, Debug, Default)]
pub struct IntegerQuery {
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
const ROUNDED_UP: f64 = 1.0 + 2e-6;

impl IntegerQuery {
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
        let (per_level, per_step) = (level / self.unit, 7.5 * (lost - total) + 30e-6 * size);
        self.per_level = per_level as f32;
        self.per_step = (per_level * per_step) as f32;
        self.per_error = (per_level * squares.sqrt() * ROUNDED_UP) as f32;
        self.per_width = (alpha / self.unit * ROUNDED_UP) as f32;
        (1e-150..1e150).contains(&self.unit)
    }

    /// A threshold on the score, as a threshold on the bounds.
    #[inline]
    pub fn to_bound(&self, score: f64) -> f32 {
        (score / self.unit - UNDERFLOW) as f32
    }

    /// A bound, as a ceiling on the score.
    #[inline]
    pub fn to_score(&self, bound: f32) -> f64 {
        (f64::from(bound) + UNDERFLOW) * self.unit
    }

    /// The bonus of a block's rows, or 0 if there are no widths.
    #[inline(always)]
    fn bonus<S: Lanes>(&self, simd: S, widths: Option<&Singles>) -> Pack<S, f32> {
        let Some(&widths) = widths else { return Pack::zero(simd) };
        Pack::new(simd, cast(widths)) * Pack::splat(simd, self.per_width)
    }

    /// Adds one plane's part to `sum`. Returns that, and the bound which its errors make of it.
    #[inline(always)]
    fn add<S: Lanes>(&self, simd: S, block: &[CacheLine], sum: Pack<S, f32>) -> [Pack<S, f32>; 2] {
        let mut products = Pack::<S, f32>::zero(simd).regs;
        for (line, &levels) in block[1..].iter().zip(&self.levels) {
            products = simd.add_nibble_products(products, cast(*line), levels);
        }
        let (mut steps, mut errors): (S::Regs, S::Regs) = (cast(block[0]), cast(block[0]));
        for (step, error) in steps.as_mut().iter_mut().zip(errors.as_mut()) {
            *step = cast(simd.and_u32s(cast(*step), simd.splat_u32s(0xffff_0000)));
            *error = cast(simd.wrapping_dyn_shl_u32s(cast(*error), simd.splat_u32s(16)));
        }
        let sum = Pack::new(simd, simd.to_singles(products))
            .mul_add(Pack::splat(simd, self.per_level), Pack::splat(simd, self.per_step))
            .mul_add(Pack::new(simd, steps), sum);
        [sum, Pack::new(simd, errors).mul_add(Pack::splat(simd, self.per_error), sum)]
    }
}

/// The coordinates `(x − centre)·scales`, in which rows are quantised.
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    /// What is subtracted from each row.
    pub centre: &'a Padded,
    /// What each column is then multiplied by.
    pub scales: &'a Padded,
}

/// Quantised rows, with their stored widths.
#[derive(Clone, Copy)]
pub struct Blocks<'a> {
    /// The rows.
    pub codes: &'a QuantisedRows,
    /// Empty if the score has no bonus.
    pub widths: &'a [Singles],
}

impl QuantisedRows {
    /// Makes this hold `blocks` blocks, with any contents.
    pub fn resize(&mut self, blocks: usize, dim: usize) {
        self.stride = 1 + dim.div_ceil(8);
        self.planes
            .iter_mut()
            .for_each(|plane| plane.resize(blocks * self.stride, CacheLine::default()));
    }

    /// The memory held.
    pub fn bytes(&self) -> usize {
        2 * size_of_val(&self.planes[0][..])
    }

    /// Encodes the picked rows. Also returns the largest of their norms in the frame.
    pub fn encode(isa: Isa, rows: &Rows, picks: RowSelection, frame: Frame) -> (Self, f64) {
        let (mut codes, mut residual) = (Self::default(), Padded::zeros(rows.dim()));
        codes.resize(picks.len().div_ceil(BLOCK), rows.dim());
        let mut radius = 0.0_f64;
        typed!(rows.values, |values| dispatch!(isa, |simd| {
            for slot in 0..picks.len() {
                rows.prefetch(picks.get((slot + 8).min(picks.len() - 1)));
                let row = SelectedRows::new(values, rows.dim(), picks.part(slot, 1));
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
        row: SelectedRows<E>,
        frame: Frame,
        residual: &mut [CacheLine],
    ) -> f64 {
        let mut squares = Pack::splat(simd, 1e-31);
        each_chunk::<S, E, 1>(
            simd,
            row,
            #[inline(always)]
            |chunk, [x]| {
                let offset = x - Pack::load(simd, &frame.centre.lines()[chunk]);
                let r = offset * Pack::load(simd, &frame.scales.lines()[chunk]);
                (residual[chunk], squares) = (r.line(), r.mul_add(r, squares));
            },
        );
        for plane in &mut self.planes {
            let block = &mut plane[slot / BLOCK * self.stride..][..self.stride];
            quantise(simd, residual, frame.scales, block, slot % BLOCK);
        }
        squares.sum().sqrt()
    }

    /// Copies a row from another's slot.
    #[inline]
    pub fn copy_row(&mut self, slot: usize, other: &Self, from: usize) {
        for plane in 0..2 {
            let block = &mut self.planes[plane][slot / BLOCK * self.stride..];
            for (out, line) in block.iter_mut().zip(other.block(plane, from / BLOCK)) {
                words(out)[slot % BLOCK] = cast_ref::<_, [u32; BLOCK]>(line)[from % BLOCK];
            }
        }
    }

    #[inline(always)]
    fn block(&self, plane: usize, index: usize) -> &[CacheLine] {
        &self.planes[plane][index * self.stride..][..self.stride]
    }

    /// Keeps a stream of blocks coming across page boundaries, where the hardware stops.
    #[inline(always)]
    fn prefetch_after(&self, plane: usize, index: usize) {
        let start = index * self.stride + 48;
        prefetch(self.planes[plane].get(start..start + self.stride).unwrap_or_default());
    }
}

impl Blocks<'_> {
    /// Bounds up to 32 blocks. Returns a bit for each that has a bound of `threshold` or more.
    #[inline]
    pub fn scan(
        self,
        isa: Isa,
        query: &IntegerQuery,
        blocks: std::ops::Range<usize>,
        threshold: f32,
        found: &mut Found,
    ) -> u64 {
        let Self { codes, widths } = self;
        let (first, count) = (blocks.start, blocks.len().min(RUN));
        dispatch!(isa, |simd| {
            let (threshold, mut coarse, mut fine) = (Pack::splat(simd, threshold), 0_u64, 0);
            for at in 0..count {
                let bonus = query.bonus(simd, widths.get(first + at));
                codes.prefetch_after(0, first + at);
                let [sum, mut bounds] = query.add(simd, codes.block(0, first + at), bonus);
                let passed = bounds.not_below(threshold) != 0;
                coarse |= u64::from(passed) << at;
                if found.dense {
                    codes.prefetch_after(1, first + at);
                    [_, bounds] = query.add(simd, codes.block(1, first + at), sum);
                    fine |= found.record(at, bounds, threshold);
                } else if passed {
                    found.bounds[at] = sum.line();
                    prefetch(codes.block(1, first + at));
                }
            }
            if !found.dense {
                for at in set_bits(coarse) {
                    let sum = Pack::load(simd, &found.bounds[at]);
                    let [_, bounds] = query.add(simd, codes.block(1, first + at), sum);
                    fine |= found.record(at, bounds, threshold);
                }
            }
            found.dense = 4 * coarse.count_ones() as usize > count;
            fine
        })
    }

    /// The finer bounds of every block.
    pub fn bound_all(self, isa: Isa, query: &IntegerQuery, out: &mut Vec<Singles>) {
        let Self { codes, widths } = self;
        out.resize(codes.planes[0].len() / codes.stride, [0.0; BLOCK]);
        dispatch!(isa, |simd| {
            for (index, out) in out.iter_mut().enumerate() {
                let [sum, _] =
                    query.add(simd, codes.block(0, index), query.bonus(simd, widths.get(index)));
                *out = cast(query.add(simd, codes.block(1, index), sum)[1].regs);
            }
        })
    }
}

#[inline(always)]
fn words(line: &mut CacheLine) -> &mut [u32; BLOCK] {
    cast_mut(line)
}

/// Writes one lane of a block, and leaves in `residual` what that misses.
#[inline(always)]
fn quantise<S: Lanes>(
    simd: S,
    residual: &mut [CacheLine],
    scales: &Padded,
    block: &mut [CacheLine],
    lane: usize,
) {
    let mut largest = Pack::splat(simd, 1e-15);
    for r in residual.iter() {
        largest = largest.max(Pack::load(simd, r).abs());
    }
    // Every |r| is under 8 steps, so every code rounds to one of 0 to 15.
    let step_bits = short_float_above(largest.highest() / 7.99);
    let (step, mut lost) = (f64::from(f32::from_bits(step_bits << 16)), Pack::zero(simd));
    for (chunk, r) in residual.iter_mut().enumerate() {
        let exact =
            Pack::load(simd, r).mul_add(Pack::splat(simd, 1.0 / step), Pack::splat(simd, 7.5));
        let (rounded, bits) = exact.round();
        // Where the scale is 0, as in the padding, queries are 0 too and nothing is missed.
        let live = Pack::load(simd, &scales.lines()[chunk]) * Pack::splat(simd, 1e200);
        let miss = (exact - rounded) * live.min(Pack::splat(simd, step));
        (*r, lost) = (miss.line(), miss.mul_add(miss, lost));
        let mut word = 0;
        for i in 0..8 {
            word |= (bits[i] as u32 & 15) << (8 * (i % 4) + 4 * (i / 4));
        }
        words(&mut block[1 + chunk])[lane] = word;
    }
    words(&mut block[0])[lane] =
        step_bits << 16 | short_float_above(lost.sum().sqrt() + 1e-9 * step);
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
            let centre = Padded::from_slice(&normals(1, dim));
            let q = Padded::from_slice(&normals(2, dim));
            let (codes, radius) = QuantisedRows::encode(
                isa,
                rows,
                picks,
                Frame { centre: &centre, scales: &Padded::from_slice(&vec![0.5; dim]) },
            );
            let mut query = IntegerQuery::default();
            let mut bounds = Vec::new();
            let widths = [[0.25; BLOCK]; 4];
            assert!(query.prepare(isa, &q, 2.0));
            let blocks = Blocks { codes: &codes, widths: &widths };
            blocks.bound_all(isa, &query, &mut bounds);
            for (slot, row) in picks.iter().enumerate() {
                let r: Vec<_> =
                    plain[row].iter().zip(centre.iter()).map(|(x, c)| 0.5 * (x - c)).collect();
                let (bound, norm) = (bounds.as_flattened()[slot], dot(&r, &r).sqrt());
                let excess = query.to_score(bound) - (dot(&q, &r) + 0.5);
                assert!((0.0..0.05 * norm * q.norm() + 1e-5).contains(&excess), "{excess}");
                assert!(norm <= radius);
                let threshold = query.to_bound(dot(&q, &r) + 0.5);
                let mut found = Found::default();
                assert_eq!(
                    blocks.scan(isa, &query, 0..bounds.len(), threshold, &mut found)
                        >> (slot / BLOCK)
                        & 1,
                    1
                );
                assert_eq!(found.block(slot / BLOCK).1 >> (slot % BLOCK) & 1, 1);
            }
        });
    }
}
