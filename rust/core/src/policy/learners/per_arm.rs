//! A ranking rule on one model for each arm: a context comes in and an arm's number goes out.

use std::sync::Arc;

use rand::RngExt;

use super::linear::Linear;
use crate::format::{Label, stored};
use crate::kernel::{BATCH, Padded, Rows, threads};
use crate::model::{ArmsModel, Draw, Footprint, Observations, Quantity, cost};

use crate::policy::batch::{Availability, Decisions};

use crate::policy::learner::{Example, Examples, Learner, Merge, Work};
use crate::policy::propensity::{Propensities, PropensityOptions};
use crate::policy::rule::Rule;
use crate::search::{
    ArgmaxWorkspace, ArmsCache, BatchedArgmax, Call, ContextBatch, Draws, Offer, PreparedArms,
    Ranking, winning_chances,
};
use crate::{Cancel, Error, Result, limits};

/// A regression for each arm, and a rule that ranks the arms.
pub struct PerArm {
    rule: Arc<dyn Rule>,
    model: ArmsModel,
    cache: ArmsCache,
    contexts: ContextBatch,
}

/// A copy starts with no caches.
impl Clone for PerArm {
    fn clone(&self) -> Self {
        self.with_model(self.model.clone())
    }
}

/// A learner whose caller adds and removes arms.
pub trait NamedArms {
    /// Adds an arm at the end: untrained, or with a copy of what the arm `like` has learnt.
    fn add_arm(&mut self, like: Option<usize>) -> Result<()>;

    /// Removes an arm, and moves the later ones up.
    fn remove_arm(&mut self, arm: usize) -> Result<()>;

    /// Whether each arm's coefficients end in an intercept.
    fn has_intercept(&self) -> bool;
}

impl NamedArms for PerArm {
    fn add_arm(&mut self, like: Option<usize>) -> Result<()> {
        self.model.add_arm(like)
    }

    fn remove_arm(&mut self, arm: usize) -> Result<()> {
        self.model.remove_arm(arm)
    }

    fn has_intercept(&self) -> bool {
        self.model.has_intercept()
    }
}

impl Linear {
    /// Its rule and prior, with an untrained model for each arm.
    pub(crate) fn per_arm(&self, arms: usize, intercept: bool) -> Result<PerArm> {
        let model = ArmsModel::new(self.model.prior(), arms, intercept)?;
        Ok(PerArm::new(self.ranker.rule.clone(), model))
    }
}

/// Checks that the policy which errors call `name` has an intercept exactly if this one does.
pub(super) fn check_same_intercept(name: &str, own: bool, other: bool) -> Result<()> {
    let fault = || Error::Invalid(format!("the intercept of {name} must be this policy's"));
    (own == other).then_some(()).ok_or_else(fault)
}

impl PerArm {
    /// Its key in a file.
    pub const KEY: &str = "per_arm";

    fn new(rule: Arc<dyn Rule>, model: ArmsModel) -> Self {
        Self { rule, model, cache: ArmsCache::default(), contexts: ContextBatch::default() }
    }

    /// The same rule, on another model.
    pub(super) fn with_model(&self, model: ArmsModel) -> Self {
        Self::new(self.rule.clone(), model)
    }

    /// Writes the best arm at each context, with a context in each lane, if that is the quicker way.
    fn argmax_batch(&self, decisions: &Decisions, out: &mut [i64]) -> Option<Result<()>> {
        let (Availability::Same(available), BATCH..) = (decisions.requests.available, out.len())
        else {
            return None;
        };
        let (uniform, ranking) = self.rule.kind(self.model.stats());
        let argmax = BatchedArgmax::new(&self.model, ranking, available)?;
        let each = 10.0 + (self.model.arms() * self.model.coefficients()) as f64 / 40.0;
        let size = threads::part_size(each, BATCH);
        let total = each * out.len() as f64;
        let parts = out.chunks_mut(size).enumerate();
        let job = |work: &mut ArgmaxWorkspace, (part, out): (usize, &mut [i64])| {
            argmax.best(work, &decisions.requests.offers.rows(), part * size, out)?;
            let generator = &mut decisions.generator(part);
            for out in out.iter_mut().filter(|_| uniform > 0.0) {
                if generator.random::<f64>() < uniform {
                    *out = available.random(self.model.arms(), generator) as i64;
                }
            }
            Ok(())
        };
        Some(threads::split(parts, total, decisions.requests.cancel, job))
    }

    /// Fills `width` values for each decision, by a job that takes a batch of contexts at a time.
    fn map_contexts<T: Send>(
        &mut self,
        decisions: &Decisions,
        width: usize,
        out: &mut [T],
        job: impl Fn(&mut ContextBatch, PreparedArms, usize, &mut [T]) -> Result<()> + Sync,
    ) -> Result<()> {
        let rows = decisions.requests.offers.rows();
        let total = self.cost(Work::Score(rows.len())) / 2.0;
        let size = ContextBatch::capacity(&self.model);
        let Self { rule, model, cache, contexts } = self;
        let arms = cache.prepare(model, rule.kind(model.stats()).1, rows.len());
        let parts = out.chunks_mut(size * width).enumerate();
        let fill = |contexts: &mut ContextBatch, (part, out): (usize, &mut [T])| {
            contexts.clear();
            for row in (part * size..).take(out.len() / width) {
                let generator = &mut decisions.generator(row);
                let ranking = rule.ranking(model.stats(), generator);
                contexts.push(model, &rows, row, ranking, generator)?;
            }
            job(contexts, arms, part * size, out)
        };
        let cancel = decisions.requests.cancel;
        threads::split_with(parts, total, cancel, contexts, Default::default, fill).map(drop)
    }
}

/// Brings a cache up to date for the propensities at this many contexts.
fn prepare<'a>(
    rule: &(dyn Rule + 'static),
    model: &'a ArmsModel,
    cache: &'a mut ArmsCache,
    count: usize,
) -> PreparedArms<'a> {
    let (_, ranking) = rule.kind(model.stats());
    let is_screened = !matches!(ranking, Ranking::Sampled(_) | Ranking::Randomised(_));
    cache.prepare(model, ranking, if is_screened { count } else { 0 })
}

/// Adds the chance of each arm.
fn add_propensities(
    rule: &(dyn Rule + 'static),
    arms: PreparedArms,
    contexts: &mut ContextBatch,
    call: &mut Call,
    out: &mut Propensities,
) -> Result<()> {
    let model = arms.model;
    if let Some(spread) = &rule.spreads(model.stats()) {
        return out.add_wins(1.0, |count, on_winner| {
            contexts.win_counts(model, Draws { count, spread }, call, on_winner)
        });
    }
    let (uniform, ranking) = rule.split_uniform(model.stats(), &mut call.generator);
    if let Ranking::Randomised(optimism) = ranking {
        winning_chances(contexts.lines(model, optimism, call)?, |arm, chance| out.add(arm, chance));
        return Ok(());
    }
    contexts.start(model, ranking, call)?;
    contexts.screen(arms);
    out.add_uniform(uniform);
    out.add(contexts.top_k(arms, 0, call.available, 1)?.best(), 1.0 - uniform);
    Ok(())
}

impl Learner for PerArm {
    type Stored<'a> = stored::PerArm<'a>;

    fn key(&self) -> &'static str {
        Self::KEY
    }

    #[inline]
    fn dim(&self) -> usize {
        self.model.dim()
    }

    #[inline]
    fn actions(&self) -> Option<usize> {
        Some(self.model.arms())
    }

    fn count(&self) -> u64 {
        self.model.stats().count()
    }

    fn bytes(&self) -> usize {
        self.model.bytes()
    }

    #[inline]
    fn cost(&self, work: Work) -> f64 {
        let each = cost::scan(self.model.arms(), self.model.coefficients());
        match work {
            Work::Select(_) => each,
            Work::Decide(_, options) => {
                let draws = self.rule.spreads(self.model.stats()).map_or(0, |_| options.samples());
                2.0 * each + 3.0 * (draws * (self.model.arms() + 4)) as f64
            }
            Work::Score(contexts) => contexts as f64 * each,
            Work::Learn(arm) => self.model.pause_cost(arm),
            Work::LearnBatch(examples) => self.model.batch_cost(examples.choices),
            Work::Merge => self.model.arms() as f64 * cost::merge(self.model.coefficients()),
        }
    }

    fn predict(&self, rows: &Rows, quantity: Quantity, cancel: &Cancel) -> Result<Vec<f64>> {
        self.model.evaluate(rows, quantity, cancel)
    }

    fn scores(&mut self, call: &mut Call) -> Result<Vec<f64>> {
        let Self { rule, model, cache, contexts } = self;
        let mut scores = vec![0.0; model.arms()];
        let ranking = rule.ranking(model.stats(), &mut call.generator);
        contexts.start(model, ranking, call)?;
        contexts.scores(cache.prepare(model, ranking, 0), 0, &mut scores);
        Ok(model.prior().to_rewards(scores))
    }

    #[inline]
    fn top_k(&mut self, call: &mut Call, out: &mut [i64]) -> Result<()> {
        let Self { rule, model, cache, contexts } = self;
        let ranking = rule.ranking(model.stats(), &mut call.generator);
        contexts.start(model, ranking, call)?;
        let arms = cache.prepare(model, ranking, 1);
        contexts.screen(arms);
        contexts.write_top(arms, 0, call.available, out)
    }

    fn propensities(&mut self, call: &mut Call, out: &mut Propensities) -> Result<()> {
        let arms = prepare(&*self.rule, &self.model, &mut self.cache, 1);
        add_propensities(&*self.rule, arms, &mut self.contexts, call, out)
    }

    fn top_k_batch(&mut self, decisions: &Decisions, out: &mut [i64]) -> Result<()> {
        let k = decisions.k;
        if k == 1
            && let Some(outcome) = self.argmax_batch(decisions, out)
        {
            return outcome;
        }
        self.map_contexts(decisions, k, out, |contexts, arms, first, out| {
            contexts.screen(arms);
            out.chunks_mut(k).enumerate().try_for_each(|(position, out)| {
                decisions.with_available(first + position, |available| {
                    contexts.write_top(arms, position, available, out)
                })
            })
        })
    }

    fn scores_batch(&mut self, decisions: &Decisions, out: &mut [f64]) -> Result<()> {
        self.map_contexts(decisions, decisions.choices, out, |contexts, arms, _, out| {
            out.chunks_mut(decisions.choices).enumerate().try_for_each(|(position, out)| {
                contexts.scores(arms, position, out);
                decisions.requests.cancel.check()
            })
        })?;
        self.model.prior().family().inspect(|family| family.to_means(out));
        Ok(())
    }

    fn propensities_batch(
        &mut self,
        decisions: &Decisions,
        options: PropensityOptions,
        out: &mut [f64],
    ) -> Result<()> {
        let rows = decisions.requests.offers.rows();
        // Checked here, so that an error has the row's own number.
        rows.check_all(decisions.requests.cancel)?;
        let each = self.cost(Work::Decide(&Offer::Indices, options));
        let arms = prepare(&*self.rule, &self.model, &mut self.cache, rows.len());
        let job = |contexts: &mut _, call: &mut Call, out: &mut [f64]| {
            let mut propensities = Propensities::new(options, out.len());
            add_propensities(&*self.rule, arms, contexts, call, &mut propensities)?;
            propensities.write(call.available, out);
            Ok(())
        };
        decisions.split(each, decisions.choices, out, ContextBatch::default, job)
    }

    fn sample(&mut self, count: usize, call: &mut Call) -> Result<Option<Vec<f64>>> {
        let model = &self.model;
        let Some(spread) = self.rule.spreads(model.stats()) else { return Ok(None) };
        let dim = model.coefficients();
        let mut draws = limits::zeros("the result", &[count, model.arms(), dim])?;
        let mut draw = Draw::default();
        let mut theta = Padded::zeros(dim);
        for out in draws.chunks_mut(model.arms() * dim) {
            call.cancel.check()?;
            let spread = spread(&mut call.generator).scaled(model.variance_scale());
            for (arm, out) in out.chunks_mut(dim).enumerate() {
                model.write_theta(arm, &mut theta);
                let factor = model.arm(arm).factor();
                out.copy_from_slice(draw.around(&theta, factor, spread, &mut call.generator));
            }
        }
        Ok(Some(draws))
    }

    fn theta(&self) -> Result<(Vec<usize>, Vec<f64>)> {
        let shape = vec![self.model.arms(), self.model.coefficients()];
        let mut theta = limits::zeros("theta", &shape)?;
        theta
            .chunks_mut(shape[1])
            .enumerate()
            .for_each(|(arm, out)| self.model.write_theta(arm, out));
        Ok((shape, theta))
    }

    #[inline]
    fn learn(&mut self, example: Example) -> Result<()> {
        self.model.update(example.choice, &example.offer.rows(), 0, example.reward, example.weight)
    }

    fn learn_batch(&mut self, examples: &Examples, cancel: &Cancel) -> Result<()> {
        let data = Observations::new(examples.offers.rows(), examples.rewards, examples.weights)?;
        self.model.update_batch(examples.choices, data, cancel)
    }

    fn add_features(&mut self, count: usize) -> Result<()> {
        self.model.add_features(count)?;
        (self.cache, self.contexts) = Default::default();
        Ok(())
    }

    fn check_merge(&self, name: &str, other: &Self) -> Result<()> {
        check_same_intercept(name, self.has_intercept(), other.has_intercept())?;
        self.model.prior().check_mergeable()
    }

    fn merge(&mut self, merge: Merge<Self>, cancel: &Cancel) -> Result<()> {
        let base = merge.base.map(|base| &base.model);
        let model = self.model.merged(&merge.other.model, base, merge.arms, cancel)?;
        *self = self.with_model(model);
        Ok(())
    }

    fn store(&self, labels: Vec<Label>) -> Result<stored::PerArm<'_>> {
        self.model.store(labels)
    }

    fn restore(&mut self, stored: stored::PerArm) -> Result<Vec<Label>> {
        self.model.restore(stored)
    }
}
