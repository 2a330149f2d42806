//! Centring and scaling rows.

use super::chunks::{SelectedRows, each_chunk};
use super::rows::{Rows, SAFE_SQUARES, typed};
use super::selection::RowSelection;
use crate::Result;
use crate::kernel::simd::{Isa, Pack, Padded};

/// No scaled feature is larger, so that no product of them overflows.
const MOST_SCALED: f64 = 1e40;

/// The map from `x` to `z = ((x − centre)·gain, 1)`.
#[derive(Clone, Copy)]
pub struct Standardiser<'a> {
    /// One for each column.
    pub centres: &'a Padded,
    /// Each is 0, or at least 1e-100.
    pub gains: &'a Padded,
    /// The size of `z` wherever the gain is 0 and `x` is not the centre.
    pub unscaled: f64,
}

impl Standardiser<'_> {
    /// Checks the rows from `first` on, and writes `z` for as many as `out` has room for.
    #[inline]
    pub fn write(&self, isa: Isa, rows: &Rows, first: usize, out: &mut [f64]) -> Result<()> {
        if self.write_unchecked(isa, rows, first, out) {
            // A copy, as another thread may change the rows between their check and their use.
            let copy =
                rows.picked(RowSelection::range(first..first + out.len() / (rows.dim() + 1)))?;
            self.write_unchecked(isa, &Rows::doubles("a checked copy", &copy, rows.dim()), 0, out);
        }
        Ok(())
    }

    /// Returns whether any value may be out of range.
    #[inline]
    fn write_unchecked(&self, isa: Isa, rows: &Rows, first: usize, out: &mut [f64]) -> bool {
        let (dim, centres, gains) = (self.gains.len(), self.centres.lines(), self.gains.lines());
        typed!(rows.values, |values| dispatch!(isa, |simd| {
            let [zero, one, huge] = [0.0, 1.0, 1e300].map(|value| Pack::splat(simd, value));
            let (most, unscaled) =
                (Pack::splat(simd, MOST_SCALED), Pack::splat(simd, self.unscaled));
            let mut squares = zero;
            for row in 0..out.len() / (dim + 1) {
                let picks = RowSelection::range(first + row..first + row + 1);
                let out = &mut out[row * (dim + 1)..];
                each_chunk::<_, _, 1>(
                    simd,
                    SelectedRows::new(values, dim, picks),
                    #[inline(always)]
                    |chunk, [x]| {
                        let gain = Pack::load(simd, &gains[chunk]);
                        // 1 where the gain is 0. There a huge gain runs into the limit `unscaled`.
                        let is_unscaled = (one - gain * huge).max(zero);
                        let limit = (one - is_unscaled).mul_add(most, unscaled);
                        let z = (x - Pack::load(simd, &centres[chunk]))
                            * is_unscaled.mul_add(huge, gain);
                        let z = z.min(limit).max(zero - limit).line().0;
                        squares = x.mul_add(x, squares);
                        // What spills past the end of a row is overwritten by the next.
                        match out[8 * chunk..].first_chunk_mut() {
                            Some(whole) => *whole = z,
                            None => {
                                out[8 * chunk..].iter_mut().zip(z).for_each(|(out, z)| *out = z)
                            }
                        }
                    },
                );
                out[dim] = 1.0;
            }
            squares.not_below(Pack::splat(simd, SAFE_SQUARES)) != 0
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{each_matrix, normals};

    #[test]
    fn every_instruction_set_agrees_with_a_plain_loop() {
        each_matrix(|isa, rows, plain_rows, _| {
            let dim = rows.dim();
            let (mut centres, mut gains) = (normals(1, dim), normals(2, dim));
            gains.iter_mut().for_each(|gain| *gain = gain.max(0.0));
            centres[dim - 1] = plain_rows[1][dim - 1];
            let (centres, gains) = (&Padded::from_slice(&centres), &Padded::from_slice(&gains));
            let mut out = vec![f64::NAN; (rows.len() - 1) * (dim + 1)];
            Standardiser { centres, gains, unscaled: 2.0 }.write(isa, rows, 1, &mut out).unwrap();
            for (z, x) in out.chunks(dim + 1).zip(&plain_rows[1..]) {
                let scaled = |j: usize| match (x[j] - centres[j], gains[j]) {
                    (0.0, _) => 0.0,
                    (offset, 0.0) => 2.0 * offset.signum(),
                    (offset, gain) => offset * gain,
                };
                assert_eq!(z, (0..dim).map(scaled).chain([1.0]).collect::<Vec<_>>());
            }
        });
    }
}
