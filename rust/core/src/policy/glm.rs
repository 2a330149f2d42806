//! UCB and Thompson sampling for clicks and counts, on the Laplace approximation `N(m, H⁻¹)`.
//!
//! The link is rising, so both rank on the scale of `x·theta`, where no two scores saturate into a
//! tie. They are the linear rules on another model.

use super::classes::Parts;
use super::lin_ts::LinTs;
use super::lin_ucb::LinUcb;
use super::recipe::Arguments;
use crate::error::Result;
use crate::model::{Family, Prior};

fn prior(arguments: &mut Arguments) -> Result<Prior> {
    Ok(arguments.prior()?.with_family(Family::named(&arguments.text("family")?)?))
}

/// Plays the highest `g(x·m + alpha·sqrt(xᵀH⁻¹x))`. This index has no guarantee.
pub(super) fn build_ucb(arguments: &mut Arguments) -> Result<Parts> {
    Parts::ranking(LinUcb::new(arguments)?, prior(arguments)?)
}

/// Plays the best action under one draw from `N(m, H⁻¹)`: GLM-TSL of Kveton and others (2020).
pub(super) fn build_ts(arguments: &mut Arguments) -> Result<Parts> {
    Parts::ranking(LinTs::with_unit_noise(), prior(arguments)?)
}
