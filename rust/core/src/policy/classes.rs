//! Every class of policy, by the name that users and saved files know it by.

use std::sync::Arc;

use super::chooser::Chooser;
use super::index::{self, IndexRule};
use super::recipe::{Arguments, Source};
use super::{FeaturePolicy, IndexPolicy, Mixer, Rule};
use super::{asymptotic_ids, ellipsoid_ucb, glm, ids, lin_greedy, lin_ts, lin_ucb, oful};
use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::model::Prior;

type Constructor = fn(&mut Arguments) -> Result<Parts>;

const CLASSES: [(&str, Constructor); 15] = [
    ("LinUCB", lin_ucb::build),
    ("OFUL", oful::build),
    ("EllipsoidUCB", ellipsoid_ucb::build),
    ("LinTS", lin_ts::build),
    ("LinGreedy", lin_greedy::build),
    ("IDS", ids::build),
    ("AsymptoticIDS", asymptotic_ids::build),
    ("GLMUCB", glm::build_ucb),
    ("GLMTS", glm::build_ts),
    ("UCB", index::ucb::build),
    ("KLUCB", index::kl_ucb::build),
    ("BetaTS", index::beta_ts::build),
    ("ThreePhase", index::three_phase::build),
    ("FiniteUCB", index::finite_ucb::build),
    ("FiniteTS", index::finite_ts::build),
];

/// What a class makes of its arguments.
pub(super) enum Parts {
    Feature(Chooser, Prior),
    /// With the number of actions.
    Index(Box<dyn IndexRule>, usize),
}

impl Parts {
    pub(super) fn ranking(rule: impl Rule + 'static, prior: Prior) -> Result<Self> {
        Ok(Self::Feature(Chooser::Ranks(Arc::new(rule), Box::default()), prior))
    }

    pub(super) fn mixing(mixer: impl Mixer, prior: Prior) -> Result<Self> {
        Ok(Self::Feature(Chooser::Mixes(Box::new(mixer), Box::default()), prior))
    }

    pub(super) fn index(rule: impl IndexRule, actions: usize) -> Result<Self> {
        Ok(Self::Index(Box::new(rule), actions))
    }
}

/// A policy of either kind that has a constructor of its own.
#[derive(Debug)]
pub enum Built {
    /// Its actions are rows of features.
    Feature(Box<FeaturePolicy>),
    /// Its actions are numbered.
    Index(IndexPolicy),
}

/// An untrained policy of the named class.
pub fn build(
    class: &str,
    source: &dyn Source,
    seed: Option<u64>,
    cancel: &Cancel,
) -> Result<Built> {
    let unknown =
        || Error::must_be("the class", "one of eluder's policies", format_args!("{class:?}"));
    let (class, constructor) =
        CLASSES.iter().find(|(name, _)| *name == class).ok_or_else(unknown)?;
    let mut arguments = Arguments::new(source, cancel);
    let parts = constructor(&mut arguments)?;
    let recipe = arguments.into_recipe(class);
    Ok(match parts {
        Parts::Feature(chooser, prior) => {
            Built::Feature(Box::new(FeaturePolicy::new(recipe, (chooser, prior), seed)?))
        }
        Parts::Index(rule, actions) => {
            Built::Index(IndexPolicy::new(recipe, (rule, actions), seed))
        }
    })
}
