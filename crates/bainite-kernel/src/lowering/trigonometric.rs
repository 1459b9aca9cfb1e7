//! The trigonometric functions and their inverses.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};

use super::format::{Format, high_word, is_negative, negated_if, opaque, series, to_int};
use crate::control::{Var, when};
use crate::expr::Expr;
use crate::int::{Bool, Int};

/// The binary digits of 2/π, from 2⁶³ down.
#[rustfmt::skip]
const TWO_OVER_PI: [u32; 39] = [
    0, 0, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab, 0xdebbc561,
    0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e, 0xe88235f5, 0x2ebb4484, 0xe99c7026,
    0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b, 0x1ff897ff, 0xde05980f, 0xef2f118b, 0x5a0a6d1f,
    0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d, 0x7527bac7, 0xebe5f17b, 0x3d0739f7, 0x8a5292ea, 0x6bfb5fb1,
    0x1f8d5d08, 0x56033046,
];

/// `±(quadrant · π/2 + rest)`, up to whole turns, with `|rest| ≤ π/4`.
#[derive(Clone, Copy)]
pub(super) struct Angle {
    is_negative: Bool,
    quadrant: Int,
    rest: Expr,
}

/// The high word of a product.
fn product_high(a: Int, b: Int) -> Int {
    let ([a0, a1], [b0, b1]) = ([a & 0xffff, a >> 16], [b & 0xffff, b >> 16]);
    let cross = a1 * b0 + ((a0 * b0) >> 16);
    a1 * b1 + (cross >> 16) + ((a0 * b1 + (cross & 0xffff)) >> 16)
}

/// The product of two numbers, modulo the range of `a`. All have their lowest word first.
fn wrapping_product(a: &[Int], b: &[Int]) -> Vec<Int> {
    let mut words = vec![Int::from(0); a.len()];
    for (shift, &b) in b.iter().enumerate() {
        let mut carry = Int::from(0);
        for (word, &a) in words[shift..].iter_mut().zip(a) {
            let partial = a * b + carry;
            *word = *word + partial;
            let overflows = |sum: Int, term: Int| sum.lt(term).to_int();
            carry = product_high(a, b) + overflows(partial, carry) + overflows(*word, partial);
        }
    }
    words
}

/// `count` words of 2/π from the bit `first` on, which is at most `latest`. The lowest word comes first.
fn digits(first: Int, latest: u32, count: usize) -> Vec<Int> {
    // A barrel shifter finds the words. An array would cost each thread its initialisation, huge argument or not.
    let last_word = latest / 32;
    let mut words: Vec<Int> = TWO_OVER_PI[..=last_word as usize + count].iter().map(|&word| word.into()).collect();
    for bit in (0..=last_word.ilog2()).rev() {
        let (step, is_set) = (1 << bit, (first & (32 << bit)).differs(0));
        let shifted = |i: usize| is_set.select_int(*words.get(i + step).unwrap_or(&words[i]), words[i]);
        words = (0..count + step).map(shifted).collect();
    }
    let shift = first & 31;
    words.windows(2).rev().map(|pair| (pair[0] << shift) | ((pair[1] >> 1) >> (shift ^ 31))).collect()
}

impl Format {
    /// The digits of a normal number as an integer, the lowest word first.
    fn mantissa(&self, x: Expr) -> Vec<Int> {
        let one = 1 << self.high_fraction;
        let high = (high_word(x) & (one - 1)) | one;
        if self.words == 1 {
            return vec![high];
        }
        let m = self.significand(x);
        vec![to_int(opaque(m - self.leading(m)) * 2_f64.powi(52)), high]
    }

    /// Payne and Hanek's reduction: the mantissa times those digits of 2/π that give neither whole turns nor a
    /// negligible term. Three words for each of a real's cover the worst cancellation.
    fn reduce_huge(&self, x: Expr) -> (Int, Expr) {
        let fraction = self.high_fraction + 32 * (self.words as u32 - 1);
        // The digit at this exponent field less `offset` stands for two quadrants in the product.
        let offset = self.bias + fraction - 62;
        let digits = digits(self.exponent_field(x) - offset, 2 * self.bias - offset, 3 * self.words);
        let words = wrapping_product(&digits, &self.mantissa(x));
        let top = words[words.len() - 1];
        let rounds_up = (top & (1 << 29)).differs(0);
        let complement = rounds_up.select_int(u32::MAX, 0);
        let lower = words[..words.len() - 1].iter().skip(self.words - 1);
        let lower = lower.fold(Expr::ZERO, |sum, &word| (sum + (word ^ complement).to_real()) * 2_f64.powi(-32));
        let rest = (lower + ((top ^ complement) & ((1 << 30) - 1)).to_real()) * (FRAC_PI_2 * 2_f64.powi(-30));
        ((top >> 30) + rounds_up.to_int(), negated_if(rest, rounds_up))
    }

    /// Cody and Waite's reduction, and Payne and Hanek's where that fails.
    pub fn reduce(&self, x: Expr) -> Angle {
        let (size, is_finite) = (x.abs(), self.is_finite(x));
        let k = (size * FRAC_2_PI + 0.5).floor();
        let rest = self.half_pi.iter().fold(size, |rest, &term| opaque(rest - k * term));
        let (quadrant, rest) = (Var::<Int>::new(k.to_int()), Var::<Expr>::new(is_finite.select(rest, self.nan())));
        when(is_finite & size.gt(self.reduction_limit), || {
            let reduced = self.reduce_huge(size);
            quadrant.set(reduced.0);
            rest.set(reduced.1);
        });
        Angle { is_negative: is_negative(x), quadrant: quadrant.get(), rest: rest.get() }
    }

    /// `sin(quadrant · π/2 + r)`.
    fn sine(&self, quadrant: Int, r: Expr) -> Expr {
        let z = -(r * r);
        let y = (quadrant & 1).equals(0).select(self.odd_series(r, z), self.even_series(z));
        negated_if(y, (quadrant & 2).differs(0))
    }

    pub fn sin(&self, angle: Angle) -> Expr {
        negated_if(self.sine(angle.quadrant, angle.rest), angle.is_negative)
    }

    pub fn cos(&self, angle: Angle) -> Expr {
        self.sine(angle.quadrant + 1, angle.rest)
    }

    pub fn atan2(&self, y: Expr, x: Expr) -> Expr {
        let (height, width) = (opaque(y).abs(), opaque(x).abs());
        let is_steep = height.gt(width);
        let (small, large) = (is_steep.select(width, height), is_steep.select(height, width));
        // Division may give zero for a divisor near the end of the range.
        let scale = large.gt(1e30).select(0.125, 1.0);
        let t = opaque(scale * small) / opaque(scale * large);
        let t = height.equals(width).select(width.equals(0.0).select(0.0, 1.0), t);
        // atan t = π/4 + atan((t - 1) / (t + 1))
        let is_far = t.gt(SQRT_2 - 1.0);
        let t = is_far.select((t - 1.0) / (t + 1.0), t);
        let angle = opaque(t - t * (t * t) * series(-(t * t), self.atan_terms, |k| f64::from(2 * k + 3)));
        let angle = opaque(is_far.select(FRAC_PI_4 + angle, angle));
        let angle = opaque(is_steep.select(FRAC_PI_2 - angle, angle));
        let angle = is_negative(x).select(PI - angle, angle);
        (self.is_nan(x) | self.is_nan(y)).select(self.nan(), negated_if(angle, is_negative(y)))
    }

    /// The other leg of a right triangle whose hypotenuse is 1.
    pub fn other_leg(&self, x: Expr) -> Expr {
        x.abs().le(1.0).select((opaque(1.0 - x) * opaque(1.0 + x)).sqrt(), self.nan())
    }
}
