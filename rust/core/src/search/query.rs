//! All that a search over rows may know of a model.

use crate::kernel::{
    self, BATCH, Batch, Isa, Optimistic, Padded, RowSelection, Rows, Tile, UdFactor, threads,
};
use crate::model::{Quantity, SharedModel, Span, Version, cost};
use crate::{Cancel, Result, limits};

/// The score `x·theta`, with a bonus of `alpha·width(x)` if there is one.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    /// The estimate, or a draw around it.
    pub theta: &'a Padded,
    /// For an optimistic score.
    pub bonus: Option<Bonus<'a>>,
    /// What `theta` will stay near in later queries.
    pub estimate: &'a Padded,
    /// Tells whether the widths that earlier searches measured are still upper bounds.
    pub version: Version,
}

/// `alpha·sqrt(xᵀV⁻¹x)`.
#[derive(Clone, Copy)]
pub struct Bonus<'a> {
    /// `V⁻¹`.
    pub factor: &'a UdFactor,
    /// If there is one, rows outside it have infinite width.
    pub span: Option<&'a Span>,
    /// At least 0.
    pub alpha: f64,
}

impl<'a> Query<'a> {
    /// A shared model's estimated mean.
    #[inline(always)]
    pub fn mean(model: &'a SharedModel) -> Self {
        let [estimate] = model.ridge().estimates();
        Self { theta: estimate, bonus: None, estimate, version: model.version() }
    }

    /// That, plus `alpha` times the width.
    #[inline(always)]
    pub fn optimistic(model: &'a SharedModel, alpha: f64) -> Self {
        let bonus = Bonus { factor: model.ridge().factor(), span: model.span(), alpha };
        Self { bonus: Some(bonus), ..Self::mean(model) }
    }

    /// The number of features.
    #[inline(always)]
    pub fn dim(&self) -> usize {
        self.theta.len()
    }

    #[inline(always)]
    pub(super) fn span(&self) -> Option<&'a Span> {
        self.bonus?.span
    }

    /// The kernels' form of a score that has a bonus.
    #[inline(always)]
    pub(super) fn with_bonus(&self) -> Option<Optimistic<'a>> {
        let Bonus { factor, alpha, .. } = self.bonus?;
        Some(Optimistic { factor, theta: self.theta, alpha })
    }

    /// Scores 1 to 64 rows exactly, and checks them. Rows outside the span are left to the caller.
    #[inline]
    pub(super) fn score(
        &self,
        rows: &Rows,
        picks: RowSelection,
        threshold: f64,
        tile: &mut Tile,
        out: &mut Batch,
    ) -> Result<()> {
        match self.with_bonus() {
            Some(query) => tile.score(Isa::active(), rows, picks, query, threshold, out),
            None => kernel::dots(Isa::active(), rows, picks, self.theta, threshold, out),
        }
        if out.suspect { rows.check(picks) } else { Ok(()) }
    }

    /// The score of each row.
    pub fn scores(&self, rows: &Rows, cancel: &Cancel) -> Result<Vec<f64>> {
        self.map_rows(rows, Batch::scores, cancel)
    }

    /// The width of each row, for a query that has a bonus.
    pub fn widths(&self, rows: &Rows, cancel: &Cancel) -> Result<Vec<f64>> {
        self.map_rows(rows, Batch::widths, cancel)
    }

    fn map_rows(
        &self,
        rows: &Rows,
        wanted: fn(&Batch) -> &[f64; BATCH],
        cancel: &Cancel,
    ) -> Result<Vec<f64>> {
        rows.check_dim(self.dim())?;
        let mut values = limits::zeros("the result", &[rows.len()])?;
        let each =
            if self.bonus.is_some() { cost::width(self.dim()) } else { cost::dot(self.dim()) };
        let size = threads::part_size(each, BATCH);
        let parts = RowSelection::range(0..rows.len()).chunks(size).zip(values.chunks_mut(size));
        let total = each * rows.len() as f64;
        threads::split(parts, total, cancel, |(tile, batch): &mut (Tile, Batch), (picks, out)| {
            for (picks, out) in picks.chunks(BATCH).zip(out.chunks_mut(BATCH)) {
                self.score(rows, picks, f64::INFINITY, tile, batch)?;
                out.copy_from_slice(&wanted(batch)[..out.len()]);
                if let Some(span) = self.span() {
                    span.find_outside(rows, picks, |row| {
                        out[row - picks.get(0)] = f64::INFINITY;
                        true
                    })?;
                }
            }
            Ok(())
        })?;
        Ok(values)
    }
}

/// The mean reward or the width of each row, under a shared model.
pub fn evaluate(
    model: &SharedModel,
    rows: &Rows,
    quantity: Quantity,
    cancel: &Cancel,
) -> Result<Vec<f64>> {
    match quantity {
        Quantity::Mean => {
            let means =
                Query { theta: &model.theta(), ..Query::mean(model) }.scores(rows, cancel)?;
            Ok(model.prior().to_rewards(means))
        }
        Quantity::Width => Query::optimistic(model, 0.0).widths(rows, cancel),
    }
}
