//! Making a per-arm policy from a template, and finding its arms again.

use std::any::Any;

use super::any::AnyPolicy;
use super::generic::Policy;
use super::learners::linear::Linear;
use super::learners::per_arm::{NamedArms, PerArm};
use super::learners::self_tuning::{Refit, SelfTuning};
use crate::{Error, Result};

/// The keys under which a file holds a per-arm learner.
pub(super) const KEYS: [&str; 2] = [PerArm::KEY, PerArm::TUNED_KEY];

/// A policy with the rule, prior and seed of an untrained template, and a model for each arm.
pub fn per_arm(
    template: &dyn AnyPolicy,
    arms: usize,
    intercept: bool,
) -> Result<Box<dyn AnyPolicy>> {
    let (class, count) = (template.recipe().class, template.learner().count());
    let unfit = || {
        Error::Unsupported(format!("template must rank arms under a prior, which {class} does not"))
    };
    let trained = || Error::must_be("template", "untrained", format_args!("a count of {count}"));
    let check = || if count == 0 { Ok(()) } else { Err(trained()) };
    let template: &dyn Any = template;
    if let Some(template) = template.downcast_ref::<Policy<SelfTuning<Linear>>>() {
        check()?;
        return Ok(Box::new(template.map(|shared| shared.per_arm(arms, intercept))?));
    }
    let template: &Policy<Linear> = template.downcast_ref().ok_or_else(unfit)?;
    let policy = template.map(|shared| {
        if shared.model.prior().is_flat() {
            return Err(unfit());
        }
        check().and_then(|()| shared.per_arm(arms, intercept))
    });
    Ok(Box::new(policy?))
}

/// The arms of a policy that [`per_arm`] made.
pub fn named_arms(policy: &mut dyn AnyPolicy) -> Result<&mut dyn NamedArms> {
    if policy.learner().key() == PerArm::TUNED_KEY {
        return Ok(policy.downcast::<SelfTuning<PerArm>>()?);
    }
    Ok(policy.downcast::<PerArm>()?)
}
