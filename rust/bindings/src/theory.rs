//! The native half of `eluder.theory`.

use eluder_core::theory;
use pyo3::prelude::*;

use crate::arrays::{Array, FEATURES, MATRIX, TABLE, vector};
use crate::errors::OrRaise;
use crate::guarded::run;
use crate::scalars::{Any, number, size};

/// The bounds, the allocation and multipliers over all sets in turn, whether tied and converged.
type Certificate<'py> = ([f64; 2], [Bound<'py, PyAny>; 2], [bool; 2]);

#[pyfunction]
pub fn lower_bound<'py>(
    sets: Vec<Bound<'py, PyAny>>,
    theta: Any<'_, 'py>,
    noise_sd: Any,
    tol: Any,
) -> PyResult<Certificate<'py>> {
    let (py, noise_sd, tol) = (theta.py(), number("noise_sd", noise_sd)?, number("tol", tol)?);
    let mut sets = sets
        .iter()
        .map(|set| Array::read("actions", set, &[MATRIX]))
        .collect::<PyResult<Vec<_>>>()?;
    let columns = sets.first().and_then(|set| set.columns().clone());
    let mut theta = Array::read("theta", theta, &[FEATURES])?;
    theta.rows_like(&columns)?;
    let sets = sets.iter_mut().map(|set| set.rows_like(&columns)).collect::<PyResult<Vec<_>>>()?;
    let theta = theta.doubles()?;
    let bound =
        run(py, f64::INFINITY, |cancel| theory::lower_bound(&sets, &theta, noise_sd, tol, cancel))?;
    let vectors = [vector(py, bound.allocation), vector(py, bound.multipliers)];
    Ok(([bound.lower, bound.upper], vectors, [bound.tied, bound.converged]))
}

#[pyfunction]
pub fn barycentric_spanner(py: Python, actions: Any) -> PyResult<Vec<usize>> {
    let actions = Array::read("actions", actions, &[MATRIX])?;
    let rows = actions.rows();
    run(py, f64::INFINITY, |cancel| theory::barycentric_spanner(&rows, cancel))
}

/// The upper bound, and the witness's actions, pairs and scale.
type Bracket<P> = (usize, Vec<usize>, Vec<P>, f64);

fn unpack<P>(bracket: theory::Bracket<P>) -> Bracket<P> {
    (bracket.upper, bracket.actions, bracket.pairs, bracket.eps)
}

#[pyfunction]
pub fn eluder_dimension(
    py: Python,
    table: Any,
    eps: Any,
    time_limit: Any,
) -> PyResult<Bracket<[usize; 2]>> {
    let table = Array::read("table", table, &[TABLE])?;
    let rows = table.rows();
    let eps = number("eps", eps)?;
    let seconds = number("time_limit", time_limit)?;
    run(py, f64::INFINITY, |cancel| theory::eluder_dimension(&rows, eps, seconds, cancel))
        .map(unpack)
}

#[pyfunction]
pub fn linear_eluder_dimension(
    py: Python,
    actions: Any,
    eps: Any,
    theta_bound: Any,
    time_limit: Any,
) -> PyResult<Bracket<Vec<f64>>> {
    let actions = Array::read("actions", actions, &[MATRIX])?;
    let seconds = number("time_limit", time_limit)?;
    let rows = actions.rows();
    let eps = number("eps", eps)?;
    let theta_bound = number("theta_bound", theta_bound)?;
    run(py, f64::INFINITY, |cancel| {
        theory::linear_eluder_dimension(&rows, eps, theta_bound, seconds, cancel)
    })
    .map(unpack)
}

#[pyfunction]
pub fn linear_width(action: Any, predecessors: Any, eps: Any, theta_bound: Any) -> PyResult<f64> {
    let action = Array::read("action", action, &[FEATURES])?;
    let mut before = Array::read("predecessors", predecessors, &[MATRIX])?;
    let (eps, theta_bound) = (number("eps", eps)?, number("theta_bound", theta_bound)?);
    theory::linear_width(&action.rows(), &before.rows_like(action.columns())?, eps, theta_bound)
        .or_raise()
}

#[pyfunction]
pub fn is_independent(
    py: Python,
    table: Any,
    action: Any,
    predecessors: Vec<Bound<PyAny>>,
    eps: Any,
) -> PyResult<bool> {
    let (table, action) = (Array::read("table", table, &[TABLE])?, size("action", action)?);
    let before = predecessors
        .iter()
        .map(|one| size("each of predecessors", one))
        .collect::<PyResult<Vec<_>>>()?;
    let (rows, eps) = (table.rows(), number("eps", eps)?);
    run(py, f64::INFINITY, |cancel| theory::is_independent(&rows, action, &before, eps, cancel))
}

#[pyfunction]
pub fn vc_dimension(py: Python, table: Any) -> PyResult<usize> {
    let table = Array::read("table", table, &[TABLE])?;
    let rows = table.rows();
    run(py, f64::INFINITY, |cancel| theory::vc_dimension(&rows, cancel))
}

/// The sharper bound, and the closed form, for checked arguments.
#[pyfunction]
pub fn dimension_bounds(dim: usize, ratio: f64, q: f64) -> (f64, f64) {
    theory::dimension_bound(dim, ratio, q)
}
