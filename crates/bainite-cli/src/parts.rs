//! The parts of a mesh that nothing joins, each of which needs something to hold it.

use bainite::mesh::{Facet, PeriodicPair};
use bainite::prelude::*;

use crate::periodic::partners;

/// Union-find over the numbers below a count.
pub struct DisjointSets(Vec<u32>);

impl DisjointSets {
    pub fn new(count: usize) -> DisjointSets {
        DisjointSets((0..count as u32).collect())
    }

    /// The least member of the set that holds `member`.
    pub fn root(&mut self, mut member: u32) -> u32 {
        let parents = &mut self.0;
        while parents[member as usize] != member {
            parents[member as usize] = parents[parents[member as usize] as usize];
            member = parents[member as usize];
        }
        member
    }

    pub fn join(&mut self, members: &[u32]) {
        for pair in members.windows(2) {
            let (a, b) = (self.root(pair[0]), self.root(pair[1]));
            self.0[a.max(b) as usize] = a.min(b);
        }
    }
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
        let mut sets = DisjointSets::new(nodes);
        (0..mesh.cell_count()).for_each(|cell| sets.join(mesh.cell(cell).1));
        for pair in periodic {
            partners(mesh, pair)?.iter().for_each(|nodes| sets.join(nodes));
        }
        let (mut of_root, mut first_cells) = (vec![UNUSED; nodes], Vec::new());
        for cell in 0..mesh.cell_count() {
            let part = &mut of_root[sets.root(mesh.cell(cell).1[0]) as usize];
            if *part == UNUSED {
                *part = first_cells.len() as u32;
                first_cells.push(cell);
            }
        }
        let of_node = (0..nodes as u32).map(|node| of_root[sets.root(node) as usize]).collect();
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
