//! Asymptotically optimal IDS (Kirschner, Lattimore, Vernade and Szepesvári, 2021), in the variant
//! whose information has an optimistic term for the UCB action alone.
//!
//! While no challenger is plausibly better, it plays the leader and ignores the reward, which keeps
//! its confidence sets narrow. Otherwise it trades regret against information about the most
//! plausible alternatives.

use super::classes::Parts;
use super::mix::{Mix, Mixer};
use super::recipe::Arguments;
use crate::error::Result;
use crate::kernel::{BATCH, Column, Inflation, Picks, Rows};
use crate::limits;
use crate::search::{Contest, Field};

/// The rule's parameters, schedule and workspace.
#[derive(Clone, Debug, Default)]
pub struct AsymptoticIds {
    noise_sd: f64,
    /// The paper's eta: the least `ln K / sqrt(evidence / 2)` of any exploring round so far.
    pub(crate) rate: f64,
    pub(crate) discarded: u64,
    /// The action of the last decision, if it exploited and no reward has come since.
    pub(crate) exploited: Vec<f64>,
    /// What the last mix would make of `rate`, or `None` if it exploits.
    proposal: Option<f64>,
    rows: Vec<u32>,
    direction: Vec<f64>,
    values: Column,
}

/// For `|theta| ≤ noise_sd / sqrt(ridge)`.
pub(super) fn build(arguments: &mut Arguments) -> Result<Parts> {
    let noise_sd = arguments.number("noise_sd", limits::positive)?;
    Parts::mixing(
        AsymptoticIds { noise_sd, rate: f64::INFINITY, ..Default::default() },
        arguments.prior()?,
    )
}

impl AsymptoticIds {
    /// Projects the available rows a batch at a time, less the leader if `compare`, and visits each batch.
    fn each_batch(
        &mut self,
        (field, contest): (&Field, &mut Contest),
        compare: bool,
        mut visit: impl FnMut(&mut Contest, Picks, &mut Column),
    ) -> Result<()> {
        let inflation = Inflation { even: self.noise_sd * self.noise_sd, steep: 0.0 };
        for picks in Picks::List(&self.rows).chunks(BATCH) {
            field.cancel.check()?;
            if compare {
                contest.compare(field, picks, inflation)
            } else {
                contest.project(field, picks, inflation)
            }
            visit(contest, picks, &mut self.values);
        }
        Ok(())
    }
}

/// `(gap / deviation)²` of a compared row: how firmly the data say that it trails the leader.
fn evidence(contest: &Contest, at: usize) -> Option<f64> {
    let deviation = contest.projection.deviations[at];
    (deviation > 0.0).then(|| (contest.projected_gaps[at] / deviation).powi(2).min(1e300))
}

impl Mixer for AsymptoticIds {
    fn duplicate(&self) -> Box<dyn Mixer> {
        Box::new(self.clone())
    }

    fn mix(
        &mut self,
        field: &Field,
        contest: &mut Contest,
        _: Option<f64>,
        information: &mut [f64],
    ) -> Result<Mix> {
        let (ridge, leader) = (field.model.ridge(), contest.leader);
        let radius = |confidence: f64| (2.0 * confidence.ln() + ridge.log_det_gain()).sqrt() + 1.0;
        contest.list(&mut self.rows, |_, _| true);
        let mut least = f64::INFINITY;
        self.each_batch((field, contest), true, |contest, picks, _| {
            least = (0..picks.len()).filter_map(|at| evidence(contest, at)).fold(least, f64::min);
        })?;
        let round = ((ridge.count() + self.discarded + 1) as f64).max(3.0);
        if least >= radius(round * round.ln()).powi(2) {
            // With no challenger at all there is nothing to protect, and the reward is learnt.
            self.proposal = (least == f64::INFINITY).then_some(self.rate);
            return Ok(Mix::of_leader(leader, 0.0, 0.0));
        }
        let rate = self.rate.min((self.rows.len() as f64).ln() / (least / 2.0).max(1e-12).sqrt());
        self.proposal = Some(rate);

        // The UCB action: its optimistic gain over the leader, its row, deviation and direction.
        let (radius, diagonal) =
            (radius((ridge.count() as f64 + 1.0).powi(2)), ridge.factor().diagonal());
        let (mut regret, mut hopeful, mut bonus, mut direction) =
            (f64::NEG_INFINITY, leader, 0.0, std::mem::take(&mut self.direction));
        self.each_batch((field, contest), false, |contest, picks, _| {
            for (at, row) in picks.iter().enumerate() {
                let projection = &contest.projection;
                if radius * projection.deviations[at] - contest.gaps[row] > regret {
                    (bonus, hopeful) = (radius * projection.deviations[at], row);
                    regret = bonus - contest.gaps[row];
                    let width = projection.variances[at].sqrt().max(1e-150);
                    direction.clear();
                    direction.extend(projection.row(at).zip(diagonal).map(|(f, d)| f * d / width));
                }
            }
        })?;

        // An action y has information Σ weight·evidence·cos²·deviation(y)², and the UCB action
        // also the rest of Σ weight·(sqrt(evidence)·|cos|·deviation(y) + bonus)².
        let mut optimism = 0.0;
        contest.clear_sum();
        self.each_batch((field, contest), true, |contest, picks, weights| {
            for at in 0..picks.len() {
                weights[at] = 0.0;
                let Some(evidence) = evidence(contest, at) else { continue };
                let weight = (-rate * (evidence - least) / 2.0).exp();
                let overlap: f64 =
                    contest.projection.row(at).zip(&direction).map(|(f, k)| f * k).sum();
                let cosine = overlap.abs() / contest.projection.variances[at].sqrt();
                optimism +=
                    weight * bonus * (bonus + 2.0 * evidence.sqrt() * cosine * bonus / radius);
                weights[at] = weight * evidence;
            }
            contest.add_directions(weights);
        })?;
        contest.finish_sum(field);
        self.direction = direction;

        contest.put_leader_first(&mut self.rows);
        let mut mix = Mix::of_leader(leader, regret, 0.0);
        self.each_batch((field, contest), false, |contest, picks, values| {
            contest.alignments(values);
            for (at, row) in picks.iter().enumerate() {
                values[at] *= contest.projection.deviations[at].powi(2);
                values[at] += if row == hopeful { optimism } else { 0.0 };
            }
            mix.weigh(picks, &contest.projected_gaps[..picks.len()], &values[..], information);
        })?;
        Ok(mix)
    }

    fn played(&mut self, _: u64, single: Option<(&Rows, usize)>) {
        self.exploited.clear();
        let Some((rows, row)) = single else { return };
        match self.proposal {
            Some(rate) => self.rate = rate,
            None => {
                self.exploited.resize(rows.dim(), 0.0);
                if rows.read(row, &mut self.exploited).is_err() {
                    self.exploited.clear();
                }
            }
        }
    }

    fn discards(&mut self, action: &[f64]) -> bool {
        let discards = action == self.exploited;
        self.discarded += u64::from(discards);
        discards
    }

    fn fed(&mut self, _: u64) {
        self.exploited.clear();
    }

    fn add_discarded(&mut self, count: u64) {
        self.discarded += count;
    }

    fn discarded(&self) -> u64 {
        self.discarded
    }
}
