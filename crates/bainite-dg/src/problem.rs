//! The discrete problem, and how traces read its state.

use bainite_backend::{Device, Ints, Reals};
use bainite_error::{Result, error};
use bainite_kernel::{Expr, Int, Memory, Var, Vec3, fail, for_range};

use crate::cells::{Cell, DeviceCells};
use crate::law::Law;
use crate::reference::{ORIENTATIONS, Reference, values};
use crate::state::{State, Uniforms};

pub(crate) type SourceTerm = Box<dyn Fn(&State) -> Vec<Expr> + Send + Sync>;

/// The state outside a boundary, from the state inside and the outward normal.
pub(crate) type Outside = Box<dyn Fn(&dyn Law, &State, Vec3) -> Option<Vec<Expr>> + Send + Sync>;

pub(crate) struct BoundaryCondition {
    pub set: String,
    pub kind: &'static str,
    pub outside: Outside,
}

/// The reference cell on the device. The tables share one array, because a routine can bind only a few.
pub(crate) struct ReferenceTables {
    reals: Reals,
    /// Where each [`ReferenceTable`] starts.
    starts: [u32; 5],
    /// As [`Reference::face_nodes`].
    face_nodes: Ints,
}

#[derive(Clone, Copy)]
enum ReferenceTable {
    Points,
    FluxPoints,
    FluxFacePoints,
    /// The shape functions at the fluxes' nodes.
    Shapes,
    FaceShapes,
}

impl ReferenceTables {
    pub fn new(device: &Device, reference: &Reference) -> Result<ReferenceTables> {
        let shapes = values(&reference.element, reference.flux_element.points());
        let tables = [
            reference.element.points().as_flattened(),
            reference.flux_element.points().as_flattened(),
            reference.flux_face_points.as_flattened(),
            shapes.entries(),
            reference.face_shapes.entries(),
        ];
        let starts = std::array::from_fn(|k| tables[..k].iter().map(|table| table.len() as u32).sum());
        let (reals, face_nodes) = (device.upload(&tables.concat())?, device.upload(&reference.face_nodes)?);
        Ok(ReferenceTables { reals, starts, face_nodes })
    }

    fn load(&self, table: ReferenceTable, index: Int) -> Expr {
        self.reals.load(index + self.starts[table as usize])
    }
}

pub(crate) struct DgProblem {
    pub device: Device,
    pub law: Box<dyn Law>,
    /// Whether the flux is linear in the state, and independent of the position.
    pub is_linear: bool,
    pub names: Vec<String>,
    pub boundaries: Vec<BoundaryCondition>,
    pub sources: Vec<SourceTerm>,
    pub reference: Reference,
    pub cells: DeviceCells,
    pub tables: ReferenceTables,
}

impl DgProblem {
    /// The number of owned nodes, the padding included.
    pub fn padded_nodes(&self) -> usize {
        self.cells.padded_len() * self.reference.len()
    }

    /// The cell and the point of a thread, where each cell has `points` threads.
    pub fn site(&self, index: Int, points: usize) -> (Cell, Int) {
        let row = index / self.cells.lanes;
        (self.cells.in_block(row / points as u32, index % self.cells.lanes), row % points as u32)
    }

    /// Where a component at a node lies in the state.
    pub fn address(&self, cell: Cell, node: Int, component: usize) -> Int {
        let components = self.names.len();
        cell.at(self.reference.len() * components, node * components as u32 + component as u32)
    }

    pub fn values(&self, from: Memory<Expr>, cell: Cell, node: Int) -> Vec<Expr> {
        (0..self.names.len()).map(|k| from.load(self.address(cell, node, k))).collect()
    }

    /// The sum of `len` terms, each a weight times the values at one of the cell's nodes.
    fn weighted_sum(&self, from: Memory<Expr>, cell: Cell, len: usize, term: impl Fn(Int) -> (Expr, Int)) -> Vec<Expr> {
        let sums: Vec<Var<Expr>> = self.names.iter().map(|_| Var::new(0.0)).collect();
        for_range(0, len as u32, |k| {
            let (weight, node) = term(k);
            sums.iter().zip(self.values(from, cell, node)).for_each(|(sum, value)| sum.increase(weight * value));
        });
        sums.into_iter().map(Var::get).collect()
    }

    /// One row of a matrix times the cell's values.
    pub fn combine(&self, matrix: &Reals, row: Int, from: Memory<Expr>, cell: Cell) -> Vec<Expr> {
        let len = self.reference.len();
        self.weighted_sum(from, cell, len, |node| (matrix.load(row * len as u32 + node), node))
    }

    fn position_in(&self, table: ReferenceTable, cell: Cell, point: Int) -> Vec3 {
        self.cells.position(cell, |axis| self.tables.load(table, point * 3 + axis))
    }

    pub fn position(&self, cell: Cell, node: Int) -> Vec3 {
        self.position_in(ReferenceTable::Points, cell, node)
    }

    /// Where one of the fluxes' nodes on a face lies.
    pub fn face_position(&self, cell: Cell, face: Int, point: Int) -> Vec3 {
        self.position_in(ReferenceTable::FluxFacePoints, cell, face * self.reference.flux_face_len as u32 + point)
    }

    pub fn state(&self, values: Vec<Expr>, cell: Cell, position: Vec3, uniforms: &Uniforms) -> State {
        let (coefficients, dimension) = (self.cells.coefficients(cell, uniforms), self.reference.dimension);
        State { values, coefficients, position, uniforms: uniforms.clone(), dimension }
    }

    pub fn state_at(&self, from: Memory<Expr>, cell: Cell, node: Int, uniforms: &Uniforms) -> State {
        self.state(self.values(from, cell, node), cell, self.position(cell, node), uniforms)
    }

    /// The state at one of the nodes of the fluxes.
    pub fn flux_state(&self, from: Memory<Expr>, cell: Cell, point: Int, uniforms: &Uniforms) -> State {
        if !self.reference.is_dealiased() {
            return self.state_at(from, cell, point, uniforms);
        }
        let len = self.reference.len();
        let term = |node| (self.tables.load(ReferenceTable::Shapes, point * len as u32 + node), node);
        let position = self.position_in(ReferenceTable::FluxPoints, cell, point);
        self.state(self.weighted_sum(from, cell, len, term), cell, position, uniforms)
    }

    /// A face in orientation 0, as a link would name it.
    pub fn side(&self, face: Int) -> Int {
        face * ORIENTATIONS.len() as u32
    }

    /// The `k`th node of a face with its orientation.
    pub fn face_node(&self, side: Int, k: Int) -> Int {
        self.tables.face_nodes.load(side * self.reference.face_len as u32 + k)
    }

    /// The values at one of the fluxes' nodes on a face with its orientation. Only the face's own nodes are read.
    pub fn face_values(&self, from: Memory<Expr>, cell: Cell, side: Int, point: Int) -> Vec<Expr> {
        if !self.reference.is_dealiased() {
            return self.values(from, cell, self.face_node(side, point));
        }
        let len = self.reference.face_len;
        let term = |k| (self.tables.load(ReferenceTable::FaceShapes, point * len as u32 + k), self.face_node(side, k));
        self.weighted_sum(from, cell, len, term)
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
