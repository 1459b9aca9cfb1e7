//! Arithmetic modulo a large prime, in which [`Program::fingerprints`] evaluates a program.

use std::hash::{Hash, Hasher};

use xxhash_rust::xxh3::Xxh3Default;

use crate::ir::{Binary, Op, Type, Unary};
use crate::program::Program;

// Modulo a Mersenne prime the powers of two repeat after a few dozen, and distinct constants would collide.
const PRIME: u64 = u64::MAX - 58;

/// An element that looks random, and is the same for the same seed.
pub fn random(seed: u64) -> u64 {
    opaque(("seed", seed))
}

/// The sum of two elements.
pub fn add(a: u64, b: u64) -> u64 {
    ((u128::from(a) + u128::from(b)) % u128::from(PRIME)) as u64
}

/// The product of two elements.
pub fn mul(a: u64, b: u64) -> u64 {
    (u128::from(a) * u128::from(b) % u128::from(PRIME)) as u64
}

/// The negative of an element.
pub fn neg(a: u64) -> u64 {
    (PRIME - a % PRIME) % PRIME
}

/// The element that stands for a constant.
pub fn constant(x: f64) -> u64 {
    if !x.is_finite() {
        return opaque(x.to_bits());
    }
    let (fraction, exponent) = libm::frexp(x.abs());
    let (mantissa, exponent) = (libm::ldexp(fraction, 53) as u64, exponent - 53);
    let base = if exponent < 0 { PRIME / 2 + 1 } else { 2 };
    let magnitude = mul(mantissa, power(base, exponent.unsigned_abs().into()));
    if x < 0.0 { neg(magnitude) } else { magnitude }
}

fn sub(a: u64, b: u64) -> u64 {
    add(a, neg(b))
}

fn power(mut base: u64, mut exponent: u64) -> u64 {
    let mut result = 1;
    while exponent > 0 {
        if exponent & 1 == 1 {
            result = mul(result, base);
        }
        (base, exponent) = (mul(base, base), exponent >> 1);
    }
    result
}

fn opaque(what: impl Hash) -> u64 {
    let mut hasher = Xxh3Default::new();
    what.hash(&mut hasher);
    hasher.finish() % PRIME
}

/// A condition is a polynomial that is 1 where it holds and 0 elsewhere.
fn binary(op: Binary, kind: Type, a: u64, b: u64) -> u64 {
    match (op, kind) {
        (Binary::Add, Type::Real) => add(a, b),
        (Binary::Sub, Type::Real) => sub(a, b),
        (Binary::Mul, Type::Real) | (Binary::And, Type::Bool) => mul(a, b),
        (Binary::Div, Type::Real) if b != 0 => mul(a, power(b, PRIME - 2)),
        (Binary::Or, Type::Bool) => sub(add(a, b), mul(a, b)),
        _ if op.commutes() => opaque((op, kind, a.min(b), a.max(b))),
        _ => opaque((op, kind, a, b)),
    }
}

impl Program {
    /// The outputs in the arithmetic of [`fingerprint`](self), where nothing is rounded.
    ///
    /// At [`random`] inputs, two outputs with one fingerprint are the same function, and one whose fingerprint is zero
    /// vanishes, but for a chance of about their degree in 2⁶⁴. Different fingerprints prove nothing: functions other
    /// than arithmetic and `select` obey no identities here, and constants were rounded when they were folded.
    pub fn fingerprints(&self, inputs: &[u64]) -> Vec<u64> {
        let mut prints: Vec<u64> = Vec::with_capacity(self.values.len());
        for &(op, kind) in &self.values {
            prints.push(match op {
                Op::Real(bits) => constant(f64::from_bits(bits)),
                Op::Int(x) => x.into(),
                Op::Bool(x) => x.into(),
                Op::Input(i) => inputs.get(i as usize).map_or_else(|| opaque(op), |x| x % PRIME),
                Op::Unary(Unary::Neg, a) => neg(prints[a.index()]),
                Op::Unary(Unary::Not, a) => sub(1, prints[a.index()]),
                Op::Unary(op, a) => opaque((op, prints[a.index()])),
                Op::Binary(op, a, b) => binary(op, kind, prints[a.index()], prints[b.index()]),
                Op::Select(condition, a, b) => {
                    let [h, a, b] = [condition, a, b].map(|id| prints[id.index()]);
                    add(b, mul(h, sub(a, b)))
                }
                _ => opaque(op),
            });
        }
        self.outputs.iter().map(|id| prints[id.index()]).collect()
    }
}
