//! What users give as the value of a field, and what they get back.

use bainite_error::{Result, ensure};
use bainite_mesh::triple::{Triple, padded};

use crate::field::{FieldInfo, Scalar, Vectorial};
use crate::internal::*;

mod sealed {
    pub trait Kind {}
    impl Kind for crate::Scalar {}
    impl Kind for crate::Vectorial {}

    /// These tell the forms of a value apart, so that the compiler can pick one.
    pub enum Number {}
    pub enum Array<const N: usize> {}
    pub enum OfPosition<const N: usize> {}
    pub enum OfPositionAndTime<const N: usize> {}

    pub trait Form {
        /// The number of components; `None` for one number that stands for all.
        const LEN: Option<usize>;
        const IS_TIMED: bool = false;
    }

    impl Form for Number {
        const LEN: Option<usize> = None;
    }

    impl<const N: usize> Form for Array<N> {
        const LEN: Option<usize> = Some(N);
    }

    impl<const N: usize> Form for OfPosition<N> {
        const LEN: Option<usize> = Some(N);
    }

    impl<const N: usize> Form for OfPositionAndTime<N> {
        const LEN: Option<usize> = Some(N);
        const IS_TIMED: bool = true;
    }

    pub trait Evaluate<K, M> {
        type Form: Form;

        fn evaluate(&self, position: [f64; 3], time: f64) -> [f64; 3];
    }
}

use sealed::{Array, Number, OfPosition, OfPositionAndTime};
pub(crate) use sealed::{Evaluate, Form};

/// [`Scalar`] or [`Vectorial`].
pub trait FieldKind: sealed::Kind {
    /// The value at a point: `f64`, or `[f64; 3]` with zeros past the dimension of the mesh's space.
    type Value: Copy;
    /// The gradient at a point: `[f64; 3]`, or one such row for each component.
    type Gradient: Copy;

    #[doc(hidden)]
    fn value(components: &[f64], _: Internal) -> Self::Value;

    #[doc(hidden)]
    fn gradient(rows: [[f64; 3]; 3], _: Internal) -> Self::Gradient;
}

impl FieldKind for Scalar {
    type Value = f64;
    type Gradient = [f64; 3];

    fn value(components: &[f64], _: Internal) -> f64 {
        components[0]
    }

    fn gradient(rows: [Triple; 3], _: Internal) -> Triple {
        rows[0]
    }
}

impl FieldKind for Vectorial {
    type Value = [f64; 3];
    type Gradient = [[f64; 3]; 3];

    fn value(components: &[f64], _: Internal) -> Triple {
        padded(components)
    }

    fn gradient(rows: [Triple; 3], _: Internal) -> [Triple; 3] {
        rows
    }
}

/// A value for a field of kind `K`. The compiler infers `M`.
///
/// - For a [`Scalar`]: `20.0`, `|x: [f64; 3]| x[0]` or `|x: [f64; 3], t: f64| t * x[0]`.
/// - For a [`Vectorial`]: `[0.0, 1.0]`, one number for all components, or such a closure that gives an array.
///
/// An array has one component for each axis of the mesh's space.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a value for a `{K}` field",
    note = "give a number such as `20.0`, an array for a vector field, or a closure whose arguments have their types: \
            `|x: [f64; 3]|` or `|x: [f64; 3], t: f64|`"
)]
pub trait FieldValue<K, M>: Evaluate<K, M> {}

macro_rules! values {
    ($([$($bounds:tt)*] $type:ty: $kind:ty, $form:ty, |$this:pat_param, $x:pat_param, $t:pat_param| $f:expr;)*) => {$(
        impl<$($bounds)*> FieldValue<$kind, $form> for $type {}

        impl<$($bounds)*> Evaluate<$kind, $form> for $type {
            type Form = $form;

            fn evaluate(&self, $x: Triple, $t: f64) -> Triple {
                let $this = self;
                padded(&$f)
            }
        }
    )*};
}

values! {
    [] f64: Scalar, Number, |&value, _, _| [value];
    [F: Fn(Triple) -> f64] F: Scalar, OfPosition<1>, |f, x, _| [f(x)];
    [F: Fn(Triple, f64) -> f64] F: Scalar, OfPositionAndTime<1>, |f, x, t| [f(x, t)];
    [] f64: Vectorial, Number, |&value, _, _| [value; 3];
    [const N: usize] [f64; N]: Vectorial, Array<N>, |&value, _, _| value;
    [const N: usize, F: Fn(Triple) -> [f64; N]] F: Vectorial, OfPosition<N>, |f, x, _| f(x);
    [const N: usize, F: Fn(Triple, f64) -> [f64; N]] F: Vectorial, OfPositionAndTime<N>, |f, x, t| f(x, t);
}

/// Fails unless a value suits a field in a space of `dimension`.
pub(crate) fn check<K, M, V: FieldValue<K, M>>(value: &V, field: &FieldInfo, dimension: usize) -> Result<()> {
    let (name, wanted) = (&field.name, if field.is_vector { dimension } else { 1 });
    match V::Form::LEN {
        Some(len) => {
            ensure!(len == wanted, Invalid, "the value for {name:?} has {len} components, but the field has {wanted}");
        }
        None => {
            ensure!(
                !field.has_vector_functions() || value.evaluate([0.0; 3], 0.0) == [0.0; 3],
                Invalid,
                "the value for {name:?} is a number other than zero, but a vector of {wanted} components is needed"
            );
        }
    }
    Ok(())
}
