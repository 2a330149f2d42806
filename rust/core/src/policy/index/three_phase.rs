//! The algorithm of Lattimore and Szepesvári (2017), which attains their lower bound in the limit.
//!
//! It warms up on a barycentric spanner, plans once from that estimate, and follows the plan unless
//! the estimate moves too far, when it starts again with UCB. At any practical horizon the warm-up
//! is too short and the test too lax, so it is a reference and not a tool.

use std::sync::Arc;

use super::rule::{IndexRule, Sums};
use super::ucb;
use crate::format::{Floats, expect, required, stored, within};
use crate::kernel::{OwnedRows, Padded};
use crate::model::{Prior, Pulls, Quantity, SharedModel};
use crate::policy::any::AnyPolicy;
use crate::policy::arguments::{Arguments, Kind};
use crate::policy::generic::Policy;
use crate::policy::learners::indexed::Indexed;
use crate::search::{self, Call, Query, TopK};
use crate::theory::{barycentric_spanner, lower_bound};
use crate::{Cancel, Error, Result, limits};

/// Warm-up, success and recovery.
#[derive(Clone, Debug)]
pub struct ThreePhase {
    actions: Arc<OwnedRows>,
    spanner: Vec<usize>,
    horizon: f64,
    noise_sd: f64,
    /// Least squares. It stops learning in recovery.
    model: SharedModel,
    /// It starts again in recovery.
    pulls: Pulls,
    plan: Option<Plan>,
    recovering: bool,
    /// Where the cycle through the planned actions goes on.
    cursor: usize,
}

/// What is frozen at the end of the warm-up.
#[derive(Clone, Debug)]
struct Plan {
    plays: Vec<f64>,
    theta: Vec<f64>,
    /// How far any estimated mean may move: `2·eps_n`.
    tolerance: f64,
    /// The length of the longest action.
    longest: f64,
}

pub(crate) fn build(arguments: &mut Arguments) -> Result<Box<dyn AnyPolicy>> {
    let actions = arguments.array("actions", Kind::Matrix)?;
    let horizon = arguments.count("horizon")?;
    if horizon < 3 {
        return Err(Error::must_be("horizon", "at least 3", horizon));
    }
    let actions = &actions.rows("actions");
    let noise_sd = arguments.number("noise_sd", limits::positive)?;
    limits::count("the number of rows in actions", actions.len(), limits::MAX_ARMS)?;
    let spanner = barycentric_spanner(actions, arguments.cancel)?;
    limits::count("the rank of actions", spanner.len(), actions.dim())?;
    let rule = ThreePhase {
        actions: Arc::new(OwnedRows::new(actions, arguments.cancel)?),
        spanner,
        horizon: horizon as f64,
        noise_sd,
        model: SharedModel::new(Prior::flat(actions.dim())?),
        pulls: Pulls::new(actions.len())?,
        plan: None,
        recovering: false,
        cursor: 0,
    };
    Policy::boxed(Indexed::new(rule, actions.len()), arguments)
}

impl ThreePhase {
    /// "warm-up", "success" or "recovery".
    pub fn phase(&self) -> &'static str {
        match (&self.plan, self.recovering) {
            (None, _) => "warm-up",
            (_, false) => "success",
            (_, true) => "recovery",
        }
    }

    /// The plays planned for each action, once the warm-up is over.
    pub fn plan(&self) -> Option<&[f64]> {
        self.plan.as_ref().map(|plan| &plan.plays[..])
    }

    fn warm_up_plays(&self) -> f64 {
        self.horizon.ln().sqrt().ceil()
    }

    /// The paper's `f(n, delta)`, given `ln(1/delta)`, with its unspecified constant set to 1.
    fn threshold(&self, log_confidence: f64) -> f64 {
        let (log_n, rank) = (self.horizon.ln(), self.spanner.len() as f64);
        2.0 * (1.0 + 1.0 / log_n) * log_confidence + rank * (rank * log_n).ln()
    }

    fn make_plan(&self, model: &SharedModel) -> Result<Plan> {
        let rows = self.actions.rows("actions");
        let theta = model.theta().to_vec();
        let cancel = &Cancel::never();
        let widest = search::evaluate(model, &rows, Quantity::Width, cancel)?
            .into_iter()
            .filter(|w| w.is_finite())
            .fold(0.0, f64::max);
        let log_n = self.horizon.ln();
        let mut plays = lower_bound(&[rows], &theta, self.noise_sd, 1e-8, cancel)?.allocation;
        for plays in &mut plays {
            *plays *= self.threshold(log_n) / 2.0;
            // The solver leaves traces on unused actions, each of which would become a whole play.
            *plays = if *plays < 0.01 { 0.0 } else { *plays };
        }
        let lengths = rows
            .to_vec()?
            .chunks(rows.dim())
            .map(|x| x.iter().map(|x| x * x).sum())
            .fold(0.0, f64::max);
        let tolerance = 2.0 * self.noise_sd * self.threshold(log_n.ln()).sqrt() * widest;
        Ok(Plan { plays, theta, tolerance, longest: lengths.sqrt() })
    }

    /// Whether some estimated mean has moved further than the plan allows.
    fn is_anomalous(&self, plan: &Plan) -> Result<bool> {
        let [theta] = self.model.ridge().estimates();
        let moves = || theta.iter().zip(&plan.theta).map(|(now, then)| now - then);
        if moves().map(|x| x * x).sum::<f64>().sqrt() * plan.longest <= plan.tolerance {
            return Ok(false);
        }
        let change = Padded::from_slice(&moves().collect::<Vec<_>>());
        let query = Query { theta: &change, ..Query::mean(&self.model) };
        let shifts = query.scores(&self.actions.rows("actions"), &Cancel::never())?;
        Ok(shifts.iter().any(|shift| shift.abs() > plan.tolerance))
    }
}

impl IndexRule for ThreePhase {
    fn means(&self) -> Vec<f64> {
        if self.recovering {
            return self.pulls.means();
        }
        let rows = self.actions.rows("actions");
        let means = search::evaluate(&self.model, &rows, Quantity::Mean, &Cancel::never());
        means.expect("the actions have been checked")
    }

    fn rank(&mut self, call: &mut Call, top: &mut TopK) -> Result<()> {
        let counts = self.pulls.counts();
        if self.recovering {
            ucb::rank(&self.pulls, self.noise_sd, self.horizon, call.available, top);
        } else if let Some(plan) = &self.plan {
            let mut cycle = (self.cursor..counts.len()).chain(0..self.cursor);
            if let Some(action) =
                cycle.find(|&at| counts[at] < plan.plays[at] && call.available.contains(at))
            {
                top.offer(0.0, action);
            }
        } else {
            let due = self
                .spanner
                .iter()
                .filter(|&&at| counts[at] < self.warm_up_plays() && call.available.contains(at));
            due.for_each(|&action| top.offer(-counts[action], action));
        }
        // The paper always has every action. If none that is due is call.available, play greedily.
        if top.threshold() == f64::NEG_INFINITY {
            call.available.offer_each(&self.means(), top);
        }
        Ok(())
    }

    fn sums(&self) -> Sums {
        Sums::of(&self.pulls)
    }

    fn restore(&mut self, sums: Sums) -> Result<()> {
        self.pulls = sums.into_pulls()?;
        Ok(())
    }

    fn learn(&mut self, action: usize, reward: f64) -> Result<()> {
        let rows = &self.actions.rows("actions");
        if self.plan.is_none() {
            let mut model = self.model.clone();
            model.update(rows, action, reward, 1.0)?;
            let plays = |at: usize| self.pulls.counts()[at] + f64::from(at == action);
            if self.spanner.iter().all(|&at| plays(at) >= self.warm_up_plays()) {
                self.plan = Some(self.make_plan(&model)?);
            }
            self.model = model;
        } else if let (Some(plan), false) = (&self.plan, self.recovering) {
            self.model.update(rows, action, reward, 1.0)?;
            self.cursor = action + 1;
            if self.is_anomalous(plan)? {
                (self.recovering, self.pulls) = (true, Pulls::new(rows.len())?);
                return Ok(());
            }
        }
        self.pulls.record(action, reward);
        Ok(())
    }

    fn size(&self) -> usize {
        self.pulls.counts().len() * self.model.dim().div_ceil(6)
    }

    fn check_merge(&self) -> Result<()> {
        let reason = "its plan depends on the order of its data";
        Err(Error::Unsupported(format!("ThreePhase cannot be merged exactly: {reason}")))
    }

    fn store_phases(&self) -> Result<Option<stored::Phases<'_>>> {
        Ok(Some(stored::Phases {
            spanner: self.spanner.clone(),
            model: self.model.store()?,
            plan: self.plan.as_ref().map(|plan| stored::Plan {
                plays: Floats::of(&plan.plays),
                theta: Floats::of(&plan.theta),
                tolerance: plan.tolerance,
                longest: plan.longest,
            }),
            recovering: self.recovering,
            cursor: self.cursor,
        }))
    }

    fn restore_phases(&mut self, stored: Option<stored::Phases>) -> Result<()> {
        let stored::Phases { spanner, model, plan, recovering, cursor } =
            required(stored, "phases")?;
        let [actions, dim] = self.actions.shape();
        let are_actions = spanner.iter().all(|&at| at < actions);
        expect((1..=dim).contains(&spanner.len()) && are_actions, "spanner")?;
        expect(cursor <= actions, "cursor")?;
        self.model.restore(model)?;
        expect(self.model.dim() == dim, "dim")?;
        (self.spanner, self.recovering, self.cursor) = (spanner, recovering, cursor);
        if let Some(stored::Plan { plays, theta, tolerance, longest }) = plan {
            let plays = plays.read("plays", actions, 0.0..=f64::INFINITY)?;
            let theta = theta.read("theta", dim, within(f64::MAX))?;
            self.plan = Some(Plan { plays, theta, tolerance, longest });
        }
        Ok(())
    }
}
