//! Models over features, to and from their stored form.
//!
//! The ranges here are far beyond what legal data can reach, and short of where a score overflows.

use std::any::Any;
use std::ops::RangeInclusive;

use super::floats::{Floats, all_in};
use super::stored::{self, Label, Learnt};
use super::{counter, expect};
use crate::error::Result;
use crate::kernel::{Factor, Padded};
use crate::limits::{self, MAX_MAGNITUDE, MAX_SCALE};
use crate::model::arms::Arm;
use crate::model::glm::{self, Glm};
use crate::model::span::Normal;
use crate::model::tally::Misfit;
use crate::model::{ArmsModel, Prior, Ridge, SharedModel, Span, Tally, forgetting};
use crate::policy::asymptotic_ids::AsymptoticIds;
use crate::policy::chooser::Chooser;
use crate::policy::ids::{Backlog, Ids};
use crate::policy::{ArmPolicy, FeaturePolicy};

pub(super) const fn within(most: f64) -> RangeInclusive<f64> {
    -most..=most
}

const NORMALS: RangeInclusive<f64> = within(1e200);

pub(super) fn store_shared(policy: &FeaturePolicy) -> Result<Learnt<'_>> {
    let mixer: &dyn Any =
        if let Chooser::Mixes(mixer, _) = &policy.chooser { &**mixer } else { &() };
    Ok(Learnt::Shared(Box::new(stored::Shared {
        model: store_model(policy.model())?,
        backlog: mixer.downcast_ref::<Ids>().map(|rule| {
            let Backlog { outstanding, decided_since_feedback, pending } = rule.backlog;
            stored::Backlog { outstanding, decided_since_feedback, pending }
        }),
        schedule: mixer.downcast_ref::<AsymptoticIds>().map(|rule| stored::Schedule {
            rate: rule.rate,
            discarded: rule.discarded,
            exploited: Floats::of(&rule.exploited),
        }),
    })))
}

pub(super) fn restore_shared(policy: &mut FeaturePolicy, stored: stored::Shared) -> Result<()> {
    let dim = stored.model.regression.diagonal.len();
    expect(dim >= policy.model().dim(), "dim")?;
    policy.add_features(dim - policy.model().dim())?;
    restore_model(&mut policy.model, stored.model)?;
    let mixer: &mut dyn Any =
        if let Chooser::Mixes(mixer, _) = &mut policy.chooser { &mut **mixer } else { &mut () };
    if let Some((rule, stored)) = both(mixer.downcast_mut::<Ids>(), stored.backlog, "backlog")? {
        let stored::Backlog { outstanding, decided_since_feedback, pending } = stored;
        rule.backlog = Backlog {
            outstanding: counter("backlog", outstanding)?,
            decided_since_feedback,
            pending,
        };
    }
    if let Some((rule, stored)) =
        both(mixer.downcast_mut::<AsymptoticIds>(), stored.schedule, "schedule")?
    {
        expect(stored.rate >= 0.0, "rate")?;
        (rule.rate, rule.discarded) = (stored.rate, counter("discarded", stored.discarded)?);
        let len = stored.exploited.len();
        rule.exploited = stored.exploited.read("exploited", len, within(MAX_MAGNITUDE))?;
    }
    Ok(())
}

/// Checks that the file has a part exactly if the policy does.
pub(super) fn both<A, B>(own: Option<A>, stored: Option<B>, what: &str) -> Result<Option<(A, B)>> {
    expect(own.is_some() == stored.is_some(), what).map(|()| own.zip(stored))
}

pub(super) fn store_model(model: &SharedModel) -> Result<stored::Model<'_>> {
    let prior = model.prior();
    Ok(stored::Model {
        regression: store_regression(model.ridge(), prior)?,
        tally: store_tally(model.tally())?,
        span: model.span().map(store_span).transpose()?,
        history: model.glm.as_deref().map(|glm| store_history(glm, prior)).transpose()?,
        rota: model
            .rota
            .as_ref()
            .map(|rota| stored::Rota { ridges: Floats::of(&rota.ridges), cursor: rota.cursor }),
    })
}

fn store_span(span: &Span) -> Result<stored::Span<'_>> {
    limits::reserve("the policy's span", 2 * span.bytes())?;
    let normals: Vec<_> = span.normals.iter().flat_map(|normal| &normal.entries).copied().collect();
    expect(all_in(&normals, NORMALS), "normals")?;
    Ok(stored::Span {
        pivots: span.pivots.clone(),
        free: span.normals.iter().map(|normal| normal.column).collect(),
        normals: Floats::Values(normals.into()),
    })
}

/// Fills in an untrained model of the right size.
pub(super) fn restore_model(model: &mut SharedModel, stored: stored::Model) -> Result<()> {
    let (dim, prior) = (model.dim(), &model.prior().clone());
    model.ridge = restore_regression(stored.regression, dim, prior)?;
    restore_tally(&mut model.tally, &stored.tally)?;
    expect(model.ridge.count() == model.tally.count(), "count")?;
    expect(prior.is_flat() || stored.span.is_none(), "span")?;
    model.span = stored.span.map(|span| restore_span(span, dim)).transpose()?;
    model.glm = restore_history(stored.history, dim, prior)?;
    if let Some((rota, stored)) = both(model.rota.as_mut(), stored.rota, "rota")? {
        expect(stored.cursor < dim, "cursor")?;
        (rota.ridges, rota.cursor) =
            (stored.ridges.read("ridges", dim, 0.0..=prior.precision())?, stored.cursor);
    }
    Ok(())
}

fn restore_span(stored: stored::Span, dim: usize) -> Result<Span> {
    let (rank, mut columns) = (stored.pivots.len(), [&stored.pivots[..], &stored.free].concat());
    columns.sort_unstable();
    expect(rank < dim && columns.into_iter().eq(0..dim), "span")?;
    let entries = stored.normals.read("normals", rank * (dim - rank), NORMALS)?;
    let normal = |(at, &column): (usize, &usize)| Normal {
        column,
        entries: entries[at * rank..][..rank].to_vec(),
    };
    Ok(Span {
        normals: stored.free.iter().enumerate().map(normal).collect(),
        pivots: stored.pivots,
    })
}

pub(super) fn store_arms(model: &ArmsModel, labels: Vec<Label>) -> Result<Learnt<'_>> {
    fn store<'a>(arm: &'a Arm, prior: &Prior) -> Result<Box<stored::Arm<'a>>> {
        Ok(Box::new(stored::Arm {
            regression: store_regression(&arm.ridge, prior)?,
            history: arm.history.as_deref().map(|glm| store_history(glm, prior)).transpose()?,
            copied: arm.copied,
            since: arm.since,
        }))
    }
    let each = size_of::<stored::Arm>() + 32 * model.coefficients();
    limits::reserve(
        "saving the arms",
        model.arms.iter().flatten().count() * each + 32 * model.arms(),
    )?;
    let arms = model.arms.iter().map(|arm| arm.as_ref().map(|arm| store(arm, model.prior())));
    Ok(Learnt::PerArm(Box::new(stored::PerArm {
        dim: model.dim(),
        intercept: model.has_intercept(),
        labels,
        arms: arms.map(Option::transpose).collect::<Result<_>>()?,
        tally: store_tally(model.tally())?,
        age: model.age,
        inflation: model.inflation,
    })))
}

pub(super) fn restore_arms(
    template: &FeaturePolicy,
    stored: stored::PerArm,
    labels: usize,
) -> Result<ArmPolicy> {
    expect(labels == stored.arms.len(), "labels")?;
    expect(stored.dim >= template.model().dim(), "dim")?;
    let mut policy = template.per_arm(labels, stored.intercept)?;
    policy.add_features(stored.dim - template.model().dim())?;
    let model = &mut policy.model;
    let trained = stored.arms.iter().flatten().count();
    limits::reserve("the arms", trained * model.arm_bytes())?;
    let (dim, prior) = (model.coefficients(), &model.prior().clone());
    for (out, arm) in model.arms.iter_mut().zip(stored.arms) {
        let Some(arm) = arm else { continue };
        let (ridge, history) = (
            restore_regression(arm.regression, dim, prior)?,
            restore_history(arm.history, dim, prior)?,
        );
        expect(ridge.count() > 0, "count")?;
        *out = Some(Arm { ridge, history, copied: arm.copied, since: arm.since });
    }
    restore_tally(&mut model.tally, &stored.tally)?;
    expect(stored.age < forgetting::longest_period(prior.discount()), "age")?;
    let most = if prior.discount() < 1.0 { forgetting::MOST_INFLATION * 1.01 } else { 1.0 };
    expect((1.0..=most).contains(&stored.inflation), "inflation")?;
    (model.age, model.inflation) = (stored.age, stored.inflation);
    Ok(policy)
}

/// Checks a regression on its way into a file or out of one, so that what is saved also loads.
fn check_regression<const N: usize>(ridge: &Ridge<N>, prior: &Prior) -> Result<()> {
    // With no ridge to hold them, the numbers can be as large as the data are small.
    let (most, most_trace) = if prior.is_flat() { (1e250, f64::INFINITY) } else { (1e150, 1e100) };
    let (mut trace, mut fits) = (0.0, true);
    for (j, &variance) in ridge.factor().diagonal().iter().enumerate() {
        for entry in (0..=j).map(|i| ridge.factor().upper(i, j)) {
            trace += entry * variance * entry;
            fits &= entry.abs() <= most;
        }
    }
    expect(fits, "upper")?;
    expect(all_in(ridge.factor().diagonal(), 0.0..=f64::MAX) && trace <= most_trace, "diagonal")?;
    expect(ridge.estimates.iter().all(|estimate| all_in(estimate, within(most))), "estimates")?;
    expect(ridge.log_growth.abs() <= 1e30 && (1e-100..1e100).contains(&ridge.growth), "growth")?;
    counter("count", ridge.count).map(drop)
}

fn store_regression<'a, const N: usize>(
    ridge: &'a Ridge<N>,
    prior: &Prior,
) -> Result<stored::Regression<'a>> {
    check_regression(ridge, prior)?;
    Ok(stored::Regression {
        count: ridge.count,
        upper: Floats::Upper(ridge.factor()),
        diagonal: Floats::of(ridge.factor().diagonal()),
        estimates: ridge.estimates.iter().flat_map(|estimate| estimate.iter().copied()).collect(),
        log_growth: ridge.log_growth,
        growth: ridge.growth,
    })
}

fn restore_regression<const N: usize>(
    stored: stored::Regression,
    dim: usize,
    prior: &Prior,
) -> Result<Ridge<N>> {
    let upper = stored.upper.read("upper", dim * (dim - 1) / 2, within(f64::MAX))?;
    let diagonal = stored.diagonal.read("diagonal", dim, within(f64::MAX))?;
    let estimates = stored.estimates.read("estimates", N * dim, within(f64::MAX))?;
    limits::reserve("the model", Ridge::<N>::bytes(dim))?;
    let mut factor = Factor::scaled_identity(dim, 0.0);
    for j in 0..dim {
        let column = &upper[(j * j - j) / 2..][..j];
        factor.column_mut(j).zip(column).for_each(|((_, out), &entry)| *out = entry);
    }
    factor.diagonal_mut().copy_from_slice(&diagonal);
    let ridge = Ridge {
        factor,
        estimates: std::array::from_fn(|which| {
            Padded::from_slice(&estimates[which * dim..][..dim])
        }),
        log_growth: stored.log_growth,
        growth: stored.growth,
        count: stored.count,
    };
    check_regression(&ridge, prior).map(|()| ridge)
}

fn check_tally(tally: &Tally) -> Result<()> {
    let Tally { count, remembered, weight, offset, mean, squares, misfit, .. } = *tally;
    counter("count", count)?;
    let sizes_fit =
        (0.0..=1e20).contains(&remembered) && (0.0..=1e60).contains(&weight) && squares.is_finite();
    let means_fit = all_in(&[offset, mean], within(1e60)) && tally.reward_power() <= 1e121;
    expect(sizes_fit && means_fit && all_in(&misfit.0, within(1e260)), "tally")
}

fn store_tally(tally: &Tally) -> Result<stored::Tally> {
    check_tally(tally)?;
    let Tally { count, remembered, weight, offset, mean, squares, misfit: Misfit(misfit), .. } =
        *tally;
    Ok(stored::Tally { count, remembered, weight, offset, mean, squares, misfit })
}

fn restore_tally(tally: &mut Tally, stored: &stored::Tally) -> Result<()> {
    let stored::Tally { count, remembered, weight, offset, mean, squares, misfit } = *stored;
    *tally = Tally {
        count,
        remembered,
        weight,
        offset,
        mean,
        squares,
        misfit: Misfit(misfit),
        ..*tally
    };
    check_tally(tally)
}

fn store_history<'a, const N: usize>(
    glm: &'a Glm<N>,
    prior: &Prior,
) -> Result<stored::History<'a>> {
    Ok(stored::History {
        anchor: store_regression(&glm.anchor, prior)?,
        features: Floats::of(&glm.features),
        rewards: Floats::of(&glm.rewards),
        weights: Floats::of(&glm.weights),
        capacity: glm.capacity,
        due: glm.due,
    })
}

fn restore_history<const N: usize>(
    stored: Option<stored::History>,
    dim: usize,
    prior: &Prior,
) -> Result<Option<Box<Glm<N>>>> {
    let Some((family, stored)) = both(prior.family(), stored, "history")? else { return Ok(None) };
    let rows = stored.rewards.len();
    expect(((rows + 1).max(2)..=glm::capacity(dim, 1)).contains(&stored.capacity), "capacity")?;
    let rewards = stored.rewards.read("rewards", rows, within(MAX_MAGNITUDE))?;
    rewards.iter().try_for_each(|&reward| family.check("each reward", reward).map(drop))?;
    Ok(Some(Box::new(Glm {
        family,
        anchor: restore_regression(stored.anchor, dim, prior)?,
        features: stored.features.read("features", rows * dim, within(MAX_MAGNITUDE))?,
        rewards,
        weights: stored.weights.read("weights", rows, 0.0..=MAX_SCALE)?,
        capacity: stored.capacity,
        due: stored.due,
    })))
}
