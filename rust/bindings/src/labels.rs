//! The names of arms, which the core knows only by number.

use eluder_core::error::Error;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList};

use crate::arrays::inputs;
use crate::available::Allowed;
use crate::errors::{bad_type, bad_value, brief, raise};
use crate::scalars::Any;

/// Distinct hashable labels, in the order of the arms.
pub struct Labels {
    labels: Vec<Py<PyAny>>,
    numbers: Py<PyDict>,
    /// Whether a list of bools could mean arms, and so cannot be taken as a mask.
    has_bool: bool,
}

/// The items of a sequence of labels.
pub fn items<'py>(name: &str, value: Any<'_, 'py>) -> PyResult<Bound<'py, PyList>> {
    match value.cast_exact::<PyList>() {
        Ok(list) => Ok(list.clone()),
        Err(_) => Ok(inputs(value.py())?.call_method1("as_labels", (value, name))?.cast_into()?),
    }
}

impl Labels {
    pub fn new(arms: &Bound<PyList>) -> PyResult<Self> {
        let numbers = PyDict::new(arms.py());
        for (number, label) in arms.iter().enumerate() {
            let place = || format!("arms[{number}]");
            if numbers.contains(&label).map_err(|_| bad_type(&place(), "hashable", &label))? {
                return Err(bad_value(&place(), "different from the arms before it", &label));
            }
            if !label.eq(&label).unwrap_or(false) {
                return Err(bad_value(&place(), "equal to itself", &label));
            }
            numbers.set_item(label, number)?;
        }
        let has_bool = arms.iter().any(|label| is_bool(&label));
        Ok(Self {
            labels: arms.iter().map(Bound::unbind).collect(),
            numbers: numbers.unbind(),
            has_bool,
        })
    }

    pub fn duplicate(&self, py: Python) -> PyResult<Self> {
        Self::new(&PyList::new(py, &self.labels)?)
    }

    pub fn all(&self) -> &[Py<PyAny>] {
        &self.labels
    }

    #[inline]
    pub fn label<'py>(&self, py: Python<'py>, number: usize) -> Bound<'py, PyAny> {
        self.labels[number].bind(py).clone()
    }

    pub fn list<'py>(&self, py: Python<'py>, numbers: &[i64]) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, numbers.iter().map(|&number| &self.labels[number as usize]))
    }

    /// The number of the arm that `place` names.
    #[inline]
    pub fn number(&self, label: Any, place: impl Fn() -> String) -> PyResult<u32> {
        match self.numbers.bind(label.py()).get_item(label) {
            Ok(Some(number)) => number.extract(),
            Ok(None) => {
                let arms = brief(PyList::new(label.py(), self.labels.iter().take(7))?.as_any());
                Err(bad_value(&place(), &format!("one of the arms {arms}"), label))
            }
            Err(_) => Err(bad_type(&place(), "hashable", label)),
        }
    }

    /// The number of each arm that the argument `name` lists.
    pub fn numbers(&self, name: &str, labels: &Bound<PyList>) -> PyResult<Vec<u32>> {
        let numbers = labels.iter().enumerate();
        numbers.map(|(at, label)| self.number(&label, || format!("{name}[{at}]"))).collect()
    }

    /// Reads `available`: some of the arms, or a mask over them.
    #[inline]
    pub fn allowed<'py>(&self, value: Option<Any<'_, 'py>>) -> PyResult<Allowed<'py>> {
        value.map_or(Ok(Allowed::All), |value| self.read_allowed(value))
    }

    fn read_allowed<'py>(&self, value: Any<'_, 'py>) -> PyResult<Allowed<'py>> {
        if let Some(mask) = Allowed::mask(value).filter(|_| !self.has_bool) {
            return Ok(mask);
        }
        let labels = match value.cast_exact::<PyList>() {
            Ok(list) => list.clone(),
            Err(_) => {
                inputs(value.py())?.call_method1("as_available_arms", (value,))?.cast_into()?
            }
        };
        // True equals 1, so a mask would otherwise pass for a list of integer arms.
        let first = labels.get_item(0).ok();
        let inner = first.as_ref().and_then(|row| {
            (row.is_instance_of::<PyList>() || Allowed::mask(row).is_some())
                .then(|| row.get_item(0).ok())?
        });
        if !self.has_bool && inner.or(first).is_some_and(|item| is_bool(&item)) {
            return Allowed::read(Some(value));
        }
        let mut numbers = self.numbers("available", &labels)?;
        numbers.sort_unstable();
        if let Some(pair) = numbers.windows(2).find(|pair| pair[0] == pair[1]) {
            let twice = brief(&self.label(value.py(), pair[0] as usize)) + " twice";
            return Err(raise(Error::must_be("available", "distinct", twice)));
        }
        Ok(Allowed::Listed(numbers.into_iter().map(i64::from).collect()))
    }
}

/// Whether this is Python's bool or NumPy's.
fn is_bool(value: Any) -> bool {
    value.is_instance_of::<PyBool>()
        || value
            .get_type()
            .is(numpy::PyArrayDescrMethods::typeobj(&numpy::dtype::<bool>(value.py())))
}
