//! Thompson sampling for clicks (Thompson, 1933): play the highest of one draw from each action's
//! `Beta(1 + successes, 1 + failures)`.

use std::fmt::Display;

use rand_distr::{Distribution, Gamma};

use super::{IndexPolicy, IndexRule, check_unit};
use crate::error::Result;
use crate::model::Pulls;
use crate::random::Generator;
use crate::search::{Available, Leaders};

/// Posterior sampling for rewards from 0 to 1, under a uniform prior.
#[derive(Clone, Debug)]
pub struct BetaTs {
    pulls: Pulls,
    /// A beta draw is `a / (a + b)` for these two gamma draws, which need no logarithm as a rule.
    gammas: Vec<[Gamma<f64>; 2]>,
}

fn gammas(count: f64, successes: f64) -> [Gamma<f64>; 2] {
    [successes, (count - successes).max(0.0)]
        .map(|seen| Gamma::new(1.0 + seen, 1.0).expect("it is at least 1"))
}

impl BetaTs {
    /// An untrained policy.
    pub fn policy(actions: usize, seed: u64) -> Result<IndexPolicy> {
        let pulls = Pulls::new(actions)?;
        Ok(IndexPolicy::new(Self { pulls, gammas: vec![gammas(0.0, 0.0); actions] }, actions, seed))
    }
}

impl IndexRule for BetaTs {
    fn duplicate(&self) -> Box<dyn IndexRule> {
        Box::new(self.clone())
    }

    fn means(&self) -> Vec<f64> {
        self.pulls.iter().map(|(_, count, sum)| (1.0 + sum) / (2.0 + count)).collect()
    }

    fn rank(
        &mut self,
        available: &Available,
        generator: &mut Generator,
        leaders: &mut Leaders,
    ) -> Result<()> {
        for (action, [hits, misses]) in
            self.gammas.iter().enumerate().filter(|&(action, _)| available.contains(action))
        {
            // The odds rank as the chance does.
            leaders.offer(hits.sample(generator) / misses.sample(generator).max(1e-300), action);
        }
        Ok(())
    }

    fn check(&self, place: &dyn Display, reward: f64) -> Result<()> {
        check_unit(place, reward)
    }

    fn learn(&mut self, action: usize, reward: f64) -> Result<()> {
        self.pulls.record(action, reward);
        let count = self.pulls.counts()[action];
        self.gammas[action] = gammas(count, count * self.pulls.mean(action));
        Ok(())
    }
}
