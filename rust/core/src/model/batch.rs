//! Learning many rows at matrix-product speed, as accurately as one at a time.
//!
//! With `V⁻¹ = S·Sᵀ`, a block `X` is whitened to `Z = X·S`. If `G = ZᵀZ` is small, `I + G = L·Lᵀ`
//! is well conditioned whatever `V` is, and `S·L⁻ᵀ` is the new root. A block that would teach too
//! much at once is shrunk, and in the end streamed row by row.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::prelude::{IntoConst, Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};

use super::observations::Observations;
use super::prior::set_root;
use super::reward_stats::ResidualSums;
use super::ridge::Ridge;
use crate::kernel::{
    self, BATCH, Batch, Gram, Isa, Padded, RowBlock, RowSelection, Rows, WeightedRow, threads,
};
use crate::{Cancel, Result};

/// The largest `trace(G) / d` that a block may have.
const MOST_TRACE: f64 = 10.0;
/// Raw `XᵀX` is used while whitening it afterwards magnifies its rounding by less than this.
const MOST_MAGNIFICATION: f64 = 100.0;
/// The O(d³) steps take this many rows or columns between polls for Ctrl-C.
const STRIP: usize = 256;

/// Observations, and how to turn them into regression rows and targets.
#[derive(Clone, Copy)]
pub(super) struct Design<'a> {
    pub(super) data: Observations<'a>,
    /// Whether rows get a final 1, and the second target is 1 and not 0.
    pub(super) intercept: bool,
    pub(super) offset: f64,
}

impl Design<'_> {
    fn targets<const N: usize>(&self, row: usize) -> [f64; N] {
        let both = [self.data.rewards[row] - self.offset, f64::from(self.intercept)];
        std::array::from_fn(|which| both[which])
    }
}

/// The fewest rows in a block, the rows in one of its parts, and the most in a block.
///
/// With fewer, a block's O(d³) steps cost more than streaming. The size of a part is fixed by d, so
/// that sums do not depend on the number of threads.
fn block_sizes(dim: usize) -> [usize; 3] {
    let part = (4 * dim).max(2048);
    [(3 * dim).max(64), part, part * ((1 << 24) / (dim * dim)).clamp(2, 32)]
}

/// Roughly the memory that [`Ridge::fit`] works in.
pub(super) fn workspace_bytes(dim: usize, rows: usize) -> usize {
    let [least, part, most] = block_sizes(dim);
    if rows < least { 0 } else { 8 * (dim + 16).pow(2) * (6 + rows.min(most).div_ceil(part)) }
}

impl<const N: usize> Ridge<N> {
    /// Learns the picked rows. After an error the regression is part-way, so pass a copy.
    pub(super) fn fit(
        &mut self,
        design: Design,
        picks: RowSelection,
        residual_sums: &mut ResidualSums,
        cancel: &Cancel,
    ) -> Result<()> {
        let [least, _, most] = block_sizes(self.dim());
        let (mut done, mut size) = (0, (self.count as usize).clamp(least, most));
        let mut whiten = false;
        while done < picks.len() {
            let block = picks.part(done, size);
            if block.len() >= least
                && self.fit_block(design, block, &mut whiten, residual_sums, cancel)?
            {
                size = (2 * size).min(most);
            } else if block.len() > least {
                size = (block.len() / 4).max(least);
                continue;
            } else {
                self.stream(design, block, residual_sums, cancel)?;
            }
            done += block.len();
        }
        Ok(())
    }

    fn stream(
        &mut self,
        design: Design,
        picks: RowSelection,
        residual_sums: &mut ResidualSums,
        cancel: &Cancel,
    ) -> Result<()> {
        let (mut x, mut gain) = (Padded::zeros(self.dim()), Padded::zeros(self.dim()));
        x[design.data.rows.dim()..].fill(1.0);
        for (position, row) in picks.iter().enumerate() {
            if position % 16 == 15 {
                cancel.check()?;
            }
            design.data.rows.read(row, &mut x)?;
            let weight = design.data.weight(row);
            if weight > 0.0 {
                let weighted = WeightedRow { x: &x, weight };
                self.observe(weighted, design.targets(row), &mut gain, residual_sums);
            }
        }
        Ok(())
    }

    /// Learns a block in one step, or returns false and changes nothing.
    fn fit_block(
        &mut self,
        design: Design,
        block: RowSelection,
        whiten: &mut bool,
        residual_sums: &mut ResidualSums,
        cancel: &Cancel,
    ) -> Result<bool> {
        let (dim, mut root) = (self.dim(), self.root());
        let mut gram = self.gram(design, block, whiten.then(|| root.as_ref()), cancel)?;
        if !*whiten {
            let size = (0..dim).map(|i| gram[(i, i)] * root.row(i).squared_norm_l2()).sum::<f64>();
            let trace = whiten_gram(gram.as_mut(), root.as_ref(), cancel)?;
            if size > MOST_MAGNIFICATION * trace.max(dim as f64) {
                *whiten = true;
                gram = self.gram(design, block, Some(root.as_ref()), cancel)?;
            }
        }
        let (mut information, _, mut solved, residuals) = gram.split_at_mut(dim, dim);
        let trace = information.rb().diagonal().column_vector().sum();
        if !(0.0..=MOST_TRACE * dim as f64).contains(&trace) {
            return Ok(false);
        }
        (0..dim).for_each(|i| information[(i, i)] += 1.0);
        let Ok(cholesky) = information.llt(Side::Lower) else { return Ok(false) };
        cancel.check()?;

        let lower = cholesky.L();
        solve_lower_triangular_in_place(lower, solved.rb_mut().transpose_mut(), Par::Seq);
        for first in (0..dim).step_by(STRIP) {
            cancel.check()?;
            let rows = root.subrows_mut(first, STRIP.min(dim - first));
            solve_lower_triangular_in_place(lower, rows.transpose_mut(), Par::Seq);
        }
        for (estimate, solved) in self.estimates.iter_mut().zip(solved.rb().row_iter()) {
            let step = &root * solved.transpose();
            estimate.iter_mut().zip(step.iter()).for_each(|(value, step)| *value += step);
        }
        set_root(&mut self.factor, root.as_ref());
        residual_sums.add::<N>(|a, b| {
            residuals[(b, a)] - solved.rb().row(a) * solved.rb().row(b).transpose()
        });
        self.log_growth += 2.0 * (0..dim).map(|j| lower[(j, j)].ln()).sum::<f64>();
        self.count += block.iter().filter(|&row| design.data.weight(row) > 0.0).count() as u64;
        Ok(true)
    }

    /// The lower triangle of `AᵀA`, where a row of `A` is `sqrt(w)·[x·root, residuals]`.
    fn gram(
        &self,
        design: Design,
        block: RowSelection,
        root: Option<MatRef<f64>>,
        cancel: &Cancel,
    ) -> Result<Mat<f64>> {
        let (dim, width) = (self.dim(), self.dim() + N);
        let [_, part, _] = block_sizes(dim);
        let mut grams: Vec<_> = block.chunks(part).map(|_| None).collect();
        let nanoseconds = (block.len() * (width * width + 400)) as f64 / 100.0;
        let parts = block.chunks(part).zip(&mut grams);
        threads::split(
            parts,
            nanoseconds,
            cancel,
            |[raw, white]: &mut [RowBlock; 2], (picks, gram)| {
                let gram = gram.insert(Gram::zeros(width));
                let mut batches = picks.chunks(BATCH).peekable();
                while let Some(batch) = batches.next() {
                    if dim >= STRIP {
                        cancel.check()?;
                    }
                    self.gather(design, batch, raw)?;
                    if let Some(root) = root {
                        white.resize(batch.len(), width);
                        let mut out = white.columns_mut();
                        let columns = raw.columns_mut().into_const();
                        whiten_columns(
                            out.rb_mut().subrows_mut(0, dim),
                            root,
                            columns.subrows(0, dim),
                        );
                        out.subrows_mut(dim, N).copy_from(columns.subrows(dim, N));
                        std::mem::swap(raw, white);
                    }
                    raw.fetch_later(
                        &design.data.rows,
                        batches.peek().copied().unwrap_or(RowSelection::List(&[])),
                    );
                    gram.add(Isa::active(), raw);
                }
                Ok(())
            },
        )?;
        let mut sum = Mat::zeros(width, width);
        grams.iter().flatten().for_each(|gram| sum += gram.matrix());
        Ok(sum)
    }

    /// Checks 1 to 64 rows and writes `sqrt(w)·[x, residuals]` for each.
    fn gather(&self, design: Design, picks: RowSelection, out: &mut RowBlock) -> Result<()> {
        let (rows, dim, isa) = (&design.data.rows, self.dim(), Isa::active());
        let mut fitted: [Batch; N] = std::array::from_fn(|_| Batch::default());
        for (estimate, fitted) in self.estimates.iter().zip(&mut fitted) {
            kernel::dots(isa, rows, picks, estimate, f64::INFINITY, fitted);
        }
        if fitted.iter().any(|fitted| fitted.suspect) {
            // A copy, as another thread may have changed what the products were taken of. What changes
            // after them gives a trace that is out of range, and the block is then streamed.
            let copy = rows.picked(picks)?;
            let copy = Rows::doubles("a checked copy", &copy, rows.dim());
            for (estimate, fitted) in self.estimates.iter().zip(&mut fitted) {
                let all = RowSelection::range(0..picks.len());
                kernel::dots(isa, &copy, all, estimate, f64::INFINITY, fitted);
            }
        }
        let scales = design.data.root_weights(picks);
        out.resize(picks.len(), dim + N);
        out.fill(isa, rows, picks, &scales);
        let intercepts =
            self.estimates.each_ref().map(|estimate| estimate.get(rows.dim()).map_or(0.0, |&b| b));
        for (position, row) in picks.iter().enumerate() {
            let (out, scale) = (out.row_mut(position), scales[position]);
            for (which, target) in design.targets::<N>(row).into_iter().enumerate() {
                out[dim + which] =
                    scale * (target - intercepts[which] - fitted[which].scores()[position]);
            }
            if design.intercept {
                out[dim - 1] = scale;
            }
        }
        Ok(())
    }
}

/// `out = rootᵀ·columns`.
fn whiten_columns(out: MatMut<f64>, root: MatRef<f64>, columns: MatRef<f64>) {
    let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    matmul(out, full, Accum::Replace, root.transpose(), lower, columns, full, 1.0, Par::Seq);
}

/// Turns the Gram matrix of `[X, residuals]` into that of `[X·root, residuals]`. Returns `trace(G)`.
fn whiten_gram(mut gram: MatMut<f64>, root: MatRef<f64>, cancel: &Cancel) -> Result<f64> {
    let (dim, width) = (root.nrows(), gram.nrows());
    for j in 1..width {
        (0..j).for_each(|i| gram[(i, j)] = gram[(j, i)]);
    }
    let mut scratch = Mat::zeros(dim, STRIP.min(width));
    for _side in 0..2 {
        for first in (0..width).step_by(STRIP) {
            cancel.check()?;
            let mut columns = gram.rb_mut().submatrix_mut(0, first, dim, STRIP.min(width - first));
            let mut out = scratch.subcols_mut(0, columns.ncols());
            whiten_columns(out.rb_mut(), root, columns.rb());
            columns.copy_from(out);
        }
        gram = gram.transpose_mut();
    }
    Ok((0..dim).map(|i| gram[(i, i)]).sum())
}
