//! A linear model that learns its own units and prior.
//!
//! [`Tuning`] keeps sums of the raw data. From those a *refit* chooses a centre and a scale for each
//! column, learns the prior, and works out the posterior. Between refits all of that is frozen, and
//! an ordinary ridge regression learns the scaled rows one by one. A refit is due whenever the data
//! have grown by half, so a round still takes O(d²) on average. A shared model is one arm.

mod batch;
mod change;
mod evidence;
mod extremes;
mod learn;
mod moments;
mod posterior;
mod saving;
mod scaling;

pub use learn::Update;
pub use posterior::Posterior;
pub use scaling::Scaling;

use super::arms::Provenance;
use super::cost;
use super::footprint::Footprint;
use super::prior::Prior;
use super::ridge::Ridge;
use crate::kernel::Padded;
use crate::{Cancel, Result, limits};
use extremes::Extremes;
use moments::{Moments, Pooled};

/// The sums of the raw data, and the units and the prior that the last refit learnt from them.
#[derive(Clone, Debug)]
pub struct Tuning {
    /// `None` for an arm with no data.
    arms: Vec<Option<Box<ArmData>>>,
    extremes: Vec<Extremes>,
    scaling: Scaling,
    /// The prior variance of each scaled coefficient, in units of the noise variance.
    variances: Vec<f64>,
    count: u64,
    /// The count at which to refit.
    due: u64,
    /// Only its dimension and its discount are used.
    settings: Prior,
    /// What the latest row's weight was multiplied by, in place of fading all rows before it.
    weight_scale: f64,
    /// Rises whenever learning changes the scaling. A grown or merged copy gets new caches instead.
    epoch: u64,
    /// Workspace for the features and the reward of one observation.
    row: Padded,
}

/// The centre of each column, the baseline of the rewards, the prior variance of each slope and of
/// the mean at the centre, and what forgetting has multiplied the weight of all data by.
pub type LearntPrior = (Vec<f64>, f64, Vec<f64>, f64);

#[derive(Clone, Debug)]
struct ArmData {
    moments: Moments,
    provenance: Provenance,
}

impl Footprint for Tuning {
    fn bytes(&self) -> usize {
        let trained = self.arms.iter().flatten().count();
        trained * self.arm_bytes() + 8 * self.arms.len() + 160 * self.dim()
    }
}

impl Tuning {
    /// With no data. Only the dimension and the discount of `prior` are used.
    pub fn new(prior: &Prior, arms: usize) -> Self {
        let dim = prior.dim();
        Self {
            arms: vec![None; arms],
            extremes: vec![Extremes::default(); dim],
            scaling: Scaling::blank(dim),
            variances: evidence::first_guess(dim, 1.0),
            count: 0,
            due: 1,
            settings: prior.clone(),
            weight_scale: 1.0,
            epoch: 0,
            row: Padded::zeros(dim + 1),
        }
    }

    /// The same settings for this many arms, with no data.
    pub fn blank(&self, arms: usize) -> Self {
        Self::new(&self.settings, arms)
    }

    /// The number of raw features.
    #[inline]
    pub fn dim(&self) -> usize {
        self.scaling.dim()
    }

    /// The observations seen.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The present units.
    #[inline]
    pub fn scaling(&self) -> &Scaling {
        &self.scaling
    }

    /// A number that rises whenever the units change.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// The present prior, in the raw units.
    pub fn learnt_prior(&self) -> LearntPrior {
        let gains = self.scaling.gains.iter().chain(&[1.0]);
        let variances =
            self.variances.iter().zip(gains).map(|(variance, gain)| variance * gain * gain);
        (
            self.scaling.centres.to_vec(),
            self.scaling.baseline,
            variances.collect(),
            self.weight_scale,
        )
    }

    /// Roughly the memory of an arm's sums, which is also that of its posterior.
    fn arm_bytes(&self) -> usize {
        Ridge::<2>::bytes(self.dim() + 1)
    }

    /// Checks that there is memory to work out the posteriors of this many more arms too.
    fn reserve(&self, new_arms: usize) -> Result<()> {
        limits::reserve("the refit", 2 * self.bytes() + (3 * new_arms + 12) * self.arm_bytes())
    }

    /// Roughly the nanoseconds that a refit takes.
    pub fn refit_cost(&self) -> f64 {
        ((evidence::STEPS + 1) * self.arms.len()) as f64 * cost::solve(self.dim() + 1)
    }

    fn moments(&self) -> Vec<Option<&Moments>> {
        self.arms.iter().map(|arm| arm.as_ref().map(|arm| &arm.moments)).collect()
    }

    /// Multiplies the weight of all data by `decay`, on top of the fading that is owed.
    fn fade(&mut self, decay: f64) {
        let decay = decay / std::mem::replace(&mut self.weight_scale, 1.0);
        for arm in self.arms.iter_mut().filter(|_| decay < 1.0) {
            arm.iter_mut().for_each(|arm| arm.moments.fade(decay));
            arm.take_if(|arm| arm.moments.rows < 1e-100 || arm.moments.weight < f64::MIN_POSITIVE);
        }
    }

    /// The posterior under the present units and prior.
    fn solve(&mut self, cancel: &Cancel) -> Result<Posterior> {
        let pooled = self.pooled();
        self.posterior(&pooled, cancel)
    }

    /// Does the fading that is owed, and pools the arms.
    fn pooled(&mut self) -> Pooled {
        self.fade(1.0);
        Pooled::new(self.dim() + 1, self.arms.iter().flatten().map(|arm| &arm.moments))
    }

    fn posterior(&self, pooled: &Pooled, cancel: &Cancel) -> Result<Posterior> {
        let solutions =
            evidence::solve_all(&self.moments(), &self.scaling, &self.variances, cancel)?;
        Ok(Posterior::new(self, pooled, solutions))
    }

    /// Learns the units and the prior afresh, and returns the posterior under them.
    fn refit(&mut self, cancel: &Cancel) -> Result<Posterior> {
        let pooled = self.pooled();
        let (dim, arms) = (self.dim(), self.moments());
        let (scaling, total) = Scaling::new(&self.extremes, &pooled);
        let mut prior = evidence::first_guess(dim, total);
        for _ in (0..evidence::STEPS).filter(|_| pooled.variances[dim] > 1e-200) {
            let solutions = evidence::solve_all(&arms, &scaling, &prior, cancel)?;
            evidence::step(&mut prior, &solutions, &pooled, &scaling, total);
        }
        (self.scaling, self.variances, self.epoch) = (scaling, prior, self.epoch + 1);
        self.due = self.count + ((pooled.rows / 2.0) as u64).max(1);
        self.posterior(&pooled, cancel)
    }
}
