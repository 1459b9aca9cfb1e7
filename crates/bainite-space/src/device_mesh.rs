//! The mesh on a device, with nodes and cells in the order of a space-filling curve.

use std::sync::{Arc, OnceLock};

use bainite_backend::{Device, Ints, bits_below};
use bainite_element::CellType;
use bainite_error::{Result, index_count};
use bainite_kernel::{Int, for_range};
use bainite_mesh::{CellBlock, Mesh, device_copy, hilbert};

use crate::gather::{gather_rows, inverse, least, order_code, order_codes, sort_by_keys, sort_few};
use crate::results::CellOrder;

/// What all spaces on one mesh and device share.
pub(crate) struct DeviceMesh {
    pub device: Device,
    /// The mesh that gave the order. A space's own mesh may have other positions and more sets.
    pub mesh: Mesh,
    /// The user's index of each node that a cell uses, by rank.
    pub user_nodes: Ints,
    /// One for each block of the mesh.
    pub blocks: Vec<DeviceBlock>,
    pub cell_order: OnceLock<CellOrder>,
}

/// The cells of one type, sorted by their lowest vertex.
pub(crate) struct DeviceBlock {
    pub cell_type: CellType,
    pub len: usize,
    /// The ranks of each cell's nodes. The vertices of a simplex ascend.
    pub nodes: Ints,
    pub user_cells: Ints,
    /// Each cell's position in the mesh's block.
    positions: Ints,
    places: OnceLock<Ints>,
}

impl DeviceMesh {
    /// The copy that `mesh` has on `device`, which is built if no space uses one.
    pub fn of(mesh: &Mesh, device: &Device) -> Result<Arc<DeviceMesh>> {
        device_copy(mesh, |copy: &DeviceMesh| copy.device == *device, |unmoved| DeviceMesh::new(unmoved, device))
    }

    fn new(mesh: &Mesh, device: &Device) -> Result<DeviceMesh> {
        index_count(mesh.nodes().len() as u64, "nodes")?;
        let upload = |block: &CellBlock| device.upload(block.connectivity());
        let connectivity: Vec<Ints> = mesh.blocks().iter().map(upload).collect::<Result<_>>()?;
        let user_nodes = order_nodes(mesh, device, &connectivity)?;
        let ranks: Ints = device.allocate(mesh.nodes().len())?;
        device.for_each("rank_nodes", user_nodes.len(), |rank| ranks.store(user_nodes.load(rank), rank))?;
        let block = |(block, nodes): (&CellBlock, Ints)| {
            device.for_each("rename_nodes", nodes.len(), |i| nodes.store(i, ranks.load(nodes.load(i))))?;
            DeviceBlock::new(block, &nodes, user_nodes.len())
        };
        let blocks = mesh.blocks().iter().zip(connectivity).map(block).collect::<Result<_>>()?;
        Ok(DeviceMesh { device: device.clone(), mesh: mesh.clone(), user_nodes, blocks, cell_order: OnceLock::new() })
    }

    /// The number of nodes that cells use.
    pub fn node_count(&self) -> usize {
        self.user_nodes.len()
    }
}

/// The nodes in use along the curve. Nodes at one point keep the user's order.
fn order_nodes(mesh: &Mesh, device: &Device, connectivity: &[Ints]) -> Result<Ints> {
    let count = mesh.nodes().len();
    let is_used: Ints = device.filled(count, 0)?;
    for nodes in connectivity {
        device.for_each("mark_nodes", nodes.len(), |i| is_used.store(nodes.load(i), 1))?;
    }
    let mut order = device.filter(count, |node| is_used.load(node).equals(1))?;
    let bounds = hilbert::bounds(mesh, order.len() == count);
    for word in hilbert::keys(mesh, bounds).iter().rev() {
        order = sort_by_keys(&order, &device.upload(word)?, 32)?;
    }
    Ok(order)
}

impl DeviceBlock {
    /// Sorts cells whose nodes are ranks already.
    fn new(block: &CellBlock, unsorted: &Ints, node_count: usize) -> Result<DeviceBlock> {
        let (device, cell_type, len) = (unsorted.device(), block.cell_type(), block.len());
        let lowest = device.map("lowest_vertex", len, |cell| least(&vertices(cell_type, unsorted, cell)))?;
        let positions = device.sort(&lowest, bits_below(node_count))?;
        drop(lowest);
        let nodes = match cell_type.shape().is_simplex() {
            true => relabel(cell_type, unsorted, &positions)?,
            false => gather_rows(unsorted, cell_type.node_count(), &positions)?,
        };
        let user_cells = match block.indices() {
            Some(indices) => gather_rows(&device.upload(indices)?, 1, &positions)?,
            None => positions.clone(),
        };
        Ok(DeviceBlock { cell_type, len, nodes, user_cells, positions, places: OnceLock::new() })
    }

    /// The ranks of a cell's vertices, inside a trace.
    pub fn vertices(&self, cell: Int) -> Vec<Int> {
        vertices(self.cell_type, &self.nodes, cell)
    }

    /// Where the cells at some positions in the mesh's block are in this one.
    pub fn places(&self, positions: &[u32]) -> Result<Ints> {
        let places = match self.places.get() {
            Some(places) => places,
            None => {
                let places = inverse(&self.positions)?;
                self.places.get_or_init(|| places)
            }
        };
        gather_rows(places, 1, &places.device().upload(positions)?)
    }
}

fn vertices(cell_type: CellType, nodes: &Ints, cell: Int) -> Vec<Int> {
    let first = cell * cell_type.node_count() as u32;
    (0..cell_type.shape().corners().len() as u32).map(|corner| nodes.load(first + corner)).collect()
}

/// The simplices at `positions`, each with ascending vertices, so that all cells see an edge or a face alike.
fn relabel(cell_type: CellType, unsorted: &Ints, positions: &Ints) -> Result<Ints> {
    let (device, width) = (unsorted.device(), cell_type.node_count() as u32);
    let nodes: Ints = device.allocate(unsorted.len())?;
    if cell_type.order() == 1 {
        device.for_each("sort_vertices", positions.len(), |cell| {
            let mut vertices = vertices(cell_type, unsorted, positions.load(cell));
            sort_few(&mut vertices);
            (0..width).zip(vertices).for_each(|(corner, vertex)| nodes.store(cell * width + corner, vertex));
        })?;
        return Ok(nodes);
    }
    let sources = |ranks: Vec<u32>| {
        cell_type.node_permutation(&cell_type.shape().canonical_corners(&ranks)).iter().map(|&node| u32::from(node))
    };
    let sources: Vec<u32> = order_codes(cell_type.shape().corners().len()).flat_map(sources).collect();
    let sources: Ints = device.upload(&sources)?;
    device.for_each("sort_curved_vertices", positions.len(), |cell| {
        let position = positions.load(cell);
        let row = order_code(&vertices(cell_type, unsorted, position)) * width;
        for_range(0, width, |node| {
            nodes.store(cell * width + node, unsorted.load(position * width + sources.load(row + node)));
        });
    })?;
    Ok(nodes)
}
