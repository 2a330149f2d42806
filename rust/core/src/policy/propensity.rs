//! The chance with which a decision plays each candidate: its propensity.
//!
//! A rule that samples makes some number of draws, and one of the winners is played at random.
//! A candidate's share of the wins is then exactly its chance, given the draws, and is never 0 for
//! the one that is played.

use rand::RngExt;

use crate::search::Available;
use crate::{Generator, Result, limits};

/// How a logged decision is made.
#[derive(Clone, Copy, Debug)]
pub struct PropensityOptions {
    explore: f64,
    samples: usize,
}

impl PropensityOptions {
    /// Plays uniformly with the chance `explore`, and has a sampling rule make `samples` draws.
    pub fn new(explore: f64, samples: usize) -> Result<Self> {
        let explore = limits::probability("explore", explore)?;
        Ok(Self { explore, samples: limits::count("samples", samples, limits::MAX_SAMPLES)? })
    }

    /// How many draws a sampling rule makes.
    pub fn samples(&self) -> usize {
        self.samples
    }
}

/// What was played, and its chance.
#[derive(Clone, Copy, Debug)]
pub struct Decision {
    /// The row or the arm.
    pub choice: usize,
    /// Above 0.
    pub probability: f64,
    /// Whether it was played by the uniform part, and not by the rule.
    pub(super) is_uniform: bool,
}

/// A uniform part, and shares for a few candidates on top. A candidate may have several.
#[derive(Debug)]
pub struct Propensities {
    samples: usize,
    /// The number of candidates.
    len: usize,
    /// What is left for the rule, once exploration has had its part.
    rest: f64,
    uniform: f64,
    shares: Vec<(u32, f64)>,
}

impl Propensities {
    pub(super) fn new(options: PropensityOptions, len: usize) -> Self {
        let PropensityOptions { explore, samples } = options;
        Self { samples, len, rest: 1.0 - explore, uniform: explore, shares: Vec::new() }
    }

    /// Notes that the rule plays uniformly with this chance.
    pub fn add_uniform(&mut self, chance: f64) {
        self.uniform += self.rest * chance;
    }

    /// Notes that the rule plays this candidate with this chance.
    pub fn add(&mut self, candidate: usize, chance: f64) {
        if self.rest * chance > 0.0 {
            self.shares.push((candidate as u32, self.rest * chance));
        }
    }

    /// Notes that with this chance the rule plays one of the winners that `draw` shows.
    pub fn add_wins(
        &mut self,
        chance: f64,
        draw: impl FnOnce(usize, &mut dyn FnMut(usize)) -> Result<()>,
    ) -> Result<()> {
        let (mut wins, samples) = (vec![0_u32; self.len], self.samples);
        draw(samples, &mut |winner| wins[winner] += 1)?;
        for (candidate, &wins) in wins.iter().enumerate().filter(|(_, wins)| **wins > 0) {
            self.add(candidate, chance * (f64::from(wins) / samples as f64));
        }
        Ok(())
    }

    /// Plays one of the candidates.
    pub(super) fn play(&self, available: &Available, generator: &mut Generator) -> Decision {
        let mut left = generator.random::<f64>() - self.uniform;
        let is_uniform = left < 0.0 || self.shares.is_empty();
        let choice = if is_uniform {
            available.random(self.len, generator)
        } else {
            self.shares[locate(self.shares.iter().map(|share| share.1), &mut left)].0 as usize
        };
        let own = self.shares.iter().filter(|share| share.0 as usize == choice);
        let probability =
            own.fold(self.uniform / available.count(self.len) as f64, |sum, share| sum + share.1);
        Decision { choice, probability: probability.min(1.0), is_uniform }
    }

    /// Writes each candidate's chance over zeros.
    pub(super) fn write(&self, available: &Available, out: &mut [f64]) {
        if self.uniform > 0.0 {
            let each = self.uniform / available.count(out.len()) as f64;
            out.iter_mut()
                .enumerate()
                .filter(|(at, _)| available.contains(*at))
                .for_each(|(_, out)| *out = each);
        }
        for &(candidate, share) in &self.shares {
            out[candidate as usize] = (out[candidate as usize] + share).min(1.0);
        }
    }
}

/// The position at which these masses add up past `left`, which is then what remains within it.
pub(super) fn locate(masses: impl Iterator<Item = f64>, left: &mut f64) -> usize {
    let mut last = 0;
    for (position, mass) in masses.enumerate().filter(|(_, mass)| *mass > 0.0) {
        last = position;
        if *left < mass {
            break;
        }
        *left -= mass;
    }
    last
}
