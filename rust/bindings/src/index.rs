//! The methods that every index policy inherits.

use eluder_core::policy::IndexPolicy;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::arrays::{Array, COLUMN, inputs, integers, output};
use crate::available::Allowed;
use crate::errors::OrRaise;
use crate::guarded::{Guarded, run};
use crate::scalars::{self, Any};

/// A policy whose actions are fixed and numbered.
#[pyclass(module = "eluder._native", frozen, subclass)]
#[derive(Default)]
pub struct IndexBase {
    pub state: Guarded<IndexPolicy>,
}

impl IndexBase {
    pub fn install(
        &self,
        py: Python,
        policy: eluder_core::error::Result<IndexPolicy>,
    ) -> PyResult<()> {
        self.state.install(py, policy.or_raise()?)
    }
}

#[pymethods]
impl IndexBase {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> Self {
        Self::default()
    }

    /// Return the number of the action to play.
    ///
    /// `available` is a mask of bools, or distinct numbers. Exact ties go to the lowest number.
    #[pyo3(signature = (*, available=None))]
    fn select(&self, py: Python, available: Option<Any>) -> PyResult<usize> {
        let allowed = Allowed::read(available)?;
        let policy = &mut *self.state.lock(py)?;
        let available = allowed.among(policy.actions())?;
        run(py, policy.nanoseconds(), |cancel| policy.select(&available, cancel))
    }

    /// Learn that the action with this number paid `reward`.
    fn update(&self, py: Python, action: Any, reward: Any) -> PyResult<()> {
        let action = i64::try_from(scalars::natural("action", action)?).unwrap_or(i64::MAX);
        let reward = scalars::number("reward", reward)?;
        self.state.lock(py)?.update(action, reward).or_raise()
    }

    /// Learn N observations in order. On an error, learn none.
    fn update_batch(&self, py: Python, actions: Any, rewards: Any) -> PyResult<()> {
        let actions = integers(&inputs(py)?.call_method1("as_integers", (actions, "actions"))?)?;
        let rewards = Array::read("rewards", rewards, &[COLUMN])?;
        let (rewards, policy) = (rewards.doubles(), &mut *self.state.lock(py)?);
        let nanoseconds = policy.nanoseconds() * actions.len() as f64;
        run(py, nanoseconds, |cancel| policy.update_batch(&actions, &rewards, cancel))
    }

    /// Return the estimated mean reward of each action, with no bonus and no noise.
    fn predict<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let policy = self.state.lock(py)?;
        output(py, policy.means(), &[policy.actions()])
    }

    /// The number of observations seen.
    #[getter]
    fn count(&self, py: Python) -> PyResult<u64> {
        Ok(self.state.lock(py)?.count())
    }

    /// The number of actions.
    #[getter]
    fn n_actions(&self, py: Python) -> PyResult<usize> {
        Ok(self.state.lock(py)?.actions())
    }

    fn _copy_from(&self, py: Python, other: &Self) -> PyResult<()> {
        let state = other.state.lock(py)?.clone();
        self.state.install(py, state)
    }

    fn _reseed(&self, seed: Any) -> PyResult<()> {
        let (py, seed) = (seed.py(), scalars::seed(seed)?);
        self.state.lock(py)?.reseed(seed);
        Ok(())
    }
}
