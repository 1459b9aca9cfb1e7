//! The inverse of the coarsest matrix, computed on the device.

use bainite_backend::{Adjacency, Job, Reals, Slot, Uniform, uniform, uniform_real};
use bainite_error::Result;
use bainite_kernel::{Expr, Int, when};
use bainite_sparse::{Layout, Matrix, Pattern};

use crate::jacobi::size_or_one;
use crate::rounding::vanishing_pivot;

/// Gauss–Jordan elimination of the matrix scaled to a unit diagonal, one launch a pivot.
///
/// For a symmetric matrix `L D Lᵀ` it gives the inverse of `L |D| Lᵀ`, which is positive definite whatever `D` is.
pub struct DenseInverse {
    pub inverse: Matrix,
    stages: [Reals; 2],
    /// One over the root of each diagonal entry, and then the smallest pivot.
    scales: Reals,
    slots: [Slot<Expr>; 2],
    pivot: Uniform<Int>,
    eliminate: Job,
}

impl DenseInverse {
    pub fn new(matrix: &Matrix, is_lenient: bool) -> Result<DenseInverse> {
        let (device, size) = (matrix.device(), matrix.rows());
        let starts = device.map("dense_starts", size + 1, |row| row * uniform(size as u32))?;
        let targets = device.map("dense_columns", size * size, |k| k % uniform(size as u32))?;
        let inverse = Matrix::zeros(&Pattern::new(Adjacency { starts, targets }, size, [1, 1])?, Layout::Csr)?;
        let (stages, scales) =
            ([device.allocate(size * size)?, device.allocate(size * size)?], device.allocate(size + 1)?);
        let (slots, pivot) = (<[Slot<Expr>; 2]>::default(), Uniform::<Int>::new(0));
        let [vanishing, stand_in] = vanishing_pivot(device.precision(), is_lenient);
        let eliminate = device.map_job("eliminate", size * size, |index| {
            let ([from, to], size, k) = (slots, uniform(size as u32), pivot.get());
            let (i, j, found) = (index / size, index % size, from.load(k * size + k));
            let signed = found.abs().le(uniform_real(vanishing)).select(uniform_real(stand_in), found).recip();
            // The eliminated corner collects the result, and no later pivot depends on it.
            let (scale, found) = (i.max(j).le(k).select(signed.abs(), signed), found.abs());
            let (left, above) =
                (i.equals(k).select(-1.0, from.load(i * size + k)), j.equals(k).select(-1.0, from.load(k * size + j)));
            to.store(index, (i.equals(k) | j.equals(k)).select(0.0, from.load(index)) - left * above * scale);
            when(index.equals(0), || scales.store(size, k.equals(0).select(found, found.min(scales.load(size)))));
        })?;
        let mut dense = DenseInverse { inverse, stages, scales, slots, pivot, eliminate };
        dense.update(matrix)?;
        Ok(dense)
    }

    pub fn update(&mut self, matrix: &Matrix) -> Result<()> {
        let (device, size) = (matrix.device(), matrix.rows());
        let for_entries = |name: &str, target: &Reals, value: &dyn Fn(Int, Int, Int) -> Expr| {
            device.for_each(name, size * size, |index| {
                let (i, j) = (index / uniform(size as u32), index % uniform(size as u32));
                target.store(index, value(index, i, j) * (self.scales.load(i) * self.scales.load(j)));
            })
        };
        device
            .for_each("dense_scales", size, |i| self.scales.store(i, size_or_one(matrix.entry(i, i)).sqrt().recip()))?;
        // An unknown that the interpolation does not use has an empty row.
        for_entries("densify", &self.stages[0], &|_, i, j| {
            i.equals(j).select(size_or_one(matrix.entry(i, i)), matrix.entry(i, j))
        })?;
        for k in 0..size {
            let [from, to] = [0, 1].map(|slot| self.slots[slot].bind(&self.stages[(k + slot) % 2]));
            self.eliminate.run(&[from, to, self.pivot.bind(k as u32)])?;
        }
        for_entries("dense_inverse", self.inverse.values(), &|index, _, _| -self.stages[size % 2].load(index))
    }

    pub fn smallest_pivot(&self) -> Result<f64> {
        if self.inverse.rows() == 0 { Ok(1.0) } else { self.scales.get(self.inverse.rows()) }
    }
}
