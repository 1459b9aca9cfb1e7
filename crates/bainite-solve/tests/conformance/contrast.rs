//! Stiff rows, unlike materials and unlike units, which a norm of the residual does not see through.

use bainite_assembly::{Assembler, CellData, Form, Parameter, Point, Theta};
use bainite_backend::{Device, Precision};
use bainite_element::Family::Lagrange;
use bainite_element::Shape::{Hexahedron, Quadrilateral};
use bainite_error::Result;
use bainite_kernel::{Expr, Mat3};
use bainite_mesh::Grid;
use bainite_solve::{BiCgStab, Cg, Cholesky, Gmres, Jacobi, LinearSolver, Lobpcg, Lu, Minres, Newton, ShiftInvert};
use bainite_space::{Constraints, Field, Space, Vectorial};
use bainite_sparse::Vector;
use bainite_testing::{devices, devices_in};

use crate::models::{elastic, lobpcg, scalar_space, vector_space};

/// The solution of a linear problem by each default solver, by two with Jacobi, and by Newton's method.
fn solutions(assembler: &mut Assembler) -> Result<Vec<(&'static str, Vector)>> {
    let solvers: [(_, Box<dyn LinearSolver>); _] = [
        ("CG", Box::new(Cg::new())),
        ("MINRES", Box::new(Minres::new())),
        ("GMRES", Box::new(Gmres::new())),
        ("BiCGStab", Box::new(BiCgStab::new())),
        ("CG with Jacobi", Box::new(Cg::new().preconditioner(Jacobi::new()))),
        ("MINRES with Jacobi", Box::new(Minres::new().preconditioner(Jacobi::new()))),
        ("Cholesky", Box::new(Cholesky::new())),
        ("LU", Box::new(Lu::new())),
    ];
    let ((matrix, rhs), mut found) = (assembler.system()?, Vec::new());
    for (name, mut solver) in solvers {
        let mut x = rhs.zeros_like()?;
        let report = solver.prepare(&matrix, &rhs).and_then(|()| solver.solve_prepared(&matrix, &rhs, &mut x));
        assert!(report.map_err(|error| error.context(name))?.is_solved());
        found.push((name, x));
    }
    let mut x = rhs.zeros_like()?;
    assert!(Newton::new().solve(assembler, &mut x)?.is_solved());
    found.push(("Newton", x));
    Ok(found)
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64, what: impl std::fmt::Debug) {
    assert!((found / expected - 1.0).abs() <= tolerance, "{found} is not {expected}: {what:?}");
}

/// A value for each cell, from its centre.
fn by_centre(space: &Space, value: impl Fn([f64; 3]) -> f64) -> Result<CellData> {
    let mesh = space.mesh();
    CellData::new(space, 1, &Vec::from_iter((0..mesh.cell_count()).map(|cell| value(mesh.cell_centre(cell)))))
}

/// The stiffness without Poisson's effect.
fn stiffness(space: &Space, u: Field<Vectorial>, young: &CellData) -> Form {
    Form::new(space).on_cells(|p: &Point| p.get(young) * elastic(p, u, [0.0, 0.5]))
}

#[test]
fn a_penalty_of_any_size_acts_as_a_fixed_value() -> Result<()> {
    for device in devices() {
        let (space, u) = scalar_space(&device, &Grid::new(Quadrilateral, 20).build()?, 1)?;
        let transfer = Parameter::new(0.0);
        let form = Form::new(&space)
            .on_cells(|p: &Point| p.unknown(u).grad().dot(p.test(u).grad()))
            .on_facet_set("left", |p: &Point| p.get(&transfer) * (p.unknown(u).value() - 100.0) * p.test(u).value());
        let mut assembler = Assembler::new(&form, &Constraints::new(&space).fix(u, "right", 0.0)?)?;
        for h in [1e10, 1e20] {
            transfer.set(h);
            for (name, x) in solutions(&mut assembler)? {
                assert_near(space.value_at(u, &x, [0.5, 0.5, 0.0])?, 50.0, 1e-6, (name, h, &device));
                assert_near(assembler.reaction(&x, u, "right")?[0], -100.0, 1e-6, (name, h, &device));
            }
        }
    }
    Ok(())
}

#[test]
fn a_steel_grip_on_a_gel_feels_the_gels_force() -> Result<()> {
    let (space, u) = vector_space(&devices()[0], &Grid::with_divisions(Hexahedron, [10, 4, 4]).build()?, 1)?;
    let moved = Constraints::new(&space).fix(u, "left", [0.01, 0.0, 0.0])?.fix(u, "right", 0.0)?;
    for gel in [1e3, 21.0] {
        let young = by_centre(&space, |x| if x[0] < 0.5 { 210e9 } else { gel })?;
        let mut assembler = Assembler::new(&stiffness(&space, u, &young), &moved)?;
        for (name, x) in solutions(&mut assembler)? {
            let [left, right] = ["left", "right"].map(|set| assembler.reaction(&x, u, set).unwrap()[0]);
            assert_near(left, 0.01 / (0.5 / 210e9 + 0.5 / gel), 1e-6, (name, gel));
            assert_near(-right, left, 1e-6, (name, gel));
        }
    }
    Ok(())
}

#[test]
fn heat_flows_through_two_conductors_around_an_insulator_balance() -> Result<()> {
    for device in devices() {
        let (space, u) = scalar_space(&device, &Grid::with_divisions(Quadrilateral, [400, 3]).build()?, 2)?;
        let conductivity = by_centre(&space, |x| if (0.25..0.75).contains(&x[0]) { 1e-3 } else { 6e7 })?;
        let form =
            Form::new(&space).on_cells(|p: &Point| p.get(&conductivity) * p.unknown(u).grad().dot(p.test(u).grad()));
        let mut assembler =
            Assembler::new(&form, &Constraints::new(&space).fix(u, "left", 400.0)?.fix(u, "right", 300.0)?)?;
        let (matrix, rhs) = assembler.system()?;
        let x = Cg::new().solve(&matrix, &rhs)?;
        for (set, flow) in [("left", 0.2), ("right", -0.2)] {
            assert_near(assembler.reaction(&x, u, set)?[0], flow, 1e-6, (set, &device));
        }
    }
    Ok(())
}

#[test]
fn the_reactions_of_supports_that_meet_add_up_to_the_load() -> Result<()> {
    let (space, u) = vector_space(&devices()[0], &Grid::new(Hexahedron, 3).build()?, 1)?;
    let form = Form::new(&space)
        .on_cells(|p: &Point| elastic(p, u, [1.0, 1.0]) + (0..3).map(|axis| p.test(u).value()[axis]).sum::<Expr>());
    let rollers = Constraints::new(&space)
        .fix_component(u, 0, "left", 0.0)?
        .fix_component(u, 1, "left", 0.0)?
        .fix(u, "bottom", 0.0)?;
    let sides = ["left", "bottom", "right", "top", "front", "back"];
    for (constraints, sets) in [(rollers, &sides[..2]), (Constraints::new(&space).fix_boundary(u, 0.0)?, &sides)] {
        let mut assembler = Assembler::new(&form, &constraints)?;
        let (matrix, rhs) = assembler.system()?;
        let x = Cholesky::new().solve(&matrix, &rhs)?;
        let reactions = sets.iter().map(|set| assembler.reaction(&x, u, set)).collect::<Result<Vec<_>>>()?;
        (0..3).for_each(|axis| assert_near(reactions.iter().map(|force| force[axis]).sum(), 1.0, 1e-12, &reactions));
        assert!(sets.len() > 2 || reactions[0][2] == 0.0, "{reactions:?}");
    }
    Ok(())
}

#[test]
fn a_conductor_that_floats_between_insulators_takes_the_right_temperature() -> Result<()> {
    for device in devices() {
        let (space, u) = scalar_space(&device, &Grid::new(Quadrilateral, 40).build()?, 1)?;
        let layer = |x: f64| {
            if x < 0.2 {
                1.3e-3
            } else if x < 0.7 {
                1.3e7
            } else {
                3.9e-3
            }
        };
        let conductivity = by_centre(&space, |x| layer(x[0]))?;
        let form =
            Form::new(&space).on_cells(|p: &Point| p.get(&conductivity) * p.unknown(u).grad().dot(p.test(u).grad()));
        let ends = Constraints::new(&space).fix(u, "left", 100.0)?.fix(u, "right", 0.0)?;
        for (name, x) in solutions(&mut Assembler::new(&form, &ends)?)? {
            // The resistances before and behind it are as 2 to 1.
            assert_near(space.value_at(u, &x, [0.5, 0.5, 0.0])?, 100.0 / 3.0, 1e-6, (name, &device));
        }
    }
    Ok(())
}

#[test]
fn a_slender_beam_whose_tip_is_moved_bends_as_a_cubic() -> Result<()> {
    let length = 400.0_f64;
    let mesh = Grid::with_divisions(Quadrilateral, [100, 1]).spanning([0.0, 0.0], [length, 1.0]).build()?;
    let (space, u) = vector_space(&devices()[0], &mesh, 2)?;
    let moved = Constraints::new(&space).fix(u, "left", 0.0)?.fix_component(u, 1, "right", 1.0)?;
    let mut assembler = Assembler::new(&stiffness(&space, u, &by_centre(&space, |_| 12.0)?), &moved)?;
    let (matrix, rhs) = assembler.system()?;
    let x = Cg::new().solve(&matrix, &rhs)?;
    assert_near(space.value_at(u, &x, [0.5 * length, 0.5, 0.0])?[1], 5.0 / 16.0, 1e-4, x.report);
    assert_near(assembler.reaction(&x, u, "right")?[1], 3.0 / length.powi(3), 1e-3, x.report);
    // With Jacobi the residual meets the tolerance long before the beam has its shape.
    let mut weak = Cg::new().preconditioner(Jacobi::new()).tolerance(1e-5).max_iterations(6000).accept_unconverged();
    let mut x = rhs.zeros_like()?;
    for _ in 0..2 {
        let report = weak.solve_into(&matrix, &rhs, &mut x)?;
        assert!(report.residual < 1e-5 && !report.is_solved(), "{report}");
    }
    Ok(())
}

#[test]
fn a_field_of_small_numbers_is_solved_beside_one_of_large_numbers() -> Result<()> {
    let mut space = Space::builder(&Grid::new(Quadrilateral, 16).build()?);
    let (large, small) = (space.scalar("large", Lagrange(1)), space.scalar("small", Lagrange(1)));
    let space = space.build(&devices()[0])?;
    // The first field needs one step, and the second many.
    let form = Form::new(&space).on_cells(|p: &Point| {
        let v = p.test(small);
        (p.unknown(large).value() - 1.0) * p.test(large).value() + p.unknown(small).grad().dot(v.grad())
            - 2e-12 * v.value()
    });
    for (name, x) in solutions(&mut Assembler::new(&form, &Constraints::new(&space).fix(small, "left", 0.0)?)?)? {
        assert_near(space.value_at(small, &x, [1.0, 0.5, 0.0])?, 1e-12, 1e-6, name);
    }
    Ok(())
}

#[test]
fn newton_solves_a_soft_nonlinear_part_beside_a_penalty() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &Grid::with_divisions(Quadrilateral, [40, 2]).build()?, 2)?;
    let form = Form::new(&space)
        .on_cells(|p: &Point| p.unknown(u).value().exp() * p.unknown(u).grad().dot(p.test(u).grad()))
        .on_facet_set("right", |p: &Point| 1e14 * (p.unknown(u).value() - 1.0) * p.test(u).value());
    let mut x = space.zeros()?;
    Newton::new().solve(&mut Assembler::new(&form, &Constraints::new(&space).fix(u, "left", 0.0)?)?, &mut x)?;
    assert_near(
        space.value_at(u, &x, [0.5, 0.5, 0.0])?,
        (0.5 * 1.0_f64.exp_m1()).ln_1p(),
        1e-6,
        "Kirchhoff's solution",
    );
    Ok(())
}

#[test]
fn newton_and_the_assembler_notice_a_soft_material_that_changes_beside_a_penalty() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &Grid::new(Quadrilateral, 64).build()?, 1)?;
    let conductivity = by_centre(&space, |_| 2_f64.powi(26))?;
    let form = Form::new(&space)
        .on_cells(|p: &Point| p.get(&conductivity) * p.unknown(u).grad().dot(p.test(u).grad()) - p.test(u).value())
        .on_facet_set("left", |p: &Point| 1e10 * (p.unknown(u).value() - 100.0) * p.test(u).value());
    let (mut assembler, mut newton) = (Assembler::unconstrained(&form)?, Newton::new());
    newton.solve(&mut assembler, &mut space.zeros()?)?;
    // A power of two changes only the exponents.
    conductivity.set(&[2_f64.powi(-10); 64 * 64])?;
    assert!(assembler.right_hand_side(&mut space.zeros()?).is_err());
    let mut x = space.zeros()?;
    let report = newton.solve(&mut assembler, &mut x)?;
    assert_near(x.max_norm()?, 100.0 + 512.0, 1e-6, report);
    Ok(())
}

#[test]
fn an_offset_of_the_whole_field_leaves_the_flows_as_they_are() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &Grid::new(Quadrilateral, 40).build()?, 1)?;
    let form = Form::new(&space).on_cells(|p: &Point| p.unknown(u).grad().dot(p.test(u).grad()));
    for (level, rise) in [(293.0, 1e-3), (1e7, 1.0)] {
        let mut assembler =
            Assembler::new(&form, &Constraints::new(&space).fix(u, "left", level)?.fix(u, "right", level + rise)?)?;
        for (name, x) in solutions(&mut assembler)? {
            assert_near(assembler.reaction(&x, u, "right")?[0], rise, 1e-5, (name, level));
            assert_near(space.value_at(u, &x, [0.5, 0.5, 0.0])? - level, 0.5 * rise, 1e-5, (name, level));
        }
    }
    Ok(())
}

#[test]
fn a_stiff_block_floats_between_soft_pads() -> Result<()> {
    let (space, u) = vector_space(
        &devices()[0],
        &Grid::with_divisions(Hexahedron, [9, 2, 2]).spanning([0.0; 3], [3.0, 1.0, 1.0]).build()?,
        2,
    )?;
    let young = by_centre(&space, |x| if (1.0..2.0).contains(&x[0]) { 1e10 } else { 1.0 })?;
    let moved = Constraints::new(&space).fix(u, "left", [0.01, 0.0, 0.0])?.fix(u, "right", [0.03, 0.0, 0.0])?;
    let (matrix, rhs) = Assembler::new(&stiffness(&space, u, &young), &moved)?.system()?;
    let x = Cg::new().max_iterations(2000).solve(&matrix, &rhs)?;
    assert_near(space.value_at(u, &x, [1.5, 0.4, 0.3])?[0], 0.02, 1e-6, x.report);
    Ok(())
}

#[test]
fn newton_closes_a_stiff_contact() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &Grid::new(Quadrilateral, 4).build()?, 1)?;
    for penalty in [1e4, 1e8] {
        let form = Form::new(&space)
            .on_cells(|p: &Point| p.unknown(u).grad().dot(p.test(u).grad()))
            .on_facet_set("right", |p: &Point| {
                (penalty * (p.unknown(u).value() - 0.1).max(0.0) - 1.0) * p.test(u).value()
            });
        let mut x = space.zeros()?;
        let report =
            Newton::new().solve(&mut Assembler::new(&form, &Constraints::new(&space).fix(u, "left", 0.0)?)?, &mut x)?;
        assert_near(x.max_norm()?, (1.0 + 0.1 * penalty) / (1.0 + penalty), 1e-8, report);
    }
    Ok(())
}

#[test]
fn newton_holds_an_unloaded_body_at_rest() -> Result<()> {
    let (space, u) = vector_space(&devices()[0], &crate::models::irregular(Quadrilateral, 4)?, 1)?;
    let form = Form::new(&space).on_cells(|p: &Point| {
        let deformation = Mat3::identity() + p.unknown(u).grad();
        p.variation(0.5 * deformation.ddot(deformation) - deformation.det().ln()) - p.time() * p.test(u).value()[0]
    });
    let (mut assembler, mut x) =
        (Assembler::new(&form, &Constraints::new(&space).fix(u, "left", 0.0)?)?, space.zeros()?);
    let mut newton = Newton::new();
    [0.0, 0.1, 0.0, 0.0, 0.0]
        .windows(2)
        .try_for_each(|load| newton.advance(&mut assembler, &mut x, load[0], load[1]).map(drop))?;
    assert!(x.max_norm()? < 1e-14);
    Ok(())
}

#[test]
fn a_solver_follows_a_matrix_that_has_changed_since_it_was_prepared() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &Grid::new(Quadrilateral, 20).build()?, 1)?;
    let conductivity = Parameter::new(1.0);
    let form = Form::new(&space).on_cells(|p: &Point| p.get(&conductivity) * p.unknown(u).grad().dot(p.test(u).grad()));
    let mut assembler = Assembler::new(&form, &Constraints::new(&space).fix(u, "left", 1.0)?)?;
    let solvers: [Box<dyn LinearSolver>; _] = [Box::new(Cholesky::new()), Box::new(Lu::new()), Box::new(Cg::new())];
    for mut solver in solvers {
        conductivity.set(1.0);
        let ((mut matrix, mut rhs), mut x) = (assembler.system()?, space.zeros()?);
        solver.prepare(&matrix, &rhs)?;
        conductivity.set(200.0);
        let old = rhs.duplicate()?;
        assembler.system_into(&mut matrix, &mut rhs)?;
        assert!(solver.solve_prepared(&matrix, &old, &mut x).unwrap_err().to_string().contains("another matrix"));
        let report = solver.solve_prepared(&matrix, &rhs, &mut x)?;
        assert_near(space.value_at(u, &x, [0.5, 0.5, 0.0])?, 1.0, 1e-7, report);
    }
    Ok(())
}

#[test]
fn a_matrix_that_was_added_to_is_not_corrected_towards_its_form() -> Result<()> {
    let (space, u) = scalar_space(&devices_in(Precision::F32)[0], &Grid::new(Quadrilateral, 60).build()?, 1)?;
    let (cold, sink) = (Constraints::new(&space).fix(u, "left", 0.0)?, Parameter::new(0.0));
    let mass = |p: &Point| p.unknown(u).value() * p.test(u).value();
    let form = Form::new(&space)
        .on_cells(|p: &Point| p.unknown(u).grad().dot(p.test(u).grad()) + p.get(&sink) * mass(p) - p.test(u).value());
    let (mut matrix, rhs) = Assembler::new(&form, &cold)?.system()?;
    let end = |x: &Vector| space.value_at(u, x, [1.0, 0.5, 0.0]);
    assert_near(end(&Cg::new().solve(&matrix, &rhs)?.vector)?, 0.5, 1e-5, "corrected");
    sink.set(0.25);
    assert_near(end(&Cg::new().solve(&matrix, &rhs)?.vector)?, 0.5, 1e-2, "the form has changed");
    sink.set(0.0);
    matrix.add_scaled(0.25, &Assembler::new(&Form::new(&space).on_cells(mass), &cold)?.system()?.0)?;
    assert_near(end(&Cg::new().solve(&matrix, &rhs)?.vector)?, 4.0 * (1.0 - 0.5_f64.cosh().recip()), 1e-2, "added to");
    Ok(())
}

#[test]
fn a_reused_multigrid_is_about_as_fast_as_a_new_one() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &Grid::new(Quadrilateral, 96).build()?, 1)?;
    let is_inclusion = |x: [f64; 3]| (0..2).all(|axis| (x[axis] * 12.0).fract() > 0.4);
    let (inclusions, contrast, across) =
        (by_centre(&space, |x| is_inclusion(x).into())?, Parameter::new(0.0), Parameter::new(1.0));
    let form = Form::new(&space).on_cells(|p: &Point| {
        let (u, v) = (p.unknown(u), p.test(u));
        let flux = u.grad()[0] * v.grad()[0] + p.get(&across) * u.grad()[1] * v.grad()[1];
        (1.0 + p.get(&contrast) * p.get(&inclusions)) * flux - v.value()
    });
    let mut assembler = Assembler::new(&form, &Constraints::new(&space).fix_boundary(u, 0.0)?)?;
    for (parameter, value, allowed) in [(&contrast, 1e6, 1), (&across, 1e-4, 4)] {
        contrast.set(0.0);
        let ((mut matrix, mut rhs), mut reused) = (assembler.system()?, Cg::new());
        reused.solve(&matrix, &rhs)?;
        parameter.set(value);
        assembler.system_into(&mut matrix, &mut rhs)?;
        let (old, new) = (reused.solve(&matrix, &rhs)?.report, Cg::new().solve(&matrix, &rhs)?.report);
        assert!(old.iterations <= allowed * new.iterations, "{old} against {new}");
    }
    Ok(())
}

#[test]
fn a_solution_that_decays_to_zero_is_no_error() -> Result<()> {
    for (device, steps) in
        devices_in(Precision::F32).into_iter().zip([40].repeat(4)).chain([(devices()[0].clone(), 240)])
    {
        let (space, u) = scalar_space(&device, &Grid::new(Quadrilateral, 16).build()?, 1)?;
        let mass = Form::new(&space).on_cells(|p: &Point| p.unknown(u).value() * p.test(u).value());
        let form = Form::new(&space).on_cells(|p: &Point| p.unknown(u).grad().dot(p.test(u).grad()));
        let mut theta = Theta::new(&mass, &form, &Constraints::new(&space).fix(u, "left", 0.0)?, 1.0)?;
        let mut x = space.zeros()?;
        x.fill(100.0)?;
        (0..steps).try_for_each(|_| theta.step(&mut x, 10.0).map(drop))?;
        assert!(x.max_norm()? < if device.precision() == Precision::F32 { 1e-30 } else { 1e-290 }, "{device}");
    }
    Ok(())
}

fn pencil(device: &Device, grid: Grid, young: fn([f64; 3]) -> f64, clamp: bool) -> Result<[bainite_sparse::Matrix; 2]> {
    let (space, u) = vector_space(device, &grid.build()?, 1)?;
    let held = if clamp { Constraints::new(&space).fix(u, "left", 0.0)? } else { Constraints::new(&space) };
    let mass = Form::new(&space).on_cells(|p: &Point| p.unknown(u).value().dot(p.test(u).value()));
    let forms = [stiffness(&space, u, &by_centre(&space, young)?), mass];
    Ok(forms.map(|form| Assembler::new(&form, &held).unwrap().system().unwrap().0))
}

#[test]
fn any_count_of_a_free_bodys_modes_is_found() -> Result<()> {
    let [stiffness, mass] = pencil(&devices()[0], Grid::new(Hexahedron, 5), |_| 2e7, false)?;
    for count in 1..=8 {
        for modes in [lobpcg(count).solve(&stiffness, &mass)?, ShiftInvert::new(count, -1.0).solve(&stiffness, &mass)?]
        {
            let is_right = |(k, value): (usize, &f64)| if k < 6 { value.abs() < 1e-3 } else { *value > 1e7 };
            assert!(modes.values.len() == count && modes.values.iter().enumerate().all(is_right), "{:?}", modes.values);
        }
    }
    Ok(())
}

#[test]
fn a_stiff_block_on_a_soft_mount_rings_as_a_mass_on_a_spring() -> Result<()> {
    // One layer of linear cells is a spring of E A / h, with a third of its mass.
    let grid = Grid::with_divisions(Hexahedron, [8, 4, 4]);
    let [stiffness, mass] = pencil(&devices()[0], grid, |x| if x[0] < 0.125 { 1.0 } else { 1e10 }, true)?;
    for modes in [lobpcg(6).solve(&stiffness, &mass)?, ShiftInvert::new(6, 0.0).solve(&stiffness, &mass)?] {
        let axial = 8.0 / (0.875 + 0.125 / 3.0);
        assert!(modes.values.iter().any(|value| (value / axial - 1.0).abs() < 1e-6), "{:?}", modes.values);
    }
    Ok(())
}

#[test]
fn a_mode_that_rounding_hides_does_not_pass_for_a_rigid_motion() -> Result<()> {
    let mounted = |device, young| pencil(device, Grid::with_divisions(Hexahedron, [8, 3, 3]), young, true);
    let (double, singles) = (&devices()[0], devices_in(Precision::F32));
    let youngs =
        [|x: [f64; 3]| if x[0] < 0.125 { 1.0 } else { 1e5 }, |x: [f64; 3]| if x[0] < 0.125 { 1.0 } else { 1e6 }];
    for (single, young) in singles.iter().flat_map(|single| youngs.map(|young| (single, young))) {
        let ([stiffness, mass], [exact_stiffness, exact_mass]) = (mounted(single, young)?, mounted(double, young)?);
        let exact = lobpcg(1).solve(&exact_stiffness, &exact_mass)?.values[0];
        for found in [
            lobpcg(1).max_iterations(100).solve(&stiffness, &mass),
            ShiftInvert::new(1, -1e4).solve(&stiffness, &mass),
            ShiftInvert::new(1, -1e4).linear_solver(Lu::new()).solve(&stiffness, &mass),
        ] {
            match found {
                Ok(modes) => assert_near(modes.values[0], exact, 0.05, modes.report),
                Err(error) => assert!(error.to_string().contains("precision"), "{error}"),
            }
        }
    }
    Ok(())
}

#[test]
fn shift_invert_finds_the_buckling_loads_of_an_indefinite_pencil() -> Result<()> {
    let mesh = Grid::with_divisions(Hexahedron, [25, 1, 1]).spanning([0.0; 3], [100.0, 2.0, 3.0]).build()?;
    let (space, u) = vector_space(&devices()[0], &mesh, 2)?;
    let (clamp, [lambda, mu]) = (Constraints::new(&space).fix(u, "left", 0.0)?, [121_153.846_15, 80_769.230_77]);
    let form = Form::new(&space)
        .on_cells(|p: &Point| elastic(p, u, [lambda, mu]))
        .on_facet_set("right", |p: &Point| (0.3 * p.test(u).value()[0] + p.test(u).value()[2]) / 6.0);
    let (stiffness, load) = Assembler::new(&form, &clamp)?.system()?;
    let preload = bainite_assembly::KnownField::new(&space, u, &Cholesky::new().solve(&stiffness, &load)?.vector)?;
    let geometric = Form::new(&space).on_cells(|p: &Point| {
        let strain = p.known(&preload).grad().sym();
        let stress = Mat3::identity() * (lambda * strain.trace()) + strain * Expr::from(2.0 * mu);
        -(p.unknown(u).grad() * stress).ddot(p.test(u).grad())
    });
    let geometric = Assembler::new(&geometric, &clamp)?.with_zero_constrained_rows().system()?.0;
    // The values are dense LAPACK's.
    for (shift, expected) in [(0.0, &[139.06][..]), (0.0, &[-487.33, -212.16, 139.06, 401.68]), (300.0, &[401.68])] {
        let modes = ShiftInvert::new(expected.len(), shift).solve(&stiffness, &geometric)?;
        modes
            .values
            .iter()
            .zip(expected)
            .for_each(|(found, expected)| assert_near(*found, *expected, 1e-4, modes.report));
    }
    assert!(Lobpcg::new(1).solve(&stiffness, &geometric).is_err());
    Ok(())
}
