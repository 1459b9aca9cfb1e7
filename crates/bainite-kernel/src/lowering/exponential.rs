//! The exponential, the logarithm, powers and the hyperbolic functions.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

use super::format::{Format, is_negative, negated_if, opaque, series};
use crate::expr::Expr;

fn factorial(n: u32) -> f64 {
    (1..=n).map(f64::from).product()
}

impl Format {
    /// `sinh x` if `z = x²`, and `sin x` if `z = -x²`, for `|x| ≤ 1`.
    pub fn odd_series(&self, x: Expr, z: Expr) -> Expr {
        x + x * z * series(z, self.sine_terms - 1, |k| factorial(2 * k + 3))
    }

    /// `cosh x` if `z = x²`, and `cos x` if `z = -x²`, for `|x| ≤ 1`.
    pub fn even_series(&self, z: Expr) -> Expr {
        series(z, self.sine_terms, |k| factorial(2 * k))
    }

    /// The exponential of `high + low`, where the sum is not rounded. It is anything for a NaN.
    fn exp_of_sum(&self, high: Expr, low: Expr) -> Expr {
        let x = high + low;
        let k = (x * LOG2_E + 0.5).floor();
        let r = opaque(high - k * self.ln2[0]) + opaque(low - k * self.ln2[1]);
        // 2ᵏ in two factors reaches the subnormal numbers and infinity.
        let fields = (k + f64::from(2 * self.bias)).to_int();
        let half = fields >> 1;
        let y =
            opaque(series(r, self.exp_terms, factorial) * self.power_of_two(half)) * self.power_of_two(fields - half);
        x.lt(-self.exp_limit).select(0.0, x.gt(self.exp_limit).select(self.infinity(), y))
    }

    pub fn exp(&self, x: Expr) -> Expr {
        self.is_nan(x).select(x, self.exp_of_sum(x, Expr::ZERO))
    }

    /// The logarithm of a positive finite number as two terms, the first with half the digits.
    ///
    /// With `x = 2ᵉ (1 + f)` and `s = f / (2 + f)`, it is `e ln 2 + 2 atanh s`.
    fn ln_as_sum(&self, x: Expr) -> [Expr; 2] {
        let is_subnormal = self.exponent_field(x).equals(0);
        let normal = is_subnormal.select(x * 2_f64.powi(64), x);
        let m = self.significand(normal);
        let is_high = m.gt(SQRT_2);
        let bias = is_subnormal.select(f64::from(self.bias + 64), f64::from(self.bias));
        let e = opaque((self.exponent_field(normal) + is_high.to_int()).to_real() - bias);
        let f = opaque(is_high.select(0.5 * m, m) - 1.0);
        let s = f / (2.0 + f);
        let (s_high, f_high) = (self.leading(s), self.leading(f));
        let s_low = (opaque(opaque(f - 2.0 * s_high) - s_high * f_high) - s_high * opaque(f - f_high)) / (2.0 + f);
        let tail = s * (s * s) * series(s * s, self.atanh_terms, |k| f64::from(2 * k + 3));
        let rest = opaque(2.0 * (s_low + tail) + e * self.ln2[1]);
        let high = self.leading(e * self.ln2[0] + 2.0 * s_high + rest);
        [high, opaque(opaque(opaque(e * self.ln2[0] - high) + 2.0 * s_high) + rest)]
    }

    pub fn ln(&self, x: Expr) -> Expr {
        let [high, low] = self.ln_as_sum(x);
        let y = is_negative(x).select(self.nan(), self.is_finite(x).select(high + low, x));
        (x.equals(0.0) & !self.is_nan(x)).select(self.non_finite(f64::NEG_INFINITY), y)
    }

    pub fn pow(&self, x: Expr, y: Expr) -> Expr {
        let (size, y_high) = (x.abs(), self.leading(y));
        let [high, low] = self.ln_as_sum(size);
        let z = self.exp_of_sum(opaque(y_high * high), opaque(opaque(y - y_high) * high + y * low));

        // The special values are those of C's `pow`.
        let (x_is_finite, y_is_finite) = (self.is_finite(x), self.is_finite(y));
        let is_extreme = !x_is_finite | !y_is_finite | size.equals(0.0) | (y * high).abs().gt(2.0 * self.exp_limit);
        let z = is_extreme.select((size.gt(1.0) ^ is_negative(y)).select(self.infinity(), 0.0), z);
        let z = size.equals(1.0).select(1.0, z);
        let is_whole = |y: Expr| y.floor().equals(y);
        let is_odd = y_is_finite & is_whole(y) & !is_whole(0.5 * y);
        let z = negated_if(z, is_odd & is_negative(x));
        let is_complex = x.lt(0.0) & x_is_finite & y_is_finite & !is_whole(y);
        let z = (self.is_nan(x) | self.is_nan(y) | is_complex).select(self.nan(), z);
        ((y.equals(0.0) & y_is_finite) | (x.equals(1.0) & x_is_finite)).select(1.0, z)
    }

    /// Half the exponential of `|x|`, which overflows no sooner than the hyperbolic functions do.
    fn half_exp(&self, x: Expr) -> Expr {
        self.is_nan(x).select(x, self.exp_of_sum(x.abs(), (-LN_2).into()))
    }

    pub fn sinh(&self, x: Expr) -> Expr {
        let h = self.half_exp(x);
        x.abs().lt(1.0).select(self.odd_series(x, x * x), negated_if(h - 0.25 / h, is_negative(x)))
    }

    pub fn cosh(&self, x: Expr) -> Expr {
        let h = self.half_exp(x);
        x.abs().lt(1.0).select(self.even_series(x * x), h + 0.25 / h)
    }

    pub fn tanh(&self, x: Expr) -> Expr {
        let near = self.odd_series(x, x * x) / self.even_series(x * x);
        let far = 1.0 - 1.0 / (self.half_exp(2.0 * x) + 0.5);
        x.abs().lt(1.0).select(near, negated_if(far, is_negative(x)))
    }
}
