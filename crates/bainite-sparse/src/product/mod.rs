//! The product of a matrix and a vector. Each element of the result has one owner, which sums in a fixed order.

mod host;
pub(crate) mod matrices;
mod routines;

use bainite_error::Result;

pub(crate) use routines::Product;
pub use routines::ProductShape;

use crate::{Layout, Matrix, Vector};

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
        let (shape, distributions) = ([self.rows(), self.columns()], self.distributions());
        let result = usize::from(by_columns != (self.layout() == Layout::Csc));
        for (vector, axis, what) in [(x, 1 - result, "the vector to multiply"), (y, result, "the product's vector")] {
            vector.ensure_fits(self.device(), shape[axis], what)?;
            vector.ensure_distribution(distributions[axis], what)?;
        }
        let Some(off_rank) = self.off_rank() else { return self.multiply_here(by_columns, factors, x, y) };
        off_rank.multiply(by_columns, factors[0], [x.values(), y.values()], || {
            let [x, mut y] = [x, y].map(|vector| Vector::from_values(vector.values().clone()));
            self.owned_block().multiply_here(by_columns, factors, &x, &mut y)
        })
    }

    /// The product of a matrix and vectors that fit, and are not distributed over ranks.
    fn multiply_here(&self, by_columns: bool, factors: [f64; 2], x: &Vector, y: &mut Vector) -> Result<()> {
        if y.is_empty() || host::multiply(self, by_columns, factors, x, y)? {
            return Ok(());
        }
        self.pattern().product(by_columns)?.run(self.values(), factors, x, y)
    }
}

#[doc(hidden)]
impl Matrix {
    /// `A x` in a given shape, so that tests reach the shapes that only large matrices get.
    pub fn shaped_product(&self, shape: ProductShape) -> Result<impl Fn(&Vector, &mut Vector) -> Result<()>> {
        let product = Product::new(self.pattern(), self.layout() == Layout::Csc, Some(shape))?;
        Ok(move |x: &Vector, y: &mut Vector| product.run(self.values(), [1.0, 0.0], x, y))
    }
}
