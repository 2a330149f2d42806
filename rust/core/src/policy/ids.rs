//! Gaussian information-directed sampling. This is the project's own construction, with no proof.
//!
//! Each challenger `x` differs from the leader by a Gaussian with mean `−gap` and deviation `s`.
//! Its worth is `s·phi(gap / s)`, and the largest worth is the regret expected of the leader. The
//! information of an action is the first-order drop in all worths after one play of it.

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

/// All that the float32 pass leaves out is together worth at most this share of the nearest challenger.
const SPARED: f64 = 0.25;

/// Observations for each feature before the learnt scales are trusted without a draw's tails.
const WARM_UP: u64 = 8;

/// What a decision counts for at the gate, which then judges 32 of them at a time.
const GATE_UNIT: usize = 32;

/// What a failure counts for. The float32 pass pays for itself if it settles a third of the decisions.
const GATE_MISS: usize = 24;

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

/// What is known of all challengers before they are projected.
#[derive(Clone, Copy)]
struct Survey {
    inflation: Inflation,
    /// A bound on any width over the length of its vector.
    reach: f64,
    /// The length of the longest row.
    longest: f64,
    /// The deviation of the leader's own mean.
    own: f64,
    /// The least gap above 0.
    gap: f64,
    /// The worth of the challenger with that gap.
    worth: f64,
}

impl Survey {
    /// Lists the challengers that could be worth more than `floor`.
    fn shortlist(&self, contest: &Contest, floor: f64, out: &mut Vec<u32>) {
        let (Self { reach, own, .. }, Inflation { even, steep }) = (*self, self.inflation);
        // A challenger's deviation is at most `slope·|x| + own`.
        let slope = reach * (even + steep * reach.min(1e150).powi(2)).sqrt();
        let ratio = 0.4 * (slope * self.longest + own) / floor;
        let z = (2.0 * ratio.clamp(1.0, f64::INFINITY).ln()).sqrt();
        let (slope, offset) = if z < 25.0 { (z * slope, z * own) } else { (0.0, f64::INFINITY) };
        contest.list(out, |gap, norm| gap <= slope * norm + offset);
    }

    /// A bound on every row's [excess](gearing).
    fn most_excess(&self) -> f64 {
        1.0 + self.inflation.steep / self.inflation.even * self.reach.min(1e100).powi(2)
    }

    /// A bound on every row's [`gearing`].
    fn most_gearing(&self) -> f64 {
        self.most_excess() / (1.0 + (self.reach * self.longest).powi(-2))
    }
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

    /// Projects the leader and its nearest challenger. A single batch is not worth screening.
    fn survey(&mut self, field: &Field, contest: &mut Contest) -> Survey {
        let (inflation, unknown) = (self.inflation(field.model), f64::INFINITY);
        if field.rows.len() <= BATCH {
            let (reach, longest, own) = (unknown, unknown, unknown);
            return Survey { inflation, reach, longest, own, gap: 0.0, worth: 0.0 };
        }
        let (reach, (longest, nearest)) = (contest.reach(field), contest.longest_and_nearest());
        contest.project(field, Picks::range(contest.leader..contest.leader + 1), inflation);
        let (own, picks) = (contest.projection.deviations[0], Picks::range(nearest..nearest + 1));
        let worth = Self::appraise(&mut self.values, (field, contest), picks, inflation);
        Survey { inflation, reach, longest, own, gap: contest.gaps[nearest], worth }
    }

    /// Whether a few challengers show that the regret is too small for this coin to play any of them.
    fn is_unrivalled(
        &mut self,
        (field, contest): (&Field, &mut Contest),
        survey: &Survey,
        coin: f64,
    ) -> Result<bool> {
        let most = coin * survey.gap * (1.0 - 1e-9);
        if survey.worth >= most {
            return Ok(false);
        }
        survey.shortlist(contest, most, &mut self.rows);
        let tied = || self.rows.iter().filter(|&&row| contest.gaps[row as usize] == 0.0).count();
        if self.rows.len() > (field.rows.len() / 8).max(BATCH) || tied() > 1 {
            return Ok(false);
        }
        for picks in Picks::List(&self.rows).chunks(BATCH) {
            field.cancel.check()?;
            if Self::appraise(&mut self.values, (field, contest), picks, survey.inflation) >= most {
                return Ok(false);
            }
        }
        Ok(true)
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

    /// Whether float32 shows that this coin plays the leader, as most coins do among many actions.
    ///
    /// An action's chance rises with the regret and its own information, and falls with the leader's.
    fn is_settled(
        &mut self,
        (field, contest): (&Field, &mut Contest),
        survey: &Survey,
        coin: f64,
    ) -> Result<bool> {
        let (inflation, floor) =
            (survey.inflation, SPARED * survey.worth / field.rows.len() as f64);
        survey.shortlist(contest, floor, &mut self.rows);
        let scales = (inflation, survey.most_excess(), survey.longest);
        let Some(bounds) = contest.rough_sum(field, (&self.rows, floor), scales)? else {
            return Ok(false);
        };
        let Projection { deviations, variances, .. } = &contest.projection;
        let own = bounds.least_alignment * gearing(deviations[0], variances[0], inflation);
        let (leader, most) = (contest.leader, contest.finish_sum(field) * survey.most_gearing());
        let mix = Mix::of_leader(leader, bounds.most_worth, own);
        let (bar, mut settled) = (mix.playable_gap(coin, most), (most + own).is_finite());
        contest.list(&mut self.candidates, |gap, _| gap < bar);
        self.candidates.retain(|&row| row as usize != leader);
        self.weigh((field, contest), inflation, |_, gaps, information| {
            for (&gap, &information) in gaps.iter().zip(information) {
                settled &= information <= own || gap >= mix.playable_gap(coin, information);
            }
            settled
        })?;
        Ok(settled)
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
        if let Some(coin) = coin {
            let mut settled = self.is_unrivalled((field, contest), &survey, coin)?;
            if !settled
                && field.rows.len() > (2 * field.model.dim()).max(2 * BATCH)
                && self.gate.admits(GATE_UNIT)
            {
                settled = self.is_settled((field, contest), &survey, coin)?;
                self.gate.record(GATE_UNIT, if settled { 0 } else { GATE_MISS });
            }
            if settled {
                return Ok(Mix::of_leader(leader, 0.0, 0.0));
            }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{dot, normals};
    use crate::model::Prior;
    use crate::search::Available;

    #[test]
    fn no_challenger_above_the_floor_is_left_out() {
        let (count, dim, mut left_out) = (900, 6, 0);
        let (actions, theta) = (normals(1, count * dim), normals(2, dim));
        let (rows, mut contest) = (&Rows::doubles("actions", &actions, dim), Contest::default());
        let mut model = SharedModel::new(Prior::ridge(dim, 1.0).unwrap());
        let mut rule = Ids { ridge: 1.0, ..Ids::default() };
        for (row, noise) in normals(3, 60).into_iter().enumerate() {
            let reward = dot(&actions[row * dim..][..dim], &theta) + 2.0 * noise;
            model.update((rows, row), reward, 1.0).unwrap();
            let (available, cancel) = (&Available::All, &Cancel::never());
            let field = &Field { model: &model, rows, available, cancel };
            contest.begin(field).unwrap();
            let survey = rule.survey(field, &mut contest);
            for floor in [10.0, 0.1, 1e-3, 1e-9] {
                survey.shortlist(&contest, floor, &mut rule.rows);
                for row in (0..count).filter(|&row| !rule.rows.contains(&(row as u32))) {
                    let (pair, picks) = ((field, &mut contest), Picks::range(row..row + 1));
                    assert!(
                        Ids::appraise(&mut rule.values, pair, picks, survey.inflation) <= floor
                    );
                    left_out += 1;
                }
            }
        }
        assert!(left_out > 50_000, "{left_out}");
    }

    #[test]
    fn screening_never_changes_what_a_coin_plays() {
        let (mut settled, mut alternatives) = (0, 0);
        let shapes = [(400, 3, 1.0), (700, 12, 1e-3), (500, 26, 1e3), (300, 5, 1e-9)];
        // Heavy observations stand in for a long run, in which most challengers are left out.
        let settings = [(None, 1.0_f64), (Some(0.5), 1.0), (None, 40.0), (Some(0.5), 40.0)];
        for ((count, dim, scale), (noise_sd, weight)) in
            shapes.into_iter().flat_map(|shape| settings.map(|setting| (shape, setting)))
        {
            let (centres, theta, noise) = (normals(1, 6 * dim), normals(2, dim), normals(3, 500));
            let spread = normals(4, count * dim).into_iter().zip(centres.iter().cycle());
            let size = scale / (dim as f64).sqrt();
            let actions: Vec<_> = spread.map(|(own, centre)| size * (centre + 0.3 * own)).collect();
            let (rows, ridge) = (&Rows::doubles("actions", &actions, dim), scale * scale);
            let mut model = SharedModel::new(Prior::ridge(dim, ridge).unwrap());
            let mut contest = Contest::default();
            for noise in noise {
                let (available, cancel) = (&Available::All, &Cancel::never());
                let field = &Field { model: &model, rows, available, cancel };
                let mut mix = |coin| {
                    contest.begin(field).unwrap();
                    let mut rule = Ids { noise_sd, ridge, ..Ids::default() };
                    rule.mix(field, &mut contest, coin, &mut []).unwrap()
                };
                let exact = mix(None);
                for coin in [0.999 * exact.probability, 1.001 * exact.probability, 0.02, 0.5] {
                    let screened = mix(Some(coin));
                    assert_eq!(screened.play(coin).0, exact.play(coin).0);
                    settled += usize::from(screened.regret == 0.0);
                    alternatives += usize::from(coin < exact.probability);
                }
                let row = exact.play(0.1).0;
                let mean = dot(&actions[row * dim..][..dim], &theta) * size / ridge;
                model.update((rows, row), mean + 0.5 * noise / weight.sqrt(), weight).unwrap();
            }
        }
        assert!(settled > 1000 && alternatives > 1000, "{settled} {alternatives}");
    }
}
