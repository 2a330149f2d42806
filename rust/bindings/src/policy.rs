//! The methods that every policy inherits, and those of every policy that has features.

use eluder_core::model::{LearntPrior, Tuning};
use eluder_core::policy::Work;
use pyo3::prelude::*;
use pyo3::types::PyFloat;

use crate::arrays::{output, vector};
use crate::columns::{Growth, Names, names};
use crate::errors::{OrRaise, bad_type};
use crate::guarded::{Guard, Guarded, run};
use crate::scalars::{self, Any};
use crate::state::{Returned, State};

/// A policy of any kind.
#[pyclass(module = "eluder._native", frozen, subclass)]
#[derive(Default)]
pub struct PolicyBase {
    pub state: Guarded<State>,
}

impl PolicyBase {
    /// The state of a policy of this class or of a subclass.
    #[inline(always)]
    pub fn lock<'a>(this: &'a Bound<Self>) -> PyResult<Guard<'a, State>> {
        this.get().state.lock(this.py())
    }

    /// A copy of another policy's state, so that no two locks are ever held at once.
    fn snapshot(this: &Bound<Self>, name: &str, policy: Any) -> PyResult<State> {
        let is_per_arm = Self::lock(this)?.labels.is_some();
        let kind = if is_per_arm { "a PerArm" } else { "a policy of the same class" };
        let wrong = || bad_type(name, kind, policy);
        let state = Self::lock(policy.cast().map_err(|_| wrong())?)?.snapshot(this.py())?;
        if state.labels.is_some() == is_per_arm { Ok(state) } else { Err(wrong()) }
    }
}

#[pymethods]
impl PolicyBase {
    /// Add what `other` has learnt, as if this policy had seen its data too.
    ///
    /// Both must be of one class, with the same parameters. If both went on from some trained state,
    /// pass that as `base`. A merge that would count any row twice is refused.
    ///
    /// Arms are matched by label. Those that only `other` has are added, unless `base` had them too.
    #[pyo3(signature = (other, *, base=None))]
    fn merge(this: &Bound<Self>, other: Any, base: Option<Any>) -> PyResult<()> {
        let other = Self::snapshot(this, "other", other)?;
        let base = base.map(|base| Self::snapshot(this, "base", base)).transpose()?;
        Self::lock(this)?.merge(this.py(), &other, base.as_ref())
    }

    /// Restart the generator. With None, this policy and each copy of it draw afresh from then on.
    #[pyo3(signature = (seed=None))]
    fn reseed(this: &Bound<Self>, seed: Option<Any>) -> PyResult<()> {
        let seed = seed.map(|seed| scalars::natural("seed", seed)).transpose()?;
        Self::lock(this).map(|mut state| state.policy.reseed(seed))
    }

    /// The number of observations seen, whatever their weights.
    #[getter]
    fn count(this: &Bound<Self>) -> PyResult<u64> {
        Ok(Self::lock(this)?.policy.learner().count())
    }

    fn _copy_from(this: &Bound<Self>, other: &Bound<Self>) -> PyResult<()> {
        let mut copy = Self::lock(other)?.snapshot(this.py())?;
        copy.policy.branch();
        this.get().state.install(this.py(), copy)
    }
}

/// A policy with a model of the reward in terms of features.
#[pyclass(module = "eluder._native", frozen, subclass, extends = PolicyBase)]
pub struct ModelBase;

impl ModelBase {
    pub fn blank() -> PyClassInitializer<Self> {
        PyClassInitializer::from(PolicyBase::default()).add_subclass(Self)
    }
}

#[pymethods]
impl ModelBase {
    /// Add features at the end, at their prior. `n` is their number, or a list of their names.
    ///
    /// All that has been learnt is kept, as if it had had those features at 0.
    fn add_features(this: &Bound<Self>, n: Any) -> PyResult<()> {
        let growth = Growth::read(n)?;
        let State { policy, columns, .. } = &mut *PolicyBase::lock(this.as_super())?;
        let learner = policy.learner_mut();
        growth.apply(columns, learner.dim(), |count| {
            run(this.py(), learner.bytes() as f64, |_| learner.add_features(count))
        })
    }

    /// Return `n` draws of `theta`, stacked. Only Thompson sampling has them.
    fn sample<'py>(this: &Bound<'py, Self>, n: Any) -> Returned<'py> {
        let n = scalars::size("n", n)?;
        let policy = &mut PolicyBase::lock(this.as_super())?.policy;
        let cost = 10.0 * n as f64 * policy.learner().cost(Work::Score(1));
        let draws = run(this.py(), cost, |cancel| policy.sample(n, cancel))?;
        output(this.py(), draws, &[&[n][..], &policy.learner().theta().or_raise()?.0].concat())
    }

    /// A copy of the estimated coefficients. A `PerArm` has a row for each arm, with the intercept last.
    #[getter]
    fn theta<'py>(this: &Bound<'py, Self>) -> Returned<'py> {
        let (shape, theta) =
            PolicyBase::lock(this.as_super())?.policy.learner().theta().or_raise()?;
        output(this.py(), theta, &shape)
    }

    /// The constant term of a self-tuning model: `predict(x)` is `offset` plus the slopes times `x`.
    ///
    /// A `PerArm` has one for each arm. It is None for a model with a fixed prior.
    #[getter]
    fn offset<'py>(this: &Bound<'py, Self>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let state = PolicyBase::lock(this.as_super())?;
        let offsets = state.policy.learner().offsets().or_raise()?;
        Ok(offsets.map(|offsets| match state.labels {
            Some(_) => vector(this.py(), offsets),
            None => PyFloat::new(this.py(), offsets[0]).into_any(),
        }))
    }

    fn _learnt_prior(this: &Bound<Self>) -> PyResult<Option<LearntPrior>> {
        Ok(PolicyBase::lock(this.as_super())?.policy.learner().tuning().map(Tuning::learnt_prior))
    }

    /// The number of features.
    #[getter]
    fn dim(this: &Bound<Self>) -> PyResult<usize> {
        Ok(PolicyBase::lock(this.as_super())?.policy.learner().dim())
    }

    /// The names of the features, once the policy has learnt from named columns.
    #[getter]
    fn columns<'py>(this: &Bound<'py, Self>) -> PyResult<Names<'py>> {
        names(this.py(), &PolicyBase::lock(this.as_super())?.columns)
    }
}
