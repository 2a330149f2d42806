//! The one trait that a new model implements.

use std::any::Any;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::batch::Decisions;
use super::propensity::{Propensities, PropensityOptions};
use crate::format::Label;
use crate::kernel::Rows;
use crate::model::{ArmMatch, Quantity, Tuning};
use crate::search::{Call, Offer, Offers, TopK};
use crate::{Cancel, Error, Result, limits};

/// One observation.
#[derive(Clone, Copy)]
pub struct Example<'a> {
    /// What the decision was shown.
    pub offer: &'a Offer<'a>,
    /// The row, arm or action that it chose.
    pub choice: usize,
    /// What that paid. It has not been checked.
    pub reward: f64,
    /// How many observations it counts as. It has not been checked.
    pub weight: f64,
}

/// Many observations, none of them checked.
#[derive(Clone, Copy)]
pub struct Examples<'a> {
    /// What each was shown. A set of actions holds just the one that was played.
    pub offers: Offers<'a>,
    /// Each arm or numbered action. Empty for sets of actions.
    pub choices: &'a [i64],
    /// What each paid.
    pub rewards: &'a [f64],
    /// 1 each, if there are none.
    pub weights: Option<&'a [f64]>,
}

/// Decisions that have been made, and await their feedback.
#[derive(Clone, Copy)]
pub enum Played<'a> {
    /// The learner's last choice, out of this offer.
    Last(&'a Offer<'a>, usize),
    /// This many others.
    Others(u64),
}

/// A job whose time a caller wants to know.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    /// One decision.
    Select(&'a Offer<'a>),
    /// One with its propensity.
    Decide(&'a Offer<'a>, PropensityOptions),
    /// Everything about this many rows or contexts.
    Score(usize),
    /// One observation of this choice.
    Learn(usize),
    /// Many observations.
    LearnBatch(&'a Examples<'a>),
    /// A merge.
    Merge,
}

/// What is merged into a learner: the rows that `other` has learnt since `base`.
pub struct Merge<'a, L: ?Sized> {
    /// Made with the same arguments.
    pub other: &'a L,
    /// What both went on from, unless that is the untrained state.
    pub base: Option<&'a L>,
    /// The arms of the result, for a learner whose caller names them.
    pub arms: &'a [ArmMatch],
}

/// A model, its rule and its search caches. A clone need not keep the caches.
///
/// A [`Policy`](super::Policy) checks each offer's shape, and that enough of it is available, before
/// it calls a learner. The learner checks the values, and after any error it must be as it was.
pub trait Learner: Any + Send + Sync {
    /// What a file holds of it.
    type Stored<'a>: Serialize + DeserializeOwned
    where
        Self: Sized;

    /// The key under which a file holds that.
    fn key(&self) -> &'static str;

    /// The features in a row or a context, or 0 if it sees none.
    fn dim(&self) -> usize;

    /// The number of its own arms or actions, or `None` if it chooses among the rows on offer.
    fn actions(&self) -> Option<usize>;

    /// The observations seen.
    fn count(&self) -> u64;

    /// Roughly the memory that a clone takes.
    fn bytes(&self) -> usize;

    /// Roughly the nanoseconds that a job takes, for the use of threads and of the GIL.
    fn cost(&self, work: Work) -> f64;

    /// A value for each row or, if it has actions of its own, for each of those at each row.
    fn predict(&self, rows: &Rows, quantity: Quantity, cancel: &Cancel) -> Result<Vec<f64>>;

    /// What one decision would rank each candidate by.
    fn scores(&mut self, call: &mut Call) -> Result<Vec<f64>>;

    /// Learns one observation.
    fn learn(&mut self, example: Example) -> Result<()>;

    /// What it has learnt, with the caller's labels for its arms if it has any.
    fn store(&self, labels: Vec<Label>) -> Result<Self::Stored<'_>>
    where
        Self: Sized;

    /// Fills in an untrained learner, checking every size and number. Returns the labels.
    fn restore(&mut self, stored: Self::Stored<'_>) -> Result<Vec<Label>>
    where
        Self: Sized;

    // Each of the rest has a plain default, which a learner may replace by a quicker way.

    /// The available candidate to play.
    fn best(&mut self, call: &mut Call) -> Result<usize> {
        let mut best = [0];
        self.top_k(call, &mut best).map(|()| best[0] as usize)
    }

    /// Fills `out` with the best available candidates of one decision, best first.
    fn top_k(&mut self, call: &mut Call, out: &mut [i64]) -> Result<()> {
        let mut top = TopK::default();
        top.reset(out.len());
        call.available.offer_each(&self.scores(call)?, &mut top);
        top.found().map(|top| top.write(out))
    }

    /// Adds the chance with which [`best`](Self::best) gives each candidate.
    fn propensities(&mut self, call: &mut Call, out: &mut Propensities) -> Result<()> {
        out.add_wins(1.0, |samples, on_winner| {
            for _ in 0..samples {
                call.cancel.check()?;
                on_winner(self.best(call)?);
            }
            Ok(())
        })
    }

    /// [`top_k`](Self::top_k) for each decision.
    fn top_k_batch(&mut self, decisions: &Decisions, out: &mut [i64]) -> Result<()> {
        decisions.each(0, decisions.k, out, |call, out| match out {
            [best] => self.best(call).map(|choice| *best = choice as i64),
            _ => self.top_k(call, out),
        })
    }

    /// [`scores`](Self::scores) for each decision.
    fn scores_batch(&mut self, decisions: &Decisions, out: &mut [f64]) -> Result<()> {
        decisions.each(0, decisions.choices, out, |call, out| {
            self.scores(call).map(|scores| out.copy_from_slice(&scores))
        })
    }

    /// Writes [`propensities`](Self::propensities) for each decision, over zeros.
    fn propensities_batch(
        &mut self,
        decisions: &Decisions,
        options: PropensityOptions,
        out: &mut [f64],
    ) -> Result<()> {
        decisions.each(0, decisions.choices, out, |call, out| {
            let mut propensities = Propensities::new(options, out.len());
            self.propensities(call, &mut propensities)?;
            propensities.write(call.available, out);
            Ok(())
        })
    }

    /// Notes that decisions have been made, for a rule that depends on how late its feedback is.
    fn played(&mut self, _played: Played) {}

    /// Learns all of the observations in order or, after an error, none.
    fn learn_batch(&mut self, examples: &Examples, cancel: &Cancel) -> Result<()>
    where
        Self: Clone,
    {
        limits::reserve("a copy of the model", self.bytes())?;
        let mut next = self.clone();
        for (at, &reward) in examples.rewards.iter().enumerate() {
            cancel.check()?;
            let choice = examples.choices.get(at).map_or(0, |&choice| choice as usize);
            let weight = examples.weights.map_or(1.0, |weights| weights[at]);
            next.learn(Example { offer: &examples.offers.get(at), choice, reward, weight })?;
        }
        cancel.confirm().map(|()| *self = next)
    }

    // A learner may leave the rest unsupported.

    /// Checks that it can be merged exactly with `other`, which errors call `name`.
    fn check_merge(&self, _name: &str, _other: &Self) -> Result<()>
    where
        Self: Sized,
    {
        Err(unsupported("be merged"))
    }

    /// Adds the rows of a merge that has been checked.
    fn merge(&mut self, _merge: Merge<Self>, _cancel: &Cancel) -> Result<()>
    where
        Self: Sized,
    {
        Err(unsupported("be merged"))
    }

    /// Adds features at the end, which all rows so far are taken to have had at 0.
    fn add_features(&mut self, _count: usize) -> Result<()> {
        Err(unsupported("add features"))
    }

    /// The shape of its coefficients, and their estimates.
    fn theta(&self) -> Result<(Vec<usize>, Vec<f64>)> {
        Err(unsupported("show coefficients"))
    }

    /// The constant term of each arm's mean, or of the only one, if it learns that by itself.
    fn offsets(&self) -> Result<Option<Vec<f64>>> {
        Ok(None)
    }

    /// The units and the prior that it has learnt, if it learns those.
    fn tuning(&self) -> Option<&Tuning> {
        None
    }

    /// `count` draws of its coefficients, one after another, if it decides by drawing them.
    fn sample(&mut self, _count: usize, _call: &mut Call) -> Result<Option<Vec<f64>>> {
        Ok(None)
    }
}

/// The error for something that a kind of learner cannot do.
pub fn unsupported(what: &str) -> Error {
    Error::Unsupported(format!("this kind of policy cannot {what}"))
}
