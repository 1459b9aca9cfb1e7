//! One function for each problem.

use bainite::kernels::{CurlCurl, Diffusion, Force, LinearElasticity, Mass, NeoHookean, Source, Stokes};
use bainite::prelude::*;
use bainite::{Error, ErrorKind};
use serde_json::{Value, json};

use crate::eigen::spectrum;

/// What a case gives its problem.
pub struct Setting {
    pub device: Device,
    pub mesh: Mesh,
    pub order: usize,
    pub rule: Rule,
}

impl Setting {
    fn form(&self, space: &Space) -> Form {
        Form::new(space).with_rule(self.rule.clone())
    }

    fn matrix(&self, space: &Space, kernel: impl Kernel) -> Result<Matrix> {
        Ok(Assembler::unconstrained(&self.form(space).on_cells(kernel))?.system()?.0)
    }
}

/// The load applied to the solution of a positive definite problem whose fixed values are zero, and the entries of
/// its matrix.
fn compliance(form: &Form, constraints: &Constraints) -> Result<(f64, usize)> {
    let (matrix, load) = Assembler::new(form, constraints)?.system()?;
    Ok((load.dot(&Cholesky::new().solve(&matrix, &load)?.vector)?, matrix.entries()))
}

pub fn laplace(setting: &Setting) -> Result<Value> {
    let mut space = Space::builder(&setting.mesh);
    let u = space.scalar("u", Lagrange(setting.order));
    let space = space.build(&setting.device)?;

    let (stiffness, mass) =
        (setting.matrix(&space, Diffusion::new(u, 1.0))?, setting.matrix(&space, Mass::new(u, 1.0))?);
    let form = setting.form(&space).on_cells((Diffusion::new(u, 1.0), Source::new(u, 1.0)));
    let (left, all) = (Constraints::new(&space).fix(u, "left", 0.0)?, Constraints::new(&space).fix_boundary(u, 0.0)?);
    Ok(json!({
        "dofs": space.dofs(),
        "nnz": stiffness.entries(),
        "dofs_on_left": left.constrained_count()?,
        "dofs_on_boundary": all.constrained_count()?,
        "neumann_eigenvalues": spectrum(&stiffness, &mass, &[])?.into_iter().skip(1).take(5).collect::<Vec<_>>(),
        "compliance_left": compliance(&form, &left)?.0,
        "compliance_all": compliance(&form, &all)?.0,
    }))
}

pub fn elasticity(setting: &Setting) -> Result<Value> {
    let mut space = Space::builder(&setting.mesh);
    let u = space.vector("displacement", Lagrange(setting.order));
    let space = space.build(&setting.device)?;

    let (solid, traction) = (LinearElasticity::new(u, 1.0, 0.3), Force::new(u, [0.0, -1.0, 0.0]));
    let form = setting.form(&space).on_cells(solid).on_facet_set("right", traction);
    let (compliance, entries) = compliance(&form, &Constraints::new(&space).fix(u, "left", 0.0)?)?;
    Ok(json!({ "dofs": space.dofs(), "nnz": entries, "compliance": compliance }))
}

pub fn stokes(setting: &Setting) -> Result<Value> {
    let mut space = Space::builder(&setting.mesh);
    let velocity = space.vector("velocity", Lagrange(setting.order));
    let pressure = space.scalar("pressure", Lagrange(setting.order - 1));
    let multiplier = space.global("multiplier");
    let space = space.build(&setting.device)?;

    // In two dimensions the test function has no third component.
    let force = |p: &Point| {
        let [x, y, z] = p.position().to_array();
        Vec3::new(x * y * y - y, x * x * x + x * y, x * z - y * y)
    };
    let fluid = Stokes::new(velocity, pressure, 1.0).with_zero_mean_pressure(multiplier);
    let form = setting.form(&space).on_cells((fluid, Force::new(velocity, force)));
    let (matrix, load) = Assembler::new(&form, &Constraints::new(&space).fix_boundary(velocity, 0.0)?)?.system()?;
    let solution = Lu::new().solve(&matrix, &load)?.vector;

    let root_of =
        |square: &dyn Fn(&Point) -> Expr| setting.form(&space).on_cells(square).integrate(&solution).map(f64::sqrt);
    Ok(json!({
        "velocity_dofs": space.field_range(velocity)?.len(),
        "pressure_dofs": space.field_range(pressure)?.len(),
        "velocity_l2": root_of(&|p| p.unknown(velocity).value().dot(p.unknown(velocity).value()))?,
        "pressure_l2": root_of(&|p| p.unknown(pressure).value().powi(2))?,
        "compliance": load.dot(&solution)?,
    }))
}

pub fn sipg(setting: &Setting) -> Result<Value> {
    let mut space = Space::builder(&setting.mesh);
    let field = space.scalar("u", Discontinuous(setting.order));
    let space = space.build(&setting.device)?;

    let penalty = |p: &Point, (u, du): (Expr, Vec3), (v, dv): (Expr, Vec3)| {
        40.0 / p.facet_size() * u * v - du.dot(p.normal()) * v - dv.dot(p.normal()) * u
    };
    let between_cells = |p: &Point| {
        let u = (p.jump(|p| p.unknown(field).value()), p.average(|p| p.unknown(field).grad()));
        let v = (p.jump(|p| p.test(field).value()), p.average(|p| p.test(field).grad()));
        penalty(p, u, v)
    };
    let on_wall = |p: &Point| {
        let (u, v) = (p.unknown(field), p.test(field));
        penalty(p, (u.value(), u.grad()), (v.value(), v.grad()))
    };
    let cells = setting.form(&space).on_cells((Diffusion::new(field, 1.0), Source::new(field, 1.0)));
    let (inner, free) = (cells.on_interior_facets(between_cells), Constraints::new(&space));
    let (left, entries) = compliance(&inner.clone().on_facet_set("left", on_wall), &free)?;
    let (all, _) = compliance(&inner.on_boundary(on_wall), &free)?;
    Ok(json!({ "dofs": space.dofs(), "nnz": entries, "compliance_left": left, "compliance_all": all }))
}

pub fn maxwell(setting: &Setting) -> Result<Value> {
    let mut space = Space::builder(&setting.mesh);
    let u = space.vector("electric field", Nedelec(setting.order));
    let space = space.build(&setting.device)?;

    let (stiffness, mass) =
        (setting.matrix(&space, CurlCurl::new(u, 1.0))?, setting.matrix(&space, Mass::new(u, 1.0))?);
    let walls = Constraints::new(&space).fix_boundary(u, 0.0)?;
    let eigenvalues = spectrum(&stiffness, &mass, &walls.constrained()?)?;
    let zeros = eigenvalues.partition_point(|&value| value < 1e-6);
    Ok(json!({
        "dofs": space.dofs(),
        "nnz": stiffness.entries(),
        "free_dofs": walls.free_count()?,
        "zero_eigenvalues": zeros,
        "eigenvalues": eigenvalues.into_iter().skip(zeros).take(6).collect::<Vec<_>>(),
    }))
}

/// Plain Newton from zero.
fn equilibrium(assembler: &mut Assembler) -> Result<Vector> {
    let (mut u, mut tangent, mut residual) = (assembler.space().zeros()?, assembler.matrix()?, assembler.vector()?);
    for _ in 0..30 {
        assembler.linearise(&u, &mut tangent, &mut residual)?;
        if residual.norm()? < 1e-12 {
            return Ok(u);
        }
        u.add_scaled(-1.0, &Lu::new().solve(&tangent, &residual)?.vector)?;
    }
    Err(Error::new(ErrorKind::Solver, "Newton's method has not converged in 30 steps"))
}

pub fn neo_hookean(setting: &Setting) -> Result<Value> {
    let mut space = Space::builder(&setting.mesh);
    let u = space.vector("displacement", Lagrange(setting.order));
    let space = space.build(&setting.device)?;

    let rubber = NeoHookean::new(u, 10.0, 0.3);
    let form = setting.form(&space).on_cells(rubber.clone()).on_facet_set("right", Force::new(u, [0.0, -0.2, 0.0]));
    let solution = equilibrium(&mut Assembler::new(&form, &Constraints::new(&space).fix(u, "left", 0.0)?)?)?;

    let mean = |axis: usize| {
        setting.form(&space).on_facet_set("right", |p: &Point| p.unknown(u).value()[axis]).integrate(&solution)
    };
    Ok(json!({
        "dofs": space.dofs(),
        "strain_energy": setting.form(&space).on_cells(|p: &Point| rubber.energy(p)).integrate(&solution)?,
        "mean_displacement_right": [mean(0)?, mean(1)?, mean(2)?],
    }))
}
