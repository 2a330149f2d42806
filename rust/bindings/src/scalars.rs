//! Numbers from Python, with errors that name the argument.

use eluder_core::model::Family;
use eluder_core::policy::PropensityOptions;
use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyFloat};

use crate::errors::{OrRaise, bad_type, bad_value};

/// Any Python object, as an argument.
pub type Any<'a, 'py> = &'a Bound<'py, PyAny>;

/// A real number. Its range is the core's to check.
#[inline]
pub fn number(name: &str, value: Any) -> PyResult<f64> {
    if let Ok(float) = value.cast::<PyFloat>() {
        return Ok(float.value());
    }
    if value.is_instance_of::<PyComplex>() {
        return Err(bad_type(name, "a real number", value));
    }
    value.extract().map_err(|error| explain(error, name, ["a real number", "finite"], value))
}

/// The arguments `explore` and `samples`, with their defaults.
#[inline]
pub fn options(explore: Option<Any>, samples: Option<Any>) -> PyResult<PropensityOptions> {
    let samples = samples.map_or(Ok(1000), |samples| size("samples", samples))?;
    let explore = explore.map_or(Ok(0.0), |explore| number("explore", explore))?;
    PropensityOptions::new(explore, samples).or_raise()
}

/// A weight that defaults to 1.
#[inline]
pub fn weight(value: Option<Any>) -> PyResult<f64> {
    value.map_or(Ok(1.0), |value| number("weight", value))
}

/// An integer from 0 to `2**64 − 1`.
pub fn natural(name: &str, value: Any) -> PyResult<u64> {
    if value.is_instance_of::<PyBool>() {
        return Err(bad_type(name, "an integer", value));
    }
    let requirements = ["an integer", "a non-negative integer below 2**64"];
    value.extract().map_err(|error| explain(error, name, requirements, value))
}

/// A count. Its limit is the core's to check.
pub fn size(name: &str, value: Any) -> PyResult<usize> {
    Ok(usize::try_from(natural(name, value)?).unwrap_or(usize::MAX))
}

/// The name of an option.
pub fn text(name: &str, value: Any) -> PyResult<String> {
    value.extract().map_err(|_| bad_type(name, "a string", value))
}

/// The family of a generalised linear model.
pub fn family(value: Any) -> PyResult<Family> {
    Family::named(&text("family", value)?).or_raise()
}

/// A seed, or `None`.
pub fn seed(value: Any) -> PyResult<Option<u64>> {
    (!value.is_none()).then(|| natural("seed", value)).transpose()
}

#[cold]
fn explain(error: PyErr, name: &str, [kind, range]: [&str; 2], value: Any) -> PyErr {
    if error.is_instance_of::<PyOverflowError>(value.py()) {
        bad_value(name, range, value)
    } else if error.is_instance_of::<PyTypeError>(value.py()) {
        bad_type(name, kind, value)
    } else {
        error
    }
}
