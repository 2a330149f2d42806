//! Coordinates in which a design's information matrix is the identity.

use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Mat, MatRef, Par};

/// The lower triangular `L` with `M = L·Lᵀ`, by QR, which does not square the condition number.
pub(super) struct Whitener(Mat<f64>);

impl Whitener {
    pub(super) fn new(u: MatRef<f64>, weights: &[f64]) -> Self {
        let roots: Vec<_> = weights.iter().map(|weight| weight.sqrt()).collect();
        let rows = Mat::from_fn(u.ncols(), u.nrows(), |y, i| roots[y] * u[(i, y)]);
        Self(rows.qr().thin_R().transpose().to_owned())
    }

    /// `L⁻¹·points`.
    pub(super) fn apply(&self, points: MatRef<f64>) -> Mat<f64> {
        let mut white = points.to_owned();
        solve_lower_triangular_in_place(self.0.as_ref(), white.as_mut(), Par::Seq);
        white
    }
}

pub(super) fn squared_norms(points: &Mat<f64>) -> Vec<f64> {
    (0..points.ncols()).map(|j| points.col_as_slice(j).iter().map(|x| x * x).sum()).collect()
}

pub(super) fn largest(values: &[f64]) -> f64 {
    values.iter().copied().fold(0.0, f64::max)
}
