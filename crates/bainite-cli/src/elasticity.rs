//! `bainite elasticity`.

use bainite::kernels::{Force, Pressure};
use bainite::prelude::*;
use clap::{ArgMatches, Command};
use serde_json::{Map, json};

use crate::body::Discipline;
use crate::invalid;
use crate::options::{DECIMAL_POINT, all, analysis, number, numbers, on_set, option, repeated, viewed};
use crate::output::digits;
use crate::property::{Values, setting};
use crate::reactions::reactions;
use crate::run::CommandRun;
use crate::solid::{self, SolidModel};
use crate::stress::Stress;

const EXAMPLES: &str = "\
Examples:
  A steel block that is held on the left and pulled down on the right:
    bainite elasticity --grid hex:6 --young 210e9 --poisson 0.3 \\
      --fix left --traction right=0,0,-1e6 --plot block.png
  A thin sheet that is held on the left and stretched by 1 mm:
    bainite elasticity --grid quad:30 --plane-stress --thickness 0.002 --young 70e9 --poisson 0.33 \\
      --fix left --fix right:x=0.001 --out sheet.vtu";

pub fn command() -> Command {
    let own = [
        repeated("traction", "SET=X,Y,Z", "A force on a unit of area", |text| on_set(text, numbers)),
        repeated("force", "SET=X,Y,Z", "A total force, spread evenly over the set", |text| on_set(text, numbers)),
        repeated("pressure", "SET=P", "A pressure, which pushes into the body", |text| on_set(text, number)),
        option("gravity", "X,Y,Z", "The acceleration of gravity", numbers).requires("density"),
        repeated("expansion", "[SET=]ALPHA", "The thermal strain for each degree", |text| setting(text, number))
            .requires("temperature-change"),
        repeated("temperature-change", "[SET=]DT", "The degrees above the state without strain", |text| {
            setting(text, number)
        })
        .requires("expansion"),
    ];
    analysis("elasticity", "Solve for displacement and stress at small strain", solid::options().into_iter().chain(own))
        .after_help(EXAMPLES)
        .mut_arg("order", |order| order.help(solid::ORDER_HELP))
}

/// The vector that an option gives. In two dimensions it may have a third component that is zero.
fn vector(option: &str, components: &[f64], dimension: usize) -> Result<impl Fn(&Point) -> Vec3 + use<>> {
    if !(dimension..=3).contains(&components.len()) || components[dimension..].iter().any(|&extra| extra != 0.0) {
        let advice = if components.len() > dimension { DECIMAL_POINT } else { "" };
        let fault = format_args!("--{option} needs {dimension} components on this mesh, not {components:?}{advice}");
        return Err(invalid(fault));
    }
    let components: Vec<_> = components[..dimension].iter().map(|&value| Parameter::new(value)).collect();
    Ok(move |p: &Point| Vec3::from_fn(|axis| components.get(axis).map_or(Expr::ZERO, |value| p.get(value))))
}

/// The area of a set of facets, by the quadrature of a load on it, so that a force keeps its total on curved facets.
fn area(run: &CommandRun, solid: &SolidModel, set: &str) -> Result<f64> {
    let mut ones = solid.space.zeros()?;
    ones.fill(1.0)?;
    let one = |p: &Point| p.unknown(solid.displacement).value()[0];
    solid.form(run).on_facet_set(set, one).integrate(&ones)
}

pub fn run(matches: &ArgMatches) -> Result<String> {
    let mut run = CommandRun::start(matches, Discipline::Mechanics)?;
    let solid = SolidModel::new(&run)?;
    let (space, displacement, dimension) = (&solid.space, solid.displacement, solid.dimension);
    let (expansion, density) = (run.material("expansion", 0.0)?.on(space)?, run.material("density", 0.0)?.on(space)?);
    let warming = Values::of_material(&run.mesh, matches, "temperature-change", 0.0)?.on(space)?;
    let swelling = |p: &Point| p.get(&expansion) * p.get(&warming);
    let gravity = vector("gravity", matches.get_one::<Vec<f64>>("gravity").unwrap_or(&vec![0.0; 3]), dimension)?;
    let mut form = solid.form(&run).on_cells(|p: &Point| {
        solid.stiffness(p, swelling(p)) - p.get(&density) * gravity(p).dot(p.test(displacement).value())
    });
    for (set, traction) in all::<(String, Vec<f64>)>(matches, "traction") {
        run.body.loaded_facets(&run.mesh, "traction", &set)?;
        form = form.on_facet_set(&set, Force::new(displacement, vector("traction", &traction, dimension)?));
    }
    for (set, force) in all::<(String, Vec<f64>)>(matches, "force") {
        run.body.loaded_facets(&run.mesh, "force", &set)?;
        let (force, area) = (vector("force", &force, dimension)?, Parameter::new(area(&run, &solid, &set)?));
        form = form.on_facet_set(&set, Force::new(displacement, move |p: &Point| force(p) / p.get(&area)));
    }
    for (set, pressure) in all::<(String, f64)>(matches, "pressure") {
        run.body.loaded_facets(&run.mesh, "pressure", &set)?;
        form = form.on_facet_set(&set, Pressure::new(displacement, Parameter::new(pressure)));
    }
    let assembler = Assembler::new(&form, &solid.constraints)?;
    solid.ensure_held(&run.body)?;

    let solution = run.solve(assembler)?;
    let values = solution.to_host()?;
    let along = |axis: usize| values.iter().copied().skip(axis).step_by(dimension);
    let extremes = |pick: fn(f64, f64) -> f64| (0..dimension).map(|axis| along(axis).reduce(pick)).collect::<Vec<_>>();
    run.record("max_displacement", solid.longest(&values));
    run.record("displacement_min", extremes(f64::min));
    run.record("displacement_max", extremes(f64::max));

    let stress = Stress::new(&solid, run.order, &solution, swelling)?;
    stress.ensure_resolved(&solid, &run.material("young", f64::NAN)?, &solution, &values)?;
    run.record("max_von_mises", stress.max_von_mises);
    let energy = solid.form(&run).on_cells(|p: &Point| solid.energy(p, swelling(p)));
    run.record("strain_energy", energy.integrate(&solution)?);
    let sets = solid.supports.iter().map(String::as_str);
    let reactions = reactions((&form, &solid.constraints), &solution, displacement, sets)?.into_iter();
    run.record("reactions", reactions.map(|(set, force)| (set.to_owned(), json!(force))).collect::<Map<_, _>>());
    run.finish(
        |path| stress.file().add_from(space, displacement, &solution).write(path),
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
