//! What one policy remembers about the catalogues that it has searched.

use std::sync::{Arc, Weak};

use super::backoff::PruningBackoff;
use super::group_search::{GroupSearch, RowsVisited, SearchState};
use super::index::{Catalogue, Index};
use super::quantised_query::QuantisedQuery;
use super::shortlist::{COST_IN_SCANS, Shortlist};
use crate::Result;
use crate::kernel::{
    self, BATCH, BLOCK, Batch, Isa, NormBound, Padded, RowSelection, Rows, Singles, WarmStart,
    threads,
};
use crate::model::{Version, cost};
use crate::search::query::Query;
use crate::search::scan::stages::{Job, Scan};
use crate::search::top_k::TopK;

/// Beyond this many live catalogues, the one that was searched longest ago is forgotten.
const MOST_CACHED: usize = 64;

/// A cache for each catalogue, most recently used first, and workspace that they share.
#[derive(Debug, Default)]
pub struct CatalogueCaches {
    #[expect(clippy::vec_box, reason = "they are reordered whenever catalogues alternate")]
    caches: Vec<Box<CatalogueCache>>,
    work: Workspace,
}

#[derive(Debug, Default)]
struct Workspace {
    query: QuantisedQuery,
    scaled_theta: Padded,
    /// A bound on the score of each group's centre.
    bases: Vec<f64>,
    batch: Batch,
    state: SearchState,
}

#[derive(Debug, Default)]
pub struct CatalogueCache {
    catalogue: Weak<Catalogue>,
    epoch: u64,
    /// Each slot's width when it was last scored, rounded up, in multiples of `width_unit` times the drift then.
    widths: Vec<Singles>,
    width_unit: f64,
    /// The model's version when all widths were last measured.
    measured: Version,
    /// The cost of searches since.
    spent: f64,
    shortlists: Vec<Shortlist>,
    /// The last search's best rows, which give the next one its first threshold.
    seeds: Vec<u32>,
    /// Whether every row is known to lie in the span of the data.
    pub is_spanned: bool,
    warm_start: WarmStart,
    backoff: PruningBackoff,
    recent_cost: f64,
    /// The model's count at the last search.
    last_count: u64,
}

impl CatalogueCaches {
    /// Brings a catalogue's cache to the front, starting afresh if the model has widened.
    #[inline(always)]
    pub fn activate(&mut self, catalogue: &Arc<Catalogue>, epoch: u64) -> &mut CatalogueCache {
        if self.caches.first().is_none_or(|cache| !cache.is_of(catalogue, epoch)) {
            self.bring_forward(catalogue, epoch);
        }
        &mut self.caches[0]
    }

    #[inline(never)]
    fn bring_forward(&mut self, catalogue: &Arc<Catalogue>, epoch: u64) {
        let at = self.caches.iter().position(|cache| cache.is_of(catalogue, epoch));
        let at = at.unwrap_or_else(|| {
            let catalogue = Arc::downgrade(catalogue);
            self.caches.retain(|cache| cache.epoch == epoch && cache.catalogue.strong_count() > 0);
            self.caches.truncate(MOST_CACHED - 1);
            self.caches.push(Box::new(CatalogueCache {
                catalogue,
                epoch,
                ..CatalogueCache::default()
            }));
            self.caches.len() - 1
        });
        self.caches[..=at].rotate_right(1);
    }

    /// What is remembered about a small catalogue.
    #[inline(always)]
    pub fn warm_start(&mut self, catalogue: &Arc<Catalogue>, epoch: u64) -> &mut WarmStart {
        &mut self.activate(catalogue, epoch).warm_start
    }

    /// Notes the share of the active catalogue's rows whose width a plain scan worked out.
    pub fn note_plain(&mut self, widened: f64) {
        self.caches[0].backoff.plain_widened = widened;
    }

    /// Roughly the nanoseconds that the next search will take, if recent ones are a guide.
    #[inline]
    pub fn recent_cost(&self, catalogue: &Arc<Catalogue>, now: Version) -> Option<f64> {
        let cache = self.caches.iter().find(|cache| cache.is_of(catalogue, now.epoch))?;
        let is_recent = now.count <= cache.last_count + cache.last_count / 16 + 1;
        (cache.recent_cost > 0.0 && !cache.backoff.is_paused && is_recent)
            .then_some(cache.recent_cost)
    }

    /// Searches the active catalogue, or returns false if the plain scan should.
    #[inline]
    pub fn search(&mut self, catalogue: &Catalogue, job: &Job, top: &mut TopK) -> Result<bool> {
        let Query { theta, bonus, version, .. } = *job.query;
        let (Some(index), cache) = (&catalogue.index, &mut self.caches[0]) else {
            return Ok(false);
        };
        if cache.backoff.is_paused {
            cache.backoff.repay();
            return Ok(false);
        }
        if bonus.is_some() && cache.wants_widths(job.rows, version) {
            cache.measure_widths(index, version, job.query.widths(job.rows, job.cancel)?);
        }
        let alpha = bonus.map_or(0.0, |bonus| bonus.alpha * cache.width_unit * version.drift);
        if !self.work.query.prepare(index, theta, alpha) {
            return Ok(false);
        }
        cache.shortlists.resize_with(index.groups.len(), Shortlist::default);
        self.work.bound_centres(index, theta);
        self.work.state.reset(top.k());
        cache.seed(job, &mut self.work.state.scan)?;
        let visited = cache.search_groups(index, job, &mut self.work)?;
        std::mem::swap(top, &mut self.work.state.scan.top);
        let redrawn = cache.redraw(index, job, &mut self.work)?;

        let (dot, width) = (cost::dot(theta.len()), cost::width(theta.len()));
        // Rows out of order wait on latency, the more so once they outgrow the cache.
        let gather = dot * if catalogue.features().bytes() > 32 << 20 { 9.0 } else { 3.0 };
        let exact = 5.0 + gather + if cache.widths.is_empty() { 0.0 } else { width - dot };
        let scanned = visited.scanned + redrawn * COST_IN_SCANS as usize;
        let cost = 300.0
            + 15.0 * index.groups.len() as f64
            + scanned as f64 * dot / 10.0
            + visited.flagged as f64 * 2.0
            + visited.scored as f64 * exact;
        cache.spent += cost;
        cache.backoff.spend(cost / cache.backoff.plain_cost(job.rows));
        cache.recent_cost = cost.max(0.5 * cache.recent_cost);
        cache.last_count = version.count;
        Ok(true)
    }

    /// The memory held.
    pub fn bytes(&self) -> usize {
        let each = |cache: &CatalogueCache| {
            size_of_val(&cache.widths[..])
                + cache.shortlists.iter().map(Shortlist::bytes).sum::<usize>()
        };
        self.caches.iter().map(|cache| each(cache)).sum::<usize>() + self.work.state.bytes()
    }
}

impl Workspace {
    #[inline]
    fn bound_centres(&mut self, index: &Index, theta: &Padded) {
        self.scaled_theta.set_product(theta, &index.scales);
        // Covers the rounding of this product, and of a row's exact score near the centre.
        let rounding = (theta.len() + 8) as f64 * 2.0 * f64::EPSILON * self.scaled_theta.norm();
        let centres = Rows::doubles("centres", &index.centres, theta.len());
        self.bases.clear();
        for picks in RowSelection::range(0..centres.len()).chunks(BATCH) {
            let query = NormBound { theta: &self.scaled_theta, slope: rounding };
            let batch = &mut self.batch;
            kernel::bound_by_norm(Isa::active(), &centres, picks, query, f64::INFINITY, batch);
            self.bases.extend_from_slice(&self.batch.scores()[..picks.len()]);
        }
    }
}

/// A stored width. The margin covers float32, and the rounding that later updates add.
#[inline]
fn stored(width: f64) -> f32 {
    (width * (1.0 + 1e-6)).max(1e-20) as f32
}

impl CatalogueCache {
    #[inline]
    fn is_of(&self, catalogue: &Arc<Catalogue>, epoch: u64) -> bool {
        self.catalogue.as_ptr() == Arc::as_ptr(catalogue) && self.epoch == epoch
    }

    /// Whether to measure every width. Scoring only the rows that reach the threshold leaves the bounds
    /// of all the others crowded just under it, which defeats both shortlists and coarse codes.
    #[inline]
    fn wants_widths(&self, rows: &Rows, now: Version) -> bool {
        self.widths.is_empty()
            || (now.has_outgrown(self.measured)
                && self.spent > 2.0 * rows.len() as f64 * cost::width(rows.dim()))
    }

    /// Stores the width of every row.
    fn measure_widths(&mut self, index: &Index, now: Version, widths: Vec<f64>) {
        if self.widths.is_empty() {
            self.width_unit =
                widths.iter().copied().fold(1e-150, f64::max) * (1.0 + 1e-5) / now.drift;
            self.widths = vec![[0.0; BLOCK]; index.blocks];
            self.shortlists.clear();
        }
        (self.measured, self.spent) = (now, 0.0);
        self.shortlists.iter_mut().for_each(Shortlist::outdate);
        for group in &index.groups {
            let slots = self.widths[group.first_block..].as_flattened_mut();
            for (slot, &row) in slots.iter_mut().zip(&group.rows) {
                *slot = stored(widths[row as usize] / (self.width_unit * now.drift));
            }
        }
    }

    /// Raises the threshold to what the last search's best rows score now.
    #[inline]
    fn seed(&self, job: &Job, scan: &mut Scan) -> Result<()> {
        for picks in RowSelection::List(&self.seeds).chunks(BATCH) {
            scan.exact(job, picks)?;
        }
        scan.top.keep_threshold_only();
        Ok(())
    }

    #[inline]
    fn search_groups(
        &mut self,
        index: &Index,
        job: &Job,
        work: &mut Workspace,
    ) -> Result<RowsVisited> {
        let Workspace { query, bases, state, .. } = work;
        let search = GroupSearch {
            job,
            index,
            query,
            norm: query.theta.norm(),
            bases,
            widths: &self.widths,
        };
        // The group with the best centre goes first, to raise the threshold for all the others.
        let favourite =
            (0..bases.len()).fold(0, |best, at| if bases[at] > bases[best] { at } else { best });
        search.visit(state, favourite, &mut self.shortlists[favourite])?;
        search.flush(state)?;

        if bases.len() > 1 {
            let (k, threshold) = (state.scan.top.k(), state.scan.top.threshold());
            let size = (bases.len() << 15).div_ceil(job.rows.len());
            let parts = self.shortlists.chunks_mut(size).enumerate();

            let helpers = threads::split_with(
                parts,
                self.recent_cost,
                job.cancel,
                &mut *state,
                || SearchState::above(threshold, k),
                |state, (part, lists)| {
                    for (at, shortlist) in
                        (part * size..).zip(lists).filter(|(at, _)| *at != favourite)
                    {
                        search.visit(state, at, shortlist)?;
                    }
                    search.flush(state)
                },
            );
            helpers?.into_iter().for_each(|helper| state.absorb(helper));
        }

        let scale = 1.0 / (self.width_unit * job.query.version.drift);
        for &(place, width) in &state.measured {
            let width = stored(width * scale);
            self.widths.as_flattened_mut()[place.slot as usize] = width;
            let listed = self.shortlists[place.group as usize].widths.as_flattened_mut();
            if let Some(listed) = listed.get_mut(place.listed as usize) {
                *listed = width;
            }
        }
        self.seeds.clear();
        self.seeds.extend(state.scan.top.indices().map(|row| row as u32));
        Ok(state.finish())
    }

    /// Draws up again the shortlists that have failed too often. Returns the rows that took.
    #[inline]
    fn redraw(&mut self, index: &Index, job: &Job, work: &mut Workspace) -> Result<usize> {
        let due = index.groups.iter().zip(&self.shortlists).filter(|(_, list)| list.is_due());
        let rows: usize = due.map(|(group, _)| group.rows.len()).sum();
        // Thompson draws scatter around the estimate, so the estimate is the better anchor.
        let is_linear = job.query.bonus.is_none();
        if rows == 0 || (is_linear && !work.query.prepare(index, job.query.estimate, 0.0)) {
            return Ok(0);
        }
        let (parts, query) = (index.groups.iter().zip(&mut self.shortlists), &work.query);

        threads::split_with(
            parts,
            5.0 * rows as f64,
            job.cancel,
            &mut work.state.scratch,
            Default::default,
            |scratch, (group, shortlist)| {
                if shortlist.is_due() {
                    shortlist.redraw(group, query, group.part(&self.widths), scratch);
                }
                Ok(())
            },
        )?;
        Ok(rows)
    }
}
