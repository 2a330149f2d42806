//! The shuffles and integer products of NEON.

use std::arch::aarch64::{float64x2_t, int8x16_t};

use bytemuck::cast;
use pulp::aarch64::Neon;

use super::isa::Lanes;

impl Lanes for Neon {
    type Regs = [pulp::f64x2; 4];

    #[inline(always)]
    fn transpose(self, rows: [Self::Regs; 8]) -> [Self::Regs; 8] {
        let mut out = rows;
        for down in 0..4 {
            for across in 0..4 {
                let a: float64x2_t = cast(rows[2 * down][across]);
                let b: float64x2_t = cast(rows[2 * down + 1][across]);
                out[2 * across][down] = cast(self.neon.vzip1q_f64(a, b));
                out[2 * across + 1][down] = cast(self.neon.vzip2q_f64(a, b));
            }
        }
        out
    }

    #[inline(always)]
    fn add_nibble_products(
        self,
        mut sums: Self::Regs,
        codes: Self::Regs,
        levels: [i8; 8],
    ) -> Self::Regs {
        let (neon, [first, last]) = (self.neon, cast::<_, [i32; 2]>(levels));
        let (first, last): (int8x16_t, int8x16_t) = (cast([first; 4]), cast([last; 4]));
        for quarter in 0..4 {
            let low: int8x16_t = cast(neon.vandq_u8(cast(codes[quarter]), neon.vdupq_n_u8(15)));
            let high: int8x16_t = cast(neon.vshrq_n_u8::<4>(cast(codes[quarter])));
            let front = neon.vmull_s8(neon.vget_low_s8(low), neon.vget_low_s8(first));
            let front = neon.vmlal_s8(front, neon.vget_low_s8(high), neon.vget_low_s8(last));
            let back = neon.vmlal_high_s8(neon.vmull_high_s8(low, first), high, last);
            sums[quarter] =
                cast(neon.vpadalq_s16(cast(sums[quarter]), neon.vpaddq_s16(front, back)));
        }
        sums
    }
}
