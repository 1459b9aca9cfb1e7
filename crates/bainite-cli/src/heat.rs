//! `bainite heat`.

use std::path::Path;

use bainite::kernels::{Convection, Diffusion, Mass, Source};
use bainite::prelude::*;
use bainite::solve::Theta;
use bainite::space::Pvd;
use clap::{ArgMatches, Command};
use serde_json::{Map, json};

use crate::options::{
    Parsed, all, analysis, count, given, number, number_that, on_set, option, positive, repeated, viewed,
};
use crate::output::digits;
use crate::parts::{Parts, nodes_of_facets, nodes_of_set};
use crate::property::{Property, setting};
use crate::reactions::reactions;
use crate::run::Run;
use crate::{invalid, progress, solver};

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
        option("fix-boundary", "VALUE", "Fix the temperature on the boundary", number),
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
    let own = steady.into_iter().chain(transient.map(|option| option.requires("end-time")));
    analysis("heat", "Solve for a temperature: C du/dt - div(K grad u) = F", own).after_help(EXAMPLES)
}

fn exchange(text: &str) -> Parsed<[f64; 2]> {
    let (transfer, ambient) = text.split_once(',').ok_or("expected the coefficient, a comma and the temperature")?;
    Ok([positive(transfer)?, number(ambient)?])
}

/// The given temperature that is nearest to zero, if all have one sign.
fn level(matches: &ArgMatches) -> f64 {
    let fixed = all::<(String, f64)>(matches, "fix").into_iter().map(|(_, value)| value);
    let ambient = all::<(String, [f64; 2])>(matches, "convection").into_iter().map(|(_, [_, ambient])| ambient);
    let initial = matches.contains_id("end-time").then(|| given(matches, "initial"));
    let nearer = |a: f64, b: f64| 0.0_f64.clamp(a.min(b), a.max(b));
    fixed.chain(matches.get_one("fix-boundary").copied()).chain(ambient).chain(initial).reduce(nearer).unwrap_or(0.0)
}

fn has_boundary_option(matches: &ArgMatches) -> bool {
    ["fix", "flux", "convection"].iter().any(|name| matches.contains_id(name))
}

struct Heat {
    /// The unknown is the temperature above this, so that small differences at 300 K are not lost in rounding.
    level: f64,
    space: Space,
    temperature: Field<Scalar>,
    form: Form,
    constraints: Constraints,
    /// The constraints of each `--fix` alone.
    fixes: Vec<(String, Constraints)>,
    /// The nodes that are fixed, or exchange heat with surroundings of a known temperature.
    held: Vec<u32>,
}

impl Heat {
    fn new(run: &Run) -> Result<Heat> {
        let (mesh, matches, level) = (&run.mesh, run.matches, level(run.matches));
        let mut space = Space::builder(mesh);
        let temperature = space.scalar("temperature", run.family());
        let space = space.build(&run.device)?;

        let conduction = Diffusion::new(temperature, Property::new(&space, matches, "conductivity", 1.0)?);
        let source = Source::new(temperature, Property::new(&space, matches, "source", 0.0)?);
        let (mut form, mut held) = (run.form(&space).on_cells((conduction, source)), Vec::new());
        for (set, flux) in all::<(String, f64)>(matches, "flux") {
            // A misspelt set is the likelier cause of a part that nothing holds, so it is reported first.
            mesh.facet_set(&set)?;
            form = form.on_facet_set(&set, Source::new(temperature, Parameter::new(flux)));
        }
        for (set, [transfer, ambient]) in all::<(String, [f64; 2])>(matches, "convection") {
            let [transfer, ambient] = [transfer, ambient - level].map(Parameter::new);
            form = form.on_facet_set(&set, Convection::new(temperature, transfer, ambient));
            held.extend(nodes_of_facets(mesh, mesh.facet_set(&set)?));
        }

        let (mut constraints, mut fixes) = (Constraints::new(&space), Vec::new());
        if let Some(&value) = matches.get_one::<f64>("fix-boundary") {
            constraints = constraints.fix_boundary(temperature, value - level)?;
            held.extend(nodes_of_facets(mesh, mesh.boundary_facets()));
        }
        for (set, value) in all::<(String, f64)>(matches, "fix") {
            constraints = constraints.fix(temperature, &set, value - level)?;
            held.extend(nodes_of_set(mesh, &set)?);
            fixes.push((set.clone(), Constraints::new(&space).fix(temperature, &set, value)?));
        }
        Ok(Heat { level, space, temperature, form, constraints, fixes, held })
    }

    /// Fails unless each part of the mesh has a held node, without which its steady temperature has no level.
    fn ensure_held(&self, mesh: &Mesh) -> Result<()> {
        let parts = Parts::new(mesh);
        let mut is_held = vec![false; parts.count()];
        self.held.iter().filter_map(|&node| parts.of(node)).for_each(|part| is_held[part] = true);
        let Some(loose) = is_held.iter().position(|&is_held| !is_held) else { return Ok(()) };
        let fault = match (is_held.contains(&true), mesh.boundary_facets().is_empty()) {
            (true, _) => format!("{} has nothing fixed", parts.describe(mesh, loose)),
            (false, true) => "the mesh is closed and has no boundary, so nothing is fixed".to_owned(),
            (false, false) => "nothing is fixed".to_owned(),
        };
        Err(invalid(format_args!("{fault}. Its steady temperature is not determined; use --fix or --convection")))
    }

    fn temperatures(&self, solution: &Vector) -> Result<Vector> {
        let mut temperatures = solution.zeros_like()?;
        temperatures.fill(self.level)?;
        temperatures.add_scaled(1.0, solution)?;
        Ok(temperatures)
    }

    fn write(&self, solution: &Vector, write: impl FnOnce(&Vtu) -> Result<()>) -> Result<()> {
        write(&Vtu::new(&self.space).add(self.temperature, &self.temperatures(solution)?))
    }

    fn draw(&self, matches: &ArgMatches, solution: &Vector, path: &Path) -> Result<()> {
        let (temperatures, mesh) = (self.temperatures(solution)?, self.space.mesh());
        let plot = Plot::new(&self.space, self.temperature, &temperatures);
        let title = match matches.get_one("end-time") {
            Some(&end) => format!("Temperature at time {}", digits(end, 6)),
            None => "Temperature".to_owned(),
        };
        if has_boundary_option(matches) || !matches.contains_id("fix-boundary") || mesh.dimension() < 3 {
            return viewed(plot, matches).title(&title).write(path);
        }
        // The whole surface is at zero, so the picture shows the inside. Some cell lies behind the middle of the centres.
        let depths = || (0..mesh.cell_count()).map(|cell| mesh.cell_centre(cell)[1]);
        let middle = depths().fold(f64::MAX, f64::min).midpoint(depths().fold(f64::MIN, f64::max));
        let half = plot.cut([0.0, middle, 0.0], [0.0, -1.0, 0.0]).view_from([0.6, -1.0, 0.6]);
        viewed(half, matches).title(&format!("{title}, with half of the body cut away")).write(path)
    }

    fn steady(&self, run: &mut Run) -> Result<Vector> {
        self.ensure_held(&run.mesh)?;
        let solution = run.solve(Assembler::new(&self.form, &self.constraints)?)?;
        let flows = reactions(&self.form, &solution, 1, &self.fixes)?;
        run.record("heat_flows", flows.into_iter().map(|(set, flow)| (set, json!(flow[0]))).collect::<Map<_, _>>());
        Ok(solution)
    }

    fn transient(&self, run: &mut Run, end: f64, series: Option<&Path>) -> Result<Vector> {
        let (matches, mut series) = (run.matches, series.map(Pvd::new));
        let mut assembler = Assembler::new(&self.form, &self.constraints)?;
        run.record_size(&assembler.matrix()?);
        let mut solution = self.space.zeros()?;
        solution.fill(given::<f64>(matches, "initial") - self.level)?;
        assembler.impose(&mut solution)?;
        drop(assembler);

        let capacity = Property::new(&self.space, matches, "capacity", 1.0)?;
        let mass = run.form(&self.space).on_cells(Mass::new(self.temperature, capacity));
        let newton = solver::newton(run, Cg::new());
        let mut stepper = Theta::new(&mass, &self.form, &self.constraints, given(matches, "theta"))?.newton(newton);
        let steps: usize = given(matches, "steps");
        let mut status = progress::Throttle::default();
        for step in 0..=steps {
            if step > 0 {
                run.phase("solve")?;
                status.show(format_args!("solve: step {step} of {steps}"));
                stepper.step(&mut solution, end / steps as f64)?;
            }
            if let Some(series) = &mut series {
                run.phase("output")?;
                self.write(&solution, |file| {
                    crate::interrupt::deferred(|| series.add(end * step as f64 / steps as f64, file))
                })?;
            }
        }
        run.record("steps", steps);
        run.phase("output")?;
        Ok(solution)
    }
}

pub fn run(matches: &ArgMatches) -> Result<String> {
    let mut run = Run::start(matches, 1)?;
    let heat = Heat::new(&run)?;
    let solution = match matches.get_one("end-time") {
        Some(&end) => {
            let series = run.outputs.series.clone();
            heat.transient(&mut run, end, series.as_deref())
        }
        None => heat.steady(&mut run),
    }?;
    let level = Parameter::new(heat.level);
    let integral = run.form(&heat.space).on_cells(|p: &Point| p.unknown(heat.temperature).value() + p.get(&level));
    run.record("integral", integral.integrate(&solution)?);
    let values = solution.to_host()?;
    run.record("min", values.iter().map(|value| value + heat.level).reduce(f64::min));
    run.record("max", values.iter().map(|value| value + heat.level).reduce(f64::max));
    run.finish(|path| heat.write(&solution, |file| file.write(path)), |path| heat.draw(matches, &solution, path))
}
