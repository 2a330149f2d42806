//! The shuffles, masked loads and comparisons of AVX-512 and AVX2.

use std::arch::x86_64::{__m256, __m256d, __m256i, __m512d, _CMP_NLT_UQ};

use bytemuck::cast;
use pulp::x86::{V3, V4};

use super::isa::Lanes;

impl Lanes for V4 {
    type Regs = [pulp::f64x8; 1];
    const WIDE: bool = true;

    #[inline(always)]
    fn head_f64(self, values: &[f64]) -> Self::Regs {
        // SAFETY: the mask has no more bits than `values` has entries, and no other lane is read.
        cast(unsafe { self.avx512f._mm512_maskz_loadu_pd(first_bits(values), values.as_ptr()) })
    }

    #[inline(always)]
    fn head_f32(self, values: &[f32]) -> Self::Regs {
        // SAFETY: the mask has no more bits than `values` has entries, and no other lane is read.
        let head =
            unsafe { self.avx512f._mm256_maskz_loadu_ps(first_bits(values), values.as_ptr()) };
        self.widen(cast(head))
    }

    #[inline(always)]
    fn widen(self, values: [f32; 8]) -> Self::Regs {
        cast(self.avx512f._mm512_cvtps_pd(cast(values)))
    }

    #[inline(always)]
    fn zip_narrow(self, a: Self::Regs, b: Self::Regs) -> Self::Regs {
        let f = self.avx512f;
        let a = f._mm512_castps256_ps512(f._mm512_cvtpd_ps(cast(a)));
        let b = f._mm512_castps256_ps512(f._mm512_cvtpd_ps(cast(b)));
        let order = [0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23_i32];
        cast(f._mm512_permutex2var_ps(a, cast(order), b))
    }

    #[inline(always)]
    fn transpose(self, rows: [Self::Regs; 8]) -> [Self::Regs; 8] {
        let rows: [__m512d; 8] = cast(rows);
        let (mut pairs, mut quads, mut out) = (rows, rows, rows);
        for i in [0, 2, 4, 6] {
            [pairs[i], pairs[i + 1]] = deal_lanes(self, rows[i], rows[i + 1]);
        }
        for i in [0, 1, 4, 5] {
            [quads[i], quads[i + 2]] = deal_pairs(self, pairs[i], pairs[i + 2]);
        }
        for i in 0..4 {
            [out[i], out[i + 4]] = deal_pairs(self, quads[i], quads[i + 4]);
        }
        cast(out)
    }

    #[inline(always)]
    fn sum_each(self, rows: [Self::Regs; 8]) -> Self::Regs {
        let mut sums: [__m512d; 8] = cast(rows);
        for i in [0, 2, 4, 6] {
            let [noise_var, odd] = deal_lanes(self, sums[i], sums[i + 1]);
            sums[i] = self.avx512f._mm512_add_pd(noise_var, odd);
        }
        for (i, j) in [(0, 2), (4, 6), (0, 4)] {
            let [noise_var, odd] = deal_pairs(self, sums[i], sums[j]);
            sums[i] = self.avx512f._mm512_add_pd(noise_var, odd);
        }
        cast(sums[0])
    }

    #[inline(always)]
    fn add_nibble_products(
        self,
        sums: Self::Regs,
        codes: Self::Regs,
        levels: [i8; 8],
    ) -> Self::Regs {
        let (f, bw, [first, last]) = (self.avx512f, self.avx512bw, cast::<_, [i32; 2]>(levels));
        let mask = f._mm512_set1_epi8(15);
        let low = f._mm512_and_si512(cast(codes), mask);
        let high = f._mm512_and_si512(bw._mm512_srli_epi16::<4>(cast(codes)), mask);
        let pairs = bw._mm512_add_epi16(
            bw._mm512_maddubs_epi16(low, f._mm512_set1_epi32(first)),
            bw._mm512_maddubs_epi16(high, f._mm512_set1_epi32(last)),
        );
        cast(f._mm512_add_epi32(cast(sums), bw._mm512_madd_epi16(pairs, f._mm512_set1_epi16(1))))
    }

    #[inline(always)]
    fn to_singles(self, integers: Self::Regs) -> Self::Regs {
        cast(self.avx512f._mm512_cvtepi32_ps(cast(integers)))
    }

    #[inline(always)]
    fn not_below_f64(self, a: Self::Regs, b: Self::Regs) -> u32 {
        self.avx512f._mm512_cmp_pd_mask::<_CMP_NLT_UQ>(cast(a), cast(b)).into()
    }

    #[inline(always)]
    fn not_below_f32(self, a: Self::Regs, b: Self::Regs) -> u32 {
        self.avx512f._mm512_cmp_ps_mask::<_CMP_NLT_UQ>(cast(a), cast(b)).into()
    }

    #[inline(always)]
    fn nonzero_bytes(self, bytes: Self::Regs) -> u64 {
        self.avx512bw._mm512_test_epi8_mask(cast(bytes), cast(bytes))
    }
}

#[inline(always)]
fn first_bits<T>(values: &[T]) -> u8 {
    (1 << (values.len() & 7)) - 1
}

/// The even lanes of `a` and `b`, interleaved; then their odd lanes.
#[inline(always)]
fn deal_lanes(simd: V4, a: __m512d, b: __m512d) -> [__m512d; 2] {
    [simd.avx512f._mm512_unpacklo_pd(a, b), simd.avx512f._mm512_unpackhi_pd(a, b)]
}

/// The even 128-bit pairs of `a` and then of `b`; then their odd pairs.
#[inline(always)]
fn deal_pairs(simd: V4, a: __m512d, b: __m512d) -> [__m512d; 2] {
    let f = simd.avx512f;
    [f._mm512_shuffle_f64x2::<0x88>(a, b), f._mm512_shuffle_f64x2::<0xdd>(a, b)]
}

impl Lanes for V3 {
    type Regs = [pulp::f64x4; 2];

    #[inline(always)]
    fn head_f64(self, values: &[f64]) -> Self::Regs {
        let (len, start) = (self.avx._mm256_set1_epi64x(values.len() as i64), values.as_ptr());
        let low = self.avx2._mm256_cmpgt_epi64(len, cast([0_i64, 1, 2, 3]));
        let high = self.avx2._mm256_cmpgt_epi64(len, cast([4_i64, 5, 6, 7]));
        // SAFETY: the masks select only lanes below the length, and no other lane is read.
        cast(unsafe {
            [
                self.avx._mm256_maskload_pd(start, low),
                self.avx._mm256_maskload_pd(start.wrapping_add(4), high),
            ]
        })
    }

    #[inline(always)]
    fn head_f32(self, values: &[f32]) -> Self::Regs {
        let len = self.avx._mm256_set1_epi32(values.len() as i32);
        let mask = self.avx2._mm256_cmpgt_epi32(len, cast([0, 1, 2, 3, 4, 5, 6, 7_i32]));
        // SAFETY: the mask selects only lanes below the length, and no other lane is read.
        self.widen(cast(unsafe { self.avx._mm256_maskload_ps(values.as_ptr(), mask) }))
    }

    #[inline(always)]
    fn widen(self, values: [f32; 8]) -> Self::Regs {
        let [low, high] = cast(values);
        cast([self.avx._mm256_cvtps_pd(low), self.avx._mm256_cvtps_pd(high)])
    }

    #[inline(always)]
    fn zip_narrow(self, a: Self::Regs, b: Self::Regs) -> Self::Regs {
        let mut out = a;
        for half in 0..2 {
            let a = self.avx._mm256_cvtpd_ps(cast(a[half]));
            let b = self.avx._mm256_cvtpd_ps(cast(b[half]));
            let (low, high) = (self.sse._mm_unpacklo_ps(a, b), self.sse._mm_unpackhi_ps(a, b));
            out[half] = cast(self.avx._mm256_set_m128(high, low));
        }
        out
    }

    #[inline(always)]
    fn transpose(self, rows: [Self::Regs; 8]) -> [Self::Regs; 8] {
        let rows: [[__m256d; 2]; 8] = cast(rows);
        let mut out = rows;
        for (down, across) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
            let r = &rows[4 * down..];
            let transposed =
                transpose_4(self, [r[0][across], r[1][across], r[2][across], r[3][across]]);
            for i in 0..4 {
                out[4 * across + i][down] = transposed[i];
            }
        }
        cast(out)
    }

    #[inline(always)]
    fn sum_each(self, rows: [Self::Regs; 8]) -> Self::Regs {
        let (rows, avx): ([[[__m256d; 2]; 4]; 2], _) = (cast(rows), self.avx);
        let mut out = rows[0][0];
        for half in 0..2 {
            let ([a, b, c, d], mut quads) = (rows[half], out);
            for side in 0..2 {
                let ab = avx._mm256_hadd_pd(a[side], b[side]);
                let cd = avx._mm256_hadd_pd(c[side], d[side]);
                let low = avx._mm256_permute2f128_pd::<0x20>(ab, cd);
                quads[side] = avx._mm256_add_pd(low, avx._mm256_permute2f128_pd::<0x31>(ab, cd));
            }
            out[half] = avx._mm256_add_pd(quads[0], quads[1]);
        }
        cast(out)
    }

    #[inline(always)]
    fn add_nibble_products(
        self,
        mut sums: Self::Regs,
        codes: Self::Regs,
        levels: [i8; 8],
    ) -> Self::Regs {
        let (avx, avx2, [first, last]) = (self.avx, self.avx2, cast::<_, [i32; 2]>(levels));
        let mask = avx._mm256_set1_epi8(15);
        for half in 0..2 {
            let low = avx2._mm256_and_si256(cast(codes[half]), mask);
            let high = avx2._mm256_and_si256(avx2._mm256_srli_epi16::<4>(cast(codes[half])), mask);
            let pairs = avx2._mm256_add_epi16(
                avx2._mm256_maddubs_epi16(low, avx._mm256_set1_epi32(first)),
                avx2._mm256_maddubs_epi16(high, avx._mm256_set1_epi32(last)),
            );
            let products = avx2._mm256_madd_epi16(pairs, avx._mm256_set1_epi16(1));
            sums[half] = cast(avx2._mm256_add_epi32(cast(sums[half]), products));
        }
        sums
    }

    #[inline(always)]
    fn to_singles(self, [low, high]: Self::Regs) -> Self::Regs {
        cast([self.avx._mm256_cvtepi32_ps(cast(low)), self.avx._mm256_cvtepi32_ps(cast(high))])
    }

    #[inline(always)]
    fn not_below_f64(self, a: Self::Regs, b: Self::Regs) -> u32 {
        let low = self.avx._mm256_cmp_pd::<_CMP_NLT_UQ>(cast(a[0]), cast(b[0]));
        let high = self.avx._mm256_cmp_pd::<_CMP_NLT_UQ>(cast(a[1]), cast(b[1]));
        (self.avx._mm256_movemask_pd(low) | (self.avx._mm256_movemask_pd(high) << 4)) as u32
    }

    #[inline(always)]
    fn not_below_f32(self, a: Self::Regs, b: Self::Regs) -> u32 {
        let (a, b): ([__m256; 2], [__m256; 2]) = (cast(a), cast(b));
        let low = self.avx._mm256_cmp_ps::<_CMP_NLT_UQ>(a[0], b[0]);
        let high = self.avx._mm256_cmp_ps::<_CMP_NLT_UQ>(a[1], b[1]);
        (self.avx._mm256_movemask_ps(low) | (self.avx._mm256_movemask_ps(high) << 8)) as u32
    }

    #[inline(always)]
    fn nonzero_bytes(self, bytes: Self::Regs) -> u64 {
        let (avx2, zero) = (self.avx2, self.avx._mm256_setzero_si256());
        let [low, high]: [__m256i; 2] = cast(bytes);
        let low = avx2._mm256_movemask_epi8(avx2._mm256_cmpeq_epi8(low, zero));
        let high = avx2._mm256_movemask_epi8(avx2._mm256_cmpeq_epi8(high, zero));
        !cast::<_, u64>([low, high])
    }
}

#[inline(always)]
fn transpose_4(simd: V3, [a, b, c, d]: [__m256d; 4]) -> [__m256d; 4] {
    let avx = simd.avx;
    let (even_ab, odd_ab) = (avx._mm256_unpacklo_pd(a, b), avx._mm256_unpackhi_pd(a, b));
    let (even_cd, odd_cd) = (avx._mm256_unpacklo_pd(c, d), avx._mm256_unpackhi_pd(c, d));
    [
        avx._mm256_permute2f128_pd::<0x20>(even_ab, even_cd),
        avx._mm256_permute2f128_pd::<0x20>(odd_ab, odd_cd),
        avx._mm256_permute2f128_pd::<0x31>(even_ab, even_cd),
        avx._mm256_permute2f128_pd::<0x31>(odd_ab, odd_cd),
    ]
}
