//! The choice of instruction set at run time, and what each one must provide.

use std::sync::LazyLock;

use bytemuck::{Pod, cast};
use pulp::{Scalar128b, Simd};

use crate::{Error, Result};

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub enum Isa {
    /// x86-64 level 4.
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    /// x86-64 level 3.
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    /// 64-bit Arm.
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
    /// Plain loops, for any processor.
    Portable,
}

impl Isa {
    /// Every instruction set that this processor has, fastest first.
    pub fn available() -> Vec<Self> {
        let found = [
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Self::Neon),
            Some(Self::Portable),
        ];
        found.into_iter().flatten().collect()
    }

    /// The instruction set that `ELUDER_SIMD` names, or the fastest if it is not set.
    pub fn requested() -> Result<Self> {
        let available = Self::available();
        let name = std::env::var("ELUDER_SIMD").unwrap_or_default();
        let found = available.iter().find(|isa| name.is_empty() || isa.name() == name);
        found.copied().ok_or_else(|| {
            let names: Vec<_> = available.iter().map(|isa| isa.name()).collect();
            let requirement = format_args!("one of {names:?}");
            Error::must_be("ELUDER_SIMD", requirement, format_args!("{name:?}"))
        })
    }

    /// The instruction set that this process uses.
    #[inline]
    pub fn active() -> Self {
        static ACTIVE: LazyLock<Isa> =
            LazyLock::new(|| Isa::requested().unwrap_or_else(|_| Isa::available()[0]));
        *ACTIVE
    }

    /// The name that `ELUDER_SIMD` takes.
    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
            Self::Portable => "portable",
        }
    }
}

/// Compiles `$body` once for each instruction set and runs the one that `$isa` names.
///
/// Whatever the body calls must be `#[inline(always)]`, closures included: a function that is
/// left out of line is compiled for the baseline processor. A `return` leaves only the body.
macro_rules! dispatch {
    ($isa:expr, |$simd:ident| $body:expr) => {
        match $isa {
            #[cfg(target_arch = "x86_64")]
            $crate::kernel::Isa::Avx512($simd) => $simd.vectorize($crate::kernel::simd::isa::once(
                #[inline(always)]
                || $body,
            )),
            #[cfg(target_arch = "x86_64")]
            $crate::kernel::Isa::Avx2($simd) => $simd.vectorize($crate::kernel::simd::isa::once(
                #[inline(always)]
                || $body,
            )),
            #[cfg(target_arch = "aarch64")]
            $crate::kernel::Isa::Neon($simd) => $simd.vectorize($crate::kernel::simd::isa::once(
                #[inline(always)]
                || $body,
            )),
            $crate::kernel::Isa::Portable => $crate::kernel::simd::isa::out_of_line(|| {
                let $simd = pulp::Scalar128b;
                $body
            }),
        }
    };
}

/// [`dispatch!`], compiled also for each of the smallest dimensions as a constant.
///
/// There, loop control and bounds checks would cost more than the arithmetic.
macro_rules! dispatch_sized {
    ($isa:expr, $size:expr, |$simd:ident, $dim:ident| $body:expr) => {
        dispatch_sized!(@ [2 3 4 5 6] $isa, $size, |$simd, $dim| $body)
    };
    (@ [$($small:literal)*] $isa:expr, $size:expr, |$simd:ident, $dim:ident| $body:expr) => {
        match $size {
            $($small => dispatch!($isa, |$simd| {
                let $dim: usize = $small;
                $body
            }),)*
            $dim => dispatch!($isa, |$simd| $body),
        }
    };
}

impl Isa {
    /// Runs plain loops that the compiler can vectorise, compiled for this instruction set.
    ///
    /// The closure must be `#[inline(always)]`, as must whatever it calls. Its results are the same
    /// on every instruction set, as the compiler neither fuses nor reorders arithmetic.
    #[inline(always)]
    pub fn vectorize<R>(self, body: impl FnOnce() -> R) -> R {
        dispatch!(self, |_simd| body())
    }
}

/// Makes a closure `FnOnce` and no more. Any other kind is called through a shim that does not
/// inherit `#[inline(always)]`, which strands a large body outside the target features.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[inline(always)]
pub(crate) fn once<R, F: FnOnce() -> R>(body: F) -> F {
    body
}

/// Keeps the portable loops, and their stack frame, out of the caller.
#[inline(never)]
pub(crate) fn out_of_line<R>(body: impl FnOnce() -> R) -> R {
    body()
}

/// The operations on 64 bytes that `pulp` does not offer generically.
///
/// The default bodies define each one; an instruction set overrides those it can do faster.
pub(crate) trait Lanes: Simd {
    /// As many registers as hold 64 bytes.
    type Regs: Pod + AsRef<[Self::f64s]> + AsMut<[Self::f64s]>;
    /// Whether 64 bytes fit in one register, which leaves room for 16 accumulators.
    const WIDE: bool = false;

    /// Fewer than 8 values, then zeros.
    #[inline(always)]
    fn head_f64(self, values: &[f64]) -> Self::Regs {
        cast(zero_extended(values))
    }

    /// Fewer than 8 values, widened, then zeros.
    #[inline(always)]
    fn head_f32(self, values: &[f32]) -> Self::Regs {
        self.widen(zero_extended(values))
    }

    #[inline(always)]
    fn widen(self, values: [f32; 8]) -> Self::Regs {
        cast(values.map(f64::from))
    }

    /// `[a0, b0, a1, b1, ...]`, rounded to float32.
    #[inline(always)]
    fn zip_narrow(self, a: Self::Regs, b: Self::Regs) -> Self::Regs {
        let (a, b): ([f64; 8], [f64; 8]) = (cast(a), cast(b));
        cast::<[[f32; 2]; 8], _>(std::array::from_fn(|i| [a[i] as f32, b[i] as f32]))
    }

    /// Transposes an 8 × 8 matrix of 64-bit lanes.
    #[inline(always)]
    fn transpose(self, rows: [Self::Regs; 8]) -> [Self::Regs; 8] {
        let rows: [[u64; 8]; 8] = cast(rows);
        cast::<[[u64; 8]; 8], _>(std::array::from_fn(|i| rows.map(|row| row[i])))
    }

    /// Lane `r` of the result is the sum of `rows[r]`, added in exactly this order.
    #[inline(always)]
    fn sum_each(self, rows: [Self::Regs; 8]) -> Self::Regs {
        let rows: [[f64; 8]; 8] = cast(rows);
        cast(rows.map(|x| ((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7]))))
    }

    /// Adds to each int32 lane the products of 8 levels with the 4-bit codes in that lane of
    /// `codes`: the low halves of its bytes, and then their high halves.
    #[inline(always)]
    fn add_nibble_products(
        self,
        sums: Self::Regs,
        codes: Self::Regs,
        levels: [i8; 8],
    ) -> Self::Regs {
        let (mut sums, codes): ([i32; 16], [[u8; 4]; 16]) = (cast(sums), cast(codes));
        for (sum, bytes) in sums.iter_mut().zip(codes) {
            for i in 0..4 {
                *sum += i32::from(bytes[i] & 15) * i32::from(levels[i])
                    + i32::from(bytes[i] >> 4) * i32::from(levels[4 + i]);
            }
        }
        cast(sums)
    }

    /// Converts int32 lanes to float32.
    #[inline(always)]
    fn to_singles(self, integers: Self::Regs) -> Self::Regs {
        cast(cast::<_, [i32; 16]>(integers).map(|integer| integer as f32))
    }

    /// A bit for each float64 lane where `a < b` is false, as it is for NaN.
    #[inline(always)]
    fn not_below_f64(self, a: Self::Regs, b: Self::Regs) -> u32 {
        not_below::<f64, 8>(cast(a), cast(b))
    }

    /// A bit for each float32 lane where `a < b` is false, as it is for NaN.
    #[inline(always)]
    fn not_below_f32(self, a: Self::Regs, b: Self::Regs) -> u32 {
        not_below::<f32, 16>(cast(a), cast(b))
    }

    /// A bit for each byte that is not 0.
    #[inline(always)]
    fn nonzero_bytes(self, bytes: Self::Regs) -> u64 {
        let flags = cast::<_, [u8; 64]>(bytes).map(|byte| u8::from(byte != 0));
        let words = cast::<_, [[u8; 8]; 8]>(flags);
        u64::from_le_bytes(words.map(low_bits))
    }
}

impl Lanes for Scalar128b {
    type Regs = [pulp::f64x2; 4];
}

/// Eight bytes that are each 0 or 1, as the bits of one.
#[inline(always)]
pub(crate) fn low_bits(flags: [u8; 8]) -> u8 {
    // The product gathers the low bit of each byte in the top byte.
    (u64::from_le_bytes(flags).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
}

#[inline(always)]
fn zero_extended<T: Copy + Default>(values: &[T]) -> [T; 8] {
    std::array::from_fn(|i| values.get(i).copied().unwrap_or_default())
}

#[inline(always)]
fn not_below<T: PartialOrd, const N: usize>(a: [T; N], b: [T; N]) -> u32 {
    let below = (0..N).fold(0, |bits, i| bits | (u32::from(a[i] < b[i]) << i));
    below ^ ((1 << N) - 1)
}

/// Asks for the cache lines under `values`, which will be read soon.
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T]) {
    for line in 0..size_of_val(values).div_ceil(64) {
        prefetch_line(values.as_ptr().cast::<i8>().wrapping_add(64 * line));
    }
}

/// Arm's hardware prefetchers are left to themselves, as stable Rust has no intrinsic for them.
#[inline(always)]
pub(crate) fn prefetch_line(_address: *const i8) {
    // SAFETY: every x86-64 processor has SSE, and a prefetch neither reads nor faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address);
    }
}
