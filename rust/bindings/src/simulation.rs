//! The native half of `eluder.simulate`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use eluder_core::simulation::{Environment, Experiment, Log, Relabelled, Replays, Template};
use pyo3::prelude::*;

use crate::arrays::{Array, COLUMN, integers, output, vector};
use crate::environments::EnvironmentBase;
use crate::errors::OrRaise;
use crate::feature::FeatureBase;
use crate::foreign::{ForeignEnvironment, ForeignTemplate};
use crate::guarded::run_watched;
use crate::policy::PolicyBase;
use crate::scalars::Any;
use crate::shown::Shown;

#[derive(FromPyObject)]
pub enum AnyEnvironment<'py> {
    Native(Bound<'py, EnvironmentBase>),
    /// `start`, the dimensions of an observation, and the number of choices.
    Foreign(Py<PyAny>, usize, Option<usize>),
}

#[derive(FromPyObject)]
pub enum Participant<'py> {
    Native(Bound<'py, PolicyBase>),
    /// The policy, and the environment's number for each of its arms.
    PerArm(Bound<'py, PolicyBase>, Vec<usize>),
    /// A factory, and whether every round shows the same thing.
    Foreign(Py<PyAny>, bool),
}

impl Participant<'_> {
    fn template(&self, py: Python) -> PyResult<Box<dyn Template>> {
        let snapshot = |policy| PolicyBase::lock(policy)?.policy.snapshot().or_raise();
        Ok(match self {
            Self::Native(policy) => Box::new(snapshot(policy)?),
            Self::PerArm(policy, choices) => {
                Box::new(Relabelled::new(snapshot(policy)?, choices.clone()).or_raise()?)
            }
            Self::Foreign(factory, fixed) => {
                Box::new(ForeignTemplate { factory: factory.clone_ref(py), fixed: *fixed })
            }
        })
    }
}

/// Returns the regret, plays and seconds of each policy. Calls `tick` with the rounds played.
#[pyfunction]
pub fn simulate<'py>(
    environment: AnyEnvironment,
    policies: Vec<Participant>,
    steps: Vec<u64>,
    runs: (usize, usize),
    seed: u64,
    tick: Any<'_, 'py>,
) -> PyResult<Vec<[Bound<'py, PyAny>; 3]>> {
    let (py, tick) = (tick.py(), tick.as_unbound());
    // Python code stays on the caller's thread, where it sees Ctrl-C and needs no locks.
    let parallel = matches!(environment, AnyEnvironment::Native(_))
        && !policies.iter().any(|policy| matches!(policy, Participant::Foreign(..)));
    let environment: Arc<dyn Environment> = match environment {
        AnyEnvironment::Native(base) => base.get().state.lock(py)?.clone(),
        AnyEnvironment::Foreign(start, ndim, choices) => {
            Arc::new(ForeignEnvironment { start, ndim: ndim.min(2), choices })
        }
    };
    let templates =
        policies.iter().map(|policy| policy.template(py)).collect::<PyResult<Vec<_>>>()?;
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
    policy: Participant,
    contexts: Any<'_, 'py>,
    log: [Bound<'py, PyAny>; 3],
    runs: usize,
    seed: u64,
    tick: Any<'_, 'py>,
) -> PyResult<[Bound<'py, PyAny>; 4]> {
    let (py, tick, [choices, rewards, logged]) = (tick.py(), tick.as_unbound(), &log);
    let (mut shown, columns) = match &policy {
        Participant::Native(policy) if policy.is_instance_of::<FeatureBase>() => {
            (Shown::action_sets("contexts", contexts)?, PolicyBase::lock(policy)?.columns.clone())
        }
        Participant::PerArm(policy, _) => {
            (Shown::contexts(contexts)?, PolicyBase::lock(policy)?.columns.clone())
        }
        _ => (Shown::Nothing, None),
    };
    let choices = &integers(choices)?;
    let rewards = Array::read("rewards", rewards, &[COLUMN])?;
    let logged = Array::read("logged", logged, &[COLUMN])?;
    let log = Log {
        offers: shown.offers(&columns, choices.len())?,
        choices,
        rewards: &rewards.doubles()?,
        propensities: &logged.doubles()?,
    };
    let (template, done) = (policy.template(py)?, AtomicU64::new(0));
    let report = |py: Python| tick.call1(py, (done.load(Relaxed),)).map(drop);
    let Replays { weights, base, values, rounds } =
        run_watched(py, &report, |cancel| log.replay(&*template, runs, seed, &done, cancel))?;
    Ok([vector(py, weights), vector(py, base), vector(py, values), vector(py, rounds)])
}
