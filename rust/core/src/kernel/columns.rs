//! Passes over long vectors that hold one value for each function, or each pair of functions.

use super::aligned::{Line, Padded};
use super::isa::Isa;
use super::pack::Pack;
use super::rows::set_bits;

/// Adds `scale·(column − centre)²` to the costs, or `scale·column` with no centre.
#[inline]
pub fn add_costs(
    isa: Isa,
    costs: &mut Padded,
    (column, centre, scale): (&Padded, Option<f64>, f64),
) {
    dispatch!(isa, |simd| {
        let scale = Pack::splat(simd, scale);
        for (cost, value) in costs.lines_mut().iter_mut().zip(column.lines()) {
            let mut term = Pack::load(simd, value);
            if let Some(centre) = centre {
                term = (term - Pack::splat(simd, centre)) * (term - Pack::splat(simd, centre));
            }
            *cost = term.mul_add(scale, Pack::load(simd, cost)).line();
        }
    });
    costs.clear_padding();
}

/// The lowest value.
#[inline]
pub fn lowest(isa: Isa, values: &Padded) -> f64 {
    let (whole, rest) =
        (&values.lines()[..values.len() / 32 * 4], &values[values.len() / 32 * 32..]);
    let least = dispatch!(isa, |simd| {
        let mut least = [Pack::splat(simd, f64::INFINITY); 4];
        for lines in whole.as_chunks::<4>().0 {
            for r in 0..4 {
                least[r] = least[r].min(Pack::load(simd, &lines[r]));
            }
        }
        -(Pack::zero(simd) - least[0].min(least[1]).min(least[2].min(least[3]))).highest()
    });
    rest.iter().copied().fold(least, f64::min)
}

/// The first position, from `from` on, whose value is at most `bar`.
#[inline]
pub fn first_within(isa: Isa, values: &Padded, from: usize, bar: f64) -> Option<usize> {
    let found = dispatch!(isa, |simd| {
        let mut wanted = 0xff << (from % 8);
        for (index, line) in values.lines().iter().enumerate().skip(from / 8) {
            let within = Pack::splat(simd, bar).not_below(Pack::load(simd, line)) & wanted;
            if within != 0 {
                return Some(8 * index + within.trailing_zeros() as usize);
            }
            wanted = 0xff;
        }
        None
    });
    found.filter(|&position| position < values.len())
}

/// Values in one block of [`block_masses`].
pub const MASS_BLOCK: usize = 64;

/// `exp(least − cost)`, or 0 where that is below what a sum with 1 in it could notice.
#[inline]
pub fn mass(least: f64, cost: f64) -> f64 {
    if cost - least < 50.0 { (least - cost).exp() } else { 0.0 }
}

/// The total [`mass`] in each block of 64 costs, up to rounding.
#[inline]
pub fn block_masses(isa: Isa, costs: &Padded, least: f64, out: &mut Vec<f64>) {
    out.resize(costs.len() / MASS_BLOCK, 0.0);
    dispatch!(isa, |simd| {
        let (least, deepest) = (Pack::splat(simd, least), Pack::splat(simd, -50.0));
        for (out, block) in out.iter_mut().zip(costs.lines().as_chunks::<{ MASS_BLOCK / 8 }>().0) {
            let (mut lowest, mut sum) = (Pack::splat(simd, f64::INFINITY), Pack::zero(simd));
            for line in block {
                lowest = lowest.min(Pack::load(simd, line));
            }
            if deepest.not_below(least - lowest) != 0xff {
                for line in block {
                    sum = sum + (least - Pack::load(simd, line)).max(deepest).exp();
                }
            }
            *out = sum.sum();
        }
    });
    out.push(costs[out.len() * MASS_BLOCK..].iter().map(|&cost| mass(least, cost)).sum());
}

/// A range `low..high` of thresholds at which a pair of functions can vouch for an action.
#[derive(Clone, Copy, Debug)]
pub struct Opening {
    /// The pair.
    pub pair: usize,
    /// The sum of its squared gaps at all other actions of the set, or more.
    pub low: f64,
    /// Its squared gap at that action, or less.
    pub high: f64,
}

/// A squared gap counts as this share of itself, so that rounding cannot open a range.
pub const STRICTLY: f64 = 1.0 - 1e-9;

/// Appends the non-empty openings, within `low..high`, of the first `pairs` pairs over a set of actions.
///
/// If one is the whole range, it stops there: the others can then add nothing.
#[inline]
pub fn openings(
    isa: Isa,
    (gaps, pairs): (&[Padded], usize),
    set: &[usize],
    (low, high): (f64, f64),
    out: &mut Vec<Opening>,
) {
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
                out.push(Opening { pair: 8 * index + lane, low: lows[lane], high: highs[lane] });
                if (lows[lane], highs[lane]) == (low, high) {
                    return;
                }
            }
        }
    })
}

/// The state of 8 pairs over the actions included so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tallies {
    /// Which 8 pairs.
    index: usize,
    largest: Line,
    rest: Line,
}

impl Tallies {
    /// With no action included.
    pub fn empty(index: usize) -> Self {
        Self { index, ..Self::default() }
    }
}

/// What the actions still to be decided offer a pair, if `k` more must be included.
#[derive(Clone, Copy)]
pub struct Outlook<'a> {
    /// The sum of its `k` smallest gaps among them.
    pub cheapest: &'a Padded,
    /// The sum of its `k − 1` smallest, and its largest. `None` if `k` is 0.
    pub with_largest: Option<(&'a Padded, &'a Padded)>,
}

/// Includes an action's `gaps`, if any, and keeps the tallies in which some pair could still vouch
/// for the last action of a full set, at a threshold of `floor` or more.
#[inline]
pub fn survivors(
    isa: Isa,
    tallies: &[Tallies],
    gaps: Option<&Padded>,
    (outlook, floor): (Outlook, f64),
    out: &mut Vec<Tallies>,
) {
    out.clear();
    dispatch!(isa, |simd| {
        let (floor, strictly) = (Pack::splat(simd, floor), Pack::splat(simd, STRICTLY));
        for &Tallies { index, largest, rest } in tallies {
            let (mut largest, mut rest) = (Pack::load(simd, &largest), Pack::load(simd, &rest));
            if let Some(gaps) = gaps {
                let gap = Pack::load(simd, &gaps.lines()[index]);
                (largest, rest) = (largest.max(gap), rest + largest.min(gap));
            }
            let least = rest + Pack::load(simd, &outlook.cheapest.lines()[index]);
            let mut dead = least.max(floor).not_below(largest * strictly);
            if let Some((cheapest, top)) = outlook.with_largest {
                let least = rest + largest + Pack::load(simd, &cheapest.lines()[index]);
                dead &=
                    least.max(floor).not_below(Pack::load(simd, &top.lines()[index]) * strictly);
            }
            if dead != 0xff {
                out.push(Tallies { index, largest: largest.line(), rest: rest.line() });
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
            let [start, column] = [1, 2].map(|seed| Padded::from_slice(&normals(seed, len)));
            let (mut costs, mut masses) = (start.clone(), Vec::new());
            add_costs(isa, &mut costs, (&column, Some(0.5), 30.0));
            assert!((0..len).all(|at| {
                (costs[at] - start[at] - 30.0 * (column[at] - 0.5).powi(2)).abs() < 1e-12
            }));
            let least = lowest(isa, &costs);
            assert_eq!(least, costs.iter().copied().fold(f64::INFINITY, f64::min));
            for from in 0..=len {
                assert_eq!(
                    first_within(isa, &costs, from, 2.0),
                    (from..len).find(|&at| costs[at] <= 2.0),
                    "{isa:?}, from {from} of {len}"
                );
            }
            block_masses(isa, &costs, least, &mut masses);
            for (block, total) in costs.chunks(MASS_BLOCK).zip(masses) {
                assert!(
                    (total - block.iter().map(|cost| (least - cost).exp()).sum::<f64>()).abs()
                        < 1e-14
                );
            }

            let gaps = [3, 4, 5].map(|seed| {
                Padded::from_slice(&normals(seed, len).iter().map(|x| x * x).collect::<Vec<_>>())
            });
            let mut found = Vec::new();
            openings(isa, (&gaps, len), &[0, 1, 2], (0.0, 1e9), &mut found);
            let is_open = |&pair: &usize| {
                gaps.iter().any(|own| 2.0 * own[pair] > gaps.iter().map(|gap| gap[pair]).sum())
            };
            assert!(found.iter().map(|opening| opening.pair).eq((0..len).filter(is_open)));
        }
    }
}
