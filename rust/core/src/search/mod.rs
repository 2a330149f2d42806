//! Exact argmax and top-k.
//!
//! Every shortcut here yields an upper bound on a score. Whatever a bound cannot rule out is
//! scored in float64 by one routine, so the answer never depends on the shortcuts taken.

mod across;
mod arms;
mod available;
mod catalogue;
mod contest;
mod gate;
mod leaders;
mod poll;
mod reach;
mod scan;
mod shared;

pub use across::{Across, AcrossWork};
pub use arms::{ArmsSearch, Slate};
pub use available::Available;
pub use catalogue::Catalogue;
pub use contest::{Contest, Field};
pub use gate::Gate;
pub use leaders::Leaders;
pub use shared::{Actions, SharedSearch};

use crate::model::Spread;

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

impl<const N: usize> Evidence for crate::model::Ridge<N> {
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
