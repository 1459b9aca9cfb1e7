//! MINRES: the Lanczos process, with its tridiagonal matrix reduced by rotations as it grows.
//!
//! The method minimises the residual in the preconditioner's norm. A further recurrence carries the residual itself,
//! so that the tolerance means the same as for the other methods.

use bainite_error::Result;
use bainite_kernel::{Expr, when};

use super::scalars::StepStatus;
use super::{Recurrence, Workspace};
use crate::passes::VectorPass;
use crate::solver::vectors;

/// The tridiagonal matrix: the present diagonal entry, and the entries above and below it.
const ALPHA: u32 = 0;
const BETA: u32 = 1;
const NEXT_BETA: u32 = 2;
/// The last rotation.
const COSINE: u32 = 3;
const SINE: u32 = 4;
/// The present column after the rotations, from its diagonal upwards.
const GAMMA: u32 = 5;
const DELTA: u32 = 6;
const EPSILON: u32 = 7;
/// What the rotations so far leave in the next column.
const NEXT_DELTA: u32 = 8;
const NEXT_EPSILON: u32 = 9;
/// The length of this step, and the residual's norm after it.
const PHI: u32 = 10;
const REST: u32 = 11;
/// The longest column so far, which estimates the operator's norm.
const NORM: u32 = 12;

pub fn new(Workspace { x, r, state, .. }: &Workspace) -> Result<Recurrence> {
    // The last two Lanczos vectors are `previous` and `current / β`. Then z = M⁻¹ current, v = z / β and image = A v.
    // `older` and `old` are the last two directions.
    let [mut previous, mut current, mut z, v, mut image, mut older, mut old] = vectors(r)?;
    let square = |i| [current.load(i) * z.load(i)];
    let root = |square: Expr| {
        state.end_if(!square.is_finite(), StepStatus::NotFinite);
        state.end_if(square.lt(0.0), StepStatus::IndefinitePreconditioner);
        square.sqrt()
    };
    let begin = VectorPass::sum_then(r, "minres_begin", square, |[square]| {
        state.end_if(square.equals(0.0), StepStatus::IndefinitePreconditioner);
        let beta = root(square);
        [NEXT_BETA, REST].into_iter().for_each(|register| state.set(register, beta));
        [SINE, NEXT_DELTA, NEXT_EPSILON, NORM].into_iter().for_each(|register| state.set(register, 0.0));
        state.set(COSINE, -1.0);
    })?;
    let normalise = VectorPass::map(r, "minres_normalise", |i| v.values().store(i, z.load(i) / state.get(NEXT_BETA)))?;
    let remove_previous = |i| {
        let rest = image.load(i) - state.get(NEXT_BETA) * previous.load(i);
        image.values().store(i, rest);
        [v.load(i) * rest]
    };
    let project = VectorPass::sum_then(r, "minres_project", remove_previous, |[alpha]| {
        state.set(ALPHA, alpha);
        state.set(BETA, state.get(NEXT_BETA));
    })?;
    let orthogonalise = VectorPass::map(r, "minres_orthogonalise", |i| {
        let unit = current.load(i) / state.get(BETA);
        previous.values().store(i, unit);
        current.values().store(i, image.load(i) - state.get(ALPHA) * unit);
    })?;
    let rotate = VectorPass::sum_then(r, "minres_rotate", square, |[square]| {
        let [alpha, cosine, sine, above, rest] = [ALPHA, COSINE, SINE, NEXT_DELTA, REST].map(|k| state.get(k));
        let (beta, diagonal) = (root(square), sine * above - cosine * alpha);
        let (gamma, norm) = ((diagonal * diagonal + square).sqrt(), state.get(NORM).max(alpha.abs() + beta));
        // ‖A r‖ / ‖r‖, which vanishes only if r is a null vector.
        let image = (diagonal * diagonal + cosine * cosine * square).sqrt();
        state.end_if(image.le(100.0 * state.epsilon() * norm), StepStatus::Singular);
        let updates = [
            (EPSILON, state.get(NEXT_EPSILON)),
            (DELTA, cosine * above + sine * alpha),
            (GAMMA, gamma),
            (NEXT_EPSILON, sine * beta),
            (NEXT_DELTA, -cosine * beta),
            (NEXT_BETA, beta),
            (COSINE, diagonal / gamma),
            (SINE, beta / gamma),
            (PHI, diagonal / gamma * rest),
            (REST, beta / gamma * rest),
            (NORM, norm),
        ];
        updates.into_iter().for_each(|(register, value)| state.set(register, value));
    })?;
    let update = |i| {
        let [gamma, delta, epsilon, phi, sine] = [GAMMA, DELTA, EPSILON, PHI, SINE].map(|k| state.get(k));
        let direction = (v.load(i) - delta * old.load(i) - epsilon * older.load(i)) / gamma;
        older.values().store(i, old.load(i));
        old.values().store(i, direction);
        when(state.is_running(), || x.values().accumulate(i, phi * direction));
        let residual = sine * sine * r.load(i) - phi / gamma * current.load(i);
        r.values().store(i, residual);
        [residual * residual]
    };
    let update_solution = VectorPass::sum_then(r, "minres_update", update, |[rr]| state.finish_step(rr.sqrt()))?;
    let r = r.share();
    Ok(Recurrence::new(move |system, index| {
        if index == 0 {
            [&mut older, &mut old, &mut previous].into_iter().try_for_each(|vector| vector.fill(0.0))?;
            current.copy_from(&r)?;
            system.precondition(&current, &mut z)?;
            begin.run(&[])?;
        }
        normalise.run(&[])?;
        system.operator.apply(&v, &mut image)?;
        project.run(&[])?;
        orthogonalise.run(&[])?;
        system.precondition(&current, &mut z)?;
        rotate.run(&[])?;
        update_solution.run(&[])
    }))
}
