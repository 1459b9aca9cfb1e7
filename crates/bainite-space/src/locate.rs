//! The cells that hold points, for crates that evaluate fields themselves.

use bainite_error::{Result, bail};
use bainite_mesh::triple::Triple;

use crate::field::FieldId;
use crate::internal::*;
use crate::results::Place;
use crate::space::Space;

/// A point in a cell that this rank owns.
pub struct Located {
    /// Which of the points it is.
    pub index: usize,
    /// The mesh's cell.
    pub cell: u32,
    /// Where it lies in the internal reference cell.
    pub within: [f64; 3],
}

/// Those of the points that lie in this rank's cells of a field. On a facet, the cell with the lower index holds one.
///
/// # Errors
/// On every rank, if a point lies in no rank's cells.
pub fn locate(space: &Space, field: FieldId, points: &[[f64; 3]]) -> Result<Vec<Located>> {
    let (mesh, mut own) = (space.mesh(), Vec::new());
    for (index, place) in locate_among(space, &|cell| space.lives_on(field, cell), points)?.into_iter().enumerate() {
        own.extend(place.map(|(cell, within)| Located { index, cell, within }));
    }
    let cells = space.local_cells(&own.iter().map(|found| found.cell).collect::<Vec<_>>(), None)?;
    for (found, cell) in own.iter_mut().zip(cells.iter()) {
        found.within = cell.reference_point(mesh.cell(found.cell as usize).1, found.within);
    }
    Ok(own)
}

/// For each point: the lowest cell `among` some that holds it, and the point in the reference cell as the mesh lists
/// it; `None` if another rank owns that cell.
///
/// # Errors
/// As [`locate`].
pub fn locate_among(
    space: &Space,
    among: &(dyn Fn(u32) -> bool + Sync),
    points: &[Triple],
) -> Result<Vec<Option<(u32, Triple)>>> {
    let owned = |(place, point): (Place, &Triple)| match place {
        Place::Outside => bail!(Invalid, "the point {point:?} lies outside the mesh"),
        _ => Ok(place.owned(space)),
    };
    space.locate(among, points)?.into_iter().zip(points).map(owned).collect()
}
