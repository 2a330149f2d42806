//! What one policy remembers about the catalogues that it has searched.

use std::sync::{Arc, Weak};

use super::shortlist::{COST_IN_SCANS, Shortlist};
use super::sweep::{Effort, Probe, Sweep, Sweeper};
use super::{Catalogue, Index};
use crate::cancel::Cancel;
use crate::error::Result;
use crate::kernel::{
    self, BATCH, BLOCK, Batch, Isa, Padded, Picks, Recollection, Rows, Singles, threads,
};
use crate::model::{Mark, SharedModel, dot_nanoseconds, width_nanoseconds};
use crate::search::Leaders;
use crate::search::scan::{Job, Scan, Score};

/// Beyond this many live catalogues, the one that was searched longest ago is forgotten.
const MOST_REMEMBERED: usize = 64;

/// A memory for each catalogue, most recently used first, and workspace that they share.
#[derive(Clone, Debug, Default)]
pub struct Memories {
    #[expect(clippy::vec_box, reason = "they are reordered whenever catalogues alternate")]
    memories: Vec<Box<Memory>>,
    work: Workspace,
}

#[derive(Clone, Debug, Default)]
struct Workspace {
    probe: Probe,
    scaled_theta: Padded,
    /// A bound on the score of each group's centre.
    bases: Vec<f64>,
    batch: Batch,
    sweeper: Sweeper,
}

#[derive(Clone, Debug, Default)]
struct Memory {
    catalogue: Weak<Catalogue>,
    epoch: u64,
    /// Each slot's width when it was last scored, rounded up, in multiples of `width_unit` times the drift then.
    widths: Vec<Singles>,
    width_unit: f64,
    /// The model's mark when all widths were last measured, and the cost of searches since.
    measured: (Mark, f64),
    shortlists: Vec<Shortlist>,
    /// The last search's leaders, which give the next one its first floor.
    seeds: Vec<u32>,
    /// Whether every row is known to lie in the span of the data.
    spanned: bool,
    recollection: Recollection,
    budget: Budget,
    /// The cost of recent searches, and the model's count at the last one.
    recent: (f64, u64),
}

/// Falls back to the plain scan when pruning costs more than it saves.
///
/// The balance is in plain scans. Pruning stops when it is spent, and each plain scan then pays a
/// little back, so hopeless pruning adds under a tenth to the plain scan's time.
#[derive(Clone, Debug, Default)]
struct Budget {
    debt: f64,
    resting: bool,
    /// The share of rows whose width the last plain scan had to work out.
    plain_widened: f64,
}

impl Budget {
    const MOST_DEBT: f64 = 24.0;
    const REPAYMENT: f64 = 0.08;

    fn plain_nanoseconds(&self, rows: &Rows) -> f64 {
        let (dot, width) = (dot_nanoseconds(rows.dim()), width_nanoseconds(rows.dim()));
        rows.len() as f64 * (dot + self.plain_widened * (width - dot) / 2.0) * 0.75
    }

    fn spend(&mut self, plain_scans: f64) {
        self.debt = (self.debt + plain_scans - 1.0).max(0.0);
        self.resting = self.debt > Self::MOST_DEBT;
    }

    fn repay(&mut self) {
        self.debt -= Self::REPAYMENT;
        self.resting = self.debt > Self::MOST_DEBT - 4.0;
    }
}

impl Memories {
    /// Brings a catalogue's memory to the front, starting afresh if the model has widened.
    #[inline]
    pub fn recall(&mut self, catalogue: &Arc<Catalogue>, model: &SharedModel) {
        if self.memories.first().is_none_or(|memory| !memory.is_of(catalogue, model)) {
            self.bring_forward(catalogue, model);
        }
    }

    fn bring_forward(&mut self, catalogue: &Arc<Catalogue>, model: &SharedModel) {
        let at = self.memories.iter().position(|memory| memory.is_of(catalogue, model));
        let at = at.unwrap_or_else(|| {
            let (catalogue, epoch) = (Arc::downgrade(catalogue), model.epoch());
            self.memories
                .retain(|memory| memory.epoch == epoch && memory.catalogue.strong_count() > 0);
            self.memories.truncate(MOST_REMEMBERED - 1);
            self.memories.push(Box::new(Memory { catalogue, epoch, ..Memory::default() }));
            self.memories.len() - 1
        });
        self.memories[..=at].rotate_right(1);
    }

    /// What is remembered about the recalled catalogue, if it is a small one.
    #[inline]
    pub fn recollection(&mut self) -> &mut Recollection {
        &mut self.memories[0].recollection
    }

    /// Whether every row of the recalled catalogue is known to lie in the span of the data.
    pub fn spanned(&mut self) -> &mut bool {
        &mut self.memories[0].spanned
    }

    /// Notes the share of the recalled catalogue's rows whose width a plain scan worked out.
    pub fn note_plain(&mut self, widened: f64) {
        self.memories[0].budget.plain_widened = widened;
    }

    /// About how long the next search will take, if recent ones are a guide.
    #[inline]
    pub fn nanoseconds(&self, catalogue: &Arc<Catalogue>, model: &SharedModel) -> Option<f64> {
        let memory = self.memories.iter().find(|memory| memory.is_of(catalogue, model))?;
        let (cost, count) = memory.recent;
        (cost > 0.0 && !memory.budget.resting && model.ridge().count() <= count + count / 16 + 1)
            .then_some(cost)
    }

    /// Searches the recalled catalogue, or returns false if the plain scan should.
    #[inline]
    pub fn search(
        &mut self,
        (catalogue, model): (&Catalogue, &SharedModel),
        (job, leaders): (&Job, &mut Leaders),
        cancel: &Cancel,
    ) -> Result<bool> {
        let (Some(index), memory) = (&catalogue.index, &mut self.memories[0]) else {
            return Ok(false);
        };
        if memory.budget.resting {
            memory.budget.repay();
            return Ok(false);
        }
        let (theta, alpha) = match job.score {
            Score::Linear(theta) => (theta, 0.0),
            Score::Optimistic((_, theta, alpha)) => {
                if memory.wants_widths(job.rows, model) {
                    memory.measure_widths(index, model, model.bonuses(job.rows, None, cancel)?);
                }
                (theta, alpha * memory.width_unit * model.drift())
            }
        };
        if !self.work.probe.prepare(index, theta, alpha) {
            return Ok(false);
        }
        memory.shortlists.resize_with(index.groups.len(), Shortlist::default);
        self.work.bound_centres(index, theta);
        self.work.sweeper.reset(leaders.k());
        memory.seed(job, &mut self.work.sweeper.scan)?;
        let effort = memory.sweep(index, (job, model.drift()), &mut self.work, cancel)?;
        std::mem::swap(leaders, &mut self.work.sweeper.scan.leaders);
        let redrawn = memory.redraw(index, (job, model), &mut self.work, cancel)?;

        let (dot, width) = (dot_nanoseconds(model.dim()), width_nanoseconds(model.dim()));
        // Rows out of order wait on latency, the more so once they outgrow the cache.
        let gather = dot * if catalogue.features.bytes() > 32 << 20 { 9.0 } else { 3.0 };
        let exact = 5.0 + gather + if memory.widths.is_empty() { 0.0 } else { width - dot };
        let scanned = effort.scanned + redrawn * COST_IN_SCANS as usize;
        let cost = 300.0
            + 15.0 * index.groups.len() as f64
            + scanned as f64 * dot / 10.0
            + effort.flagged as f64 * 2.0
            + effort.scored as f64 * exact;
        memory.measured.1 += cost;
        memory.budget.spend(cost / memory.budget.plain_nanoseconds(job.rows));
        memory.recent = (cost.max(0.5 * memory.recent.0), model.ridge().count());
        Ok(true)
    }

    /// The memory held.
    pub fn bytes(&self) -> usize {
        let each = |memory: &Memory| {
            size_of_val(&memory.widths[..])
                + memory.shortlists.iter().map(Shortlist::bytes).sum::<usize>()
        };
        self.memories.iter().map(|memory| each(memory)).sum::<usize>() + self.work.sweeper.bytes()
    }
}

impl Workspace {
    #[inline]
    fn bound_centres(&mut self, index: &Index, theta: &Padded) {
        self.scaled_theta.set_product(theta, &index.scales);
        // Covers the rounding of this product, and of a row's exact score near the centre.
        let rounding = (theta.len() + 8) as f64 * 2.0 * f64::EPSILON * self.scaled_theta.norm();
        let centres = Rows::new(
            "centres",
            kernel::Values::Double(&index.centres),
            index.groups.len(),
            theta.len(),
        );
        self.bases.clear();
        for picks in Picks::range(0..centres.len()).chunks(BATCH) {
            let query = (&self.scaled_theta, rounding);
            kernel::bound_by_norm(
                Isa::active(),
                &centres,
                picks,
                query,
                f64::INFINITY,
                &mut self.batch,
            );
            self.bases.extend_from_slice(&self.batch.scores()[..picks.len()]);
        }
    }
}

/// A stored width. The margin covers float32, and the rounding that later updates add.
#[inline]
fn stored(width: f64) -> f32 {
    (width * (1.0 + 1e-6)).max(1e-20) as f32
}

impl Memory {
    #[inline]
    fn is_of(&self, catalogue: &Arc<Catalogue>, model: &SharedModel) -> bool {
        self.catalogue.as_ptr() == Arc::as_ptr(catalogue) && self.epoch == model.epoch()
    }

    /// Whether to measure every width. Scoring only the rows that reach the floor leaves the bounds
    /// of all the others crowded just under it, which defeats both shortlists and coarse codes.
    #[inline]
    fn wants_widths(&self, rows: &Rows, model: &SharedModel) -> bool {
        let (then, spent) = self.measured;
        self.widths.is_empty()
            || (model.has_outgrown(then)
                && spent > 2.0 * rows.len() as f64 * width_nanoseconds(rows.dim()))
    }

    /// Stores the width of every row.
    fn measure_widths(&mut self, index: &Index, model: &SharedModel, widths: Vec<f64>) {
        if self.widths.is_empty() {
            self.width_unit =
                widths.iter().copied().fold(1e-150, f64::max) * (1.0 + 1e-5) / model.drift();
            self.widths = vec![[0.0; BLOCK]; index.blocks];
            self.shortlists.clear();
        }
        self.measured = (model.mark(), 0.0);
        self.shortlists.iter_mut().for_each(Shortlist::outdate);
        for group in &index.groups {
            let slots = self.widths[group.first_block..].as_flattened_mut();
            for (slot, &row) in slots.iter_mut().zip(&group.rows) {
                *slot = stored(widths[row as usize] / (self.width_unit * model.drift()));
            }
        }
    }

    /// Raises the floor to what the last search's leaders score now.
    #[inline]
    fn seed(&self, job: &Job, scan: &mut Scan) -> Result<()> {
        for picks in Picks::List(&self.seeds).chunks(BATCH) {
            scan.exact(job, picks)?;
        }
        scan.leaders.keep_floor_only();
        Ok(())
    }

    #[inline]
    fn sweep(
        &mut self,
        index: &Index,
        (job, drift): (&Job, f64),
        work: &mut Workspace,
        cancel: &Cancel,
    ) -> Result<Effort> {
        let Workspace { probe, bases, sweeper, .. } = work;
        let sweep =
            Sweep { job, index, probe, norm: probe.theta.norm(), bases, widths: &self.widths };
        // The group with the best centre goes first, to raise the floor for all the others.
        let favourite =
            (0..bases.len()).fold(0, |best, at| if bases[at] > bases[best] { at } else { best });
        sweep.visit(sweeper, favourite, &mut self.shortlists[favourite])?;
        sweep.flush(sweeper)?;

        if bases.len() > 1 {
            let (k, floor) = (sweeper.scan.leaders.k(), sweeper.scan.leaders.floor());
            let size = (bases.len() << 15).div_ceil(job.rows.len());
            let parts = self.shortlists.chunks_mut(size).enumerate();
            let states = (&mut *sweeper, || Sweeper::above(floor, k));
            let helpers = threads::split_with(
                parts,
                self.recent.0,
                cancel,
                states,
                |sweeper, (part, lists)| {
                    for (at, shortlist) in
                        (part * size..).zip(lists).filter(|(at, _)| *at != favourite)
                    {
                        sweep.visit(sweeper, at, shortlist)?;
                    }
                    sweep.flush(sweeper)
                },
            );
            helpers?.into_iter().for_each(|helper| sweeper.absorb(helper));
        }

        let scale = 1.0 / (self.width_unit * drift);
        for &(place, width) in &sweeper.measured {
            let width = stored(width * scale);
            self.widths.as_flattened_mut()[place.slot as usize] = width;
            let listed = self.shortlists[place.group as usize].widths.as_flattened_mut();
            if let Some(listed) = listed.get_mut(place.listed as usize) {
                *listed = width;
            }
        }
        self.seeds.clear();
        self.seeds.extend(sweeper.scan.leaders.indices().map(|row| row as u32));
        Ok(sweeper.finish())
    }

    /// Draws up again the shortlists that have failed too often. Returns the rows that took.
    #[inline]
    fn redraw(
        &mut self,
        index: &Index,
        (job, model): (&Job, &SharedModel),
        work: &mut Workspace,
        cancel: &Cancel,
    ) -> Result<usize> {
        let due = index.groups.iter().zip(&self.shortlists).filter(|(_, list)| list.is_due());
        let rows: usize = due.map(|(group, _)| group.rows.len()).sum();
        // Thompson draws scatter around the estimate, so the estimate is the better anchor.
        let is_linear = matches!(job.score, Score::Linear(_));
        if rows == 0
            || (is_linear && !work.probe.prepare(index, &model.ridge().estimates()[0], 0.0))
        {
            return Ok(0);
        }
        let (parts, probe) = (index.groups.iter().zip(&mut self.shortlists), &work.probe);
        let states = (&mut work.sweeper.draft, Default::default);
        threads::split_with(
            parts,
            5.0 * rows as f64,
            cancel,
            states,
            |draft, (group, shortlist)| {
                if shortlist.is_due() {
                    shortlist.redraw(group, (probe, group.part(&self.widths)), draft);
                }
                Ok(())
            },
        )?;
        Ok(rows)
    }
}
