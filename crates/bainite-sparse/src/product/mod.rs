//! The product of a matrix and a vector. Each element of the result has one owner, which sums in a fixed order.

mod host;
mod matrices;
mod routines;

use bainite_backend::{Precision, Reals};
use bainite_error::{Result, ensure};

pub(crate) use host::for_segments;
pub(crate) use routines::Product;
pub use routines::ProductShape;

use crate::{Layout, Matrix, Pattern, Vector};

/// Products fail if a vector has the wrong length or device. The first on a pattern prepares the later ones, which
/// allocate nothing.
impl Matrix {
    /// Sets `y` to `A x`.
    pub fn multiply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        self.multiply_add(1.0, x, 0.0, y)
    }

    /// Sets `y` to `Aᵀ x`.
    pub fn multiply_transposed(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        self.multiply_transposed_add(1.0, x, 0.0, y)
    }

    /// Sets `y` to `alpha A x + beta y`. If `beta` is zero, what `y` held does not matter.
    pub fn multiply_add(&self, alpha: f64, x: &Vector, beta: f64, y: &mut Vector) -> Result<()> {
        self.multiply_stored(self.layout() == Layout::Csc, [alpha, beta], x, y)
    }

    /// Sets `y` to `alpha Aᵀ x + beta y`. If `beta` is zero, what `y` held does not matter.
    pub fn multiply_transposed_add(&self, alpha: f64, x: &Vector, beta: f64, y: &mut Vector) -> Result<()> {
        self.multiply_stored(self.layout() == Layout::Csr, [alpha, beta], x, y)
    }

    fn multiply_stored(&self, by_columns: bool, factors: [f64; 2], x: &Vector, y: &mut Vector) -> Result<()> {
        let (distributions, result) = (self.distributions(), usize::from(by_columns != (self.layout() == Layout::Csc)));
        distributions[1 - result].ensure_holds(x, "the vector to multiply")?;
        distributions[result].ensure_holds(y, "the product's vector")?;
        let [x, y] = [x.values(), y.values()];
        let owned = || self.pattern().multiply(self.values(), by_columns, factors, [x, y]);
        self.off_rank().map_or_else(owned, |off_rank| off_rank.multiply(by_columns, factors[0], [x, y], owned))
    }
}

impl Pattern {
    /// y = α A x + β y along the rows or the columns, where A has these `values`. The caller has `y` to itself.
    pub(crate) fn multiply(
        &self,
        values: &Reals,
        by_columns: bool,
        factors: [f64; 2],
        [x, y]: [&Reals; 2],
    ) -> Result<()> {
        ensure!(y.is_empty() || !(y.is(x) || y.is(values)), Invalid, "a product overwrites its input");
        let columns = by_columns.then(|| self.by_columns()).transpose()?;
        let on_host =
            if self.device().precision() == Precision::F32 { host::multiply::<f32> } else { host::multiply::<f64> };
        if y.is_empty() || on_host(self, columns, factors, [values, x, y]).is_some() {
            return Ok(());
        }
        self.product(by_columns)?.run(values, factors, [x, y])
    }
}

#[doc(hidden)]
impl Matrix {
    /// `A x` in a given shape, so that tests reach the shapes that only large matrices get.
    pub fn shaped_product(&self, shape: ProductShape) -> Result<impl Fn(&Vector, &mut Vector) -> Result<()>> {
        let product = Product::new(self.pattern(), self.layout() == Layout::Csc, Some(shape))?;
        Ok(move |x: &Vector, y: &mut Vector| product.run(self.values(), [1.0, 0.0], [x.values(), y.values()]))
    }
}
