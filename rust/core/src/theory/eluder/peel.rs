//! Whether a set of actions is feasible, by finding its order from the back.
//!
//! At a fixed threshold, any action that is vouched for after all the others can safely go last, so
//! the only branching is over ranges of the threshold.

use super::clock::Clock;
use super::pairs::Pairs;
use crate::Result;
use crate::kernel::{self, Interval, Isa};

/// Actions, each with the pair that vouches for it, at all thresholds in `low..high`.
#[derive(Clone, Debug, Default)]
pub(super) struct Sequence {
    pub(super) steps: Vec<(usize, usize)>,
    pub(super) low: f64,
    pub(super) high: f64,
}

/// Workspace. The search keeps its own stack, as a set may have very many actions.
#[derive(Default)]
pub(super) struct Peeler {
    set: Vec<usize>,
    /// The openings of all levels that are still to be tried, the next one last.
    intervals: Vec<Interval>,
    levels: Vec<Level>,
    work: usize,
}

struct Level {
    /// Where its openings start.
    start: usize,
    /// All thresholds below this have failed.
    done: f64,
    pair: usize,
}

impl Peeler {
    /// An independent order of the set, if it has one.
    pub(super) fn order(
        &mut self,
        pairs: &Pairs,
        set: &[usize],
        clock: &Clock,
    ) -> Result<Option<Sequence>> {
        let Self { set: own, intervals, levels, work } = self;
        set.clone_into(own);
        intervals.clear();
        levels.clear();
        let (mut low, mut high) = (pairs.floor, f64::INFINITY);
        // The actions that have been peeled sit at the end of `own`, in their final order.
        while levels.len() < own.len() {
            let (size, start) = (own.len() - levels.len(), intervals.len());
            let reaching = pairs.reaching(size);
            *work += size * (reaching + 8);
            if *work > 1 << 20 {
                *work = 0;
                clock.check()?;
            }
            let isa = Isa::active();
            kernel::intervals(isa, &pairs.gaps, reaching, &own[..size], low..high, intervals);
            intervals[start..]
                .sort_unstable_by(|a, b| b.low.total_cmp(&a.low).then(a.high.total_cmp(&b.high)));
            levels.push(Level { start, done: low, pair: 0 });

            let pair = loop {
                let Some(level) = levels.last_mut() else { return Ok(None) };
                if intervals.len() == level.start {
                    levels.pop();
                } else if let Some(opening) =
                    intervals.pop().filter(|opening| opening.high > level.done)
                {
                    (low, high) = (opening.low.max(level.done), opening.high);
                    (level.done, level.pair) = (high, opening.pair);
                    break opening.pair;
                }
            };
            let last = own.len() - levels.len();
            let gap = |at: usize| pairs.gaps[own[at]][pair];
            let vouched =
                (0..last).fold(last, |best, at| if gap(at) > gap(best) { at } else { best });
            own.swap(vouched, last);
        }
        let steps =
            own.iter().zip(levels.iter().rev()).map(|(&action, level)| (action, level.pair));
        Ok(Some(Sequence { steps: steps.collect(), low, high }))
    }
}
