//! Making a policy from its constructor's arguments, and reading them back.

use std::sync::Arc;

use eluder_core::Result;
use eluder_core::policy::{ArgumentSource, ArrayArgument, CLASSES, Kind, Recipe, Value};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyEllipsis};

use crate::arrays::{Array, COLUMN, FEATURES, MATRIX, TABLE, copy_of, output};
use crate::errors::{OrRaise, foreign};

use crate::guarded::run;
use crate::policy::PolicyBase;
use crate::saving::install;
use crate::scalars::{self, Any};
use crate::state::State;

struct Keywords<'a>(&'a Py<PyDict>);

impl ArgumentSource for Keywords<'_> {
    fn get(&self, name: &'static str, kind: Kind, is_optional: bool) -> Result<Value> {
        Python::attach(|py| match self.0.bind(py).as_any().get_item(name)? {
            value if is_optional && value.is_none() => Ok(Value::None),
            value => read(name, kind, &value),
        })
        .map_err(foreign)
    }
}

fn read(name: &'static str, kind: Kind, value: Any) -> PyResult<Value> {
    let shape = match kind {
        Kind::Number => return scalars::number(name, value).map(Value::Number),
        Kind::Count => return scalars::natural(name, value).map(Value::Count),
        Kind::Text => return scalars::text(name, value).map(Value::Text),
        Kind::Features => FEATURES,
        Kind::Column => COLUMN,
        Kind::Matrix => MATRIX,
        Kind::Table => TABLE,
    };
    let array = Array::read(name, value, &[shape])?;
    let copy =
        ArrayArgument::new(name, &array.shape()[3 - array.ndim()..], || array.rows().to_vec());
    Ok(Value::Array(Arc::new(copy.or_raise()?)))
}

/// What each policy class's `__init__` calls.
#[pyfunction]
#[pyo3(signature = (policy, name, seed, /, **arguments))]
pub fn init_policy(
    policy: &Bound<PolicyBase>,
    name: &str,
    seed: Any,
    arguments: Option<Bound<PyDict>>,
) -> PyResult<()> {
    let (py, seed) = (seed.py(), scalars::seed(seed)?);
    let arguments = arguments.unwrap_or_else(|| PyDict::new(py));
    // Only a constructor that takes an array can be slow.
    let is_slow = arguments.values().iter().any(|value| {
        value.hasattr("shape").unwrap_or(true) || value.is_instance_of::<pyo3::types::PyList>()
    });
    let source = &Keywords(arguments.as_unbound());
    let built = run(py, if is_slow { f64::INFINITY } else { 0.0 }, |cancel| {
        CLASSES.build(name, source, seed, cancel)
    })?;
    install(policy, State { policy: built, columns: None, labels: None })
}

/// The class and the arguments that made a policy, or its template. Of the arrays, only the one
/// that is `wanted` is copied out, and `...` stands for the others.
#[pyfunction]
pub fn policy_recipe<'py>(
    policy: &Bound<'py, PolicyBase>,
    wanted: Any<'_, 'py>,
) -> PyResult<(&'static str, Bound<'py, PyDict>)> {
    let (py, wanted) = (wanted.py(), wanted.extract::<Option<String>>()?);
    let Recipe { class, arguments } = PolicyBase::lock(policy)?.policy.recipe().clone();
    let keywords = PyDict::new(py);
    for (name, value) in arguments {
        match value {
            Value::None => keywords.set_item(name, py.None()),
            Value::Number(number) => keywords.set_item(name, number),
            Value::Count(count) => keywords.set_item(name, count),
            Value::Text(text) => keywords.set_item(name, text),
            Value::Array(array) if wanted.as_deref() == Some(name) => {
                keywords.set_item(name, output(py, copy_of(name, array.values())?, array.shape())?)
            }
            Value::Array(_) => keywords.set_item(name, PyEllipsis::get(py)),
        }?;
    }
    Ok((class, keywords))
}
