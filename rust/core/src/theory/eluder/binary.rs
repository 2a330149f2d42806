//! Tables of two values, where a pair vouches for an action exactly if it agrees on all before.
//!
//! The last step's pair confines the earlier actions to where it agrees. So, for the actions `R`,
//! `best(R) = 1 + max best(R without a pair's mask)`, over the masks that meet `R`.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::clock::Clock;
use super::pairs::{Pairs, deadline_bound};
use super::peel::{Peeler, Sequence};
use crate::Result;
use crate::kernel::{self, Isa, threads};

/// Each thread's memory is cleared at this many entries: about 70 MiB.
const MOST_CACHED: usize = 3 << 20;

#[derive(Default)]
struct Walker {
    /// A length that each set of actions is known not to reach.
    failures: HashMap<u64, u8>,
    spare: Vec<Vec<u64>>,
    /// The actions found, first step first.
    set: Vec<usize>,
    nodes: usize,
}

/// Lengthens `best` until it cannot be, and then lowers `upper` to it.
pub(super) fn solve(
    pairs: &Pairs,
    masks: &[u64],
    best: &mut Sequence,
    upper: &mut usize,
    clock: &Clock,
) -> Result<()> {
    let (all, mut own) = (masks.iter().fold(0, |all, mask| all | mask), Walker::default());
    let mut lasts = masks.to_vec();
    lasts.sort_by_key(|mask| mask.count_ones());
    while best.steps.len() < *upper {
        let length = best.steps.len() + 1;
        let first = AtomicUsize::new(usize::MAX);
        let found = std::sync::Mutex::new(Vec::new());
        let parts = lasts.iter().enumerate();
        let nanoseconds = 1.6_f64.powi(length as i32) * masks.len() as f64;
        threads::split_with(
            parts,
            nanoseconds,
            clock.cancel,
            &mut own,
            Walker::default,
            |walker, (part, &last)| {
                let is_wanted = || first.load(Relaxed) > part;
                if is_wanted()
                    && walker.reaches(masks, all & !last, length - 1, clock, &is_wanted)?
                {
                    walker.set.push(last.trailing_zeros() as usize);
                    first.fetch_min(part, Relaxed);
                    found
                        .lock()
                        .expect("nothing panics under it")
                        .push((part, std::mem::take(&mut walker.set)));
                }
                Ok(())
            },
        )?;
        let set = found.into_inner().expect("nothing panics under it").into_iter().min();
        match set {
            Some((_, set)) => {
                *best = Peeler::default().order(pairs, &set, clock)?.expect("it was built in order")
            }
            None => *upper = best.steps.len(),
        }
    }
    Ok(())
}

impl Walker {
    /// Whether some of `actions` make a sequence of this length. If so, they are left in `set`.
    fn reaches(
        &mut self,
        masks: &[u64],
        actions: u64,
        length: usize,
        clock: &Clock,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<bool> {
        if length == 0 {
            return Ok(true);
        }
        let count = actions.count_ones() as usize;
        if count < length
            || self.failures.get(&actions).is_some_and(|&failed| usize::from(failed) <= length)
        {
            return Ok(false);
        }
        self.nodes += masks.len();
        if self.nodes > 1 << 16 {
            self.nodes = 0;
            clock.check()?;
        }
        let (mut own, mut sizes) = (self.spare.pop().unwrap_or_default(), [0; 65]);
        kernel::restrict(Isa::active(), masks, actions, &mut sizes, &mut own);
        let mut reached = false;
        if deadline_bound((1..=count).rev().map(|size| sizes[size] as usize)) >= length {
            // Small masks leave the most. One that contains another leaves less, and is passed over.
            let mut lasts = self.spare.pop().unwrap_or_default();
            kernel::smallest(Isa::active(), &own, count + 1 - length, &mut lasts);
            for (at, &last) in lasts.iter().enumerate() {
                let is_minimal = lasts[..at].iter().all(|other| other & !last != 0);
                if is_minimal
                    && self.reaches(&own, actions & !last, length - 1, clock, is_wanted)?
                {
                    self.set.push(last.trailing_zeros() as usize);
                    reached = true;
                }
                if reached || !is_wanted() {
                    break;
                }
            }
            self.spare.push(lasts);
        }
        self.spare.push(own);
        if !reached && is_wanted() {
            if self.failures.len() >= MOST_CACHED {
                self.failures.clear();
            }
            self.failures.insert(actions, length as u8);
        }
        Ok(reached)
    }
}
