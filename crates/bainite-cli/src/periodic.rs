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

/// The vector of the given entries, once it satisfies the constraints of an assembler.
pub fn imposed(assembler: &Assembler, entry: impl Fn(usize) -> f64) -> Result<Vec<f64>> {
    let mut vector = assembler.space().zeros()?;
    vector.copy_from_host(&(0..vector.len()).map(entry).collect::<Vec<_>>())?;
    assembler.impose(&mut vector)?;
    vector.to_host()
}

/// Each node of a pair's source, with the node of its target that is nearest to its image.
pub fn partners(mesh: &Mesh, pair: &PeriodicPair) -> Result<Vec<[u32; 2]>> {
    let position = |node: u32| mesh.nodes()[node as usize];
    // Along an oblique direction few nodes have nearly the same height.
    let height = |[x, y, z]: [f64; 3]| 0.57 * x + 0.31 * 2_f64.sqrt() * y + 0.4 * 3_f64.sqrt() * z;
    let distinct_nodes = |set: &str| -> Result<Vec<u32>> {
        let mut nodes = nodes_of_facets(mesh, mesh.facet_set(set)?);
        nodes.sort_by(|&a, &b| height(position(a)).total_cmp(&height(position(b))).then(a.cmp(&b)));
        nodes.dedup();
        Ok(nodes)
    };
    let (sources, targets) = (distinct_nodes(&pair.source)?, distinct_nodes(&pair.target)?);
    let nearest = |image: [f64; 3]| {
        let (below, above) = targets.split_at(targets.partition_point(|&node| height(position(node)) < height(image)));
        let mut best = (f64::INFINITY, targets[0]);
        let mut is_in_reach = |&&node: &&u32| {
            let distance = (0..3).map(|axis| position(node)[axis] - image[axis]).fold(0.0, f64::hypot);
            best = if distance < best.0 { (distance, node) } else { best };
            (height(position(node)) - height(image)).abs() < best.0
        };
        let mut downwards = below.iter().rev();
        // Both ways in turn, so that the partner soon ends the search on the other side.
        let mut upwards = above.iter();
        while upwards.next().filter(&mut is_in_reach).is_some() | downwards.next().filter(&mut is_in_reach).is_some() {}
        best.1
    };
    Ok(sources.into_iter().map(|node| [node, nearest(pair.motion.apply(position(node)))]).collect())
}
