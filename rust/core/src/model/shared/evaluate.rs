//! Means and widths of many rows under the shared model.

use super::SharedModel;
use crate::cancel::Cancel;
use crate::error::Result;
use crate::kernel::{self, BATCH, Batch, Factor, Isa, Padded, Picks, Rows, Tile, threads};
use crate::limits;
use crate::model::{Quantity, dot_nanoseconds, width_nanoseconds};

impl SharedModel {
    /// The first of the picked rows that has infinite width.
    pub fn first_outside(
        &self,
        rows: &Rows,
        picks: Picks,
        cancel: &Cancel,
    ) -> Result<Option<usize>> {
        let (Some(span), mut first) = (&self.span, None) else { return Ok(None) };
        for picks in picks.chunks(BATCH) {
            cancel.check()?;
            span.find_outside(rows, picks, |row| first.replace(row).is_some())?;
            if first.is_some() {
                break;
            }
        }
        Ok(first)
    }

    /// The mean or the width of each row.
    pub fn evaluate(&self, rows: &Rows, quantity: Quantity, cancel: &Cancel) -> Result<Vec<f64>> {
        match quantity {
            Quantity::Mean => {
                self.means(rows, &self.theta(), cancel).map(|means| self.prior.to_rewards(means))
            }
            Quantity::Width => self.bonuses(rows, None, cancel),
        }
    }

    /// `x·theta` for each row.
    pub fn means(&self, rows: &Rows, theta: &Padded, cancel: &Cancel) -> Result<Vec<f64>> {
        self.map_rows(rows, dot_nanoseconds(self.dim()), cancel, |(_, batch), picks, out| {
            kernel::dots(Isa::active(), rows, picks, theta, f64::INFINITY, batch);
            out.copy_from_slice(&batch.scores()[..out.len()]);
            Ok(())
        })
    }

    /// `mean + alpha·width` for each row, or the width alone if there is no `alpha`.
    pub fn bonuses(&self, rows: &Rows, alpha: Option<f64>, cancel: &Cancel) -> Result<Vec<f64>> {
        let query = self.optimistic(alpha.unwrap_or(0.0));
        self.map_rows(rows, width_nanoseconds(self.dim()), cancel, |(tile, batch), picks, out| {
            tile.score(Isa::active(), rows, picks, query, f64::INFINITY, batch);
            let values = if alpha.is_some() { batch.scores() } else { batch.widths() };
            out.copy_from_slice(&values[..out.len()]);
            let Some(span) = &self.span else { return Ok(()) };
            span.find_outside(rows, picks, |row| {
                out[row - picks.get(0)] = f64::INFINITY;
                true
            })
        })
    }

    /// The kernels' form of the score `mean + alpha·width`.
    #[inline]
    pub fn optimistic(&self, alpha: f64) -> (&Factor, &Padded, f64) {
        (&self.ridge.factor, &self.ridge.estimates[0], alpha)
    }

    /// One value for each row, from a kernel that takes a batch at a time.
    fn map_rows(
        &self,
        rows: &Rows,
        nanoseconds: f64,
        cancel: &Cancel,
        kernel: impl Fn((&mut Tile, &mut Batch), Picks, &mut [f64]) -> Result<()> + Sync,
    ) -> Result<Vec<f64>> {
        rows.check_dim(self.dim())?;
        let mut values = limits::zeros("the result", &[rows.len()])?;
        let size = threads::part_size(nanoseconds, BATCH);
        let parts = Picks::range(0..rows.len()).chunks(size).zip(values.chunks_mut(size));
        let total = nanoseconds * rows.len() as f64;
        threads::split(parts, total, cancel, |(tile, batch): &mut (Tile, Batch), (picks, out)| {
            for (picks, out) in picks.chunks(BATCH).zip(out.chunks_mut(BATCH)) {
                kernel((tile, batch), picks, out)?;
                if batch.suspect {
                    rows.check(picks)?;
                }
            }
            Ok(())
        })?;
        Ok(values)
    }
}
