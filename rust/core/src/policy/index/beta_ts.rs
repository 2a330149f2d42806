//! Thompson sampling for clicks (Thompson, 1933): play the highest of one draw from each action's
//! `Beta(1 + successes, 1 + failures)`.

use std::fmt::Display;

use rand_distr::{Distribution, Gamma};

use super::rule::{IndexRule, Sums, check_unit};
use crate::Result;
use crate::model::Pulls;
use crate::policy::any::AnyPolicy;
use crate::policy::arguments::Arguments;
use crate::policy::generic::Policy;
use crate::policy::learners::indexed::Indexed;
use crate::search::{Call, TopK};

/// Posterior sampling for rewards from 0 to 1, under a uniform prior.
#[derive(Clone, Debug)]
pub struct BetaTs {
    pulls: Pulls,
    /// A beta draw is `a / (a + b)` for these two gamma draws, which need no logarithm as a rule.
    gammas: Vec<[Gamma<f64>; 2]>,
}

fn gammas(pulls: &Pulls, action: usize) -> [Gamma<f64>; 2] {
    let count = pulls.counts()[action];
    let successes = count * pulls.mean(action);
    [successes, (count - successes).max(0.0)]
        .map(|seen| Gamma::new(1.0 + seen, 1.0).expect("it is at least 1"))
}

pub(crate) fn build(arguments: &mut Arguments) -> Result<Box<dyn AnyPolicy>> {
    let actions = arguments.count("n_actions")?;
    let pulls = Pulls::new(actions)?;
    let rule = BetaTs { gammas: vec![gammas(&pulls, 0); actions], pulls };
    Policy::boxed(Indexed::new(rule, actions), arguments)
}

impl IndexRule for BetaTs {
    const IS_SAMPLED: bool = true;

    fn means(&self) -> Vec<f64> {
        self.pulls.iter().map(|(_, count, sum)| (1.0 + sum) / (2.0 + count)).collect()
    }

    fn rank(&mut self, call: &mut Call, top: &mut TopK) -> Result<()> {
        for (action, [hits, misses]) in
            self.gammas.iter().enumerate().filter(|&(action, _)| call.available.contains(action))
        {
            // The odds rank as the chance does.
            let hits = hits.sample(&mut call.generator);
            top.offer(hits / misses.sample(&mut call.generator).max(1e-300), action);
        }
        Ok(())
    }

    fn check(&self, place: &dyn Display, reward: f64) -> Result<()> {
        check_unit(place, reward)
    }

    fn sums(&self) -> Sums {
        Sums::of(&self.pulls)
    }

    fn restore(&mut self, sums: Sums) -> Result<()> {
        self.pulls = sums.into_pulls()?.of_clicks();
        self.gammas
            .iter_mut()
            .enumerate()
            .for_each(|(action, out)| *out = gammas(&self.pulls, action));
        Ok(())
    }

    fn learn(&mut self, action: usize, reward: f64) -> Result<()> {
        self.pulls.record(action, reward);
        self.gammas[action] = gammas(&self.pulls, action);
        Ok(())
    }
}
