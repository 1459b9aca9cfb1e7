//! The two precisions, and what the bits of a real say.

use crate::expr::Expr;
use crate::int::{Bool, Int};
use crate::ir::{Op, Unary};
use crate::tape::{Value, emit};

const SIGN: u32 = 1 << 31;

/// What depends on the precision.
pub(super) struct Format {
    /// The 32-bit words of a real.
    pub words: usize,
    /// The bits of the fraction in the high word.
    pub high_fraction: u32,
    /// The exponent field of 1.
    pub bias: u32,
    /// Beyond this the exponential has overflowed, or underflowed to zero.
    pub exp_limit: f64,
    /// Up to this, multiples of the terms of `half_pi` are exact.
    pub reduction_limit: f64,
    /// ln 2 as a sum whose first term has few digits.
    pub ln2: [f64; 2],
    /// π/2 as a sum in which all terms but the last have few digits.
    pub half_pi: &'static [f64],
    /// The terms of the series for exp.
    pub exp_terms: u32,
    /// The terms of the series for sin, cos, sinh and cosh.
    pub sine_terms: u32,
    pub atanh_terms: u32,
    pub atan_terms: u32,
}

/// The same number, of which the compiler knows nothing.
pub(super) fn opaque(x: Expr) -> Expr {
    emit([x.entry()], |[a]| Op::Unary(Unary::Opaque, a))
}

/// The 32 bits of a real that hold its sign and its exponent.
pub fn high_word(x: Expr) -> Int {
    emit([x.entry()], |[a]| Op::Unary(Unary::HighWord, a))
}

/// The real with this high word, and zeros in any other bits.
pub fn from_high_word(word: Int) -> Expr {
    emit([word.entry()], |[a]| Op::Unary(Unary::FromHighWord, a))
}

/// Whether the sign bit is set, as it is in minus zero.
pub(super) fn is_negative(x: Expr) -> Bool {
    high_word(x).ge(SIGN)
}

pub(super) fn negated_if(x: Expr, negate: Bool) -> Expr {
    negate.select(-x, x)
}

/// Some drivers convert through a signed integer.
pub(super) fn to_int(x: Expr) -> Int {
    let is_high = x.ge(f64::from(SIGN));
    is_high.select(x - f64::from(SIGN), x).to_int() | is_high.select_int(SIGN, 0)
}

/// The sum of `zᵏ / divisor(k)` for `k` below `terms`, by Horner's rule.
pub(super) fn series(z: Expr, terms: u32, divisor: impl Fn(u32) -> f64) -> Expr {
    (0..terms).rev().fold(Expr::ZERO, |sum, k| sum * z + 1.0 / divisor(k))
}

impl Format {
    pub const SINGLE: Format = Format {
        words: 1,
        high_fraction: 23,
        bias: 127,
        exp_limit: 110.0,
        reduction_limit: 4096.0,
        ln2: [0.693115234375, 3.1946184945309415e-05],
        half_pi: &[
            1.5703125,
            0.0004837512969970703,
            7.543712854385376e-08,
            6.076561476220377e-11,
            5.390302858158119e-15,
        ],
        exp_terms: 8,
        sine_terms: 6,
        atanh_terms: 6,
        atan_terms: 9,
    };

    pub const DOUBLE: Format = Format {
        words: 2,
        high_fraction: 20,
        bias: 1023,
        exp_limit: 760.0,
        reduction_limit: 2097152.0,
        ln2: [0.6931471803691238, 1.9082149292705877e-10],
        half_pi: &[1.5707963267341256, 6.07710049817245e-11, 8.333742909677158e-20, 8.843720566135701e-29],
        exp_terms: 14,
        sine_terms: 10,
        atanh_terms: 12,
        atan_terms: 21,
    };

    pub fn rounded(&self, x: f64) -> f64 {
        if self.words == 1 { f64::from(x as f32) } else { x }
    }

    /// The high word of infinity.
    fn infinite_word(&self) -> u32 {
        (2 * self.bias + 1) << self.high_fraction
    }

    /// NaN, or else the infinity with the sign of `x`. Shaders have no literal for either.
    pub fn non_finite(&self, x: f64) -> Expr {
        let word = if x.is_nan() { !SIGN } else { self.infinite_word() | if x < 0.0 { SIGN } else { 0 } };
        opaque(from_high_word(word.into()))
    }

    pub fn nan(&self) -> Expr {
        self.non_finite(f64::NAN)
    }

    pub fn infinity(&self) -> Expr {
        self.non_finite(f64::INFINITY)
    }

    pub fn is_finite(&self, x: Expr) -> Bool {
        (high_word(opaque(x)) & !SIGN).lt(self.infinite_word())
    }

    /// Arithmetic makes only quiet NaNs, whose mark is in the high word.
    pub fn is_nan(&self, x: Expr) -> Bool {
        (high_word(opaque(x)) & !SIGN).gt(self.infinite_word())
    }

    pub fn min(&self, a: Expr, b: Expr) -> Expr {
        (b.lt(a) | self.is_nan(a)).select(b, a)
    }

    pub fn max(&self, a: Expr, b: Expr) -> Expr {
        (a.lt(b) | self.is_nan(a)).select(b, a)
    }

    /// At most half the digits, so that the product of two such numbers is exact. In `f64` it is the high word.
    pub fn leading(&self, x: Expr) -> Expr {
        let mask = if self.words == 1 { !0xfff } else { !0 };
        opaque(from_high_word(high_word(x) & mask))
    }

    /// The exponent, with its bias.
    pub fn exponent_field(&self, x: Expr) -> Int {
        (high_word(x) & !SIGN) >> self.high_fraction
    }

    /// The power of two with this exponent field.
    pub fn power_of_two(&self, field: Int) -> Expr {
        from_high_word(field << self.high_fraction)
    }

    /// A normal number, scaled by a power of two into `1..2`.
    pub fn significand(&self, x: Expr) -> Expr {
        // The reciprocal of the largest power of two is subnormal, so twice it is the factor.
        opaque(x * self.power_of_two(Int::from(2 * self.bias + 1) - self.exponent_field(x))) * 0.5
    }
}
