//! The run loop.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use super::environment::Environment;
use super::template::Template;
use crate::kernel::threads;
use crate::model::cost;
use crate::random::branch;
use crate::{Cancel, Error, Result, limits};

/// Some runs of one environment.
pub struct Experiment<'a> {
    /// What the policies play against.
    pub environment: &'a dyn Environment,
    /// The rounds after which regret is recorded, rising. The last is the horizon.
    pub steps: &'a [u64],
    /// The numbers of the runs.
    pub runs: Range<usize>,
    /// With a run's number, fixes all that is random in it.
    pub seed: u64,
    /// Whether runs may leave the calling thread.
    pub parallel: bool,
    /// Counts the rounds played, for a progress bar.
    pub rounds: &'a AtomicU64,
}

/// What one policy did, a row to a run.
#[derive(Debug, Default)]
pub struct Record {
    /// Cumulative regret at each step.
    pub regret: Vec<f64>,
    /// Plays of each choice. Empty if the environment has no fixed choices.
    pub plays: Vec<i64>,
    /// Wall time.
    pub seconds: Vec<f64>,
}

struct Row<'a> {
    regret: &'a mut [f64],
    plays: &'a mut [i64],
    seconds: &'a mut f64,
}

impl Experiment<'_> {
    /// Runs every policy. Memory depends on the runs and the steps, and not on the horizon.
    pub fn run(&self, templates: &[&dyn Template], cancel: &Cancel) -> Result<Vec<Record>> {
        let Some(&horizon) = self.steps.last().filter(|_| self.steps.is_sorted_by(|a, b| a < b))
        else {
            return Err(Error::must_be("steps", "rising", format_args!("{:?}", self.steps)));
        };
        let (runs, choices) = (self.runs.len(), self.environment.choices().unwrap_or(0));
        let record = |_| {
            Ok(Record {
                regret: limits::zeros("the regret of all runs", &[runs, self.steps.len()])?,
                plays: limits::zeros("the plays of all runs", &[runs, choices])?,
                seconds: limits::zeros("runs", &[runs])?,
            })
        };
        let mut records = templates.iter().map(record).collect::<Result<Vec<_>>>()?;

        let mut jobs = Vec::new();
        for (template, record) in templates.iter().zip(&mut records) {
            let mut plays = record.plays.chunks_mut(choices.max(1));
            let rows = record.regret.chunks_mut(self.steps.len()).zip(&mut record.seconds);
            for (run, (regret, seconds)) in self.runs.clone().zip(rows) {
                let plays = plays.next().unwrap_or_default();
                jobs.push((*template, run, Row { regret, plays, seconds }));
            }
        }
        let total = jobs.iter().map(|job| self.round_cost(job.0) * horizon as f64).sum();
        let nanoseconds = if self.parallel { total } else { 0.0 };
        threads::split(
            jobs.into_iter(),
            nanoseconds,
            cancel,
            |(): &mut (), (template, run, row)| self.play(template, run, row, cancel),
        )?;
        Ok(records)
    }

    fn round_cost(&self, template: &dyn Template) -> f64 {
        let (rows, dim) = self.environment.shape();
        50.0 + template.cost() + cost::scan(rows, dim)
    }

    fn play(&self, template: &dyn Template, run: usize, row: Row, cancel: &Cancel) -> Result<()> {
        let (seed, start) = (branch(self.seed, run as u64), Instant::now());
        let mut episode = self.environment.start(branch(seed, 0), cancel)?;
        let mut player = template.start(branch(seed, 1))?;
        // Serial runs call out to code of unknown cost, so they look up after every round.
        let stride = if self.parallel { (1e6 / self.round_cost(template)) as u64 + 1 } else { 1 };
        // Plays are counted apart, as the rows of two runs share a cache line when choices are few.
        let (mut round, mut regret, mut plays) = (0, 0.0, row.plays.to_vec());
        for (&step, recorded) in self.steps.iter().zip(row.regret) {
            while round < step {
                let rounds = stride.min(step - round);
                // Short rounds are checked between strides, and long ones by their own searches.
                let watch = if stride > 1 { &Cancel::never() } else { cancel };
                episode.run(&mut *player, rounds, &mut regret, &mut plays, watch)?;
                round += rounds;
                self.rounds.fetch_add(rounds, Relaxed);
                cancel.check()?;
            }
            *recorded = regret;
        }
        row.plays.copy_from_slice(&plays);
        *row.seconds = start.elapsed().as_secs_f64();
        Ok(())
    }
}
