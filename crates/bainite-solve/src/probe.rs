//! What an operator reveals when it meets random vectors.

use bainite_backend::{uniform, uniform_real};
use bainite_error::Result;
use bainite_kernel::{Expr, Int};
use bainite_sparse::{Operator, Vector};

use crate::solver::vectors;

/// A one-to-one mixing of the integers of `bits` bits, inside a trace.
pub fn scramble(value: Int, bits: u32) -> Int {
    let (mask, half) = (uniform(u32::MAX >> (32 - bits)), uniform(bits.div_ceil(2)));
    [0x9E37_79B1, 0x85EB_CA6B, 0xC2B2_AE35].into_iter().fold(value, |value, odd| {
        let value = (value * odd + 1) & mask;
        value ^ (value >> half)
    })
}

/// Fills a vector with numbers between −1 and 1 that the seed fixes.
pub fn randomise(vector: &mut Vector, seed: u32) -> Result<()> {
    let first = vector.distribution().range().start;
    vector.assign("randomise", |i| {
        let key = uniform(seed ^ ((first >> 32) as u32).reverse_bits());
        let mixed = scramble(scramble(i + uniform(first as u32), 32) + key, 32);
        (mixed >> 8).to_real() / f64::from(1 << 23) - 1.0
    })
}

/// 1 at each unknown whose row has an entry beside the diagonal, and 0 at the rest, which include the fixed ones.
/// An operator without a diagonal gets zeros.
pub fn coupled_unknowns(operator: &dyn Operator, like: &Vector) -> Result<Vector> {
    let [mut coupled, mut diagonal, mut x, mut y] = vectors(like)?;
    if !operator.diagonal_into(&mut diagonal)? {
        return Ok(coupled);
    }
    // The other entries of a row may cancel against one random vector, but hardly against two.
    for seed in 0..2 {
        randomise(&mut x, seed)?;
        operator.apply(&x, &mut y)?;
        coupled.modify("find_coupled", |i, earlier| {
            let own = diagonal.load(i) * x.load(i);
            let rounding = uniform_real(4.0 * like.device().precision().epsilon()) * own.abs();
            (y.load(i) - own).abs().gt(rounding).select(Expr::ONE, earlier)
        })?;
    }
    Ok(coupled)
}
