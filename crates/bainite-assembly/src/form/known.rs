//! Fields with given values, as kernels read them.

use bainite_kernel::Expr;
use bainite_space::{Function, Scalar, kernel_input};

use super::{Input, KnownField, Point};

/// What [`Point::known`] reads: a [`Function`] or a [`KnownField`].
pub trait Known {
    /// The kind of the field.
    type Kind;

    /// A known field that shares the values.
    fn to_known(&self) -> KnownField<Self::Kind>;
}

impl<K> Known for KnownField<K> {
    type Kind = K;

    fn to_known(&self) -> KnownField<K> {
        let (space, values, revision) = (self.space.clone(), self.values.clone(), self.revision.clone());
        KnownField { space, field: self.field, values, revision }
    }
}

impl<K> Known for Function<K> {
    type Kind = K;

    fn to_known(&self) -> KnownField<K> {
        let (space, (values, revision)) = (self.space().clone(), kernel_input(self));
        KnownField { space, field: self.field(), values: values.clone(), revision: revision.clone() }
    }
}

impl<T: Known> Known for &T {
    type Kind = T::Kind;

    fn to_known(&self) -> KnownField<T::Kind> {
        T::to_known(self)
    }
}

impl Input for Function<Scalar> {
    fn at(&self, p: &Point) -> Expr {
        p.known(self).value()
    }
}
