//! A rule on one model for each arm: a context comes in and an arm's number goes out.

use std::sync::Arc;

use super::batch::{Availability, streams, write_leaders};
use super::{Rule, on_success, spread};
use crate::cancel::Cancel;
use crate::error::Result;
use crate::kernel::{Padded, Rows, threads};
use crate::limits;
use crate::model::{ArmsModel, Draw, Observations, width_nanoseconds};
use crate::random::{self, Generator};
use crate::search::{ArmsSearch, Available, Leaders, Slate};

/// A policy over numbered arms. After any error it is as it was.
///
/// Its state is the rule, the model and the generator. The search holds only caches.
#[derive(Debug)]
pub struct ArmPolicy {
    rule: Arc<dyn Rule>,
    model: ArmsModel,
    generator: Generator,
    search: ArmsSearch,
    slate: Slate,
}

impl Clone for ArmPolicy {
    fn clone(&self) -> Self {
        Self::new(self.rule.clone(), self.model.clone(), self.generator.clone())
    }
}

impl ArmPolicy {
    pub(super) fn new(rule: Arc<dyn Rule>, model: ArmsModel, generator: Generator) -> Self {
        Self { rule, model, generator, search: ArmsSearch::default(), slate: Slate::default() }
    }

    /// Restarts the generator.
    pub fn reseed(&mut self, seed: u64) {
        self.generator = random::seeded(seed);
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
        let Self { rule, model, generator, search, slate } = self;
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
        let Self { rule, model, generator, search, slate } = self;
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
        let Self { rule, model, generator, search, slate } = self;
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
        spread(rule, model.tally(), &mut self.generator.clone())?;
        let mut draws = limits::zeros("the result", &[n, model.arms(), dim])?;
        on_success(&mut self.generator, cancel, |generator| {
            let (mut draw, mut theta) = (Draw::default(), Padded::zeros(dim));
            for out in draws.chunks_mut(model.arms() * dim) {
                cancel.check()?;
                let spread = spread(rule, model.tally(), generator)?;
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
}
