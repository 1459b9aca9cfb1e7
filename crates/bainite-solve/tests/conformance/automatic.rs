//! What the automatic solver chooses, and the factors that it may choose.

use std::f64::consts::PI;

use bainite_assembly::{Assembler, Form, Point};
use bainite_backend::Device;
use bainite_element::Shape::{Hexahedron, Quadrilateral, Triangle};
use bainite_error::Result;
use bainite_mesh::Grid;
use bainite_solve::{Automatic, Cg, Factors, LinearSolver, Method};
use bainite_space::Constraints;
use bainite_sparse::{Matrix, Vector};
use bainite_testing::{devices, runs_on};

use crate::models::{advection, heat, irregular, scalar_space, solid, stokes};
use crate::problems::{distance, wavy};

fn hosts() -> Vec<Device> {
    let suits = |device: &Device| runs_on(device, device.info().runs_on_host, "the sizes suit the CPU's costs");
    devices().into_iter().filter(suits).collect()
}

/// −Δu − k² u = 1 in the unit square.
fn helmholtz(device: &Device, divisions: usize, k: f64) -> Result<(Matrix, Vector)> {
    let (space, u) = scalar_space(device, &Grid::new(Quadrilateral, divisions).build()?, 2)?;
    let form = Form::new(&space).on_cells(|p: &Point| {
        p.unknown(u).grad().dot(p.test(u).grad()) - (k * k * p.unknown(u).value() + 1.0) * p.test(u).value()
    });
    Assembler::new(&form, &Constraints::new(&space).fix_boundary(u, 0.0)?)?.system()
}

/// Checks the residual on the host, and gives the method and the iterations.
fn solved((matrix, load): &(Matrix, Vector)) -> Result<(Method, usize)> {
    let solution = Automatic::new().solve(matrix, load)?;
    let image = matrix.to_host()?.multiply(&solution.to_host()?)?;
    assert!(distance(&image, &load.to_host()?) < 1e-5, "{}", solution.report);
    Ok((solution.report.method.unwrap(), solution.report.iterations))
}

#[test]
fn a_small_system_gets_the_factorisation_for_its_structure() -> Result<()> {
    for device in devices() {
        let mesh = irregular(Triangle, 6)?;
        assert_eq!(solved(&heat(&device, &mesh, 2)?)?, (Method::Cholesky, 0));
        assert_eq!(solved(&stokes(&device, &mesh)?)?, (Method::Ldlt, 0));
        assert_eq!(solved(&helmholtz(&device, 6, 8.0)?)?, (Method::Ldlt, 0));
        assert_eq!(solved(&advection(&device, &mesh, 1, 0.1)?)?, (Method::Lu, 0));
    }
    Ok(())
}

#[test]
fn it_iterates_on_a_bulky_body_and_gives_up_on_a_plate_and_on_waves() -> Result<()> {
    for device in hosts() {
        assert_eq!(solved(&heat(&device, &irregular(Hexahedron, 28)?, 1)?)?.0, Method::Cg);
        let plate = Grid::with_divisions(Hexahedron, [24, 24, 1]).spanning([0.0; 3], [1.0, 1.0, 0.01]).build()?;
        let (matrix, load) = solid(&device, &plate, 2, 3)?;
        let report = Automatic::new().solve(&matrix, &load)?.report;
        assert!(report.method == Some(Method::Cholesky) && report.iterations < 40, "{report}");
        let (method, iterations) = solved(&helmholtz(&device, 70, 60.0)?)?;
        assert!(method == Method::Ldlt && iterations < 80, "{method:?} after {iterations}");
    }
    Ok(())
}

#[test]
fn a_matrix_that_serves_many_solves_is_factorised() -> Result<()> {
    for device in hosts() {
        let (matrix, load) = heat(&device, &irregular(Quadrilateral, 200)?, 1)?;
        let (mut solver, mut methods) = (Automatic::new(), Vec::new());
        solver.prepare(&matrix, &load)?;
        for _ in 0..12 {
            methods.extend(solver.solve_prepared(&matrix, &load, &mut load.zeros_like()?)?.method);
        }
        assert_eq!([methods[0], methods[11]], [Method::Cg, Method::Cholesky], "{methods:?}");
        assert_eq!(Automatic::new().expect_solves(100).solve(&matrix, &load)?.report.method, Some(Method::Cholesky));
    }
    Ok(())
}

#[test]
fn a_body_that_nothing_holds_is_named_on_either_route() -> Result<()> {
    for device in devices() {
        for divisions in [2, 10] {
            let (matrix, load) = solid(&device, &irregular(Hexahedron, divisions)?, 1, 1)?;
            let message = Automatic::new().solve(&matrix, &load).unwrap_err().to_string();
            assert!(message.contains("singular"), "{message}");
        }
    }
    Ok(())
}

#[test]
fn factors_solve_many_columns_and_the_transpose() -> Result<()> {
    for device in devices() {
        let (matrix, load) = advection(&device, &irregular(Triangle, 6)?, 2, 0.1)?;
        let (mut factors, host) = (Factors::lu(), matrix.to_host()?);
        assert!(factors.solve(&mut [load.duplicate()?]).is_err());
        assert!(factors.predict(&matrix)?.entries >= matrix.entries() as u64);
        factors.factorise(&matrix)?;
        let columns = [load.to_host()?, wavy(load.len())];
        let vectors = || columns.iter().map(|column| Vector::from_host(&device, column)).collect::<Result<Vec<_>>>();
        let (mut plain, mut transposed) = (vectors()?, vectors()?);
        factors.solve(&mut plain)?;
        factors.solve_transposed(&mut transposed)?;
        for (k, column) in columns.iter().enumerate() {
            assert!(distance(&host.multiply(&plain[k].to_host()?)?, column) < 1e-10);
            assert!(distance(&host.clone().transpose().multiply(&transposed[k].to_host()?)?, column) < 1e-10);
        }
    }
    Ok(())
}

#[test]
fn factors_count_the_modes_below_a_shift_and_precondition() -> Result<()> {
    for device in devices() {
        // The square's eigenvalues are π² times 2, 5, 5, 8, 10, …
        let mut factors = Factors::ldlt();
        for (shift, below) in [(1.0_f64, 0), (3.0, 1), (6.0, 3), (9.0, 4)] {
            factors.factorise(&helmholtz(&device, 6, PI * shift.sqrt())?.0)?;
            assert_eq!(factors.negative_eigenvalues()?, below);
        }
        let mut failed = Factors::cholesky();
        assert!(
            failed.factorise(&helmholtz(&device, 6, 2.0 * PI)?.0).is_err() && failed.negative_eigenvalues().is_err()
        );
        let (matrix, load) = heat(&device, &irregular(Triangle, 6)?, 2)?;
        assert!(Cg::new().preconditioner(Factors::cholesky()).solve(&matrix, &load)?.report.iterations <= 2);
    }
    Ok(())
}
