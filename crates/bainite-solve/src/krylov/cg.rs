//! Conjugate gradients.

use bainite_error::Result;
use bainite_kernel::{Expr, when};
use bainite_sparse::Vector;
use bainite_sparse::internal::*;

use super::state::Status;
use super::{Method, System, Workspace};
use crate::machine::Step;
use crate::solver::vectors;

const RZ: u32 = 0;
const ALPHA: u32 = 1;
const BETA: u32 = 2;
/// The square of the direction's length, in the norm of the matrix that the preconditioner inverts.
const LENGTH: u32 = 3;
/// The largest Rayleigh quotient of a direction so far.
const STIFFEST: u32 = 4;
pub const REGISTERS: usize = 5;

struct Cg {
    r: Vector,
    /// The preconditioned residual, and the image of the direction: their lives do not overlap.
    z: Vector,
    p: Vector,
    weigh: Option<Step>,
    turn: Step,
    curve: Step,
    advance: Step,
}

pub fn new(Workspace { x, r, state, .. }: &Workspace, is_preconditioned: bool) -> Result<Box<dyn Method>> {
    let [z, p] = vectors(r)?;
    let next_direction = |rz: Expr| {
        state.end_if(!rz.is_finite(), Status::NotFinite);
        state.end_if(rz.le(0.0), Status::IndefinitePreconditioner);
        let (is_first, beta) = (state.is_first_step(), rz / state.get(RZ));
        state.set(LENGTH, is_first.select(rz, rz + beta * beta * state.get(LENGTH)));
        state.set(BETA, beta);
        state.set(RZ, rz);
    };
    let weigh = || Step::sum_then(r, "cg_weigh", |i| [r.load(i) * z.load(i)], |[rz]| next_direction(rz));
    let turn = Step::map(r, "cg_turn", |i| {
        let z = if is_preconditioned { z.load(i) } else { r.load(i) };
        p.values().store(i, state.is_first_step().select(z, z + state.get(BETA) * p.load(i)));
    })?;
    let step_length = |[curvature]: [Expr; 1]| {
        // The first residual has length one.
        let unit = state.is_first_step() & !is_preconditioned;
        let (rz, length) = (unit.select(1.0, state.get(RZ)), unit.select(1.0, state.get(LENGTH)));
        let quotient = curvature / length;
        let stiffest = state.is_first_step().select(quotient.abs(), state.get(STIFFEST).max(quotient));
        state.end_if(!curvature.is_finite(), Status::NotFinite);
        state.end_if(quotient.lt(-1000.0 * state.epsilon() * stiffest), Status::Indefinite);
        state.end_if(quotient.le(0.25 * state.epsilon() * stiffest), Status::Singular);
        for (register, value) in [(RZ, rz), (LENGTH, length), (STIFFEST, stiffest), (ALPHA, rz / curvature)] {
            state.set(register, value);
        }
    };
    let curve = Step::sum_then(r, "cg_curve", |i| [p.load(i) * z.load(i)], step_length)?;
    let update = |i| {
        let alpha = state.get(ALPHA);
        when(state.is_running(), || x.values().accumulate(i, alpha * p.load(i)));
        let residual = r.load(i) - alpha * z.load(i);
        r.values().store(i, residual);
        [residual * residual]
    };
    let advance = Step::sum_then(r, "cg_advance", update, |[rr]| {
        state.finish_step(rr.sqrt());
        if !is_preconditioned {
            next_direction(rr);
        }
    })?;
    let weigh = is_preconditioned.then(weigh).transpose()?;
    Ok(Box::new(Cg { r: r.share(), z, p, weigh, turn, curve, advance }))
}

impl Method for Cg {
    fn step(&mut self, system: &mut System, _: usize) -> Result<()> {
        if let Some(weigh) = &self.weigh {
            system.precondition(&self.r, &mut self.z)?;
            weigh.run(&[])?;
        }
        self.turn.run(&[])?;
        system.operator.apply(&self.p, &mut self.z)?;
        self.curve.run(&[])?;
        self.advance.run(&[])
    }
}
