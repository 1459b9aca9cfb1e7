//! Krylov methods.

mod bicgstab;
mod cg;
mod driver;
mod gmres;
mod minres;
mod refinement;
mod scalars;
mod substitution;

use std::ops::ControlFlow;

use bainite_error::Result;
use bainite_sparse::{Operator, Vector};

pub(crate) use self::driver::Driver;
use self::scalars::Scalars;
use crate::automatic::{Assumed, Automatic};
use crate::preconditioner::approximation_of;
use crate::solver::solve_methods;
use crate::{LinearSolver, Preconditioner, Progress, Report};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Cg,
    Minres,
    BiCgStab,
    /// With the steps of one cycle.
    Gmres(usize),
    /// A factorisation, with its name.
    Direct(&'static str),
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Kind::Cg => "CG",
            Kind::Minres => "MINRES",
            Kind::BiCgStab => "BiCGStab",
            Kind::Gmres(_) => "GMRES",
            Kind::Direct(name) => name,
        }
    }
}

/// What a method shares with its driver. It starts from `x = 0` and a residual `r` of length one.
struct Workspace {
    x: Vector,
    r: Vector,
    /// GMRES and BiCGStab weight each row with these in their inner products, so that stiff rows do not steer them.
    weights: Vector,
    state: Scalars,
}

struct System<'a> {
    operator: &'a dyn Operator,
    preconditioner: &'a mut dyn Preconditioner,
}

impl System<'_> {
    fn precondition(&mut self, r: &Vector, z: &mut Vector) -> Result<()> {
        self.preconditioner.apply(approximation_of(self.operator), r, z)
    }
}

trait Method: Send {
    /// Starts the step with the given index, without waiting for the device.
    fn step(&mut self, system: &mut System, index: usize) -> Result<()>;

    /// Brings the solution up to date after the given number of steps. More steps may follow.
    fn finish(&mut self, _system: &mut System, _steps: usize) -> Result<()> {
        Ok(())
    }
}

/// Implements [`LinearSolver`] for a wrapper of a [`Driver`].
macro_rules! driven_solver {
    ($name:ident) => {
        impl LinearSolver for $name {
            fn prepare(&mut self, operator: &dyn Operator, rhs: &Vector) -> Result<()> {
                self.0.prepare(operator, rhs)
            }

            fn solve_prepared(&mut self, operator: &dyn Operator, rhs: &Vector, x: &mut Vector) -> Result<Report> {
                $crate::solver::into_solution(rhs, x, |x| self.0.solve(operator, rhs, x))
            }

            fn solve_step(
                &mut self,
                tolerance: f64,
                operator: &dyn Operator,
                rhs: &Vector,
                x: &mut Vector,
            ) -> Result<Report> {
                self.0.solve_step(operator, rhs, x, tolerance)
            }

            fn inverse_norms(&self) -> &[f64] {
                self.0.inverse_norms()
            }
        }
    };
}

pub(crate) use driven_solver;

macro_rules! krylov_solver {
    ($(#[$doc:meta])* $name:ident: $kind:expr, $assumed:expr) => {
        $(#[$doc])*
        pub struct $name(Driver);

        impl $name {
            /// The solver with its default settings.
            pub fn new() -> $name {
                $name(Driver::new($kind, Box::new(Automatic::new($assumed))))
            }

            /// The relative residual `‖b − A x‖ / ‖b‖` to reach; 10⁻⁸ by default. The solve also goes on until a
            /// bound on the relative error of each field is below 300 times this. If rounding allows no more, it ends
            /// with [`Outcome::RoundingLimit`](crate::Outcome::RoundingLimit).
            #[must_use]
            pub fn tolerance(mut self, tolerance: f64) -> $name {
                self.0.tolerance = tolerance;
                self
            }

            /// The iterations after which the solve fails; 20,000 by default.
            #[must_use]
            pub fn max_iterations(mut self, iterations: usize) -> $name {
                self.0.max_iterations = iterations;
                self
            }

            /// Returns the last iterate, and no error, when the iterations are used up. The report says so.
            #[must_use]
            pub fn accept_unconverged(mut self) -> $name {
                self.0.accepts_unconverged = true;
                self
            }

            /// Replaces the default preconditioner: [`Multigrid`](crate::Multigrid) in the form that suits the matrix,
            /// [`Jacobi`](crate::Jacobi) for an operator that gives only its diagonal, or else none.
            #[must_use]
            pub fn preconditioner(mut self, preconditioner: impl Preconditioner + 'static) -> $name {
                self.0.set_preconditioner(Box::new(preconditioner));
                self
            }

            /// Calls `callback` every few iterations. It stops the solve by returning `ControlFlow::Break`.
            #[must_use]
            pub fn progress(mut self, callback: impl FnMut(Progress) -> ControlFlow<()> + Send + 'static) -> $name {
                self.0.progress = Some(Box::new(callback));
                self
            }
        }

        solve_methods!($name);

        driven_solver!($name);
    };
}

krylov_solver! {
    /// Conjugate gradients, for symmetric positive definite systems such as heat conduction and elasticity.
    Cg: Kind::Cg, Assumed::Definite
}

krylov_solver! {
    /// MINRES, for symmetric systems that may be indefinite, such as Stokes flow.
    Minres: Kind::Minres, Assumed::Symmetric
}

krylov_solver! {
    /// BiCGStab, for any system. It needs less memory than [`Gmres`], and converges less surely.
    BiCgStab: Kind::BiCgStab, Assumed::Nothing
}

krylov_solver! {
    /// Restarted GMRES, for any system.
    Gmres: Kind::Gmres(50), Assumed::Nothing
}

impl Gmres {
    /// The steps between restarts, each of which keeps one vector; 50 by default.
    #[must_use]
    pub fn restart(mut self, steps: usize) -> Gmres {
        self.0.kind = Kind::Gmres(steps);
        self
    }
}
