//! Bounds that spare IDS from working out most challengers, and most mixes.

use super::gaps::{GapWorkspace, Problem};
use crate::Result;
use crate::kernel::{BATCH, BatchValues, Covariance, RowSelection};

/// What is known of all challengers before they are projected.
#[derive(Clone, Copy)]
pub(super) struct ChallengerBounds {
    pub(super) covariance: Covariance,
    /// A bound on any width over the length of its vector.
    spectral_bound: f64,
    /// The length of the longest row.
    longest: f64,
    /// The deviation of the leader's own mean.
    own: f64,
    /// The least gap above 0.
    gap: f64,
    /// The expected improvement of the challenger with that gap.
    pub(super) improvement: f64,
}

impl ChallengerBounds {
    /// Lists the challengers that could have an expected improvement above `threshold`.
    pub(super) fn shortlist(&self, work: &GapWorkspace, threshold: f64, out: &mut Vec<u32>) {
        let Self { spectral_bound, own, .. } = *self;
        let Covariance { noise_var, prior_var } = self.covariance;
        // A challenger's deviation is at most `slope·|x| + own`.
        let slope =
            spectral_bound * (noise_var + prior_var * spectral_bound.min(1e150).powi(2)).sqrt();
        let ratio = 0.4 * (slope * self.longest + own) / threshold;
        let z = (2.0 * ratio.clamp(1.0, f64::INFINITY).ln()).sqrt();
        let (slope, offset) = if z < 25.0 { (z * slope, z * own) } else { (0.0, f64::INFINITY) };
        work.list(out, |gap, norm| gap <= slope * norm + offset);
    }

    /// A bound on the ratio of any row's variance to what the noise alone gives it.
    fn most_variance_ratio(&self) -> f64 {
        1.0 + self.covariance.prior_var / self.covariance.noise_var
            * self.spectral_bound.min(1e100).powi(2)
    }

    /// A bound on every row's gain factor.
    pub(super) fn most_gain_factor(&self) -> f64 {
        self.most_variance_ratio() / (1.0 + (self.spectral_bound * self.longest).powi(-2))
    }

    /// Projects the leader and its nearest challenger. A single batch is not worth screening.
    pub(super) fn new(
        problem: &Problem,
        work: &mut GapWorkspace,
        covariance: Covariance,
        values: &mut BatchValues,
    ) -> Self {
        let unknown = f64::INFINITY;
        if problem.rows.len() <= BATCH {
            let (spectral_bound, longest, own) = (unknown, unknown, unknown);
            return ChallengerBounds {
                covariance,
                spectral_bound,
                longest,
                own,
                gap: 0.0,
                improvement: 0.0,
            };
        }
        let spectral_bound = work.spectral_bound(problem);
        let (longest, nearest) = work.longest_and_nearest();
        work.project(problem, RowSelection::range(work.leader..work.leader + 1), covariance);
        let own = work.projection.deviations[0];
        let picks = RowSelection::range(nearest..nearest + 1);
        let improvement = work.improvements(values, problem, picks, covariance);
        ChallengerBounds {
            covariance,
            spectral_bound,
            longest,
            own,
            gap: work.gaps[nearest],
            improvement,
        }
    }

    /// Whether a few challengers show that the regret is too small for this coin to play any of them.
    pub(super) fn plays_leader(
        &self,
        problem: &Problem,
        work: &mut GapWorkspace,
        coin: f64,
        rows: &mut Vec<u32>,
        values: &mut BatchValues,
    ) -> Result<bool> {
        let most = coin * self.gap * (1.0 - 1e-9);
        if self.improvement >= most {
            return Ok(false);
        }
        self.shortlist(work, most, rows);
        let tied = || rows.iter().filter(|&&row| work.gaps[row as usize] == 0.0).count();
        if rows.len() > (problem.rows.len() / 8).max(BATCH) || tied() > 1 {
            return Ok(false);
        }
        for picks in RowSelection::List(rows).chunks(BATCH) {
            problem.cancel.check()?;
            if work.improvements(values, problem, picks, self.covariance) >= most {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
