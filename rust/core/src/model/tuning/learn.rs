//! How the sums of the raw data learn, and when that calls for a new posterior.

use super::extremes::Extremes;
use super::moments::Moments;
use super::{ArmData, Posterior, Scaling, Tuning};
use crate::kernel::{Isa, RowSelection, Rows, threads};
use crate::model::arms::{Provenance, grouped};
use crate::model::cost;
use crate::model::footprint::Footprint;
use crate::model::forgetting::{self, MOST_VARIANCE_RATIO};
use crate::model::observations::{Observations, check_one};
use crate::{Cancel, Result, limits};

/// A new extreme value that lies this many half-ranges from its centre calls for a refit. It is no
/// whole number, so that for a column of whole numbers rounding cannot decide.
const FAR: f64 = 8.01;
/// The rows that go into one matrix product.
const BLOCK: usize = 512;

/// What a regression in the scaled units must do, to keep up with an observation.
pub enum Update {
    /// Nothing, as its weight was 0.
    Nothing,
    /// Learn the scaled row, with this reward and weight.
    Learn(f64, f64),
    /// Be replaced.
    Replace(Box<Posterior>),
}

/// The scaled form of a batch, which a regression can learn with no refit.
pub struct ScaledBatch<'a> {
    /// With the constant.
    pub rows: Rows<'a>,
    /// Less the baseline.
    pub rewards: &'a [f64],
    /// Raised to stand for the fading of earlier rows.
    pub weights: &'a [f64],
}

/// Takes a row into the extremes. Returns whether the scaling no longer suits the data.
#[inline(always)]
fn note(extremes: &mut [Extremes], scaling: &mut Scaling, x: &[f64]) -> bool {
    let mut is_far = false;
    for (j, (extremes, &x)) in extremes.iter_mut().zip(x).enumerate() {
        if extremes.insert(x) {
            scaling.note_difference(j, x);
            is_far |= (x - scaling.centres[j]).abs() * scaling.gains[j] > FAR;
        }
    }
    is_far
}

impl Tuning {
    /// Roughly the nanoseconds for which the next update will pause, unless its row is far out.
    #[inline]
    pub fn pause_cost(&self) -> f64 {
        let renews = self.weight_scale > MOST_VARIANCE_RATIO * self.discount;
        if renews || self.count + 1 >= self.due { self.refit_cost() } else { 0.0 }
    }

    /// Whether a regression can take this reward and weight as they are.
    fn is_ordinary(reward: f64, weight: f64) -> bool {
        reward.abs() <= limits::MAX_MAGNITUDE && weight <= limits::MAX_SCALE
    }

    fn varying(&self) -> usize {
        self.scaling.gains.iter().filter(|&&gain| gain != 0.0).count()
    }

    /// Learns one observation of an arm that exists. `row` starts with its checked features and
    /// has room for one more value. It is left holding the scaled row. `spare` is as long.
    pub fn learn(
        &mut self,
        arm: usize,
        row: &mut [f64],
        spare: &mut [f64],
        reward: f64,
        weight: f64,
    ) -> Result<Update> {
        check_one(None, reward, weight)?;
        if weight == 0.0 {
            return Ok(Update::Nothing);
        }
        let dim = self.dim();
        let offsets = row.iter().zip(&self.scaling.centres).zip(&self.scaling.gains);
        let may_be_far =
            offsets.fold(false, |far, ((x, centre), gain)| far | ((x - centre).abs() * gain > FAR));
        if may_be_far || self.arms[arm].is_none() || self.pause_cost() > 0.0 {
            self.reserve_for(arm, may_be_far)?;
        }
        let varying = self.varying();
        let is_far = Isa::active().vectorize(
            #[inline(always)]
            || note(&mut self.extremes, &mut self.scaling, &row[..dim]),
        );
        self.epoch += u64::from(varying < dim && self.varying() > varying);
        self.weight_scale /= self.discount;
        let (centred, weight) = (reward - self.scaling.baseline, weight * self.weight_scale);
        row[dim] = reward;
        spare.copy_from_slice(row);
        let provenance = Provenance::fresh(self.count);
        let data = self.arms[arm]
            .get_or_insert_with(|| Box::new(ArmData { moments: Moments::new(row), provenance }));
        data.moments.add(spare, weight, self.weight_scale);
        self.count += 1;

        let never = &Cancel::never();
        Ok(if is_far || self.count >= self.due {
            Update::Replace(self.refit(never)?.into())
        } else if self.weight_scale > MOST_VARIANCE_RATIO || !Self::is_ordinary(centred, weight) {
            Update::Replace(self.solve(never)?.into())
        } else {
            self.scaling.apply(row);
            Update::Learn(centred, weight)
        })
    }

    /// Checks that there is memory for an update that may give an arm its first data, or refit.
    #[cold]
    fn reserve_for(&self, arm: usize, may_be_far: bool) -> Result<()> {
        if may_be_far || self.pause_cost() > 0.0 {
            return self.reserve(usize::from(self.arms[arm].is_none()));
        }
        limits::reserve("the arm's model", 2 * self.arm_bytes())
    }

    /// Learns a batch, or after an error nothing. Row `i` belongs to `arms[i]`, or to the only arm.
    ///
    /// If a refit is due, there is one on all of the data, and its posterior is returned.
    /// Otherwise `learn` must take the scaled batch, and change nothing if it fails.
    pub fn learn_batch(
        &mut self,
        arms: Option<&[i64]>,
        data: Observations,
        cancel: &Cancel,
        learn: impl FnOnce(ScaledBatch) -> Result<()>,
    ) -> Result<Option<Posterior>> {
        let (width, len) = (self.dim() + 1, data.count());
        let steps = (0..len).filter(|&row| data.weight(row) > 0.0).count() as u64;
        let decay = self.discount.powf(steps as f64);
        // One checked copy serves every pass, so that all see the same values.
        let mut rows: Vec<f64> = limits::zeros("the batch", &[len, width])?;
        let (mut extremes, mut scaling) = (self.extremes.clone(), self.scaling.clone());
        let mut is_due = self.count + steps >= self.due;
        for (block, rows) in rows.chunks_mut(BLOCK * width).enumerate() {
            cancel.check()?;
            for (at, row) in (block * BLOCK..).zip(rows.chunks_mut(width)) {
                data.rows.read(at, row)?;
                row[width - 1] = data.rewards[at];
                is_due |= data.weight(at) > 0.0 && note(&mut extremes, &mut scaling, row);
            }
        }
        let weight_scale = self.weight_scale / decay;
        let rewards: Vec<_> = data.rewards.iter().map(|y| y - scaling.baseline).collect();
        let is_ordinary = |at| Self::is_ordinary(rewards[at], data.weight(at) * weight_scale);
        let goes_on = !is_due && weight_scale <= MOST_VARIANCE_RATIO && (0..len).all(is_ordinary);
        let last_scale = if goes_on { weight_scale } else { 1.0 };
        let weights = forgetting::faded_weights(&data, self.discount, last_scale);
        let added = self.sum_by_arm(arms, &rows, &weights, &data, cancel)?;

        let commit = |tuning: &mut Self, extremes, scaling| {
            for (arm, moments) in added {
                match &mut tuning.arms[arm] {
                    Some(data) => data.moments.merge(&moments, 1.0),
                    empty => {
                        let provenance = Provenance::fresh(tuning.count);
                        *empty = Some(Box::new(ArmData { moments, provenance }));
                    }
                }
            }
            let varying = tuning.varying();
            (tuning.extremes, tuning.scaling) = (extremes, scaling);
            tuning.epoch += u64::from(tuning.varying() > varying);
            (tuning.count, tuning.weight_scale) = (tuning.count + steps, last_scale);
        };
        if goes_on {
            rows.chunks_mut(width).for_each(|row| scaling.apply(row));
            let rows = Rows::doubles("the scaled rows", &rows, width);
            learn(ScaledBatch { rows, rewards: &rewards, weights: &weights })?;
            commit(self, extremes, scaling);
            return Ok(None);
        }
        drop(rows);
        self.reserve(len.min(self.arms.len()))?;
        let mut next = self.try_clone()?;
        next.fade(decay);
        commit(&mut next, extremes, scaling);
        let posterior = if is_due { next.refit(cancel)? } else { next.solve(cancel)? };
        cancel.confirm()?;
        *self = next;
        Ok(Some(posterior))
    }

    /// The moments of the rows of each arm that has any. `weights` are those of `data`, faded.
    fn sum_by_arm(
        &self,
        arms: Option<&[i64]>,
        rows: &[f64],
        weights: &[f64],
        data: &Observations,
        cancel: &Cancel,
    ) -> Result<Vec<(usize, Moments)>> {
        let width = self.dim() + 1;
        let arm = |row: &u32| arms.map_or(0, |arms| arms[*row as usize] as usize);
        let all = || (0..weights.len() as u32).collect();
        let mut order = arms.map_or_else(all, |arms| grouped(arms, self.arms.len()));
        order.retain(|&row| weights[row as usize] > 0.0);
        // The size of a part depends only on d, so that sums do not depend on the number of threads.
        let groups = order.chunk_by(|a, b| arm(a) == arm(b));
        let parts = groups.flat_map(|rows| rows.chunks(BLOCK * width.max(16)));
        let mut parts: Vec<_> = parts.map(|picks| (picks, None::<Moments>)).collect();
        limits::reserve("the batch", (parts.len() + 8) * self.arm_bytes())?;
        let nanoseconds = order.len() as f64 * cost::width(width);
        threads::split(parts.iter_mut(), nanoseconds, cancel, |block: &mut Vec<f64>, part| {
            for picks in RowSelection::List(part.0).chunks(BLOCK) {
                cancel.check()?;
                block.clear();
                picks.iter().for_each(|row| block.extend(&rows[row * width..][..width]));
                let count = picks.iter().map(|row| weights[row] / data.weight(row)).sum();
                let weights: Vec<_> = picks.iter().map(|row| weights[row]).collect();
                let moments = Moments::of_block(block, &weights, count);
                match &mut part.1 {
                    Some(sum) => sum.merge(&moments, 1.0),
                    empty => *empty = Some(moments),
                }
            }
            Ok(())
        })?;
        Ok(parts.into_iter().filter_map(|(picks, sum)| Some((arm(&picks[0]), sum?))).collect())
    }
}
