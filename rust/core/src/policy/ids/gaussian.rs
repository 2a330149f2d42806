//! Gaussian information-directed sampling. This is the project's own construction, with no proof.
//!
//! Each challenger `x` differs from the leader by a Gaussian with mean `−gap` and deviation `s`.
//! Its expected improvement is `s·phi(gap / s)`, and the largest of those is the regret expected of the leader. The
//! information of an action is the first-order drop in all of them after one play of it.

use super::gaps::{GapWorkspace, Problem, posterior};
use super::mix::{Mix, Mixer};
use super::screen::ChallengerBounds;
use crate::format::{counter, required, stored};
use crate::kernel::{BATCH, BatchValues, Covariance, Isa, Posterior, Projection, RowSelection};
use crate::model::{Quantity, SharedModel};
use crate::policy::any::AnyPolicy;
use crate::policy::arguments::Arguments;
use crate::policy::generic::Policy;
use crate::policy::learner::Played;
use crate::policy::learners::directed::Directed;
use crate::policy::rules::lin_ts::LinTs;
use crate::{Cancel, Result, search};

/// A challenger whose improvement is provably under this share of the best one's is left out.
const NEGLIGIBLE: f64 = 1e-9;

/// Observations for each feature before the learnt scales are trusted without a draw's tails.
const WARM_UP: u64 = 8;

/// The rule's parameters, and workspace.
#[derive(Clone, Debug, Default)]
pub struct Ids {
    noise_sd: Option<f64>,
    ridge: f64,
    backlog: Backlog,
    rows: Vec<u32>,
    candidates: Vec<u32>,
    values: BatchValues,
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

pub(crate) fn build(arguments: &mut Arguments) -> Result<Box<dyn AnyPolicy>> {
    let prior = arguments.prior()?;
    let mixer = Ids { noise_sd: arguments.noise_sd()?, ridge: prior.precision(), ..Ids::default() };
    let fallback = LinTs::learning(prior.precision());
    Policy::boxed(Directed::new(mixer, fallback, arguments.discounted(prior)?)?, arguments)
}

impl Ids {
    fn covariance(&self, model: &SharedModel) -> Covariance {
        let Some(noise_sd) = self.noise_sd else {
            let (shape, scale) = model.stats().noise_posterior();
            let [theta] = model.ridge().estimates();
            // Unlike a draw, a mix never looks far into a tail, so a prior that is too narrow would hold
            // it for good. The prior widens until no estimated coefficient is over two deviations out.
            let largest = theta
                .iter()
                .fold(0.0, |most, value| if value.abs() > most { value.abs() } else { most });
            let noise_var = scale / shape;
            let power = model.stats().reward_power().max(self.ridge * (largest / 2.0).powi(2));
            return Covariance { noise_var, prior_var: self.ridge * (power - noise_var).max(0.0) };
        };
        Covariance { noise_var: noise_sd * noise_sd, prior_var: 0.0 }
    }

    /// Shows `visit` the candidates a batch at a time, with their gaps and their information, until
    /// it returns false.
    #[inline]
    fn weigh(
        &mut self,
        problem: &Problem,
        work: &mut GapWorkspace,
        covariance: Covariance,
        mut visit: impl FnMut(RowSelection, &[f64], &[f64]) -> bool,
    ) -> Result<()> {
        for picks in RowSelection::List(&self.candidates).chunks(BATCH) {
            problem.cancel.check()?;
            work.project(problem, picks, covariance);
            work.alignments(&mut self.values);
            let values = &mut self.values[..picks.len()];
            scale_by(values, &work.projection, move |deviation, variance| {
                gain_factor(deviation, variance, covariance)
            });
            if !visit(picks, &work.projected_gaps[..picks.len()], values) {
                break;
            }
        }
        Ok(())
    }
}

/// A projected row's information over its alignment: its variance, over that of one play of it in
/// units of the noise.
///
/// With learnt noise the covariance is `noise_var·V⁻¹ + prior_var·V⁻²`, and a row's variance exceeds what the
/// noise alone gives it by some ratio. Taking an action to be an eigenvector of `V`, its
/// covariance with anything is larger by that ratio too.
#[inline(always)]
fn gain_factor(deviation: f64, variance: f64, covariance: Covariance) -> f64 {
    deviation * deviation / (covariance.noise_var * (1.0 + variance))
}

/// One over a projected row's variance ratio.
#[inline(always)]
fn inverse_variance_ratio(deviation: f64, variance: f64, covariance: Covariance) -> f64 {
    let share = variance * covariance.noise_var / (deviation * deviation);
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
    const CLASS: &'static str = "IDS";

    fn mix(
        &mut self,
        problem: &Problem,
        work: &mut GapWorkspace,
        coin: Option<f64>,
        information: &mut [f64],
    ) -> Result<Mix> {
        let leader = work.leader;
        let bounds =
            ChallengerBounds::new(problem, work, self.covariance(problem.model), &mut self.values);
        if let Some(coin) = coin
            && bounds.plays_leader(problem, work, coin, &mut self.rows, &mut self.values)?
        {
            return Ok(Mix::of_leader(leader, 0.0, 0.0));
        }
        bounds.shortlist(work, NEGLIGIBLE * bounds.improvement, &mut self.rows);
        let covariance = bounds.covariance;
        let (mut regret, batches) = (0.0_f64, self.rows.len().div_ceil(BATCH));
        // An action's chance is at most regret / gap, so only gaps below this can be played.
        let playable = |regret: f64| coin.map_or(f64::INFINITY, |coin| regret / coin);
        for (batch, picks) in RowSelection::List(&self.rows).chunks(BATCH).enumerate() {
            let picks = picks.tightened();
            regret = regret.max(work.improvements(&mut self.values, problem, picks, covariance));
            if batch + 1 == batches {
                let (bar, mut gaps) = (playable(regret), work.gaps.iter().enumerate());
                if regret == 0.0 || gaps.all(|(row, &gap)| gap >= bar || row == leader) {
                    return Ok(Mix::of_leader(leader, regret, 0.0));
                }
            }
            if batch == 0 {
                work.clear_sum();
            }
            problem.cancel.check()?;
            if covariance.prior_var > 0.0 {
                let values = &mut self.values[..picks.len()];
                scale_by(values, &work.projection, move |deviation, variance| {
                    inverse_variance_ratio(deviation, variance, covariance)
                });
            }
            work.add_directions(&self.values);
        }
        let most_information = work.finish_sum(problem) * bounds.most_gain_factor();

        let (bar, mut mix) = (playable(regret), Mix::of_leader(leader, regret, 0.0));
        work.list(&mut self.candidates, |gap, _| gap < bar);
        work.put_leader_first(&mut self.candidates);
        self.weigh(problem, work, covariance, |picks, gaps, own| {
            mix.weigh(picks, gaps, own, information);
            true
        })?;
        if let Some(coin) = coin
            && coin < mix.probability
        {
            // It is played unless an action that this coin would not play makes a better mix.
            let useless = mix.useless_gap(bar, most_information);
            work.list(&mut self.candidates, |gap, _| (gap >= bar) & (gap < useless));
            self.weigh(problem, work, covariance, |picks, gaps, own| {
                mix.weigh(picks, gaps, own, information);
                coin < mix.probability
            })?;
        }
        Ok(mix)
    }

    #[inline]
    fn posterior<'a>(&self, model: &'a SharedModel) -> Option<Posterior<'a>> {
        Some(posterior(model, self.covariance(model)))
    }

    #[inline]
    fn is_warming_up(&self, model: &SharedModel) -> bool {
        self.noise_sd.is_none() && model.stats().count() < WARM_UP * model.dim() as u64
    }

    /// A mix ignores the plays that are already under way, and would repeat them. So with learnt
    /// noise it gives way wherever those plays are due to halve the variance of its choice.
    #[inline]
    fn falls_back(&self, problem: &Problem, row: usize, chance: f64) -> bool {
        let pending = self.backlog.pending as f64;
        let variance = || {
            let row = problem.rows.slice(row..row + 1);
            search::evaluate(problem.model, &row, Quantity::Width, &Cancel::never())
                .map_or(0.0, |width| width[0] * width[0])
        };
        self.noise_sd.is_none() && pending > 0.0 && pending * chance * variance() > 1.0
    }

    #[inline]
    fn played(&mut self, played: Played) {
        let decisions = if let Played::Others(count) = played { count } else { 1 };
        self.backlog.outstanding += decisions;
        self.backlog.decided_since_feedback |= decisions > 0;
    }

    fn store(&self, out: &mut stored::Shared) {
        let Backlog { outstanding, decided_since_feedback, pending } = self.backlog;
        out.backlog = Some(stored::Backlog { outstanding, decided_since_feedback, pending });
    }

    fn restore(&mut self, stored: &mut stored::Shared) -> Result<()> {
        let stored::Backlog { outstanding, decided_since_feedback, pending } =
            required(stored.backlog.take(), "backlog")?;
        self.backlog = Backlog {
            outstanding: counter("backlog", outstanding)?,
            decided_since_feedback,
            pending,
        };
        Ok(())
    }

    #[inline]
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
    use crate::kernel::Rows;
    use crate::model::Prior;
    use crate::search::Available;

    #[test]
    fn no_challenger_above_the_threshold_is_left_out() {
        let (count, dim, mut left_out) = (900, 6, 0);
        let (actions, theta) = (normals(1, count * dim), normals(2, dim));
        let (rows, mut work) = (&Rows::doubles("actions", &actions, dim), GapWorkspace::default());
        let mut model = SharedModel::new(Prior::ridge(dim, 1.0).unwrap());
        let mut rule = Ids { ridge: 1.0, ..Ids::default() };
        for (row, noise) in normals(3, 60).into_iter().enumerate() {
            let reward = dot(&actions[row * dim..][..dim], &theta) + 2.0 * noise;
            model.update(rows, row, reward, 1.0).unwrap();
            let (available, cancel) = (&Available::All, &Cancel::never());
            let problem = &Problem { model: &model, rows, available, cancel };
            work.begin(problem).unwrap();
            let bounds = ChallengerBounds::new(
                problem,
                &mut work,
                rule.covariance(&model),
                &mut rule.values,
            );
            for threshold in [10.0, 0.1, 1e-3, 1e-9] {
                bounds.shortlist(&work, threshold, &mut rule.rows);
                for row in (0..count).filter(|&row| !rule.rows.contains(&(row as u32))) {
                    let picks = RowSelection::range(row..row + 1);
                    assert!(
                        work.improvements(&mut rule.values, problem, picks, bounds.covariance)
                            <= threshold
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
            let mut work = GapWorkspace::default();
            for noise in noise {
                let (available, cancel) = (&Available::All, &Cancel::never());
                let problem = &Problem { model: &model, rows, available, cancel };
                let mut mix = |coin| {
                    work.begin(problem).unwrap();
                    let mut rule = Ids { noise_sd, ridge, ..Ids::default() };
                    rule.mix(problem, &mut work, coin, &mut []).unwrap()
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
                model.update(rows, row, mean + 0.5 * noise / weight.sqrt(), weight).unwrap();
            }
        }
        assert!(settled > 1000 && alternatives > 1000, "{settled} {alternatives}");
    }
}
