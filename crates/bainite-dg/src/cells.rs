//! The cells on the device.
//!
//! Neighbouring cells form a block, whose numbers are interleaved, so that one thread for each cell reads consecutive
//! addresses at any order. Only the last block is padded, with copies of the last cell.
//!
//! A cell's *place* is its index in this order: the owned cells along the space's curve, with those that have a halo
//! face last, so that the blocks before them need nothing from another rank. After the padding, each halo face has a
//! ghost cell for the cell behind it.

use bainite_backend::{Device, Ints, NONE, Reals};
use bainite_element::vector::{AXES, combine, norm, unit};
use bainite_element::{CellType, Shape};
use bainite_error::{Result, index_count};
use bainite_kernel::{Expr, Int, Vec3};
use bainite_space::Jacobian;

use crate::coefficient::Coefficient;
use crate::links::{BOUNDARY, Links, SIDE_BITS};
use crate::state::Uniforms;

/// The cells in a block, which fill a warp and whole lines of the cache.
const FULL_BLOCK: usize = 32;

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
struct RecordLayout {
    faces: usize,
    origin: usize,
    edges: usize,
    determinant: usize,
    coefficients: usize,
}

impl RecordLayout {
    fn new(d: usize) -> RecordLayout {
        let origin = d * d + (d + 1) * (d + 1);
        let determinant = origin + d + d * d;
        RecordLayout { faces: d * d, origin, edges: origin + d, determinant, coefficients: determinant + 1 }
    }
}

pub(crate) struct DeviceCells {
    /// The cells that this rank owns.
    pub len: usize,
    /// The blocks of owned cells, and how many of them have no halo face.
    pub blocks: usize,
    pub inner_blocks: usize,
    /// The cells in a block.
    pub lanes: u32,
    /// By the mesh's cell: its place, or `NONE` if another rank owns it.
    pub places: Vec<u32>,
    /// By place: the mesh's cell.
    pub mesh_cells: Vec<u32>,
    /// As `places`, by the space's index of a cell.
    pub places_by_index: Ints,
    /// The number of places, with the padding and the ghost cells.
    pub room: usize,
    /// The unit of [`DeviceCells::determinant`], which keeps the integrals over tiny cells within the range of `f32`.
    pub volume_unit: f64,
    dimension: usize,
    record: RecordLayout,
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

/// The cells in a block of a mesh of `len`. A small mesh has narrower blocks, so that padding wastes at most 5%.
fn lanes(len: usize) -> usize {
    let blocks = len.div_ceil(FULL_BLOCK);
    if 20 * (blocks * FULL_BLOCK - len) <= len { FULL_BLOCK } else { len.div_ceil(blocks) }
}

/// The records of some cells, one after another, each filled up to `width` numbers.
fn geometry(links: &Links, shape: Shape, cells: &[u32], width: usize) -> Vec<f64> {
    let (d, table) = (shape.dimension(), CellType::linear(shape).corner_weights());
    let (normals, mut records) = (Vec::from_iter((0..=d).map(|face| shape.facet_normal(face))), Vec::new());
    for nodes in cells.iter().map(|&cell| links.cells.get(cell as usize).nodes) {
        let (jacobian, end) = (Jacobian::new(links.mesh, nodes, table, 0), records.len() + width);
        let gradients = jacobian.inverse();
        gradients[..d].iter().for_each(|gradient| records.extend(&gradient[..d]));
        for normal in normals.iter().map(|&normal| combine(normal, gradients)) {
            records.extend(&unit(normal)[..d]);
            records.push(norm(normal));
        }
        records.extend(&links.mesh.nodes()[nodes[0] as usize][..d]);
        AXES[..d].iter().for_each(|&axis| records.extend(&jacobian.apply(axis)[..d]));
        records.push(jacobian.determinant().abs());
        records.resize(end, 0.0);
    }
    records
}

/// The links of the cells in the order of their places, as links between places.
fn placed_links(links: &Links, mesh_cells: &[u32], places: &[u32], first_ghost: u32) -> Vec<u32> {
    let placed = |&link: &u32| match link & BOUNDARY {
        BOUNDARY => link,
        side => places[(link >> SIDE_BITS) as usize] << SIDE_BITS | side,
    };
    let mut placed: Vec<_> = mesh_cells.iter().flat_map(|&cell| links.of(cell)).map(placed).collect();
    for (ghost, halo) in (first_ghost..).zip(&links.halo_faces) {
        let link = &mut placed[places[halo.cell as usize] as usize * (links.mesh.dimension() + 1) + halo.face as usize];
        *link = ghost << SIDE_BITS | *link & BOUNDARY;
    }
    placed
}

impl DeviceCells {
    pub fn new(device: &Device, links: &Links, shape: Shape, coefficients: Vec<Coefficient>) -> Result<DeviceCells> {
        let (mesh, count) = (links.mesh, links.mesh.cell_count());
        let (mut by_index, mut on_halo, mut places) = (vec![0; count], vec![false; count], vec![NONE; count]);
        (0..).zip(links.cells.iter()).for_each(|(cell, local)| by_index[local.internal as usize] = cell);
        links.halo_faces.iter().for_each(|halo| on_halo[halo.cell as usize] = true);
        let mut mesh_cells: Vec<u32> = by_index.iter().copied().filter(|&c| mesh.part().is_owned(c as usize)).collect();
        mesh_cells.sort_by_key(|&cell| on_halo[cell as usize]);
        (0..).zip(&mesh_cells).for_each(|(place, &cell)| places[cell as usize] = place);

        let (len, dimension) = (mesh_cells.len(), shape.dimension());
        let (lanes, record) = (lanes(len), RecordLayout::new(dimension));
        let (blocks, width) = (len.div_ceil(lanes), record.coefficients + coefficients.len());
        let room = blocks * lanes + links.halo_faces.len().next_multiple_of(lanes);
        // A link is 32 times a cell's place plus its side, so that product must fit an index too.
        mesh.ranks().agree(index_count((room.max(count) * width.max(32)) as u64, "numbers of the cells' geometry"))?;

        let mut records = geometry(links, shape, &mesh_cells, width);
        let volume_unit = records.chunks(width).map(|row| row[record.determinant]).fold(0.0, f64::max);
        records.chunks_mut(width).for_each(|row| row[record.determinant] /= volume_unit);
        let mut records = interleave(&records, width, lanes);
        // A ghost cell has only its coefficients, which `Material` writes.
        records.resize(room * width, 0.0);
        let links = placed_links(links, &mesh_cells, &places, (blocks * lanes) as u32);
        Ok(DeviceCells {
            records: device.upload(&records)?,
            links: device.upload(&interleave(&links, dimension + 1, lanes))?,
            places_by_index: device.upload(&Vec::from_iter(by_index.iter().map(|&cell| places[cell as usize])))?,
            inner_blocks: mesh_cells.iter().position(|&cell| on_halo[cell as usize]).map_or(blocks, |k| k / lanes),
            lanes: lanes as u32,
            len,
            places,
            mesh_cells,
            blocks,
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
