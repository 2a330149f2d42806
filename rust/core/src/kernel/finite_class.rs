//! Passes over long vectors that hold one value for each function of a finite class.

use super::simd::{Isa, Pack, Padded};

/// Adds `scale·(column − centre)²` to the costs, or `scale·column` with no centre.
#[inline]
pub fn add_costs(isa: Isa, costs: &mut Padded, column: &Padded, centre: Option<f64>, scale: f64) {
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
    let whole = &values.lines()[..values.len() / 32 * 4];
    let rest = &values[values.len() / 32 * 32..];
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
            add_costs(isa, &mut costs, &column, Some(0.5), 30.0);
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
        }
    }
}
