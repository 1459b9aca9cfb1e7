//! The discrete problem, and how traces read its state.

use bainite_backend::{Device, Ints, Reals};
use bainite_error::error;
use bainite_kernel::{Expr, Int, Memory, Var, Vec3, fail, for_range};

use crate::cells::{Cell, Cells, LANES};
use crate::law::{Law, State};
use crate::reference::Reference;

pub(crate) type Source = Box<dyn Fn(&State) -> Vec<Expr> + Send + Sync>;

/// The state outside a boundary, from the state inside and the outward normal.
pub(crate) type Outside = Box<dyn Fn(&dyn Law, &State, Vec3) -> Option<Vec<Expr>> + Send + Sync>;

pub(crate) struct Boundary {
    pub set: String,
    pub kind: &'static str,
    pub outside: Outside,
}

pub(crate) struct Problem {
    pub device: Device,
    pub law: Box<dyn Law>,
    pub names: Vec<String>,
    pub boundaries: Vec<Boundary>,
    pub sources: Vec<Source>,
    pub reference: Reference,
    pub cells: Cells,
    /// The reference coordinates of the nodes, three for each.
    pub points: Reals,
    /// Where the fluxes have nodes of their own: those, and the shape functions at each.
    pub flux_nodes: Option<[Reals; 2]>,
    /// As [`Reference::face_nodes`].
    pub face_nodes: Ints,
}

impl Problem {
    /// The number of nodes, the padding included.
    pub fn padded_nodes(&self) -> usize {
        self.cells.blocks * LANES as usize * self.reference.len()
    }

    /// The cell and the point of a thread, where each cell has `points` threads.
    pub fn site(&self, index: Int, points: usize) -> (Cell, Int) {
        let row = index / LANES;
        (Cell { block: row / points as u32, lane: index % LANES }, row % points as u32)
    }

    /// Where a component at a node lies in the state.
    pub fn address(&self, cell: Cell, node: Int, component: usize) -> Int {
        let components = self.names.len();
        cell.at(self.reference.len() * components, node * components as u32 + component as u32)
    }

    pub fn values(&self, from: Memory<Expr>, cell: Cell, node: Int) -> Vec<Expr> {
        (0..self.names.len()).map(|k| from.load(self.address(cell, node, k))).collect()
    }

    /// One row of a matrix times the cell's values.
    pub fn combine(&self, matrix: &Reals, row: Int, from: Memory<Expr>, cell: Cell) -> Vec<Expr> {
        let len = self.reference.len() as u32;
        let sums: Vec<Var<Expr>> = self.names.iter().map(|_| Var::new(0.0)).collect();
        for_range(0, len, |node| {
            let entry = matrix.load(row * len + node);
            sums.iter().zip(self.values(from, cell, node)).for_each(|(sum, value)| sum.increase(entry * value));
        });
        sums.into_iter().map(Var::get).collect()
    }

    pub fn position(&self, cell: Cell, node: Int) -> Vec3 {
        self.cells.position(cell, |axis| self.points.load(node * 3 + axis))
    }

    pub fn state(&self, values: Vec<Expr>, cell: Cell, position: Vec3, time: Expr) -> State {
        let (coefficients, dimension) = (self.cells.coefficients(cell), self.reference.dimension);
        State { values, coefficients, position, time, dimension }
    }

    pub fn state_at(&self, from: Memory<Expr>, cell: Cell, node: Int, time: Expr) -> State {
        self.state(self.values(from, cell, node), cell, self.position(cell, node), time)
    }

    /// The state at one of the nodes of the fluxes.
    pub fn flux_state(&self, from: Memory<Expr>, cell: Cell, node: Int, time: Expr) -> State {
        let Some([points, shapes]) = &self.flux_nodes else { return self.state_at(from, cell, node, time) };
        let position = self.cells.position(cell, |axis| points.load(node * 3 + axis));
        self.state(self.combine(shapes, node, from, cell), cell, position, time)
    }

    /// Fails the trace unless `values`, which are `what`, have a number for each component.
    pub fn complete(&self, what: &str, mut values: Vec<Expr>) -> Vec<Expr> {
        if values.len() != self.names.len() {
            fail(error!(Kernel, "{what} has {} numbers, but the components are {:?}", values.len(), self.names));
            values.resize(self.names.len(), Expr::ZERO);
        }
        values
    }
}
