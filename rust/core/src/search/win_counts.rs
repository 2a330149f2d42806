//! The best row under each of many draws of theta, at matrix-product speed.

use super::available::Available;
use super::call::Call;
use super::offer::Offer;
use super::query::Query;
use super::ranking::Draws;
use super::rows::RowSearch;
use crate::kernel::{
    self, BATCH, Batch, Isa, MultiArgmax, Padded, RowSelection, Rows, UdFactor, threads,
};
use crate::model::{Draw, Spread};
use crate::{Result, limits, random};

/// Draws that are held at once.
const ROUND: usize = 32 * MultiArgmax::SIZE;
/// Groups of draws that share each copy of a batch of rows.
const PART: usize = 4;

impl RowSearch {
    /// Shows `on_winner` the first best available row under each of some draws around the estimate.
    ///
    /// `posterior` has a bonus, whose `V⁻¹` gives the draws their shape.
    pub fn win_counts(
        &mut self,
        posterior: &Query,
        draws: Draws,
        call: &mut Call,
        on_winner: &mut dyn FnMut(usize),
    ) -> Result<()> {
        let factor = posterior.bonus.expect("the caller gives one").factor;
        let mean = Query { bonus: None, ..*posterior };
        let count = call.available.count(call.offer.rows().len());
        if 2 * count <= mean.dim() && 4 * count <= draws.count {
            let spreads: Vec<_> =
                (0..draws.count).map(|_| (draws.spread)(&mut call.generator)).collect();
            return Candidates::new(&mean, factor, call)?
                .winners_in_span(&spreads, call, on_winner);
        }
        // Both ways make the same draws. A catalogue's own search goes on while it is the quicker.
        let product_cost = (count * mean.dim()) as f64 / 50.0;
        let is_quick = |search: &Self| {
            search.recent_cost(call.offer, mean.version).is_some_and(|cost| cost < product_cost)
        };
        let is_indexed = matches!(call.offer, Offer::Catalogue(_)) && count > 2000;
        let mut left = draws.count;
        let mut draw = Draw::default();
        while left > 0 && is_indexed && (left == draws.count || is_quick(self)) {
            call.cancel.check()?;
            let spread = (draws.spread)(&mut call.generator);
            let theta = draw.around(mean.estimate, factor, spread, &mut call.generator);
            on_winner(self.best(&Query { theta, ..mean }, call)?);
            left -= 1;
        }
        if left == 0 {
            return Ok(());
        }
        let rest = Draws { count: left, ..draws };
        Candidates::new(&mean, factor, call)?.winners_by_products(posterior, rest, call, on_winner)
    }
}

/// The available rows.
struct Candidates<'a> {
    rows: Rows<'a>,
    factor: &'a UdFactor,
    numbers: Vec<u32>,
    /// By row. Only those of the available rows are set.
    means: Vec<f64>,
}

impl<'a> Candidates<'a> {
    /// Checks all rows, unless they are known to be right.
    fn new(mean: &Query, factor: &'a UdFactor, call: &Call<'a>) -> Result<Self> {
        let rows = call.offer.rows();
        if let (Available::Listed(numbers), Offer::Catalogue(_)) = (call.available, call.offer) {
            let mut means = limits::zeros("the means", &[rows.len()])?;
            let mut batch = Batch::default();
            for picks in RowSelection::List(numbers).chunks(BATCH) {
                kernel::dots(Isa::active(), &rows, picks, mean.theta, f64::INFINITY, &mut batch);
                picks.iter().zip(batch.scores()).for_each(|(row, &mean)| means[row] = mean);
            }
            return Ok(Self { rows, factor, numbers: numbers.clone(), means });
        }
        let numbers = (0..rows.len() as u32).filter(|&row| call.available.contains(row as usize));
        Ok(Self {
            rows,
            factor,
            numbers: numbers.collect(),
            means: mean.scores(&rows, call.cancel)?,
        })
    }

    /// Finds the winners by matrix products.
    fn winners_by_products(
        &self,
        posterior: &Query,
        draws: Draws,
        call: &mut Call,
        on_winner: &mut dyn FnMut(usize),
    ) -> Result<()> {
        let Self { rows, factor, numbers: offered, means } = self;
        let Draws { count: samples, spread } = draws;
        let Call { generator, cancel, .. } = call;
        let dim = rows.dim();
        // A row whose mean plus its width times the farthest draw's distance is below the leader's
        // lowest score cannot win. Finding the widths costs what `dim / 2` draws do.
        let is_screened = offered.len() > BATCH && samples * offered.len() > dim * rows.len();
        let widths = is_screened.then(|| posterior.widths(rows, cancel)).transpose()?;
        let (mut leader, mut draw) = (vec![0.0; dim], Draw::default());
        let best =
            offered.iter().max_by(|&&a, &&b| means[a as usize].total_cmp(&means[b as usize]));
        rows.copy(*best.expect("some row is available") as usize, &mut leader);

        for first in (0..samples).step_by(ROUND) {
            let count = ROUND.min(samples - first);
            let mut argmaxes = vec![MultiArgmax::new(dim); count.div_ceil(MultiArgmax::SIZE)];
            let (mut farthest, mut threshold) = (0.0_f64, f64::INFINITY);
            for index in 0..count {
                if dim >= 256 {
                    cancel.check()?;
                }
                let theta = draw.around(posterior.estimate, factor, spread(generator), generator);
                argmaxes[index / MultiArgmax::SIZE].push(theta);
                if is_screened {
                    let terms = theta.iter().zip(&leader).map(|(theta, x)| theta * x);
                    threshold = threshold.min(terms.map(|term| term - 1e-9 * term.abs()).sum());
                    farthest = farthest.max(draw.squared_distance(factor));
                }
            }
            let (radius, mut candidates) = (farthest.sqrt() * (1.0 + 1e-6), offered.clone());
            if let Some(widths) = &widths {
                let is_beaten = |row: usize| means[row] + radius * widths[row] < threshold;
                candidates.retain(|&row| !is_beaten(row as usize) || Some(&row) == best);
            }
            let nanoseconds = (count * candidates.len() * (dim + 4)) as f64 / 50.0;
            threads::split(
                argmaxes.chunks_mut(PART),
                nanoseconds,
                cancel,
                |values: &mut Vec<f64>, argmaxes| {
                    for (batch, numbers) in candidates.chunks(BATCH).enumerate() {
                        if batch % 64 == 63 {
                            cancel.check()?;
                        }
                        values.resize(numbers.len() * dim, 0.0);
                        values
                            .chunks_mut(dim)
                            .zip(numbers)
                            .for_each(|(out, &row)| rows.copy(row as usize, out));
                        argmaxes
                            .iter_mut()
                            .for_each(|argmax| argmax.enter(Isa::active(), values, numbers));
                    }
                    Ok(())
                },
            )?;
            argmaxes.iter().flat_map(MultiArgmax::winners).for_each(|&row| on_winner(row as usize));
        }
        Ok(())
    }

    /// The same for fewer rows than features. Only the part of a draw that lies in their span matters,
    /// so it is made in coordinates of that span.
    fn winners_in_span(
        &self,
        spreads: &[Spread],
        call: &mut Call,
        on_winner: &mut dyn FnMut(usize),
    ) -> Result<()> {
        let Self { rows, factor, numbers: offered, means } = self;
        let Call { generator, cancel, .. } = call;
        let isa = Isa::active();
        let count = offered.len();
        let zeros = Padded::zeros(factor.dim());
        let mut whitened = Vec::new();
        let mut pulled = Vec::new();
        let (mut x, roots): (_, Vec<_>) =
            (zeros.clone(), factor.diagonal().iter().map(|d| d.sqrt().max(1e-160)).collect());
        for &row in offered {
            cancel.check()?;
            rows.copy(row as usize, &mut x);
            let (mut scaled, mut pull) = (zeros.clone(), zeros.clone());
            factor.perturb(isa, &zeros, &mut scaled, Some(&x), &mut pull);
            scaled.iter_mut().zip(&roots).for_each(|(value, root)| *value /= root);
            whitened.push([scaled]);
            pulled.push([pull]);
        }
        // A row's score is its mean, plus `noise·z` times `Sᵀx`, plus `prior·z′` times `V⁻¹x`.
        let parts = if spreads.iter().any(|spread| spread.prior > 0.0) {
            vec![whitened, pulled]
        } else {
            vec![whitened]
        };
        let width = 1 + parts.len() * count;
        let mut values = vec![0.0; count * width];
        values
            .iter_mut()
            .step_by(width)
            .zip(offered)
            .for_each(|(out, &row)| *out = means[row as usize]);
        for (part, mut vectors) in parts.into_iter().enumerate() {
            // Gram–Schmidt, on every row at every step, so that equal rows get equal coordinates and tie.
            for axis in 0..count {
                cancel.check()?;
                let scale = 1.0 / vectors[axis][0].norm().max(1e-150);
                let mut unit = vectors[axis][0].clone();
                unit.iter_mut().for_each(|value| *value *= scale);
                for (vector, out) in vectors.iter_mut().zip(values.chunks_mut(width)) {
                    let [along] = kernel::products(isa, &unit, vector);
                    vector[0]
                        .iter_mut()
                        .zip(unit.iter())
                        .for_each(|(value, unit)| *value -= along * unit);
                    out[1 + part * count + axis] = along;
                }
            }
        }
        let mut draw = vec![1.0; width];
        for spreads in spreads.chunks(MultiArgmax::SIZE) {
            cancel.check()?;
            let mut argmax = MultiArgmax::new(width);
            for spread in spreads {
                for (draw, scale) in draw[1..].chunks_mut(count).zip([spread.noise, spread.prior]) {
                    draw.iter_mut().for_each(|z| *z = scale * random::normal(generator));
                }
                argmax.push(&draw);
            }
            argmax.enter(isa, &values, offered);
            argmax.winners().iter().for_each(|&row| on_winner(row as usize));
        }
        Ok(())
    }
}
