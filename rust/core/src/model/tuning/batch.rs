//! Learning many observations at matrix-product speed.

use super::extremes::Extremes;
use super::learn::{LEAST_WEIGHT, is_ordinary};
use super::moments::{Moments, Pooled};
use super::{ArmData, Posterior, Scaling, Tuning};
use crate::kernel::{RowSelection, Rows, threads};
use crate::model::arms::{Provenance, grouped};
use crate::model::cost;
use crate::model::footprint::Footprint;
use crate::model::forgetting::{self, MOST_VARIANCE_RATIO};
use crate::model::observations::Observations;
use crate::{Cancel, Result, limits};

/// The rows that go into one matrix product.
const BLOCK: usize = 256;

/// The scaled form of a batch, which a regression can learn with no refit.
pub struct ScaledBatch<'a> {
    /// With the constant.
    pub rows: Rows<'a>,
    /// Less the baseline.
    pub rewards: &'a [f64],
    /// Raised to stand for the fading of earlier rows.
    pub weights: &'a [f64],
}

/// What a batch adds. Its last row has its own weight, and the earlier ones have faded.
struct Sums {
    /// An arm may come several times.
    arms: Vec<(usize, Moments)>,
    /// Those of all data, the batch included.
    extremes: Vec<Extremes>,
}

impl Sums {
    /// The weights of `data` after [`Scaling::weight_limit`], if that can change any of them.
    fn limited_weights(&self, data: &Observations, cancel: &Cancel) -> Result<Option<Vec<f64>>> {
        let dim = self.extremes.len();
        let pooled = Pooled::new(dim + 1, self.arms.iter().map(|(_, moments)| moments));
        let (scaling, _) = Scaling::new(&self.extremes, &pooled);
        let has_huge =
            |j: &usize| self.extremes[*j].values().iter().any(|&x| scaling.is_huge(*j, x));
        if (0..dim).filter(has_huge).count() < 2 {
            return Ok(None);
        }
        let mut x = vec![0.0; dim];
        let limited = |row| {
            cancel.check()?;
            data.rows.read(row, &mut x)?;
            let weight = data.weight(row);
            Ok((weight * scaling.weight_limit(&x)).max(LEAST_WEIGHT.min(weight)))
        };
        (0..data.count()).map(limited).collect::<Result<_>>().map(Some)
    }
}

impl Tuning {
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
        let mut weights = forgetting::faded_weights(&data, self.settings.discount(), 1.0);
        let mut sums = self.sum(arms, &data, &weights, cancel)?;
        let limited = sums.limited_weights(&data, cancel)?;
        let data = Observations { weights: limited.as_deref().or(data.weights), ..data };
        if limited.is_some() {
            weights = forgetting::faded_weights(&data, self.settings.discount(), 1.0);
            sums = self.sum(arms, &data, &weights, cancel)?;
        }
        let (mut scaling, mut epoch) = (self.scaling.clone(), self.epoch);
        let mut is_due = self.count + steps >= self.due;
        for (j, (old, new)) in self.extremes.iter().zip(&sums.extremes).enumerate() {
            let added = || new.values().iter().copied().filter(|&x| old.lacks(x));
            let distance = |x: &f64| (x - scaling.centres[j]).abs();
            let Some(farthest) = added().max_by(|a, b| distance(a).total_cmp(&distance(b))) else {
                continue;
            };
            epoch += u64::from(scaling.note_difference(j, farthest));
            is_due |= scaling.is_far(j, farthest);
        }
        let decay = self.settings.discount().powf(steps as f64);
        let weight_scale = self.weight_scale / decay;
        let is_ordinary = |row| {
            is_ordinary(data.rewards[row] - scaling.baseline, data.weight(row) * weight_scale)
        };
        if !is_due && weight_scale <= MOST_VARIANCE_RATIO && (0..len).all(is_ordinary) {
            let mut rows = limits::zeros("the batch", &[len, width])?;
            scaling.write(&data.rows, 0, &mut rows)?;
            let rows = Rows::doubles("the scaled rows", &rows, width);
            let rewards: Vec<_> = data.rewards.iter().map(|y| y - scaling.baseline).collect();
            weights.iter_mut().for_each(|weight| *weight *= weight_scale);
            learn(ScaledBatch { rows, rewards: &rewards, weights: &weights })?;
            sums.arms.iter_mut().for_each(|(_, moments)| moments.fade(weight_scale));
            (self.scaling, self.epoch, self.weight_scale) = (scaling, epoch, weight_scale);
            self.add(sums, steps);
            return Ok(None);
        }
        self.reserve(sums.arms.len())?;
        let mut next = Self { scaling, epoch, ..self.try_clone()? };
        next.fade(decay);
        next.add(sums, steps);
        let posterior = if is_due { next.refit(cancel)? } else { next.solve(cancel)? };
        cancel.confirm()?;
        *self = next;
        Ok(Some(posterior))
    }

    fn add(&mut self, sums: Sums, steps: u64) {
        let provenance = Provenance::fresh(self.count);
        for (arm, moments) in sums.arms {
            match &mut self.arms[arm] {
                Some(data) => data.moments.merge(&moments, 1.0),
                empty => *empty = Some(Box::new(ArmData { moments, provenance })),
            }
        }
        (self.extremes, self.count) = (sums.extremes, self.count + steps);
    }

    /// Checks the rows and sums them up. `weights` are those of `data`, faded.
    fn sum(
        &self,
        arms: Option<&[i64]>,
        data: &Observations,
        weights: &[f64],
        cancel: &Cancel,
    ) -> Result<Sums> {
        let (dim, width) = (self.dim(), self.dim() + 1);
        let arm = |row: &u32| arms.map_or(0, |arms| arms[*row as usize] as usize);
        let all = || (0..weights.len() as u32).collect();
        let order = arms.map_or_else(all, |arms| grouped(arms, self.arms.len()));
        // The size of a part depends only on d, so that sums do not depend on the number of threads.
        let groups = order.chunk_by(|a, b| arm(a) == arm(b));
        let parts = groups.flat_map(|rows| rows.chunks(BLOCK * width.max(16)));
        let mut parts: Vec<_> = parts.map(|picks| (picks, None::<Moments>)).collect();
        limits::reserve("the batch", (parts.len() + 12) * self.arm_bytes())?;
        let sum_part = |extremes: &mut Vec<Extremes>,
                        (picks, sum): &mut (&[u32], Option<Moments>)| {
            for picks in RowSelection::List(picks).chunks(BLOCK) {
                cancel.check()?;
                let mut block = vec![0.0; picks.len() * width];
                let (mut kept, mut count) = (Vec::with_capacity(picks.len()), 0.0);
                for row in picks.iter() {
                    let out = &mut block[kept.len() * width..][..width];
                    data.rows.read(row, out)?;
                    out[dim] = data.rewards[row];
                    if data.weight(row) > 0.0 {
                        extremes.iter_mut().zip(&*out).for_each(|(column, &x)| column.insert(x));
                    }
                    if weights[row] > 0.0 {
                        kept.push(weights[row]);
                        count += weights[row] / data.weight(row);
                    }
                }
                let Some(moments) =
                    Moments::of_block(&mut block[..kept.len() * width], &kept, count)
                else {
                    continue;
                };
                match sum {
                    Some(sum) => sum.merge(&moments, 1.0),
                    None => *sum = Some(moments),
                }
            }
            Ok(())
        };
        let nanoseconds = order.len() as f64 * (cost::width(width) + width as f64);
        let (mut extremes, fresh) = (self.extremes.clone(), || self.extremes.clone());
        let jobs = parts.iter_mut();
        for helper in
            threads::split_with(jobs, nanoseconds, cancel, &mut extremes, fresh, sum_part)?
        {
            extremes.iter_mut().zip(&helper).for_each(|(own, other)| own.merge(other));
        }
        let arms = parts.into_iter().filter_map(|(picks, sum)| Some((arm(&picks[0]), sum?)));
        Ok(Sums { arms: arms.collect(), extremes })
    }
}
