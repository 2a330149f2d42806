//! One search of a catalogue: from groups, through codes, to exact scores.

use super::shortlist::{Draft, Shortlist};
use super::{Group, Index};
use crate::error::Result;
use crate::kernel::{BLOCK, CodeQuery, Codes, Found, Isa, Padded, Picks, RUN, Singles, set_bits};
use crate::search::scan::{Job, Scan};

/// A score, in the index's coordinates and with widths in their stored units.
#[derive(Clone, Debug, Default)]
pub(super) struct Probe {
    pub(super) theta: Padded,
    pub(super) alpha: f64,
    pub(super) codes: CodeQuery,
}

impl Probe {
    /// Returns false if the score is zero or too extreme for the codes.
    #[inline]
    pub(super) fn prepare(&mut self, index: &Index, theta: &Padded, alpha: f64) -> bool {
        self.theta.set_product(theta, &index.varying);
        self.alpha = alpha;
        self.codes.prepare(Isa::active(), &self.theta, alpha)
    }
}

/// What all threads of one search share.
pub(super) struct Sweep<'a> {
    pub(super) job: &'a Job<'a>,
    pub(super) index: &'a Index,
    pub(super) probe: &'a Probe,
    /// The norm of the probe's theta.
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
pub(super) struct Effort {
    pub(super) scanned: usize,
    pub(super) flagged: usize,
    pub(super) scored: usize,
}

/// One thread's state during a search.
#[derive(Clone, Debug, Default)]
pub(super) struct Sweeper {
    pub(super) scan: Scan,
    /// Rows that wait for their exact scores, and their places.
    rows: Vec<u32>,
    places: Vec<Place>,
    /// New widths, to be stored when the search ends.
    pub(super) measured: Vec<(Place, f64)>,
    effort: Effort,
    found: Box<Found>,
    pub(super) draft: Draft,
}

impl Sweeper {
    /// A helper that looks for the best `k`, which are known to score `floor` or more.
    pub(super) fn above(floor: f64, k: usize) -> Self {
        Self { scan: Scan::above(floor, k), ..Self::default() }
    }

    /// Starts to look for the best `k`.
    #[inline]
    pub(super) fn reset(&mut self, k: usize) {
        self.scan.reset(k);
        self.rows.clear();
        self.places.clear();
        self.measured.clear();
        self.effort = Effort::default();
    }

    /// Takes in what another thread found.
    pub(super) fn absorb(&mut self, mut other: Self) {
        self.scan.leaders.absorb(&mut other.scan.leaders);
        self.measured.extend(other.measured);
        self.effort.scanned += other.effort.scanned;
        self.effort.flagged += other.effort.flagged;
        self.effort.scored += other.effort.scored;
    }

    /// Gives back the room that an unusually wide search took.
    #[inline]
    pub(super) fn finish(&mut self) -> Effort {
        self.measured.clear();
        self.measured.shrink_to(4096);
        self.effort
    }

    pub(super) fn bytes(&self) -> usize {
        self.measured.capacity() * size_of::<(Place, f64)>() + self.draft.bytes()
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

impl Sweep<'_> {
    /// Queues or offers every row of a group that could lead.
    #[inline]
    pub(super) fn visit(
        &self,
        sweeper: &mut Sweeper,
        at: usize,
        shortlist: &mut Shortlist,
    ) -> Result<()> {
        let (group, base) = (&self.index.groups[at], self.bases[at]);
        let floor = sweeper.scan.leaders.floor() - base;
        if (self.norm * group.radius + self.probe.alpha * shortlist.widest()) * (1.0 + 1e-9) < floor
        {
            return Ok(());
        }
        let place = |slot: usize, listed: usize| Place {
            slot: (group.first_block * BLOCK + slot) as u32,
            group: at as u32,
            listed: listed as u32,
        };
        let needed = shortlist.needed(group, self.probe, floor);
        shortlist.record(needed.is_some());
        if let Some(blocks) = needed {
            self.sift(sweeper, (&shortlist.codes, &shortlist.widths, blocks), base, |listed| {
                shortlist
                    .entries
                    .get(listed)
                    .map(|&(slot, row)| (row, place(slot as usize, listed)))
            })
        } else {
            let all = (&group.codes, group.part(self.widths), group.rows.len().div_ceil(BLOCK));
            self.sift(sweeper, all, base, |slot| {
                Some((*group.rows.get(slot)?, place(slot, usize::MAX)))
            })
        }
    }

    /// Scans codes, and queues each row whose bound reaches the floor.
    #[inline]
    fn sift(
        &self,
        sweeper: &mut Sweeper,
        (codes, widths, blocks): (&Codes, &[Singles], usize),
        base: f64,
        locate: impl Fn(usize) -> Option<(u32, Place)>,
    ) -> Result<()> {
        let query = &self.probe.codes;
        let mut floor = query.to_bound(sweeper.scan.leaders.floor() - base);
        sweeper.effort.scanned += blocks * BLOCK;
        for first in (0..blocks).step_by(RUN) {
            let run = (first..blocks, floor);
            if sweeper.found.is_dense() {
                sweeper.effort.scanned += (blocks - first).min(RUN) * BLOCK;
            }
            for at in set_bits(codes.scan(Isa::active(), (query, widths), run, &mut sweeper.found))
            {
                let (&bounds, passed) = sweeper.found.block(at);
                sweeper.effort.flagged += passed.count_ones() as usize;
                for lane in set_bits(passed) {
                    let Some((row, place)) = locate((first + at) * BLOCK + lane) else { break };
                    if bounds[lane] >= floor
                        && self.job.available.contains(row as usize)
                        && self.queue(sweeper, row, place)?
                    {
                        floor = query.to_bound(sweeper.scan.leaders.floor() - base);
                    }
                }
            }
        }
        Ok(())
    }

    /// Queues a row for its exact score. Returns whether that flushed the queue.
    #[inline]
    fn queue(&self, sweeper: &mut Sweeper, row: u32, place: Place) -> Result<bool> {
        self.job.rows.prefetch(row as usize);
        sweeper.rows.push(row);
        sweeper.places.push(place);
        // Small batches raise the floor sooner; large ones are cheaper by the row.
        let full = sweeper.rows.len() >= if sweeper.effort.scored < 32 { 8 } else { 32 };
        if full {
            self.flush(sweeper)?;
        }
        Ok(full)
    }

    /// Scores the queued rows exactly.
    #[inline]
    pub(super) fn flush(&self, sweeper: &mut Sweeper) -> Result<()> {
        if !sweeper.rows.is_empty() {
            let batch = sweeper.scan.exact(self.job, Picks::List(&sweeper.rows))?;
            if !self.widths.is_empty() {
                sweeper
                    .measured
                    .extend(sweeper.places.iter().copied().zip(batch.widths().iter().copied()));
            }
            sweeper.effort.scored += sweeper.rows.len();
            sweeper.rows.clear();
            sweeper.places.clear();
        }
        Ok(())
    }
}
