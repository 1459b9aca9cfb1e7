//! Traced integers and conditions.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Not, Rem, Shl, Shr, Sub};

use crate::expr::Expr;
use crate::ir::{Binary, Op, Type, Unary};
use crate::tape::{TapeEntry, Value, emit, with};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Repr<T> {
    Constant(T),
    Traced(TapeEntry),
}

/// An unsigned 32-bit integer in a kernel. Its arithmetic wraps.
#[derive(Clone, Copy, Debug)]
pub struct Int(Repr<u32>);

/// A condition in a kernel. It is not known while the kernel is traced, so branch with [`Bool::select`].
#[derive(Clone, Copy, Debug)]
pub struct Bool(Repr<bool>);

macro_rules! values {
    ($($name:ident $plain:ty,)*) => {$(
        #[doc(hidden)]
        impl Value for $name {
            const TYPE: Type = Type::$name;

            fn entry(self) -> TapeEntry {
                match self.0 {
                    Repr::Constant(x) => emit::<$name, 0>([], |[]| Op::$name(x)).entry(),
                    Repr::Traced(entry) => entry,
                }
            }

            fn from_entry(entry: TapeEntry) -> $name {
                $name(Repr::Traced(entry))
            }
        }

        impl From<$plain> for $name {
            fn from(x: $plain) -> $name {
                $name(Repr::Constant(x))
            }
        }

        impl $name {
            /// The value, if it is a plain one that no input of the kernel can change.
            pub fn constant(self) -> Option<$plain> {
                match self.0 {
                    Repr::Constant(x) => Some(x),
                    Repr::Traced(_) => None,
                }
            }
        }
    )*};
}

values! {
    Int u32,
    Bool bool,
}

macro_rules! comparisons {
    ($($(#[$doc:meta])* $name:ident |$a:ident, $b:ident| $body:expr,)*) => {
        $($(#[$doc])* pub fn $name(self, other: impl Into<Int>) -> Bool {
            let ($a, $b) = (self, other.into());
            $body
        })*
    };
}

impl Int {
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
        /// Whether this differs from `other`.
        differs |a, b| !a.compare(Binary::Equal, b),
    }

    /// The lesser of two.
    pub fn min(self, other: impl Into<Int>) -> Int {
        self.binary(Binary::Min, other.into())
    }

    /// The greater of two.
    pub fn max(self, other: impl Into<Int>) -> Int {
        self.binary(Binary::Max, other.into())
    }

    /// The number of set bits.
    pub fn count_ones(self) -> Int {
        match self.constant() {
            Some(x) => x.count_ones().into(),
            None => emit([self.entry()], |[a]| Op::Unary(Unary::CountOnes, a)),
        }
    }

    /// The same number as a real.
    pub fn to_real(self) -> Expr {
        match self.constant() {
            Some(x) => f64::from(x).into(),
            None => emit([self.entry()], |[a]| Op::Unary(Unary::ToReal, a)),
        }
    }

    /// A function from two integers to an integer.
    pub(crate) fn binary(self, op: Binary, other: Int) -> Int {
        use Binary::*;
        let (a, b) = if op.commutes() && self.0 < other.0 { (other, self) } else { (self, other) };
        match (op, a.constant(), b.constant()) {
            (_, Some(x), Some(y)) => op.on_ints(x, y).unwrap_or(0).into(),
            (Add | Sub | Or | Xor | Shl | Shr | Max, _, Some(0)) | (Mul | Div, _, Some(1)) => a,
            (And, _, Some(u32::MAX)) => a,
            (Mul | And | Min, _, Some(0)) | (Rem, _, Some(1)) => 0.into(),
            (Div, _, Some(y)) if y.is_power_of_two() => a >> y.trailing_zeros(),
            (Rem, _, Some(y)) if y.is_power_of_two() => a & (y - 1),
            _ => emit([a.entry(), b.entry()], |[a, b]| Op::Binary(op, a, b)),
        }
    }

    pub(crate) fn compare(self, op: Binary, other: Int) -> Bool {
        match (self.constant(), other.constant()) {
            (Some(a), Some(b)) => (op.on_ints(a, b) == Some(1)).into(),
            _ => emit([self.entry(), other.entry()], |[a, b]| Op::Binary(op, a, b)),
        }
    }
}

macro_rules! operators {
    ($($name:ident $plain:ty: $($operator:ident $method:ident $op:ident),*;)*) => {$($(
        impl $operator for $name {
            type Output = $name;
            fn $method(self, other: $name) -> $name { self.binary(Binary::$op, other) }
        }
        impl $operator<$plain> for $name {
            type Output = $name;
            fn $method(self, other: $plain) -> $name { self.binary(Binary::$op, other.into()) }
        }
    )*)*};
}

operators! {
    Int u32: Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem, Shl shl Shl, Shr shr Shr,
        BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor;
    Bool bool: BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor;
}

impl Bool {
    /// Whether two handles are the same recorded value.
    pub(crate) fn is(self, other: Bool) -> bool {
        self.0 == other.0
    }

    /// The same condition as an [`Op::NanGuard`]. A routine has no fingerprints, and needs no mark.
    pub(crate) fn nan_guard(self) -> Bool {
        if self.constant().is_some() || with(|tape| tape.is_routine) {
            return self;
        }
        emit([self.entry()], |[c]| Op::NanGuard(c))
    }

    /// `yes` where the condition holds, else `no`. A NaN in the value that is not taken does no harm.
    pub fn select(self, yes: impl Into<Expr>, no: impl Into<Expr>) -> Expr {
        let (yes, no) = (yes.into(), no.into());
        if yes.key() == no.key() { yes } else { self.choose(yes, no) }
    }

    /// The integer `yes` where the condition holds, else `no`.
    pub fn select_int(self, yes: impl Into<Int>, no: impl Into<Int>) -> Int {
        let (yes, no) = (yes.into(), no.into());
        if yes.0 == no.0 { yes } else { self.choose(yes, no) }
    }

    /// 1 where the condition holds, else 0.
    pub fn to_int(self) -> Int {
        self.select_int(1, 0)
    }

    /// `And`, `Or` or `Xor` of two conditions.
    pub(crate) fn binary(self, op: Binary, other: Bool) -> Bool {
        let (a, b) = if self.0 < other.0 { (other, self) } else { (self, other) };
        match (op, b.constant()) {
            (Binary::And, Some(false)) | (Binary::Or, Some(true)) => b,
            (Binary::Xor, Some(true)) => !a,
            (_, Some(_)) => a,
            (Binary::Or, None) if a.is(b) => a,
            _ => emit([a.entry(), b.entry()], |[a, b]| Op::Binary(op, a, b)),
        }
    }

    pub(crate) fn choose<T: Value>(self, yes: T, no: T) -> T {
        match self.constant() {
            Some(holds) => [no, yes][usize::from(holds)],
            None => emit([self.entry(), yes.entry(), no.entry()], |[c, a, b]| Op::Select(c, a, b)),
        }
    }
}

impl Not for Bool {
    type Output = Bool;

    fn not(self) -> Bool {
        match self.constant() {
            Some(holds) => (!holds).into(),
            None => emit([self.entry()], |[a]| Op::Unary(Unary::Not, a)),
        }
    }
}
