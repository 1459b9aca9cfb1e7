//! The cells on the device.
//!
//! Neighbouring cells form a block, whose numbers are interleaved, so that one thread for each cell reads consecutive
//! addresses at any order. Only the last block is padded, with copies of the last cell.

use bainite_backend::{Device, Ints, Reals};
use bainite_error::{Result, index_count};
use bainite_kernel::{Expr, Int, Vec3};
use bainite_mesh::{Mesh, Part};

use crate::cell_order::CellOrder;
use crate::coefficient::Coefficient;
use crate::links::HaloFace;
use crate::reference::Reference;
use crate::state::Uniforms;

/// A cell, inside a trace.
#[derive(Clone, Copy)]
pub(crate) struct Cell {
    pub block: Int,
    pub lane: Int,
    lanes: u32,
}

impl Cell {
    pub fn place(self) -> Int {
        self.block * self.lanes + self.lane
    }

    /// Where its `item` lies in an array with `width` items for each cell.
    pub fn at(self, width: usize, item: impl Into<Int>) -> Int {
        self.block * (width as u32 * self.lanes) + item.into() * self.lanes + self.lane
    }
}

/// Where the parts of a cell's record start. The gradients of the reference coordinates come first.
#[derive(Clone, Copy)]
struct Record {
    faces: usize,
    origin: usize,
    edges: usize,
    determinant: usize,
    coefficients: usize,
}

impl Record {
    fn new(d: usize) -> Record {
        let origin = d * d + (d + 1) * (d + 1);
        let determinant = origin + d + d * d;
        Record { faces: d * d, origin, edges: origin + d, determinant, coefficients: determinant + 1 }
    }
}

pub(crate) struct DeviceCells {
    /// The cells that this rank owns.
    pub len: usize,
    /// As in [`CellOrder`].
    pub blocks: usize,
    pub inner_blocks: usize,
    pub lanes: u32,
    pub places: Vec<u32>,
    /// By place: the mesh's cell.
    pub mesh_cells: Vec<u32>,
    /// By the space's index of a cell: its place, on a distributed mesh. Otherwise they are the same.
    pub places_by_index: Option<Ints>,
    /// The number of places, with the padding and the ghost cells.
    pub room: usize,
    /// The unit of [`DeviceCells::determinant`], which keeps the integrals over tiny cells within the range of `f32`.
    pub volume_unit: f64,
    dimension: usize,
    record: Record,
    /// The numbers in a record, of which the coefficients are the last.
    pub width: usize,
    pub records: Reals,
    pub links: Ints,
    pub coefficients: Vec<Coefficient>,
}

fn interleave<T: Copy>(rows: &[T], width: usize, lanes: usize) -> Vec<T> {
    let len = rows.len() / width;
    let item = |block: usize, k: usize| rows[(block * lanes + k % lanes).min(len - 1) * width + k / lanes];
    (0..len.div_ceil(lanes)).flat_map(|block| (0..width * lanes).map(move |k| item(block, k))).collect()
}

fn push_geometry(record: &mut Vec<f64>, reference: &Reference, vertex: impl Fn(usize) -> Vec3<f64>) {
    let d = reference.dimension;
    let edges = [0, 1, 2].map(|k| if k < d { vertex(k + 1) - vertex(0) } else { Vec3::new(0.0, 0.0, 1.0) });
    let determinant = edges[0].cross(edges[1]).dot(edges[2]);
    let gradients = [0, 1, 2].map(|k| edges[(k + 1) % 3].cross(edges[(k + 2) % 3]) * determinant.recip());
    gradients[..d].iter().for_each(|gradient| record.extend(&gradient.to_array()[..d]));
    for face in 0..=d {
        let normal: Vec3<f64> = (0..d).map(|k| gradients[k] * reference.shape.facet_normal(face)[k]).sum();
        record.extend(&(normal * normal.norm().recip()).to_array()[..d]);
        record.push(normal.norm());
    }
    [vertex(0)].iter().chain(&edges[..d]).for_each(|vector| record.extend(&vector.to_array()[..d]));
    record.push(determinant.abs());
}

/// What the cells are made from, by the mesh's cell.
pub(crate) struct Topology<'a> {
    pub mesh: &'a Mesh,
    /// The index in the space.
    pub internal: &'a [u32],
    pub vertices: &'a [[u32; 4]],
    pub links: &'a [u32],
    pub halo_faces: &'a [HaloFace],
}

impl DeviceCells {
    pub fn new(
        device: &Device,
        from: Topology,
        reference: &Reference,
        coefficients: Vec<Coefficient>,
    ) -> Result<DeviceCells> {
        let Topology { mesh, internal, vertices, links, halo_faces } = from;
        let (places, dimension) = (CellOrder::new(mesh, internal, halo_faces), reference.dimension);
        let (&CellOrder { lanes, blocks, inner_blocks, .. }, record) = (&places, Record::new(dimension));
        let (width, room) =
            (record.coefficients + coefficients.len(), blocks * lanes + halo_faces.len().next_multiple_of(lanes));
        // A link has five bits less than an index for its cell.
        let count = room.max(mesh.cell_count()) * width.max(32);
        Part::agree(mesh, index_count(count as u64, "numbers of the cells' geometry"))?;

        let mut records = Vec::with_capacity(places.cells.len() * width);
        for cell in places.cells.iter().map(|&cell| cell as usize) {
            push_geometry(&mut records, reference, |k| mesh.nodes()[vertices[cell][k] as usize].into());
            records.resize(records.len() + coefficients.len(), 0.0);
        }
        let volume_unit = records.chunks(width).map(|row| row[record.determinant]).fold(0.0, f64::max);
        records.chunks_mut(width).for_each(|row| row[record.determinant] /= volume_unit);
        let mut records = interleave(&records, width, lanes);
        // A ghost cell has only its coefficients, which `Material` writes.
        records.resize(room * width, 0.0);
        let mut places_by_index = None;
        if Part::of(mesh).is_some() {
            let mut by_index = vec![0; internal.len()];
            internal.iter().zip(&places.of_cell).for_each(|(&index, &place)| by_index[index as usize] = place);
            places_by_index = Some(device.upload(&by_index)?);
        }
        Ok(DeviceCells {
            records: device.upload(&records)?,
            links: device.upload(&interleave(&places.links(links, halo_faces), dimension + 1, lanes))?,
            len: places.cells.len(),
            places: places.of_cell,
            mesh_cells: places.cells,
            lanes: lanes as u32,
            places_by_index,
            blocks,
            inner_blocks,
            room,
            volume_unit,
            dimension,
            record,
            width,
            coefficients,
        })
    }

    /// The number of owned cells, the padding included.
    pub fn padded_len(&self) -> usize {
        self.blocks * self.lanes as usize
    }

    pub fn in_block(&self, block: Int, lane: Int) -> Cell {
        Cell { block, lane, lanes: self.lanes }
    }

    pub fn at_place(&self, place: Int) -> Cell {
        self.in_block(place / self.lanes, place % self.lanes)
    }

    /// [`Cell::at`], for the cell at a place.
    pub fn address_on_host(&self, place: u32, width: u32, item: u32) -> u32 {
        (place / self.lanes * width + item) * self.lanes + place % self.lanes
    }

    fn number(&self, cell: Cell, item: impl Into<Int>) -> Expr {
        self.records.load(cell.at(self.width, item))
    }

    fn vector(&self, cell: Cell, first: impl Into<Int>) -> Vec3 {
        let first = first.into();
        Vec3::from_fn(|axis| if axis < self.dimension { self.number(cell, first + axis as u32) } else { Expr::ZERO })
    }

    /// The gradient of a reference coordinate.
    pub fn gradient(&self, cell: Cell, axis: usize) -> Vec3 {
        self.vector(cell, (axis * self.dimension) as u32)
    }

    /// A face's outward unit normal, and one over the cell's height above it.
    pub fn face(&self, cell: Cell, face: Int) -> (Vec3, Expr) {
        let first = face * (self.dimension as u32 + 1) + self.record.faces as u32;
        (self.vector(cell, first), self.number(cell, first + self.dimension as u32))
    }

    pub fn link(&self, cell: Cell, face: Int) -> Int {
        self.links.load(cell.at(self.dimension + 1, face))
    }

    /// Where the point with these reference coordinates lies.
    pub fn position(&self, cell: Cell, coordinate: impl Fn(u32) -> Expr) -> Vec3 {
        let edge = |k: usize| self.vector(cell, (self.record.edges + k * self.dimension) as u32) * coordinate(k as u32);
        self.vector(cell, self.record.origin as u32) + (0..self.dimension).map(edge).sum::<Vec3>()
    }

    /// The cell's volume over the reference cell's, in the [unit](DeviceCells::volume_unit).
    pub fn determinant(&self, cell: Cell) -> Expr {
        self.number(cell, self.record.determinant as u32)
    }

    /// Where coefficient `k` of the cell at a place lies in the records.
    pub fn coefficient_address(&self, place: Int, k: Int) -> Int {
        self.at_place(place).at(self.width, k + self.record.coefficients as u32)
    }

    pub fn coefficients(&self, cell: Cell, uniforms: &Uniforms) -> Vec<Expr> {
        let stored = |k: usize| self.number(cell, (self.record.coefficients + k) as u32);
        self.coefficients
            .iter()
            .enumerate()
            .map(|(k, own)| own.everywhere(uniforms).unwrap_or_else(|| stored(k)))
            .collect()
    }
}
