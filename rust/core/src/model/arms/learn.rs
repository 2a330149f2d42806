//! How the arms learn, and forget.

use super::{Arm, ArmsModel};
use crate::kernel::{RowSelection, Rows, WeightedRow, threads};
use crate::model::batch::Design;
use crate::model::forgetting::TopUp;
use crate::model::glm::Glm;
use crate::model::observations::{Observations, check_one};
use crate::model::reward_stats::ResidualSums;
use crate::model::{batch, cost, forgetting, glm};
use crate::{Cancel, Result, limits};

impl ArmsModel {
    #[inline]
    fn forgets(&self) -> bool {
        self.prior.discount() < 1.0
    }

    /// The age after this many updates. A renewal takes a top-up for each coefficient of each arm,
    /// and comes as often as one top-up an update pays for, or as the ridge needs if that is sooner.
    #[inline]
    fn age_after(&self, steps: u64) -> u64 {
        let period = self.longest_period.min((self.arms() * self.coefficients()) as u64);
        match steps.checked_sub(period.saturating_sub(self.age).max(1)) {
            Some(rest) => rest % period,
            None => self.age + steps,
        }
    }

    /// Roughly the nanoseconds that this many updates will spend on renewing the arms.
    #[inline]
    fn renewal_cost(&self, steps: usize) -> f64 {
        if !self.forgets() || self.age_after(steps as u64) == self.age + steps as u64 {
            return 0.0;
        }
        (self.arms() * self.coefficients()) as f64 * cost::update(self.coefficients())
    }

    /// Roughly the nanoseconds for which an arm's next update will pause, to refit or to renew.
    #[inline]
    pub fn pause_cost(&self, arm: usize) -> f64 {
        match &self.arms[arm] {
            Some(Arm { ridge, history: Some(glm), .. }) => glm.refit_cost(ridge),
            _ => self.renewal_cost(1),
        }
    }

    /// Roughly the nanoseconds that a batch with these arms will take.
    #[inline]
    pub fn batch_cost(&self, arms: &[i64]) -> f64 {
        let pauses = match self.prior.family() {
            Some(_) => {
                arms.iter().take(1000).map(|&arm| 100.0 + self.pause_cost(arm as usize)).sum()
            }
            None => self.renewal_cost(arms.len()),
        };
        (10.0 + 4.0 * cost::width(self.dim())) * arms.len() as f64 + pauses
    }

    /// Roughly the memory that an arm needs to learn this many rows, one by one.
    #[inline]
    fn growth_bytes(&self, arm: usize, rows: usize) -> usize {
        match (&self.arms[arm], self.prior.family()) {
            (Some(Arm { ridge, history: Some(glm), .. }), _) => glm.growth_bytes(ridge, rows),
            (Some(_), _) => 0,
            (None, None) => self.arm_bytes(),
            (None, Some(_)) => 2 * self.arm_bytes() + glm::history_bytes(self.coefficients(), rows),
        }
    }

    /// Learns one observation, in O(d²).
    #[inline]
    pub fn update(
        &mut self,
        arm: usize,
        contexts: &Rows,
        row: usize,
        reward: f64,
        weight: f64,
    ) -> Result<()> {
        self.check_arm(arm)?;
        limits::reserve("the arm's model", self.growth_bytes(arm, 1))?;
        self.learn(arm, contexts, row, reward, weight)
    }

    /// The same for an arm that exists, once the memory is known to be there.
    #[inline]
    fn learn(
        &mut self,
        arm: usize,
        contexts: &Rows,
        row: usize,
        reward: f64,
        weight: f64,
    ) -> Result<()> {
        contexts.check_dim(self.dim())?;
        contexts.read(row, &mut self.x)?;
        check_one(self.prior.family(), reward, weight)?;
        if weight == 0.0 {
            return Ok(());
        }
        self.clock += 1;
        if self.forgets() {
            self.forget();
        }
        let targets = [self.stats.record(reward, weight), f64::from(self.intercept)];
        let own = self.arms[arm]
            .get_or_insert_with(|| Arm::new(self.untrained.clone(), self.stats.count() - 1));
        if let Some(family) = self.prior.family() {
            let history = own.history.get_or_insert_with(|| {
                Box::new(Glm::new(family, self.untrained.clone(), self.stamps.len()))
            });
            let row = WeightedRow { x: &self.x, weight };
            history.observe(&mut own.ridge, row, reward, &mut self.gain);
        } else {
            let row = WeightedRow { x: &self.x, weight: weight * self.variance_scale };
            let mut residual_sums = ResidualSums::default();
            own.ridge.observe(row, targets, &mut self.gain, &mut residual_sums);
            self.stats.residual_sums.merge(residual_sums, 1.0 / self.variance_scale);
        }
        self.stamps[arm] = self.clock;
        Ok(())
    }

    /// Ages the model by one update.
    #[inline(never)]
    fn forget(&mut self) {
        self.stats.fade(self.prior.discount());
        (self.age, self.variance_scale) =
            (self.age_after(1), self.variance_scale / self.prior.discount());
        if self.age == 0 {
            let decay = 1.0 / std::mem::replace(&mut self.variance_scale, 1.0);
            let shift = self.stats.recentre();
            for (arm, stamp) in self.arms.iter_mut().zip(&mut self.stamps) {
                let Some(arm) = arm else { continue };
                arm.shift(shift);
                let sums = &mut self.stats.residual_sums;
                self.top_up.renew(&mut arm.ridge, &self.prior, decay, sums);
                *stamp = self.clock;
            }
        }
    }

    /// Learns all of the observations or, after an error, none. Row `i` belongs to `arms[i]`.
    pub fn update_batch(
        &mut self,
        arms: &[i64],
        data: Observations,
        cancel: &Cancel,
    ) -> Result<()> {
        arms.iter().map(|&arm| arm as usize).max().map_or(Ok(()), |arm| self.check_arm(arm))?;
        forgetting::in_pieces(self, data, self.prior.discount(), cancel, |model, piece, rows| {
            model.fit(&arms[rows], piece, cancel)
        })
    }

    fn fit(&mut self, arms: &[i64], data: Observations, cancel: &Cancel) -> Result<()> {
        let renews = self.renewal_cost(arms.len()) > 0.0;
        if self.prior.family().is_some() || (data.are_few() && !renews) {
            let order = grouped(arms, self.arms());
            let groups = order.chunk_by(|&a, &b| arms[a as usize] == arms[b as usize]);
            let growth =
                groups.map(|rows| self.growth_bytes(arms[rows[0] as usize] as usize, rows.len()));
            limits::reserve("the batch", growth.sum())?;
            let each = cost::glm_row(self.dim());
            return data.stream(self, self.prior.family(), each, cancel, |model, rows, row| {
                model.learn(arms[row] as usize, rows, row, data.rewards[row], data.weight(row))
            });
        }
        let discount = self.prior.discount();
        let mut stats = data.recorded(self.stats, discount);
        let steps = stats.count() - self.stats.count();
        let age = if self.forgets() { self.age_after(steps) } else { 0 };
        let variance_scale = 1.0 / forgetting::decay(discount, age);
        // All renewals along the way come to one, by what is left of the data up to the last.
        let renewal = (self.forgets() && age < self.age + steps)
            .then(|| forgetting::decay(discount, self.age + steps - age));
        let shift = if renewal.is_some() { stats.recentre() } else { 0.0 };
        let faded =
            self.forgets().then(|| forgetting::faded_weights(&data, discount, variance_scale));
        let faded = Observations { weights: faded.as_deref().or(data.weights), ..data };
        let design = Design { data: faded, intercept: self.intercept, offset: stats.offset() };

        let order = grouped(arms, self.arms());
        let groups = order.chunk_by(|&a, &b| arms[a as usize] == arms[b as usize]);
        let mut jobs: Vec<_> = groups.map(|rows| (arms[rows[0] as usize] as usize, rows)).collect();
        if renewal.is_some() {
            let played = jobs.clone();
            let is_idle = |arm: &usize| played.binary_search_by_key(arm, |job| job.0).is_err();
            let idle = (0..self.arms()).filter(|&arm| self.arms[arm].is_some()).filter(is_idle);
            jobs.extend(idle.map(|arm| (arm, &[][..])));
        }
        let longest = jobs.iter().map(|job| job.1.len()).max().unwrap_or(0);
        let work = 2 * batch::workspace_bytes(self.coefficients(), longest);
        limits::reserve("the batch", jobs.len() * self.arm_bytes() + work)?;
        let mut fits: Vec<_> =
            jobs.into_iter().map(|job| (job, None, ResidualSums::default())).collect();
        let nanoseconds = self.batch_cost(arms);
        threads::split(
            fits.iter_mut(),
            nanoseconds,
            cancel,
            |top_up: &mut TopUp, ((arm, rows), out, residual_sums)| {
                let untrained = || Arm::new(self.untrained.clone(), self.stats.count());
                let mut own = self.arms[*arm].clone().unwrap_or_else(untrained);
                own.shift(shift);
                let ridge = &mut own.ridge;
                if let (Some(decay), Some(_)) = (renewal, &self.arms[*arm]) {
                    top_up.renew(ridge, &self.prior, decay, residual_sums);
                }
                let count = ridge.count
                    + rows.iter().filter(|&&row| data.weight(row as usize) > 0.0).count() as u64;
                ridge.fit(design, RowSelection::List(rows), residual_sums, cancel)?;
                ridge.count = count;
                *out = (count > 0).then_some(own);
                Ok(())
            },
        )?;
        cancel.confirm()?;
        self.clock += 1;
        for ((arm, _), fitted, residual_sums) in fits {
            (self.arms[arm], self.stamps[arm]) = (fitted, self.clock);
            stats.residual_sums.merge(residual_sums, 1.0 / variance_scale);
        }
        (self.stats, self.age, self.variance_scale) = (stats, age, variance_scale);
        Ok(())
    }
}

/// The row numbers, sorted by arm and then by row.
pub(in crate::model) fn grouped(arms: &[i64], count: usize) -> Vec<u32> {
    let mut order: Vec<_> = (0..arms.len() as u32).collect();
    if arms.len() < count {
        order.sort_by_key(|&row| arms[row as usize]);
        return order;
    }
    let mut next = vec![0; count + 1];
    arms.iter().for_each(|&arm| next[arm as usize + 1] += 1);
    (0..count).for_each(|arm| next[arm + 1] += next[arm]);
    for (row, &arm) in arms.iter().enumerate() {
        order[next[arm as usize]] = row as u32;
        next[arm as usize] += 1;
    }
    order
}
