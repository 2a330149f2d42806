//! Spans and bases of sets of points, each a column of a matrix.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};

use crate::kernel::Rows;
use crate::{Error, Result, limits};

/// The cost of what is built on these grows with a high power of the dimension.
const MOST_DIM: usize = 256;
/// A direction this short beside the longest point is taken to be rounding.
pub(super) const NEGLIGIBLE: f64 = 1e-10;

/// The checked rows of all sets as columns, scaled so that the longest has length 1; and that scale.
pub(super) fn normalised(sets: &[Rows]) -> Result<(Mat<f64>, f64)> {
    let first =
        sets.first().ok_or_else(|| Error::must_be("actions", "at least one set", "none"))?;
    let dim = limits::count("the number of features", first.dim(), MOST_DIM)?;
    let mut values = Vec::new();
    for rows in sets {
        rows.check_dim(dim)?;
        rows.check_not_empty()?;
        values.extend(rows.to_vec()?);
    }
    let points = MatRef::from_column_major_slice(&values, dim, values.len() / dim);
    let longest = points.col_iter().map(|point| point.norm_l2()).fold(f64::MIN_POSITIVE, f64::max);
    Ok((points * (1.0 / longest), longest))
}

/// Scales each feature to a largest magnitude of 1, and then the longest point to length 1.
/// Returns what each feature was divided by.
pub(super) fn equilibrate(points: &mut Mat<f64>) -> Vec<f64> {
    let mut scales: Vec<_> =
        points.row_iter().map(|feature| feature.norm_max().max(1e-200)).collect();
    let divided = |scales: &[f64]| {
        Mat::from_fn(points.nrows(), points.ncols(), |i, j| points[(i, j)] / scales[i])
    };
    let longest = divided(&scales).col_iter().map(|point| point.norm_l2()).fold(1.0, f64::max);
    scales.iter_mut().for_each(|scale| *scale *= longest);
    *points = divided(&scales);
    scales
}

/// The picked columns.
pub(super) fn columns(points: MatRef<f64>, picks: &[usize]) -> Mat<f64> {
    Mat::from_fn(points.nrows(), picks.len(), |i, j| points[(i, picks[j])])
}

/// An orthonormal basis of the span of some points, with their extent along each of its columns.
pub(super) fn principal_axes(points: MatRef<f64>) -> Result<(Mat<f64>, Vec<f64>)> {
    let triangle = points.transpose().qr().thin_R().to_owned();
    let svd =
        triangle.thin_svd().map_err(|_| Error::Invalid("actions have no usable SVD".into()))?;
    let extents: Vec<_> =
        svd.S().column_vector().iter().copied().take_while(|&s| s > NEGLIGIBLE).collect();
    Ok((svd.V().subcols(0, extents.len()).to_owned(), extents))
}

/// The points in coordinates of their span, in which they spread equally in all directions.
pub(super) fn whitened(points: MatRef<f64>) -> Result<Mat<f64>> {
    let (axes, extents) = principal_axes(points)?;
    Ok(Mat::from_fn(extents.len(), axes.nrows(), |i, j| axes[(j, i)] / extents[i]) * points)
}

/// Points that form a basis, by pivoted Gram–Schmidt: the largest residual first.
pub(super) fn greedy_basis(points: MatRef<f64>) -> Vec<usize> {
    let mut residuals = points.to_owned();
    let pick = |_| {
        let norms = residuals.col_iter().map(|residual| residual.squared_norm_l2());
        let (at, _) = norms
            .enumerate()
            .fold((0, 0.0), |best, next| if next.1 > best.1 { next } else { best });
        let unit = residuals.col(at) / residuals.col(at).norm_l2();
        let along = unit.transpose() * &residuals;
        matmul(&mut residuals, Accum::Add, unit.as_mat(), along.as_mat(), -1.0, Par::Seq);
        at
    };
    (0..points.nrows()).map(pick).collect()
}
