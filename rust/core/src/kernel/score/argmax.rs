//! The highest of many float32 values.

use bytemuck::cast;

use crate::kernel::simd::{Isa, Pack};

/// The position of a highest value. If there is a NaN, any position.
#[inline]
pub fn highest(isa: Isa, values: &[f32]) -> usize {
    let (blocks, rest) = values.as_chunks::<16>();
    dispatch!(isa, |simd| {
        let mut lanes = Pack::splat(simd, f32::MIN);
        for &block in blocks {
            lanes = lanes.max(Pack::new(simd, cast(block)));
        }
        let mut top = lanes.highest();
        for &value in rest {
            top = if value > top { value } else { top };
        }
        for (index, &block) in blocks.iter().enumerate() {
            let found = Pack::new(simd, cast(block)).not_below(Pack::splat(simd, top));
            if found != 0 {
                return 16 * index + found.trailing_zeros() as usize;
            }
        }
        rest.iter().position(|&value| value == top).map_or(0, |at| 16 * blocks.len() + at)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::normals;

    #[test]
    fn every_instruction_set_matches_a_plain_loop() {
        for (isa, len) in
            Isa::available().into_iter().flat_map(|isa| (1..70).map(move |n| (isa, n)))
        {
            let values: Vec<_> = normals(len as u64, len).iter().map(|&x| x as f32).collect();
            assert!(values.iter().all(|&value| value <= values[highest(isa, &values)]));
        }
    }
}
