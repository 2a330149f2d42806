//! Policies to bytes and back, for files and for pickle.

use eluder_core::model::Footprint;
use eluder_core::storage::{self, AnyKind, Input, Label, Names};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyList, PyString};

use crate::columns::Columns;
use crate::errors::{OrRaise, bad_type, foreign};
use crate::feature::{self, FeatureBase};
use crate::guarded::run;
use crate::index::IndexBase;
use crate::labels::Labels;
use crate::per_arm::{self, ArmBase};
use crate::scalars::Any;

/// A policy of any kind.
#[derive(FromPyObject)]
pub enum AnyPolicy<'py> {
    Feature(Bound<'py, FeatureBase>),
    PerArm(Bound<'py, ArmBase>),
    Index(Bound<'py, IndexBase>),
}

impl AnyPolicy<'_> {
    pub fn wrong_kind() -> PyErr {
        PyTypeError::new_err("this object is another kind of policy")
    }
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
    policy: AnyPolicy,
    write: Any<'_, 'py>,
    with_labels: bool,
    inputs: Option<Vec<Input>>,
) -> PyResult<(Vec<u8>, Option<Bound<'py, PyList>>)> {
    let (py, write) = (write.py(), write.as_unbound());
    let encode = |policy: storage::Borrowed, names, bytes: usize| {
        let mut send = |bytes: &[u8]| {
            let sent = Python::attach(|py| {
                let piece = PyBytes::new_with(py, bytes.len(), |out| {
                    out.copy_from_slice(bytes);
                    Ok(())
                });
                write.call1(py, (piece?,))
            });
            sent.map(drop).map_err(foreign)
        };
        run(py, bytes as f64, |_| storage::encode(policy, names, &mut send))
    };
    let listed = |columns: &Columns| columns.as_deref().map(<[_]>::to_vec);
    match policy {
        AnyPolicy::Feature(base) => {
            let feature::State { policy, columns } = &*base.get().state.lock(py)?;
            let names = Names { columns: listed(columns), ..Names::default() };
            Ok((encode(AnyKind::Feature(policy), names, policy.bytes())?, None))
        }
        AnyPolicy::PerArm(base) => {
            let per_arm::State { policy, columns, labels } = &*base.get().state.lock(py)?;
            let store = |(number, label): (usize, &Py<PyAny>)| {
                if with_labels {
                    store_label(label.bind(py))
                } else {
                    Ok(Label::Natural(number as u64))
                }
            };
            eluder_core::limits::reserve("saving the arms", 128 * labels.all().len()).or_raise()?;
            let arms = labels.all().iter().enumerate().map(store).collect::<PyResult<_>>()?;
            let names = Names { columns: listed(columns), arms, inputs };
            let header = encode(AnyKind::PerArm(policy), names, policy.bytes())?;
            Ok((header, (!with_labels).then(|| PyList::new(py, labels.all())).transpose()?))
        }
        AnyPolicy::Index(base) => {
            let policy = &*base.get().state.lock(py)?;
            let bytes = policy.nanoseconds() as usize * policy.actions();
            Ok((encode(AnyKind::Index(policy), Names::default(), bytes)?, None))
        }
    }
}

/// Checks the first bytes of a file of this size.
#[pyfunction]
pub fn check_header(start: &[u8], size: u64) -> PyResult<()> {
    storage::check_header(start, size).map(drop).or_raise()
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
    let (policy, names) =
        run(py, 50.0 * bytes.len() as f64, |cancel| storage::decode(bytes, cancel))?;
    let blank = make.call1((
        match &policy {
            AnyKind::Feature(policy) => policy.recipe().class,
            AnyKind::PerArm(_) => "PerArm",
            AnyKind::Index(policy) => policy.recipe().class,
        },
        names.inputs,
    ))?;
    let columns = names.columns.map(Into::into);
    match (blank.extract()?, policy) {
        (AnyPolicy::Feature(base), AnyKind::Feature(policy)) => {
            base.get().state.install(py, feature::State { policy: *policy, columns })
        }
        (AnyPolicy::PerArm(base), AnyKind::PerArm(policy)) => {
            let labels = labels.map_or_else(|| restore_labels(py, names.arms), Ok)?;
            eluder_core::limits::length("arms", labels.len(), policy.model().arms()).or_raise()?;
            base.get().state.install(
                py,
                per_arm::State { policy: *policy, columns, labels: Labels::new(&labels)? },
            )
        }
        (AnyPolicy::Index(base), AnyKind::Index(policy)) => base.get().state.install(py, policy),
        _ => Err(AnyPolicy::wrong_kind()),
    }?;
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
