//! UCB for independent actions: play each once, then the highest `mean + sigma·sqrt(2·ln t / plays)`.

use super::rule::{IndexRule, Sums};
use crate::model::Pulls;
use crate::policy::any::AnyPolicy;
use crate::policy::arguments::Arguments;
use crate::policy::generic::Policy;
use crate::policy::learners::indexed::Indexed;
use crate::search::{Available, Call, TopK};
use crate::{Result, limits};

/// Optimism for sub-Gaussian rewards.
#[derive(Clone, Debug)]
pub struct Ucb {
    noise_sd: f64,
    pulls: Pulls,
}

pub(crate) fn build(arguments: &mut Arguments) -> Result<Box<dyn AnyPolicy>> {
    let actions = arguments.count("n_actions")?;
    let noise_sd = arguments.number("noise_sd", limits::non_negative)?;
    Policy::boxed(Indexed::new(Ucb { noise_sd, pulls: Pulls::new(actions)? }, actions), arguments)
}

/// Offers each available action with the bonus for a horizon, or a round, of `rounds`.
#[inline]
pub(super) fn rank(
    pulls: &Pulls,
    noise_sd: f64,
    rounds: f64,
    available: &Available,
    top: &mut TopK,
) {
    let radius = noise_sd * (2.0 * rounds.ln()).sqrt();
    for (action, count, sum) in pulls.iter().filter(|&(action, ..)| available.contains(action)) {
        let score =
            if count == 0.0 { f64::INFINITY } else { (sum + radius * count.sqrt()) / count };
        top.offer(score, action);
    }
}

impl IndexRule for Ucb {
    fn means(&self) -> Vec<f64> {
        self.pulls.means()
    }

    fn rank(&mut self, call: &mut Call, top: &mut TopK) -> Result<()> {
        rank(&self.pulls, self.noise_sd, self.pulls.total() as f64 + 1.0, call.available, top);
        Ok(())
    }

    fn sums(&self) -> Sums {
        Sums::of(&self.pulls)
    }

    fn restore(&mut self, sums: Sums) -> Result<()> {
        self.pulls = sums.into_pulls()?;
        Ok(())
    }

    fn learn(&mut self, action: usize, reward: f64) -> Result<()> {
        self.pulls.record(action, reward);
        Ok(())
    }
}
