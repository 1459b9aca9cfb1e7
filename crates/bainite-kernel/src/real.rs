//! The numbers that a material law is written over.

use std::fmt::Debug;
use std::iter::Sum;
use std::ops::{Add, AddAssign, BitAnd, BitOr, BitXor, Div, DivAssign, Mul, MulAssign, Neg, Not, Sub, SubAssign};

use crate::expr::Expr;
use crate::int::Bool;
use crate::root::find_root;
use crate::spectral::{decompose, rotated, traced_eigenvalues, traced_isotropic};
use crate::tensor::{Mat3, Vec3};

mod sealed {
    use super::{Expr, Mat3, Vec3};

    /// What plain and traced numbers do differently.
    pub trait Sealed: Sized {
        fn to_expr(self) -> Expr;
        fn from_expr(x: Expr) -> Self;
        fn is_known_zero(&self) -> bool;
        fn unsorted_eigenvalues(symmetric: Mat3<Self>) -> Vec3<Self>;
        fn isotropic(symmetric: Mat3<Self>, f: &dyn Fn(Self) -> Self) -> Mat3<Self>;
    }
}

impl sealed::Sealed for Expr {
    fn to_expr(self) -> Expr {
        self
    }

    fn from_expr(x: Expr) -> Expr {
        x
    }

    fn is_known_zero(&self) -> bool {
        self.is_zero()
    }

    fn unsorted_eigenvalues(symmetric: Mat3) -> Vec3 {
        traced_eigenvalues(symmetric)
    }

    fn isotropic(symmetric: Mat3, f: &dyn Fn(Expr) -> Expr) -> Mat3 {
        traced_isotropic(symmetric, f)
    }
}

macro_rules! plain {
    ($($real:ident)*) => {$(
        impl sealed::Sealed for $real {
            fn to_expr(self) -> Expr { f64::from(self).into() }
            fn from_expr(x: Expr) -> $real { x.constant().unwrap_or(f64::NAN) as $real }
            fn is_known_zero(&self) -> bool { *self == 0.0 }
            fn unsorted_eigenvalues(symmetric: Mat3<$real>) -> Vec3<$real> { decompose(symmetric).0 }
            fn isotropic(symmetric: Mat3<$real>, f: &dyn Fn($real) -> $real) -> Mat3<$real> {
                let (values, vectors) = decompose(symmetric);
                rotated(vectors, Mat3::from_diagonal(values.map(f)))
            }
        }
    )*};
}

plain!(f32 f64);

/// Says that an `S` can stand for this [`Real`] as an argument. Each takes its own type and `f64`.
pub trait Accepts<S>: sealed::Sealed {
    /// The value as this type.
    fn accept(value: S) -> Self;
}

macro_rules! accepts {
    ($($real:ty: $other:ty, |$x:ident| $body:expr;)*) => {$(
        impl Accepts<$other> for $real {
            fn accept($x: $other) -> $real { $body }
        }
    )*};
}

accepts! {
    f32: f32, |x| x;
    f32: f64, |x| x as f32;
    f64: f64, |x| x;
    Expr: Expr, |x| x;
    Expr: f64, |x| x.into();
}

/// Defines the trait and its three implementations from one list of the functions that they share by name.
macro_rules! real {
    (
        unary { $($(#[$unary_doc:meta])* $unary:ident,)* }
        binary { $($(#[$binary_doc:meta])* $binary:ident,)* }
        comparisons { $($(#[$comparison_doc:meta])* $comparison:ident $operator:tt,)* }
    ) => {
        /// `f32`, `f64` or [`Expr`]. A law that is generic over it runs in a kernel and on plain numbers alike.
        ///
        /// An `f64` can be any method's argument, and can scale a [`Vec3`] or a [`Mat3`] from either side. Between
        /// scalars the operators need [`Real::of`], since Rust has no `f32 * f64`.
        ///
        /// ```
        /// # use bainite_kernel::{Mat3, Real};
        /// fn stress<R: Real>(strain: Mat3<R>, bulk: R, shear: R) -> Mat3<R> {
        ///     let volume = strain.trace();
        ///     let stiffness = R::select(volume.lt(0.0), bulk, R::of(0.1) * bulk);
        ///     stiffness * volume * Mat3::identity() + 2.0 * (shear * strain.dev())
        /// }
        ///
        /// assert_eq!(stress(-Mat3::identity(), 2.0, 1.0)[(0, 0)], -6.0);
        /// ```
        pub trait Real:
            Accepts<Self> + Accepts<f64> + Copy + Debug + Default + Send + Sync + 'static + Sum + Neg<Output = Self>
            + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
            + AddAssign + SubAssign + MulAssign + DivAssign
            + Mul<Vec3<Self>, Output = Vec3<Self>> + Mul<Mat3<Self>, Output = Mat3<Self>>
        {
            /// What a comparison gives: `bool`, or [`Bool`] in a kernel. Combine them with `&`, `|` and `!`.
            type Condition: Copy + Debug + From<bool> + Not<Output = Self::Condition>
                + BitAnd<Output = Self::Condition> + BitOr<Output = Self::Condition>
                + BitXor<Output = Self::Condition>;

            /// The constant 0.
            const ZERO: Self;
            /// The constant 1.
            const ONE: Self;

            /// A constant.
            fn of(value: f64) -> Self {
                <Self as Accepts<f64>>::accept(value)
            }

            /// `yes` where `condition` holds, else `no`. A NaN in the value that is not taken does no harm.
            fn select<A, B>(condition: Self::Condition, yes: A, no: B) -> Self where Self: Accepts<A> + Accepts<B>;

            /// [`find_root`] for any `Real`. Newton's method needs derivatives, so the closure works on [`Expr`]:
            /// it gets the unknowns and the `parameters`. On plain numbers each call traces it, and iterates in `f64`.
            ///
            /// ```
            /// # use bainite_kernel::Real;
            /// fn cube_root<R: Real>(volume: R) -> R {
            ///     R::find_root([R::ONE], [volume], |[side], [volume]| [side.powi(3) - volume])[0]
            /// }
            ///
            /// assert_eq!(cube_root(8.0), 2.0);
            /// ```
            fn find_root<const N: usize, const M: usize>(
                initial: [Self; N],
                parameters: [Self; M],
                residual: impl FnOnce([Expr; N], [Expr; M]) -> [Expr; N],
            ) -> [Self; N] {
                let parameters = parameters.map(Self::to_expr);
                find_root(initial.map(Self::to_expr), |x| residual(x, parameters)).map(Self::from_expr)
            }

            /// A whole power.
            fn powi(self, exponent: i32) -> Self;

            /// Whether this is neither infinite nor NaN.
            fn is_finite(self) -> Self::Condition;

            $($(#[$unary_doc])* fn $unary(self) -> Self;)*
            $($(#[$binary_doc])* fn $binary<S>(self, other: S) -> Self where Self: Accepts<S>;)*
            $($(#[$comparison_doc])* fn $comparison<S>(self, other: S) -> Self::Condition where Self: Accepts<S>;)*
        }

        impl Real for Expr {
            type Condition = Bool;
            const ZERO: Expr = Expr::ZERO;
            const ONE: Expr = Expr::ONE;

            fn select<A, B>(condition: Bool, yes: A, no: B) -> Expr where Expr: Accepts<A> + Accepts<B> {
                condition.select(<Expr as Accepts<A>>::accept(yes), <Expr as Accepts<B>>::accept(no))
            }
            $(fn $comparison<S>(self, other: S) -> Bool where Expr: Accepts<S> {
                Expr::$comparison(self, <Expr as Accepts<S>>::accept(other))
            })*
            real!(@forward Expr, [$($unary)*], [$($binary)*]);
        }

        real!(@plain f32, [$($unary)*], [$($binary)*], [$($comparison $operator)*]);
        real!(@plain f64, [$($unary)*], [$($binary)*], [$($comparison $operator)*]);
    };
    (@plain $real:ident, $unary:tt, $binary:tt, [$($comparison:ident $operator:tt)*]) => {
        impl Real for $real {
            type Condition = bool;
            const ZERO: $real = 0.0;
            const ONE: $real = 1.0;

            fn select<A, B>(condition: bool, yes: A, no: B) -> $real where $real: Accepts<A> + Accepts<B> {
                if condition { <$real as Accepts<A>>::accept(yes) } else { <$real as Accepts<B>>::accept(no) }
            }
            $(fn $comparison<S>(self, other: S) -> bool where $real: Accepts<S> {
                self $operator <$real as Accepts<S>>::accept(other)
            })*
            real!(@forward $real, $unary, $binary);
        }
    };
    (@forward $real:ident, [$($unary:ident)*], [$($binary:ident)*]) => {
        fn powi(self, exponent: i32) -> $real { $real::powi(self, exponent) }
        fn is_finite(self) -> Self::Condition { $real::is_finite(self) }
        $(fn $unary(self) -> $real { $real::$unary(self) })*
        $(fn $binary<S>(self, other: S) -> $real where $real: Accepts<S> {
            $real::$binary(self, <$real as Accepts<S>>::accept(other))
        })*
    };
}

real! {
    unary {
        /// The absolute value.
        abs,
        /// The square root.
        sqrt,
        /// The largest whole number that is not greater.
        floor,
        /// One over this.
        recip,
        /// The exponential.
        exp,
        /// The natural logarithm.
        ln,
        /// The sine.
        sin,
        /// The cosine.
        cos,
        /// The tangent.
        tan,
        /// The arcsine.
        asin,
        /// The arccosine.
        acos,
        /// The arctangent.
        atan,
        /// The hyperbolic sine.
        sinh,
        /// The hyperbolic cosine.
        cosh,
        /// The hyperbolic tangent.
        tanh,
    }
    binary {
        /// The lesser of two.
        min,
        /// The greater of two.
        max,
        /// This to the power `other`.
        powf,
        /// The angle of the point (`other`, `self`).
        atan2,
    }
    comparisons {
        /// Whether this is less than `other`.
        lt <,
        /// Whether this is at most `other`.
        le <=,
        /// Whether this is greater than `other`.
        gt >,
        /// Whether this is at least `other`.
        ge >=,
        /// Whether this equals `other`.
        equals ==,
    }
}
