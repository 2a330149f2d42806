//! The stated limits on sizes and magnitudes, and the checks that enforce them.

use std::fmt::Display;

use crate::{Error, Result};

/// Features of one model.
pub const MAX_DIM: usize = 4096;
/// Arms of one per-arm policy.
pub const MAX_ARMS: usize = 1_000_000;
/// Rows of one input. Row numbers are held in 32 bits.
pub const MAX_ROWS: usize = 1_000_000_000;
/// Draws behind one propensity.
pub const MAX_SAMPLES: usize = 1_000_000;
/// Float64 values in one result or one model: 8 GiB.
pub const MAX_VALUES: usize = 1 << 30;
/// Magnitude of a feature or a reward.
///
/// Together with [`MAX_SCALE`] this keeps the largest intermediate, a weighted squared feature
/// over the ridge, at 1e160.
pub const MAX_MAGNITUDE: f64 = 1e50;
/// Magnitude of a weight or a parameter. Positive parameters are at least its inverse.
pub const MAX_SCALE: f64 = 1e30;
const MIN_SCALE: f64 = 1e-30;

/// Checks a feature or a reward.
#[inline]
pub fn magnitude(place: impl Display, value: f64) -> Result<f64> {
    let fits = value.abs() <= MAX_MAGNITUDE;
    require(fits, place, "finite and at most 1e50 in magnitude", value)
}

/// Checks a parameter that must be above zero.
pub fn positive(place: impl Display, value: f64) -> Result<f64> {
    let fits = (MIN_SCALE..=MAX_SCALE).contains(&value);
    require(fits, place, "positive, from 1e-30 to 1e30", value)
}

/// Checks a weight, or a parameter that may be zero.
#[inline]
pub fn non_negative(place: impl Display, value: f64) -> Result<f64> {
    require((0.0..=MAX_SCALE).contains(&value), place, "from 0 to 1e30", value)
}

/// Checks a chance, which may be 0 or 1.
pub fn probability(place: impl Display, value: f64) -> Result<f64> {
    require((0.0..=1.0).contains(&value), place, "from 0 to 1", value)
}

/// Checks a failure probability, which may be neither 0 nor 1.
pub fn risk(place: impl Display, value: f64) -> Result<f64> {
    require(value > 0.0 && value < 1.0, place, "strictly between 0 and 1", value)
}

/// Checks that `value` is from 1 to `most`.
#[inline]
pub fn count(place: impl Display, value: usize, most: usize) -> Result<usize> {
    if (1..=most).contains(&value) {
        return Ok(value);
    }
    Err(Error::must_be(place, format_args!("from 1 to {most}"), value))
}

/// Checks every entry of a vector with `check`, naming the entry that fails.
pub fn each(
    name: &'static str,
    values: &[f64],
    check: impl Fn(Entry, f64) -> Result<f64>,
) -> Result<()> {
    values.iter().enumerate().try_for_each(|(at, &value)| check(Entry(name, at), value).map(drop))
}

/// Checks that there are `len` chances, which sum to 1.
pub fn distribution(name: &'static str, chances: &[f64], len: usize) -> Result<()> {
    length(name, chances.len(), len)?;
    each(name, chances, probability)?;
    let total: f64 = chances.iter().sum();
    require((total - 1.0).abs() < 1e-6, format_args!("the sum of {name}"), "1", total).map(drop)
}

/// Prints as `name[index]`.
pub struct Entry(&'static str, usize);

impl Display for Entry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}[{}]", self.0, self.1)
    }
}

/// Checks that a vector has one entry for each of `expected` things.
#[inline]
pub fn length(name: &str, actual: usize, expected: usize) -> Result<()> {
    if actual == expected {
        return Ok(());
    }
    Err(Error::must_be(format_args!("the length of {name}"), expected, actual))
}

/// Allocates a zeroed array of the given shape, refusing an absurd one first.
pub fn zeros<T: bytemuck::Zeroable>(what: &'static str, shape: &[usize]) -> Result<Vec<T>> {
    let size = shape.iter().try_fold(1_usize, |size, &length| size.checked_mul(length));
    match size {
        Some(size) if size <= MAX_VALUES => {
            bytemuck::allocation::try_zeroed_vec(size).map_err(|()| Error::Memory(what))
        }
        _ => Err(Error::must_be(what, "at most 2**30 values", format_args!("shape {shape:?}"))),
    }
}

/// Checks that this much memory can be had. A job calls it before it makes or copies a model,
/// as Rust aborts the process when one of its ordinary allocations fails.
#[inline]
pub fn reserve(what: &'static str, bytes: usize) -> Result<()> {
    #[inline(never)]
    fn can_allocate(bytes: usize) -> bool {
        let mut probe = Vec::<u8>::new();
        probe.try_reserve_exact(bytes).is_ok() && std::hint::black_box(probe).is_empty()
    }
    const SMALL: usize = 1 << 18;
    let fits = bytes <= SMALL || can_allocate(bytes + bytes / 8 + 4 * SMALL);
    if fits { Ok(()) } else { Err(Error::Memory(what)) }
}

#[inline]
fn require(holds: bool, place: impl Display, requirement: &str, value: f64) -> Result<f64> {
    if holds {
        Ok(value)
    } else {
        Err(Error::must_be(place, requirement, format_args!("{value:?}")))
    }
}
