//! Environments whose mean rewards are known in advance, in one or more sets.

use std::sync::Arc;

use rand::RngExt;
use rand::distr::weighted::WeightedIndex;

use super::environment::{Environment, Episode, Outcome, check_choice};
use crate::kernel::{self, Isa, Padded, Rows};
use crate::model::Family;
use crate::search::{Catalogue, Offer};
use crate::{Cancel, Error, Generator, Result, limits, random};

/// How a reward scatters around its mean.
#[derive(Clone, Copy, Debug)]
pub enum RewardNoise {
    /// With this standard deviation.
    Gaussian(f64),
    /// 1 or 0.
    Bernoulli,
    /// A count.
    Poisson,
}

impl RewardNoise {
    /// Gaussian noise, checked.
    pub fn gaussian(noise_sd: f64) -> Result<Self> {
        limits::non_negative("noise_sd", noise_sd).map(Self::Gaussian)
    }

    /// A round's random variate, which is the same whatever is played.
    #[inline(always)]
    pub(super) fn draw(self, generator: &mut Generator) -> f64 {
        match self {
            Self::Gaussian(noise_sd) => noise_sd * random::normal(generator),
            Self::Bernoulli | Self::Poisson => generator.random(),
        }
    }

    #[inline(always)]
    fn reward(self, mean: f64, variate: f64) -> f64 {
        match self {
            Self::Gaussian(_) => mean + variate,
            Self::Bernoulli => f64::from(variate < mean),
            Self::Poisson => poisson(mean, variate),
        }
    }
}

fn poisson(mean: f64, variate: f64) -> f64 {
    rand_distr::Poisson::new(mean)
        .map_or(0.0, |counts| random::seeded(variate.to_bits()).sample(counts))
}

/// The true mean of each choice, and the features that policies see, if any.
#[derive(Clone, Debug, Default)]
pub struct ActionMeans {
    actions: Option<Arc<Catalogue>>,
    means: Vec<f64>,
    best: f64,
}

impl ActionMeans {
    /// Means that are the products of the actions with theta.
    pub fn linear(actions: Arc<Catalogue>, theta: &[f64]) -> Result<Self> {
        limits::length("theta", theta.len(), actions.rows().dim())?;
        limits::each("theta", theta, limits::magnitude)?;
        let mut set = Self::default();
        set.set_linear(&actions.rows(), &Padded::from_slice(theta));
        Ok(Self { actions: Some(actions), ..set })
    }

    /// The same actions, with each mean put through a family's link; and how that family pays.
    pub fn linked(mut self, family: Family) -> Result<(Self, RewardNoise)> {
        family.to_means(&mut self.means);
        self.best = highest(&self.means);
        if self.best > 1e12 {
            let got = format_args!("{:e}", self.best);
            return Err(Error::must_be("the highest mean count", "at most 1e12", got));
        }
        let is_logistic = family == Family::Logistic;
        Ok((self, if is_logistic { RewardNoise::Bernoulli } else { RewardNoise::Poisson }))
    }

    /// Chances of a reward of 1, with a row of `actions` for each if there are any.
    pub fn chances(means: &[f64], actions: Option<Arc<Catalogue>>) -> Result<Self> {
        limits::count("the length of means", means.len(), limits::MAX_ROWS)?;
        limits::each("means", means, limits::probability)?;
        let len = actions.as_ref().map_or(means.len(), |actions| actions.rows().len());
        limits::length("means", means.len(), len)?;
        Ok(Self { actions, means: means.to_vec(), best: highest(means) })
    }

    pub(super) fn set_linear(&mut self, rows: &Rows, theta: &Padded) {
        kernel::all_dots(Isa::active(), rows, theta, &mut self.means);
        self.best = highest(&self.means);
    }

    #[inline(always)]
    pub(super) fn outcome(
        &self,
        choice: usize,
        noise: RewardNoise,
        variate: f64,
    ) -> Result<Outcome> {
        let mean = self.means[check_choice(choice, self.means.len())?];
        Ok(Outcome { reward: noise.reward(mean, variate), regret: self.best - mean })
    }
}

fn highest(means: &[f64]) -> f64 {
    means.iter().copied().fold(f64::MIN, f64::max)
}

/// One set, or a random one of several in each run or each round.
#[derive(Clone, Debug)]
pub struct FixedSets {
    sets: Arc<[ActionMeans]>,
    chances: Option<WeightedIndex<f64>>,
    /// Whether the set is drawn in each round, and not once for a run.
    each_round: bool,
    noise: RewardNoise,
}

impl FixedSets {
    /// The same set in every round.
    pub fn single(set: ActionMeans, noise: RewardNoise) -> Self {
        Self { sets: Arc::new([set]), chances: None, each_round: false, noise }
    }

    /// Each round's set is drawn with these probabilities, or uniformly.
    pub fn each_round(
        sets: Vec<ActionMeans>,
        probabilities: Option<&[f64]>,
        noise: RewardNoise,
    ) -> Result<Self> {
        limits::count("the number of action_sets", sets.len(), limits::MAX_ARMS)?;
        Self::drawn(sets, "probabilities", probabilities, true, noise)
    }

    /// Each run's means are a row of the table, drawn from the prior or uniformly.
    pub fn each_run(table: &Rows, prior: Option<&[f64]>, noise: RewardNoise) -> Result<Self> {
        let actions = table.check_table_shape()?;
        let set = |means: &[f64]| ActionMeans {
            actions: None,
            means: means.to_vec(),
            best: highest(means),
        };
        let sets = table.to_vec()?.chunks(actions).map(set).collect();
        Self::drawn(sets, "prior", prior, false, noise)
    }

    fn drawn(
        sets: Vec<ActionMeans>,
        name: &'static str,
        chances: Option<&[f64]>,
        each_round: bool,
        noise: RewardNoise,
    ) -> Result<Self> {
        let uniform = vec![1.0 / sets.len() as f64; sets.len()];
        limits::distribution(name, chances.unwrap_or(&uniform), sets.len())?;
        let chances = WeightedIndex::new(chances.unwrap_or(&uniform)).expect("they sum to 1");
        Ok(Self { sets: sets.into(), chances: Some(chances), each_round, noise })
    }

    pub(super) fn run(&self, mut generator: Generator) -> Box<dyn Episode> {
        let chances = self.chances.as_ref().filter(|_| !self.each_round);
        let current = chances.map_or(0, |chances| generator.sample(chances));
        Box::new(Run { sets: self.clone(), current, variate: 0.0, generator })
    }
}

impl Environment for FixedSets {
    fn start(&self, seed: u64, _: &Cancel) -> Result<Box<dyn Episode>> {
        Ok(self.run(random::seeded(seed)))
    }

    fn choices(&self) -> Option<usize> {
        (!self.each_round).then(|| self.sets[0].means.len())
    }

    fn shape(&self) -> (usize, usize) {
        let dim = self.sets[0].actions.as_ref().map_or(0, |actions| actions.rows().dim());
        (self.sets.iter().map(|set| set.means.len()).max().unwrap_or(0), dim)
    }
}

struct Run {
    sets: FixedSets,
    current: usize,
    variate: f64,
    generator: Generator,
}

impl Episode for Run {
    #[inline(always)]
    fn advance(&mut self) -> Result<()> {
        if let (Some(chances), true) = (&self.sets.chances, self.sets.each_round) {
            self.current = self.generator.sample(chances);
        }
        self.variate = self.sets.noise.draw(&mut self.generator);
        Ok(())
    }

    #[inline(always)]
    fn offer(&self) -> Offer<'_> {
        match &self.sets.sets[self.current].actions {
            Some(actions) => Offer::Catalogue(actions),
            None => Offer::Indices,
        }
    }

    #[inline(always)]
    fn play(&self, choice: usize) -> Result<Outcome> {
        self.sets.sets[self.current].outcome(choice, self.sets.noise, self.variate)
    }
}
