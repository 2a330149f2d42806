//! A finite class of functions, given as a table, and how badly each one fits.

use crate::kernel::{self, Isa, Padded, Rows};
use crate::{Error, Result, limits};

/// A row for each function and a column for each action, kept both ways.
///
/// Functions are held in order of their highest value, best first, so that an optimist can stop
/// at the first plausible one.
#[derive(Debug)]
pub struct FunctionTable {
    rows: Vec<f64>,
    columns: Vec<Padded>,
    /// Each function's row in the caller's table, its best action and the value there.
    summaries: Vec<(usize, usize, f64)>,
    magnitude: f64,
}

impl FunctionTable {
    /// Checks and copies the table.
    pub fn new(table: &Rows) -> Result<Self> {
        let actions = table.check_table_shape()?;
        let size = table.len().saturating_mul(actions);
        limits::count("the size of table", size, limits::MAX_VALUES / 4)?;
        // Both layouts, their source and the logarithms that a rule may keep, with each one's padding.
        limits::reserve("the table", 40 * (table.len() + 24) * (actions + 2))?;
        let given = table.to_vec()?;
        let summarise = |(row, values): (usize, &[f64])| {
            let best = (0..actions)
                .fold(0, |best, action| if values[action] > values[best] { action } else { best });
            (row, best, values[best])
        };
        let mut summaries: Vec<_> = given.chunks(actions).enumerate().map(summarise).collect();
        summaries.sort_by(|a, b| (b.2 + 0.0).total_cmp(&(a.2 + 0.0)).then(a.1.cmp(&b.1)));
        let mut rows = Vec::with_capacity(given.len());
        summaries.iter().for_each(|&(row, ..)| rows.extend(&given[row * actions..][..actions]));
        let mut columns = vec![Padded::zeros(table.len()); actions];
        for (function, values) in rows.chunks(actions).enumerate() {
            columns.iter_mut().zip(values).for_each(|(column, &value)| column[function] = value);
        }
        let magnitude = rows.iter().fold(0.0_f64, |most, value| most.max(value.abs()));
        Ok(Self { rows, columns, summaries, magnitude })
    }

    /// The number of functions.
    #[inline]
    pub fn functions(&self) -> usize {
        self.summaries.len()
    }

    /// Each function's value, for each action.
    #[inline]
    pub fn columns(&self) -> &[Padded] {
        &self.columns
    }

    /// One function's values.
    #[inline]
    pub fn row(&self, function: usize) -> &[f64] {
        &self.rows[function * self.columns.len()..][..self.columns.len()]
    }

    /// A function's first best action, and its value.
    #[inline]
    pub fn best(&self, function: usize) -> (usize, f64) {
        (self.summaries[function].1, self.summaries[function].2)
    }

    /// A function's row in the caller's table.
    #[inline]
    pub fn given_row(&self, function: usize) -> usize {
        self.summaries[function].0
    }

    /// One value for each function, in the caller's order.
    pub fn in_given_order<T: Clone + Default>(&self, value: impl Fn(usize) -> T) -> Vec<T> {
        let mut values = vec![T::default(); self.functions()];
        (0..self.functions())
            .for_each(|function| values[self.given_row(function)] = value(function));
        values
    }

    /// Costs that are in the caller's order. One of them must be finite.
    pub fn costs(&self, given: &[f64]) -> Result<Costs> {
        limits::length("the costs", given.len(), self.functions())?;
        if !given.iter().any(|cost| cost.is_finite()) {
            return Err(Error::Invalid(
                "the rewards must be possible under some function, got none".into(),
            ));
        }
        let values: Vec<_> =
            (0..self.functions()).map(|function| given[self.given_row(function)]).collect();
        Ok(Costs::new(Padded::from_slice(&values)))
    }

    /// `1 / (2·noise_sd²)`. With no noise, it is so large that only rounding is forgiven.
    pub fn half_precision(&self, noise_sd: f64) -> Result<f64> {
        let noise_sd =
            limits::non_negative("noise_sd", noise_sd)?.max(1e-12 * self.magnitude).max(1e-70);
        Ok(0.5 / (noise_sd * noise_sd))
    }
}

/// A running cost for each function, such as its negative log-likelihood.
#[derive(Clone, Debug)]
pub struct Costs {
    values: Padded,
    least: f64,
}

impl Costs {
    /// Starts from these.
    pub fn new(values: Padded) -> Self {
        Self { least: kernel::lowest(Isa::active(), &values), values }
    }

    /// Each function's cost.
    #[inline]
    pub fn values(&self) -> &Padded {
        &self.values
    }

    /// The lowest of them.
    #[inline]
    pub fn least(&self) -> f64 {
        self.least
    }

    /// Adds `scale·(column − centre)²`, or `scale·column` if there is no centre, in O(M).
    #[inline]
    pub fn add(&mut self, column: &Padded, centre: Option<f64>, scale: f64) {
        kernel::add_costs(Isa::active(), &mut self.values, column, centre, scale);
        self.least = kernel::lowest(Isa::active(), &self.values);
    }

    /// The functions whose cost is at most `bar`, in order.
    #[inline]
    pub fn within(&self, bar: f64) -> impl Iterator<Item = usize> {
        let mut next = 0;
        std::iter::from_fn(move || {
            kernel::first_within(Isa::active(), &self.values, next, bar)
                .inspect(|found| next = found + 1)
        })
    }
}
