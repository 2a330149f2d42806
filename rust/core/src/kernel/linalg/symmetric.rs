//! A symmetric matrix that grows by outer products, one at a time.

use crate::kernel::simd::{CacheLine, Isa, Pack, Padded};

/// The lower triangle, with each row padded to whole lines. The padding has no meaning.
#[derive(Clone, Debug)]
pub struct Symmetric {
    lines: Vec<CacheLine>,
    size: usize,
}

/// The lines before row `i`.
#[inline(always)]
const fn lines_before(i: usize) -> usize {
    (4 * (i / 8) + i % 8) * (i / 8 + 1)
}

impl Symmetric {
    /// With this many rows and columns.
    pub fn zeros(size: usize) -> Self {
        Self { lines: vec![CacheLine::default(); lines_before(size)], size }
    }

    /// Row `i`, up to the diagonal.
    #[inline]
    pub fn row(&self, i: usize) -> &[f64] {
        &bytemuck::cast_slice(&self.lines[lines_before(i)..])[..=i]
    }

    /// The same, to change.
    #[inline]
    pub fn row_mut(&mut self, i: usize) -> &mut [f64] {
        &mut bytemuck::cast_slice_mut(&mut self.lines[lines_before(i)..])[..=i]
    }

    /// All that is stored, for changes that treat each entry alike.
    pub fn entries_mut(&mut self) -> &mut [f64] {
        bytemuck::cast_slice_mut(&mut self.lines)
    }

    /// Adds a multiple of another of its size.
    pub fn add(&mut self, other: &Self, times: f64) {
        let others: &[f64] = bytemuck::cast_slice(&other.lines);
        self.entries_mut().iter_mut().zip(others).for_each(|(own, other)| *own += times * other);
    }

    /// Adds `weight·xxᵀ`.
    #[inline]
    pub fn add_outer(&mut self, isa: Isa, x: &Padded, weight: f64) {
        dispatch!(isa, |simd| {
            for (i, own) in x[..self.size].iter().enumerate() {
                let own = Pack::splat(simd, weight * own);
                let row = &mut self.lines[lines_before(i)..][..=i / 8];
                for (sum, x) in row.iter_mut().zip(x.lines()) {
                    *sum = Pack::load(simd, x).mul_add(own, Pack::load(simd, sum)).line();
                }
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::each_matrix;

    #[test]
    fn every_instruction_set_agrees_with_a_plain_loop() {
        each_matrix(|isa, rows, plain_rows, _| {
            let mut sum = Symmetric::zeros(rows.dim());
            plain_rows.iter().for_each(|x| sum.add_outer(isa, &Padded::from_slice(x), 0.5));
            for (i, j) in (0..rows.dim()).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                let plain: f64 = plain_rows.iter().map(|x| 0.5 * x[i] * x[j]).sum();
                assert!((sum.row(i)[j] - plain).abs() < 1e-11);
            }
        });
    }
}
