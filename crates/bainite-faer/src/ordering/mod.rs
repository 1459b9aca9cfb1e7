//! An order of elimination that causes little fill: nested dissection, with minimum degree in the smallest parts.

mod graph;
mod separator;

use bainite_error::Result;
use faer::dyn_stack::MemStack;
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::amd;

pub(crate) use graph::Graph;
use separator::{Bisection, SEPARATOR};

use crate::memory::{out_of_memory, workspace};

/// A part of at most this many vertices is ordered by minimum degree.
const LEAF: usize = 60;

/// Smaller parts do not repay another thread.
const PARALLEL: usize = 1000;

/// The vertices in the order of their elimination.
pub(crate) fn order(graph: &Graph) -> Result<Vec<u32>> {
    // A vertex that is joined to most others, as a global unknown is, would hide every separator.
    let most = 10 * graph.len().isqrt().max(graph.degree_sum() / graph.len().max(1));
    let (dense, sparse): (Vec<u32>, _) =
        (0..graph.len() as u32).partition(|&vertex| graph.neighbours(vertex as usize).len() > most);
    if dense.is_empty() { dissect(graph) } else { Ok([order_part(graph, &sparse)?, dense].concat()) }
}

fn order_part(graph: &Graph, vertices: &[u32]) -> Result<Vec<u32>> {
    Ok(dissect(&graph.part(vertices))?.into_iter().map(|k| vertices[k as usize]).collect())
}

/// One side, the other, and then the separator between them.
fn dissect(graph: &Graph) -> Result<Vec<u32>> {
    if graph.len() <= LEAF || graph.degree_sum() == 0 {
        return minimum_degree(graph);
    }
    let Bisection { sides, weights } = Bisection::new(graph);
    // A graph without a useful separator is nearly dense, and cutting a few vertices off at a time would never end.
    if 20 * weights[0].min(weights[1]) < weights.iter().sum() {
        return minimum_degree(graph);
    }
    let members =
        |side: u8| (0..graph.len() as u32).filter(|&vertex| sides[vertex as usize] == side).collect::<Vec<_>>();
    let side = |side: u8| order_part(graph, &members(side));
    let (first, second) = if graph.len() < PARALLEL { (side(0), side(1)) } else { rayon::join(|| side(0), || side(1)) };
    Ok([first?, second?, members(SEPARATOR)].concat())
}

fn minimum_degree(graph: &Graph) -> Result<Vec<u32>> {
    let (size, mut starts, mut rows) = (graph.len(), vec![0], Vec::new());
    for vertex in 0..size {
        rows.extend(graph.neighbours(vertex).iter().map(|&other| other as usize));
        starts.push(rows.len());
    }
    let pattern = SymbolicSparseColMatRef::new_unsorted_checked(size, size, &starts, None, &rows);
    let (mut order, mut memory) =
        (vec![0; size], workspace(amd::order_maybe_unsorted_scratch::<usize>(size, rows.len()))?);
    amd::order_maybe_unsorted(&mut order, &mut vec![0; size], pattern, Default::default(), MemStack::new(&mut memory))
        .map_err(|_| out_of_memory())?;
    Ok(order.into_iter().map(|vertex| vertex as u32).collect())
}
