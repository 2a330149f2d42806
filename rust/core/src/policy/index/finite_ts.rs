//! Thompson sampling over any finite class: draw a function from the posterior and play its best action.

use std::fmt::Display;
use std::sync::Arc;

use rand::RngExt;

use super::rule::{IndexRule, Sums, check_unit};
use crate::kernel::{self, Isa, MASS_BLOCK, Padded, Rows};
use crate::model::{Costs, FunctionTable};
use crate::policy::any::AnyPolicy;
use crate::policy::arguments::{Arguments, Kind};
use crate::policy::generic::Policy;
use crate::policy::learners::indexed::Indexed;
use crate::policy::propensity::{Propensities, locate};
use crate::search::{Available, Call, TopK};
use crate::{Error, Result, limits};

/// Exact posterior sampling, in O(M) a round.
#[derive(Clone, Debug)]
pub struct FiniteTs {
    table: Arc<FunctionTable>,
    likelihood: Likelihood,
    /// The negative log-posterior, up to a constant.
    costs: Costs,
    masses: Vec<f64>,
}

#[derive(Clone, Debug)]
enum Likelihood {
    /// With `1 / (2·noise_sd²)`.
    Gaussian(f64),
    /// For each action, each function's cost of a reward of 0 and of 1.
    Bernoulli(Arc<[[Padded; 2]]>),
}

/// `family` is "gaussian" or "bernoulli", and `prior` is uniform if absent.
pub(crate) fn build(arguments: &mut Arguments) -> Result<Box<dyn AnyPolicy>> {
    let given = arguments.array("table", Kind::Table)?;
    let (given, family) = (&given.rows("table"), &arguments.text("family")?);
    let table = Arc::new(FunctionTable::new(given)?);
    let noise_sd = arguments.number("noise_sd", limits::non_negative)?;
    let mut likelihood = Likelihood::Gaussian(table.half_precision(noise_sd)?);
    if is_bernoulli(given, family)? {
        let map = |column: &Padded, cost: fn(f64) -> f64| {
            Padded::from_slice(&column.iter().map(|&p| cost(p)).collect::<Vec<_>>())
        };
        let costs = |column| [map(column, |p| -(-p).ln_1p()), map(column, |p| -p.ln())];
        likelihood = Likelihood::Bernoulli(table.columns().iter().map(costs).collect());
    }
    let mut costs = vec![0.0; table.functions()];
    if let Some(prior) = arguments.optional_array("prior", Kind::Column)? {
        limits::distribution("prior", prior.values(), table.functions())?;
        costs = prior.values().iter().map(|chance| -chance.ln()).collect();
    }
    let rule = FiniteTs { costs: table.costs(&costs)?, table, likelihood, masses: Vec::new() };
    Policy::boxed(Indexed::new(rule, given.dim()), arguments)
}

impl FiniteTs {
    fn mass(&self, function: usize) -> f64 {
        (self.costs.least() - self.costs.values()[function]).exp()
    }

    fn total_mass(&self) -> f64 {
        (0..self.table.functions()).map(|function| self.mass(function)).sum()
    }

    /// Offers a function's best available action.
    #[inline]
    fn offer(&self, function: usize, available: &Available, top: &mut TopK) {
        match self.table.best(function) {
            (action, value) if available.contains(action) => top.offer(value, action),
            _ => available.offer_each(self.table.row(function), top),
        }
    }

    /// The chance of each row of the caller's table.
    pub fn posterior(&self) -> Vec<f64> {
        let total = self.total_mass();
        self.table.in_given_order(|function| self.mass(function) / total)
    }
}

/// Whether `family` is "bernoulli" and not "gaussian". If so, checks that the table holds chances.
pub fn is_bernoulli(table: &Rows, family: &str) -> Result<bool> {
    if !["gaussian", "bernoulli"].contains(&family) {
        return Err(Error::must_be(
            "family",
            r#""gaussian" or "bernoulli""#,
            format!("{family:?}"),
        ));
    }
    for row in (0..table.len()).filter(|_| family == "bernoulli") {
        for column in 0..table.dim() {
            limits::probability(format_args!("table[{row}, {column}]"), table.get(row, column))?;
        }
    }
    Ok(family == "bernoulli")
}

impl IndexRule for FiniteTs {
    fn means(&self) -> Vec<f64> {
        let (mut means, total) = (vec![0.0; self.table.columns().len()], self.total_mass());
        for function in self.costs.within(self.costs.least() + 50.0) {
            let chance = self.mass(function) / total;
            means
                .iter_mut()
                .zip(self.table.row(function))
                .for_each(|(mean, value)| *mean += chance * value);
        }
        means
    }

    fn rank(&mut self, call: &mut Call, top: &mut TopK) -> Result<()> {
        let (costs, least) = (self.costs.values(), self.costs.least());
        kernel::block_masses(Isa::active(), costs, least, &mut self.masses);
        let mut left = call.generator.random::<f64>() * self.masses.iter().sum::<f64>();
        let start = MASS_BLOCK * locate(self.masses.iter().copied(), &mut left);
        let block = costs[start..].iter().take(MASS_BLOCK);
        let function = start + locate(block.map(|&cost| kernel::mass(least, cost)), &mut left);
        self.offer(function, call.available, top);
        Ok(())
    }

    fn propensities(
        &mut self,
        call: &mut Call,
        top: &mut TopK,
        out: &mut Propensities,
    ) -> Result<()> {
        let (mut masses, total) = (vec![0.0; self.table.columns().len()], self.total_mass());
        for (index, function) in self.costs.within(self.costs.least() + 700.0).enumerate() {
            if index % 256 == 255 {
                call.cancel.check()?;
            }
            top.reset(1);
            self.offer(function, call.available, top);
            masses[top.best()] += self.mass(function);
        }
        masses.iter().enumerate().for_each(|(action, mass)| out.add(action, mass / total));
        Ok(())
    }

    fn check(&self, place: &dyn Display, reward: f64) -> Result<()> {
        if let Likelihood::Bernoulli(_) = self.likelihood {
            check_unit(place, reward)
        } else {
            Ok(())
        }
    }

    fn sums(&self) -> Sums {
        Sums {
            pulls: None,
            costs: self.table.in_given_order(|function| self.costs.values()[function]),
        }
    }

    fn restore(&mut self, sums: Sums) -> Result<()> {
        self.costs = self.table.costs(&sums.costs)?;
        Ok(())
    }

    fn learn(&mut self, action: usize, reward: f64) -> Result<()> {
        match &self.likelihood {
            Likelihood::Gaussian(scale) => {
                self.costs.add(&self.table.columns()[action], Some(reward), *scale)
            }
            Likelihood::Bernoulli(costs) => {
                let outcomes = || {
                    costs[action]
                        .iter()
                        .zip([1.0 - reward, reward])
                        .filter(|(_, share)| *share > 0.0)
                };
                let mut alive = self.costs.within(f64::MAX);
                if !alive.any(|function| outcomes().all(|(costs, _)| costs[function].is_finite())) {
                    let got = format_args!("{reward:?} for action {action}");
                    let requirement = "possible under some function that is still in play";
                    return Err(Error::must_be("reward", requirement, got));
                }
                drop(alive);
                outcomes().for_each(|(costs, share)| self.costs.add(costs, None, share));
            }
        }
        Ok(())
    }

    fn size(&self) -> usize {
        self.table.functions()
    }
}
