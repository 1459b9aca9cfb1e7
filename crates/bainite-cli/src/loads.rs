//! The loads on an elastic body.

use bainite::kernels::{Force, Pressure};
use bainite::mesh::SetKind;
use bainite::prelude::*;
use clap::{Arg, ArgMatches};

use crate::options::{DECIMAL_POINT, all, number, numbers, on_set, option, repeated};
use crate::property::{Property, Values, setting};
use crate::run::CommandRun;
use crate::solid::SolidModel;
use crate::supports::SupportFlag;
use crate::{invalid, progress};

pub fn options() -> [Arg; 6] {
    [
        repeated("traction", "SET=X,Y,Z", "A force on a unit of area", |text| on_set(text, numbers)),
        repeated("force", "SET=X,Y,Z", "A total force on a set of facets or nodes", |text| on_set(text, numbers)),
        repeated("pressure", "SET=P", "A pressure, which pushes into the body", |text| on_set(text, number)),
        option("gravity", "X,Y,Z", "The acceleration of gravity", numbers).requires("density"),
        repeated("expansion", "[SET=]ALPHA", "The thermal strain for each degree", |text| setting(text, number))
            .requires("temperature-change"),
        repeated("temperature-change", "[SET=]DT", "The degrees above the state without strain", |text| {
            setting(text, number)
        })
        .requires("expansion"),
    ]
}

/// Whether an option loads the body, or moves a support.
pub fn are_given(matches: &ArgMatches) -> bool {
    let moves = |support: &SupportFlag| support.values.iter().any(|&value| value != 0.0);
    options().iter().any(|option| matches.contains_id(option.get_id().as_str()))
        || all(matches, "fix").iter().any(moves)
}

/// The vector that an option gives. In two dimensions it may have a third component that is zero.
fn checked<'a>(option: &str, components: &'a [f64], dimension: usize) -> Result<&'a [f64]> {
    if !(dimension..=3).contains(&components.len()) || components[dimension..].iter().any(|&extra| extra != 0.0) {
        let advice = if components.len() > dimension { DECIMAL_POINT } else { "" };
        let fault = format_args!("--{option} needs {dimension} components on this mesh, not {components:?}{advice}");
        return Err(invalid(fault));
    }
    Ok(&components[..dimension])
}

/// An option's vector as a kernel reads it.
fn vector(option: &str, components: &[f64], dimension: usize) -> Result<impl Fn(&Point) -> Vec3 + use<>> {
    let components: Vec<_> =
        checked(option, components, dimension)?.iter().map(|&value| Parameter::new(value)).collect();
    Ok(move |p: &Point| Vec3::from_fn(|axis| components.get(axis).map_or(Expr::ZERO, |value| p.get(value))))
}

/// The area of a set of facets, by the quadrature of a load on it, so that a force keeps its total on curved facets.
fn area(run: &CommandRun, solid: &SolidModel, set: &str) -> Result<f64> {
    let mut ones = solid.space.zeros()?;
    ones.fill(1.0)?;
    let one = |p: &Point| p.unknown(solid.displacement).value()[0];
    solid.form(run).on_facet_set(set, one).integrate(&ones)
}

/// Adds a force that the nodes of a set share equally.
fn with_nodal_force(form: Form, run: &CommandRun, solid: &SolidModel, set: &str, force: &[f64]) -> Result<Form> {
    let (force, count) = (checked("force", force, solid.dimension)?, run.mesh.node_set(set)?.len());
    if count == 0 {
        return Err(invalid(format_args!("--force {set}: the set is empty, so nothing would be loaded")));
    }
    progress::note(format_args!(
        "the force on {set:?} acts at nodes, so the stress and the displacement beside them depend on the mesh"
    ));
    Ok(form.with_node_load(solid.displacement, set, force.iter().map(|total| total / count as f64)))
}

pub struct Loads {
    /// The body's stiffness with all loads.
    pub form: Form,
    expansion: Property,
    warming: Property,
}

impl Loads {
    pub fn new(run: &CommandRun, solid: &SolidModel) -> Result<Loads> {
        let (matches, space, displacement, dimension) =
            (run.matches, &solid.space, solid.displacement, solid.dimension);
        let (expansion, density) =
            (run.material("expansion", 0.0)?.on(space)?, run.material("density", 0.0)?.on(space)?);
        let warming = Values::of_material(&run.mesh, matches, "temperature-change", 0.0)?.on(space)?;
        let swelling = |p: &Point| p.get(&expansion) * p.get(&warming);
        let gravity = vector("gravity", matches.get_one::<Vec<f64>>("gravity").unwrap_or(&vec![0.0; 3]), dimension)?;
        let mut form = solid.form(run).on_cells(|p: &Point| {
            solid.stiffness(p, swelling(p)) - p.get(&density) * gravity(p).dot(p.test(displacement).value())
        });
        for (set, traction) in all::<(String, Vec<f64>)>(matches, "traction") {
            run.body.loaded_facets(&run.mesh, "traction", &set)?;
            form = form.on_facet_set(&set, Force::new(displacement, vector("traction", &traction, dimension)?));
        }
        for (set, force) in all::<(String, Vec<f64>)>(matches, "force") {
            if run.mesh.set_kind(&set, &[SetKind::Facets, SetKind::Nodes])? == SetKind::Nodes {
                form = with_nodal_force(form, run, solid, &set, &force)?;
                continue;
            }
            run.body.loaded_facets(&run.mesh, "force", &set)?;
            let (force, area) = (vector("force", &force, dimension)?, Parameter::new(area(run, solid, &set)?));
            form = form.on_facet_set(&set, Force::new(displacement, move |p: &Point| force(p) / p.get(&area)));
        }
        for (set, pressure) in all::<(String, f64)>(matches, "pressure") {
            run.body.loaded_facets(&run.mesh, "pressure", &set)?;
            form = form.on_facet_set(&set, Pressure::new(displacement, Parameter::new(pressure)));
        }
        Ok(Loads { form, expansion, warming })
    }

    /// The strain that the body would take along every axis if it were free.
    pub fn swelling(&self, p: &Point) -> Expr {
        p.get(&self.expansion) * p.get(&self.warming)
    }
}
