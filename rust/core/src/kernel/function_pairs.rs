//! Passes over vectors that hold one value for each pair of functions, for the eluder dimension.

use std::ops::Range;

use super::simd::{CacheLine, Isa, Pack, Padded, set_bits};

/// A range `low..high` of thresholds at which a pair of functions shows an action to be independent.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    /// The pair.
    pub pair: usize,
    /// The sum of its squared gaps at all other actions of the set, or more.
    pub low: f64,
    /// Its squared gap at that action, or less.
    pub high: f64,
}

/// A squared gap counts as this share of itself, so that rounding cannot open a range.
pub const STRICTLY: f64 = 1.0 - 1e-9;

/// Appends the non-empty intervals, `within` a range, of the first `pairs` pairs over a set of actions.
///
/// If one is the whole range, it stops there: the others can then add nothing.
#[inline]
pub fn intervals(
    isa: Isa,
    gaps: &[Padded],
    pairs: usize,
    set: &[usize],
    within: Range<f64>,
    out: &mut Vec<Interval>,
) {
    let Range { start: low, end: high } = within;
    dispatch!(isa, |simd| {
        for index in 0..pairs.div_ceil(8) {
            // The largest is kept apart from the rest, as subtracting it later would cancel.
            let (mut largest, mut rest) = (Pack::zero(simd), Pack::zero(simd));
            for &action in set {
                let gap = Pack::load(simd, &gaps[action].lines()[index]);
                (largest, rest) = (largest.max(gap), rest + largest.min(gap));
            }
            let lows = rest.max(Pack::splat(simd, low));
            let highs = (largest * Pack::splat(simd, STRICTLY)).min(Pack::splat(simd, high));
            let (open, lows, highs) = (lows.not_below(highs) ^ 0xff, lows.line().0, highs.line().0);
            for lane in set_bits(open.into()) {
                out.push(Interval { pair: 8 * index + lane, low: lows[lane], high: highs[lane] });
                if (lows[lane], highs[lane]) == (low, high) {
                    return;
                }
            }
        }
    })
}

/// The state of 8 pairs over the actions included so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct PartialSums {
    /// Which 8 pairs.
    index: usize,
    largest: CacheLine,
    rest: CacheLine,
}

impl PartialSums {
    /// With no action included.
    pub fn empty(index: usize) -> Self {
        Self { index, ..Self::default() }
    }
}

/// What the actions still to be decided offer a pair, if `k` more must be included.
#[derive(Clone, Copy)]
pub struct Completion<'a> {
    /// The sum of its `k` smallest gaps among them.
    pub cheapest: &'a Padded,
    /// The sum of its `k − 1` smallest, and its largest. `None` if `k` is 0.
    pub with_largest: Option<(&'a Padded, &'a Padded)>,
}

/// Includes an action's `gaps`, if any, and keeps the sums in which some pair could still show
/// the last action of a full set to be independent, at a threshold of `threshold` or more.
#[inline]
pub fn survivors(
    isa: Isa,
    sums: &[PartialSums],
    gaps: Option<&Padded>,
    completion: Completion,
    threshold: f64,
    out: &mut Vec<PartialSums>,
) {
    out.clear();
    dispatch!(isa, |simd| {
        let (threshold, strictly) = (Pack::splat(simd, threshold), Pack::splat(simd, STRICTLY));
        for &PartialSums { index, largest, rest } in sums {
            let (mut largest, mut rest) = (Pack::load(simd, &largest), Pack::load(simd, &rest));
            if let Some(gaps) = gaps {
                let gap = Pack::load(simd, &gaps.lines()[index]);
                (largest, rest) = (largest.max(gap), rest + largest.min(gap));
            }
            let least = rest + Pack::load(simd, &completion.cheapest.lines()[index]);
            let mut dead = least.max(threshold).not_below(largest * strictly);
            if let Some((cheapest, top)) = completion.with_largest {
                let least = rest + largest + Pack::load(simd, &cheapest.lines()[index]);
                dead &= least
                    .max(threshold)
                    .not_below(Pack::load(simd, &top.lines()[index]) * strictly);
            }
            if dead != 0xff {
                out.push(PartialSums { index, largest: largest.line(), rest: rest.line() });
            }
        }
    })
}

/// Lists each mask's part within `within`, if it has one, and counts those parts by their size.
#[inline]
pub fn restrict(isa: Isa, masks: &[u64], within: u64, sizes: &mut [u32; 65], out: &mut Vec<u64>) {
    out.resize(masks.len(), 0);
    // Dispatched for the processor's population count.
    let len = dispatch!(isa, |_simd| {
        let mut len = 0;
        for &mask in masks {
            out[len] = mask & within;
            sizes[(mask & within).count_ones() as usize] += 1;
            len += usize::from(mask & within != 0);
        }
        len
    });
    out.truncate(len);
}

/// Lists the masks with at most `most` bits, smallest first.
#[inline]
pub fn smallest(isa: Isa, masks: &[u64], most: usize, out: &mut Vec<u64>) {
    out.clear();
    dispatch!(isa, |_simd| {
        for &mask in masks {
            if mask.count_ones() as usize <= most {
                out.push(mask);
            }
        }
    });
    out.sort_by_key(|mask| mask.count_ones());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::normals;

    #[test]
    fn every_instruction_set_matches_a_plain_loop() {
        for (isa, len) in
            Isa::available().into_iter().flat_map(|isa| [1, 9, 64, 203].map(|len| (isa, len)))
        {
            let gaps = [3, 4, 5].map(|seed| {
                Padded::from_slice(&normals(seed, len).iter().map(|x| x * x).collect::<Vec<_>>())
            });
            let mut found = Vec::new();
            intervals(isa, &gaps, len, &[0, 1, 2], 0.0..1e9, &mut found);
            let is_open = |&pair: &usize| {
                gaps.iter().any(|own| 2.0 * own[pair] > gaps.iter().map(|gap| gap[pair]).sum())
            };
            assert!(found.iter().map(|interval| interval.pair).eq((0..len).filter(is_open)));
        }
    }
}
