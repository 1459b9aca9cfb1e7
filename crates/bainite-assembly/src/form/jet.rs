//! A field's value and derivatives at a point.

use std::marker::PhantomData;

use bainite_element::Mapping;
use bainite_error::error;
use bainite_kernel::{Expr, Mat3, Real, Vec3, fail};
use bainite_space::{Scalar, Vectorial};

use super::integrand::Quantity;

/// A field's value and first derivatives at a point. Components beyond the mesh's dimension are zero.
///
/// Asking for a derivative that a family lacks makes a form invalid, and gives NaN on the host.
#[derive(Clone, Copy, Debug)]
pub struct Jet<K, R = Expr> {
    mapping: Mapping,
    value: Vec3<R>,
    gradient: Mat3<R>,
    curl: Option<Vec3<R>>,
    divergence: Option<R>,
    pub(crate) is_traced: bool,
    kind: PhantomData<K>,
}

impl<K, R: Real> Jet<K, R> {
    /// The jet of a field with `components` in `dimension` dimensions of space, from each of its quantities.
    pub(crate) fn new(mapping: Mapping, components: usize, dimension: usize, get: impl Fn(Quantity) -> R) -> Jet<K, R> {
        let get_if = |exists: bool, quantity| if exists { get(quantity) } else { R::of(0.0) };
        let is_plain = mapping == Mapping::Identity;
        let width = if is_plain { components } else { dimension };
        let value = Vec3::from_fn(|c| get_if(c < width, Quantity::Value(c)));
        let gradient = Mat3::from_fn(|component, axis| {
            get_if(is_plain && component < width && axis < dimension, Quantity::Gradient { component, axis })
        });
        let (curl, divergence) = match mapping {
            Mapping::Covariant => (Some(Vec3::from_fn(|k| get_if(k == 2 || dimension == 3, Quantity::Curl(k)))), None),
            Mapping::Contravariant => (None, Some(get(Quantity::Divergence))),
            _ => {
                let rotation = |k: usize| gradient[((k + 2) % 3, (k + 1) % 3)] - gradient[((k + 1) % 3, (k + 2) % 3)];
                (Some(Vec3::from_fn(rotation)), Some(gradient.trace()))
            }
        };
        Jet { mapping, value, gradient, curl, divergence, is_traced: true, kind: PhantomData }
    }

    /// The jet in a body of revolution. Only vector fields show the hoop entry, which on the axis is its limit.
    pub(crate) fn revolved(mut self, radius: R) -> Jet<K, R> {
        let (zero, one) = (R::of(0.0), R::of(1.0));
        let off_axis = |yes: R, no: R| R::select::<R, R>(radius.gt(zero), yes, no);
        let hoop = self.value[0] * off_axis(one / radius, zero) + self.gradient[(0, 0)] * off_axis(zero, one);
        self.gradient[(2, 2)] = hoop;
        self.divergence = self.divergence.map(|divergence| divergence + hoop);
        self
    }
}

impl<R: Real> Jet<Scalar, R> {
    /// The value.
    pub fn value(&self) -> R {
        self.value[0]
    }

    /// The gradient.
    pub fn grad(&self) -> Vec3<R> {
        self.gradient.row(0)
    }
}

impl<R: Real> Jet<Vectorial, R> {
    fn refuse(&self, what: &str) -> R {
        if !self.is_traced {
            return R::of(f64::NAN);
        }
        let (family, has) = match self.mapping {
            Mapping::Covariant => ("Nédélec", "curl"),
            _ => ("Raviart–Thomas", "divergence"),
        };
        fail(error!(Unsupported, "a {family} field has a value and a {has}, and no {what}"));
        R::of(0.0)
    }

    /// The value.
    pub fn value(&self) -> Vec3<R> {
        self.value
    }

    /// The gradient: entry (i, j) is the derivative of component i along axis j. Nédélec and Raviart–Thomas fields have none.
    pub fn grad(&self) -> Mat3<R> {
        if self.mapping != Mapping::Identity {
            return Mat3::from_fn(|_, _| self.refuse("gradient"));
        }
        self.gradient
    }

    /// The divergence. Nédélec fields have none.
    pub fn div(&self) -> R {
        self.divergence.unwrap_or_else(|| self.refuse("divergence"))
    }

    /// The curl, which in the plane points along z. Raviart–Thomas fields have none.
    pub fn curl(&self) -> Vec3<R> {
        self.curl.unwrap_or_else(|| Vec3::from_fn(|_| self.refuse("curl")))
    }
}
