//! The fixed rule that completes a plan. It looks at the kernel, the elements and the device, and times nothing.

use bainite_backend::BackendKind;
use bainite_error::{Result, ensure};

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

/// The most that is worth a GPU thread's compilation and registers.
const UNROLLED_ON_GPU: usize = 6_000;

/// The most distinct values of an element matrix that a GPU thread keeps in registers.
const VALUES_IN_REGISTERS: usize = 72;

/// The most operations at a cell's points that each of its rows computes again, in place of loading their results.
const RECOMPUTED: usize = 3_500;

/// The most values of a cell that a tile stages in shared memory, where the cells on its rim are computed twice.
const STAGED_IN_TILE: usize = 16;

/// The plans to try, in order. A later one serves where an earlier one does not fit the device.
pub(crate) fn candidates(batch: &Batch, system: &PointSystem, target: &Target, asked: Plan) -> Result<Vec<Plan>> {
    if batch.routine().is_some() {
        return Ok(vec![complete(batch, system, target, batch.routine_plan(asked))]);
    }
    let asked = if batch.is_on_cells() { asked } else { Plan::default() };
    let (info, points) = (batch.device().info(), batch.rule.len());
    let (rows, columns) = system.request.locals(batch);
    let entries = rows.len() * if system.request.matrix { columns.len() } else { 1 };
    let functions: usize = batch.bases.iter().map(|basis| basis.len * basis.slots).sum();
    let size = points * (system.program.size() + 2 * entries + functions);
    let is_cpu = info.kind == BackendKind::Cpu;
    let fits_thread = size <= if is_cpu { UNROLLED_ELEMENT } else { UNROLLED_ON_GPU };

    let owners = |staging| (Strategy::RowOwners, Some(staging));
    // Element matrices that are too large for a thread are contracted by a group, from points in shared memory.
    let stored = (Strategy::ElementMatrices, (!fits_thread).then_some(Staging::Shared));
    let stagings = || match asked.staging {
        Some(staging) => vec![owners(staging)],
        None if !batch.is_on_cells() || !system.request.matrix => vec![owners(Staging::Global)],
        None if points > 1 && PointRows::new(batch, system, false).slots() <= STAGED_IN_TILE => {
            vec![owners(Staging::Shared), owners(Staging::Global)]
        }
        None if rows.nodes <= 10 && points * system.program.size() <= RECOMPUTED && !info.is_software => {
            vec![owners(Staging::Recomputed), owners(Staging::Global)]
        }
        None => vec![owners(Staging::Global)],
    };
    let choices = match asked.strategy {
        Some(Strategy::RowOwners) => stagings(),
        Some(Strategy::ElementMatrices) if asked.staging == Some(Staging::Shared) => vec![(stored.0, asked.staging)],
        Some(Strategy::ElementMatrices) => vec![stored],
        Some(strategy) => {
            ensure!(
                size <= UNROLLED_ELEMENT,
                Unsupported,
                "the plan \"{asked}\" unrolls element matrices, and these are too large for that; use row-owners"
            );
            ensure!(strategy != Strategy::Ranges || is_cpu, Unsupported, "the plan \"{asked}\" runs on the CPU alone");
            vec![(strategy, None)]
        }
        None if !batch.is_on_cells() || asked.staging.is_some() => stagings(),
        None if is_cpu => vec![if fits_thread { (Strategy::Ranges, None) } else { owners(Staging::Global) }],
        None if !system.request.matrix => vec![if fits_thread { stored } else { owners(Staging::Global) }],
        // In three dimensions too many of a tile's cells lie on its rim.
        None if fits_thread
            && batch.dimension() < 3
            && (Unrolled { batch, system }).layout()?.slots <= VALUES_IN_REGISTERS =>
        {
            vec![(Strategy::Tiles, None), stored]
        }
        None if stagings()[0] == owners(Staging::Global) && !fits_thread => vec![stored, owners(Staging::Global)],
        None => stagings(),
    };
    let complete =
        |(strategy, staging)| complete(batch, system, target, Plan { strategy: Some(strategy), staging, ..asked });
    Ok(choices.into_iter().map(complete).collect())
}

fn complete(batch: &Batch, system: &PointSystem, target: &Target, mut plan: Plan) -> Plan {
    let (device, row_nodes) = (batch.device(), target.uses.rows());
    let (real, block) = (device.precision().bytes(), system.request.locals(batch).0.block);
    let matrix_bytes = target.pattern().map_or(0, |pattern| pattern.entries() * real);
    let row_bytes = (matrix_bytes / row_nodes).max(block * real);
    // The largest power of two of rows that stays within some bytes.
    let rows_within = |bytes: usize, most: usize| 1_u32 << (bytes / row_bytes).clamp(1, most).ilog2();
    match plan.strategy {
        Some(Strategy::Colours) => _ = plan.threads.get_or_insert(64),
        Some(Strategy::Ranges) => {
            plan.threads.get_or_insert(32);
            // The ranges do not depend on the number of threads, and so the sums do not.
            plan.rows.get_or_insert(rows_within(4 << 20, (row_nodes / 24).max(1024)));
        }
        strategy => {
            let (is_tiled, staging) = (strategy == Some(Strategy::Tiles), sizes(plan).staging);
            let budget = device.info().shared_bytes;
            let bytes = match staging {
                Staging::Shared => (budget * 2 / 3).min(if is_tiled { 2100 } else { 4100 } * real),
                _ => (budget * 3 / 4).min(8200 * real),
            };
            let rows = *plan.rows.get_or_insert(rows_within(bytes, 128));
            let threads = if is_tiled { rows / 2 } else { rows * block as u32 };
            plan.threads.get_or_insert(threads.clamp(32, 256).min(device.info().group_size));
            plan.ahead.get_or_insert(if is_tiled { 4 } else { 2 });
            if staging == Staging::Global {
                plan.scratch_kib.get_or_insert((matrix_bytes / 3 / 1024).clamp(64 << 10, 2 << 20) as u32);
            }
        }
    }
    plan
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
    }
}
