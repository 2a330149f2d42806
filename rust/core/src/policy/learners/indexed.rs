//! A rule over fixed, numbered actions, which sees nothing but rewards.

use std::fmt::Display;
use std::sync::Arc;

use crate::format::{Floats, Label, both, counter, stored};
use crate::kernel::Rows;
use crate::model::{Pulls, Quantity, not_a_base};
use crate::policy::index::rule::{IndexRule, Sums};
use crate::policy::learner::{Example, Examples, Learner, Merge, Work, unsupported};
use crate::policy::propensity::Propensities;
use crate::search::{Call, TopK};
use crate::{Cancel, Error, Result, limits};

/// An [`IndexRule`], with its count.
#[derive(Clone)]
pub struct Indexed<R> {
    rule: R,
    actions: usize,
    count: u64,
    /// Each function's cost before any data, for a rule on a table.
    prior_costs: Arc<[f64]>,
    top: TopK,
}

impl<R: IndexRule> Indexed<R> {
    /// For a rule that has no data.
    pub fn new(rule: R, actions: usize) -> Self {
        Self {
            prior_costs: rule.sums().costs.into(),
            rule,
            actions,
            count: 0,
            top: TopK::default(),
        }
    }

    /// The rule, with all that it has learnt.
    pub fn rule(&self) -> &R {
        &self.rule
    }

    #[inline]
    fn check_action(&self, place: impl Display, action: i64) -> Result<usize> {
        if (0..self.actions as i64).contains(&action) {
            return Ok(action as usize);
        }
        Err(Error::must_be(place, format_args!("from 0 to {}", self.actions - 1), action))
    }

    #[inline]
    fn check_reward(&self, place: impl Display, reward: f64) -> Result<f64> {
        self.rule.check(&place, limits::magnitude(&place, reward)?).map(|()| reward)
    }
}

impl<R: IndexRule> Learner for Indexed<R> {
    type Stored<'a> = stored::Index<'a>;

    fn key(&self) -> &'static str {
        "index"
    }

    fn dim(&self) -> usize {
        0
    }

    fn actions(&self) -> Option<usize> {
        Some(self.actions)
    }

    fn count(&self) -> u64 {
        self.count
    }

    fn bytes(&self) -> usize {
        96 * self.actions + 24 * self.prior_costs.len()
    }

    fn cost(&self, work: Work) -> f64 {
        let rounds = match work {
            Work::Select(_) | Work::Score(_) => 1,
            Work::Decide(_, options) if R::IS_SAMPLED => options.samples(),
            Work::Decide(..) => 10,
            Work::Learn(_) => 0,
            Work::LearnBatch(examples) => examples.offers.count(),
            Work::Merge => self.actions,
        };
        (20 * self.actions + self.rule.size()) as f64 * rounds as f64
    }

    fn predict(&self, _: &Rows, quantity: Quantity, _: &Cancel) -> Result<Vec<f64>> {
        if quantity == Quantity::Mean {
            Ok(self.rule.means())
        } else {
            Err(unsupported("show widths"))
        }
    }

    fn scores(&mut self, _: &mut Call) -> Result<Vec<f64>> {
        Err(unsupported("show scores"))
    }

    #[inline]
    fn best(&mut self, call: &mut Call) -> Result<usize> {
        self.rule.best(call, &mut self.top)
    }

    fn propensities(&mut self, call: &mut Call, out: &mut Propensities) -> Result<()> {
        self.rule.propensities(call, &mut self.top, out)
    }

    #[inline]
    fn learn(&mut self, example: Example) -> Result<()> {
        let action =
            self.check_action("action", i64::try_from(example.choice).unwrap_or(i64::MAX))?;
        self.rule.learn(action, self.check_reward("reward", example.reward)?)?;
        self.count += 1;
        Ok(())
    }

    fn learn_batch(&mut self, examples: &Examples, cancel: &Cancel) -> Result<()> {
        limits::reserve("a copy of the policy", self.bytes())?;
        let mut rule = self.rule.clone();
        for (at, (&action, &reward)) in examples.choices.iter().zip(examples.rewards).enumerate() {
            if at % 64 == 0 {
                cancel.check()?;
            }
            let action = self.check_action(format_args!("actions[{at}]"), action)?;
            rule.learn(action, self.check_reward(format_args!("rewards[{at}]"), reward)?)?;
        }
        cancel.confirm()?;
        (self.rule, self.count) = (rule, self.count + examples.rewards.len() as u64);
        Ok(())
    }

    fn check_merge(&self, _: &str, _: &Self) -> Result<()> {
        self.rule.check_merge()
    }

    fn merge(&mut self, merge: Merge<Self>, cancel: &Cancel) -> Result<()> {
        let base_count = merge.base.map_or(0, |base| base.count);
        if base_count > self.count.min(merge.other.count) {
            return Err(not_a_base());
        }
        limits::reserve("the merge", 3 * self.bytes())?;
        let mut sums = self.rule.sums();
        let added = merge.other.rule.sums();
        let start = match merge.base {
            Some(base) => base.rule.sums(),
            None => {
                Sums { pulls: Some(Pulls::new(self.actions)?), costs: self.prior_costs.to_vec() }
            }
        };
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
        let mut rule = self.rule.clone();
        rule.restore(sums)?;
        cancel.confirm()?;
        (self.rule, self.count) = (rule, self.count + merge.other.count - base_count);
        Ok(())
    }

    fn store(&self, _: Vec<Label>) -> Result<stored::Index<'_>> {
        limits::reserve("saving the policy", self.bytes())?;
        let Sums { pulls, costs } = self.rule.sums();
        Ok(stored::Index {
            count: self.count,
            pulls: pulls.map(Pulls::store),
            costs: Floats::Values(costs.into()),
            phases: self.rule.store_phases()?,
        })
    }

    fn restore(&mut self, stored: stored::Index) -> Result<Vec<Label>> {
        let pulls = both(self.rule.sums().pulls, stored.pulls, "pulls")?;
        let pulls = pulls.map(|(_, pulls)| Pulls::restore(pulls, self.actions)).transpose()?;
        let costs = stored.costs.read("costs", self.prior_costs.len(), -1e280..=f64::INFINITY)?;
        self.rule.restore(Sums { pulls, costs })?;
        self.count = counter("count", stored.count)?;
        self.rule.restore_phases(stored.phases).map(|()| Vec::new())
    }
}
