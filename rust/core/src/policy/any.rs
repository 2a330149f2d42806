//! A policy of any kind, as the bindings and the run loop hold it.

use std::any::Any;

use serde::de::IgnoredAny;

use super::batch::Requests;
use super::learner::{Examples, Learner, Merge};

use super::propensity::{Decision, PropensityOptions};
use super::recipe::Recipe;
use crate::format::{Input, Label, Reader, Sink, stored};
use crate::search::{Offer, Offers, Request};
use crate::{Cancel, Error, Result};

/// A policy during one run of a simulation. It may be written in another language.
pub trait Player {
    /// The choice for this round.
    fn choose(&mut self, offer: &Offer, cancel: &Cancel) -> Result<usize>;

    /// Learns what the last choice paid.
    fn observe(&mut self, offer: &Offer, choice: usize, reward: f64) -> Result<()>;

    /// What [`choose`](Self::choose) would give, in a round that may turn out never to have been.
    fn suggest(&mut self, offer: &Offer, cancel: &Cancel) -> Result<usize> {
        self.choose(offer, cancel)
    }

    /// Makes the last suggestion a choice, and learns what it paid.
    fn accept(&mut self, offer: &Offer, choice: usize, reward: f64) -> Result<()> {
        self.observe(offer, choice, reward)
    }
}

/// What the caller knows of a policy, and the core does not.
#[derive(Debug, Default)]
pub struct Names {
    /// The features' names, if any has one.
    pub columns: Option<Vec<Option<String>>>,
    /// A label for each arm of a per-arm policy.
    pub arms: Vec<Label>,
    /// The raw columns behind the features, for a per-arm policy that takes those.
    pub inputs: Option<Vec<Input>>,
}

/// Every verb of a [`Policy`](super::Policy), whatever its learner. An error changes nothing.
pub trait AnyPolicy: Player + Any + Send + Sync {
    /// What it was made from.
    fn recipe(&self) -> &Recipe;

    /// What it has learnt.
    fn learner(&self) -> &dyn Learner;

    /// The same, to learn or to grow.
    fn learner_mut(&mut self) -> &mut dyn Learner;

    /// A copy that is still the same replica, unless memory is short.
    fn snapshot(&self) -> Result<Box<dyn AnyPolicy>>;

    /// Becomes a replica of its own, as a user's copy or a forked child must.
    fn branch(&mut self);

    /// Restarts the generator, from the operating system if there is no seed.
    fn reseed(&mut self, seed: Option<u64>);

    /// The candidate to play.
    fn select(&mut self, request: Request) -> Result<usize>;

    /// The candidate to play, and the chance that it had.
    fn decide(&mut self, request: Request, options: PropensityOptions) -> Result<Decision>;

    /// The chance of each candidate in the next [`decide`](Self::decide).
    fn probabilities(&mut self, request: Request, options: PropensityOptions) -> Result<Vec<f64>>;

    /// The best `k` candidates of one decision, best first.
    fn top_k(&mut self, request: Request, k: usize) -> Result<Vec<i64>>;

    /// What one decision would rank each candidate by.
    fn scores(&mut self, offer: &Offer, cancel: &Cancel) -> Result<Vec<f64>>;

    /// [`top_k`](Self::top_k) for each of many decisions.
    fn top_k_batch(&mut self, requests: Requests, k: usize) -> Result<Vec<i64>>;

    /// [`probabilities`](Self::probabilities) for each of many decisions.
    fn probabilities_batch(
        &mut self,
        requests: Requests,
        options: PropensityOptions,
    ) -> Result<Vec<f64>>;

    /// [`scores`](Self::scores) for each of many decisions.
    fn scores_batch(&mut self, offers: Offers, cancel: &Cancel) -> Result<Vec<f64>>;

    /// `count` draws of theta, one after another.
    fn sample(&mut self, count: usize, cancel: &Cancel) -> Result<Vec<f64>>;

    /// Learns many observations, as if one by one.
    fn update_batch(&mut self, examples: &Examples, cancel: &Cancel) -> Result<()>;

    /// Adds what another policy has learnt, if that counts each row once.
    fn merge(&mut self, merge: Merge<dyn AnyPolicy>, cancel: &Cancel) -> Result<()>;

    /// Hands the body of its file to `write`. Returns the header that goes before it.
    fn save(&self, names: Names, write: Sink) -> Result<Vec<u8>>;

    /// Fills in an untrained policy from a file. Returns the labels of its arms.
    fn restore(&mut self, file: &stored::File<IgnoredAny>, reader: &Reader) -> Result<Vec<Label>>;
}

impl dyn AnyPolicy {
    /// The learner, if it is an `L`.
    pub fn downcast<L: Learner>(&mut self) -> Result<&mut L> {
        let learner: &mut dyn Any = self.learner_mut();
        learner
            .downcast_mut()
            .ok_or_else(|| Error::Unsupported("this is another kind of policy".into()))
    }
}
