//! The heat problem that the options state, and its equations.

use std::collections::HashSet;

use bainite::kernels::{Convection, Diffusion, Source};
use bainite::mesh::Facet;
use bainite::prelude::*;

use super::conditions::Conditions;
use crate::body::BodyMeasure;
use crate::options::{all, given};
use crate::parts::nodes_of_set;
use crate::property::{Property, Setting, Values};
use crate::run::CommandRun;
use crate::{invalid, periodic};

/// The name of the facet set that `--fix-boundary` fixes.
pub const BOUNDARY: &str = "--fix-boundary";

pub struct Heat {
    /// The unknown is the temperature above this, so that small differences at 300 K are not lost in rounding.
    pub level: f64,
    pub space: Space,
    pub temperature: Field<Scalar>,
    pub measure: BodyMeasure,
    pub conditions: Conditions,
    pub conductivity: Values,
    conductivity_on_device: Property,
}

impl Heat {
    pub fn new(run: &CommandRun) -> Result<Heat> {
        let (mut mesh, matches) = (run.mesh.clone(), run.matches);
        let sources: Vec<Setting> = [(None, 0.0)].into_iter().chain(all(matches, "source")).collect();
        let mut conditions = Conditions {
            fixed: all(matches, "fix"),
            fluxes: all(matches, "flux"),
            convection: all(matches, "convection"),
            source: Values::new(&mesh, "source", &sources)?,
            initial: matches.contains_id("end-time").then(|| given(matches, "initial")),
        };
        let named = named_facets(run, &conditions)?;
        if let Some(&value) = matches.get_one("fix-boundary") {
            mesh = mesh.with_facet_set(BOUNDARY, remaining_surface(run, named)?)?;
            conditions.fixed.insert(0, (BOUNDARY.to_owned(), value));
        }
        let conductivity = Values::of_material(&mesh, matches, "conductivity", 1.0)?;
        run.body.ensure_told_apart("conductivity", &conductivity)?;

        let mut space = Space::builder(&mesh);
        let temperature = space.scalar("temperature", run.family());
        let space = space.build(&run.device)?;
        // The given temperature that is nearest to zero, if all have one sign.
        let [low, high] = conditions.given_range();
        let level = if low <= high { 0.0_f64.clamp(low, high) } else { 0.0 };
        let (measure, conductivity_on_device) = (run.body.measure(&space)?, conductivity.on(&space)?);
        Ok(Heat { level, space, temperature, measure, conditions, conductivity, conductivity_on_device })
    }

    /// An empty form that integrates over the body.
    pub fn form(&self, run: &CommandRun) -> Form {
        self.measure.apply(run.with_rule(Form::new(&self.space)))
    }

    /// The residual of conduction under some conditions, and the constraints.
    pub fn equations(&self, run: &CommandRun, conditions: &Conditions) -> Result<(Form, Constraints)> {
        let temperature = self.temperature;
        let conduction = Diffusion::new(temperature, self.conductivity_on_device.clone());
        let mut form =
            self.form(run).on_cells((conduction, Source::new(temperature, conditions.source.on(&self.space)?)));
        for (set, flux) in &conditions.fluxes {
            form = form.on_facet_set(set, Source::new(temperature, Parameter::new(*flux)));
        }
        for &(ref set, [transfer, ambient]) in &conditions.convection {
            let [transfer, ambient] = [transfer, ambient - self.level].map(Parameter::new);
            form = form.on_facet_set(set, Convection::new(temperature, transfer, ambient));
        }
        let mut constraints = Constraints::new(&self.space);
        for (set, value) in &conditions.fixed {
            constraints = constraints.fix(temperature, set, value - self.level)?;
        }
        Ok((form, periodic::tied(constraints, temperature, &run.body.periodic)?))
    }

    /// The integral of the temperature over the body.
    pub fn integral(&self, run: &CommandRun, solution: &Vector) -> Result<f64> {
        let level = Parameter::new(self.level);
        self.form(run).on_cells(|p: &Point| p.unknown(self.temperature).value() + p.get(&level)).integrate(solution)
    }

    pub fn vector(&self, values: &[f64]) -> Result<Vector> {
        let mut vector = self.space.zeros()?;
        vector.copy_from_host(values).map(|()| vector)
    }

    /// The temperatures for some values of the unknowns.
    pub fn temperatures(&self, values: &[f64]) -> Result<Vector> {
        self.vector(&values.iter().map(|value| value + self.level).collect::<Vec<_>>())
    }

    pub fn file<'a>(&'a self, temperatures: &'a Vector) -> Vtu<'a> {
        Vtu::new(&self.space).add(self.temperature, temperatures)
    }
}

/// The facets on which the conditions act. It fails if a set is misspelt or empty.
fn named_facets(run: &CommandRun, conditions: &Conditions) -> Result<HashSet<Facet>> {
    let (mesh, mut named) = (&run.mesh, HashSet::new());
    let fluxes = conditions.fluxes.iter().map(|(set, _)| ("flux", set));
    for (option, set) in fluxes.chain(conditions.convection.iter().map(|(set, _)| ("convection", set))) {
        named.extend(run.body.loaded_facets(mesh, option, set)?);
    }
    for (set, _) in &conditions.fixed {
        let nodes = nodes_of_set(mesh, set)?;
        match mesh.facet_set(set) {
            Ok(facets) => named.extend(facets),
            Err(_) if run.matches.contains_id("fix-boundary") => {
                let nodes: HashSet<u32> = nodes.into_iter().collect();
                let is_covered = |&&facet: &&Facet| mesh.facet_nodes(facet).all(|node| nodes.contains(&node));
                named.extend(mesh.boundary_facets().iter().filter(is_covered));
            }
            Err(_) => {}
        }
    }
    Ok(named)
}

/// The body's surface without the `named` facets. Periodic sides and the axis of revolution lie inside the body.
fn remaining_surface(run: &CommandRun, mut named: HashSet<Facet>) -> Result<Vec<Facet>> {
    let (mesh, body) = (&run.mesh, &run.body);
    for set in body.periodic.iter().flat_map(|pair| [&pair.source, &pair.target]) {
        named.extend(mesh.facet_set(set)?);
    }
    let remains = |facet: &Facet| !named.contains(facet) && body.has_area(mesh, *facet);
    let facets: Vec<_> = mesh.boundary_facets().iter().copied().filter(remains).collect();
    if facets.is_empty() {
        let cause = if named.is_empty() { "the mesh is closed" } else { "every face is named or periodic" };
        return Err(invalid(format_args!("{cause}, so nothing is fixed by --fix-boundary")));
    }
    Ok(facets)
}
