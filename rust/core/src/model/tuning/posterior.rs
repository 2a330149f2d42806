//! Handing the result of a refit to the regressions that learn until the next one.

use super::Tuning;
use super::evidence::Solution;
use super::moments::Pooled;
use crate::Result;
use crate::kernel::{Padded, UdFactor};
use crate::model::arms::{Arm, ArmsModel};
use crate::model::prior::Prior;
use crate::model::reward_stats::{ResidualSums, RewardStats};
use crate::model::ridge::Ridge;
use crate::model::shared::SharedModel;

/// What is known of each arm, in scaled units.
pub struct Posterior {
    arms: Vec<Option<Solution>>,
    variances: Vec<f64>,
    stats: RewardStats,
}

impl Solution {
    fn into_ridge<const N: usize>(self, count: u64) -> Ridge<N> {
        let mut estimates = std::array::from_fn(|_| Padded::zeros(self.theta.len()));
        estimates[0] = self.theta;
        Ridge { count, ..Ridge::new(self.factor, estimates) }
    }
}

impl Tuning {
    /// The present prior, on the scaled features and the constant.
    pub fn prior(&self) -> Prior {
        prior(&self.variances)
    }
}

fn prior(variances: &[f64]) -> Prior {
    let mut factor = UdFactor::scaled_identity(variances.len(), 0.0);
    factor.diagonal_mut().copy_from_slice(variances);
    Prior::of_covariance(factor)
}

impl Posterior {
    pub(super) fn new(tuning: &Tuning, pooled: &Pooled, arms: Vec<Option<Solution>>) -> Self {
        let residual_squares = arms.iter().flatten().map(|arm| arm.residual_squares).sum();
        let dim = tuning.dim();
        let stats = RewardStats {
            count: tuning.count,
            remembered: pooled.rows,
            weight: pooled.weight,
            mean: pooled.means[dim] - tuning.scaling.baseline,
            squares: pooled.variances[dim] * pooled.weight,
            residual_sums: ResidualSums([residual_squares, 0.0, 0.0]),
            ..RewardStats::new(false)
        };
        Self { arms, variances: tuning.variances.clone(), stats }
    }

    /// The model of its only arm.
    pub fn into_shared(mut self) -> SharedModel {
        let mut model = SharedModel::new(prior(&self.variances));
        if let Some(solution) = self.arms.pop().flatten() {
            model.ridge = solution.into_ridge(self.stats.count());
        }
        (model.ridge.count, model.stats) = (self.stats.count(), self.stats);
        model
    }

    /// A model of all arms. Each counts only the plays that it remembers.
    pub fn into_arms(self) -> Result<ArmsModel> {
        let mut model = ArmsModel::new(&prior(&self.variances), self.arms.len(), false)?;
        for (out, solution) in model.arms.iter_mut().zip(self.arms) {
            *out = solution.map(|solution| {
                let plays = (solution.rows.round() as u64).max(1);
                Arm::new(solution.into_ridge(plays), 0)
            });
        }
        model.stats = self.stats;
        Ok(model)
    }
}
