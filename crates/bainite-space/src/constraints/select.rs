//! The unknowns of a field that lie on a set.

use bainite_element::vector::{Triple, add_scaled, dot, scale, sub};
use bainite_element::{Element, Shape};
use bainite_error::{Result, ensure};
use bainite_mesh::{Facet, Mesh, SetKind};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::field::FieldId;
use crate::geometry::{Site, Sites};
use crate::local::{LocalCell, find_point};
use crate::space::Space;

/// Changes a site, given the outward normal there.
type WithNormal<'a> = Option<&'a dyn Fn(Site, Triple) -> Site>;

/// The sites on a set of facets, edges or nodes, by ascending unknown.
pub(super) fn on_set(space: &Space, field: FieldId, set: &str) -> Result<Vec<Site>> {
    let mesh = space.mesh();
    match mesh.set_kind(set, &[SetKind::Facets, SetKind::Nodes, SetKind::Edges])? {
        SetKind::Facets => on_facet_set(space, field, set, None),
        kind => {
            let sites = on_nodes(space, field, &NodeRegion::new(&mesh, set, kind)?)?;
            at_least_one(space, field, sites, mesh.node_set(set)?.len(), &format!("the set {set:?}"))
        }
    }
}

pub(super) fn on_facet_set(space: &Space, field: FieldId, set: &str, with_normal: WithNormal) -> Result<Vec<Site>> {
    let (facets, members) = facets_with(space, field, set)?;
    at_least_one(space, field, on_facets(space, field, &facets, with_normal)?, members, &format!("the set {set:?}"))
}

/// The facets of a set on whose cells a field lives, and the number of all its facets.
fn facets_with(space: &Space, field: FieldId, set: &str) -> Result<(Vec<Facet>, usize)> {
    space.field(field)?;
    let has_field = |facet: &Facet| space.lives_on(field, facet.cell);
    let mut facets = space.facing(space.mesh().facet_set(set)?, &has_field);
    let members = facets.len();
    facets.retain(has_field);
    Ok((facets, members))
}

/// Each basis function of a field with each of the `facets` that it lies on.
pub(super) fn functions_on(space: &Space, field: FieldId, facets: &[Facet]) -> Result<Vec<(u32, Facet)>> {
    let cells = space.local_cells(&facets.iter().map(|facet| facet.cell).collect::<Vec<_>>(), Some(field))?;
    let (mesh, mut found) = (space.mesh(), Vec::new());
    for (cell, &given) in cells.iter().zip(facets) {
        let facet = cell.facet(mesh.cell(given.cell as usize).1, given.local);
        let dofs = cell.element.map_or(&[][..], |element| element.facet_dofs(facet));
        found.extend(dofs.iter().map(|&dof| (cell.functions[dof], given)));
    }
    Ok(found)
}

/// The sites of [`on_facet_set`], each moved to the centre of the set's facets that its unknown lies on. That tells the
/// two lips of a crack apart.
pub(super) fn centres_on_facet_set(space: &Space, field: FieldId, set: &str) -> Result<Vec<Site>> {
    let (mesh, mut sums) = (space.mesh(), FxHashMap::<u32, (Triple, f64)>::default());
    let (facets, info) = (facets_with(space, field, set)?.0, space.field(field)?);
    for (function, facet) in functions_on(space, field, &facets)? {
        let (sum, count) = sums.entry(function).or_default();
        mesh.facet_nodes(facet)
            .for_each(|node| (*sum, *count) = (add_scaled(*sum, 1.0, mesh.nodes()[node as usize]), *count + 1.0));
    }
    let mut sites = on_facets(space, field, &facets, None)?;
    for site in &mut sites {
        let (sum, count) = sums[&((site.unknown - info.offset) / info.components)];
        site.point = scale(1.0 / count, sum);
    }
    at_least_one(space, field, sites, 0, set)
}

pub(super) fn on_boundary(space: &Space, field: FieldId) -> Result<Vec<Site>> {
    let facets = space.one_sided_facets(None, &[field])?;
    at_least_one(space, field, on_facets(space, field, &facets, None)?, facets.len(), "the boundary")
}

/// Fails if a set with members has no unknown, which would drop a support in silence.
fn at_least_one(space: &Space, field: FieldId, mut sites: Vec<Site>, members: usize, place: &str) -> Result<Vec<Site>> {
    let name = &space.field(field)?.name;
    let (has_members, has_sites) = (space.anywhere(members > 0)?, space.anywhere(!sites.is_empty())?);
    ensure!(!has_members || has_sites, Invalid, "the field {name:?} has no unknown on {place}");
    sites.sort_unstable_by_key(|site| site.unknown);
    space.ownership().sync_ghost_sites(sites)
}

fn on_facets(space: &Space, field: FieldId, facets: &[Facet], with_normal: WithNormal) -> Result<Vec<Site>> {
    let cells = space.local_cells(&facets.iter().map(|facet| facet.cell).collect::<Vec<_>>(), Some(field))?;
    let (mesh, sites) = (space.mesh(), Sites::new(space, field));
    let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
    for (cell, given) in cells.iter().zip(facets) {
        let facet = cell.facet(mesh.cell(given.cell as usize).1, given.local);
        for &dof in cell.element.map_or(&[][..], |element| element.facet_dofs(facet)) {
            if seen.insert(cell.functions[dof]) {
                let change = |site| with_normal.map_or(site, |change| change(site, sites.outward(&cell, facet, dof)));
                found.extend(sites.of(&cell, dof).map(change));
            }
        }
    }
    Ok(found)
}

/// What a set of nodes or edges covers.
struct NodeRegion<'a> {
    mesh: &'a Mesh,
    is_member: Vec<bool>,
    extent: Extent<'a>,
}

enum Extent<'a> {
    /// Only the nodes.
    Points,
    /// These edges, by their ends.
    Edges(FxHashSet<[u32; 2]>),
    /// The edges, faces and cells whose nodes are all members.
    Closure(&'a [u32]),
}

impl<'a> NodeRegion<'a> {
    fn new(mesh: &'a Mesh, set: &str, kind: SetKind) -> Result<NodeRegion<'a>> {
        let (nodes, mut is_member) = (mesh.node_set(set)?, vec![false; mesh.nodes().len()]);
        nodes.iter().for_each(|&node| is_member[node as usize] = true);
        let extent = match kind {
            SetKind::Edges => Extent::Edges(mesh.edge_set(set)?.iter().copied().collect()),
            _ if mesh.is_point_set(set)? => Extent::Points,
            _ => Extent::Closure(nodes),
        };
        Ok(NodeRegion { mesh, is_member, extent })
    }

    /// If all members lie on the boundary and are not the whole mesh, the edges and faces there, by ascending vertices.
    ///
    /// An edge that cuts a corner has both ends on the boundary, and yet is no part of it.
    fn boundary_entities(&self) -> Result<Option<FxHashSet<Vec<u32>>>> {
        let Extent::Closure(members) = self.extent else { return Ok(None) };
        let (mut boundary_entities, mut reached) = (FxHashSet::default(), FxHashSet::default());
        for &facet in self.mesh.boundary_facets() {
            let (cell_type, nodes) = self.mesh.cell(facet.cell as usize);
            let own: Vec<_> = self.mesh.facet_nodes(facet).collect();
            if own.iter().any(|&node| self.is_member[node as usize]) {
                reached.extend(own.iter().copied().filter(|&node| self.is_member[node as usize]));
                let parts = (1..self.mesh.dimension()).flat_map(|dimension| cell_type.shape().entities(dimension));
                let parts = parts.map(|corners| ascending(nodes, corners));
                boundary_entities.extend(parts.filter(|vertices| vertices.iter().all(|vertex| own.contains(vertex))));
            }
        }
        let is_seen = |node: u32| self.mesh.part().surrounds(node as usize);
        let is_inner = self.mesh.ranks().any(members.iter().any(|node| is_seen(*node) && !reached.contains(node)))?;
        Ok((self.mesh.ranks().any(members.len() < self.is_member.len())? && !is_inner).then_some(boundary_entities))
    }
}

fn ascending(nodes: &[u32], corners: &[u8]) -> Vec<u32> {
    let mut vertices: Vec<_> = corners.iter().map(|&corner| nodes[usize::from(corner)]).collect();
    vertices.sort_unstable();
    vertices
}

/// The lowest entity of a reference cell on which a point lies, as its dimension and corners.
fn carrier(shape: Shape, point: Triple) -> (usize, &'static [u8]) {
    let is_on = |facet: usize| dot(sub(point, shape.facet_point(facet, [0.0; 3])), shape.facet_normal(facet)) > -1e-10;
    let facets: Vec<_> = (0..shape.facets().len()).filter(|&facet| is_on(facet)).map(|f| shape.facets()[f]).collect();
    let is_in_all = |corners: &&&[u8]| facets.iter().all(|facet| corners.iter().all(|corner| facet.contains(corner)));
    let of_dimension = |dimension| Some((dimension, *shape.entities(dimension).iter().find(is_in_all)?));
    (0..=shape.dimension()).rev().find_map(of_dimension).expect("facets that share a point share a corner")
}

/// Where a basis function lies among the nodes of its cell.
struct DofPosition {
    /// The node at its point.
    node: Option<usize>,
    dimension: usize,
    corners: &'static [u8],
    /// The nodes on the entity that carries it.
    around: Vec<usize>,
}

fn places(cell_type: bainite_element::CellType, element: &Element) -> Vec<DofPosition> {
    let (shape, nodes) = (cell_type.shape(), cell_type.reference_nodes());
    let carriers: Vec<_> = nodes.iter().map(|&node| carrier(shape, node).1).collect();
    let place = |&point: &Triple| {
        let (dimension, corners) = carrier(shape, point);
        let around = (0..nodes.len()).filter(|&k| carriers[k].iter().all(|corner| corners.contains(corner)));
        let node = find_point(nodes, point).filter(|_| element.value_size() == 1);
        DofPosition { node, dimension, corners, around: around.collect() }
    };
    element.points().iter().map(place).collect()
}

fn on_nodes(space: &Space, field: FieldId, region: &NodeRegion) -> Result<Vec<Site>> {
    space.field(field)?;
    let is_member = |node: u32| region.is_member[node as usize];
    let touches = |&cell: &u32| region.mesh.cell(cell as usize).1.iter().any(|&node| is_member(node));
    let cells = (0..region.mesh.cell_count() as u32).into_par_iter().with_min_len(1 << 12).filter(touches);
    let cells: Vec<_> = cells.filter(|&cell| space.lives_on(field, cell)).collect();
    let of_group = |group: &crate::Group| {
        group.fields[field.index()].as_ref().map_or(Vec::new(), |field| places(group.cell_type, &field.element))
    };
    let places: Vec<_> = space.groups().iter().map(of_group).collect();
    let is_off_nodes = space.anywhere(places.iter().flatten().any(|place| place.node.is_none()))?;
    let boundary_entities = if is_off_nodes { region.boundary_entities()? } else { None };
    let is_covered = |cell: &LocalCell, place: &DofPosition| match (place.node, &region.extent) {
        (Some(node), _) => is_member(cell.nodes[node]),
        (None, Extent::Points) => false,
        _ if !place.around.iter().all(|&node| is_member(cell.nodes[node])) => false,
        (None, Extent::Edges(edges)) => {
            place.dimension == 1 && edges.contains(&ascending(cell.nodes, place.corners)[..])
        }
        (None, Extent::Closure(_)) => boundary_entities
            .as_ref()
            .is_none_or(|boundary_entities| boundary_entities.contains(&ascending(cell.nodes, place.corners))),
    };
    let (sites, mut found, mut seen) = (Sites::new(space, field), Vec::new(), FxHashSet::default());
    for cell in space.local_cells(&cells, Some(field))?.iter() {
        for (dof, place) in places[cell.group].iter().enumerate() {
            if is_covered(&cell, place) && seen.insert(cell.functions[dof]) {
                found.extend(sites.of(&cell, dof));
            }
        }
    }
    Ok(found)
}
