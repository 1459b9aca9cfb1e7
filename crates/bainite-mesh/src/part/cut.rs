//! Cutting a mesh that the first rank holds, and sending each rank its part.

use std::sync::Arc;

use bainite_element::CellType;
use bainite_error::{Result, ensure};
use bainite_ranks::Ranks;

use super::Part;
use super::encoding::Encode;
use super::partition::{CellGraph, vertices};
use super::wire::{Reader, Writer};
use crate::cells::Cells;
use crate::facets::Facet;
use crate::mesh::Mesh;
use crate::sets::{Members, NamedSet, Sets};

/// This rank's part of the mesh that `make` gives, with the rank of each cell. Only the first rank calls `make`.
///
/// # Errors
/// On every rank, if `make` fails, its mesh is distributed already, or a cell has no rank.
pub fn distribute(ranks: &Ranks, make: impl FnOnce() -> Result<(Mesh, Vec<u32>)>) -> Result<Mesh> {
    let cut = || {
        let (mesh, owners) = make()?;
        Part::refuse(&mesh, "distributing", "Give the whole mesh.")?;
        let fits = owners.len() == mesh.cell_count() && owners.iter().all(|&owner| (owner as usize) < ranks.size());
        ensure!(fits, Invalid, "each of {} cells needs one of {} ranks", mesh.cell_count(), ranks.size());
        let mut cutter = Cutter::new(&mesh, &owners, ranks.size());
        Ok((0..ranks.size() as u32).map(|rank| cutter.message(rank)).collect())
    };
    let messages = ranks.agree(if ranks.rank() == 0 { cut() } else { Ok(vec![Vec::new(); ranks.size()]) })?;
    let message = ranks.all_to_all::<u8>(&messages)?.swap_remove(0);
    drop(messages);
    receive(ranks, Reader(&message))
}

struct Cutter<'a> {
    mesh: &'a Mesh,
    owners: &'a [u32],
    owned: CellGraph,
    around: CellGraph,
    facet_neighbours: CellGraph,
    /// The last rank that has taken each cell and each node, and its index of that node.
    cell_takers: Vec<u32>,
    node_takers: Vec<u32>,
    new_nodes: Vec<u32>,
}

/// Marks an item as taken by `rank`, and says whether that is news.
fn take(takers: &mut [u32], item: u32, rank: u32) -> bool {
    std::mem::replace(&mut takers[item as usize], rank) != rank
}

/// Where the `members` are among the `taken`. Both ascend.
fn places(members: &[u32], taken: &[u32]) -> Vec<u32> {
    if members.len() < taken.len() {
        members.iter().filter_map(|member| Some(taken.binary_search(member).ok()? as u32)).collect()
    } else {
        (0..).zip(taken).filter(|(_, item)| members.binary_search(item).is_ok()).map(|(place, _)| place).collect()
    }
}

fn facets_among(facets: &[Facet], cells: &[u32]) -> Vec<[u32; 2]> {
    facets
        .iter()
        .filter_map(|facet| Some([cells.binary_search(&facet.cell).ok()? as u32, facet.local.into()]))
        .collect()
}

impl<'a> Cutter<'a> {
    fn new(mesh: &'a Mesh, owners: &'a [u32], count: usize) -> Cutter<'a> {
        Cutter {
            owned: CellGraph::new(count, || owners.iter().copied().zip(0..)),
            around: CellGraph::around_vertices(mesh),
            facet_neighbours: CellGraph::across_facets(mesh),
            cell_takers: vec![u32::MAX; mesh.cell_count()],
            node_takers: vec![u32::MAX; mesh.nodes().len()],
            new_nodes: vec![0; mesh.nodes().len()],
            mesh,
            owners,
        }
    }

    /// A rank's own cells and its ghosts, ascending.
    fn cells(&mut self, rank: u32) -> Vec<u32> {
        let mut corners: Vec<u32> =
            self.owned.list(rank).iter().flat_map(|&cell| vertices(self.mesh, cell)).copied().collect();
        corners.sort_unstable();
        corners.dedup();
        let mut is_new = |&cell: &u32| take(&mut self.cell_takers, cell, rank);
        let mut cells: Vec<u32> =
            corners.iter().flat_map(|&vertex| self.around.list(vertex)).copied().filter(&mut is_new).collect();
        let beyond: Vec<u32> =
            cells.iter().flat_map(|&cell| self.facet_neighbours.list(cell)).copied().filter(is_new).collect();
        cells.extend(beyond);
        cells.extend(cells.is_empty().then_some(0));
        cells.sort_unstable();
        cells
    }

    /// The nodes of a rank's cells, ascending. The first rank also takes those of no cell.
    fn nodes(&mut self, rank: u32, cells: &[u32]) -> Vec<u32> {
        let nodes_of = |cell: u32| self.mesh.cell(cell as usize).1.iter().copied();
        let used = cells.iter().copied().flat_map(nodes_of);
        let mut nodes: Vec<u32> = used.filter(|&node| take(&mut self.node_takers, node, rank)).collect();
        if rank == 0 {
            let mut is_used = vec![false; self.mesh.nodes().len()];
            (0..self.mesh.cell_count() as u32).flat_map(nodes_of).for_each(|node| is_used[node as usize] = true);
            nodes.extend((0..).zip(is_used).filter(|&(_, is_used)| !is_used).map(|(node, _)| node));
        }
        nodes.sort_unstable();
        (0..).zip(&nodes).for_each(|(new, &node)| self.new_nodes[node as usize] = new);
        nodes
    }

    fn message(&mut self, rank: u32) -> Vec<u8> {
        let (mesh, cells, mut out) = (self.mesh, self.cells(rank), Writer::default());
        let (nodes, sets, labels) = (self.nodes(rank, &cells), &mesh.sets, &mesh.cells.labels);
        let each = || cells.iter().map(|&cell| cell as usize);
        out.numbers([sets.ignore_case.into(), labels.scopes().len(), sets.all.len(), mesh.unmoved().is_some().into()]);
        // A part keeps the ordering of the whole, so it needs the positions before any move too.
        for mesh in [mesh].into_iter().chain(mesh.unmoved()) {
            out.numbers([mesh.space_dimension()]);
            out.put(&nodes.iter().map(|&node| mesh.nodes()[node as usize]).collect::<Vec<_>>());
        }
        out.put(&cells);
        out.put(&each().map(|cell| self.owners[cell]).collect::<Vec<_>>());
        out.put(&facets_among(mesh.boundary_facets(), &cells));
        for (first, name) in labels.scopes() {
            out.numbers([cells.partition_point(|&cell| (cell as usize) < *first)]);
            out.text(name);
        }
        out.put(&each().map(|cell| mesh.cell(cell).0 as u8).collect::<Vec<_>>());
        out.put(&each().map(|cell| labels.number(cell)).collect::<Vec<_>>());
        out.put(&each().flat_map(|cell| mesh.cell(cell).1).map(|&n| self.new_nodes[n as usize]).collect::<Vec<_>>());
        out.text(sets.source.as_deref().unwrap_or_default());
        sets.notes.put(&mut out);
        sets.model.put(&mut out);
        sets.all.iter().for_each(|set| put_set(&mut out, set, &cells, &nodes));
        out.0
    }
}

fn put_set(out: &mut Writer, set: &NamedSet, cells: &[u32], nodes: &[u32]) {
    let (kind, extra, members, pairs) = match &set.members {
        Members::Cells(members) => (0, 0, places(members, cells), Vec::new()),
        Members::Facets { facets, loose } => (1, *loose, Vec::new(), facets_among(facets, cells)),
        Members::Edges { edges, nodes: members } => {
            let place = |node: u32| Some(nodes.binary_search(&node).ok()? as u32);
            (2, 0, places(members, nodes), edges.iter().filter_map(|&[a, b]| Some([place(a)?, place(b)?])).collect())
        }
        Members::Nodes { nodes: members, are_points } => (3, (*are_points).into(), places(members, nodes), Vec::new()),
    };
    out.text(&set.name);
    out.numbers([kind, extra, set.dimension, set.count(), set.is_unlisted.into()]);
    out.put(&members);
    out.put(&pairs);
}

fn facets(pairs: Vec<[u32; 2]>) -> Vec<Facet> {
    pairs.into_iter().map(|[cell, local]| Facet { cell, local: local as u8 }).collect()
}

fn take_set(from: &mut Reader) -> NamedSet {
    let (name, [kind, extra, dimension, count, is_unlisted]) = (from.text(), from.numbers());
    let (members, pairs) = (from.take(), from.take());
    let members = match kind {
        0 => Members::Cells(members),
        1 => Members::Facets { facets: facets(pairs), loose: extra },
        2 => Members::Edges { edges: pairs, nodes: members },
        _ => Members::Nodes { nodes: members, are_points: extra == 1 },
    };
    NamedSet { name, dimension, listed: Some(count), is_unlisted: is_unlisted == 1, members }
}

fn take_cells(from: &mut Reader, scopes: usize) -> Cells {
    let scopes: Vec<([usize; 1], String)> = (0..scopes).map(|_| (from.numbers(), from.text())).collect();
    let (types, labels, connectivity) = (from.take::<u8>(), from.take::<u64>(), from.take::<u32>());
    let (mut cells, mut rest, mut scopes) = (Cells::default(), &connectivity[..], scopes.iter().peekable());
    for (code, label) in types.into_iter().zip(labels) {
        while let Some((_, name)) = scopes.next_if(|scope| scope.0 == [cells.len()]) {
            cells.labels.enter_scope(name);
        }
        let cell_type = CellType::ALL[usize::from(code)];
        let nodes;
        (nodes, rest) = rest.split_at(cell_type.node_count());
        cells.push(cell_type, nodes, label);
    }
    cells
}

fn receive(ranks: &Ranks, mut from: Reader) -> Result<Mesh> {
    let [ignore_case, scopes, sets, is_moved] = from.numbers();
    let mut positions = || (from.numbers(), from.take());
    let (moved, ([space_dimension], nodes)) = ((is_moved == 1).then(&mut positions), positions());
    let ids = from.take::<u32>().into_iter().map(u64::from).collect();
    let (owners, boundary) = (from.take(), facets(from.take()));
    let mesh = Mesh::from_valid(nodes, take_cells(&mut from, scopes), space_dimension);
    let mut mesh = Part::attach(mesh, ranks, ids, owners, boundary)?;
    if let Some(([space_dimension], nodes)) = moved {
        mesh = mesh.with_valid_nodes(nodes, space_dimension).with_global_summary()?;
    }
    let source = Some(from.text()).filter(|source| !source.is_empty());
    let (notes, model) = (Encode::take(&mut from), Encode::take(&mut from));
    let mut all: Vec<_> = (0..sets).map(|_| take_set(&mut from)).collect();
    Part::trim(&mesh, all.iter_mut());
    let all = all.into_iter().map(Arc::new).collect();
    mesh.sets = Arc::new(Sets { all, source, ignore_case: ignore_case == 1, notes, model });
    Ok(mesh)
}
