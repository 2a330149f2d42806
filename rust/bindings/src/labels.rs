//! The names of arms, which the core knows only by number.

use eluder_core::Error;
use eluder_core::limits::length;
use eluder_core::model::ArmMatch;
use numpy::PyArrayDescrMethods;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyList, PyString};

use crate::available::Allowed;
use crate::convert::inputs;
use crate::errors::{OrRaise, bad_type, bad_value, brief, raise};
use crate::scalars::Any;

/// Distinct hashable labels, in the order of the arms.
pub struct Labels {
    labels: Vec<Py<PyAny>>,
    numbers: Py<PyDict>,
    /// Whether a list of bools could mean arms, and so cannot be taken as a mask.
    has_bool: bool,
}

impl Labels {
    pub fn new(arms: &Bound<PyList>) -> PyResult<Self> {
        let mut labels =
            Self { labels: Vec::new(), numbers: PyDict::new(arms.py()).unbind(), has_bool: false };
        for (number, label) in arms.iter().enumerate() {
            labels.check_new(&label, "different from the arms before it", || {
                format!("arms[{number}]")
            })?;
            labels.push(&label)?;
        }
        Ok(labels)
    }

    /// Checks that `label` could be one more. `requirement` words that for one that is taken.
    pub fn check_new(
        &self,
        label: Any,
        requirement: &str,
        place: impl Fn() -> String,
    ) -> PyResult<()> {
        if self.find(label).map_err(|_| bad_type(&place(), "hashable", label))?.is_some() {
            return Err(bad_value(&place(), requirement, label));
        }
        if !label.eq(label).unwrap_or(false) {
            return Err(bad_value(&place(), "equal to itself", label));
        }
        Ok(())
    }

    /// Adds a label that has been checked.
    pub fn push(&mut self, label: Any) -> PyResult<()> {
        self.numbers.bind(label.py()).set_item(label, self.labels.len())?;
        self.labels.push(label.clone().unbind());
        self.has_bool |= is_bool(label);
        Ok(())
    }

    /// A copy without one of them.
    pub fn without(&self, py: Python, number: usize) -> PyResult<Self> {
        let list = PyList::new(py, &self.labels)?;
        list.del_item(number)?;
        Self::new(&list)
    }

    /// These and the ones that `other` has gained since `base`, each with where it came from.
    pub fn merged(
        &self,
        py: Python,
        other: &Self,
        base: Option<&Self>,
    ) -> PyResult<(Self, Vec<ArmMatch>)> {
        let places = |label: Any| -> PyResult<_> {
            let base = base.map_or(Ok(None), |base| base.find(label))?;
            Ok(ArmMatch { own: self.find(label)?, other: other.find(label)?, base })
        };
        let mut labels = self.duplicate(py)?;
        let mut arms =
            self.labels.iter().map(|label| places(label.bind(py))).collect::<PyResult<Vec<_>>>()?;
        for label in &other.labels {
            if let new @ ArmMatch { own: None, base: None, .. } = places(label.bind(py))? {
                labels.push(label.bind(py))?;
                arms.push(new);
            }
        }
        Ok((labels, arms))
    }

    /// The number of an arm, if there is one with this label.
    #[inline]
    pub fn find(&self, label: Any) -> PyResult<Option<usize>> {
        self.numbers.bind(label.py()).get_item(label)?.map(|number| number.extract()).transpose()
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

    /// The number of the arm that `place` names.
    #[inline]
    pub fn number(&self, label: Any, place: impl Fn() -> String) -> PyResult<usize> {
        match self.find(label) {
            Ok(Some(number)) => Ok(number),
            Ok(None) => {
                let arms = brief(PyList::new(label.py(), self.labels.iter().take(7))?.as_any());
                Err(bad_value(&place(), &format!("one of the arms {arms}"), label))
            }
            Err(_) => Err(bad_type(&place(), "hashable", label)),
        }
    }

    /// The number of each arm that the argument `name` lists.
    pub fn numbers(&self, name: &str, labels: &Bound<PyList>) -> PyResult<Vec<i64>> {
        let numbers = labels.iter().enumerate();
        numbers
            .map(|(at, label)| {
                self.number(&label, || format!("{name}[{at}]")).map(|arm| arm as i64)
            })
            .collect()
    }

    /// Reads `available`: some of the arms, or a mask over them. A batch may have one for each decision.
    #[inline]
    pub fn allowed<'py>(
        &self,
        value: Option<Any<'_, 'py>>,
        is_batch: bool,
    ) -> PyResult<Allowed<'py>> {
        value.map_or(Ok(Allowed::All), |value| self.read_allowed(value, is_batch))
    }

    fn read_allowed<'py>(&self, value: Any<'_, 'py>, is_batch: bool) -> PyResult<Allowed<'py>> {
        if let Some(mask) = Allowed::mask(value).filter(|_| !self.has_bool) {
            return Ok(mask);
        }
        let labels = offered("available", value)?;
        let first = labels.get_item(0).ok();
        if self.is_mask(&labels) {
            return Allowed::convert(&labels);
        }
        // A tuple can be an arm, and so is taken for a list of them only if it is none.
        let is_list = |item: &Bound<PyAny>| {
            item.len().is_ok()
                && !item.is_instance_of::<PyString>()
                && !matches!(self.find(item), Ok(Some(_)))
        };
        if !(is_batch && first.as_ref().is_some_and(is_list)) {
            return self.distinct("available", &labels).map(Allowed::Listed);
        }
        let lists = labels.iter().enumerate().map(|(at, list)| {
            let name = format!("available[{at}]");
            let list = offered(&name, &list)?;
            if !self.is_mask(&list) {
                return self.distinct(&name, &list);
            }
            length(&name, list.len(), self.labels.len()).or_raise()?;
            let mask: Vec<bool> =
                list.extract().map_err(|_| bad_type(&name, "all bools or all arms", &list))?;
            Ok((0..).zip(mask).filter_map(|(arm, is_set)| is_set.then_some(arm)).collect())
        });
        lists.collect::<PyResult<_>>().map(Allowed::Lists)
    }

    /// True equals 1, so a mask would otherwise pass for a list of integer arms.
    fn is_mask(&self, items: &Bound<PyList>) -> bool {
        !self.has_bool && items.get_item(0).is_ok_and(|item| is_bool(&item))
    }

    fn distinct(&self, name: &str, labels: &Bound<PyList>) -> PyResult<Vec<i64>> {
        let mut numbers = self.numbers(name, labels)?;
        numbers.sort_unstable();
        if let Some(pair) = numbers.windows(2).find(|pair| pair[0] == pair[1]) {
            let twice = brief(&self.label(labels.py(), pair[0] as usize)) + " twice";
            return Err(raise(Error::must_be(name, "distinct", twice)));
        }
        Ok(numbers)
    }
}

/// The arms that `value` lists, or its bools.
fn offered<'py>(name: &str, value: Any<'_, 'py>) -> PyResult<Bound<'py, PyList>> {
    match value.cast_exact::<PyList>() {
        Ok(list) => Ok(list.clone()),
        Err(_) => {
            Ok(inputs(value.py())?.call_method1("as_available_arms", (value, name))?.cast_into()?)
        }
    }
}

/// Whether this is Python's bool or NumPy's.
fn is_bool(value: Any) -> bool {
    value.is_instance_of::<PyBool>()
        || value.get_type().is(numpy::dtype::<bool>(value.py()).typeobj())
}
