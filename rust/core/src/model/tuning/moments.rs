//! All that a linear model needs to know of its data, whatever its prior.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, Par};

use crate::kernel::{Isa, Padded, Symmetric};

/// Below this, forgetting would leave subnormal numbers, which are slow on some processors.
const NEGLIGIBLE: f64 = 1e-250;

/// A mean loses its digits if it starts at a distant row with this much less weight than the rest.
const FAR_LIGHTER: f64 = 1e6;

/// The weighted mean and scatter of rows `(x, y)`, by the methods of Welford and of Chan.
#[derive(Clone, Debug)]
pub(in crate::model) struct Moments {
    /// The rows, less what has been forgotten.
    pub rows: f64,
    pub weight: f64,
    /// A row that carries weight. Measuring from it keeps the digits of a column such as Unix time.
    pub origin: Vec<f64>,
    /// Less the origin.
    pub mean: Vec<f64>,
    /// `Σ w·(row − mean)(row − mean)ᵀ`.
    pub scatter: Symmetric,
}

impl Moments {
    /// Of no rows.
    pub fn new(origin: &[f64]) -> Self {
        let (mean, scatter) = (vec![0.0; origin.len()], Symmetric::zeros(origin.len()));
        Self { rows: 0.0, weight: 0.0, origin: origin.to_vec(), mean, scatter }
    }

    /// Of rows that are given one after another, and are used up. Each weight is above 0.
    pub fn of_block(block: &mut [f64], weights: &[f64], rows: f64) -> Option<Self> {
        let width = block.len().checked_div(weights.len())?;
        let heaviest =
            (0..weights.len()).rev().max_by(|&a, &b| weights[a].total_cmp(&weights[b]))?;
        let origin = &block[heaviest * width..][..width];
        let mut moments = Self { rows, weight: weights.iter().sum(), ..Self::new(origin) };
        let Self { origin, mean, weight: total, .. } = &mut moments;
        let mut product = Mat::zeros(width, width);
        for (row, weight) in block.chunks_mut(width).zip(weights) {
            let share = weight / *total;
            for ((value, origin), mean) in row.iter_mut().zip(&*origin).zip(&mut *mean) {
                *value -= origin;
                *mean += share * *value;
            }
        }
        for (row, weight) in block.chunks_mut(width).zip(weights) {
            let root = weight.sqrt();
            row.iter_mut().zip(&*mean).for_each(|(value, mean)| *value = root * (*value - mean));
        }
        let columns = faer::MatRef::from_column_major_slice(block, width, weights.len());
        let (upper, full) = (BlockStructure::TriangularUpper, BlockStructure::Rectangular);
        let across = columns.transpose();
        matmul(&mut product, upper, Accum::Replace, columns, full, across, full, 1.0, Par::Seq);
        for i in 0..width {
            moments.scatter.row_mut(i).copy_from_slice(&product.col_as_slice(i)[..=i]);
        }
        Some(moments)
    }

    /// The features and the reward.
    pub fn width(&self) -> usize {
        self.mean.len()
    }

    /// One entry of the scatter, for `j ≤ i`.
    pub fn scatter(&self, i: usize, j: usize) -> f64 {
        self.scatter.row(i)[j]
    }

    /// The mean of one column, less `from`.
    pub fn mean_from(&self, column: usize, from: f64) -> f64 {
        (self.origin[column] - from) + self.mean[column]
    }

    /// Adds one row, which is used up, and which counts as this many.
    #[inline]
    pub fn add(&mut self, row: &mut Padded, weight: f64, rows: f64) {
        if self.weight > 0.0 && weight > FAR_LIGHTER * self.weight {
            return self.merge(&Self { rows, weight, ..Self::new(row) }, 1.0);
        }
        for ((value, origin), mean) in row.iter_mut().zip(&self.origin).zip(&self.mean) {
            *value = (*value - origin) - mean;
        }
        self.add_point(row, weight);
        self.rows += rows;
    }

    /// Adds a point at this offset from the mean.
    #[inline]
    fn add_point(&mut self, offset: &Padded, weight: f64) {
        let share = weight / (self.weight + weight);
        self.scatter.add_outer(Isa::active(), offset, self.weight * share);
        self.mean.iter_mut().zip(offset.iter()).for_each(|(mean, offset)| *mean += share * offset);
        self.weight += weight;
    }

    /// Adds the rows of `other` or, with a sign of −1, takes out rows that are among its own.
    pub fn merge(&mut self, other: &Self, sign: f64) {
        if sign * other.weight > FAR_LIGHTER * self.weight {
            let lighter = std::mem::replace(self, other.clone());
            return self.merge(&lighter, 1.0);
        }
        let offset = |j| other.mean_from(j, self.origin[j]) - self.mean[j];
        let offset: Vec<_> = (0..self.width()).map(offset).collect();
        self.scatter.add(&other.scatter, sign);
        self.add_point(&Padded::from_slice(&offset), sign * other.weight);
        self.rows += sign * other.rows;
    }

    /// Multiplies the weight of all rows by `decay`.
    pub fn fade(&mut self, decay: f64) {
        let flushed = |value: f64| if value.abs() < NEGLIGIBLE { 0.0 } else { value };
        (self.rows, self.weight) = (self.rows * decay, self.weight * decay);
        self.scatter.entries_mut().iter_mut().for_each(|sum| *sum = flushed(*sum * decay));
        // An origin that is long forgotten must not cost later rows their digits.
        for (origin, mean) in self.origin.iter_mut().zip(&mut self.mean) {
            let moved = *origin + *mean;
            (*origin, *mean) = (moved, flushed(*mean - (moved - *origin)));
        }
    }

    /// The same with `count` more features before the reward, which all rows have had at 0.
    pub fn grown(&self, count: usize) -> Self {
        let dim = self.width() - 1;
        let grown = |row: &[f64]| [&row[..dim], &vec![0.0; count], &row[dim..]].concat();
        let mut scatter = Symmetric::zeros(self.width() + count);
        (0..dim).for_each(|i| scatter.row_mut(i).copy_from_slice(self.scatter.row(i)));
        scatter.row_mut(dim + count).copy_from_slice(&grown(self.scatter.row(dim)));
        Self { origin: grown(&self.origin), mean: grown(&self.mean), scatter, ..*self }
    }
}

/// The mean and the variance of each column, over the rows of all arms.
pub(super) struct Pooled {
    pub rows: f64,
    pub weight: f64,
    pub means: Vec<f64>,
    pub variances: Vec<f64>,
}

impl Pooled {
    pub fn new<'a>(width: usize, arms: impl Iterator<Item = &'a Moments> + Clone) -> Self {
        let (mut rows, mut weight) = (0.0, 0.0);
        let (mut means, mut variances) = (vec![0.0; width], vec![0.0; width]);
        // The heaviest goes first, for the sake of the mean's digits.
        let Some(first) = arms.clone().max_by(|a, b| a.weight.total_cmp(&b.weight)) else {
            return Self { rows, weight, means, variances };
        };
        let origin = &first.origin;
        for arm in [first].into_iter().chain(arms.filter(|arm| !std::ptr::eq(*arm, first))) {
            (rows, weight) = (rows + arm.rows, weight + arm.weight);
            let share = arm.weight / weight;
            for (j, (mean, squares)) in means.iter_mut().zip(&mut variances).enumerate() {
                let offset = arm.mean_from(j, origin[j]) - *mean;
                *mean += share * offset;
                *squares += arm.scatter(j, j) + (1.0 - share) * arm.weight * offset * offset;
            }
        }
        means.iter_mut().zip(origin).for_each(|(mean, origin)| *mean += origin);
        variances.iter_mut().for_each(|squares| *squares = (*squares / weight).max(0.0));
        Self { rows, weight, means, variances }
    }
}
