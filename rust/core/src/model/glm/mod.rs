//! A generalised linear model, tracked by its Laplace approximation `N(m, H⁻¹)`.
//!
//! A [`Ridge`] holds `m` and `H`. Each observation takes one implicit rank-one step, and whenever
//! the data have grown by a quarter Newton's method refits them. Once the history is full, it is
//! thinned to half as many rows that stand for all of them, which bounds memory and pauses.

mod thinning;

use super::batch::Design;
use super::family::Family;
use super::observations::Observations;
use super::reward_stats::ResidualSums;
use super::ridge::{NewFeatures, Ridge};
use super::{batch, cost};
use crate::kernel::{self, Isa, Padded, RowSelection, Rows, WeightedRow};
use crate::{Cancel, Result, limits};

const MOST_ROWS: usize = 1 << 20;
/// Feature values in the histories of one policy, 128 MiB; but each may have 8 MiB. The more rows
/// a history has for each feature, the less is lost by thinning it.
const MOST_VALUES: usize = 1 << 24;
const LEAST_SHARE: usize = 1 << 20;
const MOST_NEWTON_STEPS: usize = 20;
/// A flatter slope would make a working response too large. The gradient is exact all the same.
const LEAST_SLOPE: f64 = 1e-12;

/// What a refit needs.
#[derive(Clone, Debug)]
pub(super) struct Glm<const N: usize> {
    pub(super) family: Family,
    /// The Gaussian that the history's rows are added to. It is the prior until the history fills.
    pub(super) anchor: Ridge<N>,
    pub(super) features: Vec<f64>,
    pub(super) rewards: Vec<f64>,
    pub(super) weights: Vec<f64>,
    /// The rows at which the history is full.
    pub(super) capacity: usize,
    /// The count at which to refit.
    pub(super) due: u64,
}

/// The rows in a full history, for one of `models` that share the allowance.
pub(super) fn capacity(dim: usize, models: usize) -> usize {
    ((MOST_VALUES / models).max(LEAST_SHARE) / dim).min(MOST_ROWS)
}

impl<const N: usize> Glm<N> {
    /// One of `models` that share the allowance for histories.
    pub(super) fn new(family: Family, prior: Ridge<N>, models: usize) -> Self {
        Self {
            family,
            capacity: capacity(prior.dim(), models),
            anchor: prior,
            features: Vec::new(),
            rewards: Vec::new(),
            weights: Vec::new(),
            due: 1,
        }
    }

    /// Roughly the memory held.
    pub(super) fn bytes(&self) -> usize {
        Ridge::<N>::bytes(self.anchor.dim()) + 8 * (self.features.len() + 2 * self.rewards.len())
    }

    /// Roughly the memory that this many more observations need, for the history and its refits.
    #[inline]
    pub(super) fn growth_bytes(&self, ridge: &Ridge<N>, count: usize) -> usize {
        let rows = (self.rewards.len() + count).min(self.capacity);
        let is_due = ridge.count + count as u64 >= self.due || rows == self.capacity;
        let is_outgrown = rows * ridge.dim() > self.features.capacity();
        if is_due || is_outgrown { history_bytes(ridge.dim(), rows) } else { 0 }
    }

    /// Checks that there is that much. Out of line, to keep it out of linear rounds.
    #[cold]
    pub(super) fn reserve(&self, ridge: &Ridge<N>, count: usize) -> Result<()> {
        limits::reserve("the history", self.growth_bytes(ridge, count))
    }

    /// Roughly how long the next observation's refit will take, if it brings one.
    #[inline]
    pub(super) fn refit_cost(&self, ridge: &Ridge<N>) -> f64 {
        let rows = self.rewards.len() + 1;
        // Thinning a full history takes about as long again as its refit.
        let refits =
            if rows >= self.capacity { 2 } else { usize::from(ridge.count + 1 >= self.due) };
        (refits * rows) as f64 * cost::glm_row(ridge.dim())
    }

    /// Learns a checked observation. Returns whether it refitted, which can make widths grow.
    #[inline]
    pub(super) fn observe(
        &mut self,
        ridge: &mut Ridge<N>,
        row: WeightedRow,
        reward: f64,
        gain: &mut Padded,
    ) -> bool {
        let WeightedRow { x, weight } = row;
        let (means, variance) = ridge.factor.moments(Isa::active(), x, &ridge.estimates);
        let (residual, slope) = implicit_step(self.family, means[0], weight * variance, reward);
        // With this weight and target, the linear update moves m by weight·residual·H⁻¹x.
        let (slope, mut targets) = (slope.max(LEAST_SLOPE), [0.0; N]);
        targets[0] = means[0] + residual * (1.0 / slope + weight * variance);
        let row = WeightedRow { x, weight: weight * slope };
        ridge.observe(row, targets, gain, &mut ResidualSums::default());

        self.features.extend_from_slice(x);
        self.rewards.push(reward);
        self.weights.push(weight);
        let is_full = self.rewards.len() >= self.capacity;
        let is_due = is_full || ridge.count >= self.due;
        if is_due {
            self.refit(ridge, is_full);
        }
        is_due
    }

    fn rows(&self) -> Rows<'_> {
        Rows::doubles("the history", &self.features, self.anchor.dim())
    }

    /// `x·theta` for each row of the history.
    fn levels(&self, theta: &Padded) -> Vec<f64> {
        let mut levels = Vec::new();
        kernel::all_dots(Isa::active(), &self.rows(), theta, &mut levels);
        levels
    }

    /// The anchor, with the quadratic approximations of the first rows around these levels.
    fn approximate(&self, levels: &[f64]) -> Ridge<N> {
        let working =
            levels.iter().zip(&self.rewards).zip(&self.weights).map(|((&z, reward), weight)| {
                let (mean, slope) = self.family.mean_and_slope(z);
                (z + (reward - mean) / slope.max(LEAST_SLOPE), weight * slope.max(LEAST_SLOPE))
            });
        let (targets, weights): (Vec<_>, Vec<_>) = working.unzip();
        let data = Observations { rows: self.rows(), rewards: &targets, weights: Some(&weights) };
        let mut ridge = self.anchor.clone();
        let design = Design { data, intercept: false, offset: 0.0 };
        let all = RowSelection::range(0..levels.len());
        let fitted = ridge.fit(design, all, &mut ResidualSums::default(), &Cancel::never());
        fitted.expect("the history was checked as it came in");
        ridge
    }

    fn objective(&self, theta: &[f64], levels: &[f64]) -> f64 {
        let losses =
            levels.iter().zip(&self.rewards).map(|(&z, &reward)| self.family.loss(z, reward));
        let penalty = self.anchor.squared_distance(theta) / 2.0;
        penalty + losses.zip(&self.weights).map(|(loss, weight)| loss * weight).sum::<f64>()
    }

    #[inline(never)]
    fn refit(&mut self, ridge: &mut Ridge<N>, is_full: bool) {
        // A step of under 0.03 posterior deviations leaves an error of about its square.
        let (count, tolerance) = (ridge.count, if ridge.count <= 32 { 1e-10 } else { 1e-3 });
        let mut levels = self.levels(&ridge.estimates[0]);
        for _ in 0..MOST_NEWTON_STEPS {
            let mut next = self.approximate(&levels);
            let (start, mut reached) = (&ridge.estimates[0], self.levels(&next.estimates[0]));
            let decrease = next.squared_distance(start);
            // While no level moves by over a half, no slope changes enough for a full step to fail.
            if levels.iter().zip(&reached).any(|(before, after)| (after - before).abs() > 0.5) {
                let (objective, mut step) = (self.objective(start, &levels), 1.0);
                while step > 1e-30
                    && !(..=objective - 1e-4 * step * decrease)
                        .contains(&self.objective(&next.estimates[0], &reached))
                {
                    step /= 2.0;
                    next.estimates[0]
                        .iter_mut()
                        .zip(start.iter())
                        .for_each(|(end, start)| *end = (*end + start) / 2.0);
                    reached
                        .iter_mut()
                        .zip(&levels)
                        .for_each(|(end, start)| *end = (*end + start) / 2.0);
                }
            }
            if !next.estimates[0].iter().chain(&reached).all(|value| value.is_finite()) {
                break;
            }
            (*ridge, levels) = (next, reached);
            if decrease < tolerance {
                break;
            }
        }
        (ridge.count, self.due) = (count, (5 * count).div_ceil(4));
        if is_full {
            self.shrink(&levels, levels.len().div_ceil(2), count);
        }
    }

    /// Leaves `keep` rows in the history. `levels` are those of the estimate after `count` rows.
    fn shrink(&mut self, levels: &[f64], keep: usize, count: u64) {
        // Fewer rows than features cannot carry the curvature, nor pay for the O(d³) of thinning.
        let can_thin = keep >= self.anchor.dim();
        if let Some(thin) = can_thin.then(|| self.thinned(levels, keep, count)).flatten() {
            // Copied, so that the history keeps the memory that it is about to fill again.
            self.features.clone_from(&thin.features);
            self.rewards.clone_from(&thin.rewards);
            self.weights.clone_from(&thin.weights);
            self.anchor = thin.anchor;
        } else {
            self.retire(&levels[..levels.len() - keep]);
        }
    }

    /// Replaces the oldest rows for good by their quadratic approximations around these levels.
    fn retire(&mut self, levels: &[f64]) {
        self.anchor = self.approximate(levels);
        self.features.drain(..levels.len() * self.anchor.dim());
        self.rewards.drain(..levels.len());
        self.weights.drain(..levels.len());
    }

    /// Adds features. `ridge` is the estimate without them.
    pub(super) fn insert(&mut self, ridge: &Ridge<N>, new: NewFeatures, models: usize) {
        let NewFeatures { at, count, .. } = new;
        self.capacity = capacity(ridge.dim() + count, models);
        if self.rewards.len() >= self.capacity {
            let levels = self.levels(&ridge.estimates[0]);
            self.shrink(&levels, self.capacity / 2, ridge.count);
        }
        let zeros = &vec![0.0; count][..];
        let rows = self.features.chunks(ridge.dim()).flat_map(|x| [&x[..at], zeros, &x[at..]]);
        self.features = rows.flatten().copied().collect();
        self.anchor = self.anchor.inserted(new);
    }
}

/// Roughly the memory that a history of this many rows and its refit take.
pub(super) fn history_bytes(dim: usize, rows: usize) -> usize {
    3 * Ridge::<2>::bytes(dim) + batch::workspace_bytes(dim, rows) + 16 * rows * (dim + 5)
}

/// Solves `t = z + variance·(reward − mean(t))`. Returns `reward − mean(t)` and the slope there.
///
/// That `t` is the level at which the Gaussian and the new observation's loss balance.
#[inline]
fn implicit_step(family: Family, z: f64, variance: f64, reward: f64) -> (f64, f64) {
    let (mut mean, mut slope) = family.mean_and_slope(z);
    let (far, mut t, mut last_step) = (z + variance * (reward - mean), z, f64::INFINITY);
    let (mut low, mut high) = (z.min(far), z.max(far));
    for _ in 0..300 {
        let excess = t - z - variance * (reward - mean);
        if excess > 0.0 {
            high = t
        } else {
            low = t
        }
        let step = excess / (1.0 + variance * slope);
        if step.abs() < 1e-6 {
            // This near, the link is its tangent to within 1e-12.
            (t, mean) = (t - step, mean - step * slope);
            break;
        }
        // Newton's step, unless it leaves the bracket or is not closing in. The bracket can span
        // many orders of magnitude, so it is then halved on a scale that is logarithmic far out.
        let is_good = (low..=high).contains(&(t - step)) && step.abs() < last_step / 2.0;
        let next = if is_good { t - step } else { ((low.asinh() + high.asinh()) / 2.0).sinh() };
        (last_step, t) = ((next - t).abs(), next);
        (mean, slope) = family.mean_and_slope(t);
    }
    (if variance * slope > 1.0 { (t - z) / variance } else { reward - mean }, slope)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Prior;

    #[test]
    fn three_implicit_steps_match_a_worked_example() {
        let cases = [
            (Family::Logistic, [1.0, 0.0, 1.0], [0.610_608_003_7, -0.121_658_316_0]),
            (Family::Poisson, [3.0, 0.0, 1.0], [0.789_400_508_9, -0.574_401_836_7]),
        ];
        for (family, rewards, expected) in cases {
            let mut ridge: Ridge = Prior::ridge(2, 1.0).unwrap().start(2);
            let mut glm = Glm { due: u64::MAX, ..Glm::new(family, ridge.clone(), 1) };
            for (x, reward) in [[1.0, 0.0], [0.0, 1.0], [0.6, 0.8]].iter().zip(rewards) {
                glm.observe(
                    &mut ridge,
                    WeightedRow { x: &Padded::from_slice(x), weight: 1.0 },
                    reward,
                    &mut Padded::zeros(2),
                );
            }
            assert!(ridge.estimates[0].distance(&Padded::from_slice(&expected)) < 1e-7);
        }
    }

    #[test]
    fn the_history_stays_within_its_cap() {
        let mut ridge: Ridge = Prior::ridge(100, 1.0).unwrap().start(100);
        let mut glm = Glm::new(Family::Logistic, ridge.clone(), 100);
        let mut gain = Padded::zeros(100);
        for round in 0..50_000 {
            let x = Padded::from_slice(&crate::fixtures::normals(round, 100));
            glm.observe(
                &mut ridge,
                WeightedRow { x: &x, weight: 1.0 },
                (round % 2) as f64,
                &mut gain,
            );
            assert!(glm.features.len() < LEAST_SHARE);
        }
        assert_eq!(ridge.count, 50_000);
    }
}
