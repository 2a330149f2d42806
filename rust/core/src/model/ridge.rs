//! Ridge regression: `V = ridge·I + Σ w·xxᵀ` and `theta = V⁻¹ Σ w·y·x`, one row at a time.

use faer::Mat;

use super::reward_stats::ResidualSums;
use crate::kernel::{Isa, Padded, UdFactor, WeightedRow};
use crate::{Generator, random};

/// `N` regressions on the same rows, which share `V`.
#[derive(Clone, Debug, PartialEq)]
pub struct Ridge<const N: usize = 1> {
    pub(super) factor: UdFactor,
    pub(super) estimates: [Padded; N],
    /// `det V / det V₀ = exp(log_growth)·growth`. A product is far cheaper than a logarithm.
    pub(super) log_growth: f64,
    pub(super) growth: f64,
    pub(super) count: u64,
}

/// One of the two things that a model says about a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// The estimated mean reward.
    Mean,
    /// `sqrt(xᵀV⁻¹x)`.
    Width,
}

/// The covariance `noise²·V⁻¹ + prior²·V⁻²` of a draw around the estimate.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    /// The part that comes from the noise in the rewards.
    pub noise: f64,
    /// The part that comes from shrinking towards a prior wider than the noise.
    pub prior: f64,
}

impl Spread {
    /// The same covariance, for a factor that holds `V⁻¹ / variance_scale`.
    #[inline]
    pub fn scaled(self, variance_scale: f64) -> Self {
        Self { noise: self.noise * variance_scale.sqrt(), prior: self.prior * variance_scale }
    }
}

/// `count` features before feature `at`, which no row so far has had.
#[derive(Clone, Copy)]
pub(super) struct NewFeatures {
    pub(super) at: usize,
    pub(super) count: usize,
    /// The prior variance of each one's coefficient.
    pub(super) variance: f64,
}

/// Workspace for drawing theta.
#[derive(Clone, Debug, Default)]
pub struct Draw {
    normals: Padded,
    extra: Padded,
    theta: Padded,
}

impl Draw {
    /// One draw around `centre`, in O(d²).
    #[inline(always)]
    pub fn around(
        &mut self,
        centre: &Padded,
        factor: &UdFactor,
        spread: Spread,
        generator: &mut Generator,
    ) -> &Padded {
        if self.theta.len() != centre.len() {
            let zeros = Padded::zeros(centre.len());
            *self = Self { normals: zeros.clone(), extra: zeros.clone(), theta: zeros };
        }
        self.normals.iter_mut().for_each(|z| *z = spread.noise * random::normal(generator));
        let extra = (spread.prior > 0.0).then(|| {
            self.extra.iter_mut().for_each(|z| *z = spread.prior * random::normal(generator));
            &self.extra
        });
        factor.perturb(Isa::active(), centre, &mut self.normals, extra, &mut self.theta);
        &self.theta
    }

    /// `(draw − centre)ᵀV(draw − centre)` for the last draw.
    pub fn squared_distance(&self, factor: &UdFactor) -> f64 {
        // The draw left `U⁻¹(draw − centre)` in place of its normals.
        self.normals.iter().zip(factor.diagonal()).map(|(z, variance)| z * z / variance).sum()
    }
}

impl<const N: usize> Ridge<N> {
    pub(super) fn new(factor: UdFactor, estimates: [Padded; N]) -> Self {
        Self { factor, estimates, log_growth: 0.0, growth: 1.0, count: 0 }
    }

    /// Roughly the memory that a regression on this many features takes.
    pub fn bytes(dim: usize) -> usize {
        8 * (UdFactor::size(dim) + N * (dim + 8)) + 128 * (N + 2)
    }

    /// The number of features.
    #[inline]
    pub fn dim(&self) -> usize {
        self.factor.dim()
    }

    /// `V⁻¹`, factored.
    #[inline]
    pub fn factor(&self) -> &UdFactor {
        &self.factor
    }

    /// The estimate for each target.
    #[inline]
    pub fn estimates(&self) -> &[Padded; N] {
        &self.estimates
    }

    /// The rows seen.
    #[inline]
    pub fn count(&self) -> u64 {
        self.count
    }

    /// `ln det V − ln det V₀`: twice the information that the data hold about theta.
    #[inline]
    pub fn log_det_gain(&self) -> f64 {
        self.log_growth + self.growth.ln()
    }

    /// `(theta − estimate)ᵀV(theta − estimate)` for the first estimate, by back-substitution.
    pub(super) fn squared_distance(&self, theta: &[f64]) -> f64 {
        let mut left: Vec<_> =
            theta.iter().zip(self.estimates[0].iter()).map(|(a, b)| a - b).collect();
        let terms = self.factor.diagonal().iter().enumerate().rev().map(|(j, variance)| {
            let own = left[j];
            left[..j]
                .iter_mut()
                .enumerate()
                .for_each(|(i, left)| *left -= self.factor.upper(i, j) * own);
            own * own / variance
        });
        terms.sum()
    }

    /// The upper triangular `S = U·sqrt(D)`, for which `V⁻¹ = S·Sᵀ`.
    pub fn root(&self) -> Mat<f64> {
        let mut root = Mat::zeros(self.dim(), self.dim());
        self.factor.write_root(&mut root);
        root
    }

    /// A copy with new features.
    pub(super) fn inserted(&self, new: NewFeatures) -> Self {
        let NewFeatures { at, count, variance } = new;
        Self {
            factor: self.factor.inserted(at, count, variance),
            estimates: self.estimates.each_ref().map(|estimate| estimate.inserted(at, count, 0.0)),
            ..*self
        }
    }

    /// Learns one checked row, leaving `weight·V⁻¹x` in `gain`. Returns the growth of `det V`.
    #[inline(always)]
    pub(super) fn observe(
        &mut self,
        row: WeightedRow,
        targets: [f64; N],
        gain: &mut Padded,
        residual_sums: &mut ResidualSums,
    ) -> f64 {
        self.count += 1;
        self.absorb(row, targets, gain, residual_sums)
    }

    /// The same for a row that is no observation. A negative weight takes a row out again.
    #[inline(always)]
    pub(super) fn absorb(
        &mut self,
        row: WeightedRow,
        targets: [f64; N],
        gain: &mut Padded,
        residual_sums: &mut ResidualSums,
    ) -> f64 {
        let step = self.factor.observe(Isa::active(), row, &mut self.estimates, targets, gain);
        let scale = row.weight / step.growth;
        residual_sums.add::<N>(|a, b| step.errors[a] * scale * step.errors[b]);
        self.growth *= step.growth;
        if !(1e-100..1e100).contains(&self.growth) {
            (self.log_growth, self.growth) = (self.log_det_gain(), 1.0);
        }
        step.growth
    }
}
