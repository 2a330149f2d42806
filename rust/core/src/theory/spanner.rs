//! Barycentric spanners (Awerbuch and Kleinberg, 2004).

use faer::linalg::solvers::Solve;

use super::geometry::{columns, equilibrate, greedy_basis, normalised, whitened};
use crate::kernel::Rows;
use crate::{Cancel, Result};

/// Rows, as many as the rank and in rising order, of which every row is a combination with
/// coefficients from −1 to 1.
pub fn barycentric_spanner(actions: &Rows, cancel: &Cancel) -> Result<Vec<usize>> {
    let (mut points, _) = normalised(std::slice::from_ref(actions))?;
    equilibrate(&mut points);
    let points = whitened(points.as_ref())?;
    let mut basis = greedy_basis(points.as_ref());
    // A swap multiplies the basis's determinant by the coefficient, so this ends.
    while !basis.is_empty() {
        cancel.check()?;
        let coefficients = columns(points.as_ref(), &basis).partial_piv_lu().solve(&points);
        let mut largest = (1.0 + 1e-9, None);
        for (row, column) in coefficients.col_iter().enumerate() {
            for (position, coefficient) in column.iter().enumerate() {
                if coefficient.abs() > largest.0 {
                    largest = (coefficient.abs(), Some((position, row)));
                }
            }
        }
        let Some((position, row)) = largest.1 else { break };
        basis[position] = row;
    }
    basis.sort_unstable();
    Ok(basis)
}
