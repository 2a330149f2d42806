//! KL-UCB (Garivier and Cappé, 2011): play each action once, then the one with the highest `q` for
//! which `plays·kl(mean, q) ≤ ln t`.

use std::fmt::Display;

use super::rule::{IndexRule, Sums, check_unit};
use crate::Result;
use crate::model::Pulls;
use crate::policy::any::AnyPolicy;
use crate::policy::arguments::Arguments;
use crate::policy::generic::Policy;
use crate::policy::learners::indexed::Indexed;
use crate::search::{Call, TopK};

/// Optimism for rewards from 0 to 1.
#[derive(Clone, Debug)]
pub struct KlUcb {
    pulls: Pulls,
    /// Each action's `p·ln p + (1 − p)·ln(1 − p)`, for its mean `p`.
    negentropies: Vec<f64>,
}

pub(crate) fn build(arguments: &mut Arguments) -> Result<Box<dyn AnyPolicy>> {
    let actions = arguments.count("n_actions")?;
    let rule = KlUcb { pulls: Pulls::new(actions)?, negentropies: vec![0.0; actions] };
    Policy::boxed(Indexed::new(rule, actions), arguments)
}

fn negentropy(p: f64) -> f64 {
    let term = |x: f64| if x > 0.0 { x * x.ln() } else { 0.0 };
    term(p) + term(1.0 - p)
}

/// The `q ≥ p` at which `kl(p, q) = budget`.
fn index(p: f64, negentropy: f64, budget: f64) -> f64 {
    if p >= 1.0 {
        return 1.0;
    }
    // The divergence is convex and rising in q, so Newton's steps from above fall to the root. It
    // is at least (q − p)² / 2q, and at least what it would be without its term in ln q.
    let quadratic = p + budget + (budget * (budget + 2.0 * p)).sqrt();
    let mut q = quadratic.min(-((negentropy - budget) / (1.0 - p)).exp_m1());
    while q < 1.0 {
        let excess = negentropy - p * q.ln() - (1.0 - p) * (-q).ln_1p() - budget;
        let step = excess * q * (1.0 - q) / (q - p);
        if step.is_nan() || step <= 0.0 {
            break;
        }
        q -= step;
        if step < 1e-8 * (q - p).min(1.0 - q) || step < f64::EPSILON * q {
            break;
        }
    }
    q
}

impl IndexRule for KlUcb {
    fn means(&self) -> Vec<f64> {
        self.pulls.means()
    }

    fn rank(&mut self, call: &mut Call, top: &mut TopK) -> Result<()> {
        let log_round = (self.pulls.total() as f64 + 1.0).ln();
        let actions = self.pulls.iter().filter(|&(action, ..)| call.available.contains(action));
        if let Some((untried, ..)) = actions.clone().find(|action| action.1 == 0.0) {
            top.offer(f64::INFINITY, untried);
            return Ok(());
        }
        // The most played action usually leads, and rules the others out without their roots.
        let favourite = actions.clone().max_by(|a, b| a.1.total_cmp(&b.1));
        let others = actions.filter(|&(action, ..)| Some(action) != favourite.map(|first| first.0));
        let mut threshold_logs = None;
        for (action, count, sum) in favourite.into_iter().chain(others) {
            let p = sum / count;
            let negentropy = self.negentropies[action];
            let budget = log_round / count;
            if let Some((log_hit, log_miss)) = threshold_logs
                && p < top.threshold()
                && negentropy - p * log_hit - (1.0 - p) * log_miss > budget + 1e-12
            {
                continue;
            }
            top.offer(index(p, negentropy, budget), action);
            let threshold = top.threshold();
            threshold_logs = (threshold > 0.0 && threshold < 1.0)
                .then(|| (threshold.ln(), (-threshold).ln_1p()));
        }
        Ok(())
    }

    fn check(&self, place: &dyn Display, reward: f64) -> Result<()> {
        check_unit(place, reward)
    }

    fn sums(&self) -> Sums {
        Sums::of(&self.pulls)
    }

    fn restore(&mut self, sums: Sums) -> Result<()> {
        self.pulls = sums.into_pulls()?.of_clicks();
        self.negentropies = self.pulls.means().into_iter().map(negentropy).collect();
        Ok(())
    }

    fn learn(&mut self, action: usize, reward: f64) -> Result<()> {
        self.pulls.record(action, reward);
        self.negentropies[action] = negentropy(self.pulls.mean(action));
        Ok(())
    }
}
