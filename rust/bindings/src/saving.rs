//! Policies to bytes and back, for files and for pickle.

use eluder_core::format::{self, Input, Label};
use eluder_core::limits;
use eluder_core::policy::{self, CLASSES, Names};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyList, PyString};

use crate::errors::{OrRaise, bad_type, foreign};
use crate::guarded::run;
use crate::index::IndexBase;
use crate::labels::Labels;
use crate::per_arm::ArmBase;
use crate::policy::PolicyBase;
use crate::scalars::Any;
use crate::state::State;

/// Makes this the state of a blank object, which must be of its kind.
pub fn install(blank: &Bound<PolicyBase>, state: State) -> PyResult<()> {
    if blank.is_instance_of::<ArmBase>() != state.labels.is_some()
        || blank.is_instance_of::<IndexBase>() != (state.policy.learner().dim() == 0)
    {
        return Err(PyTypeError::new_err("this object is another kind of policy"));
    }
    blank.get().state.install(blank.py(), state)
}

/// A label as a file holds it. NumPy's integers and strings equal Python's, and become them.
fn store_label(label: Any) -> PyResult<Label> {
    let is_numpy = label.get_type().module()? == "numpy" && label.hasattr("item")?;
    let plain = if is_numpy { label.call_method0("item")? } else { label.clone() };
    let stored = if plain.is_exact_instance_of::<PyString>() {
        plain.extract().map(Label::Text).ok()
    } else if plain.is_exact_instance_of::<PyInt>() && plain.hash()? == label.hash()? {
        plain.extract().map(Label::Natural).or_else(|_| plain.extract().map(Label::Negative)).ok()
    } else {
        None
    };
    stored.ok_or_else(|| {
        bad_type("each arm", "a string or a 64-bit integer to be saved (pickle takes any)", label)
    })
}

/// Passes the body of a policy's file to `write`, in pieces, and returns its header. Unless the body
/// is to hold the labels of the arms, those are returned too.
#[pyfunction]
#[pyo3(signature = (policy, write, with_labels, inputs=None))]
pub fn encode_policy<'py>(
    policy: &Bound<PolicyBase>,
    write: Any<'_, 'py>,
    with_labels: bool,
    inputs: Option<Vec<Input>>,
) -> PyResult<(Vec<u8>, Option<Bound<'py, PyList>>)> {
    let (py, write) = (write.py(), write.as_unbound());
    let mut send = |bytes: &[u8]| {
        let sent = Python::attach(|py| {
            // Unlike `PyBytes::new`, this raises when memory is short.
            let piece = PyBytes::new_with(py, bytes.len(), |out| {
                out.copy_from_slice(bytes);
                Ok(())
            });
            write.call1(py, (piece?,))
        });
        sent.map(drop).map_err(foreign)
    };
    let State { policy, columns, labels } = &*PolicyBase::lock(policy)?;
    let arms = labels.as_ref().map_or(&[][..], Labels::all);
    limits::reserve("saving the arms", 128 * arms.len()).or_raise()?;
    let store = |(number, label): (u64, &Py<PyAny>)| {
        if with_labels { store_label(label.bind(py)) } else { Ok(Label::Natural(number)) }
    };
    let stored = (0..).zip(arms).map(store).collect::<PyResult<_>>()?;
    let names = Names { columns: columns.as_deref().map(<[_]>::to_vec), arms: stored, inputs };
    let cost = (policy.learner().bytes() + policy.recipe().bytes()) as f64;
    let header = run(py, cost, |_| policy.save(names, &mut send))?;
    Ok((header, (labels.is_some() && !with_labels).then(|| PyList::new(py, arms)).transpose()?))
}

/// Checks the first bytes of a file of this size.
#[pyfunction]
pub fn check_header(start: &[u8], size: u64) -> PyResult<()> {
    format::check_header(start, size).map(drop).or_raise()
}

/// The policy in these bytes, in the blank object that `make` returns for the name of its class
/// and its raw inputs, if it has any.
#[pyfunction]
pub fn decode_policy<'py>(
    bytes: &[u8],
    make: Any<'_, 'py>,
    labels: Option<Bound<'py, PyList>>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = make.py();
    let (policy, Names { columns, arms, inputs }) =
        run(py, 50.0 * bytes.len() as f64, |cancel| policy::load(bytes, CLASSES, cancel))?;
    let blank =
        make.call1((if arms.is_empty() { policy.recipe().class } else { "PerArm" }, inputs))?;
    let count = arms.len();
    let labels = if count == 0 {
        None
    } else {
        let labels = labels.map_or_else(|| restore_labels(py, arms), Ok)?;
        limits::length("arms", labels.len(), count).or_raise()?;
        Some(Labels::new(&labels)?)
    };
    install(blank.cast()?, State { policy, columns: columns.map(Into::into), labels })?;
    Ok(blank)
}

fn restore_labels(py: Python, stored: Vec<Label>) -> PyResult<Bound<PyList>> {
    let labels = PyList::empty(py);
    for label in stored {
        match label {
            Label::Natural(number) => labels.append(number),
            Label::Negative(number) => labels.append(number),
            Label::Text(text) => labels.append(text),
        }?;
    }
    Ok(labels)
}
