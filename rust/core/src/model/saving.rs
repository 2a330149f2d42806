//! Models over features, to and from their stored form.
//!
//! The ranges here are far beyond what legal data can reach, and short of where a score overflows.

use std::ops::RangeInclusive;

use super::arms::{Arm, ArmsModel, Provenance};
use super::glm::Glm;
use super::prior::Prior;
use super::reward_stats::{ResidualSums, RewardStats};
use super::ridge::Ridge;
use super::shared::SharedModel;
use super::span::{Normal, Span};
use super::{forgetting, glm};
use crate::Result;
use crate::format::{Floats, Label, all_in, both, counter, expect, stored, within};
use crate::kernel::{Padded, UdFactor};
use crate::limits::{self, MAX_MAGNITUDE, MAX_SCALE};

const NORMALS: RangeInclusive<f64> = within(1e200);

impl SharedModel {
    /// Its stored form, unless its numbers have overflowed.
    pub fn store(&self) -> Result<stored::Model<'_>> {
        let prior = self.prior();
        Ok(stored::Model {
            regression: store_regression(self.ridge(), prior)?,
            tally: store_stats(self.stats())?,
            span: self.span().map(store_span).transpose()?,
            history: self.glm.as_deref().map(|glm| store_history(glm, prior)).transpose()?,
            rota: self.schedule.as_ref().map(|schedule| stored::Rota {
                ridges: Floats::of(&schedule.ridges),
                cursor: schedule.cursor,
            }),
        })
    }

    /// Fills in an untrained model, with any features that had been added.
    pub fn restore(&mut self, stored: stored::Model) -> Result<()> {
        let dim = stored.regression.diagonal.count();
        expect(dim >= self.dim(), "dim")?;
        self.add_features(dim - self.dim())?;
        let prior = &self.prior().clone();
        self.ridge = restore_regression(stored.regression, dim, prior)?;
        restore_stats(&mut self.stats, &stored.tally)?;
        expect(self.ridge.count() == self.stats.count(), "count")?;
        expect(prior.is_flat() || stored.span.is_none(), "span")?;
        self.span = stored.span.map(|span| restore_span(span, dim)).transpose()?;
        self.glm = restore_history(stored.history, dim, prior)?;
        if let Some((schedule, stored)) = both(self.schedule.as_mut(), stored.rota, "rota")? {
            expect(stored.cursor < dim, "cursor")?;
            (schedule.ridges, schedule.cursor) =
                (stored.ridges.read("ridges", dim, 0.0..=prior.precision())?, stored.cursor);
        }
        Ok(())
    }
}

impl ArmsModel {
    /// Its stored form, unless its numbers have overflowed.
    pub fn store(&self, labels: Vec<Label>) -> Result<stored::PerArm<'_>> {
        fn store<'a>(arm: &'a Arm, prior: &Prior) -> Result<Box<stored::Arm<'a>>> {
            Ok(Box::new(stored::Arm {
                regression: store_regression(&arm.ridge, prior)?,
                history: arm.history.as_deref().map(|glm| store_history(glm, prior)).transpose()?,
                copied: arm.provenance.copied,
                since: arm.provenance.since,
            }))
        }
        let each = size_of::<stored::Arm>() + 32 * self.coefficients();
        let trained = self.arms.iter().flatten().count();
        limits::reserve("saving the arms", trained * each + 32 * self.arms())?;
        let arms = self.arms.iter().map(|arm| arm.as_ref().map(|arm| store(arm, self.prior())));
        Ok(stored::PerArm {
            dim: self.dim(),
            intercept: self.has_intercept(),
            labels,
            arms: arms.map(Option::transpose).collect::<Result<_>>()?,
            tally: store_stats(self.stats())?,
            age: self.age,
            inflation: self.variance_scale,
        })
    }

    /// Becomes the stored model, which had this prior. Returns the labels of its arms.
    pub fn restore(&mut self, stored: stored::PerArm) -> Result<Vec<Label>> {
        expect(stored.labels.len() == stored.arms.len(), "labels")?;
        expect(stored.dim >= self.dim(), "dim")?;
        let prior = self.prior().grown(stored.dim - self.dim())?;
        *self = Self::new(&prior, stored.arms.len(), stored.intercept)?;
        let trained = stored.arms.iter().flatten().count();
        limits::reserve("the arms", trained * self.arm_bytes())?;
        let (dim, prior) = (self.coefficients(), &self.prior().clone());
        for (out, arm) in self.arms.iter_mut().zip(stored.arms) {
            let Some(arm) = arm else { continue };
            let ridge = restore_regression(arm.regression, dim, prior)?;
            let history = restore_history(arm.history, dim, prior)?;
            expect(ridge.count() > 0, "count")?;
            let provenance = Provenance { copied: arm.copied, since: arm.since };
            *out = Some(Arm { ridge, history, provenance });
        }
        restore_stats(&mut self.stats, &stored.tally)?;
        expect(stored.age < forgetting::longest_period(prior.discount()), "age")?;
        let most =
            if prior.discount() < 1.0 { forgetting::MOST_VARIANCE_RATIO * 1.01 } else { 1.0 };
        expect((1.0..=most).contains(&stored.inflation), "inflation")?;
        (self.age, self.variance_scale) = (stored.age, stored.inflation);
        Ok(stored.labels)
    }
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
    let mut factor = UdFactor::scaled_identity(dim, 0.0);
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

fn check_stats(stats: &RewardStats) -> Result<()> {
    let RewardStats { count, remembered, weight, offset, mean, squares, residual_sums, .. } =
        *stats;
    counter("count", count)?;
    let sizes_fit =
        (0.0..=1e20).contains(&remembered) && (0.0..=1e60).contains(&weight) && squares.is_finite();
    let means_fit = all_in(&[offset, mean], within(1e60)) && stats.reward_power() <= 1e121;
    expect(sizes_fit && means_fit && all_in(&residual_sums.0, within(1e260)), "tally")
}

fn store_stats(stats: &RewardStats) -> Result<stored::Tally> {
    check_stats(stats)?;
    let RewardStats {
        count,
        remembered,
        weight,
        offset,
        mean,
        squares,
        residual_sums: ResidualSums(misfit),
        ..
    } = *stats;
    Ok(stored::Tally { count, remembered, weight, offset, mean, squares, misfit })
}

fn restore_stats(stats: &mut RewardStats, stored: &stored::Tally) -> Result<()> {
    let stored::Tally { count, remembered, weight, offset, mean, squares, misfit } = *stored;
    *stats = RewardStats {
        count,
        remembered,
        weight,
        offset,
        mean,
        squares,
        residual_sums: ResidualSums(misfit),
        ..*stats
    };
    check_stats(stats)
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
    let rows = stored.rewards.count();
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
