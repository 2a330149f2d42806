//! Closed forms: dimensions, covering numbers, confidence radii and regret (Russo and Van Roy, 2013).

use std::f64::consts::E;

use crate::error::{Error, Result};
use crate::limits;
use crate::model::Family;

/// The functions `g(x·theta)`, for bounded `x` and `theta`.
#[derive(Clone, Copy, Debug)]
pub struct LinkedClass {
    dim: usize,
    action_bound: f64,
    /// The most that `|x·theta|` can be.
    reach: f64,
    /// The least and the greatest slope of `g` within that.
    slopes: (f64, f64),
}

/// The link `g`.
#[derive(Clone, Copy, Debug)]
pub enum Link {
    /// That of a family.
    Of(Family),
    /// Any with this least and greatest slope. Both are 1 for linear functions.
    Slopes(f64, f64),
}

impl LinkedClass {
    /// Checks the bounds.
    pub fn new(dim: usize, (theta_bound, action_bound): (f64, f64), link: Link) -> Result<Self> {
        let reach = limits::positive("theta_bound", theta_bound)?
            * limits::positive("action_bound", action_bound)?;
        let slopes = match link {
            Link::Of(Family::Logistic) => (Family::Logistic.mean_and_slope(reach).1, 0.25),
            Link::Of(Family::Poisson) => ((-reach).exp(), reach.exp()),
            Link::Slopes(least, greatest) if least > greatest => {
                return Err(Error::must_be(
                    "slopes",
                    "the least and then the greatest",
                    format_args!("({least:?}, {greatest:?})"),
                ));
            }
            Link::Slopes(least, greatest) => {
                (limits::positive("slopes[0]", least)?, limits::positive("slopes[1]", greatest)?)
            }
        };
        Ok(Self { dim: limits::count("dim", dim, limits::MAX_ROWS)?, action_bound, reach, slopes })
    }

    /// Two upper bounds on the eluder dimension: the sharper one, and the closed form.
    pub fn dimension_bounds(&self, eps: f64) -> Result<(f64, f64)> {
        let range = 2.0 * self.reach * self.slopes.1 / limits::positive("eps", eps)?;
        Ok(dimension_bound(self.dim, self.slopes.1 / self.slopes.0, range * range))
    }

    /// The radius `rho(t)` of Filippi, Cappé, Garivier and Szepesvári (2010).
    pub fn filippi_radius(
        &self,
        (t, horizon): (u64, u64),
        delta: f64,
        (smallest_eigenvalue, reward_bound): (f64, f64),
    ) -> Result<f64> {
        let (dim, horizon) = (self.dim as f64, limits::positive("horizon", horizon as f64)?);
        let spread = 2.0 * self.action_bound.powi(2)
            / limits::positive("smallest_eigenvalue", smallest_eigenvalue)?;
        let kappa = (3.0 + 2.0 * spread.ln_1p()).sqrt();
        let logs = 2.0
            * dim
            * limits::positive("t", t as f64)?.ln()
            * (2.0 * dim * horizon / limits::risk("delta", delta)?).ln();
        Ok(2.0 * self.slopes.1 / self.slopes.0
            * kappa
            * limits::positive("reward_bound", reward_bound)?
            * logs.sqrt())
    }
}

/// The sharper and the closed-form bound, for a ratio `r` of slopes and `q = (range of gaps / eps)²`.
///
/// Each independent action multiplies `det(lambda·I + Σ xxᵀ)` by at least `1 + 1/(1 + r²)`, and
/// `n` actions can multiply it by at most `(1 + n·q/d)^d`.
pub(super) fn dimension_bound(dim: usize, ratio: f64, q: f64) -> (f64, f64) {
    if q <= 1.0 {
        return (0.0, 0.0);
    }
    let (dim, squared) = (dim as f64, ratio * ratio);
    let closed = 3.0 * dim * squared * E / (E - 1.0) * (3.0 * squared * (1.0 + q)).ln() + 1.0;
    let fits = |n: f64| n * (1.0 + squared).recip().ln_1p() <= dim * (n * q / dim).ln_1p();
    let (mut low, mut high) = (0.0, closed.ceil());
    while high.is_finite() && fits(high) {
        high *= 2.0;
    }
    loop {
        let middle = ((low + high) / 2.0_f64).floor();
        if middle <= low || middle >= high {
            return (if high - low > 1.0 { high } else { low }, closed);
        }
        if fits(middle) { low = middle } else { high = middle }
    }
}

/// `ln (1 + lipschitz·diameter / alpha)^dim`: the log of a bound on the covering number.
pub fn log_covering_number(
    dim: usize,
    alpha: f64,
    (lipschitz, diameter): (f64, f64),
) -> Result<f64> {
    let extent =
        limits::non_negative("lipschitz", lipschitz)? * limits::non_negative("diameter", diameter)?;
    Ok(limits::count("dim", dim, limits::MAX_ARMS)? as f64
        * (extent / limits::positive("alpha", alpha)?).ln_1p())
}

/// A class of functions, and the noise in its rewards.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    /// The log of the number of functions that come within `alpha` of all of them.
    pub log_covering_number: f64,
    /// 0 for a finite class.
    pub alpha: f64,
    /// The sub-Gaussian constant of the noise.
    pub noise_sd: f64,
    /// The highest value less the lowest.
    pub reward_range: f64,
}

impl Setting {
    /// The paper's `beta*`: the squared radius of the confidence set in round `t`.
    pub fn squared_radius(&self, delta: f64, t: u64) -> Result<f64> {
        let (delta, t) = (limits::risk("delta", delta)?, limits::positive("t", t as f64)?);
        let noise = 8.0 * limits::non_negative("noise_sd", self.noise_sd)?.powi(2);
        let rounding = 8.0 * limits::non_negative("reward_range", self.reward_range)?
            + (noise * (4.0 * t * t / delta).ln()).sqrt();
        Ok(noise * (self.log_covering_number - delta.ln())
            + 2.0 * limits::non_negative("alpha", self.alpha)? * t * rounding)
    }

    /// A bound on the sum of the widths over a horizon, and the chance that the sets ever miss.
    pub fn total_width(&self, dimension: f64, delta: f64, horizon: u64) -> Result<(f64, f64)> {
        let (dimension, rounds) = (
            limits::non_negative("dimension", dimension)?,
            limits::positive("horizon", horizon as f64)?,
        );
        let learning = 4.0 * (dimension * self.squared_radius(delta, horizon)? * rounds).sqrt();
        let misses = if self.alpha > 0.0 { 2.0 * delta } else { delta };
        Ok((self.alpha * rounds + dimension.min(rounds) * self.reward_range + learning, misses))
    }
}
