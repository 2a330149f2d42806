//! The Vapnik–Chervonenkis dimension of a table of two values.

use super::eluder::checked_table;
use crate::kernel::Rows;
use crate::{Cancel, Error, Result};

/// The most columns on which the rows show every pattern. It takes exponential time at worst.
pub fn vc_dimension(table: &Rows, cancel: &Cancel) -> Result<usize> {
    let copy = checked_table(table, cancel)?;
    let table = &copy.rows("table");
    let (one, mut other, words) = (table.get(0, 0), None, table.len().div_ceil(64));
    let mut columns = vec![vec![0_u64; words]; table.dim()];
    for row in 0..table.len() {
        for (column, bits) in columns.iter_mut().enumerate() {
            let value = table.get(row, column);
            if value != one && value != *other.get_or_insert(value) {
                let place = format_args!("table[{row}, {column}]");
                let requirement = format!("one of two values, {one} or {}", other.unwrap_or(one));
                return Err(Error::must_be(place, requirement, value));
            }
            bits[row / 64] |= u64::from(value == one) << (row % 64);
        }
    }
    columns.sort_unstable();
    columns.dedup();
    let mut everything = vec![u64::MAX; words];
    everything[words - 1] >>= 64 * words - table.len();
    let mut best = 0;
    grow(&everything, &columns.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut best, cancel)?;
    Ok(best)
}

/// Extends a shattered set, given as the rows in each of its patterns, by the later columns.
fn grow(cells: &[u64], columns: &[&[u64]], best: &mut usize, cancel: &Cancel) -> Result<()> {
    let Some(words) = columns.first().map(|column| column.len()) else { return Ok(()) };
    cancel.check()?;
    let size = (cells.len() / words).ilog2() as usize;
    // To beat the best, each half of each cell needs rows enough for the columns still to come.
    let splits = |column: &[u64], best: usize| {
        cells.chunks(words).all(|cell| {
            let count = |flip: u64| {
                cell.iter().zip(column).map(|(a, b)| (a & (b ^ flip)).count_ones()).sum::<u32>()
            };
            count(0).min(count(u64::MAX)) >= 1 << best.saturating_sub(size)
        })
    };
    let usable: Vec<_> = columns.iter().copied().filter(|column| splits(column, *best)).collect();
    for (at, column) in usable.iter().enumerate() {
        if size + usable.len() - at > *best && splits(column, *best) {
            *best = (*best).max(size + 1);
            let half = |flip: u64| {
                cells.iter().zip(column.iter().cycle()).map(move |(a, b)| a & (b ^ flip))
            };
            let halves: Vec<_> = half(0).chain(half(u64::MAX)).collect();
            grow(&halves, &usable[at + 1..], best, cancel)?;
        }
    }
    Ok(())
}
