//! The squared gaps of the pairs of functions that can vouch for anything.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::clock::Clock;
use crate::Result;
use crate::kernel::{Padded, Rows, STRICTLY};

/// The most gaps that are held: 128 MiB, twice over while they are arranged.
const MOST_GAPS: usize = 1 << 24;
const MOST_PAIRS: usize = 1 << 20;

/// Distinct pairs, those that can follow the most actions first.
pub(super) struct Pairs {
    /// The table's column for each action that some pair tells apart, largest total gap first.
    pub(super) columns: Vec<usize>,
    /// For each action, each pair's squared gap in multiples of `unit²`.
    pub(super) gaps: Vec<Padded>,
    pub(super) functions: Vec<[usize; 2]>,
    /// The most actions that can come before one that each pair vouches for.
    depths: Vec<usize>,
    pub(super) unit: f64,
    /// `eps²`, in the same units.
    pub(super) floor: f64,
    /// Whether these are all the pairs. If not, they serve only for a lower bound.
    pub(super) complete: bool,
    /// Whether every gap is 0 or one other value.
    two_valued: bool,
    rows: usize,
}

/// The longest sequence in which each step has a pair of its own, given how many pairs can follow
/// at most 0, 1, 2, ... actions.
#[inline]
pub(super) fn deadline_bound(pairs_by_depth: impl Iterator<Item = usize>) -> usize {
    pairs_by_depth.enumerate().fold(0, |length, (depth, pairs)| (length + pairs).min(depth + 1))
}

impl Pairs {
    pub(super) fn new(table: &Rows, eps: f64, clock: &Clock) -> Result<Self> {
        let (mut x, rows) = (vec![0.0; table.dim()], table.len());
        let mut ranges = vec![(f64::MAX, f64::MIN); table.dim()];
        for row in 0..rows {
            table.copy(row, &mut x);
            ranges
                .iter_mut()
                .zip(&x)
                .for_each(|(range, &x)| *range = (range.0.min(x), range.1.max(x)));
        }
        // A power of two, so that scaling by it is exact.
        let unit = ranges
            .iter()
            .map(|range| range.1 - range.0)
            .fold(1e-300, f64::max)
            .log2()
            .ceil()
            .exp2();
        let (floor, square) = ((eps / unit).powi(2), |gap: f64| (gap / unit).powi(2));
        let columns: Vec<_> = (0..table.dim())
            .filter(|&a| square(ranges[a].1 - ranges[a].0) * STRICTLY > floor)
            .collect();

        let (width, mut values, mut found) = (columns.len(), Vec::new(), Vec::new());
        let (mut seen, mut sorted, mut complete) = (HashMap::<u64, usize>::new(), Vec::new(), true);
        // Neighbours go first, so that a table with too many pairs still has all its functions used.
        let all = (1..rows).flat_map(|step| (0..rows - step).map(move |f| [f, f + step]));
        for (count, [f, g]) in all.enumerate().take_while(|_| width > 0) {
            let is_late = count % (1 + 4096 / width) == 0
                && count > 0
                && clock.allow(clock.check())?.is_none();
            if is_late || values.len() >= MOST_GAPS || found.len() >= MOST_PAIRS {
                complete = false;
                break;
            }
            let start = values.len();
            values.extend(columns.iter().map(|&a| square(table.get(f, a) - table.get(g, a))));
            let (earlier, own) = values.split_at(start);
            let hash = BuildHasherDefault::<DefaultHasher>::default()
                .hash_one(bytemuck::cast_slice::<_, u64>(own));
            let is_new = seen.get(&hash).is_none_or(|&at| earlier[at..at + width] != *own);
            if let Some(depth) = is_new.then(|| depth(own, floor, &mut sorted)).flatten() {
                seen.insert(hash, start);
                found.push((depth, start, [f, g]));
            } else {
                values.truncate(start);
            }
        }

        found.sort_by_key(|&(depth, ..)| std::cmp::Reverse(depth));
        let mut gaps = vec![Padded::zeros(found.len()); width];
        for (pair, &(_, start, _)) in found.iter().enumerate() {
            gaps.iter_mut().zip(&values[start..]).for_each(|(gaps, &gap)| gaps[pair] = gap);
        }
        let mut actions: Vec<_> = columns
            .into_iter()
            .zip(gaps)
            .map(|(a, gaps)| (gaps.iter().sum::<f64>(), a, gaps))
            .collect();
        actions.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (columns, gaps) = actions.into_iter().map(|(_, column, gaps)| (column, gaps)).unzip();
        let (depths, functions) = found.into_iter().map(|(depth, _, pair)| (depth, pair)).unzip();
        let other = values.iter().find(|&&gap| gap > 0.0);
        let two_valued = values.iter().all(|gap| *gap == 0.0 || Some(gap) == other);
        Ok(Self { columns, gaps, functions, depths, unit, floor, complete, two_valued, rows })
    }

    /// How many pairs could vouch for the last of `size` actions. They come first.
    pub(super) fn reaching(&self, size: usize) -> usize {
        self.depths.partition_point(|&depth| depth + 1 >= size)
    }

    /// A bound that needs no search.
    pub(super) fn upper_bound(&self) -> usize {
        if !self.complete {
            return self.columns.len().min(self.rows.saturating_mul(self.rows - 1) / 2);
        }
        let by_depth = (0..self.columns.len())
            .map(|depth| self.reaching(depth + 1) - self.reaching(depth + 2));
        // With two values, each step splits a class of functions that had agreed so far.
        deadline_bound(by_depth).min(if self.two_valued { self.rows - 1 } else { usize::MAX })
    }

    /// The actions at which each pair differs, if that is all there is to know and they fit in 64 bits.
    pub(super) fn masks(&self) -> Option<Vec<u64>> {
        let mask = |pair| {
            self.gaps.iter().zip(0..).map(|(gaps, a)| u64::from(gaps[pair] > 0.0) << a).sum()
        };
        (self.complete && self.two_valued && self.gaps.len() <= 64)
            .then(|| (0..self.depths.len()).map(mask).collect())
    }
}

/// How many of a pair's smallest gaps fit under its largest, or `None` if that is not above `floor`.
fn depth(gaps: &[f64], floor: f64, sorted: &mut Vec<f64>) -> Option<usize> {
    gaps.clone_into(sorted);
    sorted.sort_unstable_by(f64::total_cmp);
    let (largest, others) =
        sorted.split_last().filter(|(largest, _)| **largest * STRICTLY > floor)?;
    let sums = others.iter().scan(0.0, |sum, gap| {
        *sum += gap;
        Some(*sum)
    });
    Some(sums.take_while(|&sum| sum < largest * STRICTLY).count())
}
