//! The methods that `PerArm` inherits.

use eluder_core::limits;
use eluder_core::model::{Observations, Quantity};
use eluder_core::policy::ArmPolicy;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use crate::arrays::{Array, Columns, FEATURES, Feedback, MATRIX, Names, names, output};
use crate::errors::OrRaise;
use crate::feature::{FeatureBase, adopt};
use crate::guarded::{Guarded, run};
use crate::labels::{Labels, items};
use crate::scalars::{self, Any};

pub struct State {
    pub policy: ArmPolicy,
    columns: Columns,
    pub labels: Labels,
}

/// A policy that chooses among named arms, given a context.
#[pyclass(module = "eluder._native", frozen, subclass)]
#[derive(Default)]
pub struct ArmBase {
    pub state: Guarded<State>,
}

impl ArmBase {
    /// One value for each arm, at one context or at many.
    fn per_context<'py>(
        &self,
        context: Any<'_, 'py>,
        quantity: Option<Quantity>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, mut contexts) =
            (context.py(), Array::read("context", context, &[FEATURES, MATRIX])?);
        let State { policy, columns, .. } = &mut *self.state.lock(py)?;
        let (ndim, rows) = (contexts.ndim(), contexts.rows_like(columns)?);
        let values = run(py, 4.0 * policy.nanoseconds(rows.len()), |cancel| match quantity {
            Some(quantity) => policy.model().evaluate(&rows, quantity, cancel),
            None if ndim == 1 => policy.scores(rows, cancel),
            None => policy.scores_batch(&rows, cancel),
        })?;
        output(py, values, &[rows.len(), policy.model().arms()][2 - ndim..])
    }

    /// The best `k` arms at each context, in one flat list.
    fn best_of_each<'py>(
        &self,
        contexts: Any<'_, 'py>,
        available: Option<Any>,
        k: usize,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, mut contexts) = (contexts.py(), Array::read("contexts", contexts, &[MATRIX])?);
        let State { policy, columns, labels } = &mut *self.state.lock(py)?;
        let (rows, allowed) = (contexts.rows_like(columns)?, labels.allowed(available)?);
        let available = allowed.among_each(rows.len(), policy.model().arms())?;
        let nanoseconds = policy.nanoseconds(rows.len());
        labels.list(
            py,
            &run(py, nanoseconds, |cancel| policy.top_k_batch(&rows, (&available, k), cancel))?,
        )
    }
}

#[pymethods]
impl ArmBase {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> Self {
        Self::default()
    }

    fn _init(&self, template: &FeatureBase, arms: &Bound<PyList>, intercept: bool) -> PyResult<()> {
        let py = arms.py();
        let policy = template.state.lock(py)?.policy.per_arm(arms.len(), intercept).or_raise()?;
        self.state.install(py, State { policy, columns: None, labels: Labels::new(arms)? })
    }

    /// Return the arm to play at `context`, which has d features.
    ///
    /// `available` lists the arms that may be chosen, or is a mask over `arms`. Exact ties go to
    /// the earliest in `arms`.
    #[pyo3(signature = (context, *, available=None))]
    fn select<'py>(
        &self,
        context: Any<'_, 'py>,
        available: Option<Any>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, mut context) = (context.py(), Array::read("context", context, &[FEATURES])?);
        let State { policy, columns, labels } = &mut *self.state.lock(py)?;
        let (row, allowed) = (context.rows_like(columns)?, labels.allowed(available)?);
        let available = allowed.among(policy.model().arms())?;
        let arm = run(py, policy.nanoseconds(1), |cancel| policy.select(row, &available, cancel))?;
        Ok(labels.label(py, arm))
    }

    /// Return the `k` arms that one decision ranks highest, best first.
    #[pyo3(signature = (context, k, *, available=None))]
    fn top_k<'py>(
        &self,
        context: Any<'_, 'py>,
        k: Any,
        available: Option<Any>,
    ) -> PyResult<Bound<'py, PyList>> {
        let (py, k) = (context.py(), scalars::size("k", k)?);
        let mut context = Array::read("context", context, &[FEATURES])?;
        let State { policy, columns, labels } = &mut *self.state.lock(py)?;
        let (row, allowed) = (context.rows_like(columns)?, labels.allowed(available)?);
        let query = (row, &allowed.among(policy.model().arms())?, k);
        let best: Vec<_> = run(py, policy.nanoseconds(1), |cancel| {
            Ok(policy.top(query, cancel)?.indices().map(|arm| arm as i64).collect())
        })?;
        labels.list(py, &best)
    }

    /// Return a list with an arm for each row of `contexts`, which has shape (N, d).
    ///
    /// Each decision has its own randomness. `available` is as in `select`, or an (N, K) mask.
    #[pyo3(signature = (contexts, *, available=None))]
    fn select_batch<'py>(
        &self,
        contexts: Any<'_, 'py>,
        available: Option<Any>,
    ) -> PyResult<Bound<'py, PyList>> {
        self.best_of_each(contexts, available, 1)
    }

    /// Return a list with the best `k` arms for each row of `contexts`.
    #[pyo3(signature = (contexts, k, *, available=None))]
    fn top_k_batch<'py>(
        &self,
        contexts: Any<'_, 'py>,
        k: Any,
        available: Option<Any>,
    ) -> PyResult<Bound<'py, PyList>> {
        let k = scalars::size("k", k)?;
        let flat = self.best_of_each(contexts, available, k)?;
        PyList::new(
            contexts.py(),
            (0..flat.len() / k).map(|row| flat.get_slice(row * k, (row + 1) * k)),
        )
    }

    /// Learn that `arm` paid `reward` at `context`, in O(d²).
    ///
    /// Feedback may come at any time and in any order. An observation of weight w counts as one
    /// with 1/w of the noise variance; a weight of 0 is skipped.
    #[pyo3(
        signature = (arm, context, reward, *, weight=None),
        text_signature = "($self, arm, context, reward, *, weight=1.0)"
    )]
    fn update(&self, arm: Any, context: Any, reward: Any, weight: Option<Any>) -> PyResult<()> {
        let mut context = Array::read("context", context, &[FEATURES])?;
        let (reward, weight) = (scalars::number("reward", reward)?, scalars::weight(weight)?);
        let State { policy, columns, labels } = &mut *self.state.lock(arm.py())?;
        let py = arm.py();
        let arm = labels.number(arm, || "arm".into())? as usize;
        let (row, pause) = (context.rows_like(columns)?, policy.model().pause_nanoseconds(arm));
        run(py, pause, |_| policy.update(arm, row, reward, weight))?;
        adopt(columns, context.columns());
        Ok(())
    }

    /// Learn N observations, of any mix of arms, as if one by one. On an error, learn none.
    #[pyo3(signature = (arms, contexts, rewards, *, weights=None))]
    fn update_batch<'py>(
        &self,
        arms: Any,
        contexts: Any,
        rewards: Any<'_, 'py>,
        weights: Option<Any<'_, 'py>>,
    ) -> PyResult<()> {
        let (py, mut contexts) = (arms.py(), Array::read("contexts", contexts, &[MATRIX])?);
        let (arms, feedback) = (items("arms", arms)?, Feedback::read(rewards, weights)?);
        let (rewards, weights) = feedback.doubles();
        let State { policy, columns, labels } = &mut *self.state.lock(py)?;
        let (arms, rows) = (labels.numbers("arms", &arms)?, contexts.rows_like(columns)?);
        let nanoseconds =
            4.0 * eluder_core::model::width_nanoseconds(rows.dim()) * rows.len() as f64;
        run(py, nanoseconds, |cancel| {
            policy.update_batch(
                &arms,
                Observations::new(rows, &rewards, weights.as_deref())?,
                cancel,
            )
        })?;
        adopt(columns, contexts.columns());
        Ok(())
    }

    /// Return each arm's estimated mean reward: shape (K,) for one context, (N, K) for N.
    fn predict<'py>(&self, context: Any<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
        self.per_context(context, Some(Quantity::Mean))
    }

    /// Return each arm's sqrt(xᵀV⁻¹x): shape (K,) for one context, (N, K) for N.
    fn width<'py>(&self, context: Any<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
        self.per_context(context, Some(Quantity::Width))
    }

    /// Return what a decision would rank each arm by: shape (K,) for one context, (N, K) for N.
    fn scores<'py>(&self, context: Any<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
        self.per_context(context, None)
    }

    /// Return `n` draws of `theta`, stacked. Only Thompson sampling has them.
    fn sample<'py>(&self, n: Any<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
        let (py, n) = (n.py(), scalars::size("n", n)?);
        let policy = &mut self.state.lock(py)?.policy;
        let nanoseconds = 10.0 * policy.nanoseconds(1) * n as f64;
        let draws = run(py, nanoseconds, |cancel| policy.sample(n, cancel))?;
        output(py, draws, &[n, policy.model().arms(), policy.model().coefficients()])
    }

    /// A copy of the estimated coefficients: a row for each arm, with the intercept last.
    #[getter]
    fn theta<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let state = self.state.lock(py)?;
        let model = state.policy.model();
        let shape = [model.arms(), model.coefficients()];
        let mut theta = limits::zeros("theta", &shape).or_raise()?;
        theta.chunks_mut(shape[1]).enumerate().for_each(|(arm, out)| model.write_theta(arm, out));
        output(py, theta, &shape)
    }

    /// The arms, in the order that `predict`, `width`, `scores` and `theta` follow.
    #[getter]
    fn arms<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, self.state.lock(py)?.labels.all())
    }

    /// The number of observations learnt, over all arms and whatever their weights.
    #[getter]
    fn count(&self, py: Python) -> PyResult<u64> {
        Ok(self.state.lock(py)?.policy.model().tally().count())
    }

    /// The number of features in a context.
    #[getter]
    fn dim(&self, py: Python) -> PyResult<usize> {
        Ok(self.state.lock(py)?.policy.model().dim())
    }

    /// The names of the features, once the policy has learnt from named columns.
    #[getter]
    fn columns<'py>(&self, py: Python<'py>) -> PyResult<Names<'py>> {
        names(py, &self.state.lock(py)?.columns)
    }

    fn _copy_from(&self, py: Python, other: &Self) -> PyResult<()> {
        let state = {
            let State { policy, columns, labels } = &*other.state.lock(py)?;
            State {
                policy: policy.clone(),
                columns: columns.clone(),
                labels: labels.duplicate(py)?,
            }
        };
        self.state.install(py, state)
    }

    fn _reseed(&self, seed: Any) -> PyResult<()> {
        let (py, seed) = (seed.py(), scalars::seed(seed)?);
        self.state.lock(py)?.policy.reseed(seed);
        Ok(())
    }
}
