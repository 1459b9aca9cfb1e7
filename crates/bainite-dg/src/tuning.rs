//! The search for the fastest plan.

use std::path::Path;

use bainite_backend::tuning::{Tunable, rough_size, tune};
use bainite_error::Result;

use crate::plan::Plan;
use crate::problem::DgProblem;
use crate::scheme::StageWeights;
use crate::simulation::Simulation;
use crate::stage::{StageArrays, StageJob};

struct StageTrials<'a> {
    problem: &'a DgProblem,
    arrays: &'a StageArrays,
}

impl Tunable for StageTrials<'_> {
    type Plan = Plan;
    type Ready = StageJob;

    fn first(&self) -> Plan {
        Plan::by_rule(self.problem)
    }

    fn rivals(&self, round: usize, &best: &Plan, _: &StageJob) -> Option<Vec<Plan>> {
        Some(match round {
            0 => [4, 6, 9, 11, 14].map(|eighths| Plan::with_rows(self.problem, best.rows * eighths / 8)).to_vec(),
            1 => [best.resident + 1, (best.resident - 1).max(1)].map(|resident| Plan { resident, ..best }).to_vec(),
            2 => [2, 4].map(|depth| Plan { depth, ..best }).to_vec(),
            3 => vec![Plan { pairs_faces: !best.pairs_faces, ..best }],
            4 => vec![Plan { shares_matrix: !best.shares_matrix, ..best }],
            _ => return None,
        })
    }

    fn prepare(&self, &plan: &Plan) -> Result<StageJob> {
        StageJob::new(self.problem, plan)
    }

    /// A step of size zero, which leaves the state alone and records no failure.
    fn run(&self, stage: &mut StageJob) -> Result<()> {
        stage.run(
            self.arrays,
            0..self.problem.cells.blocks,
            0.0,
            0.0,
            StageWeights { keep: 0.0, of_carry: 0.0, of_rate: 0.0, at: 0.0 },
        )
    }
}

/// [`Simulation::tune`] with another cache, or none.
pub fn tune_in(simulation: &mut Simulation, folder: Option<&Path>) -> Result<Plan> {
    simulation.check()?;
    let Simulation { problem, arrays, stage, output: (space, _), .. } = simulation;
    let DgProblem { reference, names, cells, sources, .. } = &*problem;
    let (shape, nodes, size) =
        (reference.shape, [reference.len(), reference.flux_element.len()], rough_size(cells.len));
    let description = format!("dg {names:?} {shape:?} nodes {nodes:?}, size {size}, {} sources", sources.len());
    *stage = space.agree(tune(&problem.device, folder, &description, &StageTrials { problem, arrays }))?.1;
    arrays.carry.fill(0.0)?;
    arrays.failure.fill(0.0)?;
    Ok(stage.plan)
}
