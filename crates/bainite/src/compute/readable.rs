//! What has one value for each item.

use bainite_backend::uniform_real;

use super::{Array, Item};
use crate::form::Parameter;
use crate::math::Expr;

/// What [`Item::get`] reads as a `T`: an [`Array`] or a [`Parameter`].
pub trait Readable<T> {
    #[doc(hidden)]
    fn value_for(&self, item: &Item) -> T;
}

impl<T, A: Array<T>> Readable<T> for A {
    fn value_for(&self, item: &Item) -> T {
        item.neighbour(self, 0)
    }
}

impl Readable<Expr> for Parameter {
    fn value_for(&self, _: &Item) -> Expr {
        uniform_real(self.get())
    }
}
