//! Breaking exact ties at random.

use rand::RngExt;

use super::top_k::TopK;
use crate::{Result, random};

/// Something that can find its best candidates, however many are asked for.
pub trait Ranked {
    /// The best `k`, with exact ties going to the lowest index.
    fn best(&mut self, k: usize) -> Result<&mut TopK>;
}

/// Fills `out` with the best of `count` candidates, best first, and tied ones in a random order.
#[inline]
pub fn write_with_random_ties(
    candidates: &mut impl Ranked,
    count: usize,
    seed: u64,
    out: &mut [i64],
) -> Result<()> {
    if let [best] = out
        && let Some(sole) = candidates.best(1)?.sole_best()
    {
        *best = sole as i64;
        return Ok(());
    }
    let (k, mut wanted) = (out.len(), (out.len() + 1).min(count));
    loop {
        let found = candidates.best(wanted)?.sorted();
        // All who tie with the last place must be known, so the list must reach a lower score.
        if found.len() == wanted && wanted < count && found[wanted - 1].0 == found[k - 1].0 {
            wanted = (8 * wanted).min(count);
            continue;
        }
        let (mut generator, mut found) = (None, std::borrow::Cow::Borrowed(found));
        let mut end = 0;
        for place in 0..k.min(found.len()) {
            if place == end {
                end += found[place..].partition_point(|entry| entry.0 == found[place].0).max(1);
            }
            if end > place + 1 {
                let generator = generator.get_or_insert_with(|| random::seeded(seed));
                found.to_mut().swap(place, generator.random_range(place..end));
            }
            out[place] = found[place].1.into();
        }
        return Ok(());
    }
}
