//! `eluder.ActionSet`.

use std::sync::Arc;

use eluder_core::kernel::{Rows, Values};
use eluder_core::search::Catalogue;
use numpy::ndarray::ArrayView2;
use numpy::{Element, PyArray2, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::arrays::{Array, MATRIX};
use crate::columns::{Columns, Names, names};
use crate::convert::row_labels;

use crate::guarded::run;
use crate::scalars::Any;

/// A prepared copy of a (K, d) array, for a catalogue that is offered many times.
///
/// It goes wherever `actions` goes and gives the same answers, but a decision touches only the
/// rows that could win. It is immutable, and any number of policies and threads may share it.
/// Indexing it, as in `policy.update(actions[i], reward)`, gives read-only views of the features.
#[pyclass(module = "eluder", frozen, sequence)]
pub struct ActionSet {
    pub catalogue: Arc<Catalogue>,
    pub columns: Columns,
    /// Never handed out, as its holder could change its shape.
    view: Py<PyAny>,
    /// The index of the pandas frame that it was made from, or `None`.
    #[pyo3(get, name = "_row_labels")]
    row_labels: Py<PyAny>,
}

/// Keeps a catalogue alive for the arrays that look into it.
#[pyclass(frozen)]
struct Owner(#[expect(dead_code, reason = "held only to be dropped")] Arc<Catalogue>);

impl ActionSet {
    fn read(name: &'static str, features: Any) -> PyResult<Self> {
        fn view<T: Element>(values: &[T], rows: Rows, owner: Bound<PyAny>) -> Py<PyAny> {
            let values =
                ArrayView2::from_shape((rows.len(), rows.dim()), values).expect("its own shape");
            // SAFETY: the owner holds the catalogue, whose features never move or change. NumPy
            // refuses to make the array writeable again, as the owner offers no buffer.
            let array = unsafe { PyArray2::borrow_from_array(&values, owner) };
            array.readwrite().make_nonwriteable();
            array.into_any().unbind()
        }
        let py = features.py();
        let (catalogue, columns) = prepare(name, features)?;
        let owner = Bound::new(py, Owner(catalogue.clone()))?.into_any();
        let view = match catalogue.features().values() {
            Values::Double(values) => view(values, catalogue.rows(), owner),
            Values::Single(values) => view(values, catalogue.rows(), owner),
        };
        let row_labels = row_labels(py)?.call_method1("of", (features,))?.unbind();
        Ok(Self { catalogue, columns, view, row_labels })
    }
}

/// The catalogue of an `ActionSet`, or a new one of an array, with the names of its columns.
pub fn prepare(name: &'static str, value: Any) -> PyResult<(Arc<Catalogue>, Columns)> {
    if let Ok(set) = value.cast_exact::<ActionSet>() {
        return Ok((set.get().catalogue.clone(), set.get().columns.clone()));
    }
    let array = Array::read(name, value, &[MATRIX])?;
    let rows = array.rows();
    let cost = 5.0 * (rows.len() * rows.dim()) as f64;
    Ok((run(value.py(), cost, |cancel| Catalogue::new(&rows, cancel))?, array.columns().clone()))
}

/// `ActionSet(actions)`, for an argument of that name.
#[pyfunction]
pub fn prepare_actions(actions: Any) -> PyResult<ActionSet> {
    ActionSet::read("actions", actions)
}

#[pymethods]
impl ActionSet {
    #[new]
    fn new(features: Any) -> PyResult<Self> {
        Self::read("features", features)
    }

    /// The features, as a read-only array: float32 if they were given so, and otherwise float64.
    #[getter]
    fn features(&self, py: Python) -> PyResult<Py<PyAny>> {
        self.view.call_method0(py, "view")
    }

    /// (K, d).
    #[getter]
    fn shape(&self) -> (usize, usize) {
        (self.catalogue.rows().len(), self.catalogue.rows().dim())
    }

    /// The names of the features, if they were given as named columns.
    #[getter]
    fn columns<'py>(&self, py: Python<'py>) -> PyResult<Names<'py>> {
        names(py, &self.columns)
    }

    /// The bytes held, the index included.
    #[getter]
    fn nbytes(&self) -> usize {
        self.catalogue.bytes()
    }

    fn __len__(&self) -> usize {
        self.catalogue.rows().len()
    }

    fn __getitem__<'py>(&self, index: Any<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
        self.view.bind(index.py()).get_item(index)
    }

    #[pyo3(signature = (dtype=None, **options))]
    fn __array__(
        &self,
        py: Python,
        dtype: Option<Any>,
        options: Option<&Bound<PyDict>>,
    ) -> PyResult<Py<PyAny>> {
        self.features(py)?.call_method(py, "__array__", (dtype,), options)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyTuple>> {
        let (py, set) = (this.py(), this.get());
        let parts = (set.features(py)?, set.columns(py)?, &set.row_labels);
        (this.get_type().getattr("_restore")?, parts).into_pyobject(py)
    }

    #[staticmethod]
    #[pyo3(signature = (features, columns, row_labels=None))]
    fn _restore(
        features: Any,
        columns: Option<Vec<Option<String>>>,
        row_labels: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let row_labels = row_labels.unwrap_or_else(|| features.py().None());
        Ok(Self { columns: columns.map(Arc::from), row_labels, ..Self::new(features)? })
    }

    fn __repr__(&self) -> String {
        format!("<ActionSet of {} actions with {} features>", self.shape().0, self.shape().1)
    }
}
