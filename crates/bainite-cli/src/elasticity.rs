//! `bainite elasticity`.

use bainite::adapt::Estimate;
use bainite::prelude::*;
use clap::{ArgMatches, Command};
use serde_json::{Map, json};

use crate::accuracy::{self, Rounds};
use crate::body::Discipline;
use crate::options::{analysis, viewed};
use crate::output::digits;
use crate::peak::Peak;
use crate::probes::{self, Probes};
use crate::reactions::reactions;
use crate::run::CommandRun;
use crate::solid::{self, SolidModel};
use crate::start::Analysis;
use crate::stress::Stress;
use crate::{invalid, loads};

const EXAMPLES: &str = "\
Examples:
  A steel block that is held on the left and pulled down on the right:
    bainite elasticity --grid hex:6 --young 210e9 --poisson 0.3 \\
      --fix left --traction right=0,0,-1e6 --plot block.png
  A thin sheet that is held on the left and stretched by 1 mm:
    bainite elasticity --grid quad:30 --plane-stress --thickness 0.002 --young 70e9 --poisson 0.33 \\
      --fix left --fix right:x=0.001 --out sheet.vtu
  A bracket that is refined until the error is below 2%:
    bainite elasticity --grid tri:4 --plane-stress --young 210e9 --poisson 0.3 \\
      --fix left --traction right=0,-1e6 --accuracy 2% --plot bracket.png
  A steel plate that is clamped on the left, under a pressure:
    bainite elasticity --grid quad:20 --plate --thickness 0.01 --young 210e9 --poisson 0.3 \\
      --fix left --pressure all=1e3 --probe 0,0.5,0";

pub fn command() -> Command {
    analysis(
        "elasticity",
        "Solve for displacement and stress at small strain",
        solid::options().into_iter().chain(loads::options()).chain([probes::option(), accuracy::option()]),
    )
    .after_help(EXAMPLES)
    .mut_arg("order", |order| order.help(solid::ORDER_HELP))
}

pub fn run(matches: &ArgMatches) -> Result<String> {
    Analysis { physics: Discipline::Mechanics, solves: 1, work: &analyse }.run(matches)
}

/// The solution on one mesh.
struct Answer {
    solid: SolidModel,
    form: Form,
    probes: Probes,
    solution: Vector,
    stress: Stress,
    estimate: Option<Estimate>,
}

impl Answer {
    fn new(run: &mut CommandRun, rounds: &Rounds) -> Result<Answer> {
        let solid = SolidModel::new(run)?;
        let form = loads::residual(run, &solid)?;
        let assembler = Assembler::new(&form, &solid.constraints)?;
        solid.ensure_held(&run.body)?;
        let probes = Probes::within(run, &solid.space, solid.displacement)?;
        let solution = run.solve(assembler)?;
        let stress = Stress::new(&solid, run.order, &solution)?;
        let estimate = rounds.estimate(run, (&form, &solid.constraints), solid.displacement, &solution)?;
        run.phase("output")?;
        Ok(Answer { solid, form, probes, solution, stress, estimate })
    }

    /// Whether any cell's largest stress is more than the solver leaves of a free expansion or a rigid motion.
    fn is_stressed(&self, run: &CommandRun, by_cell: &[f64]) -> Result<bool> {
        let (young, share) = (run.material("young", f64::NAN)?, (1e3 * run.device.precision().epsilon()).max(1e-7));
        let strain = share * self.solution.max_norm()? / self.solid.size();
        Ok(by_cell.iter().enumerate().any(|(cell, &stress)| stress > young.at(cell) * strain))
    }

    /// That on a mesh which is fine enough for the energy, and then for the largest stress.
    fn accurate(run: &mut CommandRun, peak: &mut Peak) -> Result<Answer> {
        let mut rounds = Rounds::new(run);
        loop {
            let answer = Answer::new(run, &rounds)?;
            let (by_cell, estimate) = (answer.stress.largest_by_cell()?, answer.estimate.as_ref());
            peak.add(&run.mesh, &by_cell, answer.is_stressed(run, &by_cell)?);
            if !rounds.is_met(estimate) {
                rounds.refine_for(run, estimate)?;
                continue;
            }
            let doubtful = match rounds.accuracy.zip(estimate) {
                Some((accuracy, estimate)) => {
                    let probed = (&answer.probes, answer.stress.at(&answer.probes)?);
                    peak.doubtful(&run.mesh, (&by_cell, estimate), probed, accuracy)
                }
                None => Vec::new(),
            };
            if doubtful.is_empty() {
                rounds.record(run, estimate);
                return Ok(answer);
            }
            rounds.refine(run, &doubtful, run.mesh.dimension())?;
        }
    }
}

fn analyse(mut run: CommandRun) -> Result<String> {
    let (matches, mut peak) = (run.matches, Peak::default());
    if run.body.is_shell && matches.contains_id("accuracy") {
        return Err(invalid("--accuracy refines solids and plane bodies, and a shell has no estimate of its error"));
    } else if run.body.is_shell {
        return crate::shell::elasticity(run);
    }
    let Answer { solid, ref form, probes, solution, stress, .. } = Answer::accurate(&mut run, &mut peak)?;
    let (space, displacement) = (&solid.space, solid.displacement);
    let extremes = solid.extremes(&solution)?;
    extremes.record(&mut run);

    stress.ensure_resolved(&solid, &run.material("young", f64::NAN)?, &solution, &extremes)?;
    run.record("max_von_mises", stress.max_von_mises);
    peak.tell(&mut run);
    run.record("strain_energy", solid.energy(&solution)?);
    let sets = solid.supports.iter().map(String::as_str);
    let reactions = reactions((form, &solid.constraints), &solution, displacement, sets)?.into_iter();
    run.record("reactions", reactions.map(|(set, force)| (set.to_owned(), json!(force))).collect::<Map<_, _>>());
    let moved = probes.values(space, displacement, &solution)?;
    let (entries, equivalent): (Vec<_>, Vec<_>) = stress.at(&probes)?.into_iter().unzip();
    probes.record(&mut run, "displacement_at", moved.iter().map(|moved| &moved[..solid.dimension]));
    probes.record(&mut run, "stress_at", entries);
    probes.record(&mut run, "von_mises_at", equivalent);
    let properties = solid::properties(&run)?;
    run.finish(
        |path| {
            let nodal = stress.at_nodes(&properties)?;
            nodal.add_to(stress.file().add_from(space, displacement, &solution)).write(path)
        },
        |path| {
            let scale = solid.magnification(&solution)?;
            let title = format!("von Mises stress, with the displacement × {}", digits(scale, 1));
            viewed(stress.von_mises_plot(), matches)
                .deformed(space, displacement, &solution, scale)
                .title(&title)
                .write(path)
        },
    )
}
