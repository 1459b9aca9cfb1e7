//! The residual of a linearised form, without constraints.

use bainite_backend::{NONE, Reals, uniform_size};
use bainite_error::{Result, index_count};
use bainite_kernel::{group, thread, when};

use super::gather::CellResults;
use super::sum_factorisation::CellTeams;
use crate::local::batch::{Arguments, Arrays, Batch};
use crate::local::element::UnrolledElement;
use crate::local::system::{PointSystem, Request, TangentBasis};
use crate::pass::{AssemblyPass, WeakBatch};
use crate::plan::{Plan, limits};
use crate::scatter::{Launches, WriteMode};

/// The cells whose results are interleaved, where each has one thread.
const LANES: u32 = 32;
const GROUP: u32 = 128;

pub(super) struct Action {
    /// Facets, and the cells that suit neither a thread nor a team, are assembled as any vector is, before the rest.
    general: Option<AssemblyPass>,
    launches: Launches,
}

impl Action {
    pub fn new(pieces: &[WeakBatch]) -> Result<Action> {
        let (mut general, mut results) = (Vec::new(), Vec::new());
        for piece in pieces {
            match cell_results(piece).map_err(|error| error.context(&piece.batch.term.name))? {
                Some(own) => results.push((&piece.batch, own)),
                None => general.push(piece.clone()),
            }
        }
        let is_needed = !general.is_empty() || results.is_empty();
        let general = is_needed.then(|| AssemblyPass::for_vector(&general, Plan::default())).transpose()?;
        let mut jobs = Vec::new();
        for (batch, results) in results {
            let mode = if general.is_none() && jobs.is_empty() { WriteMode::Overwrite } else { WriteMode::Add };
            jobs.extend(results.jobs(batch, mode)?);
        }
        Ok(Action { general, launches: Launches(jobs) })
    }

    pub fn run(&mut self, arguments: &Arguments, x: &Reals, y: &Reals) -> Result<()> {
        let arrays = Arrays { vector: Some(y), ..Arrays::at(x) };
        self.general.iter_mut().try_for_each(|pass| pass.run(Request::RESIDUAL, arguments, arrays))?;
        self.launches.run(&arguments.bind(arrays)?)
    }
}

fn cell_results(WeakBatch { batch, weak }: &WeakBatch) -> Result<Option<CellResults>> {
    if !batch.is_on_cells() {
        return Ok(None);
    }
    let system = PointSystem::new(batch, weak, Request::RESIDUAL, TangentBasis::Reference)?;
    let cost = system.element_cost(batch);
    if cost > limits::GPU_THREAD_COST
        && let Some(teams) = CellTeams::new(batch, &system)
    {
        return teams.compile().map(Some);
    }
    // The CPU does better to add each result where it belongs at once.
    let suits_thread = cost <= limits::GPU_THREAD_ACTION_COST && !batch.device().info().runs_on_host;
    suits_thread.then(|| by_threads(batch, &system)).transpose()
}

fn by_threads(batch: &Batch, system: &PointSystem) -> Result<CellResults> {
    let (device, tests) = (batch.device(), &batch.tests);
    let (width, block_size, blocks) = (tests.len() as u32, tests.block_size as u32, batch.block_table(tests)?);
    let len = index_count(batch.len.next_multiple_of(LANES as usize) as u64 * u64::from(width), "unknowns of cells")?;
    let rows = device.map("rows_of_results", len as usize, |at| {
        let (item, k) = (at / (LANES * width) * LANES + at % LANES, at / LANES % width);
        let block = blocks.load(item.min(uniform_size(batch.len - 1)) * tests.blocks as u32 + k / block_size);
        item.lt(uniform_size(batch.len)).select_int(block * block_size + k % block_size, NONE)
    })?;
    let values: Reals = device.allocate(len as usize)?;
    let job = device.job("act_by_threads", GROUP, batch.len.div_ceil(GROUP as usize), || {
        let item = group() * GROUP + thread();
        when(item.lt(uniform_size(batch.len)), || {
            let first = item / LANES * (LANES * width) + item % LANES;
            for (k, value) in (0_u32..).zip((UnrolledElement { batch, system }).local(item).vector) {
                values.store(first + k * LANES, value);
            }
        });
    })?;
    Ok(CellResults { job, values, rows })
}
