//! Learning one observation, and deciding whether that calls for a new posterior.

use super::moments::Moments;
use super::{ArmData, Posterior, Tuning};
use crate::kernel::Rows;
use crate::model::arms::Provenance;
use crate::model::forgetting::MOST_VARIANCE_RATIO;
use crate::model::observations::check_one;
use crate::{Cancel, Result, limits};

/// A weight that is above 0 stays at least this.
pub(super) const LEAST_WEIGHT: f64 = f64::from_bits(1);

/// What a regression in the scaled units must do, to keep up with an observation.
pub enum Update {
    /// Nothing, as its weight was 0.
    Nothing,
    /// Learn the scaled row.
    Learn {
        /// Less the baseline.
        reward: f64,
        /// Raised to stand for the fading of earlier rows.
        weight: f64,
    },
    /// Be replaced.
    Replace(Box<Posterior>),
}

/// Whether a regression can take this reward and weight as they are.
#[inline]
pub(super) fn is_ordinary(reward: f64, weight: f64) -> bool {
    reward.abs() <= limits::MAX_MAGNITUDE && weight <= limits::MAX_SCALE
}

impl Tuning {
    /// Roughly the nanoseconds for which the next update will pause, unless its row is far out.
    #[inline]
    pub fn pause_cost(&self) -> f64 {
        let renews = self.weight_scale > MOST_VARIANCE_RATIO * self.settings.discount();
        if renews || self.count + 1 >= self.due { self.refit_cost() } else { 0.0 }
    }

    /// Learns that the first of `rows` paid `reward` for an arm that exists. Writes the scaled row to `z`.
    #[inline]
    pub fn learn(
        &mut self,
        arm: usize,
        rows: &Rows,
        reward: f64,
        weight: f64,
        z: &mut [f64],
    ) -> Result<Update> {
        let dim = self.dim();
        self.row[dim] = reward;
        rows.check_dim(dim)?;
        rows.read(0, &mut self.row)?;
        check_one(None, reward, weight)?;
        if weight == 0.0 {
            return Ok(Update::Nothing);
        }
        let has_new_extreme =
            self.extremes.iter().zip(self.row.iter()).any(|(column, &x)| column.lacks(x));
        let is_new_extreme = |j: &usize| self.extremes[*j].lacks(self.row[*j]);
        let is_far = has_new_extreme
            && (0..dim).filter(is_new_extreme).any(|j| self.scaling.is_far(j, self.row[j]));
        let is_due = is_far || self.count + 1 >= self.due;
        let weight_scale = self.weight_scale / self.settings.discount();
        let centred = reward - self.scaling.baseline;
        let weight =
            (weight * weight_scale * self.scaling.weight_limit(&self.row)).max(LEAST_WEIGHT);
        let goes_on =
            !is_due && weight_scale <= MOST_VARIANCE_RATIO && is_ordinary(centred, weight);
        if !goes_on {
            self.reserve(1)?;
        } else if self.arms[arm].is_none() {
            limits::reserve("the arm's model", 2 * self.arm_bytes())?;
        }

        for (j, &x) in self.row[..dim].iter().enumerate().take_while(|_| has_new_extreme) {
            self.extremes[j].insert(x);
            self.epoch += u64::from(self.scaling.note_difference(j, x));
        }
        self.scaling.write(&Rows::doubles("a checked copy", &self.row[..dim], dim), 0, z)?;
        let provenance = Provenance::fresh(self.count);
        let untrained = || Box::new(ArmData { moments: Moments::new(&self.row), provenance });
        self.arms[arm].get_or_insert_with(untrained).moments.add(
            &mut self.row,
            weight,
            weight_scale,
        );
        (self.count, self.weight_scale) = (self.count + 1, weight_scale);
        if goes_on {
            return Ok(Update::Learn { reward: centred, weight });
        }
        let never = &Cancel::never();
        let posterior = if is_due { self.refit(never) } else { self.solve(never) };
        Ok(Update::Replace(posterior?.into()))
    }
}
