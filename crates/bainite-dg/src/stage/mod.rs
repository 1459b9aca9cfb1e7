//! One Runge–Kutta stage, as one routine.
//!
//! In the weak form a cell's rate is one dense matrix times one long column: the fluxes along the reference axes at
//! its nodes, and then the numerical fluxes at its faces' nodes. A group takes a block of cells, a lane for each, and
//! goes through that column in rounds: its teams put a segment into shared memory, and then each multiplies it by its
//! own rows. An entry of the matrix thus serves all components of all cells of the block.

mod faces;
mod pairs;
mod thread;

use std::ops::Range;

use bainite_assembly::Parameter;
use bainite_backend::{Job, Reals, Slot, Uniform};
use bainite_error::Result;
use bainite_kernel::{Expr, Int, Memory, Var, group, thread, when};

use crate::plan::{Plan, StageSizes};
use crate::problem::DgProblem;
use crate::scheme::StageWeights;
use crate::state::Uniforms;
use thread::StageThread;

/// The arrays that a stage works on.
pub(crate) struct StageArrays {
    pub state: Reals,
    pub next: Reals,
    pub carry: Reals,
    /// The time and the step of the first stage whose result was not finite; zeros before that.
    pub failure: Reals,
}

struct StageArguments {
    arrays: [Slot<Expr>; 4],
    numbers: [Uniform<Expr>; 5],
    first_block: Uniform<Int>,
}

pub(crate) struct StageJob {
    pub plan: Plan,
    job: Job,
    /// The groups for each block.
    passes: usize,
    arguments: StageArguments,
}

/// The matrix by pass, column, team and row, with zeros where a round or a team is not full.
fn matrix(problem: &DgProblem, plan: &Plan, sizes: &StageSizes) -> Vec<f64> {
    let reference = &problem.reference;
    let mut columns = Vec::new();
    for node in 0..sizes.volume.count * sizes.volume.width {
        columns.extend(
            reference.derivatives.iter().map(|matrix| (node < reference.flux_element.len()).then_some((matrix, node))),
        );
    }
    let (faces, rounds) = (0..reference.lifts.len(), 0..sizes.face.count);
    let mut segments: Vec<_> = faces.flat_map(|face| rounds.clone().map(move |round| (face, round))).collect();
    if plan.pairs_faces {
        segments.sort_by_key(|&(_, round)| round);
    }
    for (face, round) in segments {
        let points = round * sizes.face.width..(round + 1) * sizes.face.width;
        columns.extend(points.map(|k| (k < reference.flux_face_len).then_some((&reference.lifts[face], k))));
    }
    let mut entries = Vec::new();
    for pass in 0..sizes.passes {
        for column in &columns {
            for team in 0..plan.teams {
                let rows = (0..sizes.stride).map(|k| (k, (pass * plan.teams + team) * plan.rows + k));
                entries.extend(rows.map(|(k, row)| match *column {
                    Some((matrix, j)) if k < plan.rows && row < reference.len() => matrix[(row, j)],
                    _ => 0.0,
                }));
            }
        }
    }
    entries
}

impl StageJob {
    pub fn new(problem: &DgProblem, plan: Plan) -> Result<StageJob> {
        plan.ensure_fits(problem)?;
        let (device, sizes, components) = (&problem.device, plan.sizes(problem), problem.names.len());
        let matrix: Reals = device.upload(&matrix(problem, &plan, &sizes))?;
        let arguments = StageArguments {
            arrays: Default::default(),
            numbers: [0.0; 5].map(Uniform::new),
            first_block: Uniform::new(0),
        };
        let (teams, passes, lanes) = (plan.teams as u32, sizes.passes as u32, problem.cells.lanes);
        let tasks = plan.pairs_faces.then(|| pairs::tasks(problem)).transpose()?;
        let groups = problem.cells.blocks * sizes.passes;
        let job = device.resident_job("dg_stage", teams * lanes, plan.resident as u32, groups, || {
            let [state, next, carry, failure] = arguments.arrays.each_ref().map(Slot::memory);
            let [time, step, keep, of_carry, of_rate] = arguments.numbers.each_ref().map(Uniform::get);
            let (team, lane) = if teams == 1 { (0.into(), thread()) } else { (thread() / lanes, thread() % lanes) };
            let pass = group() % passes;
            let own = StageThread {
                problem,
                plan,
                sizes,
                cell: problem.cells.in_block(arguments.first_block.get() + group() / passes, lane),
                team,
                uniforms: Uniforms { time, parameter: Parameter::traced },
                state,
                matrix: &matrix,
                shared_fluxes: Memory::shared(sizes.columns * components * lanes as usize),
                shared_matrix: plan.shares_matrix.then(|| Memory::shared(sizes.columns * plan.teams * sizes.stride)),
                sums: (0..plan.rows).map(|_| (0..components).map(|_| Var::new(0.0)).collect()).collect(),
            };
            let start = pass * (matrix.len() as u32 / passes);
            own.add_volume(start);
            let columns = sizes.volume.count * sizes.volume.width * problem.reference.dimension;
            let start = start + columns as u32 * own.height();
            match &tasks {
                Some(tasks) => own.add_paired_faces(start, tasks),
                None => own.add_faces(start),
            }
            let first = (pass * teams + team) * plan.rows as u32;
            let total = own.update(first, [next, carry], [step, keep, of_carry, of_rate]);
            // All threads of a launch that store here store the same two numbers.
            when(!total.is_finite(), || {
                when(failure.load(1).equals(0.0), || {
                    failure.store(0, time);
                    failure.store(1, step);
                });
            });
        })?;
        Ok(StageJob { plan, job, passes: sizes.passes, arguments })
    }

    /// Writes some blocks of `arrays.next` from `arrays.state`, for the step from `time`.
    pub fn run(
        &self,
        arrays: &StageArrays,
        blocks: Range<usize>,
        time: f64,
        step: f64,
        weights: StageWeights,
    ) -> Result<()> {
        let StageArguments {
            arrays: [state, next, carry, failure],
            numbers: [now, size, keep, of_carry, of_rate],
            first_block,
        } = &self.arguments;
        let bindings = [
            state.bind(&arrays.state),
            next.bind(&arrays.next),
            carry.bind(&arrays.carry),
            failure.bind(&arrays.failure),
            first_block.bind(blocks.start as u32),
            now.bind(time + weights.at * step),
            size.bind(step),
            keep.bind(weights.keep),
            of_carry.bind(weights.of_carry),
            of_rate.bind(weights.of_rate),
        ];
        self.job.run_groups((blocks.len() * self.passes) as u32, &bindings)
    }
}
