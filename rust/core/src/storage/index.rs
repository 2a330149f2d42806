//! Policies over numbered actions, to and from their stored form.

use std::any::Any;

use super::floats::Floats;
use super::linear::{both, restore_model, store_model, within};
use super::stored::{self, Learnt};
use super::{counter, expect};
use crate::error::Result;
use crate::model::{Footprint, Pulls};
use crate::policy::IndexPolicy;
use crate::policy::index::three_phase::Plan;
use crate::policy::index::{Sums, ThreePhase};

pub(super) fn store(policy: &IndexPolicy) -> Result<Learnt<'_>> {
    crate::limits::reserve("saving the policy", policy.bytes())?;
    let Sums { pulls, costs } = policy.rule.sums();
    Ok(Learnt::Index(Box::new(stored::Index {
        count: policy.count(),
        pulls: pulls.map(|pulls| stored::Pulls {
            counts: Floats::Values(pulls.counts.into()),
            sums: Floats::Values(pulls.sums.into()),
        }),
        costs: Floats::Values(costs.into()),
        phases: policy.rule::<ThreePhase>().ok().map(store_phases).transpose()?,
    })))
}

fn store_phases(rule: &ThreePhase) -> Result<stored::Phases<'_>> {
    Ok(stored::Phases {
        spanner: rule.spanner.clone(),
        model: store_model(&rule.model)?,
        plan: rule.plan.as_ref().map(|plan| stored::Plan {
            plays: Floats::of(&plan.plays),
            theta: Floats::of(&plan.theta),
            tolerance: plan.tolerance,
            longest: plan.longest,
        }),
        recovering: rule.recovering,
        cursor: rule.cursor,
    })
}

/// Fills in an untrained policy.
pub(super) fn restore(policy: &mut IndexPolicy, stored: stored::Index) -> Result<()> {
    let (actions, untrained) = (policy.actions(), policy.rule.sums());
    let pulls = both(untrained.pulls, stored.pulls, "pulls")?
        .map(|(_, pulls)| restore_pulls(pulls, actions));
    let costs = stored.costs.read("costs", untrained.costs.len(), -1e280..=f64::INFINITY)?;
    policy.rule.restore(Sums { pulls: pulls.transpose()?, costs })?;
    policy.count = counter("count", stored.count)?;

    let rule: &mut dyn Any = &mut *policy.rule;
    let Some((rule, stored)) = both(rule.downcast_mut::<ThreePhase>(), stored.phases, "phases")?
    else {
        return Ok(());
    };
    let dim = rule.model.dim();
    expect(
        (1..=dim).contains(&stored.spanner.len())
            && stored.spanner.iter().all(|&action| action < actions),
        "spanner",
    )?;
    expect(stored.cursor <= actions, "cursor")?;
    restore_model(&mut rule.model, stored.model)?;
    (rule.spanner, rule.recovering, rule.cursor) =
        (stored.spanner, stored.recovering, stored.cursor);
    if let Some(plan) = stored.plan {
        rule.plan = Some(Plan {
            plays: plan.plays.read("plays", actions, 0.0..=f64::INFINITY)?,
            theta: plan.theta.read("theta", dim, within(f64::MAX))?,
            tolerance: plan.tolerance,
            longest: plan.longest,
        });
    }
    Ok(())
}

fn restore_pulls(stored: stored::Pulls, actions: usize) -> Result<Pulls> {
    let counts = stored.counts.read("counts", actions, 0.0..=1e16)?;
    expect(counts.iter().all(|count| count.fract() == 0.0), "counts")?;
    let total = counter(
        "counts",
        counts.iter().fold(0, |total: u64, &count| total.saturating_add(count as u64)),
    )?;
    Ok(Pulls { sums: stored.sums.read("sums", actions, within(1e70))?, counts, total })
}
