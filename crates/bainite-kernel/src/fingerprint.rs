//! Arithmetic modulo a large prime, in which [`Program::fingerprints`] evaluates a program.

use std::hash::{Hash, Hasher};

use xxhash_rust::xxh3::Xxh3Default;

use crate::intrinsic::Intrinsic;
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

/// The inverse of a matrix of order `n`, row by row, unless it is singular.
fn inverse(n: usize, entries: &[u64]) -> Option<Vec<u64>> {
    let augment = |(i, row): (usize, &[u64])| row.iter().copied().chain((0..n).map(|j| u64::from(i == j))).collect();
    let mut rows: Vec<Vec<u64>> = entries.chunks(n).enumerate().map(augment).collect();
    for k in 0..n {
        let pivot = (k..n).find(|&i| rows[i][k] != 0)?;
        rows.swap(k, pivot);
        let scale = power(rows[k][k], PRIME - 2);
        rows[k].iter_mut().for_each(|x| *x = mul(*x, scale));
        for i in (0..n).filter(|&i| i != k) {
            rows[i] = rows[i].iter().zip(&rows[k]).map(|(&x, &y)| sub(x, mul(rows[i][k], y))).collect();
        }
    }
    Some(rows.iter().flat_map(|row| row[n..].to_vec()).collect())
}

fn results(intrinsic: &Intrinsic, arguments: Vec<u64>) -> Vec<u64> {
    let call = opaque((intrinsic, &arguments));
    let exact = match intrinsic {
        Intrinsic::Inverse(n) => inverse(*n, &arguments),
        Intrinsic::Frozen => Some(arguments),
        Intrinsic::Remainder { .. } => Some(vec![0]),
        _ => None,
    };
    exact.unwrap_or_else(|| (0..intrinsic.results()).map(|result| opaque((call, result))).collect())
}

impl Program {
    /// The outputs in the arithmetic of [`fingerprint`](self), where nothing is rounded.
    ///
    /// At [`random`] inputs, two outputs with one fingerprint are the same function, and one whose fingerprint is zero
    /// vanishes, but for a chance of about their degree in 2⁶⁴. Different fingerprints prove nothing: functions other
    /// than arithmetic and `select` obey no identities here, and a kernel rounds the constants that it
    /// combines. Neither [`derivatives`](crate::derivatives) nor [`Program::call`] on traced inputs rounds any.
    pub fn fingerprints(&self, inputs: &[u64]) -> Vec<u64> {
        let graph = &self.graph;
        let (mut prints, mut calls) = (Vec::<u64>::with_capacity(graph.values.len()), vec![None; graph.calls.len()]);
        for (id, &(op, kind)) in graph.ids().zip(&graph.values) {
            if let Some((call, result)) = graph.result_of(id) {
                let arguments = || graph.operands(id).map(|id| prints[id.index()]).collect();
                let print =
                    calls[call].get_or_insert_with(|| results(&graph.calls[call].intrinsic, arguments()))[result];
                prints.push(print);
                continue;
            }
            prints.push(match op {
                Op::Real(bits) => constant(f64::from_bits(bits)),
                Op::Int(x) => x.into(),
                Op::Bool(x) => x.into(),
                Op::Input(i) => inputs.get(i as usize).map_or_else(|| opaque(op), |x| x % PRIME),
                Op::Unary(Unary::Neg, a) => neg(prints[a.index()]),
                Op::Unary(Unary::Not, a) => sub(1, prints[a.index()]),
                Op::Unary(Unary::Abs, a) => opaque((Unary::Abs, prints[a.index()].min(neg(prints[a.index()])))),
                Op::NanGuard(_) => 1,
                Op::Identity(a) => prints[a.index()],
                Op::Unary(op, a) => opaque((op, prints[a.index()])),
                Op::Binary(op, a, b) | Op::Unfolded(op, a, b) => binary(op, kind, prints[a.index()], prints[b.index()]),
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
