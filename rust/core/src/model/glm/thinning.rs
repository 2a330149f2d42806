//! Makes room in a full history: a weighted sample of its rows comes to stand for all of them.
//!
//! A quadratic cannot stand for rows with rare clicks. Their loss is about `exp(level)`, and while
//! there are few clicks for each feature their levels have far to move. The quadratic's slope is too
//! low whichever way they move, so the errors add up to a rate that is too high. A sample keeps the
//! shape of the loss. Its noise is then taken out of the gradient and the curvature, so that it is
//! left only in the higher derivatives, which a quadratic drops altogether:
//!
//! 1. Rows are drawn by their leverage, with priority sampling (Duffield, Lund and Thorup).
//! 2. The sample and the anchor go through one linear map, near the identity, after which their
//!    curvature is that of the whole.
//! 3. Each reward becomes the row's fitted mean, and the anchor is centred on the estimate, which is
//!    therefore still the mode. A loss is linear in its reward, so this changes only the gradient.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{Accum, Mat, MatMut, MatRef, Par};
use rand::RngExt;

use super::{Glm, LEAST_SLOPE};
use crate::kernel::BATCH;
use crate::limits::{MAX_MAGNITUDE, MAX_SCALE};
use crate::model::prior::set_root;
use crate::model::ridge::Ridge;
use crate::random;

impl<const N: usize> Glm<N> {
    /// A history of `keep` rows, which is fewer than now, with the same mode and curvature.
    ///
    /// `levels` are those of an estimate near the mode. Returns `None` if a number would leave the
    /// range that a history may hold. Costs O(d²) for each row, and O(d³).
    pub(super) fn thinned(&self, levels: &[f64], keep: usize, seed: u64) -> Option<Self> {
        let whole = self.approximate(levels);
        let (mut thin, levels) = self.sample(levels, &whole, keep, seed);
        let sampled = thin.approximate(&levels);
        thin.map_curvature(&sampled, &whole);
        thin.anchor.estimates = whole.estimates;

        let centred = thin.levels(&thin.anchor.estimates[0]);
        for (row, (&before, &after)) in levels.iter().zip(&centred).enumerate() {
            // The map has moved the level. The row's share of the curvature must not move with it.
            thin.weights[row] *= self.slope(before) / self.slope(after);
            thin.rewards[row] = self.family.mean_and_slope(after).0;
        }
        thin.is_in_range().then_some(thin)
    }

    fn slope(&self, level: f64) -> f64 {
        self.family.mean_and_slope(level).1.max(LEAST_SLOPE)
    }

    /// `keep` rows and their levels, weighted so that any sum over them is unbiased.
    fn sample(&self, levels: &[f64], whole: &Ridge<N>, keep: usize, seed: u64) -> (Self, Vec<f64>) {
        let leverages = self.leverages(levels, whole);
        let mut generator = random::seeded(seed);
        let priorities: Vec<_> =
            leverages.iter().map(|leverage| leverage / (1.0 - generator.random::<f64>())).collect();
        let mut kept: Vec<_> = (0..levels.len()).collect();
        let (_, &mut first_out, _) = kept.select_nth_unstable_by(keep, |&a, &b| {
            priorities[b].total_cmp(&priorities[a]).then(b.cmp(&a))
        });
        kept.truncate(keep);
        kept.sort_unstable();

        let dim = whole.dim();
        let mut features = Vec::with_capacity(keep * dim);
        kept.iter().for_each(|row| features.extend_from_slice(&self.features[row * dim..][..dim]));
        // `max` also turns the 0 / 0 of a row of zeros into 1.
        let stands_for = |row: usize| (priorities[first_out] / leverages[row]).max(1.0);
        let sample = Self {
            anchor: self.anchor.clone(),
            features,
            rewards: kept.iter().map(|&row| self.rewards[row]).collect(),
            weights: kept.iter().map(|&row| self.weights[row] * stands_for(row)).collect(),
            ..*self
        };
        (sample, kept.iter().map(|&row| levels[row]).collect())
    }

    /// `weight·slope·xᵀH⁻¹x` for each row, which is high for one that few others resemble.
    fn leverages(&self, levels: &[f64], whole: &Ridge<N>) -> Vec<f64> {
        let (dim, root) = (whole.dim(), whole.root());
        let (mut leverages, mut white) = (Vec::with_capacity(levels.len()), Mat::zeros(dim, BATCH));
        for block in self.features.chunks(BATCH * dim) {
            let white = &mut white.subcols_mut(0, block.len() / dim);
            let columns = MatRef::from_column_major_slice(block, dim, white.ncols());
            matmul(white.as_mut(), Accum::Replace, root.transpose(), columns, 1.0, Par::Seq);
            for column in white.as_ref().col_iter() {
                let (row, variance) = (leverages.len(), column.squared_norm_l2());
                leverages.push(self.weights[row] * self.slope(levels[row]) * variance);
            }
        }
        leverages
    }

    /// Maps the rows and the anchor, whose curvature is that of `from`, so that it is that of `to`.
    fn map_curvature(&mut self, from: &Ridge<N>, to: &Ridge<N>) {
        // If `F·Fᵀ` and `T·Tᵀ` are the inverse curvatures, a row x becomes `Bᵀx` for `B = F·T⁻¹`, and
        // the anchor's root R becomes `B⁻¹R`. All of these are upper triangular.
        let (dim, mut map) = (to.dim(), from.root());
        let transposed = map.as_mut().transpose_mut();
        solve_lower_triangular_in_place(to.root().transpose(), transposed, Par::Seq);

        let mut before = Vec::new();
        for block in self.features.chunks_mut(BATCH * dim) {
            block.clone_into(&mut before);
            let columns = MatRef::from_column_major_slice(&before, dim, before.len() / dim);
            let after = MatMut::from_column_major_slice_mut(block, dim, columns.ncols());
            matmul(after, Accum::Replace, map.transpose(), columns, 1.0, Par::Seq);
        }

        let mut root = self.anchor.root();
        solve_upper_triangular_in_place(map.as_ref(), root.as_mut(), Par::Seq);
        set_root(&mut self.anchor.factor, root.as_ref());
        self.anchor.log_growth += 2.0 * (0..dim).map(|j| map[(j, j)].ln()).sum::<f64>();
    }

    /// Whether a refit and a saved file can take these numbers. A NaN is in no range.
    fn is_in_range(&self) -> bool {
        let is_small = |value: &f64| value.abs() <= MAX_MAGNITUDE;
        self.features.iter().chain(self.anchor.estimates[0].iter()).all(is_small)
            && self.weights.iter().all(|weight| (0.0..=MAX_SCALE).contains(weight))
            && self.rewards.iter().all(|&reward| self.family.check("reward", reward).is_ok())
            && self.anchor.root().squared_norm_l2() <= MAX_MAGNITUDE * MAX_MAGNITUDE
            && self.anchor.log_growth.is_finite()
    }
}
