//! Projections, cell averages, error norms and Matrix Market files.

use std::f64::consts::PI;

use bainite::matrix_market::{write_matrix, write_vector};
use bainite::prelude::*;
use bainite::results::project;
use bainite::sparse::HostMatrix;
use bainite_testing::{all_devices, devices};

use crate::problems::{assert_refused, mixed_mesh};
use crate::support::{assert_close, irregular};

#[test]
fn the_errors_of_a_parabola_are_known_exactly() -> Result<()> {
    let (mesh, h) = (Grid::new(Shape::Line, 8).build()?, 0.125_f64);
    for device in all_devices() {
        let tolerance = if device.precision() == Precision::F64 { 1e-10 } else { 1e-4 };
        let mut builder = Space::builder(&mesh);
        let t = builder.scalar("t", Lagrange(1));
        let space = builder.build(&device)?;
        let (form, mut x, parabola) = (Form::new(&space), space.zeros()?, |x: Vec3| x[0] * x[0]);
        space.interpolate(t, |x: [f64; 3]| x[0] * x[0], &mut x)?;
        let found = [Results::new(&form, &x).l2_error(t, parabola)?, Results::new(&form, &x).h1_error(t, parabola)?];
        assert_close(&found, &[h * h / 30_f64.sqrt(), (h.powi(4) / 30.0 + h * h / 3.0).sqrt()], tolerance, &device);
        project(&space, t, |p: &Point| parabola(p.position()), &mut x)?;
        assert_close(&[Results::new(&form, &x).l2_error(t, parabola)?], &[h * h / 180_f64.sqrt()], tolerance, &device);
    }
    Ok(())
}

#[test]
fn strains_are_recovered_in_a_body_of_revolution() -> Result<()> {
    let mesh = irregular(Shape::Triangle, 3, 1).with_cells_where("low", |x| x[1] < 0.5)?;
    for device in devices() {
        let (mut builder, mut target) = (Space::builder(&mesh), Space::builder(&mesh));
        let u = builder.vector("u", Lagrange(2));
        let (other, strains) = (target.vector("other", Lagrange(1)), target.vector("strains", Lagrange(1)));
        let (space, target) = (builder.build(&device)?, target.build(&device)?);
        let (form, mut x, mut y) = (Form::new(&space).axisymmetric(), space.zeros()?, target.zeros()?);
        space.interpolate(u, |x: [f64; 3]| [x[0] * x[0], 0.0], &mut x)?;
        let results = Results::new(&form, &x);
        let radial_and_hoop = |p: &Point| [0, 2].map(|k| p.unknown(u).grad()[(k, k)]);

        results.project(
            &target,
            strains,
            |p: &Point| Vec3::new(radial_and_hoop(p)[0], radial_and_hoop(p)[1], Expr::ZERO),
            &mut y,
        )?;
        let mut exact = target.zeros()?;
        target.interpolate(strains, |x: [f64; 3]| [2.0 * x[0], x[0]], &mut exact)?;
        assert_close(&y.to_host()?, &exact.to_host()?, 1e-11, &device);
        assert_eq!(target.part(other, &y)?.norm()?, 0.0);

        // The mean of r over a triangle, weighted by r.
        let means = results.clone().on_cell_set("low").cell_averages(radial_and_hoop)?;
        for (cell, found) in means.chunks(2).enumerate() {
            let radii = mesh.cell(cell).1.iter().map(|&node| mesh.nodes()[node as usize][0]);
            let (sum, squares) = radii.fold((0.0, 0.0), |(sum, squares), r| (sum + r, squares + r * r));
            match mesh.cell_set("low")?.contains(&(cell as u32)) {
                true => assert_close(found, &[2.0, 1.0].map(|k| k * (sum + squares / sum) / 4.0), 1e-12, &device),
                false => assert!(found.iter().all(|mean| mean.is_nan())),
            }
        }
        // The error is (−r, 0), whose gradient has two entries of −1.
        let error = results.h1_error(u, |x: Vec3| Vec3::new(x[0] * x[0] + x[0], Expr::ZERO, Expr::ZERO))?;
        assert_close(&[error * error], &[PI / 2.0 + 2.0 * PI], 1e-12, &device);
    }
    Ok(())
}

#[test]
fn each_cell_fits_the_polynomials_of_its_field_exactly() -> Result<()> {
    for device in devices() {
        let shapes = [(Shape::Line, 3), (Shape::Triangle, 0), (Shape::Tetrahedron, 1), (Shape::Hexahedron, 3)];
        let meshes = shapes.map(|(shape, order)| (irregular(shape, 2, 3), order));
        for (mesh, order) in meshes.into_iter().chain([(mixed_mesh(3)?, 1)]) {
            let (space, field) = Space::scalar(&mesh, "fit", Discontinuous(order), &device)?;
            let powers = |p: &Point| [1.0, -2.0].map(|k| (k + p.position()[0] - p.position()[1]).powi(order as i32));
            let (form, zeros) = (Form::new(&space), space.zeros()?);
            let fits = Results::new(&form, &zeros).cell_projections(&space, field, |p| powers(p).to_vec())?;
            for (fit, k) in fits.iter().zip([1.0, -2.0]) {
                let exact = space.dof_points(field)?.into_iter().map(|x| (k + x[0] - x[1]).powi(order as i32));
                assert_close(&fit.to_host()?, &exact.collect::<Vec<_>>(), 1e-11, mesh.cell(0).0);
            }
        }
    }
    Ok(())
}

#[test]
fn many_expressions_are_fitted_on_more_cells_than_the_scratch_memory_holds() -> Result<()> {
    let (mesh, device) = (Grid::new(Shape::Line, 70_000).build()?, &devices()[0]);
    let (space, field) = Space::scalar(&mesh, "fit", Discontinuous(3), device)?;
    let (form, zeros) = (Form::new(&space), space.zeros()?);
    let lines = |p: &Point| (0..32).map(|k| p.position()[0] + f64::from(k)).collect();
    let (fits, points) =
        (Results::new(&form, &zeros).cell_projections(&space, field, lines)?, space.dof_points(field)?);
    for k in [0, 31] {
        assert_close(&fits[k].to_host()?, &Vec::from_iter(points.iter().map(|x| x[0] + k as f64)), 1e-12, k);
    }
    Ok(())
}

#[test]
fn a_fit_in_each_cell_heeds_the_measure_and_the_set_and_refuses_what_it_cannot_do() -> Result<()> {
    let mesh = Grid::new(Shape::Quadrilateral, 2).build()?.with_cells_where("inner", |x| x[0] < 0.5)?;
    for device in devices() {
        let mut builder = Space::builder(&mesh);
        let (t, field) = (builder.scalar("t", Lagrange(1)), builder.scalar("fit", Discontinuous(1)));
        let space = builder.build(&device)?;
        let (form, zeros) = (Form::new(&space).axisymmetric(), space.zeros()?);
        let (results, square) = (Results::new(&form, &zeros), |p: &Point| vec![p.position()[0].powi(2)]);
        let fit =
            &results.clone().on_cell_set("inner").with_rule(Rule::Degree(4)).cell_projections(&space, field, square)?
                [0];
        // With the weight r on (0, h), the line nearest to r² is 6 h r / 5 − 3 h² / 10.
        let found = [[0.1, 0.2, 0.0], [0.4, 0.7, 0.0], [0.8, 0.2, 0.0]].map(|x| space.value_at(field, fit, x).unwrap());
        assert_close(&found, &[0.06 - 0.075, 0.24 - 0.075, 0.0], 1e-12, &device);
        assert_refused(results.cell_projections(&space, t, square), "joins its cells");
        assert_refused(results.cell_projections(&space, field, |p| vec![p.test(field).value()]), "a test function");
        assert_refused(results.with_rule(Rule::Degree(1)).cell_projections(&space, field, square), "too few points");
    }
    Ok(())
}

#[test]
fn matrix_market_files_count_from_one() -> Result<()> {
    let (folder, device) = (tempfile::tempdir().unwrap(), &devices()[0]);
    let (path, matrix) = (folder.path().join("a.mtx"), HostMatrix::from_triplets(2, 3, [(0, 2, 0.25), (1, 0, -0.5)])?);
    write_matrix(&path, &matrix.to_device(device)?)?;
    assert!(std::fs::read_to_string(&path).unwrap().ends_with("general\n2 3 2\n1 3 2.5e-1\n2 1 -5e-1\n"));
    write_vector(&path, &Vector::from_host(device, &[1.0, -2.0])?)?;
    assert!(std::fs::read_to_string(&path).unwrap().ends_with("general\n2 1\n1e0\n-2e0\n"));
    let third = Vector::from_host(device, &[1.0 / 3.0])?;
    write_vector(&path, &third)?;
    assert_eq!(std::fs::read_to_string(&path).unwrap().lines().last().unwrap().parse(), Ok(third.to_host()?[0]));
    Ok(())
}
