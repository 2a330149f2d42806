//! Forgetting that keeps the prior.
//!
//! Each update multiplies `V` by the discount. Left at that, the ridge would die out with the data,
//! and untouched directions would overflow. So each coordinate's ridge is topped up from time to
//! time, by a row that observes the prior mean. It never falls more than a tenth short.

use std::ops::Range;

use super::footprint::Footprint;
use super::observations::Observations;
use super::prior::Prior;
use super::reward_stats::ResidualSums;
use super::ridge::Ridge;
use crate::kernel::{Padded, WeightedRow};
use crate::{Cancel, Result};

/// The most by which a variance may exceed that under a constant ridge.
pub(super) const MOST_VARIANCE_RATIO: f64 = 1.1;
/// Data count for no less than this in one step, which keeps the factors finite.
const LEAST_DECAY: f64 = 1e-40;

/// What is left of a weight after this many updates.
#[inline]
pub(super) fn decay(discount: f64, steps: u64) -> f64 {
    match steps {
        0 => 1.0,
        1 => discount,
        _ => discount.powf(steps as f64).max(LEAST_DECAY),
    }
}

/// The most updates from one top-up of a coordinate to its next.
pub(super) fn longest_period(discount: f64) -> u64 {
    1 + (MOST_VARIANCE_RATIO.ln() / discount.ln().abs()).min(1e18) as u64
}

/// The weights that the rows of a batch have at its end, times `scale`.
pub(super) fn faded_weights(data: &Observations, discount: f64, scale: f64) -> Vec<f64> {
    let (mut weights, mut share) = (vec![0.0; data.count()], 1.0);
    for (row, weight) in
        weights.iter_mut().enumerate().rev().filter(|(row, _)| data.weight(*row) > 0.0)
    {
        *weight = data.weight(row) * share * scale;
        share *= discount;
        if share < LEAST_DECAY {
            break;
        }
    }
    weights
}

/// Learns a batch in pieces, each of which ages the model by little: all of them or, after an error, none.
///
/// A top-up leaves an error in proportion to the estimate, which then acts as a prior mean. In one
/// step from a huge outlier it would swamp the new data; in pieces it fades, as it does in a stream.
pub(super) fn in_pieces<M: Footprint>(
    model: &mut M,
    data: Observations,
    discount: f64,
    cancel: &Cancel,
    learn: impl Fn(&mut M, Observations, Range<usize>) -> Result<()>,
) -> Result<()> {
    let size = (1e-6_f64.ln() / -discount.ln().abs()).ceil() as usize;
    if data.count() <= size {
        return learn(model, data, 0..data.count());
    }
    data.rows.check_all(cancel)?;
    // All before the last 25 pieces counts for under 1e-150, and can go in one.
    let steps = (1..data.count()).rev().filter(|&row| data.weight(row) > 0.0);
    let starts: Vec<_> = steps.skip(size - 1).step_by(size).take(25).collect();
    let (mut next, mut start) = (model.try_clone()?, 0);
    for end in starts.into_iter().rev().chain([data.count()]) {
        let weights = data.weights.map(|weights| &weights[start..end]);
        let piece = Observations {
            rows: data.rows.slice(start..end),
            rewards: &data.rewards[start..end],
            weights,
        };
        learn(&mut next, piece, start..end)?;
        start = end;
    }
    *model = next;
    Ok(())
}

/// Workspace for top-ups.
#[derive(Clone, Debug, Default)]
pub(super) struct TopUp {
    unit: Padded,
    gain: Padded,
}

impl TopUp {
    /// Adds `weight` to one coordinate's ridge.
    #[inline]
    fn add<const N: usize>(
        &mut self,
        ridge: &mut Ridge<N>,
        prior: &Prior,
        feature: usize,
        weight: f64,
        residual_sums: &mut ResidualSums,
    ) {
        if self.unit.len() != ridge.dim() {
            (self.unit, self.gain) = (Padded::zeros(ridge.dim()), Padded::zeros(ridge.dim()));
        }
        let mut targets = [0.0; N];
        (targets[0], self.unit[feature]) = (prior.mean(feature), 1.0);
        ridge.absorb(WeightedRow { x: &self.unit, weight }, targets, &mut self.gain, residual_sums);
        self.unit[feature] = 0.0;
        // What is known of a feature that no longer occurs would end as subnormal numbers, which
        // never reach 0 and slow some processors a hundredfold.
        let estimates = ridge.estimates.iter_mut().map(|estimate| &mut estimate[feature]);
        let entries = ridge.factor.column_mut(feature).map(|(_, entry)| entry);
        entries
            .chain(estimates)
            .filter(|value| value.abs() < 1e-140)
            .for_each(|value| *value = 0.0);
    }

    /// Multiplies the weight of a regression's data by `decay`, and restores its whole ridge.
    pub(super) fn renew<const N: usize>(
        &mut self,
        ridge: &mut Ridge<N>,
        prior: &Prior,
        decay: f64,
        residual_sums: &mut ResidualSums,
    ) {
        age(ridge, decay);
        for feature in 0..ridge.dim() {
            self.add(ridge, prior, feature, prior.precision() * (1.0 - decay), residual_sums);
        }
    }
}

#[inline]
fn age<const N: usize>(ridge: &mut Ridge<N>, decay: f64) {
    let growth = 1.0 / decay;
    ridge.factor.diagonal_mut().iter_mut().for_each(|variance| *variance *= growth);
}

/// The top-ups of one regression: a few coordinates, in turn, before each update.
#[derive(Clone, Debug)]
pub(super) struct RidgeSchedule {
    /// The ridge that each coordinate has left.
    pub(super) ridges: Vec<f64>,
    /// The next coordinate to top up.
    pub(super) cursor: usize,
    period: u64,
    top_up: TopUp,
}

impl RidgeSchedule {
    /// For a prior that forgets, and no data.
    pub(super) fn new(prior: &Prior) -> Self {
        let ridges = vec![prior.precision(); prior.dim()];
        let period = longest_period(prior.discount());
        Self { ridges, cursor: 0, period, top_up: TopUp::default() }
    }

    /// The top-ups in one update.
    #[inline]
    pub(super) fn each_step(&self) -> u64 {
        (self.ridges.len() as u64).div_ceil(self.period)
    }

    /// Does the forgetting of this many updates at once. Only each coordinate's last top-up matters.
    #[inline]
    pub(super) fn advance(
        &mut self,
        ridge: &mut Ridge,
        prior: &Prior,
        steps: u64,
        residual_sums: &mut ResidualSums,
    ) {
        let dim = self.ridges.len() as u64;
        let each = self.each_step();
        let left = decay(prior.discount(), steps);
        age(ridge, left);
        self.ridges.iter_mut().for_each(|own| *own *= left);
        let turns = steps * each;
        for turn in turns.saturating_sub(dim)..turns {
            let feature = ((self.cursor as u64 + turn) % dim) as usize;
            let due = prior.precision() * decay(prior.discount(), steps - 1 - turn / each);
            let weight = (due - std::mem::replace(&mut self.ridges[feature], due)).max(0.0);
            self.top_up.add(ridge, prior, feature, weight, residual_sums);
        }
        self.cursor = ((self.cursor as u64 + turns) % dim) as usize;
    }
}
