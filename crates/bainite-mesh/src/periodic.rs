//! Boundaries that repeat one another.

use std::sync::Arc;

use bainite_error::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::facets::{Corners, Facet};
use crate::mesh::Mesh;
use crate::model::Unsupported;
use crate::motion::{self, Motion};
use crate::notes::Note;
use crate::part::Part;
use crate::section::normal;
use crate::sets::{Members, NamedSet};
use crate::vector::{Vector, add_scaled, dot, norm, sub};

/// Two facet sets that a motion lays on each other, as `Constraints::periodic` takes them.
///
/// The sets can be used by name, but are not listed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PeriodicPair {
    /// The facet set that is repeated.
    pub source: String,
    /// The facet set that repeats it.
    pub target: String,
    /// What takes a point of the source to its partner.
    pub motion: Motion,
}

/// An entity of a file whose nodes repeat those of another.
#[derive(Clone, Debug)]
pub struct PeriodicLink {
    /// The dimension of both entities.
    pub dimension: usize,
    /// Each node of the source, and its partner.
    pub nodes: Vec<[u32; 2]>,
}

/// The links that share a motion.
struct Matched {
    motion: Motion,
    points: Vec<[Vector; 2]>,
    facets: Vec<[Facet; 2]>,
}

/// Turns a file's links into pairs of facet sets. If some link makes none, the mesh gets the `refusal`.
pub(crate) fn add_links(mesh: &mut Mesh, links: &[PeriodicLink], refusal: Unsupported) {
    let boundary = Boundary::new(mesh);
    let (mut all, mut is_whole, mut tied) = (Vec::<Matched>::new(), true, FxHashSet::default());
    for link in links.iter().filter(|link| link.dimension + 1 == mesh.dimension() && boundary.has_some(link)) {
        let Some(Matched { motion, points, facets }) = boundary.matched(link) else {
            is_whole = false;
            continue;
        };
        tied.extend(link.nodes.as_flattened().iter().copied());
        match all.iter_mut().find(|earlier| earlier.motion.takes(&points)) {
            Some(earlier) => {
                earlier.points.extend(points);
                earlier.facets.extend(facets);
            }
            None => all.push(Matched { motion, points, facets }),
        }
    }
    // Gmsh also links the rims of periodic facets. A link of anything else, such as cells or a lone edge, is not held.
    let mut is_used = vec![false; mesh.nodes().len()];
    mesh.cells.blocks().iter().flat_map(|block| block.connectivity()).for_each(|&node| is_used[node as usize] = true);
    is_whole &= links
        .iter()
        .flat_map(|link| &link.nodes)
        .all(|nodes| nodes.iter().any(|&node| !is_used[node as usize]) || nodes.iter().all(|node| tied.contains(node)));
    let dimension = mesh.dimension();
    let sets = Arc::make_mut(&mut mesh.sets);
    for (number, Matched { motion, points, facets }) in (1..).zip(all) {
        let [source, target] = [(0, "source"), (1, "target")].map(|(side, role)| {
            let mut facets: Vec<_> = facets.iter().map(|pair| pair[side]).collect();
            facets.sort_unstable();
            facets.dedup();
            let name = format!("$Periodic {number} {role}");
            let set = NamedSet::new(&name, dimension, Members::Facets { facets, loose: 0 });
            sets.all.push(Arc::new(NamedSet { is_unlisted: true, ..set }));
            name
        });
        sets.model.periodic.push(PeriodicPair { source, target, motion: Motion::fit(&points).unwrap_or(motion) });
    }
    sets.model.unsupported.extend((!is_whole).then_some(refusal));
}

/// The boundary facets, by their vertices.
struct Boundary<'a> {
    mesh: &'a Mesh,
    by_key: FxHashMap<[u32; 4], Facet>,
    at_vertex: FxHashMap<u32, Vec<Facet>>,
}

impl<'a> Boundary<'a> {
    fn new(mesh: &'a Mesh) -> Boundary<'a> {
        let mut boundary = Boundary { mesh, by_key: FxHashMap::default(), at_vertex: FxHashMap::default() };
        for &facet in mesh.boundary_facets() {
            let corners = Corners::of(&mesh.cells, facet);
            boundary.by_key.insert(corners.key(), facet);
            corners.vertices().iter().for_each(|&vertex| boundary.at_vertex.entry(vertex).or_default().push(facet));
        }
        boundary
    }

    fn has_some(&self, link: &PeriodicLink) -> bool {
        link.nodes.iter().any(|nodes| nodes.iter().all(|node| self.at_vertex.contains_key(node)))
    }

    fn matched(&self, link: &PeriodicLink) -> Option<Matched> {
        let points: Vec<_> = link.nodes.iter().map(|pair| pair.map(|node| self.mesh.nodes()[node as usize])).collect();
        let motion = Motion::fit(&points)?;
        let partners: FxHashMap<u32, u32> = link.nodes.iter().map(|&[source, target]| (source, target)).collect();
        let with_image = |&source: &Facet| {
            let corners = Corners::of(&self.mesh.cells, source);
            let images: Option<Vec<u32>> = corners.vertices().iter().map(|v| partners.get(v).copied()).collect();
            Some([source, *self.by_key.get(&Corners::new(&images?).key())?])
        };
        // Under a periodicity, what leaves through one side enters through the other.
        let is_opposite = |&[source, target]: &[Facet; 2]| {
            let x = self.mesh.cell_centre(source.cell as usize);
            let outward = sub(motion.apply(add_scaled(x, 1.0, normal(self.mesh, source))), motion.apply(x));
            dot(outward, normal(self.mesh, target)) < 0.0
        };
        let near = link.nodes.iter().filter_map(|nodes| self.at_vertex.get(&nodes[0])).flatten();
        let facets: Vec<_> = near.filter_map(with_image).filter(is_opposite).collect();
        (!facets.is_empty()).then_some(Matched { motion, points, facets })
    }
}

/// Gives `moved`, which is `old` on other coordinates, the motions that hold for it. Every rank calls this.
pub(crate) fn follow(old: &Mesh, moved: &mut Mesh) -> Result<()> {
    if old.model().periodic.is_empty() {
        return Ok(());
    }
    // The old and the new position of each node of a set.
    let positions = |set: &str| {
        let mut nodes: Vec<u32> = old.facet_set(set)?.iter().flat_map(|&facet| old.facet_nodes(facet)).collect();
        nodes.sort_unstable();
        nodes.dedup();
        let own: Vec<_> = nodes.iter().map(|&node| [old, moved].map(|mesh| mesh.nodes()[node as usize])).collect();
        Part::of(old).map_or_else(|| Ok(own.clone()), |part| part.ranks().gather_all(&own))
    };
    let mut kept = Vec::new();
    for pair in &old.model().periodic {
        let motion = refitted(pair.motion, &positions(&pair.source)?, positions(&pair.target)?);
        kept.extend(motion.map(|motion| PeriodicPair { motion, ..pair.clone() }));
    }
    let sets = Arc::make_mut(&mut moved.sets);
    sets.notes.extend((kept.len() < sets.model.periodic.len()).then_some(Note::PeriodicityLost));
    sets.model.periodic = kept;
    Ok(())
}

/// Pairs the nodes by their old positions, and fits a motion to their new ones.
fn refitted(motion: Motion, sources: &[[Vector; 2]], mut targets: Vec<[Vector; 2]>) -> Option<Motion> {
    // No grid has two nodes at one height along this direction.
    let height = |x: Vector| dot(x, [0.754_877_666, 0.569_840_291, 0.324_717_957]);
    targets.sort_by(|a, b| height(a[0]).total_cmp(&height(b[0])));
    let reach = 2.0 * motion::tolerance(&sources.iter().chain(&targets).map(|node| node[0]).collect::<Vec<_>>());
    let with_partner = |&[old, new]: &[Vector; 2]| {
        let image = motion.apply(old);
        let from = &targets[targets.partition_point(|target| height(target[0]) < height(image) - reach)..];
        let near = from.iter().take_while(|target| height(target[0]) <= height(image) + reach);
        let partner = near.min_by(|a, b| norm(sub(a[0], image)).total_cmp(&norm(sub(b[0], image))))?;
        Some([new, partner[1]])
    };
    let pairs: Vec<_> = sources.iter().map(with_partner).collect::<Option<_>>()?;
    Motion::fit(&pairs)
}
