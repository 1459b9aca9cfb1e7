//! What the solves with one pattern have shown, and whether a factorisation would pay.

use std::sync::Arc;

use bainite_error::{Error, ErrorKind, Result};
use bainite_faer::{Analysis, ensure_room};
use bainite_sparse::Matrix;

use super::cost::{Costs, DirectCosts};
use super::structure::Structure;
use crate::direct::analyse;

/// The analysis may only show that factors do not pay, so iterating must cost this many analyses before one is made.
const ANALYSES: f64 = 2.0;

pub struct Ledger {
    pub costs: Costs,
    pub structure: Structure,
    /// Whether a node has several unknowns, as in a solid.
    has_blocks: bool,
    /// The iterations of the last solve, or those that it would have taken. Infinite if it has failed.
    pub iterations: Option<f64>,
    /// The solves with the present matrix, and with the one before.
    solves: usize,
    earlier_solves: usize,
    /// The cost of all iterations so far.
    pub spent: f64,
    pub analysis: Option<Arc<Analysis>>,
    /// Why the analysis or the factors do not fit in memory.
    pub lack_of_memory: Option<Error>,
}

impl Ledger {
    pub fn new(matrix: &Matrix, structure: Structure) -> Ledger {
        Ledger {
            costs: Costs::of(matrix),
            structure,
            has_blocks: matrix.pattern().blocks()[0] > 1,
            iterations: None,
            solves: 0,
            earlier_solves: 0,
            spent: 0.0,
            analysis: None,
            lack_of_memory: None,
        }
    }

    /// The cost of one iteration.
    pub fn iteration(&self) -> f64 {
        self.costs.iteration(self.structure)
    }

    pub fn start_matrix(&mut self) {
        self.earlier_solves = std::mem::take(&mut self.solves);
    }

    pub fn end_solve(&mut self) {
        self.solves += 1;
    }

    /// The solves after the next one that the present matrix will serve. Its total is taken to be the `promised` one or the
    /// last matrix's, and at least twice its solves so far.
    pub fn further_solves(&self, promised: usize) -> f64 {
        promised.max(self.earlier_solves).saturating_sub(self.solves + 1).max(self.solves) as f64
    }

    /// The iterations that a solve will take. Before the first, those of a problem that suits multigrid.
    pub fn expected_iterations(&self) -> f64 {
        self.iterations.unwrap_or(match self.structure {
            Structure::MaybeDefinite if self.has_blocks => 22.0,
            Structure::MaybeDefinite => 15.0,
            _ => 60.0,
        })
    }

    /// What the next solve and `further` ones cost by factors. Iterating must cost more for them to be made.
    pub fn direct_cost(&self, further: f64) -> f64 {
        let (costs, kind) = (&self.costs, self.structure.factorisation());
        let total = |direct: DirectCosts| direct.factorisation + (1.0 + further) * direct.substitution;
        match &self.analysis {
            _ if self.lack_of_memory.is_some() => f64::INFINITY,
            Some(analysis) => total(costs.predicted(kind, analysis.predict(kind))),
            // The analysis serves later matrices too, which are taken to cost as much as the earlier ones.
            None => total(costs.hoped(kind)) + (ANALYSES * costs.analysis() - self.spent).max(0.0),
        }
    }

    /// Whether factors cost less than `iterating` does. It analyses the pattern if that is in doubt.
    pub fn do_factors_pay(&mut self, matrix: &Matrix, iterating: f64, further: f64) -> Result<bool> {
        if iterating <= self.direct_cost(further) {
            return Ok(false);
        }
        match self.ensure_affordable(matrix) {
            Err(cause) if cause.kind() == ErrorKind::OutOfMemory => self.lack_of_memory = Some(cause),
            other => other?,
        }
        Ok(iterating > self.direct_cost(further))
    }

    fn ensure_affordable(&mut self, matrix: &Matrix) -> Result<()> {
        if self.analysis.is_none() {
            let (kind, ranks) = (self.structure.factorisation(), matrix.distributions()[0].communicator());
            let bytes = self.analysis.insert(analyse(matrix)?).predict(kind).bytes as usize;
            // The ranks may share one host.
            ranks.agree(ensure_room(bytes.saturating_mul(ranks.size())))?;
        }
        Ok(())
    }
}
