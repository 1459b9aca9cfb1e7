//! The fluxes through faces, computed once for the two sides of a face inside a block.
//!
//! A round takes the same few points of all faces. Each cell puts its values there into shared memory. Then the threads
//! work through the block's *tasks*, and replace those values by fluxes. Each side belongs to one task.

use bainite_backend::{Ints, NONE};
use bainite_error::Result;
use bainite_kernel::{Expr, Int, Var, barrier, for_range, for_step, when, when_else};

use super::thread::StageThread;
use crate::links::{BOUNDARY, SIDE_BITS};
use crate::problem::DgProblem;
use crate::reference::ORIENTATIONS;

/// A task's low bits are its side's face, then comes this flag for a task that serves both sides, and then the lane.
const IS_PAIR: u32 = 4;
const LANE_SHIFT: u32 = 3;

/// The tasks of each block, laid out as its links are: the pairs, then the single sides, then none.
pub(super) fn tasks(problem: &DgProblem) -> Result<Ints> {
    let (lanes, faces, orientations) =
        (problem.cells.lanes, problem.reference.dimension as u32 + 1, ORIENTATIONS.len() as u32);
    let (links, mut tasks) = (problem.cells.links.to_host()?, Vec::new());
    for (block, links) in (0..).zip(links.chunks((faces * lanes) as usize)) {
        // The side behind, if it is in the block and has its points in the same order.
        let behind = |side: u32| {
            let (place, other_side) = (links[side as usize] >> SIDE_BITS, links[side as usize] & BOUNDARY);
            let is_near = other_side != BOUNDARY && other_side % orientations == 0 && place / lanes == block;
            is_near.then(|| other_side / orientations * lanes + place % lanes)
        };
        // The padding has links, but none leads to it.
        let partner = |side: u32| behind(side).filter(|&other| behind(other) == Some(side));
        let (sides, task) = (0..faces * lanes, |side: u32| ((side % lanes) << LANE_SHIFT) | (side / lanes));
        let pairs = sides.clone().filter(|&side| partner(side).is_some_and(|other| other > side));
        let end = tasks.len() + links.len();
        tasks.extend(pairs.map(|side| task(side) | IS_PAIR));
        tasks.extend(sides.filter(|&side| partner(side).is_none()).map(task));
        tasks.resize(end, NONE);
    }
    problem.device.upload(&tasks)
}

impl StageThread<'_> {
    /// Does a task at one point, which has the column `offset` among those of its face.
    fn do_task(&self, task: Int, point: Int, offset: Int) {
        let (problem, width) = (self.problem, self.sizes.face.width as u32);
        let (cell, face) = (problem.cells.in_block(self.cell.block, task >> LANE_SHIFT), task % IS_PAIR);
        let (side, is_pair) = (self.side(cell, face, problem.cells.link(cell, face)), (task & IS_PAIR).differs(0));
        let (other, other_face) = (side.other.0, side.other.1 / ORIENTATIONS.len() as u32);
        let addresses = |lane: Int, face: Int| {
            (0..problem.names.len()).map(move |k| self.flux_address(lane, face * width + offset, k))
        };
        let shared = |lane, face| addresses(lane, face).map(|address| self.shared_fluxes.load(address)).collect();
        let outer: Vec<Var<Expr>> = problem.names.iter().map(|_| Var::new(0.0)).collect();
        let set_outer = |values: Vec<Expr>| outer.iter().zip(values).for_each(|(var, value)| var.set(value));
        when_else(
            is_pair,
            || set_outer(shared(other.lane, other_face)),
            || when(!side.is_boundary, || set_outer(problem.face_values(self.state, other, side.other.1, point))),
        );
        let flux = self.face_flux(&side, point, shared(cell.lane, face), outer.iter().map(|var| var.get()).collect());
        let store = |lane: Int, face: Int, scale: Expr| {
            addresses(lane, face)
                .zip(&flux)
                .for_each(|(address, &flux)| self.shared_fluxes.store(address, scale * flux));
        };
        store(cell.lane, face, -side.scale);
        when(is_pair, || store(other.lane, other_face, problem.cells.face(other, other_face).1));
    }

    pub fn add_paired_faces(&self, start: Int, tasks: &Ints) {
        let (problem, rounds, faces) = (self.problem, self.sizes.face, self.problem.reference.dimension + 1);
        let (width, columns) = (rounds.width as u32, faces * rounds.width);
        for_range(0, rounds.count as u32, |round| {
            let start = start + round * (columns as u32 * self.height());
            let point = |item: Int| (round * width + item % width).min(problem.reference.flux_face_len as u32 - 1);
            self.share(start, columns, |item| {
                vec![problem.face_values(self.state, self.cell, problem.side(item / width), point(item))]
            });
            for_step(self.team, columns as u32, self.plan.teams as u32, |item| {
                let task = tasks.load(self.cell.at(faces, item / width));
                when(task.differs(NONE), || self.do_task(task, point(item), item % width));
            });
            barrier();
            self.multiply(start, columns);
        });
    }
}
