//! Upper bounds on the eluder dimension of linear and generalised linear classes.

use std::f64::consts::E;

/// The sharper and the closed-form bound, for a ratio `r` of slopes and `q = (range of gaps / eps)²`.
///
/// Each independent action multiplies `det(lambda·I + Σ xxᵀ)` by at least `1 + 1/(1 + r²)`, and
/// `n` actions can multiply it by at most `(1 + n·q/d)^d`.
pub fn dimension_bound(dim: usize, ratio: f64, q: f64) -> (f64, f64) {
    if q <= 1.0 {
        return (0.0, 0.0);
    }
    let (dim, squared) = (dim as f64, ratio * ratio);
    let closed = 3.0 * dim * squared * E / (E - 1.0) * (3.0 * squared * (1.0 + q)).ln() + 1.0;
    let fits = |n: f64| n * (1.0 + squared).recip().ln_1p() <= dim * (n * q / dim).ln_1p();
    let (mut low, mut high) = (0.0, closed.ceil());
    while high.is_finite() && fits(high) {
        high *= 2.0;
    }
    loop {
        let middle = ((low + high) / 2.0_f64).floor();
        if middle <= low || middle >= high {
            return (if high - low > 1.0 { high } else { low }, closed);
        }
        if fits(middle) { low = middle } else { high = middle }
    }
}
