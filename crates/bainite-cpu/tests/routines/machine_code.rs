//! Machine code gives the interpreter's bits, for random stretches of arithmetic on numbers that do get rounded.

use bainite_backend::{Device, Precision, Reals, Scalar};
use bainite_cpu::{machine_code_bytes, open, open_interpreted};
use bainite_error::Result;
use bainite_kernel::{Expr, Memory, Routine, Var, barrier, for_range, scalar, thread, when};

use crate::random::Dice;

const INPUTS: u32 = 12;
/// The rows of shared memory, and the values that a thread writes out besides its part of those.
const ROWS: u32 = 16;
const RESULTS: u32 = 24;

/// Appends values, each made from earlier ones. Old ones are used again, so that not all fit in registers.
fn compute(dice: &Dice, values: &mut Vec<Expr>, count: u32) {
    for _ in 0..count {
        let recent = values.len().saturating_sub(dice.pick(&[2, 6, 1000]));
        let [a, b, c] = [&values[recent..], values, values].map(|values| dice.pick(values));
        let weight = dice.pick(&[0.3, -0.7, 1.0, -1.0, 1.1]);
        values.push(match dice.below(13) {
            0 | 1 => a + b,
            2 => a - b,
            3 => -a - b,
            4 => a * b,
            5 => a * b + c,
            6 => -(a * b) - c,
            7 => c - a * b,
            8 => weight * a - c,
            9 => (a - b) * c * weight,
            10 => a / (b.abs() + 0.5),
            11 => a.abs().sqrt(),
            _ => -a,
        });
    }
}

fn routine(seed: u64) -> Result<Routine> {
    let (dice, size) = (Dice::new(seed), [32, 32, 64, 45][seed as usize % 4]);
    Routine::trace("arithmetic", size, || {
        let (input, output) = (Memory::<Expr>::buffer(), Memory::<Expr>::buffer());
        // Rows that are closer than a warp overlap, and the later one must win.
        let stride = if size == 32 { dice.pick(&[20, 32, 40]) } else { size };
        let shared = Memory::<Expr>::shared((ROWS * stride + size) as usize);
        let mut values: Vec<Expr> = (0..INPUTS).map(|k| input.load(thread() + k * size)).chain([scalar()]).collect();
        (0..ROWS).for_each(|row| shared.store(thread() + row * stride, 0.0));
        barrier();
        let variables = [0, 1, 2].map(|k| Var::<Expr>::new(values[k]));
        for_range(0, 2, |_| {
            let mut values = [&values[..], &variables.map(|variable| variable.get())].concat();
            for _ in 0..3 {
                compute(&dice, &mut values, 30);
                dice.pick(&variables).set(dice.pick(&values));
                values.push(dice.pick(&variables).get());
            }
        });
        values.extend(variables.map(|variable| variable.get()));
        compute(&dice, &mut values, 100);
        when(thread().lt(dice.pick(&[64, 64, 17])), || {
            let mut values = values.clone();
            for row in 0..ROWS {
                compute(&dice, &mut values, 20);
                shared.store(thread() + row * stride, dice.pick(&values[values.len() - 3..]));
                barrier_in_one_warp(size, stride);
            }
        });
        barrier();
        let rows = (0..ROWS).map(|row| shared.load(thread() + row * stride));
        let results: Vec<Expr> = rows.chain((0..RESULTS).map(|_| dice.pick(&values))).collect();
        let sum = results[ROWS as usize..].iter().copied().sum();
        (0..).zip([sum].into_iter().chain(results)).for_each(|(k, value)| output.store(thread() + k * size, value));
    })
}

/// Orders the stores to rows that overlap, which only a group of one warp has.
fn barrier_in_one_warp(size: u32, stride: u32) {
    if stride < size {
        barrier();
    }
}

/// The results' bits, with one pattern for every NaN, and the bytes of machine code.
fn run(device: &Device, routine: &Routine, seed: u64) -> Result<(Vec<u64>, usize)> {
    let dice = Dice::new(seed);
    let number = |_| match dice.below(40) {
        0..=2 => dice.pick(&[0.0, -0.0, 1.0, -1.0]),
        3 if seed.is_multiple_of(5) => dice.pick(&[f64::INFINITY, f64::NAN, 1e-310, -1e-42]),
        _ => f64::from(dice.below(2001)) / 997.0 - 1.0,
    };
    let input: Reals = device.upload(&(0..INPUTS * routine.group_size).map(number).collect::<Vec<_>>())?;
    let output: Reals = device.filled(((1 + ROWS + RESULTS) * routine.group_size) as usize, 0.0)?;
    let code = device.backend().compile(routine)?;
    device.backend().launch(&*code, 1, &[input.buffer(), output.buffer()], &[Scalar::Real(0.37)])?;
    let bits = output.to_host()?.into_iter().map(|x| if x.is_nan() { u64::MAX } else { x.to_bits() });
    Ok((bits.collect(), machine_code_bytes(&*code)))
}

#[test]
fn machine_code_changes_no_bit() -> Result<()> {
    #[cfg(target_arch = "x86_64")]
    let has_code = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    let has_code = false;
    for precision in [Precision::F64, Precision::F32] {
        let (device, interpreter) = (open(precision, Some(1))?, open_interpreted(precision, Some(1))?);
        let (mut numbers, mut all) = (0, 0);
        for seed in 0..300 {
            let routine = routine(seed)?;
            let ((found, bytes), (expected, none)) =
                (run(&device, &routine, seed)?, run(&interpreter, &routine, seed)?);
            assert_eq!((bytes > 0, none), (has_code, 0), "routine {seed} on {device}");
            assert!(found == expected, "routine {seed} differs on {device}");
            numbers += found.iter().filter(|&&bits| f64::from_bits(bits).is_normal()).count();
            all += found.len();
        }
        assert!(2 * numbers > all, "only {numbers} of {all} results are ordinary numbers");
    }
    Ok(())
}
