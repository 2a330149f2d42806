//! A learning policy against a log, by rejection sampling (Li, Chu, Langford and Wang, 2011).
//!
//! The policy learns a row only if it chooses what was logged there, and then with the chance
//! `least propensity / propensity`. Every choice so has one and the same chance of being learnt, and
//! the rows that are learnt are distributed exactly as the rounds of a live run.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rand::RngExt;

use super::template::Template;
use crate::kernel::threads;
use crate::random::{self, branch};
use crate::search::Offers;
use crate::{Cancel, Result, limits};

/// Logged decisions, in order.
pub struct Log<'a> {
    /// What each was made on.
    pub offers: Offers<'a>,
    /// What each chose.
    pub choices: &'a [i64],
    /// What each was paid.
    pub rewards: &'a [f64],
    /// The chance that each choice had.
    pub propensities: &'a [f64],
}

/// What some replays of one policy found. Their mean value is that of `base + weight·reward` over the rows.
#[derive(Debug)]
pub struct Replays {
    /// Each row's inverse propensity, times the share of the replays that chose as the log did.
    pub weights: Vec<f64>,
    /// What each row adds besides.
    pub base: Vec<f64>,
    /// Each replay's own value.
    pub values: Vec<f64>,
    /// The rows that each learnt.
    pub rounds: Vec<u64>,
}

/// Replays go through the log in this many stretches, in order, so that they follow its drift.
const STRETCHES: usize = 10;

impl Log<'_> {
    /// Replays a policy `runs` times. `done` counts the rows, for a progress bar.
    pub fn replay(
        &self,
        template: &dyn Template,
        runs: usize,
        seed: u64,
        done: &AtomicU64,
        cancel: &Cancel,
    ) -> Result<Replays> {
        let len = self.choices.len();
        limits::length("rewards", self.rewards.len(), len)?;
        limits::length("logged", self.propensities.len(), len)?;
        limits::length("contexts", self.offers.count(), len)?;
        if let Offers::Contexts(rows) = self.offers {
            // Checked here, so that an error has the row's own number.
            rows.check_all(cancel)?;
        }
        let mut agreements = limits::zeros("the replays", &[runs, len])?;
        let mut rounds = vec![0; runs];
        let parts = agreements.chunks_mut(len.max(1)).zip(&mut rounds).enumerate();
        let nanoseconds = 200.0 * (runs * len) as f64;
        threads::split(parts, nanoseconds, cancel, |(): &mut (), (run, (agrees, rounds))| {
            let seed = branch(seed, run as u64);
            *rounds = self.play(template, self.order(run, runs), seed, agrees, done, cancel)?;
            Ok(())
        })?;

        let (mut weights, mut base, mut values) = (vec![0.0; len], vec![0.0; len], Vec::new());
        let logged_mean = self.rewards.iter().sum::<f64>() / len as f64;
        let share = 1.0 / runs as f64;
        for (run, agrees) in agreements.chunks(len.max(1)).enumerate() {
            // Each row is measured against the policy's mean over the rows before. That cannot bias
            // it, and it keeps the luck of how often the policy agrees with the log out of the value.
            let (mut mean, mut mass, mut total) = (logged_mean, 1.0, 0.0);
            for row in self.order(run, runs) {
                let weight = if agrees[row] { 1.0 / self.propensities[row] } else { 0.0 };
                let surprise = weight * (self.rewards[row] - mean);
                (weights[row], base[row]) =
                    (weights[row] + share * weight, base[row] + share * mean * (1.0 - weight));
                (total, mass) = (total + mean + surprise, mass + weight);
                mean += surprise / mass;
            }
            values.push(total / len as f64);
            cancel.check()?;
        }
        Ok(Replays { weights, base, values, rounds })
    }

    /// The rows as one replay takes them. Each enters every stretch at another place, and so has
    /// other luck in what it learns first.
    fn order(&self, run: usize, runs: usize) -> impl Iterator<Item = usize> {
        let len = self.choices.len();
        (0..STRETCHES).flat_map(move |stretch| {
            let (start, end) = (len * stretch / STRETCHES, len * (stretch + 1) / STRETCHES);
            let entry = start + (end - start) * run / runs;
            (entry..end).chain(start..entry)
        })
    }

    /// Notes where the policy chooses as the log did. Returns how many rows it learnt.
    fn play(
        &self,
        template: &dyn Template,
        order: impl Iterator<Item = usize>,
        seed: u64,
        agrees: &mut [bool],
        done: &AtomicU64,
        cancel: &Cancel,
    ) -> Result<u64> {
        let least = self.propensities.iter().copied().fold(1.0, f64::min);
        let mut coins = random::seeded(branch(seed, 0));
        let mut player = template.start(branch(seed, 1))?;
        let mut learnt = 0;
        for (step, row) in order.enumerate() {
            if step % 64 == 63 {
                done.fetch_add(64, Relaxed);
                cancel.check()?;
            }
            let offer = self.offers.get(row);
            // Every policy meets the same coins, which makes comparisons between them tighter.
            let is_kept = coins.random::<f64>() * self.propensities[row] < least;
            let choice = player.suggest(&offer, &Cancel::never())?;
            agrees[row] = choice as i64 == self.choices[row];
            if agrees[row] && is_kept {
                player.accept(&offer, choice, self.rewards[row])?;
                learnt += 1;
            }
        }
        Ok(learnt)
    }
}
