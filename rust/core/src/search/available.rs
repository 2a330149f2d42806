//! Which candidates may be chosen.

use rand::RngExt;

use super::top_k::TopK;
use crate::kernel::{self, Isa};
use crate::{Error, Generator, Result, limits};

/// A subset of the candidates. It is a copy, as another thread may change the caller's mask.
#[derive(Clone, Debug, Default)]
pub enum Available {
    /// Every candidate.
    #[default]
    All,
    /// Those whose bit is set, and how many they are.
    Mask(Vec<u64>, usize),
    /// The same out of at most 64, with no allocation.
    Word(u64, usize),
    /// These, in rising order: at most one candidate in 32.
    Listed(Vec<u32>),
}

impl Available {
    /// The candidates whose byte is not 0, out of `len`.
    #[inline]
    pub fn mask(mask: &[u8], len: usize) -> Result<Self> {
        limits::length("available", mask.len(), len)?;
        if len <= 64 {
            let word = kernel::pack_word(mask);
            if word.count_ones() as usize * 32 > len {
                return Ok(Self::Word(word, word.count_ones() as usize));
            }
        }
        let (words, count) = kernel::pack_words(Isa::active(), mask);
        if count * 32 > len {
            return Ok(Self::Mask(words, count));
        }
        let mut rows = Vec::with_capacity(count);
        for (first, &word) in (0..).step_by(64).zip(&words) {
            rows.extend(kernel::set_bits(word).map(|bit| first + bit as u32));
        }
        Ok(Self::Listed(rows))
    }

    /// The listed candidates, out of `len`. Errors call the list `name`.
    pub fn listed(name: impl std::fmt::Display, rows: &[i64], len: usize) -> Result<Self> {
        if let Some(at) = rows.iter().position(|&row| !(0..len as i64).contains(&row)) {
            let range = format_args!("a row from 0 to {}", len as i64 - 1);
            return Err(Error::must_be(format_args!("{name}[{at}]"), range, rows[at]));
        }
        let twice = |row| Err(Error::must_be(&name, "distinct", format_args!("{row} twice")));
        if rows.len() * 32 > len {
            let mut mask = vec![0; len];
            let repeated =
                rows.iter().find(|&&row| std::mem::replace(&mut mask[row as usize], 1) == 1);
            return repeated.map_or_else(|| Self::mask(&mask, len), |&row| twice(row));
        }
        let mut rows: Vec<_> = rows.iter().map(|&row| row as u32).collect();
        rows.sort_unstable();
        match rows.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => twice(pair[0].into()),
            None => Ok(Self::Listed(rows)),
        }
    }

    /// Whether a candidate may be chosen.
    #[inline]
    pub fn contains(&self, index: usize) -> bool {
        match self {
            Self::All => true,
            Self::Mask(words, _) => words[index / 64] >> (index % 64) & 1 == 1,
            Self::Word(word, _) => word >> index & 1 == 1,
            Self::Listed(rows) => rows.binary_search(&(index as u32)).is_ok(),
        }
    }

    /// How many of `len` candidates may be chosen.
    #[inline]
    pub fn count(&self, len: usize) -> usize {
        match self {
            Self::All => len,
            Self::Mask(_, count) | Self::Word(_, count) => *count,
            Self::Listed(rows) => rows.len(),
        }
    }

    /// Checks that `k` of `len` candidates can be chosen.
    #[inline]
    pub fn check(&self, len: usize, k: usize) -> Result<()> {
        match self.count(len) {
            0 => Err(Error::Invalid("available must leave something to choose, got none".into())),
            count => limits::count("k", k, count).map(drop),
        }
    }

    /// Offers each of them to `top`, with its score.
    pub fn offer_each(&self, scores: &[f64], top: &mut TopK) {
        for (index, &score) in scores.iter().enumerate() {
            if score >= top.threshold() && self.contains(index) {
                top.offer(score, index);
            }
        }
    }

    /// Fills `top` with a uniformly random choice, in a random order.
    pub(super) fn shuffle(&self, len: usize, generator: &mut Generator, top: &mut TopK) {
        let (count, k) = (self.count(len), top.k());
        if k == 1 {
            return top.offer(0.0, self.random(len, generator));
        }
        let listed: Vec<_> = match self {
            Self::All => Vec::new(),
            _ => (0..len).filter(|&index| self.contains(index)).collect(),
        };
        for (rank, at) in rand::seq::index::sample(generator, count, k).into_iter().enumerate() {
            top.offer(-(rank as f64), listed.get(at).copied().unwrap_or(at));
        }
    }

    /// A uniformly random one of them.
    pub fn random(&self, len: usize, generator: &mut Generator) -> usize {
        if let Self::Listed(rows) = self {
            return rows[generator.random_range(0..rows.len())] as usize;
        }
        // A mask has over one candidate in 32, so few tries are needed.
        loop {
            let index = generator.random_range(0..len);
            if self.contains(index) {
                return index;
            }
        }
    }
}

/// Independent uniform scores, whose highest is where a uniform choice would have fallen.
pub fn uniform_scores(generator: &mut Generator, scores: &mut [f64]) {
    if !scores.is_empty() {
        let chosen = Available::All.random(scores.len(), generator);
        scores.iter_mut().for_each(|score| *score = generator.random());
        let highest = (0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b]));
        scores.swap(chosen, highest.unwrap_or(chosen));
    }
}
