//! UCB and Thompson sampling for clicks and counts, on the Laplace approximation `N(m, H⁻¹)`.
//!
//! The link is rising, so both rank on the scale of `x·theta`, where no two scores saturate into a
//! tie. They are the linear rules on another model.

use super::lin_ts::LinTs;
use super::lin_ucb::LinUcb;
use crate::Result;
use crate::model::{Family, Prior};
use crate::policy::any::AnyPolicy;
use crate::policy::arguments::Arguments;
use crate::policy::generic::Policy;
use crate::policy::learners::linear::Linear;

fn prior(arguments: &mut Arguments) -> Result<Prior> {
    Ok(arguments.prior()?.with_family(Family::named(&arguments.text("family")?)?))
}

/// Plays the highest `g(x·m + alpha·sqrt(xᵀH⁻¹x))`. This index has no guarantee.
pub(crate) fn build_ucb(arguments: &mut Arguments) -> Result<Box<dyn AnyPolicy>> {
    Policy::boxed(Linear::new(LinUcb::new(arguments)?, prior(arguments)?)?, arguments)
}

/// Plays the best action under one draw from `N(m, H⁻¹)`: GLM-TSL of Kveton and others (2020).
pub(crate) fn build_ts(arguments: &mut Arguments) -> Result<Box<dyn AnyPolicy>> {
    Policy::boxed(Linear::new(LinTs::with_unit_noise(), prior(arguments)?)?, arguments)
}
