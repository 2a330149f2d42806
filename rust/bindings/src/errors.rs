//! The one place where the core's errors become Python's, and back.

use eluder_core::Error;
use pyo3::exceptions::{
    PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyTypeError, PyValueError,
};
use pyo3::prelude::*;

/// Turns a core result into a Python one.
pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for Result<T, Error> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(raise)
    }
}

#[cold]
pub fn raise(error: Error) -> PyErr {
    match error {
        Error::Invalid(message) => PyValueError::new_err(message),
        Error::Unsupported(message) => PyTypeError::new_err(message),
        Error::Arm(..) => PyValueError::new_err(error.to_string()),
        Error::Memory(_) => PyMemoryError::new_err(error.to_string()),
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        Error::Foreign(error) => match error.downcast::<PyErr>() {
            Ok(error) => *error,
            Err(other) => PyRuntimeError::new_err(other.to_string()),
        },
    }
}

/// Carries a Python exception through the core, for [`raise`] to unwrap.
pub fn foreign(error: PyErr) -> Error {
    Error::Foreign(Box::new(error))
}

/// A `ValueError` that says "`place` must be `requirement`, got `value`".
#[cold]
pub fn bad_value(place: &str, requirement: &str, value: &Bound<PyAny>) -> PyErr {
    raise(Error::must_be(place, requirement, brief(value)))
}

/// The same as a `TypeError`.
#[cold]
pub fn bad_type(place: &str, requirement: &str, value: &Bound<PyAny>) -> PyErr {
    PyTypeError::new_err(Error::must_be(place, requirement, brief(value)).to_string())
}

/// A representation short enough for a message.
pub fn brief(value: &Bound<PyAny>) -> String {
    let text = value.py().import("reprlib").and_then(|lib| lib.call_method1("repr", (value,)));
    text.map_or_else(|_| value.get_type().to_string(), |text| text.to_string())
}
