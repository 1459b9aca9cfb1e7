//! The fixed rule that completes a plan. It looks at the kernel, the elements and the device, and times nothing.

use bainite_backend::BackendKind;
use bainite_error::{Result, ensure};

use crate::local::batch::Batch;
use crate::local::element::{ElementSource, Unrolled};
use crate::local::rows::{PointRows, RowSource};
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

/// The plans to try, in order. A later one serves where an earlier one does not fit the device.
pub(crate) fn candidates(batch: &Batch, system: &PointSystem, target: &Target, asked: Plan) -> Result<Vec<Plan>> {
    let asked = if batch.is_on_cells() { asked } else { Plan::default() };
    let is_cpu = batch.device().kind() == BackendKind::Cpu;
    let (rows, columns) = system.request.locals(batch);
    let entries = rows.len() * if system.request.matrix { columns.len() } else { 1 };
    let functions: usize = batch.bases.iter().map(|basis| basis.len * basis.slots).sum();
    let size = batch.rule.len() * (system.program.size() + 2 * entries + functions);
    let strategies = match asked.strategy {
        Some(strategy) => {
            ensure!(
                strategy == Strategy::RowOwners || size <= UNROLLED_ELEMENT,
                Unsupported,
                "the plan \"{asked}\" unrolls element matrices, and these are too large for that; use row-owners"
            );
            ensure!(strategy != Strategy::Ranges || is_cpu, Unsupported, "the plan \"{asked}\" runs on the CPU alone");
            vec![strategy]
        }
        None if !batch.is_on_cells() || size > UNROLLED_ELEMENT => vec![Strategy::RowOwners],
        None if is_cpu => vec![Strategy::Ranges],
        None if size > UNROLLED_ON_GPU => vec![Strategy::RowOwners],
        None if !system.request.matrix => vec![Strategy::ElementMatrices],
        // In three dimensions too many of a tile's cells lie on its rim, and are computed twice.
        None if batch.dimension() < 3 && (Unrolled { batch, system }).layout()?.slots <= VALUES_IN_REGISTERS => {
            vec![Strategy::Tiles, Strategy::ElementMatrices]
        }
        None => vec![Strategy::RowOwners],
    };
    let complete = |strategy| complete(batch, system, target, Plan { strategy: Some(strategy), ..asked });
    Ok(strategies.into_iter().map(complete).collect())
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
            let is_tiled = strategy == Some(Strategy::Tiles);
            if strategy == Some(Strategy::RowOwners) && plan.staging.is_none() {
                let slots = PointRows::new(batch, system, false).slots();
                // Staging costs a store and a load of each value, which a few operations on the nodes can undercut.
                let is_cheap = batch.is_on_cells() && batch.rule.len() == 1 && system.program.size() < 16 * slots;
                plan.staging = Some(if is_cheap { Staging::Recomputed } else { Staging::Global });
            }
            let budget = device.info().shared_bytes;
            let bytes = if is_tiled { (budget / 3).min(2100 * real) } else { (budget * 3 / 4).min(8200 * real) };
            let rows = *plan.rows.get_or_insert(rows_within(bytes, if is_tiled { 256 } else { 128 }));
            let threads = if is_tiled { rows / 2 } else { rows * block as u32 };
            plan.threads.get_or_insert(threads.clamp(32, 256).min(device.info().group_size));
            plan.ahead.get_or_insert(2);
            if sizes(plan).staging == Staging::Global {
                plan.scratch_kib.get_or_insert((matrix_bytes / 2 / 1024).clamp(256 << 10, 2 << 20) as u32);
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
