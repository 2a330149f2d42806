//! Rewards whose mean is a fixed function of `x·theta`.

use std::fmt::Display;

use crate::{Error, Result, limits};

/// The distribution of a reward, with its canonical link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Rewards from 0 to 1, with mean `1 / (1 + exp(−z))`.
    Logistic,
    /// Counts, with mean `exp(z)`.
    Poisson,
}

/// Far above the log of any legal count, and far below where products of the mean would overflow.
const MOST_LOG_MEAN: f64 = 100.0;

impl Family {
    /// The family that users call `name`.
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "logistic" => Ok(Self::Logistic),
            "poisson" => Ok(Self::Poisson),
            _ => Err(Error::must_be("family", r#""logistic" or "poisson""#, format!("{name:?}"))),
        }
    }

    /// Checks that a reward is in the family's range.
    #[inline]
    pub fn check(self, place: impl Display, reward: f64) -> Result<f64> {
        match self {
            Self::Logistic => limits::probability(place, reward),
            Self::Poisson if (0.0..=1e15).contains(&reward) => Ok(reward),
            Self::Poisson => {
                Err(Error::must_be(place, "from 0 to 1e15", format_args!("{reward:?}")))
            }
        }
    }

    /// The mean reward, and its derivative in `z`.
    #[inline]
    pub fn mean_and_slope(self, z: f64) -> (f64, f64) {
        match self {
            Self::Logistic => {
                let odds = (-z.abs()).exp();
                let likelier = 1.0 / (1.0 + odds);
                let rarer = odds * likelier;
                (if z >= 0.0 { likelier } else { rarer }, rarer * likelier)
            }
            Self::Poisson => {
                let mean = z.min(MOST_LOG_MEAN).exp();
                (mean, mean)
            }
        }
    }

    /// Replaces each `z` by its mean reward.
    pub fn to_means(self, values: &mut [f64]) {
        values.iter_mut().for_each(|z| *z = self.mean_and_slope(*z).0);
    }

    /// The negative log-likelihood, up to a term in the reward alone.
    pub(super) fn loss(self, z: f64, reward: f64) -> f64 {
        match self {
            Self::Logistic => (-z.abs()).exp().ln_1p() + z.max(0.0) - reward * z,
            Self::Poisson => z.exp() - reward * z,
        }
    }
}
