//! A thread's part in a stage: the product, the volume's fluxes and the update.

use bainite_backend::Reals;
use bainite_kernel::{Expr, Int, Memory, Var, barrier, for_range, thread, when};

use crate::cells::Cell;
use crate::plan::{Plan, StageSizes};
use crate::problem::DgProblem;
use crate::state::Uniforms;

/// One thread, while the routine is traced.
pub(super) struct StageThread<'a> {
    pub problem: &'a DgProblem,
    pub plan: Plan,
    pub sizes: StageSizes,
    pub cell: Cell,
    pub team: Int,
    pub uniforms: Uniforms,
    pub state: Memory<Expr>,
    pub matrix: &'a Reals,
    pub shared_fluxes: Memory<Expr>,
    pub shared_matrix: Option<Memory<Expr>>,
    /// By row and component.
    pub sums: Vec<Vec<Var<Expr>>>,
}

impl StageThread<'_> {
    /// The entries of the matrix in one column.
    pub fn height(&self) -> u32 {
        (self.plan.teams * self.sizes.stride) as u32
    }

    /// Where a component of a lane's column lies in shared memory.
    pub fn flux_address(&self, lane: Int, column: Int, component: usize) -> Int {
        let lanes = self.problem.cells.lanes;
        column * (self.problem.names.len() as u32 * lanes) + lane + component as u32 * lanes
    }

    /// Spreads `width` items over the teams, and shares their columns and those of the matrix from `start`.
    pub fn share(&self, start: Int, width: usize, columns_of: impl Fn(Int) -> Vec<Vec<Expr>>) {
        let (teams, width) = (self.plan.teams as u32, width as u32);
        let threads = teams * self.problem.cells.lanes;
        // All loads come before the barrier, where they overlap with the other teams' last product.
        let items = (0..width).step_by(teams as usize).map(|first| (first + teams <= width, self.team + first));
        let items: Vec<_> = items
            .map(|(is_full, item)| (is_full, item, columns_of(if is_full { item } else { item.min(width - 1) })))
            .collect();
        let each = items[0].2.len() as u32;
        let len = width * each * self.height();
        let places = (0..self.shared_matrix.map_or(0, |_| len)).step_by(threads as usize).map(|first| thread() + first);
        let entries: Vec<_> = places.map(|place| (place, self.matrix.load(start + place.min(len - 1)))).collect();
        barrier();
        if let Some(shared) = self.shared_matrix {
            entries.into_iter().for_each(|(place, entry)| when(place.lt(len), || shared.store(place, entry)));
        }
        for (is_full, item, columns) in items {
            when(item.lt(width) | is_full, || {
                for (j, column) in columns.into_iter().enumerate() {
                    for (k, flux) in column.into_iter().enumerate() {
                        self.shared_fluxes.store(self.flux_address(self.cell.lane, item * each + j as u32, k), flux);
                    }
                }
            });
        }
        barrier();
    }

    /// Adds the product of the shared columns with the matrix from `start`.
    pub fn multiply(&self, start: Int, columns: usize) {
        let columns = columns as u32;
        let (matrix, start) =
            self.shared_matrix.map_or_else(|| (self.matrix.memory(), start), |shared| (shared, 0.into()));
        let own = start + self.team * self.sizes.stride as u32;
        let add = |columns: &[Int]| {
            let mut sums: Vec<Vec<Expr>> =
                self.sums.iter().map(|row| row.iter().map(|sum| sum.get()).collect()).collect();
            for &column in columns {
                let flux = |k| self.shared_fluxes.load(self.flux_address(self.cell.lane, column, k));
                let fluxes: Vec<_> = (0..self.problem.names.len()).map(flux).collect();
                for (i, row) in sums.iter_mut().enumerate() {
                    let entry = matrix.load(own + (column * self.height() + i as u32));
                    row.iter_mut().zip(&fluxes).for_each(|(sum, &flux)| *sum += entry * flux);
                }
            }
            self.sums.iter().flatten().zip(sums.concat()).for_each(|(var, sum)| var.set(sum));
        };
        // A software GPU takes far longer to compile an unrolled product than to run it.
        if self.problem.device.info().is_software {
            for_range(0, columns, |column| add(&[column]));
        } else {
            add(&(0..columns).map(Int::from).collect::<Vec<_>>());
        }
    }

    pub fn add_volume(&self, start: Int) {
        let (problem, rounds) = (self.problem, self.sizes.volume);
        let (dimension, last) = (problem.reference.dimension, problem.reference.flux_element.len() as u32 - 1);
        for_range(0, rounds.count as u32, |round| {
            let start = start + round * ((rounds.width * dimension) as u32 * self.height());
            self.share(start, rounds.width, |item| {
                let node = (round * rounds.width as u32 + item).min(last);
                let state = problem.flux_state(self.state, self.cell, node, &self.uniforms);
                let flux = |axis| problem.law.flux(&state, problem.cells.gradient(self.cell, axis));
                (0..dimension).map(|axis| problem.complete("the flux", flux(axis))).collect()
            });
            self.multiply(start, rounds.width * dimension);
        });
    }

    /// Stores the rows from `first`, and gives the sum of the new values.
    pub fn update(
        &self,
        first: Int,
        [next, carry]: [Memory<Expr>; 2],
        [step, keep, of_carry, of_rate]: [Expr; 4],
    ) -> Expr {
        let (problem, len) = (self.problem, self.problem.reference.len());
        let is_full = self.sizes.passes * self.plan.teams * self.plan.rows == len;
        let (rows, mut total) = (self.sums.iter().enumerate().collect::<Vec<_>>(), Expr::ZERO);
        // The loads of a few rows are under way together.
        for rows in rows.chunks(16 / problem.device.precision().bytes()) {
            let mut stores = Vec::new();
            for &(i, sums) in rows {
                let row = first + i as u32;
                let node = if is_full { row } else { row.min(len as u32 - 1) };
                let exists = row.lt(len as u32) | is_full;
                let state = problem.state_at(self.state, self.cell, node, &self.uniforms);
                let capacities = problem.complete("the list of capacities", problem.law.capacities(&state));
                let sources: Vec<_> = problem.sources.iter().map(|s| problem.complete("a source", s(&state))).collect();
                let mut values = Vec::new();
                for (k, sum) in sums.iter().enumerate() {
                    let address = problem.address(self.cell, node, k);
                    let change = (step / capacities[k]) * (sum.get() + sources.iter().map(|s| s[k]).sum::<Expr>());
                    let carried = keep * carry.load(address) + change;
                    let value = state[k] + (of_carry * carried + of_rate * change);
                    values.push((address, carried, value));
                }
                total += exists.select(values.iter().map(|value| value.2).sum::<Expr>(), 0.0);
                stores.push((exists, values));
            }
            for (exists, values) in stores {
                when(exists, || {
                    for (address, carried, value) in values {
                        carry.store(address, carried);
                        next.store(address, value);
                    }
                });
            }
        }
        total
    }
}
