//! The methods that every index policy inherits.

use eluder_core::model::Quantity;
use eluder_core::policy::{FiniteTs, FiniteUcb, IndexRule, Indexed, ThreePhase};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::arrays::{Feedback, integers, vector};
use crate::available::Allowed;
use crate::convert::inputs;
use crate::errors::OrRaise;
use crate::guarded::Guard;
use crate::policy::PolicyBase;
use crate::scalars::{self, Any};
use crate::shown::Shown;
use crate::state::{Args, Returned, State};

/// A policy whose actions are fixed and numbered.
#[pyclass(module = "eluder._native", frozen, subclass, extends = PolicyBase)]
pub struct IndexBase;

#[inline(always)]
fn lock<'a>(this: &'a Bound<IndexBase>) -> PyResult<Guard<'a, State>> {
    PolicyBase::lock(this.as_super())
}

#[inline(always)]
fn args<'py>(py: Python<'py>, available: Option<Any<'_, 'py>>) -> PyResult<Args<'py, 'py>> {
    let allowed = match available {
        Some(_) => Allowed::read(available, py.None().bind(py))?,
        None => Allowed::All,
    };
    Ok(Args { py, shown: Shown::Nothing, allowed })
}

#[pymethods]
impl IndexBase {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> PyClassInitializer<Self> {
        PyClassInitializer::from(PolicyBase::default()).add_subclass(Self)
    }

    /// Return the number of the action to play.
    ///
    /// `available` is a mask of bools, or distinct numbers. Exact ties go to the lowest number.
    #[pyo3(signature = (*, available=None))]
    fn select<'py>(this: &Bound<'py, Self>, available: Option<Any<'_, 'py>>) -> Returned<'py> {
        let args = &mut args(this.py(), available)?;
        lock(this)?.select(args)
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
        this: &Bound<'py, Self>,
        available: Option<Any<'_, 'py>>,
        explore: Option<Any>,
        samples: Option<Any>,
    ) -> Returned<'py> {
        let args = &mut args(this.py(), available)?;
        let options = scalars::options(explore, samples)?;
        lock(this)?.decide(args, options)
    }

    /// Return the chance that each action has in the next `decide` with these arguments. It changes nothing.
    #[pyo3(
        signature = (*, available=None, explore=None, samples=None),
        text_signature = "($self, *, available=None, explore=0.0, samples=1000)"
    )]
    fn probabilities<'py>(
        this: &Bound<'py, Self>,
        available: Option<Any<'_, 'py>>,
        explore: Option<Any>,
        samples: Option<Any>,
    ) -> Returned<'py> {
        let args = &mut args(this.py(), available)?;
        let options = scalars::options(explore, samples)?;
        lock(this)?.probabilities(args, options)
    }

    /// Learn that the action with this number paid `reward`.
    fn update(this: &Bound<Self>, action: Any, reward: Any) -> PyResult<()> {
        let action = scalars::size("action", action)?;
        let reward = scalars::number("reward", reward)?;
        lock(this)?.update(this.py(), &mut Shown::Nothing, action, reward, 1.0)
    }

    /// Learn N observations in order. On an error, learn none.
    fn update_batch(this: &Bound<Self>, actions: Any, rewards: Any) -> PyResult<()> {
        let choices =
            inputs(this.py())?.call_method1("as_integers", (actions.as_unbound(), "actions"))?;
        let choices = integers(&choices)?;
        let feedback = Feedback::read(rewards, None, actions)?;
        lock(this)?.update_batch(this.py(), Shown::Nothing, &choices, feedback)
    }

    /// Return the estimated mean reward of each action, with no bonus and no noise.
    fn predict<'py>(this: &Bound<'py, Self>) -> Returned<'py> {
        lock(this)?.evaluate(this.py(), Shown::Nothing, Some(Quantity::Mean))
    }

    /// The number of actions.
    #[getter]
    fn n_actions(this: &Bound<Self>) -> PyResult<Option<usize>> {
        Ok(lock(this)?.policy.learner().actions())
    }
}

/// What a policy's rule shows of itself, if it is an `R`.
fn inspect<R: IndexRule, T>(policy: &Bound<IndexBase>, show: impl FnOnce(&R) -> T) -> PyResult<T> {
    Ok(show(lock(policy)?.policy.downcast::<Indexed<R>>().or_raise()?.rule()))
}

/// The phase, and the plan if there is one yet.
#[pyfunction]
pub fn three_phase_status(policy: &Bound<IndexBase>) -> PyResult<(&'static str, Option<Vec<f64>>)> {
    inspect(policy, |rule: &ThreePhase| (rule.phase(), rule.plan().map(<[f64]>::to_vec)))
}

#[pyfunction]
pub fn finite_ucb_plausible<'py>(policy: &Bound<'py, IndexBase>) -> Returned<'py> {
    Ok(vector(policy.py(), inspect(policy, FiniteUcb::plausible)?))
}

#[pyfunction]
pub fn finite_ucb_widths<'py>(policy: &Bound<'py, IndexBase>) -> Returned<'py> {
    Ok(vector(policy.py(), inspect(policy, FiniteUcb::widths)?))
}

#[pyfunction]
pub fn finite_ts_posterior<'py>(policy: &Bound<'py, IndexBase>) -> Returned<'py> {
    Ok(vector(policy.py(), inspect(policy, FiniteTs::posterior)?))
}
