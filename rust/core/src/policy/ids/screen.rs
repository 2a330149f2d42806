//! Bounds that spare IDS from working out most challengers, and most mixes.

use super::{Ids, gearing};
use crate::error::Result;
use crate::kernel::{BATCH, Inflation, Picks, Projection};
use crate::policy::mix::Mix;
use crate::search::{Contest, Field};

/// All that the float32 pass leaves out is together worth at most this share of the nearest challenger.
const SPARED: f64 = 0.25;

/// What a decision counts for at the gate, which then judges 32 of them at a time.
const GATE_UNIT: usize = 32;

/// What a failure counts for. The float32 pass pays for itself if it settles a third of the decisions.
const GATE_MISS: usize = 24;

/// What is known of all challengers before they are projected.
#[derive(Clone, Copy)]
pub(super) struct Survey {
    pub(super) inflation: Inflation,
    /// A bound on any width over the length of its vector.
    reach: f64,
    /// The length of the longest row.
    longest: f64,
    /// The deviation of the leader's own mean.
    own: f64,
    /// The least gap above 0.
    gap: f64,
    /// The worth of the challenger with that gap.
    pub(super) worth: f64,
}

impl Survey {
    /// Lists the challengers that could be worth more than `floor`.
    pub(super) fn shortlist(&self, contest: &Contest, floor: f64, out: &mut Vec<u32>) {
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
    pub(super) fn most_gearing(&self) -> f64 {
        self.most_excess() / (1.0 + (self.reach * self.longest).powi(-2))
    }
}

impl Ids {
    /// Projects the leader and its nearest challenger. A single batch is not worth screening.
    pub(super) fn survey(&mut self, field: &Field, contest: &mut Contest) -> Survey {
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

    /// Whether bounds alone show that this coin plays the leader.
    pub(super) fn plays_leader(
        &mut self,
        (field, contest): (&Field, &mut Contest),
        survey: &Survey,
        coin: f64,
    ) -> Result<bool> {
        if self.is_unrivalled((field, contest), survey, coin)? {
            return Ok(true);
        }
        if field.rows.len() <= (2 * field.model.dim()).max(2 * BATCH)
            || !self.gate.admits(GATE_UNIT)
        {
            return Ok(false);
        }
        let settled = self.is_settled((field, contest), survey, coin)?;
        self.gate.record(GATE_UNIT, if settled { 0 } else { GATE_MISS });
        Ok(settled)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cancel::Cancel;
    use crate::fixtures::{dot, normals};
    use crate::kernel::Rows;
    use crate::model::{Prior, SharedModel};
    use crate::policy::mix::Mixer;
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
