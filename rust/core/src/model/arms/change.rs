//! Arms and features that come and go, and the data of other copies.

use super::{Arm, ArmMatch, ArmsModel, MergedArm, Provenance, check_size};
use crate::kernel::{Padded, WeightedRow, threads};
use crate::model::footprint::Footprint;
use crate::model::reward_stats::ResidualSums;
use crate::model::ridge::{NewFeatures, Ridge};
use crate::model::{cost, merge};
use crate::{Cancel, Error, Result, limits};

impl ArmsModel {
    /// Adds an arm at the end: untrained, or with a copy of what the arm `like` has learnt.
    pub fn add_arm(&mut self, like: Option<usize>) -> Result<()> {
        check_size(self.arms() + 1, self.dim(), self.coefficients())?;
        like.map_or(Ok(()), |arm| self.check_arm(arm))?;
        let history = like.and_then(|arm| self.arms[arm].as_ref()?.history.as_ref());
        let copied = like.map_or(0, |_| self.arm_bytes() + history.map_or(0, |glm| glm.bytes()));
        let is_full = self.arms.len() == self.arms.capacity();
        let regrown = usize::from(is_full) * 2 * size_of_val(&self.arms[..]);
        limits::reserve("the new arm", copied + regrown)?;
        let model = like.and_then(|arm| self.arms[arm].clone());
        let provenance = Provenance::copy(self.stats.count());
        self.arms.push(model.map(|arm| Arm { provenance, ..arm }));
        self.clock += 1;
        self.stamps.push(self.clock);
        Ok(())
    }

    /// Removes an arm, and moves the later ones up. Its rewards stay in the pooled sums.
    pub fn remove_arm(&mut self, arm: usize) -> Result<()> {
        self.check_arm(arm)?;
        if self.arms() == 1 {
            return Err(Error::Invalid(
                "arm must not be the only one left: add another first".into(),
            ));
        }
        self.arms.remove(arm);
        self.stamps.pop();
        self.clock += 1;
        self.stamps[arm..].fill(self.clock);
        Ok(())
    }

    /// Adds `count` features at the end of the context, which all so far are taken to have had at 0.
    pub fn add_features(&mut self, count: usize) -> Result<()> {
        let grown = Self::new(&self.prior.grown(count)?, self.arms(), self.intercept)?;
        let each = |arm: &Arm| {
            let rows = arm.history.as_ref().map(|glm| glm.rewards.len());
            grown.arm_bytes()
                + rows.map_or(0, |rows| grown.arm_bytes() + 16 * rows * grown.coefficients())
        };
        limits::reserve("the new features", self.arms.iter().flatten().map(each).sum())?;
        let new = NewFeatures { at: self.dim(), count, variance: self.prior.variance() };
        let mut arms = std::mem::take(&mut self.arms);
        for Arm { ridge, history, .. } in arms.iter_mut().flatten() {
            if let Some(glm) = history {
                glm.insert(ridge, new, grown.arms());
            }
            *ridge = ridge.inserted(new);
        }
        *self = Self {
            arms,
            stats: self.stats,
            age: self.age,
            variance_scale: self.variance_scale,
            ..grown
        };
        Ok(())
    }

    /// This model with what `other` has learnt since `base`. All three share the prior.
    pub fn merged(
        &self,
        other: &Self,
        base: Option<&Self>,
        arms: &[ArmMatch],
        cancel: &Cancel,
    ) -> Result<Self> {
        limits::reserve("the merge", self.bytes() + other.bytes() + 12 * self.arm_bytes())?;
        let base_count = base.map_or(0, |base| base.stats.count());
        if base_count > self.stats.count().min(other.stats.count()) {
            return Err(merge::not_a_base());
        }
        let mut next = Self::new(&self.prior, arms.len(), self.intercept)?;
        next.stats = self.stats.merged(other.stats, base.map(|base| base.stats));
        let offset = next.stats.offset();
        let mut all_sums = vec![ResidualSums::default(); arms.len()];
        let parts = arms.iter().enumerate().zip(next.arms.iter_mut().zip(&mut all_sums));
        let nanoseconds = arms.len() as f64 * cost::merge(self.coefficients());
        threads::split(
            parts,
            nanoseconds,
            cancel,
            |(): &mut (), ((at, places), (out, residual_sums))| {
                let own = self.shifted(places.own, offset);
                let added = other.shifted(places.other, offset);
                let start = base.and_then(|base| base.shifted(places.base, offset));
                let provenances = [&own, &added, &start].map(|arm| Some(arm.as_ref()?.provenance));
                *out = match (places.merged(at, provenances, base_count)?, own, added) {
                    (MergedArm::Sum(provenance), Some(own), Some(added)) => {
                        let start = start.as_ref().map_or(&self.untrained, |start| &start.ridge);
                        let ridge = sum(own.ridge, &added.ridge, start, residual_sums, cancel)?;
                        Some(Arm { ridge, provenance, ..own })
                    }
                    (MergedArm::Added, _, added) => added,
                    (_, own, _) => own,
                };
                Ok(())
            },
        )?;
        all_sums
            .into_iter()
            .for_each(|residual_sums| next.stats.residual_sums.merge(residual_sums, 1.0));
        cancel.confirm()?;
        Ok(next)
    }

    /// A copy of a trained arm, as if its rewards had been measured from another offset.
    fn shifted(&self, arm: Option<usize>, offset: f64) -> Option<Arm> {
        let mut arm = self.arms[arm?].clone()?;
        arm.shift(self.stats.offset() - offset);
        Some(arm)
    }
}

/// `own` with what `added` has learnt since `start`.
fn sum(
    mut own: Ridge<2>,
    added: &Ridge<2>,
    start: &Ridge<2>,
    residual_sums: &mut ResidualSums,
    cancel: &Cancel,
) -> Result<Ridge<2>> {
    if !(own.may_follow(start) && added.may_follow(start)) {
        return Err(merge::not_a_base());
    }
    let mut gain = Padded::zeros(own.dim());
    for (source, sign) in
        [(added, 1.0), (start, -1.0)].into_iter().filter(|_| added.count > start.count)
    {
        source.each_row(cancel, |row, weight, targets| {
            let row = WeightedRow { x: row, weight: sign * weight };
            own.absorb(row, targets, &mut gain, residual_sums);
        })?;
    }
    own.count += added.count - start.count;
    own.check_sound().map(|()| own)
}
