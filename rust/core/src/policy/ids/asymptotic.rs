//! Asymptotically optimal IDS (Kirschner, Lattimore, Vernade and Szepesvári, 2021), in the variant
//! whose information has an optimistic term for the UCB action alone.
//!
//! While no challenger is plausibly better, it plays the leader and ignores the reward, which keeps
//! its confidence sets narrow. Otherwise it trades regret against information about the most
//! plausible alternatives.

use super::gaps::{GapWorkspace, Problem};
use super::mix::{Mix, Mixer};
use crate::format::{Floats, counter, expect, required, stored, within};
use crate::kernel::{BATCH, BatchValues, Covariance, RowSelection};
use crate::policy::any::AnyPolicy;
use crate::policy::arguments::Arguments;
use crate::policy::generic::Policy;
use crate::policy::learner::Played;
use crate::policy::learners::directed::Directed;
use crate::policy::rules::lin_greedy::LinGreedy;
use crate::{Result, limits};

/// The rule's parameters, schedule and workspace.
#[derive(Clone, Debug, Default)]
pub struct AsymptoticIds {
    noise_sd: f64,
    /// The paper's eta: the least `ln K / sqrt(evidence / 2)` of any exploring round so far.
    rate: f64,
    discarded: u64,
    /// The action of the last decision, if it exploited and no reward has come since.
    exploited: Vec<f64>,
    /// What the last mix would make of `rate`, or `None` if it exploits.
    proposal: Option<f64>,
    rows: Vec<u32>,
    direction: Vec<f64>,
    values: BatchValues,
}

/// For `|theta| ≤ noise_sd / sqrt(ridge)`.
pub(crate) fn build(arguments: &mut Arguments) -> Result<Box<dyn AnyPolicy>> {
    let noise_sd = arguments.number("noise_sd", limits::positive)?;
    let mixer = AsymptoticIds { noise_sd, rate: f64::INFINITY, ..Default::default() };
    // It never falls back, so any rule will do.
    Policy::boxed(Directed::new(mixer, LinGreedy::PURE, arguments.prior()?)?, arguments)
}

impl AsymptoticIds {
    /// Projects the available rows a batch at a time, less the leader if `compare`, and visits each batch.
    fn each_batch(
        &mut self,
        problem: &Problem,
        work: &mut GapWorkspace,
        compare: bool,
        mut visit: impl FnMut(&mut GapWorkspace, RowSelection, &mut BatchValues),
    ) -> Result<()> {
        let covariance = Covariance { noise_var: self.noise_sd * self.noise_sd, prior_var: 0.0 };
        for picks in RowSelection::List(&self.rows).chunks(BATCH) {
            problem.cancel.check()?;
            if compare {
                work.compare(problem, picks, covariance)
            } else {
                work.project(problem, picks, covariance)
            }
            visit(work, picks, &mut self.values);
        }
        Ok(())
    }
}

/// `(gap / deviation)²` of a compared row: how firmly the data say that it trails the leader.
fn evidence(work: &GapWorkspace, at: usize) -> Option<f64> {
    let deviation = work.projection.deviations[at];
    (deviation > 0.0).then(|| (work.projected_gaps[at] / deviation).powi(2).min(1e300))
}

impl Mixer for AsymptoticIds {
    const CLASS: &'static str = "AsymptoticIDS";

    fn mix(
        &mut self,
        problem: &Problem,
        work: &mut GapWorkspace,
        _: Option<f64>,
        information: &mut [f64],
    ) -> Result<Mix> {
        let (ridge, leader) = (problem.model.ridge(), work.leader);
        let radius = |confidence: f64| (2.0 * confidence.ln() + ridge.log_det_gain()).sqrt() + 1.0;
        work.list(&mut self.rows, |_, _| true);
        let mut least = f64::INFINITY;
        self.each_batch(problem, work, true, |work, picks, _| {
            least = (0..picks.len()).filter_map(|at| evidence(work, at)).fold(least, f64::min);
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
        let radius = radius((ridge.count() as f64 + 1.0).powi(2));
        let diagonal = ridge.factor().diagonal();
        let mut regret = f64::NEG_INFINITY;
        let mut ucb_row = leader;
        let mut bonus = 0.0;
        let mut direction = std::mem::take(&mut self.direction);
        self.each_batch(problem, work, false, |work, picks, _| {
            for (at, row) in picks.iter().enumerate() {
                let projection = &work.projection;
                if radius * projection.deviations[at] - work.gaps[row] > regret {
                    (bonus, ucb_row) = (radius * projection.deviations[at], row);
                    regret = bonus - work.gaps[row];
                    let width = projection.variances[at].sqrt().max(1e-150);
                    direction.clear();
                    direction.extend(projection.row(at).zip(diagonal).map(|(f, d)| f * d / width));
                }
            }
        })?;

        // An action y has information Σ weight·evidence·cos²·deviation(y)², and the UCB action
        // also the rest of Σ weight·(sqrt(evidence)·|cos|·deviation(y) + bonus)².
        let mut optimism = 0.0;
        work.clear_sum();
        self.each_batch(problem, work, true, |work, picks, weights| {
            for at in 0..picks.len() {
                weights[at] = 0.0;
                let Some(evidence) = evidence(work, at) else { continue };
                let weight = (-rate * (evidence - least) / 2.0).exp();
                let overlap: f64 =
                    work.projection.row(at).zip(&direction).map(|(f, k)| f * k).sum();
                let cosine = overlap.abs() / work.projection.variances[at].sqrt();
                optimism +=
                    weight * bonus * (bonus + 2.0 * evidence.sqrt() * cosine * bonus / radius);
                weights[at] = weight * evidence;
            }
            work.add_directions(weights);
        })?;
        work.finish_sum(problem);
        self.direction = direction;

        work.put_leader_first(&mut self.rows);
        let mut mix = Mix::of_leader(leader, regret, 0.0);
        self.each_batch(problem, work, false, |work, picks, values| {
            work.alignments(values);
            for (at, row) in picks.iter().enumerate() {
                values[at] *= work.projection.deviations[at].powi(2);
                values[at] += if row == ucb_row { optimism } else { 0.0 };
            }
            mix.weigh(picks, &work.projected_gaps[..picks.len()], &values[..], information);
        })?;
        Ok(mix)
    }

    fn played(&mut self, played: Played) {
        self.exploited.clear();
        let Played::Last(offer, row) = played else { return };
        let rows = offer.rows();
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

    fn store<'a>(&'a self, out: &mut stored::Shared<'a>) {
        let exploited = Floats::of(&self.exploited);
        out.schedule =
            Some(stored::Schedule { rate: self.rate, discarded: self.discarded, exploited });
    }

    fn restore(&mut self, stored: &mut stored::Shared) -> Result<()> {
        let stored::Schedule { rate, discarded, exploited } =
            required(stored.schedule.take(), "schedule")?;
        expect(rate >= 0.0, "rate")?;
        let len = exploited.count();
        self.exploited = exploited.read("exploited", len, within(limits::MAX_MAGNITUDE))?;
        (self.rate, self.discarded) = (rate, counter("discarded", discarded)?);
        Ok(())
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
