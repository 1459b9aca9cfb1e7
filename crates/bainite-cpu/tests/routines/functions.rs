//! Arithmetic, against the host's.

use bainite_backend::{Precision, Reals};
use bainite_error::Result;
use bainite_kernel::Expr;
use bainite_kernel::ir::{Binary, Unary};

use crate::cpu;

/// Numbers of every size and both signs, close ones around 0 and 1, and the special ones.
fn samples() -> Vec<f64> {
    let special = [0.0, f64::INFINITY, f64::NAN, f64::MAX, f64::MIN_POSITIVE, 5e-324, 709.78, 709.79, 745.13, 745.14];
    let wide = (0..3000_u64).map(|i| f64::from_bits(i.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 1));
    let even = (0..3000).flat_map(|i| [0.2503, 0.000701].map(|step| f64::from(i) * step));
    let near_one = (1..53).flat_map(|bits| [1.0 + 0.5_f64.powi(bits), 1.0 - 0.5_f64.powi(bits)]);
    special.into_iter().chain(wide).chain(even).chain(near_one).flat_map(|x| [x, -x]).collect()
}

#[test]
fn functions_are_right_to_the_last_two_bits() -> Result<()> {
    use Unary::*;
    for precision in [Precision::F64, Precision::F32] {
        let device = bainite_cpu::open(precision, Some(1))?;
        let round = |x: f64| if precision == Precision::F32 { f64::from(x as f32) } else { x };
        let smallest = if precision == Precision::F32 { 1.5e-45 } else { 5e-324 };
        let agree = |got: f64, exact: f64| {
            let is_close =
                exact.is_finite() && (got - exact).abs() <= 1.5 * precision.epsilon() * exact.abs() + smallest;
            is_close || got == exact || (got.is_nan() && exact.is_nan())
        };
        let array: Reals = device.upload(&samples())?;
        let (xs, len) = (array.to_host()?, array.len());
        for op in [Neg, Abs, Sqrt, Floor, Exp, Ln, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh] {
            let results = device.map("unary", len, |i| array.load(i).unary(op))?.to_host()?;
            for (&x, got) in xs.iter().zip(results) {
                assert!(agree(got, round(op.on_real(x).unwrap())), "{op:?} of {x:e} is not {got:e} in {precision}");
            }
        }
        for op in [Binary::Add, Binary::Sub, Binary::Mul, Binary::Div, Binary::Min, Binary::Pow, Binary::Atan2] {
            let results = device.map("binary", len, |i| array.load(i).binary(op, array.load(i * 7 % len as u32)))?;
            for (i, got) in results.to_host()?.into_iter().enumerate() {
                let (x, y) = (xs[i], xs[i * 7 % len]);
                assert!(agree(got, round(op.on_reals(x, y).unwrap())), "{op:?} of {x:e} and {y:e} is not {got:e}");
            }
        }
        let finite = device.map("finite", len, |i| array.load(i).is_finite().to_int())?.to_host()?;
        assert!(finite.into_iter().eq(xs.iter().map(|x| u32::from(x.is_finite()))));
    }
    Ok(())
}

#[test]
fn a_very_deep_expression_compiles() -> Result<()> {
    let deep = |x: Expr| (0..50_000).fold(x, |x, _| (x + 1.0).abs());
    assert_eq!(cpu().map("deep", 2, |i| deep(i.to_real()))?.to_host()?, [50_000.0, 50_001.0]);
    Ok(())
}
