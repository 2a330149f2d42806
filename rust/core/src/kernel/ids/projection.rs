//! Rows, less an origin, in the coordinates `f = Uᵀx` in which the posterior is diagonal.

use faer::MatRef;

use crate::kernel::linalg::{Gram, RowBlock, UdFactor};
use crate::kernel::matrix::{BATCH, Element, RowSelection, Rows, SelectedRows, typed};
use crate::kernel::score::{Operands, PACKS, Precision};
use crate::kernel::simd::{CacheLine, Isa, Lanes, Pack, Padded};

/// One value for each position of a batch.
#[derive(Clone, Copy, Debug, Default)]
pub struct BatchValues([CacheLine; BATCH / 8]);

impl std::ops::Deref for BatchValues {
    type Target = [f64; BATCH];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        bytemuck::cast_ref(&self.0)
    }
}

impl std::ops::DerefMut for BatchValues {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        bytemuck::cast_mut(&mut self.0)
    }
}

impl BatchValues {
    /// Starts with the picked values.
    #[inline]
    pub fn gather(&mut self, values: &[f64], picks: RowSelection) {
        match picks {
            RowSelection::Range { start, len } => {
                self[..len].copy_from_slice(&values[start..][..len])
            }
            RowSelection::List(rows) => {
                self.iter_mut().zip(rows).for_each(|(out, &row)| *out = values[row as usize]);
            }
        }
    }
}

/// Up to 64 projected rows, one in each lane.
#[derive(Clone, Debug, Default)]
pub struct Projection {
    tile: Vec<CacheLine>,
    /// For each pack, a line for every feature.
    projected: Vec<[CacheLine; 8]>,
    len: usize,
    /// `xᵀV⁻¹x`, for `x` the row less the origin.
    pub variances: BatchValues,
    /// The standard deviation of `x·theta`.
    pub deviations: BatchValues,
}

/// The covariance of theta: `noise_var·V⁻¹ + prior_var·V⁻²`.
#[derive(Clone, Copy, Debug)]
pub struct Covariance {
    /// The noise variance.
    pub noise_var: f64,
    /// What shrinking towards a prior wider than the noise adds.
    pub prior_var: f64,
}

/// A Gaussian belief about theta.
#[derive(Clone, Copy)]
pub struct Posterior<'a> {
    /// Its mean.
    pub theta: &'a Padded,
    /// `V⁻¹`.
    pub factor: &'a UdFactor,
    /// Its covariance, in terms of that.
    pub covariance: Covariance,
}

impl Covariance {
    /// For `R` packs of vectors with these variances, where `f(j, r)` is a pack's `(Uᵀx)[j]`.
    #[inline(always)]
    pub(crate) fn deviations<S: Lanes, const R: usize>(
        self,
        simd: S,
        query: &Operands<f64>,
        mut variances: [Pack<S>; R],
        f: impl Fn(usize, usize) -> Pack<S>,
    ) -> [Pack<S>; R] {
        let squares =
            if self.prior_var > 0.0 { query.squared_gains(simd, f) } else { [Pack::zero(simd); R] };
        for r in 0..R {
            let noise = variances[r] * Pack::splat(simd, self.noise_var);
            variances[r] = squares[r]
                .mul_add(Pack::splat(simd, self.prior_var), noise)
                .min(Pack::splat(simd, f64::MAX))
                .sqrt();
        }
        variances
    }
}

/// `deviation·phi(min(gap / deviation, 25))`.
#[inline(always)]
pub(crate) fn improvement<S: Lanes>(simd: S, gaps: Pack<S>, deviations: Pack<S>) -> Pack<S> {
    let z = (gaps / deviations.max(Pack::splat(simd, 1e-250))).min(Pack::splat(simd, 25.0));
    (z * z * Pack::splat(simd, -0.5)).exp()
        * Pack::splat(simd, 0.398_942_280_401_432_7)
        * deviations
}

impl Projection {
    /// Projects 1 to 64 checked rows, less `origin`.
    #[inline]
    pub fn set(
        &mut self,
        isa: Isa,
        rows: &Rows,
        picks: RowSelection,
        origin: &Padded,
        posterior: Posterior,
    ) {
        let Posterior { factor, covariance, .. } = posterior;
        let chunks = rows.dim().div_ceil(8);
        self.tile.resize(PACKS * 8 * chunks, CacheLine::default());
        self.projected.resize(BATCH / 8 * chunks, Default::default());
        self.len = picks.len();
        let mut tile = std::mem::take(&mut self.tile);
        typed!(rows.values, |values| dispatch!(isa, |simd| {
            let (query, mut first) = (Operands::exact(factor, origin, 0.0, 0.0), 0);
            let tile = &mut tile[..];
            match rows.dim() {
                2 => return self.short::<_, _, 2>(simd, values, picks, origin, posterior),
                3 => return self.short::<_, _, 3>(simd, values, picks, origin, posterior),
                4 => return self.short::<_, _, 4>(simd, values, picks, origin, posterior),
                _ => {}
            }
            while first < picks.len() {
                let rest = SelectedRows::new(values, rows.dim(), picks).skip(first);
                first += match picks.len() - first {
                    25.. if is_wide(simd) => {
                        self.packs::<_, _, PACKS>(simd, rest, &query, covariance, tile)
                    }
                    9.. if is_wide(simd) => {
                        self.packs::<_, _, 2>(simd, rest, &query, covariance, tile)
                    }
                    _ => self.packs::<_, _, 1>(simd, rest, &query, covariance, tile),
                };
            }
        }));
        self.tile = tile;
    }

    /// Projects rows of `N` features. Knowing `N`, the compiler keeps the tile in registers.
    #[inline(always)]
    fn short<S: Lanes, E: Element, const N: usize>(
        &mut self,
        simd: S,
        values: &[E],
        picks: RowSelection,
        origin: &Padded,
        posterior: Posterior,
    ) {
        let query = &Operands::exact(posterior.factor, &origin[..N], 0.0, 0.0);
        for pack in 0..picks.len().div_ceil(8) {
            let tile = &mut [CacheLine::default(); 8];
            let rows = SelectedRows::new(values, N, picks).skip(8 * pack);
            self.packs::<S, E, 1>(simd, rows, query, posterior.covariance, tile);
        }
    }

    /// Projects `R` packs of rows, less the query's theta. Returns how many rows that is.
    #[inline(always)]
    fn packs<S: Lanes, E: Element, const R: usize>(
        &mut self,
        simd: S,
        rows: SelectedRows<E>,
        query: &Operands<f64>,
        covariance: Covariance,
        tile: &mut [CacheLine],
    ) -> usize {
        let tile = tile.as_chunks_mut::<R>().0.as_chunks_mut::<8>().0;
        let chunks = rows.dim.div_ceil(8);
        let first = rows.first;
        for r in 0..R {
            f64::transpose(simd, rows.skip(8 * r), tile, r);
        }

        for (lines, &origin) in tile.as_flattened_mut().iter_mut().zip(query.theta) {
            for r in 0..R {
                lines[r] = (Pack::load(simd, &lines[r]) - Pack::splat(simd, origin)).line();
            }
        }
        let out = self.projected[first / 8 * chunks..].as_flattened_mut();
        let variances = query.variances_with(
            simd,
            tile,
            &[],
            #[inline(always)]
            |j, r, f: Pack<S>| out[8 * chunks * r + j] = f.line(),
        );
        let deviations = covariance.deviations(
            simd,
            query,
            variances,
            #[inline(always)]
            |j, r| Pack::load(simd, &out[8 * chunks * r + j]),
        );
        for r in 0..R {
            self.variances.0[first / 8 + r] = variances[r].line();
            self.deviations.0[first / 8 + r] = deviations[r].line();
        }
        8 * R
    }

    #[inline(always)]
    fn each_pack(&self) -> impl Iterator<Item = &[[CacheLine; 8]]> {
        self.projected.chunks_exact(self.projected.len() / (BATCH / 8)).take(self.len.div_ceil(8))
    }

    /// `deviation·phi(min(gap / deviation, 25))` for each row.
    #[inline]
    pub fn improvements(&self, isa: Isa, gaps: &BatchValues, out: &mut BatchValues) {
        dispatch!(isa, |simd| {
            for pack in 0..self.len.div_ceil(8) {
                let own = Pack::load(simd, &gaps.0[pack]);
                let deviations = Pack::load(simd, &self.deviations.0[pack]);
                out.0[pack] = improvement(simd, own, deviations).line();
            }
        })
    }

    /// Adds `weight / variance·f·fᵀ` to `sum` for each row. `block` is workspace.
    pub fn add_directions(
        &self,
        isa: Isa,
        weights: &BatchValues,
        block: &mut RowBlock,
        sum: &mut Gram,
    ) {
        match sum.width() {
            ..=4 => self.add_by_lanes::<4>(isa, weights, sum),
            5..=8 => self.add_by_lanes::<8>(isa, weights, sum),
            dim => {
                self.directions(isa, weights, dim, block);
                sum.add(isa, block);
            }
        }
    }

    /// With at most `N` features, transposing the rows back would cost more than their products.
    fn add_by_lanes<const N: usize>(&self, isa: Isa, weights: &BatchValues, sum: &mut Gram) {
        let (mut weights, packs) = (*weights, &self.projected[..self.len.div_ceil(8)]);
        weights[self.len..].fill(0.0);
        dispatch!(isa, |simd| {
            for (weights, variances) in weights.0.iter_mut().zip(&self.variances.0[..packs.len()]) {
                let variances = Pack::load(simd, variances).max(Pack::splat(simd, 1e-300));
                *weights = (Pack::load(simd, weights) / variances).line();
            }
            for i in 0..sum.width().min(N) {
                let mut row = [Pack::zero(simd); 8];
                for (f, weights) in packs.iter().zip(&weights.0) {
                    let own = Pack::load(simd, &f[i]) * Pack::load(simd, weights);
                    for j in 0..N {
                        row[j] = Pack::load(simd, &f[j]).mul_add(own, row[j]);
                    }
                }
                let out = sum.line_mut(i);
                *out = (Pack::load(simd, out) + Pack::sum_each(row)).line();
            }
        })
    }

    /// Writes `sqrt(weight / variance)·f` for each row: its direction, with that squared length.
    fn directions(&self, isa: Isa, weights: &BatchValues, dim: usize, out: &mut RowBlock) {
        out.resize(self.len.next_multiple_of(8), dim);

        dispatch!(isa, |simd| {
            for (pack, chunks) in self.each_pack().enumerate() {
                let variances =
                    Pack::load(simd, &self.variances.0[pack]).max(Pack::splat(simd, 1e-300));
                let scales = Pack::load(simd, &weights.0[pack]).sqrt() / variances.sqrt();
                for (chunk, lines) in chunks.iter().enumerate() {
                    let mut scaled = [scales.regs; 8];
                    for j in 0..8 {
                        scaled[j] = (Pack::load(simd, &lines[j]) * scales).regs;
                    }
                    for (r, row) in simd.transpose(scaled).into_iter().enumerate() {
                        *out.line_mut(8 * pack + r, chunk) = bytemuck::cast(row);
                    }
                }
            }
        });
        out.resize(self.len, dim);
    }

    /// `fᵀ·A·f / variance` for each row, given a row-major lower triangle of the semidefinite `A`.
    pub fn alignments(&self, isa: Isa, lower: MatRef<f64>, out: &mut BatchValues) {
        dispatch!(isa, |simd| {
            let mut first = 0;
            while first < self.len.div_ceil(8) {
                first += match self.len - 8 * first {
                    25.. if is_wide(simd) => self.forms::<_, PACKS>(simd, first, lower, out),
                    _ => self.forms::<_, 1>(simd, first, lower, out),
                };
            }
        })
    }

    /// The alignments of `R` packs from `first` on. Returns `R`.
    #[inline(always)]
    fn forms<S: Lanes, const R: usize>(
        &self,
        simd: S,
        first: usize,
        lower: MatRef<f64>,
        out: &mut BatchValues,
    ) -> usize {
        let (dim, mut f, mut totals) = (lower.nrows(), [&[][..]; R], [Pack::zero(simd); R]);
        for r in 0..R {
            f[r] = &self.projected[(first + r) * dim.div_ceil(8)..].as_flattened()[..dim];
        }
        for i in 0..dim {
            let row = &lower.row(i).try_as_row_major().expect("it is row-major").as_slice()[..dim];
            let mut sums = [Pack::zero(simd); R];
            for j in 0..i {
                for r in 0..R {
                    sums[r] =
                        Pack::load(simd, &f[r][j]).mul_add(Pack::splat(simd, row[j]), sums[r]);
                }
            }
            for r in 0..R {
                let own = Pack::load(simd, &f[r][i]);
                totals[r] = own
                    .mul_add(own.mul_add(Pack::splat(simd, row[i]), sums[r] + sums[r]), totals[r]);
            }
        }
        for r in 0..R {
            let variances = Pack::load(simd, &self.variances.0[first + r]);
            let variances = variances.max(Pack::splat(simd, 1e-300));
            out.0[first + r] = (totals[r].max(Pack::zero(simd)) / variances).line();
        }
        R
    }

    /// One row's `f`.
    pub fn row(&self, position: usize) -> impl Iterator<Item = f64> + Clone {
        self.each_pack()
            .nth(position / 8)
            .unwrap_or_default()
            .as_flattened()
            .iter()
            .map(move |line| line.0[position % 8])
    }
}

#[inline(always)]
fn is_wide<S: Lanes>(_: S) -> bool {
    S::WIDE
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{dot, each_matrix, normals, trained};

    #[test]
    fn every_instruction_set_matches_a_plain_loop() {
        each_matrix(|isa, rows, plain_rows, picks| {
            let (dim, origin) = (rows.dim(), Padded::from_slice(&normals(4, rows.dim())));
            let ((factor, _, plain), mut projection) = (trained(dim, 20), Projection::default());
            let covariance = Covariance { noise_var: 2.0, prior_var: 3.0 };
            projection.set(
                isa,
                rows,
                picks,
                &origin,
                Posterior { theta: &origin, factor: &factor, covariance },
            );
            let (mut improvements, mut forms) = <(BatchValues, BatchValues)>::default();
            let mut gaps = BatchValues::default();
            *gaps = std::array::from_fn(|position| position as f64);
            projection.improvements(isa, &gaps, &mut improvements);
            let (mut block, mut gram) = (RowBlock::default(), Gram::zeros(dim));
            projection.add_directions(isa, &improvements, &mut block, &mut gram);
            projection.alignments(isa, gram.matrix(), &mut forms);
            let f: Vec<Vec<_>> =
                (0..picks.len()).map(|position| projection.row(position).collect()).collect();
            for (position, row) in picks.iter().enumerate() {
                let x: Vec<_> =
                    plain_rows[row].iter().zip(origin.iter()).map(|(x, o)| x - o).collect();
                let variance = plain.variance(&x);
                let gain: f64 = plain.inverse.iter().map(|row| dot(row, &x).powi(2)).sum();
                let deviation = (2.0 * variance + 3.0 * gain).sqrt();
                let z = (position as f64 / deviation).min(25.0);
                let improvement = deviation * (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt();
                let term = |at: usize| {
                    improvements[at] / projection.variances[at] * dot(&f[at], &f[position]).powi(2)
                };
                assert!((projection.deviations[position] / deviation - 1.0).abs() < 1e-11);
                assert!((improvements[position] / improvement - 1.0).abs() < 1e-9);
                let form = (0..picks.len()).map(term).sum::<f64>();
                assert!((forms[position] * variance / form - 1.0).abs() < 1e-8);
            }
        });
    }
}
