//! The methods that every feature policy inherits.

use eluder_core::model::Quantity;
use eluder_core::policy::{AsymptoticIds, Directed, Ids, Linear, Work};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::arrays::{Array, FEATURES, Feedback, vector};
use crate::available::Allowed;
use crate::errors::OrRaise;
use crate::guarded::{Guard, run};
use crate::policy::{ModelBase, PolicyBase};
use crate::scalars::{self, Any};
use crate::shown::Shown;
use crate::state::{Args, Returned, State};

/// A policy whose actions are rows of features.
#[pyclass(module = "eluder._native", frozen, subclass, extends = ModelBase)]
pub struct FeatureBase;

#[inline(always)]
fn lock<'a>(this: &'a Bound<FeatureBase>) -> PyResult<Guard<'a, State>> {
    PolicyBase::lock(this.as_super().as_super())
}

#[inline(always)]
fn args<'a, 'py>(
    actions: Any<'a, 'py>,
    available: Option<Any<'_, 'py>>,
) -> PyResult<Args<'a, 'py>> {
    let shown = Shown::actions(actions)?;
    Ok(Args { py: actions.py(), shown, allowed: Allowed::read(available, actions)? })
}

fn batch_args<'a, 'py>(
    sets: Any<'a, 'py>,
    available: Option<Any<'_, 'py>>,
) -> PyResult<Args<'a, 'py>> {
    let shown = Shown::action_sets("action_sets", sets)?;
    Ok(Args { py: sets.py(), shown, allowed: Allowed::read_each(available, sets)? })
}

fn evaluate<'py>(
    this: &Bound<'py, FeatureBase>,
    actions: Any,
    quantity: Option<Quantity>,
) -> Returned<'py> {
    let shown = Shown::actions(actions)?;
    lock(this)?.evaluate(this.py(), shown, quantity)
}

#[pymethods]
impl FeatureBase {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> PyClassInitializer<Self> {
        ModelBase::blank().add_subclass(Self)
    }

    /// Return the row of `actions` to play.
    ///
    /// `actions` is a (K, d) array or an `ActionSet`. `available` is a mask of K bools, or distinct
    /// row numbers. Exact ties go to the lowest row.
    #[pyo3(signature = (actions, *, available=None))]
    fn select<'py>(
        this: &Bound<'py, Self>,
        actions: Any<'_, 'py>,
        available: Option<Any<'_, 'py>>,
    ) -> Returned<'py> {
        let args = &mut args(actions, available)?;
        lock(this)?.select(args)
    }

    /// Return what to play and the chance that it had, for a log that can be evaluated later.
    ///
    /// With the chance `explore` it plays uniformly, which a log needs in order to say anything about
    /// what the policy would never play. A rule that samples makes `samples` draws, plays the winner of
    /// one, and reports that winner's share.
    #[pyo3(
        signature = (actions, *, available=None, explore=None, samples=None),
        text_signature = "($self, actions, *, available=None, explore=0.0, samples=1000)"
    )]
    fn decide<'py>(
        this: &Bound<'py, Self>,
        actions: Any<'_, 'py>,
        available: Option<Any<'_, 'py>>,
        explore: Option<Any>,
        samples: Option<Any>,
    ) -> Returned<'py> {
        let options = scalars::options(explore, samples)?;
        let args = &mut args(actions, available)?;
        lock(this)?.decide(args, options)
    }

    /// Return the chance that each row has in the next `decide` with these arguments. It changes nothing.
    #[pyo3(
        signature = (actions, *, available=None, explore=None, samples=None),
        text_signature = "($self, actions, *, available=None, explore=0.0, samples=1000)"
    )]
    fn probabilities<'py>(
        this: &Bound<'py, Self>,
        actions: Any<'_, 'py>,
        available: Option<Any<'_, 'py>>,
        explore: Option<Any>,
        samples: Option<Any>,
    ) -> Returned<'py> {
        let options = scalars::options(explore, samples)?;
        let args = &mut args(actions, available)?;
        lock(this)?.probabilities(args, options)
    }

    /// Return the `k` rows that one decision ranks highest, best first.
    #[pyo3(signature = (actions, k, *, available=None))]
    fn top_k<'py>(
        this: &Bound<'py, Self>,
        actions: Any<'_, 'py>,
        k: Any,
        available: Option<Any<'_, 'py>>,
    ) -> Returned<'py> {
        let k = scalars::size("k", k)?;
        let args = &mut args(actions, available)?;
        lock(this)?.top_k(args, k)
    }

    /// Return a row for each of N sets of actions, given with shape (N, K, d).
    ///
    /// Each decision has its own randomness. `available` is as in `select`, or has a mask or a
    /// list of rows for each decision.
    #[pyo3(signature = (action_sets, *, available=None))]
    fn select_batch<'py>(
        this: &Bound<'py, Self>,
        action_sets: Any<'_, 'py>,
        available: Option<Any<'_, 'py>>,
    ) -> Returned<'py> {
        let args = &mut batch_args(action_sets, available)?;
        lock(this)?.top_k_batch(args, None)
    }

    /// Return the best `k` rows of each of N sets of actions, with shape (N, k).
    #[pyo3(signature = (action_sets, k, *, available=None))]
    fn top_k_batch<'py>(
        this: &Bound<'py, Self>,
        action_sets: Any<'_, 'py>,
        k: Any,
        available: Option<Any<'_, 'py>>,
    ) -> Returned<'py> {
        let k = scalars::size("k", k)?;
        let args = &mut batch_args(action_sets, available)?;
        lock(this)?.top_k_batch(args, Some(k))
    }

    /// Learn that the action with these features paid `reward`, in O(d²).
    ///
    /// Feedback may come at any time and in any order. An observation of weight w counts as one
    /// with 1/w of the noise variance; a weight of 0 is skipped.
    #[pyo3(signature = (action, reward, *, weight=None), text_signature = "($self, action, reward, *, weight=1.0)")]
    fn update(this: &Bound<Self>, action: Any, reward: Any, weight: Option<Any>) -> PyResult<()> {
        let shown = &mut Shown::Actions(Array::read("action", action, &[FEATURES])?);
        let reward = scalars::number("reward", reward)?;
        let weight = scalars::weight(weight)?;
        lock(this)?.update(this.py(), shown, 0, reward, weight)
    }

    /// Learn N observations as if one by one, at matrix-product speed. On an error, learn none.
    #[pyo3(signature = (actions, rewards, *, weights=None))]
    fn update_batch(
        this: &Bound<Self>,
        actions: Any,
        rewards: Any,
        weights: Option<Any>,
    ) -> PyResult<()> {
        let shown = Shown::actions(actions)?;
        let feedback = Feedback::read(rewards, weights, actions)?;
        lock(this)?.update_batch(this.py(), shown, &[], feedback)
    }

    /// Return the estimated mean reward of each row, with no bonus and no noise.
    fn predict<'py>(this: &Bound<'py, Self>, actions: Any) -> Returned<'py> {
        evaluate(this, actions, Some(Quantity::Mean))
    }

    /// Return sqrt(xᵀV⁻¹x) for each row x: its uncertainty, in units of the noise level.
    fn width<'py>(this: &Bound<'py, Self>, actions: Any) -> Returned<'py> {
        evaluate(this, actions, Some(Quantity::Width))
    }

    /// Return what one decision would rank each row by, bonus or noise included.
    fn scores<'py>(this: &Bound<'py, Self>, actions: Any) -> Returned<'py> {
        evaluate(this, actions, None)
    }

    #[getter]
    fn _cache_bytes(this: &Bound<Self>) -> PyResult<usize> {
        Ok(lock(this)?.policy.downcast::<Linear>().or_raise()?.cache_bytes())
    }

    fn _trade_off<'py>(
        this: &Bound<'py, Self>,
        actions: Any<'_, 'py>,
        available: Option<Any<'_, 'py>>,
    ) -> PyResult<(usize, usize, f64, f64, Bound<'py, PyAny>)> {
        let Args { py, mut shown, allowed } = args(actions, available)?;
        let State { policy, columns, .. } = &mut *lock(this)?;
        let rows = shown.offer(columns)?.rows();
        let available = allowed.among(rows.len())?;
        let cost = 4.0 * policy.learner().cost(Work::Score(rows.len()));
        let (mix, information) =
            run(py, cost, |cancel| match policy.downcast::<Directed<Ids>>() {
                Ok(ids) => ids.trade_off(&rows, &available, cancel),
                Err(_) => policy
                    .downcast::<Directed<AsymptoticIds>>()?
                    .trade_off(&rows, &available, cancel),
            })?;
        Ok((mix.leader, mix.alternative, mix.probability, mix.regret, vector(py, information)))
    }
}
