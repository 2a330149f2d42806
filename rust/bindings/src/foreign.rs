//! Policies and environments written in Python, as the run loop sees them.
//!
//! `eluder._simulate` first wraps them, so that every kind has the same few methods here.

use eluder_core::kernel::{Rows, Values};
use eluder_core::policy::Player;
use eluder_core::search::Offer;
use eluder_core::simulation::{Environment, Episode, Outcome, Template, check_choice};
use eluder_core::{Cancel, Result, limits};
use pyo3::intern;
use pyo3::prelude::*;

use crate::arrays::{Array, FEATURES, MATRIX, output};
use crate::errors::bad_type;
use crate::errors::{OrRaise, foreign};
use crate::scalars::{number, size};

fn in_python<T>(job: impl FnOnce(Python) -> PyResult<T>) -> Result<T> {
    Python::attach(job).map_err(foreign)
}

/// A copy of what a round shows.
pub fn to_python<'py>(py: Python<'py>, seen: &Offer) -> PyResult<Bound<'py, PyAny>> {
    match seen {
        Offer::Rows(_) | Offer::Catalogue(_) => {
            let rows = seen.rows();
            output(py, rows.to_vec().or_raise()?, &[rows.len(), rows.dim()])
        }
        Offer::Context(context) => output(py, context.to_vec().or_raise()?, &[context.dim()]),
        Offer::Indices => Ok(py.None().into_bound(py)),
    }
}

/// A function from a seed to a player. With `fixed`, every round of a run shows the same thing.
pub struct ForeignTemplate {
    pub factory: Py<PyAny>,
    pub fixed: bool,
}

struct ForeignPlayer {
    player: Py<PyAny>,
    fixed: bool,
    seen: Option<Py<PyAny>>,
}

impl Template for ForeignTemplate {
    fn start(&self, seed: u64) -> Result<Box<dyn Player + '_>> {
        let player = in_python(|py| self.factory.call1(py, (seed,)))?;
        Ok(Box::new(ForeignPlayer { player, fixed: self.fixed, seen: None }))
    }
}

impl Player for ForeignPlayer {
    fn choose(&mut self, seen: &Offer, _: &Cancel) -> Result<usize> {
        in_python(|py| {
            if self.seen.is_none() || !self.fixed {
                self.seen = Some(to_python(py, seen)?.unbind());
            }
            let choice = self.player.bind(py).call_method1(intern!(py, "choose"), (&self.seen,))?;
            size("the policy's choice", &choice)
        })
    }

    fn observe(&mut self, _: &Offer, choice: usize, reward: f64) -> Result<()> {
        let arguments = (&self.seen, choice, reward);
        in_python(|py| self.player.call_method1(py, intern!(py, "learn"), arguments).map(drop))
    }
}

/// A function from a seed to an episode, whose observations have `ndim` dimensions.
pub struct ForeignEnvironment {
    pub start: Py<PyAny>,
    pub ndim: usize,
    pub choices: Option<usize>,
}

struct ForeignEpisode {
    episode: Py<PyAny>,
    ndim: usize,
    choices: Option<usize>,
    values: Vec<f64>,
    shape: (usize, usize),
}

impl Environment for ForeignEnvironment {
    fn start(&self, seed: u64, _: &Cancel) -> Result<Box<dyn Episode>> {
        let episode = in_python(|py| self.start.call1(py, (seed,)))?;
        let (ndim, choices) = (self.ndim, self.choices);
        Ok(Box::new(ForeignEpisode { episode, ndim, choices, values: Vec::new(), shape: (0, 0) }))
    }

    fn choices(&self) -> Option<usize> {
        self.choices
    }

    fn shape(&self) -> (usize, usize) {
        (self.choices.unwrap_or(0), 0)
    }
}

const OBSERVATION: &str = "the observation";

impl Episode for ForeignEpisode {
    fn advance(&mut self) -> Result<()> {
        in_python(|py| {
            let seen = self.episode.bind(py).call_method0(intern!(py, "observe"))?;
            if self.ndim > 0 {
                let array = Array::read(OBSERVATION, &seen, &[[FEATURES, MATRIX][self.ndim - 1]])?;
                let rows = array.rows();
                rows.check_not_empty().or_raise()?;
                if let (2, Some(choices)) = (self.ndim, self.choices) {
                    limits::length(OBSERVATION, rows.len(), choices).or_raise()?;
                }
                (self.values, self.shape) = (rows.to_vec().or_raise()?, (rows.len(), rows.dim()));
            }
            Ok(())
        })
    }

    fn offer(&self) -> Offer<'_> {
        let (values, (len, dim)) = (Values::Double(&self.values), self.shape);
        match self.ndim {
            0 => Offer::Indices,
            1 => Offer::Context(Rows::vector(OBSERVATION, values)),
            _ => Offer::Rows(Rows::new(OBSERVATION, values, len, dim)),
        }
    }

    fn play(&self, choice: usize) -> Result<Outcome> {
        check_choice(choice, self.choices.unwrap_or(self.shape.0))?;
        let [reward, regret] = in_python(|py| {
            let outcome = self.episode.bind(py).call_method1(intern!(py, "play"), (choice,))?;
            let Ok([reward, regret]) = outcome.extract::<[Bound<PyAny>; 2]>() else {
                return Err(bad_type("the result of play", "(reward, regret)", &outcome));
            };
            Ok([number("reward", &reward)?, number("regret", &regret)?])
        })?;
        Ok(Outcome {
            reward: limits::magnitude("reward", reward)?,
            regret: limits::magnitude("regret", regret)?,
        })
    }
}
