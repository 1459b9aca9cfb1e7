//! The instructions that compute on registers alone.

use bainite_kernel::ir::{Binary, Unary};
use pulp::Simd;

use super::elementary::{exp, ln};
use super::frame::{Frame, Lanes};
use super::masks::less;
use super::real::Real;
use crate::code::{ALL, Instruction, LANES, Register, step};

/// Runs the steps at the start of `code` up to the last of their run, and gives their number.
#[inline(always)]
pub fn chains<R: Real, S: Simd>(simd: S, frame: Frame, code: &[Instruction]) -> usize {
    let vectors = LANES * size_of::<R>() / size_of::<R::Vector<S>>();
    // Adding to minus zero changes no number, not even the sign of a zero.
    let zero = R::nearest(-0.0).splat(simd);
    let mut sum = [zero; LANES];
    macro_rules! each {
        (|$i:ident| $value:expr) => {
            for $i in 0..vectors {
                sum[$i] = $value;
            }
        };
    }
    let mut steps = code.iter();
    for step in steps.by_ref() {
        let Instruction { a, b, x: flags, .. } = *step;
        // Tests of single bits stay conditional branches, which are predicted better than a jump table.
        if flags & step::ADD_SCALED != 0 {
            let factor = frame.get::<R>(b).splat(simd);
            each!(|i| R::mul_add(simd, frame.at(a, i), factor, sum[i]));
        } else if flags & step::ADD_PRODUCT != 0 {
            each!(|i| R::mul_add(simd, frame.at(a, i), frame.at(b, i), sum[i]));
        } else if flags & step::SUB_PRODUCT != 0 {
            each!(|i| R::mul_add(simd, R::negated(simd, frame.at(a, i)), frame.at(b, i), sum[i]));
        } else if flags & step::TIMES != 0 {
            each!(|i| R::product(simd, frame.at(a, i), sum[i]));
        } else {
            let factor = frame.get::<R>(a).splat(simd);
            each!(|i| R::product(simd, factor, sum[i]));
        }
        if flags & step::STORE != 0 {
            each!(|i| {
                frame.set_at(step.to, i, sum[i]);
                zero
            });
            if flags & step::LAST != 0 {
                break;
            }
        }
    }
    code.len() - steps.len()
}

fn condition(holds: bool) -> u32 {
    if holds { ALL } else { 0 }
}

/// The lanes where `first + lane < limit`.
#[inline(always)]
pub fn lanes_below(first: u32, limit: u32) -> u32 {
    let below = |count: u32| ((1_u64 << count.min(LANES as u32)) - 1) as u32;
    if u64::from(first) + LANES as u64 <= limit.into() {
        return ALL;
    }
    std::hint::cold_path();
    // The lanes from this one on have wrapped, and count from zero.
    let wrapped = (!first).saturating_add(1);
    below(limit.saturating_sub(first)) | (below(wrapped.saturating_add(limit)) & !below(wrapped))
}

/// The bits of `a` where `lanes` has one, and those of `b` elsewhere.
#[inline(always)]
pub fn blend(lanes: u32, a: u32, b: u32) -> u32 {
    (lanes & a) | (!lanes & b)
}

#[inline(always)]
pub fn ramp(frame: Frame, &Instruction { to, a, b, x, .. }: &Instruction) {
    let (stride, first) = (frame.word(a), frame.word(b).wrapping_add(x));
    frame.fill(to, |lane| first.wrapping_add(stride.wrapping_mul(lane as u32)));
}

#[inline(always)]
pub fn offset(frame: Frame, &Instruction { to, a, b, x, .. }: &Instruction) {
    let offset = frame.word(b).wrapping_add(x);
    frame.fill(to, |lane| offset.wrapping_add(frame.at(a, lane)));
}

#[inline(always)]
pub fn field(frame: Frame, &Instruction { to, a, b, c, x, .. }: &Instruction) {
    let bits = frame.word(c);
    frame.fill(to, |lane| (frame.at::<u32>(b, lane).wrapping_shr(x) & bits).wrapping_add(frame.at(a, lane)));
}

#[inline(always)]
pub fn word_unary<R: Real>(op: Unary, frame: Frame, &Instruction { to, a, .. }: &Instruction) {
    let a = frame.word(a);
    match op {
        Unary::ToReal => frame.set(to, R::nearest(a.into())),
        Unary::CountOnes => frame.set(to, a.count_ones()),
        Unary::FromHighWord => frame.set(to, R::from_high_word(a)),
        _ => frame.set(to, !a),
    }
}

#[inline(always)]
pub fn word_binary(op: Binary, a: u32, b: u32) -> u32 {
    match op {
        Binary::Less => condition(a < b),
        Binary::And => a & b,
        Binary::Mul => a.wrapping_mul(b),
        Binary::LessEqual => condition(a <= b),
        Binary::Equal => condition(a == b),
        _ => op.on_ints(a, b).unwrap_or(0),
    }
}

#[inline(always)]
pub fn real_unary<R: Real>(op: Unary, frame: Frame, &Instruction { to, a, .. }: &Instruction) {
    let a = frame.get::<R>(a).widen();
    match op {
        Unary::Neg => frame.set(to, R::nearest(-a)),
        Unary::IsFinite => frame.set(to, condition(a.is_finite())),
        Unary::ToInt => frame.set(to, a as u32),
        Unary::HighWord => frame.set(to, R::nearest(a).high_word()),
        _ => frame.set(to, R::nearest(op.on_real(a).unwrap_or(f64::NAN))),
    }
}

#[inline(always)]
pub fn real_binary<R: Real>(op: Binary, frame: Frame, &Instruction { to, a, b, .. }: &Instruction) {
    let (a, b) = (frame.get::<R>(a), frame.get::<R>(b));
    match op {
        Binary::Add => frame.set(to, a + b),
        Binary::Sub => frame.set(to, a - b),
        Binary::Mul => frame.set(to, a * b),
        _ if op.compares() => frame.set(to, condition(op.on_reals(a.widen(), b.widen()) == Some(1.0))),
        _ => frame.set(to, R::nearest(op.on_reals(a.widen(), b.widen()).unwrap_or(f64::NAN))),
    }
}

#[inline(always)]
pub fn ints_unary<R: Real>(op: Unary, frame: Frame, &Instruction { to, a, .. }: &Instruction) {
    let a = |lane| frame.at::<u32>(a, lane);
    match op {
        Unary::ToReal => frame.fill(to, |lane| R::nearest(a(lane).into())),
        Unary::FromHighWord => frame.fill(to, |lane| R::from_high_word(a(lane))),
        _ => frame.fill(to, |lane| a(lane).count_ones()),
    }
}

/// `a / b`, or anything if `b` is zero. Doubles hold it exactly enough, and SIMD has no division of integers.
#[inline(always)]
fn quotient(a: u32, b: u32) -> u32 {
    // A whole number plus 2⁵² has that number in its low bits.
    ((f64::from(a) / f64::from(b)).floor() + (1_u64 << 52) as f64).to_bits() as u32
}

#[inline(always)]
pub fn ints_binary<S: Simd>(simd: S, op: Binary, frame: Frame, i: &Instruction) {
    let (to, a, b) = (i.to, |lane| frame.at::<u32>(i.a, lane), |lane| frame.at::<u32>(i.b, lane));
    match op {
        Binary::Add => frame.fill(to, |l| a(l).wrapping_add(b(l))),
        Binary::Sub => frame.fill(to, |l| a(l).wrapping_sub(b(l))),
        Binary::Mul => frame.fill(to, |l| a(l).wrapping_mul(b(l))),
        Binary::Div => frame.fill(to, |l| quotient(a(l), b(l))),
        Binary::Rem => frame.fill(to, |l| a(l).wrapping_sub(quotient(a(l), b(l)).wrapping_mul(b(l)))),
        Binary::Min => frame.fill(to, |l| a(l).min(b(l))),
        Binary::Max => frame.fill(to, |l| a(l).max(b(l))),
        Binary::Shl => frame.fill(to, |l| a(l).wrapping_shl(b(l))),
        Binary::Shr => frame.fill(to, |l| a(l).wrapping_shr(b(l))),
        Binary::And => frame.fill(to, |l| a(l) & b(l)),
        Binary::Or => frame.fill(to, |l| a(l) | b(l)),
        Binary::Xor => frame.fill(to, |l| a(l) ^ b(l)),
        Binary::Less => frame.set(to, less(simd, frame, i.a, i.b)),
        Binary::LessEqual => frame.set(to, !less(simd, frame, i.b, i.a)),
        _ => frame.set(to, !(less(simd, frame, i.a, i.b) | less(simd, frame, i.b, i.a))),
    }
}

#[inline(always)]
fn elementary<R: Real, const IS_EXP: bool>(frame: Frame, to: Register, from: Register) {
    let mut values: [R; LANES] = frame.get(from);
    for x in &mut values {
        *x = R::nearest(if IS_EXP { exp(x.widen()) } else { ln(x.widen()) });
    }
    frame.set(to, values);
}

#[inline(always)]
pub fn reals_unary<R: Real>(op: Unary, frame: Frame, mask: u32, &Instruction { to, a: from, .. }: &Instruction) {
    let a = |lane| frame.at::<R>(from, lane).widen();
    match op {
        Unary::Abs => frame.fill(to, |l| R::nearest(a(l).abs())),
        Unary::Sqrt => frame.fill(to, |l| R::nearest(a(l).sqrt())),
        Unary::Floor => frame.fill(to, |l| R::nearest(a(l).floor())),
        Unary::Exp => elementary::<R, true>(frame, to, from),
        Unary::Ln => elementary::<R, false>(frame, to, from),
        Unary::IsFinite => frame.test(to, |l| a(l).is_finite()),
        Unary::HighWord => frame.fill(to, |l| frame.at::<R>(from, l).high_word()),
        Unary::ToInt => Lanes(mask).for_each(|l| frame.set_at(to, l, a(l) as u32)),
        _ => Lanes(mask).for_each(|l| frame.set_at(to, l, R::nearest(op.on_real(a(l)).unwrap_or(f64::NAN)))),
    }
}

#[inline(always)]
pub fn reals_binary<R: Real>(op: Binary, frame: Frame, mask: u32, &Instruction { to, a, b, .. }: &Instruction) {
    let (a, b) = (|lane| frame.at::<R>(a, lane), |lane| frame.at::<R>(b, lane));
    match op {
        Binary::Div => frame.fill(to, |l| a(l) / b(l)),
        Binary::Min => frame.fill(to, |l| R::nearest(a(l).widen().min(b(l).widen()))),
        Binary::Max => frame.fill(to, |l| R::nearest(a(l).widen().max(b(l).widen()))),
        Binary::Less => frame.test(to, |l| a(l) < b(l)),
        Binary::LessEqual => frame.test(to, |l| a(l) <= b(l)),
        Binary::Equal => frame.test(to, |l| a(l) == b(l)),
        _ => Lanes(mask).for_each(|l| {
            frame.set_at(to, l, R::nearest(op.on_reals(a(l).widen(), b(l).widen()).unwrap_or(f64::NAN)));
        }),
    }
}
