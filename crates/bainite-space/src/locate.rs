//! The cells that hold points, for crates that evaluate fields themselves.

use bainite_error::{Result, bail};
use bainite_mesh::triple::Triple;

use crate::results::Place;
use crate::space::Space;

/// For each point: the lowest cell `among` some that holds it, and the point in the reference cell as the mesh lists
/// it; `None` if another rank owns that cell.
///
/// # Errors
/// On every rank, if a point lies in no rank's cells.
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
