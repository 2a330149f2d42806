//! The stages through which one thread takes the rows of a scan.
//!
//! A linear score is exact after one pass. An optimistic score goes through up to three stages,
//! each dearer than the last: `mean + slope·|x|`, the whole score in float32, and the whole
//! score in float64. A stage that rules out too little is skipped for a while.

use super::backoff::Backoff;
use crate::kernel::{
    self, BATCH, Batch, Isa, NormBound, QueryF32, RowSelection, Rows, Tile, set_bits,
};
use crate::search::available::Available;
use crate::search::call::Call;
use crate::search::query::Query;
use crate::search::top_k::TopK;
use crate::{Cancel, Result};

/// One search over some rows.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub query: &'a Query<'a>,
    pub rows: &'a Rows<'a>,
    pub available: &'a Available,
    pub cancel: &'a Cancel<'a>,
    /// The bonus, and the rounding of the mean, are at most `slope·|x|`. May be infinite.
    pub slope: f64,
    pub query_f32: Option<&'a QueryF32>,
}

impl<'a> Job<'a> {
    /// With no bounds to screen rows by.
    #[inline]
    pub fn new(query: &'a Query, rows: &'a Rows, call: &'a Call) -> Self {
        let Call { available, cancel, .. } = *call;
        Self { query, rows, available, cancel, slope: f64::INFINITY, query_f32: None }
    }
}

/// One thread's state during a scan.
#[derive(Clone, Debug, Default)]
pub struct Scan {
    pub top: TopK,
    /// Rows whose width was worked out, in either precision, since this was last taken.
    pub widened: usize,
    tile: Tile,
    batch: Box<Batch>,
    norm_backoff: Backoff,
    f32_backoff: Backoff,
    for_f32: Vec<u32>,
    for_exact: Vec<u32>,
}

impl Scan {
    /// A helper that looks for the best `k`, which are known to score `threshold` or more.
    pub fn above(threshold: f64, k: usize) -> Self {
        let mut scan = Self::default();
        scan.top.reset_above(threshold, k);
        scan
    }

    /// Starts to look for the best `k`.
    #[inline]
    pub fn reset(&mut self, k: usize) {
        self.top.reset(k);
        self.for_f32.clear();
        self.for_exact.clear();
    }

    /// Checks the picked rows and offers the available ones that could lead.
    #[inline]
    pub fn run(&mut self, job: &Job, picks: RowSelection) -> Result<()> {
        if job.query.bonus.is_none() {
            return picks.chunks(BATCH).try_for_each(|picks| self.exact(job, picks).map(drop));
        }
        for picks in picks.chunks(BATCH) {
            if job.slope.is_finite() && self.norm_backoff.admits(picks.len()) {
                self.screen_by_norm(job, picks)?;
            } else {
                self.screen_in_f32(job, picks)?;
            }
        }
        self.flush_f32(job)?;
        self.flush_exact(job)
    }

    fn screen_by_norm(&mut self, job: &Job, picks: RowSelection) -> Result<()> {
        let query = NormBound { theta: job.query.theta, slope: job.slope };
        let threshold = self.top.threshold();
        kernel::bound_by_norm(Isa::active(), job.rows, picks, query, threshold, &mut self.batch);
        let passed = self.forward(job, picks, |scan, row| {
            scan.for_f32.push(row as u32);
            // Small batches raise the threshold sooner; large ones are cheaper by the row.
            let enough = if scan.top.threshold() > f64::NEG_INFINITY { BATCH / 2 } else { 8 };
            if scan.for_f32.len() < enough { Ok(()) } else { scan.flush_f32(job) }
        })?;
        self.norm_backoff.record(picks.len(), passed);
        Ok(())
    }

    fn screen_in_f32(&mut self, job: &Job, picks: RowSelection) -> Result<()> {
        self.widened += picks.len();
        let Some(query_f32) =
            job.query_f32.filter(|_| picks.len() > 8 && self.f32_backoff.admits(picks.len()))
        else {
            return self.exact(job, picks).map(drop);
        };
        let threshold = self.top.threshold();
        self.tile.bound(Isa::active(), job.rows, picks, query_f32, threshold, &mut self.batch);
        let passed = self.forward(job, picks, |scan, row| {
            scan.for_exact.push(row as u32);
            if scan.for_exact.len() < 8 { Ok(()) } else { scan.flush_exact(job) }
        })?;
        self.f32_backoff.record(picks.len(), passed);
        Ok(())
    }

    /// Hands on each row whose bound in `self.batch` still reaches the rising threshold. Counts them.
    #[inline]
    fn forward(
        &mut self,
        job: &Job,
        picks: RowSelection,
        mut next: impl FnMut(&mut Self, usize) -> Result<()>,
    ) -> Result<usize> {
        if self.batch.suspect {
            job.rows.check(picks)?;
        }
        if self.batch.passed == 0 {
            return Ok(0);
        }
        let (bounds, mut count) = (*self.batch.scores(), 0);
        for position in set_bits(self.batch.passed) {
            let (row, ruled_out) = (picks.get(position), bounds[position] < self.top.threshold());
            if !ruled_out && job.available.contains(row) {
                count += 1;
                next(self, row)?;
            }
        }
        Ok(count)
    }

    #[inline]
    fn flush_f32(&mut self, job: &Job) -> Result<()> {
        self.drain(|scan| &mut scan.for_f32, |scan, picks| scan.screen_in_f32(job, picks))
    }

    #[inline]
    fn flush_exact(&mut self, job: &Job) -> Result<()> {
        self.drain(|scan| &mut scan.for_exact, |scan, picks| scan.exact(job, picks).map(drop))
    }

    #[inline]
    fn drain(
        &mut self,
        queue: impl Fn(&mut Self) -> &mut Vec<u32>,
        stage: impl FnOnce(&mut Self, RowSelection) -> Result<()>,
    ) -> Result<()> {
        if queue(self).is_empty() {
            return Ok(());
        }
        let mut rows = std::mem::take(queue(self));
        let result = stage(self, RowSelection::List(&rows));
        rows.clear();
        *queue(self) = rows;
        result
    }

    /// Scores 1 to 64 rows exactly and offers the available ones.
    #[inline]
    pub fn exact(&mut self, job: &Job, picks: RowSelection) -> Result<&Batch> {
        let batch = &mut self.batch;
        job.query.score(job.rows, picks, self.top.threshold(), &mut self.tile, batch)?;
        for position in set_bits(batch.passed) {
            let (row, score) = (picks.get(position), batch.scores()[position]);
            if score >= self.top.threshold() && job.available.contains(row) {
                self.top.offer(score, row);
            }
        }
        Ok(batch)
    }
}
