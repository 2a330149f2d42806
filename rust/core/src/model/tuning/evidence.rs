//! Learning the prior's variances by maximising the evidence, with MacKay's fixed-point steps.
//!
//! Variances are in units of the noise variance. All arms share them. The intercept's comes last,
//! and is also the common variance towards which each column's is pulled.

use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Col, Mat, Par, Side};

use super::moments::{Moments, Pooled};
use super::scaling::Scaling;
use crate::kernel::{Padded, UdFactor, threads};
use crate::model::cost;
use crate::model::prior::set_root;
use crate::{Cancel, Error, Result};

/// The steps of one refit. Each refit starts afresh, so that its result depends on the rows alone.
pub(super) const STEPS: usize = 5;
/// The first guess at the variance of the signal, and the degrees of freedom that it counts for.
const GUESS: f64 = 2.0;
const GUESS_WEIGHT: f64 = 2.0;
/// The degrees of freedom with which each column's variance is pulled towards the common one.
const COLUMN_WEIGHT: f64 = 0.5;
/// The range of a learnt variance.
pub(in crate::model) const VARIANCES: [f64; 2] = [1e-30, 1e30];

/// One arm's posterior.
pub struct Solution {
    pub(in crate::model) factor: UdFactor,
    pub(in crate::model) theta: Padded,
    pub(in crate::model) rows: f64,
    /// The residual sum of squares, with the prior's penalty.
    pub(in crate::model) residual_squares: f64,
    /// The posterior variance of each coefficient.
    variances: Vec<f64>,
}

/// The regression of one arm, in scaled units.
fn solve(moments: &Moments, scaling: &Scaling, prior: &[f64], cancel: &Cancel) -> Result<Solution> {
    let (dim, weight) = (scaling.dim(), moments.weight);
    let gain = |j: usize| scaling.gains.get(j).map_or(0.0, |&gain| gain);
    let mean = |j| if j < dim { gain(j) * moments.mean_from(j, scaling.centres[j]) } else { 1.0 };
    let (mean, reward) = (Col::from_fn(dim + 1, mean), moments.mean_from(dim, scaling.baseline));
    let product = |j| gain(j) * moments.scatter(dim, j) + weight * mean[j] * reward;
    let products = Col::from_fn(dim + 1, product);
    let mut precision = Mat::zeros(dim + 1, dim + 1);
    for i in 0..=dim {
        for j in 0..=i {
            precision[(i, j)] =
                gain(i) * moments.scatter(i, j) * gain(j) + weight * mean[i] * mean[j];
        }
        precision[(i, i)] = precision[(i, i)].max(0.0) + 1.0 / prior[i];
    }
    // Where columns are collinear and the prior is weak, rounding can leave no positive pivot.
    let mut jitter = 1e-15;
    let cholesky = loop {
        cancel.check()?;
        match precision.llt(Side::Lower) {
            Ok(cholesky) => break cholesky,
            Err(_) if jitter > 1e6 => {
                return Err(Error::Invalid("the data have overflowed".into()));
            }
            Err(_) => (0..=dim).for_each(|i| precision[(i, i)] *= 1.0 + jitter),
        }
        jitter *= 10.0;
    };
    let mut inverse = precision;
    inverse.fill(0.0);
    invert_lower_triangular(inverse.as_mut(), cholesky.L(), Par::Seq);
    let whitened = &inverse * &products;
    let theta = inverse.transpose() * &whitened;
    let mut factor = UdFactor::scaled_identity(dim + 1, 0.0);
    set_root(&mut factor, inverse.transpose());
    let squares = moments.scatter(dim, dim) + weight * reward * reward;
    Ok(Solution {
        factor,
        theta: Padded::from_slice(&Vec::from_iter(theta.iter().copied())),
        rows: moments.rows,
        residual_squares: (squares - whitened.squared_norm_l2()).max(0.0),
        variances: inverse.col_iter().map(|column| column.squared_norm_l2()).collect(),
    })
}

/// The posterior of each arm that has data.
pub(super) fn solve_all(
    arms: &[Option<&Moments>],
    scaling: &Scaling,
    prior: &[f64],
    cancel: &Cancel,
) -> Result<Vec<Option<Solution>>> {
    let mut solutions: Vec<_> = arms.iter().map(|_| None).collect();
    let jobs = arms.iter().zip(&mut solutions).filter_map(|(arm, out)| Some(((*arm)?, out)));
    let jobs: Vec<_> = jobs.collect();
    let nanoseconds = jobs.len() as f64 * cost::solve(prior.len());
    threads::split(jobs.into_iter(), nanoseconds, cancel, |(): &mut (), (moments, out)| {
        solve(moments, scaling, prior, cancel).map(|solution| *out = Some(solution))
    })?;
    Ok(solutions)
}

/// The prior before any step, where `total` is the total variance of the scaled columns.
pub(super) fn first_guess(dim: usize, total: f64) -> Vec<f64> {
    (0..=dim).map(|j| if j < dim { GUESS / total } else { GUESS }).collect()
}

/// Moves `prior` one step, given the posteriors under it. The rewards must have varied.
pub(super) fn step(
    prior: &mut [f64],
    solutions: &[Option<Solution>],
    pooled: &Pooled,
    scaling: &Scaling,
    total: f64,
) {
    let dim = scaling.dim();
    let residual_squares: f64 = solutions.iter().flatten().map(|arm| arm.residual_squares).sum();
    let noise_var = (2.0 * pooled.variances[dim] + residual_squares) / (2.0 + pooled.rows);
    // For each coefficient, its squared size and the degrees of freedom that the data determine.
    let (mut sizes, mut freedoms) = (vec![0.0; dim + 1], vec![0.0; dim + 1]);
    for arm in solutions.iter().flatten() {
        for j in 0..=dim {
            sizes[j] += arm.theta[j] * arm.theta[j] / noise_var;
            freedoms[j] += (1.0 - arm.variances[j] / prior[j]).max(0.0);
        }
    }
    let size = total * sizes[..dim].iter().sum::<f64>() + sizes[dim] + GUESS_WEIGHT * GUESS;
    let common = size / (freedoms.iter().sum::<f64>() + GUESS_WEIGHT);
    for j in 0..dim {
        prior[j] = (sizes[j] + COLUMN_WEIGHT * common / total) / (freedoms[j] + COLUMN_WEIGHT);
    }
    // A narrow prior on a column that has never varied could leave an untried action untried.
    let widest = prior[..dim].iter().copied().fold(0.0, f64::max);
    (0..dim).filter(|&j| scaling.gains[j] == 0.0).for_each(|j| prior[j] = widest);
    prior[dim] = common;
    prior.iter_mut().for_each(|variance| *variance = variance.clamp(VARIANCES[0], VARIANCES[1]));
}
