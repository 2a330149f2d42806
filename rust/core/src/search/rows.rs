//! The search for the best rows of features: by a plain scan, or through a catalogue's index.

use std::sync::Arc;

use super::available::Available;
use super::call::Call;
use super::catalogue::cache::CatalogueCaches;
use super::catalogue::index::Catalogue;
use super::offer::Offer;
use super::query::Query;
use super::scan::plain::PlainScan;
use super::scan::stages::Job;
use super::ties::{Ranked, write_with_random_ties};
use super::top_k::TopK;
use crate::Result;
use crate::kernel::{BATCH, Isa, Posterior, RowSelection};
use crate::model::{Version, cost};

/// Workspace and caches for searching under one model. None of it affects an answer.
///
/// Its callers have checked the shape of the offer, and that enough of it is available.
#[derive(Debug, Default)]
pub struct RowSearch {
    plain: PlainScan,
    caches: CatalogueCaches,
}

impl RowSearch {
    /// The first available row with the highest score.
    #[inline(always)]
    pub fn best(&mut self, query: &Query, call: &Call) -> Result<usize> {
        if let (Offer::Catalogue(catalogue), Available::All, None) =
            (call.offer, call.available, query.span())
            && let Some(rows) = catalogue.transposed()
        {
            let warm_start = self.caches.warm_start(catalogue, query.version.epoch);
            return Ok(match query.with_bonus() {
                None => rows.best_linear(Isa::active(), query.theta, warm_start),
                Some(score) => {
                    rows.best_optimistic(Isa::active(), score, query.version.drift, warm_start)
                }
            });
        }
        Ok(self.top_k(*query, 1, call)?.best())
    }

    /// The `k` available rows with the highest scores.
    #[inline(never)]
    pub fn top_k(&mut self, query: Query, k: usize, call: &Call) -> Result<&mut TopK> {
        let rows = &call.offer.rows();
        let all = RowSelection::range(0..rows.len());
        let job = Job::new(&query, rows, call);
        self.plain.scan.reset(k);
        if rows.len() <= BATCH && query.span().is_none() {
            self.plain.scan.exact(&job, all)?;
        } else if let Offer::Catalogue(catalogue) = call.offer {
            self.search_catalogue(catalogue, job)?;
        } else if !self.plain.run_outside_span(&job)? {
            self.plain.run(job, all)?;
        }
        self.plain.scan.top.found()
    }

    /// Fills `out` with the best available rows, with exact ties in the order that `seed` gives.
    pub fn write_with_random_ties(
        &mut self,
        query: Query,
        call: &Call,
        seed: u64,
        out: &mut [i64],
    ) -> Result<()> {
        struct Rows<'a>(&'a mut RowSearch, Query<'a>, &'a Call<'a>);
        impl Ranked for Rows<'_> {
            fn best(&mut self, k: usize) -> Result<&mut TopK> {
                self.0.top_k(self.1, k, self.2)
            }
        }
        let count = call.available.count(call.offer.shape()[0]);
        write_with_random_ties(&mut Rows(self, query, call), count, seed, out)
    }

    /// `k` available rows, chosen and ordered uniformly.
    #[inline(never)]
    pub fn shuffle(&mut self, k: usize, call: &mut Call) -> Result<&mut TopK> {
        if let Offer::Rows(rows) = call.offer {
            rows.check_all(call.cancel)?;
        }
        self.plain.scan.reset(k);
        let len = call.offer.rows().len();
        call.available.shuffle(len, &mut call.generator, &mut self.plain.scan.top);
        Ok(&mut self.plain.scan.top)
    }

    #[inline]
    fn search_catalogue(&mut self, catalogue: &Arc<Catalogue>, job: Job) -> Result<()> {
        let Self { plain, caches } = self;
        let cache = caches.activate(catalogue, job.query.version.epoch);
        if job.query.span().is_some() && !cache.is_spanned {
            if plain.run_outside_span(&job)? {
                return Ok(());
            }
            cache.is_spanned = true;
        }
        let len = job.rows.len();
        if let Available::Listed(rows) = job.available {
            plain.run(Job { available: &Available::All, ..job }, RowSelection::List(rows))?;
        } else if plain.scan.top.k() * 8 > job.available.count(len)
            || !caches.search(catalogue, &job, &mut plain.scan.top)?
        {
            let widened = plain.run(job, RowSelection::range(0..len))?;
            caches.note_plain(widened as f64 / len as f64);
        }
        Ok(())
    }

    /// The leader of a very small catalogue, if a mix of IDS is sure to play it with this coin.
    #[inline]
    pub fn certain_leader(
        &mut self,
        offer: &Offer,
        posterior: Posterior,
        epoch: u64,
        coin: f64,
    ) -> Option<usize> {
        // With more rows, the test fails or repeats too much of the work that it would save.
        let Offer::Catalogue(catalogue) = offer else { return None };
        let rows = catalogue.transposed().filter(|_| offer.shape()[0] <= BATCH)?;
        let cache = self.caches.warm_start(catalogue, epoch);
        rows.certain_leader(Isa::active(), posterior, coin, cache)
    }

    /// Roughly the nanoseconds that a decision will take, going by recent ones where it can.
    #[inline]
    pub fn cost(&self, offer: &Offer, version: Version) -> f64 {
        let [len, dim] = offer.shape();
        self.recent_cost(offer, version).unwrap_or(cost::scan(len, dim))
    }

    #[inline]
    pub(super) fn recent_cost(&self, offer: &Offer, version: Version) -> Option<f64> {
        let Offer::Catalogue(catalogue) = offer else { return None };
        self.caches.recent_cost(catalogue, version)
    }

    /// The memory held for catalogues.
    pub fn bytes(&self) -> usize {
        self.caches.bytes()
    }
}
