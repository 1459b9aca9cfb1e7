//! Shape functions that are products of one-dimensional Lagrange polynomials.

use crate::dual::Dual;
use crate::table::snap;

/// The functions that are dual to unknowns which form a grid for each component.
pub(crate) struct ProductBasis {
    dimension: usize,
    /// For each component and axis, the ascending coordinates of the grid.
    grids: Vec<[Vec<f64>; 3]>,
    functions: Vec<TensorFactors>,
}

struct TensorFactors {
    component: usize,
    sign: f64,
    index: [usize; 3],
}

impl ProductBasis {
    pub fn new(dimension: usize, components: usize, dofs: &[([f64; 3], [f64; 3])]) -> ProductBasis {
        let component_of = |direction: &[f64; 3]| direction.iter().take_while(|&&x| x == 0.0).count();
        let coordinates = |component: usize, axis: usize| {
            let own = dofs.iter().filter(|(_, direction)| component_of(direction) == component);
            let mut grid: Vec<_> = own.map(|(point, _)| point[axis]).collect();
            grid.sort_by(f64::total_cmp);
            grid.dedup();
            grid
        };
        let grids: Vec<[_; 3]> = (0..components).map(|c| std::array::from_fn(|axis| coordinates(c, axis))).collect();
        let product = |(point, direction): &([f64; 3], [f64; 3])| {
            let component = component_of(direction);
            let index = std::array::from_fn(|axis| grids[component][axis].partition_point(|&x| x < point[axis]));
            TensorFactors { component, sign: direction[component], index }
        };
        let functions: Vec<_> = dofs.iter().map(product).collect();
        let grid_points: usize = grids.iter().map(|[x, y, z]| x.len() * y.len() * z.len()).sum();
        assert_eq!(grid_points, dofs.len(), "the unknowns fill their grids");
        ProductBasis { dimension, grids, functions }
    }

    /// The nodes along an axis, for a scalar element.
    pub fn axis_nodes(&self) -> &[f64] {
        &self.grids[0][0]
    }

    pub fn index(&self, dof: usize) -> [usize; 3] {
        self.functions[dof].index
    }

    /// Appends every component of every shape function at a point.
    pub fn evaluate(&self, point: [f64; 3], out: &mut Vec<Dual>) {
        let along = |grid: &[f64], axis: usize| match axis < self.dimension {
            true => (0..grid.len()).map(|node| lagrange(grid, node, point[axis])).collect(),
            false => vec![(1.0, 0.0)],
        };
        let factors: Vec<[Vec<_>; 3]> =
            self.grids.iter().map(|grids| std::array::from_fn(|axis| along(&grids[axis], axis))).collect();
        for &TensorFactors { component, sign, index } in &self.functions {
            let [(x, dx), (y, dy), (z, dz)] = std::array::from_fn(|axis| factors[component][axis][index[axis]]);
            // Adding zero turns −0 into 0.
            let product = Dual([x * y * z, dx * y * z, x * dy * z, x * y * dz]) * sign + Dual::ZERO;
            out.extend((0..self.grids.len()).map(|c| if c == component { product } else { Dual::ZERO }));
        }
    }
}

/// The value and slope at `x` of the polynomial that is 1 at one of some symmetric nodes and 0 at the others.
fn lagrange(nodes: &[f64], node: usize, x: f64) -> (f64, f64) {
    let opposite = nodes.len() - 1 - node;
    // Evaluating on one half only makes the tables of a symmetric rule exactly symmetric.
    if x < 0.5 && 1.0 - (1.0 - x) == x || x == 0.5 && node < opposite {
        let (value, slope) = lagrange(nodes, opposite, 1.0 - x);
        return (value, -slope);
    }
    let (mut value, mut slope, mut denominator) = (1.0, 0.0, 1.0);
    for other in (0..nodes.len()).filter(|&other| other != node) {
        slope = slope * (x - nodes[other]) + value;
        value *= x - nodes[other];
        denominator *= nodes[node] - nodes[other];
    }
    let order = (nodes.len() - 1) as f64;
    let rounding = 2.0 * f64::EPSILON * order;
    (snap(value / denominator, rounding), snap(slope / denominator, 2.0 * order * rounding))
}
