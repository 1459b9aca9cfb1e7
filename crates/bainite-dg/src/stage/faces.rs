//! The fluxes through faces, computed by each side.

use bainite_error::error;
use bainite_kernel::{Bool, Expr, Int, Var, Vec3, fail, for_range, when};

use super::thread::StageThread;
use crate::cells::Cell;
use crate::links::{BOUNDARY, SIDE_BITS};
use crate::problem::BoundaryCondition;
use crate::state::State;

/// One side of a face, and what lies behind it.
pub(super) struct FaceSide {
    pub cell: Cell,
    pub face: Int,
    pub link: Int,
    pub is_boundary: Bool,
    /// The cell behind and its face with its orientation. On the boundary they are this side's own.
    pub other: (Cell, Int),
    pub normal: Vec3,
    pub scale: Expr,
}

impl StageThread<'_> {
    pub fn side(&self, cell: Cell, face: Int, link: Int) -> FaceSide {
        let problem = self.problem;
        let (normal, scale) = problem.cells.face(cell, face);
        let is_boundary = (link & BOUNDARY).equals(BOUNDARY) & !problem.boundaries.is_empty();
        let other = problem.cells.at_place(is_boundary.select_int(cell.place(), link >> SIDE_BITS));
        let other = (other, is_boundary.select_int(problem.side(face), link & BOUNDARY));
        FaceSide { cell, face, link, is_boundary, other, normal, scale }
    }

    fn outside(&self, boundary: &BoundaryCondition, inner: &State, normal: Vec3) -> Vec<Expr> {
        let BoundaryCondition { set, kind, outside } = boundary;
        let values = outside(&*self.problem.law, inner, normal).unwrap_or_else(|| {
            fail(error!(Unsupported, "this law has no {kind} boundary. Give {set:?} a state with `boundary`."));
            inner.values.clone()
        });
        self.problem.complete(&format!("the state outside {set:?}"), values)
    }

    /// The numerical flux at a point of a face, from the values on both sides. A boundary replaces the outer ones.
    pub fn face_flux(&self, side: &FaceSide, point: Int, inner: Vec<Expr>, mut outer: Vec<Expr>) -> Vec<Expr> {
        let problem = self.problem;
        let position = problem.face_position(side.cell, side.face, point);
        let inner = problem.state(inner, side.cell, position, &self.uniforms);
        for (k, boundary) in problem.boundaries.iter().enumerate() {
            let applies = side.link.equals((k as u32) << SIDE_BITS | BOUNDARY);
            // A linear law's wall or absorbing state is cheap, so compute and select it: a branch would delay loads.
            outer = if problem.is_linear && boundary.kind != "given" {
                let outside = self.outside(boundary, &inner, side.normal);
                outside.into_iter().zip(outer).map(|(outside, other)| applies.select(outside, other)).collect()
            } else {
                let values: Vec<Var<Expr>> = outer.into_iter().map(Var::new).collect();
                when(applies, || {
                    values.iter().zip(self.outside(boundary, &inner, side.normal)).for_each(|(var, x)| var.set(x));
                });
                values.into_iter().map(Var::get).collect()
            };
        }
        let outer = problem.state(outer, side.other.0, position, &self.uniforms);
        problem.complete("the numerical flux", problem.law.numerical_flux(&inner, &outer, side.normal))
    }

    pub fn add_faces(&self, start: Int) {
        let (problem, rounds) = (self.problem, self.sizes.face);
        let (last_point, last_face) = (problem.reference.flux_face_len as u32 - 1, problem.reference.dimension as u32);
        let (count, width) = (rounds.count as u32, rounds.width as u32);
        // Each link is fetched a round early, which shortens the chain of loads that leads to the neighbour's values.
        let next_link = Var::<Int>::new(problem.cells.link(self.cell, 0.into()));
        for_range(0, (last_face + 1) * count, |round| {
            let (face, link) = (round / count, next_link.get());
            next_link.set(problem.cells.link(self.cell, ((round + 1) / count).min(last_face)));
            let (side, start) = (self.side(self.cell, face, link), start + round * (width * self.height()));
            self.share(start, rounds.width, |item| {
                let point = (round % count * width + item).min(last_point);
                let [inner, outer] = [(self.cell, problem.side(face)), side.other]
                    .map(|(cell, side)| problem.face_values(self.state, cell, side, point));
                vec![self.face_flux(&side, point, inner, outer).into_iter().map(|flux| -side.scale * flux).collect()]
            });
            self.multiply(start, rounds.width);
        });
    }
}
