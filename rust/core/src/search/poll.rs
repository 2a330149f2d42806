//! The best row under each of many draws of theta, at matrix-product speed.

use super::{Actions, Available, Field, Ranking, SharedSearch};
use crate::error::Result;
use crate::kernel::{self, BATCH, Ballot, Batch, Isa, Padded, Picks, threads};
use crate::limits;
use crate::model::{Draw, Spread};
use crate::random::{self, Generator};

/// Draws that are held at once.
const ROUND: usize = 32 * Ballot::SIZE;
/// Ballots that share each copy of a batch of rows.
const PART: usize = 4;

impl SharedSearch {
    /// Shows `vote` the first best available row under each of `samples` draws.
    pub fn poll(
        &mut self,
        (field, actions): (&Field, &Actions),
        (samples, spread): (usize, impl Fn(&mut Generator) -> Spread),
        generator: &mut Generator,
        mut vote: impl FnMut(usize),
    ) -> Result<()> {
        let Field { model, rows, available, cancel } = *field;
        rows.check_dim(model.dim())?;
        rows.check_not_empty()?;
        available.check(rows.len(), 1)?;
        let (count, is_prepared) =
            (available.count(rows.len()), matches!(actions, Actions::Prepared(_)));
        if 2 * count <= model.dim() && 4 * count <= samples {
            let spreads: Vec<_> = (0..samples).map(|_| spread(generator)).collect();
            return poll_few(
                field,
                &Offered::new(field, is_prepared)?,
                (&spreads, generator),
                vote,
            );
        }
        // Both ways make the same draws. A catalogue's own search goes on for as long as it is the quicker.
        let (mut left, ballot_nanoseconds) = (samples, (count * model.dim()) as f64 / 50.0);
        let is_quick = |search: &Self| {
            search.nanoseconds(model, *actions).is_some_and(|cost| cost < ballot_nanoseconds)
        };
        while left > 0 && is_prepared && count > 2000 && (left == samples || is_quick(self)) {
            cancel.check()?;
            vote(self.best(
                model,
                (actions, available),
                (Ranking::Sampled(spread(generator)), generator),
                cancel,
            )?);
            left -= 1;
        }
        if left == 0 {
            Ok(())
        } else {
            poll_many(field, &Offered::new(field, is_prepared)?, (left, spread), generator, vote)
        }
    }
}

/// The available rows' numbers, and their means.
struct Offered {
    numbers: Vec<u32>,
    /// By row. Only those of the available rows are set.
    means: Vec<f64>,
}

impl Offered {
    /// Checks all rows, unless they are known to be right.
    fn new(field: &Field, are_checked: bool) -> Result<Self> {
        let Field { model, rows, available, cancel } = *field;
        let [theta] = model.ridge().estimates();
        if let (Available::Listed(numbers), true) = (available, are_checked) {
            let (mut means, mut batch) =
                (limits::zeros("the means", &[rows.len()])?, Batch::default());
            for picks in Picks::List(numbers).chunks(BATCH) {
                kernel::dots(Isa::active(), rows, picks, theta, f64::INFINITY, &mut batch);
                picks.iter().zip(batch.scores()).for_each(|(row, &mean)| means[row] = mean);
            }
            return Ok(Self { numbers: numbers.clone(), means });
        }
        let numbers =
            (0..rows.len() as u32).filter(|&row| available.contains(row as usize)).collect();
        Ok(Self { numbers, means: model.means(rows, theta, cancel)? })
    }
}

/// Polls by matrix products.
fn poll_many(
    field: &Field,
    Offered { numbers: offered, means }: &Offered,
    (samples, spread): (usize, impl Fn(&mut Generator) -> Spread),
    generator: &mut Generator,
    mut vote: impl FnMut(usize),
) -> Result<()> {
    let Field { model, rows, cancel, .. } = *field;
    let (dim, factor, [centre]) = (model.dim(), model.ridge().factor(), model.ridge().estimates());
    // A row whose mean plus its width times the farthest draw's distance is below the leader's
    // lowest score cannot win. Finding the widths costs what `dim / 2` draws do.
    let is_screened = offered.len() > BATCH && samples * offered.len() > dim * rows.len();
    let widths = is_screened.then(|| model.bonuses(rows, None, cancel)).transpose()?;
    let (mut leader, mut draw) = (vec![0.0; dim], Draw::default());
    let best = offered.iter().max_by(|&&a, &&b| means[a as usize].total_cmp(&means[b as usize]));
    rows.copy(*best.expect("some row is available") as usize, &mut leader);

    for first in (0..samples).step_by(ROUND) {
        let count = ROUND.min(samples - first);
        let mut ballots = vec![Ballot::new(dim); count.div_ceil(Ballot::SIZE)];
        let (mut farthest, mut floor) = (0.0_f64, f64::INFINITY);
        for index in 0..count {
            if dim >= 256 {
                cancel.check()?;
            }
            let theta = draw.around(centre, factor, spread(generator), generator);
            ballots[index / Ballot::SIZE].push(theta);
            if is_screened {
                let terms = theta.iter().zip(&leader).map(|(theta, x)| theta * x);
                floor = floor.min(terms.map(|term| term - 1e-9 * term.abs()).sum());
                farthest = farthest.max(draw.squared_distance(factor));
            }
        }
        let (radius, mut hopefuls) = (farthest.sqrt() * (1.0 + 1e-6), offered.clone());
        if let Some(widths) = &widths {
            let is_beaten = |row: usize| means[row] + radius * widths[row] < floor;
            hopefuls.retain(|&row| !is_beaten(row as usize) || Some(&row) == best);
        }
        let nanoseconds = (count * hopefuls.len() * (dim + 4)) as f64 / 50.0;
        threads::split(
            ballots.chunks_mut(PART),
            nanoseconds,
            cancel,
            |values: &mut Vec<f64>, ballots| {
                for (batch, numbers) in hopefuls.chunks(BATCH).enumerate() {
                    if batch % 64 == 63 {
                        cancel.check()?;
                    }
                    values.resize(numbers.len() * dim, 0.0);
                    values
                        .chunks_mut(dim)
                        .zip(numbers)
                        .for_each(|(out, &row)| rows.copy(row as usize, out));
                    ballots
                        .iter_mut()
                        .for_each(|ballot| ballot.enter(Isa::active(), values, numbers));
                }
                Ok(())
            },
        )?;
        ballots.iter().flat_map(Ballot::winners).for_each(|&row| vote(row as usize));
    }
    Ok(())
}

/// The same for fewer rows than features. Only the part of a draw that lies in their span matters,
/// so it is made in coordinates of that span.
fn poll_few(
    field: &Field,
    Offered { numbers: offered, means }: &Offered,
    (spreads, generator): (&[Spread], &mut Generator),
    mut vote: impl FnMut(usize),
) -> Result<()> {
    let (isa, factor, count) = (Isa::active(), field.model.ridge().factor(), offered.len());
    let (zeros, mut whitened, mut pulled) = (Padded::zeros(factor.dim()), Vec::new(), Vec::new());
    let (mut x, roots): (_, Vec<_>) =
        (zeros.clone(), factor.diagonal().iter().map(|d| d.sqrt().max(1e-160)).collect());
    for &row in offered {
        field.cancel.check()?;
        field.rows.copy(row as usize, &mut x);
        let (mut scaled, mut pull) = (zeros.clone(), zeros.clone());
        factor.perturb(isa, &zeros, (&mut scaled, Some(&x)), &mut pull);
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
            field.cancel.check()?;
            let (scale, mut unit) =
                (1.0 / vectors[axis][0].norm().max(1e-150), vectors[axis][0].clone());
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
    for spreads in spreads.chunks(Ballot::SIZE) {
        field.cancel.check()?;
        let mut ballot = Ballot::new(width);
        for spread in spreads {
            for (draw, scale) in draw[1..].chunks_mut(count).zip([spread.noise, spread.prior]) {
                draw.iter_mut().for_each(|z| *z = scale * random::normal(generator));
            }
            ballot.push(&draw);
        }
        ballot.enter(isa, &values, offered);
        ballot.winners().iter().for_each(|&row| vote(row as usize));
    }
    Ok(())
}
