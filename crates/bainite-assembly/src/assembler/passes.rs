//! The pattern and the passes of an assembler, which are built at their first use.

use std::cell::RefCell;
use std::sync::Arc;

use bainite_error::Result;
use bainite_space::{Condensation, GhostColumns};
use bainite_sparse::Pattern;

use super::Assembler;
use crate::internal::*;
use crate::pass::{Pass, Piece, matrix_targets};
use crate::skeleton::Target;

impl Assembler {
    /// Builds the pattern, and fits the condensation to it.
    pub(super) fn matrix_targets(&mut self) -> Result<(Vec<(Piece, Target)>, Pattern)> {
        self.plan.validate()?;
        let (mut spaces, is_transposed) = ([&self.test_space, &self.trial_space], self.is_transposed());
        spaces.rotate_left(usize::from(is_transposed));
        let (is_free, far) = (self.condensation.is_empty(), RefCell::new(GhostColumns::default()));
        if is_transposed && self.condensation.has_ties() {
            self.trial_space.refuse_distributed("a matrix by columns with ties", "Store it by rows.")?;
        }
        let extend = |pattern| {
            let pattern = self.border.extend(pattern, is_transposed)?;
            if is_free {
                return Ok(pattern);
            }
            let (pattern, columns) = self.constraints.extend_with_ghost_columns(pattern)?;
            far.replace(columns);
            Ok(pattern)
        };
        let pieces = [&self.pieces[..], &self.reserved].concat();
        let (mut targets, pattern) = matrix_targets(&pieces, spaces, is_transposed, &extend)?;
        targets.retain(|(piece, _)| self.pieces.iter().any(|own| Arc::ptr_eq(&own.batch, &piece.batch)));
        self.border.prepare(&pattern, is_transposed)?;
        self.local_matrix = self.new_local_matrix(&pattern, &far.borrow())?;
        if !is_free {
            (self.condensation, self.assembled) =
                (Condensation::with_ghost_columns(&self.constraints, &pattern, far.take())?, None);
            self.condensation.set_time(self.arguments.time.value())?;
        }
        Ok((targets, pattern))
    }

    pub(super) fn matrix_pass(&mut self) -> Result<&mut (Pass, Pattern)> {
        let ready = match self.matrix_pass.take() {
            Some(ready) => ready,
            None => {
                let _phase = self.test_space.device().phase("assembly set-up");
                let (targets, pattern) = self.matrix_targets()?;
                (Pass::for_matrix(&targets, self.is_transposed(), self.plan)?, pattern)
            }
        };
        Ok(self.matrix_pass.insert(ready))
    }

    pub(super) fn vector_pass(&mut self) -> Result<&mut Pass> {
        self.plan.validate()?;
        let ready = self.vector_pass.take().map_or_else(|| Pass::for_vector(&self.pieces, self.plan), Ok)?;
        Ok(self.vector_pass.insert(ready))
    }
}
