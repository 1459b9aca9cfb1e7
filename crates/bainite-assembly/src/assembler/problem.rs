//! An assembler as the problem of Newton's method.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use bainite_error::Result;
use bainite_solve::NonlinearProblem;
use bainite_sparse::{Matrix, Vector};

use super::Assembler;

impl NonlinearProblem for Assembler {
    fn matrix(&mut self) -> Result<Matrix> {
        Assembler::matrix(self)
    }

    fn residual(&mut self, u: &Vector, r: &mut Vector) -> Result<()> {
        Assembler::residual(self, u, r)
    }

    fn jacobian(&mut self, u: &Vector, jacobian: &mut Matrix) -> Result<()> {
        Assembler::jacobian(self, u, jacobian)
    }

    fn impose(&mut self, u: &mut Vector) -> Result<()> {
        Assembler::impose(self, u)
    }

    fn set_time(&mut self, time: f64) -> Result<()> {
        Assembler::set_time(self, time)
    }

    fn commit(&mut self, u: &Vector) -> Result<()> {
        Assembler::commit(self, u)
    }

    fn is_linear(&self) -> bool {
        Assembler::is_linear(self)
    }

    fn jacobian_revision(&self) -> Option<u64> {
        Some(
            BuildHasherDefault::<DefaultHasher>::new().hash_one([self.identity.get(), self.matrix_snapshot().digest()]),
        )
    }
}
