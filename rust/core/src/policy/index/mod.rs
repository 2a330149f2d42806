//! Policies over fixed, numbered actions.

pub(super) mod beta_ts;
pub(super) mod finite_ts;
pub(super) mod finite_ucb;
pub(super) mod kl_ucb;
pub(crate) mod three_phase;
pub(super) mod ucb;

pub use finite_ts::{FiniteTs, is_bernoulli};
pub use finite_ucb::FiniteUcb;
pub use three_phase::ThreePhase;

use std::any::Any;
use std::fmt::{Debug, Display};
use std::sync::Arc;

use super::chances::{Chances, Decision, Logging};
use super::identity::Identity;
use super::lineage::{Lineage, VersionVector};
use super::recipe::Recipe;
use super::{Built, on_success};
use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::limits;
use crate::model::{Footprint, Pulls, merge};
use crate::random::Generator;
use crate::search::{Available, Leaders};

/// What a rule has learnt, as sums over its observations.
#[derive(Clone, Debug, Default)]
pub struct Sums {
    /// For a rule that counts plays.
    pub pulls: Option<Pulls>,
    /// For a rule on a table, each function's cost, in the caller's order.
    pub costs: Vec<f64>,
}

impl Sums {
    fn of(pulls: &Pulls) -> Self {
        Self { pulls: Some(pulls.clone()), costs: Vec::new() }
    }

    fn into_pulls(self) -> Result<Pulls> {
        self.pulls.ok_or_else(|| Error::Invalid("the plays must be given".into()))
    }
}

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

    /// Adds the chance with which [`rank`](Self::rank) puts each action first.
    fn chances(
        &mut self,
        available: &Available,
        (generator, leaders, _): (&mut Generator, &mut Leaders, &Cancel),
        out: &mut Chances,
    ) -> Result<()> {
        leaders.reset(1);
        self.rank(available, generator, leaders)?;
        out.add(leaders.best(), 1.0);
        Ok(())
    }

    /// What it has learnt.
    fn sums(&self) -> Sums;

    /// Takes these sums, which are for as many actions, in place of its own.
    fn restore(&mut self, sums: Sums) -> Result<()>;

    /// Checks a reward that is finite.
    fn check(&self, _place: &dyn Display, _reward: f64) -> Result<()> {
        Ok(())
    }

    /// Learns a checked observation or, after an error, nothing.
    fn learn(&mut self, action: usize, reward: f64) -> Result<()>;

    /// Roughly the memory that a copy takes, beyond a few numbers for each action.
    fn bytes(&self) -> usize {
        0
    }

    /// Roughly the time that a round takes, if that is more than a pass over the actions.
    fn nanoseconds(&self) -> f64 {
        0.0
    }
}

/// A policy over numbered actions. After any error it is as it was.
#[derive(Debug)]
pub struct IndexPolicy {
    recipe: Arc<Recipe>,
    pub(crate) rule: Box<dyn IndexRule>,
    actions: usize,
    pub(crate) count: u64,
    pub(crate) generator: Generator,
    pub(crate) identity: Identity,
    leaders: Leaders,
}

impl Clone for IndexPolicy {
    fn clone(&self) -> Self {
        Self {
            recipe: self.recipe.clone(),
            rule: self.rule.duplicate(),
            generator: self.generator.clone(),
            identity: self.identity.clone(),
            leaders: Leaders::default(),
            ..*self
        }
    }
}

impl Footprint for IndexPolicy {
    fn bytes(&self) -> usize {
        96 * self.actions + self.rule.bytes()
    }
}

impl IndexPolicy {
    pub(super) fn new(
        recipe: Arc<Recipe>,
        (rule, actions): (Box<dyn IndexRule>, usize),
        seed: Option<u64>,
    ) -> Self {
        let mut identity = Identity::new(false);
        let generator = identity.reseed(seed);
        Self { recipe, rule, actions, count: 0, generator, identity, leaders: Leaders::default() }
    }

    /// What it was made from.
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

    /// Roughly the time that a logged decision takes.
    pub fn logging_nanoseconds(&self, logging: Logging) -> f64 {
        let is_polled = self.rule::<beta_ts::BetaTs>().is_ok();
        self.nanoseconds() * if is_polled { logging.samples() as f64 } else { 10.0 }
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

    /// The action to play, and the chance that it had.
    pub fn decide(
        &mut self,
        available: &Available,
        logging: Logging,
        cancel: &Cancel,
    ) -> Result<Decision> {
        let mut generator = self.generator.clone();
        let chances = self.chances(available, logging, (&mut generator, cancel))?;
        let decision = chances.play((available, self.actions), &mut generator);
        cancel.confirm()?;
        self.generator = generator;
        Ok(decision)
    }

    /// The chance of each action in the next [`decide`](Self::decide).
    pub fn probabilities(
        &mut self,
        available: &Available,
        logging: Logging,
        cancel: &Cancel,
    ) -> Result<Vec<f64>> {
        let mut values = vec![0.0; self.actions];
        self.chances(available, logging, (&mut self.generator.clone(), cancel))?
            .write(available, &mut values);
        Ok(values)
    }

    fn chances(
        &mut self,
        available: &Available,
        logging: Logging,
        (generator, cancel): (&mut Generator, &Cancel),
    ) -> Result<Chances> {
        available.check(self.actions, 1)?;
        let mut chances = Chances::new(logging);
        self.rule.chances(available, (generator, &mut self.leaders, cancel), &mut chances)?;
        Ok(chances)
    }

    /// Adds what `other` has learnt since `base`, or since it was made.
    pub fn merge(&mut self, other: &Self, base: Option<&Self>, cancel: &Cancel) -> Result<()> {
        if self.rule::<ThreePhase>().is_ok() {
            let reason = "its plan depends on the order of its data";
            return Err(Error::Unsupported(format!(
                "ThreePhase cannot be merged exactly: {reason}"
            )));
        }
        self.recipe.check_same("other", &other.recipe)?;
        let (base_count, start) = match base {
            Some(base) => self
                .recipe
                .check_same("base", &base.recipe)
                .map(|()| (base.count, base.rule.sums()))?,
            None => match super::build(self.recipe.class, &self.recipe.arguments, Some(0), cancel)?
            {
                Built::Index(untrained) => (0, untrained.rule.sums()),
                Built::Feature(_) => unreachable!("the recipe is this policy's"),
            },
        };
        let rows = self.rows().merged(other.rows(), base.map(Self::rows))?;
        limits::reserve("the merge", 3 * self.bytes())?;
        if base_count > self.count.min(other.count) {
            return Err(merge::not_a_base());
        }
        let (mut sums, added, mut rule) =
            (self.rule.sums(), other.rule.sums(), self.rule.duplicate());
        if let (Some(pulls), Some(added), Some(start)) =
            (&mut sums.pulls, &added.pulls, &start.pulls)
        {
            pulls.merge(added, start)?;
        }
        // A function that was ruled out at the start has an infinite cost in all three.
        let costs = sums.costs.iter_mut().zip(added.costs.iter().zip(&start.costs));
        costs
            .filter(|(_, (_, start))| start.is_finite())
            .for_each(|(cost, (added, start))| *cost += added - start);
        rule.restore(sums)?;
        cancel.confirm()?;
        (self.rule, self.count) = (rule, self.count + other.count - base_count);
        self.identity.lineage = Lineage::new(rows, self.count);
        Ok(())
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
        limits::reserve("a copy of the policy", self.bytes())?;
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
