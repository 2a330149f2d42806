//! Randomised optimism, after Vaswani, Mehrabian, Durand and Kveton (2020): play the highest
//! `mean + noise·|u|·width`, for one standard normal `u` a decision.

use rand::Rng;

use crate::model::{Prior, RewardStats};
use crate::policy::any::AnyPolicy;
use crate::policy::arguments::Arguments;
use crate::policy::generic::Policy;
use crate::policy::learners::self_tuning::SelfTuning;
use crate::policy::rule::Rule;
use crate::search::{RandomOptimism, Ranking};
use crate::{Generator, Result, random};

/// It has no parameters.
#[derive(Debug)]
pub struct RandUcb;

pub(crate) fn build(arguments: &mut Arguments) -> Result<Box<dyn AnyPolicy>> {
    let settings = Prior::flat(arguments.count("dim")?)?;
    Policy::boxed(SelfTuning::new(RandUcb, &arguments.discounted(settings)?)?, arguments)
}

impl Rule for RandUcb {
    fn ranking(&self, stats: &RewardStats, generator: &mut Generator) -> Ranking<'_> {
        let (shape, scale) = stats.noise_posterior();
        Ranking::Randomised(RandomOptimism {
            noise_sd: (scale / shape).sqrt(),
            rounds: stats.remembered(),
            draw: random::normal(generator).abs(),
            tie_seed: generator.next_u64(),
        })
    }
}
