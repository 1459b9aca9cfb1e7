//! The fixed rule that completes a plan. It looks at the kernel, the elements and the device, and times nothing.
//!
//! Its limits come from the measurements in `docs/performance.md`.

use bainite_backend::BackendKind;
use bainite_error::{Result, ensure};

use crate::internal::*;
use crate::local::batch::Batch;
use crate::local::element::{ElementSource, Unrolled};
use crate::local::point_rows::PointRows;
use crate::local::rows::RowSource;
use crate::local::system::PointSystem;
use crate::plan::{Plan, Staging, Strategy};
use crate::skeleton::Target;
use crate::skeleton::owners::Sizes;

/// The most operations, before any are saved, that a whole element matrix may unroll to.
const UNROLLED_ELEMENT: usize = 60_000;

/// The most on the CPU, which is tens of times slower without unrolling. Beyond [`UNROLLED_ELEMENT`] it takes some
/// cells to pay for the trace, and the entries must fit in shared memory.
const UNROLLED_ON_CPU: usize = 1_500_000;
const CELLS_FOR_LONG_TRACE: usize = 100;
const ENTRIES_ON_CPU: usize = 40_000;

/// The most that is worth a GPU thread's compilation and registers.
const UNROLLED_ON_GPU: usize = 6_000;

/// The most distinct values of an element matrix that a GPU thread keeps in registers.
const VALUES_IN_REGISTERS: usize = 72;

/// The most operations at a cell's points that each row computes again, in place of loading their results.
const RECOMPUTED: usize = 1_200;

/// The most row nodes of a cell that compute its points again.
const RECOMPUTING_NODES: usize = 10;

/// The most values of a cell that a tile stages in shared memory, where the cells on its rim are computed twice.
const STAGED_IN_TILE: usize = 16;

/// The shared memory for a tile's sums that leaves room for several tiles on a multiprocessor.
const TILE_BYTES: usize = 33 << 10;

/// Up to this much, what one group may have of shared memory is about all that a multiprocessor has.
const SCARCE_SHARED_BYTES: usize = 64 << 10;

/// The fewest row nodes that are worth a CPU thread.
const SMALLEST_RANGE: usize = 1024;

type Choice = (Strategy, Option<Staging>);

/// What the rule knows of a batch.
struct Problem<'a> {
    batch: &'a Batch,
    system: &'a PointSystem,
    target: &'a Target,
    /// The operations of a whole element matrix, before any are saved.
    size: usize,
    entries: usize,
}

/// The plans to try, in order. A later one serves where an earlier one does not fit the device.
pub(crate) fn candidates(batch: &Batch, system: &PointSystem, target: &Target, asked: Plan) -> Result<Vec<Plan>> {
    if batch.routine().is_some() {
        return Ok(vec![Problem { batch, system, target, size: 0, entries: 0 }.complete(batch.routine_plan(asked))]);
    }
    let asked = if batch.is_on_cells() { asked } else { Plan::default() };
    let (rows, columns) = system.request.locals(batch);
    let entries = rows.len() * if system.request.matrix { columns.len() } else { 1 };
    let functions: usize = batch.bases.iter().map(|basis| basis.len * basis.slots).sum();
    let size = batch.rule.len() * (system.program.size() + 2 * entries + functions);
    let problem = Problem { batch, system, target, size, entries };
    let complete = |(strategy, staging)| problem.complete(Plan { strategy: Some(strategy), staging, ..asked });
    Ok(problem.choices(asked)?.into_iter().map(complete).collect())
}

fn owners(staging: Staging) -> Choice {
    (Strategy::RowOwners, Some(staging))
}

impl Problem<'_> {
    fn is_on_cpu(&self) -> bool {
        self.batch.device().kind() == BackendKind::Cpu
    }

    fn fits_thread(&self) -> bool {
        self.size <= if self.is_on_cpu() { UNROLLED_ELEMENT } else { UNROLLED_ON_GPU }
    }

    fn fits_ranges(&self) -> bool {
        self.is_on_cpu() && self.size <= UNROLLED_ON_CPU && self.entries <= ENTRIES_ON_CPU
    }

    /// Element matrices that are too large for a thread are contracted by a group, from points in shared memory.
    fn element_matrices(&self) -> Choice {
        (Strategy::ElementMatrices, (!self.fits_thread()).then_some(Staging::Shared))
    }

    fn best_staging(&self) -> Staging {
        let (batch, rows) = (self.batch, self.system.request.locals(self.batch).0);
        let work = batch.rule.len() * self.system.program.size();
        if !batch.is_on_cells() || !self.system.request.matrix {
            Staging::Global
        } else if rows.nodes <= RECOMPUTING_NODES && work <= RECOMPUTED * rows.block {
            Staging::Recomputed
        } else if PointRows::new(batch, self.system, false).slots() <= STAGED_IN_TILE {
            Staging::Shared
        } else {
            Staging::Global
        }
    }

    fn choices(&self, asked: Plan) -> Result<Vec<Choice>> {
        let (batch, system, anywhere) = (self.batch, self.system, owners(Staging::Global));
        Ok(match (asked.strategy, asked.staging) {
            (None | Some(Strategy::RowOwners), Some(staging)) => vec![owners(staging)],
            (Some(Strategy::RowOwners), None) => vec![owners(self.best_staging()), anywhere],
            (Some(Strategy::ElementMatrices), Some(Staging::Shared)) => {
                vec![(Strategy::ElementMatrices, asked.staging)]
            }
            (Some(Strategy::ElementMatrices), _) => vec![self.element_matrices()],
            (Some(strategy), _) => {
                ensure!(
                    self.size <= UNROLLED_ELEMENT || (strategy == Strategy::Ranges && self.fits_ranges()),
                    Unsupported,
                    "the plan \"{asked}\" unrolls element matrices, and these are too large for that; use row-owners"
                );
                let runs = strategy != Strategy::Ranges || self.is_on_cpu();
                ensure!(runs, Unsupported, "the plan \"{asked}\" runs on the CPU alone");
                vec![(strategy, None)]
            }
            _ if !batch.is_on_cells() => vec![anywhere],
            _ if self.fits_ranges() && (self.fits_thread() || batch.len >= CELLS_FOR_LONG_TRACE) => {
                vec![(Strategy::Ranges, None), anywhere]
            }
            _ if self.is_on_cpu() => vec![anywhere],
            _ if !system.request.matrix => vec![if self.fits_thread() { self.element_matrices() } else { anywhere }],
            _ => {
                // In three dimensions too many of a tile's cells lie on its rim.
                let suits_tiles = batch.dimension() < 3
                    && self.fits_thread()
                    && (Unrolled { batch, system }).layout()?.slots <= VALUES_IN_REGISTERS;
                match self.best_staging() {
                    Staging::Recomputed => vec![owners(Staging::Recomputed), anywhere],
                    _ if suits_tiles => vec![(Strategy::Tiles, None), self.element_matrices()],
                    Staging::Shared => vec![owners(Staging::Shared), anywhere],
                    _ => vec![self.element_matrices(), anywhere],
                }
            }
        })
    }

    /// The largest power of two of row nodes, up to `most`, whose results stay within some bytes.
    fn rows_within(&self, bytes: usize, most: usize) -> u32 {
        let (real, block) = (self.batch.device().precision().bytes(), self.system.request.locals(self.batch).0.block);
        let row_bytes = (self.matrix_bytes() / self.target.uses.rows()).max(block * real);
        1 << (bytes / row_bytes).clamp(1, most).ilog2()
    }

    fn matrix_bytes(&self) -> usize {
        self.target.pattern().map_or(0, |pattern| pattern.entries() * self.batch.device().precision().bytes())
    }

    /// The row nodes of a range. The cells on its rim are computed twice, so there are few more ranges than threads.
    fn range_rows(&self) -> usize {
        let (batch, nodes) = (self.batch, self.target.uses.rows());
        let threads = batch.device().info().processors as f64;
        if threads == 1.0 {
            return nodes.max(1);
        }
        // The cells of a set may lie together, and must still be shared out.
        let share = batch.len as f64 / batch.space.mesh().cell_count() as f64;
        ((nodes as f64 * share.min(0.5) / threads).ceil() as usize).max(SMALLEST_RANGE)
    }

    fn complete(&self, mut plan: Plan) -> Plan {
        match plan.strategy {
            Some(Strategy::Colours) => _ = plan.threads.get_or_insert(64),
            Some(Strategy::Ranges) => {
                plan.threads.get_or_insert(32);
                plan.rows.get_or_insert(self.range_rows() as u32);
            }
            _ => self.complete_owners(&mut plan),
        }
        plan
    }

    fn complete_owners(&self, plan: &mut Plan) {
        let (info, locals) = (self.batch.device().info(), self.system.request.locals(self.batch).0);
        let (staging, block) = (sizes(*plan).staging, locals.block as u32);
        let has_few_uses = self.target.uses.len() < 3 * self.target.uses.rows();
        let bytes = match (plan.strategy, staging) {
            (Some(Strategy::Tiles), _) => TILE_BYTES / 2,
            (_, Staging::Global) => 2 * TILE_BYTES,
            _ => TILE_BYTES,
        };
        let most = if staging == Staging::Global { 128 } else { 256 };
        let fitting = self.rows_within(bytes.min(info.shared_bytes * 3 / 4), most);
        let allows_teams =
            staging == Staging::Recomputed && matches!(locals.parts[..], [part] if part.components == locals.block);
        let is_open = [plan.rows, plan.threads, plan.team] == [None; 3];
        if allows_teams && is_open && info.shared_bytes <= SCARCE_SHARED_BYTES && !info.is_software {
            // Only small tiles with several threads to a row keep such a multiprocessor busy.
            let uses = (self.target.uses.len() * 3 / (2 * self.target.uses.rows())).clamp(1, 8);
            let team = (32 / self.rows_within(info.shared_bytes / 32, 32)).min(1 << uses.ilog2());
            (plan.team, plan.rows) = (Some(team), Some(32 / team));
        }
        if staging == Staging::Recomputed && block > 1 {
            // A node's components share the work at the points. Where few nodes fit in a tile, each gets several threads.
            let has_team = fitting < 32 && allows_teams && plan.threads.is_none();
            plan.team.get_or_insert(if has_team { 4 } else { 1 });
        }
        let (rows, team) = (*plan.rows.get_or_insert(fitting), sizes(*plan).team);
        let tasks = rows.saturating_mul(if team > 0 { team } else { block });
        // Two rows to a thread even out rows with few uses.
        let threads = if has_few_uses && staging != Staging::Global { tasks / 2 } else { tasks };
        plan.threads.get_or_insert(if team > 1 { tasks } else { threads.clamp(32, 256).min(info.group_size) });
        plan.ahead.get_or_insert(if team > 0 { 1 } else { 2 });
        if staging == Staging::Global {
            plan.scratch_kib.get_or_insert((self.matrix_bytes() / 3 / 1024).clamp(64 << 10, 2 << 20) as u32);
        }
    }
}

/// The sizes of a complete plan for row owners.
pub(crate) fn sizes(plan: Plan) -> Sizes {
    Sizes {
        staging: match plan.strategy {
            Some(Strategy::Tiles) => Staging::Shared,
            Some(Strategy::RowOwners) => plan.staging.unwrap_or(Staging::Global),
            _ => Staging::Global,
        },
        rows: plan.rows.unwrap_or(1),
        threads: plan.threads.unwrap_or(1),
        resident: plan.resident.unwrap_or(0),
        ahead: plan.ahead.unwrap_or(1),
        scratch_bytes: plan.scratch_kib.unwrap_or(1) as usize * 1024,
        team: plan.team.filter(|_| plan.strategy == Some(Strategy::RowOwners)).unwrap_or(0),
    }
}
