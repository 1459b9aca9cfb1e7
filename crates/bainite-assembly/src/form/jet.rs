//! A field's value and derivatives at a point.

use std::marker::PhantomData;

use bainite_element::Mapping;
use bainite_error::error;
use bainite_kernel::{Expr, Mat3, Vec3, fail};
use bainite_space::{Scalar, Vectorial};

use super::integrand::Quantity;

/// A field's value and first derivatives at a point. Components beyond the mesh's dimension are zero.
#[derive(Clone, Copy, Debug)]
pub struct Jet<K> {
    mapping: Mapping,
    value: Vec3,
    gradient: Mat3,
    curl: Option<Vec3>,
    divergence: Option<Expr>,
    kind: PhantomData<K>,
}

impl<K> Jet<K> {
    /// The jet of a field with `components` in `dimension` dimensions of space, from each of its quantities.
    pub(crate) fn new(mapping: Mapping, components: usize, dimension: usize, get: impl Fn(Quantity) -> Expr) -> Jet<K> {
        let get_if = |exists: bool, quantity| if exists { get(quantity) } else { Expr::ZERO };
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
        Jet { mapping, value, gradient, curl, divergence, kind: PhantomData }
    }
}

impl Jet<Scalar> {
    /// The value.
    pub fn value(&self) -> Expr {
        self.value[0]
    }

    /// The gradient.
    pub fn grad(&self) -> Vec3 {
        self.gradient.row(0)
    }
}

impl Jet<Vectorial> {
    fn refuse(&self, what: &str) {
        let (family, has) = match self.mapping {
            Mapping::Covariant => ("Nédélec", "curl"),
            _ => ("Raviart–Thomas", "divergence"),
        };
        fail(error!(Unsupported, "a {family} field has a value and a {has}, and no {what}"));
    }

    /// The value.
    pub fn value(&self) -> Vec3 {
        self.value
    }

    /// The gradient: entry (i, j) is the derivative of component i along axis j. Nédélec and Raviart–Thomas fields have none.
    pub fn grad(&self) -> Mat3 {
        if self.mapping != Mapping::Identity {
            self.refuse("gradient");
        }
        self.gradient
    }

    /// The divergence. Nédélec fields have none.
    pub fn div(&self) -> Expr {
        self.divergence.unwrap_or_else(|| {
            self.refuse("divergence");
            Expr::ZERO
        })
    }

    /// The curl, which in the plane points along z. Raviart–Thomas fields have none.
    pub fn curl(&self) -> Vec3 {
        self.curl.unwrap_or_else(|| {
            self.refuse("curl");
            Vec3::zero()
        })
    }
}
