//! Rewards that are linear in the action's features, plus Gaussian noise.

use std::sync::Arc;

use super::{Environment, Episode, Observation, Outcome, check_choice};
use crate::error::Result;
use crate::kernel::{self, BATCH, Batch, Isa, Padded, Picks, Rows};
use crate::limits;
use crate::random::{self, Generator};
use crate::search::Actions;

/// A set of actions with their true means.
#[derive(Clone, Debug)]
struct Instance {
    features: Vec<f64>,
    theta: Padded,
    means: Vec<f64>,
    best: f64,
}

impl Instance {
    fn new(features: Vec<f64>, theta: Padded) -> Self {
        let mut instance =
            Self { means: vec![0.0; features.len() / theta.len()], features, theta, best: 0.0 };
        instance.evaluate();
        instance
    }

    fn evaluate(&mut self) {
        let (rows, mut batch) =
            (Rows::doubles("actions", &self.features, self.theta.len()), Batch::default());
        for (picks, out) in
            Picks::range(0..rows.len()).chunks(BATCH).zip(self.means.chunks_mut(BATCH))
        {
            kernel::dots(Isa::active(), &rows, picks, &self.theta, f64::INFINITY, &mut batch);
            out.copy_from_slice(&batch.scores()[..out.len()]);
        }
        self.best = self.means.iter().copied().fold(f64::MIN, f64::max);
    }
}

struct Run {
    instance: Arc<Instance>,
    /// Whether the actions are drawn again every round.
    fresh: bool,
    noise_sd: f64,
    noise: f64,
    generator: Generator,
}

impl Episode for Run {
    fn advance(&mut self) -> Result<()> {
        if self.fresh {
            let instance = Arc::make_mut(&mut self.instance);
            fill_sphere(&mut self.generator, &mut instance.features, instance.theta.len());
            instance.evaluate();
        }
        self.noise = self.noise_sd * random::normal(&mut self.generator);
        Ok(())
    }

    fn observation(&self) -> Observation<'_> {
        let Instance { features, theta, means, .. } = &*self.instance;
        let rows = Rows::new("actions", kernel::Values::Double(features), means.len(), theta.len());
        Observation::Actions(Actions::Fresh(rows))
    }

    fn play(&self, choice: usize) -> Result<Outcome> {
        let mean = self.instance.means[check_choice(choice, self.instance.means.len())?];
        Ok(Outcome { reward: mean + self.noise, regret: self.instance.best - mean })
    }
}

/// Given actions and a given theta.
#[derive(Debug)]
pub struct Linear {
    instance: Arc<Instance>,
    noise_sd: f64,
}

impl Linear {
    /// Copies the actions.
    pub fn new(actions: Rows, theta: &[f64], noise_sd: f64) -> Result<Self> {
        let dim = limits::count("the length of theta", theta.len(), limits::MAX_DIM)?;
        limits::each("theta", theta, limits::magnitude)?;
        actions.check_dim(dim)?;
        actions.check_not_empty()?;
        let noise_sd = limits::non_negative("noise_sd", noise_sd)?;
        Ok(Self {
            instance: Arc::new(Instance::new(actions.to_vec()?, Padded::from_slice(theta))),
            noise_sd,
        })
    }
}

impl Environment for Linear {
    fn start(&self, seed: u64) -> Result<Box<dyn Episode>> {
        let (instance, generator) = (self.instance.clone(), random::seeded(seed));
        Ok(Box::new(Run { instance, fresh: false, noise_sd: self.noise_sd, noise: 0.0, generator }))
    }

    fn choices(&self) -> Option<usize> {
        Some(self.instance.means.len())
    }

    fn shape(&self) -> (usize, usize) {
        (self.instance.means.len(), self.instance.theta.len())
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
    fn start(&self, seed: u64) -> Result<Box<dyn Episode>> {
        let (mut generator, mut theta) = (random::seeded(seed), Padded::zeros(self.dim));
        fill_sphere(&mut generator, &mut theta, self.dim);
        theta.iter_mut().for_each(|value| *value *= self.theta_norm);
        let mut features = limits::zeros("the actions", &[self.actions, self.dim])?;
        fill_sphere(&mut generator, &mut features, self.dim);
        let instance = Arc::new(Instance::new(features, theta));
        Ok(Box::new(Run {
            instance,
            fresh: self.fresh,
            noise_sd: self.noise_sd,
            noise: 0.0,
            generator,
        }))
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
