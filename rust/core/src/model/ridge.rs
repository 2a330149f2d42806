//! Ridge regression: `V = ridge·I + Σ w·xxᵀ` and `theta = V⁻¹ Σ w·y·x`, one row at a time.

use faer::Mat;

use super::tally::Misfit;
use crate::kernel::{Factor, Isa, Padded};
use crate::random::{self, Generator};

/// `N` regressions on the same rows, which share `V`.
#[derive(Clone, Debug, PartialEq)]
pub struct Ridge<const N: usize = 1> {
    pub(crate) factor: Factor,
    pub(crate) estimates: [Padded; N],
    /// `det V / det V₀ = exp(log_growth)·growth`. A product is far cheaper than a logarithm.
    pub(crate) log_growth: f64,
    pub(crate) growth: f64,
    pub(crate) count: u64,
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
    /// The same covariance, for a factor that holds `V⁻¹ / inflation`.
    #[inline]
    pub fn inflated(self, inflation: f64) -> Self {
        Self { noise: self.noise * inflation.sqrt(), prior: self.prior * inflation }
    }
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
        factor: &Factor,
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
        factor.perturb(Isa::active(), centre, (&mut self.normals, extra), &mut self.theta);
        &self.theta
    }

    /// `(draw − centre)ᵀV(draw − centre)` for the last draw.
    pub fn squared_distance(&self, factor: &Factor) -> f64 {
        // The draw left `U⁻¹(draw − centre)` in place of its normals.
        self.normals.iter().zip(factor.diagonal()).map(|(z, variance)| z * z / variance).sum()
    }
}

impl<const N: usize> Ridge<N> {
    pub(crate) fn new(factor: Factor, estimates: [Padded; N]) -> Self {
        Self { factor, estimates, log_growth: 0.0, growth: 1.0, count: 0 }
    }

    /// Roughly the memory that a regression on this many features takes.
    pub(crate) fn bytes(dim: usize) -> usize {
        8 * (Factor::size(dim) + N * (dim + 8)) + 128 * (N + 2)
    }

    /// The number of features.
    #[inline]
    pub fn dim(&self) -> usize {
        self.factor.dim()
    }

    /// `V⁻¹`, factored.
    #[inline]
    pub fn factor(&self) -> &Factor {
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
        self.write_root(&mut root);
        root
    }

    /// [`root`](Self::root), into a matrix of the right shape.
    pub fn write_root(&self, root: &mut Mat<f64>) {
        for (j, variance) in self.factor.diagonal().iter().enumerate() {
            let (scale, (top, bottom)) =
                (variance.sqrt(), root.col_as_slice_mut(j).split_at_mut(j + 1));
            top.iter_mut().enumerate().for_each(|(i, out)| *out = self.factor.upper(i, j) * scale);
            bottom.fill(0.0);
        }
    }

    /// A copy with `count` new features before feature `at`, which no row so far has had.
    pub(super) fn inserted(&self, at: usize, count: usize, variance: f64) -> Self {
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
        row: (&Padded, f64),
        targets: [f64; N],
        gain: &mut Padded,
        misfit: &mut Misfit,
    ) -> f64 {
        self.count += 1;
        self.absorb(row, targets, gain, misfit)
    }

    /// The same for a row that is no observation. A negative weight takes a row out again.
    #[inline(always)]
    pub(super) fn absorb(
        &mut self,
        (x, weight): (&Padded, f64),
        targets: [f64; N],
        gain: &mut Padded,
        misfit: &mut Misfit,
    ) -> f64 {
        let step =
            self.factor.observe(Isa::active(), (x, weight), (&mut self.estimates, targets), gain);
        let scale = weight / step.growth;
        misfit.add::<N>(|a, b| step.errors[a] * scale * step.errors[b]);
        self.growth *= step.growth;
        if !(1e-100..1e100).contains(&self.growth) {
            (self.log_growth, self.growth) = (self.log_det_gain(), 1.0);
        }
        step.growth
    }
}
