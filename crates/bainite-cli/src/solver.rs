//! The choice between multigrid and a direct solver.

use std::ops::ControlFlow;

use bainite::prelude::*;
use bainite::solve::{Lobpcg, Modes, Newton, Progress, Report, ShiftInvert, Solution};
use bainite::{Error, ErrorKind};

use crate::options::{Parsed, given};
use crate::progress;
use crate::run::CommandRun;

/// The iterations on the CPU after which multigrid counts as slow, for a linear system and for modes.
const SLOW_SOLVE: usize = 150;
const SLOW_MODES: usize = 40;
/// A GPU iterates faster, while the direct solver stays on the host.
const GPU_PATIENCE: usize = 8;
/// The most unknowns that go to the direct solver unasked, on a solid mesh and on any other.
const SMALL_SOLID: usize = 100_000;
const SMALL_PLANE: usize = 1_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum SolverChoice {
    Auto,
    Multigrid,
    Direct,
}

impl SolverChoice {
    pub fn parse(text: &str) -> Parsed<SolverChoice> {
        match text {
            "auto" => Ok(SolverChoice::Auto),
            "multigrid" => Ok(SolverChoice::Multigrid),
            "direct" => Ok(SolverChoice::Direct),
            _ => Err("expected auto, multigrid or direct".into()),
        }
    }
}

impl CommandRun<'_> {
    /// Assembles and solves a linear problem, and records its size and how the solve went.
    pub fn solve(&mut self, mut assembler: Assembler) -> Result<Vector> {
        let (matrix, load) = self.assemble(&mut assembler)?;
        self.record_size(&matrix);
        self.phase("solve")?;
        // Its memory is free for the solver.
        drop(assembler);
        let solution = linear(self, &matrix, &load)?;
        self.solved(solution.report)?;
        Ok(solution.vector)
    }

    /// Records how a solve went, and starts the phase `output`.
    pub fn solved(&mut self, report: Report) -> Result<()> {
        self.record("iterations", report.iterations);
        self.record("residual", report.residual);
        self.phase("output")
    }
}

fn is_direct(run: &CommandRun) -> bool {
    given::<SolverChoice>(run.matches, "solver") == SolverChoice::Direct
}

/// What makes multigrid slow also makes a factorisation useless in single precision.
fn may_switch(run: &CommandRun) -> bool {
    given::<SolverChoice>(run.matches, "solver") == SolverChoice::Auto && run.device.precision() == Precision::F64
}

fn is_small(run: &CommandRun, unknowns: usize) -> bool {
    unknowns <= if run.mesh.dimension() == 3 { SMALL_SOLID } else { SMALL_PLANE }
}

/// Shows multigrid's progress. Once it has taken `slow` iterations, it is stopped if the direct solver may take over.
fn watch(run: &CommandRun, unknowns: usize, slow: usize) -> impl FnMut(Progress) -> ControlFlow<()> + Send + 'static {
    let slow = if run.device.is_host() { slow } else { GPU_PATIENCE * slow };
    let (is_small, mut is_watching) = (is_small(run, unknowns), may_switch(run));
    let mut show = progress::of_solver();
    move |at| {
        if at.iterations >= slow && std::mem::take(&mut is_watching) {
            let remedy = if is_small { "the direct solver takes over" } else { "--solver direct may be faster" };
            progress::note(format_args!("multigrid is slow on this problem; {remedy}, on the host"));
            if is_small {
                return ControlFlow::Break(());
            }
        }
        show(at)
    }
}

/// The command has checked the supports and the materials, so precision is the likely cause of a failure in `f32`.
fn with_advice<T>(run: &CommandRun, result: Result<T>) -> Result<T> {
    result.map_err(|error| match (error.kind(), run.device.precision()) {
        (ErrorKind::Solver, Precision::F32) => {
            Error::new(ErrorKind::Solver, format_args!("{error}\nTry --precision f64")).caused_by(error)
        }
        _ => error,
    })
}

/// What multigrid has found, or nothing if the direct solver is to take over.
fn unless_direct_follows<T>(
    run: &mut CommandRun,
    unknowns: usize,
    found: Result<T>,
    report: fn(&T) -> Report,
) -> Result<Option<T>> {
    match found {
        Err(cause) if cause.kind() == ErrorKind::Solver && may_switch(run) && is_small(run, unknowns) => Ok(None),
        found => {
            run.record("solver", "multigrid");
            Ok(Some(with_advice(run, found)?).filter(|found| report(found).is_solved()))
        }
    }
}

/// Solves a symmetric positive definite system, and records which solver did.
pub fn linear(run: &mut CommandRun, matrix: &Matrix, load: &Vector) -> Result<Solution> {
    if !is_direct(run) {
        let solver = Cg::new().tolerance(given(run.matches, "tolerance"));
        let found = solver.progress(watch(run, matrix.rows(), SLOW_SOLVE)).solve(matrix, load);
        if let Some(solution) = unless_direct_follows(run, matrix.rows(), found, |solution| solution.report)? {
            return Ok(solution);
        }
    }
    run.record("solver", "direct");
    progress::show("solve: factorising");
    with_advice(run, Cholesky::new().solve(matrix, load))
}

/// Finds the lowest modes, and records which solver did.
pub fn modes(run: &mut CommandRun, stiffness: &Matrix, mass: &Matrix, count: usize) -> Result<Modes> {
    let tolerance = given(run.matches, "tolerance");
    if !is_direct(run) {
        let mut solver = Lobpcg::new(count).tolerance(tolerance).progress(watch(run, stiffness.rows(), SLOW_MODES));
        let found = solver.solve(stiffness, mass);
        if let Some(modes) = unless_direct_follows(run, stiffness.rows(), found, |modes| modes.report)? {
            return Ok(modes);
        }
    }
    run.record("solver", "direct");
    progress::show("solve: factorising");
    // A shift just beyond the rounding of the highest eigenvalue makes the matrix of a free body definite too.
    let (springs, masses) = (stiffness.diagonal()?.to_host()?, mass.diagonal()?.to_host()?);
    let highest = springs.iter().zip(masses).filter(|(_, mass)| *mass > 0.0).map(|(spring, mass)| spring / mass);
    let shift = -1e4 * run.device.precision().epsilon() * highest.fold(0.0, f64::max);
    let solver = ShiftInvert::new(count, shift).tolerance(tolerance).linear_solver(Cholesky::new());
    with_advice(run, solver.progress(progress::of_solver()).solve(stiffness, mass))
}

/// Newton's method with the `iterative` solver, unless the direct one is asked for. It records which.
pub fn newton(run: &mut CommandRun, iterative: Cg) -> Newton {
    let newton = Newton::new().tolerance(given(run.matches, "tolerance"));
    run.record("solver", if is_direct(run) { "direct" } else { "multigrid" });
    if is_direct(run) { newton.linear_solver(Cholesky::new()) } else { newton.linear_solver(iterative) }
}
