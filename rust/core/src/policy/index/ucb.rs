//! UCB for independent actions: play each once, then the highest `mean + sigma·sqrt(2·ln t / plays)`.

use super::{IndexRule, Sums};
use crate::error::Result;
use crate::limits;
use crate::model::Pulls;
use crate::policy::classes::Parts;
use crate::policy::recipe::Arguments;
use crate::random::Generator;
use crate::search::{Available, Leaders};

/// Optimism for sub-Gaussian rewards.
#[derive(Clone, Debug)]
pub struct Ucb {
    noise_sd: f64,
    pulls: Pulls,
}

pub(in crate::policy) fn build(arguments: &mut Arguments) -> Result<Parts> {
    let (actions, noise_sd) =
        (arguments.count("n_actions")?, arguments.number("noise_sd", limits::non_negative)?);
    Parts::index(Ucb { noise_sd, pulls: Pulls::new(actions)? }, actions)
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
