//! The order of the cells on the device.
//!
//! The owned cells come first, along the space's curve, but for those with a halo face: they are last, so that the
//! blocks before them need nothing from another rank. After the padding, each halo face has a ghost cell for the cell
//! behind it.

use bainite_backend::NONE;
use bainite_mesh::{Mesh, Part};

use crate::links::{BOUNDARY, HaloFace, SIDE_BITS};

/// The cells in a block, which fill a warp and whole lines of the cache.
const FULL_BLOCK: usize = 32;

/// The cells in a block of a mesh of `len`. A small mesh has narrower blocks, so that padding wastes at most 5%.
fn lanes(len: usize) -> usize {
    let blocks = len.div_ceil(FULL_BLOCK);
    if 20 * (blocks * FULL_BLOCK - len) <= len { FULL_BLOCK } else { len.div_ceil(blocks) }
}

pub(crate) struct CellOrder {
    /// The owned cells of the mesh, in order.
    pub cells: Vec<u32>,
    /// By the mesh's cell: its place, or `NONE` if another rank owns it.
    pub of_cell: Vec<u32>,
    /// The cells in a block.
    pub lanes: usize,
    /// The blocks of owned cells, and how many of them have no halo face.
    pub blocks: usize,
    pub inner_blocks: usize,
}

impl CellOrder {
    /// `internal` has the space's index of each of the mesh's cells.
    pub fn new(mesh: &Mesh, internal: &[u32], halo_faces: &[HaloFace]) -> CellOrder {
        let (mut cells, mut on_halo) = (vec![0; internal.len()], vec![false; internal.len()]);
        (0..).zip(internal).for_each(|(cell, &index)| cells[index as usize] = cell);
        halo_faces.iter().for_each(|halo_face| on_halo[halo_face.cell as usize] = true);
        cells.retain(|&cell| Part::of(mesh).is_none_or(|part| part.is_owned(cell as usize)));
        cells.sort_by_key(|&cell| on_halo[cell as usize]);
        let mut of_cell = vec![NONE; internal.len()];
        (0..).zip(&cells).for_each(|(place, &cell)| of_cell[cell as usize] = place);
        let lanes = lanes(cells.len());
        let blocks = cells.len().div_ceil(lanes);
        let inner_blocks = cells.iter().position(|&cell| on_halo[cell as usize]).map_or(blocks, |first| first / lanes);
        CellOrder { cells, of_cell, lanes, blocks, inner_blocks }
    }

    /// Links by the mesh's cell and face, as links between places.
    pub fn links(&self, links: &[u32], halo_faces: &[HaloFace]) -> Vec<u32> {
        let faces = links.len() / self.of_cell.len();
        let placed = |&link: &u32| match link & BOUNDARY {
            BOUNDARY => link,
            side => self.of_cell[(link >> SIDE_BITS) as usize] << SIDE_BITS | side,
        };
        let mut links: Vec<_> =
            self.cells.iter().flat_map(|&cell| &links[cell as usize * faces..][..faces]).map(placed).collect();
        for (ghost, halo_face) in ((self.blocks * self.lanes) as u32..).zip(halo_faces) {
            let link = &mut links[self.of_cell[halo_face.cell as usize] as usize * faces + halo_face.face as usize];
            *link = ghost << SIDE_BITS | *link & BOUNDARY;
        }
        links
    }
}
