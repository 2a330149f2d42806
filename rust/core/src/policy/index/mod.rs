//! Policies over fixed, numbered actions.

mod beta_ts;
mod finite_ts;
mod finite_ucb;
mod kl_ucb;
mod three_phase;
mod ucb;

pub use beta_ts::BetaTs;
pub use finite_ts::{FiniteTs, is_bernoulli};
pub use finite_ucb::FiniteUcb;
pub use kl_ucb::KlUcb;
pub use three_phase::ThreePhase;
pub use ucb::Ucb;

use std::any::Any;
use std::fmt::{Debug, Display};

use super::on_success;
use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::limits;
use crate::random::{self, Generator};
use crate::search::{Available, Leaders};

/// A rule over numbered actions, with all that it has learnt.
pub trait IndexRule: Any + Debug + Send + Sync {
    /// A copy.
    fn duplicate(&self) -> Box<dyn IndexRule>;

    /// Each action's estimated mean reward.
    fn means(&self) -> Vec<f64>;

    /// Offers the available actions with their scores, or at least those that could lead.
    fn rank(
        &mut self,
        available: &Available,
        generator: &mut Generator,
        leaders: &mut Leaders,
    ) -> Result<()>;

    /// Checks a reward that is finite.
    fn check(&self, _place: &dyn Display, _reward: f64) -> Result<()> {
        Ok(())
    }

    /// Learns a checked observation or, after an error, nothing.
    fn learn(&mut self, action: usize, reward: f64) -> Result<()>;

    /// Roughly the time that a round takes, if that is more than a pass over the actions.
    fn nanoseconds(&self) -> f64 {
        0.0
    }
}

/// A policy over numbered actions. After any error it is as it was.
#[derive(Debug)]
pub struct IndexPolicy {
    rule: Box<dyn IndexRule>,
    actions: usize,
    count: u64,
    generator: Generator,
    leaders: Leaders,
}

impl Clone for IndexPolicy {
    fn clone(&self) -> Self {
        Self {
            rule: self.rule.duplicate(),
            generator: self.generator.clone(),
            leaders: Leaders::default(),
            ..*self
        }
    }
}

impl IndexPolicy {
    /// An untrained policy.
    pub fn new(rule: impl IndexRule, actions: usize, seed: u64) -> Self {
        Self {
            rule: Box::new(rule),
            actions,
            count: 0,
            generator: random::seeded(seed),
            leaders: Leaders::default(),
        }
    }

    /// Restarts the generator.
    pub fn reseed(&mut self, seed: u64) {
        self.generator = random::seeded(seed);
    }

    /// The rule, if it is an `R`.
    pub fn rule<R: IndexRule>(&self) -> Result<&R> {
        let rule: &dyn Any = &*self.rule;
        rule.downcast_ref()
            .ok_or_else(|| Error::Unsupported("this is another kind of policy".into()))
    }

    /// The number of actions.
    pub fn actions(&self) -> usize {
        self.actions
    }

    /// The observations learnt.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Each action's estimated mean reward.
    pub fn means(&self) -> Vec<f64> {
        self.rule.means()
    }

    /// Roughly the time that a round takes.
    pub fn nanoseconds(&self) -> f64 {
        20.0 * self.actions as f64 + self.rule.nanoseconds()
    }

    /// The action to play.
    #[inline]
    pub fn select(&mut self, available: &Available, cancel: &Cancel) -> Result<usize> {
        available.check(self.actions, 1)?;
        self.leaders.reset(1);
        on_success(&mut self.generator, cancel, |generator| {
            self.rule.rank(available, generator, &mut self.leaders)
        })?;
        Ok(self.leaders.best())
    }

    #[inline]
    fn check(
        &self,
        (name, action): (impl Display, i64),
        (place, reward): (impl Display, f64),
    ) -> Result<usize> {
        if !(0..self.actions as i64).contains(&action) {
            return Err(Error::must_be(
                name,
                format_args!("from 0 to {}", self.actions - 1),
                action,
            ));
        }
        self.rule.check(&place, limits::magnitude(&place, reward)?)?;
        Ok(action as usize)
    }

    /// Learns one observation.
    #[inline]
    pub fn update(&mut self, action: i64, reward: f64) -> Result<()> {
        let action = self.check(("action", action), ("reward", reward))?;
        self.rule.learn(action, reward)?;
        self.count += 1;
        Ok(())
    }

    /// Learns all of the observations in order or, after an error, none.
    pub fn update_batch(
        &mut self,
        actions: &[i64],
        rewards: &[f64],
        cancel: &Cancel,
    ) -> Result<()> {
        limits::length("rewards", rewards.len(), actions.len())?;
        let mut rule = self.rule.duplicate();
        for (at, (&action, &reward)) in actions.iter().zip(rewards).enumerate() {
            if at % 64 == 0 {
                cancel.check()?;
            }
            rule.learn(
                self.check(
                    (format_args!("actions[{at}]"), action),
                    (format_args!("rewards[{at}]"), reward),
                )?,
                reward,
            )?;
        }
        cancel.confirm()?;
        (self.rule, self.count) = (rule, self.count + actions.len() as u64);
        Ok(())
    }
}

/// Offers each available action with its value.
fn offer_row(values: &[f64], available: &Available, leaders: &mut Leaders) {
    for (action, &value) in values.iter().enumerate() {
        if value >= leaders.floor() && available.contains(action) {
            leaders.offer(value, action);
        }
    }
}

/// Checks that a reward is a chance, as it must be for a rule on clicks.
fn check_unit(place: &dyn Display, reward: f64) -> Result<()> {
    limits::probability(place, reward).map(drop)
}
