//! One pass over rows at memory speed: `x·theta`, and optionally a multiple of `|x|` on top.

use crate::kernel::matrix::{
    BATCH, Batch, Element, RowSelection, Rows, SAFE_SQUARES, SelectedRows, each_chunk, typed,
};
use crate::kernel::simd::{Isa, Lanes, Pack, Padded, prefetch};

/// Scores 1 to 64 rows by `x·theta`. This defines the exact value of a linear score.
#[inline]
pub fn dots(
    isa: Isa,
    rows: &Rows,
    picks: RowSelection,
    theta: &Padded,
    threshold: f64,
    out: &mut Batch,
) {
    run::<false>(isa, rows, picks, NormBound { theta, slope: 0.0 }, threshold, out);
}

/// Replaces `out` by [`dots`] of every row, which must have been checked.
pub fn all_dots(isa: Isa, rows: &Rows, theta: &Padded, out: &mut Vec<f64>) {
    let mut batch = Batch::default();
    out.clear();
    out.reserve(rows.len());
    for picks in RowSelection::range(0..rows.len()).chunks(BATCH) {
        dots(isa, rows, picks, theta, f64::INFINITY, &mut batch);
        out.extend_from_slice(&batch.scores()[..picks.len()]);
    }
}

/// The score `x·theta + slope·|x|`.
#[derive(Clone, Copy)]
pub struct NormBound<'a> {
    /// The linear part.
    pub theta: &'a Padded,
    /// The most that anything else adds, for each unit of a row's length.
    pub slope: f64,
}

/// Scores 1 to 64 rows by a [`NormBound`], and gives `|x|` as their widths.
#[inline]
pub fn bound_by_norm(
    isa: Isa,
    rows: &Rows,
    picks: RowSelection,
    query: NormBound,
    threshold: f64,
    out: &mut Batch,
) {
    run::<true>(isa, rows, picks, query, threshold, out);
}

#[inline]
fn run<const NORM: bool>(
    isa: Isa,
    rows: &Rows,
    picks: RowSelection,
    query: NormBound,
    threshold: f64,
    out: &mut Batch,
) {
    typed!(rows.values, |values| dispatch!(isa, |simd| {
        let rows = SelectedRows::new(values, rows.dim(), picks);
        pass::<_, _, NORM>(simd, rows, query, threshold, out)
    }))
}

#[inline(always)]
fn pass<S: Lanes, E: Element, const NORM: bool>(
    simd: S,
    rows: SelectedRows<E>,
    query: NormBound,
    threshold: f64,
    out: &mut Batch,
) {
    let NormBound { theta, slope } = query;
    let zero = Pack::zero(simd);
    let (mut passed, mut all_squares) = (0, zero);
    for group in 0..rows.picks.len().div_ceil(8) {
        if rows.dim < 8 {
            // On short rows that come from memory, this saves a third of an IDS round.
            prefetch(rows.skip(8 * group + 2 * BATCH).after(8));
        }
        let (mut products, mut squares) = ([zero; 8], [zero; 8]);
        if S::WIDE {
            (products, squares) = accumulate(simd, rows.skip(8 * group), theta);
        } else {
            for r in [0, 2, 4, 6] {
                ([products[r], products[r + 1]], [squares[r], squares[r + 1]]) =
                    accumulate(simd, rows.skip(8 * group + r), theta);
            }
        }
        let mut scores = Pack::sum_each(products);
        if NORM {
            let squares = Pack::sum_each(squares);
            all_squares = all_squares + squares;
            // The constant stands in for squares that underflowed.
            let norms = (squares + Pack::splat(simd, 1e-300)).sqrt();
            out.widths[group] = norms.line();
            scores = norms.mul_add(Pack::splat(simd, slope), scores);
        } else {
            let [a, b, c, d, e, f, g, h] = squares;
            all_squares = all_squares + (((a + b) + (c + d)) + ((e + f) + (g + h)));
        }
        out.scores[group] = scores.line();
        passed |= u64::from(scores.not_below(Pack::splat(simd, threshold))) << (8 * group);
    }
    let suspect = all_squares.not_below(Pack::splat(simd, SAFE_SQUARES)) != 0;
    out.conclude(rows.picks.len(), passed, suspect);
}

/// Lanewise sums of `x·theta` and `x·x` for `N` rows.
#[inline(always)]
fn accumulate<S: Lanes, E: Element, const N: usize>(
    simd: S,
    rows: SelectedRows<E>,
    theta: &Padded,
) -> ([Pack<S>; N], [Pack<S>; N]) {
    let (mut products, mut squares) = ([Pack::zero(simd); N], [Pack::zero(simd); N]);
    let theta = theta.lines();
    each_chunk::<S, E, N>(
        simd,
        rows,
        #[inline(always)]
        |chunk, x| {
            let theta = Pack::load(simd, &theta[chunk]);
            for r in 0..N {
                products[r] = x[r].mul_add(theta, products[r]);
                squares[r] = x[r].mul_add(x[r], squares[r]);
            }
        },
    );
    (products, squares)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{dot, each_matrix, normals};

    #[test]
    fn every_instruction_set_matches_a_plain_loop() {
        each_matrix(|isa, rows, plain, picks| {
            let theta = Padded::from_slice(&normals(1, rows.dim()));
            let (mut linear, mut bound) = (Batch::default(), Batch::default());
            dots(isa, rows, picks, &theta, 0.25, &mut linear);
            bound_by_norm(
                isa,
                rows,
                picks,
                NormBound { theta: &theta, slope: 0.5 },
                f64::NEG_INFINITY,
                &mut bound,
            );
            assert!(!linear.suspect && !bound.suspect);
            assert_eq!(bound.passed.count_ones() as usize, picks.len());
            for (position, row) in picks.iter().enumerate() {
                let (mean, norm) = (dot(&plain[row], &theta), dot(&plain[row], &plain[row]).sqrt());
                assert!((linear.scores()[position] - mean).abs() < 1e-12);
                assert!((bound.scores()[position] - mean - 0.5 * norm).abs() < 1e-12);
                assert_eq!(linear.passed >> position & 1 == 1, mean >= 0.25);
            }
        });
    }

    #[test]
    fn a_bad_entry_is_suspected_even_where_theta_is_zero() {
        for isa in Isa::available() {
            for (place, bad) in [(0, f64::NAN), (50, f64::INFINITY), (98, -2e50)] {
                let mut values = vec![1.0; 99];
                values[place] = bad;
                let (rows, mut out) = (Rows::doubles("x", &values, 11), Batch::default());
                dots(isa, &rows, RowSelection::range(0..9), &Padded::zeros(11), 0.0, &mut out);
                assert!(out.suspect);
            }
        }
    }
}
