//! A small matrix, stored with one row in each lane, for decisions that take nanoseconds.
//!
//! Scores are summed in the same order as by [`dots`](super::dots) and [`Tile`](super::Tile), so
//! they are the very same numbers.

use super::aligned::{Line, Padded};
use super::contrast::{Inflation, improvement};
use super::factor::Factor;
use super::isa::{Isa, Lanes};
use super::pack::Pack;
use super::rows::{Rows, set_bits};
use super::tile::Query;

/// Packs of 8 rows, each as a line for every feature. The last row fills the last pack.
#[derive(Clone, Debug)]
pub struct Turned {
    chunks: Vec<[[Line; 1]; 8]>,
    len: usize,
    packs: usize,
}

/// What one policy remembers between searches of a [`Turned`].
#[derive(Clone, Debug, Default)]
pub struct Recollection {
    /// The last winner, which is likely to win again.
    winner: usize,
    /// Upper bounds on the widths over the drift, which must not have grown since.
    widths: Vec<Line>,
    /// Workspace for one pack.
    contrasts: Vec<[[Line; 1]; 8]>,
    projected: Vec<Line>,
}

impl Turned {
    /// Copies rows that have been checked.
    pub fn new(rows: &Rows) -> Self {
        let (len, packs, stride) = (rows.len(), rows.len().div_ceil(8), rows.dim().div_ceil(8));
        let (mut chunks, mut x) =
            (vec![[[Line::default()]; 8]; packs * stride], vec![0.0; rows.dim()]);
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
    fn pack(&self, pack: usize, dim: usize) -> &[[[Line; 1]; 8]] {
        &self.chunks[pack * dim.div_ceil(8)..][..dim.div_ceil(8)]
    }

    /// The first row with the highest `x·theta`.
    #[inline(always)]
    pub fn best_linear(&self, isa: Isa, theta: &Padded, memory: &mut Recollection) -> usize {
        dispatch_sized!(isa, theta.len(), |simd, dim| {
            self.race_linear(simd, &theta[..dim], memory).leader
        })
    }

    #[inline(always)]
    fn race_linear<S: Lanes>(&self, simd: S, theta: &[f64], memory: &mut Recollection) -> Race<S> {
        let mut race =
            Race::start(simd, self.len, memory.winner, self.dots(simd, memory.winner / 8, theta));
        for pack in 0..self.packs {
            if pack != memory.winner / 8 {
                race.enter(pack, self.dots(simd, pack, theta));
            }
        }
        memory.winner = race.leader;
        race
    }

    /// The first row with the highest mean, if every other row's gap times `coin` is above every
    /// row's [improvement](super::Projection::improvements) on it.
    #[inline]
    pub fn unrivalled(
        &self,
        isa: Isa,
        (factor, theta): (&Factor, &Padded),
        (inflation, coin): (Inflation, f64),
        memory: &mut Recollection,
    ) -> Option<usize> {
        memory.projected.resize(theta.len(), Line::default());
        memory.contrasts.resize(theta.lines().len(), Default::default());
        dispatch_sized!(isa, theta.len(), |simd, dim| {
            let (theta, zero) = (&theta[..dim], Pack::zero(simd));
            let (race, query) =
                (self.race_linear(simd, theta, memory), Query::exact(factor, theta, 0.0, 0.0));
            let (origin, contrasts) = (
                self.pack(race.leader / 8, dim).as_flattened(),
                &mut memory.contrasts[..dim.div_ceil(8)],
            );
            let projected = &mut memory.projected[..dim];
            let (mut most, mut nearest) = (zero, Pack::splat(simd, f64::INFINITY));
            for pack in 0..self.packs {
                let (x, mut squares) =
                    (self.pack(pack, dim).as_flattened(), Pack::splat(simd, 1e-300));
                for i in 0..dim {
                    let contrast = Pack::load(simd, &x[i][0])
                        - Pack::splat(simd, origin[i][0].0[race.leader % 8]);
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
                let [deviations] = inflation.deviations(
                    simd,
                    &query,
                    variances,
                    #[inline(always)]
                    |j, _| Pack::load(simd, &projected[j]),
                );
                let gaps = race.best - self.dots(simd, pack, theta);
                most = most.max(improvement(simd, gaps, deviations));
                // The leader and its copies have no length, which takes them out of the minimum.
                let copies =
                    (Pack::splat(simd, 2e-300) - squares).max(zero) * Pack::splat(simd, 1e300);
                nearest = nearest.min(copies.mul_add(Pack::splat(simd, 1e300), gaps));
            }
            let bar = Pack::splat(simd, most.highest() * (1.0 + 1e-9));
            ((nearest * Pack::splat(simd, coin)).not_below(bar) == 0xff).then_some(race.leader)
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
        (factor, theta, alpha): (&Factor, &Padded, f64),
        (memory, drift): (&mut Recollection, f64),
    ) -> usize {
        if memory.widths.is_empty() {
            memory.widths.resize(self.packs, Line([f64::INFINITY; 8]));
        }
        let margin = (1.0 + 1e-8) / drift;
        dispatch_sized!(isa, theta.len(), |simd, dim| {
            let theta = &theta[..dim];
            let (query, first) = (Query::exact(factor, theta, alpha, 0.0), memory.winner / 8);
            let [means] = self.means::<_, 1>(simd, first, theta);
            let scores = self.score(simd, &query, (first, means), (&mut memory.widths, margin));
            let (mut race, mut next) = (Race::start(simd, self.len, memory.winner, scores), 0);
            while self.packs > 1 && next < self.packs {
                // Several packs share each broadcast. The last few may overlap those before.
                let (start, alpha) =
                    (next.min(self.packs.saturating_sub(GROUP)), Pack::splat(simd, alpha * drift));
                let (means, mut open) = (self.means::<_, GROUP>(simd, start, theta), 0);
                for r in 0..GROUP {
                    let widths = Pack::load(simd, &memory.widths[(start + r).min(self.packs - 1)]);
                    open |= u64::from(race.rivals(widths.mul_add(alpha, means[r])) != 0) << r;
                }
                for r in set_bits(open) {
                    let pack = start + r;
                    if (next..self.packs).contains(&pack) && pack != first {
                        let [means] = self.means::<_, 1>(simd, pack, theta);
                        race.enter(
                            pack,
                            self.score(simd, &query, (pack, means), (&mut memory.widths, margin)),
                        );
                    }
                }
                next = start + GROUP;
            }
            memory.winner = race.leader;
            race.leader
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
        query: &Query<f64>,
        (pack, means): (usize, Pack<S>),
        (remembered, margin): (&mut [Line], f64),
    ) -> Pack<S> {
        let [variances] = query.variances(simd, self.pack(pack, query.theta.len()), &[]);
        let widths = variances.sqrt();
        remembered[pack] = (widths * Pack::splat(simd, margin)).line();
        widths.mul_add(Pack::splat(simd, query.alpha), means)
    }
}

const GROUP: usize = 5;

/// The leader so far.
struct Race<S: Lanes> {
    simd: S,
    len: usize,
    leader: usize,
    best: Pack<S>,
}

impl<S: Lanes> Race<S> {
    /// Starts with a guess, and the scores of its pack. While guesses keep winning, the branches
    /// here are predicted, and the processor starts on the update without waiting for any score.
    #[inline(always)]
    fn start(simd: S, len: usize, guess: usize, scores: Pack<S>) -> Self {
        let best = Pack::splat(simd, scores.line().0[guess % 8]);
        let mut race = Self { simd, len, leader: guess, best };
        let rows = (1 << (len - guess / 8 * 8).min(8)) - 1;
        if race.rivals(scores) & rows != 1 << (guess % 8) {
            race.enter(guess / 8, scores);
        }
        race
    }

    #[inline(always)]
    fn rivals(&self, scores: Pack<S>) -> u32 {
        scores.not_below(self.best)
    }

    #[inline(always)]
    fn enter(&mut self, pack: usize, scores: Pack<S>) {
        if self.rivals(scores) != 0 {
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
    use crate::kernel::{Batch, Picks, Tile, dots};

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
                let (rows, picks) = (Rows::doubles("x", &values, dim), Picks::range(0..len));
                let (turned, mut memory, mut batch) =
                    (Turned::new(&rows), Recollection::default(), Batch::default());
                for rounds in 0..12 {
                    let (factor, theta, _) = trained(dim, rounds);
                    dots(isa, &rows, picks, &theta, 0.0, &mut batch);
                    assert_eq!(
                        Some(turned.best_linear(isa, &theta, &mut memory)),
                        first_best(&batch.scores()[..len])
                    );
                    Tile::default().score(
                        isa,
                        &rows,
                        picks,
                        (&factor, &theta, 2.0),
                        0.0,
                        &mut batch,
                    );
                    let best =
                        turned.best_optimistic(isa, (&factor, &theta, 2.0), (&mut memory, 1.0));
                    assert_eq!(Some(best), first_best(&batch.scores()[..len]));
                }
            }
        }
    }
}
