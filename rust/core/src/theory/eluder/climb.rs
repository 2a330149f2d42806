//! Long independent sequences, found quickly and with no promise of being the longest.

use rand::RngExt;

use super::clock::Clock;
use super::pairs::Pairs;
use super::peel::{Peeler, Sequence};
use crate::Result;
use crate::kernel::STRICTLY;
use crate::random::{self, Generator};

/// The best of one pass over the actions, mildest first, at each of several thresholds.
pub(super) fn greedy(pairs: &Pairs, clock: &Clock) -> Result<Sequence> {
    let (mut best, mut sums) = (Sequence::default(), Vec::new());
    let thresholds =
        (0..24).map(|step| 0.6_f64.powi(step)).filter(|&threshold| threshold > pairs.floor);
    for threshold in std::iter::once(pairs.floor).chain(thresholds) {
        let mut sequence = Sequence { steps: Vec::new(), low: threshold, high: f64::INFINITY };
        sums.clear();
        sums.resize(pairs.functions.len(), 0.0);
        for (action, gaps) in pairs.gaps.iter().enumerate().rev() {
            let vouches =
                |(&sum, gap): (&f64, &f64)| sum <= threshold && threshold < gap * STRICTLY;
            if let Some(pair) = sums.iter().zip(gaps.iter()).position(vouches) {
                sequence.steps.push((action, pair));
                sequence.high = sequence.high.min(gaps[pair] * STRICTLY);
                sums.iter_mut().zip(gaps.iter()).for_each(|(sum, gap)| *sum += gap);
            }
        }
        if sequence.steps.len() > best.steps.len() {
            best = sequence;
        }
        if clock.allow(clock.check())?.is_none() {
            break;
        }
    }
    Ok(best)
}

/// A random walk over feasible sets, which adds an action where it can and otherwise swaps one.
pub(super) struct Climber {
    set: Vec<usize>,
    rejected: usize,
    generator: Generator,
    peeler: Peeler,
}

impl Climber {
    pub(super) fn new(start: &Sequence) -> Self {
        let set = start.steps.iter().map(|&(action, _)| action).collect();
        Self { set, rejected: 0, generator: random::seeded(0), peeler: Peeler::default() }
    }

    /// Tries this many actions, or stops once `best` is as long as `upper`.
    pub(super) fn climb(
        &mut self,
        pairs: &Pairs,
        best: &mut Sequence,
        upper: usize,
        tries: usize,
        clock: &Clock,
    ) -> Result<()> {
        let Self { set, rejected, generator, peeler } = self;
        for _ in 0..tries {
            if best.steps.len() >= upper {
                break;
            }
            let action = generator.random_range(0..pairs.columns.len());
            if set.contains(&action) {
                continue;
            }
            let mut trial = [&set[..], &[action]].concat();
            if let Some(sequence) = peeler.order(pairs, &trial, clock)? {
                (*set, *rejected) = (trial, 0);
                if set.len() > best.steps.len() {
                    *best = sequence;
                }
            } else if !set.is_empty() {
                let leaver = generator.random_range(0..set.len());
                trial.swap_remove(leaver);
                *rejected += 1;
                if peeler.order(pairs, &trial, clock)?.is_some() {
                    *set = trial;
                }
                if *rejected >= 10 * pairs.columns.len() {
                    set.swap_remove(leaver);
                    *rejected = 0;
                }
            }
        }
        Ok(())
    }
}
