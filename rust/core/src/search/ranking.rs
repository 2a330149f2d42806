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
    /// By `mean + multiplier·width` for a random multiplier, with exact ties in a random order.
    Randomised(RandomOptimism),
    /// In a random order.
    Uniform,
}

/// One decision's random optimism. A multiplier is `fixed + slope·draw`.
#[derive(Clone, Copy, Debug)]
pub struct RandomOptimism {
    /// The unit of every multiplier.
    pub noise_sd: f64,
    /// The observations that the model remembers.
    pub rounds: f64,
    /// The size of a standard normal draw.
    pub draw: f64,
    /// Orders the candidates that tie.
    pub tie_seed: u64,
}

impl RandomOptimism {
    /// The slope of an arm's multiplier. Under a shared model it is `noise_sd`, with no fixed part.
    #[inline]
    pub fn arm_slope(&self) -> f64 {
        0.5 * self.noise_sd
    }

    /// The fixed part of the multiplier of an arm with this many plays. With many arms, the draw
    /// alone would leave some of them neglected.
    #[inline]
    pub fn arm_fixed(&self, plays: u64) -> f64 {
        let ratio = (self.rounds + 2.0) / (plays as f64 + 1.0);
        self.noise_sd * (0.3 * ratio.max(1.0).ln()).sqrt()
    }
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
