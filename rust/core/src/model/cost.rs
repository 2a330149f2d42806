//! Rough running times, which decide when to use threads and when to release a lock.

/// Roughly the time to read a row and take one product with it.
#[inline]
pub fn dot_nanoseconds(dim: usize) -> f64 {
    0.5 + dim as f64 / 6.0
}

/// Roughly the time to find the width of a row, among many.
#[inline]
pub fn width_nanoseconds(dim: usize) -> f64 {
    dot_nanoseconds(dim) + (dim * dim) as f64 / 110.0
}

/// Roughly the time of one rank-one update.
#[inline]
pub fn update_nanoseconds(dim: usize) -> f64 {
    20.0 + (dim * dim) as f64 / 8.0
}
