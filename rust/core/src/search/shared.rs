//! The search for the best rows of features under one shared model.

use std::sync::Arc;

use super::Ranking;
use super::available::{Available, uniform_scores};
use super::catalogue::{Catalogue, Memories};
use super::leaders::Leaders;
use super::reach::Reach;
use super::scan::{Job, Scan, Score};
use crate::cancel::Cancel;
use crate::error::Result;
use crate::kernel::{BATCH, Inflation, Isa, Picks, Rows, Sketch, threads};
use crate::model::{Draw, Quantity, SharedModel, dot_nanoseconds, width_nanoseconds};
use crate::random::Generator;

/// The actions on offer.
#[derive(Clone, Copy)]
pub enum Actions<'a> {
    /// Rows that may never be seen again.
    Fresh(Rows<'a>),
    /// Rows that are offered many times.
    Prepared(&'a Arc<Catalogue>),
}

impl<'a> Actions<'a> {
    /// The features.
    #[inline]
    pub fn rows(&self) -> Rows<'a> {
        match self {
            Self::Fresh(rows) => *rows,
            Self::Prepared(catalogue) => catalogue.rows(),
        }
    }
}

/// Workspace and caches for searching under one model. None of it affects an answer.
#[derive(Clone, Debug, Default)]
pub struct SharedSearch {
    draw: Draw,
    plain: Plain,
    memories: Memories,
}

#[derive(Clone, Debug, Default)]
struct Plain {
    scan: Scan,
    sketch: Sketch,
    reach: Reach,
}

/// Draws whatever `ranking` needs. `None` stands for a uniform order.
#[inline(always)]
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
    /// The available action that `ranking` puts first.
    #[inline(always)]
    pub fn best(
        &mut self,
        model: &SharedModel,
        (actions, available): (&Actions, &Available),
        (ranking, generator): (Ranking, &mut Generator),
        cancel: &Cancel,
    ) -> Result<usize> {
        if let (Actions::Prepared(catalogue), Available::All, None) =
            (actions, available, model.span())
            && let Some(turned) = catalogue.turned(model.dim())
            && let Some(score) = resolve(model, ranking, &mut self.draw, generator)
        {
            self.memories.recall(catalogue, model);
            let (isa, memory) = (Isa::active(), self.memories.recollection());
            return Ok(match score {
                Score::Linear(theta) => turned.best_linear(isa, theta, memory),
                Score::Optimistic(query) => {
                    turned.best_optimistic(isa, query, (memory, model.drift()))
                }
            });
        }
        Ok(self.top(model, (actions, available, 1), (ranking, generator), cancel)?.best())
    }

    /// The leader of a small catalogue, if this coin is sure to play it: see [`Turned::unrivalled`].
    ///
    /// [`Turned::unrivalled`]: crate::kernel::Turned::unrivalled
    #[inline]
    pub fn unrivalled(
        &mut self,
        model: &SharedModel,
        actions: &Actions,
        test: (Inflation, f64),
    ) -> Option<usize> {
        let Actions::Prepared(catalogue) = actions else { return None };
        let (turned, (factor, theta, _)) = (catalogue.turned(model.dim())?, model.optimistic(0.0));
        self.memories.recall(catalogue, model);
        turned.unrivalled(Isa::active(), (factor, theta), test, self.memories.recollection())
    }

    /// The `k` available actions that `ranking` puts first.
    #[inline(never)]
    pub fn top(
        &mut self,
        model: &SharedModel,
        (actions, available, k): (&Actions, &Available, usize),
        (ranking, generator): (Ranking, &mut Generator),
        cancel: &Cancel,
    ) -> Result<&mut Leaders> {
        let rows = &actions.rows();
        rows.check_dim(model.dim())?;
        rows.check_not_empty()?;
        available.check(rows.len(), k)?;
        self.plain.scan.reset(k);
        let Self { draw, plain, memories } = self;
        let Some(score) = resolve(model, ranking, draw, generator) else {
            if let Actions::Fresh(_) = actions {
                check_all(rows, cancel)?;
            }
            available.shuffle(rows.len(), generator, &mut plain.scan.leaders);
            return Ok(&mut plain.scan.leaders);
        };
        let job = Job { rows, available, score, slope: f64::INFINITY, sketch: None };
        if rows.len() <= BATCH && model.span().is_none() {
            plain.scan.exact(&job, Picks::range(0..rows.len()))?;
        } else if let Actions::Prepared(catalogue) = actions {
            search_catalogue((plain, memories), (catalogue, model), job, cancel)?;
        } else if !plain.run_outside_span(model, &job, cancel)? {
            plain.run(model, job, Picks::range(0..rows.len()), cancel)?;
        }
        plain.scan.leaders.found()
    }

    /// About how long a decision will take, if recent ones on these actions are a guide.
    #[inline]
    pub fn nanoseconds(&self, model: &SharedModel, actions: Actions) -> Option<f64> {
        let Actions::Prepared(catalogue) = actions else { return None };
        self.memories.nanoseconds(catalogue, model)
    }

    /// The memory held for catalogues.
    pub fn bytes(&self) -> usize {
        self.memories.bytes()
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

#[inline]
fn search_catalogue(
    (plain, memories): (&mut Plain, &mut Memories),
    (catalogue, model): (&Arc<Catalogue>, &SharedModel),
    job: Job,
    cancel: &Cancel,
) -> Result<()> {
    memories.recall(catalogue, model);
    if model.span().is_some() && !*memories.spanned() {
        if plain.run_outside_span(model, &job, cancel)? {
            return Ok(());
        }
        *memories.spanned() = true;
    }
    let len = job.rows.len();
    if let Available::Listed(rows) = job.available {
        plain.run(model, Job { available: &Available::All, ..job }, Picks::List(rows), cancel)?;
    } else if plain.scan.leaders.k() * 8 > job.available.count(len)
        || !memories.search((catalogue, model), (&job, &mut plain.scan.leaders), cancel)?
    {
        let widened = plain.run(model, job, Picks::range(0..len), cancel)?;
        memories.note_plain(widened as f64 / len as f64);
    }
    Ok(())
}

impl Plain {
    /// If some row has infinite width, which no bound allows for, scores them all and returns true.
    #[inline]
    fn run_outside_span(
        &mut self,
        model: &SharedModel,
        job: &Job,
        cancel: &Cancel,
    ) -> Result<bool> {
        let (Some(_), Score::Optimistic((_, _, alpha))) = (model.span(), job.score) else {
            return Ok(false);
        };
        let Some(first) = model.first_outside(job.rows, Picks::range(0..job.rows.len()), cancel)?
        else {
            return Ok(false);
        };
        if self.scan.leaders.k() == 1 && job.available.contains(first) {
            check_all(job.rows, cancel)?;
            self.scan.leaders.offer(f64::INFINITY, first);
            return Ok(true);
        }
        let scores = model.bonuses(job.rows, Some(alpha), cancel)?.into_iter().enumerate();
        scores
            .filter(|&(row, _)| job.available.contains(row))
            .for_each(|(row, score)| self.scan.leaders.offer(score, row));
        Ok(true)
    }

    /// Scans the picked rows, on all cores if they are many. Returns how many widths that took.
    fn run(
        &mut self,
        model: &SharedModel,
        job: Job,
        picks: Picks,
        cancel: &Cancel,
    ) -> Result<usize> {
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
        let fresh = || Scan::above(f64::NEG_INFINITY, k);
        let parts = picks.chunks(threads::part_size(nanoseconds, BATCH));
        let (total, states) = (nanoseconds * picks.len() as f64, (&mut self.scan, fresh));
        for mut helper in
            threads::split_with(parts, total, cancel, states, |scan, picks| scan.run(&job, picks))?
        {
            self.scan.leaders.absorb(&mut helper.leaders);
            self.scan.widened += helper.widened;
        }
        let widened = std::mem::take(&mut self.scan.widened);
        self.reach.charge(widened);
        Ok(widened)
    }
}

fn check_all(rows: &Rows, cancel: &Cancel) -> Result<()> {
    let nanoseconds = dot_nanoseconds(rows.dim());
    let parts = Picks::range(0..rows.len()).chunks(threads::part_size(nanoseconds, 1));
    threads::split(parts, nanoseconds * rows.len() as f64, cancel, |(): &mut (), picks| {
        rows.check(picks)
    })
}
