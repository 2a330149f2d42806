//! Thompson sampling for clicks (Thompson, 1933): play the highest of one draw from each action's
//! `Beta(1 + successes, 1 + failures)`.

use std::fmt::Display;

use rand_distr::{Distribution, Gamma};

use super::{IndexRule, Sums, check_unit};
use crate::cancel::Cancel;
use crate::error::Result;
use crate::model::Pulls;
use crate::policy::chances::Chances;
use crate::policy::classes::Parts;
use crate::policy::recipe::Arguments;
use crate::random::Generator;
use crate::search::{Available, Leaders};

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

pub(in crate::policy) fn build(arguments: &mut Arguments) -> Result<Parts> {
    let actions = arguments.count("n_actions")?;
    let pulls = Pulls::new(actions)?;
    Parts::index(BetaTs { gammas: vec![gammas(&pulls, 0); actions], pulls }, actions)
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

    fn chances(
        &mut self,
        available: &Available,
        (generator, leaders, cancel): (&mut Generator, &mut Leaders, &Cancel),
        out: &mut Chances,
    ) -> Result<()> {
        out.add_poll((1.0, self.gammas.len()), |samples, vote| {
            for sample in 0..samples {
                if sample % 16 == 15 {
                    cancel.check()?;
                }
                leaders.reset(1);
                self.rank(available, generator, leaders)?;
                vote(leaders.best());
            }
            Ok(())
        })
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
