//! UCB for independent actions: play each once, then the highest `mean + sigma·sqrt(2·ln t / plays)`.

use super::{IndexPolicy, IndexRule};
use crate::error::Result;
use crate::limits;
use crate::model::Pulls;
use crate::random::Generator;
use crate::search::{Available, Leaders};

/// Optimism for sub-Gaussian rewards.
#[derive(Clone, Debug)]
pub struct Ucb {
    noise_sd: f64,
    pulls: Pulls,
}

impl Ucb {
    /// An untrained policy.
    pub fn policy(actions: usize, noise_sd: f64, seed: u64) -> Result<IndexPolicy> {
        let rule = Self {
            noise_sd: limits::non_negative("noise_sd", noise_sd)?,
            pulls: Pulls::new(actions)?,
        };
        Ok(IndexPolicy::new(rule, actions, seed))
    }
}

/// Offers each available action with the bonus for a horizon, or a round, of `rounds`.
#[inline]
pub(super) fn rank(
    pulls: &Pulls,
    (noise_sd, rounds): (f64, f64),
    available: &Available,
    leaders: &mut Leaders,
) {
    let radius = noise_sd * (2.0 * rounds.ln()).sqrt();
    for (action, count, sum) in pulls.iter().filter(|&(action, ..)| available.contains(action)) {
        let score =
            if count == 0.0 { f64::INFINITY } else { (sum + radius * count.sqrt()) / count };
        leaders.offer(score, action);
    }
}

impl IndexRule for Ucb {
    fn duplicate(&self) -> Box<dyn IndexRule> {
        Box::new(self.clone())
    }

    fn means(&self) -> Vec<f64> {
        self.pulls.means()
    }

    fn rank(
        &mut self,
        available: &Available,
        _: &mut Generator,
        leaders: &mut Leaders,
    ) -> Result<()> {
        rank(&self.pulls, (self.noise_sd, self.pulls.total() as f64 + 1.0), available, leaders);
        Ok(())
    }

    fn learn(&mut self, action: usize, reward: f64) -> Result<()> {
        self.pulls.record(action, reward);
        Ok(())
    }
}
