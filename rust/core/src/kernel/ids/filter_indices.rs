//! The positions at which a test holds, without a branch for each.

use crate::kernel::simd::{Isa, low_bits};

/// The positions of the set bits of each byte.
static PLACES: [[u8; 8]; 256] = {
    let (mut places, mut byte) = ([[0; 8]; 256], 0_usize);
    while byte < 256 {
        let (mut left, mut found) = (byte, 0);
        while left != 0 {
            places[byte][found] = left.trailing_zeros() as u8;
            (left, found) = (left & (left - 1), found + 1);
        }
        byte += 1;
    }
    places
};

/// Replaces `out` by each `i`, in order, for which `test(a[i], b[i])` holds.
#[inline]
pub fn filter_indices(
    isa: Isa,
    a: &[f64],
    b: &[f64],
    out: &mut Vec<u32>,
    test: impl Fn(f64, f64) -> bool,
) {
    out.clear();
    out.reserve(a.len() + 8);
    dispatch!(isa, |_simd| {
        for (first, (a, b)) in (0..).step_by(64).zip(a.chunks(64).zip(b.chunks(64))) {
            let mut passed = [[0_u8; 8]; 8];
            for (passed, (&a, &b)) in passed.as_flattened_mut().iter_mut().zip(a.iter().zip(b)) {
                *passed = u8::from(test(a, b));
            }
            if passed == [[0; 8]; 8] {
                continue;
            }
            for (first, &passed) in (first..).step_by(8).zip(&passed[..a.len().div_ceil(8)]) {
                let bits = low_bits(passed);
                let len = out.len() + bits.count_ones() as usize;
                out.extend_from_slice(&PLACES[bits as usize].map(|place| first + u32::from(place)));
                out.truncate(len);
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::normals;

    #[test]
    fn every_instruction_set_matches_a_plain_loop() {
        let mut found = Vec::new();
        for isa in Isa::available() {
            for (len, lead) in (0..200).zip([0.0, 3.0, -3.0, 9.0, -9.0].into_iter().cycle()) {
                let (a, b) = (normals(1, len), normals(2, len));
                filter_indices(isa, &a, &b, &mut found, |a, b| a + lead > b);
                let expected = (0..len).filter(|&i| a[i] + lead > b[i]);
                assert!(found.iter().map(|&i| i as usize).eq(expected));
            }
        }
    }
}
