//! Chooses what a plan leaves open, from the kernel, the elements and the device's `Info`. It times nothing.

use bainite_backend::Info;
use bainite_error::{Result, ensure, error};

use super::limits::{self, WARP};
use super::{Plan, Staging, Strategy};
use crate::local::batch::{Batch, LocalDofs};
use crate::local::element::UnrolledElement;
use crate::local::point_rows::PointRows;
use crate::local::rows::RowSource;
use crate::local::system::PointSystem;
use crate::scatter::ScatterTarget;
use crate::scatter::row_owners::Sizes;

type StrategyChoice = (Strategy, Option<Staging>);

/// What the choice depends on.
struct PlanInputs<'a> {
    batch: &'a Batch,
    system: &'a PointSystem,
    target: &'a ScatterTarget,
    info: &'a Info,
    rows: &'a LocalDofs,
    /// The operations of one unrolled element.
    cost: usize,
}

/// The plans to try, in order. A later one serves where an earlier one does not fit the device.
pub(crate) fn candidates(
    batch: &Batch,
    system: &PointSystem,
    target: &ScatterTarget,
    asked: Plan,
) -> Result<Vec<Plan>> {
    let (info, rows) = (batch.device().info(), system.request.dofs(batch).0);
    let problem = PlanInputs { batch, system, target, info, rows, cost: system.element_cost(batch) };
    if batch.routine().is_some() {
        return Ok(vec![problem.complete(problem.for_routine(asked))]);
    }
    let asked = match asked.strategy {
        _ if batch.is_on_cells() => asked,
        Some(Strategy::Ranges) if info.runs_on_host => asked,
        Some(_) => Plan::new(Strategy::RowOwners),
        None => Plan::default(),
    };
    let complete = |(strategy, staging)| problem.complete(Plan { strategy: Some(strategy), staging, ..asked });
    Ok(problem.choices(asked)?.into_iter().map(complete).collect())
}

fn owners(staging: Staging) -> StrategyChoice {
    (Strategy::RowOwners, Some(staging))
}

impl PlanInputs<'_> {
    fn fits_thread(&self) -> bool {
        self.cost <= if self.info.runs_on_host { limits::UNROLLED_COST } else { limits::GPU_THREAD_COST }
    }

    /// Ranges, if an item's values fit a routine. The host contracts a matrix that is large, or if `staging` says so.
    fn ranges(&self, staging: Option<Staging>) -> Option<StrategyChoice> {
        let (batch, system) = (self.batch, self.system);
        let most = if batch.is_on_cells() { limits::CPU_CELL_COST } else { limits::CPU_FACET_COST };
        if system.request.matrix && self.cost <= most && staging != Some(Staging::Shared) {
            return Some((Strategy::Ranges, None));
        }
        let values = batch.rule.len() * system.reference_entries().count() + self.rows.len();
        let fits = system.point_cost(batch) <= limits::CPU_COST && values <= limits::CPU_VALUES;
        fits.then_some((Strategy::Ranges, system.request.matrix.then_some(Staging::Shared)))
    }

    /// Element matrices that are too large for a thread are contracted by a group, from points in shared memory.
    fn element_matrices(&self) -> StrategyChoice {
        (Strategy::ElementMatrices, (!self.fits_thread()).then_some(Staging::Shared))
    }

    /// The plan for an element routine: the one that was asked for, if that computes whole element matrices here.
    fn for_routine(&self, asked: Plan) -> Plan {
        match asked.strategy {
            Some(Strategy::Tiles | Strategy::ElementMatrices | Strategy::Colours) => Plan { staging: None, ..asked },
            Some(Strategy::Ranges) if self.info.runs_on_host => Plan { staging: None, ..asked },
            _ => Plan::new(if self.info.runs_on_host { Strategy::Ranges } else { Strategy::ElementMatrices }),
        }
    }

    fn best_staging(&self) -> Staging {
        let (batch, rows) = (self.batch, self.rows);
        let work = batch.rule.len() * self.system.program.size();
        if !batch.is_on_cells() || !self.system.request.matrix {
            Staging::Global
        } else if rows.blocks <= limits::RECOMPUTING_ROWS && work <= limits::RECOMPUTED_OPERATIONS * rows.block_size {
            Staging::Recomputed
        } else if PointRows::new(batch, self.system, false).staged_len() <= limits::STAGED_REALS {
            Staging::Shared
        } else {
            Staging::Global
        }
    }

    fn choices(&self, asked: Plan) -> Result<Vec<StrategyChoice>> {
        let (batch, system, anywhere) = (self.batch, self.system, owners(Staging::Global));
        Ok(match (asked.strategy, asked.staging) {
            (None | Some(Strategy::RowOwners), Some(staging)) => vec![owners(staging)],
            (Some(Strategy::RowOwners), None) => vec![owners(self.best_staging()), anywhere],
            (Some(Strategy::ElementMatrices), Some(Staging::Shared)) => {
                vec![(Strategy::ElementMatrices, asked.staging)]
            }
            (Some(Strategy::ElementMatrices), _) => vec![self.element_matrices()],
            (Some(Strategy::Ranges), staging) => {
                ensure!(self.info.runs_on_host, Unsupported, "the plan \"{asked}\" runs on the CPU alone");
                let too_large = || error!(Unsupported, "these elements are too large for \"{asked}\"; use row-owners");
                vec![self.ranges(staging).ok_or_else(too_large)?]
            }
            (Some(strategy), _) => {
                ensure!(
                    self.cost <= limits::UNROLLED_COST,
                    Unsupported,
                    "the plan \"{asked}\" unrolls element matrices, and these are too large for that; use row-owners"
                );
                vec![(strategy, None)]
            }
            _ if self.info.runs_on_host => {
                let repays_tracing =
                    system.point_cost(batch) <= limits::UNROLLED_COST || batch.len >= limits::CPU_ITEMS;
                let repays_unrolling = self.cost <= limits::CPU_QUICK_COST || batch.len >= limits::CPU_CELLS;
                let staging = (!repays_unrolling).then_some(Staging::Shared);
                self.ranges(staging).filter(|_| repays_tracing).into_iter().chain([anywhere]).collect()
            }
            _ if !batch.is_on_cells() => vec![anywhere],
            _ if !system.request.matrix => vec![if self.fits_thread() { self.element_matrices() } else { anywhere }],
            _ if batch.is_on_adapted_mesh() => vec![self.element_matrices(), anywhere],
            _ => {
                // Every tile that touches a cell computes it. In three dimensions that repeats too many.
                let suits_tiles = batch.dimension() < 3
                    && self.fits_thread()
                    && (UnrolledElement { batch, system }).distinct_entries()?.slots <= limits::ENTRIES_IN_REGISTERS;
                match self.best_staging() {
                    Staging::Recomputed => vec![owners(Staging::Recomputed), anywhere],
                    _ if suits_tiles => vec![(Strategy::Tiles, None), self.element_matrices()],
                    Staging::Shared => vec![owners(Staging::Shared), anywhere],
                    _ => vec![self.element_matrices(), anywhere],
                }
            }
        })
    }

    /// The largest power of two of block rows, up to `most`, whose results stay within some bytes.
    fn rows_within(&self, bytes: usize, most: u32) -> u32 {
        let vector_bytes = self.rows.block_size * self.info.precision.bytes();
        let row_bytes = (self.matrix_bytes() / self.target.incidence.rows()).max(vector_bytes);
        1 << (bytes / row_bytes).clamp(1, most as usize).ilog2()
    }

    fn matrix_bytes(&self) -> usize {
        self.target.pattern().map_or(0, |pattern| pattern.entries() * self.info.precision.bytes())
    }

    /// The block rows of a range. Cells between two ranges are computed twice, so a thread gets only two ranges.
    fn range_rows(&self) -> usize {
        let (batch, rows) = (self.batch, self.target.incidence.rows());
        let threads = self.info.processors as f64;
        if threads == 1.0 {
            return rows.max(1);
        }
        // A small set of cells may lie within one range, so the ranges shrink with its share of the mesh.
        let share = batch.len as f64 / batch.space.mesh().cell_count() as f64;
        ((rows as f64 * share.min(0.5) / threads).ceil() as usize).max(limits::RANGE_ROWS)
    }

    fn complete(&self, mut plan: Plan) -> Plan {
        match plan.strategy {
            Some(Strategy::Colours) => _ = plan.threads.get_or_insert(2 * WARP),
            Some(Strategy::Ranges) => {
                plan.threads.get_or_insert(WARP);
                plan.rows.get_or_insert(self.range_rows() as u32);
            }
            _ => self.complete_owners(&mut plan),
        }
        plan
    }

    fn has_few_items(&self) -> bool {
        self.target.incidence.len() < limits::FEW_ITEMS_PER_ROW * self.target.incidence.rows()
    }

    /// The block rows of a tile whose entries fit its share of shared memory.
    fn tile_rows(&self, plan: Plan) -> u32 {
        let (bytes, most) = match (plan.strategy, sizes(plan).staging) {
            (_, Staging::Global) if self.batch.is_on_adapted_mesh() => return 2 * WARP,
            // The other half holds the element matrices.
            (Some(Strategy::Tiles), _) => (limits::TILE_BYTES / 2, limits::TILE_ROWS),
            // Nothing else is in shared memory.
            (_, Staging::Global) => (2 * limits::TILE_BYTES, limits::TILE_ROWS / 2),
            _ => (limits::TILE_BYTES, limits::TILE_ROWS),
        };
        // A quarter stays free for what is staged, and for tiles that are larger than the mean.
        self.rows_within(bytes.min(self.info.shared_bytes * 3 / 4), most)
    }

    /// Gives each block row of recomputing row owners several threads, if a tile holds too few rows to fill a warp.
    fn choose_team(&self, plan: &mut Plan) {
        let (allows_teams, incidence) = (self.rows.is_one_blocked_field(), &self.target.incidence);
        let is_open = [plan.rows, plan.threads, plan.team] == [None; 3];
        if allows_teams && is_open && self.info.shared_bytes <= limits::SCARCE_SHARED_BYTES && !self.info.is_software {
            // A tile is one warp with 1/32 of the memory, so that many are resident. A team has at most 1.5 threads for
            // each item of the mean row.
            let most = (incidence.len() * 3 / (2 * incidence.rows())).clamp(1, limits::LARGEST_TEAM);
            let team = (WARP / self.rows_within(self.info.shared_bytes / 32, WARP)).min(1 << most.ilog2());
            // With the largest team a warp has only four rows, so two warps share the staged nodes. A scalar's row has
            // too little work between its barriers for such a team. Both are tuned.
            let threads = if team as usize == limits::LARGEST_TEAM { 2 * WARP } else { WARP };
            let team = if self.rows.block_size == 1 { team.min(limits::TEAM) } else { team };
            (plan.team, plan.rows) = (Some(team), Some(threads / team));
        }
        if self.rows.block_size > 1 {
            // Even a team of one helps here: the rows of a block then share the work at the points.
            let has_team = self.tile_rows(*plan) < WARP && allows_teams && plan.threads.is_none();
            plan.team.get_or_insert(if has_team { limits::TEAM } else { 1 });
        }
    }

    fn complete_owners(&self, plan: &mut Plan) {
        let (staging, fitting) = (sizes(*plan).staging, self.tile_rows(*plan));
        if staging == Staging::Recomputed {
            self.choose_team(plan);
        }
        let (rows, team) = (*plan.rows.get_or_insert(fitting), sizes(*plan).team);
        let tasks = rows.saturating_mul(if team > 0 { team } else { self.rows.block_size as u32 });
        // Each thread then pairs a row of many items with a row of few.
        let pairs_rows = self.has_few_items() && staging != Staging::Global;
        let threads = if pairs_rows { tasks / 2 } else { tasks }.clamp(WARP, limits::TILE_ROWS);
        plan.threads.get_or_insert(if team > 1 { tasks } else { threads.min(self.info.group_size) });
        let gathers_blocks =
            plan.strategy == Some(Strategy::ElementMatrices) && plan.staging.is_some() && self.rows.block_size > 2;
        plan.ahead.get_or_insert(if team > 0 || gathers_blocks { 1 } else { 2 });
        if staging == Staging::Global {
            let [least, most] = limits::SCRATCH_KIB;
            plan.scratch_kib.get_or_insert((self.matrix_bytes() / 3 / 1024).clamp(least, most) as u32);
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
