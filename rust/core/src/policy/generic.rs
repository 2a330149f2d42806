//! The one body of each verb, for every learner.

use std::any::Any;
use std::sync::Arc;

use bytemuck::Zeroable;
use rand::{Rng, SeedableRng};
use serde::de::IgnoredAny;

use super::any::{AnyPolicy, Names, Player};
use super::arguments::Arguments;
use super::batch::{Availability, Decisions, Requests};
use super::learner::{Example, Examples, Learner, Merge, Played};
use super::lineage::{Lineage, VersionVector};
use super::propensity::{Decision, Propensities, PropensityOptions};
use super::recipe::Recipe;
use crate::format::{self, Label, Reader, Sink, expect, stored};
use crate::search::{Available, Call, Offer, Offers, Request};
use crate::{Cancel, Error, Generator, Result, limits, random};

/// A learner, with what it was made from, its generator and its lineage.
///
/// It is generic, so that a whole round of each learner is compiled as one.
#[derive(Clone)]
pub struct Policy<L> {
    recipe: Arc<Recipe>,
    learner: L,
    generator: Generator,
    /// Whether a seed fixes its draws, and so those of its copies.
    is_seeded: bool,
    lineage: Lineage,
}

impl<L: Learner + Clone> Policy<L> {
    /// An untrained policy, for a constructor that has read all of its arguments.
    pub fn boxed(learner: L, arguments: &mut Arguments) -> Result<Box<dyn AnyPolicy>> {
        Ok(Box::new(Self {
            recipe: arguments.take_recipe(),
            learner,
            generator: random::seeded(arguments.seed.unwrap_or_else(random::fresh_seed)),
            is_seeded: arguments.seed.is_some(),
            lineage: Lineage::new(VersionVector::default(), 0),
        }))
    }

    /// A policy with this recipe and seed, whose untrained learner is made from this one's.
    pub(super) fn map<M: Learner + Clone>(
        &self,
        make: impl FnOnce(&L) -> Result<M>,
    ) -> Result<Policy<M>> {
        let Self { recipe, learner, generator, is_seeded, lineage } = self;
        let mut policy = Policy {
            recipe: recipe.clone(),
            learner: make(learner)?,
            generator: generator.clone(),
            is_seeded: *is_seeded,
            lineage: lineage.clone(),
        };
        policy.branch();
        Ok(policy)
    }

    fn rows(&self) -> VersionVector {
        self.lineage.rows(self.learner.count())
    }

    /// Checks that `k` of the candidates can be chosen, and returns how many there are.
    #[inline(always)]
    fn check(&self, request: Request, k: usize) -> Result<usize> {
        let Request { offer, available, .. } = request;
        let [len, dim] = offer.shape();
        let actions = self.learner.actions();
        let is_right_kind = actions.is_some() == matches!(offer, Offer::Context(_));
        if self.learner.dim() > 0 && !(is_right_kind && dim == self.learner.dim() && len > 0) {
            return Err(wrong_offer(offer, self.learner.dim()));
        }
        let choices = actions.unwrap_or(len);
        available.check(choices, k).map(|()| choices)
    }

    /// Runs `job` on a copy of the generator, which advances only if the job succeeds.
    #[inline(always)]
    fn attempt<T>(
        &mut self,
        request: Request,
        job: impl FnOnce(&mut L, &mut Call) -> Result<T>,
    ) -> Result<T> {
        let mut call = request.call(self.generator.clone());
        let value = job(&mut self.learner, &mut call)?;
        request.cancel.confirm()?;
        self.generator = call.generator;
        Ok(value)
    }

    /// A choice that leaves the learner awaiting no feedback.
    #[inline(always)]
    fn consider(&mut self, request: Request) -> Result<usize> {
        self.check(request, 1)?;
        self.attempt(request, L::best)
    }

    /// Checks a batch, and has `job` fill in `k` values for each decision, or else one a candidate.
    fn batch<T: Zeroable>(
        &mut self,
        requests: Requests,
        k: Option<usize>,
        job: impl FnOnce(&mut L, &Decisions, &mut [T]) -> Result<()>,
    ) -> Result<Vec<T>> {
        let Requests { offers, available, cancel } = requests;
        offers.rows().check_dim(self.learner.dim())?;
        let place = "the number of rows in each of action_sets";
        let choices = self.learner.actions().unwrap_or(offers.height());
        limits::count(place, choices, limits::MAX_ROWS)?;
        available.check(offers.count(), choices, k.unwrap_or(1))?;
        let mut values = limits::zeros("the result", &[offers.count(), k.unwrap_or(choices)])?;
        self.attempt(Request::all(&Offer::Indices, cancel), |learner, call| {
            let seed = call.generator.next_u64();
            job(learner, &Decisions { requests, choices, k: k.unwrap_or(1), seed }, &mut values)
        })?;
        Ok(values)
    }

    /// `policy`, if it can be merged with this one. Errors call it `name`.
    fn peer<'a>(&self, name: &str, policy: &'a dyn AnyPolicy) -> Result<&'a Self> {
        self.recipe.check_same(name, policy.recipe())?;
        let wrong_kind = || Error::Unsupported(format!("{name} must be a policy of the same kind"));
        let peer: &Self = (policy as &dyn Any).downcast_ref().ok_or_else(wrong_kind)?;
        if peer.learner.dim() != self.learner.dim() {
            let place = format_args!("the dim of {name}");
            return Err(Error::must_be(place, self.learner.dim(), peer.learner.dim()));
        }
        self.learner.check_merge(name, &peer.learner).map(|()| peer)
    }
}

#[cold]
fn wrong_offer(offer: &Offer, dim: usize) -> Error {
    let rows = offer.rows();
    let fault = rows.check_dim(dim).and_then(|()| rows.check_not_empty()).err();
    let wrong_kind = || Error::Unsupported("this policy needs another kind of offer".into());
    fault.filter(|_| !matches!(offer, Offer::Indices)).unwrap_or_else(wrong_kind)
}

impl<L: Learner + Clone> AnyPolicy for Policy<L> {
    fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    fn learner(&self) -> &dyn Learner {
        &self.learner
    }

    fn learner_mut(&mut self) -> &mut dyn Learner {
        &mut self.learner
    }

    fn snapshot(&self) -> Result<Box<dyn AnyPolicy>> {
        limits::reserve("a copy of the policy", self.learner.bytes())?;
        Ok(Box::new(self.clone()))
    }

    fn branch(&mut self) {
        self.lineage = Lineage::new(self.rows(), self.learner.count());
        if !self.is_seeded {
            self.reseed(None);
        }
    }

    fn reseed(&mut self, seed: Option<u64>) {
        self.is_seeded = seed.is_some();
        self.generator = random::seeded(seed.unwrap_or_else(random::fresh_seed));
    }

    #[inline(always)]
    fn select(&mut self, request: Request) -> Result<usize> {
        let choice = self.consider(request)?;
        self.learner.played(Played::Last(request.offer, choice));
        Ok(choice)
    }

    fn decide(&mut self, request: Request, options: PropensityOptions) -> Result<Decision> {
        let mut propensities = Propensities::new(options, self.check(request, 1)?);
        let decision = self.attempt(request, |learner, call| {
            learner.propensities(call, &mut propensities)?;
            Ok(propensities.play(call.available, &mut call.generator))
        })?;
        let last = Played::Last(request.offer, decision.choice);
        self.learner.played(if decision.is_uniform { Played::Others(1) } else { last });
        Ok(decision)
    }

    fn probabilities(&mut self, request: Request, options: PropensityOptions) -> Result<Vec<f64>> {
        let mut values = limits::zeros("the result", &[self.check(request, 1)?])?;
        let mut propensities = Propensities::new(options, values.len());
        let call = &mut request.call(self.generator.clone());
        self.learner.propensities(call, &mut propensities)?;
        propensities.write(call.available, &mut values);
        Ok(values)
    }

    fn top_k(&mut self, request: Request, k: usize) -> Result<Vec<i64>> {
        self.check(request, k)?;
        let mut best = limits::zeros("the result", &[k])?;
        self.attempt(request, |learner, call| learner.top_k(call, &mut best))?;
        Ok(best)
    }

    fn scores(&mut self, offer: &Offer, cancel: &Cancel) -> Result<Vec<f64>> {
        offer.rows().check_dim(self.learner.dim())?;
        self.attempt(Request::all(offer, cancel), L::scores)
    }

    fn top_k_batch(&mut self, requests: Requests, k: usize) -> Result<Vec<i64>> {
        let best = self.batch(requests, Some(k), L::top_k_batch)?;
        self.learner.played(Played::Others(requests.offers.count() as u64));
        Ok(best)
    }

    fn probabilities_batch(
        &mut self,
        requests: Requests,
        options: PropensityOptions,
    ) -> Result<Vec<f64>> {
        let generator = self.generator.clone();
        let values = self.batch(requests, None, |learner, decisions, out| {
            learner.propensities_batch(decisions, options, out)
        });
        self.generator = generator;
        values
    }

    fn scores_batch(&mut self, offers: Offers, cancel: &Cancel) -> Result<Vec<f64>> {
        let available = &Availability::Same(Available::All);
        self.batch(Requests { offers, available, cancel }, None, L::scores_batch)
    }

    fn sample(&mut self, count: usize, cancel: &Cancel) -> Result<Vec<f64>> {
        let request = Request::all(&Offer::Indices, cancel);
        let draws = self.attempt(request, |learner, call| learner.sample(count, call))?;
        let class = self.recipe.class;
        draws.ok_or_else(|| {
            Error::Unsupported(format!(
                "sample needs a Thompson sampling policy, and {class} draws no theta"
            ))
        })
    }

    fn update_batch(&mut self, examples: &Examples, cancel: &Cancel) -> Result<()> {
        let count = examples.offers.count();
        limits::length("rewards", examples.rewards.len(), count)?;
        limits::length("weights", examples.weights.map_or(count, <[_]>::len), count)?;
        examples.offers.rows().check_dim(self.learner.dim())?;
        if self.learner.actions().is_some() {
            limits::length("arms", examples.choices.len(), count)?;
        }
        self.learner.learn_batch(examples, cancel)
    }

    fn merge(&mut self, merge: Merge<dyn AnyPolicy>, cancel: &Cancel) -> Result<()> {
        let other = self.peer("other", merge.other)?;
        let base = merge.base.map(|base| self.peer("base", base)).transpose()?;
        let rows = self.rows().merged(other.rows(), base.map(Self::rows))?;
        let base = base.map(|base| &base.learner);
        self.learner.merge(Merge { other: &other.learner, base, arms: merge.arms }, cancel)?;
        self.lineage = Lineage::new(rows, self.learner.count());
        Ok(())
    }

    fn save(&self, names: Names, write: Sink) -> Result<Vec<u8>> {
        let learnt = self.learner.store(names.arms).map_err(|error| match error {
            Error::Invalid(reason) => Error::Invalid(format!(
                "cannot save a model whose numbers have overflowed: {reason}"
            )),
            other => other,
        })?;
        let file = stored::File {
            class: self.recipe.class.to_owned(),
            arguments: self.recipe.store(),
            generator: self.generator.state().into(),
            seeded: self.is_seeded,
            columns: names.columns,
            learnt: [(self.learner.key().to_owned(), learnt)].into(),
            inputs: names.inputs,
            lineage: Some(self.rows().store()),
        };
        format::write(&file, write)
    }

    fn restore(&mut self, file: &stored::File<IgnoredAny>, reader: &Reader) -> Result<Vec<Label>> {
        let stored::Learnt::<L::Stored<'_>> { mut learnt } = reader.parse()?;
        expect(learnt.len() == 1 && learnt.contains_key(self.learner.key()), "what it has learnt")?;
        let labels = self.learner.restore(learnt.pop_first().expect("there is one").1)?;
        let count = self.learner.count();
        let untraced = || VersionVector::untraced(reader.fingerprint(), count);
        let rows = file.lineage.as_ref().map(VersionVector::restore).transpose()?;
        // Version 1 notes a seed only for a feature policy. Any other may have had one, so it goes on.
        self.is_seeded = file.seeded || (rows.is_none() && self.learner.actions().is_some());
        self.generator = Generator::from_seed(file.generator.into_array());
        self.lineage = Lineage::new(rows.unwrap_or_else(untraced), count);
        if !self.is_seeded {
            self.reseed(None);
        }
        Ok(labels)
    }
}

impl<L: Learner + Clone> Player for Policy<L> {
    fn choose(&mut self, offer: &Offer, cancel: &Cancel) -> Result<usize> {
        self.select(Request::all(offer, cancel))
    }

    fn observe(&mut self, offer: &Offer, choice: usize, reward: f64) -> Result<()> {
        self.learner.learn(Example { offer, choice, reward, weight: 1.0 })
    }

    fn suggest(&mut self, offer: &Offer, cancel: &Cancel) -> Result<usize> {
        self.consider(Request::all(offer, cancel))
    }

    fn accept(&mut self, offer: &Offer, choice: usize, reward: f64) -> Result<()> {
        self.learner.played(Played::Last(offer, choice));
        self.observe(offer, choice, reward)
    }
}
