//! Making a policy for each run.

use crate::policy::{AnyPolicy, Player, Work};
use crate::search::Offer;
use crate::{Cancel, Result, limits};

/// Makes a policy for each run.
pub trait Template: Send + Sync {
    /// A policy that shares no state with any other, and whose randomness comes from `seed`.
    fn start(&self, seed: u64) -> Result<Box<dyn Player + '_>>;

    /// Roughly the nanoseconds that a round takes, beyond what the environment's shape implies.
    fn cost(&self) -> f64 {
        0.0
    }
}

impl Template for Box<dyn AnyPolicy> {
    fn start(&self, seed: u64) -> Result<Box<dyn Player + '_>> {
        let mut policy = self.snapshot()?;
        policy.reseed(Some(seed));
        Ok(policy)
    }

    fn cost(&self) -> f64 {
        if self.learner().dim() == 0 {
            self.learner().cost(Work::Select(&Offer::Indices))
        } else {
            0.0
        }
    }
}

/// A per-arm policy whose arms may be in another order than the environment's.
pub struct Relabelled {
    policy: Box<dyn AnyPolicy>,
    choices: Vec<usize>,
}

impl Relabelled {
    /// `choices` gives the environment's number for each of the policy's arms.
    pub fn new(policy: Box<dyn AnyPolicy>, choices: Vec<usize>) -> Result<Self> {
        limits::length("choices", choices.len(), policy.learner().actions().unwrap_or(0))?;
        Ok(Self { policy, choices })
    }
}

impl Template for Relabelled {
    fn start(&self, seed: u64) -> Result<Box<dyn Player + '_>> {
        Ok(Box::new(RelabelledPlayer {
            player: self.policy.start(seed)?,
            choices: &self.choices,
            last: 0,
        }))
    }
}

struct RelabelledPlayer<'a> {
    player: Box<dyn Player + 'a>,
    choices: &'a [usize],
    last: usize,
}

impl Player for RelabelledPlayer<'_> {
    fn choose(&mut self, offer: &Offer, cancel: &Cancel) -> Result<usize> {
        self.last = self.player.choose(offer, cancel)?;
        Ok(self.choices[self.last])
    }

    fn observe(&mut self, offer: &Offer, _: usize, reward: f64) -> Result<()> {
        self.player.observe(offer, self.last, reward)
    }
}
