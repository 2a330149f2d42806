//! The actions on offer, each compared with the one whose estimated mean is highest.

use super::available::Available;
use super::reach::Reach;
use crate::cancel::Cancel;
use crate::error::Result;
use crate::kernel::{
    self, BATCH, Batch, Column, Gram, Inflation, Isa, Padded, Picks, Projection, RoughBounds,
    RoughSum, Rows, Scales, Slab,
};
use crate::model::SharedModel;

/// One decision's model and actions.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    /// What has been learnt.
    pub model: &'a SharedModel,
    /// The actions.
    pub rows: &'a Rows<'a>,
    /// Those that may be played.
    pub available: &'a Available,
    /// Polled between batches.
    pub cancel: &'a Cancel<'a>,
}

/// Workspace for comparing actions with the leader, and for summing what there is to learn.
#[derive(Clone, Debug, Default)]
pub struct Contest {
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
    pub projected_gaps: Column,
    origin: Padded,
    zeros: Padded,
    batch: Batch,
    slab: Slab,
    /// `Σ weight·ĥĥᵀ` over unit vectors `ĥ = sqrt(D)·f / |…|`, kept in terms of `f`.
    sum: Option<Gram>,
    rough: RoughSum,
    reach: Reach,
}

impl Contest {
    /// Checks the rows, and finds the leader and every gap.
    #[inline]
    pub fn begin(&mut self, field: &Field) -> Result<()> {
        let (rows, [theta]) = (field.rows, field.model.ridge().estimates());
        rows.check_dim(theta.len())?;
        rows.check_not_empty()?;
        field.available.check(rows.len(), 1)?;
        if self.zeros.len() != theta.len() {
            (self.zeros, self.origin) = (Padded::zeros(theta.len()), Padded::zeros(theta.len()));
            self.sum = Some(Gram::zeros(theta.len()));
        }
        self.gaps.resize(rows.len(), 0.0);
        self.norms.resize(rows.len(), 0.0);
        (self.top, self.leader) = (f64::NEG_INFINITY, 0);
        for picks in Picks::range(0..rows.len()).chunks(BATCH) {
            let (first, batch) = (picks.get(0), &mut self.batch);
            if first % (64 * BATCH) == 63 * BATCH {
                field.cancel.check()?;
            }
            kernel::bound_by_norm(Isa::active(), rows, picks, (theta, 0.0), self.top, batch);
            if batch.suspect {
                rows.check(picks)?;
            }
            for position in kernel::set_bits(batch.passed) {
                if batch.scores()[position] > self.top && field.available.contains(first + position)
                {
                    (self.top, self.leader) = (batch.scores()[position], first + position);
                }
            }
            self.gaps[first..][..picks.len()].copy_from_slice(&batch.scores()[..picks.len()]);
            self.norms[first..][..picks.len()].copy_from_slice(&batch.widths()[..picks.len()]);
        }
        self.gaps.iter_mut().for_each(|gap| *gap = self.top - *gap);
        if !matches!(field.available, Available::All) {
            let hidden =
                self.gaps.iter_mut().enumerate().filter(|(row, _)| !field.available.contains(*row));
            hidden.for_each(|(_, gap)| *gap = f64::INFINITY);
        }
        rows.load(Isa::active(), self.leader, &mut self.origin)
    }

    /// A bound on any width over the length of its vector. May be infinite.
    pub fn reach(&mut self, field: &Field) -> f64 {
        self.reach.bound(field.model, field.rows.len())
    }

    /// Projects 1 to 64 rows, less the leader.
    #[inline]
    pub fn compare(&mut self, field: &Field, picks: Picks, inflation: Inflation) {
        self.reach.charge(picks.len());
        self.projected_gaps.gather(&self.gaps, picks);
        let frame = (field.model.ridge().factor(), &self.origin);
        self.projection.set(Isa::active(), (field.rows, picks), frame, inflation);
    }

    /// Projects 1 to 64 rows as they are.
    #[inline]
    pub fn project(&mut self, field: &Field, picks: Picks, inflation: Inflation) {
        self.projected_gaps.gather(&self.gaps, picks);
        let frame = (field.model.ridge().factor(), &self.zeros);
        self.projection.set(Isa::active(), (field.rows, picks), frame, inflation);
    }

    fn sum(&mut self) -> &mut Gram {
        self.sum.as_mut().expect("the contest has begun")
    }

    /// Starts a sum over the directions in which challengers differ from the leader.
    pub fn clear_sum(&mut self) {
        self.sum().clear();
    }

    /// Adds the direction of each projected row, with a weight.
    pub fn add_directions(&mut self, weights: &Column) {
        let sum = self.sum.as_mut().expect("the contest has begun");
        self.projection.add_directions(Isa::active(), weights, &mut self.slab, sum);
    }

    /// Bounds, from float32, the sum that IDS takes over all rows. `None` if float32 cannot.
    ///
    /// No row that is not listed may be worth more than `floor`. It leaves the leader projected.
    pub fn rough_sum(
        &mut self,
        field: &Field,
        (listed, floor): (&[u32], f64),
        (inflation, most_excess, longest): (Inflation, f64, f64),
    ) -> Result<Option<RoughBounds>> {
        let (isa, factor, len) = (Isa::active(), field.model.ridge().factor(), field.rows.len());
        // Rows in order are read faster.
        let picks =
            if 4 * listed.len() > 3 * len { Picks::range(0..len) } else { Picks::List(listed) };
        self.reach.charge(picks.len());
        self.project(field, Picks::range(self.leader..self.leader + 1), inflation);
        let scales = Scales {
            noise: inflation.even.sqrt(),
            steep: inflation.steep / inflation.even,
            most_excess,
            length: longest + self.norms[self.leader],
            count: picks.len(),
        };
        if !self.rough.begin(isa, (factor, &self.origin), self.projection.row(0), scales) {
            return Ok(None);
        }
        for picks in picks.chunks(RoughSum::ROWS) {
            field.cancel.check()?;
            self.rough.add(isa, (field.rows, picks), &self.gaps);
        }
        let sum = self.sum.as_mut().expect("the contest has begun");
        Ok(Some(self.rough.finish(isa, floor * (len - picks.len()) as f64, sum)))
    }

    /// Ends the sum. Returns a bound on every [alignment](Self::alignments).
    pub fn finish_sum(&mut self, field: &Field) -> f64 {
        let (diagonal, sum) = (field.model.ridge().factor().diagonal(), self.sum());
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
    pub fn alignments(&mut self, out: &mut Column) {
        let sum = self.sum.as_ref().expect("the contest has begun");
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
        kernel::sieve(Isa::active(), (&self.gaps, &self.norms), out, passes);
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
