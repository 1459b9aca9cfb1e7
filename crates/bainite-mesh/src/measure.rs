//! The size of a mesh, and the quality of its cells.

use bainite_element::vector::{add_scaled, dot, norm, scale};
use bainite_element::{CellType, Quadrature, Shape};
use rayon::prelude::*;

use crate::cells::CellBlock;
use crate::jacobian::{GradientTable, Jacobian, LocalNodes, oriented_measure};
use crate::mesh::Mesh;
use crate::part::Part;
use crate::triple::Triple;

/// How well shaped the cells are, from 0 for a flat cell to 1 for one with equal edges and equal angles.
///
/// A cell's figure is the least mean ratio of its Jacobian, taken relative to the regular cell of its shape.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Quality {
    /// The figure of the worst cell.
    pub min: f64,
    /// The mean over the cells.
    pub mean: f64,
    /// The index of the worst cell; on a distributed mesh, its index in the whole.
    pub worst_cell: usize,
}

impl Mesh {
    /// The total length, area or volume of the cells, on their curved geometry.
    pub fn measure(&self) -> f64 {
        if let Some(whole) = &self.whole {
            return whole.measure;
        }
        let dimension = self.dimension();
        let of_block = |block: &CellBlock| {
            let rule = measuring_rule(block.cell_type(), dimension == self.space_dimension());
            let table = GradientTable::new(block.cell_type(), rule.points());
            let of_cell = |cell: &LocalNodes| {
                let densities = table.jacobians(cell).map(|jacobian| norm(oriented_measure(dimension, jacobian)));
                let sum: f64 = densities.zip(rule.weights()).map(|(density, weight)| density * weight).sum();
                sum * cell.size.powi(dimension as i32)
            };
            self.in_chunks(block, &of_cell, |measures| measures.iter().map(|pair| pair.0).sum::<f64>())
                .iter()
                .sum::<f64>()
        };
        self.blocks().iter().map(of_block).sum()
    }

    /// The quality of the worst cell, and the mean.
    pub fn quality(&self) -> Quality {
        if let Some(whole) = &self.whole {
            return whole.quality;
        }
        let ((min, worst_cell), sum) = self.own_quality();
        Quality { min, mean: sum / self.cell_count() as f64, worst_cell }
    }

    /// The least figure with its cell, and the sum of the figures.
    pub(crate) fn own_quality(&self) -> ((f64, usize), f64) {
        let (mut worst, mut sum) = ((f64::INFINITY, 0), 0.0);
        let lower = |a: (f64, usize), b: (f64, usize)| if b.0 < a.0 { b } else { a };
        for block in self.blocks() {
            let (shape, table) = (block.cell_type().shape(), GradientTable::samples(block.cell_type()));
            let of_cell = |cell: &LocalNodes| table.jacobians(cell).map(|j| mean_ratio(shape, j)).fold(1.0, f64::min);
            let of_chunk = |figures: &[(f64, usize)]| {
                (
                    figures.iter().copied().fold((f64::INFINITY, 0), lower),
                    figures.iter().map(|pair| pair.0).sum::<f64>(),
                )
            };
            for (chunk_worst, chunk_sum) in self.in_chunks(block, &of_cell, of_chunk) {
                (worst, sum) = (lower(worst, chunk_worst), sum + chunk_sum);
            }
        }
        (worst, sum)
    }

    /// Reduces a figure of each owned cell in chunks of a fixed size, so that sums do not depend on the thread count.
    fn in_chunks<T: Send>(
        &self,
        block: &CellBlock,
        of_cell: &(dyn Fn(&LocalNodes) -> f64 + Sync),
        reduce: impl Fn(&[(f64, usize)]) -> T + Sync,
    ) -> Vec<T> {
        const CELLS: usize = 1024;
        let is_owned =
            |&position: &usize| Part::of(self).is_none_or(|part| part.is_owned(block.index(position) as usize));
        let chunk = |chunk: usize| {
            let mut local = LocalNodes::new();
            let figure = |position: usize| {
                local.load(self.nodes(), block.cell(position));
                (of_cell(&local), block.index(position) as usize)
            };
            let positions = (chunk * CELLS..block.len().min((chunk + 1) * CELLS)).filter(is_owned);
            reduce(&positions.map(figure).collect::<Vec<_>>())
        };
        (0..block.len().div_ceil(CELLS)).into_par_iter().map(chunk).collect()
    }
}

/// A rule that is exact where the density is a polynomial, and of high degree where it is not.
fn measuring_rule(cell_type: CellType, fills_space: bool) -> Quadrature {
    let (shape, order) = (cell_type.shape(), cell_type.order());
    let degree = match (shape.is_simplex(), order) {
        (true, 1) => 1,
        _ if !fills_space || shape == Shape::Pyramid && order > 1 => 19,
        (true, _) => shape.dimension() * (order - 1),
        (false, _) => shape.dimension() * order - 1,
    };
    Quadrature::gauss(shape, degree).expect("the degree is within range")
}

/// The geometric over the arithmetic mean of the squared stretches from the regular cell.
fn mean_ratio(shape: Shape, [a, b, c]: Jacobian) -> f64 {
    // The derivatives along the Cartesian axes of the regular cell with unit edges.
    let across = || scale(2.0 / 3f64.sqrt(), add_scaled(b, -0.5, a));
    let axes: [Triple; 3] = match shape {
        Shape::Triangle | Shape::Wedge => [a, across(), c],
        Shape::Tetrahedron => [a, across(), scale(1.5f64.sqrt(), add_scaled(c, -1.0 / 3.0, add_scaled(a, 1.0, b)))],
        Shape::Pyramid => [a, b, scale(2f64.sqrt(), c)],
        _ => [a, b, c],
    };
    let dimension = shape.dimension();
    let squares: f64 = axes.iter().map(|&axis| dot(axis, axis)).sum();
    let measure = norm(oriented_measure(dimension, axes));
    let geometric_mean = match dimension {
        1 => squares,
        2 => measure,
        _ => (measure * measure).cbrt(),
    };
    if squares > 0.0 { dimension as f64 * geometric_mean / squares } else { 0.0 }
}
