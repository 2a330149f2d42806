//! The methods that `PerArm` inherits.

use eluder_core::model::Quantity;
use eluder_core::policy::{NamedArms, named_arms, per_arm};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use crate::arrays::{Feedback, aligned};
use crate::convert::items;
use crate::errors::OrRaise;
use crate::guarded::Guard;
use crate::labels::Labels;
use crate::policy::{ModelBase, PolicyBase};
use crate::scalars::{self, Any};
use crate::shown::Shown;
use crate::state::{Args, Returned, State};

/// A policy that chooses among named arms, given a context.
#[pyclass(module = "eluder._native", frozen, subclass, extends = ModelBase)]
pub struct ArmBase;

#[inline(always)]
fn lock<'a>(this: &'a Bound<ArmBase>) -> PyResult<Guard<'a, State>> {
    PolicyBase::lock(this.as_super().as_super())
}

/// Runs a verb once `available` has been read, which takes the policy's own labels.
#[inline(always)]
fn ask<'py>(
    this: &Bound<'py, ArmBase>,
    shown: Shown<'_, 'py>,
    available: Option<Any<'_, 'py>>,
    verb: impl FnOnce(&mut State, &mut Args<'_, 'py>) -> Returned<'py>,
) -> Returned<'py> {
    let state = &mut *lock(this)?;
    let allowed = state.labels().allowed(available, shown.has_many_contexts())?;
    verb(state, &mut Args { py: this.py(), shown, allowed })
}

fn evaluate<'py>(
    this: &Bound<'py, ArmBase>,
    context: Any,
    quantity: Option<Quantity>,
) -> Returned<'py> {
    let shown = Shown::any_contexts(context)?;
    lock(this)?.evaluate(this.py(), shown, quantity)
}

fn model(state: &mut State) -> PyResult<&mut dyn NamedArms> {
    named_arms(&mut *state.policy).or_raise()
}

#[pymethods]
impl ArmBase {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> PyClassInitializer<Self> {
        ModelBase::blank().add_subclass(Self)
    }

    fn _init(
        this: &Bound<Self>,
        template: &Bound<PolicyBase>,
        arms: &Bound<PyList>,
        intercept: bool,
        seed: Any,
    ) -> PyResult<()> {
        let labels = Labels::new(arms)?;
        let template = PolicyBase::lock(template)?;
        let policy = per_arm(&*template.policy, labels.all().len(), intercept).or_raise()?;
        let mut state = State { policy, columns: template.columns.clone(), labels: Some(labels) };
        drop(template);
        if let seed @ Some(_) = scalars::seed(seed)? {
            state.policy.reseed(seed);
        }
        this.as_super().as_super().get().state.install(this.py(), state)
    }

    /// Return the arm to play at `context`, which has d features.
    ///
    /// `available` lists the arms that may be chosen, or is a mask over `arms`. Exact ties go to
    /// the earliest in `arms`.
    #[pyo3(signature = (context, *, available=None))]
    fn select<'py>(
        this: &Bound<'py, Self>,
        context: Any<'_, 'py>,
        available: Option<Any<'_, 'py>>,
    ) -> Returned<'py> {
        ask(this, Shown::context(context)?, available, |state, args| state.select(args))
    }

    /// Return what to play and the chance that it had, for a log that can be evaluated later.
    ///
    /// With the chance `explore` it plays uniformly, which a log needs in order to say anything about
    /// what the policy would never play. A rule that samples makes `samples` draws, plays the winner of
    /// one, and reports that winner's share.
    #[pyo3(
        signature = (context, *, available=None, explore=None, samples=None),
        text_signature = "($self, context, *, available=None, explore=0.0, samples=1000)"
    )]
    fn decide<'py>(
        this: &Bound<'py, Self>,
        context: Any<'_, 'py>,
        available: Option<Any<'_, 'py>>,
        explore: Option<Any>,
        samples: Option<Any>,
    ) -> Returned<'py> {
        let options = scalars::options(explore, samples)?;
        ask(this, Shown::context(context)?, available, |state, args| state.decide(args, options))
    }

    /// Return each arm's chance in a `decide` with these arguments: shape (K,) for one context, (N, K) for N.
    ///
    /// It changes nothing. For N contexts, `available` is as in `select_batch`.
    #[pyo3(
        signature = (context, *, available=None, explore=None, samples=None),
        text_signature = "($self, context, *, available=None, explore=0.0, samples=1000)"
    )]
    fn probabilities<'py>(
        this: &Bound<'py, Self>,
        context: Any<'_, 'py>,
        available: Option<Any<'_, 'py>>,
        explore: Option<Any>,
        samples: Option<Any>,
    ) -> Returned<'py> {
        let options = scalars::options(explore, samples)?;
        let shown = Shown::any_contexts(context)?;
        ask(this, shown, available, |state, args| state.probabilities(args, options))
    }

    /// Return the `k` arms that one decision ranks highest, best first.
    #[pyo3(signature = (context, k, *, available=None))]
    fn top_k<'py>(
        this: &Bound<'py, Self>,
        context: Any<'_, 'py>,
        k: Any,
        available: Option<Any<'_, 'py>>,
    ) -> Returned<'py> {
        let k = scalars::size("k", k)?;
        ask(this, Shown::context(context)?, available, |state, args| state.top_k(args, k))
    }

    /// Return a list with an arm for each row of `contexts`, which has shape (N, d).
    ///
    /// Each decision has its own randomness. `available` is as in `select`, or has a mask or a
    /// list of arms for each row.
    #[pyo3(signature = (contexts, *, available=None))]
    fn select_batch<'py>(
        this: &Bound<'py, Self>,
        contexts: Any<'_, 'py>,
        available: Option<Any<'_, 'py>>,
    ) -> Returned<'py> {
        let shown = Shown::contexts(contexts)?;
        ask(this, shown, available, |state, args| state.top_k_batch(args, None))
    }

    /// Return a list with the best `k` arms for each row of `contexts`.
    #[pyo3(signature = (contexts, k, *, available=None))]
    fn top_k_batch<'py>(
        this: &Bound<'py, Self>,
        contexts: Any<'_, 'py>,
        k: Any,
        available: Option<Any<'_, 'py>>,
    ) -> Returned<'py> {
        let k = Some(scalars::size("k", k)?);
        let shown = Shown::contexts(contexts)?;
        ask(this, shown, available, |state, args| state.top_k_batch(args, k))
    }

    /// Learn that `arm` paid `reward` at `context`, in O(d²).
    ///
    /// Feedback may come at any time and in any order. An observation of weight w counts as one
    /// with 1/w of the noise variance; a weight of 0 is skipped.
    #[pyo3(
        signature = (arm, context, reward, *, weight=None),
        text_signature = "($self, arm, context, reward, *, weight=1.0)"
    )]
    fn update(
        this: &Bound<Self>,
        arm: Any,
        context: Any,
        reward: Any,
        weight: Option<Any>,
    ) -> PyResult<()> {
        let shown = &mut Shown::context(context)?;
        let reward = scalars::number("reward", reward)?;
        let weight = scalars::weight(weight)?;
        let state = &mut *lock(this)?;
        let arm = state.labels().number(arm, || "arm".into())?;
        state.update(this.py(), shown, arm, reward, weight)
    }

    /// Learn N observations, of any mix of arms, as if one by one. On an error, learn none.
    #[pyo3(signature = (arms, contexts, rewards, *, weights=None))]
    fn update_batch(
        this: &Bound<Self>,
        arms: Any,
        contexts: Any,
        rewards: Any,
        weights: Option<Any>,
    ) -> PyResult<()> {
        let shown = Shown::contexts(contexts)?;
        let labelled = if contexts.hasattr(intern!(this.py(), "iloc"))? { contexts } else { arms };
        let listed = items("arms", &aligned("arms", arms, contexts)?)?;
        let feedback = Feedback::read(rewards, weights, labelled)?;
        let state = &mut *lock(this)?;
        let choices = state.labels().numbers("arms", &listed)?;
        state.update_batch(this.py(), shown, &choices, feedback)
    }

    /// Add an arm at the end of `arms`: untrained, or with a copy of all that the arm `like` has learnt.
    #[pyo3(signature = (arm, *, like=None))]
    fn add_arm(this: &Bound<Self>, arm: Any, like: Option<Any>) -> PyResult<()> {
        let state = &mut *lock(this)?;
        state.labels().check_new(arm, "new", || "arm".into())?;
        let like = like.map(|like| state.labels().number(like, || "like".into())).transpose()?;
        let number = state.labels().all().len();
        model(state)?.add_arm(like).or_raise()?;
        let pushed = state.labels.iter_mut().try_for_each(|labels| labels.push(arm));
        pushed.or_else(|error| model(state)?.remove_arm(number).or_raise().and(Err(error)))
    }

    /// Remove an arm and its model, in O(K). Feedback for it is refused from then on.
    fn remove_arm(this: &Bound<Self>, arm: Any) -> PyResult<()> {
        let state = &mut *lock(this)?;
        let number = state.labels().number(arm, || "arm".into())?;
        let rest = state.labels().without(this.py(), number)?;
        model(state)?.remove_arm(number).or_raise()?;
        state.labels = Some(rest);
        Ok(())
    }

    /// Return each arm's estimated mean reward: shape (K,) for one context, (N, K) for N.
    fn predict<'py>(this: &Bound<'py, Self>, context: Any) -> Returned<'py> {
        evaluate(this, context, Some(Quantity::Mean))
    }

    /// Return each arm's sqrt(xᵀV⁻¹x): shape (K,) for one context, (N, K) for N.
    fn width<'py>(this: &Bound<'py, Self>, context: Any) -> Returned<'py> {
        evaluate(this, context, Some(Quantity::Width))
    }

    /// Return what a decision would rank each arm by: shape (K,) for one context, (N, K) for N.
    fn scores<'py>(this: &Bound<'py, Self>, context: Any) -> Returned<'py> {
        evaluate(this, context, None)
    }

    /// The arms, in the order that `predict`, `width`, `scores` and `theta` follow.
    #[getter]
    fn arms<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyList>> {
        PyList::new(this.py(), lock(this)?.labels().all())
    }

    /// Whether contexts get a constant feature.
    #[getter]
    fn intercept(this: &Bound<Self>) -> PyResult<bool> {
        Ok(model(&mut *lock(this)?)?.has_intercept())
    }
}
