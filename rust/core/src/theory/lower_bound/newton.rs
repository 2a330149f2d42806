//! The design problem over a few variables and constraints, by primal-dual Newton steps.
//!
//! Constraints take the concave form `1/g − 1 = r ≥ 0`, whose gradients are the rows of `J`.
//! `lambda` holds their multipliers, and `s` those of `w ≥ 0`.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::solvers::Solve;
use faer::{Accum, Col, Mat, MatRef, Par, Side};

use super::whitening::{Whitener, largest, squared_norms};
use crate::{Cancel, Result};

const MOST_STEPS: usize = 200;

/// The weights and multipliers with the smallest gap between their bounds.
pub(super) fn solve(
    u: MatRef<f64>,
    v: MatRef<f64>,
    tolerance: f64,
    cancel: &Cancel,
) -> Result<(Vec<f64>, Vec<f64>)> {
    let (variables, constraints) = (u.ncols(), v.ncols());
    let g = squared_norms(&Whitener::new(u, &vec![1.0; variables]).apply(v));
    let start = 2.0 * largest(&g);
    let (mut w, mut s) = (vec![start; variables], vec![1.0; variables]);
    let mut r: Vec<_> = g.iter().map(|g| start / g - 1.0).collect();
    let mut lambda: Vec<_> = r.iter().map(|r| start / r).collect();
    let mut best = (f64::INFINITY, w.clone(), lambda.clone());
    let mut matrices = [(); 2].map(|()| Mat::zeros(variables, variables));

    for _ in 0..MOST_STEPS {
        cancel.check()?;
        let whitener = Whitener::new(u, &w);
        let (white_u, white_v) = (whitener.apply(u), whitener.apply(v));
        let g = squared_norms(&white_v);
        let q = Mat::from_fn(u.nrows(), constraints, |i, x| white_v[(i, x)] / g[x]).transpose()
            * &white_u;
        let j = Mat::from_fn(constraints, variables, |x, y| q[(x, y)] * q[(x, y)]);
        let prices = j.transpose() * Col::from_fn(constraints, |x| lambda[x]);
        let total: f64 = w.iter().sum();
        let gap = 1.0 - lambda.iter().sum::<f64>() / prices.norm_max() / (total * largest(&g));
        if gap < best.0 {
            best = (gap, w.clone(), lambda.clone());
        }
        if gap <= tolerance || gap.is_nan() {
            break;
        }

        let slack: f64 = w.iter().zip(&s).chain(lambda.iter().zip(&r)).map(|(a, b)| a * b).sum();
        let mu = (0.2 * slack).max(0.01 * tolerance * total) / (variables + constraints) as f64;
        let e: Vec<_> = g.iter().zip(&r).map(|(g, r)| 1.0 / g - 1.0 - r).collect();

        // N = 2·(Qᵀ·diag(λ)·Q) ∘ (UᵀM⁻¹U) + Jᵀ·diag(λ/r − 2·λ·g)·J + diag(s/w), with Q scaled by 1/g.
        let [n, overlaps] = &mut matrices;
        weighted_gram(n, Accum::Replace, &q, |x| 2.0 * lambda[x]);
        weighted_gram(overlaps, Accum::Replace, &white_u, |_| 1.0);
        for y in 0..variables {
            let column = n.col_as_slice_mut(y)[y..].iter_mut();
            column
                .zip(&overlaps.col_as_slice(y)[y..])
                .for_each(|(entry, overlap)| *entry *= overlap);
            n[(y, y)] += s[y] / w[y];
        }
        weighted_gram(n, Accum::Add, &j, |x| lambda[x] * (1.0 / r[x] - 2.0 * g[x]));
        let pull = j.transpose() * Col::from_fn(constraints, |x| (mu - lambda[x] * e[x]) / r[x]);
        let Some(dw) = solve_definite(n, Col::from_fn(variables, |y| mu / w[y] - 1.0 + pull[y]))
        else {
            break;
        };

        let dr: Vec<_> = (&j * &dw).iter().zip(&e).map(|(change, e)| change + e).collect();
        let dw: Vec<_> = dw.iter().copied().collect();
        let dual = |own: &[f64], primal: &[f64], change: &[f64]| -> Vec<f64> {
            (0..own.len()).map(|at| (mu - own[at] * change[at]) / primal[at] - own[at]).collect()
        };
        let (ds, dlambda) = (dual(&s, &w, &dw), dual(&lambda, &r, &dr));
        let moves = [(&mut w, dw), (&mut r, dr), (&mut s, ds), (&mut lambda, dlambda)];
        let pairs = moves.iter().flat_map(|(values, changes)| values.iter().zip(changes));
        let step = pairs
            .filter(|(_, change)| **change < 0.0)
            .map(|(value, change)| -0.9 * value / change)
            .fold(1.0, f64::min);
        for (values, changes) in moves {
            values.iter_mut().zip(changes).for_each(|(value, change)| *value += step * change);
        }
    }
    Ok((best.1, best.2))
}

/// Puts, or adds, the lower triangle of `Aᵀ·diag(weight)·A`.
fn weighted_gram(
    out: &mut Mat<f64>,
    accumulate: Accum,
    a: &Mat<f64>,
    weight: impl Fn(usize) -> f64,
) {
    let weights: Vec<_> = (0..a.nrows()).map(weight).collect();
    let left = Mat::from_fn(a.ncols(), a.nrows(), |j, i| weights[i] * a[(i, j)]);
    let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    matmul(out, lower, accumulate, &left, full, a, full, 1.0, Par::Seq);
}

/// Solves by Cholesky at unit diagonal, with as little added to that as lets it succeed.
fn solve_definite(lower: &mut Mat<f64>, right: Col<f64>) -> Option<Col<f64>> {
    let scales: Vec<_> = (0..lower.nrows()).map(|y| lower[(y, y)].abs().sqrt().recip()).collect();
    for (y, own) in scales.iter().enumerate() {
        let column = lower.col_as_slice_mut(y)[y..].iter_mut();
        column.zip(&scales[y..]).for_each(|(entry, other)| *entry *= own * other);
    }
    let scaled = |vector: Col<f64>| Col::from_fn(scales.len(), |y| vector[y] * scales[y]);
    let cholesky = (0..8).find_map(|attempt| {
        (0..scales.len()).for_each(|y| lower[(y, y)] = 1.0 + 1e-14 * 100_f64.powi(attempt));
        lower.llt(Side::Lower).ok()
    })?;
    Some(scaled(cholesky.solve(scaled(right))))
}
