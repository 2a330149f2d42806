//! Environments whose mean rewards are known in advance, in one or more menus.

use std::sync::Arc;

use rand::RngExt;
use rand::distr::weighted::WeightedIndex;

use super::{Environment, Episode, Observation, Outcome, check_choice};
use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::kernel::{self, Isa, Padded, Rows};
use crate::limits;
use crate::model::Family;
use crate::random::{self, Generator};
use crate::search::{Actions, Catalogue};

/// How a reward scatters around its mean.
#[derive(Clone, Copy, Debug)]
pub enum Payoff {
    /// With this standard deviation.
    Gaussian(f64),
    /// 1 or 0.
    Bernoulli,
    /// A count.
    Poisson,
}

impl Payoff {
    /// Gaussian noise, checked.
    pub fn gaussian(noise_sd: f64) -> Result<Self> {
        limits::non_negative("noise_sd", noise_sd).map(Self::Gaussian)
    }

    /// A round's luck, which is the same whatever is played.
    #[inline(always)]
    pub(super) fn draw(self, generator: &mut Generator) -> f64 {
        match self {
            Self::Gaussian(noise_sd) => noise_sd * random::normal(generator),
            Self::Bernoulli | Self::Poisson => generator.random(),
        }
    }

    #[inline(always)]
    fn reward(self, mean: f64, luck: f64) -> f64 {
        match self {
            Self::Gaussian(_) => mean + luck,
            Self::Bernoulli => f64::from(luck < mean),
            Self::Poisson => poisson(mean, luck),
        }
    }
}

fn poisson(mean: f64, luck: f64) -> f64 {
    rand_distr::Poisson::new(mean)
        .map_or(0.0, |counts| random::seeded(luck.to_bits()).sample(counts))
}

/// The true mean of each choice, and the features that policies see, if any.
#[derive(Clone, Debug, Default)]
pub struct Menu {
    actions: Option<Arc<Catalogue>>,
    means: Vec<f64>,
    best: f64,
}

impl Menu {
    /// Means that are the products of the actions with theta.
    pub fn linear(actions: Arc<Catalogue>, theta: &[f64]) -> Result<Self> {
        limits::length("theta", theta.len(), actions.rows().dim())?;
        limits::each("theta", theta, limits::magnitude)?;
        let mut menu = Self::default();
        menu.set_linear(&actions.rows(), &Padded::from_slice(theta));
        Ok(Self { actions: Some(actions), ..menu })
    }

    /// The same actions, with each mean put through a family's link; and how that family pays.
    pub fn linked(mut self, family: Family) -> Result<(Self, Payoff)> {
        family.to_means(&mut self.means);
        self.best = highest(&self.means);
        if self.best > 1e12 {
            return Err(Error::must_be(
                "the highest mean count",
                "at most 1e12",
                format_args!("{:e}", self.best),
            ));
        }
        Ok((self, if family == Family::Logistic { Payoff::Bernoulli } else { Payoff::Poisson }))
    }

    /// Chances of a reward of 1, with a row of `actions` for each if there are any.
    pub fn chances(means: &[f64], actions: Option<Arc<Catalogue>>) -> Result<Self> {
        limits::count("the length of means", means.len(), limits::MAX_ROWS)?;
        limits::each("means", means, limits::probability)?;
        limits::length(
            "means",
            means.len(),
            actions.as_ref().map_or(means.len(), |actions| actions.rows().len()),
        )?;
        Ok(Self { actions, means: means.to_vec(), best: highest(means) })
    }

    pub(super) fn set_linear(&mut self, rows: &Rows, theta: &Padded) {
        kernel::all_dots(Isa::active(), rows, theta, &mut self.means);
        self.best = highest(&self.means);
    }

    #[inline(always)]
    pub(super) fn outcome(&self, choice: usize, payoff: Payoff, luck: f64) -> Result<Outcome> {
        let mean = self.means[check_choice(choice, self.means.len())?];
        Ok(Outcome { reward: payoff.reward(mean, luck), regret: self.best - mean })
    }
}

fn highest(means: &[f64]) -> f64 {
    means.iter().copied().fold(f64::MIN, f64::max)
}

/// One menu, or a random one of several in each run or each round.
#[derive(Clone, Debug)]
pub struct Menus {
    menus: Arc<[Menu]>,
    chances: Option<WeightedIndex<f64>>,
    /// Whether the menu is drawn in each round, and not once for a run.
    each_round: bool,
    payoff: Payoff,
}

impl Menus {
    /// The same menu in every round.
    pub fn single(menu: Menu, payoff: Payoff) -> Self {
        Self { menus: Arc::new([menu]), chances: None, each_round: false, payoff }
    }

    /// Each round's menu is drawn with these probabilities, or uniformly.
    pub fn each_round(
        menus: Vec<Menu>,
        probabilities: Option<&[f64]>,
        payoff: Payoff,
    ) -> Result<Self> {
        limits::count("the number of action_sets", menus.len(), limits::MAX_ARMS)?;
        Self::drawn(menus, ("probabilities", probabilities), true, payoff)
    }

    /// Each run's means are a row of the table, drawn from the prior or uniformly.
    pub fn each_run(table: &Rows, prior: Option<&[f64]>, payoff: Payoff) -> Result<Self> {
        let actions = table.check_table_shape()?;
        let menu =
            |means: &[f64]| Menu { actions: None, means: means.to_vec(), best: highest(means) };
        Self::drawn(
            table.to_vec()?.chunks(actions).map(menu).collect(),
            ("prior", prior),
            false,
            payoff,
        )
    }

    fn drawn(
        menus: Vec<Menu>,
        (name, chances): (&'static str, Option<&[f64]>),
        each_round: bool,
        payoff: Payoff,
    ) -> Result<Self> {
        let uniform = vec![1.0 / menus.len() as f64; menus.len()];
        limits::distribution(name, chances.unwrap_or(&uniform), menus.len())?;
        let chances = WeightedIndex::new(chances.unwrap_or(&uniform)).expect("they sum to 1");
        Ok(Self { menus: menus.into(), chances: Some(chances), each_round, payoff })
    }

    pub(super) fn run(&self, mut generator: Generator) -> Box<dyn Episode> {
        let chances = self.chances.as_ref().filter(|_| !self.each_round);
        let current = chances.map_or(0, |chances| generator.sample(chances));
        Box::new(Run { menus: self.clone(), current, luck: 0.0, generator })
    }
}

impl Environment for Menus {
    fn start(&self, seed: u64, _: &Cancel) -> Result<Box<dyn Episode>> {
        Ok(self.run(random::seeded(seed)))
    }

    fn choices(&self) -> Option<usize> {
        (!self.each_round).then(|| self.menus[0].means.len())
    }

    fn shape(&self) -> (usize, usize) {
        let dim = self.menus[0].actions.as_ref().map_or(0, |actions| actions.rows().dim());
        (self.menus.iter().map(|menu| menu.means.len()).max().unwrap_or(0), dim)
    }
}

struct Run {
    menus: Menus,
    current: usize,
    luck: f64,
    generator: Generator,
}

impl Episode for Run {
    #[inline(always)]
    fn advance(&mut self) -> Result<()> {
        if let (Some(chances), true) = (&self.menus.chances, self.menus.each_round) {
            self.current = self.generator.sample(chances);
        }
        self.luck = self.menus.payoff.draw(&mut self.generator);
        Ok(())
    }

    #[inline(always)]
    fn observation(&self) -> Observation<'_> {
        match &self.menus.menus[self.current].actions {
            Some(actions) => Observation::Actions(Actions::Prepared(actions)),
            None => Observation::Nothing,
        }
    }

    #[inline(always)]
    fn play(&self, choice: usize) -> Result<Outcome> {
        self.menus.menus[self.current].outcome(choice, self.menus.payoff, self.luck)
    }
}
