//! Finding points in a mesh that may be distributed.

use bainite_error::{Result, bail, ensure};
use bainite_mesh::Part;
use bainite_mesh::triple::Triple;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use super::locator::Hit;
use crate::space::Space;

/// Where a point lies.
#[derive(Clone, Copy)]
pub(crate) enum Place {
    Outside,
    /// In a cell of which this rank has no copy.
    Elsewhere,
    /// In this rank's cell, owned or a ghost, at a reference point.
    In(u32, Triple),
}

impl Place {
    /// The cell and the reference point, if this rank owns the cell.
    pub fn owned(self, space: &Space) -> Option<(u32, Triple)> {
        let Place::In(cell, point) = self else { return None };
        space.part_of_mesh().is_none_or(|part| part.is_owned(cell as usize)).then_some((cell, point))
    }
}

impl Space {
    /// The lowest cell `among` some that holds each point. All ranks give the same points, and agree on the cells.
    pub(crate) fn locate(&self, among: &(dyn Fn(u32) -> bool + Sync), points: &[Triple]) -> Result<Vec<Place>> {
        let (locator, part) = (self.locator(), self.part_of_mesh());
        let wanted = |cell: u32| among(cell) && part.is_none_or(|part| part.is_owned(cell as usize));
        let found: Vec<_> = points.par_iter().map(|&point| locator.find(point, &wanted)).collect();
        let Some(part) = part else {
            return Ok(found
                .into_iter()
                .map(|found| found.map_or(Place::Outside, |hit| Place::In(hit.cell, hit.reference)))
                .collect());
        };
        ensure_same_points(part, points)?;
        // The nearest cell wins, and among equally near ones the lowest.
        let bid = |(point, found): (usize, Option<Hit>)| {
            found.map(|hit| [[point as f64, hit.distance, part.cell_id(hit.cell as usize) as f64], hit.reference])
        };
        let bids: Vec<[Triple; 2]> = found.into_iter().enumerate().filter_map(bid).collect();
        let mut bids = part.ranks().gather_all(&bids)?;
        bids.sort_by_key(|bid| std::cmp::Reverse(bid[0].map(f64::to_bits)));
        let mut places = vec![Place::Outside; points.len()];
        for [[point, _, id], at] in bids {
            places[point as usize] = part.find_cell(id as u64).map_or(Place::Elsewhere, |k| Place::In(k as u32, at));
        }
        Ok(places)
    }
}

/// For each point: the lowest cell `among` some that holds it, and the point in the reference cell as the mesh lists
/// it; `None` if another rank owns that cell. Fails on every rank if no rank has such a cell.
pub fn locate(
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

fn ensure_same_points(part: &Part, points: &[Triple]) -> Result<()> {
    let own = xxh3_64(bytemuck::cast_slice(points));
    let is_same = part.ranks().gather_one(own)?.into_iter().all(|other| other == own);
    ensure!(is_same, Invalid, "on a distributed mesh all ranks must ask for the same points");
    Ok(())
}
