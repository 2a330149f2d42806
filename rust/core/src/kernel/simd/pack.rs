//! Arithmetic on 64 bytes at a time, whatever the width of the registers.

use std::marker::PhantomData;
use std::ops::{Add, Div, Mul, Sub};

use bytemuck::{Pod, Zeroable, cast};

use super::aligned::CacheLine;
use super::isa::Lanes;

/// A type of lane. Registers travel as `f64s` whichever it is.
pub(crate) trait Real: Pod + Default + Into<f64> {
    const LANES: usize = 64 / size_of::<Self>();

    fn nearest(value: f64) -> Self;
    fn splat<S: Lanes>(simd: S, value: Self) -> S::f64s;
    fn add<S: Lanes>(simd: S, a: S::f64s, b: S::f64s) -> S::f64s;
    fn sub<S: Lanes>(simd: S, a: S::f64s, b: S::f64s) -> S::f64s;
    fn mul<S: Lanes>(simd: S, a: S::f64s, b: S::f64s) -> S::f64s;
    fn div<S: Lanes>(simd: S, a: S::f64s, b: S::f64s) -> S::f64s;
    fn min<S: Lanes>(simd: S, a: S::f64s, b: S::f64s) -> S::f64s;
    fn max<S: Lanes>(simd: S, a: S::f64s, b: S::f64s) -> S::f64s;
    fn highest<S: Lanes>(simd: S, a: S::f64s) -> Self;
    fn abs<S: Lanes>(simd: S, a: S::f64s) -> S::f64s;
    fn sqrt<S: Lanes>(simd: S, a: S::f64s) -> S::f64s;
    fn mul_add<S: Lanes>(simd: S, a: S::f64s, b: S::f64s, c: S::f64s) -> S::f64s;
    fn not_below<S: Lanes>(simd: S, a: S::Regs, b: S::Regs) -> u32;
}

macro_rules! real {
    ($real:ty, $splat:ident, $not_below:ident, $highest:ident, $($name:ident($($arg:ident),*) = $op:ident),*) => {
        impl Real for $real {
            #[inline(always)]
            fn nearest(value: f64) -> Self {
                value as $real
            }
            #[inline(always)]
            fn splat<S: Lanes>(simd: S, value: Self) -> S::f64s {
                cast(simd.$splat(value))
            }
            #[inline(always)]
            fn not_below<S: Lanes>(simd: S, a: S::Regs, b: S::Regs) -> u32 {
                simd.$not_below(a, b)
            }
            #[inline(always)]
            fn highest<S: Lanes>(simd: S, a: S::f64s) -> Self {
                simd.$highest(cast(a))
            }
            $(#[inline(always)]
            fn $name<S: Lanes>(simd: S, $($arg: S::f64s),*) -> S::f64s {
                cast(simd.$op($(cast($arg)),*))
            })*
        }
    };
}

real! {
    f64, splat_f64s, not_below_f64, reduce_max_f64s, min(a, b) = min_f64s, max(a, b) = max_f64s,
    add(a, b) = add_f64s, sub(a, b) = sub_f64s, mul(a, b) = mul_f64s, div(a, b) = div_f64s,
    abs(a) = abs_f64s, sqrt(a) = sqrt_f64s, mul_add(a, b, c) = mul_add_e_f64s
}
real! {
    f32, splat_f32s, not_below_f32, reduce_max_f32s, min(a, b) = min_f32s, max(a, b) = max_f32s,
    add(a, b) = add_f32s, sub(a, b) = sub_f32s, mul(a, b) = mul_f32s, div(a, b) = div_f32s,
    abs(a) = abs_f32s, sqrt(a) = sqrt_f32s, mul_add(a, b, c) = mul_add_e_f32s
}

/// 8 float64 or 16 float32 lanes, in registers.
#[derive(Clone, Copy)]
pub(crate) struct Pack<S: Lanes, T = f64> {
    simd: S,
    pub(crate) regs: S::Regs,
    lane: PhantomData<T>,
}

/// Applies a method of [`Real`] to each register of some packs.
macro_rules! lanewise {
    ($op:ident($first:ident $(, $rest:ident)*)) => {{
        let mut out = $first;
        for i in 0..out.regs.as_ref().len() {
            out.regs.as_mut()[i] =
                T::$op($first.simd, $first.regs.as_ref()[i] $(, $rest.regs.as_ref()[i])*);
        }
        out
    }};
}

impl<S: Lanes, T: Real> Pack<S, T> {
    #[inline(always)]
    pub(crate) fn new(simd: S, regs: S::Regs) -> Self {
        Self { simd, regs, lane: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn zero(simd: S) -> Self {
        Self::new(simd, Zeroable::zeroed())
    }

    #[inline(always)]
    pub(crate) fn splat(simd: S, value: T) -> Self {
        let mut out = Self::zero(simd);
        for register in out.regs.as_mut() {
            *register = T::splat(simd, value);
        }
        out
    }

    /// Every lane holds `value`, rounded to the lane's type.
    #[inline(always)]
    pub(crate) fn constant(simd: S, value: f64) -> Self {
        Self::splat(simd, T::nearest(value))
    }

    #[inline(always)]
    pub(crate) fn load(simd: S, line: &CacheLine) -> Self {
        Self::new(simd, cast(*line))
    }

    #[inline(always)]
    pub(crate) fn line(self) -> CacheLine {
        cast(self.regs)
    }

    /// `self * b + c`, with one rounding where the processor can.
    #[inline(always)]
    pub(crate) fn mul_add(self, b: Self, c: Self) -> Self {
        lanewise!(mul_add(self, b, c))
    }

    #[inline(always)]
    pub(crate) fn abs(self) -> Self {
        lanewise!(abs(self))
    }

    #[inline(always)]
    pub(crate) fn sqrt(self) -> Self {
        lanewise!(sqrt(self))
    }

    #[inline(always)]
    pub(crate) fn min(self, other: Self) -> Self {
        lanewise!(min(self, other))
    }

    #[inline(always)]
    pub(crate) fn max(self, other: Self) -> Self {
        lanewise!(max(self, other))
    }

    /// The highest lane.
    #[inline(always)]
    pub(crate) fn highest(self) -> T {
        let mut top = self.regs.as_ref()[0];
        for &register in &self.regs.as_ref()[1..] {
            top = T::max(self.simd, top, register);
        }
        T::highest(self.simd, top)
    }

    /// A bit for each lane that is at least `threshold`'s, or NaN.
    #[inline(always)]
    pub(crate) fn not_below(self, threshold: Self) -> u32 {
        T::not_below(self.simd, self.regs, threshold.regs)
    }
}

impl<S: Lanes> Pack<S> {
    #[inline(always)]
    pub(crate) fn sum(self) -> f64 {
        let x = self.line().0;
        ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]))
    }

    /// The nearest integers, for magnitudes below 2⁵¹, and words whose low bits hold them too.
    #[inline(always)]
    pub(crate) fn round(self) -> (Self, [u64; 8]) {
        let shift = Self::splat(self.simd, 1.5 * (1_u64 << 52) as f64);
        let shifted = self + shift;
        (shifted - shift, cast(shifted.regs))
    }

    /// `e` to the power of each lane, which must be from −700 to 700.
    #[inline(always)]
    pub(crate) fn exp(self) -> Self {
        use std::f64::consts::{LN_2, LOG2_E};
        let (simd, (twos, mut bits)) = (self.simd, (self * Self::splat(self.simd, LOG2_E)).round());
        // The second constant is what LN_2 lacks of ln 2.
        let rest = twos.mul_add(Self::splat(simd, -LN_2), self);
        let rest = twos.mul_add(Self::splat(simd, -2.319_046_813_846_299_6e-17), rest);
        // Taylor's series to the 13th power, as its even and its odd half.
        let (square, mut halves) = (rest * rest, [Self::zero(simd); 2]);
        for power in (0..INVERSE_FACTORIALS.len()).rev() {
            halves[power % 2] =
                halves[power % 2].mul_add(square, Self::splat(simd, INVERSE_FACTORIALS[power]));
        }
        for word in &mut bits {
            *word = word.wrapping_add(1023) << 52;
        }
        halves[1].mul_add(rest, halves[0]) * Self::new(simd, cast(bits))
    }

    /// Lane `r` of the result is the sum of the lanes of `packs[r]`.
    #[inline(always)]
    pub(crate) fn sum_each(packs: [Self; 8]) -> Self {
        let [a, b, c, d, e, f, g, h] = packs;
        let rows = [a.regs, b.regs, c.regs, d.regs, e.regs, f.regs, g.regs, h.regs];
        Self::new(a.simd, a.simd.sum_each(rows))
    }
}

const INVERSE_FACTORIALS: [f64; 14] = {
    let (mut terms, mut power) = ([1.0; 14], 1);
    while power < terms.len() {
        terms[power] = terms[power - 1] / power as f64;
        power += 1;
    }
    terms
};

macro_rules! operators {
    ($($trait:ident::$name:ident),*) => {$(
        impl<S: Lanes, T: Real> $trait for Pack<S, T> {
            type Output = Self;

            #[inline(always)]
            fn $name(self, other: Self) -> Self {
                lanewise!($name(self, other))
            }
        }
    )*};
}

operators!(Add::add, Sub::sub, Mul::mul, Div::div);
