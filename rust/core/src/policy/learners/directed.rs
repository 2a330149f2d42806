//! Information-directed sampling on one shared model: a mix of two actions, and no ranking.

use rand::RngExt;

use super::linear::Linear;
use super::ranker::Ranker;
use crate::format::{Label, stored};
use crate::kernel::Rows;
use crate::model::{Prior, Quantity, SharedModel};
use crate::policy::batch::Decisions;
use crate::policy::ids::gaps::{GapWorkspace, Problem};
use crate::policy::ids::mix::{Mix, Mixer};
use crate::policy::learner::{Example, Examples, Learner, Merge, Played, Work};
use crate::policy::propensity::Propensities;
use crate::policy::rule::Rule;
use crate::search::{Available, Call};
use crate::{Cancel, Error, Result};

/// A [`Mixer`] on the model of a [`Linear`], whose own rule decides when the mixer falls back.
#[derive(Clone)]
pub struct Directed<M> {
    linear: Linear,
    mixing: Mixing<M>,
}

/// A mixer and its workspace.
struct Mixing<M> {
    mixer: M,
    work: Box<GapWorkspace>,
}

/// A copy starts with no caches.
impl<M: Clone> Clone for Mixing<M> {
    fn clone(&self) -> Self {
        Self { mixer: self.mixer.clone(), work: Box::default() }
    }
}

impl<M: Mixer> Mixing<M> {
    #[inline(never)]
    fn mix(
        &mut self,
        problem: &Problem,
        coin: Option<f64>,
        information: &mut [f64],
    ) -> Result<Mix> {
        self.work.begin(problem)?;
        self.mixer.mix(problem, &mut self.work, coin, information)
    }

    #[inline]
    fn best(&mut self, model: &SharedModel, ranker: &mut Ranker, call: &mut Call) -> Result<usize> {
        let coin = call.generator.random();
        if !self.mixer.is_warming_up(model) {
            let rows = &call.offer.rows();
            let problem = &Problem { model, rows, available: call.available, cancel: call.cancel };
            let posterior =
                self.mixer.posterior(model).filter(|_| matches!(call.available, Available::All));
            let epoch = model.version().epoch;
            let leader =
                |posterior| ranker.search.certain_leader(call.offer, posterior, epoch, coin);
            let (row, share) = match posterior.and_then(leader) {
                Some(leader) => (leader, 1.0),
                None => self.mix(problem, Some(coin), &mut [])?.play(coin),
            };
            if !self.mixer.falls_back(problem, row, share) {
                return Ok(row);
            }
        }
        let mut best = [0];
        ranker.top_k(model, call, &mut best).map(|()| best[0] as usize)
    }
}

impl<M: Mixer> Directed<M> {
    pub(crate) fn new(mixer: M, fallback: impl Rule + 'static, prior: Prior) -> Result<Self> {
        Ok(Self {
            linear: Linear::new(fallback, prior)?,
            mixing: Mixing { mixer, work: Box::default() },
        })
    }

    /// The mix that a decision would play from, and each row's information: NaN where it was not needed.
    pub fn trade_off(
        &mut self,
        rows: &Rows,
        available: &Available,
        cancel: &Cancel,
    ) -> Result<(Mix, Vec<f64>)> {
        rows.check_dim(self.dim())?;
        rows.check_not_empty()?;
        available.check(rows.len(), 1)?;
        let mut information = vec![f64::NAN; rows.len()];
        let problem = Problem { model: &self.linear.model, rows, available, cancel };
        Ok((self.mixing.mix(&problem, None, &mut information)?, information))
    }

    fn ranks_nothing(purpose: &str) -> Error {
        Error::Unsupported(format!(
            "{purpose} needs a policy that ranks by a score, and {} mixes two actions instead",
            M::CLASS
        ))
    }
}

impl<M: Mixer> Learner for Directed<M> {
    type Stored<'a> = stored::Shared<'a>;

    fn key(&self) -> &'static str {
        self.linear.key()
    }

    #[inline]
    fn dim(&self) -> usize {
        self.linear.dim()
    }

    #[inline]
    fn actions(&self) -> Option<usize> {
        None
    }

    fn count(&self) -> u64 {
        self.linear.count() + self.mixing.mixer.discarded()
    }

    fn bytes(&self) -> usize {
        self.linear.bytes()
    }

    fn cost(&self, work: Work) -> f64 {
        match work {
            Work::Select(offer) => 3.0 * self.linear.cost(Work::Score(offer.shape()[0])),
            Work::Decide(offer, _) => self.cost(Work::Select(offer)) + self.linear.cost(work),
            _ => self.linear.cost(work),
        }
    }

    fn predict(&self, rows: &Rows, quantity: Quantity, cancel: &Cancel) -> Result<Vec<f64>> {
        self.linear.predict(rows, quantity, cancel)
    }

    fn scores(&mut self, _: &mut Call) -> Result<Vec<f64>> {
        Err(Self::ranks_nothing("scores"))
    }

    fn top_k(&mut self, _: &mut Call, _: &mut [i64]) -> Result<()> {
        Err(Self::ranks_nothing("top_k"))
    }

    fn sample(&mut self, _: usize, _: &mut Call) -> Result<Option<Vec<f64>>> {
        Err(Self::ranks_nothing("sample"))
    }

    #[inline]
    fn best(&mut self, call: &mut Call) -> Result<usize> {
        self.mixing.best(&self.linear.model, &mut self.linear.ranker, call)
    }

    fn propensities(&mut self, call: &mut Call, out: &mut Propensities) -> Result<()> {
        let Linear { model, ranker } = &mut self.linear;
        let mut share = 1.0;
        if !self.mixing.mixer.is_warming_up(model) {
            let rows = &call.offer.rows();
            let problem = &Problem { model, rows, available: call.available, cancel: call.cancel };
            let mut falls_back = false;
            for (row, chance, weight) in self.mixing.mix(problem, None, &mut [])?.outcomes() {
                if chance > 0.0 && self.mixing.mixer.falls_back(problem, row, weight) {
                    falls_back = true;
                } else {
                    out.add(row, chance);
                    share -= chance;
                }
            }
            if !falls_back {
                return Ok(());
            }
        }
        ranker.add_propensities(model, share, call, out)
    }

    fn top_k_batch(&mut self, decisions: &Decisions, out: &mut [i64]) -> Result<()> {
        if decisions.k > 1 {
            return Err(Self::ranks_nothing("top_k_batch"));
        }
        let Self { linear, mixing } = &*self;
        let fresh = || (mixing.clone(), linear.ranker.clone());
        let each = linear.batch_cost(decisions);
        decisions.split(each, 1, out, fresh, |(mixing, ranker), call, out| {
            mixing.best(&linear.model, ranker, call).map(|row| out[0] = row as i64)
        })
    }

    #[inline]
    fn played(&mut self, played: Played) {
        self.mixing.mixer.played(played);
    }

    fn theta(&self) -> Result<(Vec<usize>, Vec<f64>)> {
        self.linear.theta()
    }

    #[inline(always)]
    fn learn(&mut self, example: Example) -> Result<()> {
        self.linear.stage(example)?;
        let is_ignored =
            example.weight == 0.0 || self.mixing.mixer.discards(self.linear.model.staged());
        self.mixing.mixer.fed(1);
        if !is_ignored {
            self.linear.model.learn_staged(example.reward, example.weight);
        }
        Ok(())
    }

    fn learn_batch(&mut self, examples: &Examples, cancel: &Cancel) -> Result<()> {
        self.linear.learn_batch(examples, cancel)?;
        self.mixing.mixer.fed(examples.offers.count() as u64);
        Ok(())
    }

    fn add_features(&mut self, count: usize) -> Result<()> {
        self.linear.add_features(count)?;
        self.mixing = self.mixing.clone();
        Ok(())
    }

    fn check_merge(&self, name: &str, other: &Self) -> Result<()> {
        self.linear.check_merge(name, &other.linear)
    }

    fn merge(&mut self, merge: Merge<Self>, cancel: &Cancel) -> Result<()> {
        let Merge { other, base, arms } = merge;
        let merge = Merge { other: &other.linear, base: base.map(|base| &base.linear), arms };
        self.linear.merge(merge, cancel)?;
        let before = base.map_or(0, |base| base.mixing.mixer.discarded());
        self.mixing.mixer.add_discarded(other.mixing.mixer.discarded().saturating_sub(before));
        Ok(())
    }

    fn store(&self, labels: Vec<Label>) -> Result<stored::Shared<'_>> {
        let mut stored = self.linear.store(labels)?;
        self.mixing.mixer.store(&mut stored);
        Ok(stored)
    }

    fn restore(&mut self, mut stored: stored::Shared) -> Result<Vec<Label>> {
        self.mixing.mixer.restore(&mut stored)?;
        self.linear.restore(stored)
    }
}
