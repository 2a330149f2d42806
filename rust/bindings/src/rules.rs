//! What each policy class's `__init__` calls.

use eluder_core::policy::index::{BetaTs, FiniteTs, FiniteUcb, KlUcb, ThreePhase, Ucb};
use eluder_core::policy::{
    AsymptoticIds, EllipsoidUcb, Ids, LinGreedy, LinTs, LinTsSettings, LinUcb, Oful, glm_ts,
    glm_ucb,
};
use pyo3::prelude::*;

use crate::arrays::{Array, FEATURES, MATRIX, TABLE, chances, vector};
use crate::errors::OrRaise;
use crate::feature::FeatureBase;
use crate::guarded::run;
use crate::index::IndexBase;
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
        noise_sd: scalars::optional("noise_sd", noise_sd)?,
        ridge: number("ridge", ridge)?,
        inflation: number("inflation", inflation)?,
        prior_mean: mean.as_deref(),
        prior_cov: covariance.as_ref().map(Array::rows),
    };
    policy.install(dim.py(), LinTs::policy(size("dim", dim)?, settings, scalars::seed(seed)?))
}

#[pyfunction]
pub fn init_ids(
    policy: &FeatureBase,
    dim: Any,
    noise_sd: Option<Any>,
    ridge: Any,
    seed: Any,
) -> PyResult<()> {
    let (noise_sd, ridge) = (scalars::optional("noise_sd", noise_sd)?, number("ridge", ridge)?);
    policy.install(dim.py(), Ids::policy(size("dim", dim)?, noise_sd, ridge, scalars::seed(seed)?))
}

#[pyfunction]
pub fn init_asymptotic_ids(
    policy: &FeatureBase,
    dim: Any,
    noise_sd: Any,
    ridge: Any,
    seed: Any,
) -> PyResult<()> {
    let (noise_sd, ridge) = (number("noise_sd", noise_sd)?, number("ridge", ridge)?);
    policy.install(
        dim.py(),
        AsymptoticIds::policy(size("dim", dim)?, noise_sd, ridge, scalars::seed(seed)?),
    )
}

#[pyfunction]
pub fn init_ucb(policy: &IndexBase, n_actions: Any, noise_sd: Any, seed: Any) -> PyResult<()> {
    let (actions, noise_sd) = (size("n_actions", n_actions)?, number("noise_sd", noise_sd)?);
    policy.install(seed.py(), Ucb::policy(actions, noise_sd, scalars::seed(seed)?))
}

#[pyfunction]
pub fn init_kl_ucb(policy: &IndexBase, n_actions: Any, seed: Any) -> PyResult<()> {
    policy.install(seed.py(), KlUcb::policy(size("n_actions", n_actions)?, scalars::seed(seed)?))
}

#[pyfunction]
pub fn init_beta_ts(policy: &IndexBase, n_actions: Any, seed: Any) -> PyResult<()> {
    policy.install(seed.py(), BetaTs::policy(size("n_actions", n_actions)?, scalars::seed(seed)?))
}

#[pyfunction]
pub fn init_three_phase(
    policy: &IndexBase,
    actions: Any,
    horizon: Any,
    noise_sd: Any,
    seed: Any,
) -> PyResult<()> {
    let (py, actions) = (actions.py(), Array::read("actions", actions, &[MATRIX])?);
    let (horizon, noise_sd) =
        (scalars::natural("horizon", horizon)?, number("noise_sd", noise_sd)?);
    let (rows, seed) = (actions.rows(), scalars::seed(seed)?);
    let built = run(py, f64::INFINITY, |cancel| {
        ThreePhase::policy(&rows, horizon, noise_sd, seed, cancel)
    })?;
    policy.install(py, Ok(built))
}

/// The phase, and the plan if there is one yet.
#[pyfunction]
pub fn three_phase_status(
    py: Python,
    policy: &IndexBase,
) -> PyResult<(&'static str, Option<Vec<f64>>)> {
    let policy = policy.state.lock(py)?;
    let rule = policy.rule::<ThreePhase>().or_raise()?;
    Ok((rule.phase(), rule.plan().map(<[f64]>::to_vec)))
}

#[pyfunction]
pub fn init_glm_ucb(
    policy: &FeatureBase,
    dim: Any,
    family: Any,
    alpha: Any,
    ridge: Any,
    seed: Any,
) -> PyResult<()> {
    let (family, settings) =
        (scalars::family(family)?, (number("alpha", alpha)?, number("ridge", ridge)?));
    policy.install(dim.py(), glm_ucb(size("dim", dim)?, family, settings, scalars::seed(seed)?))
}

#[pyfunction]
pub fn init_glm_ts(
    policy: &FeatureBase,
    dim: Any,
    family: Any,
    ridge: Any,
    seed: Any,
) -> PyResult<()> {
    let (family, ridge) = (scalars::family(family)?, number("ridge", ridge)?);
    policy.install(dim.py(), glm_ts(size("dim", dim)?, family, ridge, scalars::seed(seed)?))
}

#[pyfunction]
pub fn init_finite_ucb(
    policy: &IndexBase,
    table: Any,
    noise_sd: Any,
    delta: Any,
    confidence_set: Any,
    seed: Any,
) -> PyResult<()> {
    let (table, kind) =
        (Array::read("table", table, &[TABLE])?, scalars::text("confidence_set", confidence_set)?);
    let settings = (number("noise_sd", noise_sd)?, number("delta", delta)?);
    policy
        .install(seed.py(), FiniteUcb::policy(&table.rows(), settings, &kind, scalars::seed(seed)?))
}

#[pyfunction]
pub fn init_finite_ts(
    policy: &IndexBase,
    table: Any,
    noise_sd: Any,
    prior: Option<Any>,
    family: Any,
    seed: Any,
) -> PyResult<()> {
    let (table, family) =
        (Array::read("table", table, &[TABLE])?, scalars::text("family", family)?);
    let (prior, noise_sd) = (chances("prior", prior)?, number("noise_sd", noise_sd)?);
    policy.install(
        seed.py(),
        FiniteTs::policy(
            &table.rows(),
            noise_sd,
            (prior.as_deref(), &family),
            scalars::seed(seed)?,
        ),
    )
}

#[pyfunction]
pub fn finite_ucb_plausible<'py>(
    py: Python<'py>,
    policy: &IndexBase,
) -> PyResult<Bound<'py, PyAny>> {
    Ok(vector(py, policy.state.lock(py)?.rule::<FiniteUcb>().or_raise()?.plausible()))
}

#[pyfunction]
pub fn finite_ucb_widths<'py>(py: Python<'py>, policy: &IndexBase) -> PyResult<Bound<'py, PyAny>> {
    Ok(vector(py, policy.state.lock(py)?.rule::<FiniteUcb>().or_raise()?.widths()))
}

#[pyfunction]
pub fn finite_ts_posterior<'py>(
    py: Python<'py>,
    policy: &IndexBase,
) -> PyResult<Bound<'py, PyAny>> {
    Ok(vector(py, policy.state.lock(py)?.rule::<FiniteTs>().or_raise()?.posterior()))
}
