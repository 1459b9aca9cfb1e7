//! What iterating and factorising cost, from counts alone, so that a run repeats.
//!
//! The unit is a nanosecond of one core of the host. The figures are round values from the `automatic-…` benchmarks.
//! Only their ratios matter, and none depends on the number of threads, which therefore changes no result.

use bainite_faer::{Factorisation, Prediction};
use bainite_sparse::Matrix;

use super::Structure;

/// The cores that a host is taken to have beside a GPU.
const CORES: f64 = 8.0;
/// How much longer a factorisation takes there than its share of one core's time.
const PARALLEL_LOSS: f64 = 1.6;
/// Multigrid's set-up, and its update for new values, in iterations.
const SET_UP: f64 = 15.0;
const UPDATE: f64 = 6.0;

/// The costs for one pattern.
#[derive(Clone, Copy)]
pub struct Costs {
    rows: f64,
    entries: f64,
    is_host: bool,
    /// One iteration of CG with multigrid.
    iteration: f64,
}

/// The costs of the direct solver.
#[derive(Clone, Copy)]
pub struct DirectCosts {
    pub factorisation: f64,
    pub substitution: f64,
}

impl Costs {
    pub fn of(matrix: &Matrix) -> Costs {
        let (rows, entries, is_host) =
            (matrix.rows() as f64, matrix.entries() as f64, matrix.device().info().runs_on_host);
        // The ranks share an iteration, while each makes the whole factorisation.
        let share = entries / matrix.distributions()[0].communicator().size() as f64;
        // About eight passes over the entries, and the launches.
        let iteration = if is_host { 8.0 * share + 1e5 } else { CORES * (0.025 * share + 4e5) };
        Costs { rows, entries, is_host, iteration }
    }

    /// One iteration with multigrid. GMRES also orthogonalises against half a cycle's vectors.
    pub fn iteration(&self, structure: Structure) -> f64 {
        let orthogonalisation = if self.is_host { 100.0 * self.rows } else { CORES * (0.3 * self.rows + 4e5) };
        self.iteration + if structure >= Structure::Indefinite { orthogonalisation } else { 0.0 }
    }

    /// Multigrid's first set-up, which also traces its routines.
    pub fn set_up(&self) -> f64 {
        SET_UP * self.iteration + if self.is_host { 2e7 } else { CORES * 2e7 }
    }

    pub fn update(&self) -> f64 {
        UPDATE * self.iteration
    }

    /// The ordering, much of which runs on one core.
    pub fn analysis(&self) -> f64 {
        self.rows * if self.is_host { 4e3 } else { 8e3 }
    }

    fn direct(&self, factorisation: Factorisation, operations: f64, factor_entries: f64) -> DirectCosts {
        // Symmetric factors are read twice in a substitution.
        let passes = if factorisation == Factorisation::Lu { 1.0 } else { 2.0 };
        let (waits, loss) = if self.is_host { (0.0, 1.0) } else { (CORES * 1e5, PARALLEL_LOSS) };
        DirectCosts {
            factorisation: loss * (0.025 * operations + 15.0 * factor_entries + 40.0 * self.entries),
            substitution: passes * factor_entries + 50.0 * self.rows + waits,
        }
    }

    pub fn predicted(&self, factorisation: Factorisation, prediction: Prediction) -> DirectCosts {
        self.direct(factorisation, prediction.operations, prediction.entries as f64)
    }

    /// The hope before the analysis: that the mesh is a sheet, whose factor has O(n log n) entries and takes O(n^1.5)
    /// operations. A bulky mesh costs far more.
    pub fn hoped(&self, factorisation: Factorisation) -> DirectCosts {
        let triangles = if factorisation == Factorisation::Lu { 2.0 } else { 1.0 };
        // Longer rows than a scalar's mean more unknowns in each piece of the sheet.
        let thickness = (self.entries / self.rows.max(1.0) / 14.0).max(1.0);
        let entries = (2.5 * thickness * self.rows * (self.rows / thickness).max(2.0).log2()).max(0.5 * self.entries);
        self.direct(factorisation, triangles * 20.0 * (thickness * self.rows).powf(1.5), triangles * entries)
    }
}
