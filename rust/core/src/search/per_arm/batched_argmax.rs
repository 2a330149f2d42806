//! The best arm at each of many contexts, with one context in each lane.
//!
//! This has no cost for each context but its arithmetic, which suits means and small models. Scores
//! are float64 throughout, and equal those of one context at a time up to rounding.

use crate::Result;
use crate::kernel::{BATCH, Batch, Isa, MultiArgmax, Optimistic, Padded, RowSelection, Rows, Tile};
use crate::model::ArmsModel;
use crate::search::available::Available;
use crate::search::ranking::Ranking;

/// The available arms, as linear scores with an optional bonus.
pub struct BatchedArgmax<'a> {
    model: &'a ArmsModel,
    arms: Vec<u32>,
    /// The arms' coefficients without the baseline: one after another, or else each with its alpha.
    means: Vec<f64>,
    optimistic: Vec<(Padded, f64)>,
}

/// One thread's workspace.
#[derive(Default)]
pub struct ArgmaxWorkspace {
    x: Padded,
    contexts: Vec<f64>,
    tile: Tile,
    batch: Batch,
}

impl<'a> BatchedArgmax<'a> {
    /// `None` if screening each context, as a `ContextBatch` does, is quicker.
    pub fn new(model: &'a ArmsModel, ranking: Ranking, available: &Available) -> Option<Self> {
        let (count, dim) = (available.count(model.arms()), model.coefficients());
        let radius = match ranking {
            Ranking::Mean => None,
            Ranking::Optimistic(radius) if count * (dim * dim + 100) <= 5000 => Some(radius),
            _ => return None,
        };
        let arms: Vec<_> =
            (0..model.arms() as u32).filter(|&arm| available.contains(arm as usize)).collect();
        let (mut means, mut optimistic, mut theta) = (Vec::new(), Vec::new(), Padded::zeros(dim));
        for arm in arms.iter().map(|&arm| arm as usize) {
            model.write_offsets(arm, &mut theta);
            match radius {
                Some(radius) => optimistic.push((
                    theta.clone(),
                    radius.alpha(model.arm(arm)) * model.variance_scale().sqrt(),
                )),
                None => means.extend_from_slice(&theta),
            }
        }
        Some(Self { model, arms, means, optimistic })
    }

    /// Writes the first best arm at each of the contexts from `first` on.
    pub fn best(
        &self,
        work: &mut ArgmaxWorkspace,
        contexts: &Rows,
        first: usize,
        out: &mut [i64],
    ) -> Result<()> {
        let (isa, dim) = (Isa::active(), self.model.coefficients());
        if self.optimistic.is_empty() {
            for (first, out) in
                (first..).step_by(MultiArgmax::SIZE).zip(out.chunks_mut(MultiArgmax::SIZE))
            {
                let mut argmax = MultiArgmax::new(dim);
                for row in first..first + out.len() {
                    self.model.read_context(contexts, row, &mut work.x)?;
                    argmax.push(&work.x);
                }
                argmax.enter(isa, &self.means, &self.arms);
                out.iter_mut().zip(argmax.winners()).for_each(|(out, &arm)| *out = arm.into());
            }
            return Ok(());
        }
        for (first, out) in (first..).step_by(BATCH).zip(out.chunks_mut(BATCH)) {
            let picks = RowSelection::range(first..first + out.len());
            self.model.read_contexts(contexts, picks, &mut work.x, &mut work.contexts)?;
            let rows = Rows::doubles("contexts", &work.contexts, dim);
            let all = RowSelection::range(0..out.len());
            let mut best = [f64::NEG_INFINITY; BATCH];
            for (&arm, (theta, alpha)) in self.arms.iter().zip(&self.optimistic) {
                let query = Optimistic {
                    factor: self.model.arm(arm as usize).factor(),
                    theta,
                    alpha: *alpha,
                };
                work.tile.score(isa, &rows, all, query, f64::INFINITY, &mut work.batch);
                for ((out, best), &score) in out.iter_mut().zip(&mut best).zip(work.batch.scores())
                {
                    let (new, old) = ((arm.into(), score), (*out, *best));
                    (*out, *best) = std::hint::select_unpredictable(score > *best, new, old);
                }
            }
        }
        Ok(())
    }
}
