//! The methods that every feature policy inherits.

use eluder_core::model::{Footprint, Observations, Quantity, update_nanoseconds};
use eluder_core::policy::FeaturePolicy;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::action_set::Offer;
use crate::arrays::{Array, FEATURES, Feedback, STACK, output, vector};
use crate::available::Allowed;
use crate::columns::{self, Columns, Growth, Names, adopt, names};
use crate::errors::{OrRaise, bad_type};
use crate::guarded::{Guarded, Inherited, run};
use crate::logging;
use crate::scalars::{self, Any};

pub struct State {
    pub policy: FeaturePolicy,
    pub columns: Columns,
}

impl Inherited for State {
    fn after_fork(&mut self) {
        self.policy.branch();
    }
}

/// A policy whose actions are rows of features.
#[pyclass(module = "eluder._native", frozen, subclass)]
#[derive(Default)]
pub struct FeatureBase {
    pub state: Guarded<State>,
}

impl FeatureBase {
    /// A copy of another policy's state, so that no two locks are ever held at once.
    fn snapshot(name: &str, policy: Any) -> PyResult<State> {
        let base = policy
            .cast::<Self>()
            .map_err(|_| bad_type(name, "a policy of the same class", policy))?;
        let State { policy, columns } = &*base.get().state.lock(policy.py())?;
        Ok(State { policy: policy.try_clone().or_raise()?, columns: columns.clone() })
    }

    fn evaluate<'py>(
        &self,
        actions: Any<'_, 'py>,
        quantity: Quantity,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, mut actions) = (actions.py(), Offer::read("actions", actions)?);
        let State { policy, columns } = &*self.state.lock(py)?;
        let rows = actions.actions_like(columns)?.rows();
        let nanoseconds = policy.nanoseconds(rows.len());
        let values =
            run(py, nanoseconds, |cancel| policy.model().evaluate(&rows, quantity, cancel))?;
        output(py, values, &[rows.len()])
    }

    fn best_of_each(
        &self,
        action_sets: Any,
        available: Option<Any>,
        k: usize,
    ) -> PyResult<Vec<i64>> {
        let (py, mut sets) = (action_sets.py(), Array::read("action_sets", action_sets, &[STACK])?);
        let ([decisions, len, _], allowed) =
            (sets.shape(), Allowed::read_each(available, action_sets)?);
        let available = allowed.among_each(decisions, len)?;
        let State { policy, columns } = &mut *self.state.lock(py)?;
        let (rows, nanoseconds) =
            (sets.rows_like(columns)?, policy.nanoseconds(len) * decisions as f64);
        run(py, nanoseconds, |cancel| {
            policy.top_k_batch((rows, decisions, len), (&available, k), cancel)
        })
    }
}

#[pymethods]
impl FeatureBase {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> Self {
        Self::default()
    }

    /// Return the row of `actions` to play.
    ///
    /// `actions` is a (K, d) array or an `ActionSet`. `available` is a mask of K bools, or distinct
    /// row numbers. Exact ties go to the lowest row.
    #[pyo3(signature = (actions, *, available=None))]
    fn select(&self, py: Python, actions: Any, available: Option<Any>) -> PyResult<usize> {
        let (mut actions, allowed) =
            (Offer::read("actions", actions)?, Allowed::read(available, actions)?);
        let State { policy, columns } = &mut *self.state.lock(py)?;
        let offered = actions.actions_like(columns)?;
        let available = allowed.among(offered.rows().len())?;
        let nanoseconds = policy.decision_nanoseconds(offered);
        let row = run(py, nanoseconds, |cancel| policy.select(&offered, &available, cancel))?;
        actions.lend_columns(columns);
        Ok(row)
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
        &self,
        actions: Any<'_, 'py>,
        available: Option<Any>,
        explore: Option<Any>,
        samples: Option<Any>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, logging) = (actions.py(), logging::read(explore, samples)?);
        let (mut actions, allowed) =
            (Offer::read("actions", actions)?, Allowed::read(available, actions)?);
        let State { policy, columns } = &mut *self.state.lock(py)?;
        let offered = actions.actions_like(columns)?;
        let (offer, nanoseconds) = (
            (&offered, &allowed.among(offered.rows().len())?),
            policy.logging_nanoseconds(offered, logging),
        );
        let decision = run(py, nanoseconds, |cancel| policy.decide(offer, logging, cancel))?;
        actions.lend_columns(columns);
        logging::decision(py, decision.choice, decision.probability)
    }

    /// Return the chance that each row has in the next `decide` with these arguments. It changes nothing.
    #[pyo3(
        signature = (actions, *, available=None, explore=None, samples=None),
        text_signature = "($self, actions, *, available=None, explore=0.0, samples=1000)"
    )]
    fn probabilities<'py>(
        &self,
        actions: Any<'_, 'py>,
        available: Option<Any>,
        explore: Option<Any>,
        samples: Option<Any>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, logging) = (actions.py(), logging::read(explore, samples)?);
        let (mut actions, allowed) =
            (Offer::read("actions", actions)?, Allowed::read(available, actions)?);
        let State { policy, columns } = &mut *self.state.lock(py)?;
        let offered = actions.actions_like(columns)?;
        let (offer, nanoseconds) = (
            (&offered, &allowed.among(offered.rows().len())?),
            policy.logging_nanoseconds(offered, logging),
        );
        Ok(vector(py, run(py, nanoseconds, |cancel| policy.probabilities(offer, logging, cancel))?))
    }

    /// Return the `k` rows that one decision ranks highest, best first.
    #[pyo3(signature = (actions, k, *, available=None))]
    fn top_k<'py>(
        &self,
        actions: Any<'_, 'py>,
        k: Any,
        available: Option<Any>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, k) = (actions.py(), scalars::size("k", k)?);
        let (mut actions, allowed) =
            (Offer::read("actions", actions)?, Allowed::read(available, actions)?);
        let State { policy, columns } = &mut *self.state.lock(py)?;
        let offered = actions.actions_like(columns)?;
        let query = (&offered, &allowed.among(offered.rows().len())?, k);
        let nanoseconds = policy.decision_nanoseconds(offered) + policy.nanoseconds(k);
        let best = run(py, nanoseconds, |cancel| policy.top_k(query, cancel))?;
        actions.lend_columns(columns);
        output(py, best, &[k])
    }

    /// Return a row for each of N sets of actions, given with shape (N, K, d).
    ///
    /// Each decision has its own randomness. `available` is as in `select`, or has a mask or a
    /// list of rows for each decision.
    #[pyo3(signature = (action_sets, *, available=None))]
    fn select_batch<'py>(
        &self,
        action_sets: Any<'_, 'py>,
        available: Option<Any>,
    ) -> PyResult<Bound<'py, PyAny>> {
        Ok(vector(action_sets.py(), self.best_of_each(action_sets, available, 1)?))
    }

    /// Return the best `k` rows of each of N sets of actions, with shape (N, k).
    #[pyo3(signature = (action_sets, k, *, available=None))]
    fn top_k_batch<'py>(
        &self,
        action_sets: Any<'_, 'py>,
        k: Any,
        available: Option<Any>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let k = scalars::size("k", k)?;
        let chosen = self.best_of_each(action_sets, available, k)?;
        let shape = [chosen.len() / k, k];
        output(action_sets.py(), chosen, &shape)
    }

    /// Learn that the action with these features paid `reward`, in O(d²).
    ///
    /// Feedback may come at any time and in any order. An observation of weight w counts as one
    /// with 1/w of the noise variance; a weight of 0 is skipped.
    #[pyo3(signature = (action, reward, *, weight=None), text_signature = "($self, action, reward, *, weight=1.0)")]
    fn update(&self, py: Python, action: Any, reward: Any, weight: Option<Any>) -> PyResult<()> {
        let mut action = Array::read("action", action, &[FEATURES])?;
        let (reward, weight) = (scalars::number("reward", reward)?, scalars::weight(weight)?);
        let State { policy, columns } = &mut *self.state.lock(py)?;
        let (row, pause) = (action.rows_like(columns)?, policy.model().pause_nanoseconds());
        run(py, pause, |_| policy.update((&row, 0), reward, weight))?;
        adopt(columns, action.columns());
        Ok(())
    }

    /// Learn N observations as if one by one, at matrix-product speed. On an error, learn none.
    #[pyo3(signature = (actions, rewards, *, weights=None))]
    fn update_batch<'py>(
        &self,
        actions: Any<'_, 'py>,
        rewards: Any<'_, 'py>,
        weights: Option<Any<'_, 'py>>,
    ) -> PyResult<()> {
        let (given, py, mut actions) = (actions, actions.py(), Offer::read("actions", actions)?);
        let Feedback { rewards, weights } = Feedback::read(rewards, weights, given)?;
        let State { policy, columns } = &mut *self.state.lock(py)?;
        let rows = actions.actions_like(columns)?.rows();
        let pauses = policy.model().pause_nanoseconds() * rows.len() as f64;
        run(py, 4.0 * policy.nanoseconds(rows.len()) + pauses, |cancel| {
            policy.update_batch(Observations::new(rows, &rewards, weights.as_deref())?, cancel)
        })?;
        adopt(columns, actions.columns());
        Ok(())
    }

    /// Add features at the end, at their prior. `n` is their number, or a list of their names.
    ///
    /// All that has been learnt is kept, as if it had had those features at 0.
    fn add_features(&self, py: Python, n: Any) -> PyResult<()> {
        let growth = Growth::read(n)?;
        let State { policy, columns } = &mut *self.state.lock(py)?;
        let nanoseconds = 4.0 * policy.model().prior().stored_values(policy.count());
        growth.apply((columns, policy.model().dim()), |count| {
            run(py, nanoseconds, |_| policy.add_features(count))
        })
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
        let State { policy, columns } = &mut *self.state.lock(py)?;
        let names = columns::merged(columns, ("other", &other.columns))?;
        base.iter()
            .try_for_each(|base| columns::merged(&names, ("base", &base.columns)).map(drop))?;
        let (base, dim) = (base.as_ref().map(|base| &base.policy), policy.model().dim());
        run(py, 3.0 * dim as f64 * update_nanoseconds(dim), |cancel| {
            policy.merge(&other.policy, base, cancel)
        })?;
        *columns = names;
        Ok(())
    }

    /// Return the estimated mean reward of each row, with no bonus and no noise.
    fn predict<'py>(&self, actions: Any<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
        self.evaluate(actions, Quantity::Mean)
    }

    /// Return sqrt(xᵀV⁻¹x) for each row x: its uncertainty, in units of the noise level.
    fn width<'py>(&self, actions: Any<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
        self.evaluate(actions, Quantity::Width)
    }

    /// Return what one decision would rank each row by, bonus or noise included.
    fn scores<'py>(&self, actions: Any<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
        let (py, mut actions) = (actions.py(), Offer::read("actions", actions)?);
        let State { policy, columns } = &mut *self.state.lock(py)?;
        let rows = actions.actions_like(columns)?.rows();
        let scores =
            run(py, policy.nanoseconds(rows.len()), |cancel| policy.scores(&rows, cancel))?;
        output(py, scores, &[rows.len()])
    }

    /// Return `n` draws of theta, with shape (n, d). Only Thompson sampling has them.
    fn sample<'py>(&self, n: Any<'_, 'py>) -> PyResult<Bound<'py, PyAny>> {
        let (py, n) = (n.py(), scalars::size("n", n)?);
        let policy = &mut self.state.lock(py)?.policy;
        let draws = run(py, 10.0 * policy.nanoseconds(n), |cancel| policy.sample(n, cancel))?;
        output(py, draws, &[n, policy.model().dim()])
    }

    /// A copy of the estimated coefficients.
    #[getter]
    fn theta<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let theta = self.state.lock(py)?.policy.model().theta();
        output(py, theta.to_vec(), &[theta.len()])
    }

    /// The number of observations seen, whatever their weights.
    #[getter]
    fn count(&self, py: Python) -> PyResult<u64> {
        Ok(self.state.lock(py)?.policy.count())
    }

    /// The number of features.
    #[getter]
    fn dim(&self, py: Python) -> PyResult<usize> {
        Ok(self.state.lock(py)?.policy.model().dim())
    }

    /// The names of the features, once the policy has learnt from named columns.
    #[getter]
    fn columns<'py>(&self, py: Python<'py>) -> PyResult<Names<'py>> {
        names(py, &self.state.lock(py)?.columns)
    }

    #[getter]
    fn _cache_bytes(&self, py: Python) -> PyResult<usize> {
        Ok(self.state.lock(py)?.policy.cache_bytes())
    }

    fn _trade_off<'py>(
        &self,
        actions: Any<'_, 'py>,
        available: Option<Any>,
    ) -> PyResult<(usize, usize, f64, f64, Bound<'py, PyAny>)> {
        let (py, mut actions, allowed) =
            (actions.py(), Offer::read("actions", actions)?, Allowed::read(available, actions)?);
        let State { policy, columns } = &mut *self.state.lock(py)?;
        let rows = actions.actions_like(columns)?.rows();
        let (available, nanoseconds) =
            (allowed.among(rows.len())?, 4.0 * policy.nanoseconds(rows.len()));
        let (mix, information) =
            run(py, nanoseconds, |cancel| policy.trade_off(&rows, &available, cancel))?;
        Ok((
            mix.leader,
            mix.alternative,
            mix.probability,
            mix.regret,
            output(py, information, &[rows.len()])?,
        ))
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
