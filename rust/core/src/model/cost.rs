//! Rough running times in nanoseconds, which decide when to use threads and to release the GIL.

/// Reading a row and taking one product with it.
#[inline]
pub fn dot(dim: usize) -> f64 {
    0.5 + dim as f64 / 6.0
}

/// Finding the width of a row, among many.
#[inline]
pub fn width(dim: usize) -> f64 {
    dot(dim) + (dim * dim) as f64 / 110.0
}

/// The most that a decision among this many rows takes.
#[inline]
pub fn scan(rows: usize, dim: usize) -> f64 {
    (rows as f64 + 8.0) * width(dim)
}

/// One rank-one update.
#[inline]
pub fn update(dim: usize) -> f64 {
    20.0 + (dim * dim) as f64 / 8.0
}

/// Working out a regression from sums of products.
#[inline]
pub fn solve(dim: usize) -> f64 {
    2000.0 + (dim * dim * (dim + 300)) as f64 / 40.0
}

/// Merging two regressions.
pub fn merge(dim: usize) -> f64 {
    3.0 * dim as f64 * update(dim)
}

/// One row of a generalised linear model, in a refit or in a batch with its share of the refits.
#[inline]
pub fn glm_row(dim: usize) -> f64 {
    100.0 + 8.0 * width(dim)
}
