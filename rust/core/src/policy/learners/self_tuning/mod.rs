//! A linear learner whose units and prior are learnt: raw rows come in, and scaled ones go on.

mod scaled;

use super::linear::Linear;
use super::per_arm::{NamedArms, PerArm, check_same_intercept};
use crate::format::{Label, expect, stored};
use crate::kernel::Rows;
use crate::model::{
    ArmMatch, ArmsModel, Footprint, Observations, Posterior, Prior, Quantity, SharedModel, Tuning,
    Update, cost,
};
use crate::policy::batch::{Decisions, Requests};
use crate::policy::learner::{Example, Examples, Learner, Merge, Work};
use crate::policy::propensity::{Propensities, PropensityOptions};
use crate::policy::rule::Rule;
use crate::search::{Call, Offer};
use crate::{Cancel, Result, limits};
use scaled::{ScaledOffers, scale};

/// A learner with a fixed prior, which a refit can replace.
pub trait Refit: Learner + Clone {
    /// The key under which a file holds its self-tuning form.
    const TUNED_KEY: &str;

    /// One with this rule and that posterior.
    fn with_posterior(&self, posterior: Posterior) -> Result<Self>;

    /// One with this rule, that prior and no data.
    fn with_prior(&self, prior: &Prior) -> Result<Self>;
}

/// Keeps `inner` at the posterior under the prior that the data so far suggest.
pub struct SelfTuning<L> {
    tuning: Tuning,
    /// It sees scaled rows with a final 1, and rewards less their baseline.
    inner: L,
    /// Whether `theta` ends in the intercept. The model has one either way.
    shows_intercept: bool,
    offers: ScaledOffers,
    /// Workspace for one scaled row.
    z: Vec<f64>,
}

/// A copy starts with no caches.
impl<L: Clone> Clone for SelfTuning<L> {
    fn clone(&self) -> Self {
        Self::of(self.tuning.clone(), self.inner.clone(), self.shows_intercept)
    }
}

impl<L> SelfTuning<L> {
    fn of(tuning: Tuning, inner: L, shows_intercept: bool) -> Self {
        let z = vec![0.0; tuning.dim() + 1];
        Self { tuning, inner, shows_intercept, offers: ScaledOffers::default(), z }
    }
}

impl SelfTuning<Linear> {
    /// With no data. Only the dimension and the discount of `settings` are used.
    pub fn new(rule: impl Rule + 'static, settings: &Prior) -> Result<Self> {
        // The constant takes the place of one feature.
        limits::count("dim", settings.dim(), limits::MAX_DIM - 1)?;
        limits::reserve("the model", 24 * settings.dim().pow(2))?;
        let tuning = Tuning::new(settings, 1);
        let inner = Linear::new(rule, tuning.prior())?;
        Ok(Self::of(tuning, inner, false))
    }

    /// The same rule and settings, with a model for each arm.
    pub(crate) fn per_arm(&self, arms: usize, intercept: bool) -> Result<SelfTuning<PerArm>> {
        let inner = self.inner.per_arm(arms, false)?;
        Ok(SelfTuning::of(self.tuning.blank(arms), inner, intercept))
    }
}

impl Refit for Linear {
    const TUNED_KEY: &str = "self_tuning_shared";

    fn with_posterior(&self, posterior: Posterior) -> Result<Self> {
        Ok(Self { model: posterior.into_shared(), ranker: self.ranker.clone() })
    }

    fn with_prior(&self, prior: &Prior) -> Result<Self> {
        Ok(Self { model: SharedModel::new(prior.clone()), ranker: self.ranker.clone() })
    }
}

impl Refit for PerArm {
    const TUNED_KEY: &str = "self_tuning_per_arm";

    fn with_posterior(&self, posterior: Posterior) -> Result<Self> {
        posterior.into_arms().map(|model| self.with_model(model))
    }

    fn with_prior(&self, prior: &Prior) -> Result<Self> {
        ArmsModel::new(prior, 1, false).map(|model| self.with_model(model))
    }
}

impl NamedArms for SelfTuning<PerArm> {
    fn add_arm(&mut self, like: Option<usize>) -> Result<()> {
        self.tuning.reserve_arm()?;
        self.inner.add_arm(like).map(|()| self.tuning.add_arm(like))
    }

    fn remove_arm(&mut self, arm: usize) -> Result<()> {
        self.inner.remove_arm(arm).map(|()| self.tuning.remove_arm(arm))
    }

    fn has_intercept(&self) -> bool {
        self.shows_intercept
    }
}

impl<L: Refit> SelfTuning<L> {
    /// Runs one decision of the inner learner.
    #[inline(always)]
    fn decide<T>(
        &mut self,
        call: &mut Call,
        job: impl FnOnce(&mut L, &mut Call) -> Result<T>,
    ) -> Result<T> {
        let offer = &self.offers.get(&self.tuning, call.offer, call.cancel)?;
        let mut scaled = Call { offer, generator: call.generator.clone(), ..*call };
        let value = job(&mut self.inner, &mut scaled);
        call.generator = scaled.generator;
        value
    }

    /// Runs a batch of them.
    fn decide_each(
        &mut self,
        decisions: &Decisions,
        job: impl FnOnce(&mut L, &Decisions) -> Result<()>,
    ) -> Result<()> {
        let Requests { offers, cancel, .. } = decisions.requests;
        let mut values = Vec::new();
        // Checked as they were given, so that an error has the decision's own number.
        let rows = scale(self.tuning.scaling(), &offers.rows(), &mut values, cancel);
        let rows = rows.map_err(|error| offers.check(cancel).err().unwrap_or(error))?;
        let requests = Requests { offers: offers.with_rows(rows), ..decisions.requests };
        job(&mut self.inner, &Decisions { requests, ..*decisions })
    }

    fn add_baseline(&self, values: &mut [f64]) {
        values.iter_mut().for_each(|value| *value += self.tuning.scaling().baseline());
    }

    /// The coefficients of `(x, 1)`, for each arm in turn.
    fn coefficients(&self) -> Result<(Vec<usize>, Vec<f64>)> {
        let (shape, mut theta) = self.inner.theta()?;
        theta.chunks_mut(self.dim() + 1).for_each(|theta| self.tuning.scaling().unscale(theta));
        Ok((shape, theta))
    }

    fn replace(&mut self, tuning: Tuning, posterior: Posterior) -> Result<()> {
        *self = Self::of(tuning, self.inner.with_posterior(posterior)?, self.shows_intercept);
        Ok(())
    }
}

impl<L: Refit> Learner for SelfTuning<L> {
    type Stored<'a> = stored::SelfTuning<'a, L::Stored<'a>>;

    fn key(&self) -> &'static str {
        L::TUNED_KEY
    }

    #[inline]
    fn dim(&self) -> usize {
        self.tuning.dim()
    }

    #[inline]
    fn actions(&self) -> Option<usize> {
        self.inner.actions()
    }

    fn count(&self) -> u64 {
        self.tuning.count()
    }

    fn bytes(&self) -> usize {
        self.tuning.bytes() + self.inner.bytes()
    }

    #[inline]
    fn cost(&self, work: Work) -> f64 {
        match work {
            Work::Select(offer) => match self.offers.indexed(&self.tuning, offer) {
                Some(indexed) => self.inner.cost(Work::Select(&indexed)),
                None if matches!(offer, Offer::Catalogue(_)) => 16.0 * self.inner.cost(work),
                None => 2.0 * self.inner.cost(work),
            },
            Work::Learn(_) => self.tuning.pause_cost() + 2.0 * cost::update(self.dim()),
            Work::LearnBatch(_) | Work::Merge => self.inner.cost(work) + self.tuning.refit_cost(),
            Work::Decide(..) | Work::Score(_) => 2.0 * self.inner.cost(work),
        }
    }

    fn predict(&self, rows: &Rows, quantity: Quantity, cancel: &Cancel) -> Result<Vec<f64>> {
        rows.check_dim(self.dim())?;
        let mut scaled = Vec::new();
        let scaled = scale(self.tuning.scaling(), rows, &mut scaled, cancel)?;
        let mut values = self.inner.predict(&scaled, quantity, cancel)?;
        if quantity == Quantity::Mean {
            self.add_baseline(&mut values);
        }
        Ok(values)
    }

    fn scores(&mut self, call: &mut Call) -> Result<Vec<f64>> {
        let mut scores = self.decide(call, L::scores)?;
        self.add_baseline(&mut scores);
        Ok(scores)
    }

    #[inline]
    fn best(&mut self, call: &mut Call) -> Result<usize> {
        self.decide(call, L::best)
    }

    fn top_k(&mut self, call: &mut Call, out: &mut [i64]) -> Result<()> {
        self.decide(call, |inner, call| inner.top_k(call, out))
    }

    fn propensities(&mut self, call: &mut Call, out: &mut Propensities) -> Result<()> {
        self.decide(call, |inner, call| inner.propensities(call, out))
    }

    fn top_k_batch(&mut self, decisions: &Decisions, out: &mut [i64]) -> Result<()> {
        self.decide_each(decisions, |inner, decisions| inner.top_k_batch(decisions, out))
    }

    fn scores_batch(&mut self, decisions: &Decisions, out: &mut [f64]) -> Result<()> {
        self.decide_each(decisions, |inner, decisions| inner.scores_batch(decisions, out))?;
        self.add_baseline(out);
        Ok(())
    }

    fn propensities_batch(
        &mut self,
        decisions: &Decisions,
        options: PropensityOptions,
        out: &mut [f64],
    ) -> Result<()> {
        self.decide_each(decisions, |inner, all| inner.propensities_batch(all, options, out))
    }

    fn theta(&self) -> Result<(Vec<usize>, Vec<f64>)> {
        let (mut shape, theta) = self.coefficients()?;
        let shown = self.dim() + usize::from(self.shows_intercept);
        shape.last_mut().into_iter().for_each(|len| *len = shown);
        Ok((shape, theta.chunks(self.dim() + 1).flat_map(|arm| &arm[..shown]).copied().collect()))
    }

    fn offsets(&self) -> Result<Option<Vec<f64>>> {
        let (_, theta) = self.coefficients()?;
        Ok(Some(theta.chunks(self.dim() + 1).map(|arm| arm[self.dim()]).collect()))
    }

    fn tuning(&self) -> Option<&Tuning> {
        Some(&self.tuning)
    }

    #[inline]
    fn learn(&mut self, example: Example) -> Result<()> {
        let (rows, dim) = (example.offer.rows(), self.dim());
        let is_per_arm = self.actions().is_some();
        let (arm, row) = if is_per_arm { (example.choice, 0) } else { (0, example.choice) };
        let rows = if row == 0 { rows } else { rows.slice(row..row + 1) };
        match self.tuning.learn(arm, &rows, example.reward, example.weight, &mut self.z)? {
            Update::Nothing => Ok(()),
            Update::Learn { reward, weight } => {
                let z = Rows::doubles("the scaled row", &self.z, dim + 1);
                let offer = &if is_per_arm { Offer::Context(z) } else { Offer::Rows(z) };
                self.inner.learn(Example { offer, choice: arm, reward, weight })
            }
            Update::Replace(posterior) => {
                self.inner.with_posterior(*posterior).map(|inner| self.inner = inner)
            }
        }
    }

    fn learn_batch(&mut self, examples: &Examples, cancel: &Cancel) -> Result<()> {
        let Examples { offers, choices, rewards, weights } = *examples;
        let data = Observations::new(offers.rows(), rewards, weights)?;
        let arms = self.actions().map(|_| choices);
        let posterior = self.tuning.learn_batch(arms, data, cancel, |batch| {
            let (offers, weights) = (offers.with_rows(batch.rows), Some(batch.weights));
            let examples = Examples { offers, choices, rewards: batch.rewards, weights };
            self.inner.learn_batch(&examples, cancel)
        })?;
        if let Some(posterior) = posterior {
            self.inner = self.inner.with_posterior(posterior)?;
        }
        Ok(())
    }

    fn add_features(&mut self, count: usize) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        self.tuning.prior().grown(count)?;
        let (tuning, posterior) = self.tuning.grown(count)?;
        self.replace(tuning, posterior)
    }

    fn check_merge(&self, name: &str, other: &Self) -> Result<()> {
        check_same_intercept(name, self.shows_intercept, other.shows_intercept)?;
        self.tuning.check_mergeable()
    }

    fn merge(&mut self, merge: Merge<Self>, cancel: &Cancel) -> Result<()> {
        let only = [ArmMatch { own: Some(0), other: Some(0), base: Some(0) }];
        let arms = if self.actions().is_some() { merge.arms } else { &only };
        let base = merge.base.map(|base| &base.tuning);
        let (tuning, posterior) = self.tuning.merged(&merge.other.tuning, base, arms, cancel)?;
        self.replace(tuning, posterior)
    }

    fn store(&self, labels: Vec<Label>) -> Result<Self::Stored<'_>> {
        let scaled = self.inner.store(labels)?;
        let (tuning, intercept) = (self.tuning.store(), self.shows_intercept);
        Ok(stored::SelfTuning { tuning, intercept, scaled })
    }

    fn restore(&mut self, stored: Self::Stored<'_>) -> Result<Vec<Label>> {
        let tuning = self.tuning.restored(stored.tuning)?;
        let mut inner = self.inner.with_prior(&tuning.prior())?;
        let labels = inner.restore(stored.scaled)?;
        let arms = inner.actions();
        expect(inner.dim() == tuning.dim() + 1 && inner.count() == tuning.count(), "scaled")?;
        expect(
            arms.unwrap_or(1) == tuning.arms() && (arms.is_some() || !stored.intercept),
            "arms",
        )?;
        *self = Self::of(tuning, inner, stored.intercept);
        Ok(labels)
    }
}
