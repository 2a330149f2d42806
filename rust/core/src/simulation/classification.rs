//! Labelled data as a per-arm bandit: the arms are the labels, and the right one pays 1.

use std::sync::Arc;

use rand::seq::SliceRandom;

use super::environment::{Environment, Episode, Outcome, check_choice};
use crate::kernel::{Rows, Values};
use crate::search::Offer;
use crate::{Cancel, Generator, Result, limits, random};

/// Rows in a new random order for every run, and for every pass within a run.
#[derive(Clone, Debug)]
pub struct Classification {
    features: Arc<Vec<f64>>,
    dim: usize,
    labels: Arc<Vec<u32>>,
    arms: usize,
}

impl Classification {
    /// Copies the features. Labels are numbered from 0.
    pub fn new(features: Rows, labels: Vec<u32>) -> Result<Self> {
        features.check_not_empty()?;
        let dim =
            limits::count("the number of columns in features", features.dim(), limits::MAX_DIM)?;
        limits::length("labels", labels.len(), features.len())?;
        let arms = labels.iter().max().map_or(0, |&last| last as usize + 1);
        limits::count("the number of distinct labels", arms, limits::MAX_ARMS)?;
        Ok(Self { features: Arc::new(features.to_vec()?), dim, labels: Arc::new(labels), arms })
    }
}

impl Environment for Classification {
    fn start(&self, seed: u64, _: &Cancel) -> Result<Box<dyn Episode>> {
        let order = (0..self.labels.len() as u32).collect();
        Ok(Box::new(Run { data: self.clone(), order, left: 0, generator: random::seeded(seed) }))
    }

    fn choices(&self) -> Option<usize> {
        Some(self.arms)
    }

    fn shape(&self) -> (usize, usize) {
        (self.arms, self.dim)
    }

    fn contexts(&self) -> Option<Rows<'_>> {
        Some(Rows::doubles("features", &self.features, self.dim))
    }
}

struct Run {
    data: Classification,
    order: Vec<u32>,
    /// The rows still to come in this pass. The current row is `order[left]`.
    left: usize,
    generator: Generator,
}

impl Episode for Run {
    fn advance(&mut self) -> Result<()> {
        if self.left == 0 {
            self.order.shuffle(&mut self.generator);
            self.left = self.order.len();
        }
        self.left -= 1;
        Ok(())
    }

    fn offer(&self) -> Offer<'_> {
        let (row, dim) = (self.order[self.left] as usize, self.data.dim);
        let context = Values::Double(&self.data.features[row * dim..][..dim]);
        Offer::Context(Rows::vector("context", context))
    }

    fn play(&self, choice: usize) -> Result<Outcome> {
        check_choice(choice, self.data.arms)?;
        let reward = f64::from(self.data.labels[self.order[self.left] as usize] as usize == choice);
        Ok(Outcome { reward, regret: 1.0 - reward })
    }
}
