//! The scan that reads every row once, on all cores if there are many.

use super::spectral_bound::SpectralBound;
use super::stages::{Job, Scan};
use crate::Result;
use crate::kernel::{BATCH, Isa, QueryF32, RowSelection, threads};
use crate::model::cost;

/// Workspace and bounds for scans under one model.
#[derive(Debug, Default)]
pub struct PlainScan {
    /// The calling thread's, which ends with the result.
    pub scan: Scan,
    query_f32: QueryF32,
    spectral_bound: SpectralBound,
}

impl PlainScan {
    /// If some row has infinite width, which no bound allows for, scores them all and returns true.
    #[inline]
    pub fn run_outside_span(&mut self, job: &Job) -> Result<bool> {
        let Job { query, rows, available, cancel, .. } = *job;
        let Some(span) = query.span() else { return Ok(false) };
        let Some(first) = span.first_outside(rows, RowSelection::range(0..rows.len()), cancel)?
        else {
            return Ok(false);
        };
        if self.scan.top.k() == 1 && available.contains(first) {
            rows.check_all(cancel)?;
            self.scan.top.offer(f64::INFINITY, first);
        } else {
            available.offer_each(&query.scores(rows, cancel)?, &mut self.scan.top);
        }
        Ok(true)
    }

    /// Scans the picked rows. Returns how many widths that took.
    pub fn run(&mut self, job: Job, picks: RowSelection) -> Result<usize> {
        let dim = job.query.dim();
        let mut job = job;
        let mut each = cost::dot(dim);
        if let Some(score) = job.query.with_bonus() {
            each = cost::width(dim) / 2.0;
            // With few features, a width costs hardly more than any bound on it.
            if dim > 8 {
                let rounding = (dim + 8) as f64 * f64::EPSILON * score.theta.norm();
                let bound = self.spectral_bound.get(score.factor, job.query.version, picks.len());
                job.slope = score.alpha * bound + rounding;
                job.query_f32 =
                    self.query_f32.prepare(Isa::active(), score).then_some(&self.query_f32);
            }
        }
        let k = self.scan.top.k();
        let fresh = || Scan::above(f64::NEG_INFINITY, k);
        let parts = picks.chunks(threads::part_size(each, BATCH));
        let total = each * picks.len() as f64;
        let run = |scan: &mut Scan, picks| scan.run(&job, picks);
        for mut helper in threads::split_with(parts, total, job.cancel, &mut self.scan, fresh, run)?
        {
            self.scan.top.absorb(&mut helper.top);
            self.scan.widened += helper.widened;
        }
        let widened = std::mem::take(&mut self.scan.widened);
        self.spectral_bound.charge(widened);
        Ok(widened)
    }
}
