//! The size of a problem, from the mesh on the host.

use bainite_backend::{NONE, Precision};
use bainite_element::{Element, Family, Shape};
use bainite_error::Result;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{DeclaredField, SpaceBuilder};
use crate::space::LARGEST_BLOCK;

/// About this many vertices stand for the mesh.
const SAMPLES: usize = 4096;

/// The most unknowns of a cell whose assembly needs next to no scratch memory.
const SMALL_ELEMENT: usize = 10;

/// What assembling on a space takes, from [`SpaceBuilder::estimate`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryEstimate {
    /// The unknowns.
    pub dofs: u64,
    /// The stored entries of a matrix.
    pub entries: u64,
    /// The bytes of one matrix with its pattern.
    pub matrix_bytes: u64,
    /// The most bytes on the device at one time, from the space to the first matrix and vector. A solver adds its own.
    pub peak_bytes: u64,
}

/// A vertex, edge, face or cell by its ascending vertices, padded with `NONE`.
type EntityVertices = [u32; 8];

/// The unknowns on one shape of cell.
struct Unknowns {
    /// The corners of each entity that has any, and their number.
    entities: Vec<(&'static [u8], usize)>,
    total: usize,
    functions: usize,
}

impl SpaceBuilder {
    /// Estimates the device memory that a matrix on these fields needs, without touching a device.
    ///
    /// The counts are exact up to 4096 nodes, and within a few percent beyond. The peak is within a factor of two for
    /// the library's own plan. All fields are taken to live everywhere and to couple with each other in a cell; if all
    /// are discontinuous, then across facets too.
    ///
    /// # Errors
    /// If a cell lacks a field's family or order.
    pub fn estimate(&self, precision: Precision) -> Result<MemoryEstimate> {
        self.mesh.refuse_distributed("`estimate`", "Call it on a whole mesh of one part's size.")?;
        let (mesh, real) = (&self.mesh, precision.bytes() as f64);
        let unknowns = mesh.blocks().iter().map(|block| self.unknowns(block.cell_type().shape()));
        let unknowns: Vec<Unknowns> = unknowns.collect::<Result<_>>()?;
        let [mut dofs, mut entries] = self.count(&unknowns);
        let globals = self.fields.iter().filter(|field| field.family.is_none()).count() as f64;
        (dofs, entries) = (dofs + globals, entries + globals * (2.0 * dofs + globals));

        let first = self.fields.first().map_or(1, DeclaredField::components);
        let is_blocked = first <= LARGEST_BLOCK as usize && self.fields.iter().all(|field| field.components() == first);
        let block = if is_blocked { first as f64 } else { 1.0 };
        let is_broken = self.fields.iter().all(|field| matches!(field.family, None | Some(Family::Discontinuous(_))));
        let (mut tables, mut element_matrices) = (0.0, 0.0);
        for (cells, unknowns) in mesh.blocks().iter().zip(&unknowns) {
            let (len, width) = (cells.len() as f64, unknowns.total as f64 / block);
            let facets = if is_broken { cells.cell_type().shape().facets().len() as f64 } else { 0.0 };
            entries += facets * len * (width * block).powi(2);
            // The nodes and functions of each cell, its uses by the rows, and a byte for each block of its matrix.
            tables += 4.0 * cells.connectivity().len() as f64 + len * (8.0 + 4.0 * unknowns.functions as f64);
            tables += len * (width * (8.0 + width) + facets * width * (12.0 + 2.0 * width));
            if unknowns.total > SMALL_ELEMENT {
                element_matrices += len * (width * block).powi(2) * real;
            }
        }
        let matrix = entries * (real + 4.0 / (block * block)) + 4.0 * dofs / block;
        let coordinates = (mesh.nodes().len() * (4 + 8 * mesh.space_dimension())) as f64;
        // A GPU stages some or all of a large element's matrix, a bounded chunk at a time.
        let scratch = (element_matrices / 3.0).min((entries * real / 3.0).max(64e6));
        let peak = coordinates + tables + matrix + scratch + dofs * (real + 4.0);
        let [dofs, entries, matrix_bytes, peak_bytes] = [dofs, entries, matrix, peak].map(|x| x.round() as u64);
        Ok(MemoryEstimate { dofs, entries, matrix_bytes, peak_bytes })
    }

    fn unknowns(&self, shape: Shape) -> Result<Unknowns> {
        let mut elements = Vec::new();
        for field in &self.fields {
            match field.family.map(|family| Element::new(shape, family)) {
                Some(Ok(element)) => elements.push((element, field.components())),
                Some(Err(cause)) if field.set.is_none() => {
                    return Err(cause.context(format_args!("the field {:?}", field.name)));
                }
                _ => {}
            }
        }
        let mut entities = Vec::new();
        for dimension in 0..=shape.dimension() {
            for (index, &corners) in shape.entities(dimension).iter().enumerate() {
                let count = elements.iter().map(|(element, n)| n * element.entity_dofs(dimension, index).len()).sum();
                entities.extend((count > 0).then_some((corners, count)));
            }
        }
        let total = entities.iter().map(|entity| entity.1).sum();
        Ok(Unknowns { entities, total, functions: elements.iter().map(|(element, _)| element.len()).sum() })
    }

    /// The unknowns and the entries. A sampled vertex counts the rows of the entities whose lowest vertex it is.
    fn count(&self, unknowns: &[Unknowns]) -> [f64; 2] {
        let nodes = self.mesh.nodes().len();
        // Multiples of the golden ratio spread evenly, and follow no lattice.
        let limit = (SAMPLES as u64 * (1 << 32)) / nodes.max(1) as u64;
        let is_sampled = |node: u32| u64::from(node.wrapping_mul(0x9e37_79b9)) < limit;
        let mut around: FxHashMap<u32, Vec<(&[u32], &Unknowns)>> = FxHashMap::default();
        for (block, unknowns) in self.mesh.blocks().iter().zip(unknowns) {
            let corners = block.cell_type().shape().corners().len();
            for cell in block.connectivity().chunks_exact(block.cell_type().node_count()) {
                for &vertex in cell[..corners].iter().filter(|&&vertex| is_sampled(vertex)) {
                    around.entry(vertex).or_default().push((cell, unknowns));
                }
            }
        }
        let counts = around.par_iter().map(|(&vertex, cells)| rows_at(vertex, cells));
        let [dofs, entries] = counts.reduce(|| [0; 2], |a, b| [a[0] + b[0], a[1] + b[1]]);
        let share = (0..nodes as u32).filter(|&node| is_sampled(node)).count().max(1) as f64 / nodes.max(1) as f64;
        [dofs as f64 / share, entries as f64 / share]
    }
}

/// The unknowns and the entries of the entities that have `vertex` as their lowest. The `cells` are those around it.
fn rows_at(vertex: u32, cells: &[(&[u32], &Unknowns)]) -> [usize; 2] {
    // By entity: its unknowns, and the entities that it is coupled to with theirs.
    let mut rows: FxHashMap<EntityVertices, (usize, FxHashMap<EntityVertices, usize>)> = FxHashMap::default();
    for (cell, unknowns) in cells {
        let entity = |&(corners, count): &(&[u8], usize)| {
            let mut entity: EntityVertices =
                std::array::from_fn(|k| corners.get(k).map_or(NONE, |&own| cell[own as usize]));
            entity.sort_unstable();
            (entity, count)
        };
        let columns = Vec::from_iter(unknowns.entities.iter().map(entity));
        for &(own, count) in columns.iter().filter(|own| own.0[0] == vertex) {
            rows.entry(own).or_insert_with(|| (count, FxHashMap::default())).1.extend(columns.iter().copied());
        }
    }
    let add = |[dofs, entries]: [usize; 2], (count, columns): (usize, FxHashMap<_, usize>)| {
        [dofs + count, entries + count * columns.values().sum::<usize>()]
    };
    rows.into_values().fold([0; 2], add)
}
