//! A separate regression for each arm, on a context that all arms share.
//!
//! With an intercept, every arm's prior is centred on the pooled mean reward `c`. Each arm keeps
//! a second estimate `theta1`, fitted to the constant reward 1, so that `c` can move freely:
//! `mean(x) = c + (theta − c·theta1)·x`.

use super::Quantity;
use super::batch::Design;
use super::glm::{self, Glm};
use super::observations::{Observations, check_one};
use super::prior::Prior;
use super::ridge::Ridge;
use super::shared::width_nanoseconds;
use super::tally::{Misfit, Tally};
use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::kernel::{self, BATCH, Batch, Factor, Isa, Padded, Picks, Rows, Tile, threads};
use crate::limits;

/// The arms' regressions, and the noise level that they pool.
#[derive(Clone, Debug)]
pub struct ArmsModel {
    /// An arm with no data is `None`, and reads as `untrained`.
    arms: Vec<Option<Ridge<2>>>,
    untrained: Ridge<2>,
    /// For a generalised linear model, each trained arm's history. Its prior is not centred.
    histories: Vec<Option<Glm<2>>>,
    prior: Prior,
    intercept: bool,
    tally: Tally,
    /// Counts changes to the model. Each arm's stamp is the clock at its last change.
    clock: u64,
    stamps: Vec<u64>,
    x: Padded,
    gain: Padded,
}

impl ArmsModel {
    /// `arms` arms with no data. The intercept, if any, is the last coefficient.
    pub fn new(prior: &Prior, arms: usize, intercept: bool) -> Result<Self> {
        let dim = prior.dim() + usize::from(intercept);
        let most = (limits::MAX_VALUES / (Factor::size(dim) + 2 * dim)).min(limits::MAX_ARMS);
        limits::count(
            format_args!("the number of arms, with {} features,", prior.dim()),
            arms,
            most,
        )?;
        let mut x = Padded::zeros(dim);
        x[prior.dim()..].fill(1.0);
        Ok(Self {
            arms: vec![None; arms],
            untrained: prior.start(dim),
            intercept,
            histories: vec![None; if prior.family().is_some() { arms } else { 0 }],
            prior: prior.clone(),
            tally: Tally::new(intercept && prior.family().is_none()),
            clock: 1,
            stamps: vec![1; arms],
            x,
            gain: Padded::zeros(dim),
        })
    }

    /// The number of arms.
    #[inline]
    pub fn arms(&self) -> usize {
        self.arms.len()
    }

    /// The length of a context.
    #[inline]
    pub fn dim(&self) -> usize {
        self.coefficients() - usize::from(self.intercept)
    }

    /// The number of each arm's coefficients, the intercept included.
    #[inline]
    pub fn coefficients(&self) -> usize {
        self.untrained.dim()
    }

    /// One arm's regression.
    #[inline]
    pub fn arm(&self, arm: usize) -> &Ridge<2> {
        self.arms[arm].as_ref().unwrap_or(&self.untrained)
    }

    /// What each arm started from.
    pub fn prior(&self) -> &Prior {
        &self.prior
    }

    /// Roughly how long an arm's next update will pause to refit.
    #[inline]
    pub fn pause_nanoseconds(&self, arm: usize) -> f64 {
        self.histories
            .get(arm)
            .and_then(Option::as_ref)
            .map_or(0.0, |glm| glm.pause_nanoseconds(self.arm(arm)))
    }

    /// The sums over all arms' rewards.
    #[inline]
    pub fn tally(&self) -> &Tally {
        &self.tally
    }

    /// Calls `visit` for each arm that has changed since `seen`, and moves `seen` to now.
    /// At `seen = 0`, every arm has changed.
    #[inline]
    pub fn each_changed(&self, seen: &mut u64, mut visit: impl FnMut(usize, &Ridge<2>)) {
        if *seen != self.clock {
            for (arm, _) in self.stamps.iter().enumerate().filter(|(_, stamp)| **stamp > *seen) {
                visit(arm, self.arm(arm));
            }
            *seen = self.clock;
        }
    }

    /// The part of every mean that does not depend on the arm or the context.
    #[inline]
    pub fn baseline(&self) -> f64 {
        self.tally.offset() + self.tally.centre()
    }

    /// Checks one of `contexts` and writes it to `x`, with the intercept's 1.
    #[inline]
    pub fn read_context(&self, contexts: &Rows, row: usize, x: &mut Padded) -> Result<()> {
        contexts.check_dim(self.dim())?;
        if x.len() != self.x.len() {
            *x = self.x.clone();
        }
        contexts.read(row, x)
    }

    /// An arm's mean, less the baseline, and its variance, at `x` from [`Self::read_context`].
    #[inline]
    pub fn moments(&self, arm: usize, x: &Padded) -> (f64, f64) {
        let ridge = self.arm(arm);
        let ([own, constant], variance) = ridge.factor.moments(Isa::active(), x, &ridge.estimates);
        (own - self.tally.centre() * constant, variance)
    }

    /// The first of [`Self::moments`], in O(d).
    #[inline]
    pub fn mean(&self, arm: usize, x: &Padded) -> f64 {
        let [own, constant] = kernel::products(Isa::active(), x, &self.arm(arm).estimates);
        own - self.tally.centre() * constant
    }

    /// Writes an arm's coefficients, with the baseline folded into the intercept.
    pub fn write_theta(&self, arm: usize, out: &mut [f64]) {
        let [own, constant] = &self.arm(arm).estimates;
        for (out, (own, constant)) in out.iter_mut().zip(own.iter().zip(constant.iter())) {
            *out = own - self.tally.centre() * constant;
        }
        out[self.dim()..].iter_mut().for_each(|intercept| *intercept += self.baseline());
    }

    fn check_arm(&self, arm: usize) -> Result<()> {
        if arm < self.arms() {
            return Ok(());
        }
        Err(Error::must_be("arm", format_args!("below {}", self.arms()), arm))
    }

    /// Learns one observation, in O(d²).
    #[inline]
    pub fn update(
        &mut self,
        arm: usize,
        (contexts, row): (&Rows, usize),
        reward: f64,
        weight: f64,
    ) -> Result<()> {
        self.check_arm(arm)?;
        contexts.check_dim(self.dim())?;
        contexts.read(row, &mut self.x)?;
        check_one(self.prior.family(), reward, weight)?;
        if weight > 0.0 {
            let targets = [self.tally.record(reward, weight), f64::from(self.intercept)];
            let ridge = self.arms[arm].get_or_insert_with(|| self.untrained.clone());
            if let Some(family) = self.prior.family() {
                let history = self.histories[arm].get_or_insert_with(|| {
                    Glm::new(family, self.untrained.clone(), self.stamps.len())
                });
                history.observe(ridge, (&self.x, weight), reward, &mut self.gain);
            } else {
                ridge.observe((&self.x, weight), targets, &mut self.gain, &mut self.tally.misfit);
            }
            self.clock += 1;
            self.stamps[arm] = self.clock;
        }
        Ok(())
    }

    /// Learns all of the observations or, after an error, none. Row `i` belongs to `arms[i]`.
    pub fn update_batch(
        &mut self,
        arms: &[u32],
        data: Observations,
        cancel: &Cancel,
    ) -> Result<()> {
        data.rows.check_dim(self.dim())?;
        limits::length("arms", arms.len(), data.rows.len())?;
        arms.iter().max().map_or(Ok(()), |&arm| self.check_arm(arm as usize))?;
        if let Some(family) = self.prior.family() {
            return glm::stream(self, (family, data), cancel, |model, row| {
                model.update(
                    arms[row] as usize,
                    (&data.rows, row),
                    data.rewards[row],
                    data.weight(row),
                )
            });
        }
        let mut tally = data.tallied(self.tally);
        let design = Design { data, intercept: self.intercept, offset: tally.offset() };

        let order = grouped(arms, self.arms());
        let groups = order.chunk_by(|&a, &b| arms[a as usize] == arms[b as usize]);
        let mut fits: Vec<_> = groups.map(|rows| (rows, None, Misfit::default())).collect();
        let nanoseconds = 4.0 * width_nanoseconds(self.dim()) * arms.len() as f64;
        threads::split(
            fits.iter_mut(),
            nanoseconds,
            cancel,
            |(): &mut (), (rows, ridge, misfit)| {
                let ridge = ridge.insert(self.arm(arms[rows[0] as usize] as usize).clone());
                ridge.fit(design, Picks::List(rows), misfit, cancel)
            },
        )?;
        cancel.confirm()?;
        self.clock += 1;
        for (rows, ridge, misfit) in fits {
            let arm = arms[rows[0] as usize] as usize;
            (self.arms[arm], self.stamps[arm]) = (ridge, self.clock);
            tally.misfit.merge(misfit);
        }
        self.tally = tally;
        Ok(())
    }

    /// The mean or the width of each arm at each context, a row to a context.
    pub fn evaluate(
        &self,
        contexts: &Rows,
        quantity: Quantity,
        cancel: &Cancel,
    ) -> Result<Vec<f64>> {
        contexts.check_dim(self.dim())?;
        let mut values = limits::zeros("the result", &[contexts.len(), self.arms()])?;
        let all = Picks::range(0..contexts.len());
        let parts = all.chunks(BATCH).zip(values.chunks_mut(BATCH * self.arms()));
        let nanoseconds = width_nanoseconds(self.dim()) * (contexts.len() * self.arms()) as f64;
        threads::split(parts, nanoseconds, cancel, |table: &mut Table, (picks, out)| {
            table.fill(self, (contexts, picks), quantity, out, cancel)
        })?;
        Ok(if quantity == Quantity::Mean { self.prior.to_rewards(values) } else { values })
    }
}

/// The row numbers, sorted by arm and then by row.
fn grouped(arms: &[u32], count: usize) -> Vec<u32> {
    let mut order: Vec<_> = (0..arms.len() as u32).collect();
    if arms.len() < count {
        order.sort_by_key(|&row| arms[row as usize]);
        return order;
    }
    let mut next = vec![0; count + 1];
    arms.iter().for_each(|&arm| next[arm as usize + 1] += 1);
    (0..count).for_each(|arm| next[arm + 1] += next[arm]);
    for (row, &arm) in arms.iter().enumerate() {
        order[next[arm as usize]] = row as u32;
        next[arm as usize] += 1;
    }
    order
}

/// Workspace for evaluating every arm at a batch of contexts.
#[derive(Default)]
struct Table {
    x: Padded,
    contexts: Vec<f64>,
    tile: Tile,
    batch: Batch,
}

impl Table {
    fn fill(
        &mut self,
        model: &ArmsModel,
        (contexts, picks): (&Rows, Picks),
        quantity: Quantity,
        out: &mut [f64],
        cancel: &Cancel,
    ) -> Result<()> {
        self.contexts.clear();
        for row in picks.iter() {
            model.read_context(contexts, row, &mut self.x)?;
            self.contexts.extend_from_slice(&self.x);
        }
        let (isa, all) = (Isa::active(), Picks::range(0..picks.len()));
        let rows = Rows::doubles("contexts", &self.contexts, model.coefficients());
        let mut theta = Padded::zeros(model.coefficients());
        for arm in 0..model.arms() {
            if arm % 64 == 63 {
                cancel.check()?;
            }
            let values = if picks.len() == 1 {
                out[arm] = match quantity {
                    Quantity::Mean => model.baseline() + model.mean(arm, &self.x),
                    Quantity::Width => model.moments(arm, &self.x).1.sqrt(),
                };
                continue;
            } else if quantity == Quantity::Mean {
                model.write_theta(arm, &mut theta);
                kernel::dots(isa, &rows, all, &theta, f64::INFINITY, &mut self.batch);
                self.batch.scores()
            } else {
                let query = (&model.arm(arm).factor, &theta, 0.0);
                self.tile.score(isa, &rows, all, query, f64::INFINITY, &mut self.batch);
                self.batch.widths()
            };
            out[arm..].iter_mut().step_by(model.arms()).zip(values).for_each(|(out, &x)| *out = x);
        }
        Ok(())
    }
}
