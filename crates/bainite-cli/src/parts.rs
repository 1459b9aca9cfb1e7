//! The parts of a mesh that share no node, each of which needs something to hold it.

use bainite::mesh::Facet;
use bainite::prelude::*;

pub struct Parts {
    /// The part of each node, or [`UNUSED`].
    of_node: Vec<u32>,
    /// The first cell of each part.
    first_cells: Vec<usize>,
}

const UNUSED: u32 = u32::MAX;

fn root(parents: &mut [u32], mut node: u32) -> u32 {
    while parents[node as usize] != node {
        parents[node as usize] = parents[parents[node as usize] as usize];
        node = parents[node as usize];
    }
    node
}

impl Parts {
    pub fn new(mesh: &Mesh) -> Parts {
        let mut parents: Vec<u32> = (0..mesh.nodes().len() as u32).collect();
        for cell in 0..mesh.cell_count() {
            for pair in mesh.cell(cell).1.windows(2) {
                let (a, b) = (root(&mut parents, pair[0]), root(&mut parents, pair[1]));
                parents[a.max(b) as usize] = a.min(b);
            }
        }
        let (mut of_root, mut first_cells) = (vec![UNUSED; parents.len()], Vec::new());
        for cell in 0..mesh.cell_count() {
            let part = &mut of_root[root(&mut parents, mesh.cell(cell).1[0]) as usize];
            if *part == UNUSED {
                *part = first_cells.len() as u32;
                first_cells.push(cell);
            }
        }
        let of_node = (0..parents.len() as u32).map(|node| of_root[root(&mut parents, node) as usize]).collect();
        Parts { of_node, first_cells }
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
