//! One cycle of GMRES, preconditioned from the right, with modified Gram–Schmidt.

use bainite_backend::{Slot, Uniform, uniform};
use bainite_error::{Result, ensure};
use bainite_kernel::{Expr, Int, Var, for_range, when};
use bainite_sparse::Vector;

use super::scalars::{Scalars, StepStatus};
use super::{Recurrence, System, Workspace};
use crate::passes::VectorPass;

/// Where the small least-squares problem lies in the state, for a cycle of a given length.
#[derive(Clone, Copy)]
struct Hessenberg(u32);

impl Hessenberg {
    const COSINES: u32 = 0;
    const SINES: u32 = 1;
    const RHS: u32 = 2;
    /// The latest overlap with a basis vector, or the new vector's length.
    const LATEST: u32 = 3;
    const SOLUTION: u32 = 4;

    fn at(self, list: impl Into<Int>, row: impl Into<Int>) -> Int {
        list.into() * uniform(self.0 + 1) + row.into()
    }

    fn entry(self, row: Int, column: Int) -> Int {
        self.at(column + 5, row)
    }

    /// Rotates the new column into the triangle.
    fn add_column(self, state: &Scalars, column: Int, below: Expr) {
        let (carried, size) = (Var::<Expr>::new(state.get(self.entry(0.into(), column))), Var::<Expr>::new(below));
        for_range(0, column, |row| {
            let [cosine, sine] = [Hessenberg::COSINES, Hessenberg::SINES].map(|list| state.get(self.at(list, row)));
            let (upper, lower) = (carried.get(), state.get(self.entry(row + 1, column)));
            state.set(self.entry(row, column), cosine * upper + sine * lower);
            carried.set(cosine * lower - sine * upper);
            size.increase(upper.abs());
        });
        let diagonal = (carried.get().powi(2) + below * below).sqrt();
        state.end_if(!diagonal.is_finite(), StepStatus::NotFinite);
        state.end_if(diagonal.le(state.epsilon() * size.get()), StepStatus::Restart);
        when(state.is_running(), || {
            let (cosine, sine) = (carried.get() / diagonal, below / diagonal);
            let weight = column.equals(0).select(1.0, state.get(self.at(Hessenberg::RHS, column)));
            state.set(self.entry(column, column), diagonal);
            state.set(self.at(Hessenberg::COSINES, column), cosine);
            state.set(self.at(Hessenberg::SINES, column), sine);
            state.set(self.at(Hessenberg::RHS, column), cosine * weight);
            state.set(self.at(Hessenberg::RHS, column + 1), -sine * weight);
            state.finish_step((sine * weight).abs());
        });
    }

    /// Eliminates one unknown of the triangle from the rows above it. The last one comes first.
    fn substitute(self, state: &Scalars, column: Int) {
        let list = (column + 1).equals(state.steps()).select_int(Hessenberg::RHS, Hessenberg::SOLUTION);
        let value = state.get(self.at(list, column)) / state.get(self.entry(column, column));
        state.set(self.at(Hessenberg::SOLUTION, column), value);
        for_range(0, column, |row| {
            let rest = state.get(self.at(list, row)) - value * state.get(self.entry(row, column));
            state.set(self.at(Hessenberg::SOLUTION, row), rest);
        });
    }
}

/// The scalars that a cycle keeps on the device.
pub fn registers(length: usize) -> Result<usize> {
    ensure!((1..=1000).contains(&length), Invalid, "GMRES restarts after 1 to 1000 steps, not {length}");
    Ok((length + 5) * (length + 1))
}

pub fn new(Workspace { x, r, weights, state }: &Workspace, length: usize) -> Result<Recurrence> {
    let mut basis =
        [Ok(r.share())].into_iter().chain((0..length).map(|_| r.zeros_like())).collect::<Result<Vec<_>>>()?;
    let (hessenberg, mut z, slots) = (Hessenberg(length as u32), r.zeros_like()?, <[Slot<Expr>; 3]>::default());
    // The basis vector to remove, the one to project on, and the new one.
    let ([last, next, new], [row, column]) = (slots, [0; 2].map(Uniform::<Int>::new));
    let latest = || hessenberg.at(Hessenberg::LATEST, 0);
    let remove_last = |i| {
        let rest = new.load(i) - row.get().equals(0).select(0.0, state.get(latest())) * last.load(i);
        new.store(i, rest);
        rest
    };
    let overlap = |i| [(weights.load(i) * remove_last(i)) * (weights.load(i) * next.load(i))];
    let project = VectorPass::sum_then(r, "gmres_project", overlap, |[overlap]| {
        state.set(latest(), overlap);
        when(state.is_running(), || state.set(hessenberg.entry(row.get(), column.get()), overlap));
    })?;
    let square = |i| [(weights.load(i) * remove_last(i)).powi(2)];
    let close = VectorPass::sum_then(r, "gmres_close", square, |[square]| {
        state.set(latest(), square.sqrt());
        when(state.is_running(), || hessenberg.add_column(state, column.get(), square.sqrt()));
        state.end_if(state.steps().equals(uniform(hessenberg.0)), StepStatus::Restart);
    })?;
    let normalise = VectorPass::map(r, "gmres_normalise", |i| new.store(i, new.load(i) / state.get(latest())))?;
    let substitute = VectorPass::scalars(r, "gmres_substitute", || hessenberg.substitute(state, column.get()))?;
    let gather = VectorPass::map(r, "gmres_gather", |i| {
        z.values().accumulate(i, state.get(hessenberg.at(Hessenberg::SOLUTION, column.get())) * next.load(i));
    })?;
    let (mut x, mut sum, found) = (x.share(), z.share(), Vec::from_iter(basis.iter().map(Vector::share)));
    let finish = move |system: &mut System, steps: usize| {
        sum.fill(0.0)?;
        for (index, vector) in found[..steps].iter().enumerate().rev() {
            let bindings = [column.bind(index as u32), next.bind(vector.values())];
            substitute.run(&bindings)?;
            gather.run(&bindings)?;
        }
        system.precondition(&sum, &mut x)
    };
    let step = move |system: &mut System, index: usize| {
        let Some((known, [new, ..])) = basis.split_at_mut_checked(index + 1) else { return Ok(()) };
        system.precondition(&known[index], &mut z)?;
        system.operator.apply(&z, new)?;
        let bindings = |at: usize| {
            let vectors = [&known[at.saturating_sub(1)], &known[at.min(index)], &*new];
            let [last, next, new] = [0, 1, 2].map(|k| slots[k].bind(vectors[k].values()));
            [last, next, new, row.bind(at as u32), column.bind(index as u32)]
        };
        (0..=index).try_for_each(|row| project.run(&bindings(row)))?;
        close.run(&bindings(index + 1))?;
        normalise.run(&bindings(index + 1))
    };
    Ok(Recurrence { step: Box::new(step), finish: Some(Box::new(finish)) })
}
