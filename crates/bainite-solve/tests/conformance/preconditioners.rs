use bainite_backend::Precision;
use bainite_error::Result;
use bainite_solve::{BiCgStab, BlockJacobi, Cg, Chebyshev, Gmres, Jacobi, Multigrid, Preconditioner, faer};
use bainite_sparse::{HostMatrix, Layout, Vector};
use bainite_testing::{all_devices, devices, fresh_devices};

use crate::krylov::solve;
use crate::problems::{Stencil, distance, wavy};

#[test]
fn block_jacobi_inverts_a_block_diagonal_matrix() -> Result<()> {
    let entry = |i: usize, j: usize| if i == j { 6.0 } else { ((3 * i + j) as f64).sin() };
    let host = HostMatrix::from_triplets(
        40,
        40,
        (0..200).map(|k| (k / 5, k / 25 * 5 + k % 5)).map(|(i, j)| (i, j, entry(i, j))),
    )?;
    for device in devices() {
        for layout in [Layout::Csr, Layout::Csc] {
            let matrix = host.to_layout(layout).to_device_in_blocks(&device, [5, 5])?;
            let rhs = Vector::from_host(&device, &host.multiply(&wavy(40))?)?;
            let (mut inverse, mut x) = (BlockJacobi::new(), rhs.zeros_like()?);
            assert!(inverse.apply(&matrix, &rhs, &mut x).is_err());
            inverse.prepare(&matrix, &rhs)?;
            inverse.apply(&matrix, &rhs, &mut x)?;
            assert!(distance(&x.to_host()?, &wavy(40)) < 1e-14, "{device}");
        }
    }
    Ok(())
}

#[test]
fn chebyshev_divides_the_iterations_by_about_its_degree() -> Result<()> {
    let (matrix, rhs) = (Stencil::new(40).matrix()?, wavy(1600));
    for device in devices() {
        let plain = solve(&mut Cg::new().preconditioner(Jacobi::new()), &device, &matrix, &rhs)?.1;
        let polynomial = solve(&mut Cg::new().preconditioner(Chebyshev::new(4)), &device, &matrix, &rhs)?.1;
        assert!(3 * polynomial.iterations < plain.iterations, "{polynomial} against {plain}");
    }
    Ok(())
}

#[test]
fn multigrid_is_symmetric_and_the_same_on_every_device() -> Result<()> {
    let (host, mut levels) = (Stencil::new(60).matrix()?, Vec::new());
    for device in devices() {
        let (matrix, mut multigrid) = (host.to_device(&device)?, Multigrid::new());
        let (x, y) = (Vector::from_host(&device, &wavy(3600))?, Vector::from_host(&device, &wavy(3700)[100..])?);
        let (mut of_x, mut of_y) = (x.zeros_like()?, x.zeros_like()?);
        multigrid.prepare(&matrix, &x)?;
        multigrid.apply(&matrix, &x, &mut of_x)?;
        multigrid.apply(&matrix, &y, &mut of_y)?;
        assert!((of_x.dot(&y)? / of_y.dot(&x)? - 1.0).abs() < 1e-12, "{device}");
        levels.push(multigrid.coarse_levels());
    }
    assert!(levels[0].len() >= 2 && levels.iter().all(|other| other[0] == levels[0][0]), "{levels:?}");
    Ok(())
}

#[test]
fn multigrid_takes_few_iterations_in_both_precisions() -> Result<()> {
    let (matrix, exact) = (Stencil::new(70).matrix()?.to_layout(Layout::Csc), wavy(4900));
    for device in all_devices() {
        let (x, report) = solve(&mut Cg::new(), &device, &matrix, &matrix.multiply(&exact)?)?;
        let tolerance = if device.precision() == Precision::F32 { 1e-4 } else { 1e-7 };
        assert!(report.iterations <= 18 && distance(&x, &exact) < tolerance, "{device} {report}");
    }
    Ok(())
}

#[test]
fn multigrid_follows_new_values_without_allocating_or_moving_an_array() -> Result<()> {
    let (first, second) = (Stencil::new(50).matrix()?, Stencil { shift: 0.5, ..Stencil::new(50) }.matrix()?);
    for device in fresh_devices() {
        let (mut matrix, mut solver) = (first.to_device(&device)?, Cg::new());
        let rhs = Vector::from_host(&device, &second.multiply(&wavy(2500))?)?;
        let mut x = solver.solve(&matrix, &rhs)?.vector;
        matrix.scale(0.0)?;
        matrix.add_scaled(1000.0, &second.to_device(&device)?)?;
        let before = device.counters();
        let report = solver.solve_into(&matrix, &rhs, &mut x)?;
        let after = device.counters();
        assert_eq!(after.allocations, before.allocations);
        assert!(after.downloaded_bytes - before.downloaded_bytes <= 24 * (after.downloads - before.downloads));
        x.scale(1000.0)?;
        assert!(report.iterations < 20 && distance(&x.to_host()?, &wavy(2500)) < 1e-7, "{device} {report}");
    }
    Ok(())
}

#[test]
fn multigrid_refuses_a_singular_matrix_unless_it_is_allowed() -> Result<()> {
    for n in [10, 40] {
        let matrix = Stencil { insulated: true, ..Stencil::new(n) }.matrix()?;
        let balanced = matrix.multiply(&wavy(n * n))?;
        for device in all_devices() {
            let error = solve(&mut Cg::new(), &device, &matrix, &balanced).map(|solved| solved.1).unwrap_err();
            assert!(error.to_string().contains("singular"), "{device}: {error}");
            let mut lenient = Cg::new().tolerance(1e-4).preconditioner(Multigrid::new().allow_singular());
            let (x, report) = solve(&mut lenient, &device, &matrix, &balanced)?;
            assert!(distance(&matrix.multiply(&x)?, &balanced) < 2e-4 && report.iterations < 12, "{device} {report}");
            assert!(solve(&mut lenient, &device, &matrix, &wavy(n * n)).is_err(), "{device}");
        }
    }
    Ok(())
}

#[test]
fn an_unknown_that_touches_all_others_does_not_fill_the_coarse_levels() -> Result<()> {
    let (stencil, hub) = (Stencil::new(80).matrix()?, 6400);
    let springs = (0..hub).flat_map(|i| [(i, i, 1e-4), (i, hub, -1e-4), (hub, i, -1e-4), (hub, hub, 1e-4)]);
    let host = HostMatrix::from_triplets(hub + 1, hub + 1, stencil.triplets().chain(springs))?;
    let (matrix, rhs) = (host.to_device(&devices()[0])?, Vector::from_host(&devices()[0], &wavy(hub + 1))?);
    let modes = vec![Vector::from_host(matrix.device(), &[1.0; 6401])?, rhs.duplicate()?];
    for mut multigrid in [Multigrid::new(), Multigrid::new().near_null_space(modes)] {
        multigrid.prepare(&matrix, &rhs)?;
        assert!(multigrid.coarse_levels()[0].entries < 2 * matrix.entries(), "{multigrid:?}");
        assert!(Cg::new().preconditioner(multigrid).solve(&matrix, &rhs)?.report.iterations < 25);
    }
    Ok(())
}

#[test]
fn advection_takes_few_iterations_at_any_peclet_number() -> Result<()> {
    for device in devices() {
        for wind in [0.01, 1.0, 100.0] {
            let matrix = Stencil { wind, ..Stencil::new(64) }.matrix()?;
            let rhs = matrix.multiply(&wavy(4096))?;
            for (x, report) in [
                solve(&mut Gmres::new(), &device, &matrix, &rhs)?,
                solve(&mut BiCgStab::new(), &device, &matrix, &rhs)?,
            ] {
                assert!(report.iterations < 30 && distance(&x, &wavy(4096)) < 1e-6, "{wind} on {device} {report}");
            }
        }
    }
    Ok(())
}

#[test]
fn matrices_pass_through_faer_unchanged() -> Result<()> {
    let host = HostMatrix::from_triplets(2, 3, [(0, 2, 1.0), (1, 0, 2.0), (1, 2, 3.0)])?;
    let (by_rows, by_columns) = (faer::to_csr(&host), faer::to_csc(&host));
    assert_eq!((by_rows[(0, 2)], by_columns[(1, 0)], by_rows.shape()), (1.0, 2.0, (2, 3)));
    assert_eq!(faer::from_csr(by_rows.as_ref())?, host);
    assert_eq!(faer::from_csc(by_columns.as_ref())?, host.to_layout(Layout::Csc));
    Ok(())
}

#[test]
fn a_field_of_many_components_gets_multigrid() -> Result<()> {
    // Diffusion on a square of 40 × 40 points, with each component tied weakly to the next. Jacobi takes 100 iterations.
    let (device, side) = (&devices()[0], 40);
    for (components, block) in [(9, 9), (20, 20), (40, 1)] {
        let (size, mut triplets) = (side * side * components, Vec::new());
        for i in 0..size {
            triplets.push((i, i, 4.002));
            for (stride, count, weight) in
                [(1, components, 1e-3), (components, side, 1.0), (components * side, side, 1.0)]
            {
                if i / stride % count + 1 < count {
                    triplets.extend([(i, i + stride, -weight), (i + stride, i, -weight)]);
                }
            }
        }
        let host = HostMatrix::from_triplets(size, size, triplets)?;
        let exact = Vec::from_iter((0..size).map(|i| 1.0 + (i % components) as f64));
        let (matrix, rhs) =
            (host.to_device_in_blocks(device, [block; 2])?, Vector::from_host(device, &host.multiply(&exact)?)?);
        // A space gives one constant for each component.
        let constant =
            |c| Vector::from_host(device, &Vec::from_iter((0..size).map(|i| f64::from(i % components == c))));
        let constants = (0..components).map(constant).collect::<Result<_>>()?;
        for mut solver in [Cg::new(), Cg::new().preconditioner(Multigrid::new().near_null_space(constants))] {
            let found = solver.solve(&matrix, &rhs)?;
            assert!(found.report.iterations < 25, "{components} components: {}", found.report);
            assert!(found.to_host()?.iter().zip(&exact).all(|(found, exact)| (found - exact).abs() < 1e-4));
        }
    }
    Ok(())
}
