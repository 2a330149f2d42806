//! Gaussian information-directed sampling. This is the project's own construction, with no proof.
//!
//! Each challenger `x` differs from the leader by a Gaussian with mean `−gap` and deviation `s`.
//! Its worth is `s·phi(gap / s)`, and the largest worth is the regret expected of the leader. The
//! information of an action is the first-order drop in all worths after one play of it.

mod screen;

use super::Rule;
use super::classes::Parts;
use super::lin_ts::LinTs;
use super::mix::{Mix, Mixer};
use super::recipe::Arguments;
use crate::cancel::Cancel;
use crate::error::Result;
use crate::kernel::{BATCH, Column, Inflation, Isa, Picks, Projection, Rows};
use crate::model::{Quantity, SharedModel};
use crate::search::{Actions, Contest, Field, Gate, SharedSearch};

/// A challenger that is provably worth less than this share of the best one is left out.
const NEGLIGIBLE: f64 = 1e-9;

/// Observations for each feature before the learnt scales are trusted without a draw's tails.
const WARM_UP: u64 = 8;

/// The rule's parameters, and workspace.
#[derive(Clone, Debug, Default)]
pub struct Ids {
    noise_sd: Option<f64>,
    ridge: f64,
    /// With learnt noise, the rule that takes over while much feedback is outstanding.
    stand_in: Option<LinTs>,
    pub(crate) backlog: Backlog,
    gate: Gate,
    rows: Vec<u32>,
    candidates: Vec<u32>,
    values: Column,
}

/// How late the feedback is. Decisions alone never change the rule: only an update does.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Backlog {
    /// Decisions that have had no feedback.
    pub(crate) outstanding: u64,
    pub(crate) decided_since_feedback: bool,
    /// The other decisions that were outstanding when feedback last followed a decision.
    pub(crate) pending: u64,
}

pub(super) fn build(arguments: &mut Arguments) -> Result<Parts> {
    let (prior, noise_sd) = (arguments.prior()?, arguments.noise_sd()?);
    let (ridge, learns) = (prior.precision(), noise_sd.is_none());
    let rule =
        Ids { noise_sd, ridge, stand_in: learns.then(|| LinTs::learning(ridge)), ..Ids::default() };
    Parts::mixing(rule, arguments.discounted(prior)?)
}

impl Ids {
    fn inflation(&self, model: &SharedModel) -> Inflation {
        let Some(noise_sd) = self.noise_sd else {
            let ((shape, scale), [theta]) =
                (model.tally().noise_posterior(), model.ridge().estimates());
            // Unlike a draw, a mix never looks far into a tail, so a prior that is too narrow would hold
            // it for good. The prior widens until no estimated coefficient is over two deviations out.
            let largest = theta
                .iter()
                .fold(0.0, |most, value| if value.abs() > most { value.abs() } else { most });
            let (even, power) = (
                scale / shape,
                model.tally().reward_power().max(self.ridge * (largest / 2.0).powi(2)),
            );
            return Inflation { even, steep: self.ridge * (power - even).max(0.0) };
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
        contest.projection.improvements(Isa::active(), &contest.projected_gaps, values);
        values[picks.len()..picks.len().next_multiple_of(8)].fill(0.0);
        let higher = |a: f64, b: f64| if b > a { b } else { a };
        let lanes = values.as_chunks::<8>().0[..picks.len().div_ceil(8)].iter();
        let lanes = lanes.fold([0.0; 8], |a, b| std::array::from_fn(|i| higher(a[i], b[i])));
        lanes.into_iter().fold(0.0, higher)
    }

    /// Shows `visit` the candidates a batch at a time, with their gaps and their information, until
    /// it returns false.
    #[inline]
    fn weigh(
        &mut self,
        (field, contest): (&Field, &mut Contest),
        inflation: Inflation,
        mut visit: impl FnMut(Picks, &[f64], &[f64]) -> bool,
    ) -> Result<()> {
        for picks in Picks::List(&self.candidates).chunks(BATCH) {
            field.cancel.check()?;
            contest.project(field, picks, inflation);
            contest.alignments(&mut self.values);
            let values = &mut self.values[..picks.len()];
            scale_by(values, &contest.projection, move |deviation, variance| {
                gearing(deviation, variance, inflation)
            });
            if !visit(picks, &contest.projected_gaps[..picks.len()], values) {
                break;
            }
        }
        Ok(())
    }
}

/// A projected row's information over its alignment: its variance, over that of one play of it in
/// units of the noise.
///
/// With learnt noise the covariance is `even·V⁻¹ + steep·V⁻²`, and a row's variance exceeds what the
/// noise alone gives it by some factor, its excess. Taking an action to be an eigenvector of `V`, its
/// covariance with anything is larger by that factor too.
#[inline(always)]
fn gearing(deviation: f64, variance: f64, inflation: Inflation) -> f64 {
    deviation * deviation / (inflation.even * (1.0 + variance))
}

/// One over a projected row's excess.
#[inline(always)]
fn deflation(deviation: f64, variance: f64, inflation: Inflation) -> f64 {
    let share = variance * inflation.even / (deviation * deviation);
    if share < 1.0 { share } else { 1.0 }
}

/// Multiplies each projected row's value by a function of its deviation and its variance.
#[inline]
fn scale_by(values: &mut [f64], projection: &Projection, factor: impl Fn(f64, f64) -> f64) {
    Isa::active().vectorize(
        #[inline(always)]
        move || {
            let rows = projection.deviations.iter().zip(projection.variances.iter());
            for (value, (&deviation, &variance)) in values.iter_mut().zip(rows) {
                *value *= factor(deviation, variance);
            }
        },
    )
}

impl Mixer for Ids {
    fn duplicate(&self) -> Box<dyn Mixer> {
        Box::new(Self { gate: Gate::default(), rows: Vec::new(), candidates: Vec::new(), ..*self })
    }

    fn mix(
        &mut self,
        field: &Field,
        contest: &mut Contest,
        coin: Option<f64>,
        information: &mut [f64],
    ) -> Result<Mix> {
        let (leader, survey) = (contest.leader, self.survey(field, contest));
        if let Some(coin) = coin
            && self.plays_leader((field, contest), &survey, coin)?
        {
            return Ok(Mix::of_leader(leader, 0.0, 0.0));
        }
        survey.shortlist(contest, NEGLIGIBLE * survey.worth, &mut self.rows);
        let inflation = survey.inflation;
        let (mut regret, batches) = (0.0_f64, self.rows.len().div_ceil(BATCH));
        // An action's chance is at most regret / gap, so only gaps below this can be played.
        let playable = |regret: f64| coin.map_or(f64::INFINITY, |coin| regret / coin);
        for (batch, picks) in Picks::List(&self.rows).chunks(BATCH).enumerate() {
            let picks = picks.tightened();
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
            if inflation.steep > 0.0 {
                scale_by(
                    &mut self.values[..picks.len()],
                    &contest.projection,
                    move |deviation, variance| deflation(deviation, variance, inflation),
                );
            }
            contest.add_directions(&self.values);
        }
        let most_information = contest.finish_sum(field) * survey.most_gearing();

        let (bar, mut mix) = (playable(regret), Mix::of_leader(leader, regret, 0.0));
        contest.list(&mut self.candidates, |gap, _| gap < bar);
        contest.put_leader_first(&mut self.candidates);
        self.weigh((field, contest), inflation, |picks, gaps, own| {
            mix.weigh(picks, gaps, own, information);
            true
        })?;
        if let Some(coin) = coin
            && coin < mix.probability
        {
            // It is played unless an action that this coin would not play makes a better mix.
            let hopeless = mix.hopeless_gap(bar, most_information);
            contest.list(&mut self.candidates, |gap, _| (gap >= bar) & (gap < hopeless));
            self.weigh((field, contest), inflation, |picks, gaps, own| {
                mix.weigh(picks, gaps, own, information);
                coin < mix.probability
            })?;
        }
        Ok(mix)
    }

    fn shortcut(
        &self,
        model: &SharedModel,
        (search, actions): (&mut SharedSearch, &Actions),
        coin: f64,
    ) -> Option<usize> {
        search.unrivalled(model, actions, (self.inflation(model), coin))
    }

    fn warm_up(&self, model: &SharedModel) -> Option<&dyn Rule> {
        let rule = self.stand_in.as_ref()?;
        (model.tally().count() < WARM_UP * model.dim() as u64).then_some(rule)
    }

    /// A mix ignores the plays that are already under way, and would repeat them. So it gives way
    /// wherever those plays are due to halve the variance of its choice.
    fn stand_in(&self, field: &Field, row: usize, chance: f64) -> Option<&dyn Rule> {
        let (rule, model, pending) =
            (self.stand_in.as_ref()?, field.model, self.backlog.pending as f64);
        let variance = || {
            model
                .evaluate(&field.rows.in_stack(row, 1), Quantity::Width, &Cancel::never())
                .map_or(0.0, |width| width[0] * width[0])
        };
        (pending > 0.0 && pending * chance * variance() > 1.0).then_some(rule)
    }

    fn played(&mut self, decisions: u64, _: Option<(&Rows, usize)>) {
        self.backlog.outstanding += decisions;
        self.backlog.decided_since_feedback |= decisions > 0;
    }

    fn fed(&mut self, observations: u64) {
        let backlog = &mut self.backlog;
        if std::mem::take(&mut backlog.decided_since_feedback) {
            backlog.pending = backlog.outstanding.saturating_sub(1);
        }
        backlog.outstanding = backlog.outstanding.saturating_sub(observations);
    }
}
