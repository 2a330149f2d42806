//! The sums behind information-directed sampling, bounded from float32.
//!
//! A challenger `x` differs from the leader by `h = Sᵀ(x − leader)`, for `V⁻¹ = S·Sᵀ`. Its deviation
//! is `s = |h|·sqrt(excess)` and its weight `s·phi(gap / s) / excess`, in units of the noise. One pass
//! brackets each weight and sums `weight·ĥĥᵀ`.

use super::aligned::{Line, Padded};
use super::factor::Factor;
use super::gram::Gram;
use super::isa::{Isa, Lanes};
use super::pack::Pack;
use super::rows::{Element, Picks, Rows, rows_after, typed};
use super::tile::{PACKS, Precision, Sketch};

/// Packs of 16 rows that share each visit to the sums.
const DEPTH: usize = 16;
/// Up to here, the product that measures `excess` pays for itself by a tighter bracket.
const FEW_FEATURES: usize = 20;
/// Above this bound on `excess` it does so with any number of features.
const LOOSE_EXCESS: f64 = 1.1;
const PHI: f32 = 0.398_942_3;

/// Workspace, and the sums so far.
#[derive(Clone, Debug, Default)]
pub struct RoughSum {
    sketch: Sketch,
    /// The leader's own `Sᵀx`, at unit length.
    leader: Vec<f32>,
    /// `1 / sqrt(D)`.
    inverse_roots: Vec<f64>,
    scales: Scales,
    tile: Vec<Line>,
    /// `sqrt(weight)·ĥ`, a row to a feature. The odd length spreads them over the cache's sets.
    directions: Vec<[Line; DEPTH + 1]>,
    /// The lower triangle of the sum, in blocks of 4 × 4, with the lanes still apart.
    sums: Vec<[[Line; 4]; 4]>,
    /// The largest worth, the leader's least alignment, and what rounding may have cost.
    totals: [Line; 3],
}

/// What is known of all challengers at once.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scales {
    /// The noise's standard deviation.
    pub noise: f64,
    /// `excess = 1 + steep·|V⁻¹x|² / xᵀV⁻¹x`.
    pub steep: f64,
    /// A bound on every `excess`.
    pub most_excess: f64,
    /// A bound on a challenger's length plus the leader's.
    pub length: f64,
    /// How many challengers will be added.
    pub count: usize,
}

/// What [`RoughSum::finish`] knows besides the sum.
#[derive(Clone, Copy, Debug)]
pub struct RoughBounds {
    /// At least the largest `s·phi(gap / s)`.
    pub most_worth: f64,
    /// At most the leader's `Σ weight·cos²`.
    pub least_alignment: f64,
}

impl RoughSum {
    /// The most rows that [`add`](Self::add) takes.
    pub const ROWS: usize = 16 * DEPTH;

    /// Starts a sum, given the leader and its `Uᵀx`. Returns false if float32 cannot hold it.
    pub fn begin(
        &mut self,
        isa: Isa,
        (factor, leader): (&Factor, &Padded),
        projected: impl Iterator<Item = f64> + Clone,
        scales: Scales,
    ) -> bool {
        self.inverse_roots.clear();
        self.inverse_roots.extend(factor.diagonal().iter().map(|variance| 1.0 / variance.sqrt()));
        let whitened = projected.zip(&self.inverse_roots).map(|(f, inverse)| f / inverse);
        let norm = whitened.clone().map(|h| h * h).sum::<f64>().sqrt().max(1e-150);
        self.leader.clear();
        self.leader.extend(whitened.map(|h| (h / norm) as f32));
        let groups = factor.dim().div_ceil(4);
        self.tile.resize(PACKS * factor.dim().next_multiple_of(8), Line::default());
        self.directions.resize(4 * groups, Default::default());
        self.sums.clear();
        self.sums.resize(groups * (groups + 1) / 2, Default::default());
        (self.scales, self.totals) = (scales, Default::default());
        let ordinary = 1e-6..1e6;
        self.sketch.prepare(isa, factor, leader, 1.0)
            && [scales.length, self.sketch.root_norm, scales.most_excess]
                .iter()
                .all(|size| ordinary.contains(size))
    }

    /// Adds checked rows, whose gaps are picked from `gaps`. An infinite gap counts for nothing.
    pub fn add(&mut self, isa: Isa, (rows, picks): (&Rows, Picks), gaps: &[f64]) {
        let mut scaled = [[1e15_f32; 16]; DEPTH];
        let (outs, scale) = (scaled.as_flattened_mut().iter_mut(), 1.0 / self.scales.noise);
        let write = |(out, gap): (&mut f32, &f64)| *out = (gap * scale).min(1e15) as f32;
        match picks {
            Picks::Range { start, len } => outs.zip(&gaps[start..][..len]).for_each(write),
            Picks::List(_) => outs.zip(picks.iter().map(|row| &gaps[row])).for_each(write),
        }
        typed!(rows.values, |values| dispatch!(isa, |simd| {
            self.pass(simd, (values, rows.dim()), picks, &scaled)
        }))
    }

    #[inline(always)]
    fn pass<S: Lanes, E: Element>(
        &mut self,
        simd: S,
        matrix: (&[E], usize),
        picks: Picks,
        gaps: &[[f32; 16]; DEPTH],
    ) {
        let (packs, mut first) = (picks.len().div_ceil(16), 0);
        while first < packs {
            first += match packs - first {
                PACKS.. if S::WIDE => self.packs::<S, E, PACKS>(simd, matrix, (picks, first), gaps),
                _ => self.packs::<S, E, 1>(simd, matrix, (picks, first), gaps),
            };
        }
        if S::WIDE { self.sum::<S, 4>(simd, packs) } else { self.sum::<S, 2>(simd, packs) }
    }

    /// Weighs `R` packs from the `first` on, and writes their directions. Returns `R`.
    #[inline(always)]
    fn packs<S: Lanes, E: Element, const R: usize>(
        &mut self,
        simd: S,
        matrix: (&[E], usize),
        (picks, first): (Picks, usize),
        gaps: &[[f32; 16]; DEPTH],
    ) -> usize {
        let (dim, query) = (matrix.1, self.sketch.query(0.0));
        let tile = self.tile.as_chunks_mut::<R>().0.as_chunks_mut::<8>().0;
        for r in 0..R {
            f32::turn(simd, matrix, (picks, 16 * (first + r)), (tile, r));
        }
        let zero = Pack::<S, f32>::zero(simd);
        let (mut squares, mut overlaps) = ([zero; R], [zero; R]);
        for (lines, &origin) in tile.as_flattened_mut().iter_mut().zip(query.theta) {
            for r in 0..R {
                let x = Pack::load(simd, &lines[r]) - Pack::splat(simd, origin);
                (lines[r], squares[r]) = (x.line(), x.mul_add(x, squares[r]));
            }
        }
        let (directions, leader) = (&mut self.directions[..dim], &self.leader[..dim]);
        let variances = query.variances_with(
            simd,
            tile,
            rows_after(matrix, picks, 16 * first, 16 * R),
            #[inline(always)]
            |j, r, h: Pack<S, f32>| {
                directions[j][first + r] = h.line();
                overlaps[r] = h.mul_add(Pack::splat(simd, leader[j]), overlaps[r]);
            },
        );
        let mut pulls = None;
        if self.scales.steep > 0.0
            && (dim <= FEW_FEATURES || self.scales.most_excess > LOOSE_EXCESS)
        {
            pulls = Some(query.pulls::<S, R>(
                simd,
                #[inline(always)]
                |j, r| Pack::load(simd, &directions[j][first + r]),
            ));
        }
        let mut lengths = [zero; R];
        for r in 0..R {
            let gaps = Pack::new(simd, bytemuck::cast(gaps[first + r]));
            let pulls = pulls.as_ref().map(|pulls| pulls[r]);
            lengths[r] = self.weigh(simd, gaps, [variances[r], squares[r], overlaps[r]], pulls);
        }
        for lines in &mut self.directions[..dim] {
            for r in 0..R {
                lines[first + r] = (Pack::load(simd, &lines[first + r]) * lengths[r]).line();
            }
        }
        R
    }

    /// Adds a pack to the totals. Returns `sqrt(weight) / |h|`, for the most that the weight can be.
    #[inline(always)]
    fn weigh<S: Lanes>(
        &mut self,
        simd: S,
        gaps: Pack<S, f32>,
        [variances, squares, overlaps]: [Pack<S, f32>; 3],
        pulls: Option<Pack<S, f32>>,
    ) -> Pack<S, f32> {
        let Scales { steep, most_excess, length, count, .. } = self.scales;
        // `x` errs by at most `blur` and `h` by `error`, as in a sketch. Each lane's sum over
        // `count / 16` packs, and each cosine, errs by a share of the weight.
        let rounding = (self.leader.len() + 8) as f64 * f64::from(f32::EPSILON);
        let (blur, error) = (rounding * length, rounding * length * self.sketch.root_norm);
        let share = 4.0 * rounding + (count / 16) as f64 * f64::from(f32::EPSILON);
        let (one, tiny) = (Pack::splat(simd, 1.0), Pack::constant(simd, error / 1e3));
        let pull_error = Pack::constant(simd, 2.0 * error * self.sketch.root_norm);
        let (error, steep) = (Pack::constant(simd, error), Pack::constant(simd, steep));

        let width = variances.sqrt().max(tiny);
        let (low, high, inverse) = ((width - error).max(tiny), width + error, one / width);
        let mut most = Pack::constant(simd, most_excess);
        let ratio = if let Some(pulls) = pulls {
            let highest = (pulls.sqrt() + pull_error) / low;
            most = (highest * steep).mul_add(highest, one).min(most);
            (pulls.sqrt() - pull_error).max(Pack::zero(simd)) / high
        } else {
            // By Cauchy–Schwarz, `|V⁻¹x| ≥ xᵀV⁻¹x / |x|`.
            low / (squares.sqrt() + Pack::constant(simd, blur))
        };
        // The roots of the least and the most that `excess` can be.
        let (least, most) = ((ratio * steep).mul_add(ratio, one).min(most).sqrt(), most.sqrt());
        let (near, far) = (gaps / (high * most), gaps / (low * least));
        // `(1 − t/256)^256 ≤ exp(−t) ≤ (1 + t/256)^−256`. The caps keep the powers from underflowing,
        // and leave the lower bound far within the rounding of the upper one.
        let step = Pack::splat(simd, 1.0 / 512.0);
        let mut above = one / (near * near).min(Pack::splat(simd, 60.0)).mul_add(step, one);
        let mut below = one - (far * far).min(Pack::splat(simd, 100.0)) * step;
        for _ in 0..8 {
            (above, below) = (above * above, below * below);
        }
        let above = above * high * Pack::splat(simd, PHI * 1.001);
        let below = below * low * Pack::splat(simd, PHI * 0.999) / most;
        let (weight, cosine) = (above / least, overlaps * inverse);
        // A direction turns by at most `2·error / |h|`, which moves any cos² by twice that.
        let doubt = (error * inverse).mul_add(Pack::splat(simd, 4.0), Pack::constant(simd, share));
        let [worth, alignment, slack] = &mut self.totals;
        *worth = Pack::load(simd, worth).max(above * most).line();
        *alignment = (below * cosine).mul_add(cosine, Pack::load(simd, alignment)).line();
        *slack = weight.mul_add(doubt.min(one + one), Pack::load(simd, slack)).line();
        weight.sqrt() * inverse
    }

    /// Adds the outer products of the first `packs` packs of directions, `N` × `N` entries at a time.
    #[inline(always)]
    fn sum<S: Lanes, const N: usize>(&mut self, simd: S, packs: usize) {
        let (groups, packs) = (self.directions.as_chunks::<N>().0, packs.min(DEPTH));
        for (row, down) in groups.iter().enumerate() {
            for (column, across) in groups[..=row].iter().enumerate() {
                let (i, j) = (row * N, column * N);
                let block = &mut self.sums[block_of(i, j)];
                let mut sums = [[Pack::<S, f32>::zero(simd); N]; N];
                for pack in 0..packs {
                    for a in 0..N {
                        let own = Pack::load(simd, &down[a][pack]);
                        for b in 0..N {
                            sums[a][b] =
                                Pack::load(simd, &across[b][pack]).mul_add(own, sums[a][b]);
                        }
                    }
                }
                for a in 0..N {
                    for b in 0..N {
                        let out = &mut block[i % 4 + a][j % 4 + b];
                        *out = (Pack::load(simd, out) + sums[a][b]).line();
                    }
                }
            }
        }
    }

    /// Writes, in terms of `Uᵀx`, a matrix whose quadratic form is at least that of the true sum.
    ///
    /// The challengers that were not added are together worth at most `spared`.
    pub fn finish(&self, isa: Isa, spared: f64, out: &mut Gram) -> RoughBounds {
        let [worth, alignment, slack] =
            self.totals.map(|line| bytemuck::cast::<_, [f32; 16]>(line).map(f64::from));
        let (noise, slack) = (self.scales.noise, 1.001 * slack.iter().sum::<f64>());
        dispatch!(isa, |simd| {
            for i in 0..self.leader.len() {
                for (group, out) in out.row_mut(i)[..=i].chunks_mut(4).enumerate() {
                    let mut halves = [Pack::zero(simd); 8];
                    for (j, line) in self.sums[block_of(i, 4 * group)][i % 4].iter().enumerate() {
                        let [low, high] = bytemuck::cast(*line);
                        halves[j] =
                            Pack::new(simd, simd.widen(low)) + Pack::new(simd, simd.widen(high));
                    }
                    let sums = Pack::sum_each(halves).line().0;
                    out.iter_mut().zip(sums).for_each(|(out, sum)| *out = sum);
                }
            }
        });
        for (i, own) in self.inverse_roots.iter().enumerate() {
            let row = &mut out.row_mut(i)[..=i];
            row[i] += slack + spared / noise;
            row.iter_mut()
                .zip(&self.inverse_roots)
                .for_each(|(x, other)| *x *= noise * own * other);
        }
        RoughBounds {
            most_worth: spared.max(noise * worth.into_iter().fold(0.0, f64::max)),
            least_alignment: noise * (alignment.iter().sum::<f64>() - slack).max(0.0),
        }
    }
}

/// The block that holds entry `[i, j]` of the lower triangle.
#[inline(always)]
fn block_of(i: usize, j: usize) -> usize {
    i / 4 * (i / 4 + 1) / 2 + j / 4
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{dot, each_matrix, normals, trained};

    #[test]
    fn every_instruction_set_brackets_a_plain_loop() {
        each_matrix(|isa, rows, plain_rows, picks| {
            let (dim, leader) = (rows.dim(), Padded::from_slice(&normals(4, rows.dim())));
            let ((factor, _, plain), noise) = (trained(dim, 90), 0.7);
            let gaps: Vec<_> = (0..70).map(|row| f64::from(row) / 50.0).collect();
            let pull = |x: &[f64]| plain.inverse.iter().map(|row| dot(row, x)).collect::<Vec<_>>();
            let project = |x: &[f64]| -> Vec<f64> {
                (0..dim).map(|j| (0..=j).map(|i| factor.upper(i, j) * x[i]).sum()).collect()
            };
            for steep in [0.0, 2.0] {
                let (mut worth, mut terms) = (0.0_f64, Vec::new());
                // With `steep`, one more challenger is known only by its worth.
                let mut spared = 0.0;
                for (at, row) in picks.iter().chain((steep > 0.0).then_some(69)).enumerate() {
                    let x: Vec<_> =
                        plain_rows[row].iter().zip(&*leader).map(|(x, o)| x - o).collect();
                    let excess = 1.0 + steep * dot(&pull(&x), &pull(&x)) / plain.variance(&x);
                    let s = noise * (plain.variance(&x) * excess).sqrt();
                    let own = s * (-(gaps[row] / s).powi(2) / 2.0).exp() * 0.398_942_280_4;
                    worth = worth.max(own);
                    if at == picks.len() {
                        spared = own;
                    }
                    terms.push((own / excess / plain.variance(&x), pull(&x)));
                }
                let form = |y: &[f64]| {
                    terms.iter().map(|(weight, b)| weight * dot(b, y).powi(2)).sum::<f64>()
                };
                let trace: f64 = (0..dim).map(|i| plain.inverse[i][i]).sum();
                let most_excess = 1.0 + steep * trace;
                let scales = Scales { noise, steep, most_excess, length: 20.0, count: 64 };
                let (mut rough, mut gram) = (RoughSum::default(), Gram::zeros(dim));
                assert!(rough.begin(isa, (&factor, &leader), project(&leader).into_iter(), scales));
                rough.add(isa, (rows, picks), &gaps);
                let bounds = rough.finish(isa, spared, &mut gram);
                let alignment = form(&leader) / plain.variance(&leader);
                assert!(bounds.most_worth >= worth && bounds.least_alignment <= alignment);
                for y in plain_rows {
                    let f: Vec<_> =
                        project(y).iter().zip(factor.diagonal()).map(|(f, d)| f * d).collect();
                    let entry = |i: usize, j: usize| gram.matrix()[(i.max(j), i.min(j))];
                    let bound: f64 = (0..dim * dim)
                        .map(|n| entry(n / dim, n % dim) * f[n / dim] * f[n % dim])
                        .sum();
                    assert!(bound >= form(y));
                }
                if steep == 0.0 && picks.len() == 64 && dim > 8 {
                    assert!(bounds.most_worth < 1.02 * worth);
                    assert!(bounds.least_alignment > 0.9 * alignment);
                }
            }
        });
    }
}
