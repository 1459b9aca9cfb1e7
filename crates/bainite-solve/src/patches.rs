//! Small groups of nodes that a smoother solves for together.
//!
//! A sliver cell ties its nodes far more stiffly than the cells around it do. Dividing by each node's block then hardly
//! moves them together, no coarse level sees that error, and each sliver costs the solver tens of iterations.

use std::collections::BTreeMap;

use bainite_backend::{Ints, NONE, Reals, reduce_teams, uniform_real, uniform_size};
use bainite_error::Result;
use bainite_kernel::{Bool, Expr, Int, Memory, Var, barrier, for_range, for_step, group, thread, when};
use bainite_sparse::{Layout, Matrix};

use crate::jacobi::{inverse_pivot, unit_scales};

/// The most nodes of a patch: a quadratic tetrahedron has ten.
const NODES: u32 = 12;
const LARGEST_BLOCK: usize = 3;
/// A node is *tight* if its strongest connection exceeds the first of these bars that leaves at most one node in so many
/// tight. A node that is rigidly tied to one other has 1, and one among well-shaped tetrahedra about 0.3.
const TIGHT: [(f64, usize); 4] = [(0.58, 50), (0.66, 16), (0.75, 8), (0.85, 6)];
/// A tight node brings up to [`OFFERS`] neighbours, whose connections are at least this share of its strongest.
const SHARE: f64 = 1.0 / 3.0;
const OFFERS: u32 = 16;
/// A longer row is that of a hub, such as a global unknown.
const LONGEST_ROW: u32 = 500;
const GROUP: u32 = 128;

pub(crate) struct Patches {
    block: u32,
    /// The nodes of each patch, padded with `NONE`, and where each node is listed there, or `NONE`.
    members: Ints,
    places: Ints,
    /// The inverse of each patch's block, by rows.
    inverses: Reals,
}

/// Runs `body` with every `step`th neighbour of a node and the square of their connection's strength: the mean squared length
/// of the rows of their block, in the matrix that is scaled to a unit diagonal.
fn for_connections(matrix: &Matrix, scales: &Reals, [node, first, step]: [Int; 3], body: impl FnOnce(Int, Expr)) {
    let (pattern, block) = (matrix.pattern(), matrix.pattern().blocks()[0] as u32);
    let row = pattern.row(node);
    let scales_of = |node: Int| Vec::from_iter((0..block).map(|a| scales.load(node * block + a)));
    let own = scales_of(node);
    for_step(first, row.len.le(LONGEST_ROW).select_int(row.len, 0), step, |k| {
        let other = pattern.adjacency().targets.load(row.start + k);
        let theirs = scales_of(other);
        let scaled = |a: u32, b: u32| matrix.values().load(row.entry(k, a, b)) * own[a as usize] * theirs[b as usize];
        let squares: Expr = (0..block * block).map(|e| scaled(e / block, e % block).powi(2)).sum();
        body(other, other.equals(node).select(0.0, squares / f64::from(block)));
    });
}

/// Joins nodes along their connections, the strongest first, as long as a patch has room.
fn join(mut connections: Vec<(f64, [u32; 2])>) -> Vec<Vec<u32>> {
    connections.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut patches, mut patch_of) = (Vec::<Vec<u32>>::new(), BTreeMap::new());
    for (_, nodes) in connections {
        let [a, b] = nodes.map(|node| {
            *patch_of.entry(node).or_insert_with(|| {
                patches.push(vec![node]);
                patches.len() - 1
            })
        });
        if a != b && patches[a].len() + patches[b].len() <= NODES as usize {
            let moved = std::mem::take(&mut patches[b]);
            patch_of.extend(moved.iter().map(|&node| (node, a)));
            patches[a].extend(moved);
        }
    }
    patches.retain(|patch| patch.len() > 1);
    patches
}

impl Patches {
    /// The patches among the nodes that this rank owns, if there are any. They still need an [`update`](Patches::update).
    pub fn find(matrix: &Matrix) -> Result<Option<Patches>> {
        let (matrix, device, [block, width]) = (&matrix.owned_block(), matrix.device(), matrix.pattern().blocks());
        if block != width || block > LARGEST_BLOCK || matrix.layout() != Layout::Csr {
            return Ok(None);
        }
        let (nodes, scales) = (matrix.pattern().nodes()[0], unit_scales(matrix)?);
        let (strongest, lanes): (Reals, u32) =
            (device.allocate(nodes)?, if block == 1 || device.info().runs_on_host { 1 } else { 8 });
        let measure = device.job("tightness", GROUP, nodes.div_ceil((GROUP / lanes) as usize), || {
            let (node, lane, own) =
                (group() * (GROUP / lanes) + thread() / lanes, thread() % lanes, Var::<Expr>::new(0.0));
            let exists = node.lt(uniform_size(nodes));
            when(exists, || {
                for_connections(matrix, &scales, [node, lane, lanes.into()], |_, square| own.set(own.get().max(square)))
            });
            let square = reduce_teams(Memory::shared(GROUP as usize), lanes, own.get(), Expr::max);
            when(exists & lane.equals(0), || strongest.store(node, square));
        })?;
        measure.run(&[])?;
        let above = |(bar, rarity): (f64, usize)| {
            let tight = device.filter(nodes, |node| strongest.load(node).gt(uniform_real(bar * bar)));
            tight.map(|tight| (tight.len() * rarity <= nodes).then_some(tight)).transpose()
        };
        let Some(tight) = TIGHT.into_iter().find_map(above).transpose()?.filter(|tight| !tight.is_empty()) else {
            return Ok(None);
        };
        let len = tight.len() * OFFERS as usize;
        let (others, squares): (Ints, Reals) = (device.filled(len, NONE)?, device.filled(len, 0.0)?);
        device.for_each("tight_neighbours", tight.len(), |k| {
            let (node, count) = (tight.load(k), Var::<Int>::new(0));
            for_connections(matrix, &scales, [node, 0.into(), 1.into()], |other, square| {
                when(square.gt(SHARE * SHARE * strongest.load(node)) & count.get().lt(OFFERS), || {
                    others.store(k * OFFERS + count.get(), other);
                    squares.store(k * OFFERS + count.get(), square);
                    count.increase(1);
                });
            });
        })?;
        let own = tight.to_host()?.into_iter().flat_map(|node| [node; OFFERS as usize]);
        let pairs = own.zip(others.to_host()?).map(<[u32; 2]>::from);
        let patches =
            join(squares.to_host()?.into_iter().zip(pairs).filter(|(_, [_, other])| *other != NONE).collect());
        let padded =
            |patch: &Vec<u32>| Vec::from_iter((0..NODES as usize).map(|k| patch.get(k).map_or(NONE, |&node| node)));
        let members: Ints = device.upload(&Vec::from_iter(patches.iter().flat_map(padded)))?;
        let places: Ints = device.filled(nodes, NONE)?;
        device.for_each("place_in_patch", members.len(), |k| {
            let node = members.load(k);
            when(node.differs(NONE), || places.store(node, k));
        })?;
        let inverses = device.allocate(patches.len() * (NODES as usize * block).pow(2))?;
        Ok(Some(Patches { block: block as u32, members, places, inverses }))
    }

    /// The unknown in a row of a patch's block, and whether there is one.
    fn unknown(&self, patch: Int, row: Int) -> (Int, Bool) {
        let node = self.members.load(patch * NODES + row / self.block);
        (node * self.block + row % self.block, node.differs(NONE))
    }

    /// Inverts each patch's block by Gauss–Jordan elimination, with a group for each patch and a thread for each column.
    pub fn update(&self, matrix: &Matrix) -> Result<()> {
        let (device, size) = (matrix.device(), NODES * self.block);
        let invert = device.job("invert_patches", size, self.members.len() / NODES as usize, || {
            let (entries, diagonal) =
                (Memory::<Expr>::shared((size * size) as usize), Memory::<Expr>::shared(size as usize));
            let (column, at) = (thread(), |row: Int, column: Int| row * size + column);
            let (j, has_column) = self.unknown(group(), column);
            for_range(0, size, |row| {
                let ((i, has_row), entry) = (self.unknown(group(), row), Var::<Expr>::new(0.0));
                when(has_row & has_column, || entry.set(matrix.entry(i, j)));
                entries.store(at(row, column), entry.get());
            });
            diagonal.store(column, entries.load(at(column, column)));
            for_range(0, size, |k| {
                barrier();
                let scale = inverse_pivot(entries.load(at(k, k)), diagonal.load(k), device.precision());
                let eliminate = || {
                    let above = column.equals(k).select(1.0, entries.load(at(k, column))) * scale;
                    for_range(0, size, |row| {
                        let kept = column.equals(k).select(0.0, entries.load(at(row, column)));
                        entries.store(
                            at(row, column),
                            row.equals(k).select(above, kept - entries.load(at(row, k)) * above),
                        );
                    });
                };
                when(column.differs(k), eliminate);
                barrier();
                when(column.equals(k), eliminate);
            });
            for_range(0, size, |row| {
                self.inverses.store(group() * (size * size) + at(row, column), entries.load(at(row, column)))
            });
        })?;
        invert.run(&[])
    }

    /// Element `i` of the inverse's product with the vector that `element` gives, or outside the patches `otherwise`.
    pub fn times_or(&self, i: Int, element: &dyn Fn(Int) -> Expr, otherwise: Expr) -> Expr {
        let (place, sum, size) = (self.places.load(i / self.block), Var::<Expr>::new(otherwise), NODES * self.block);
        when(place.differs(NONE), || {
            sum.set(0.0);
            for_range(0, size, |column| {
                let (j, exists) = self.unknown(place / NODES, column);
                when(exists, || {
                    sum.increase(self.inverses.load((place * self.block + i % self.block) * size + column) * element(j))
                });
            });
        });
        sum.get()
    }
}
