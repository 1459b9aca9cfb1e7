//! The exponential and the logarithm without branches, so that a loop over lanes is vectorised.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
use std::hint::select_unpredictable as choose;

/// The leading bits of ln 2, few enough that their product with an exponent is exact.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() & !0xffff_ffff);

/// What the true ln 2 has beyond those.
const LN_2_LOW: f64 = (LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;

/// A sum with this number is rounded to a whole one, which its low bits hold.
const ROUNDER: f64 = (3_u64 << 51) as f64;

const FRACTION_BITS: u32 = 52;

/// The coefficients of `(eʳ - 1 - r) / r²`, highest first: enough for `|r| ≤ ln 2 / 2`.
const EXP_SERIES: [f64; 12] = {
    let (mut series, mut factorial, mut n) = ([0.0; 12], 1.0, 2);
    while n < 14 {
        factorial *= n as f64;
        series[13 - n] = 1.0 / factorial;
        n += 1;
    }
    series
};

/// The coefficients of `(2 atanh s - 2 s) / s³` in `s²`, highest first: enough for `|s| ≤ 0.172`.
const ATANH_SERIES: [f64; 10] = {
    let (mut series, mut n) = ([0.0; 10], 0);
    while n < 10 {
        series[9 - n] = 2.0 / (2 * n + 3) as f64;
        n += 1;
    }
    series
};

#[inline(always)]
fn polynomial<const N: usize>(coefficients: [f64; N], x: f64) -> f64 {
    let mut sum = coefficients[0];
    for i in 1..N {
        sum = sum * x + coefficients[i];
    }
    sum
}

#[inline(always)]
fn power_of_two(exponent: f64) -> f64 {
    f64::from_bits((exponent + (ROUNDER + 1023.0)).to_bits() << FRACTION_BITS)
}

#[inline(always)]
pub fn exp(x: f64) -> f64 {
    let x = x.clamp(-750.0, 750.0);
    let exponent = (x * LOG2_E + ROUNDER) - ROUNDER;
    let r = (x - exponent * LN_2_HIGH) - exponent * LN_2_LOW;
    // Two factors reach the subnormal numbers and infinity.
    let half = (0.5 * exponent + ROUNDER) - ROUNDER;
    (1.0 + (r + r * r * polynomial(EXP_SERIES, r))) * power_of_two(half) * power_of_two(exponent - half)
}

#[inline(always)]
pub fn ln(x: f64) -> f64 {
    let shift = choose(x < f64::MIN_POSITIVE, 54.0, 0.0);
    // The exponent steps at √2 in place of 2, so that the rest lies close to 1.
    let bits = (x * power_of_two(shift)).to_bits().wrapping_add(1.0_f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let exponent = f64::from_bits(ROUNDER.to_bits() + (bits >> FRACTION_BITS)) - (ROUNDER + 1023.0) - shift;
    let rest = f64::from_bits((bits & ((1 << FRACTION_BITS) - 1)) + FRAC_1_SQRT_2.to_bits()) - 1.0;
    // ln(1 + f) = 2 atanh s with s = f / (2 + f), and 2 s = f - s f.
    let s = rest / (2.0 + rest);
    let correction = s * (rest - s * s * polynomial(ATANH_SERIES, s * s)) - exponent * LN_2_LOW;
    let finite = exponent * LN_2_HIGH + (rest - correction);
    choose(x > 0.0, choose(x < f64::INFINITY, finite, x), choose(x == 0.0, f64::NEG_INFINITY, f64::NAN))
}
