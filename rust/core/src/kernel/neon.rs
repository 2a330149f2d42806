//! The shuffles of NEON.

use std::arch::aarch64::float64x2_t;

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
}
