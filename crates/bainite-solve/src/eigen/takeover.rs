//! Shift-invert in place of LOBPCG, where a factorisation costs less than its iterations.

use bainite_backend::Precision;
use bainite_error::{ErrorKind, Result};
use bainite_sparse::{Matrix, Operator};

use super::{Modes, ShiftInvert};
use crate::Cholesky;
use crate::automatic::{Forecast, Ledger, Structure};

/// The iterations of LOBPCG on a problem that suits multigrid.
pub const USUAL_ITERATIONS: f64 = 25.0;
/// For each vector of the block, and in iterations of a linear solver: what an iteration of LOBPCG costs, and the
/// products of one Lanczos step.
const LOBPCG_STEP: f64 = 2.0;
const LANCZOS_STEP: f64 = 0.6;
/// The Lanczos steps for each vector of the block: two runs.
const LANCZOS_STEPS: f64 = 14.0;

pub struct Takeover<'a> {
    stiffness: &'a Matrix,
    mass: &'a Matrix,
    ledger: Ledger,
    width: f64,
    is_ruled_out: bool,
}

impl<'a> Takeover<'a> {
    /// There is none for operators without entries, or in `f32`: what makes multigrid slow spoils factors there.
    pub fn new(stiffness: &'a dyn Operator, mass: &'a dyn Operator, width: usize) -> Option<Takeover<'a>> {
        let (stiffness, mass) = (stiffness.matrix()?, mass.matrix()?);
        let (ledger, width) = (Ledger::new(stiffness, Structure::MaybeDefinite), width as f64);
        let takeover = Takeover { stiffness, mass, ledger, width, is_ruled_out: false };
        (stiffness.device().precision() == Precision::F64).then_some(takeover)
    }

    /// The cost of an iteration of LOBPCG, and that of all of shift-invert's products.
    fn costs(&self) -> [f64; 2] {
        [LOBPCG_STEP, LANCZOS_STEP * LANCZOS_STEPS].map(|share| share * self.width * self.ledger.iteration())
    }

    pub fn forecast(&self, tolerance: f64) -> Option<Forecast> {
        let [iteration, products] = self.costs();
        let limit = (self.ledger.direct_cost(LANCZOS_STEPS * self.width) + products) / iteration;
        (!self.is_ruled_out).then(|| Forecast::new(tolerance, limit, 0.0))
    }

    /// The lowest modes, if shift-invert costs less than so many `iterations` and finds them.
    pub fn solve(&mut self, iterations: f64, count: usize, tolerance: f64) -> Result<Option<Modes>> {
        let ([iteration, products], solves) = (self.costs(), LANCZOS_STEPS * self.width);
        if self.is_ruled_out
            || !self.ledger.do_factors_pay(self.stiffness, iterations * iteration - products, solves)?
        {
            return Ok(None);
        }
        self.is_ruled_out = true;
        let shift = ShiftInvert::below_lowest(self.stiffness, self.mass)?;
        let factors = Cholesky::with_analysis(self.ledger.analysis.clone());
        let mut solver = ShiftInvert::new(count, shift).tolerance(tolerance).linear_solver(factors);
        solver.refuses_indefinite_mass = true;
        match solver.solve(self.stiffness, self.mass) {
            Ok(modes) => Ok(Some(modes)),
            Err(cause) if cause.kind() == ErrorKind::Device => Err(cause),
            // LOBPCG names the fault, or copes with it.
            Err(_) => Ok(None),
        }
    }
}
