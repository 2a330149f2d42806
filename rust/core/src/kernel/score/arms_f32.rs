//! Upper bounds on the scores of many arms, in float32, with one arm in each lane.

use crate::kernel::linalg::{UdFactor, blocks_before};
use crate::kernel::simd::{CacheLine, Isa, Lanes, Pack, Padded};

const ARMS: usize = 16;

/// A float32 copy of every arm's model, in blocks of 16 arms.
///
/// A block holds, a line each: the norms of the two estimates and of the root, the two estimates,
/// and the upper triangle of the root `U·sqrt(D)` by columns.
#[derive(Clone, Debug, Default)]
pub struct ArmsF32 {
    lines: Vec<CacheLine>,
    dim: usize,
}

/// Scores every arm for a context `x` of unit length:
/// `x·(first − centre·second) + multiplier·w·sqrt(noise_var + prior_var·w²)`, where `w` is the arm's width.
#[derive(Clone, Debug, Default)]
pub struct ContextF32 {
    /// The context, divided by its norm.
    pub context: Vec<f32>,
    /// Each arm's multiplier of its width, padded to whole blocks. Empty to score means alone.
    pub multipliers: Vec<f32>,
    /// From 0 to 1.
    pub noise_var: f32,
    /// From 0 to 1. The larger of this and `noise_var` is 1.
    pub prior_var: f32,
    /// The result: an upper bound on each arm's score, or NaN. As long as `multipliers` can be.
    pub bounds: Vec<f32>,
}

impl ArmsF32 {
    /// The lines before a block's estimates.
    const NORMS: usize = 3;

    /// Room for `arms` arms, all zero.
    pub fn new(arms: usize, dim: usize) -> Self {
        Self { lines: vec![CacheLine::default(); arms.div_ceil(ARMS) * Self::block_len(dim)], dim }
    }

    /// The number of arms, rounded up to whole blocks.
    pub fn capacity(&self) -> usize {
        self.lines.len() / Self::block_len(self.dim) * ARMS
    }

    fn block_len(dim: usize) -> usize {
        Self::NORMS + 2 * dim + dim * (dim + 1) / 2
    }

    /// Stores one arm's model. Only queries with lifts need its root.
    pub fn set(&mut self, arm: usize, factor: &UdFactor, estimates: &[Padded; 2], with_root: bool) {
        let len = Self::block_len(self.dim);
        let block: &mut [[f32; ARMS]] =
            bytemuck::cast_slice_mut(&mut self.lines[arm / ARMS * len..][..len]);
        let (norms, rest) = block.split_at_mut(Self::NORMS);
        let (copies, mut root) = rest.split_at_mut(2 * self.dim);
        let lane = arm % ARMS;
        for (which, (estimate, copy)) in
            estimates.iter().zip(copies.chunks_mut(self.dim)).enumerate()
        {
            // The floors on the norms make the error bound cover underflow too.
            norms[which][lane] = estimate.norm().max(1e-30) as f32;
            copy.iter_mut()
                .zip(estimate.iter())
                .for_each(|(line, &value)| line[lane] = value as f32);
        }
        let mut squares = [0.0; 8];
        for (j, variance) in factor.diagonal().iter().enumerate().filter(|_| with_root) {
            let (scale, column) = (variance.sqrt(), root.split_off_mut(..=j).expect("sized above"));
            for (lines, block) in column.chunks_mut(8).zip(&factor.blocks[blocks_before(j / 8)..]) {
                let entries = block[j % 8].0.map(|entry| entry * scale);
                squares = std::array::from_fn(|i| squares[i] + entries[i] * entries[i]);
                lines
                    .iter_mut()
                    .zip(entries.map(|entry| entry as f32))
                    .for_each(|(line, entry)| line[lane] = entry);
            }
        }
        norms[2][lane] = squares.iter().sum::<f64>().sqrt().max(1e-12) as f32;
    }

    /// Fills in the bounds of each query. The queries share each pass over a block.
    pub fn bound(&self, isa: Isa, centre: f64, queries: &mut [ContextF32]) {
        dispatch!(isa, |simd| self.pass(simd, centre as f32, queries))
    }

    #[inline(always)]
    fn pass<S: Lanes>(&self, simd: S, centre: f32, queries: &mut [ContextF32]) {
        for (index, block) in self.lines.chunks_exact(Self::block_len(self.dim)).enumerate() {
            let mut rest = &mut *queries;
            while !rest.is_empty() {
                let done = if S::WIDE && rest.len() >= 8 {
                    self.block::<S, 8>(simd, index, block, centre, rest)
                } else if rest.len() >= 3 {
                    self.block::<S, 3>(simd, index, block, centre, rest)
                } else {
                    self.block::<S, 1>(simd, index, block, centre, rest)
                };
                rest = &mut rest[done..];
            }
        }
    }

    /// Bounds one block for the first `N` queries. Returns `N`.
    #[inline(always)]
    fn block<S: Lanes, const N: usize>(
        &self,
        simd: S,
        index: usize,
        block: &[CacheLine],
        centre: f32,
        queries: &mut [ContextF32],
    ) -> usize {
        let (dim, zero) = (self.dim, Pack::<S, f32>::zero(simd));
        let (norms, rest) = block.split_at(Self::NORMS);
        let (first, second, mut root) = (&rest[..dim], &rest[dim..][..dim], &rest[2 * dim..]);
        let mut contexts: [&[f32]; N] = [&[]; N];
        for n in 0..N {
            contexts[n] = &queries[n].context[..dim];
        }

        let (mut means, mut variances) = ([zero; N], [zero; N]);
        for i in 0..dim {
            let shift = Pack::splat(simd, -centre);
            let theta = Pack::load(simd, &second[i]).mul_add(shift, Pack::load(simd, &first[i]));
            for n in 0..N {
                means[n] = theta.mul_add(Pack::splat(simd, contexts[n][i]), means[n]);
            }
        }
        if queries[..N].iter().any(|query| !query.multipliers.is_empty()) {
            for j in 0..dim {
                let (mut sums, column) = ([zero; N], &root[..=j]);
                root = &root[j + 1..];
                for i in 0..j + 1 {
                    let entry = Pack::load(simd, &column[i]);
                    for n in 0..N {
                        sums[n] = entry.mul_add(Pack::splat(simd, contexts[n][i]), sums[n]);
                    }
                }
                for n in 0..N {
                    variances[n] = sums[n].mul_add(sums[n], variances[n]);
                }
            }
        }

        // A mean errs by `rounding` times the estimates' norms and a width by `rounding` times
        // the root's norm F. The bonus has slope at most 1 + 2·sqrt(steep)·F in the width.
        let rounding = Pack::splat(simd, (dim + 12) as f32 * f32::EPSILON);
        let (root_norm, one) = (Pack::load(simd, &norms[2]), Pack::splat(simd, 1.0));
        let shift = Pack::splat(simd, centre.abs() + 1e-30);
        let size = Pack::load(simd, &norms[1]).mul_add(shift, Pack::load(simd, &norms[0]));
        for (n, query) in queries[..N].iter_mut().enumerate() {
            let (mut score, mut size) = (means[n], size);
            if let Some(multipliers) = query.multipliers.as_chunks::<ARMS>().0.get(index) {
                let multiplier = Pack::new(simd, bytemuck::cast(*multipliers));
                let noise_var = Pack::splat(simd, query.noise_var);
                let prior_var = Pack::splat(simd, query.prior_var);
                let bonus = (variances[n].mul_add(prior_var, noise_var) * variances[n]).sqrt();
                let slope = root_norm.mul_add(Pack::splat(simd, 2.0 * query.prior_var.sqrt()), one);
                score = bonus.mul_add(multiplier, score);
                size =
                    (multiplier.abs() + Pack::splat(simd, 1e-30)).mul_add(root_norm * slope, size);
                // An overflow, or a bonus so small that its square underflowed, must not prune.
                size = (bonus + Pack::splat(simd, 1e-12)).mul_add(multiplier.abs(), size);
            }
            query.bounds.as_chunks_mut::<ARMS>().0[index] =
                bytemuck::cast(size.mul_add(rounding, score).line());
        }
        N
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{DIMS, dot, normals, trained};

    #[test]
    fn every_instruction_set_bounds_a_plain_loop_tightly() {
        for (isa, dim) in Isa::available().into_iter().flat_map(|isa| DIMS.map(|dim| (isa, dim))) {
            let arms: Vec<_> = (0..19).map(|rounds| trained(dim, rounds)).collect();
            let mut arms_f32 = ArmsF32::new(19, dim);
            let second = Padded::from_slice(&normals(3, dim));
            for (arm, (factor, theta, _)) in arms.iter().enumerate() {
                arms_f32.set(arm, factor, &[theta.clone(), second.clone()], true);
            }
            let unit = |seed| {
                let x = normals(seed, dim);
                x.iter().map(|value| value / dot(&x, &x).sqrt()).collect::<Vec<_>>()
            };
            let singles = |values: Vec<f64>| values.iter().map(|&value| value as f32).collect();
            let mut queries: Vec<_> = (0..12)
                .map(|seed| ContextF32 {
                    context: singles(unit(seed)),
                    multipliers: singles(normals(seed, if seed == 4 { 0 } else { 32 })),
                    noise_var: 0.25,
                    prior_var: 1.0,
                    bounds: vec![0.0; 32],
                })
                .collect();
            arms_f32.bound(isa, 0.5, &mut queries);
            for (seed, query) in queries.iter().enumerate() {
                let x = unit(seed as u64);
                for (arm, (_, _, plain)) in arms.iter().enumerate() {
                    let variance = plain.variance(&x);
                    let multiplier = query.multipliers.get(arm).unwrap_or(&0.0);
                    let bonus = f64::from(*multiplier) * (variance * (0.25 + variance)).sqrt();
                    let score = dot(&x, &plain.theta) - 0.5 * dot(&x, &second) + bonus;
                    assert!((0.0..1e-2).contains(&(f64::from(query.bounds[arm]) - score)));
                }
            }
        }
    }
}
