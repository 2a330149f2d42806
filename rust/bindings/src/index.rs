//! The methods that every index policy inherits.

use eluder_core::model::Footprint;
use eluder_core::policy::IndexPolicy;
use eluder_core::policy::index::{FiniteTs, FiniteUcb, ThreePhase};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::arrays::{Feedback, inputs, integers, output, vector};
use crate::available::Allowed;
use crate::errors::{OrRaise, bad_type};
use crate::guarded::{Guarded, Inherited, run};
use crate::logging;
use crate::scalars::{self, Any};

impl Inherited for IndexPolicy {
    fn after_fork(&mut self) {
        self.branch();
    }
}

/// A policy whose actions are fixed and numbered.
#[pyclass(module = "eluder._native", frozen, subclass)]
#[derive(Default)]
pub struct IndexBase {
    pub state: Guarded<IndexPolicy>,
}

impl IndexBase {
    /// A copy of another policy's state, so that no two locks are ever held at once.
    fn snapshot(name: &str, policy: Any) -> PyResult<IndexPolicy> {
        let base = policy
            .cast::<Self>()
            .map_err(|_| bad_type(name, "a policy of the same class", policy))?;
        base.get().state.lock(policy.py())?.try_clone().or_raise()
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
        let allowed = Allowed::read(available, py.None().bind(py))?;
        let policy = &mut *self.state.lock(py)?;
        let available = allowed.among(policy.actions())?;
        run(py, policy.nanoseconds(), |cancel| policy.select(&available, cancel))
    }

    /// Return what to play and the chance that it had, for a log that can be evaluated later.
    ///
    /// With the chance `explore` it plays uniformly, which a log needs in order to say anything about
    /// what the policy would never play. A rule that samples makes `samples` draws, plays the winner of
    /// one, and reports that winner's share.
    #[pyo3(
        signature = (*, available=None, explore=None, samples=None),
        text_signature = "($self, *, available=None, explore=0.0, samples=1000)"
    )]
    fn decide<'py>(
        &self,
        py: Python<'py>,
        available: Option<Any>,
        explore: Option<Any>,
        samples: Option<Any>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (allowed, logging) =
            (Allowed::read(available, py.None().bind(py))?, logging::read(explore, samples)?);
        let policy = &mut *self.state.lock(py)?;
        let (available, nanoseconds) =
            (allowed.among(policy.actions())?, policy.logging_nanoseconds(logging));
        let decision = run(py, nanoseconds, |cancel| policy.decide(&available, logging, cancel))?;
        logging::decision(py, decision.choice, decision.probability)
    }

    /// Return the chance that each action has in the next `decide` with these arguments. It changes nothing.
    #[pyo3(
        signature = (*, available=None, explore=None, samples=None),
        text_signature = "($self, *, available=None, explore=0.0, samples=1000)"
    )]
    fn probabilities<'py>(
        &self,
        py: Python<'py>,
        available: Option<Any>,
        explore: Option<Any>,
        samples: Option<Any>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (allowed, logging) =
            (Allowed::read(available, py.None().bind(py))?, logging::read(explore, samples)?);
        let policy = &mut *self.state.lock(py)?;
        let (available, nanoseconds) =
            (allowed.among(policy.actions())?, policy.logging_nanoseconds(logging));
        Ok(vector(
            py,
            run(py, nanoseconds, |cancel| policy.probabilities(&available, logging, cancel))?,
        ))
    }

    /// Add what `other` has learnt, as if this policy had seen its data too.
    ///
    /// Both must be of one class, with the same parameters. If both went on from some trained state,
    /// pass that as `base`. A merge that would count any row twice is refused.
    #[pyo3(signature = (other, *, base=None))]
    fn merge(&self, py: Python, other: Any, base: Option<Any>) -> PyResult<()> {
        let (other, base) = (
            Self::snapshot("other", other)?,
            base.map(|base| Self::snapshot("base", base)).transpose()?,
        );
        let policy = &mut *self.state.lock(py)?;
        run(py, policy.nanoseconds() * policy.actions() as f64, |cancel| {
            policy.merge(&other, base.as_ref(), cancel)
        })
    }

    /// Learn that the action with this number paid `reward`.
    fn update(&self, py: Python, action: Any, reward: Any) -> PyResult<()> {
        let action = i64::try_from(scalars::natural("action", action)?).unwrap_or(i64::MAX);
        let reward = scalars::number("reward", reward)?;
        self.state.lock(py)?.update(action, reward).or_raise()
    }

    /// Learn N observations in order. On an error, learn none.
    fn update_batch(&self, py: Python, actions: Any, rewards: Any) -> PyResult<()> {
        let numbers = integers(&inputs(py)?.call_method1("as_integers", (actions, "actions"))?)?;
        let (rewards, actions) = (Feedback::read(rewards, None, actions)?.rewards, numbers);
        let policy = &mut *self.state.lock(py)?;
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

    fn _copy_from(&self, other: Any) -> PyResult<()> {
        let mut copy = Self::snapshot("other", other)?;
        copy.branch();
        self.state.install(other.py(), copy)
    }

    /// Restart the generator. With None, this policy and each copy of it draw afresh from then on.
    #[pyo3(signature = (seed=None))]
    fn reseed(&self, py: Python, seed: Option<Any>) -> PyResult<()> {
        let seed = seed.map(|seed| scalars::natural("seed", seed)).transpose()?;
        self.state.lock(py)?.reseed(seed);
        Ok(())
    }
}

/// The phase, and the plan if there is one yet.
#[pyfunction]
pub fn three_phase_status(
    py: Python,
    policy: &IndexBase,
) -> PyResult<(&'static str, Option<Vec<f64>>)> {
    let policy = policy.state.lock(py)?;
    let rule = policy.rule::<ThreePhase>().or_raise()?;
    Ok((rule.phase(), rule.plan().map(<[f64]>::to_vec)))
}

#[pyfunction]
pub fn finite_ucb_plausible<'py>(
    py: Python<'py>,
    policy: &IndexBase,
) -> PyResult<Bound<'py, PyAny>> {
    Ok(vector(py, policy.state.lock(py)?.rule::<FiniteUcb>().or_raise()?.plausible()))
}

#[pyfunction]
pub fn finite_ucb_widths<'py>(py: Python<'py>, policy: &IndexBase) -> PyResult<Bound<'py, PyAny>> {
    Ok(vector(py, policy.state.lock(py)?.rule::<FiniteUcb>().or_raise()?.widths()))
}

#[pyfunction]
pub fn finite_ts_posterior<'py>(
    py: Python<'py>,
    policy: &IndexBase,
) -> PyResult<Bound<'py, PyAny>> {
    Ok(vector(py, policy.state.lock(py)?.rule::<FiniteTs>().or_raise()?.posterior()))
}
