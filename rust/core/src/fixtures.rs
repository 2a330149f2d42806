//! Plain implementations and seeded inputs for the unit tests.

use crate::kernel::{Isa, Padded, RowSelection, Rows, UdFactor, Values, WeightedRow};
use crate::random;

/// Sizes on both sides of every block boundary.
pub const DIMS: [usize; 12] = [1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 31, 36];

pub fn normals(seed: u64, len: usize) -> Vec<f64> {
    let mut values = vec![0.0; len];
    random::fill_normal(&mut random::seeded(seed), &mut values);
    values
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Ridge regression on an explicit inverse, which is accurate for well-conditioned data.
pub struct PlainRidge {
    pub inverse: Vec<Vec<f64>>,
    pub theta: Vec<f64>,
}

impl PlainRidge {
    pub fn new(dim: usize, ridge: f64) -> Self {
        let inverse = (0..dim).map(|i| (0..dim).map(|j| f64::from(i == j) / ridge).collect());
        Self { inverse: inverse.collect(), theta: vec![0.0; dim] }
    }

    pub fn variance(&self, x: &[f64]) -> f64 {
        self.inverse.iter().zip(x).map(|(row, value)| value * dot(row, x)).sum()
    }

    pub fn update(&mut self, x: &[f64], y: f64, weight: f64) {
        let gain: Vec<_> = self.inverse.iter().map(|row| dot(row, x)).collect();
        let (scale, error) = (1.0 / weight + dot(&gain, x), y - dot(&self.theta, x));
        for (i, row) in self.inverse.iter_mut().enumerate() {
            self.theta[i] += gain[i] * error / scale;
            row.iter_mut().zip(&gain).for_each(|(entry, other)| *entry -= gain[i] * other / scale);
        }
    }
}

/// The same random observations in factored and in explicit form.
pub fn trained(dim: usize, rounds: u64) -> (UdFactor, Padded, PlainRidge) {
    let (mut factor, mut plain) = (UdFactor::scaled_identity(dim, 1.0), PlainRidge::new(dim, 1.0));
    let (mut theta, mut gain) = ([Padded::zeros(dim)], Padded::zeros(dim));
    for round in 0..rounds {
        let row = normals(1000 + round, dim + 1);
        let x = Padded::from_slice(&row[..dim]);
        factor.observe(
            Isa::Portable,
            WeightedRow { x: &x, weight: 1.0 },
            &mut theta,
            [row[dim]],
            &mut gain,
        );
        plain.update(&x, row[dim], 1.0);
    }
    let [theta] = theta;
    (factor, theta, plain)
}

/// Calls `check` for every instruction set, precision, awkward shape and kind of picks.
pub fn each_matrix(check: impl Fn(Isa, &Rows, &[Vec<f64>], RowSelection)) {
    for dim in DIMS {
        let singles: Vec<_> = normals(dim as u64, 70 * dim).iter().map(|&x| x as f32).collect();
        let doubles: Vec<_> = singles.iter().map(|&x| f64::from(x)).collect();
        let plain: Vec<_> = doubles.chunks(dim).map(<[f64]>::to_vec).collect();
        for isa in Isa::available() {
            for values in [Values::Double(&doubles), Values::Single(&singles)] {
                for len in [1, 7, 8, 9, 17, 25, 33, 49, 64] {
                    let rows = Rows::new("actions", values, 70, dim);
                    let list: Vec<_> = (0..len as u32).map(|i| i * 33 % 70).collect();
                    check(isa, &rows, &plain, RowSelection::range(70 - len..70));
                    check(isa, &rows, &plain, RowSelection::List(&list));
                }
            }
        }
    }
}
