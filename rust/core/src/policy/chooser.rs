//! The two ways in which a feature policy chooses, each with its workspace.

use std::sync::Arc;

use rand::RngExt;

use super::Rule;
use super::mix::{Mix, Mixer};
use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::model::SharedModel;
use crate::random::Generator;
use crate::search::{Actions, Available, Contest, Field, SharedSearch};

#[derive(Debug)]
pub(super) enum Chooser {
    Ranks(Arc<dyn Rule>, Box<SharedSearch>),
    Mixes(Box<dyn Mixer>, Box<(Contest, SharedSearch)>),
}

/// A copy starts with no caches.
impl Clone for Chooser {
    fn clone(&self) -> Self {
        match self {
            Self::Ranks(rule, _) => Self::Ranks(rule.clone(), Box::default()),
            Self::Mixes(mixer, _) => Self::Mixes(mixer.duplicate(), Box::default()),
        }
    }
}

impl Chooser {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Ranks(rule, _) => rule.name(),
            Self::Mixes(mixer, _) => mixer.name(),
        }
    }

    /// The rule, if it mixes.
    #[inline]
    pub(super) fn mixer(&mut self) -> Option<&mut dyn Mixer> {
        if let Self::Mixes(mixer, _) = self { Some(&mut **mixer) } else { None }
    }

    /// The rule and its search, for a `purpose` that needs a ranking.
    pub(super) fn ranker(&mut self, purpose: &str) -> Result<(&dyn Rule, &mut SharedSearch)> {
        match self {
            Self::Ranks(rule, search) => Ok((&**rule, search)),
            Self::Mixes(mixer, _) => Err(Error::Unsupported(format!(
                "{purpose} needs a policy that ranks by a score, and {} mixes two actions instead",
                mixer.name()
            ))),
        }
    }

    /// One decision, which leaves the rule's own state as it was.
    #[inline(always)]
    pub(super) fn choose(
        &mut self,
        model: &SharedModel,
        (actions, available): (&Actions, &Available),
        generator: &mut Generator,
        cancel: &Cancel,
    ) -> Result<usize> {
        if let Self::Ranks(rule, search) = self {
            let ranking = (rule.ranking(model.tally(), generator), generator);
            return search.best(model, (actions, available), ranking, cancel);
        }
        let (field, coin) =
            (Field { model, rows: &actions.rows(), available, cancel }, generator.random());
        let Self::Mixes(mixer, work) = self else { unreachable!("it does not rank") };
        let rule = if let Some(rule) = mixer.warm_up(model) {
            rule
        } else {
            let is_whole = matches!(available, Available::All);
            let leader = is_whole.then(|| mixer.shortcut(model, (&mut work.1, actions), coin));
            let (row, chance) = match leader.flatten() {
                Some(row) => (row, 1.0),
                None => {
                    contest(&mut **mixer, (&field, &mut work.0), Some(coin), &mut [])?.play(coin)
                }
            };
            let Some(rule) = mixer.stand_in(&field, row, chance) else { return Ok(row) };
            rule
        };
        let ranking = (rule.ranking(model.tally(), generator), generator);
        Ok(work.1.top(model, (actions, available, 1), ranking, cancel)?.best())
    }

    /// See [`Mixer::mix`].
    pub(super) fn mix(&mut self, field: &Field, information: &mut [f64]) -> Result<Mix> {
        let Self::Mixes(mixer, work) = self else {
            return Err(Error::Unsupported(format!("{} makes no trade-off", self.name())));
        };
        contest(&mut **mixer, (field, &mut work.0), None, information)
    }
}

#[inline(never)]
fn contest(
    mixer: &mut dyn Mixer,
    (field, contest): (&Field, &mut Contest),
    coin: Option<f64>,
    information: &mut [f64],
) -> Result<Mix> {
    contest.begin(field)?;
    mixer.mix(field, contest, coin, information)
}
