//! The best row under each of many thetas at once, with one theta in each lane.

use crate::kernel::simd::{CacheLine, Isa, Lanes, Pack, set_bits};

const PACKS: usize = 4;

/// Up to 32 thetas, and the row that leads under each.
#[derive(Clone, Debug)]
pub struct MultiArgmax {
    thetas: Vec<[CacheLine; PACKS]>,
    best: [CacheLine; PACKS],
    winners: [u32; Self::SIZE],
    len: usize,
}

impl MultiArgmax {
    /// The most thetas.
    pub const SIZE: usize = 8 * PACKS;

    /// No thetas yet, and no rows.
    pub fn new(dim: usize) -> Self {
        let best = [CacheLine([f64::NEG_INFINITY; 8]); PACKS];
        Self { thetas: vec![Default::default(); dim], best, winners: [0; Self::SIZE], len: 0 }
    }

    /// Adds a theta.
    #[inline]
    pub fn push(&mut self, theta: &[f64]) {
        let (pack, lane) = (self.len / 8, self.len % 8);
        self.thetas.iter_mut().zip(theta).for_each(|(lines, &value)| lines[pack].0[lane] = value);
        self.len += 1;
    }

    /// The first row with the highest score under each theta.
    pub fn winners(&self) -> &[u32] {
        &self.winners[..self.len]
    }

    /// Enters some rows, which follow all that have been entered, under these numbers.
    pub fn enter(&mut self, isa: Isa, values: &[f64], numbers: &[u32]) {
        dispatch!(isa, |simd| self.pass(simd, values, numbers))
    }

    #[inline(always)]
    fn pass<S: Lanes>(&mut self, simd: S, values: &[f64], numbers: &[u32]) {
        let mut done = 0;
        while done < numbers.len() {
            let values = &values[done * self.thetas.len()..];
            done += match numbers.len() - done {
                4.. if S::WIDE => self.rows::<S, 4>(simd, values, &numbers[done..]),
                _ => self.rows::<S, 1>(simd, values, &numbers[done..]),
            };
        }
    }

    /// Enters the first `N` rows. Returns `N`.
    #[inline(always)]
    fn rows<S: Lanes, const N: usize>(
        &mut self,
        simd: S,
        values: &[f64],
        numbers: &[u32],
    ) -> usize {
        let (dim, mut rows) = (self.thetas.len(), [&[][..]; N]);
        for n in 0..N {
            rows[n] = &values[n * dim..][..dim];
        }
        let mut scores = [[Pack::<S>::zero(simd); PACKS]; N];
        for i in 0..dim {
            for n in 0..N {
                let x = Pack::splat(simd, rows[n][i]);
                for r in 0..PACKS {
                    scores[n][r] = Pack::load(simd, &self.thetas[i][r]).mul_add(x, scores[n][r]);
                }
            }
        }
        for n in 0..N {
            let mut held = 0;
            for r in 0..PACKS {
                let best = Pack::load(simd, &self.best[r]);
                held |= best.not_below(scores[n][r]) << (8 * r);
                self.best[r] = best.max(scores[n][r]).line();
            }
            set_bits(u64::from(!held)).for_each(|lane| self.winners[lane] = numbers[n]);
        }
        N
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{dot, each_matrix, normals};

    #[test]
    fn every_instruction_set_matches_a_plain_loop() {
        each_matrix(|isa, rows, plain, picks| {
            let thetas: Vec<_> = (0..29).map(|seed| normals(seed, rows.dim())).collect();
            let mut argmax = MultiArgmax::new(rows.dim());
            thetas.iter().for_each(|theta| argmax.push(theta));
            let values: Vec<_> = picks.iter().flat_map(|row| plain[row].clone()).collect();
            let numbers: Vec<_> = picks.iter().map(|row| row as u32).collect();
            argmax.enter(isa, &values, &numbers);
            argmax.enter(isa, &values, &vec![99; picks.len()]);
            for (theta, &winner) in thetas.iter().zip(argmax.winners()) {
                let score = |row: &usize| dot(&plain[*row], theta);
                let best = picks.iter().max_by(|a, b| score(a).total_cmp(&score(b)));
                assert_eq!(Some(winner as usize), best);
            }
        });
    }
}
