//! Whether any feasible set has a given size, by including or excluding each action in turn.
//!
//! A branch ends when no pair could vouch for the last action of any set below it, or when what it
//! has included is itself not feasible.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::clock::Clock;
use super::pairs::Pairs;
use super::peel::Peeler;
use crate::Result;
use crate::kernel::{self, Completion, Isa, Padded, PartialSums, threads};

/// The most sums that are tabled: 256 MiB.
const MOST_SUMS: usize = 1 << 25;
/// Beyond this many actions no search could end, and its recursion would be too deep.
const MOST_ACTIONS: usize = 400;
/// The first actions, whose choices are shared out among the threads.
const SHARED: usize = 10;
/// A partial set is tested once it lacks at most this many actions: smaller ones seldom fail.
const CHECK_NEEDED: usize = 4;
/// The test pays only if at least this many more actions remain than are lacking.
const CHECK_SLACK: usize = 3;

struct Search<'a> {
    pairs: &'a Pairs,
    size: usize,
    /// `cheapest[i][k]`: each pair's sum of its `k` smallest gaps from action `i` on.
    cheapest: Vec<Vec<Padded>>,
    /// Each pair's largest gap from action `i` on.
    top: Vec<Padded>,
    clock: &'a Clock<'a>,
    /// The first part in which a set has been found.
    found: AtomicUsize,
}

#[derive(Default)]
struct Walker {
    part: usize,
    set: Vec<usize>,
    /// The live partial sums at each depth.
    levels: Vec<Vec<PartialSums>>,
    peeler: Peeler,
    nodes: usize,
    work: usize,
    answer: Option<(usize, Vec<usize>)>,
}

/// A feasible set of `size` actions if there is one, and the nodes visited; `None` if it cannot tell.
pub(super) fn find(
    pairs: &Pairs,
    size: usize,
    clock: &Clock,
) -> Result<Option<(Option<Vec<usize>>, usize)>> {
    let (actions, live) = (pairs.gaps.len(), pairs.reaching(size));
    if !pairs.complete
        || actions > MOST_ACTIONS
        || live.next_multiple_of(8) * actions * (size + 2) > MOST_SUMS
    {
        return Ok(None);
    }
    // Built from the back. The k smallest either include this action's gap or do not.
    let (mut cheapest, mut top) = (vec![vec![Padded::zeros(live)]], vec![Padded::zeros(live)]);
    for (later, gaps) in pairs.gaps.iter().rev().enumerate() {
        clock.check()?;
        let combine = |pick: &dyn Fn(usize) -> f64| {
            Padded::from_slice(&(0..live).map(pick).collect::<Vec<_>>())
        };
        let sums = |k: usize| {
            let without = |pair| cheapest[later].get(k).map_or(f64::INFINITY, |sums| sums[pair]);
            combine(&|pair| {
                if k == 0 {
                    0.0
                } else {
                    without(pair).min(cheapest[later][k - 1][pair] + gaps[pair])
                }
            })
        };
        cheapest.push((0..=size.min(later + 1)).map(sums).collect());
        top.push(combine(&|pair| top[later][pair].max(gaps[pair])));
    }
    cheapest.reverse();
    top.reverse();

    let search = Search { pairs, size, cheapest, top, clock, found: AtomicUsize::new(usize::MAX) };
    let (mut own, nanoseconds) = (Walker::default(), 2_f64.powi(actions as i32));
    let parts = 0..1 << SHARED.min(actions);
    let helpers = threads::split_with(
        parts,
        nanoseconds,
        clock.cancel,
        &mut own,
        Walker::default,
        |walker, part| {
            walker.part = part;
            walker.levels.resize_with(actions + 1, Vec::new);
            walker.levels[0] = (0..live.div_ceil(8)).map(PartialSums::empty).collect();
            search.descend(walker, 0)
        },
    )?;
    let walkers = || helpers.iter().chain([&own]);
    let first = walkers().filter_map(|walker| walker.answer.clone()).min();
    // The count is used only when no set was found. Every part then ran to its end, so it is repeatable.
    let nodes = walkers().map(|walker| walker.nodes).sum();
    Ok(Some((first.map(|(_, set)| set), nodes)))
}

impl Search<'_> {
    fn descend(&self, walker: &mut Walker, action: usize) -> Result<()> {
        (walker.nodes, walker.work) = (walker.nodes + 1, walker.work + walker.levels[action].len());
        if walker.work > 1 << 14 {
            walker.work = 0;
            self.clock.check()?;
        }
        if walker.set.len() == self.size {
            // Exclusions to the end would reach this set again from other parts: one is enough.
            let is_own = action >= SHARED
                || walker.part.trailing_zeros() as usize
                    >= SHARED.min(self.pairs.gaps.len()) - action;
            if is_own && walker.peeler.order(self.pairs, &walker.set, self.clock)?.is_some() {
                self.found.fetch_min(walker.part, Relaxed);
                walker.answer.get_or_insert((walker.part, walker.set.clone()));
            }
            return Ok(());
        }
        for include in [false, true] {
            let needed = self.size - walker.set.len() - usize::from(include);
            let shared = SHARED.min(self.pairs.gaps.len());
            let is_other_part =
                action < shared && (walker.part >> (shared - 1 - action) & 1 == 1) != include;
            if is_other_part || self.found.load(Relaxed) <= walker.part {
                continue;
            }
            let Some(cheapest) = self.cheapest[action + 1].get(needed) else { continue };
            let with_largest = needed
                .checked_sub(1)
                .map(|k| (&self.cheapest[action + 1][k], &self.top[action + 1]));
            let [here, next] = walker
                .levels
                .get_disjoint_mut([action, action + 1])
                .expect("sized for every action");

            let added = include.then(|| &self.pairs.gaps[action]);
            let completion = Completion { cheapest, with_largest };
            kernel::survivors(Isa::active(), here, added, completion, self.pairs.floor, next);
            if next.is_empty() {
                continue;
            }
            walker.set.extend(include.then_some(action));
            let outcome = if include && self.is_hopeless(walker, action)? {
                Ok(())
            } else {
                self.descend(walker, action + 1)
            };
            walker.set.truncate(self.size - needed - usize::from(include));
            outcome?;
        }
        Ok(())
    }

    /// Whether the set so far is not feasible. That is worth asking only above a large subtree.
    fn is_hopeless(&self, walker: &mut Walker, action: usize) -> Result<bool> {
        let (needed, left) = (self.size - walker.set.len(), self.pairs.gaps.len() - action - 1);
        let is_worth = (1..=CHECK_NEEDED).contains(&needed) && left >= needed + CHECK_SLACK;
        Ok(is_worth && walker.peeler.order(self.pairs, &walker.set, self.clock)?.is_none())
    }
}
