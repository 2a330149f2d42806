//! What a file of format version 1 does not say: whether every kind of policy had a seed.

use crate::random::Generator;

/// The operating system gives a seed below this once in 65,536 times.
const SMALL_SEEDS: u64 = 1 << 48;
/// Looking further back would slow a load by over about 50 ms.
const MOST_DRAWS: usize = 1 << 24;
/// The step of SplitMix64, which expands a seed into a generator's state.
const GOLDEN_GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;

/// Whether the generator began from a seed that a person chose, if its beginning is in reach.
pub(super) fn had_small_seed(generator: &Generator) -> Option<bool> {
    let bytes = generator.state();
    let state = std::array::from_fn(|at| u64::from_le_bytes(bytes.as_chunks().0[at]));
    let states = std::iter::successors(Some(state), |&state| Some(previous(state)));
    let is_first = |state: &[u64; 4]| unmix(state[1]).wrapping_sub(unmix(state[0])) == GOLDEN_GAMMA;
    let first = states.take(MOST_DRAWS).find(is_first)?;
    Some(unmix(first[0]).wrapping_sub(GOLDEN_GAMMA) < SMALL_SEEDS)
}

/// The state of xoshiro256++ one draw earlier.
fn previous([a, b, c, d]: [u64; 4]) -> [u64; 4] {
    let d = d.rotate_right(45);
    let first = a ^ d;
    let second = (b ^ c) ^ (b ^ c) << 17;
    let second = second ^ second << 34;
    [first, second, b ^ second ^ first, d ^ second]
}

/// The counter of SplitMix64 that gave this output.
fn unmix(z: u64) -> u64 {
    let z = (z ^ z >> 31 ^ z >> 62).wrapping_mul(0x3196_42b2_d24d_8ec3);
    let z = (z ^ z >> 27 ^ z >> 54).wrapping_mul(0x96de_1b17_3f11_9089);
    z ^ z >> 30 ^ z >> 60
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random;

    #[test]
    fn the_seed_is_found_after_any_number_of_draws() {
        for seed in [0, 42, SMALL_SEEDS - 1, SMALL_SEEDS, u64::MAX] {
            for draws in [0, 1, 100_000] {
                let mut generator = random::seeded(seed);
                random::fill_normal(&mut generator, &mut vec![0.0; draws]);
                assert_eq!(had_small_seed(&generator), Some(seed < SMALL_SEEDS));
            }
        }
    }
}
