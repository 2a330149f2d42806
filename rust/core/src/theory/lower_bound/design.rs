//! The design problem over all actions, by generating variables and constraints.
//!
//! Let `M = Σ w·uuᵀ`, `g(v) = vᵀM⁻¹v` and `price(u) = Σ_v λ(v)·(vᵀM⁻¹u / g(v))²`. For any `w` and
//! `λ ≥ 0`, the optimum lies between `Σ λ / max price` (by Cauchy–Schwarz) and `Σ w · max g`.

use faer::{Mat, MatRef};

use super::newton;
use super::whitening::{Whitener, largest, squared_norms};
use crate::theory::geometry::{columns, greedy_basis};
use crate::{Cancel, Error, Result};

const MOST_ROUNDS: usize = 200;
/// Actions that are worked on together, few enough to stay in the cache.
const BLOCK: usize = 256;
/// A variable whose price is under this share of the others' has next to no weight.
const IDLE: f64 = 0.9;

/// Feasible weights and multipliers, by action, whose sums are `upper` and `lower`.
pub(super) struct Solution {
    pub(super) weights: Vec<(usize, f64)>,
    pub(super) multipliers: Vec<(usize, f64)>,
    pub(super) lower: f64,
    pub(super) upper: f64,
}

impl Solution {
    pub(super) fn relative_gap(&self) -> f64 {
        1.0 - self.lower / self.upper
    }
}

/// The squared norms of the columns of `map(points)`, which is never held whole.
fn mapped_norms(points: MatRef<f64>, map: impl Fn(MatRef<f64>) -> Mat<f64>) -> Vec<f64> {
    let block = |first| points.subcols(first, BLOCK.min(points.ncols() - first));
    (0..points.ncols()).step_by(BLOCK).flat_map(|first| squared_norms(&map(block(first)))).collect()
}

/// Adds to `members` up to `most` of the highest `values` above all of theirs. Returns whether any.
fn admit(members: &mut Vec<usize>, values: &[f64], most: usize) -> bool {
    let bar = members.iter().map(|&at| values[at]).fold(0.0, f64::max);
    let mut above: Vec<_> = (0..values.len()).filter(|&at| values[at] > bar).collect();
    if above.len() > most {
        above
            .select_nth_unstable_by(most, |&a, &b| values[b].total_cmp(&values[a]).then(a.cmp(&b)));
        above.truncate(most);
    }
    members.extend(&above);
    !above.is_empty()
}

/// The best certificate found, which is within `tolerance` unless the arithmetic gave out.
pub(super) fn solve(
    u: MatRef<f64>,
    v: MatRef<f64>,
    tolerance: f64,
    cancel: &Cancel,
) -> Result<Solution> {
    let batch = (2 * u.nrows()).max(10);
    let mut variables = greedy_basis(u);
    let mut constraints = Vec::new();
    let start = Whitener::new(columns(u, &variables).as_ref(), &vec![1.0; variables.len()]);
    admit(&mut constraints, &mapped_norms(v, |block| start.apply(block)), batch);
    let (mut inner_tolerance, mut best) = (1e-2_f64.max(tolerance / 2.0), None::<Solution>);
    // The basis keeps `M` invertible. Any other variable may leave, but only once, lest they cycle.
    let mut may_leave = vec![true; u.ncols()];
    variables.iter().for_each(|&at| may_leave[at] = false);
    for _ in 0..MOST_ROUNDS {
        let (some_u, some_v) = (columns(u, &variables), columns(v, &constraints));
        let (weights, multipliers) =
            newton::solve(some_u.as_ref(), some_v.as_ref(), inner_tolerance, cancel)?;

        let whitener = Whitener::new(some_u.as_ref(), &weights);
        let g = mapped_norms(v, |block| whitener.apply(block));
        let white_v = whitener.apply(some_v.as_ref());
        let pulls = Mat::from_fn(constraints.len(), u.nrows(), |x, i| {
            multipliers[x].sqrt() * white_v[(i, x)] / g[constraints[x]]
        })
        .qr();
        let prices = mapped_norms(u, |block| pulls.thin_R() * whitener.apply(block));
        let (most_g, most_price) = (largest(&g), largest(&prices));
        let solution = Solution {
            lower: multipliers.iter().sum::<f64>() / most_price,
            upper: weights.iter().sum::<f64>() * most_g,
            weights: variables.iter().zip(weights).map(|(&at, w)| (at, w * most_g)).collect(),
            multipliers: constraints
                .iter()
                .zip(multipliers)
                .map(|(&at, m)| (at, m / most_price))
                .collect(),
        };
        let gap = solution.relative_gap();
        if gap < best.as_ref().map_or(f64::INFINITY, Solution::relative_gap) {
            best = Some(solution);
        }
        if gap <= tolerance {
            break;
        }
        let bar = IDLE * variables.iter().map(|&at| prices[at]).fold(0.0, f64::max);
        variables.retain(|&at| prices[at] >= bar || !std::mem::take(&mut may_leave[at]));
        if admit(&mut variables, &prices, batch) | admit(&mut constraints, &g, batch) {
            inner_tolerance = inner_tolerance.min(gap / 100.0).max(tolerance / 2.0);
        } else if inner_tolerance > tolerance / 2.0 {
            inner_tolerance = tolerance / 2.0;
        } else {
            break;
        }
    }
    best.ok_or_else(|| Error::Invalid("actions are too ill conditioned for float64".into()))
}
