//! Storage that SIMD loops can read whole, with no remainder and no split cache line.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

/// One cache line: 8 float64 values, or any other 64 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct CacheLine(pub [f64; 8]);

/// 8 × 8 entries of a matrix, a column to a line.
pub(crate) type Block = [CacheLine; 8];

/// A float64 vector, followed by zeros up to the end of its last cache line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Padded {
    lines: Vec<CacheLine>,
    len: usize,
}

impl Padded {
    /// A vector of `len` zeros.
    pub fn zeros(len: usize) -> Self {
        Self { lines: vec![CacheLine::default(); len.div_ceil(8)], len }
    }

    /// A copy of `values`.
    pub fn from_slice(values: &[f64]) -> Self {
        let mut padded = Self::zeros(values.len());
        padded.copy_from_slice(values);
        padded
    }

    /// A copy with `count` times `value` before position `at`.
    pub fn inserted(&self, at: usize, count: usize, value: f64) -> Self {
        Self::from_slice(&[&self[..at], &vec![value; count], &self[at..]].concat())
    }

    /// The Euclidean norm.
    #[inline]
    pub fn norm(&self) -> f64 {
        root_sum_of_squares(self.lines.iter().map(|line| line.0))
    }

    /// The Euclidean distance to a vector of the same length.
    #[inline]
    pub fn distance(&self, other: &Self) -> f64 {
        let pairs = self.lines.iter().zip(&other.lines);
        root_sum_of_squares(pairs.map(|(a, b)| std::array::from_fn(|i| a.0[i] - b.0[i])))
    }

    /// Becomes the product of two vectors of one length, entry by entry.
    #[inline]
    pub fn set_product(&mut self, a: &Self, b: &Self) {
        let pairs = a.lines.iter().zip(&b.lines);
        self.lines.clear();
        self.lines.extend(pairs.map(|(a, b)| CacheLine(std::array::from_fn(|i| a.0[i] * b.0[i]))));
        self.len = a.len;
    }

    /// Becomes a copy, in the room that it has if that is enough.
    pub fn assign(&mut self, other: &Self) {
        self.lines.clone_from(&other.lines);
        self.len = other.len;
    }

    /// Restores the zeros after the last value.
    #[inline]
    pub(crate) fn clear_padding(&mut self) {
        bytemuck::cast_slice_mut::<_, f64>(&mut self.lines)[self.len..].fill(0.0);
    }

    #[inline(always)]
    pub(crate) fn lines(&self) -> &[CacheLine] {
        &self.lines
    }

    #[inline(always)]
    pub(crate) fn lines_mut(&mut self) -> &mut [CacheLine] {
        &mut self.lines
    }
}

#[inline]
fn root_sum_of_squares(lines: impl Iterator<Item = [f64; 8]>) -> f64 {
    let x = lines.fold([0.0; 8], |sums, line| std::array::from_fn(|i| sums[i] + line[i] * line[i]));
    (((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))).sqrt()
}

impl Deref for Padded {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &bytemuck::cast_slice(&self.lines)[..self.len]
    }
}

impl DerefMut for Padded {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.len]
    }
}
