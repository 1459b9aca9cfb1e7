//! `bainite modes`.

use std::f64::consts::TAU;
use std::path::Path;

use bainite::kernels::Mass;
use bainite::prelude::*;
use clap::{ArgMatches, Command};

use crate::body::Discipline;
use crate::options::{all, analysis, count, given, option, viewed};
use crate::output::digits;
use crate::run::CommandRun;
use crate::solid::{self, SolidModel};
use crate::supports::SupportFlag;
use crate::{invalid, solver};

const EXAMPLES: &str = "\
Example:
  The four lowest modes of a steel block that is held on the left, and a picture of the third:
    bainite modes --grid hex:4 --young 210e9 --poisson 0.3 --density 7850 \\
      --fix left --count 4 --plot block.png --plot-mode 3";

pub fn command() -> Command {
    let drawn = option("plot-mode", "K", "The mode that --plot draws", count).default_value("1").requires("plot");
    let count = option("count", "N", "The number of modes", count).default_value("6");
    analysis(
        "modes",
        "Find the lowest natural frequencies and their shapes",
        solid::options().into_iter().chain([count, drawn]),
    )
    .after_help(EXAMPLES)
    .mut_arg("order", |order| order.help(solid::ORDER_HELP))
    .mut_arg("density", |density| density.required(true))
    // The error of a frequency is about the square of the residual.
    .mut_arg("tolerance", |tolerance| tolerance.default_value("1e-6"))
}

pub fn run(matches: &ArgMatches) -> Result<String> {
    let supports: Vec<SupportFlag> = all(matches, "fix");
    if let Some(SupportFlag { set, .. }) =
        supports.iter().find(|support| support.values.iter().any(|&value| value != 0.0))
    {
        return Err(invalid(format_args!("--fix {set} has a value, but a mode is zero where it is fixed")));
    }
    let (count, drawn): (usize, usize) = (given(matches, "count"), given(matches, "plot-mode"));
    if drawn > count {
        return Err(invalid(format_args!("--plot-mode is {drawn}, and --count is only {count}")));
    }
    let mut run = CommandRun::start(matches, Discipline::Mechanics)?;
    let solid = SolidModel::new(&run)?;
    let (space, displacement) = (&solid.space, solid.displacement);
    let free = solid.constraints.free_count()?;
    if count > free {
        return Err(invalid(format_args!("--count is {count}, and the body has only {free} free unknowns")));
    }
    let density = run.material("density", f64::NAN)?.on(space)?;
    let stiffness = solid.form(&run).on_cells(|p: &Point| solid.stiffness(p, Expr::ZERO));
    let mass = solid.form(&run).on_cells(Mass::new(displacement, density));

    let stiffness = run.assemble(&mut Assembler::new(&stiffness, &solid.constraints)?)?.0;
    let mass = run.assemble(&mut Assembler::new(&mass, &solid.constraints)?.with_zero_constrained_rows())?.0;
    run.record_size(&stiffness);
    run.phase("solve")?;
    let modes = solver::modes(&mut run, &stiffness, &mass, count)?;
    run.solved(modes.report)?;

    // Rounding leaves the eigenvalue of a rigid motion on either side of zero.
    let frequencies: Vec<_> = modes.values.iter().map(|value| value.max(0.0).sqrt() / TAU).collect();
    let title = format!("Mode {drawn}, at a frequency of {}", digits(frequencies[drawn - 1], 5));
    run.record("frequencies", frequencies);
    let draw = |path: &Path| {
        let shape = &modes.vectors[drawn - 1];
        let plot = viewed(Plot::new(space, displacement, shape), matches).title(&title);
        plot.deformed(space, displacement, shape, solid.magnification(shape)?).write(path)
    };
    let write = |path: &Path| {
        let shapes = modes.vectors.iter().zip(1..);
        shapes
            .fold(Vtu::new(space), |file, (shape, k)| file.add_named(&format!("mode_{k}"), displacement, shape))
            .write(path)
    };
    run.finish(write, draw)
}
