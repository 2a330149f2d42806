//! The native half of `eluder.theory`.

use eluder_core::theory::{self, Link, LinkedClass, Setting};
use pyo3::prelude::*;

use crate::arrays::{Array, FEATURES, MATRIX, TABLE, vector};
use crate::errors::OrRaise;
use crate::guarded::run;
use crate::scalars::{self, Any, natural, number, size};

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
        theta.doubles()?,
    );
    let bound =
        run(py, f64::INFINITY, |cancel| theory::lower_bound(&sets, &theta, settings, cancel))?;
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
    let (rows, eps, seconds) =
        (table.rows(), number("eps", eps)?, number("time_limit", time_limit)?);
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
    let (actions, seconds) =
        (Array::read("actions", actions, &[MATRIX])?, number("time_limit", time_limit)?);
    let (rows, scales) =
        (actions.rows(), (number("eps", eps)?, number("theta_bound", theta_bound)?));
    run(py, f64::INFINITY, |cancel| theory::linear_eluder_dimension(&rows, scales, seconds, cancel))
        .map(unpack)
}

#[pyfunction]
pub fn linear_width(action: Any, predecessors: Any, eps: Any, theta_bound: Any) -> PyResult<f64> {
    let (action, mut before) = (
        Array::read("action", action, &[FEATURES])?,
        Array::read("predecessors", predecessors, &[MATRIX])?,
    );
    let scales = (number("eps", eps)?, number("theta_bound", theta_bound)?);
    theory::linear_width(&action.rows(), &before.rows_like(action.columns())?, scales).or_raise()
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
    run(py, f64::INFINITY, |cancel| theory::is_independent(&rows, (action, &before), eps, cancel))
}

#[pyfunction]
pub fn vc_dimension(py: Python, table: Any) -> PyResult<usize> {
    let table = Array::read("table", table, &[TABLE])?;
    let rows = table.rows();
    run(py, f64::INFINITY, |cancel| theory::vc_dimension(&rows, cancel))
}

/// `link` is a family's name, or the least and the greatest slope.
fn linked_class(
    dim: Any,
    [theta_bound, action_bound]: &[Bound<PyAny>; 2],
    link: Any,
) -> PyResult<LinkedClass> {
    let bounds = (number("theta_bound", theta_bound)?, number("action_bound", action_bound)?);
    let link = match link.extract::<(f64, f64)>() {
        Ok((least, greatest)) => Link::Slopes(least, greatest),
        Err(_) => Link::Of(scalars::family(link)?),
    };
    LinkedClass::new(size("dim", dim)?, bounds, link).or_raise()
}

/// The sharper bound, and the closed form.
#[pyfunction]
pub fn dimension_bounds(
    dim: Any,
    eps: Any,
    bounds: [Bound<PyAny>; 2],
    link: Any,
) -> PyResult<(f64, f64)> {
    linked_class(dim, &bounds, link)?.dimension_bounds(number("eps", eps)?).or_raise()
}

#[pyfunction]
pub fn filippi_radius(
    dim: Any,
    bounds: [Bound<PyAny>; 2],
    link: Any,
    rounds: [Bound<PyAny>; 2],
    rest: [Bound<PyAny>; 3],
) -> PyResult<f64> {
    let ([t, horizon], [delta, eigenvalue, reward_bound]) = (&rounds, &rest);
    let (rounds, delta) =
        ((natural("t", t)?, natural("horizon", horizon)?), number("delta", delta)?);
    let scales =
        (number("smallest_eigenvalue", eigenvalue)?, number("reward_bound", reward_bound)?);
    linked_class(dim, &bounds, link)?.filippi_radius(rounds, delta, scales).or_raise()
}

#[pyfunction]
pub fn log_covering_number(dim: Any, alpha: Any, lipschitz: Any, diameter: Any) -> PyResult<f64> {
    let extent = (number("lipschitz", lipschitz)?, number("diameter", diameter)?);
    theory::log_covering_number(size("dim", dim)?, number("alpha", alpha)?, extent).or_raise()
}

fn setting(
    log_covering_number: f64,
    [alpha, noise_sd, reward_range]: &[Bound<PyAny>; 3],
) -> PyResult<Setting> {
    let (alpha, noise_sd) = (number("alpha", alpha)?, number("noise_sd", noise_sd)?);
    Ok(Setting {
        log_covering_number,
        alpha,
        noise_sd,
        reward_range: number("reward_range", reward_range)?,
    })
}

#[pyfunction]
pub fn squared_radius(
    log_size: f64,
    scales: [Bound<PyAny>; 3],
    delta: Any,
    t: Any,
) -> PyResult<f64> {
    setting(log_size, &scales)?.squared_radius(number("delta", delta)?, natural("t", t)?).or_raise()
}

/// The bound on the sum of the widths, and the chance of a miss.
#[pyfunction]
pub fn total_width(
    log_size: f64,
    scales: [Bound<PyAny>; 3],
    dimension: Any,
    delta: Any,
    horizon: Any,
) -> PyResult<(f64, f64)> {
    let (dimension, delta) = (number("dimension", dimension)?, number("delta", delta)?);
    setting(log_size, &scales)?
        .total_width(dimension, delta, natural("horizon", horizon)?)
        .or_raise()
}
