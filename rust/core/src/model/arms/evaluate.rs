//! Every arm's mean or width, at many contexts.

use super::ArmsModel;
use crate::kernel::{
    self, BATCH, Batch, Isa, Optimistic, Padded, RowSelection, Rows, Tile, threads,
};
use crate::model::cost;
use crate::model::ridge::Quantity;
use crate::{Cancel, Result, limits};

impl ArmsModel {
    /// The mean or the width of each arm at each context, a row to a context.
    pub fn evaluate(
        &self,
        contexts: &Rows,
        quantity: Quantity,
        cancel: &Cancel,
    ) -> Result<Vec<f64>> {
        contexts.check_dim(self.dim())?;
        let mut values = limits::zeros("the result", &[contexts.len(), self.arms()])?;
        let all = RowSelection::range(0..contexts.len());
        let parts = all.chunks(BATCH).zip(values.chunks_mut(BATCH * self.arms()));
        let nanoseconds = cost::width(self.dim()) * (contexts.len() * self.arms()) as f64;
        threads::split(parts, nanoseconds, cancel, |work: &mut Workspace, (picks, out)| {
            work.fill(self, contexts, picks, quantity, out, cancel)
        })?;
        if quantity == Quantity::Width && self.variance_scale > 1.0 {
            let scale = self.variance_scale.sqrt();
            values.iter_mut().for_each(|width| *width *= scale);
        }
        Ok(if quantity == Quantity::Mean { self.prior.to_rewards(values) } else { values })
    }
}

/// Workspace for evaluating every arm at a batch of contexts.
#[derive(Default)]
struct Workspace {
    x: Padded,
    contexts: Vec<f64>,
    tile: Tile,
    batch: Batch,
}

impl Workspace {
    fn fill(
        &mut self,
        model: &ArmsModel,
        contexts: &Rows,
        picks: RowSelection,
        quantity: Quantity,
        out: &mut [f64],
        cancel: &Cancel,
    ) -> Result<()> {
        model.read_contexts(contexts, picks, &mut self.x, &mut self.contexts)?;
        let (isa, all) = (Isa::active(), RowSelection::range(0..picks.len()));
        let rows = Rows::doubles("contexts", &self.contexts, model.coefficients());
        let mut theta = Padded::zeros(model.coefficients());
        for arm in 0..model.arms() {
            if arm % 64 == 63 {
                cancel.check()?;
            }
            let values = if picks.len() == 1 {
                out[arm] = match quantity {
                    Quantity::Mean => model.baseline() + model.mean(arm, &self.x),
                    Quantity::Width => model.moments(arm, &self.x).1.sqrt(),
                };
                continue;
            } else if quantity == Quantity::Mean {
                model.write_theta(arm, &mut theta);
                kernel::dots(isa, &rows, all, &theta, f64::INFINITY, &mut self.batch);
                self.batch.scores()
            } else {
                let query =
                    Optimistic { factor: &model.arm(arm).factor, theta: &theta, alpha: 0.0 };
                self.tile.score(isa, &rows, all, query, f64::INFINITY, &mut self.batch);
                self.batch.widths()
            };
            out[arm..].iter_mut().step_by(model.arms()).zip(values).for_each(|(out, &x)| *out = x);
        }
        Ok(())
    }
}
