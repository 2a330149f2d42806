//! Gaussian information-directed sampling. This is the project's own construction, with no proof.
//!
//! Each challenger `x` differs from the leader by a Gaussian with mean `−gap` and deviation `s`.
//! Its worth is `s·phi(gap / s)`, and the largest worth is the regret expected of the leader. The
//! information of an action is the first-order drop in all worths after one play of it.

use super::mix::{Mix, Mixer};
use super::{FeaturePolicy, LinTs, Rule};
use crate::cancel::Cancel;
use crate::error::Result;
use crate::kernel::{BATCH, Column, Inflation, Isa, Picks, Rows};
use crate::limits;
use crate::model::{Prior, Quantity, Tally};
use crate::search::{Contest, Field};

/// A challenger that is provably worth less than this share of the best one is left out.
const NEGLIGIBLE: f64 = 1e-9;

/// The rule's parameters, and workspace.
#[derive(Clone, Debug, Default)]
pub struct Ids {
    noise_sd: Option<f64>,
    ridge: f64,
    /// With learnt noise, the rule that takes over while much feedback is outstanding.
    stand_in: Option<LinTs>,
    backlog: Backlog,
    rows: Vec<u32>,
    values: Column,
}

/// How late the feedback is. Decisions alone never change the rule: only an update does.
#[derive(Clone, Copy, Debug, Default)]
struct Backlog {
    /// Decisions that have had no feedback.
    outstanding: u64,
    decided_since_feedback: bool,
    /// The other decisions that were outstanding when feedback last followed a decision.
    pending: u64,
}

impl Ids {
    /// An untrained policy. With no `noise_sd`, it is learnt.
    pub fn policy(
        dim: usize,
        noise_sd: Option<f64>,
        ridge: f64,
        seed: u64,
    ) -> Result<FeaturePolicy> {
        let noise_sd = noise_sd.map(|sd| limits::positive("noise_sd", sd)).transpose()?;
        Ok(FeaturePolicy::mixing(
            Self {
                noise_sd,
                ridge,
                stand_in: noise_sd.is_none().then(|| LinTs::learning(ridge)),
                ..Self::default()
            },
            Prior::ridge(dim, ridge)?,
            seed,
        ))
    }

    fn inflation(&self, tally: &Tally) -> Inflation {
        let Some(noise_sd) = self.noise_sd else {
            let (shape, scale) = tally.noise_posterior();
            let even = scale / shape;
            return Inflation { even, steep: self.ridge * (tally.reward_power() - even).max(0.0) };
        };
        Inflation { even: noise_sd * noise_sd, steep: 0.0 }
    }

    /// The worth of 1 to 64 challengers, left in `values`. Returns the largest.
    #[inline]
    fn appraise(
        values: &mut Column,
        (field, contest): (&Field, &mut Contest),
        picks: Picks,
        inflation: Inflation,
    ) -> f64 {
        contest.compare(field, picks, inflation);
        contest.projection.improvements(Isa::active(), (&contest.gaps, picks), values);
        values[..picks.len()].iter().fold(0.0, |a, &b| if b > a { b } else { a })
    }

    /// Lists the challengers that could matter. Returns a bound on any action's deviation.
    fn shortlist(&mut self, field: &Field, contest: &mut Contest, inflation: Inflation) -> f64 {
        if field.rows.len() <= BATCH {
            contest.list(&mut self.rows, |_, _| true);
            return f64::INFINITY;
        }
        let (slope, own) = (contest.slope(field, inflation), contest.norms[contest.leader]);
        let (mut longest, mut nearest) = (0.0, (f64::INFINITY, contest.leader));
        for (row, (&gap, &norm)) in contest.gaps.iter().zip(&contest.norms).enumerate() {
            longest = if norm > longest { norm } else { longest };
            if gap < nearest.0 && gap > 0.0 {
                nearest = (gap, row);
            }
        }
        let worth = Self::appraise(
            &mut self.values,
            (field, contest),
            Picks::range(nearest.1..nearest.1 + 1),
            inflation,
        );
        // Beyond this many of its largest possible deviations, a challenger's worth is negligible.
        let z = (2.0 * (0.4 * slope * (longest + own) / (NEGLIGIBLE * worth)).ln()).sqrt();
        let reach = if z < 25.0 { z * slope } else { f64::INFINITY };
        contest.list(&mut self.rows, |gap, norm| gap <= reach * (norm + own));
        slope * longest
    }

    /// Weighs the listed rows as alternatives.
    fn weigh(
        &mut self,
        (field, contest): (&Field, &mut Contest),
        inflation: Inflation,
        mix: &mut Mix,
        out: &mut [f64],
    ) -> Result<()> {
        for picks in Picks::List(&self.rows).chunks(BATCH) {
            field.cancel.check()?;
            contest.project(field, picks, inflation);
            contest.alignments(&mut self.values);
            for (at, row) in picks.iter().enumerate() {
                let information =
                    self.values[at] * explained(contest.projection.deviations[at], inflation);
                mix.weigh(row, contest.gaps[row], information, out);
            }
        }
        Ok(())
    }
}

/// The share of an action's variance that one play of it removes.
#[inline]
fn explained(deviation: f64, inflation: Inflation) -> f64 {
    1.0 / (1.0 + inflation.even / (deviation * deviation))
}

impl Mixer for Ids {
    fn name(&self) -> &'static str {
        "IDS"
    }

    fn duplicate(&self) -> Box<dyn Mixer> {
        Box::new(Self { rows: Vec::new(), ..*self })
    }

    fn mix(
        &mut self,
        field: &Field,
        contest: &mut Contest,
        coin: Option<f64>,
        information: &mut [f64],
    ) -> Result<Mix> {
        let (leader, inflation) = (contest.leader, self.inflation(field.model.tally()));
        let widest = self.shortlist(field, contest, inflation);
        let (mut regret, batches) = (0.0_f64, self.rows.len().div_ceil(BATCH));
        // An action's chance is at most regret / gap, so only gaps below this can be played.
        let playable = |regret: f64| coin.map_or(f64::INFINITY, |coin| regret / coin);
        for (batch, picks) in Picks::List(&self.rows).chunks(BATCH).enumerate() {
            regret =
                regret.max(Self::appraise(&mut self.values, (field, contest), picks, inflation));
            if batch + 1 == batches {
                let (bar, mut gaps) = (playable(regret), contest.gaps.iter().enumerate());
                if regret == 0.0 || gaps.all(|(row, &gap)| gap >= bar || row == leader) {
                    return Ok(Mix::of_leader(leader, regret, 0.0));
                }
            }
            if batch == 0 {
                contest.clear_sum();
            }
            field.cancel.check()?;
            contest.add_directions(&self.values);
        }
        let most_information = contest.finish_sum(field) * explained(widest, inflation);

        let (bar, mut mix) = (playable(regret), Mix::of_leader(leader, regret, 0.0));
        contest.list(&mut self.rows, |gap, _| gap < bar);
        contest.put_leader_first(&mut self.rows);
        self.weigh((field, contest), inflation, &mut mix, information)?;
        if coin.is_some_and(|coin| coin < mix.probability) {
            // It is played unless an action that this coin would not play makes a better mix.
            let hopeless = mix.hopeless_gap(bar, most_information);
            contest.list(&mut self.rows, |gap, _| (gap >= bar) & (gap < hopeless));
            self.weigh((field, contest), inflation, &mut mix, information)?;
        }
        Ok(mix)
    }

    /// A mix ignores the plays that are already under way, and would repeat them. So it gives way
    /// before any data, and wherever those plays are due to halve the variance of its choice.
    fn stand_in(&self, field: &Field, row: usize, chance: f64) -> Option<&dyn Rule> {
        let (rule, model, pending) =
            (self.stand_in.as_ref()?, field.model, self.backlog.pending as f64);
        let variance = || {
            model
                .evaluate(&field.rows.in_stack(row, 1), Quantity::Width, &Cancel::never())
                .map_or(0.0, |width| width[0] * width[0])
        };
        (model.tally().count() == 0 || (pending > 0.0 && pending * chance * variance() > THRESH))
            .then_some(rule as &dyn Rule)
    }

    fn played(&mut self, decisions: u64, _: Option<(&Rows, usize)>) {
        self.backlog.outstanding += decisions;
        self.backlog.decided_since_feedback |= decisions > 0;
    }

    fn fed(&mut self, observations: u64) {
        let backlog = &mut self.backlog;
        if std::mem::take(&mut backlog.decided_since_feedback) {
            backlog.pending = backlog.outstanding - 1;
        }
        backlog.outstanding = backlog.outstanding.saturating_sub(observations);
    }
}

const THRESH: f64 = 1.0;
