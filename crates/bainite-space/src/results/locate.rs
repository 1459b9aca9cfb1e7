//! Finding points in a mesh that may be distributed.

use bainite_element::vector::Triple;
use bainite_error::{Result, bail, ensure};
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use crate::space::Space;

/// Where a point lies.
#[derive(Clone, Copy)]
pub(crate) enum Whereabouts {
    Outside,
    /// In a cell of which this rank has no copy.
    Elsewhere,
    /// In this rank's cell, owned or a ghost, at a reference point.
    In(u32, Triple),
}

impl Whereabouts {
    /// The cell and the reference point, if this rank owns the cell.
    pub fn owned(self, space: &Space) -> Option<(u32, Triple)> {
        let Whereabouts::In(cell, point) = self else { return None };
        space.part_of_mesh().is_owned(cell as usize).then_some((cell, point))
    }
}

impl Space {
    /// The lowest cell `among` some that holds each point. All ranks give the same points, and agree on the cells.
    pub(crate) fn locate(&self, among: &(dyn Fn(u32) -> bool + Sync), points: &[Triple]) -> Result<Vec<Whereabouts>> {
        let (locator, part) = (self.locator(), self.part_of_mesh());
        let hashes = part.ranks().gather_one(xxh3_64(bytemuck::cast_slice(points)))?;
        let are_same = hashes.iter().all(|&hash| hash == hashes[0]);
        ensure!(are_same, Invalid, "on a distributed mesh all ranks must ask for the same points");
        let wanted = |cell: u32| among(cell) && part.is_owned(cell as usize);
        let search = |(index, &point): (usize, &Triple)| {
            let hit = locator.find(point, &wanted)?;
            Some((index, hit.distance, part.cell_id(hit.cell as usize), hit.reference))
        };
        let mut hits =
            part.ranks().gather_values(&points.par_iter().enumerate().filter_map(search).collect::<Vec<_>>())?;
        // A point's last hit wins: the nearest cell, and among equally near ones the lowest.
        hits.sort_by_key(|&(index, distance, id, _)| std::cmp::Reverse((index, distance.to_bits(), id)));
        let mut places = vec![Whereabouts::Outside; points.len()];
        for (index, _, id, at) in hits {
            places[index] = part.find_cell(id).map_or(Whereabouts::Elsewhere, |cell| Whereabouts::In(cell as u32, at));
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
    let owned = |(place, point): (Whereabouts, &Triple)| match place {
        Whereabouts::Outside => bail!(Invalid, "the point {point:?} lies outside the mesh"),
        _ => Ok(place.owned(space)),
    };
    space.locate(among, points)?.into_iter().zip(points).map(owned).collect()
}
