//! BiCGStab, preconditioned from the right. A breakdown leads to a fresh start.

use bainite_error::Result;
use bainite_kernel::{Expr, when};
use bainite_sparse::Vector;

use super::scalars::StepStatus;
use super::{Recurrence, Workspace};
use crate::passes::VectorPass;
use crate::solver::vectors;

const RHO: u32 = 0;
const ALPHA: u32 = 1;
const BETA: u32 = 2;
const OMEGA: u32 = 3;

pub fn new(Workspace { x, r, weights, state }: &Workspace) -> Result<Recurrence> {
    // With the direction p: z = M⁻¹ p and v = A z in the first half of a step, z = M⁻¹ r and t = A z in the second.
    let [mut shadow, p, mut v, mut z, mut t] = vectors(r)?;
    let product = |i, a: Expr, b: Expr| (weights.load(i) * a) * (weights.load(i) * b);
    let update_direction = VectorPass::map(r, "bicgstab_direction", |i| {
        let kept = state.get(BETA) * (p.load(i) - state.get(OMEGA) * v.load(i));
        p.values().store(i, r.load(i) + state.is_first_step().select(0.0, kept));
    })?;
    let overlaps = |i| [&v, r].map(|other| product(i, shadow.load(i), other.load(i)));
    let project = VectorPass::sum_then(r, "bicgstab_project", overlaps, |[overlap, rho]| {
        state.end_if(!overlap.is_finite(), StepStatus::NotFinite);
        state.end_if(!(rho / overlap).is_finite(), StepStatus::Restart);
        state.set(ALPHA, rho / overlap);
        state.set(RHO, rho);
    })?;
    let move_along = |i, length: Expr, image: &Vector| {
        when(state.is_running(), || x.values().accumulate(i, length * z.load(i)));
        let residual = r.load(i) - length * image.load(i);
        r.values().store(i, residual);
        residual
    };
    let half_step = VectorPass::map(r, "bicgstab_half_step", |i| _ = move_along(i, state.get(ALPHA), &v))?;
    let products = |i| [[&t, r], [&t, &t], [r, r]].map(|[a, b]| product(i, a.load(i), b.load(i)));
    let stabilise = VectorPass::sum_then(r, "bicgstab_stabilise", products, |[tr, tt, rr]| {
        // A step that is too short to matter would make the next one break down, as it does with strong advection.
        let shortest = 0.3 * (rr / tt).sqrt();
        let omega = tr.lt(0.0).select((tr / tt).min(-shortest), (tr / tt).max(shortest));
        state.set(OMEGA, tt.gt(0.0).select(omega, 0.0));
    })?;
    let update = |i| {
        let residual = move_along(i, state.get(OMEGA), &t);
        [residual, shadow.load(i)].map(|other| product(i, other, residual))
    };
    let update_solution = VectorPass::sum_then(r, "bicgstab_update", update, |[rr, rho]| {
        let beta = rho / state.get(RHO) * (state.get(ALPHA) / state.get(OMEGA));
        state.finish_step(rr.sqrt());
        state.end_if(!beta.is_finite() | rho.abs().le(state.epsilon().powi(2) * rr.sqrt()), StepStatus::Restart);
        state.set(BETA, beta);
    })?;
    let r = r.share();
    Ok(Recurrence::new(move |system, index| {
        if index == 0 {
            shadow.copy_from(&r)?;
        }
        update_direction.run(&[])?;
        system.precondition(&p, &mut z)?;
        system.operator.apply(&z, &mut v)?;
        project.run(&[])?;
        half_step.run(&[])?;
        system.precondition(&r, &mut z)?;
        system.operator.apply(&z, &mut t)?;
        stabilise.run(&[])?;
        update_solution.run(&[])
    }))
}
