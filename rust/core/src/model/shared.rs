//! One linear model for all actions, each of which is a row of features.

use super::batch::Design;
use super::footprint::Footprint;
use super::forgetting::RidgeSchedule;
use super::glm::Glm;
use super::observations::{Observations, check_one};
use super::prior::Prior;
use super::reward_stats::RewardStats;
use super::ridge::{NewFeatures, Ridge};
use super::span::Span;
use super::{batch, cost, forgetting, merge};
use crate::kernel::{Isa, Padded, RowSelection, Rows, WeightedRow};
use crate::{Cancel, Error, Result, limits};

/// A regression of the reward on the action's features, with its learnt noise level.
#[derive(Clone, Debug)]
pub struct SharedModel {
    prior: Prior,
    pub(super) ridge: Ridge,
    pub(super) stats: RewardStats,
    /// Under the flat prior, until the data span every direction.
    pub(super) span: Option<Span>,
    pub(super) glm: Option<Box<Glm<1>>>,
    /// Under forgetting.
    pub(super) schedule: Option<RidgeSchedule>,
    epoch: u64,
    drift: f64,
    x: Padded,
    gain: Padded,
}

/// A moment in a model's life, by which caches of widths are keyed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Version {
    /// Within one epoch no finite `width / drift` grows, so a remembered one is an upper bound.
    pub epoch: u64,
    /// The most by which forgetting can have widened a row in this epoch.
    pub drift: f64,
    /// The rows seen.
    pub count: u64,
}

impl Version {
    /// Whether bounds from widths that were measured earlier in this epoch have become loose.
    #[inline]
    pub fn has_outgrown(self, then: Self) -> bool {
        self.count > then.count + then.count / 16 || self.drift > 1.03 * then.drift
    }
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
            stats: RewardStats::new(false),
            span: prior.is_flat().then(|| Span::empty(dim)),
            glm: prior.family().map(|family| Box::new(Glm::new(family, prior.start(dim), 1))),
            schedule: (prior.discount() < 1.0).then(|| RidgeSchedule::new(&prior)),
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
    pub fn stats(&self) -> &RewardStats {
        &self.stats
    }

    /// The span of the data, if rows outside it have infinite width.
    #[inline]
    pub fn span(&self) -> Option<&Span> {
        self.span.as_ref()
    }

    /// The present moment.
    #[inline]
    pub fn version(&self) -> Version {
        Version { epoch: self.epoch, drift: self.drift, count: self.ridge.count }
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
    pub fn update(&mut self, rows: &Rows, row: usize, reward: f64, weight: f64) -> Result<()> {
        self.stage(rows, row, reward, weight)?;
        if weight > 0.0 {
            self.learn_staged(reward, weight);
        }
        Ok(())
    }

    /// The half of [`update`](Self::update) that checks, and changes nothing.
    #[inline(always)]
    pub fn stage(&mut self, rows: &Rows, row: usize, reward: f64, weight: f64) -> Result<()> {
        rows.check_dim(self.dim())?;
        rows.load(Isa::active(), row, &mut self.x)?;
        check_one(self.prior.family(), reward, weight)
    }

    /// Checks that there is memory to learn this many rows, one by one.
    #[inline(always)]
    pub fn reserve(&self, rows: usize) -> Result<()> {
        self.glm.as_ref().map_or(Ok(()), |glm| glm.reserve(&self.ridge, rows))
    }

    /// Roughly the nanoseconds for which the next update will pause, to refit or to top up.
    #[inline]
    pub fn pause_cost(&self) -> f64 {
        match (&self.glm, &self.schedule) {
            (Some(glm), _) => glm.refit_cost(&self.ridge),
            (_, Some(schedule)) => schedule.each_step() as f64 * cost::update(self.dim()),
            _ => 0.0,
        }
    }

    /// The row that was last staged.
    #[inline]
    pub fn staged(&self) -> &[f64] {
        &self.x
    }

    /// The other half, for a weight above 0.
    #[inline(always)]
    pub fn learn_staged(&mut self, reward: f64, weight: f64) {
        if self.schedule.is_some() {
            self.stats.fade(self.prior.discount());
            self.forget(1);
        }
        self.stats.record(reward, weight);
        self.observe(reward, weight);
    }

    /// Ages the regression by this many updates.
    #[inline(never)]
    fn forget(&mut self, steps: u64) {
        let Some(schedule) = &mut self.schedule else { return };
        schedule.advance(&mut self.ridge, &self.prior, steps, &mut self.stats.residual_sums);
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
        let row = WeightedRow { x: &self.x, weight };
        self.ridge.observe(row, [reward], &mut self.gain, &mut self.stats.residual_sums);
    }

    /// The same for the models in which a row can make widths grow.
    #[inline(never)]
    fn observe_widening(&mut self, reward: f64, weight: f64) {
        let row = WeightedRow { x: &self.x, weight };
        if let Some(span) = &mut self.span {
            let rank = span.rank();
            let sums = &mut self.stats.residual_sums;
            span.observe(&mut self.ridge, row, reward, &mut self.gain, sums);
            self.epoch += u64::from(span.rank() > rank);
            self.span.take_if(|span| span.is_full());
        } else if let Some(glm) = &mut self.glm {
            self.epoch += u64::from(glm.observe(&mut self.ridge, row, reward, &mut self.gain));
        }
    }

    /// Learns all of the observations or, after an error, none.
    pub fn update_batch(&mut self, data: Observations, cancel: &Cancel) -> Result<()> {
        forgetting::in_pieces(self, data, self.prior.discount(), cancel, |model, piece, _| {
            model.fit(piece, cancel)
        })
    }

    fn fit(&mut self, data: Observations, cancel: &Cancel) -> Result<()> {
        let rows = &data.rows;
        if self.prior.family().is_some() || data.are_few() {
            self.reserve(data.count())?;
            let each = cost::glm_row(self.dim())
                + if self.glm.is_some() { 0.0 } else { self.pause_cost() };
            return data.stream(self, self.prior.family(), each, cancel, |model, rows, row| {
                model.update(rows, row, data.rewards[row], data.weight(row))
            });
        }
        let work = batch::workspace_bytes(self.dim(), rows.len()) + 8 * rows.len();
        limits::reserve("the batch", self.bytes() + work)?;
        let (mut next, discount) = (self.clone(), self.prior.discount());
        next.stats = data.recorded(self.stats, discount);
        let steps = next.stats.count() - self.stats.count();
        next.forget(steps);
        let faded = (discount < 1.0).then(|| forgetting::faded_weights(&data, discount, 1.0));
        let data = Observations { weights: faded.as_deref().or(data.weights), ..data };
        let (design, mut start) = (Design { data, intercept: false, offset: 0.0 }, 0);
        while start < rows.len() {
            let rest = RowSelection::range(start..rows.len());
            let outside =
                next.span().map_or(Ok(None), |span| span.first_outside(rows, rest, cancel))?;
            let end = outside.unwrap_or(rows.len());
            let inside = RowSelection::range(start..end);
            next.ridge.fit(design, inside, &mut next.stats.residual_sums, cancel)?;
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
        let dim = self.dim();
        let new = NewFeatures { at: dim, count, variance: self.prior.variance() };
        let prior = self.prior.grown(count)?;
        let history = self.glm.as_ref().map_or(0, |glm| 16 * glm.rewards.len() * prior.dim());
        limits::reserve("the new features", 2 * Ridge::<1>::bytes(prior.dim()) + history)?;
        self.prior = prior;
        if let Some(glm) = &mut self.glm {
            glm.insert(&self.ridge, new, 1);
        }
        if self.prior.is_flat() && count > 0 {
            self.span = Some(Span::grown(self.span.take(), dim, count));
        }
        if let Some(schedule) = &mut self.schedule {
            schedule.ridges.resize(dim + count, self.prior.precision());
        }
        self.ridge = self.ridge.inserted(new);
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
        next.stats = self.stats.merged(other.stats, Some(base.stats));
        for (source, sign) in [(other, 1.0), (base, -1.0)] {
            source.ridge.each_row(cancel, |row, weight, targets| {
                source.span.iter().for_each(|span| span.complete(row));
                let row = WeightedRow { x: row, weight: sign * weight };
                next.ridge.absorb(row, targets, &mut next.gain, &mut next.stats.residual_sums);
            })?;
        }
        next.ridge.count = next.stats.count();
        next.ridge.check_sound().map(|()| next)
    }
}
