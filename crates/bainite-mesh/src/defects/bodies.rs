//! The sets of cells that shared facets connect.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::boundary::Boundary;
use crate::facets;
use crate::mesh::Mesh;

/// Disjoint sets that several threads can join. Each is known by its lowest member.
pub(super) struct UnionFind(Vec<AtomicU32>);

impl UnionFind {
    pub fn new(count: usize) -> UnionFind {
        UnionFind((0..count as u32).map(AtomicU32::new).collect())
    }

    pub fn find(&self, mut item: u32) -> u32 {
        loop {
            let parent = self.0[item as usize].load(Relaxed);
            let above = self.0[parent as usize].load(Relaxed);
            if above == parent {
                return parent;
            }
            // Only roots are ever relinked by `join`, so this store cannot undo one.
            self.0[item as usize].store(above, Relaxed);
            item = above;
        }
    }

    pub fn join(&self, a: u32, b: u32) {
        loop {
            let (a, b) = (self.find(a), self.find(b));
            let (low, high) = (a.min(b), a.max(b));
            if low == high || self.0[high as usize].compare_exchange(high, low, Relaxed, Relaxed).is_ok() {
                return;
            }
        }
    }
}

/// `None` if the mesh is one body.
pub(super) struct Bodies(Option<UnionFind>);

impl Bodies {
    pub fn new(mesh: &Mesh, boundary: &Boundary) -> Bodies {
        Bodies((!boundary.is_one_shell()).then(|| {
            let cells = UnionFind::new(mesh.cell_count());
            facets::select_interior::<()>(&mesh.cells, mesh.nodes().len(), |[a, b]| {
                cells.join(a.cell, b.cell);
                None
            });
            cells
        }))
    }

    /// The lowest cell of a cell's body.
    pub fn of(&self, cell: u32) -> u32 {
        self.0.as_ref().map_or(0, |cells| cells.find(cell))
    }
}
