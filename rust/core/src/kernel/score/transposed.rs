//! A small matrix, stored with one row in each lane, for decisions that take nanoseconds.
//!
//! Scores are summed in the same order as by `dots` and `Tile`, so
//! they are the very same numbers.

use super::tile::{Operands, Optimistic};
use crate::kernel::ids::{Posterior, improvement};
use crate::kernel::matrix::Rows;
use crate::kernel::simd::{CacheLine, Isa, Lanes, Pack, Padded, set_bits};

/// Packs of 8 rows, each as a line for every feature. The last row fills the last pack.
#[derive(Clone, Debug)]
pub struct TransposedRows {
    chunks: Vec<[[CacheLine; 1]; 8]>,
    len: usize,
    packs: usize,
}

/// What one policy remembers between searches of a [`TransposedRows`].
#[derive(Clone, Debug, Default)]
pub struct WarmStart {
    /// The last winner, which is likely to win again.
    winner: usize,
    /// Upper bounds on the widths over the drift, which must not have grown since.
    widths: Vec<CacheLine>,
    /// Workspace for one pack.
    contrasts: Vec<[[CacheLine; 1]; 8]>,
    projected: Vec<CacheLine>,
}

impl TransposedRows {
    /// Copies rows that have been checked.
    pub fn new(rows: &Rows) -> Self {
        let (len, packs, stride) = (rows.len(), rows.len().div_ceil(8), rows.dim().div_ceil(8));
        let mut chunks = vec![[[CacheLine::default()]; 8]; packs * stride];
        let mut x = vec![0.0; rows.dim()];
        for slot in 0..8 * packs {
            rows.copy(slot.min(len - 1), &mut x);
            let lines = chunks[slot / 8 * stride..].as_flattened_mut();
            lines.iter_mut().zip(&x).for_each(|([line], &value)| line.0[slot % 8] = value);
        }
        Self { chunks, len, packs }
    }

    /// The memory held.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.chunks[..])
    }

    #[inline(always)]
    fn pack(&self, pack: usize, dim: usize) -> &[[[CacheLine; 1]; 8]] {
        &self.chunks[pack * dim.div_ceil(8)..][..dim.div_ceil(8)]
    }

    /// The first row with the highest `x·theta`.
    #[inline(always)]
    pub fn best_linear(&self, isa: Isa, theta: &Padded, cache: &mut WarmStart) -> usize {
        dispatch_sized!(isa, theta.len(), |simd, dim| {
            self.max_linear(simd, &theta[..dim], cache).leader
        })
    }

    #[inline(always)]
    fn max_linear<S: Lanes>(&self, simd: S, theta: &[f64], cache: &mut WarmStart) -> RunningMax<S> {
        let previous = self.dots(simd, cache.winner / 8, theta);
        let mut running = RunningMax::start(simd, self.len, cache.winner, previous);
        for pack in 0..self.packs {
            if pack != cache.winner / 8 {
                running.enter(pack, self.dots(simd, pack, theta));
            }
        }
        cache.winner = running.leader;
        running
    }

    /// The first row with the highest mean, if every other row's gap times `coin` is above every
    /// row's expected improvement on it.
    #[inline]
    pub fn certain_leader(
        &self,
        isa: Isa,
        posterior: Posterior,
        coin: f64,
        cache: &mut WarmStart,
    ) -> Option<usize> {
        let Posterior { theta, factor, covariance } = posterior;
        cache.projected.resize(theta.len(), CacheLine::default());
        cache.contrasts.resize(theta.lines().len(), Default::default());
        dispatch_sized!(isa, theta.len(), |simd, dim| {
            let (theta, zero) = (&theta[..dim], Pack::zero(simd));
            let running = self.max_linear(simd, theta, cache);
            let query = Operands::exact(factor, theta, 0.0, 0.0);
            let origin = self.pack(running.leader / 8, dim).as_flattened();
            let contrasts = &mut cache.contrasts[..dim.div_ceil(8)];
            let projected = &mut cache.projected[..dim];
            let (mut most, mut nearest) = (zero, Pack::splat(simd, f64::INFINITY));
            for pack in 0..self.packs {
                let x = self.pack(pack, dim).as_flattened();
                let mut squares = Pack::splat(simd, 1e-300);
                for i in 0..dim {
                    let contrast = Pack::load(simd, &x[i][0])
                        - Pack::splat(simd, origin[i][0].0[running.leader % 8]);
                    (contrasts[i / 8][i % 8], squares) =
                        ([contrast.line()], contrast.mul_add(contrast, squares));
                }
                let variances = query.variances_with(
                    simd,
                    contrasts,
                    &[],
                    #[inline(always)]
                    |j, _, f: Pack<_>| projected[j] = f.line(),
                );
                let [deviations] = covariance.deviations(
                    simd,
                    &query,
                    variances,
                    #[inline(always)]
                    |j, _| Pack::load(simd, &projected[j]),
                );
                let gaps = running.best - self.dots(simd, pack, theta);
                most = most.max(improvement(simd, gaps, deviations));
                // The leader and its copies have no length, which takes them out of the minimum.
                let copies =
                    (Pack::splat(simd, 2e-300) - squares).max(zero) * Pack::splat(simd, 1e300);
                nearest = nearest.min(copies.mul_add(Pack::splat(simd, 1e300), gaps));
            }
            let bar = Pack::splat(simd, most.highest() * (1.0 + 1e-9));
            ((nearest * Pack::splat(simd, coin)).not_below(bar) == 0xff).then_some(running.leader)
        })
    }

    #[inline(always)]
    fn dots<S: Lanes>(&self, simd: S, pack: usize, theta: &[f64]) -> Pack<S> {
        let (mut sums, chunks) = ([Pack::zero(simd); 8], self.pack(pack, theta.len()));
        let (whole, rest) = theta.as_chunks::<8>();
        for (x, theta) in chunks.iter().zip(whole) {
            for i in 0..8 {
                sums[i] = Pack::load(simd, &x[i][0]).mul_add(Pack::splat(simd, theta[i]), sums[i]);
            }
        }
        if let Some(x) = chunks.get(whole.len()) {
            for i in 0..7 {
                let Some(&theta) = rest.get(i) else { break };
                sums[i] = Pack::load(simd, &x[i][0]).mul_add(Pack::splat(simd, theta), sums[i]);
            }
        }
        let [a, b, c, d, e, f, g, h] = sums;
        ((a + b) + (c + d)) + ((e + f) + (g + h))
    }

    /// The first row with the highest `x·theta + alpha·width(x)`.
    #[inline(always)]
    pub fn best_optimistic(
        &self,
        isa: Isa,
        query: Optimistic,
        drift: f64,
        cache: &mut WarmStart,
    ) -> usize {
        let Optimistic { factor, theta, alpha } = query;
        if cache.widths.is_empty() {
            cache.widths.resize(self.packs, CacheLine([f64::INFINITY; 8]));
        }
        let margin = (1.0 + 1e-8) / drift;
        dispatch_sized!(isa, theta.len(), |simd, dim| {
            let theta = &theta[..dim];
            let (query, first) = (Operands::exact(factor, theta, alpha, 0.0), cache.winner / 8);
            let [means] = self.means::<_, 1>(simd, first, theta);
            let scores = self.score(simd, &query, first, means, &mut cache.widths, margin);
            let mut running = RunningMax::start(simd, self.len, cache.winner, scores);
            let mut next = 0;
            while self.packs > 1 && next < self.packs {
                // Several packs share each broadcast. The last few may overlap those before.
                let start = next.min(self.packs.saturating_sub(GROUP));
                let alpha = Pack::splat(simd, alpha * drift);
                let (means, mut open) = (self.means::<_, GROUP>(simd, start, theta), 0);
                for r in 0..GROUP {
                    let widths = Pack::load(simd, &cache.widths[(start + r).min(self.packs - 1)]);
                    open |=
                        u64::from(running.at_least_best(widths.mul_add(alpha, means[r])) != 0) << r;
                }
                for r in set_bits(open) {
                    let pack = start + r;
                    if (next..self.packs).contains(&pack) && pack != first {
                        let [means] = self.means::<_, 1>(simd, pack, theta);
                        let scores =
                            self.score(simd, &query, pack, means, &mut cache.widths, margin);
                        running.enter(pack, scores);
                    }
                }
                next = start + GROUP;
            }
            cache.winner = running.leader;
            running.leader
        })
    }

    /// The means of `R` packs from `first` on. Past the end, the last pack is repeated.
    #[inline(always)]
    fn means<S: Lanes, const R: usize>(
        &self,
        simd: S,
        first: usize,
        theta: &[f64],
    ) -> [Pack<S>; R] {
        let (mut means, mut packs) = ([Pack::zero(simd); R], [&[][..]; R]);
        for r in 0..R {
            packs[r] = &self.pack((first + r).min(self.packs - 1), theta.len()).as_flattened()
                [..theta.len()];
        }
        for i in 0..theta.len() {
            for r in 0..R {
                means[r] = Pack::load(simd, &packs[r][i][0])
                    .mul_add(Pack::splat(simd, theta[i]), means[r]);
            }
        }
        means
    }

    /// The exact scores of a pack. Remembers its widths, with a margin for later rounding.
    #[inline(always)]
    fn score<S: Lanes>(
        &self,
        simd: S,
        query: &Operands<f64>,
        pack: usize,
        means: Pack<S>,
        remembered: &mut [CacheLine],
        margin: f64,
    ) -> Pack<S> {
        let [variances] = query.variances(simd, self.pack(pack, query.theta.len()), &[]);
        let widths = variances.sqrt();
        remembered[pack] = (widths * Pack::splat(simd, margin)).line();
        widths.mul_add(Pack::splat(simd, query.alpha), means)
    }
}

const GROUP: usize = 5;

/// The leader so far.
struct RunningMax<S: Lanes> {
    simd: S,
    len: usize,
    leader: usize,
    best: Pack<S>,
}

impl<S: Lanes> RunningMax<S> {
    /// Starts with a guess, and the scores of its pack. While guesses keep winning, the branches
    /// here are predicted, and the processor starts on the update without waiting for any score.
    #[inline(always)]
    fn start(simd: S, len: usize, guess: usize, scores: Pack<S>) -> Self {
        let best = Pack::splat(simd, scores.line().0[guess % 8]);
        let mut running = Self { simd, len, leader: guess, best };
        let rows = (1 << (len - guess / 8 * 8).min(8)) - 1;
        if running.at_least_best(scores) & rows != 1 << (guess % 8) {
            running.enter(guess / 8, scores);
        }
        running
    }

    #[inline(always)]
    fn at_least_best(&self, scores: Pack<S>) -> u32 {
        scores.not_below(self.best)
    }

    #[inline(always)]
    fn enter(&mut self, pack: usize, scores: Pack<S>) {
        if self.at_least_best(scores) != 0 {
            let top = Pack::splat(self.simd, scores.highest());
            let row =
                (8 * pack + scores.not_below(top).trailing_zeros() as usize).min(self.len - 1);
            if self.best.not_below(top) == 0 || row < self.leader {
                (self.leader, self.best) = (row, top);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{DIMS, normals, trained};
    use crate::kernel::{Batch, RowSelection, Tile, dots};

    #[test]
    fn every_instruction_set_agrees_with_the_other_kernels_to_the_last_bit() {
        let first_best = |scores: &[f64]| {
            (0..scores.len()).rev().max_by(|&a, &b| scores[a].total_cmp(&scores[b]))
        };
        for (isa, dim) in Isa::available().into_iter().flat_map(|isa| DIMS.map(|dim| (isa, dim))) {
            for (len, spread) in
                [(1, 1.0), (3, 1.0), (19, 0.0), (41, 1e-15), (64, 1.0), (64, 2e-16)]
            {
                // With a tiny spread, only rounding tells the rows apart.
                let (base, jitter) = (normals(1, dim), normals(2, len * dim));
                let values: Vec<_> =
                    (0..len * dim).map(|at| base[at % dim] + spread * jitter[at]).collect();
                let (rows, picks) = (Rows::doubles("x", &values, dim), RowSelection::range(0..len));
                let transposed = TransposedRows::new(&rows);
                let mut cache = WarmStart::default();
                let mut batch = Batch::default();
                for rounds in 0..12 {
                    let (factor, theta, _) = trained(dim, rounds);
                    dots(isa, &rows, picks, &theta, 0.0, &mut batch);
                    assert_eq!(
                        Some(transposed.best_linear(isa, &theta, &mut cache)),
                        first_best(&batch.scores()[..len])
                    );
                    let query = Optimistic { factor: &factor, theta: &theta, alpha: 2.0 };
                    Tile::default().score(isa, &rows, picks, query, 0.0, &mut batch);
                    let best = transposed.best_optimistic(isa, query, 1.0, &mut cache);
                    assert_eq!(Some(best), first_best(&batch.scores()[..len]));
                }
            }
        }
    }
}
