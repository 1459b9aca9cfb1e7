//! Named sets of cells, facets and nodes.

use std::sync::Arc;

use bainite_error::{Error, Result, bail, ensure, error};

use crate::facets::{self, Facet};
use crate::mesh::Mesh;
use crate::model::Model;
use crate::notes::Note;
use crate::part::Part;
use crate::section::put_one_side_first;

/// What a set holds. Sets of different kinds may share a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SetKind {
    /// Cells.
    Cells,
    /// Facets, on the boundary or inside.
    Facets,
    /// Edges of a three-dimensional mesh. [`Mesh::node_set`] gives their nodes.
    Edges,
    /// Nodes.
    Nodes,
}

impl SetKind {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            SetKind::Cells => "cell",
            SetKind::Facets => "facet",
            SetKind::Edges => "edge",
            SetKind::Nodes => "node",
        }
    }
}

/// The members of a set, sorted and distinct.
#[derive(Clone, Debug)]
pub(crate) enum Members {
    Cells(Vec<u32>),
    /// `loose` counts the elements of the file that are no facet of any cell.
    Facets {
        facets: Vec<Facet>,
        loose: usize,
    },
    Edges {
        edges: Vec<[u32; 2]>,
        nodes: Vec<u32>,
    },
    /// Separate points gain no members in refinement; other node sets stand for the region that they cover.
    Nodes {
        nodes: Vec<u32>,
        are_points: bool,
    },
}

/// A named set of a mesh.
#[derive(Clone, Debug)]
pub struct NamedSet {
    pub(crate) name: String,
    pub(crate) dimension: usize,
    /// How many members the file lists, if that differs from the number kept.
    pub(crate) listed: Option<usize>,
    /// It can be used by name, but is left out of lists.
    pub(crate) is_unlisted: bool,
    pub(crate) members: Members,
}

impl NamedSet {
    pub(crate) fn new(name: &str, mesh_dimension: usize, members: Members) -> NamedSet {
        let dimension = match members {
            Members::Cells(_) => mesh_dimension,
            Members::Facets { .. } => mesh_dimension - 1,
            Members::Edges { .. } => 1,
            Members::Nodes { .. } => 0,
        };
        NamedSet { name: name.to_owned(), dimension, listed: None, is_unlisted: false, members }
    }

    /// The name, as first written.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the set holds.
    pub fn kind(&self) -> SetKind {
        match self.members {
            Members::Cells(_) => SetKind::Cells,
            Members::Facets { .. } => SetKind::Facets,
            Members::Edges { .. } => SetKind::Edges,
            Members::Nodes { .. } => SetKind::Nodes,
        }
    }

    /// The dimension of its members.
    pub fn dimension(&self) -> usize {
        self.dimension
    }

    /// The number of distinct members, as the file lists them.
    pub fn count(&self) -> usize {
        self.listed.unwrap_or(match &self.members {
            Members::Cells(cells) => cells.len(),
            Members::Facets { facets, loose } => facets.len() + loose,
            Members::Edges { edges, .. } => edges.len(),
            Members::Nodes { nodes, .. } => nodes.len(),
        })
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Sets {
    pub all: Vec<Arc<NamedSet>>,
    /// The file that the mesh came from, for messages.
    pub source: Option<String>,
    pub ignore_case: bool,
    /// What was repaired or left out when the mesh was made.
    pub notes: Vec<Note>,
    pub model: Model,
}

impl Sets {
    fn source(&self) -> &str {
        self.source.as_deref().unwrap_or("the mesh")
    }

    /// The sets that `name` means. `name@2` means the one of dimension 2.
    fn named(&self, name: &str) -> Vec<&NamedSet> {
        let matching = |name: &str, dimension: Option<usize>, ignore_case: bool| -> Vec<&NamedSet> {
            let same = |set: &NamedSet| set.name == name || ignore_case && capitals(&set.name).eq(capitals(name));
            let sets = self.all.iter().map(|set| &**set);
            sets.filter(|set| same(set) && dimension.is_none_or(|dimension| dimension == set.dimension)).collect()
        };
        let mut found = matching(name, None, self.ignore_case);
        // A deck drops the blanks of a name without quotes.
        if found.is_empty() && self.ignore_case && name.contains(' ') {
            found = self.named(&name.replace(' ', ""));
        }
        if let (true, Some((name, dimension))) = (found.is_empty(), name.rsplit_once('@'))
            && let Ok(dimension) = dimension.parse()
        {
            found = matching(name, Some(dimension), self.ignore_case);
        }
        found
    }

    /// The set of this name and of the first of `kinds` that has one.
    fn find(&self, name: &str, kinds: &[SetKind]) -> Result<&NamedSet> {
        let named = self.named(name);
        let of_kind = |&kind: &SetKind| named.iter().copied().find(|set| set.kind() == kind);
        kinds.iter().find_map(of_kind).ok_or_else(|| self.missing(name, named.first().map(|set| set.kind()), kinds))
    }

    fn missing(&self, name: &str, other_kind: Option<SetKind>, kinds: &[SetKind]) -> Error {
        let mut message = match other_kind {
            None => format!("{} has no set named {name:?}.", self.source()),
            Some(other) => {
                let (has, wanted) = (other.noun(), kinds[0].noun());
                format!("the set {name:?} of {} holds {has}s, but {wanted}s are needed.", self.source())
            }
        };
        let listed = kinds.iter().filter_map(|&kind| self.listing(kind)).collect::<String>();
        if listed.is_empty() {
            message += &format!(" It has no {} sets.", kinds[0].noun());
            let all = [SetKind::Cells, SetKind::Facets, SetKind::Edges, SetKind::Nodes];
            message.extend(all.into_iter().filter_map(|kind| self.listing(kind)));
        }
        error!(Invalid, "{message}{listed}")
    }

    /// Why a facet set cannot be used, if some of its elements lie on no cell.
    fn loose_elements(&self, set: &NamedSet) -> Option<Error> {
        let Members::Facets { loose: loose @ 1.., .. } = set.members else { return None };
        Some(error!(
            Mesh,
            "{loose} of the {} elements in the set {:?} of {} are not facets of any cell. Mesh them together with the \
             cells, and save the cells that they bound.",
            set.count(),
            set.name,
            self.source()
        ))
    }

    /// A sentence that lists the sets of a kind, if there are any.
    fn listing(&self, kind: SetKind) -> Option<String> {
        const MOST: usize = 24;
        let mut names: Vec<_> =
            self.all.iter().filter(|s| s.kind() == kind && !s.is_unlisted).map(|s| format!("{:?}", s.name)).collect();
        if names.len() > MOST {
            names[MOST - 1] = format!("{} more", names.len() - MOST + 1);
            names.truncate(MOST);
        }
        Some(match names.split_last()? {
            (only, []) => format!(" Its only {} set is {only}.", kind.noun()),
            (last, others) => format!(" Its {} sets are {} and {last}.", kind.noun(), others.join(", ")),
        })
    }
}

fn capitals(name: &str) -> impl Iterator<Item = char> {
    name.chars().flat_map(char::to_uppercase)
}

/// The indices sorted and distinct, after checking that each is below `count`.
pub(crate) fn checked_indices(set: &str, noun: &str, mut indices: Vec<u32>, count: usize) -> Result<Vec<u32>> {
    indices.sort_unstable();
    indices.dedup();
    if let Some(last) = indices.last().filter(|&&last| last as usize >= count) {
        bail!(Mesh, "the set {set:?} lists {noun} {last}, but there are only {count} {noun}s, numbered from 0");
    }
    Ok(indices)
}

pub(crate) fn check_facets(set: &str, cells: &crate::cells::Cells, facets: &[Facet]) -> Result<()> {
    for &Facet { cell, local } in facets {
        let count = cells.len();
        ensure!((cell as usize) < count, Mesh, "the set {set:?} lists cell {cell}, but there are only {count} cells");
        let count = cells.get(cell as usize).0.cell_type().shape().facets().len();
        ensure!(
            usize::from(local) < count,
            Mesh,
            "the set {set:?} lists facet {local} of cell {}, which has {count} facets, numbered from 0",
            cells.labels.label(cell as usize)
        );
    }
    Ok(())
}

impl Mesh {
    /// Every named set.
    pub fn sets(&self) -> impl Iterator<Item = &NamedSet> {
        self.sets.all.iter().map(|set| &**set).filter(|set| !set.is_unlisted)
    }

    /// The cells of a set, ascending.
    ///
    /// # Errors
    /// If there is no cell set of this name.
    pub fn cell_set(&self, name: &str) -> Result<&[u32]> {
        match &self.sets.find(name, &[SetKind::Cells])?.members {
            Members::Cells(cells) => Ok(cells),
            _ => unreachable!("a cell set holds cells"),
        }
    }

    /// The facets of a set, sorted by cell. A facet between two cells appears once.
    ///
    /// # Errors
    /// If there is no facet set of this name, or if the file's set has elements that lie on no cell.
    pub fn facet_set(&self, name: &str) -> Result<&[Facet]> {
        let set = self.sets.find(name, &[SetKind::Facets])?;
        match &set.members {
            Members::Facets { facets, .. } => self.sets.loose_elements(set).map_or(Ok(facets), Err),
            _ => unreachable!("a facet set holds facets"),
        }
    }

    /// The nodes of a node set, or of a set of edges in 3D, ascending. They may include nodes that no cell uses.
    ///
    /// # Errors
    /// If there is no such set of this name.
    pub fn node_set(&self, name: &str) -> Result<&[u32]> {
        match &self.sets.find(name, &[SetKind::Nodes, SetKind::Edges])?.members {
            Members::Nodes { nodes, .. } | Members::Edges { nodes, .. } => Ok(nodes),
            _ => unreachable!("node and edge sets hold nodes"),
        }
    }

    /// The end nodes of each edge in a set of edges in 3D, the lower first.
    ///
    /// # Errors
    /// If there is no edge set of this name.
    pub fn edge_set(&self, name: &str) -> Result<&[[u32; 2]]> {
        match &self.sets.find(name, &[SetKind::Edges])?.members {
            Members::Edges { edges, .. } => Ok(edges),
            _ => unreachable!("an edge set holds edges"),
        }
    }

    fn with_set(&self, name: &str, members: Members) -> Result<Mesh> {
        let mut set = NamedSet::new(name, self.dimension(), members);
        Part::of(self).map_or(Ok(()), |part| part.complete(self, &mut set))?;
        let taken = self.sets.named(name).iter().any(|other| other.kind() == set.kind());
        ensure!(!taken, Invalid, "{} already has a {} set named {name:?}", self.sets.source(), set.kind().noun());
        let mut mesh = self.clone();
        Arc::make_mut(&mut mesh.sets).all.push(Arc::new(set));
        Ok(mesh)
    }

    /// An index means another cell or node on each rank.
    fn refuse_indices(&self, method: &str) -> Result<()> {
        Part::refuse(self, method, "Call it before the mesh is distributed, or choose the members by their position.")
    }

    /// This mesh with one more cell set.
    ///
    /// # Errors
    /// If a cell set has this name already, or a cell does not exist.
    pub fn with_cell_set(&self, name: &str, cells: impl IntoIterator<Item = u32>) -> Result<Mesh> {
        self.refuse_indices("`with_cell_set`")?;
        let cells = checked_indices(name, "cell", cells.into_iter().collect(), self.cell_count())?;
        self.with_set(name, Members::Cells(cells))
    }

    /// This mesh with one more facet set. A facet given from both sides is kept as first given.
    ///
    /// # Errors
    /// If a facet set has this name already, or a facet does not exist.
    pub fn with_facet_set(&self, name: &str, facets: impl IntoIterator<Item = Facet>) -> Result<Mesh> {
        self.refuse_indices("`with_facet_set`")?;
        let facets: Vec<_> = facets.into_iter().collect();
        check_facets(name, &self.cells, &facets)?;
        self.with_facets(name, facets)
    }

    fn with_facets(&self, name: &str, facets: Vec<Facet>) -> Result<Mesh> {
        self.with_set(name, Members::Facets { facets: facets::distinct(&self.cells, facets), loose: 0 })
    }

    /// This mesh with one more node set.
    ///
    /// # Errors
    /// If a node set has this name already, or a node does not exist.
    pub fn with_node_set(&self, name: &str, nodes: impl IntoIterator<Item = u32>) -> Result<Mesh> {
        self.refuse_indices("`with_node_set`")?;
        let nodes = checked_indices(name, "node", nodes.into_iter().collect(), self.nodes().len())?;
        self.with_set(name, Members::Nodes { nodes, are_points: false })
    }

    /// This mesh with a set of the cells whose [centre](Self::cell_centre) satisfies `test`.
    ///
    /// # Errors
    /// If a cell set has this name already, or no cell passes.
    pub fn with_cells_where(&self, name: &str, test: impl Fn([f64; 3]) -> bool) -> Result<Mesh> {
        let cells = (0..self.cell_count() as u32).filter(|&cell| test(self.cell_centre(cell as usize)));
        self.with_set(name, Members::Cells(self.at_least_one(name, "cell", cells.collect())?))
    }

    /// This mesh with a set of the boundary facets whose nodes all satisfy `test`.
    ///
    /// # Errors
    /// If a facet set has this name already, or no facet passes.
    pub fn with_boundary_where(&self, name: &str, test: impl Fn([f64; 3]) -> bool) -> Result<Mesh> {
        let facets = self.boundary_facets().iter().copied().filter(|&facet| self.facet_passes(facet, &test));
        self.with_facets(name, self.at_least_one(name, "boundary facet", facets.collect())?)
    }

    /// This mesh with a set of the facets, on the boundary or inside, whose nodes all satisfy `test`.
    ///
    /// If all are parallel, the normals of those inside point towards greater x, or else y, or else z. Otherwise each
    /// points out of the cell with the lower index, so a flux through the set needs a direction of your own.
    ///
    /// # Errors
    /// If a facet set has this name already, or no facet passes.
    pub fn with_facets_where(&self, name: &str, test: impl Fn([f64; 3]) -> bool) -> Result<Mesh> {
        let of_cell = |cell: u32| {
            let count = self.cell(cell as usize).0.shape().facets().len();
            (0..count as u8).map(move |local| Facet { cell, local })
        };
        let facets = (0..self.cell_count() as u32).flat_map(of_cell).filter(|&facet| self.facet_passes(facet, &test));
        let mut facets = self.at_least_one(name, "facet", facets.collect())?;
        put_one_side_first(self, &mut facets)?;
        self.with_facets(name, facets)
    }

    /// This mesh with a set of the nodes that satisfy `test`.
    ///
    /// # Errors
    /// If a node set has this name already, or no node passes.
    pub fn with_nodes_where(&self, name: &str, test: impl Fn([f64; 3]) -> bool) -> Result<Mesh> {
        let nodes = (0..self.nodes().len() as u32).filter(|&node| test(self.nodes()[node as usize]));
        let nodes = self.at_least_one(name, "node", nodes.collect())?;
        self.with_set(name, Members::Nodes { nodes, are_points: false })
    }

    fn facet_passes(&self, facet: Facet, test: &dyn Fn([f64; 3]) -> bool) -> bool {
        self.facet_nodes(facet).all(|node| test(self.nodes()[node as usize]))
    }

    // A test that nothing passes is nearly always a wrong coordinate, and would drop a load or a support in silence.
    fn at_least_one<T>(&self, name: &str, noun: &str, members: Vec<T>) -> Result<Vec<T>> {
        if !Part::anywhere(self, !members.is_empty())? {
            let [low, high] = self.bounds();
            bail!(
                Invalid,
                "no {noun} passes the test for the set {name:?}. The mesh reaches from {low:?} to {high:?}."
            );
        }
        Ok(members)
    }
}

#[doc(hidden)]
impl Mesh {
    /// The first of `kinds` that has a set of this name.
    ///
    /// # Errors
    /// If none has. The message lists the sets of those kinds.
    pub fn set_kind(&self, name: &str, kinds: &[SetKind]) -> Result<SetKind> {
        Ok(self.sets.find(name, kinds)?.kind())
    }

    /// Whether a node set is a list of separate points, and not a region that its nodes cover.
    pub fn is_point_set(&self, name: &str) -> Result<bool> {
        Ok(matches!(self.sets.find(name, &[SetKind::Nodes])?.members, Members::Nodes { are_points: true, .. }))
    }
}
