//! The inverse Gram matrix as `U·diag(D)·Uᵀ`, and Sherman–Morrison on those factors (Bierman).

use faer::Mat;

use super::refine::{REFINE_ABOVE_GROWTH, refine_estimates, refine_strip};
use crate::kernel::simd::{Block, CacheLine, Isa, Lanes, Pack, Padded};

/// `V⁻¹ = U·diag(D)·Uᵀ`, with `U` unit upper triangular and `D ≥ 0`.
///
/// `U` is stored in strips of 8 columns, each as its blocks from the top down to the diagonal.
/// The unit diagonal and the zeros below it are stored, so that no loop needs an edge case.
#[derive(Clone, Debug, PartialEq)]
pub struct UdFactor {
    pub(crate) blocks: Vec<Block>,
    pub(crate) diagonal: Padded,
}

/// A checked row, and the weight with which it counts.
#[derive(Clone, Copy)]
pub struct WeightedRow<'a> {
    /// The features.
    pub x: &'a Padded,
    /// The precision of its noise, relative to the usual.
    pub weight: f64,
}

/// What one observation did to a model with `N` estimates.
#[derive(Clone, Copy, Debug)]
pub struct Step<const N: usize> {
    /// `1 + weight·variance(x)` before the update: the factor by which `det V` grew.
    pub growth: f64,
    /// Each target minus its prediction before the update.
    pub errors: [f64; N],
}

/// The blocks before strip `strip`.
#[inline(always)]
pub(crate) const fn blocks_before(strip: usize) -> usize {
    strip * (strip + 1) / 2
}

/// Row `j` has ones in the lanes from `j + first` to `j + last`.
const fn band(first: usize, last: usize) -> [CacheLine; 8] {
    let (mut masks, mut at) = ([CacheLine([0.0; 8]); 8], 0);
    while at < 64 {
        let (j, lane) = (at / 8, at % 8);
        masks[j].0[lane] = (j + first <= lane && lane <= j + last) as u8 as f64;
        at += 1;
    }
    masks
}

static ONLY: [CacheLine; 8] = band(0, 0);
static LATER: [CacheLine; 8] = band(1, 7);

impl UdFactor {
    /// `variance` times the identity.
    pub fn scaled_identity(dim: usize, variance: f64) -> Self {
        let blocks = vec![Block::default(); blocks_before(dim.div_ceil(8))];
        let mut factor = Self { blocks, diagonal: Padded::zeros(dim) };
        factor.diagonal.fill(variance);
        (0..dim).for_each(|j| factor.column_mut(j).for_each(|(i, u)| *u = f64::from(i == j)));
        factor
    }

    /// The number of float64 values that a factor of this dimension stores.
    pub fn size(dim: usize) -> usize {
        64 * blocks_before(dim.div_ceil(8)) + dim.next_multiple_of(8)
    }

    /// The number of features.
    #[inline(always)]
    pub fn dim(&self) -> usize {
        self.diagonal.len()
    }

    /// `D`.
    pub fn diagonal(&self) -> &[f64] {
        &self.diagonal
    }

    /// `D`, to change.
    pub fn diagonal_mut(&mut self) -> &mut [f64] {
        &mut self.diagonal
    }

    /// `U[i, j]`, for `i ≤ j`.
    #[inline(always)]
    pub fn upper(&self, i: usize, j: usize) -> f64 {
        self.blocks[blocks_before(j / 8) + i / 8][j % 8].0[i % 8]
    }

    /// Rows `0..=j` of column `j` of `U`, with their numbers. The last must be left at 1.
    pub fn column_mut(&mut self, j: usize) -> impl Iterator<Item = (usize, &mut f64)> {
        let strip = &mut self.blocks[blocks_before(j / 8)..];
        strip.iter_mut().flat_map(move |block| &mut block[j % 8].0).take(j + 1).enumerate()
    }

    /// Writes `U·sqrt(D)` into a matrix of the right shape.
    pub fn write_root(&self, root: &mut Mat<f64>) {
        for (j, variance) in self.diagonal().iter().enumerate() {
            let scale = variance.sqrt();
            let (top, bottom) = root.col_as_slice_mut(j).split_at_mut(j + 1);
            top.iter_mut().enumerate().for_each(|(i, out)| *out = self.upper(i, j) * scale);
            bottom.fill(0.0);
        }
    }

    /// A copy with `count` independent features of this variance before feature `at`.
    pub fn inserted(&self, at: usize, count: usize, variance: f64) -> Self {
        let mut grown = Self::scaled_identity(self.dim() + count, 0.0);
        grown.diagonal = self.diagonal.inserted(at, count, variance);
        let old = |new: usize| {
            if new < at { Some(new) } else { (new >= at + count).then(|| new - count) }
        };
        for (column, j) in (0..grown.dim()).filter_map(|column| Some((column, old(column)?))) {
            for (row, entry) in grown.column_mut(column) {
                *entry = old(row).map_or(0.0, |i| self.upper(i, j));
            }
        }
        grown
    }

    /// Adds `weight·xxᵀ` to `V` and moves each estimate towards its target.
    ///
    /// `gain` is left holding `weight·V⁻¹x`, for the `V` before the update.
    #[inline(always)]
    pub fn observe<const N: usize>(
        &mut self,
        isa: Isa,
        row: WeightedRow,
        estimates: &mut [Padded; N],
        targets: [f64; N],
        gain: &mut Padded,
    ) -> Step<N> {
        let WeightedRow { x, weight } = row;
        dispatch_sized!(isa, self.dim(), |simd, dim| {
            let x = &x.lines()[..dim.div_ceil(8)];
            let gain = &mut gain.lines_mut()[..dim.div_ceil(8)];
            let growth = self.bierman(simd, dim, x, weight, gain);
            let mut errors = targets;
            for (error, estimate) in errors.iter_mut().zip(estimates.iter_mut()) {
                let estimate = &mut estimate.lines_mut()[..x.len()];
                *error -= dot(simd, x, estimate);
                let step = Pack::splat(simd, *error / growth);
                for (line, gain) in estimate.iter_mut().zip(&*gain) {
                    *line = Pack::load(simd, gain).mul_add(step, Pack::load(simd, line)).line();
                }
            }
            if growth > REFINE_ABOVE_GROWTH {
                let residuals = std::array::from_fn(|n| targets[n] - errors[n] / growth);
                refine_estimates(x, gain, estimates, residuals);
            }
            Step { growth, errors }
        })
    }

    /// One pass over `U`, a strip at a time. Returns `1 + weight·variance(x)`.
    #[inline(always)]
    fn bierman<S: Lanes>(
        &mut self,
        simd: S,
        dim: usize,
        x: &[CacheLine],
        weight: f64,
        gain: &mut [CacheLine],
    ) -> f64 {
        let mut growth = 1.0;
        for (strip, diagonal) in self.diagonal.lines_mut()[..x.len()].iter_mut().enumerate() {
            let blocks = &mut self.blocks[blocks_before(strip)..][..=strip];
            let columns = (dim - 8 * strip).min(8);
            let (d, f) = (Pack::load(simd, diagonal), project(simd, blocks, x, dim));
            let v = d * Pack::splat(simd, weight) * f;
            // Lane j of `before` and `after` is the running sum of v·f around column j.
            let terms = v * f;
            let mut before = Pack::splat(simd, growth);
            for (&term, later) in terms.line().0.iter().zip(&LATER).take(columns - 1) {
                before = Pack::splat(simd, term).mul_add(Pack::load(simd, later), before);
            }
            let after = before + terms;
            growth = after.line().0[columns - 1];
            *diagonal = (d * (before / after)).line();
            let (p, v) = (((Pack::zero(simd) - f) / before).line().0, v.line().0);
            gain[strip] = CacheLine::default();
            for (block, gain) in blocks.iter_mut().zip(gain.iter_mut()) {
                let mut k = Pack::load(simd, gain);
                for j in 0..columns {
                    let u = Pack::load(simd, &block[j]);
                    block[j] = k.mul_add(Pack::splat(simd, p[j]), u).line();
                    k = u.mul_add(Pack::splat(simd, v[j]), k);
                }
                *gain = k.line();
            }
            if growth > REFINE_ABOVE_GROWTH {
                refine_strip(x, &gain[..=strip], blocks, p, columns);
            }
        }
        growth
    }

    /// `x·estimate` for each estimate, and `xᵀV⁻¹x`.
    #[inline]
    pub fn moments<const N: usize>(
        &self,
        isa: Isa,
        x: &Padded,
        estimates: &[Padded; N],
    ) -> ([f64; N], f64) {
        dispatch!(isa, |simd| {
            let mut variance = Pack::zero(simd);
            for (strip, diagonal) in self.diagonal.lines().iter().enumerate() {
                let blocks = &self.blocks[blocks_before(strip)..][..=strip];
                let f = project(simd, blocks, x.lines(), self.dim());
                variance = (f * Pack::load(simd, diagonal)).mul_add(f, variance);
            }
            (dot_each(simd, x, estimates), variance.sum())
        })
    }

    /// Sets `out = centre + U·sqrt(D)·z + V⁻¹·extra`, using up `z`.
    #[inline(always)]
    pub fn perturb(
        &self,
        isa: Isa,
        centre: &Padded,
        z: &mut Padded,
        extra: Option<&Padded>,
        out: &mut Padded,
    ) {
        dispatch_sized!(isa, self.dim(), |simd, dim| {
            let out = &mut out.lines_mut()[..dim.div_ceil(8)];
            for (strip, z) in z.lines_mut()[..out.len()].iter_mut().enumerate() {
                let blocks = &self.blocks[blocks_before(strip)..][..=strip];
                let d = Pack::load(simd, &self.diagonal.lines()[strip]);
                let columns = (dim - 8 * strip).min(8);
                let mut weights = d.sqrt() * gather(simd, &z.0[..columns]);
                if let Some(extra) = extra {
                    weights = d.mul_add(project(simd, blocks, extra.lines(), dim), weights);
                }
                *z = weights.line();
                out[strip] = centre.lines()[strip];
                for (block, out) in blocks.iter().zip(out.iter_mut()) {
                    let mut sum = Pack::load(simd, out);
                    for (column, &weight) in block.iter().zip(&z.0).take(columns) {
                        sum = Pack::load(simd, column).mul_add(Pack::splat(simd, weight), sum);
                    }
                    *out = sum.line();
                }
            }
        })
    }
}

/// `x·estimate` for each estimate, exactly as [`UdFactor::moments`] gives it.
#[inline]
pub fn products<const N: usize>(isa: Isa, x: &Padded, estimates: &[Padded; N]) -> [f64; N] {
    dispatch!(isa, |simd| dot_each(simd, x, estimates))
}

#[inline(always)]
fn dot_each<S: Lanes, const N: usize>(simd: S, x: &Padded, estimates: &[Padded; N]) -> [f64; N] {
    let mut products = [0.0; N];
    for (product, estimate) in products.iter_mut().zip(estimates) {
        *product = dot(simd, x.lines(), estimate.lines());
    }
    products
}

/// Up to 8 values that were just stored one by one, which a whole-line load would stall on.
#[inline(always)]
fn gather<S: Lanes>(simd: S, values: &[f64]) -> Pack<S> {
    let mut pack = Pack::zero(simd);
    for (&value, only) in values.iter().zip(&ONLY) {
        pack = Pack::splat(simd, value).mul_add(Pack::load(simd, only), pack);
    }
    pack
}

/// The 8 entries of `Uᵀx` that belong to one strip.
#[inline(always)]
fn project<S: Lanes>(simd: S, strip: &[Block], x: &[CacheLine], dim: usize) -> Pack<S> {
    let mut sums = [Pack::zero(simd); 8];
    if dim <= 3 {
        // A few broadcasts finish sooner than the three rounds of shuffles that sum 8 columns.
        let (block, x) = (&strip[0], &x[0].0);
        let mut f = Pack::load(simd, &CacheLine(*x));
        for j in 1..dim {
            for i in 0..j {
                f = Pack::splat(simd, block[j].0[i] * x[i]).mul_add(Pack::load(simd, &ONLY[j]), f);
            }
        }
        return f;
    }
    for (block, x) in strip.iter().zip(x) {
        let x = Pack::load(simd, x);
        for j in 0..8 {
            sums[j] = Pack::load(simd, &block[j]).mul_add(x, sums[j]);
        }
    }
    Pack::sum_each(sums)
}

#[inline(always)]
fn dot<S: Lanes>(simd: S, a: &[CacheLine], b: &[CacheLine]) -> f64 {
    let mut sum = Pack::zero(simd);
    for (a, b) in a.iter().zip(b) {
        sum = Pack::load(simd, a).mul_add(Pack::load(simd, b), sum);
    }
    sum.sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{DIMS, PlainRidge, dot, normals};

    #[test]
    fn every_instruction_set_matches_an_explicit_inverse() {
        for (isa, dim) in Isa::available().into_iter().flat_map(|isa| DIMS.map(|dim| (isa, dim))) {
            let mut factor = UdFactor::scaled_identity(dim, 0.5);
            let mut plain = PlainRidge::new(dim, 2.0);
            let (mut theta, mut gain) = ([Padded::zeros(dim)], Padded::zeros(dim));
            for round in 0..40 {
                let x = Padded::from_slice(&normals(round, dim));
                let (y, weight) = (normals(round, dim + 1)[dim], 0.5 + round as f64 / 10.0);
                let (mean, variance) = (dot(&x, &plain.theta), plain.variance(&x));
                let ([fast_mean], fast_variance) = factor.moments(isa, &x, &theta);
                assert!((fast_mean - mean).abs() < 1e-10);
                assert!((fast_variance / variance - 1.0).abs() < 1e-10);
                let step =
                    factor.observe(isa, WeightedRow { x: &x, weight }, &mut theta, [y], &mut gain);
                assert!((step.growth / (1.0 + weight * variance) - 1.0).abs() < 1e-10);
                assert!((step.errors[0] - (y - mean)).abs() < 1e-10);
                plain.update(&x, y, weight);
            }

            let (z, extra) = (normals(50, dim), Padded::from_slice(&normals(51, dim)));
            let mut out = Padded::zeros(dim);
            factor.perturb(isa, &theta[0], &mut Padded::from_slice(&z), Some(&extra), &mut out);
            for i in 0..dim {
                let root = |j: usize| factor.upper(i, j) * factor.diagonal()[j].sqrt();
                let spread: f64 = (i..dim).map(|j| root(j) * z[j]).sum();
                let expected = plain.theta[i] + spread + dot(&plain.inverse[i], &extra);
                assert!((out[i] - expected).abs() < 1e-10);
            }
        }
    }
}
