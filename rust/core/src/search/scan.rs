//! The plain scan, which reads every row once.
//!
//! A linear score is exact after one pass. An optimistic score goes through up to three stages,
//! each dearer than the last: `mean + alpha·reach·|x|`, the whole score in float32, and the whole
//! score in float64. A stage that rules out too little is rested for a while.

use super::available::Available;
use super::gate::Gate;
use super::leaders::Leaders;
use crate::error::Result;
use crate::kernel::{self, BATCH, Batch, Factor, Isa, Padded, Picks, Rows, Sketch, Tile, set_bits};

/// What to maximise.
#[derive(Clone, Copy)]
pub(super) enum Score<'a> {
    /// `x·theta`.
    Linear(&'a Padded),
    /// `x·theta + alpha·width(x)`.
    Optimistic((&'a Factor, &'a Padded, f64)),
}

/// One search over some rows.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub(super) rows: &'a Rows<'a>,
    pub(super) available: &'a Available,
    pub(super) score: Score<'a>,
    /// The bonus, and the rounding of the mean, are at most `slope·|x|`. May be infinite.
    pub(super) slope: f64,
    pub(super) sketch: Option<&'a Sketch>,
}

/// One thread's state during a scan.
#[derive(Clone, Debug, Default)]
pub(super) struct Scan {
    pub(super) leaders: Leaders,
    /// Rows whose width was worked out, in either precision, since this was last taken.
    pub(super) widened: usize,
    tile: Tile,
    batch: Box<Batch>,
    norm_gate: Gate,
    sketch_gate: Gate,
    for_sketch: Vec<u32>,
    for_exact: Vec<u32>,
}

impl Scan {
    /// A helper that looks for the best `k`, which are known to score `floor` or more.
    pub(super) fn above(floor: f64, k: usize) -> Self {
        let mut scan = Self::default();
        scan.leaders.reset_above(floor, k);
        scan
    }

    /// Starts to look for the best `k`.
    #[inline]
    pub(super) fn reset(&mut self, k: usize) {
        self.leaders.reset(k);
        self.for_sketch.clear();
        self.for_exact.clear();
    }

    /// Checks the picked rows and offers the available ones that could lead.
    #[inline]
    pub(super) fn run(&mut self, job: &Job, picks: Picks) -> Result<()> {
        let Score::Optimistic((_, theta, _)) = job.score else {
            return picks.chunks(BATCH).try_for_each(|picks| self.exact(job, picks).map(drop));
        };
        for picks in picks.chunks(BATCH) {
            if job.slope.is_finite() && self.norm_gate.admits(picks.len()) {
                self.screen_by_norm(job, picks, theta)?;
            } else {
                self.screen_by_sketch(job, picks)?;
            }
        }
        self.flush_sketch(job)?;
        self.flush_exact(job)
    }

    fn screen_by_norm(&mut self, job: &Job, picks: Picks, theta: &Padded) -> Result<()> {
        let (query, floor) = ((theta, job.slope), self.leaders.floor());
        kernel::bound_by_norm(Isa::active(), job.rows, picks, query, floor, &mut self.batch);
        let passed = self.forward(job, picks, |scan, row| {
            scan.for_sketch.push(row as u32);
            // Small batches raise the floor sooner; large ones are cheaper by the row.
            let enough = if scan.leaders.floor() > f64::NEG_INFINITY { BATCH / 2 } else { 8 };
            if scan.for_sketch.len() < enough { Ok(()) } else { scan.flush_sketch(job) }
        })?;
        self.norm_gate.record(picks.len(), passed);
        Ok(())
    }

    fn screen_by_sketch(&mut self, job: &Job, picks: Picks) -> Result<()> {
        self.widened += picks.len();
        let Some(sketch) =
            job.sketch.filter(|_| picks.len() > 8 && self.sketch_gate.admits(picks.len()))
        else {
            return self.exact(job, picks).map(drop);
        };
        self.tile.bound(
            Isa::active(),
            job.rows,
            picks,
            sketch,
            self.leaders.floor(),
            &mut self.batch,
        );
        let passed = self.forward(job, picks, |scan, row| {
            scan.for_exact.push(row as u32);
            if scan.for_exact.len() < 8 { Ok(()) } else { scan.flush_exact(job) }
        })?;
        self.sketch_gate.record(picks.len(), passed);
        Ok(())
    }

    /// Hands on each row whose bound in `self.batch` still reaches the rising floor. Counts them.
    #[inline]
    fn forward(
        &mut self,
        job: &Job,
        picks: Picks,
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
            let (row, ruled_out) = (picks.get(position), bounds[position] < self.leaders.floor());
            if !ruled_out && job.available.contains(row) {
                count += 1;
                next(self, row)?;
            }
        }
        Ok(count)
    }

    #[inline]
    fn flush_sketch(&mut self, job: &Job) -> Result<()> {
        self.drain(|scan| &mut scan.for_sketch, |scan, picks| scan.screen_by_sketch(job, picks))
    }

    #[inline]
    fn flush_exact(&mut self, job: &Job) -> Result<()> {
        self.drain(|scan| &mut scan.for_exact, |scan, picks| scan.exact(job, picks).map(drop))
    }

    #[inline]
    fn drain(
        &mut self,
        queue: impl Fn(&mut Self) -> &mut Vec<u32>,
        stage: impl FnOnce(&mut Self, Picks) -> Result<()>,
    ) -> Result<()> {
        if queue(self).is_empty() {
            return Ok(());
        }
        let mut rows = std::mem::take(queue(self));
        let result = stage(self, Picks::List(&rows));
        rows.clear();
        *queue(self) = rows;
        result
    }

    /// Scores 1 to 64 rows exactly and offers the available ones.
    #[inline]
    pub(super) fn exact(&mut self, job: &Job, picks: Picks) -> Result<&Batch> {
        let (isa, floor, batch) = (Isa::active(), self.leaders.floor(), &mut self.batch);
        match job.score {
            Score::Linear(theta) => kernel::dots(isa, job.rows, picks, theta, floor, batch),
            Score::Optimistic(query) => self.tile.score(isa, job.rows, picks, query, floor, batch),
        }
        if batch.suspect {
            job.rows.check(picks)?;
        }
        for position in set_bits(batch.passed) {
            let (row, score) = (picks.get(position), batch.scores()[position]);
            if score >= self.leaders.floor() && job.available.contains(row) {
                self.leaders.offer(score, row);
            }
        }
        Ok(batch)
    }
}
