//! The scalars of an iteration, on the device.

use bainite_backend::{Device, Reals};
use bainite_error::Result;
use bainite_kernel::{Bool, Expr, Int, when};

/// Whether an iteration goes on. Once it has ended, further steps leave the solution alone, so the host need not
/// look after every step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepStatus {
    Running,
    /// The estimate of the residual meets the target.
    Reached,
    /// The method needs a fresh start from the present solution.
    Restart,
    NotFinite,
    Singular,
    Indefinite,
    IndefinitePreconditioner,
}

const STATUSES: [StepStatus; 7] = {
    use StepStatus::*;
    [Running, Reached, Restart, NotFinite, Singular, Indefinite, IndefinitePreconditioner]
};

const STATUS: u32 = 0;
const STEPS: u32 = 1;
const RESIDUAL: u32 = 2;
const TARGET: u32 = 3;
const FIXED: u32 = 4;

/// A few scalars that every method has, and then its own.
pub struct Scalars(Reals);

/// What the host sees of the state.
#[derive(Clone, Copy)]
pub struct Readout {
    pub status: StepStatus,
    pub steps: usize,
    /// Relative to the residual at the start.
    pub residual: f64,
}

impl Scalars {
    pub fn new(device: &Device, registers: usize) -> Result<Scalars> {
        Ok(Scalars(device.filled(FIXED as usize + registers, 0.0)?))
    }

    pub fn start(&self, target: f64) -> Result<()> {
        self.0.write(0, &[0.0, 0.0, 1.0, target])
    }

    pub fn read(&self) -> Result<Readout> {
        let values = self.0.read(0..TARGET as usize)?;
        Ok(Readout { status: STATUSES[values[0] as usize], steps: values[1] as usize, residual: values[2] })
    }

    pub fn epsilon(&self) -> f64 {
        self.0.device().precision().epsilon()
    }

    /// One of the method's scalars, inside a trace.
    pub fn get(&self, register: impl Into<Int>) -> Expr {
        self.0.load(register.into() + FIXED)
    }

    pub fn set(&self, register: impl Into<Int>, value: impl Into<Expr>) {
        self.0.store(register.into() + FIXED, value);
    }

    pub fn is_first_step(&self) -> Bool {
        self.0.load(STEPS).equals(0.0)
    }

    pub fn steps(&self) -> Int {
        self.0.load(STEPS).to_int()
    }

    pub fn is_running(&self) -> Bool {
        self.0.load(STATUS).equals(0.0)
    }

    /// Ends the iteration where `condition` holds, unless it has ended already.
    pub fn end_if(&self, condition: Bool, status: StepStatus) {
        when(self.is_running() & condition, || self.0.store(STATUS, f64::from(status as u8)));
    }

    /// Counts a step that has left the given residual.
    pub fn finish_step(&self, residual: Expr) {
        self.end_if(!residual.is_finite(), StepStatus::NotFinite);
        when(self.is_running(), || {
            self.0.accumulate(STEPS, 1.0);
            self.0.store(RESIDUAL, residual);
        });
        self.end_if(residual.le(self.0.load(TARGET)), StepStatus::Reached);
    }
}
