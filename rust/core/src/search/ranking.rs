//! The ways in which a rule can order its candidates.

use crate::Generator;
use crate::model::{Ridge, Spread};

/// How a rule orders its candidates in one decision. The shared and the per-arm search both
/// carry out every ranking, so a rule is written once.
#[derive(Clone, Copy)]
pub enum Ranking<'a> {
    /// By estimated mean.
    Mean,
    /// By `mean + alpha·width`.
    Optimistic(&'a dyn Radius),
    /// By the mean under one draw of theta.
    Sampled(Spread),
    /// In a random order.
    Uniform,
}

/// What an optimistic rule may know about the regression whose widths it multiplies.
pub trait Evidence {
    /// The number of features.
    fn dim(&self) -> usize;
    /// The rows seen.
    fn count(&self) -> u64;
    /// `ln det V − ln det V₀`.
    fn log_det_gain(&self) -> f64;
}

impl<const N: usize> Evidence for Ridge<N> {
    fn dim(&self) -> usize {
        self.dim()
    }

    fn count(&self) -> u64 {
        self.count()
    }

    fn log_det_gain(&self) -> f64 {
        self.log_det_gain()
    }
}

/// The multiplier `alpha ≥ 0` of an optimistic rule.
pub trait Radius: Sync {
    /// It must depend on `evidence` alone: the per-arm search keeps it until the arm learns.
    fn alpha(&self, evidence: &dyn Evidence) -> f64;
}

/// Many draws of theta, each with a spread of its own.
#[derive(Clone, Copy)]
pub struct Draws<'a> {
    /// How many.
    pub count: usize,
    /// The spread of the next.
    pub spread: &'a dyn Fn(&mut Generator) -> Spread,
}
