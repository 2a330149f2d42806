//! The arguments and the result of a logged decision.

use eluder_core::policy::Logging;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyTuple, PyType};

use crate::errors::OrRaise;
use crate::scalars::{self, Any};

#[inline]
pub fn read(explore: Option<Any>, samples: Option<Any>) -> PyResult<Logging> {
    let samples = samples.map_or(Ok(1000), |samples| scalars::size("samples", samples))?;
    Logging::new(scalars::optional("explore", explore)?.unwrap_or(0.0), samples).or_raise()
}

/// An `eluder.Decision`, made without the Python frame of a named tuple's own constructor.
#[inline]
pub fn decision<'py>(
    py: Python<'py>,
    choice: impl IntoPyObject<'py>,
    probability: f64,
) -> PyResult<Bound<'py, PyAny>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    static NEW: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let new =
        NEW.get_or_try_init(py, || py.get_type::<PyTuple>().getattr("__new__").map(Bound::unbind))?;
    new.bind(py).call1((CLASS.import(py, "eluder._policy", "Decision")?, (choice, probability)))
}
