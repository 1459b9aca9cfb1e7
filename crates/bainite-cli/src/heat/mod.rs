//! `bainite heat`.

mod conditions;
mod limiter;
mod problem;
mod saved;
mod steady;
mod transient;

use std::path::Path;

use bainite::prelude::*;
use clap::{ArgMatches, Command};

use crate::accuracy;
use crate::body::Discipline;
use crate::options::{Parsed, analysis, count, number, number_that, on_set, option, positive, repeated, viewed};
use crate::output::digits;
use crate::probes::{self, Probes};
use crate::property::setting;
use crate::restart;
use crate::run::CommandRun;
use crate::start::Analysis;
use conditions::extremes;
use problem::Heat;

const EXAMPLES: &str = "\
Examples:
  A square that is heated inside and cold at its edges:
    bainite heat --grid quad:100 --source 1 --fix-boundary 0 --plot square.png
  A block that is hot on the left and cooled by air on the right, after ten minutes:
    bainite heat --grid hex:10 --conductivity 45 --capacity 3.6e6 --initial 20 \\
      --fix left=200 --convection right=25,20 --end-time 600 --out block.pvd --plot block.png";

pub fn command() -> Command {
    let steady = [
        repeated("conductivity", "[SET=]K", "The thermal conductivity [default: 1]", |text| setting(text, positive)),
        repeated("source", "[SET=]F", "The heat made in a unit of volume [default: 0]", |text| setting(text, number)),
        repeated("fix", "SET=VALUE", "Fix the temperature", |text| on_set(text, number)),
        option("fix-boundary", "VALUE", "Fix the temperature on all faces that no other option names", number),
        repeated("flux", "SET=Q", "The heat that enters through a unit of area", |text| on_set(text, number)),
        repeated("convection", "SET=H,AMBIENT", "Lose H (u - AMBIENT) through a unit of area", |text| {
            on_set(text, exchange)
        }),
        option("end-time", "T", "Step through time from 0 to T, and not to the steady state", positive),
    ];
    let theta = |text: &str| number_that(text, "from 0.5 to 1", |theta| (0.5..=1.0).contains(&theta));
    let transient = [
        option("steps", "N", "The number of time steps", count).default_value("100"),
        repeated("capacity", "[SET=]C", "Density times specific heat [default: 1]", |text| setting(text, positive)),
        option("initial", "VALUE", "The temperature at time 0", number).default_value("0"),
        option("theta", "THETA", "1 for backward Euler, 0.5 for Crank-Nicolson", theta).default_value("1"),
    ];
    let saving = restart::options("The time steps between checkpoints [default: a tenth of all]");
    let transient = transient.into_iter().chain(saving).map(|option| option.requires("end-time"));
    let own =
        steady.into_iter().chain(transient).chain([probes::option(), accuracy::option().conflicts_with("end-time")]);
    analysis("heat", "Solve for a temperature: C du/dt - div(K grad u) = F", own).after_help(EXAMPLES)
}

fn exchange(text: &str) -> Parsed<[f64; 2]> {
    let (transfer, ambient) = text.split_once(',').ok_or("expected the coefficient, a comma and the temperature")?;
    Ok([positive(transfer)?, number(ambient)?])
}

fn draw(heat: &Heat, matches: &ArgMatches, temperatures: &Vector, [low, high]: [f64; 2], path: &Path) -> Result<()> {
    // From order 2 the polynomials may overshoot between the nodes.
    let (plot, mesh) = (Plot::new(&heat.space, heat.temperature, temperatures).clamped(low, high), heat.space.mesh());
    let title = match matches.get_one("end-time") {
        Some(&end) => format!("Temperature at time {}", digits(end, 6)),
        None => "Temperature".to_owned(),
    };
    let names_faces = ["fix", "flux", "convection"].iter().any(|name| matches.contains_id(name));
    if names_faces || !matches.contains_id("fix-boundary") || mesh.dimension() < 3 {
        return viewed(plot, matches).title(&title).write(path);
    }
    // The surface has one temperature, so the picture shows the inside. Some cell lies behind the middle of the centres.
    let depths = || (0..mesh.cell_count()).map(|cell| mesh.cell_centre(cell)[1]);
    let middle = depths().fold(f64::MAX, f64::min).midpoint(depths().fold(f64::MIN, f64::max));
    let half = plot.cut([0.0, middle, 0.0], [0.0, -1.0, 0.0]).view_from([0.6, -1.0, 0.6]);
    viewed(half, matches).title(&format!("{title}, with half of the body cut away")).write(path)
}

pub fn run(matches: &ArgMatches) -> Result<String> {
    // A time step starts from the last one and reuses its set-up, so it is worth about a tenth of a solve.
    let steps = matches.get_one::<usize>("steps").filter(|_| matches.contains_id("end-time"));
    Analysis { physics: Discipline::Heat, solves: 1 + steps.map_or(0, |&steps| steps as u64 / 10), work: &analyse }
        .run(matches)
}

fn set_up(run: &CommandRun) -> Result<(Heat, Probes)> {
    let heat = Heat::new(run)?;
    Probes::within(run, &heat.space, heat.temperature).map(|probes| (heat, probes))
}

fn analyse(mut run: CommandRun) -> Result<String> {
    let matches = run.matches;
    let (heat, probes, values) = match matches.get_one("end-time") {
        Some(&end) => {
            let (heat, probes) = set_up(&run)?;
            let values = transient::solve(&mut run, &heat, end)?;
            let (form, constraints) = heat.equations(&run, &heat.conditions)?;
            accuracy::report_error(&mut run, (&form, &constraints), heat.temperature, heat.vector(&values)?)?;
            run.phase("output").map(|()| (heat, probes, values))
        }
        None => steady::solve(&mut run),
    }?;
    let range = extremes(values.iter().map(|value| value + heat.level));
    run.record("min", range[0]);
    run.record("max", range[1]);
    let temperatures = heat.temperatures(&values)?;
    probes.record(&mut run, "temperature_at", probes.values(&heat.space, heat.temperature, &temperatures)?);
    run.finish(|path| heat.file(&temperatures).write(path), |path| draw(&heat, matches, &temperatures, range, path))
}
