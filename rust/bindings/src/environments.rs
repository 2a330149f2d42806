//! The built-in environments.

use std::sync::Arc;

use eluder_core::kernel::Rows;
use eluder_core::policy::is_bernoulli;
use eluder_core::random;
use eluder_core::simulation::{
    ActionMeans, Classification, Environment, Episode, FixedSets, RandomLinear, RewardNoise,
};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::action_set::prepare;
use crate::arrays::{Array, COLUMN, FEATURES, MATRIX, TABLE, chances, output};
use crate::columns::{Columns, Names, names};
use crate::errors::{OrRaise, bad_value};
use crate::foreign::to_python;
use crate::guarded::{Guarded, Inherited, run};
use crate::scalars::{self, Any, number, size};

/// An environment that runs in Rust.
#[pyclass(module = "eluder._native", frozen, subclass)]
#[derive(Default)]
pub struct EnvironmentBase {
    pub state: Guarded<Arc<dyn Environment>>,
}

impl Inherited for Arc<dyn Environment> {}

impl Inherited for (Box<dyn Episode>, bool) {}

impl EnvironmentBase {
    fn install(
        &self,
        py: Python,
        built: eluder_core::Result<impl Environment + 'static>,
    ) -> PyResult<()> {
        self.state.install(py, Arc::new(built.or_raise()?))
    }
}

#[pymethods]
impl EnvironmentBase {
    #[new]
    #[pyo3(signature = (*_args, **_kwargs))]
    fn new(_args: &Bound<PyTuple>, _kwargs: Option<&Bound<PyDict>>) -> Self {
        Self::default()
    }

    fn _contexts<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let environment = self.state.lock(py)?.clone();
        let copy = |rows: Rows| output(py, rows.to_vec().or_raise()?, &[rows.len(), rows.dim()]);
        environment.contexts().map(copy).transpose()
    }

    fn _start(&self, seed: Any) -> PyResult<EpisodeBase> {
        let py = seed.py();
        let seed = scalars::seed(seed)?.unwrap_or_else(random::fresh_seed);
        let started = EpisodeBase::default();
        let environment = self.state.lock(py)?.clone();
        let (rows, dim) = environment.shape();
        let episode =
            run(py, 10.0 * (rows * dim) as f64, |cancel| environment.start(seed, cancel))?;
        started.state.install(py, (episode, false))?;
        Ok(started)
    }
}

/// One run of a built-in environment, stepped from Python.
#[pyclass(module = "eluder._native", frozen)]
#[derive(Default)]
pub struct EpisodeBase {
    /// The episode, and whether its first round has begun.
    state: Guarded<(Box<dyn Episode>, bool)>,
}

#[pymethods]
impl EpisodeBase {
    /// Move to the next round and return what it shows.
    fn observe<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let (episode, begun) = &mut *self.state.lock(py)?;
        episode.advance().or_raise()?;
        *begun = true;
        to_python(py, &episode.offer())
    }

    /// Return the reward and the regret of a choice in this round.
    fn play(&self, choice: Any) -> PyResult<(f64, f64)> {
        let (py, choice) = (choice.py(), size("choice", choice)?);
        let (episode, true) = &*self.state.lock(py)? else {
            return Err(PyRuntimeError::new_err("observe must be called before play"));
        };
        episode.play(choice).map(|outcome| (outcome.reward, outcome.regret)).or_raise()
    }
}

#[pyfunction]
pub fn init_linear(
    environment: &EnvironmentBase,
    actions: Any,
    theta: Any,
    noise_sd: Any,
) -> PyResult<()> {
    let py = actions.py();
    let noise = RewardNoise::gaussian(number("noise_sd", noise_sd)?).or_raise()?;
    environment.install(py, Ok(FixedSets::single(linear_set("actions", actions, theta)?.0, noise)))
}

fn linear_set(
    name: &'static str,
    actions: Any,
    theta: Any,
) -> PyResult<(ActionMeans, usize, Columns)> {
    let mut theta = Array::read("theta", theta, &[FEATURES])?;
    let (actions, columns) = prepare(name, actions)?;
    theta.rows_like(&columns)?;
    let dim = actions.rows().dim();
    Ok((ActionMeans::linear(actions, &theta.doubles()?).or_raise()?, dim, columns))
}

/// Returns the number of features and their names.
#[pyfunction]
pub fn init_contextual<'py>(
    environment: &EnvironmentBase,
    action_sets: Vec<Bound<'py, PyAny>>,
    theta: Any<'_, 'py>,
    noise_sd: Any,
    probabilities: Option<Any>,
) -> PyResult<(usize, Names<'py>)> {
    let py = theta.py();
    let noise = RewardNoise::gaussian(number("noise_sd", noise_sd)?).or_raise()?;
    let (mut sets, mut dim, mut known) = (Vec::new(), 0, None);
    for actions in &action_sets {
        let (set, width, columns) = linear_set("one of action_sets", actions, theta)?;
        if !sets.is_empty() && columns != known {
            let requirement = "a frame with the first one's columns, in order";
            return Err(bad_value("each of action_sets", requirement, actions));
        }
        (dim, known) = (width, columns);
        sets.push(set);
    }
    let probabilities = chances("probabilities", probabilities)?;
    environment.install(py, FixedSets::each_round(sets, probabilities.as_deref(), noise))?;
    Ok((dim, names(py, &known)?))
}

/// Returns the number of actions.
#[pyfunction]
pub fn init_bernoulli(
    environment: &EnvironmentBase,
    means: Any,
    actions: Option<Any>,
) -> PyResult<usize> {
    let (py, means) = (means.py(), Array::read("means", means, &[COLUMN])?);
    let actions = actions.map(|actions| prepare("actions", actions)).transpose()?;
    let set = ActionMeans::chances(&means.doubles()?, actions.map(|(catalogue, _)| catalogue));
    environment.install(py, set.map(|set| FixedSets::single(set, RewardNoise::Bernoulli)))?;
    Ok(means.rows().dim())
}

#[pyfunction]
pub fn init_random_linear(
    environment: &EnvironmentBase,
    n_actions: Any,
    dim: Any,
    theta_norm: Any,
    noise_sd: Any,
    fresh: bool,
) -> PyResult<()> {
    let py = dim.py();
    let n_actions = size("n_actions", n_actions)?;
    let dim = size("dim", dim)?;
    let (theta_norm, noise_sd) = (number("theta_norm", theta_norm)?, number("noise_sd", noise_sd)?);
    environment.install(py, RandomLinear::new(n_actions, dim, theta_norm, noise_sd, fresh))
}

/// Returns the number of features and their names.
#[pyfunction]
pub fn init_classification<'py>(
    environment: &EnvironmentBase,
    features: Any<'_, 'py>,
    labels: Vec<u32>,
) -> PyResult<(usize, Names<'py>)> {
    let (py, features) = (features.py(), Array::read("features", features, &[MATRIX])?);
    environment.install(py, Classification::new(features.rows(), labels))?;
    Ok((features.rows().dim(), names(py, features.columns())?))
}

#[pyfunction]
pub fn init_generalized_linear(
    environment: &EnvironmentBase,
    actions: Any,
    theta: Any,
    family: Any,
) -> PyResult<()> {
    let linked = linear_set("actions", actions, theta)?.0.linked(scalars::family(family)?);
    environment.install(actions.py(), linked.map(|(set, noise)| FixedSets::single(set, noise)))
}

/// Returns the number of functions and of actions.
#[pyfunction]
pub fn init_finite(
    environment: &EnvironmentBase,
    table: Any,
    noise_sd: Any,
    prior: Option<Any>,
    family: Any,
) -> PyResult<(usize, usize)> {
    let py = table.py();
    let table = Array::read("table", table, &[TABLE])?;
    let prior = chances("prior", prior)?;
    let rows = table.rows();
    let mut noise = RewardNoise::gaussian(number("noise_sd", noise_sd)?).or_raise()?;
    if is_bernoulli(&rows, &scalars::text("family", family)?).or_raise()? {
        noise = RewardNoise::Bernoulli;
    }
    environment.install(py, FixedSets::each_run(&rows, prior.as_deref(), noise))?;
    Ok((rows.len(), rows.dim()))
}
