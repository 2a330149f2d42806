//! The two ways in which a feature policy chooses, each with its workspace.

use std::sync::Arc;

use rand::RngExt;

use super::chances::{Chances, Logging};
use super::mix::{Mix, Mixer};
use super::{Rule, spreads};
use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::model::SharedModel;
use crate::random::Generator;
use crate::search::{Actions, Available, Contest, Field, SharedSearch};

#[derive(Debug)]
pub(crate) enum Chooser {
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
    /// The rule, if it mixes.
    #[inline]
    pub(super) fn mixer(&mut self) -> Option<&mut dyn Mixer> {
        if let Self::Mixes(mixer, _) = self { Some(&mut **mixer) } else { None }
    }

    /// The rule and its search, for a `purpose` that needs a ranking.
    pub(super) fn ranker(
        &mut self,
        class: &str,
        purpose: &str,
    ) -> Result<(&dyn Rule, &mut SharedSearch)> {
        match self {
            Self::Ranks(rule, search) => Ok((&**rule, search)),
            Self::Mixes(..) => Err(Error::Unsupported(format!(
                "{purpose} needs a policy that ranks by a score, and {class} mixes two actions instead"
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
        self.choose_by_mix(model, (actions, available), generator, cancel)
    }

    /// Out of line, as its frame would slow the shortest ranking rounds.
    #[inline(never)]
    fn choose_by_mix(
        &mut self,
        model: &SharedModel,
        (actions, available): (&Actions, &Available),
        generator: &mut Generator,
        cancel: &Cancel,
    ) -> Result<usize> {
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

    /// The chances of one decision, which leaves the rule's own state as it was.
    pub(super) fn chances(
        &mut self,
        (field, actions): (&Field, &Actions),
        logging: Logging,
        generator: &mut Generator,
    ) -> Result<Chances> {
        let (model, mut chances) = (field.model, Chances::new(logging));
        let (rule, share, search) = match self {
            Self::Ranks(rule, search) => (&**rule, 1.0, &mut **search),
            Self::Mixes(mixer, work) => {
                let mut share = 1.0;
                let mix = match mixer.warm_up(model) {
                    None => Some(contest(&mut **mixer, (field, &mut work.0), None, &mut [])?),
                    Some(_) => None,
                };
                let mut rule = mixer.warm_up(model);
                for (row, chance, weight) in mix.iter().flat_map(Mix::outcomes) {
                    match mixer.stand_in(field, row, weight).filter(|_| chance > 0.0) {
                        Some(stand_in) => rule = Some(stand_in),
                        None => {
                            chances.add(row, chance);
                            share -= chance;
                        }
                    }
                }
                let Some(rule) = rule else { return Ok(chances) };
                (rule, share, &mut work.1)
            }
        };
        if let Some(spreads) = spreads(rule, model.tally()) {
            chances.add_poll((share, field.rows.len()), |samples, vote| {
                search.poll((field, actions), (samples, spreads), generator, vote)
            })?;
        } else {
            let (uniform, ranking) = rule.odds(model.tally(), generator);
            let best = search.best(
                model,
                (actions, field.available),
                (ranking, generator),
                field.cancel,
            )?;
            chances.add_uniform(share * uniform);
            chances.add(best, share * (1.0 - uniform));
        }
        Ok(chances)
    }

    /// See [`Mixer::mix`].
    pub(super) fn mix(&mut self, field: &Field, information: &mut [f64]) -> Result<Mix> {
        let Self::Mixes(mixer, work) = self else {
            return Err(Error::Unsupported("this policy makes no trade-off".into()));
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
