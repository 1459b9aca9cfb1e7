//! The method of a direct solver: its preconditioner is exact, so a run has one step.

use bainite_error::Result;
use bainite_sparse::Vector;

use super::{Method, System, Workspace};
use crate::passes::VectorPass;

struct Substitution {
    r: Vector,
    x: Vector,
    finish: VectorPass,
}

pub fn new(Workspace { x, r, state, .. }: &Workspace) -> Result<Box<dyn Method>> {
    let finish = VectorPass::scalars(r, "finish_substitution", || state.finish_step(0.0.into()))?;
    Ok(Box::new(Substitution { r: r.share(), x: x.share(), finish }))
}

impl Method for Substitution {
    fn step(&mut self, system: &mut System, _: usize) -> Result<()> {
        system.precondition(&self.r, &mut self.x)?;
        self.finish.run(&[])
    }
}
