//! The random generator, named so that a seed means the same in every release.

use rand::{Rng, SeedableRng};
use rand_distr::{Distribution, StandardNormal};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

/// The generator behind every random choice.
pub type Generator = Xoshiro256PlusPlus;

/// A generator that depends on `seed` alone.
pub fn seeded(seed: u64) -> Generator {
    Generator::seed_from_u64(seed)
}

/// A seed from the operating system.
pub fn fresh_seed() -> u64 {
    getrandom::u64().expect("the operating system has a source of randomness")
}

/// The seed of the `index`-th independent stream under `seed`.
pub fn branch(seed: u64, index: u64) -> u64 {
    let scramble = |word| SplitMix64::seed_from_u64(word).next_u64();
    scramble(scramble(seed) ^ index)
}

/// One standard normal draw.
#[inline(always)]
pub fn normal(generator: &mut Generator) -> f64 {
    StandardNormal.sample(generator)
}

/// Fills `out` with standard normal draws.
#[inline]
pub fn fill_normal(generator: &mut Generator, out: &mut [f64]) {
    out.iter_mut().for_each(|value| *value = normal(generator));
}
