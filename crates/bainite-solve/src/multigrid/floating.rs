//! Bodies that have shrunk to one coarse node.
//!
//! If nothing holds such a body, a null vector is one of the node's unknowns, whose diagonal entry is then mere
//! rounding. Scaling by the diagonal hides that from every pivot, so the entry is compared with its terms.

use bainite_backend::{Reducer, Reduction, uniform, uniform_real};
use bainite_error::Result;
use bainite_kernel::{Expr, Var, for_range, when};
use bainite_sparse::Matrix;

use crate::jacobi::InverseDiagonal;

/// The look at the lone nodes of one coarse matrix.
pub struct LoneNodes(Reducer<Expr>);

impl LoneNodes {
    /// `fine` is the diagonal of the level above. With `is_lenient`, a spring holds an unknown whose entry vanishes.
    pub fn new(coarse: &Matrix, restriction: &Matrix, fine: &InverseDiagonal, is_lenient: bool) -> Result<LoneNodes> {
        let (device, terms) = (coarse.device(), restriction.pattern());
        let ([height, width], epsilon) = (terms.blocks().map(|size| size as u32), device.precision().epsilon());
        let [vanishing, stand_in] = if is_lenient { [epsilon.sqrt(), 1.0] } else { [epsilon; 2] };
        let shares = device.reducer("lone_nodes", terms.rows(), &[Reduction::Min], |i| {
            let (node, a) = (i / uniform(height), i % uniform(height));
            let (own, row, share) = (coarse.pattern().row(node), terms.row(node), Var::<Expr>::new(1.0));
            when(own.len.equals(1), || {
                let size = Var::<Expr>::new(0.0);
                for_range(0, row.len * width, |j| {
                    let k = terms.adjacency().targets.load(row.start + j / width) * width + j % width;
                    let weight = restriction.values().load(row.entry(j / width, a, j % width));
                    size.increase(weight * weight / fine.times(k, |other| other.equals(k).select(1.0, 0.0)).abs());
                });
                let (size, position) = (size.get(), own.entry(0.into(), a, a));
                when(size.gt(0.0) & size.is_finite(), || {
                    share.set(coarse.values().load(position).abs() / size);
                    when(share.get().le(uniform_real(vanishing)), || {
                        coarse.values().store(position, uniform_real(stand_in) * size)
                    });
                });
            });
            vec![share.get()]
        })?;
        shares.run(&[]).map(|()| LoneNodes(shares))
    }

    /// Looks at the matrix's new values.
    pub fn update(&self) -> Result<()> {
        self.0.run(&[])
    }

    /// The smallest share that such a diagonal entry of this rank has of its terms.
    pub fn smallest_share(&self) -> Result<f64> {
        self.0.results().get(0)
    }
}
