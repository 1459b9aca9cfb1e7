//! `--accuracy`: solving on ever finer meshes, until the estimated error is small enough.

use bainite::adapt::{Estimate, Refinement, recovery_error};
use bainite::prelude::*;
use bainite::{Error, ErrorKind};
use clap::Arg;

use crate::options::{self, Parsed, number};
use crate::output::{self, digits};
use crate::peak::diameter;
use crate::run::CommandRun;
use crate::{invalid, progress};

/// The share of the squared error that each round refines for. More takes fewer rounds, and grades the mesh less well.
const SHARE: f64 = 0.6;
/// The error must fall by a tenth within so many rounds of bisection, or within two or three that cut all cells.
const PATIENCE: usize = 8;
/// Bisection goes on at least until the worst cell has this share of its first size.
const FINE: f64 = 0.02;

pub fn option() -> Arg {
    options::option(
        "accuracy",
        "E",
        "Refine until the error in the energy norm is below this, as in 1% or 0.01",
        fraction,
    )
}

fn fraction(text: &str) -> Parsed<f64> {
    let value = text.trim().strip_suffix('%').map_or_else(|| number(text), |percent| Ok(number(percent)? / 100.0))?;
    let demand = || "it must be a percentage, such as 1%, or a fraction between 0 and 1, such as 0.01".to_owned();
    Some(value).filter(|&value| value > 0.0 && value < 1.0).ok_or_else(demand)
}

/// Estimates a solution's error beside the output. Nothing waits for it, and a failure loses no result.
pub fn report_error<K: Send + 'static>(
    run: &mut CommandRun,
    (form, constraints): (&Form, &Constraints),
    field: Field<K>,
    solution: Vector,
) -> Result<()> {
    let (form, is_blind) = (form.clone(), constraints.free_count()? == 0);
    run.record_later("estimated_error", move || {
        let estimate = match is_blind {
            true => Err(invalid("every node is fixed, so the mesh is too coarse to show any")),
            false => recovery_error(&form, field, &solution),
        };
        estimate.map(|own| own.relative_error()).map_err(|cause| format!("the error has no estimate: {cause}"))
    })
}

/// The rounds of one analysis.
pub struct Rounds {
    /// None if the mesh stays as it is.
    pub accuracy: Option<f64>,
    /// The error after each round that has refined for it.
    errors: Vec<f64>,
    count: usize,
    /// By cell, once there has been a round: the diameter of the first mesh's cell that holds it.
    roots: Vec<f64>,
}

impl Rounds {
    pub fn new(run: &CommandRun) -> Rounds {
        Rounds {
            accuracy: run.matches.get_one("accuracy").copied().filter(|_| !run.is_sample),
            errors: Vec::new(),
            count: 0,
            roots: Vec::new(),
        }
    }

    /// The error of a solution, if the run depends on it and it can be estimated. Otherwise it only goes to the report.
    pub fn estimate<K: Send + 'static>(
        &self,
        run: &mut CommandRun,
        (form, constraints): (&Form, &Constraints),
        field: Field<K>,
        solution: &Vector,
    ) -> Result<Option<Estimate>> {
        if self.accuracy.is_none() {
            return report_error(run, (form, constraints), field, solution.duplicate()?).map(|()| None);
        }
        run.phase("estimate")?;
        (constraints.free_count()? > 0).then(|| recovery_error(form, field, solution)).transpose()
    }

    pub fn is_met(&self, estimate: Option<&Estimate>) -> bool {
        self.accuracy.is_none_or(|accuracy| estimate.is_some_and(|own| own.relative_error() < accuracy))
    }

    pub fn record(&self, run: &mut CommandRun, estimate: Option<&Estimate>) {
        estimate.inspect(|own| run.record("estimated_error", own.relative_error()));
        self.accuracy.inspect(|_| run.record("refinements", self.count));
    }

    /// Gives the run a mesh that is finer where the error is large, or everywhere if it has no estimate.
    pub fn refine_for(&mut self, run: &mut CommandRun, estimate: Option<&Estimate>) -> Result<()> {
        let Some(estimate) = estimate else {
            if self.count >= run.mesh.dimension() {
                return Err(invalid("every node is fixed, so there is nothing to solve for"));
            }
            return self.refine(run, &Vec::from_iter(0..run.mesh.cell_count() as u32), 1);
        };
        let worst = estimate.indicators().iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |own| own.0);
        // On a part that is thinner than its cells the error rises at first too.
        let (patience, is_fine) = match run.mesh.ensure_bisectable() {
            Ok(()) => (PATIENCE, self.roots.get(worst).is_some_and(|root| diameter(&run.mesh, worst) < FINE * root)),
            Err(_) => (5 - run.mesh.dimension(), true),
        };
        let reached = || {
            format!(
                "the estimated error is {}% with {} cells",
                digits(100.0 * estimate.relative_error(), 2),
                run.mesh.cell_count()
            )
        };
        self.errors.push(estimate.error());
        let marked = estimate.largest(SHARE)?;
        if is_fine && self.errors.iter().rev().nth(patience).is_some_and(|&before| estimate.error() > 0.9 * before) {
            let place = output::point(&run.mesh, run.mesh.cell_centre(worst));
            let message = format_args!(
                "{}, and no longer falls. Most is at {place}. The energy has no bound where a load or a support acts on a point or \
                 a line, or where a fixed value jumps; and --precision and --tolerance set a limit too",
                reached()
            );
            return Err(Error::new(ErrorKind::Solver, message));
        }
        let context = reached();
        progress::show(&context);
        self.refine(run, &marked, 1).map_err(|error| error.context(context))
    }

    /// Bisects some cells so many `times`. A mesh that cannot be bisected is refined all over.
    pub fn refine(&mut self, run: &mut CommandRun, cells: &[u32], times: usize) -> Result<()> {
        run.phase("refine")?;
        let (mut mesh, mut parents) = (run.mesh.clone(), Vec::from_iter(0..run.mesh.cell_count() as u32));
        if mesh.ensure_bisectable().is_ok() {
            for _ in 0..times {
                let marked = (0..).zip(&parents).filter(|own| cells.binary_search(own.1).is_ok()).map(|own| own.0);
                let refinement = Refinement::new(&mesh, &Vec::from_iter(marked), &[])?;
                parents = refinement.parents().iter().map(|&parent| parents[parent as usize]).collect();
                mesh = refinement.mesh().clone();
            }
        } else {
            if self.count == 0 {
                progress::note(
                    "only triangles and tetrahedra of one order are refined locally, so all cells are cut alike",
                );
            }
            let children = |&cell: &u32| match mesh.cell(cell as usize).0.shape() {
                Shape::Pyramid => std::iter::repeat_n(cell, 10),
                shape => std::iter::repeat_n(cell, 1 << shape.dimension()),
            };
            (parents, mesh) = (parents.iter().flat_map(children).collect(), mesh.refined_along_curves()?);
        }
        let root =
            |&cell: &u32| self.roots.get(cell as usize).copied().unwrap_or_else(|| diameter(&run.mesh, cell as usize));
        self.roots = parents.iter().map(root).collect();
        run.body.follow(&mesh, &parents)?;
        run.record("cells", mesh.cell_count());
        (run.mesh, self.count) = (mesh, self.count + 1);
        run.phase("setup")
    }
}
