//! Sets of positions, as bits.

use bytemuck::cast;

use super::isa::{Isa, Lanes};

/// A bit for each of up to 64 bytes that is not 0.
#[inline(always)]
pub fn pack_word(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |word, &byte| word << 1 | u64::from(byte != 0))
}

/// The same for any number of bytes, in words of 64, and how many bits are set.
pub fn pack_words(isa: Isa, bytes: &[u8]) -> (Vec<u64>, usize) {
    let (lines, rest) = bytes.as_chunks::<64>();
    let mut words = Vec::with_capacity(lines.len() + 1);
    words.resize(lines.len() + 1, pack_word(rest));
    let count = dispatch!(isa, |simd| {
        for (word, &line) in words.iter_mut().zip(lines) {
            *word = simd.nonzero_bytes(cast(line));
        }
        words.iter().map(|word| word.count_ones() as usize).sum()
    });
    (words, count)
}

/// The positions of the ones in `bits`, lowest first.
#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::normals;

    #[test]
    fn every_instruction_set_matches_a_plain_loop() {
        for (isa, len) in
            Isa::available().into_iter().flat_map(|isa| (0..200).map(move |n| (isa, n)))
        {
            let bytes: Vec<_> = normals(1, len).iter().map(|&x| (200.0 * x) as u8).collect();
            let (words, count) = pack_words(isa, &bytes);
            assert_eq!(count, bytes.iter().filter(|&&byte| byte != 0).count());
            assert!((0..len).all(|at| (words[at / 64] >> (at % 64) & 1 == 1) == (bytes[at] != 0)));
        }
    }
}
