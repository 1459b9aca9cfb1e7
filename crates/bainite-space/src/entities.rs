//! The distinct edges or faces of a mesh.

use bainite_backend::{Ints, bits_below, uniform};
use bainite_error::{Result, index_count};
use bainite_kernel::{Bool, Int, when};

use crate::device_mesh::DeviceMesh;
use crate::gather::{sort_by_keys, sort_few};

/// The entities of one dimension, in the lexicographic order of their ascending vertices.
pub(crate) struct MeshEntities {
    /// The lowest vertex of each.
    pub owners: Ints,
    /// The entities of each cell, block after block.
    of_cells: Ints,
    /// Where each block starts in `of_cells`, and the entities of one of its cells.
    blocks: Vec<(u32, u32)>,
}

impl MeshEntities {
    /// Sorts every mention of an entity by a cell, so that the cost does not depend on how many cells meet.
    pub fn new(device_mesh: &DeviceMesh, dimension: usize) -> Result<MeshEntities> {
        let device = &device_mesh.device;
        let (mut blocks, mut mentions) = (Vec::new(), 0);
        for block in &device_mesh.blocks {
            let count = block.cell_type.shape().entities(dimension).len();
            blocks.push((mentions, count as u32));
            mentions = index_count(u64::from(mentions) + (block.len * count) as u64, "edges or faces of cells")?;
        }
        let mentions = mentions as usize;
        let vertices = ascending_vertices(device_mesh, dimension, &blocks, mentions)?;
        let (bits, (highest, others)) =
            (bits_below(device_mesh.node_count()), vertices.split_last().expect("a vertex"));
        let mut order = device.sort(highest, bits)?;
        for column in others.iter().rev() {
            order = sort_by_keys(&order, column, bits)?;
        }
        let (before, count) = device.scan(mentions, |i| {
            let (this, previous) = (order.load(i), order.load(i.max(1) - 1));
            let differs = |so_far: Bool, column: &Ints| so_far | column.load(this).differs(column.load(previous));
            vertices.iter().fold(i.equals(0), differs).to_int()
        })?;
        let (lowest, of_cells, owners): (_, _, Ints) =
            (&vertices[0], highest.clone(), device.allocate(count as usize)?);
        device.for_each("name_entities", mentions, |i| {
            let (mention, entity) = (order.load(i), before.load(i + 1) - 1);
            of_cells.store(mention, entity);
            when(entity.equals(before.load(i)), || owners.store(entity, lowest.load(mention)));
        })?;
        Ok(MeshEntities { owners, of_cells, blocks })
    }

    /// The entities of a cell, inside a trace.
    pub fn of_cell(&self, block: usize, cell: Int) -> Vec<Int> {
        let (start, count) = self.blocks[block];
        let first = uniform(start) + cell * count;
        (0..count).map(|entity| self.of_cells.load(first + entity)).collect()
    }
}

/// The lowest vertex of every mention, then the second lowest, and so on. A triangle among quadrilaterals repeats its
/// last.
fn ascending_vertices(
    device_mesh: &DeviceMesh,
    dimension: usize,
    blocks: &[(u32, u32)],
    mentions: usize,
) -> Result<Vec<Ints>> {
    let all = device_mesh.blocks.iter().flat_map(|block| block.cell_type.shape().entities(dimension));
    let width = all.map(|corners| corners.len()).max().unwrap_or(1);
    let columns: Vec<Ints> = (0..width).map(|_| device_mesh.device.allocate(mentions)).collect::<Result<_>>()?;
    for (block, &(start, count)) in device_mesh.blocks.iter().zip(blocks) {
        device_mesh.device.for_each("entity_vertices", block.len, |cell| {
            let (vertices, first) = (block.vertices(cell), uniform(start) + cell * count);
            for (entity, corners) in (0..count).zip(block.cell_type.shape().entities(dimension)) {
                let mut own: Vec<_> = corners.iter().map(|&corner| vertices[usize::from(corner)]).collect();
                sort_few(&mut own);
                for (k, column) in columns.iter().enumerate() {
                    column.store(first + entity, own[k.min(own.len() - 1)]);
                }
            }
        })?;
    }
    Ok(columns)
}
