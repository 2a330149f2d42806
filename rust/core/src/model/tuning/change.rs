//! Arms and features that come and go, and the data of other copies.

use super::extremes::Extremes;
use super::{ArmData, Posterior, Tuning};
use crate::model::arms::{ArmMatch, MergedArm, Provenance};
use crate::model::footprint::Footprint;
use crate::model::merge::not_a_base;

use crate::{Cancel, Result, limits};

impl Tuning {
    /// Checks that there is memory for a copy of an arm's sums.
    pub fn reserve_arm(&self) -> Result<()> {
        limits::reserve("the new arm", 2 * self.arm_bytes() + 16 * self.arms.len())
    }

    /// Adds an arm at the end: with no data, or with a copy of those of the arm `like`.
    pub fn add_arm(&mut self, like: Option<usize>) {
        let mut copy = like.and_then(|arm| self.arms[arm].clone());
        copy.iter_mut().for_each(|copy| copy.provenance = Provenance::copy(self.count));
        self.arms.push(copy);
    }

    /// Removes an arm. Later refits do without its data.
    pub fn remove_arm(&mut self, arm: usize) {
        self.arms.remove(arm);
    }

    /// A copy with `count` more features, which all rows so far are taken to have had at 0.
    pub fn grown(&self, count: usize) -> Result<(Self, Posterior)> {
        let dim = self.dim();
        let untrained = Self::new(&self.settings.grown(count)?, 0);
        untrained.reserve(self.arms.iter().flatten().count())?;
        let mut next = Self { row: untrained.row, settings: untrained.settings, ..self.clone() };
        next.arms.iter_mut().flatten().for_each(|arm| arm.moments = arm.moments.grown(count));
        let mut zero = Extremes::default();
        if self.count > 0 {
            zero.insert(0.0);
        }
        next.extremes.resize(dim + count, zero);
        next.scaling.centres = self.scaling.centres.inserted(dim, count, 0.0);
        next.scaling.gains = self.scaling.gains.inserted(dim, count, 0.0);
        let widest = self.variances[..dim].iter().copied().fold(0.0, f64::max);
        next.variances.splice(dim..dim, vec![widest; count]);

        let posterior = next.solve(&Cancel::never())?;
        Ok((next, posterior))
    }

    /// Refuses data whose sums cannot be added exactly.
    pub fn check_mergeable(&self) -> Result<()> {
        self.settings.check_mergeable()
    }

    /// A refit of these data with what `other` has learnt since `base`.
    pub fn merged(
        &self,
        other: &Self,
        base: Option<&Self>,
        arms: &[ArmMatch],
        cancel: &Cancel,
    ) -> Result<(Self, Posterior)> {
        let base_count = base.map_or(0, |base| base.count);
        if base_count > self.count.min(other.count) {
            return Err(not_a_base());
        }
        limits::reserve("the merge", self.bytes() + other.bytes())?;
        let mut next = self.blank(0);
        for (at, places) in arms.iter().enumerate() {
            cancel.check()?;
            let (own, added) = (self.arm(places.own), other.arm(places.other));
            let start = base.and_then(|base| base.arm(places.base));
            let provenances = [own, added, start].map(|arm| arm.map(|arm| arm.provenance));
            let arm = match (places.merged(at, provenances, base_count)?, own, added) {
                (MergedArm::Sum(provenance), Some(own), Some(added)) => {
                    let mut moments = own.moments.clone();
                    moments.merge(&added.moments, 1.0);
                    start.inspect(|start| moments.merge(&start.moments, -1.0));
                    let is_sound = moments.weight > 0.0 && moments.rows > 0.0;
                    Some(
                        is_sound
                            .then_some(ArmData { moments, provenance })
                            .ok_or_else(not_a_base)?,
                    )
                }
                (MergedArm::Added, ..) => added.cloned(),
                _ => own.cloned(),
            };
            next.arms.push(arm.map(Box::new));
        }
        next.extremes.clone_from(&self.extremes);
        next.extremes.iter_mut().zip(&other.extremes).for_each(|(own, other)| own.merge(other));
        next.count = self.count + other.count - base_count;
        next.reserve(0)?;
        let posterior = next.refit(cancel)?;
        cancel.confirm().map(|()| (next, posterior))
    }

    fn arm(&self, arm: Option<usize>) -> Option<&ArmData> {
        self.arms[arm?].as_deref()
    }
}
