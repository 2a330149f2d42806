//! One linear model for all actions, each of which is a row of features.

mod evaluate;

use super::Footprint;
use super::batch::{self, Design};
use super::cost::update_nanoseconds;
use super::forgetting::{self, Rota};
use super::glm::{self, Glm};
use super::merge;
use super::observations::{Observations, check_one};
use super::prior::Prior;
use super::ridge::Ridge;
use super::span::Span;
use super::tally::Tally;
use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::kernel::{Isa, Padded, Picks, Rows};
use crate::limits;

/// A regression of the reward on the action's features, with its learnt noise level.
#[derive(Clone, Debug)]
pub struct SharedModel {
    prior: Prior,
    pub(crate) ridge: Ridge,
    pub(crate) tally: Tally,
    /// Under the flat prior, until the data span every direction.
    pub(crate) span: Option<Span>,
    pub(crate) glm: Option<Box<Glm<1>>>,
    /// Under forgetting.
    pub(crate) rota: Option<Rota>,
    epoch: u64,
    drift: f64,
    x: Padded,
    gain: Padded,
}

/// A moment in a model's life, at which some widths were measured.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mark {
    count: u64,
    drift: f64,
}

impl Footprint for SharedModel {
    fn bytes(&self) -> usize {
        let history = self.glm.as_deref().map_or(0, Glm::bytes);
        Ridge::<4>::bytes(self.dim()) + history + self.span.as_ref().map_or(0, Span::bytes)
    }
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
            rota: (prior.discount() < 1.0).then(|| Rota::new(&prior)),
            epoch: 0,
            drift: 1.0,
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

    /// Within one epoch no finite `width / drift` grows, so a remembered one is an upper bound.
    #[inline]
    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// The most by which forgetting can have widened a row in this epoch.
    #[inline]
    pub fn drift(&self) -> f64 {
        self.drift
    }

    /// The present moment.
    #[inline]
    pub fn mark(&self) -> Mark {
        Mark { count: self.ridge.count, drift: self.drift }
    }

    /// Whether bounds from widths that were measured earlier in this epoch have become loose.
    #[inline]
    pub fn has_outgrown(&self, then: Mark) -> bool {
        self.ridge.count > then.count + then.count / 16 || self.drift > 1.03 * then.drift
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
    #[inline(always)]
    pub fn stage(&mut self, (rows, row): (&Rows, usize), reward: f64, weight: f64) -> Result<()> {
        rows.check_dim(self.dim())?;
        rows.load(Isa::active(), row, &mut self.x)?;
        check_one(self.prior.family(), reward, weight)
    }

    /// Checks that there is memory to learn this many rows, one by one.
    #[inline(always)]
    pub fn reserve(&self, rows: usize) -> Result<()> {
        self.glm.as_ref().map_or(Ok(()), |glm| glm.reserve(&self.ridge, rows))
    }

    /// Roughly how long the next update will pause, to refit or to top up.
    #[inline]
    pub fn pause_nanoseconds(&self) -> f64 {
        self.glm
            .as_ref()
            .map_or(self.top_up_nanoseconds(), |glm| glm.pause_nanoseconds(&self.ridge))
    }

    #[inline]
    fn top_up_nanoseconds(&self) -> f64 {
        self.rota
            .as_ref()
            .map_or(0.0, |rota| rota.each_step() as f64 * update_nanoseconds(self.dim()))
    }

    /// The row that was last staged.
    #[inline]
    pub fn staged(&self) -> &[f64] {
        &self.x
    }

    /// The other half, for a weight above 0.
    #[inline(always)]
    pub fn learn_staged(&mut self, reward: f64, weight: f64) {
        if self.rota.is_some() {
            self.tally.fade(self.prior.discount());
            self.forget(1);
        }
        self.tally.record(reward, weight);
        self.observe(reward, weight);
    }

    /// Ages the regression by this many updates.
    #[inline(never)]
    fn forget(&mut self, steps: u64) {
        let Some(rota) = &mut self.rota else { return };
        rota.advance((&mut self.ridge, &self.prior), steps, &mut self.tally.misfit);
        let growth = 1.0 / forgetting::decay(self.prior.discount(), steps);
        self.drift *= growth.sqrt() * (1.0 + 4.0 * f64::EPSILON);
        if self.drift > 1e3 {
            (self.epoch, self.drift) = (self.epoch + 1, 1.0);
        }
    }

    /// Learns the row in `self.x`.
    #[inline(always)]
    fn observe(&mut self, reward: f64, weight: f64) {
        if self.span.is_some() || self.glm.is_some() {
            return self.observe_widening(reward, weight);
        }
        self.ridge.observe((&self.x, weight), [reward], &mut self.gain, &mut self.tally.misfit);
    }

    /// The same for the models in which a row can make widths grow.
    #[inline(never)]
    fn observe_widening(&mut self, reward: f64, weight: f64) {
        let row = (&self.x, weight);
        if let Some(span) = &mut self.span {
            let rank = span.rank();
            span.observe(&mut self.ridge, row, reward, &mut self.gain, &mut self.tally.misfit);
            self.epoch += u64::from(span.rank() > rank);
            self.span.take_if(|span| span.is_full());
        } else if let Some(glm) = &mut self.glm {
            self.epoch += u64::from(glm.observe(&mut self.ridge, row, reward, &mut self.gain));
        }
    }

    /// Learns all of the observations or, after an error, none.
    pub fn update_batch(&mut self, data: Observations, cancel: &Cancel) -> Result<()> {
        data.rows.check_dim(self.dim())?;
        let batch = (data, self.prior.discount());
        forgetting::in_pieces(self, batch, cancel, |model, piece, _| model.fit(piece, cancel))
    }

    fn fit(&mut self, data: Observations, cancel: &Cancel) -> Result<()> {
        let rows = &data.rows;
        if self.prior.family().is_some() || data.are_few() {
            self.reserve(data.count())?;
            let cost =
                (self.prior.family(), glm::row_nanoseconds(self.dim()) + self.top_up_nanoseconds());
            return data.stream(self, cost, cancel, |model, rows, row| {
                model.update((rows, row), data.rewards[row], data.weight(row))
            });
        }
        let work = batch::workspace_bytes(self.dim(), rows.len()) + 8 * rows.len();
        limits::reserve("the batch", self.bytes() + work)?;
        let (mut next, discount) = (self.clone(), self.prior.discount());
        next.tally = data.tallied(self.tally, discount);
        let steps = next.tally.count() - self.tally.count();
        next.forget(steps);
        let faded = (discount < 1.0).then(|| forgetting::faded_weights(&data, discount, 1.0));
        let data = Observations { weights: faded.as_deref().or(data.weights), ..data };
        let (design, mut start) = (Design { data, intercept: false, offset: 0.0 }, 0);
        while start < rows.len() {
            let outside = next.first_outside(rows, Picks::range(start..rows.len()), cancel)?;
            let end = outside.unwrap_or(rows.len());
            next.ridge.fit(design, Picks::range(start..end), &mut next.tally.misfit, cancel)?;
            if outside.is_some() && data.weight(end) > 0.0 {
                rows.read(end, &mut next.x)?;
                next.observe(data.rewards[end], data.weight(end));
            }
            start = end + 1;
        }
        next.ridge.count = self.ridge.count + steps;
        cancel.confirm()?;
        *self = next;
        Ok(())
    }

    /// Adds `count` features at the end, which all rows so far are taken to have had at 0.
    pub fn add_features(&mut self, count: usize) -> Result<()> {
        let (dim, variance) = (self.dim(), self.prior.variance());
        let prior = self.prior.grown(count)?;
        let history = self.glm.as_ref().map_or(0, |glm| 16 * glm.rewards.len() * prior.dim());
        limits::reserve("the new features", 2 * Ridge::<1>::bytes(prior.dim()) + history)?;
        self.prior = prior;
        if let Some(glm) = &mut self.glm {
            glm.insert(&self.ridge, (dim, count, variance), 1);
        }
        if self.prior.is_flat() && count > 0 {
            self.span = Some(Span::grown(self.span.take(), dim, count));
        }
        if let Some(rota) = &mut self.rota {
            rota.ridges.resize(dim + count, self.prior.precision());
        }
        self.ridge = self.ridge.inserted(dim, count, variance);
        (self.x, self.gain) = (Padded::zeros(dim + count), Padded::zeros(dim + count));
        self.epoch += 1;
        Ok(())
    }

    /// Adds what `other` has learnt since `base`, or since the prior. All three share the prior.
    pub fn merge(&mut self, other: &Self, base: Option<&Self>, cancel: &Cancel) -> Result<()> {
        limits::reserve("the merge", 5 * self.bytes())?;
        let untrained = Self::new(self.prior.clone());
        let base = base.unwrap_or(&untrained);
        let follows = |model: &Self| match base.span {
            Some(_) => model.ridge.count >= base.ridge.count,
            None => model.ridge.may_follow(&base.ridge),
        };
        if !(follows(self) && follows(other)) {
            return Err(merge::not_a_base());
        }
        if other.ridge.count == base.ridge.count {
            return Ok(());
        }
        let mut next =
            if self.ridge.count == 0 { other.clone() } else { self.summed(other, base, cancel)? };
        next.epoch = self.epoch + 1;
        cancel.confirm()?;
        *self = next;
        Ok(())
    }

    fn summed(&self, other: &Self, base: &Self, cancel: &Cancel) -> Result<Self> {
        // Rebuilt rows carry rounding, which cannot be told from a new direction.
        if self.span.is_some() || other.span.is_some() {
            let fault =
                "EllipsoidUCB cannot be merged exactly until the data of each span all directions";
            return Err(Error::Invalid(fault.into()));
        }
        let mut next = self.clone();
        next.tally = self.tally.merged(other.tally, Some(base.tally));
        for (source, sign) in [(other, 1.0), (base, -1.0)] {
            source.ridge.each_row(cancel, |row, weight, targets| {
                source.span.iter().for_each(|span| span.complete(row));
                next.ridge.absorb(
                    (row, sign * weight),
                    targets,
                    &mut next.gain,
                    &mut next.tally.misfit,
                );
            })?;
        }
        next.ridge.count = next.tally.count();
        next.ridge.check_sound().map(|()| next)
    }
}
