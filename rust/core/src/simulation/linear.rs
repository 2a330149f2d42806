//! Rewards that are linear in the action's features, plus Gaussian noise.

use std::sync::Arc;

use super::{Environment, Episode, Observation, Outcome, check_choice};
use crate::cancel::Cancel;
use crate::error::Result;
use crate::kernel::{self, BATCH, Batch, Isa, Padded, Picks, Rows};
use crate::limits;
use crate::random::{self, Generator};
use crate::search::{Actions, Catalogue};

/// The true mean of each action on offer.
#[derive(Clone, Debug, Default)]
struct Truth {
    means: Vec<f64>,
    best: f64,
}

impl Truth {
    fn of(rows: &Rows, theta: &Padded) -> Self {
        let mut truth = Self::default();
        truth.set(rows, theta);
        truth
    }

    fn set(&mut self, rows: &Rows, theta: &Padded) {
        let mut batch = Batch::default();
        self.means.clear();
        for picks in Picks::range(0..rows.len()).chunks(BATCH) {
            kernel::dots(Isa::active(), rows, picks, theta, f64::INFINITY, &mut batch);
            self.means.extend_from_slice(&batch.scores()[..picks.len()]);
        }
        self.best = self.means.iter().copied().fold(f64::MIN, f64::max);
    }
}

enum Offer {
    Fixed(Arc<Catalogue>),
    /// Drawn again for every round, and paid by this theta.
    Fresh(Vec<f64>, Padded),
}

struct Run {
    offer: Offer,
    truth: Arc<Truth>,
    noise_sd: f64,
    noise: f64,
    generator: Generator,
}

impl Episode for Run {
    #[inline(always)]
    fn advance(&mut self) -> Result<()> {
        if let Offer::Fresh(features, theta) = &mut self.offer {
            fill_sphere(&mut self.generator, features, theta.len());
            Arc::make_mut(&mut self.truth)
                .set(&Rows::doubles("actions", features, theta.len()), theta);
        }
        self.noise = self.noise_sd * random::normal(&mut self.generator);
        Ok(())
    }

    #[inline(always)]
    fn observation(&self) -> Observation<'_> {
        Observation::Actions(match &self.offer {
            Offer::Fixed(catalogue) => Actions::Prepared(catalogue),
            Offer::Fresh(features, theta) => {
                Actions::Fresh(Rows::doubles("actions", features, theta.len()))
            }
        })
    }

    #[inline(always)]
    fn play(&self, choice: usize) -> Result<Outcome> {
        let mean = self.truth.means[check_choice(choice, self.truth.means.len())?];
        Ok(Outcome { reward: mean + self.noise, regret: self.truth.best - mean })
    }
}

/// Given actions and a given theta.
#[derive(Debug)]
pub struct Linear {
    actions: Arc<Catalogue>,
    truth: Arc<Truth>,
    noise_sd: f64,
}

impl Linear {
    /// Shares the actions.
    pub fn new(actions: Arc<Catalogue>, theta: &[f64], noise_sd: f64) -> Result<Self> {
        limits::length("theta", theta.len(), actions.rows().dim())?;
        limits::each("theta", theta, limits::magnitude)?;
        let truth = Arc::new(Truth::of(&actions.rows(), &Padded::from_slice(theta)));
        Ok(Self { actions, truth, noise_sd: limits::non_negative("noise_sd", noise_sd)? })
    }
}

impl Environment for Linear {
    fn start(&self, seed: u64, _: &Cancel) -> Result<Box<dyn Episode>> {
        let (offer, truth) = (Offer::Fixed(self.actions.clone()), self.truth.clone());
        Ok(Box::new(Run {
            offer,
            truth,
            noise_sd: self.noise_sd,
            noise: 0.0,
            generator: random::seeded(seed),
        }))
    }

    fn choices(&self) -> Option<usize> {
        Some(self.actions.rows().len())
    }

    fn shape(&self) -> (usize, usize) {
        (self.actions.rows().len(), self.actions.rows().dim())
    }
}

/// Actions and theta uniform on spheres, drawn anew for every run.
#[derive(Debug)]
pub struct RandomLinear {
    actions: usize,
    dim: usize,
    theta_norm: f64,
    noise_sd: f64,
    fresh: bool,
}

impl RandomLinear {
    /// With `fresh`, the actions are drawn anew for every round too.
    pub fn new(
        (actions, dim): (usize, usize),
        theta_norm: f64,
        noise_sd: f64,
        fresh: bool,
    ) -> Result<Self> {
        let dim = limits::count("dim", dim, limits::MAX_DIM)?;
        Ok(Self {
            actions: limits::count(
                "n_actions",
                actions,
                (limits::MAX_VALUES / dim).min(limits::MAX_ROWS),
            )?,
            dim,
            theta_norm: limits::non_negative("theta_norm", theta_norm)?,
            noise_sd: limits::non_negative("noise_sd", noise_sd)?,
            fresh,
        })
    }
}

impl Environment for RandomLinear {
    fn start(&self, seed: u64, cancel: &Cancel) -> Result<Box<dyn Episode>> {
        let (mut generator, mut theta) = (random::seeded(seed), Padded::zeros(self.dim));
        fill_sphere(&mut generator, &mut theta, self.dim);
        theta.iter_mut().for_each(|value| *value *= self.theta_norm);
        let mut features = limits::zeros("the actions", &[self.actions, self.dim])?;
        let (offer, truth) = if self.fresh {
            (Offer::Fresh(features, theta), Arc::default())
        } else {
            for part in features.chunks_mut(4096 * self.dim) {
                cancel.check()?;
                fill_sphere(&mut generator, part, self.dim);
            }
            let rows = Rows::doubles("actions", &features, self.dim);
            (Offer::Fixed(Catalogue::new(&rows, cancel)?), Arc::new(Truth::of(&rows, &theta)))
        };
        Ok(Box::new(Run { offer, truth, noise_sd: self.noise_sd, noise: 0.0, generator }))
    }

    fn choices(&self) -> Option<usize> {
        (!self.fresh).then_some(self.actions)
    }

    fn shape(&self) -> (usize, usize) {
        (self.actions, self.dim)
    }
}

/// Fills rows of `dim` values with points uniform on the unit sphere.
fn fill_sphere(generator: &mut Generator, values: &mut [f64], dim: usize) {
    for row in values.chunks_mut(dim) {
        random::fill_normal(generator, row);
        let scale = row.iter().map(|x| x * x).sum::<f64>().max(f64::MIN_POSITIVE).sqrt().recip();
        row.iter_mut().for_each(|x| *x *= scale);
    }
}
