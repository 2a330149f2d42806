//! The methods that `PerArm` inherits.

use eluder_core::error::Error;
use eluder_core::limits;
use eluder_core::model::{Footprint, Observations, Quantity};
use eluder_core::policy::ArmPolicy;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use crate::arrays::{Array, FEATURES, Feedback, MATRIX, aligned, output, vector};
use crate::columns::{self, Columns, Growth, Names, adopt, names};
use crate::errors::{OrRaise, bad_type, brief, raise};
use crate::feature::FeatureBase;
use crate::guarded::{Guarded, Inherited, run};
use crate::labels::{Labels, items};
use crate::logging;
use crate::scalars::{self, Any};

pub struct State {
    pub policy: ArmPolicy,
    pub columns: Columns,
    pub labels: Labels,
}

impl Inherited for State {
    fn after_fork(&mut self) {
        self.policy.branch();
    }
}

/// A policy that chooses among named arms, given a context.
#[pyclass(module = "eluder._native", frozen, subclass)]
#[derive(Default)]
pub struct ArmBase {
    pub state: Guarded<State>,
}

impl ArmBase {
    /// A copy of another policy's state, so that no two locks are ever held at once.
    fn snapshot(name: &str, policy: Any) -> PyResult<State> {
        let (py, base) =
            (policy.py(), policy.cast::<Self>().map_err(|_| bad_type(name, "a PerArm", policy))?);
        let State { policy, columns, labels } = &*base.get().state.lock(py)?;
        Ok(State {
            policy: policy.try_clone().or_raise()?,
            columns: columns.clone(),
            labels: labels.duplicate(py)?,
        })
    }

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
        let (rows, allowed) = (contexts.rows_like(columns)?, labels.allowed(available, true)?);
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

    fn _init(
        &self,
        template: &FeatureBase,
        arms: &Bound<PyList>,
        intercept: bool,
        seed: Any,
    ) -> PyResult<()> {
        let (py, labels) = (arms.py(), Labels::new(arms)?);
        let (mut policy, columns) = {
            let template = template.state.lock(py)?;
            (
                template.policy.per_arm(labels.all().len(), intercept).or_raise()?,
                template.columns.clone(),
            )
        };
        if let seed @ Some(_) = scalars::seed(seed)? {
            policy.reseed(seed);
        }
        self.state.install(py, State { policy, columns, labels })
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
        let (row, allowed) = (context.rows_like(columns)?, labels.allowed(available, false)?);
        let available = allowed.among(policy.model().arms())?;
        let arm = run(py, policy.nanoseconds(1), |cancel| policy.select(row, &available, cancel))?;
        Ok(labels.label(py, arm))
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
        &self,
        context: Any<'_, 'py>,
        available: Option<Any>,
        explore: Option<Any>,
        samples: Option<Any>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, logging) = (context.py(), logging::read(explore, samples)?);
        let mut context = Array::read("context", context, &[FEATURES])?;
        let State { policy, columns, labels } = &mut *self.state.lock(py)?;
        let (row, allowed) = (context.rows_like(columns)?, labels.allowed(available, false)?);
        let (offer, nanoseconds) =
            ((row, &allowed.among(policy.model().arms())?), policy.logging_nanoseconds(1, logging));
        let decision = run(py, nanoseconds, |cancel| policy.decide(offer, logging, cancel))?;
        logging::decision(py, labels.label(py, decision.choice), decision.probability)
    }

    /// Return each arm's chance in a `decide` with these arguments: shape (K,) for one context, (N, K) for N.
    ///
    /// It changes nothing. For N contexts, `available` is as in `select_batch`.
    #[pyo3(
        signature = (context, *, available=None, explore=None, samples=None),
        text_signature = "($self, context, *, available=None, explore=0.0, samples=1000)"
    )]
    fn probabilities<'py>(
        &self,
        context: Any<'_, 'py>,
        available: Option<Any>,
        explore: Option<Any>,
        samples: Option<Any>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, logging) = (context.py(), logging::read(explore, samples)?);
        let mut contexts = Array::read("context", context, &[FEATURES, MATRIX])?;
        let State { policy, columns, labels } = &mut *self.state.lock(py)?;
        let (is_batch, rows, arms) =
            (contexts.ndim() == 2, contexts.rows_like(columns)?, policy.model().arms());
        let (allowed, nanoseconds) =
            (labels.allowed(available, is_batch)?, policy.logging_nanoseconds(rows.len(), logging));
        if !is_batch {
            let offer = (rows, &allowed.among(arms)?);
            return Ok(vector(
                py,
                run(py, nanoseconds, |cancel| policy.probabilities(offer, logging, cancel))?,
            ));
        }
        let offer = (&rows, &allowed.among_each(rows.len(), arms)?);
        output(
            py,
            run(py, nanoseconds, |cancel| policy.probabilities_batch(offer, logging, cancel))?,
            &[rows.len(), arms],
        )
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
        let (row, allowed) = (context.rows_like(columns)?, labels.allowed(available, false)?);
        let query = (row, &allowed.among(policy.model().arms())?, k);
        let best: Vec<_> = run(py, policy.nanoseconds(1), |cancel| {
            Ok(policy.top(query, cancel)?.indices().map(|arm| arm as i64).collect())
        })?;
        labels.list(py, &best)
    }

    /// Return a list with an arm for each row of `contexts`, which has shape (N, d).
    ///
    /// Each decision has its own randomness. `available` is as in `select`, or has a mask or a
    /// list of arms for each row.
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
        let (py, given) = (arms.py(), contexts);
        let mut contexts = Array::read("contexts", contexts, &[MATRIX])?;
        let labelled = if given.hasattr(pyo3::intern!(py, "iloc"))? { given } else { arms };
        let arms = items("arms", &aligned("arms", arms, given)?)?;
        let Feedback { rewards, weights } = Feedback::read(rewards, weights, labelled)?;
        let State { policy, columns, labels } = &mut *self.state.lock(py)?;
        let (arms, rows) = (labels.numbers("arms", &arms)?, contexts.rows_like(columns)?);
        let nanoseconds = policy.model().batch_nanoseconds(&arms);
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

    /// Add an arm at the end of `arms`: untrained, or with a copy of all that the arm `like` has learnt.
    #[pyo3(signature = (arm, *, like=None))]
    fn add_arm(&self, arm: Any, like: Option<Any>) -> PyResult<()> {
        let State { policy, labels, .. } = &mut *self.state.lock(arm.py())?;
        labels.check_new(arm, "new", || "arm".into())?;
        let like = like.map(|like| labels.number(like, || "like".into())).transpose()?;
        policy.add_arm(like.map(|like| like as usize)).or_raise()?;
        labels.push(arm).inspect_err(|_| drop(policy.remove_arm(policy.model().arms() - 1)))
    }

    /// Remove an arm and its model, in O(K). Feedback for it is refused from then on.
    fn remove_arm(&self, arm: Any) -> PyResult<()> {
        let State { policy, labels, .. } = &mut *self.state.lock(arm.py())?;
        let number = labels.number(arm, || "arm".into())? as usize;
        let rest = labels.without(arm.py(), number)?;
        policy.remove_arm(number).or_raise()?;
        *labels = rest;
        Ok(())
    }

    /// Add features at the end, at their prior. `n` is their number, or a list of their names.
    ///
    /// All that has been learnt is kept, as if it had had those features at 0.
    fn add_features(&self, py: Python, n: Any) -> PyResult<()> {
        let growth = Growth::read(n)?;
        let State { policy, columns, .. } = &mut *self.state.lock(py)?;
        let model = policy.model();
        let nanoseconds =
            4.0 * model.arms() as f64 * model.prior().stored_values(model.tally().count());
        growth.apply((columns, model.dim()), |count| {
            run(py, nanoseconds, |_| policy.add_features(count))
        })
    }

    /// Add what `other` has learnt, as if this policy had seen its data too.
    ///
    /// Both must be of one class, with the same parameters. If both went on from some trained state,
    /// pass that as `base`. A merge that would count any row twice is refused.
    ///
    /// Arms are matched by label. Those that only `other` has are added, unless `base` had them too.
    #[pyo3(signature = (other, *, base=None))]
    fn merge(&self, py: Python, other: Any, base: Option<Any>) -> PyResult<()> {
        let (other, base) = (
            Self::snapshot("other", other)?,
            base.map(|base| Self::snapshot("base", base)).transpose()?,
        );
        let state = &mut *self.state.lock(py)?;
        let names = columns::merged(&state.columns, ("other", &other.columns))?;
        base.iter()
            .try_for_each(|base| columns::merged(&names, ("base", &base.columns)).map(drop))?;
        let (labels, arms) =
            state.labels.merged(py, &other.labels, base.as_ref().map(|base| &base.labels))?;
        let (sources, policy) =
            ((&other.policy, base.as_ref().map(|base| &base.policy)), &mut state.policy);
        let nanoseconds = policy.model().merge_nanoseconds(arms.len());
        match run(py, nanoseconds, |cancel| match policy.merge(sources, &arms, cancel) {
            Err(Error::Arm(arm, fault)) => Ok(Some((arm, fault))),
            outcome => outcome.map(|()| None),
        })? {
            Some((arm, fault)) => {
                return Err(raise(Error::Invalid(format!(
                    "the arm {} {fault}",
                    brief(&labels.label(py, arm))
                ))));
            }
            None => (state.labels, state.columns) = (labels, names),
        }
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

    /// Whether contexts get a constant feature.
    #[getter]
    fn intercept(&self, py: Python) -> PyResult<bool> {
        Ok(self.state.lock(py)?.policy.model().has_intercept())
    }

    fn _copy_from(&self, other: Any) -> PyResult<()> {
        let mut copy = Self::snapshot("other", other)?;
        copy.policy.branch();
        self.state.install(other.py(), copy)
    }

    /// Restart the generator. With None, this policy and each copy of it draw afresh from then on.
    #[pyo3(signature = (seed=None))]
    fn reseed(&self, py: Python, seed: Option<Any>) -> PyResult<()> {
        let seed = seed.map(|seed| scalars::natural("seed", seed)).transpose()?;
        self.state.lock(py)?.policy.reseed(seed);
        Ok(())
    }
}
