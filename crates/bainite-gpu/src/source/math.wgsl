// Each paragraph defines one name, and uses only names above it. A shader gets the paragraphs that it needs.
// Drivers lack these functions in f64, and their f32 ones are good to a few digits only.

// The driver cannot know that `launch.zero` is zero, so it cannot fold or reassociate across this.
fn from_bits(bits: Bits) -> Real { return bitcast<Real>(bits ^ Bits(launch.zero)); }

fn fence(x: Real) -> Real { return from_bits(bitcast<Bits>(x)); }

// Drivers may assume that no real is infinite or NaN, so the tests look at bits.
fn magnitude(x: Real) -> Bits { return (bitcast<Bits>(x) ^ Bits(launch.zero)) & ~SIGN; }

fn is_finite(x: Real) -> bool { return magnitude(x) < INFINITE; }

fn is_nan(x: Real) -> bool { return magnitude(x) > INFINITE; }

fn is_negative(x: Real) -> bool { return (bitcast<Bits>(x) & SIGN) != Bits(0); }

fn flip_if(x: Real, flip: bool) -> Real { return bitcast<Real>(bitcast<Bits>(x) ^ select(Bits(0), SIGN, flip)); }

fn nan() -> Real { return from_bits(~SIGN); }

fn infinity() -> Real { return from_bits(INFINITE); }

fn real_min(a: Real, b: Real) -> Real { return select(a, b, (b < a) | is_nan(a)); }

fn real_max(a: Real, b: Real) -> Real { return select(a, b, (a < b) | is_nan(a)); }

// Some drivers convert through a signed integer.
fn to_int(x: Real) -> u32 {
  let is_high = x >= 2147483648.0;
  return u32(select(x, x - 2147483648.0, is_high)) | select(0u, 0x80000000u, is_high);
}

// The leading half of the digits. The product of two such numbers is exact.
fn leading(x: Real) -> Real { return from_bits(bitcast<Bits>(x) & ~((Bits(2) << (FRACTION / 2u)) - Bits(1))); }

fn power_of_two(n: i32) -> Real { return bitcast<Real>(Bits(u32(n + BIAS)) << FRACTION); }

// The exponential of high + low, where the sum is not rounded.
fn exp_of_sum(high: Real, low: Real) -> Real {
  let x = high + low;
  let k = floor(clamp(x, -EXP_LIMIT, EXP_LIMIT) * 1.4426950408889634 + 0.5);
  let r = fence(high - k * LN2_0) + fence(low - k * LN2_1);
  let n = i32(k);
  let y = fence(exp_series(r) * power_of_two(n >> 1u)) * power_of_two(n - (n >> 1u));
  return select(select(y, infinity(), x > EXP_LIMIT), Real(0), x < -EXP_LIMIT);
}

fn real_exp(x: Real) -> Real { return select(exp_of_sum(x, Real(0)), x, is_nan(x)); }

// The logarithm of a positive number as two terms, the first with half the digits.
// With x = 2^e (1 + f) and s = f / (2 + f), it is e ln 2 + 2 atanh s.
fn ln_as_sum(x: Real) -> vec2<Real> {
  let is_tiny = (bitcast<Bits>(x) >> FRACTION) == Bits(0);
  let bits = bitcast<Bits>(select(x, x * power_of_two(64), is_tiny));
  let m = bitcast<Real>((bits & ~(SIGN | INFINITE)) | (Bits(u32(BIAS)) << FRACTION));
  let is_high = m > 1.4142135623730951;
  let e = Real(i32(u32(bits >> FRACTION)) - BIAS + i32(is_high) - select(0, 64, is_tiny));
  let f = fence(select(m, 0.5 * m, is_high) - 1.0);
  let s = f / (2.0 + f);
  let s_high = leading(s);
  let f_high = leading(f);
  let s_low = (fence(fence(f - 2.0 * s_high) - s_high * f_high) - s_high * fence(f - f_high)) / (2.0 + f);
  let rest = fence(2.0 * (s_low + s * s * s * atanh_series(s * s)) + e * LN2_1);
  let high = leading(e * LN2_0 + 2.0 * s_high + rest);
  return vec2<Real>(high, fence(fence(fence(e * LN2_0 - high) + 2.0 * s_high) + rest));
}

fn real_ln(x: Real) -> Real {
  let sum = ln_as_sum(x);
  let y = select(x, sum.x + sum.y, is_finite(x));
  return select(select(y, nan(), is_negative(x)), -infinity(), x == 0.0);
}

fn real_pow(x: Real, y: Real) -> Real {
  let size = abs(x);
  let sum = ln_as_sum(size);
  let y_high = leading(y);
  var z = exp_of_sum(fence(y_high * sum.x), fence(fence(y - y_high) * sum.x + y * sum.y));
  let is_extreme = !is_finite(x) | !is_finite(y) | (size == 0.0) | (abs(y * sum.x) > 2.0 * EXP_LIMIT);
  z = select(z, select(Real(0), infinity(), (size > 1.0) != is_negative(y)), is_extreme);
  z = select(z, Real(1), size == 1.0);
  let is_whole = !is_finite(y) | (floor(y) == y);
  let is_odd = is_finite(y) & is_whole & (floor(0.5 * y) != 0.5 * y);
  z = flip_if(z, is_odd & is_negative(x));
  z = select(z, nan(), is_nan(x) | is_nan(y) | ((x < 0.0) & is_finite(x) & !is_whole));
  return select(z, Real(1), (magnitude(y) == Bits(0)) | ((x == 1.0) & !is_nan(x)));
}

// x = quarter * pi / 2 + rest, up to whole turns.
struct Angle { quarter: u32, rest: Real }

// The high word of a product.
fn product_high(a: u32, b: u32) -> u32 {
  let cross = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
  return (a >> 16u) * (b >> 16u) + (cross >> 16u) + (((a & 0xffffu) * (b >> 16u) + (cross & 0xffffu)) >> 16u);
}

// Payne and Hanek's reduction: the mantissa times those 192 bits of 2 / pi that make neither whole turns nor dust.
fn reduce_huge(x: Real) -> Angle {
  var digits = array<u32, 39>(0u, 0u,
    0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu, 0xdebbc561u,
    0xb7246e3au, 0x424dd2e0u, 0x06492eeau, 0x09d1921cu, 0xfe1deb1cu, 0xb129a73eu, 0xe88235f5u, 0x2ebb4484u,
    0xe99c7026u, 0xb45f7e41u, 0x3991d639u, 0x835339f4u, 0x9c845f8bu, 0xbdf9283bu, 0x1ff897ffu, 0xde05980fu,
    0xef2f118bu, 0x5a0a6d1fu, 0x6d367ecfu, 0x27cb09b7u, 0x4f463f66u, 0x9e5fea2du, 0x7527bac7u, 0xebe5f17bu,
    0x3d0739f7u, 0x8a5292eau, 0x6bfb5fb1u, 0x1f8d5d08u, 0x56033046u);
  let bits = bitcast<Bits>(x);
  let whole = (bits & ~(SIGN | INFINITE)) | (Bits(1) << FRACTION);
  let mantissa = vec2<u32>(u32(whole), u32((whole >> 16u) >> 16u));
  let first = u32(bits >> FRACTION) + 62u - u32(BIAS) - FRACTION;
  var words = array<u32, 6>();
  for (var j = 0u; j < 2u; j += 1u) {
    var carry = 0u;
    for (var i = 0u; i + j < 6u; i += 1u) {
      let at = (first >> 5u) + 5u - i;
      let window = (digits[at] << (first & 31u)) | ((digits[at + 1u] >> 1u) >> (31u - (first & 31u)));
      let partial = window * mantissa[j] + carry;
      let total = partial + words[i + j];
      carry = product_high(window, mantissa[j]) + u32(partial < carry) + u32(total < partial);
      words[i + j] = total;
    }
  }
  let rounds_up = (words[5] & 0x20000000u) != 0u;
  let flip = select(0u, 0xffffffffu, rounds_up);
  var rest = Real(0);
  for (var i = 1u; i < 5u; i += 1u) {
    rest = (rest + Real(words[i] ^ flip)) * power_of_two(-32);
  }
  rest = (rest + Real((words[5] ^ flip) & 0x3fffffffu)) * power_of_two(-30);
  return Angle((words[5] >> 30u) + u32(rounds_up), flip_if(rest * 1.5707963267948966, rounds_up));
}

// For a number that is not negative. The parts of pi / 2 are so short that their multiples are exact.
fn reduce(x: Real) -> Angle {
  if (is_finite(x) & (x > REDUCE_LIMIT)) { return reduce_huge(x); }
  let k = floor(x * 0.6366197723675814 + 0.5);
  let rest = fence(fence(fence(fence(x - k * HALF_PI_0) - k * HALF_PI_1) - k * HALF_PI_2) - k * HALF_PI_3) - k * HALF_PI_4;
  return Angle(u32(k), select(nan(), rest, is_finite(x)));
}

fn sine_in(quarter: u32, r: Real) -> Real {
  let z = -r * r;
  return flip_if(select(r + r * z * odd_series(z), even_series(z), (quarter & 1u) != 0u), (quarter & 2u) != 0u);
}

fn real_sin(x: Real) -> Real {
  let angle = reduce(abs(x));
  return flip_if(sine_in(angle.quarter, angle.rest), is_negative(x));
}

fn real_cos(x: Real) -> Real {
  let angle = reduce(abs(x));
  return sine_in(angle.quarter + 1u, angle.rest);
}

fn real_tan(x: Real) -> Real {
  let angle = reduce(abs(x));
  return flip_if(sine_in(angle.quarter, angle.rest) / sine_in(angle.quarter + 1u, angle.rest), is_negative(x));
}

fn real_atan2(y: Real, x: Real) -> Real {
  let is_steep = magnitude(y) > magnitude(x);
  // Division may give zero for a divisor near the end of the range.
  let large = select(abs(x), abs(y), is_steep);
  let scale = select(Real(1), Real(0.125), large > 1e30);
  var t = fence(scale * select(abs(y), abs(x), is_steep)) / fence(scale * large);
  t = select(t, select(Real(1), Real(0), magnitude(x) == Bits(0)), magnitude(x) == magnitude(y));
  let is_far = t > 0.41421356237309503;
  t = select(t, (t - 1.0) / (t + 1.0), is_far);
  var angle = fence(t - t * t * t * atan_series(-t * t));
  angle = fence(select(angle, 0.7853981633974483 + angle, is_far));
  angle = fence(select(angle, 1.5707963267948966 - angle, is_steep));
  angle = select(angle, 3.141592653589793 - angle, is_negative(x));
  return select(flip_if(angle, is_negative(y)), nan(), is_nan(x) | is_nan(y));
}

fn real_atan(x: Real) -> Real { return real_atan2(x, Real(1)); }

// The other side of a right triangle whose hypotenuse is 1.
fn other_side(x: Real) -> Real { return select(nan(), sqrt(fence(1.0 - x) * fence(1.0 + x)), abs(x) <= 1.0); }

fn real_asin(x: Real) -> Real { return real_atan2(x, other_side(x)); }

fn real_acos(x: Real) -> Real { return real_atan2(other_side(x), x); }

// Half the exponential of the size, which overflows no sooner than the hyperbolic functions do.
fn half_exp(x: Real) -> Real { return select(exp_of_sum(abs(x), Real(-0.6931471805599453)), x, is_nan(x)); }

fn real_sinh(x: Real) -> Real {
  let h = half_exp(x);
  return select(flip_if(h - 0.25 / h, is_negative(x)), x + x * (x * x) * odd_series(x * x), abs(x) < 1.0);
}

fn real_cosh(x: Real) -> Real {
  let h = half_exp(x);
  return select(h + 0.25 / h, even_series(x * x), abs(x) < 1.0);
}

fn real_tanh(x: Real) -> Real {
  let near = (x + x * (x * x) * odd_series(x * x)) / even_series(x * x);
  return select(flip_if(1.0 - 1.0 / (half_exp(2.0 * x) + 0.5), is_negative(x)), near, abs(x) < 1.0);
}
