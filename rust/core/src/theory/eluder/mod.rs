//! The eluder dimension of a table of functions (Russo and Van Roy, 2013).
//!
//! A pair of functions vouches for an action, after some others, at the thresholds `tau` from the
//! sum of its squared gaps at those others up to, but not including, its squared gap at the action.
//! A set of actions is feasible if, for one `tau ≥ eps²`, some order of it is vouched for
//! throughout. Subsets of feasible sets are feasible, and the dimension is the largest size.

mod binary;
mod climb;
mod clock;
mod pairs;
mod peel;
mod refute;

pub(super) use clock::Clock;
use pairs::Pairs;
use peel::Peeler;

use crate::kernel::{OwnedRows, Rows, STRICTLY};
use crate::{Cancel, Error, Result, limits};

/// Proven bounds on a dimension, and a sequence that attains the lower one.
#[derive(Clone, Debug)]
pub struct Bracket<P> {
    /// The dimension is at most this. It is at least the length of the sequence.
    pub upper: usize,
    /// Actions, each independent of those before it.
    pub actions: Vec<usize>,
    /// For each action, two functions that show this: the first is the higher there.
    pub pairs: Vec<P>,
    /// The scale, `eps` or more, at which all of them are independent.
    pub eps: f64,
}

/// A copy of a table, which must have a function and an action, and values in range.
pub(super) fn checked_table(table: &Rows, cancel: &Cancel) -> Result<OwnedRows> {
    table.check_table_shape()?;
    OwnedRows::new(table, cancel)
}

/// The dimension at scale `eps`, of a table with a row for each function, as far as time allows.
pub fn eluder_dimension(
    table: &Rows,
    eps: f64,
    seconds: f64,
    cancel: &Cancel,
) -> Result<Bracket<[usize; 2]>> {
    let clock = Clock::new(seconds, cancel)?;
    let copy = checked_table(table, cancel)?;
    let table = &copy.rows("table");
    let pairs = Pairs::new(table, limits::non_negative("eps", eps)?, &clock.share(0.4))?;
    let (mut best, mut upper) = (climb::greedy(&pairs, &clock)?, pairs.upper_bound());
    let searching = clock.share(0.97);
    let search = match pairs.masks() {
        Some(masks) => binary::solve(&pairs, &masks, &mut best, &mut upper, &searching),
        None => narrow(&pairs, &mut best, &mut upper, &searching),
    };
    clock.allow(search)?;

    let oriented = |&(action, pair): &(usize, usize)| {
        let [f, g] = pairs.functions[pair];
        let column = pairs.columns[action];
        (column, if table.get(f, column) > table.get(g, column) { [f, g] } else { [g, f] })
    };
    let (actions, functions) = best.steps.iter().map(oriented).unzip();
    let own = if best.steps.is_empty() {
        eps
    } else {
        ((best.low + best.high) / 2.0).sqrt() * pairs.unit
    };
    Ok(Bracket { upper, actions, pairs: functions, eps: own.max(eps) })
}

/// Raises the lower bound by local search and lowers the upper one by refutation, in turns.
fn narrow(
    pairs: &Pairs,
    best: &mut peel::Sequence,
    upper: &mut usize,
    clock: &Clock,
) -> Result<()> {
    let (mut climber, mut tries) = (climb::Climber::new(best), 40 * pairs.columns.len());
    while best.steps.len() < *upper {
        let stint = clock.share(0.25);
        stint.allow(climber.climb(pairs, best, *upper, tries, &stint))?;
        clock.check()?;
        if best.steps.len() < *upper {
            // If a size cannot be refuted in time, the climber gets what is left.
            let attempt = clock.share(0.8);
            match attempt.allow(refute::find(pairs, *upper, &attempt))?.flatten() {
                Some((Some(set), _)) => {
                    *best = Peeler::default().order(pairs, &set, clock)?.unwrap_or(best.clone())
                }
                Some((None, nodes)) => (*upper, tries) = (*upper - 1, nodes / 200),
                None => return climber.climb(pairs, best, *upper, usize::MAX, clock),
            }
        }
    }
    Ok(())
}

/// Whether two functions that are within `eps` over the predecessors differ by more at `action`.
pub fn is_independent(
    table: &Rows,
    action: usize,
    predecessors: &[usize],
    eps: f64,
    cancel: &Cancel,
) -> Result<bool> {
    let copy = checked_table(table, cancel)?;
    let table = &copy.rows("table");
    if let Some(column) =
        predecessors.iter().chain([&action]).find(|&&column| column >= table.dim())
    {
        let requirement = format_args!("from 0 to {}", table.dim() - 1);
        return Err(Error::must_be("each action", requirement, column));
    }
    let bar = limits::non_negative("eps", eps)?.powi(2) / STRICTLY;
    for f in 0..table.len() {
        cancel.check()?;
        for g in 0..f {
            let gap = |&column: &usize| (table.get(f, column) - table.get(g, column)).powi(2);
            let add = |sum: f64, column| Some(sum + gap(column)).filter(|&sum| sum <= bar);
            if gap(&action) > bar && predecessors.iter().try_fold(0.0, add).is_some() {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
