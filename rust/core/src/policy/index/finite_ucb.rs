//! Optimism over any finite class (Russo and Van Roy, 2013): play the highest value that a
//! plausible function gives to any action.

use std::sync::Arc;

use super::rule::{IndexRule, Sums};
use crate::kernel::Padded;
use crate::model::{Costs, FunctionTable, Pulls};
use crate::policy::any::AnyPolicy;
use crate::policy::arguments::{Arguments, Kind};
use crate::policy::generic::Policy;
use crate::policy::learners::indexed::Indexed;
use crate::search::{Call, TopK};
use crate::{Error, Result, limits};

/// Optimism over a set that holds the true function throughout, with probability `1 − delta`.
#[derive(Clone, Debug)]
pub struct FiniteUcb {
    table: Arc<FunctionTable>,
    /// `1 / (2·noise_sd²)`, by which all squared errors are scaled.
    scale: f64,
    /// `ln(M / delta)`.
    threshold: f64,
    losses: Costs,
    /// For the paper's set, in place of the likelihood ratio.
    ball: Option<Ball>,
}

/// Each function's squared distance, over the actions played, from the one that fits best.
#[derive(Clone, Debug)]
struct Ball {
    centre: usize,
    distances: Costs,
    pulls: Pulls,
}

/// `confidence_set` is "likelihood" or "least_squares".
pub(crate) fn build(arguments: &mut Arguments) -> Result<Box<dyn AnyPolicy>> {
    let table =
        Arc::new(FunctionTable::new(&arguments.array("table", Kind::Table)?.rows("table"))?);
    let (actions, losses) = (table.columns().len(), Costs::new(Padded::zeros(table.functions())));
    let ball = match arguments.text("confidence_set")?.as_str() {
        "likelihood" => None,
        "least_squares" => {
            Some(Ball { centre: 0, distances: losses.clone(), pulls: Pulls::new(actions)? })
        }
        other => {
            let options = "\"likelihood\" or \"least_squares\"";
            return Err(Error::must_be("confidence_set", options, format_args!("{other:?}")));
        }
    };
    let threshold = (table.functions() as f64).ln() - arguments.number("delta", limits::risk)?.ln();
    let scale = table.half_precision(arguments.number("noise_sd", limits::non_negative)?)?;
    let rule = FiniteUcb { scale, table, threshold, losses, ball };
    Policy::boxed(Indexed::new(rule, actions), arguments)
}

impl Ball {
    /// The distances from `centre`, worked out anew in O(M·K).
    fn around(centre: usize, pulls: Pulls, table: &FunctionTable, scale: f64) -> Self {
        let mut distances = Costs::new(Padded::zeros(table.functions()));
        for (column, &count) in
            table.columns().iter().zip(pulls.counts()).filter(|(_, count)| **count > 0.0)
        {
            distances.add(column, Some(column[centre]), count * scale);
        }
        Self { centre, distances, pulls }
    }
}

impl FiniteUcb {
    /// The costs that decide what is plausible, and the most that they may be.
    #[inline]
    fn test(&self) -> (&Costs, f64) {
        match &self.ball {
            Some(ball) => (&ball.distances, 4.0 * self.threshold),
            None => (&self.losses, self.losses.least() + self.threshold),
        }
    }

    /// Whether each row of the caller's table is plausible.
    pub fn plausible(&self) -> Vec<bool> {
        let (costs, bar) = self.test();
        self.table.in_given_order(|function| costs.values()[function] <= bar)
    }

    /// For each action, the highest plausible value less the lowest.
    pub fn widths(&self) -> Vec<f64> {
        let (costs, bar) = self.test();
        let mut ranges = vec![(f64::MAX, f64::MIN); self.table.columns().len()];
        for function in costs.within(bar) {
            ranges
                .iter_mut()
                .zip(self.table.row(function))
                .for_each(|(range, &x)| *range = (range.0.min(x), range.1.max(x)));
        }
        ranges.iter().map(|range| range.1 - range.0).collect()
    }

    /// The function with the least loss, the first in the caller's table if several tie.
    fn best_fit(&self) -> usize {
        let fits = self.losses.within(self.losses.least());
        fits.min_by_key(|&function| self.table.given_row(function)).expect("some loss is the least")
    }
}

impl IndexRule for FiniteUcb {
    fn means(&self) -> Vec<f64> {
        self.table.row(self.best_fit()).to_vec()
    }

    fn rank(&mut self, call: &mut Call, top: &mut TopK) -> Result<()> {
        let (costs, bar) = self.test();
        for function in costs.within(bar) {
            // No later function has a higher value, or an equal one at an earlier action.
            let (action, value) = self.table.best(function);
            if value < top.threshold() || call.available.contains(action) {
                top.offer(value, action);
                break;
            }
            call.available.offer_each(self.table.row(function), top);
        }
        Ok(())
    }

    fn sums(&self) -> Sums {
        let costs = self.table.in_given_order(|function| self.losses.values()[function]);
        Sums { pulls: self.ball.as_ref().map(|ball| ball.pulls.clone()), costs }
    }

    fn restore(&mut self, sums: Sums) -> Result<()> {
        self.losses = self.table.costs(&sums.costs)?;
        if self.ball.is_some() {
            self.ball =
                Some(Ball::around(self.best_fit(), sums.into_pulls()?, &self.table, self.scale));
        }
        Ok(())
    }

    fn learn(&mut self, action: usize, reward: f64) -> Result<()> {
        let columns = self.table.columns();
        self.losses.add(&columns[action], Some(reward), self.scale);
        let centre = self.ball.as_ref().map(|_| self.best_fit());
        if let Some((ball, centre)) = self.ball.as_mut().zip(centre) {
            ball.pulls.record(action, reward);
            if centre == ball.centre {
                ball.distances.add(&columns[action], Some(columns[action][centre]), self.scale);
            } else {
                *ball = Ball::around(centre, ball.pulls.clone(), &self.table, self.scale);
            }
        }
        Ok(())
    }

    fn size(&self) -> usize {
        self.table.functions()
    }
}
