//! Policies as the run loop sees them.

use super::Observation;
use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::model::Footprint;
use crate::policy::{ArmPolicy, FeaturePolicy, IndexPolicy};
use crate::search::Available;

/// Makes a policy for each run.
pub trait Template: Send + Sync {
    /// A policy that shares no state with any other, and whose randomness comes from `seed`.
    fn start(&self, seed: u64) -> Result<Box<dyn Player + '_>>;

    /// Roughly the time that a round takes, beyond what the environment's shape implies.
    fn nanoseconds(&self) -> f64 {
        0.0
    }
}

/// A policy during one run.
pub trait Player {
    /// The choice for this round.
    fn choose(&mut self, seen: &Observation, cancel: &Cancel) -> Result<usize>;

    /// Learns what the last choice paid.
    fn learn(&mut self, seen: &Observation, choice: usize, reward: f64) -> Result<()>;

    /// What [`choose`](Self::choose) would give, in a round that may turn out never to have been.
    fn suggest(&mut self, seen: &Observation, cancel: &Cancel) -> Result<usize> {
        self.choose(seen, cancel)
    }

    /// Makes the last suggestion a choice, and learns what it paid.
    fn accept(&mut self, seen: &Observation, choice: usize, reward: f64) -> Result<()> {
        self.learn(seen, choice, reward)
    }
}

fn needs(what: &str) -> Error {
    Error::Unsupported(format!("this policy needs an environment that shows it {what}"))
}

impl Template for FeaturePolicy {
    fn start(&self, seed: u64) -> Result<Box<dyn Player + '_>> {
        let mut policy = self.try_clone()?;
        policy.reseed(Some(seed));
        Ok(Box::new(policy))
    }
}

impl Player for FeaturePolicy {
    fn choose(&mut self, seen: &Observation, cancel: &Cancel) -> Result<usize> {
        let Observation::Actions(actions) = seen else { return Err(needs("actions")) };
        self.select(actions, &Available::All, cancel)
    }

    fn learn(&mut self, seen: &Observation, choice: usize, reward: f64) -> Result<()> {
        let Observation::Actions(actions) = seen else { return Err(needs("actions")) };
        self.update((&actions.rows(), choice), reward, 1.0)
    }

    fn suggest(&mut self, seen: &Observation, cancel: &Cancel) -> Result<usize> {
        let Observation::Actions(actions) = seen else { return Err(needs("actions")) };
        self.consider(actions, &Available::All, cancel)
    }

    fn accept(&mut self, seen: &Observation, choice: usize, reward: f64) -> Result<()> {
        let Observation::Actions(actions) = seen else { return Err(needs("actions")) };
        self.note_play(actions, choice);
        self.learn(seen, choice, reward)
    }
}

impl Template for IndexPolicy {
    fn start(&self, seed: u64) -> Result<Box<dyn Player + '_>> {
        let mut policy = self.try_clone()?;
        policy.reseed(Some(seed));
        Ok(Box::new(policy))
    }

    fn nanoseconds(&self) -> f64 {
        self.nanoseconds()
    }
}

impl Player for IndexPolicy {
    fn choose(&mut self, _: &Observation, cancel: &Cancel) -> Result<usize> {
        self.select(&Available::All, cancel)
    }

    fn learn(&mut self, _: &Observation, choice: usize, reward: f64) -> Result<()> {
        self.update(choice as i64, reward)
    }
}

/// A per-arm policy whose arms may be in another order than the environment's.
#[derive(Clone, Debug)]
pub struct Labelled {
    policy: ArmPolicy,
    /// The environment's number for each of the policy's arms.
    choices: Vec<usize>,
    last: usize,
}

impl Labelled {
    /// `choices` gives the environment's number for each of the policy's arms.
    pub fn new(policy: ArmPolicy, choices: Vec<usize>) -> Result<Self> {
        crate::limits::length("choices", choices.len(), policy.model().arms())?;
        Ok(Self { policy, choices, last: 0 })
    }
}

impl Template for Labelled {
    fn start(&self, seed: u64) -> Result<Box<dyn Player + '_>> {
        let mut player = Self::new(self.policy.try_clone()?, self.choices.clone())?;
        player.policy.reseed(Some(seed));
        Ok(Box::new(player))
    }
}

impl Player for Labelled {
    fn choose(&mut self, seen: &Observation, cancel: &Cancel) -> Result<usize> {
        let Observation::Context(context) = seen else { return Err(needs("a context")) };
        self.last = self.policy.select(*context, &Available::All, cancel)?;
        Ok(self.choices[self.last])
    }

    fn learn(&mut self, seen: &Observation, _: usize, reward: f64) -> Result<()> {
        let Observation::Context(context) = seen else { return Err(needs("a context")) };
        self.policy.update(self.last, *context, reward, 1.0)
    }
}
