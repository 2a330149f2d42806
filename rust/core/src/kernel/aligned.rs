//! Storage that SIMD loops can read whole, with no remainder and no split cache line.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

/// One cache line: 8 float64 values, or any other 64 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [f64; 8]);

/// A float64 vector, followed by zeros up to the end of its last cache line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Padded {
    lines: Vec<Line>,
    len: usize,
}

impl Padded {
    /// A vector of `len` zeros.
    pub fn zeros(len: usize) -> Self {
        Self { lines: vec![Line::default(); len.div_ceil(8)], len }
    }

    /// A copy of `values`.
    pub fn from_slice(values: &[f64]) -> Self {
        let mut padded = Self::zeros(values.len());
        padded.copy_from_slice(values);
        padded
    }

    /// The Euclidean norm.
    pub fn norm(&self) -> f64 {
        let mut sums = [0.0; 8];
        for line in &self.lines {
            sums.iter_mut().zip(line.0).for_each(|(sum, value)| *sum += value * value);
        }
        sums.iter().sum::<f64>().sqrt()
    }

    #[inline(always)]
    pub(super) fn lines(&self) -> &[Line] {
        &self.lines
    }

    #[inline(always)]
    pub(super) fn lines_mut(&mut self) -> &mut [Line] {
        &mut self.lines
    }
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
