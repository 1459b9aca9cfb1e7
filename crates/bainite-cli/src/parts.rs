//! The parts of a mesh that nothing joins, each of which needs something to hold it.

use bainite::mesh::{Facet, PeriodicPair};
use bainite::prelude::*;
use disjoint::DisjointSet;

use crate::periodic::partners;

/// Puts some numbers into one set.
pub fn join(sets: &mut DisjointSet, members: &[u32]) {
    members.windows(2).for_each(|pair| _ = sets.join(pair[0] as usize, pair[1] as usize));
}

pub struct Parts {
    /// The part of each node, or [`UNUSED`].
    of_node: Vec<u32>,
    /// The first cell of each part.
    first_cells: Vec<usize>,
}

const UNUSED: u32 = u32::MAX;

impl Parts {
    /// Cells are in one part if they share a node, or have partners on `periodic` boundaries.
    pub fn new(mesh: &Mesh, periodic: &[PeriodicPair]) -> Result<Parts> {
        let nodes = mesh.nodes().len();
        let mut sets = DisjointSet::with_len(nodes);
        (0..mesh.cell_count()).for_each(|cell| join(&mut sets, mesh.cell(cell).1));
        for pair in periodic {
            partners(mesh, pair)?.iter().for_each(|nodes| join(&mut sets, nodes));
        }
        let (mut of_root, mut first_cells) = (vec![UNUSED; nodes], Vec::new());
        for cell in 0..mesh.cell_count() {
            let part = &mut of_root[sets.root_of(mesh.cell(cell).1[0] as usize)];
            if *part == UNUSED {
                *part = first_cells.len() as u32;
                first_cells.push(cell);
            }
        }
        let of_node = (0..nodes).map(|node| of_root[sets.root_of(node)]).collect();
        Ok(Parts { of_node, first_cells })
    }

    pub fn count(&self) -> usize {
        self.first_cells.len()
    }

    /// The part of a node that some cell uses.
    pub fn of(&self, node: u32) -> Option<usize> {
        Some(self.of_node[node as usize]).filter(|&part| part != UNUSED).map(|part| part as usize)
    }

    /// A part in words.
    pub fn describe(&self, mesh: &Mesh, part: usize) -> String {
        let (count, cell) = (self.count(), mesh.cell_label(self.first_cells[part]));
        format!("the mesh has {count} parts that share no node, and the part with cell {cell}")
    }
}

pub fn nodes_of_facets(mesh: &Mesh, facets: &[Facet]) -> Vec<u32> {
    facets.iter().flat_map(|&facet| mesh.facet_nodes(facet)).collect()
}

/// The nodes of a set of facets, edges or nodes that `--fix` names. Some may repeat, and there is at least one.
pub fn nodes_of_set(mesh: &Mesh, set: &str) -> Result<Vec<u32>> {
    let nodes = match mesh.facet_set(set) {
        Ok(facets) => nodes_of_facets(mesh, facets),
        Err(_) => mesh.node_set(set)?.to_vec(),
    };
    if nodes.is_empty() {
        return Err(crate::invalid(format_args!("--fix {set}: the set is empty, so nothing would be fixed")));
    }
    Ok(nodes)
}
