//! Newton's method and time stepping, against exact solutions.

use std::f64::consts::PI;

use bainite_assembly::{Assembler, Form, Newmark, Parameter, Point, PointData, Rule, Theta};
use bainite_backend::{Counters, Precision};
use bainite_element::Family::Lagrange;
use bainite_element::Shape::Quadrilateral;
use bainite_error::Result;
use bainite_kernel::Mat3;
use bainite_mesh::Grid;
use bainite_solve::{Cg, Gmres, Lu, Newton};
use bainite_space::{Constraints, Space};
use bainite_sparse::Vector;
use bainite_testing::{all_devices, devices, fresh_devices};

use crate::models::{irregular, scalar_space, vector_space};
use crate::problems::distance;

#[track_caller]
fn assert_stayed_on_device(before: Counters, after: Counters) {
    assert_eq!(after.allocations, before.allocations);
    assert!(after.downloaded_bytes - before.downloaded_bytes <= 24 * (after.downloads - before.downloads));
    assert!(after.uploaded_bytes - before.uploaded_bytes <= 32 * (after.uploads - before.uploads));
}

#[test]
fn a_conductivity_that_varies_gives_the_kirchhoff_solution() -> Result<()> {
    for device in all_devices() {
        let (space, u) = scalar_space(&device, &irregular(Quadrilateral, 10)?, 2)?;
        let form = Form::new(&space)
            .on_cells(|p: &Point| p.unknown(u).value().exp() * p.unknown(u).grad().dot(p.test(u).grad()));
        let ends = Constraints::new(&space).fix(u, "left", 0.0)?.fix(u, "right", 1.0)?;
        let (mut found, mut exact, mut problem) = (space.zeros()?, space.zeros()?, Assembler::new(&form, &ends)?);
        let mut newton = Newton::new();
        let report = newton.solve(&mut problem, &mut found)?;
        space.interpolate(u, |x: [f64; 3]| (x[0] * 1.0_f64.exp_m1()).ln_1p(), &mut exact)?;
        assert!(report.iterations <= 7 && distance(&found.to_host()?, &exact.to_host()?) < 1e-4, "{device} {report}");
        assert!(device.precision() == Precision::F32 || report.residual <= 1e-8);
        // From a solution, the first residual is little more than rounding.
        assert!(newton.solve(&mut problem, &mut found)?.iterations <= 3, "{device}");
    }
    Ok(())
}

#[test]
fn a_field_with_small_numbers_converges_beside_one_with_large_numbers() -> Result<()> {
    let mut space = Space::builder(&Grid::new(Quadrilateral, 4).build()?);
    let (stiff, soft) = (space.scalar("stiff", Lagrange(1)), space.scalar("soft", Lagrange(1)));
    let space = space.build(&devices()[0])?;
    let ends = Constraints::new(&space).fix(stiff, "left", 0.0)?.fix(stiff, "right", 1e-4)?.fix(soft, "left", 0.0)?;
    // The second field has the size of a temperature, or of a trace of a chemical.
    for unit in [10.0, 1e-9] {
        let size = Parameter::new(unit);
        let form = Form::new(&space).on_cells(|p: &Point| {
            let (u, t, v, size) = (p.unknown(stiff), p.unknown(soft), p.test(soft), p.get(&size));
            2e11 * (u.grad().dot(p.test(stiff).grad()) - 1e-4 * t.value() / size * p.test(stiff).value())
                + (1.0 + t.value() / size) * t.grad().dot(v.grad())
                - 3.0 * size * v.value()
        });
        for mut newton in [Newton::new(), Newton::new().linear_solver(Lu::new())] {
            let mut found = space.zeros()?;
            let report = newton.solve(&mut Assembler::new(&form, &ends)?, &mut found)?;
            // With s = t / size, s + s²/2 = 3 (x − x²/2).
            let end = space.value_at(soft, &found, [1.0, 0.5, 0.0])? / unit;
            assert!((end - 1.0).abs() < 1e-6, "{end} for {unit}: {report}");
        }
    }
    Ok(())
}

#[test]
fn a_field_whose_solution_is_zero_does_not_hold_newton_up() -> Result<()> {
    let mut space = Space::builder(&Grid::new(Quadrilateral, 4).build()?);
    let (velocity, pressure) = (space.vector("velocity", Lagrange(2)), space.scalar("pressure", Lagrange(1)));
    let space = space.build(&devices()[0])?;
    let at_rest = Form::new(&space).on_cells(|p: &Point| {
        let (u, v) = (p.unknown(velocity), p.test(velocity));
        u.grad().ddot(v.grad()) + (u.grad() * u.value()).dot(v.value()) + 9.81 * v.value()[1]
            - p.unknown(pressure).value() * v.div()
            - p.test(pressure).value() * u.div()
    });
    let mut tank = Constraints::new(&space);
    for wall in ["left", "bottom", "right"] {
        tank = tank.fix(velocity, wall, [0.0, 0.0])?;
    }
    let mut found = space.zeros()?;
    let report = Newton::new().solve(&mut Assembler::new(&at_rest, &tank)?, &mut found)?;
    assert!(report.iterations <= 4 && (space.value_at(pressure, &found, [0.0; 3])? - 9.81).abs() < 1e-5, "{report}");
    Ok(())
}

#[test]
fn the_line_search_converges_where_whole_steps_diverge() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &irregular(Quadrilateral, 3)?, 1)?;
    let form = Form::new(&space).on_cells(|p: &Point| (p.unknown(u).value() - 4.0).atan() * p.test(u).value());
    let (mut problem, mut found) = (Assembler::unconstrained(&form)?, space.zeros()?);
    Newton::new().solve(&mut problem, &mut found)?;
    assert!(distance(&found.to_host()?, &[4.0; 16]) < 1e-8);
    assert!(Newton::new().without_line_search().solve(&mut problem, &mut space.zeros()?).is_err());
    Ok(())
}

#[test]
fn load_stepping_names_the_limit_load() -> Result<()> {
    // Bratu's problem on an interval has no solution past 3.5138.
    let mesh = Grid::with_divisions(Quadrilateral, [20, 1]).build()?;
    let (space, u) = scalar_space(&devices()[0], &mesh, 2)?;
    let form = Form::new(&space).on_cells(|p: &Point| {
        p.unknown(u).grad().dot(p.test(u).grad()) - 5.0 * p.time() * p.unknown(u).value().exp() * p.test(u).value()
    });
    let mut problem = Assembler::new(&form, &Constraints::new(&space).fix(u, "left", 0.0)?.fix(u, "right", 0.0)?)?;
    let error = Newton::new().solve_in_steps(&mut problem, &mut space.zeros()?, 4).unwrap_err().to_string();
    assert!(error.starts_with("the load cannot pass the time 0.702"), "{error}");
    Ok(())
}

#[test]
fn a_large_prescribed_compression_turns_no_cell_inside_out() -> Result<()> {
    let (space, u) = vector_space(&devices()[0], &irregular(Quadrilateral, 16)?, 1)?;
    let form = Form::new(&space).on_cells(|p: &Point| {
        let deformation = Mat3::identity() + p.unknown(u).grad();
        let volume = deformation.det().ln();
        p.variation(0.5 * deformation.ddot(deformation) - volume + volume * volume)
    });
    let ends = Constraints::new(&space).fix_component(u, 0, "left", 0.0)?.fix_component(u, 0, "right", -0.2)?;
    let (mut problem, mut found) = (Assembler::new(&form, &ends.fix_component(u, 1, "bottom", 0.0)?)?, space.zeros()?);
    let report = Newton::new().linear_solver(Cg::new()).solve(&mut problem, &mut found)?;
    let stretch = 1.0 + space.values_at(u, &found, &[[0.5, 1.0, 0.0]])?[0].unwrap()[1];
    let lateral_stress = stretch * stretch - 1.0 + 2.0 * (0.8 * stretch).ln();
    assert!(report.iterations <= 5 && lateral_stress.abs() < 1e-7, "{lateral_stress} {report}");
    Ok(())
}

#[test]
fn a_plastic_load_history_stays_on_the_device_and_leaves_a_set() -> Result<()> {
    for device in fresh_devices() {
        // A bar with unit stiffness and yield stress, and a kinematic hardening of a quarter.
        let (space, u) = scalar_space(&device, &Grid::new(Quadrilateral, 16).build()?, 1)?;
        let plastic = PointData::new(&space, 1, Rule::Degree(2))?;
        let form = Form::new(&space).on_cells(|p: &Point| {
            let (strain, v, old) = (p.unknown(u).grad(), p.test(u).grad(), p.get(&plastic));
            let trial = strain[0] - 1.25 * old;
            let new = old + (trial - trial.min(1.0).max(-1.0)) / 1.25;
            p.store(&plastic, 0, new);
            (strain[0] - new) * v[0] + strain[1] * v[1]
        });
        let form = form.on_facet_set("right", |p: &Point| -p.time() * p.test(u).value());
        let mut problem = Assembler::new(&form, &Constraints::new(&space).fix(u, "left", 0.0)?)?;
        let (mut newton, mut found) = (Newton::new().linear_solver(Gmres::new()), space.zeros()?);
        newton.advance(&mut problem, &mut found, 0.0, 0.6)?;
        let before = device.counters();
        for load in [0.6, 1.2, 1.5, 0.7, 0.0].windows(2) {
            newton.advance(&mut problem, &mut found, load[0], load[1])?;
        }
        assert_stayed_on_device(before, device.counters());
        assert!((found.max_norm()? - 0.5 / 0.25).abs() < 1e-7, "{device}");
    }
    Ok(())
}

#[test]
fn insulated_walls_keep_the_heat_over_a_hundred_steps_on_the_device() -> Result<()> {
    for device in fresh_devices() {
        let (space, u) = scalar_space(&device, &irregular(Quadrilateral, 15)?, 1)?;
        let conductivity = Parameter::new(1.0);
        let mass = Form::new(&space).on_cells(|p: &Point| p.unknown(u).value() * p.test(u).value());
        let form =
            Form::new(&space).on_cells(|p: &Point| p.get(&conductivity) * p.unknown(u).grad().dot(p.test(u).grad()));
        let content = Form::new(&space).on_cells(|p: &Point| p.unknown(u).value());
        let mut theta = Theta::new(&mass, &form, &Constraints::new(&space), 1.0)?
            .newton(Newton::new().tolerance(1e-12).linear_solver(Cg::new()));
        let mut found = space.zeros()?;
        space.interpolate(u, |x: [f64; 3]| 1.0 + (PI * x[0]).cos(), &mut found)?;
        let start = content.integrate(&found)?;
        theta.step(&mut found, 1e-3)?;
        let before = device.counters();
        for step in 1..100 {
            conductivity.set(if step < 50 { 1.0 } else { 3.0 });
            theta.step(&mut found, 1e-3)?;
        }
        assert_stayed_on_device(before, device.counters());
        assert!((content.integrate(&found)? / start - 1.0).abs() < 1e-12, "{device}");
        assert!(((found.max_norm()? - start) / (-0.2 * PI * PI).exp() - 1.0).abs() < 0.03, "{device}");
    }
    Ok(())
}

/// The factors by which the error falls when the step is halved, from 20 steps to the time 1.
fn error_ratios(exact: &Vector, mut run: impl FnMut(usize) -> Result<Vector>) -> Result<[f64; 2]> {
    let mut errors = Vec::new();
    for steps in [20, 40, 80] {
        errors.push(distance(&run(steps)?.to_host()?, &exact.to_host()?));
    }
    Ok([errors[0] / errors[1], errors[1] / errors[2]])
}

#[test]
fn theta_has_the_order_of_theory_with_moving_boundary_values() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &Grid::new(Quadrilateral, 3).build()?, 2)?;
    let solution = |x: [f64; 3], t: f64| (2.0 * t).sin() * x[0] * x[0];
    let mass = Form::new(&space).on_cells(|p: &Point| p.unknown(u).value() * p.test(u).value());
    let form = Form::new(&space).on_cells(|p: &Point| {
        let source = 2.0 * (2.0 * p.time()).cos() * p.position()[0].powi(2) - 2.0 * (2.0 * p.time()).sin();
        p.unknown(u).grad().dot(p.test(u).grad()) - source * p.test(u).value()
    });
    let (boundary, mut exact) = (Constraints::new(&space).fix_boundary(u, solution)?, space.zeros()?);
    space.interpolate(u, |x: [f64; 3]| solution(x, 1.0), &mut exact)?;
    for (weight, expected) in [(1.0, 2.0), (0.5, 4.0)] {
        let ratios = error_ratios(&exact, |steps| {
            let (mut theta, mut found) = (Theta::new(&mass, &form, &boundary, weight)?, space.zeros()?);
            (0..steps).try_for_each(|_| theta.step(&mut found, 1.0 / steps as f64).map(drop))?;
            Ok(found)
        })?;
        assert!(ratios.iter().all(|ratio| (ratio / expected - 1.0).abs() < 0.05), "{weight}: {ratios:?}");
    }
    Ok(())
}

#[test]
fn newmark_follows_a_damped_oscillator_to_second_order() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &irregular(Quadrilateral, 2)?, 1)?;
    let scaled_mass =
        |factor: f64| Form::new(&space).on_cells(|p: &Point| factor * p.unknown(u).value() * p.test(u).value());
    let constant = |value: f64| Vector::from_host(space.device(), &[value; 9]);
    // u'' + 2 u' + 10 u = 0, with u = 1 and u' = 2 at the start.
    let ratios = error_ratios(&constant((-1.0_f64).exp() * (3.0_f64.cos() + 3.0_f64.sin()))?, |steps| {
        let newmark = Newmark::new(&scaled_mass(1.0), &scaled_mass(10.0), &Constraints::new(&space))?;
        let (mut newmark, mut found) =
            (newmark.damping(&scaled_mass(2.0))?.initial_velocity(&constant(2.0)?)?, constant(1.0)?);
        (0..steps).try_for_each(|_| newmark.step(&mut found, 1.0 / steps as f64).map(drop))?;
        Ok(found)
    })?;
    assert!(ratios[0] > 3.5 && (ratios[1] - 4.0).abs() < 0.15, "{ratios:?}");
    Ok(())
}

#[test]
fn newmark_keeps_the_energy_of_a_membrane() -> Result<()> {
    for device in devices() {
        let (space, u) = scalar_space(&device, &irregular(Quadrilateral, 8)?, 1)?;
        let mass = Form::new(&space).on_cells(|p: &Point| p.unknown(u).value() * p.test(u).value());
        let form = Form::new(&space).on_cells(|p: &Point| p.unknown(u).grad().dot(p.test(u).grad()));
        let kinetic = Form::new(&space).on_cells(|p: &Point| p.unknown(u).value().powi(2));
        let potential = Form::new(&space).on_cells(|p: &Point| p.unknown(u).grad().norm().powi(2));
        let (mut newmark, mut found) =
            (Newmark::new(&mass, &form, &Constraints::new(&space).fix(u, "left", 0.0)?)?, space.zeros()?);
        space.interpolate(u, |x: [f64; 3]| x[0] * x[1], &mut found)?;
        let start = potential.integrate(&found)?;
        (0..10).try_for_each(|_| newmark.step(&mut found, 0.1).map(drop))?;
        let moving = kinetic.integrate(newmark.velocity())?;
        assert!(
            moving > 0.1 * start && ((moving + potential.integrate(&found)?) / start - 1.0).abs() < 1e-7,
            "{device}"
        );
        assert!(newmark.step(&mut found, 0.0).is_err());
    }
    Ok(())
}

#[test]
fn slow_cooling_in_single_precision_does_not_freeze() -> Result<()> {
    let device = &bainite_testing::devices_in(Precision::F32)[0];
    let (space, u) = scalar_space(device, &Grid::new(Quadrilateral, 20).build()?, 1)?;
    let mass = Form::new(&space).on_cells(|p: &Point| p.unknown(u).value() * p.test(u).value());
    let form = Form::new(&space).on_cells(|p: &Point| 400.0 * p.unknown(u).grad().dot(p.test(u).grad()));
    let form = form.on_facet_set("top", |p: &Point| 0.01 * p.unknown(u).value() * p.test(u).value());
    let (mut theta, mut found) = (Theta::new(&mass, &form, &Constraints::new(&space), 1.0)?, space.zeros()?);
    found.fill(300.0)?;
    (0..200).try_for_each(|_| theta.step(&mut found, 0.025).map(drop))?;
    // The body conducts so well that it cools as one lump.
    assert!((found.max_norm()? - 300.0 * (-0.05_f64).exp()).abs() < 0.05, "{}", found.max_norm()?);
    Ok(())
}

#[test]
fn crank_nicolson_keeps_its_order_with_a_mass_that_changes() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &irregular(Quadrilateral, 2)?, 1)?;
    let product = |p: &Point| p.unknown(u).value() * p.test(u).value();
    let (mass, form) = (
        Form::new(&space).on_cells(|p: &Point| (1.0 + p.time()).powi(2) * product(p)),
        Form::new(&space).on_cells(product),
    );
    let constant = |value: f64| Vector::from_host(space.device(), &[value; 9]);
    let ratios = error_ratios(&constant((-0.5_f64).exp())?, |steps| {
        let (mut theta, mut found) = (Theta::new(&mass, &form, &Constraints::new(&space), 0.5)?, constant(1.0)?);
        (0..steps).try_for_each(|_| theta.step(&mut found, 1.0 / steps as f64).map(drop))?;
        Ok(found)
    })?;
    assert!(ratios.iter().all(|ratio| (ratio - 4.0).abs() < 0.2), "{ratios:?}");
    Ok(())
}

#[test]
fn newmark_carries_a_body_along_with_its_support() -> Result<()> {
    // With a force that gives it the support's acceleration, the body moves as one: u = 3 t + t².
    let (space, u) = scalar_space(&devices()[0], &irregular(Quadrilateral, 3)?, 1)?;
    let mass = Form::new(&space).on_cells(|p: &Point| p.unknown(u).value() * p.test(u).value());
    let form =
        Form::new(&space).on_cells(|p: &Point| p.unknown(u).grad().dot(p.test(u).grad()) - 2.0 * p.test(u).value());
    let support = Constraints::new(&space).fix(u, "left", |_: [f64; 3], t: f64| 3.0 * t + t * t)?;
    let (mut start, mut found) = (space.zeros()?, space.zeros()?);
    space.interpolate(u, |x: [f64; 3]| if x[0] == 0.0 { 0.0 } else { 3.0 }, &mut start)?;
    let mut newmark = Newmark::new(&mass, &form, &support)?.initial_velocity(&start)?;
    (0..5).try_for_each(|_| newmark.step(&mut found, 0.2).map(drop))?;
    for (vector, expected) in [(&found, 4.0), (newmark.velocity(), 5.0), (newmark.acceleration(), 2.0)] {
        assert!(distance(&vector.to_host()?, &[expected; 16]) < 1e-6, "{:?}", vector.to_host()?);
    }
    Ok(())
}

#[test]
fn a_kernel_that_rounds_a_tiny_strain_away_is_named_as_the_cause() -> Result<()> {
    let (space, u) = vector_space(&devices()[0], &irregular(Quadrilateral, 4)?, 1)?;
    let form = Form::new(&space).on_cells(|p: &Point| {
        let deformation = Mat3::identity() + p.unknown(u).grad();
        let volume = deformation.det().ln();
        1e11 * p.variation(0.5 * deformation.ddot(deformation) - volume + volume * volume) - p.test(u).value()[1]
    });
    let mut problem = Assembler::new(&form, &Constraints::new(&space).fix(u, "left", 0.0)?)?;
    let error = Newton::new().solve(&mut problem, &mut space.zeros()?).unwrap_err().to_string();
    assert!(error.contains("A kernel may lose digits"), "{error}");
    Ok(())
}

#[test]
fn a_jacobian_that_is_singular_at_the_first_guess_is_named() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &irregular(Quadrilateral, 6)?, 2)?;
    let form = Form::new(&space).on_cells(|p: &Point| p.unknown(u).value() * p.unknown(u).grad().dot(p.test(u).grad()));
    let ends = Constraints::new(&space).fix(u, "left", 1.0)?.fix(u, "right", 2.0)?;
    let (mut problem, mut x) = (Assembler::new(&form, &ends)?, space.zeros()?);
    let error = Newton::new().solve(&mut problem, &mut x).unwrap_err().to_string();
    assert!(error.contains("singular at the first guess"), "{error}");
    x.fill(1.0)?;
    Newton::new().solve(&mut problem, &mut x)?;
    // u² is linear in x.
    assert!((space.value_at(u, &x, [0.5, 0.5, 0.0])? - 2.5_f64.sqrt()).abs() < 1e-3);
    Ok(())
}
