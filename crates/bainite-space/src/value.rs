//! What users give as the value of a field, and what they get back.

use bainite_element::vector::{Triple, padded};
use bainite_error::{Result, ensure};

use crate::field::{Components, FieldInfo, Scalar, Vectorial};

mod sealed {
    pub trait Kind {}
    impl Kind for crate::Scalar {}
    impl Kind for crate::Vectorial {}
    impl Kind for crate::Components {}

    /// These tell the forms of a value apart, so that the compiler can pick one.
    pub enum Number {}
    pub enum Array<const N: usize> {}
    pub enum OfPosition<const N: usize> {}
    pub enum OfPositionAndTime<const N: usize> {}

    pub trait Evaluate<K, M> {
        /// The components: `None` for one number that stands for all, and zero if they are known only at run time.
        const LEN: Option<usize>;
        const IS_TIMED: bool;

        /// Fails unless the value has as many components as `values`.
        fn evaluate(&self, position: [f64; 3], time: f64, values: &mut [f64]) -> bainite_error::Result<()>;
    }
}

use sealed::{Array, Evaluate, Number, OfPosition, OfPositionAndTime};

/// [`Scalar`], [`Vectorial`] or [`Components`].
pub trait FieldKind: sealed::Kind {
    /// The value at a point: `f64`, `[f64; 3]` with zeros past the dimension of the mesh's space, or `Vec<f64>`.
    type Value: Clone;
    /// The gradient at a point: `[f64; 3]`, or one such row for each component.
    type Gradient: Clone;

    #[doc(hidden)]
    fn value(components: &[f64]) -> Self::Value;

    #[doc(hidden)]
    fn gradient(rows: &[[f64; 3]]) -> Self::Gradient;
}

macro_rules! kinds {
    ($($kind:ty: $value:ty = $of_components:expr, $gradient:ty = $of_rows:expr;)*) => {$(
        impl FieldKind for $kind {
            type Value = $value;
            type Gradient = $gradient;

            fn value(components: &[f64]) -> $value {
                $of_components(components)
            }

            fn gradient(rows: &[Triple]) -> $gradient {
                $of_rows(rows)
            }
        }
    )*};
}

kinds! {
    Scalar: f64 = first, [f64; 3] = first;
    Vectorial: [f64; 3] = padded, [[f64; 3]; 3] = padded;
    Components: Vec<f64> = Vec::from, Vec<[f64; 3]> = Vec::from;
}

fn first<T: Copy>(items: &[T]) -> T {
    items[0]
}

/// A value for a field of kind `K`. The compiler infers `M`.
///
/// - For a [`Scalar`]: `20.0`, `|x: [f64; 3]| x[0]` or `|x: [f64; 3], t: f64| t * x[0]`.
/// - For a [`Vectorial`]: `[0.0, 1.0]`, one number for all components, or such a closure that gives an array.
///   An array has one component for each axis of the mesh's space.
/// - For [`Components`]: the same, with an array or a `Vec` of the field's length. The length of a `Vec`, and of
///   what a closure gives, is checked when the value is first used.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a value for a `{K}` field",
    note = "give a number such as `20.0`, an array for a vector field, or a closure whose arguments have their types: \
            `|x: [f64; 3]|` or `|x: [f64; 3], t: f64|`"
)]
pub trait FieldValue<K, M>: Evaluate<K, M> {}

/// A row has the type, the kind of field, the marker, `LEN`, `IS_TIMED`, and the components at a position and a time.
macro_rules! values {
    ($([$($bounds:tt)*] $type:ty: $kind:ty, $form:ty, $len:expr, $is_timed:expr,
        |$this:pat_param, $x:pat_param, $t:pat_param| $f:expr;)*) => {$(
        impl<$($bounds)*> FieldValue<$kind, $form> for $type {}

        impl<$($bounds)*> Evaluate<$kind, $form> for $type {
            const LEN: Option<usize> = $len;
            const IS_TIMED: bool = $is_timed;

            fn evaluate(&self, $x: Triple, $t: f64, values: &mut [f64]) -> Result<()> {
                let $this = self;
                write(&$f, <Self as Evaluate<$kind, $form>>::LEN.is_none(), values)
            }
        }
    )*};
}

values! {
    [K: FieldKind] f64: K, Number, None, false, |&value, _, _| [value];
    [F: Fn(Triple) -> f64] F: Scalar, OfPosition<1>, Some(1), false, |f, x, _| [f(x)];
    [F: Fn(Triple, f64) -> f64] F: Scalar, OfPositionAndTime<1>, Some(1), true, |f, x, t| [f(x, t)];
    [const N: usize] [f64; N]: Vectorial, Array<N>, Some(N), false, |&value, _, _| value;
    [const N: usize, F: Fn(Triple) -> [f64; N]] F: Vectorial, OfPosition<N>, Some(N), false, |f, x, _| f(x);
    [const N: usize, F: Fn(Triple, f64) -> [f64; N]] F: Vectorial, OfPositionAndTime<N>, Some(N), true,
        |f, x, t| f(x, t);
    [const N: usize] [f64; N]: Components, Array<N>, Some(N), false, |&value, _, _| value;
    [] Vec<f64>: Components, Array<0>, Some(0), false, |value, _, _| value[..];
    [V: AsRef<[f64]>, F: Fn(Triple) -> V] F: Components, OfPosition<0>, Some(0), false, |f, x, _| *f(x).as_ref();
    [V: AsRef<[f64]>, F: Fn(Triple, f64) -> V] F: Components, OfPositionAndTime<0>, Some(0), true,
        |f, x, t| *f(x, t).as_ref();
}

fn write(given: &[f64], is_for_all: bool, values: &mut [f64]) -> Result<()> {
    let (len, wanted) = (given.len(), values.len());
    ensure!(is_for_all || len == wanted, Invalid, "a value has {len} components, but its field has {wanted}");
    values.iter_mut().zip(given.iter().cycle()).for_each(|(value, given)| *value = *given);
    Ok(())
}

/// Fails if a value cannot suit a field. Closures are not called.
pub(crate) fn check<K, M, V: FieldValue<K, M>>(value: &V, field: &FieldInfo) -> Result<()> {
    let (name, wanted, mut number) = (&field.name, field.width, [0.0]);
    if let Some(len) = V::LEN {
        let fits = len == wanted || len == 0;
        ensure!(fits, Invalid, "the value for {name:?} has {len} components, but the field has {wanted}");
        return Ok(());
    }
    value.evaluate([0.0; 3], 0.0, &mut number)?;
    ensure!(
        !field.has_vector_functions() || number == [0.0],
        Invalid,
        "the value for {name:?} is a number other than zero, but a vector of {wanted} components is needed"
    );
    Ok(())
}
