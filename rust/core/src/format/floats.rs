//! Arrays in a file. They are written a piece at a time, so that saving needs no copy of a model.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use serde::de::{Error, SeqAccess, Visitor};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::Bytes;

use super::checks::{all_in, expect};
use crate::Result;
use crate::kernel::UdFactor;

/// The most values in one string of bytes that is written.
const PIECE: usize = 1 << 15;

/// Little-endian float64 values, as one string of bytes or as a list of such strings.
pub enum Floats<'a> {
    /// Any values.
    Values(Cow<'a, [f64]>),
    /// The entries above the diagonal of `U`, column by column.
    Upper(&'a UdFactor),
    /// These, one after another.
    Joined(Vec<&'a [f64]>),
}

impl FromIterator<f64> for Floats<'_> {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        Self::Values(values.into_iter().collect())
    }
}

impl<'a> Floats<'a> {
    /// Borrows the values.
    pub fn of(values: &'a [f64]) -> Self {
        Self::Values(values.into())
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        match self {
            Self::Values(values) => values.len(),
            Self::Joined(parts) => parts.iter().map(|part| part.len()).sum(),
            Self::Upper(factor) => factor.dim() * (factor.dim() - 1) / 2,
        }
    }

    /// The values that were read, if there are `len` of them and all are in this range.
    pub fn read(self, what: &str, len: usize, range: RangeInclusive<f64>) -> Result<Vec<f64>> {
        let Self::Values(values) = self else { unreachable!("the other forms are only written") };
        expect(values.len() == len && all_in(&values, range), what)?;
        Ok(values.into_owned())
    }
}

impl Serialize for Floats<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Values(values) => write_pieces(self.count(), values.iter().copied(), out),
            Self::Joined(parts) => {
                write_pieces(self.count(), parts.iter().copied().flatten().copied(), out)
            }
            Self::Upper(factor) => {
                let columns =
                    (0..factor.dim()).flat_map(|j| (0..j).map(move |i| factor.upper(i, j)));
                write_pieces(self.count(), columns, out)
            }
        }
    }
}

fn write_pieces<S: Serializer>(
    len: usize,
    values: impl Iterator<Item = f64>,
    out: S,
) -> Result<S::Ok, S::Error> {
    let mut words = values.map(f64::to_le_bytes);
    let mut next_piece = || {
        let mut piece = Vec::with_capacity(len.min(PIECE));
        words.by_ref().take(PIECE).for_each(|word| piece.push(word));
        piece.into_flattened()
    };
    if len <= PIECE {
        return out.serialize_bytes(&next_piece());
    }
    let mut pieces = out.serialize_seq(Some(len.div_ceil(PIECE)))?;
    for _ in 0..len.div_ceil(PIECE) {
        pieces.serialize_element(Bytes::new(&next_piece()))?;
    }
    pieces.end()
}

impl<'de> Deserialize<'de> for Floats<'_> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(Pieces).map(|values| Self::Values(values.into()))
    }
}

struct Pieces;

fn join<E: Error>(pieces: &[&[u8]]) -> Result<Vec<f64>, E> {
    let mut values = Vec::with_capacity(pieces.iter().map(|piece| piece.len() / 8).sum());
    for piece in pieces {
        let (words, []) = piece.as_chunks::<8>() else {
            return Err(E::invalid_length(piece.len(), &Pieces));
        };
        values.extend(words.iter().copied().map(f64::from_le_bytes));
    }
    Ok(values)
}

impl<'de> Visitor<'de> for Pieces {
    type Value = Vec<f64>;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("float64 values")
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<Vec<f64>, E> {
        join(&[bytes])
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut pieces: A) -> Result<Vec<f64>, A::Error> {
        let pieces = std::iter::from_fn(|| pieces.next_element::<&[u8]>().transpose());
        join(&pieces.collect::<Result<Vec<_>, _>>()?)
    }
}
