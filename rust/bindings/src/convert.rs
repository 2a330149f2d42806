//! What the Python package does for this module: all conversions but those of plain arrays.

use eluder_core::limits::MAX_ROWS;
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyImportError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyList, PyTuple};

use crate::scalars::Any;

struct Helpers {
    inputs: Py<PyAny>,
    row_labels: Py<PyAny>,
    decision: Py<PyAny>,
    new_tuple: Py<PyAny>,
}

static HELPERS: PyOnceLock<Helpers> = PyOnceLock::new();

/// Takes two modules of `eluder._data` and the class `Decision`, so that this one imports nothing.
#[pyfunction]
pub fn set_helpers(
    py: Python,
    inputs: Py<PyAny>,
    row_labels: Py<PyAny>,
    decision: Py<PyAny>,
) -> PyResult<()> {
    let new_tuple = py.get_type::<PyTuple>().getattr("__new__")?.unbind();
    HELPERS.get_or_init(py, || Helpers { inputs, row_labels, decision, new_tuple });
    Ok(())
}

#[inline]
fn helpers(py: Python) -> PyResult<&'static Helpers> {
    HELPERS.get(py).ok_or_else(|| PyImportError::new_err("eluder has not been imported whole"))
}

/// The module `eluder._data.inputs`.
pub fn inputs<'py>(py: Python<'py>) -> PyResult<Any<'py, 'py>> {
    Ok(helpers(py)?.inputs.bind(py))
}

/// The module `eluder._data.row_labels`.
pub fn row_labels<'py>(py: Python<'py>) -> PyResult<Any<'py, 'py>> {
    Ok(helpers(py)?.row_labels.bind(py))
}

/// An `eluder.Decision`, made without the Python frame of a named tuple's own constructor.
#[inline]
pub fn decision(choice: Bound<PyAny>, probability: f64) -> PyResult<Bound<PyAny>> {
    let Helpers { new_tuple, decision, .. } = helpers(choice.py())?;
    new_tuple.bind(choice.py()).call1((decision, (choice, probability)))
}

/// The items of a sequence of labels.
pub fn items<'py>(name: &str, value: Any<'_, 'py>) -> PyResult<Bound<'py, PyList>> {
    match value.cast_exact::<PyList>() {
        Ok(list) => Ok(list.clone()),
        Err(_) if is_plain_vector(value) => {
            Ok(value.call_method0(intern!(value.py(), "tolist"))?.cast_into()?)
        }
        Err(_) => Ok(inputs(value.py())?.call_method1("as_labels", (value, name))?.cast_into()?),
    }
}

/// Whether this is a NumPy vector whose items stay equal to themselves in a list.
fn is_plain_vector(value: Any) -> bool {
    value.cast_exact::<PyUntypedArray>().is_ok_and(|array| {
        array.ndim() == 1 && array.len() <= MAX_ROWS && b"iuUO".contains(&array.dtype().kind())
    })
}

/// A shape as Python prints it.
pub fn as_tuple(shape: &[usize]) -> String {
    let lengths: Vec<_> = shape.iter().map(usize::to_string).collect();
    format!("({}{})", lengths.join(", "), if shape.len() == 1 { "," } else { "" })
}
