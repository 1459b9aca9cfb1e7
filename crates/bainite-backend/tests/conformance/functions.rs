//! Every operation against the host's, and the elementary functions against libm.

use bainite_backend::{Device, Ints, Precision, Reals, uniform_real};
use bainite_error::Result;
use bainite_kernel::ir::{Binary, Unary};
use bainite_kernel::{Expr, Int};
use bainite_testing::devices;

use crate::lowering::with_lowering;

fn rounded(device: &Device, x: f64) -> f64 {
    if device.precision() == Precision::F32 { f64::from(x as f32) } else { x }
}

/// The smallest normal number and the largest number.
fn range(device: &Device) -> (f64, f64) {
    match device.precision() {
        Precision::F32 => (f32::MIN_POSITIVE.into(), f32::MAX.into()),
        _ => (f64::MIN_POSITIVE, f64::MAX),
    }
}

/// Numbers that fill `low..high` evenly, and are not round.
fn spread(count: u32, low: f64, high: f64) -> impl Iterator<Item = f64> + Clone {
    (1..=count).map(move |k| low + (high - low) * (f64::from(k) * 0.618_033_988_749_895).fract())
}

fn with_signs(device: &Device, sizes: impl Iterator<Item = f64>) -> Vec<f64> {
    sizes.map(|x| rounded(device, x)).flat_map(|x| [x, -x]).collect()
}

const SPECIAL: [f64; 8] = [0.0, 0.5, 1.0, 2.0, 3.0, 1e30, f64::INFINITY, f64::NAN];

/// Arguments of every size, with many where the functions change their method or lose digits.
fn arguments(device: &Device) -> Vec<f64> {
    let (tiny, huge) = range(device);
    let sizes = spread(1500, tiny.ln(), huge.ln()).chain(spread(500, -5.0, 16.0)).map(f64::exp);
    let near_one = spread(200, device.precision().epsilon().ln(), 0.0).flat_map(|x| [1.0 - x.exp(), 1.0 + x.exp()]);
    let quarter_turns = (1..300).map(|k| f64::from(k * k) * std::f64::consts::FRAC_PI_2);
    let near_overflow = spread(200, huge.ln() - 3.0, huge.ln() + 1.0);
    let all = sizes.chain(near_one).chain(quarter_turns).chain(near_overflow).chain(spread(1500, 0.0, 4.0));
    with_signs(device, all.chain(SPECIAL).chain([tiny, huge]))
}

/// The error in units of the precision's epsilon. Cards may flush numbers below the normal ones to zero.
fn error(device: &Device, found: f64, exact: f64) -> f64 {
    let expected = rounded(device, exact);
    let flushed = expected.abs() <= range(device).0 && found.abs() <= range(device).0;
    if found == expected || (found.is_nan() && expected.is_nan()) || flushed {
        return 0.0;
    }
    let error = ((found - exact) / exact).abs() / device.precision().epsilon();
    if error.is_nan() { f64::INFINITY } else { error }
}

/// The cases whose error is too large, if there are any, in words.
fn complaint<T: std::fmt::Debug>(limit: f64, errors: impl Iterator<Item = (f64, T)>) -> Option<String> {
    let mut bad: Vec<_> = errors.filter(|case| case.0 > limit).collect();
    bad.sort_by(|a, b| b.0.total_cmp(&a.0));
    (!bad.is_empty()).then(|| format!("{} cases, the worst (error, case) {:?}", bad.len(), &bad[..bad.len().min(4)]))
}

#[test]
fn functions_of_one_real_match_libm() -> Result<()> {
    use Unary::*;
    let mut failures = Vec::new();
    for device in with_lowering() {
        let xs = arguments(&device);
        let input: Reals = device.upload(&xs)?;
        for op in [Neg, Abs, Floor, Sqrt, Exp, Ln, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh] {
            let found = device.map("unary", xs.len(), |i| input.load(i).unary(op))?.to_host()?;
            let errors = xs.iter().zip(found).map(|(&x, y)| (error(&device, y, op.on_real(x).unwrap()), (x, y)));
            let limit = if matches!(op, Neg | Abs | Floor) { 0.0 } else { 4.0 };
            failures.extend(complaint(limit, errors).map(|words| format!("{op:?} on {device}: {words}")));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

#[test]
fn functions_of_two_reals_match_libm() -> Result<()> {
    use Binary::*;
    let mut failures = Vec::new();
    for device in with_lowering() {
        let reach = range(&device).1.ln();
        let sizes = spread(20, -0.9 * reach, 0.9 * reach).chain(spread(30, -3.0, 7.0)).map(f64::exp);
        let xs = with_signs(&device, sizes.chain(spread(20, 0.7, 1.5)).chain(SPECIAL).chain([17.0, 100.0, 1.0001]));
        let (input, n): (Reals, _) = (device.upload(&xs)?, xs.len());
        for op in [Add, Sub, Mul, Div, Min, Max, Pow, Atan2, Less, LessEqual, Equal] {
            let found: Reals = device.map("binary", n * n, |i| {
                let (a, b) = (input.load(i / n as u32), input.load(i % n as u32));
                if op.compares() { a.compare(op, b).select(1.0, 0.0) } else { a.binary(op, b) }
            })?;
            let errors = found.to_host()?.into_iter().enumerate().map(|(i, y)| {
                let (a, b) = (xs[i / n], xs[i % n]);
                (error(&device, y, op.on_reals(a, b).unwrap()), (a, b, y))
            });
            let limit = match op {
                Min | Max | Less | LessEqual | Equal => 0.0,
                Add | Sub | Mul => 0.5,
                Pow => 16.0,
                _ => 4.0,
            };
            failures.extend(complaint(limit, errors).map(|words| format!("{op:?} on {device}: {words}")));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}

#[test]
fn constants_keep_their_value_even_if_it_is_not_finite() -> Result<()> {
    let constants = [0.1, -1e-30, 1e300, -1e-300, f64::MAX, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    for device in with_lowering() {
        let found: Reals = device.allocate(2 * constants.len())?;
        device.for_each("constants", 1, |i| {
            for (k, x) in (0..).zip(constants) {
                found.store(i + 2 * k, x);
                found.store(i + 2 * k + 1, uniform_real(x));
            }
        })?;
        for (k, y) in found.to_host()?.into_iter().enumerate() {
            assert_eq!(error(&device, y, constants[k / 2]), 0.0, "{device}: {y} for {}", constants[k / 2]);
        }
    }
    Ok(())
}

#[test]
fn what_is_not_finite_is_noticed_and_stays_in_its_branch() -> Result<()> {
    let xs = [1.0, 0.0, -1.0, f64::INFINITY, f64::NAN];
    for device in with_lowering() {
        let input: Reals = device.upload(&xs)?;
        for (name, f, expected) in [
            ("itself", (|x| x) as fn(Expr) -> Expr, [1.0, 0.0, -1.0, 7.0, 7.0]),
            ("reciprocal", |x| 1.0 / x, [1.0, 7.0, -1.0, 0.0, 7.0]),
            ("root", |x| x.sqrt(), [1.0, 0.0, 7.0, 7.0, 7.0]),
            ("logarithm", |x| x.ln(), [0.0, 7.0, 7.0, 7.0, 7.0]),
        ] {
            let found = device.map(name, xs.len(), |i| {
                let y = f(input.load(i));
                y.is_finite().select(y, 7.0)
            })?;
            assert_eq!(found.to_host()?, expected, "{name} on {device}");
        }
    }
    Ok(())
}

const INTEGERS: [u32; 12] = [0, 1, 2, 7, 31, 255, 65_536, 16_777_215, 0x7fff_ff00, 0x8000_0000, 0xdead_be00, u32::MAX];

#[test]
fn integers_wrap_and_have_no_sign() -> Result<()> {
    use Binary::*;
    for device in devices() {
        let input: Ints = device.upload(&INTEGERS)?;
        for op in [Add, Sub, Mul, Div, Rem, Min, Max, Shl, Shr, And, Or, Xor, Less, LessEqual, Equal] {
            let found: Ints = device.map("integers", 144, |i| {
                let (a, b) = (input.load(i / 12), input.load(i % 12));
                match op {
                    Add => a + b,
                    Sub => a - b,
                    Mul => a * b,
                    Div => a / b,
                    Rem => a % b,
                    Min => a.min(b),
                    Max => a.max(b),
                    Shl => a << b,
                    Shr => a >> b,
                    And => a & b,
                    Or => a | b,
                    Xor => a ^ b,
                    Less => a.lt(b).to_int(),
                    LessEqual => a.le(b).to_int(),
                    _ => a.equals(b).to_int(),
                }
            })?;
            for (i, found) in found.to_host()?.into_iter().enumerate() {
                let (a, b) = (INTEGERS[i / 12], INTEGERS[i % 12]);
                let is_undefined = matches!((op, b), (Div | Rem, 0) | (Shl | Shr, 32..));
                assert!(is_undefined || Some(found) == op.on_ints(a, b), "{device}: {a} {op:?} {b} gives {found}");
            }
        }
        let ones = device.map("ones", 12, |i| input.load(i).count_ones())?;
        assert_eq!(ones.to_host()?, INTEGERS.map(u32::count_ones), "{device}");
    }
    Ok(())
}

#[test]
fn conditions_follow_their_truth_tables() -> Result<()> {
    for device in devices() {
        let found: Ints = device.map("logic", 4, |i| {
            let (a, b) = ((i & 1).gt(0), (i & 2).gt(0));
            let results = [a & b, a | b, a ^ b, a.select_int((!b).to_int(), 0).gt(0)];
            results.into_iter().fold(Int::from(0), |bits, result| bits * 2 + result.to_int())
        })?;
        assert_eq!(found.to_host()?, [0b0000, 0b0111, 0b0110, 0b1100], "{device}");
    }
    Ok(())
}

#[test]
fn conversions_cover_the_range_of_the_integers() -> Result<()> {
    for device in with_lowering() {
        let input: Ints = device.upload(&INTEGERS)?;
        let reals = device.map("to_real", 12, |i| input.load(i).to_real())?;
        assert_eq!(reals.to_host()?, INTEGERS.map(|n| rounded(&device, n.into())), "{device}");
        let xs = INTEGERS.map(|n| rounded(&device, f64::from(n.min(0xffff_ff00)) + 0.75));
        let input: Reals = device.upload(&xs)?;
        let ints = device.map("to_int", 12, |i| input.load(i).to_int())?;
        assert_eq!(ints.to_host()?, xs.map(|x| x as u32), "{device}");
    }
    Ok(())
}
