//! `bainite heat`.

use bainite::prelude::*;
use clap::{ArgMatches, Command};

use crate::invalid;
use crate::options::{all, analysis, number, on_set, positive, repeated};
use crate::parts::{Parts, nodes_of_facets, nodes_of_set};
use crate::property::{Property, setting};
use crate::run::Run;

pub fn command() -> Command {
    let own = [
        repeated("conductivity", "[SET=]K", "The thermal conductivity [default: 1]", |text| setting(text, positive)),
        repeated("source", "[SET=]F", "The heat made in a unit of volume [default: 1]", |text| setting(text, number)),
        repeated("fix", "SET=VALUE", "Fix the temperature [default: 0 on the whole boundary]", |text| {
            on_set(text, number)
        }),
    ];
    analysis("heat", "Solve for a temperature: -div(K grad u) = F", own)
}

/// Fails unless each part of the mesh has one of the `held` nodes, without which its temperature has no level.
fn ensure_held(mesh: &Mesh, held: &[u32]) -> Result<()> {
    let parts = Parts::new(mesh);
    let mut is_held = vec![false; parts.count()];
    held.iter().filter_map(|&node| parts.of(node)).for_each(|part| is_held[part] = true);
    let Some(loose) = is_held.iter().position(|&is_held| !is_held) else { return Ok(()) };
    let fault = match (is_held.contains(&true), mesh.boundary_facets().is_empty()) {
        (true, _) => format!("{} has nothing fixed", parts.describe(mesh, loose)),
        (false, true) => "the mesh is closed and has no boundary, so nothing is fixed".to_owned(),
        (false, false) => "nothing is fixed".to_owned(),
    };
    Err(invalid(format_args!("{fault}. Its temperature is not determined; use --fix SET=VALUE")))
}

pub fn run(matches: &ArgMatches) -> Result<String> {
    let mut run = Run::start(matches)?;
    let mesh = run.mesh.clone();
    let mut space = Space::builder(&mesh);
    let temperature = space.scalar("temperature", run.family());
    let space = space.build(&run.device)?;

    let conductivity = Property::new(&space, matches, "conductivity", 1.0)?;
    let source = Property::new(&space, matches, "source", 1.0)?;
    let form = run.form(&space).on_cells(|p: &Point| {
        let (u, v) = (p.unknown(temperature), p.test(temperature));
        p.get(&conductivity) * u.grad().dot(v.grad()) - p.get(&source) * v.value()
    });

    let fixes: Vec<(String, f64)> = all(matches, "fix");
    let (mut constraints, mut held) = (Constraints::new(&space), Vec::new());
    for (set, value) in &fixes {
        constraints = constraints.fix(temperature, set, *value)?;
        held.extend(nodes_of_set(&mesh, set)?);
    }
    if fixes.is_empty() {
        constraints = constraints.fix_boundary(temperature, 0.0)?;
        held = nodes_of_facets(&mesh, mesh.boundary_facets());
    }
    ensure_held(&mesh, &held)?;

    let solution = run.solve(&mut Assembler::new(&form, &constraints)?)?;
    let integral = run.form(&space).on_cells(|p: &Point| p.unknown(temperature).value()).integrate(&solution)?;
    let values = solution.to_host()?;
    run.record("integral", integral);
    run.record("min", values.iter().copied().fold(f64::INFINITY, f64::min));
    run.record("max", values.iter().copied().fold(f64::NEG_INFINITY, f64::max));
    run.finish(|path| Vtu::new(&space).add(temperature, &solution).write(path))
}
