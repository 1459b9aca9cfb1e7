//! Buckling, modes under a preload, and paths through limit points.

use std::f64::consts::PI;

use bainite::kernels::{Force, LinearElasticity, Mass};
use bainite::prelude::*;
use bainite::solve::{ArcLength, buckling, modes};
use bainite_testing::devices;

use crate::problems::scalar_space;
use crate::support::assert_close;

#[test]
fn a_slanted_load_buckles_a_cantilever_in_both_directions() -> Result<()> {
    let mesh = Grid::with_divisions(Shape::Hexahedron, [25, 1, 1]).spanning([0.0; 3], [100.0, 2.0, 3.0]).build()?;
    let (space, u) = Space::vector(&mesh, "u", Lagrange(2), &devices()[0])?;
    let (clamp, steel) = (Constraints::new(&space).fix(u, "left", 0.0)?, LinearElasticity::new(u, 210e3, 0.3));
    let beam = Form::new(&space).on_cells(steel.clone()).on_facet_set("right", Force::new(u, [-0.05, 0.0, -1.0 / 6.0]));
    let geometric = Form::new(&space).on_cells(steel.geometric_stiffness(&solve(&beam, &clamp)?.function(u)?));
    // The eigenvalues of the dense matrices, by LAPACK.
    assert_close(
        &buckling(&beam, &geometric, &clamp, 4)?.factors,
        &[139.06, -212.16, 401.68, -487.33],
        2e-5,
        "factors",
    );

    let unloaded = Form::new(&space).on_cells(steel.geometric_stiffness(&Function::new(&space, u, &space.zeros()?)?));
    assert!(buckling(&beam, &unloaded, &clamp, 1).unwrap_err().to_string().contains("no stress"));
    Ok(())
}

#[test]
fn an_axial_force_changes_a_guided_beams_frequency_as_theory_says() -> Result<()> {
    for device in devices() {
        // Half of a simply supported beam, whose squared frequency is proportional to 1 + P / (Euler's load).
        let mesh = Grid::with_divisions(Shape::Quadrilateral, [10, 1]).spanning([0.0; 2], [1.0, 0.02]).build()?;
        let (space, u) = Space::vector(&mesh, "u", Lagrange(2), &device)?;
        let supports = Constraints::new(&space).fix_component(u, 0, "left", 0.0)?.fix_component(u, 1, "right", 0.0)?;
        let (solid, mass) = (LinearElasticity::new(u, 1.0, 0.0), Form::new(&space).on_cells(Mass::new(u, 1.0)));
        let euler = (0.5 * PI * 0.02).powi(2) / 12.0;
        for share in [-0.5, 2.0] {
            let pull = Force::new(u, [share * euler, 0.0].map(Parameter::new));
            let beam = Form::new(&space).on_cells(solid.clone()).on_facet_set("right", pull);
            let preload = solid.geometric_stiffness(&solve(&beam, &supports)?.function(u)?);
            let found = modes(&beam.on_cells(preload), &mass, &supports, 1)?.values;
            assert_close(&found, &[(1.0 + share) * euler * (0.5 * PI).powi(2)], 5e-3, share);
        }
    }
    Ok(())
}

#[test]
fn the_arc_length_method_rounds_bratus_fold() -> Result<()> {
    for device in devices() {
        // u″ + λ eᵘ = 0 has the solutions with u(½) = 2 ln cosh z and λ = 8 (z / cosh z)², up to λ = 3.5138.
        let (space, u) = scalar_space(&device, &Grid::new(Shape::Line, 16).build()?, Lagrange(3))?;
        let form = Form::new(&space).on_cells(|p: &Point| {
            p.unknown(u).grad().dot(p.test(u).grad()) - p.time() * p.unknown(u).value().exp() * p.test(u).value()
        });
        let mut problem = Assembler::new(&form, &Constraints::new(&space).fix_boundary(u, 0.0)?)?;
        let (mut method, mut state, mut highest) = (ArcLength::new(1.0), space.zeros()?, 0.0_f64);
        for _ in 0..18 {
            method.step(&mut problem, &mut state)?;
            let cosh = (0.5 * space.value_at(u, &state, [0.5, 0.0, 0.0])?).exp();
            assert_close(&[method.load()], &[8.0 * (cosh.acosh() / cosh).powi(2)], 1e-5, "the load");
            highest = highest.max(method.load());
        }
        assert!(highest > 3.49 && method.load() < 2.5, "{highest}, {}", method.load());
    }
    Ok(())
}

#[test]
fn the_arc_length_method_follows_a_support_and_needs_a_load() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &Grid::new(Shape::Line, 8).build()?, Lagrange(2))?;
    // With the conductivity 1 + 2u, u + u² is linear.
    let form = Form::new(&space)
        .on_cells(|p: &Point| (1.0 + 2.0 * p.unknown(u).value()) * p.unknown(u).grad().dot(p.test(u).grad()));
    let held = Constraints::new(&space).fix(u, "left", 0.0)?;
    let (mut method, mut state) = (ArcLength::new(0.2), space.zeros()?);
    let message = method.step(&mut Assembler::new(&form, &held)?, &mut state).unwrap_err().to_string();
    assert!(message.contains("moves nothing"), "{message}");

    let mut problem = Assembler::new(&form, &held.fix(u, "right", |_: [f64; 3], t: f64| t)?)?;
    (0..5).try_for_each(|_| method.step(&mut problem, &mut state).map(drop))?;
    let (end, middle) = (method.load(), space.value_at(u, &state, [0.5, 0.0, 0.0])?);
    assert!(end > 0.5);
    assert_close(&[middle + middle * middle], &[0.5 * (end + end * end)], 1e-6, "Kirchhoff's potential");
    Ok(())
}
