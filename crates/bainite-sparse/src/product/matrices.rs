//! The product of two matrices in CSR.

use bainite_backend::{Adjacency, Precision};
use bainite_error::{Result, ensure};
use bainite_kernel::{Expr, Var, for_range};

use super::host::{Float, for_segments};
use crate::{Layout, Matrix, OffRank, Pattern};

impl Matrix {
    fn ensure_chain(&self, right: &Matrix) -> Result<()> {
        self.device().ensure_same(right.device(), "the right factor")?;
        let inner = |matrix: &Matrix, axis: usize| (matrix.pattern().nodes()[axis], matrix.pattern().blocks()[axis]);
        ensure!(
            inner(self, 1) == inner(right, 0) && self.layout() == Layout::Csr && right.layout() == Layout::Csr,
            Invalid,
            "{self:?} and {right:?} do not chain as blocked CSR matrices"
        );
        Ok(())
    }
}

#[doc(hidden)]
impl Matrix {
    /// The product with `right`.
    pub fn times(&self, right: &Matrix) -> Result<Matrix> {
        self.times_through(self.pattern().adjacency(), right)
    }

    /// The product with `right`, on the pattern of `reach` × `right` only. `reach` is a part of the owned block's pattern.
    pub fn times_through(&self, reach: &Adjacency, right: &Matrix) -> Result<Matrix> {
        self.ensure_chain(right)?;
        let mut product = if self.off_rank().or(right.off_rank()).is_some() {
            OffRank::product_zeros(self, reach, right)?
        } else {
            let pattern = Pattern::of_products(self.pattern().blocks()[0], &[(reach, right.pattern())])?;
            Matrix::from_values(&pattern, Layout::Csr, self.device().allocate(pattern.entries())?)?
        };
        self.times_into(right, &mut product)?;
        Ok(product)
    }

    /// Computes the entries that `product` stores.
    pub fn times_into(&self, right: &Matrix, product: &mut Matrix) -> Result<()> {
        self.ensure_chain(right)?;
        if self.off_rank().or(right.off_rank()).is_some() {
            return OffRank::times_into(self, right, product);
        }
        let (a, b, c) = (self.pattern(), right.pattern(), product.pattern());
        ensure!(
            c.nodes() == [a.nodes()[0], b.nodes()[1]] && c.blocks() == [a.blocks()[0], b.blocks()[1]],
            Invalid,
            "{product:?} cannot hold the product of {self:?} and {right:?}"
        );
        ensure!(
            ![self, right].iter().any(|m| m.values().is(product.values())),
            Invalid,
            "a product overwrites its input"
        );
        let on_host = if self.device().precision() == Precision::F32 { on_host::<f32> } else { on_host::<f64> };
        if on_host(self, right, product).is_some() {
            return Ok(());
        }
        let ([height, inner], width) = (a.blocks().map(|size| size as u32), b.blocks()[1] as u32);
        // A thread owns a block, and looks its column up in each row of `right` that it meets. If the blocks are large, or
        // too few to fill a card, it owns one row of one.
        let rows = if height * width <= 36 && c.adjacency().len() >= 1 << 16 { height } else { 1 };
        let slices = height / rows;
        self.device().for_each("matrix_product", c.adjacency().len() * slices as usize, |index| {
            let (block, first) = (index / slices, index % slices);
            let (node, column) = (c.adjacency().row_at(block), c.adjacency().targets.load(block));
            let (left, sums) = (a.row(node), Vec::from_iter((0..rows * width).map(|_| Var::<Expr>::new(0.0))));
            for_range(0, left.len, |k| {
                let middle = a.adjacency().targets.load(left.start + k);
                b.with_block(middle, column, |row, l| {
                    for m in 0..inner {
                        let factors =
                            Vec::from_iter((0..rows).map(|i| self.values().load(left.entry(k, first + i, m))));
                        let others = Vec::from_iter((0..width).map(|j| right.values().load(row.entry(l, m, j))));
                        let products =
                            factors.iter().flat_map(|&factor| others.iter().map(move |&other| factor * other));
                        sums.iter().zip(products).for_each(|(sum, product)| sum.increase(product));
                    }
                });
            });
            let row = c.row(node);
            let at = |k: u32| row.entry(block - row.start, first + k / width, k % width);
            (0..).zip(&sums).for_each(|(k, sum)| product.values().store(at(k), sum.get()));
        })
    }
}

/// Multiplies, unless the device's memory is not the host's.
fn on_host<F: Float>(left: &Matrix, right: &Matrix, product: &Matrix) -> Option<()> {
    const NODES_PER_TASK: usize = 64;
    let ([height, inner], width) = (left.pattern().blocks(), right.pattern().blocks()[1]);
    // SAFETY: the caller borrows the product uniquely, and its values are not a factor's; the rest is only read.
    let (lists, a, b, c) = unsafe {
        let lists = [left, right, product].map(|matrix| {
            let adjacency = matrix.pattern().adjacency();
            adjacency.starts.on_host::<u32>().zip(adjacency.targets.on_host::<u32>())
        });
        let (a, b) = (left.values().on_host::<F>()?, right.values().on_host::<F>()?);
        ([lists[0]?, lists[1]?, lists[2]?], a, b, product.values().on_host_mut::<F>()?)
    };
    let row = |which: usize, node: usize| {
        let (starts, targets) = lists[which];
        (starts[node] as usize, &targets[starts[node] as usize..starts[node + 1] as usize])
    };
    let multiply_row = |node: usize, c: &mut [F]| {
        let ((a_start, middles), (_, columns)) = (row(0, node), row(2, node));
        c.fill(F::zero());
        let a = &a[a_start * height * inner..];
        for (k, &middle) in middles.iter().enumerate() {
            let (b_start, terms) = row(1, middle as usize);
            let (b, mut place) = (&b[b_start * inner * width..], 0);
            for (l, column) in terms.iter().enumerate() {
                place += columns[place..].iter().take_while(|&other| other < column).count();
                if columns.get(place) != Some(column) {
                    continue;
                }
                for i in 0..height {
                    let sums = &mut c[(i * columns.len() + place) * width..][..width];
                    for (m, &factor) in a[(i * middles.len() + k) * inner..][..inner].iter().enumerate() {
                        let entries = &b[(m * terms.len() + l) * width..][..width];
                        sums.iter_mut().zip(entries).for_each(|(sum, &entry)| *sum += factor * entry);
                    }
                }
            }
        }
    };
    let start = |node: usize| lists[2].0[node] as usize * height * width;
    for_segments(left.device(), c, [left.pattern().nodes()[0], NODES_PER_TASK], start, multiply_row)
}
