//! Keeping an update accurate when one feature is far larger than it has ever been.
//!
//! Such a row all but cancels that feature's entry in each estimate and in each column of `U`. What is
//! left is mostly rounding, which the next such row would magnify. But each of those vectors has a
//! known product with the row, and the entry can be solved for from that, with no cancellation.

use bytemuck::cast_slice;

use crate::kernel::simd::{Block, CacheLine, Padded};

/// The growth of `det V` above which an update is refined. Up to here it loses at most four digits.
pub(crate) const REFINE_ABOVE_GROWTH: f64 = 1e8;

/// The feature that gives a row most of its variance.
fn dominant_feature(x: &[f64], gain: &[f64]) -> usize {
    let share = |i: usize| (x[i] * gain[i]).abs();
    (0..gain.len()).fold(0, |most, i| if share(i) > share(most) { i } else { most })
}

/// The entry `at` that gives a vector this product with `x`, if its present one plainly does not.
fn solved<'a>(
    vector: impl Iterator<Item = &'a f64>,
    x: &[f64],
    at: usize,
    product: f64,
) -> Option<f64> {
    let (mut own, mut wanted, mut size) = (0.0, product, product.abs());
    for (i, term) in vector.zip(x).map(|(v, x)| v * x).enumerate() {
        if i == at {
            own = term;
        } else {
            (wanted, size) = (wanted - term, size + term.abs());
        }
    }
    let rounding = x.len() as f64 * f64::EPSILON * size;
    (x[at] != 0.0 && (own - wanted).abs() > rounding).then(|| wanted / x[at])
}

/// Refines estimates that have just been updated, and should now predict `fits` for the row.
#[cold]
#[inline(never)]
pub(crate) fn refine_estimates<const N: usize>(
    x: &[CacheLine],
    gain: &[CacheLine],
    estimates: &mut [Padded; N],
    fits: [f64; N],
) {
    let at = dominant_feature(cast_slice(x), cast_slice(gain));
    for (estimate, fit) in estimates.iter_mut().zip(fits) {
        if let Some(entry) = solved(estimate.iter(), cast_slice(x), at, fit) {
            estimate[at] = entry;
        }
    }
}

/// Refines a strip of `U` that has just been updated. Column `j` should have the product `−steps[j]`.
#[cold]
#[inline(never)]
pub(crate) fn refine_strip(
    x: &[CacheLine],
    gain: &[CacheLine],
    strip: &mut [Block],
    steps: [f64; 8],
    columns: usize,
) {
    let (at, first) = (dominant_feature(cast_slice(x), cast_slice(gain)), 8 * (strip.len() - 1));
    for j in (0..columns).filter(|j| first + j > at) {
        let column = strip.iter().flat_map(|block| &block[j].0);
        if let Some(entry) = solved(column, cast_slice(x), at, -steps[j]) {
            strip[at / 8][j].0[at % 8] = entry;
        }
    }
}
