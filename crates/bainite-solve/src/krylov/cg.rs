//! Conjugate gradients.

use bainite_error::Result;
use bainite_kernel::{Expr, when};

use super::scalars::StepStatus;
use super::{Recurrence, Workspace};
use crate::passes::VectorPass;
use crate::solver::vectors;

const RZ: u32 = 0;
const ALPHA: u32 = 1;
const BETA: u32 = 2;
/// pᵀMp, where M⁻¹ is the preconditioner.
const LENGTH: u32 = 3;
/// The largest pᵀAp / pᵀMp so far. A direction far below it is a null vector.
const LARGEST_QUOTIENT: u32 = 4;

pub fn new(Workspace { x, r, state, .. }: &Workspace, is_preconditioned: bool) -> Result<Recurrence> {
    // z holds M⁻¹ r until the direction p is updated, and then A p.
    let [mut z, p] = vectors(r)?;
    let next_direction = |rz: Expr| {
        state.end_if(!rz.is_finite(), StepStatus::NotFinite);
        state.end_if(rz.le(0.0), StepStatus::IndefinitePreconditioner);
        let (is_first, beta) = (state.is_first_step(), rz / state.get(RZ));
        state.set(LENGTH, is_first.select(rz, rz + beta * beta * state.get(LENGTH)));
        state.set(BETA, beta);
        state.set(RZ, rz);
    };
    let dot_rz = || VectorPass::sum_then(r, "cg_dot_rz", |i| [r.load(i) * z.load(i)], |[rz]| next_direction(rz));
    let update_direction = VectorPass::map(r, "cg_direction", |i| {
        let z = if is_preconditioned { z.load(i) } else { r.load(i) };
        p.values().store(i, state.is_first_step().select(z, z + state.get(BETA) * p.load(i)));
    })?;
    let step_length = |[curvature]: [Expr; 1]| {
        // The first residual has length one.
        let unit = state.is_first_step() & !is_preconditioned;
        let (rz, length) = (unit.select(1.0, state.get(RZ)), unit.select(1.0, state.get(LENGTH)));
        let quotient = curvature / length;
        let largest_quotient = state.is_first_step().select(quotient.abs(), state.get(LARGEST_QUOTIENT).max(quotient));
        state.end_if(!curvature.is_finite(), StepStatus::NotFinite);
        state.end_if(quotient.lt(-1000.0 * state.epsilon() * largest_quotient), StepStatus::Indefinite);
        state.end_if(quotient.le(0.25 * state.epsilon() * largest_quotient), StepStatus::Singular);
        state.set(RZ, rz);
        state.set(LENGTH, length);
        state.set(LARGEST_QUOTIENT, largest_quotient);
        state.set(ALPHA, rz / curvature);
    };
    let dot_pap = VectorPass::sum_then(r, "cg_dot_pap", |i| [p.load(i) * z.load(i)], step_length)?;
    let update = |i| {
        let alpha = state.get(ALPHA);
        when(state.is_running(), || x.values().accumulate(i, alpha * p.load(i)));
        let residual = r.load(i) - alpha * z.load(i);
        r.values().store(i, residual);
        [residual * residual]
    };
    let update_solution = VectorPass::sum_then(r, "cg_update", update, |[rr]| {
        state.finish_step(rr.sqrt());
        if !is_preconditioned {
            next_direction(rr);
        }
    })?;
    let dot_rz = is_preconditioned.then(dot_rz).transpose()?;
    let r = r.share();
    Ok(Recurrence::new(move |system, _| {
        if let Some(dot_rz) = &dot_rz {
            system.precondition(&r, &mut z)?;
            dot_rz.run(&[])?;
        }
        update_direction.run(&[])?;
        system.operator.apply(&p, &mut z)?;
        dot_pap.run(&[])?;
        update_solution.run(&[])
    }))
}
