//! The two precisions behind one trait.

use std::ops::{Add, Div, Mul, Sub};

use pulp::Simd;

/// What an array holds. Any bits are a value.
pub trait Storable: Copy + Default {
    fn plus(self, other: Self) -> Self;
}

impl Storable for u32 {
    #[inline(always)]
    fn plus(self, other: u32) -> u32 {
        self.wrapping_add(other)
    }
}

/// `f32` or `f64`.
pub trait Real:
    Storable + PartialOrd + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// As many as one of the processor's registers holds.
    type Vector<S: Simd>: Copy;

    fn nearest(x: f64) -> Self;
    fn widen(self) -> f64;
    fn high_word(self) -> u32;
    fn from_high_word(word: u32) -> Self;
    fn splat<S: Simd>(self, simd: S) -> Self::Vector<S>;
    fn product<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    /// `a * b + c`, rounded once where the processor can.
    fn mul_add<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>, c: Self::Vector<S>) -> Self::Vector<S>;
    fn negated<S: Simd>(simd: S, a: Self::Vector<S>) -> Self::Vector<S>;
}

macro_rules! reals {
    ($($real:ident $vector:ident $splat:ident $mul:ident $mul_add:ident $neg:ident,)*) => {$(
        impl Storable for $real {
            #[inline(always)]
            fn plus(self, other: $real) -> $real { self + other }
        }

        impl Real for $real {
            type Vector<S: Simd> = S::$vector;

            #[inline(always)]
            fn nearest(x: f64) -> $real { x as $real }
            #[inline(always)]
            fn widen(self) -> f64 { self.into() }
            #[inline(always)]
            fn high_word(self) -> u32 { (self.to_bits() >> (8 * size_of::<$real>() - 32)) as u32 }
            #[inline(always)]
            fn from_high_word(word: u32) -> $real {
                $real::from_bits((u64::from(word) << (8 * size_of::<$real>() - 32)) as _)
            }
            #[inline(always)]
            fn splat<S: Simd>(self, simd: S) -> S::$vector { simd.$splat(self) }
            #[inline(always)]
            fn product<S: Simd>(simd: S, a: S::$vector, b: S::$vector) -> S::$vector { simd.$mul(a, b) }
            #[inline(always)]
            fn mul_add<S: Simd>(simd: S, a: S::$vector, b: S::$vector, c: S::$vector) -> S::$vector {
                simd.$mul_add(a, b, c)
            }
            #[inline(always)]
            fn negated<S: Simd>(simd: S, a: S::$vector) -> S::$vector { simd.$neg(a) }
        }
    )*};
}

reals! {
    f32 f32s splat_f32s mul_f32s mul_add_e_f32s neg_f32s,
    f64 f64s splat_f64s mul_f64s mul_add_e_f64s neg_f64s,
}
