//! The search for the best rows of features under one shared model.

use super::Ranking;
use super::available::{Available, uniform_scores};
use super::leaders::Leaders;
use super::reach::Reach;
use super::scan::{Job, Scan, Score};
use crate::cancel::Cancel;
use crate::error::Result;
use crate::kernel::{BATCH, Isa, Picks, Rows, Sketch, threads};
use crate::model::{Draw, Quantity, SharedModel, dot_nanoseconds, width_nanoseconds};
use crate::random::Generator;

/// The actions on offer.
#[derive(Clone, Copy)]
pub enum Actions<'a> {
    /// Rows that may never be seen again.
    Fresh(Rows<'a>),
}

impl<'a> Actions<'a> {
    /// The features.
    #[inline]
    pub fn rows(&self) -> Rows<'a> {
        match self {
            Self::Fresh(rows) => *rows,
        }
    }
}

/// Workspace and caches for searching under one model. None of it affects an answer.
#[derive(Clone, Debug, Default)]
pub struct SharedSearch {
    draw: Draw,
    plain: Plain,
}

#[derive(Clone, Debug, Default)]
struct Plain {
    scan: Scan,
    sketch: Sketch,
    reach: Reach,
}

/// Draws whatever `ranking` needs. `None` stands for a uniform order.
#[inline]
fn resolve<'a>(
    model: &'a SharedModel,
    ranking: Ranking,
    draw: &'a mut Draw,
    generator: &mut Generator,
) -> Option<Score<'a>> {
    let (ridge, [theta]) = (model.ridge(), model.ridge().estimates());
    Some(match ranking {
        Ranking::Mean => Score::Linear(theta),
        Ranking::Optimistic(radius) => Score::Optimistic(model.optimistic(radius.alpha(ridge))),
        Ranking::Sampled(spread) => {
            Score::Linear(draw.around(theta, ridge.factor(), spread, generator))
        }
        Ranking::Uniform => return None,
    })
}

impl SharedSearch {
    /// The `k` available actions that `ranking` puts first.
    #[inline]
    pub fn top(
        &mut self,
        model: &SharedModel,
        (actions, available, k): (Actions, &Available, usize),
        (ranking, generator): (Ranking, &mut Generator),
        cancel: &Cancel,
    ) -> Result<&mut Leaders> {
        let rows = &actions.rows();
        rows.check_dim(model.dim())?;
        rows.check_not_empty()?;
        available.check(rows.len(), k)?;
        self.plain.scan.reset(k);
        let Some(score) = resolve(model, ranking, &mut self.draw, generator) else {
            check_all(rows, cancel)?;
            available.shuffle(rows.len(), generator, &mut self.plain.scan.leaders);
            return Ok(&mut self.plain.scan.leaders);
        };
        let job = Job { rows, available, score, slope: f64::INFINITY, sketch: None };
        if let (Some(_), Score::Optimistic((_, _, alpha))) = (model.span(), score) {
            // Some widths may be infinite, which no bound allows for.
            for (row, score) in model.bonuses(rows, Some(alpha), cancel)?.into_iter().enumerate() {
                if available.contains(row) {
                    self.plain.scan.leaders.offer(score, row);
                }
            }
        } else if rows.len() <= BATCH {
            self.plain.scan.exact(&job, Picks::range(0..rows.len()))?;
        } else {
            self.plain.run(model, job, Picks::range(0..rows.len()), cancel)?;
        }
        Ok(&mut self.plain.scan.leaders)
    }

    /// What `ranking` ranks each row by.
    pub fn scores(
        &mut self,
        model: &SharedModel,
        rows: &Rows,
        (ranking, generator): (Ranking, &mut Generator),
        cancel: &Cancel,
    ) -> Result<Vec<f64>> {
        match resolve(model, ranking, &mut self.draw, generator) {
            Some(Score::Linear(theta)) => model.means(rows, theta, cancel),
            Some(Score::Optimistic((_, _, alpha))) => model.bonuses(rows, Some(alpha), cancel),
            None => {
                let mut scores = model.evaluate(rows, Quantity::Mean, cancel)?;
                uniform_scores(generator, &mut scores);
                Ok(scores)
            }
        }
    }
}

impl Plain {
    /// Scans the picked rows, on all cores if they are many.
    fn run(&mut self, model: &SharedModel, job: Job, picks: Picks, cancel: &Cancel) -> Result<()> {
        let (dim, mut job) = (model.dim(), job);
        let mut nanoseconds = dot_nanoseconds(dim);
        if let Score::Optimistic((factor, theta, alpha)) = job.score {
            nanoseconds = width_nanoseconds(dim) / 2.0;
            // With few features, a width costs hardly more than any bound on it.
            if dim > 8 {
                let rounding = (dim + 8) as f64 * f64::EPSILON * theta.norm();
                job.slope = alpha * self.reach.bound(model, picks.len()) + rounding;
                if self.sketch.prepare(Isa::active(), factor, theta, alpha) {
                    job.sketch = Some(&self.sketch);
                }
            }
        }
        let k = self.scan.leaders.k();
        let fresh = || {
            let mut scan = Scan::default();
            scan.reset(k);
            scan
        };
        let parts = picks.chunks(threads::part_size(nanoseconds, BATCH));
        let (total, states) = (nanoseconds * picks.len() as f64, (&mut self.scan, fresh));
        for mut helper in
            threads::split_with(parts, total, cancel, states, |scan, picks| scan.run(&job, picks))?
        {
            self.scan.leaders.absorb(&mut helper.leaders);
            self.scan.widened += helper.widened;
        }
        self.reach.charge(std::mem::take(&mut self.scan.widened));
        Ok(())
    }
}

fn check_all(rows: &Rows, cancel: &Cancel) -> Result<()> {
    let nanoseconds = dot_nanoseconds(rows.dim());
    let parts = Picks::range(0..rows.len()).chunks(threads::part_size(nanoseconds, 1));
    threads::split(parts, nanoseconds * rows.len() as f64, cancel, |(): &mut (), picks| {
        rows.check(picks)
    })
}
