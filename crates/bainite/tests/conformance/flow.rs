//! The Navier–Stokes kernel, and the preconditioner for it.

use std::f64::consts::TAU;

use bainite::kernels::NavierStokes;
use bainite::prelude::*;
use bainite::solve::{Gmres, Newton};
use bainite_testing::devices;

use crate::support::{assert_close, irregular};

fn fluid(device: &Device, mesh: &Mesh, order: usize) -> Result<(Space, Field<Vectorial>, Field<Scalar>)> {
    let mut space = Space::builder(mesh);
    let (u, p) = (space.vector("u", Lagrange(order)), space.scalar("p", Lagrange(1)));
    Ok((space.build(device)?, u, p))
}

#[test]
fn linear_elements_converge_to_kovasznays_flow_at_second_order() -> Result<()> {
    let rate = 20.0 - TAU.hypot(20.0);
    let exact = move |[x, y, _]: [f64; 3]| {
        [1.0 - (rate * x).exp() * (TAU * y).cos(), rate / TAU * (rate * x).exp() * (TAU * y).sin()]
    };
    let error = |divisions: usize| -> Result<f64> {
        let (space, u, p) = fluid(&devices()[0], &irregular(Shape::Triangle, divisions, 1), 1)?;
        let walls = Constraints::new(&space).fix_boundary(u, exact)?.tie(space.field_range(p)?.start, &[], 0.0)?;
        // Re 40, at a density other than 1.
        let flow = solve(&Form::new(&space).on_cells(NavierStokes::new(u, p, 2.0, 0.05)), &walls)?;
        let (values, points) = (flow.to_host()?, space.dof_points(u)?);
        let squares = points.iter().zip(values).enumerate().map(|(k, (&x, value))| (value - exact(x)[k % 2]).powi(2));
        Ok((squares.sum::<f64>() / points.len() as f64).sqrt())
    };
    let [coarse, fine] = [error(20)?, error(40)?];
    assert!(fine < 5e-3 && coarse / fine > 3.0, "{coarse} and {fine}");
    Ok(())
}

#[test]
fn a_fluid_under_its_weight_stays_at_rest() -> Result<()> {
    for device in devices() {
        let (space, u, p) = fluid(&device, &irregular(Shape::Triangle, 4, 1), 1)?;
        let form = Form::new(&space).on_cells(NavierStokes::new(u, p, 1000.0, 10.0).with_force([0.0, -9810.0]));
        let tank =
            ["left", "right", "bottom"].iter().try_fold(Constraints::new(&space), |all, set| all.fix(u, set, 0.0))?;
        let flow = solve(&form, &tank)?;
        assert_close(&[space.value_at(p, &flow, [0.5, 0.25, 0.0])?], &[0.75 * 9810.0], 1e-8, "the pressure");
        assert!(space.value_at(u, &flow, [0.5, 0.5, 0.0])?.iter().all(|speed| speed.abs() < 1e-8));
    }
    Ok(())
}

#[test]
fn the_triangular_preconditioner_bears_convection() -> Result<()> {
    for device in devices() {
        let (space, u, p) = fluid(&device, &Grid::new(Shape::Quadrilateral, 12).build()?, 2)?;
        let form = Form::new(&space).on_cells(NavierStokes::new(u, p, 1.0, 0.01).without_stabilisation());
        let lid = Constraints::new(&space).fix(u, "top", [1.0, 0.0])?;
        let walls = ["left", "right", "bottom"].iter().try_fold(lid, |all, set| all.fix(u, set, 0.0))?;
        let (mut cavity, mut state) = (Assembler::new(&form, &walls)?, space.zeros()?);
        // The pressure has no level, so there are no factors.
        let report = Newton::new().linear_solver(Gmres::new().max_iterations(150)).solve(&mut cavity, &mut state)?;
        assert!(report.iterations <= 8, "{report}");
        // Ghia, Ghia and Shin (1982), at Re 100.
        assert_close(&[space.value_at(u, &state, [0.5, 0.4531, 0.0])?[0]], &[-0.2109], 0.06, "the backflow");
    }
    Ok(())
}
