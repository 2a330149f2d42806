//! Per-arm decisions with their propensities.

use super::ArmPolicy;
use crate::cancel::Cancel;
use crate::error::Result;
use crate::kernel::{Rows, threads};
use crate::limits;
use crate::model::ArmsModel;
use crate::policy::batch::{Availability, streams};
use crate::policy::chances::{Chances, Decision, Logging};
use crate::policy::{Rule, spreads};
use crate::random::Generator;
use crate::search::{ArmsSearch, Available, Slate};

impl ArmPolicy {
    /// Roughly the most that this many logged decisions take.
    #[inline]
    pub fn logging_nanoseconds(&self, contexts: usize, logging: Logging) -> f64 {
        let draws = spreads(&*self.rule, self.model.tally()).map_or(0, |_| logging.samples());
        2.0 * self.nanoseconds(contexts)
            + 3.0 * (draws * (self.model.arms() + 4)) as f64 * contexts as f64
    }

    /// The arm to play, and the chance that it had.
    pub fn decide(
        &mut self,
        (context, available): (Rows, &Available),
        logging: Logging,
        cancel: &Cancel,
    ) -> Result<Decision> {
        let mut generator = self.generator.clone();
        let chances = self.chances((context, available), logging, (&mut generator, cancel))?;
        let decision = chances.play((available, self.model.arms()), &mut generator);
        cancel.confirm()?;
        self.generator = generator;
        Ok(decision)
    }

    /// The chance of each arm in the next [`decide`](Self::decide).
    pub fn probabilities(
        &mut self,
        (context, available): (Rows, &Available),
        logging: Logging,
        cancel: &Cancel,
    ) -> Result<Vec<f64>> {
        let mut values = vec![0.0; self.model.arms()];
        self.chances((context, available), logging, (&mut self.generator.clone(), cancel))?
            .write(available, &mut values);
        Ok(values)
    }

    fn chances(
        &mut self,
        (context, available): (Rows, &Available),
        logging: Logging,
        (generator, cancel): (&mut Generator, &Cancel),
    ) -> Result<Chances> {
        self.prepare_chances(1);
        let state = (&*self.rule, &self.search, &self.model);
        chances((&mut self.slate, state), ((&context, 0), available), logging, (generator, cancel))
    }

    fn prepare_chances(&mut self, contexts: usize) {
        if spreads(&*self.rule, self.model.tally()).is_none() {
            let (_, ranking) = self.rule.odds(self.model.tally(), &mut self.generator.clone());
            self.search.prepare(&self.model, ranking, contexts);
        }
    }

    /// The chance of each arm at each context, a row to a context.
    pub fn probabilities_batch(
        &mut self,
        (contexts, available): (&Rows, &Availability),
        logging: Logging,
        cancel: &Cancel,
    ) -> Result<Vec<f64>> {
        let arms = self.model.arms();
        contexts.check_dim(self.model.dim())?;
        available.check(contexts.len(), arms, 1)?;
        let mut values = limits::zeros("the result", &[contexts.len(), arms])?;
        self.prepare_chances(contexts.len());
        let (stream, each) =
            (streams(&mut self.generator.clone()), self.logging_nanoseconds(1, logging));
        let (size, state) = (threads::part_size(each, 1), (&*self.rule, &self.search, &self.model));
        let (parts, total) =
            (values.chunks_mut(size * arms).enumerate(), each * contexts.len() as f64);
        threads::split(parts, total, cancel, |slate: &mut Slate, (part, out)| {
            (part * size..).zip(out.chunks_mut(arms)).try_for_each(|(row, out)| {
                available.with((row, arms), |available| {
                    let offer = ((contexts, row), available);
                    chances((slate, state), offer, logging, (&mut stream(row), cancel))?
                        .write(available, out);
                    Ok(())
                })
            })
        })?;
        Ok(values)
    }
}

/// The chances of a decision at one of some contexts, for a search that has been prepared.
fn chances(
    (slate, (rule, search, model)): (&mut Slate, (&dyn Rule, &ArmsSearch, &ArmsModel)),
    (context, available): ((&Rows, usize), &Available),
    logging: Logging,
    (generator, cancel): (&mut Generator, &Cancel),
) -> Result<Chances> {
    let mut chances = Chances::new(logging);
    if let Some(spreads) = spreads(rule, model.tally()) {
        chances.add_poll((1.0, model.arms()), |samples, vote| {
            slate.poll((model, context, available), (samples, spreads), (generator, cancel), vote)
        })?;
        return Ok(chances);
    }
    let (uniform, ranking) = rule.odds(model.tally(), generator);
    slate.clear();
    slate.push(model, context, (ranking, generator))?;
    slate.screen(search, model);
    chances.add_uniform(uniform);
    chances.add(slate.top((search, model), 0, (available, 1))?.best(), 1.0 - uniform);
    Ok(chances)
}
