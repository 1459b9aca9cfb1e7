//! The default solvers on finite element matrices.

use std::f64::consts::PI;

use bainite_assembly::{Assembler, Form, Point};
use bainite_element::Family::Nedelec;
use bainite_element::Shape::{Hexahedron, Quadrilateral, Tetrahedron, Triangle};
use bainite_error::Result;
use bainite_mesh::Grid;
use bainite_solve::{Cg, Cholesky, Gmres, Lobpcg, Lu, Minres, ShiftInvert};
use bainite_space::{Constraints, Space};
use bainite_testing::{PRECISIONS, devices, fast_devices_in};

use crate::models::{advection, elastic, heat, irregular, lobpcg, scalar_space, solid, stokes, vector_space};
use crate::problems::distance;

#[test]
fn multigrid_agrees_with_cholesky_on_every_device() -> Result<()> {
    for device in devices() {
        let systems =
            [heat(&device, &irregular(Quadrilateral, 30)?, 2)?, solid(&device, &irregular(Hexahedron, 8)?, 1, 3)?];
        for (matrix, rhs) in systems {
            let (found, exact) = (Cg::new().solve(&matrix, &rhs)?, Cholesky::new().solve(&matrix, &rhs)?);
            assert!(found.report.iterations < 25, "{device} {}", found.report);
            assert!(distance(&found.to_host()?, &exact.to_host()?) < 1e-8, "{device}");
        }
    }
    Ok(())
}

#[test]
fn iterations_hardly_grow_with_the_mesh() -> Result<()> {
    let device = &devices()[0];
    let cases = [
        (Quadrilateral, 2, [50, 200], false),
        (Tetrahedron, 2, [8, 20], false),
        (Hexahedron, 1, [12, 24], true),
        (Triangle, 2, [20, 80], true),
    ];
    for (shape, order, sizes, is_solid) in cases {
        let mut iterations = Vec::new();
        for size in sizes {
            let mesh = irregular(shape, size)?;
            let (matrix, rhs) =
                if is_solid { solid(device, &mesh, order, shape.dimension()) } else { heat(device, &mesh, order) }?;
            iterations.push(Cg::new().solve(&matrix, &rhs)?.report.iterations);
        }
        let most = if is_solid { 35 } else { 20 };
        assert!(iterations[1] <= most && 3 * iterations[1] <= 4 * iterations[0], "{shape:?}: {iterations:?}");
    }
    Ok(())
}

#[test]
fn a_body_that_can_slide_is_an_error() -> Result<()> {
    for device in PRECISIONS.into_iter().flat_map(fast_devices_in) {
        // The larger body ends as a single coarse node.
        for (size, held) in [(7, 0), (7, 2), (10, 2)] {
            // Nothing pushes along the free direction, so CG alone would find a solution.
            let (matrix, rhs) = solid(&device, &irregular(Hexahedron, size)?, 1, held)?;
            let error = Cg::new().solve(&matrix, &rhs).map(|solution| solution.report).unwrap_err();
            assert!(error.to_string().contains("singular"), "{device}: {error}");
        }
    }
    Ok(())
}

#[test]
fn stokes_and_advection_agree_with_lu_in_bounded_iterations() -> Result<()> {
    for (device, size) in devices().into_iter().map(|device| (device, 12)).chain([(devices()[0].clone(), 40)]) {
        let (matrix, rhs) = stokes(&device, &irregular(Triangle, size)?)?;
        let (found, exact) = (Minres::new().solve(&matrix, &rhs)?, Lu::new().solve(&matrix, &rhs)?);
        assert!(
            found.report.iterations < 80 && distance(&found.to_host()?, &exact.to_host()?) < 1e-5,
            "{}",
            found.report
        );
        let (matrix, rhs) = advection(&device, &irregular(Quadrilateral, 2 * size)?, 1, 1e-4)?;
        let (found, exact) = (Gmres::new().solve(&matrix, &rhs)?, Lu::new().solve(&matrix, &rhs)?);
        assert!(
            found.report.iterations < 70 && distance(&found.to_host()?, &exact.to_host()?) < 1e-6,
            "{}",
            found.report
        );
    }
    Ok(())
}

#[test]
fn multigrid_takes_an_operator_without_entries() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &irregular(Quadrilateral, 24)?, 4)?;
    let form = Form::new(&space).on_cells(|p: &Point| p.unknown(u).grad().dot(p.test(u).grad()) - p.test(u).value());
    let mut assembler = Assembler::new(&form, &Constraints::new(&space).fix_boundary(u, 1.0)?)?;
    let ((matrix, load), (operator, rhs)) = (assembler.system()?, assembler.operator_system()?);
    let (exact, mut solver) = (Cholesky::new().solve(&matrix, &load)?.to_host()?, Cg::new());
    for _ in 0..2 {
        let found = solver.solve(&operator, &rhs)?;
        assert!(found.report.iterations < 20 && distance(&found.to_host()?, &exact) < 1e-7, "{}", found.report);
    }
    Ok(())
}

#[test]
fn a_beam_rings_as_euler_and_bernoulli_say() -> Result<()> {
    let (device, length) = (&devices()[0], 50.0);
    let mesh = Grid::with_divisions(Quadrilateral, [100, 2]).spanning([0.0, 0.0], [length, 1.0]).build()?;
    let (space, u) = vector_space(device, &mesh, 2)?;
    let stiffness = Form::new(&space).on_cells(|p: &Point| elastic(p, u, [0.0, 1e11]));
    let mass = Form::new(&space).on_cells(|p: &Point| 8000.0 * p.unknown(u).value().dot(p.test(u).value()));
    let frequency = |root: f64| (root / length).powi(2) * (2e11_f64 / 12.0 / 8000.0).sqrt();
    let (clamped, free) = (Constraints::new(&space).fix(u, "left", 0.0)?, Constraints::new(&space));
    for (constraints, roots) in [(clamped, vec![1.875_104, 4.694_091]), (free, vec![0.0, 0.0, 0.0, 4.730_041])] {
        let [stiffness, mass] =
            [&stiffness, &mass].map(|form| Assembler::new(form, &constraints).unwrap().system().unwrap().0);
        let modes = lobpcg(roots.len()).solve(&stiffness, &mass)?;
        for (value, root) in modes.values.iter().zip(roots) {
            let error = (value.abs().sqrt() - frequency(root)).abs();
            assert!(error < 3e-3 * frequency(root.max(1.0)), "{:?} {}", modes.values, modes.report);
        }
    }
    Ok(())
}

#[test]
fn a_periodic_strip_has_no_spurious_modes() -> Result<()> {
    let device = &devices()[0];
    let (space, u) = scalar_space(device, &irregular(Quadrilateral, 16)?, 2)?;
    let constraints =
        Constraints::new(&space).fix(u, "top", 0.0)?.fix(u, "bottom", 0.0)?.periodic(u, "left", "right", [1.0, 0.0])?;
    let stiffness = Form::new(&space).on_cells(|p: &Point| p.unknown(u).grad().dot(p.test(u).grad()));
    let mass = Form::new(&space).on_cells(|p: &Point| p.unknown(u).value() * p.test(u).value());
    let stiffness = Assembler::new(&stiffness, &constraints)?.system()?.0;
    let mass = Assembler::new(&mass, &constraints)?.with_zero_constrained_rows().system()?.0;
    for modes in [lobpcg(4).solve(&stiffness, &mass)?, ShiftInvert::new(4, 1.0).solve(&stiffness, &mass)?] {
        let agrees = modes
            .values
            .iter()
            .zip([1.0, 4.0, 5.0, 5.0])
            .all(|(value, exact)| (value / (PI * PI) - exact).abs() < 1e-3);
        assert!(agrees, "{:?} {}", modes.values, modes.report);
    }
    Ok(())
}

#[test]
fn the_rows_of_ties_add_no_modes() -> Result<()> {
    // A ring of twelve linear cells, each of which has two nodes across.
    let (space, u) = scalar_space(&devices()[0], &Grid::with_divisions(Quadrilateral, [12, 1]).build()?, 1)?;
    let ring = Constraints::new(&space).fix(u, "top", 0.0)?.periodic(u, "left", "right", [1.0, 0.0])?;
    let stiffness = Form::new(&space).on_cells(|p: &Point| p.unknown(u).grad().dot(p.test(u).grad()));
    let mass = Form::new(&space).on_cells(|p: &Point| p.unknown(u).value() * p.test(u).value());
    let [stiffness, mass] = [&stiffness, &mass].map(|form| Assembler::new(form, &ring).unwrap().system().unwrap().0);
    let cosines = (1..=12).map(|k| (f64::from(k / 2) * PI / 6.0).cos());
    let exact: Vec<f64> = cosines.map(|cosine| 3.0 + 864.0 * (1.0 - cosine) / (2.0 + cosine)).collect();
    for modes in [lobpcg(12).solve(&stiffness, &mass)?, ShiftInvert::new(12, 400.0).solve(&stiffness, &mass)?] {
        assert!(distance(&modes.values, &exact) < 1e-10, "{:?}", modes.values);
    }
    Ok(())
}

#[test]
fn shift_invert_passes_over_the_null_space_of_maxwell() -> Result<()> {
    let mut space = Space::builder(&irregular(Triangle, 20)?);
    let e = space.vector("electric", Nedelec(1));
    let space = space.build(&devices()[0])?;
    let stiffness = Form::new(&space).on_cells(|p: &Point| p.unknown(e).curl().dot(p.test(e).curl()));
    let mass = Form::new(&space).on_cells(|p: &Point| p.unknown(e).value().dot(p.test(e).value()));
    let conductor = Constraints::new(&space).fix_boundary(e, 0.0)?;
    let [stiffness, mass] =
        [&stiffness, &mass].map(|form| Assembler::new(form, &conductor).unwrap().system().unwrap().0);
    let modes = ShiftInvert::new(5, 2.6 * PI * PI).solve(&stiffness, &mass)?;
    let agrees = modes
        .values
        .iter()
        .zip([1.0, 1.0, 2.0, 4.0, 4.0])
        .all(|(value, exact)| (value / (PI * PI * exact) - 1.0).abs() < 0.01);
    assert!(agrees && modes.report.residual < 1e-8, "{:?} {}", modes.values, modes.report);
    Ok(())
}

#[test]
fn a_node_whose_neighbours_are_all_fixed_has_its_mode() -> Result<()> {
    let device = &devices()[0];
    let (space, u) = scalar_space(device, &Grid::new(Quadrilateral, 2).build()?, 1)?;
    let stiffness = Form::new(&space).on_cells(|p: &Point| p.unknown(u).grad().dot(p.test(u).grad()));
    let mass = Form::new(&space).on_cells(|p: &Point| p.unknown(u).value() * p.test(u).value());
    let edges = Constraints::new(&space).fix_boundary(u, 0.0)?;
    let [stiffness, mass] = [&stiffness, &mass].map(|form| Assembler::new(form, &edges).unwrap().system().unwrap().0);
    assert!((lobpcg(1).solve(&stiffness, &mass)?.values[0] - 24.0).abs() < 1e-10);
    assert!(lobpcg(2).solve(&stiffness, &mass).unwrap_err().to_string().contains("1 free"));
    Ok(())
}

#[test]
fn single_precision_solves_a_slender_beam_only_where_the_form_corrects_the_matrix() -> Result<()> {
    let (device, length) = (&bainite_testing::devices_in(bainite_backend::Precision::F32)[0], 14.0_f64);
    let mesh = Grid::with_divisions(Quadrilateral, [28, 2]).spanning([0.0, 0.0], [length, 1.0]).build()?;
    let (space, u) = vector_space(device, &mesh, 2)?;
    let form = Form::new(&space).on_cells(|p: &Point| elastic(p, u, [0.0, 0.5]) - p.test(u).value()[1]);
    let mass = Form::new(&space).on_cells(|p: &Point| p.unknown(u).value().dot(p.test(u).value()));
    let clamp = Constraints::new(&space).fix(u, "left", 0.0)?;
    let mut problem = Assembler::new(&form, &clamp)?;
    let ((stiffness, load), mass) = (problem.system()?, Assembler::new(&mass, &clamp)?.system()?.0);
    let mut found = [space.zeros()?, Cg::new().solve(&stiffness, &load)?.vector];
    bainite_solve::Newton::new().linear_solver(Cg::new()).solve(&mut problem, &mut found[0])?;
    for found in found {
        // Timoshenko's deflection under an even load.
        assert!((found.max_norm()? / (1.5 * length.powi(4) + 1.2 * length.powi(2)) - 1.0).abs() < 1e-3);
    }
    let mut bare = stiffness.duplicate()?;
    bare.scale(1.0)?;
    let refusals = [
        Cg::new().solve(&bare, &load).map(drop),
        Cholesky::new().solve(&bare, &load).map(drop),
        Lobpcg::new(2).solve(&bare, &mass).map(drop),
    ];
    refusals.into_iter().for_each(|refusal| {
        let message = refusal.unwrap_err().to_string();
        assert!(message.contains("precision"), "{message}");
    });
    Ok(())
}
