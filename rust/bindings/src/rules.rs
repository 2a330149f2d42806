//! What each policy class's `__init__` calls.

use eluder_core::policy::{EllipsoidUcb, LinGreedy, LinTs, LinTsSettings, LinUcb, Oful};
use pyo3::prelude::*;

use crate::arrays::{Array, FEATURES, MATRIX};
use crate::feature::FeatureBase;
use crate::scalars::{self, Any, number, size};

#[pyfunction]
pub fn init_lin_ucb(
    policy: &FeatureBase,
    dim: Any,
    alpha: Any,
    ridge: Any,
    seed: Any,
) -> PyResult<()> {
    let (alpha, ridge) = (number("alpha", alpha)?, number("ridge", ridge)?);
    policy.install(dim.py(), LinUcb::policy(size("dim", dim)?, alpha, ridge, scalars::seed(seed)?))
}

#[pyfunction]
pub fn init_oful(
    policy: &FeatureBase,
    dim: Any,
    noise_sd: Any,
    theta_bound: Any,
    delta: Any,
    ridge: Any,
    seed: Any,
) -> PyResult<()> {
    let scales = (number("noise_sd", noise_sd)?, number("theta_bound", theta_bound)?);
    let (delta, ridge) = (number("delta", delta)?, number("ridge", ridge)?);
    policy.install(
        dim.py(),
        Oful::policy(size("dim", dim)?, scales, delta, ridge, scalars::seed(seed)?),
    )
}

#[pyfunction]
pub fn init_ellipsoid_ucb(policy: &FeatureBase, dim: Any, beta: Any, seed: Any) -> PyResult<()> {
    let beta = number("beta", beta)?;
    policy.install(dim.py(), EllipsoidUcb::policy(size("dim", dim)?, beta, scalars::seed(seed)?))
}

#[pyfunction]
pub fn init_lin_greedy(
    policy: &FeatureBase,
    dim: Any,
    epsilon: Any,
    ridge: Any,
    seed: Any,
) -> PyResult<()> {
    let (epsilon, ridge) = (number("epsilon", epsilon)?, number("ridge", ridge)?);
    policy.install(
        dim.py(),
        LinGreedy::policy(size("dim", dim)?, epsilon, ridge, scalars::seed(seed)?),
    )
}

#[pyfunction]
pub fn init_lin_ts(
    policy: &FeatureBase,
    dim: Any,
    noise_sd: Option<Any>,
    ridge: Any,
    inflation: Any,
    prior: (Option<Bound<PyAny>>, Option<Bound<PyAny>>),
    seed: Any,
) -> PyResult<()> {
    let mean = prior.0.map(|mean| Array::read("prior_mean", &mean, &[FEATURES])).transpose()?;
    let covariance =
        prior.1.map(|matrix| Array::read("prior_cov", &matrix, &[MATRIX])).transpose()?;
    let mean = mean.as_ref().map(Array::doubles);
    let settings = LinTsSettings {
        noise_sd: noise_sd.map(|value| number("noise_sd", value)).transpose()?,
        ridge: number("ridge", ridge)?,
        inflation: number("inflation", inflation)?,
        prior_mean: mean.as_deref(),
        prior_cov: covariance.as_ref().map(Array::rows),
    };
    policy.install(dim.py(), LinTs::policy(size("dim", dim)?, settings, scalars::seed(seed)?))
}
