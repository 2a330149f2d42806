//! One linear model for all actions, each of which is a row of features.

use super::Quantity;
use super::batch::Design;
use super::glm::{self, Glm};
use super::observations::{Observations, check_one};
use super::prior::Prior;
use super::ridge::Ridge;
use super::span::Span;
use super::tally::Tally;
use crate::cancel::Cancel;
use crate::error::Result;
use crate::kernel::{self, BATCH, Batch, Factor, Isa, Padded, Picks, Rows, Tile, threads};
use crate::limits;

/// A regression of the reward on the action's features, with its learnt noise level.
#[derive(Clone, Debug)]
pub struct SharedModel {
    prior: Prior,
    ridge: Ridge,
    tally: Tally,
    /// Under the flat prior, until the data span every direction.
    span: Option<Span>,
    glm: Option<Box<Glm<1>>>,
    epoch: u64,
    x: Padded,
    gain: Padded,
}

impl SharedModel {
    /// A model with no data.
    pub fn new(prior: Prior) -> Self {
        let dim = prior.dim();
        Self {
            ridge: prior.start(dim),
            tally: Tally::new(false),
            span: prior.is_flat().then(|| Span::empty(dim)),
            glm: prior.family().map(|family| Box::new(Glm::new(family, prior.start(dim), 1))),
            epoch: 0,
            x: Padded::zeros(dim),
            gain: Padded::zeros(dim),
            prior,
        }
    }

    /// The number of features.
    #[inline]
    pub fn dim(&self) -> usize {
        self.ridge.dim()
    }

    /// What the model started from.
    pub fn prior(&self) -> &Prior {
        &self.prior
    }

    /// The regression.
    #[inline]
    pub fn ridge(&self) -> &Ridge {
        &self.ridge
    }

    /// The sums over all rewards.
    #[inline]
    pub fn tally(&self) -> &Tally {
        &self.tally
    }

    /// The span of the data, if rows outside it have infinite width.
    #[inline]
    pub fn span(&self) -> Option<&Span> {
        self.span.as_ref()
    }

    /// Within one epoch no finite width grows, so a remembered width is an upper bound.
    #[inline]
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// The estimate. Under the flat prior, the shortest of those that fit best.
    pub fn theta(&self) -> Padded {
        let [mut theta] = self.ridge.estimates.clone();
        if let Some(span) = &self.span {
            span.project(&mut theta);
        }
        theta
    }

    /// Learns that one of the rows paid `reward`, in O(d²).
    #[inline]
    pub fn update(&mut self, (rows, row): (&Rows, usize), reward: f64, weight: f64) -> Result<()> {
        self.stage((rows, row), reward, weight)?;
        if weight > 0.0 {
            self.learn_staged(reward, weight);
        }
        Ok(())
    }

    /// The half of [`update`](Self::update) that checks, and changes nothing.
    #[inline]
    pub fn stage(&mut self, (rows, row): (&Rows, usize), reward: f64, weight: f64) -> Result<()> {
        rows.check_dim(self.dim())?;
        rows.load(Isa::active(), row, &mut self.x)?;
        check_one(self.prior.family(), reward, weight)
    }

    /// Roughly how long the next update will pause to refit.
    #[inline]
    pub fn pause_nanoseconds(&self) -> f64 {
        self.glm.as_ref().map_or(0.0, |glm| glm.pause_nanoseconds(&self.ridge))
    }

    /// The row that was last staged.
    #[inline]
    pub fn staged(&self) -> &[f64] {
        &self.x
    }

    /// The other half, for a weight above 0.
    #[inline]
    pub fn learn_staged(&mut self, reward: f64, weight: f64) {
        self.tally.record(reward, weight);
        self.observe(reward, weight);
    }

    /// Learns the row in `self.x`.
    #[inline]
    fn observe(&mut self, reward: f64, weight: f64) {
        let (row, misfit) = ((&self.x, weight), &mut self.tally.misfit);
        if let Some(span) = &mut self.span {
            let rank = span.rank();
            span.observe(&mut self.ridge, row, reward, &mut self.gain, misfit);
            self.epoch += u64::from(span.rank() > rank);
            self.span.take_if(|span| span.is_full());
        } else if let Some(glm) = &mut self.glm {
            self.epoch += u64::from(glm.observe(&mut self.ridge, row, reward, &mut self.gain));
        } else {
            self.ridge.observe(row, [reward], &mut self.gain, misfit);
        }
    }

    /// Learns all of the observations or, after an error, none.
    pub fn update_batch(&mut self, data: Observations, cancel: &Cancel) -> Result<()> {
        let rows = &data.rows;
        rows.check_dim(self.dim())?;
        if let Some(family) = self.prior.family() {
            return glm::stream(self, (family, data), cancel, |model, row| {
                model.update((rows, row), data.rewards[row], data.weight(row))
            });
        }
        let mut next = self.clone();
        next.tally = data.tallied(self.tally);
        let (design, mut start) = (Design { data, intercept: false, offset: 0.0 }, 0);
        while start < rows.len() {
            let outside = next.first_outside(rows, Picks::range(start..rows.len()), cancel)?;
            let end = outside.unwrap_or(rows.len());
            next.ridge.fit(design, Picks::range(start..end), &mut next.tally.misfit, cancel)?;
            if outside.is_some() && data.weight(end) > 0.0 {
                rows.copy(end, &mut next.x);
                next.observe(data.rewards[end], data.weight(end));
            }
            start = end + 1;
        }
        cancel.confirm()?;
        *self = next;
        Ok(())
    }

    /// The first of the picked rows that has infinite width.
    pub fn first_outside(
        &self,
        rows: &Rows,
        picks: Picks,
        cancel: &Cancel,
    ) -> Result<Option<usize>> {
        let (Some(span), mut first) = (&self.span, None) else { return Ok(None) };
        for picks in picks.chunks(BATCH) {
            cancel.check()?;
            span.find_outside(rows, picks, |row| first.replace(row).is_some())?;
            if first.is_some() {
                break;
            }
        }
        Ok(first)
    }

    /// The mean or the width of each row.
    pub fn evaluate(&self, rows: &Rows, quantity: Quantity, cancel: &Cancel) -> Result<Vec<f64>> {
        match quantity {
            Quantity::Mean => {
                self.means(rows, &self.theta(), cancel).map(|means| self.prior.to_rewards(means))
            }
            Quantity::Width => self.bonuses(rows, None, cancel),
        }
    }

    /// `x·theta` for each row.
    pub fn means(&self, rows: &Rows, theta: &Padded, cancel: &Cancel) -> Result<Vec<f64>> {
        self.map_rows(rows, dot_nanoseconds(self.dim()), cancel, |(_, batch), picks, out| {
            kernel::dots(Isa::active(), rows, picks, theta, f64::INFINITY, batch);
            out.copy_from_slice(&batch.scores()[..out.len()]);
            Ok(())
        })
    }

    /// `mean + alpha·width` for each row, or the width alone if there is no `alpha`.
    pub fn bonuses(&self, rows: &Rows, alpha: Option<f64>, cancel: &Cancel) -> Result<Vec<f64>> {
        let query = self.optimistic(alpha.unwrap_or(0.0));
        self.map_rows(rows, width_nanoseconds(self.dim()), cancel, |(tile, batch), picks, out| {
            tile.score(Isa::active(), rows, picks, query, f64::INFINITY, batch);
            let values = if alpha.is_some() { batch.scores() } else { batch.widths() };
            out.copy_from_slice(&values[..out.len()]);
            let Some(span) = &self.span else { return Ok(()) };
            span.find_outside(rows, picks, |row| {
                out[row - picks.get(0)] = f64::INFINITY;
                true
            })
        })
    }

    /// The kernels' form of the score `mean + alpha·width`.
    #[inline]
    pub fn optimistic(&self, alpha: f64) -> (&Factor, &Padded, f64) {
        (&self.ridge.factor, &self.ridge.estimates[0], alpha)
    }

    /// One value for each row, from a kernel that takes a batch at a time.
    fn map_rows(
        &self,
        rows: &Rows,
        nanoseconds: f64,
        cancel: &Cancel,
        kernel: impl Fn((&mut Tile, &mut Batch), Picks, &mut [f64]) -> Result<()> + Sync,
    ) -> Result<Vec<f64>> {
        rows.check_dim(self.dim())?;
        let mut values = limits::zeros("the result", &[rows.len()])?;
        let size = threads::part_size(nanoseconds, BATCH);
        let parts = Picks::range(0..rows.len()).chunks(size).zip(values.chunks_mut(size));
        let total = nanoseconds * rows.len() as f64;
        threads::split(parts, total, cancel, |(tile, batch): &mut (Tile, Batch), (picks, out)| {
            for (picks, out) in picks.chunks(BATCH).zip(out.chunks_mut(BATCH)) {
                kernel((tile, batch), picks, out)?;
                if batch.suspect {
                    rows.check(picks)?;
                }
            }
            Ok(())
        })?;
        Ok(values)
    }
}

/// Roughly the time to read a row and take one product with it.
#[inline]
pub fn dot_nanoseconds(dim: usize) -> f64 {
    0.5 + dim as f64 / 6.0
}

/// Roughly the time to find the width of a row, among many.
#[inline]
pub fn width_nanoseconds(dim: usize) -> f64 {
    dot_nanoseconds(dim) + (dim * dim) as f64 / 110.0
}
