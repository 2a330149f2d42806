//! A separate regression for each arm, on a context that all arms share.
//!
//! With an intercept, every arm's prior is centred on the pooled mean reward `c`. Each arm keeps
//! a second estimate `theta1`, fitted to the constant reward 1, so that `c` can move freely:
//! `mean(x) = c + (theta − c·theta1)·x`.
//!
//! Under forgetting all arms age with every update, played or not. So that an update need not touch
//! them all, they are left as they are, and new rows are weighed up instead: an arm holds
//! `V·variance_scale`. Every so often all are renewed, which restores their ridge and a scale of 1.

mod change;
mod evaluate;
mod learn;
mod provenance;

pub(super) use learn::grouped;
pub use provenance::ArmMatch;
pub(super) use provenance::{MergedArm, Provenance};

use super::footprint::Footprint;
use super::forgetting;
use super::glm::Glm;
use super::prior::Prior;
use super::reward_stats::RewardStats;
use super::ridge::Ridge;
use crate::kernel::{self, Isa, Padded, RowSelection, Rows, UdFactor};
use crate::{Error, Result, limits};

/// The memory of an arm that has no data, with room for the caller's label.
const SLOT_BYTES: usize = size_of::<Option<Arm>>() + 32;

/// The arms' regressions, and the noise level that they pool.
#[derive(Clone, Debug)]
pub struct ArmsModel {
    /// An arm with no data is `None`, and reads as `untrained`.
    pub(super) arms: Vec<Option<Arm>>,
    untrained: Ridge<2>,
    prior: Prior,
    intercept: bool,
    pub(super) stats: RewardStats,
    /// The updates since the arms were last renewed.
    pub(super) age: u64,
    /// `discount^−age`, as a running product.
    pub(super) variance_scale: f64,
    longest_period: u64,
    /// Counts changes to the model. Each arm's stamp is the clock at its last change.
    clock: u64,
    stamps: Vec<u64>,
    x: Padded,
    gain: Padded,
    top_up: forgetting::TopUp,
}

/// An arm that has data.
#[derive(Clone, Debug)]
pub(super) struct Arm {
    pub(super) ridge: Ridge<2>,
    /// For a generalised linear model, whose prior is not centred.
    pub(super) history: Option<Box<Glm<2>>>,
    pub(super) provenance: Provenance,
}

impl Arm {
    pub(super) fn new(ridge: Ridge<2>, since: u64) -> Self {
        Self { ridge, history: None, provenance: Provenance::fresh(since) }
    }

    /// Becomes what it would be if this much had been added to each of its rewards.
    fn shift(&mut self, shift: f64) {
        let [own, constant] = &mut self.ridge.estimates;
        own.iter_mut().zip(constant.iter()).for_each(|(own, constant)| *own += shift * constant);
    }
}

impl Footprint for ArmsModel {
    fn bytes(&self) -> usize {
        let each = |arm: &Arm| self.arm_bytes() + arm.history.as_deref().map_or(0, Glm::bytes);
        self.arm_bytes()
            + self.arms() * SLOT_BYTES
            + self.arms.iter().flatten().map(each).sum::<usize>()
    }
}

impl ArmsModel {
    /// `arms` arms with no data. The intercept, if any, is the last coefficient.
    pub fn new(prior: &Prior, arms: usize, intercept: bool) -> Result<Self> {
        let dim = prior.dim() + usize::from(intercept);
        check_size(arms, prior.dim(), dim)?;
        limits::reserve("the arms", Ridge::<2>::bytes(dim) + arms * SLOT_BYTES)?;
        let mut x = Padded::zeros(dim);
        x[prior.dim()..].fill(1.0);
        Ok(Self {
            arms: vec![None; arms],
            untrained: prior.start(dim),
            intercept,
            prior: prior.clone(),
            stats: RewardStats::new(intercept && prior.family().is_none()),
            age: 0,
            variance_scale: 1.0,
            longest_period: forgetting::longest_period(prior.discount()),
            clock: 1,
            stamps: vec![1; arms],
            x,
            gain: Padded::zeros(dim),
            top_up: Default::default(),
        })
    }

    /// Roughly the memory that an arm takes once it has data.
    pub(super) fn arm_bytes(&self) -> usize {
        Ridge::<2>::bytes(self.coefficients())
    }

    /// Whether contexts get a final 1.
    pub fn has_intercept(&self) -> bool {
        self.intercept
    }

    /// What the arms' own variances must be multiplied by, under forgetting.
    #[inline]
    pub fn variance_scale(&self) -> f64 {
        self.variance_scale
    }

    /// The number of arms.
    #[inline]
    pub fn arms(&self) -> usize {
        self.arms.len()
    }

    /// The length of a context.
    #[inline]
    pub fn dim(&self) -> usize {
        self.coefficients() - usize::from(self.intercept)
    }

    /// The number of each arm's coefficients, the intercept included.
    #[inline]
    pub fn coefficients(&self) -> usize {
        self.untrained.dim()
    }

    /// One arm's regression.
    #[inline]
    pub fn arm(&self, arm: usize) -> &Ridge<2> {
        self.arms[arm].as_ref().map_or(&self.untrained, |arm| &arm.ridge)
    }

    /// What each arm started from.
    pub fn prior(&self) -> &Prior {
        &self.prior
    }

    /// The sums over all arms' rewards.
    #[inline]
    pub fn stats(&self) -> &RewardStats {
        &self.stats
    }

    /// Calls `visit` for each arm that has changed since `seen`, and moves `seen` to now.
    /// At `seen = 0`, every arm has changed.
    #[inline]
    pub fn each_changed(&self, seen: &mut u64, mut visit: impl FnMut(usize, &Ridge<2>)) {
        if *seen != self.clock {
            for (arm, _) in self.stamps.iter().enumerate().filter(|(_, stamp)| **stamp > *seen) {
                visit(arm, self.arm(arm));
            }
            *seen = self.clock;
        }
    }

    /// The part of every mean that does not depend on the arm or the context.
    #[inline]
    pub fn baseline(&self) -> f64 {
        self.stats.offset() + self.stats.centre()
    }

    /// Checks one of `contexts` and writes it to `x`, with the intercept's 1.
    #[inline]
    pub fn read_context(&self, contexts: &Rows, row: usize, x: &mut Padded) -> Result<()> {
        contexts.check_dim(self.dim())?;
        if x.len() != self.x.len() {
            *x = self.x.clone();
        }
        contexts.read(row, x)
    }

    /// The same for some of them, which replace `out` one after another. The last is left in `x`.
    pub fn read_contexts(
        &self,
        contexts: &Rows,
        picks: RowSelection,
        x: &mut Padded,
        out: &mut Vec<f64>,
    ) -> Result<()> {
        out.clear();
        for row in picks.iter() {
            self.read_context(contexts, row, x)?;
            out.extend_from_slice(x);
        }
        Ok(())
    }

    /// An arm's mean, less the baseline, and its variance over the variance scale, at `x` from [`Self::read_context`].
    #[inline]
    pub fn moments(&self, arm: usize, x: &Padded) -> (f64, f64) {
        let ridge = self.arm(arm);
        let ([own, constant], variance) = ridge.factor.moments(Isa::active(), x, &ridge.estimates);
        (own - self.stats.centre() * constant, variance)
    }

    /// The first of [`Self::moments`], in O(d).
    #[inline]
    pub fn mean(&self, arm: usize, x: &Padded) -> f64 {
        let [own, constant] = kernel::products(Isa::active(), x, &self.arm(arm).estimates);
        own - self.stats.centre() * constant
    }

    /// Writes the coefficients of an arm's mean less the baseline.
    pub fn write_offsets(&self, arm: usize, out: &mut [f64]) {
        let [own, constant] = &self.arm(arm).estimates;
        for (out, (own, constant)) in out.iter_mut().zip(own.iter().zip(constant.iter())) {
            *out = own - self.stats.centre() * constant;
        }
    }

    /// Writes an arm's coefficients, with the baseline folded into the intercept.
    pub fn write_theta(&self, arm: usize, out: &mut [f64]) {
        self.write_offsets(arm, out);
        out[self.dim()..].iter_mut().for_each(|intercept| *intercept += self.baseline());
    }

    fn check_arm(&self, arm: usize) -> Result<()> {
        if arm < self.arms() {
            return Ok(());
        }
        Err(Error::must_be("arm", format_args!("below {}", self.arms()), arm))
    }
}

/// Checks that this many arms fit, with contexts of `dim` features and this many coefficients.
pub(super) fn check_size(arms: usize, dim: usize, coefficients: usize) -> Result<()> {
    let each = UdFactor::size(coefficients) + 2 * coefficients;
    let place = format_args!("the number of arms, with {dim} features,");
    limits::count(place, arms, (limits::MAX_VALUES / each).min(limits::MAX_ARMS)).map(drop)
}
