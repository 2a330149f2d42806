//! A ranking rule on one shared model: an action is a row of features.

use std::sync::Arc;

use super::ranker::Ranker;
use crate::format::{Label, expect, stored};
use crate::kernel::Rows;
use crate::model::{Draw, Footprint, Observations, Prior, Quantity, Ridge, SharedModel, cost};
use crate::policy::batch::Decisions;
use crate::policy::learner::{Example, Examples, Learner, Merge, Work};
use crate::policy::propensity::Propensities;
use crate::policy::rule::Rule;
use crate::search::{self, Call};
use crate::{Cancel, Result, limits};

/// One regression for all actions, and a rule that ranks them.
#[derive(Clone)]
pub struct Linear {
    pub(crate) model: SharedModel,
    pub(super) ranker: Ranker,
}

impl Linear {
    /// With no data.
    pub fn new(rule: impl Rule + 'static, prior: Prior) -> Result<Self> {
        limits::reserve("the model", 2 * Ridge::<1>::bytes(prior.dim()))?;
        Ok(Self { model: SharedModel::new(prior), ranker: Ranker::new(Arc::new(rule)) })
    }

    /// The memory held for the catalogues that it has searched.
    pub fn cache_bytes(&self) -> usize {
        self.ranker.search.bytes()
    }

    /// Roughly the nanoseconds of each decision in a batch.
    pub(super) fn batch_cost(&self, decisions: &Decisions) -> f64 {
        50.0 + cost::scan(decisions.choices, self.dim()) / 2.0
    }

    /// Checks an observation, and holds its row ready to be learnt.
    #[inline(always)]
    pub(super) fn stage(&mut self, example: Example) -> Result<()> {
        self.model.stage(&example.offer.rows(), example.choice, example.reward, example.weight)?;
        self.model.reserve(1)
    }
}

impl Learner for Linear {
    type Stored<'a> = stored::Shared<'a>;

    fn key(&self) -> &'static str {
        "shared"
    }

    #[inline]
    fn dim(&self) -> usize {
        self.model.dim()
    }

    #[inline]
    fn actions(&self) -> Option<usize> {
        None
    }

    fn count(&self) -> u64 {
        self.model.stats().count()
    }

    fn bytes(&self) -> usize {
        self.model.bytes()
    }

    #[inline]
    fn cost(&self, work: Work) -> f64 {
        let dim = self.dim();
        match work {
            Work::Select(offer) => self.ranker.search.cost(offer, self.model.version()),
            Work::Decide(offer, options) => {
                let draws =
                    self.ranker.rule.spreads(self.model.stats()).map_or(0, |_| options.samples());
                let each = (dim * (offer.shape()[0] + 8 * dim + 200)) as f64 / 50.0;
                self.ranker.search.cost(offer, self.model.version()) + draws as f64 * each
            }
            Work::Score(rows) => cost::scan(rows, dim),
            Work::Learn(_) => self.model.pause_cost(),
            Work::LearnBatch(examples) => {
                let rows = examples.offers.count();
                4.0 * cost::scan(rows, dim) + self.model.pause_cost() * rows as f64
            }
            Work::Merge => cost::merge(dim),
        }
    }

    fn predict(&self, rows: &Rows, quantity: Quantity, cancel: &Cancel) -> Result<Vec<f64>> {
        search::evaluate(&self.model, rows, quantity, cancel)
    }

    fn scores(&mut self, call: &mut Call) -> Result<Vec<f64>> {
        let scores = self.ranker.scores(&self.model, call)?;
        Ok(self.model.prior().to_rewards(scores))
    }

    #[inline(always)]
    fn best(&mut self, call: &mut Call) -> Result<usize> {
        self.ranker.best(&self.model, call)
    }

    fn top_k(&mut self, call: &mut Call, out: &mut [i64]) -> Result<()> {
        self.ranker.top_k(&self.model, call, out)
    }

    fn propensities(&mut self, call: &mut Call, out: &mut Propensities) -> Result<()> {
        self.ranker.add_propensities(&self.model, 1.0, call, out)
    }

    fn top_k_batch(&mut self, decisions: &Decisions, out: &mut [i64]) -> Result<()> {
        let fresh = || self.ranker.clone();
        decisions.split(self.batch_cost(decisions), decisions.k, out, fresh, |ranker, call, out| {
            ranker.top_k(&self.model, call, out)
        })
    }

    fn sample(&mut self, count: usize, call: &mut Call) -> Result<Option<Vec<f64>>> {
        let Some(spread) = self.ranker.rule.spreads(self.model.stats()) else { return Ok(None) };
        let ridge = self.model.ridge();
        let mut draws = limits::zeros("the result", &[count, ridge.dim()])?;
        let mut draw = Draw::default();
        for (index, out) in draws.chunks_mut(ridge.dim()).enumerate() {
            if index % 32 == 31 {
                call.cancel.check()?;
            }
            let spread = spread(&mut call.generator);
            let theta = &ridge.estimates()[0];
            out.copy_from_slice(draw.around(theta, ridge.factor(), spread, &mut call.generator));
        }
        Ok(Some(draws))
    }

    fn theta(&self) -> Result<(Vec<usize>, Vec<f64>)> {
        Ok((vec![self.dim()], self.model.theta().to_vec()))
    }

    #[inline(always)]
    fn learn(&mut self, example: Example) -> Result<()> {
        self.stage(example)?;
        if example.weight > 0.0 {
            self.model.learn_staged(example.reward, example.weight);
        }
        Ok(())
    }

    fn learn_batch(&mut self, examples: &Examples, cancel: &Cancel) -> Result<()> {
        let data = Observations::new(examples.offers.rows(), examples.rewards, examples.weights)?;
        self.model.update_batch(data, cancel)
    }

    fn add_features(&mut self, count: usize) -> Result<()> {
        self.model.add_features(count)?;
        // The caches are sized by the features.
        self.ranker = self.ranker.clone();
        Ok(())
    }

    fn check_merge(&self, _: &str, _: &Self) -> Result<()> {
        self.model.prior().check_mergeable()
    }

    fn merge(&mut self, merge: Merge<Self>, cancel: &Cancel) -> Result<()> {
        self.model.merge(&merge.other.model, merge.base.map(|base| &base.model), cancel)
    }

    fn store(&self, _: Vec<Label>) -> Result<stored::Shared<'_>> {
        Ok(stored::Shared { model: self.model.store()?, backlog: None, schedule: None })
    }

    fn restore(&mut self, stored: stored::Shared) -> Result<Vec<Label>> {
        expect(stored.backlog.is_none() && stored.schedule.is_none(), "the rule's state")?;
        self.model.restore(stored.model).map(|()| Vec::new())
    }
}
