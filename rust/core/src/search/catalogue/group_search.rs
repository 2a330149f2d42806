//! One search of a catalogue: from groups, through codes, to exact scores.

use super::index::{Group, Index};
use super::quantised_query::QuantisedQuery;
use super::shortlist::{Shortlist, ShortlistWorkspace};
use crate::Result;
use crate::kernel::{BLOCK, Blocks, Found, Isa, RUN, RowSelection, Singles, set_bits};
use crate::search::scan::stages::{Job, Scan};

/// What all threads of one search share.
pub(super) struct GroupSearch<'a> {
    pub(super) job: &'a Job<'a>,
    pub(super) index: &'a Index,
    pub(super) query: &'a QuantisedQuery,
    /// The norm of the query's theta.
    pub(super) norm: f64,
    /// A bound on the score of each group's centre.
    pub(super) bases: &'a [f64],
    /// The stored widths of all groups, or nothing if the score has no bonus.
    pub(super) widths: &'a [Singles],
}

/// Where a row's width is stored.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    /// Among all groups.
    pub(super) slot: u32,
    pub(super) group: u32,
    /// In the group's shortlist; past its end if the row was not found there.
    pub(super) listed: u32,
}

/// How much a search did, in rows.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RowsVisited {
    pub(super) scanned: usize,
    pub(super) flagged: usize,
    pub(super) scored: usize,
}

/// One thread's state during a search.
#[derive(Clone, Debug, Default)]
pub(super) struct SearchState {
    pub(super) scan: Scan,
    /// Rows that wait for their exact scores, and their places.
    rows: Vec<u32>,
    places: Vec<Place>,
    /// New widths, to be stored when the search ends.
    pub(super) measured: Vec<(Place, f64)>,
    visited: RowsVisited,
    found: Box<Found>,
    pub(super) scratch: ShortlistWorkspace,
}

impl SearchState {
    /// A helper that looks for the best `k`, which are known to score `threshold` or more.
    pub(super) fn above(threshold: f64, k: usize) -> Self {
        Self { scan: Scan::above(threshold, k), ..Self::default() }
    }

    /// Starts to look for the best `k`.
    #[inline]
    pub(super) fn reset(&mut self, k: usize) {
        self.scan.reset(k);
        self.rows.clear();
        self.places.clear();
        self.measured.clear();
        self.visited = RowsVisited::default();
    }

    /// Takes in what another thread found.
    pub(super) fn absorb(&mut self, mut other: Self) {
        self.scan.top.absorb(&mut other.scan.top);
        self.measured.extend(other.measured);
        self.visited.scanned += other.visited.scanned;
        self.visited.flagged += other.visited.flagged;
        self.visited.scored += other.visited.scored;
    }

    /// Gives back the room that an unusually wide search took.
    #[inline]
    pub(super) fn finish(&mut self) -> RowsVisited {
        self.measured.clear();
        self.measured.shrink_to(4096);
        self.visited
    }

    pub(super) fn bytes(&self) -> usize {
        self.measured.capacity() * size_of::<(Place, f64)>() + self.scratch.bytes()
    }
}

impl Group {
    /// This group's part of the widths of all groups, which may be empty.
    #[inline]
    pub(super) fn part<'a>(&self, widths: &'a [Singles]) -> &'a [Singles] {
        widths
            .get(self.first_block..self.first_block + self.rows.len().div_ceil(BLOCK))
            .unwrap_or_default()
    }
}

impl GroupSearch<'_> {
    /// Queues or offers every row of a group that could lead.
    #[inline]
    pub(super) fn visit(
        &self,
        state: &mut SearchState,
        at: usize,
        shortlist: &mut Shortlist,
    ) -> Result<()> {
        let (group, base) = (&self.index.groups[at], self.bases[at]);
        let threshold = state.scan.top.threshold() - base;
        if (self.norm * group.radius + self.query.alpha * shortlist.widest()) * (1.0 + 1e-9)
            < threshold
        {
            return Ok(());
        }
        let place = |slot: usize, listed: usize| Place {
            slot: (group.first_block * BLOCK + slot) as u32,
            group: at as u32,
            listed: listed as u32,
        };
        let needed = shortlist.needed(group, self.query, threshold);
        shortlist.record(needed.is_some());
        if let Some(blocks) = needed {
            let rows = Blocks { codes: &shortlist.codes, widths: &shortlist.widths };
            self.scan_codes(state, rows, blocks, base, |listed| {
                shortlist
                    .entries
                    .get(listed)
                    .map(|&(slot, row)| (row, place(slot as usize, listed)))
            })
        } else {
            let rows = Blocks { codes: &group.codes, widths: group.part(self.widths) };
            self.scan_codes(state, rows, group.rows.len().div_ceil(BLOCK), base, |slot| {
                Some((*group.rows.get(slot)?, place(slot, usize::MAX)))
            })
        }
    }

    /// Scans codes, and queues each row whose bound reaches the threshold.
    #[inline]
    fn scan_codes(
        &self,
        state: &mut SearchState,
        rows: Blocks,
        blocks: usize,
        base: f64,
        locate: impl Fn(usize) -> Option<(u32, Place)>,
    ) -> Result<()> {
        let query = &self.query.codes;
        let mut threshold = query.to_bound(state.scan.top.threshold() - base);
        state.visited.scanned += blocks * BLOCK;
        for first in (0..blocks).step_by(RUN) {
            if state.found.is_dense() {
                state.visited.scanned += (blocks - first).min(RUN) * BLOCK;
            }
            let passed =
                rows.scan(Isa::active(), query, first..blocks, threshold, &mut state.found);
            for at in set_bits(passed) {
                let (&bounds, passed) = state.found.block(at);
                state.visited.flagged += passed.count_ones() as usize;
                for lane in set_bits(passed) {
                    let Some((row, place)) = locate((first + at) * BLOCK + lane) else { break };
                    if bounds[lane] >= threshold
                        && self.job.available.contains(row as usize)
                        && self.queue(state, row, place)?
                    {
                        threshold = query.to_bound(state.scan.top.threshold() - base);
                    }
                }
            }
        }
        Ok(())
    }

    /// Queues a row for its exact score. Returns whether that flushed the queue.
    #[inline]
    fn queue(&self, state: &mut SearchState, row: u32, place: Place) -> Result<bool> {
        self.job.rows.prefetch(row as usize);
        state.rows.push(row);
        state.places.push(place);
        // Small batches raise the threshold sooner; large ones are cheaper by the row.
        let full = state.rows.len() >= if state.visited.scored < 32 { 8 } else { 32 };
        if full {
            self.flush(state)?;
        }
        Ok(full)
    }

    /// Scores the queued rows exactly.
    #[inline]
    pub(super) fn flush(&self, state: &mut SearchState) -> Result<()> {
        if !state.rows.is_empty() {
            let batch = state.scan.exact(self.job, RowSelection::List(&state.rows))?;
            if !self.widths.is_empty() {
                state
                    .measured
                    .extend(state.places.iter().copied().zip(batch.widths().iter().copied()));
            }
            state.visited.scored += state.rows.len();
            state.rows.clear();
            state.places.clear();
        }
        Ok(())
    }
}
