//! A new linear problem for every run.

use super::environment::{Environment, Episode, Outcome};
use super::fixed_sets::{ActionMeans, FixedSets, RewardNoise};
use crate::kernel::{Padded, Rows};
use crate::search::{Catalogue, Offer};
use crate::{Cancel, Generator, Result, limits, random};

/// Actions and theta uniform on spheres, drawn anew for every run.
#[derive(Debug)]
pub struct RandomLinear {
    actions: usize,
    dim: usize,
    theta_norm: f64,
    noise: RewardNoise,
    fresh: bool,
}

impl RandomLinear {
    /// With `fresh`, the actions are drawn anew for every round too.
    pub fn new(
        actions: usize,
        dim: usize,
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
            noise: RewardNoise::gaussian(noise_sd)?,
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
        if self.fresh {
            let (set, noise) = (ActionMeans::default(), self.noise);
            return Ok(Box::new(FreshRun { features, theta, set, noise, variate: 0.0, generator }));
        }
        for part in features.chunks_mut(4096 * self.dim) {
            cancel.check()?;
            fill_sphere(&mut generator, part, self.dim);
        }
        let actions = Catalogue::new(&Rows::doubles("actions", &features, self.dim), cancel)?;
        Ok(FixedSets::single(ActionMeans::linear(actions, &theta)?, self.noise).run(generator))
    }

    fn choices(&self) -> Option<usize> {
        (!self.fresh).then_some(self.actions)
    }

    fn shape(&self) -> (usize, usize) {
        (self.actions, self.dim)
    }
}

/// A run whose actions are drawn again for every round.
struct FreshRun {
    features: Vec<f64>,
    theta: Padded,
    set: ActionMeans,
    noise: RewardNoise,
    variate: f64,
    generator: Generator,
}

impl Episode for FreshRun {
    fn advance(&mut self) -> Result<()> {
        let dim = self.theta.len();
        fill_sphere(&mut self.generator, &mut self.features, dim);
        self.set.set_linear(&Rows::doubles("actions", &self.features, dim), &self.theta);
        self.variate = self.noise.draw(&mut self.generator);
        Ok(())
    }

    fn offer(&self) -> Offer<'_> {
        Offer::Rows(Rows::doubles("actions", &self.features, self.theta.len()))
    }

    fn play(&self, choice: usize) -> Result<Outcome> {
        self.set.outcome(choice, self.noise, self.variate)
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
