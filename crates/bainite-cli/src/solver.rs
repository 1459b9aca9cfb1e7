//! The solver that `--solver` names.

use bainite::prelude::*;
use bainite::solve::{Automatic, Buckling, Lobpcg, Method, Modes, Multigrid, Newton, Report, ShiftInvert, Solution};
use bainite::{Error, ErrorKind};

use crate::options::{Parsed, given};
use crate::progress;
use crate::run::CommandRun;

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
    /// Assembles and solves a symmetric positive definite problem, and records its size and how the solve went.
    pub fn solve(&mut self, mut assembler: Assembler) -> Result<Vector> {
        let (matrix, load) = self.assemble(&mut assembler)?;
        self.record_size(&matrix);
        self.phase("solve")?;
        // Its memory is free for the solver.
        drop(assembler);
        let solution = linear(self, &matrix, &load, self.tolerance())?;
        self.solved(solution.report)?;
        Ok(solution.vector)
    }

    pub fn record_solver(&mut self, report: Report) {
        let is_direct = report.method.map_or(self.choice() == SolverChoice::Direct, Method::is_direct);
        self.record("solver", if is_direct { "direct" } else { "multigrid" });
    }

    /// Records how a solve went, and starts the phase `output`.
    pub fn solved(&mut self, report: Report) -> Result<()> {
        self.record_solver(report);
        self.record("iterations", report.iterations);
        self.record("residual", report.residual);
        self.phase("output")
    }

    fn choice(&self) -> SolverChoice {
        // A factorisation has no kernels, and cannot be stopped.
        if self.is_sample { SolverChoice::Multigrid } else { given(self.matches, "solver") }
    }

    fn tolerance(&self) -> f64 {
        if self.is_sample { 0.01 } else { given(self.matches, "tolerance") }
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

pub fn linear(run: &CommandRun, matrix: &Matrix, load: &Vector, tolerance: f64) -> Result<Solution> {
    progress::show("solve");
    let found = match run.choice() {
        SolverChoice::Auto => Automatic::new().tolerance(tolerance).progress(progress::of_solver()).solve(matrix, load),
        SolverChoice::Multigrid => Cg::new().tolerance(tolerance).progress(progress::of_solver()).solve(matrix, load),
        SolverChoice::Direct => Cholesky::new().solve(matrix, load),
    };
    with_advice(run, found)
}

/// Finds the lowest modes.
pub fn modes(run: &CommandRun, stiffness: &Matrix, mass: &Matrix, count: usize) -> Result<Modes> {
    let lobpcg = Lobpcg::new(count).tolerance(run.tolerance()).progress(progress::of_solver());
    let mut solver = match run.choice() {
        SolverChoice::Auto => lobpcg,
        SolverChoice::Multigrid => lobpcg.preconditioner(Multigrid::new().allow_singular()),
        SolverChoice::Direct => {
            let mut solver = shift_invert(run, count, ShiftInvert::below_lowest(stiffness, mass)?);
            return with_advice(run, solver.solve(stiffness, mass));
        }
    };
    with_advice(run, solver.solve(stiffness, mass))
}

fn shift_invert(run: &CommandRun, count: usize, shift: f64) -> ShiftInvert {
    let solver = ShiftInvert::new(count, shift).tolerance(run.tolerance()).progress(progress::of_solver());
    match run.choice() {
        SolverChoice::Auto => solver,
        SolverChoice::Multigrid => solver.linear_solver(Cg::new()),
        SolverChoice::Direct => solver.linear_solver(Cholesky::new()),
    }
}

pub fn buckling(run: &CommandRun, stiffness: &Matrix, geometric: &Matrix, count: usize) -> Result<Buckling> {
    with_advice(run, Buckling::new(stiffness, geometric, shift_invert(run, count, 0.0)))
}

/// Newton's method for a symmetric positive definite problem with so many `steps`.
pub fn newton(run: &CommandRun, steps: usize) -> Newton {
    let newton = Newton::new().tolerance(run.tolerance());
    match run.choice() {
        SolverChoice::Auto => newton.linear_solver(Automatic::new().expect_solves(steps)),
        SolverChoice::Multigrid => newton.linear_solver(Cg::new()),
        SolverChoice::Direct => newton.linear_solver(Cholesky::new()),
    }
}
