//! The native half of `eluder.theory`.

use eluder_core::theory;
use pyo3::prelude::*;

use crate::arrays::{Array, FEATURES, MATRIX, output};
use crate::guarded::run;
use crate::scalars::{Any, number};

/// The bounds, the allocation and multipliers over all sets in turn, whether tied and converged.
type Certificate<'py> = ([f64; 2], [Bound<'py, PyAny>; 2], [bool; 2]);

#[pyfunction]
pub fn lower_bound<'py>(
    sets: Vec<Bound<'py, PyAny>>,
    theta: Any<'_, 'py>,
    noise_sd: Any,
    tol: Any,
) -> PyResult<Certificate<'py>> {
    let (py, settings) = (theta.py(), (number("noise_sd", noise_sd)?, number("tol", tol)?));
    let mut sets = sets
        .iter()
        .map(|set| Array::read("actions", set, &[MATRIX]))
        .collect::<PyResult<Vec<_>>>()?;
    let (columns, mut theta) = (
        sets.first().and_then(|set| set.columns().clone()),
        Array::read("theta", theta, &[FEATURES])?,
    );
    theta.rows_like(&columns)?;
    let (sets, theta) = (
        sets.iter_mut().map(|set| set.rows_like(&columns)).collect::<PyResult<Vec<_>>>()?,
        theta.doubles(),
    );
    let bound =
        run(py, f64::INFINITY, |cancel| theory::lower_bound(&sets, &theta, settings, cancel))?;
    let shape = [bound.allocation.len()];
    let vectors = [output(py, bound.allocation, &shape)?, output(py, bound.multipliers, &shape)?];
    Ok(([bound.lower, bound.upper], vectors, [bound.tied, bound.converged]))
}

#[pyfunction]
pub fn barycentric_spanner(py: Python, actions: Any) -> PyResult<Vec<usize>> {
    let actions = Array::read("actions", actions, &[MATRIX])?;
    let rows = actions.rows();
    run(py, f64::INFINITY, |cancel| theory::barycentric_spanner(&rows, cancel))
}
