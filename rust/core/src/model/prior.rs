//! What a linear model believes before any data.

use std::sync::Arc;

use faer::{MatRef, Side};

use super::family::Family;
use super::ridge::Ridge;
use crate::kernel::{Padded, Rows, UdFactor};
use crate::{Error, Result, limits};

/// A Gaussian prior on theta, in units of the noise variance, or no prior at all.
#[derive(Clone, Debug)]
pub struct Prior {
    dim: usize,
    /// The precision of each coefficient. 0 is the flat prior of plain least squares.
    ridge: f64,
    mean: Option<Vec<f64>>,
    /// `V⁻¹`, in place of `I / ridge`.
    covariance: Option<Arc<UdFactor>>,
    /// For a generalised linear model.
    family: Option<Family>,
    /// What each update multiplies the weight of all earlier data by.
    discount: f64,
}

impl Prior {
    /// Mean 0 and `V = ridge·I`.
    pub fn ridge(dim: usize, ridge: f64) -> Result<Self> {
        Ok(Self { ridge: limits::positive("ridge", ridge)?, ..Self::flat(dim)? })
    }

    /// No prior: least squares within the span of the data.
    pub fn flat(dim: usize) -> Result<Self> {
        let dim = limits::count("dim", dim, limits::MAX_DIM)?;
        Ok(Self { dim, ridge: 0.0, mean: None, covariance: None, family: None, discount: 1.0 })
    }

    /// Mean 0 and this `V⁻¹`.
    pub(super) fn of_covariance(factor: UdFactor) -> Self {
        let (dim, covariance) = (factor.dim(), Some(factor.into()));
        Self { dim, ridge: 1.0, mean: None, covariance, family: None, discount: 1.0 }
    }

    /// Centres the prior on `mean`.
    pub fn with_mean(self, mean: &[f64]) -> Result<Self> {
        limits::length("prior_mean", mean.len(), self.dim)?;
        limits::each("prior_mean", mean, limits::magnitude)?;
        Ok(Self { mean: Some(mean.to_vec()), ..self })
    }

    /// Gives theta this covariance, for noise of this standard deviation.
    pub fn with_covariance(self, covariance: Rows, noise_sd: f64) -> Result<Self> {
        let dim = self.dim;
        if (covariance.len(), covariance.dim()) != (dim, dim) {
            let shape = format!("({}, {})", covariance.len(), covariance.dim());
            return Err(Error::must_be("the shape of prior_cov", format!("({dim}, {dim})"), shape));
        }
        limits::reserve("prior_cov", 40 * dim * dim)?;
        let values = covariance.to_vec()?;
        let matrix = MatRef::from_row_major_slice(&values, dim, dim);
        check_symmetric(matrix)?;

        // The lower Cholesky factor of the reversed matrix is, reversed, an upper one.
        let cholesky = matrix.reverse_rows_and_cols().llt(Side::Lower);
        let cholesky = cholesky
            .map_err(|_| Error::Invalid("prior_cov must be positive definite".to_owned()))?;
        let mut factor = UdFactor::scaled_identity(dim, 0.0);
        set_root(&mut factor, (cholesky.L().reverse_rows_and_cols() / noise_sd).as_ref());
        for j in 0..dim {
            let place = format_args!("prior_cov[{j}, {j}] / noise_sd**2");
            limits::positive(place, matrix[(j, j)] / (noise_sd * noise_sd))?;
        }
        Ok(Self { covariance: Some(factor.into()), ..self })
    }

    /// Makes the model forget. Call it last.
    pub fn with_discount(self, discount: f64) -> Result<Self> {
        if !(1e-6..=1.0).contains(&discount) {
            return Err(Error::must_be("discount", "from 1e-6 to 1", format_args!("{discount:?}")));
        }
        if discount < 1.0 && self.covariance.is_some() {
            return Err(Error::must_be("discount", "1 with prior_cov", discount));
        }
        Ok(Self { discount, ..self })
    }

    /// The same with `count` more features, of mean 0 and with the ridge.
    pub fn grown(&self, count: usize) -> Result<Self> {
        if count > limits::MAX_DIM - self.dim {
            let room = limits::MAX_DIM - self.dim;
            let most = format_args!("at most {room}, for {} features in all", limits::MAX_DIM);
            return Err(Error::must_be("n", most, count));
        }
        Ok(Self { dim: self.dim + count, ..self.clone() })
    }

    /// What each update multiplies the weight of all earlier data by.
    #[inline]
    pub fn discount(&self) -> f64 {
        self.discount
    }

    /// The precision of each coefficient.
    #[inline]
    pub(crate) fn precision(&self) -> f64 {
        self.ridge
    }

    /// The variance of each coefficient, or 0 under the flat prior.
    pub(super) fn variance(&self) -> f64 {
        if self.is_flat() { 0.0 } else { 1.0 / self.ridge }
    }

    /// The mean of one coefficient.
    #[inline]
    pub(super) fn mean(&self, feature: usize) -> f64 {
        self.mean.as_ref().and_then(|mean| mean.get(feature)).map_or(0.0, |&mean| mean)
    }

    /// Makes the model a generalised linear one.
    pub fn with_family(self, family: Family) -> Self {
        Self { family: Some(family), ..self }
    }

    /// The family, unless the model is linear.
    #[inline]
    pub fn family(&self) -> Option<Family> {
        self.family
    }

    /// Values of `x·theta`, as mean rewards.
    pub fn to_rewards(&self, mut values: Vec<f64>) -> Vec<f64> {
        if let Some(family) = self.family {
            family.to_means(&mut values);
        }
        values
    }

    /// The number of features.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// Whether this is the flat prior.
    pub fn is_flat(&self) -> bool {
        self.ridge == 0.0
    }

    /// An untrained regression on `dim` features. Those beyond the prior's own get its ridge.
    pub(super) fn start<const N: usize>(&self, dim: usize) -> Ridge<N> {
        let factor = match &self.covariance {
            Some(given) => given.inserted(given.dim(), dim - given.dim(), self.variance()),
            None => UdFactor::scaled_identity(dim, self.variance()),
        };
        let mut estimates = std::array::from_fn(|_| Padded::zeros(dim));
        estimates[0].iter_mut().enumerate().for_each(|(feature, mean)| *mean = self.mean(feature));
        Ridge::new(factor, estimates)
    }
}

/// Reads `U` and `D` off an upper triangular `root = U·sqrt(D)`.
pub(super) fn set_root(factor: &mut UdFactor, root: MatRef<f64>) {
    for j in 0..factor.dim() {
        let pivot = root[(j, j)];
        factor.diagonal_mut()[j] = pivot * pivot;
        if pivot != 0.0 {
            factor.column_mut(j).for_each(|(i, entry)| *entry = root[(i, j)] / pivot);
        }
    }
}

fn check_symmetric(matrix: MatRef<f64>) -> Result<()> {
    for i in 0..matrix.nrows() {
        for j in 0..i {
            let (below, above) = (matrix[(i, j)], matrix[(j, i)]);
            // Loose enough for a covariance that was computed in float32.
            if (below - above).abs() > 1e-6 * (matrix[(i, i)] * matrix[(j, j)]).abs().sqrt() {
                let entries = format!("{below:?} at [{i}, {j}] and {above:?} at [{j}, {i}]");
                return Err(Error::must_be("prior_cov", "symmetric", entries));
            }
        }
    }
    Ok(())
}
