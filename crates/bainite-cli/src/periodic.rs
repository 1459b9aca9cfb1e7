//! Periodic boundaries, as the mesh's file states them.

use bainite::mesh::{Motion, PeriodicPair};
use bainite::prelude::*;
use bainite::space::Periodicity;

use crate::body::MESH_ONLY;
use crate::parts::nodes_of_facets;

/// Adds the ties of all `pairs` to a field's fixed values.
pub fn tied<K>(mut constraints: Constraints, field: Field<K>, pairs: &[PeriodicPair]) -> Result<Constraints> {
    if pairs.is_empty() {
        return Ok(constraints);
    }
    let explain = |error: bainite::Error| {
        let message = format_args!("{error}\nThe file's $Periodic makes some sides repeat others. {MESH_ONLY}");
        bainite::Error::new(error.kind(), message)
    };
    for PeriodicPair { source, target, motion, .. } in pairs {
        let how = match *motion {
            Motion::Translation(shift) => shift.into(),
            Motion::Rotation { centre, axis, angle } => Periodicity::rotation(centre, axis, angle),
        };
        constraints = constraints.periodic(field, source, target, how).map_err(explain)?;
    }
    // This finds fixed values that differ between partners.
    constraints.free_count().map_err(explain)?;
    Ok(constraints)
}

/// Each node of a pair's source, with the node of its target that lies at its image.
pub fn partners(mesh: &Mesh, pair: &PeriodicPair) -> Result<Vec<[u32; 2]>> {
    let nodes = |set: &str| mesh.facet_set(set).map(|facets| nodes_of_facets(mesh, facets));
    let (sources, targets) = (nodes(&pair.source)?, nodes(&pair.target)?);
    let [from, to] = [&sources, &targets].map(|nodes| Vec::from_iter(nodes.iter().map(|&k| mesh.nodes()[k as usize])));
    let partners = sources.iter().zip(pair.motion.partners(&from, &to));
    Ok(partners.filter_map(|(&source, partner)| Some([source, targets[partner?]])).collect())
}
