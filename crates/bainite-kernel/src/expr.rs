//! The traced real number.

use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use crate::derivative::{is_greater_at_tie, real};
use crate::int::{Bool, Int};
use crate::ir::{Binary, Id, Op, Type, Unary};
use crate::tape::{TapeEntry, Value, emit, handle, with};

/// A real number in a kernel. Arithmetic on it is recorded, and later runs on the device at every point.
///
/// An `f64` in an expression is a constant of the compiled kernel. Tracing simplifies as algebra does: `0.0 * x`,
/// `0.0 / x` and `x - x` are zero whatever `x` is, and a zero may lose its sign.
///
/// An `Expr` belongs to the call of the kernel that made it.
#[derive(Clone, Copy, Debug)]
pub struct Expr(Repr);

// The sign stays in the handle, so that expressions that differ only in sign share their work.
#[derive(Clone, Copy, Debug)]
enum Repr {
    Constant(f64),
    Traced { entry: TapeEntry, negated: bool },
}

#[doc(hidden)]
impl Value for Expr {
    const TYPE: Type = Type::Real;

    fn entry(self) -> TapeEntry {
        match self.0 {
            Repr::Constant(x) => emit::<Expr, 0>([], |[]| Op::Real(x.to_bits())).entry(),
            Repr::Traced { entry, negated: false } => entry,
            Repr::Traced { entry, negated: true } => emit::<Expr, 1>([entry], |[a]| Op::Unary(Unary::Neg, a)).entry(),
        }
    }

    fn from_entry(entry: TapeEntry) -> Expr {
        Expr(Repr::Traced { entry, negated: false })
    }
}

impl From<f64> for Expr {
    fn from(x: f64) -> Expr {
        Expr(Repr::Constant(x))
    }
}

impl Default for Expr {
    fn default() -> Expr {
        Expr::ZERO
    }
}

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident $op:ident,)*) => {
        $($(#[$doc])* pub fn $name(self) -> Expr { self.unary(Unary::$op) })*
    };
}

macro_rules! comparisons {
    ($($(#[$doc:meta])* $name:ident |$a:ident, $b:ident| $body:expr,)*) => {
        $($(#[$doc])* pub fn $name(self, other: impl Into<Expr>) -> Bool {
            let ($a, $b) = (self, other.into());
            $body
        })*
    };
}

impl Expr {
    /// The constant 0.
    pub const ZERO: Expr = Expr(Repr::Constant(0.0));
    /// The constant 1.
    pub const ONE: Expr = Expr(Repr::Constant(1.0));

    /// The value, if it is a plain number that no input of the kernel can change. A kernel can check such a value
    /// when it is added to a form.
    pub fn constant(self) -> Option<f64> {
        match self.0 {
            Repr::Constant(x) => Some(x),
            Repr::Traced { .. } => None,
        }
    }

    fn negated_if(self, negate: bool) -> Expr {
        if negate { -self } else { self }
    }

    /// The operation behind the handle, without its sign.
    fn op(self) -> Option<Op> {
        match self.0 {
            Repr::Constant(_) => None,
            Repr::Traced { entry, .. } => with(|tape| tape.op(entry)),
        }
    }

    fn at(id: Id) -> Expr {
        Expr::from_entry(handle(id))
    }

    /// The square of an absolute value or of a norm, without the kink that those have at zero.
    fn smooth_square(self) -> Option<Expr> {
        // More terms than any tensor has are not worth the search.
        const MOST_STEPS: usize = 64;
        match self.op()? {
            Op::Unary(Unary::Abs, x) => Some(real(x) * real(x)),
            Op::Unary(Unary::Sqrt, sum) => {
                let mut terms = vec![sum];
                for _ in 0..MOST_STEPS {
                    match terms.pop().map(|term| Expr::at(term).op()) {
                        None => return Some(Expr::at(sum)),
                        Some(Some(Op::Binary(Binary::Add, a, b))) => terms.extend([a, b]),
                        Some(Some(Op::Binary(Binary::Mul, a, b))) if a == b => {}
                        Some(_) => break,
                    }
                }
                None
            }
            _ => None,
        }
    }

    /// `self * last`, both without sign, if that squares an absolute value or a norm.
    fn smooth_product(self, last: Expr) -> Option<Expr> {
        let square = || {
            let (square, entry) = (last.smooth_square()?, last.entry());
            with(|tape| tape.bypassed.push(entry));
            Some(square)
        };
        if self.key() == last.key() {
            return square();
        }
        let Op::Binary(Binary::Mul, a, b) = self.op()? else { return None };
        let (_, rest) = [(a, b), (b, a)].into_iter().find(|&(factor, _)| Expr::at(factor).key() == last.key())?;
        Some(square()? * Expr::at(rest))
    }

    /// An operator in a kernel's own code, which rewrites |x|·|x| to x·x. Replays and the chain rule call `binary`
    /// instead, so that they change no fingerprint.
    fn written(self, op: Binary, other: Expr) -> Expr {
        let ((minus_a, a), (minus_b, b)) = (self.split_sign(), other.split_sign());
        let smooth = if op == Binary::Mul { a.smooth_product(b).or_else(|| b.smooth_product(a)) } else { None };
        smooth.map_or_else(|| self.binary(op, other), |product| product.negated_if(minus_a != minus_b))
    }

    /// The same number, with a zero that is positive if the sign in the handle would make it negative.
    fn with_positive_zero(self) -> Expr {
        match self.0 {
            Repr::Traced { entry, negated: true } => {
                emit([Expr::ZERO.entry(), entry], |[zero, a]| Op::Binary(Binary::Sub, zero, a))
            }
            _ => self,
        }
    }

    /// A sum, product or quotient. In a program, two constants give an [`Op::Unfolded`] if folding would round.
    ///
    /// The chain rule combines constants in no fixed order, and their rounding would hide linearity and symmetry from
    /// fingerprints. A routine, `evaluate` and `split` fold them.
    pub(crate) fn unfolded(self, op: Binary, other: Expr) -> Expr {
        let folded = self.binary(op, other);
        let (Some(a), Some(b), Some(y)) = (self.constant(), other.constant(), folded.constant()) else { return folded };
        let is_exact = match op {
            Binary::Mul => a.mul_add(b, -y) == 0.0,
            Binary::Div => y.mul_add(b, -a) == 0.0,
            _ => y - a == b && y - b == a,
        };
        if is_exact || !y.is_finite() || with(|tape| tape.is_routine) {
            return folded;
        }
        emit([self.entry(), other.entry()], |[a, b]| Op::Unfolded(op, a, b))
    }

    functions! {
        /// The largest whole number that is not greater.
        floor Floor,
        /// The exponential.
        exp Exp,
        /// The natural logarithm.
        ln Ln,
        /// The sine.
        sin Sin,
        /// The cosine.
        cos Cos,
        /// The tangent.
        tan Tan,
        /// The arcsine.
        asin Asin,
        /// The arccosine.
        acos Acos,
        /// The arctangent.
        atan Atan,
        /// The hyperbolic sine.
        sinh Sinh,
        /// The hyperbolic cosine.
        cosh Cosh,
        /// The hyperbolic tangent.
        tanh Tanh,
    }

    comparisons! {
        /// Whether this is less than `other`.
        lt |a, b| a.compare(Binary::Less, b),
        /// Whether this is at most `other`.
        le |a, b| a.compare(Binary::LessEqual, b),
        /// Whether this is greater than `other`.
        gt |a, b| b.compare(Binary::Less, a),
        /// Whether this is at least `other`.
        ge |a, b| b.compare(Binary::LessEqual, a),
        /// Whether this equals `other`.
        equals |a, b| a.compare(Binary::Equal, b),
    }

    /// The absolute value.
    pub fn abs(self) -> Expr {
        self.negated_if(!is_greater_at_tie(self, Expr::ZERO)).unary(Unary::Abs)
    }

    /// The square root.
    pub fn sqrt(self) -> Expr {
        match (self.split_sign().0, self.op()) {
            // Unlike a root, an absolute value has true derivatives from either side of zero.
            (false, Some(Op::Binary(Binary::Mul, a, b))) if a == b && !with(|tape| tape.is_routine) => real(a).abs(),
            _ => self.unary(Unary::Sqrt),
        }
    }

    /// The lesser of two.
    pub fn min(self, other: impl Into<Expr>) -> Expr {
        let other = other.into();
        let (first, second) = if is_greater_at_tie(other, self) { (self, other) } else { (other, self) };
        first.binary(Binary::Min, second)
    }

    /// The greater of two.
    pub fn max(self, other: impl Into<Expr>) -> Expr {
        let other = other.into();
        let (first, second) = if is_greater_at_tie(self, other) { (self, other) } else { (other, self) };
        first.binary(Binary::Max, second)
    }

    /// The angle of the point (`x`, `self`).
    pub fn atan2(self, x: impl Into<Expr>) -> Expr {
        self.binary(Binary::Atan2, x.into())
    }

    /// One over this.
    pub fn recip(self) -> Expr {
        1.0 / self
    }

    /// A whole power.
    pub fn powi(self, exponent: i32) -> Expr {
        let (mut result, mut square, mut rest) = (Expr::ONE, self, exponent.unsigned_abs());
        while rest > 0 {
            if rest & 1 == 1 {
                result *= square;
            }
            (square, rest) = (square * square, rest >> 1);
        }
        if exponent < 0 { result.recip() } else { result }
    }

    /// A real power.
    pub fn powf(self, exponent: impl Into<Expr>) -> Expr {
        let exponent = exponent.into();
        match exponent.constant() {
            Some(0.5) => self.sqrt(),
            Some(n) if n.fract() == 0.0 && n.abs() <= 8.0 => self.powi(n as i32),
            _ => self.binary(Binary::Pow, exponent),
        }
    }

    /// Whether this is neither infinite nor NaN.
    pub fn is_finite(self) -> Bool {
        match self.constant() {
            Some(x) => x.is_finite().into(),
            None => emit([self.entry()], |[a]| Op::Unary(Unary::IsFinite, a)),
        }
    }

    /// This number, which lies in the range of `u32`, rounded down.
    pub fn to_int(self) -> Int {
        match self.constant() {
            Some(x) => (x as u32).into(),
            None => emit([self.entry()], |[a]| Op::Unary(Unary::ToInt, a)),
        }
    }
}

#[doc(hidden)]
impl Expr {
    /// Whether this is known to be zero while tracing.
    #[allow(clippy::wrong_self_convention, reason = "the trait cannot see that an `Expr` is `Copy`")]
    pub fn is_zero(self) -> bool {
        self.constant() == Some(0.0)
    }

    /// A key that two handles of one trace share exactly when they are the same recorded value.
    pub fn key(self) -> (u8, u64) {
        match self.0 {
            Repr::Constant(x) => (0, (x + 0.0).to_bits()),
            Repr::Traced { entry, negated } => {
                (1 + u8::from(negated), u64::from(entry.tape) << 32 | u64::from(entry.id.0))
            }
        }
    }

    /// Whether the handle carries a minus sign, and the value without it.
    pub fn split_sign(self) -> (bool, Expr) {
        match self.0 {
            Repr::Constant(x) => (x < 0.0, x.abs().into()),
            Repr::Traced { entry, negated } => (negated, Expr::from_entry(entry)),
        }
    }

    /// A function from reals to reals.
    pub fn unary(self, op: Unary) -> Expr {
        if let Some(x) = self.constant().and_then(|x| op.on_real(x)) {
            return x.into();
        }
        match op {
            Unary::Neg => -self,
            // In a program the sign of the argument decides the derivative at zero.
            Unary::Abs if with(|tape| tape.is_routine) => emit([self.split_sign().1.entry()], |[a]| Op::Unary(op, a)),
            _ => emit([self.entry()], |[a]| Op::Unary(op, a)),
        }
    }

    /// A function from two reals to a real.
    pub fn binary(self, op: Binary, other: Expr) -> Expr {
        if let (Some(a), Some(b)) = (self.constant(), other.constant()) {
            return op.on_reals(a, b).unwrap_or(f64::NAN).into();
        }
        let ((minus_a, a), (minus_b, b)) = (self.split_sign(), other.split_sign());
        let plain = |op: Binary, a: Expr, b: Expr| -> Expr {
            // `min` and `max` keep their order, which decides their derivative at a tie.
            let swaps = matches!(op, Binary::Add | Binary::Mul) && a.key() > b.key();
            let (a, b) = if swaps { (b, a) } else { (a, b) };
            emit([a.entry(), b.entry()], |[a, b]| Op::Binary(op, a, b))
        };
        match op {
            Binary::Sub => self + -other,
            Binary::Add if a.is_zero() => other,
            Binary::Add if b.is_zero() => self,
            Binary::Add if minus_a == minus_b => plain(op, a, b).negated_if(minus_a),
            Binary::Add if a.key() == b.key() => Expr::ZERO,
            Binary::Add if a.key() < b.key() => plain(Binary::Sub, a, b).negated_if(minus_a),
            Binary::Add => plain(Binary::Sub, b, a).negated_if(minus_b),
            Binary::Mul | Binary::Div if a.is_zero() => Expr::ZERO,
            Binary::Mul if b.is_zero() => Expr::ZERO,
            Binary::Mul if a.constant() == Some(1.0) => other.negated_if(minus_a),
            Binary::Mul | Binary::Div if b.constant() == Some(1.0) => self.negated_if(minus_b),
            // `x - y` may be held as `-(y - x)`, whose zero has the other sign. These two functions show that.
            Binary::Div if minus_b && matches!(b.op(), Some(Op::Binary(Binary::Sub, ..))) => {
                plain(op, a, other.with_positive_zero()).negated_if(minus_a)
            }
            Binary::Atan2 => plain(op, self.with_positive_zero(), other.with_positive_zero()),
            Binary::Mul | Binary::Div => plain(op, a, b).negated_if(minus_a != minus_b),
            Binary::Min | Binary::Max if self.key() == other.key() => self,
            _ => plain(op, self, other),
        }
    }

    pub fn compare(self, op: Binary, other: Expr) -> Bool {
        match (self.constant(), other.constant()) {
            (Some(a), Some(b)) => (op.on_reals(a, b) == Some(1.0)).into(),
            _ => emit([self.entry(), other.entry()], |[a, b]| Op::Binary(op, a, b)),
        }
    }
}

impl Neg for Expr {
    type Output = Expr;

    fn neg(self) -> Expr {
        Expr(match self.0 {
            Repr::Constant(x) => Repr::Constant(-x),
            Repr::Traced { entry, negated } => Repr::Traced { entry, negated: !negated },
        })
    }
}

macro_rules! operators {
    ($($op:ident $method:ident $assign:ident $assign_method:ident,)*) => {$(
        impl $op for Expr {
            type Output = Expr;
            fn $method(self, other: Expr) -> Expr { self.written(Binary::$op, other) }
        }
        impl $op<f64> for Expr {
            type Output = Expr;
            fn $method(self, other: f64) -> Expr { self.binary(Binary::$op, other.into()) }
        }
        impl $op<Expr> for f64 {
            type Output = Expr;
            fn $method(self, other: Expr) -> Expr { Expr::from(self).binary(Binary::$op, other) }
        }
        impl<T: Into<Expr>> $assign<T> for Expr {
            fn $assign_method(&mut self, other: T) { *self = self.written(Binary::$op, other.into()) }
        }
    )*};
}

operators! {
    Add add AddAssign add_assign,
    Sub sub SubAssign sub_assign,
    Mul mul MulAssign mul_assign,
    Div div DivAssign div_assign,
}

impl std::iter::Sum for Expr {
    fn sum<I: Iterator<Item = Expr>>(terms: I) -> Expr {
        terms.fold(Expr::ZERO, Add::add)
    }
}
