//! The actions on offer, each compared with the one whose estimated mean is highest.

use crate::kernel::{
    self, BATCH, Batch, BatchValues, Covariance, Gram, Isa, NormBound, Padded, Posterior,
    Projection, RowBlock, RowSelection, Rows,
};
use crate::model::SharedModel;
use crate::search::{Available, SpectralBound};
use crate::{Cancel, Result};

/// One decision's model and actions.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    /// What has been learnt.
    pub model: &'a SharedModel,
    /// The actions.
    pub rows: &'a Rows<'a>,
    /// Those that may be played.
    pub available: &'a Available,
    /// Checked between batches.
    pub cancel: &'a Cancel<'a>,
}

/// A model's estimate, with this covariance.
#[inline(always)]
pub(super) fn posterior(model: &SharedModel, covariance: Covariance) -> Posterior<'_> {
    Posterior { theta: &model.ridge().estimates()[0], factor: model.ridge().factor(), covariance }
}

/// Workspace for comparing actions with the leader, and for summing what there is to learn.
#[derive(Clone, Debug, Default)]
pub struct GapWorkspace {
    /// The row with the highest mean.
    pub leader: usize,
    /// The leader's mean.
    pub top: f64,
    /// The leader's mean less each row's. Infinite for a row that is not available.
    pub gaps: Vec<f64>,
    /// The length of each row.
    pub norms: Vec<f64>,
    /// The rows that were last projected.
    pub projection: Projection,
    /// Their gaps.
    pub projected_gaps: BatchValues,
    origin: Padded,
    zeros: Padded,
    batch: Batch,
    block: RowBlock,
    /// `Σ weight·ĥĥᵀ` over unit vectors `ĥ = sqrt(D)·f / |…|`, kept in terms of `f`.
    sum: Option<Gram>,

    spectral_bound: SpectralBound,
}

impl GapWorkspace {
    /// Checks the rows, and finds the leader and every gap.
    #[inline]
    pub fn begin(&mut self, problem: &Problem) -> Result<()> {
        let (rows, [theta]) = (problem.rows, problem.model.ridge().estimates());

        if self.zeros.len() != theta.len() {
            (self.zeros, self.origin) = (Padded::zeros(theta.len()), Padded::zeros(theta.len()));
            self.sum = Some(Gram::zeros(theta.len()));
        }
        self.gaps.resize(rows.len(), 0.0);
        self.norms.resize(rows.len(), 0.0);
        (self.top, self.leader) = (f64::NEG_INFINITY, 0);
        for picks in RowSelection::range(0..rows.len()).chunks(BATCH) {
            let (first, batch) = (picks.get(0), &mut self.batch);
            if first % (64 * BATCH) == 63 * BATCH {
                problem.cancel.check()?;
            }
            let query = NormBound { theta, slope: 0.0 };
            kernel::bound_by_norm(Isa::active(), rows, picks, query, self.top, batch);
            if batch.suspect {
                rows.check(picks)?;
            }
            for position in kernel::set_bits(batch.passed) {
                if batch.scores()[position] > self.top
                    && problem.available.contains(first + position)
                {
                    (self.top, self.leader) = (batch.scores()[position], first + position);
                }
            }
            self.gaps[first..][..picks.len()].copy_from_slice(&batch.scores()[..picks.len()]);
            self.norms[first..][..picks.len()].copy_from_slice(&batch.widths()[..picks.len()]);
        }
        self.gaps.iter_mut().for_each(|gap| *gap = self.top - *gap);
        if !matches!(problem.available, Available::All) {
            let hidden = self
                .gaps
                .iter_mut()
                .enumerate()
                .filter(|(row, _)| !problem.available.contains(*row));
            hidden.for_each(|(_, gap)| *gap = f64::INFINITY);
        }
        rows.load(Isa::active(), self.leader, &mut self.origin)
    }

    /// A bound on any width over the length of its vector. May be infinite.
    pub fn spectral_bound(&mut self, problem: &Problem) -> f64 {
        let Problem { model, rows, .. } = problem;
        self.spectral_bound.get(model.ridge().factor(), model.version(), rows.len())
    }

    /// Projects 1 to 64 rows, less the leader.
    #[inline]
    pub fn compare(&mut self, problem: &Problem, picks: RowSelection, covariance: Covariance) {
        self.spectral_bound.charge(picks.len());
        self.projected_gaps.gather(&self.gaps, picks);
        let posterior = posterior(problem.model, covariance);
        self.projection.set(Isa::active(), problem.rows, picks, &self.origin, posterior);
    }

    /// Projects 1 to 64 rows as they are.
    #[inline]
    pub fn project(&mut self, problem: &Problem, picks: RowSelection, covariance: Covariance) {
        self.projected_gaps.gather(&self.gaps, picks);
        let posterior = posterior(problem.model, covariance);
        self.projection.set(Isa::active(), problem.rows, picks, &self.zeros, posterior);
    }

    /// The expected improvement of 1 to 64 challengers, left in `values`. Returns the largest.
    #[inline]
    pub fn improvements(
        &mut self,
        values: &mut BatchValues,
        problem: &Problem,
        picks: RowSelection,
        covariance: Covariance,
    ) -> f64 {
        self.compare(problem, picks, covariance);
        self.projection.improvements(Isa::active(), &self.projected_gaps, values);
        values[picks.len()..picks.len().next_multiple_of(8)].fill(0.0);
        let higher = |a: f64, b: f64| if b > a { b } else { a };
        let lanes = values.as_chunks::<8>().0[..picks.len().div_ceil(8)].iter();
        let lanes = lanes.fold([0.0; 8], |a, b| std::array::from_fn(|i| higher(a[i], b[i])));
        lanes.into_iter().fold(0.0, higher)
    }

    fn sum(&mut self) -> &mut Gram {
        self.sum.as_mut().expect("the gaps have been measured")
    }

    /// Starts a sum over the directions in which challengers differ from the leader.
    pub fn clear_sum(&mut self) {
        self.sum().clear();
    }

    /// Adds the direction of each projected row, with a weight.
    pub fn add_directions(&mut self, weights: &BatchValues) {
        let sum = self.sum.as_mut().expect("the gaps have been measured");
        self.projection.add_directions(Isa::active(), weights, &mut self.block, sum);
    }

    /// Ends the sum. Returns a bound on every [alignment](Self::alignments).
    pub fn finish_sum(&mut self, problem: &Problem) -> f64 {
        let (diagonal, sum) = (problem.model.ridge().factor().diagonal(), self.sum());
        // The Frobenius norm, in multiples of the trace lest its squares underflow.
        let trace =
            (0..diagonal.len()).map(|i| sum.row_mut(i)[i] * diagonal[i]).sum::<f64>().max(1e-300);
        let mut squares = 0.0;
        for (i, own) in diagonal.iter().enumerate() {
            let (row, scale, mut row_squares) = (&mut sum.row_mut(i)[..=i], 1.0 / trace, 0.0);
            let on_diagonal = (row[i] * own * scale).powi(2);
            for (entry, other) in row.iter_mut().zip(diagonal) {
                row_squares += (*entry * own * scale) * (*entry * other * scale);
                *entry = *entry * own * other;
            }
            squares += 2.0 * row_squares - on_diagonal;
        }
        trace * squares.sqrt() * (1.0 + 1e-9)
    }

    /// For each projected row, `Σ weight·cos²` of its angles, under the posterior, with the summed directions.
    pub fn alignments(&mut self, out: &mut BatchValues) {
        let sum = self.sum.as_ref().expect("the gaps have been measured");
        self.projection.alignments(Isa::active(), sum.matrix(), out);
    }

    /// Moves the leader to the front of a list that has it.
    pub fn put_leader_first(&self, rows: &mut [u32]) {
        let at = rows.partition_point(|&row| (row as usize) < self.leader);
        rows[..=at].rotate_right(1);
    }

    /// Lists the available rows whose gap and length pass a test.
    #[inline]
    pub fn list(&self, out: &mut Vec<u32>, test: impl Fn(f64, f64) -> bool) {
        let passes = |gap: f64, norm| (gap < f64::INFINITY) & test(gap, norm);
        kernel::filter_indices(Isa::active(), &self.gaps, &self.norms, out, passes);
    }

    /// The length of the longest row, and the row with the least gap above 0, or else the leader.
    pub fn longest_and_nearest(&self) -> (f64, usize) {
        // Neither is ever negative, so they are ordered as their bits are, and integers vectorise.
        Isa::active().vectorize(
            #[inline(always)]
            || {
                let (mut longest, mut below) = (0, f64::MAX.to_bits());
                for (gap, norm) in self.gaps.iter().zip(&self.norms) {
                    longest = longest.max(norm.to_bits());
                    below = below.min(gap.to_bits().wrapping_sub(1));
                }
                let (least, mut nearest) = (f64::from_bits(below + 1).min(f64::MAX), usize::MAX);
                for (row, &gap) in self.gaps.iter().enumerate() {
                    nearest = nearest.min(if gap == least { row } else { usize::MAX });
                }
                (f64::from_bits(longest), if nearest == usize::MAX { self.leader } else { nearest })
            },
        )
    }
}
