//! The directions that no data have touched, for least squares without a prior.
//!
//! Within the span of its data, a row is fixed by its values in some pivot columns. The
//! regression runs on those columns alone: the others have `D = 0` until a row makes them pivots.

use faer::{ColMut, Mat};

use super::reward_stats::ResidualSums;
use super::ridge::Ridge;
use crate::kernel::{BATCH, Padded, RowSelection, Rows, WeightedRow};
use crate::{Cancel, Result};

/// A sum that is this small beside its terms is taken to be a rounded 0.
const CANCELLED: f64 = 1e-10;

/// A basis of the vectors orthogonal to every row seen.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    /// Each has a 1 in its own free column and is otherwise 0 outside the pivot columns.
    pub(super) normals: Vec<Normal>,
    pub(super) pivots: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Normal {
    pub(super) column: usize,
    /// The entries in the pivot columns, in their order.
    pub(super) entries: Vec<f64>,
}

impl Span {
    /// The span of no rows.
    pub(super) fn empty(dim: usize) -> Self {
        let normals = (0..dim).map(|column| Normal { column, entries: Vec::new() });
        Self { normals: normals.collect(), pivots: Vec::new() }
    }

    /// `span`, or for `None` all of `dim` directions, in a space of `count` more.
    pub(super) fn grown(span: Option<Self>, dim: usize, count: usize) -> Self {
        let mut span =
            span.unwrap_or_else(|| Self { normals: Vec::new(), pivots: (0..dim).collect() });
        let entries = vec![0.0; span.rank()];
        span.normals
            .extend((dim..dim + count).map(|column| Normal { column, entries: entries.clone() }));
        span
    }

    /// Sets a row's free columns from its pivot columns, so that it lies in the span.
    pub(super) fn complete(&self, x: &mut [f64]) {
        for normal in &self.normals {
            x[normal.column] = 0.0;
            x[normal.column] = -self.residual(normal, x);
        }
    }

    /// Roughly the memory held.
    pub(super) fn bytes(&self) -> usize {
        (self.normals.len() + 1) * (8 * self.rank() + 64)
    }

    pub(super) fn rank(&self) -> usize {
        self.pivots.len()
    }

    pub(super) fn is_full(&self) -> bool {
        self.normals.is_empty()
    }

    /// Checks the picked rows and calls `found` with each that lies outside the span, for as long
    /// as it returns true.
    pub fn find_outside(
        &self,
        rows: &Rows,
        picks: RowSelection,
        mut found: impl FnMut(usize) -> bool,
    ) -> Result<()> {
        let mut x = vec![0.0; rows.dim()];
        for row in picks.iter() {
            rows.read(row, &mut x)?;
            if self.normals.iter().any(|normal| self.residual(normal, &x) != 0.0) && !found(row) {
                break;
            }
        }
        Ok(())
    }

    /// The first of the picked rows that lies outside the span.
    pub fn first_outside(
        &self,
        rows: &Rows,
        picks: RowSelection,
        cancel: &Cancel,
    ) -> Result<Option<usize>> {
        let mut first = None;
        for picks in picks.chunks(BATCH) {
            cancel.check()?;
            self.find_outside(rows, picks, |row| first.replace(row).is_some())?;
            if first.is_some() {
                break;
            }
        }
        Ok(first)
    }

    fn residual(&self, normal: &Normal, x: &[f64]) -> f64 {
        let terms = normal.entries.iter().zip(&self.pivots).map(|(entry, &pivot)| entry * x[pivot]);
        let own = x[normal.column];
        let (sum, size) =
            terms.fold((own, own.abs()), |(sum, size), term| (sum + term, size + term.abs()));
        // Below 1e-50, the variance 1 / (weight·sum²) of a new direction could overflow.
        if sum.abs() > (CANCELLED * size).max(1e-50) { sum } else { 0.0 }
    }

    /// Takes `x` into the span. If that widens it, returns an `n` that is orthogonal to the
    /// earlier rows and has `n·x = 1`.
    fn widen(&mut self, x: &[f64]) -> Option<Vec<f64>> {
        let mut residuals: Vec<_> = self.normals.iter().map(|n| self.residual(n, x)).collect();
        let at = (0..residuals.len())
            .max_by(|&a, &b| residuals[a].abs().total_cmp(&residuals[b].abs()))?;
        if residuals[at] == 0.0 {
            return None;
        }
        let (mut pivot, largest) = (self.normals.remove(at), residuals.remove(at));
        pivot.entries.push(1.0);
        self.pivots.push(pivot.column);
        for (normal, residual) in self.normals.iter_mut().zip(residuals) {
            normal.entries.push(0.0);
            for (entry, other) in normal.entries.iter_mut().zip(&pivot.entries) {
                let left = *entry - residual / largest * other;
                *entry = if left.abs() > CANCELLED * entry.abs() { left } else { 0.0 };
            }
        }
        let mut direction = vec![0.0; x.len()];
        for (&column, entry) in self.pivots.iter().zip(pivot.entries) {
            direction[column] = entry / largest;
        }
        Some(direction)
    }

    /// Learns one row, inside the span or not.
    pub(super) fn observe(
        &mut self,
        ridge: &mut Ridge,
        row: WeightedRow,
        reward: f64,
        gain: &mut Padded,
        residual_sums: &mut ResidualSums,
    ) {
        let WeightedRow { x, weight } = row;
        let Some(mut direction) = self.widen(x) else {
            ridge.observe(row, [reward], gain, residual_sums);
            return;
        };
        // A new direction n fits the row exactly: theta gains n·error, and V⁻¹ is the ordinary
        // update's plus (growth / weight)·uuᵀ, where u = n − gain / growth.
        let mut theta = ridge.estimates[0].clone();
        let error = reward - theta.iter().zip(x.iter()).map(|(a, b)| a * b).sum::<f64>();
        let growth = ridge.observe(row, [reward], gain, &mut ResidualSums::default());
        for ((value, n), gain) in theta.iter_mut().zip(&mut direction).zip(gain.iter()) {
            *value += *n * error;
            *n -= gain / growth;
        }
        ridge.estimates = [theta];
        add_outer_product(ridge, growth / weight.max(1e-30), direction);
    }

    /// Removes from `theta` its part outside the span, which no data can see.
    pub(super) fn project(&self, theta: &mut [f64]) {
        let mut normals = Mat::<f64>::zeros(theta.len(), self.normals.len());
        for (j, normal) in self.normals.iter().enumerate() {
            normals[(normal.column, j)] = 1.0;
            self.pivots
                .iter()
                .zip(&normal.entries)
                .for_each(|(&i, &entry)| normals[(i, j)] = entry);
        }
        let (basis, mut theta) = (normals.qr().compute_thin_Q(), ColMut::from_slice_mut(theta));
        let unseen = &basis * (basis.transpose() * &theta);
        theta -= unseen;
    }
}

/// `V⁻¹ += scale·uuᵀ` on the factors (Agee and Turner), where one column of `u` has `D = 0`.
fn add_outer_product(ridge: &mut Ridge, mut scale: f64, mut u: Vec<f64>) {
    for j in (0..u.len()).rev() {
        let (own, before) = (u[j], ridge.factor.diagonal()[j]);
        if own == 0.0 {
            continue;
        }
        let after = before + scale * own * own;
        ridge.factor.diagonal_mut()[j] = after;
        let (keep, add) = (before / after, scale * own / after);
        for (i, entry) in ridge.factor.column_mut(j).take(j) {
            (*entry, u[i]) = (keep * *entry + add * u[i], u[i] - own * *entry);
        }
        if before == 0.0 {
            return;
        }
        scale *= keep;
    }
}
