//! The eluder dimension of `{x·theta : |theta| ≤ S}` on a finite set of actions.
//!
//! Differences of parameters fill the ball of radius `2S`. An action is independent if
//! `max x·rho`, over that ball and `Σ (xᵢ·rho)² ≤ eps²`, is above `eps`. Shrinking `rho` turns a
//! witness at a larger scale into one at `eps`, so no search over the scale is needed.

use std::collections::BTreeMap;

use faer::{Col, ColRef, Mat, MatRef};

use super::bounds::dimension_bound;
use super::eluder::{Bracket, Clock};
use super::geometry::{columns, normalised, principal_axes};
use crate::kernel::Rows;
use crate::{Cancel, Error, Result, limits};

/// Up to this many actions, all feasible sets are tried.
const MOST_FOR_EXACT: usize = 20;

/// The constraint of some predecessors, for `rho` in the unit ball: `Σ stiffness·(axis·rho)² ≤ 1`.
struct Constraint {
    axes: Mat<f64>,
    stiffness: Vec<f64>,
}

impl Constraint {
    /// `points` are columns, and `level` is `eps` in the units that make the ball a unit one.
    fn new(points: MatRef<f64>, level: f64) -> Result<Self> {
        let dim = points.nrows();
        let mut padded = Mat::zeros(points.ncols().max(dim), dim);
        padded.subrows_mut(0, points.ncols()).copy_from(points.transpose());
        let svd =
            padded.thin_svd().map_err(|_| Error::Invalid("actions have no usable SVD".into()))?;
        let stiffness = svd.S().column_vector().iter().map(|extent| (extent / level).powi(2));
        Ok(Self { axes: svd.V().to_owned(), stiffness: stiffness.collect() })
    }

    /// The feasible `rho` with the highest `x·rho`, and that value.
    ///
    /// The dual is `min Σ z² / (mu·stiffness + 1 − mu)` over `0 < mu < 1`, for `z` the coordinates
    /// of `x`. Bisecting on the log-odds of `mu` copes with an optimum at either end.
    fn widest(&self, x: ColRef<f64>) -> (f64, Col<f64>) {
        let z = self.axes.transpose() * x;
        let direction = |odds: f64| {
            z.iter()
                .zip(&self.stiffness)
                .map(move |(z, l)| (z * (1.0 + odds) / (odds * l + 1.0), l))
        };
        let (mut low, mut high) = (1e-30_f64, 1e30_f64);
        for _ in 0..48 {
            let odds = (low * high).sqrt();
            if direction(odds).map(|(y, l)| y * y * (1.0 - l)).sum::<f64>() > 0.0 {
                high = odds
            } else {
                low = odds
            }
        }
        let (ball, band) = direction(high)
            .fold((1e-300, 0.0), |(ball, band), (y, l)| (ball + y * y, band + l * y * y));
        let rho = &self.axes
            * Col::from_iter(direction(high).map(|(y, _)| y / f64::max(ball, band).sqrt()));
        (x.transpose() * &rho, rho)
    }
}

/// `eps / (2·theta_bound·longest)`.
fn level(eps: f64, theta_bound: f64, longest: f64) -> Result<f64> {
    let level = limits::positive("eps", eps)?
        / (2.0 * limits::positive("theta_bound", theta_bound)? * longest);
    if level < 1e-12 {
        let requirement = "at least 1e-12 of 2·theta_bound·|action|";
        return Err(Error::must_be("eps", requirement, format_args!("{eps:?}")));
    }
    Ok(level.min(1e100))
}

/// The most that two functions can differ at `action` while within `eps` over the predecessors.
pub fn linear_width(action: &Rows, predecessors: &Rows, eps: f64, theta_bound: f64) -> Result<f64> {
    let (points, longest) =
        normalised(&[*action, *predecessors][..if predecessors.is_empty() { 1 } else { 2 }])?;
    let constraint =
        Constraint::new(points.subcols(1, points.ncols() - 1), level(eps, theta_bound, longest)?)?;
    Ok(constraint.widest(points.col(0)).0 * 2.0 * theta_bound * longest)
}

/// Each step's pair is `theta` and `−theta`, and only the first is given.
pub fn linear_eluder_dimension(
    actions: &Rows,
    eps: f64,
    theta_bound: f64,
    seconds: f64,
    cancel: &Cancel,
) -> Result<Bracket<Vec<f64>>> {
    let (clock, (points, longest)) = (Clock::new(seconds, cancel)?, normalised(&[*actions])?);
    let class = Class { level: level(eps, theta_bound, longest)?, points: &points, clock };
    let open: Vec<_> =
        (0..points.ncols()).filter(|&at| points.col(at).norm_l2() > class.level).collect();
    let rank = principal_axes(points.as_ref())?.1.len().max(1);
    let mut upper = (dimension_bound(rank, 1.0, class.level.powi(-2)).0 as usize).min(open.len());

    let mut best = Vec::new();
    clock.allow(class.greedy(open.clone(), &mut best))?;
    if best.len() < upper
        && open.len() <= MOST_FOR_EXACT
        && clock.allow(class.exhaust(&open, &mut best))?.is_some()
    {
        upper = best.len();
    }
    let theta =
        |rho: &Col<f64>| rho.iter().map(|value| value * theta_bound * (1.0 - 1e-10)).collect();
    let (actions, pairs) = best.iter().map(|(action, rho)| (*action, theta(rho))).unzip();
    Ok(Bracket { upper, actions, pairs, eps })
}

type Steps = Vec<(usize, Col<f64>)>;

struct Class<'a> {
    points: &'a Mat<f64>,
    level: f64,
    clock: Clock<'a>,
}

impl Class<'_> {
    /// Those of `candidates` that are independent of `before`, each with its width and its `rho`.
    fn independent(
        &self,
        before: &[usize],
        candidates: &[usize],
    ) -> Result<Vec<(f64, usize, Col<f64>)>> {
        let constraint =
            Constraint::new(columns(self.points.as_ref(), before).as_ref(), self.level)?;
        let mut found = Vec::new();
        for &action in candidates {
            self.clock.check()?;
            let (width, rho) = constraint.widest(self.points.col(action));
            // A repeated action often has a width of exactly eps.
            if width > self.level * (1.0 + 1e-9) {
                found.push((width, action, rho));
            }
        }
        Ok(found)
    }

    /// Appends the narrowest independent action, which uses up the least, for as long as there is one.
    fn greedy(&self, mut open: Vec<usize>, steps: &mut Steps) -> Result<()> {
        loop {
            let found =
                self.independent(&steps.iter().map(|step| step.0).collect::<Vec<_>>(), &open)?;
            open = found.iter().map(|candidate| candidate.1).collect();
            let Some((_, action, rho)) = found.into_iter().min_by(|a, b| a.0.total_cmp(&b.0))
            else {
                return Ok(());
            };
            open.retain(|&other| other != action);
            steps.push((action, rho));
        }
    }

    /// Grows all feasible sets, a size at a time.
    fn exhaust(&self, open: &[usize], best: &mut Steps) -> Result<()> {
        let mut sets = BTreeMap::from([(0_u32, Vec::new())]);
        loop {
            let mut larger = BTreeMap::new();
            for (&set, order) in &sets {
                let with = |action| set | 1 << open.partition_point(|&other| other < action);
                let unseen =
                    |&action: &usize| with(action) != set && !larger.contains_key(&with(action));
                for (_, action, _) in self
                    .independent(order, &open.iter().copied().filter(unseen).collect::<Vec<_>>())?
                {
                    larger.insert(with(action), [&order[..], &[action]].concat());
                }
            }
            let Some(order) = larger.values().next() else { return Ok(()) };
            if order.len() > best.len() {
                let step = |at: usize| {
                    Ok(self
                        .independent(&order[..at], &order[at..=at])?
                        .pop()
                        .map(|(_, action, rho)| (action, rho)))
                };
                *best = (0..order.len())
                    .map(step)
                    .collect::<Result<Option<_>>>()?
                    .expect("each step was found so");
            }
            sets = larger;
        }
    }
}
