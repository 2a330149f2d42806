//! UCB and Thompson sampling for clicks and counts, on the Laplace approximation `N(m, H⁻¹)`.
//!
//! The link is rising, so both rank on the scale of `x·theta`, where no two scores saturate into a
//! tie. They are the linear rules on another model.

use super::{FeaturePolicy, LinTs, LinUcb};
use crate::error::Result;
use crate::model::{Family, Prior};

/// Plays the highest `g(x·m + alpha·sqrt(xᵀH⁻¹x))`. This index has no guarantee.
pub fn glm_ucb(
    dim: usize,
    family: Family,
    (alpha, ridge): (f64, f64),
    seed: u64,
) -> Result<FeaturePolicy> {
    Ok(FeaturePolicy::new(
        LinUcb::new("GLMUCB", alpha)?,
        Prior::ridge(dim, ridge)?.with_family(family),
        seed,
    ))
}

/// Plays the best action under one draw from `N(m, H⁻¹)`: GLM-TSL of Kveton and others (2020).
pub fn glm_ts(dim: usize, family: Family, ridge: f64, seed: u64) -> Result<FeaturePolicy> {
    Ok(FeaturePolicy::new(
        LinTs::with_unit_noise(),
        Prior::ridge(dim, ridge)?.with_family(family),
        seed,
    ))
}
