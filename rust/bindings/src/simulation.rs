//! The native half of `eluder.simulate`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use eluder_core::model::Footprint;
use eluder_core::simulation::{Environment, Experiment, Labelled, Log, Replays, Shown, Template};
use pyo3::prelude::*;

use crate::arrays::{Array, COLUMN, MATRIX, STACK, integers, output, vector};
use crate::environments::EnvironmentBase;
use crate::errors::OrRaise;
use crate::feature::FeatureBase;
use crate::foreign::{ForeignEnvironment, ForeignTemplate};
use crate::guarded::run_watched;
use crate::index::IndexBase;
use crate::per_arm::ArmBase;
use crate::scalars::Any;

#[derive(FromPyObject)]
pub enum World<'py> {
    Native(Bound<'py, EnvironmentBase>),
    /// `start`, the dimensions of an observation, and the number of choices.
    Foreign(Py<PyAny>, usize, Option<usize>),
}

#[derive(FromPyObject)]
pub enum Entrant<'py> {
    Feature(Bound<'py, FeatureBase>),
    Index(Bound<'py, IndexBase>),
    /// The policy, and the environment's number for each of its arms.
    PerArm(Bound<'py, ArmBase>, Vec<usize>),
    /// A factory, and whether every round shows the same thing.
    Foreign(Py<PyAny>, bool),
}

impl Entrant<'_> {
    fn template(self, py: Python) -> PyResult<Box<dyn Template>> {
        Ok(match self {
            Self::Feature(base) => {
                Box::new(base.get().state.lock(py)?.policy.try_clone().or_raise()?)
            }
            Self::Index(base) => Box::new(base.get().state.lock(py)?.try_clone().or_raise()?),
            Self::PerArm(base, choices) => Box::new(
                Labelled::new(base.get().state.lock(py)?.policy.try_clone().or_raise()?, choices)
                    .or_raise()?,
            ),
            Self::Foreign(factory, fixed) => Box::new(ForeignTemplate { factory, fixed }),
        })
    }
}

/// Returns the regret, plays and seconds of each policy. Calls `tick` with the rounds played.
#[pyfunction]
pub fn simulate<'py>(
    environment: World,
    policies: Vec<Entrant>,
    steps: Vec<u64>,
    runs: (usize, usize),
    seed: u64,
    tick: Any<'_, 'py>,
) -> PyResult<Vec<[Bound<'py, PyAny>; 3]>> {
    let (py, tick) = (tick.py(), tick.as_unbound());
    // Python code stays on the caller's thread, where it sees Ctrl-C and needs no locks.
    let parallel = matches!(environment, World::Native(_))
        && !policies.iter().any(|policy| matches!(policy, Entrant::Foreign(..)));
    let environment: Arc<dyn Environment> = match environment {
        World::Native(base) => base.get().state.lock(py)?.clone(),
        World::Foreign(start, ndim, choices) => {
            Arc::new(ForeignEnvironment { start, ndim: ndim.min(2), choices })
        }
    };
    let templates =
        policies.into_iter().map(|policy| policy.template(py)).collect::<PyResult<Vec<_>>>()?;
    let templates: Vec<_> = templates.iter().map(Box::as_ref).collect();

    let (rounds, runs) = (&AtomicU64::new(0), runs.0..runs.1);
    let experiment =
        Experiment { environment: &*environment, steps: &steps, runs, seed, parallel, rounds };
    let report = |py: Python| tick.call1(py, (rounds.load(Relaxed),)).map(drop);
    let records = run_watched(py, &report, |cancel| experiment.run(&templates, cancel))?;

    let (runs, choices) = (experiment.runs.len(), environment.choices().unwrap_or(0));
    let arrays = records.into_iter().map(|record| {
        let regret = output(py, record.regret, &[runs, steps.len()])?;
        Ok([
            regret,
            output(py, record.plays, &[runs, choices])?,
            output(py, record.seconds, &[runs])?,
        ])
    });
    arrays.collect()
}

/// Returns the weights, base, values and rounds of some replays. Calls `tick` with the rows done.
#[pyfunction]
pub fn replay<'py>(
    policy: Entrant,
    contexts: Any<'_, 'py>,
    log: [Bound<'py, PyAny>; 3],
    runs_and_seed: (usize, u64),
    tick: Any<'_, 'py>,
) -> PyResult<[Bound<'py, PyAny>; 4]> {
    let (py, tick, [choices, rewards, logged]) = (tick.py(), tick.as_unbound(), &log);
    let (mut contexts, columns) = match &policy {
        Entrant::Feature(base) => (
            Some(Array::read("contexts", contexts, &[STACK])?),
            base.get().state.lock(py)?.columns.clone(),
        ),
        Entrant::PerArm(base, _) => (
            Some(Array::read("contexts", contexts, &[MATRIX])?),
            base.get().state.lock(py)?.columns.clone(),
        ),
        _ => (None, None),
    };
    let shown = match &mut contexts {
        Some(stack) if stack.ndim() == 3 => {
            let height = stack.shape()[1];
            Shown::Actions(stack.rows_like(&columns)?, height)
        }
        Some(matrix) => Shown::Contexts(matrix.rows_like(&columns)?),
        None => Shown::Nothing,
    };
    let (rewards, logged) =
        (Array::read("rewards", rewards, &[COLUMN])?, Array::read("logged", logged, &[COLUMN])?);
    let log = Log {
        shown,
        choices: &integers(choices)?,
        rewards: &rewards.doubles()?,
        propensities: &logged.doubles()?,
    };
    let (template, done) = (policy.template(py)?, AtomicU64::new(0));
    let report = |py: Python| tick.call1(py, (done.load(Relaxed),)).map(drop);
    let Replays { weights, base, values, rounds } =
        run_watched(py, &report, |cancel| log.replay(&*template, runs_and_seed, &done, cancel))?;
    Ok([vector(py, weights), vector(py, base), vector(py, values), vector(py, rounds)])
}
