//! A mask of bytes, copied to a bit for each.

use bytemuck::cast;

use super::isa::{Isa, Lanes};

/// A bit for each byte that is not 0, in words of 64, and how many are set.
#[inline]
pub fn pack_bits(isa: Isa, bytes: &[u8]) -> (Vec<u64>, usize) {
    let (lines, rest) = bytes.as_chunks::<64>();
    let mut words = Vec::with_capacity(bytes.len().div_ceil(64));
    dispatch!(isa, |simd| {
        words.resize(lines.len(), 0);
        let mut count = 0;
        for (word, &line) in words.iter_mut().zip(lines) {
            *word = simd.nonzero_bytes(cast(line));
            count += word.count_ones() as usize;
        }
        if !rest.is_empty() {
            let word = rest.iter().rfold(0, |word, &byte| word << 1 | u64::from(byte != 0));
            words.push(word);
            count += word.count_ones() as usize;
        }
        (words, count)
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
            let (words, count) = pack_bits(isa, &bytes);
            assert_eq!(count, bytes.iter().filter(|&&byte| byte != 0).count());
            assert!((0..len).all(|at| (words[at / 64] >> (at % 64) & 1 == 1) == (bytes[at] != 0)));
        }
    }
}
