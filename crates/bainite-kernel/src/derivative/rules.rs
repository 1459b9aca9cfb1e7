//! The derivative of each operation.

use super::guard::Guarded;
use crate::expr::Expr;
use crate::int::Bool;
use crate::ir::{Binary, Id, Op, Unary};
use crate::tape::{Value, handle, with};

/// The value at `id`, in the form that arithmetic folds.
pub(crate) fn real(id: Id) -> Expr {
    match with(|tape| tape.graph.op(id)) {
        Op::Real(bits) => f64::from_bits(bits).into(),
        Op::Unary(Unary::Neg, a) => -real(a),
        _ => Expr::from_entry(handle(id)),
    }
}

/// The derivatives of the real value `id` by those of its operands that are `wanted`.
pub(super) fn partials(id: Id, wanted: impl Fn(Id) -> bool) -> Vec<(Id, Guarded)> {
    let branches = |condition: Bool, yes: Id, no: Id| {
        let both = [(yes, Guarded::branch(condition, true)), (no, Guarded::branch(condition, false))];
        both.into_iter().filter(|branch| wanted(branch.0)).collect()
    };
    if let Some((call, result)) = with(|tape| Some((tape.graph.call(id)?.clone(), tape.graph.result_of(id)?.1))) {
        let gradient = call.intrinsic.gradient(result, &call.arguments.iter().map(|&id| real(id)).collect::<Vec<_>>());
        let partials = call.arguments.into_iter().zip(gradient).filter(|partial| wanted(partial.0));
        return partials.map(|(argument, partial)| (argument, partial.into())).collect();
    }
    match with(|tape| tape.graph.op(id)) {
        Op::Unary(op, a) => vec![(a, unary(op, real(a), real(id)).into())],
        Op::Select(condition, yes, no) => branches(Bool::from_entry(handle(condition)), yes, no),
        Op::Binary(Binary::Min, a, b) => branches(real(b).lt(real(a)), b, a),
        Op::Binary(Binary::Max, a, b) => branches(real(a).lt(real(b)), b, a),
        Op::Binary(op, a, b) => {
            let both = [(a, true), (b, false)].into_iter().filter(|operand| wanted(operand.0));
            both.map(|(operand, is_first)| (operand, binary(op, is_first, real(a), real(b), real(id)).into())).collect()
        }
        _ => Vec::new(),
    }
}

/// The derivative of `y = op(x)`.
fn unary(op: Unary, x: Expr, y: Expr) -> Expr {
    match op {
        Unary::Neg => -Expr::ONE,
        Unary::Abs => x.lt(0.0).select(-1.0, 1.0),
        Unary::Sqrt => y.equals(0.0).select(0.0, 0.5 * y.recip()),
        Unary::Exp => y,
        Unary::Ln => x.recip(),
        Unary::Sin => x.cos(),
        Unary::Cos => -x.sin(),
        Unary::Tan => 1.0 + y * y,
        Unary::Asin => ((1.0 - x) * (1.0 + x)).sqrt().recip(),
        Unary::Acos => -((1.0 - x) * (1.0 + x)).sqrt().recip(),
        Unary::Atan => (1.0 + x.binary(Binary::Mul, x)).recip(),
        Unary::Sinh => x.cosh(),
        Unary::Cosh => x.sinh(),
        Unary::Tanh => 1.0 - y * y,
        Unary::Floor | Unary::IsFinite | Unary::Not | Unary::ToReal | Unary::ToInt | Unary::CountOnes => Expr::ZERO,
        Unary::Opaque | Unary::HighWord | Unary::FromHighWord => unreachable!("only routines are lowered"),
    }
}

/// The derivative of `y = op(a, b)` by `a` or by `b`.
fn binary(op: Binary, by_first: bool, a: Expr, b: Expr, y: Expr) -> Expr {
    match (op, by_first) {
        (Binary::Add, _) | (Binary::Sub, true) => Expr::ONE,
        (Binary::Sub, false) => -Expr::ONE,
        (Binary::Mul, true) => b,
        (Binary::Mul, false) => a,
        (Binary::Div, true) => Expr::ONE.unfolded(Binary::Div, b),
        (Binary::Div, false) => -y * b.recip(),
        // A negative power is infinite at zero anyway, so a division can stand in for a second power.
        (Binary::Pow, true) if b.constant().is_some_and(|b| b < 0.0) => b * y * a.recip(),
        (Binary::Pow, true) => (a.equals(0.0) & b.lt(1.0)).select(0.0, b * a.powf(b - 1.0)),
        (Binary::Pow, false) => a.equals(0.0).select(0.0, y * a.ln()),
        (Binary::Atan2, _) => {
            let square = a.binary(Binary::Mul, a) + b.binary(Binary::Mul, b);
            square.equals(0.0).select(0.0, square.recip()) * if by_first { b } else { -a }
        }
        _ => Expr::ZERO,
    }
}
