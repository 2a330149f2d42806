//! A rule on one shared model: an action is a row of features.

use std::sync::Arc;

use super::batch::{Availability, streams, write_leaders};
use super::per_arm::ArmPolicy;
use super::{Rule, on_success, spread};
use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::kernel::{Rows, threads};
use crate::limits;
use crate::model::{ArmsModel, Draw, Observations, Prior, SharedModel, width_nanoseconds};
use crate::random::{self, Generator};
use crate::search::{Actions, Available, SharedSearch};

/// A policy over rows of features. After any error it is as it was.
///
/// Its state is the rule, the model and the generator. The search holds only caches.
#[derive(Debug)]
pub struct FeaturePolicy {
    rule: Arc<dyn Rule>,
    model: SharedModel,
    generator: Generator,
    search: SharedSearch,
}

impl Clone for FeaturePolicy {
    fn clone(&self) -> Self {
        let (rule, model, generator) =
            (self.rule.clone(), self.model.clone(), self.generator.clone());
        Self { rule, model, generator, search: SharedSearch::default() }
    }
}

impl FeaturePolicy {
    /// An untrained policy.
    pub fn new(rule: impl Rule + 'static, prior: Prior, seed: u64) -> Self {
        Self {
            rule: Arc::new(rule),
            model: SharedModel::new(prior),
            generator: random::seeded(seed),
            search: SharedSearch::default(),
        }
    }

    /// This rule and prior with one model for each of `arms` arms.
    pub fn per_arm(&self, arms: usize, intercept: bool) -> Result<ArmPolicy> {
        if self.model.prior().is_flat() {
            let name = self.rule.name();
            return Err(Error::Unsupported(format!(
                "template must have a prior, and {name} has none"
            )));
        }
        if let count @ 1.. = self.model.tally().count() {
            return Err(Error::must_be(
                "template",
                "untrained",
                format_args!("a count of {count}"),
            ));
        }
        let model = ArmsModel::new(self.model.prior(), arms, intercept)?;
        Ok(ArmPolicy::new(self.rule.clone(), model, self.generator.clone()))
    }

    /// Restarts the generator.
    pub fn reseed(&mut self, seed: u64) {
        self.generator = random::seeded(seed);
    }

    /// What has been learnt.
    #[inline]
    pub fn model(&self) -> &SharedModel {
        &self.model
    }

    /// Roughly the most that a decision among this many actions takes.
    #[inline]
    pub fn nanoseconds(&self, actions: usize) -> f64 {
        (actions as f64 + 8.0) * width_nanoseconds(self.model.dim())
    }

    /// About how long a decision on these actions will take.
    #[inline]
    pub fn decision_nanoseconds(&self, actions: Actions) -> f64 {
        self.search
            .nanoseconds(&self.model, actions)
            .unwrap_or_else(|| self.nanoseconds(actions.rows().len()))
    }

    /// The memory held for the catalogues that this policy has searched.
    pub fn cache_bytes(&self) -> usize {
        self.search.bytes()
    }

    /// The row to play.
    #[inline]
    pub fn select(
        &mut self,
        actions: &Actions,
        available: &Available,
        cancel: &Cancel,
    ) -> Result<usize> {
        let Self { rule, model, generator, search } = self;
        on_success(generator, cancel, |generator| {
            let ranking = (rule.ranking(model.tally(), generator), generator);
            search.best(model, (actions, available), ranking, cancel)
        })
    }

    /// The best `k` rows of one decision, best first.
    pub fn top_k(
        &mut self,
        (actions, available, k): (&Actions, &Available, usize),
        cancel: &Cancel,
    ) -> Result<Vec<i64>> {
        let Self { rule, model, generator, search } = self;
        on_success(generator, cancel, |generator| {
            let ranking = (rule.ranking(model.tally(), generator), generator);
            let leaders = search.top(model, (actions, available, k), ranking, cancel)?;
            Ok(leaders.indices().map(|row| row as i64).collect())
        })
    }

    /// The best `k` rows in each of `decisions` equal sets, which `rows` holds one after another.
    pub fn top_k_batch(
        &mut self,
        (rows, decisions, len): (Rows, usize, usize),
        (available, k): (&Availability, usize),
        cancel: &Cancel,
    ) -> Result<Vec<i64>> {
        rows.check_dim(self.model.dim())?;
        limits::count("the number of rows in each of action_sets", len, limits::MAX_ROWS)?;
        available.check(decisions, len, k)?;
        let mut chosen = limits::zeros("the result", &[decisions, k])?;
        let nanoseconds = 50.0 + self.nanoseconds(len) / 2.0;
        let size = threads::part_size(nanoseconds, 1);
        let Self { rule, model, generator, search } = self;
        on_success(generator, cancel, |generator| {
            let stream = streams(generator);
            let decide = |search: &mut SharedSearch, (part, out): (usize, &mut [i64])| {
                for (decision, out) in (part * size..).zip(out.chunks_mut(k)) {
                    let actions = &Actions::Fresh(rows.in_stack(decision, len));
                    let generator = &mut stream(decision);
                    let ranking = (rule.ranking(model.tally(), generator), generator);
                    available.with((decision, len), |available| {
                        write_leaders(
                            search.top(model, (actions, available, k), ranking, cancel)?,
                            out,
                        );
                        Ok(())
                    })?;
                }
                Ok(())
            };
            let (parts, total) =
                (chosen.chunks_mut(size * k).enumerate(), nanoseconds * decisions as f64);
            threads::split_with(parts, total, cancel, (search, SharedSearch::default), decide)
        })?;
        Ok(chosen)
    }

    /// What one decision would rank each row by.
    pub fn scores(&mut self, rows: &Rows, cancel: &Cancel) -> Result<Vec<f64>> {
        let Self { rule, model, generator, search } = self;
        on_success(generator, cancel, |generator| {
            search.scores(model, rows, (rule.ranking(model.tally(), generator), generator), cancel)
        })
    }

    /// `n` draws of theta, a row each.
    pub fn sample(&mut self, n: usize, cancel: &Cancel) -> Result<Vec<f64>> {
        let (rule, tally, ridge) = (&*self.rule, self.model.tally(), self.model.ridge());
        spread(rule, tally, &mut self.generator.clone())?;
        let mut draws = limits::zeros("the result", &[n, ridge.dim()])?;
        on_success(&mut self.generator, cancel, |generator| {
            let mut draw = Draw::default();
            for (index, out) in draws.chunks_mut(ridge.dim()).enumerate() {
                if index % 32 == 31 {
                    cancel.check()?;
                }
                let spread = spread(rule, tally, generator)?;
                out.copy_from_slice(draw.around(
                    &ridge.estimates()[0],
                    ridge.factor(),
                    spread,
                    generator,
                ));
            }
            Ok(())
        })?;
        Ok(draws)
    }

    /// Learns that one of the rows paid `reward`.
    #[inline]
    pub fn update(&mut self, action: (&Rows, usize), reward: f64, weight: f64) -> Result<()> {
        self.model.update(action, reward, weight)
    }

    /// Learns many observations, as if one by one.
    pub fn update_batch(&mut self, data: Observations, cancel: &Cancel) -> Result<()> {
        self.model.update_batch(data, cancel)
    }
}
