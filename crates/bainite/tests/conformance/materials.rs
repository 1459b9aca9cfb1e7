//! The limits of the ready-made solids.

use bainite::kernels::{J2Plasticity, LinearElasticity};
use bainite::prelude::*;

use crate::problems::{assert_refused, vector_space};
use crate::support::{assert_close, assert_same_matrix, irregular, noise};

fn sheet(precision: Precision) -> Result<(Space, Field<Vectorial>)> {
    let mut builder = Space::builder(&irregular(Shape::Triangle, 4, 1));
    let u = builder.vector("u", Lagrange(1));
    Ok((builder.build(&open_device(BackendKind::Cpu, precision)?)?, u))
}

#[test]
fn plane_stress_is_not_axisymmetric() -> Result<()> {
    let (space, u) = sheet(Precision::F64)?;
    let form = Form::new(&space).axisymmetric().on_cells(LinearElasticity::new(u, 1.0, 0.3).plane_stress());
    assert_refused(Assembler::unconstrained(&form), "this form is axisymmetric");
    Ok(())
}

#[test]
fn a_plastic_step_starts_with_the_elastic_tangent_in_either_precision() -> Result<()> {
    for precision in [Precision::F32, Precision::F64] {
        let (space, u) = sheet(precision)?;
        let metal = J2Plasticity::new(&space, u, Rule::Degree(1), 200.0, 0.3, 100.0)?.with_linear_hardening(5.0);
        let mut plastic = Assembler::unconstrained(&Form::new(&space).on_cells(metal))?;
        let (state, mut tangent) = (Vector::from_host(space.device(), &noise(space.dofs(), 2))?, plastic.matrix()?);
        plastic.commit(&state)?;
        plastic.jacobian(&state, &mut tangent)?;
        let elastic = Form::new(&space).on_cells(LinearElasticity::new(u, 200.0, 0.3));
        let stiffness = Assembler::unconstrained(&elastic)?.system()?.0;
        assert_same_matrix(&tangent.to_host()?, &stiffness.to_host()?, 1e-5, format_args!("{precision:?}"));
    }
    Ok(())
}

/// Hill's solution in plane strain without hardening. The yield stress in shear is k, and the plastic zone ends at c.
#[test]
fn a_thick_cylinder_yields_as_hill_says_and_stays_on_the_device() -> Result<()> {
    let (young, poisson, k, outer) = (1000.0, 0.499, 1.0, 2.0_f64);
    let pressure = |c: f64| k * (1.0 - (c / outer).powi(2) + 2.0 * c.ln());
    let widening = |c: f64| 2.0 * k * c * c * (1.0 - poisson * poisson) / (young * outer);
    let mesh = Grid::with_divisions(Shape::Quadrilateral, [20, 1]).spanning([1.0, 0.0], [outer, 0.1]).build()?;
    for device in bainite_testing::fresh_devices() {
        // Two points a direction keep the quadratic cells from locking.
        let ((space, u), rule) = (vector_space(&device, &mesh, Serendipity(2))?, Rule::Degree(3));
        let metal = J2Plasticity::new(&space, u, rule.clone(), young, poisson, k * 3.0_f64.sqrt())?;
        let form = Form::new(&space).axisymmetric().with_rule(rule).on_cells(metal);
        let form = form.on_facet_set("left", |p: &Point| p.time() * p.normal().dot(p.test(u).value()));
        let ends = Constraints::new(&space).fix_component(u, 1, "bottom", 0.0)?.fix_component(u, 1, "top", 0.0)?;
        let (mut problem, mut found) = (Assembler::new(&form, &ends)?, space.zeros()?);
        let (mut newton, mut last) =
            (bainite::solve::Newton::new().linear_solver(bainite::solve::Gmres::new().restart(30)), 0.0);
        for c in [1.0, 1.25, 1.5, 1.75] {
            let before = device.counters();
            newton.advance(&mut problem, &mut found, last, pressure(c))?;
            let after = device.counters();
            let is_scalars =
                after.downloaded_bytes - before.downloaded_bytes <= 24 * (after.downloads - before.downloads);
            assert!(c == 1.0 || (after.allocations == before.allocations && is_scalars), "{c} on {device}");
            last = pressure(c);
            let radial = space.value_at(u, &found, [outer, 0.0, 0.0])?[0];
            assert_close(&[radial], &[widening(c)], 2e-3, format_args!("a plastic zone to {c} on {device}"));
        }
    }
    Ok(())
}

#[test]
fn a_fluid_of_varying_viscosity_turns_rigidly_without_stress() -> Result<()> {
    let mut builder = Space::builder(&irregular(Shape::Triangle, 3, 1));
    let (u, p) = (builder.vector("u", Lagrange(2)), builder.scalar("p", Lagrange(1)));
    let space = builder.build(&bainite_testing::devices()[0])?;
    let form =
        Form::new(&space).on_cells(bainite::kernels::Stokes::new(u, p, |p: &Point| 1.0 + p.position()[0].powi(2)));
    let (mut turning, mut residual) = (space.zeros()?, space.zeros()?);
    space.interpolate(u, |x: [f64; 3]| [-x[1], x[0]], &mut turning)?;
    Assembler::unconstrained(&form)?.residual(&turning, &mut residual)?;
    assert!(residual.max_norm()? < 1e-13, "{}", residual.max_norm()?);
    Ok(())
}
