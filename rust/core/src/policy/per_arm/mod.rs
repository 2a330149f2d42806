//! A rule on one model for each arm: a context comes in and an arm's number goes out.

mod logging;

use std::sync::Arc;

use rand::RngExt;

use super::batch::{Availability, streams, write_leaders};
use super::identity::Identity;
use super::lineage::{Lineage, VersionVector};
use super::recipe::Recipe;
use super::{Rule, draws_nothing, on_success, spreads};
use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::kernel::{BATCH, Padded, Rows, threads};
use crate::limits;
use crate::model::{ArmMatch, ArmsModel, Draw, Footprint, Observations, merge, width_nanoseconds};
use crate::random::Generator;
use crate::search::{Across, AcrossWork, ArmsSearch, Available, Leaders, Slate};

/// A policy over numbered arms. After any error it is as it was.
///
/// Its state is the rule, the model and the generator. The search holds only caches.
#[derive(Debug)]
pub struct ArmPolicy {
    /// The template's.
    recipe: Arc<Recipe>,
    rule: Arc<dyn Rule>,
    pub(crate) model: ArmsModel,
    pub(crate) generator: Generator,
    pub(crate) identity: Identity,
    search: ArmsSearch,
    slate: Slate,
}

impl Clone for ArmPolicy {
    fn clone(&self) -> Self {
        self.with_model(self.model.clone())
    }
}

impl Footprint for ArmPolicy {
    fn bytes(&self) -> usize {
        self.model.bytes()
    }
}

impl ArmPolicy {
    pub(super) fn new(
        (recipe, rule): (Arc<Recipe>, Arc<dyn Rule>),
        model: ArmsModel,
        (identity, generator): (Identity, Generator),
    ) -> Self {
        Self {
            recipe,
            rule,
            model,
            generator,
            identity,
            search: ArmsSearch::default(),
            slate: Slate::default(),
        }
    }

    /// This policy on another model, with no caches.
    fn with_model(&self, model: ArmsModel) -> Self {
        Self::new(
            (self.recipe.clone(), self.rule.clone()),
            model,
            (self.identity.clone(), self.generator.clone()),
        )
    }

    /// What its template was made from.
    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// Restarts the generator, from the operating system if there is no seed.
    pub fn reseed(&mut self, seed: Option<u64>) {
        self.generator = self.identity.reseed(seed);
    }

    /// Becomes a replica of its own, as a copy or a forked child must.
    pub fn branch(&mut self) {
        self.identity.branch(self.count(), &mut self.generator);
    }

    fn rows(&self) -> VersionVector {
        self.identity.lineage.rows(self.count())
    }

    /// The observations learnt.
    pub fn count(&self) -> u64 {
        self.model.tally().count()
    }

    /// What has been learnt.
    #[inline]
    pub fn model(&self) -> &ArmsModel {
        &self.model
    }

    /// Roughly the most that this many decisions take.
    #[inline]
    pub fn nanoseconds(&self, contexts: usize) -> f64 {
        (contexts * (self.model.arms() + 8)) as f64 * width_nanoseconds(self.model.coefficients())
    }

    /// The arm to play.
    #[inline]
    pub fn select(
        &mut self,
        context: Rows,
        available: &Available,
        cancel: &Cancel,
    ) -> Result<usize> {
        Ok(self.top((context, available, 1), cancel)?.best())
    }

    /// The best `k` arms of one decision.
    #[inline]
    pub fn top(
        &mut self,
        (context, available, k): (Rows, &Available, usize),
        cancel: &Cancel,
    ) -> Result<&mut Leaders> {
        let Self { rule, model, generator, search, slate, .. } = self;
        on_success(generator, cancel, |generator| {
            let ranking = rule.ranking(model.tally(), generator);
            slate.clear();
            slate.push(model, (&context, 0), (ranking, generator))?;
            search.prepare(model, ranking, 1);
            slate.screen(search, model);
            slate.top((search, model), 0, (available, k))
        })
    }

    /// The best `k` arms at each context, best first.
    pub fn top_k_batch(
        &mut self,
        contexts: &Rows,
        (available, k): (&Availability, usize),
        cancel: &Cancel,
    ) -> Result<Vec<i64>> {
        let arms = self.model.arms();
        available.check(contexts.len(), arms, k)?;
        if let (Availability::Same(available), 1, BATCH..) = (available, k, contexts.len())
            && let (uniform, ranking) =
                self.rule.odds(self.model.tally(), &mut self.generator.clone())
            && let Some(across) = Across::new(&self.model, ranking, available)
        {
            let mut chosen = limits::zeros("the result", &[contexts.len()])?;
            let each = 10.0 + (arms * self.model.coefficients()) as f64 / 40.0;
            let (size, total) = (threads::part_size(each, BATCH), each * contexts.len() as f64);
            on_success(&mut self.generator, cancel, |generator| {
                let (stream, parts) = (streams(generator), chosen.chunks_mut(size).enumerate());
                threads::split(parts, total, cancel, |work: &mut AcrossWork, (part, out)| {
                    across.best(work, (contexts, part * size), out)?;
                    let generator = &mut stream(part);
                    for out in out.iter_mut().filter(|_| uniform > 0.0) {
                        if generator.random::<f64>() < uniform {
                            *out = available.random(arms, generator) as i64;
                        }
                    }
                    Ok(())
                })
            })?;
            return Ok(chosen);
        }
        self.map_contexts(contexts, k, cancel, |slate, (search, model), first, out| {
            slate.screen(search, model);
            for (position, out) in out.chunks_mut(k).enumerate() {
                available.with((first + position, arms), |available| {
                    write_leaders(slate.top((search, model), position, (available, k))?, out);
                    Ok(())
                })?;
            }
            Ok(())
        })
    }

    /// What one decision would rank each arm by.
    pub fn scores(&mut self, context: Rows, cancel: &Cancel) -> Result<Vec<f64>> {
        let Self { rule, model, generator, search, slate, .. } = self;
        let mut scores = vec![0.0; model.arms()];
        on_success(generator, cancel, |generator| {
            let ranking = rule.ranking(model.tally(), generator);
            search.prepare(model, ranking, 0);
            slate.clear();
            slate.push(model, (&context, 0), (ranking, generator))
        })?;
        slate.scores((search, model), 0, &mut scores);
        Ok(model.prior().to_rewards(scores))
    }

    /// What a batch of decisions would rank each arm by, a row to a context.
    pub fn scores_batch(&mut self, contexts: &Rows, cancel: &Cancel) -> Result<Vec<f64>> {
        let arms = self.model.arms();
        let scores = self.map_contexts(contexts, arms, cancel, |slate, state, _, out| {
            out.chunks_mut(arms).enumerate().try_for_each(|(position, out)| {
                slate.scores(state, position, out);
                cancel.check()
            })
        })?;
        Ok(self.model.prior().to_rewards(scores))
    }

    /// `width` values for each context, from a job that takes a slate of contexts at a time.
    fn map_contexts<T: bytemuck::Zeroable + Send>(
        &mut self,
        contexts: &Rows,
        width: usize,
        cancel: &Cancel,
        job: impl Fn(&mut Slate, (&ArmsSearch, &ArmsModel), usize, &mut [T]) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        contexts.check_dim(self.model.dim())?;
        let mut values = limits::zeros("the result", &[contexts.len(), width])?;
        let (nanoseconds, size) =
            (self.nanoseconds(contexts.len()) / 2.0, Slate::capacity(&self.model));
        let Self { rule, model, generator, search, slate, .. } = self;
        search.prepare(model, rule.ranking(model.tally(), &mut generator.clone()), contexts.len());
        on_success(generator, cancel, |generator| {
            let (stream, parts) = (streams(generator), values.chunks_mut(size * width).enumerate());
            threads::split_with(
                parts,
                nanoseconds,
                cancel,
                (slate, Slate::default),
                |slate, (part, out)| {
                    slate.clear();
                    for row in (part * size..).take(out.len() / width) {
                        let generator = &mut stream(row);
                        let ranking = rule.ranking(model.tally(), generator);
                        slate.push(model, (contexts, row), (ranking, generator))?;
                    }
                    job(slate, (search, model), part * size, out)
                },
            )
        })?;
        Ok(values)
    }

    /// `n` draws of every arm's theta, with shape `(n, arms, coefficients)`.
    pub fn sample(&mut self, n: usize, cancel: &Cancel) -> Result<Vec<f64>> {
        let (rule, model, dim) = (&*self.rule, &self.model, self.model.coefficients());
        let spread =
            spreads(rule, model.tally()).ok_or_else(|| draws_nothing(self.recipe.class))?;
        let mut draws = limits::zeros("the result", &[n, model.arms(), dim])?;
        on_success(&mut self.generator, cancel, |generator| {
            let (mut draw, mut theta) = (Draw::default(), Padded::zeros(dim));
            for out in draws.chunks_mut(model.arms() * dim) {
                cancel.check()?;
                let spread = spread(generator).inflated(model.inflation());
                for (arm, out) in out.chunks_mut(dim).enumerate() {
                    model.write_theta(arm, &mut theta);
                    out.copy_from_slice(draw.around(
                        &theta,
                        model.arm(arm).factor(),
                        spread,
                        generator,
                    ));
                }
            }
            Ok(())
        })?;
        Ok(draws)
    }

    /// Learns one observation.
    #[inline]
    pub fn update(&mut self, arm: usize, context: Rows, reward: f64, weight: f64) -> Result<()> {
        self.model.update(arm, (&context, 0), reward, weight)
    }

    /// Learns many observations, as if one by one.
    pub fn update_batch(
        &mut self,
        arms: &[u32],
        data: Observations,
        cancel: &Cancel,
    ) -> Result<()> {
        self.model.update_batch(arms, data, cancel)
    }

    /// Adds an arm at the end: untrained, or with a copy of what the arm `like` has learnt.
    pub fn add_arm(&mut self, like: Option<usize>) -> Result<()> {
        self.model.add_arm(like)
    }

    /// Removes an arm, and moves the later ones up.
    pub fn remove_arm(&mut self, arm: usize) -> Result<()> {
        self.model.remove_arm(arm)
    }

    /// Adds `count` features at the end of the context.
    pub fn add_features(&mut self, count: usize) -> Result<()> {
        self.model.add_features(count)?;
        (self.search, self.slate) = Default::default();
        Ok(())
    }

    /// Adds what `other` has learnt since `base`. See [`ArmsModel::merged`].
    pub fn merge(
        &mut self,
        (other, base): (&Self, Option<&Self>),
        arms: &[ArmMatch],
        cancel: &Cancel,
    ) -> Result<()> {
        for (name, policy) in [("other", other)].into_iter().chain(base.map(|base| ("base", base)))
        {
            self.recipe.check_same(name, &policy.recipe)?;
            merge::check_dim(name, policy.model.dim(), self.model.dim())?;
            if policy.model.has_intercept() != self.model.has_intercept() {
                return Err(Error::Invalid(format!(
                    "the intercept of {name} must be this policy's"
                )));
            }
        }
        merge::check_exact(self.model.prior())?;
        let rows = self.rows().merged(other.rows(), base.map(Self::rows))?;
        let models = (&other.model, base.map(|base| &base.model));
        *self = self.with_model(self.model.merged(models, arms, cancel)?);
        self.identity.lineage = Lineage::new(rows, self.count());
        Ok(())
    }
}
