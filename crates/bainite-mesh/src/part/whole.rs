//! What every rank knows of the whole mesh, so that asking for it needs no message.

use std::collections::BTreeMap;
use std::sync::Arc;

use bainite_element::vector::bounds;
use bainite_error::Result;

use crate::hilbert;
use crate::mesh::Mesh;
use crate::summary::MeshSummary;

pub(crate) struct GlobalSummary {
    pub summary: MeshSummary,
    /// The scaling of the axes for the Hilbert curve, which all ranks must share.
    pub stretch: [f64; 3],
}

impl Mesh {
    /// This mesh with the summary of the whole mesh, if it is distributed. Every rank calls this.
    pub(crate) fn with_global_summary(mut self) -> Result<Mesh> {
        self.whole = None;
        if self.part.is_distributed() {
            let summary = merged(&self.ranks().gather_values(&[self.own_summary()])?);
            self.whole = Some(Arc::new(GlobalSummary { stretch: stretch(&self, summary.cells)?, summary }));
        }
        Ok(self)
    }
}

/// The summary of a mesh, from those of its parts.
fn merged(parts: &[MeshSummary]) -> MeshSummary {
    let worst = parts.iter().min_by_key(|part| (part.quality.min.to_bits(), part.quality.worst_cell));
    let (mut whole, mut by_type) = (worst.expect("there is a rank").clone(), BTreeMap::new());
    for &(cell_type, count) in parts.iter().flat_map(|part| &part.cells_by_type) {
        *by_type.entry(cell_type).or_insert(0) += count;
    }
    whole.nodes = parts.iter().map(|part| part.nodes).sum();
    whole.cells = by_type.values().sum();
    whole.cells_by_type = by_type.into_iter().collect();
    whole.measure = parts.iter().map(|part| part.measure).sum();
    whole.bounds = bounds(parts.iter().flat_map(|part| part.bounds));
    whole.quality.mean = parts.iter().map(|part| part.quality.mean * part.cells as f64 / whole.cells as f64).sum();
    whole
}

/// The stretch that one rank would find on the whole mesh, to the last bit.
fn stretch(mesh: &Mesh, cells: usize) -> Result<[f64; 3]> {
    let own = |(sample, id): (usize, usize)| {
        let cell = mesh.part.find_cell(id as u64).filter(|&cell| mesh.part.is_owned(cell))?;
        Some((sample, hilbert::proportions(mesh, cell)))
    };
    let own: Vec<_> = hilbert::sampled_cells(cells).enumerate().filter_map(own).collect();
    let in_order = BTreeMap::from_iter(mesh.ranks().gather_values(&own)?);
    Ok(hilbert::stretch(mesh, in_order.into_values()))
}
