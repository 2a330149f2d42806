//! Epsilon-greedy: play the highest mean, or with chance `epsilon` anything.

use rand::RngExt;

use super::Rule;
use super::classes::Parts;
use super::recipe::Arguments;
use crate::error::Result;
use crate::limits;
use crate::model::Tally;
use crate::random::Generator;
use crate::search::Ranking;

/// Greedy play with uniform exploration.
#[derive(Debug)]
pub struct LinGreedy {
    epsilon: f64,
}

pub(super) fn build(arguments: &mut Arguments) -> Result<Parts> {
    let prior = arguments.prior()?;
    let epsilon = arguments.number("epsilon", limits::probability)?;
    Parts::ranking(LinGreedy { epsilon }, arguments.discounted(prior)?)
}

impl Rule for LinGreedy {
    fn ranking(&self, _: &Tally, generator: &mut Generator) -> Ranking<'_> {
        if generator.random::<f64>() < self.epsilon { Ranking::Uniform } else { Ranking::Mean }
    }

    fn odds(&self, _: &Tally, _: &mut Generator) -> (f64, Ranking<'_>) {
        (self.epsilon, Ranking::Mean)
    }
}
