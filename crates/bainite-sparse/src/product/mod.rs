//! The product of a matrix and a vector. Each element of the result has one owner, which sums in a fixed order.

mod host;
mod matrices;
mod rounded;
mod routines;

use bainite_backend::{Precision, Reals, Slot};
use bainite_error::{Result, ensure};
use bainite_kernel::{Expr, Int};

pub(crate) use host::for_segments;
pub use routines::{BUNDLE, FusedProduct, ProductShape, RowSums};
pub(crate) use routines::{Product, ProductKind};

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
        let owned = || match self.high_words.as_ref().filter(|_| !by_columns) {
            Some(words) => self.pattern().multiply_rounded(words, factors, [x, y]),
            None => self.pattern().multiply(self.values(), by_columns, factors, [x, y]),
        };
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
        let on_host = match self.device().precision() {
            Precision::F32 => host::multiply::<Expr, f32, f32>,
            _ => host::multiply::<Expr, f64, f64>,
        };
        if y.is_empty() || on_host(self, columns, factors, values, [x, y]).is_some() {
            return Ok(());
        }
        let product = self.product(ProductKind::along(by_columns))?;
        product.run(product.arguments.values.bind(values), factors, [x, y])
    }
}

#[doc(hidden)]
impl Matrix {
    /// `A x` in a given shape, so that tests reach the shapes that only large matrices get.
    pub fn shaped_product(&self, shape: ProductShape) -> Result<impl Fn(&Vector, &mut Vector) -> Result<()>> {
        let product = Product::new(self.pattern(), ProductKind::along(self.layout() == Layout::Csc), Some(shape))?;
        Ok(move |x: &Vector, y: &mut Vector| {
            product.run(product.arguments.values.bind(self.values()), [1.0, 0.0], [x.values(), y.values()])
        })
    }

    /// Whether a product is one pass of a GPU along the rows.
    pub fn is_one_pass(&self) -> bool {
        self.layout() == Layout::Csr && self.off_rank().is_none() && !self.device().info().runs_on_host
    }

    /// Multiplies [`BUNDLE`] vectors that follow one another in `x`, in [one pass](Matrix::is_one_pass).
    pub fn multiply_bundle(&self, x: &Reals, y: &Reals) -> Result<()> {
        let fits = [x.len(), y.len()] == [self.columns(), self.rows()].map(|len| len * BUNDLE);
        ensure!(fits && self.is_one_pass(), Invalid, "{self:?} cannot multiply {x:?} as a bundle");
        let product = self.pattern().product(ProductKind::Bundle)?;
        product.run(product.arguments.values.bind(self.values()), [1.0, 0.0], [x, y])
    }

    /// One launch that computes `A x`, and hands `finish` each row with the sums of its node's rows. There is none on the
    /// host, with ranks, or if some rows are very long.
    pub fn fused_product(
        &self,
        name: &str,
        x: Slot<Expr>,
        finish: &dyn Fn(Int, RowSums),
    ) -> Result<Option<FusedProduct>> {
        if self.is_one_pass() { FusedProduct::new(self, name, x, finish) } else { Ok(None) }
    }
}
