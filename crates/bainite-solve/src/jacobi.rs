//! Division by the diagonal, or by its blocks.

use bainite_backend::{NONE, Precision, Reals, uniform, uniform_real};
use bainite_error::{Result, ensure};
use bainite_kernel::{Expr, Int, Var, for_range, when};
use bainite_sparse::{Distribution, Layout, Matrix, Operator, Vector};

use crate::preconditioner::{Cost, Preconditioner, ensure_pair, unprepared};
use crate::solver::ensure_system;

/// The inverses of an operator's diagonal blocks. They are positive definite if the blocks are symmetric.
#[derive(Debug)]
pub(crate) struct InverseDiagonal {
    block: u32,
    /// One block after another, by rows.
    inverse: Vector,
    pub rows: Distribution,
}

impl InverseDiagonal {
    /// Room for blocks of the given size.
    pub fn new(like: &Vector, block: usize) -> Result<InverseDiagonal> {
        let inverse =
            if block == 1 { like.zeros_like()? } else { Vector::zeros(like.device(), like.values().len() * block)? };
        Ok(InverseDiagonal { block: block as u32, inverse, rows: like.distribution().clone() })
    }

    /// The size of the operator's square blocks, or 1.
    pub fn block_of(operator: &dyn Operator) -> usize {
        let blocks = operator.matrix().map(|matrix| matrix.pattern().blocks());
        blocks.filter(|[height, width]| height == width).map_or(1, |[height, _]| height)
    }

    /// Inverts the operator's diagonal, and says whether it has one.
    pub fn update(&mut self, operator: &dyn Operator) -> Result<bool> {
        if let Some(matrix) = operator.matrix().filter(|_| self.block > 1) {
            return self.invert_blocks(matrix).map(|()| true);
        }
        if !operator.diagonal_into(&mut self.inverse)? {
            return Ok(false);
        }
        self.inverse.modify("invert_diagonal", |_, diagonal| size_or_one(diagonal).recip())?;
        Ok(true)
    }

    /// Inverts the absolute row sums of a CSR matrix without blocks, which scales its eigenvalues to at most 1.
    pub fn update_from_row_sums(&mut self, matrix: &Matrix) -> Result<()> {
        self.inverse.assign("invert_row_sums", |i| {
            let sum = Var::<Expr>::new(0.0);
            for block in matrix.parts() {
                block.pattern().for_entries(i, |_, k| sum.increase(block.values().load(k).abs()));
            }
            size_or_one(sum.get()).recip()
        })
    }

    /// Gauss–Jordan elimination in place, without exchanges.
    fn invert_blocks(&self, matrix: &Matrix) -> Result<()> {
        let (device, inverse): (_, &Reals) = (matrix.device(), self.inverse.values());
        device.for_each("invert_blocks", matrix.pattern().nodes()[0], |node| {
            let size = uniform(self.block);
            let at = |a: Int, b: Int| (node * size + a) * size + b;
            let (pattern, stored) = (matrix.pattern(), Var::<Int>::new(NONE));
            pattern.with_block(node, node, |_, k| stored.set(k));
            let (row, stored) = (pattern.row(node), stored.get());
            let source = |a: Int, b: Int| {
                let (entry, (a, b)) =
                    (Var::<Expr>::new(0.0), if matrix.layout() == Layout::Csr { (a, b) } else { (b, a) });
                when(stored.differs(NONE), || entry.set(matrix.values().load(row.entry(stored, a, b))));
                entry.get()
            };
            for_range(0, size * size, |k| inverse.store(at(k / size, k % size), source(k / size, k % size)));
            for_range(0, size, |k| {
                let scale = inverse_pivot(inverse.load(at(k, k)), source(k, k), device.precision());
                inverse.store(at(k, k), 1.0);
                for_range(0, size, |b| inverse.store(at(k, b), inverse.load(at(k, b)) * scale));
                for_range(0, size, |a| {
                    when(a.differs(k), || {
                        let factor = inverse.load(at(a, k));
                        inverse.store(at(a, k), 0.0);
                        for_range(0, size, |b| inverse.accumulate(at(a, b), -factor * inverse.load(at(k, b))));
                    });
                });
            });
        })
    }

    /// Element `i` of the product with the vector that `element` gives, inside a trace.
    pub fn times(&self, i: Int, element: impl Fn(Int) -> Expr) -> Expr {
        let first = i - i % self.block;
        (0..self.block).map(|b| self.inverse.load(i * self.block + b) * element(first + b)).sum()
    }

    pub fn apply(&self, r: &Vector, z: &mut Vector) -> Result<()> {
        ensure_pair(&self.rows, r, z)?;
        z.assign("jacobi", |i| self.times(i, |j| r.load(j)))
    }

    /// Whether it has room for blocks of the given size, and vectors like `like`.
    pub fn fits(&self, like: &Vector, block: usize) -> bool {
        self.block as usize == block && self.rows == *like.distribution()
    }
}

/// One over the size of a pivot, or of the `original` diagonal entry if elimination has left only its rounding.
pub(crate) fn inverse_pivot(pivot: Expr, original: Expr, precision: Precision) -> Expr {
    let is_lost = pivot.abs().le(uniform_real(100.0 * precision.epsilon()) * original.abs());
    is_lost.select(size_or_one(original), pivot.abs()).recip()
}

/// The factors of the rows and the columns that give a matrix of one rank a unit diagonal.
pub(crate) fn unit_scales(matrix: &Matrix) -> Result<Reals> {
    let mut scales = matrix.diagonal()?;
    scales.modify("unit_scales", |_, entry| size_or_one(entry).sqrt().recip())?;
    Ok(scales.values().clone())
}

/// The absolute value, with 1 in place of zero.
pub(crate) fn size_or_one(entry: Expr) -> Expr {
    entry.equals(0.0).select(1.0, entry.abs())
}

macro_rules! jacobi {
    ($(#[$doc:meta])* $name:ident: $block:expr) => {
        $(#[$doc])*
        #[derive(Debug, Default)]
        pub struct $name(Option<InverseDiagonal>);

        impl $name {
            /// The preconditioner.
            pub fn new() -> $name {
                $name(None)
            }
        }

        impl Preconditioner for $name {
            fn prepare(&mut self, operator: &dyn Operator, like: &Vector) -> Result<()> {
                ensure_system(operator, like)?;
                let block = $block(operator);
                let kept = self.0.take().filter(|kept| kept.fits(like, block));
                let mut diagonal = kept.map_or_else(|| InverseDiagonal::new(like, block), Ok)?;
                let name = stringify!($name);
                ensure!(diagonal.update(operator)?, Invalid, "{name} needs a diagonal, and this operator gives none");
                self.0 = Some(diagonal);
                Ok(())
            }

            fn apply(&mut self, _: &dyn Operator, r: &Vector, z: &mut Vector) -> Result<()> {
                self.0.as_ref().ok_or_else(|| unprepared(stringify!($name)))?.apply(r, z)
            }

            fn cost(&self) -> Cost {
                Cost::Low
            }
        }
    };
}

jacobi! {
    /// Divides by the size of each diagonal entry, and leaves an unknown with a zero there as it is.
    ///
    /// It is cheap, but the iterations double whenever the cells are halved.
    Jacobi: |_| 1
}

jacobi! {
    /// Inverts the block that couples the unknowns of each node, such as the components of a displacement.
    BlockJacobi: InverseDiagonal::block_of
}
