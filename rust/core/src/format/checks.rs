//! The checks that make even a forged file with a right checksum refused or harmless.

use std::ops::RangeInclusive;

use crate::{Error, Result};

/// Checks something that holds of every policy that was really saved.
pub fn expect(holds: bool, what: &str) -> Result<()> {
    if holds {
        Ok(())
    } else {
        Err(Error::Invalid(format!("{what} cannot be what this policy had")))
    }
}

/// Checks a count, leaving room to count on.
pub fn counter(what: &str, count: u64) -> Result<u64> {
    expect(count < 1 << 60, what).map(|()| count)
}

/// A part that the file must have.
pub fn required<T>(part: Option<T>, what: &str) -> Result<T> {
    expect(part.is_some(), what).map(|()| part.expect("it is there"))
}

/// Checks that the file has a part exactly if the policy does.
pub fn both<A, B>(own: Option<A>, stored: Option<B>, what: &str) -> Result<Option<(A, B)>> {
    expect(own.is_some() == stored.is_some(), what).map(|()| own.zip(stored))
}

/// The values of at most this magnitude.
pub const fn within(most: f64) -> RangeInclusive<f64> {
    -most..=most
}

/// Whether every value is in the range, which NaN never is.
pub fn all_in(values: &[f64], range: RangeInclusive<f64>) -> bool {
    values.iter().fold(true, |all, value| all & range.contains(value))
}
