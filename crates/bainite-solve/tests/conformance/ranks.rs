//! The solvers on ranks that are threads, against the same solvers on the whole problem.

use std::ops::ControlFlow;

use bainite_backend::Device;
use bainite_element::Shape::{self, Hexahedron, Quadrilateral, Tetrahedron, Triangle};
use bainite_error::{ErrorKind, Result};
use bainite_mesh::{Mesh, distribute, partition_along_curve};
use bainite_ranks::{Ranks, on_thread_ranks};
use bainite_solve::{
    BiCgStab, BlockJacobi, Cg, Chebyshev, Cholesky, Gmres, Identity, Jacobi, LinearSolver, Lu, Minres, Multigrid,
    Outcome, Preconditioner, ShiftInvert,
};
use bainite_sparse::{Distribution, Halo, HostMatrix, Layout, Matrix, Split, Vector};
use bainite_testing::{devices, fresh_devices};

use crate::models::{advection, heat, irregular, lobpcg, solid, stokes};
use crate::problems::{Stencil, distance, wavy};

type System = (Matrix, Vector);

/// Where a problem is set up: on some ranks, of which the last `idle` own nothing, or without any.
#[derive(Clone, Copy)]
struct Place<'a> {
    device: &'a Device,
    ranks: Option<&'a Ranks>,
    idle: usize,
}

impl Place<'_> {
    fn mesh(self, shape: Shape, divisions: usize) -> Result<Mesh> {
        let Some(ranks) = self.ranks else { return irregular(shape, divisions) };
        distribute(ranks, || {
            let mesh = irregular(shape, divisions)?;
            let owners = partition_along_curve(&mesh, ranks.size() - self.idle);
            Ok((mesh, owners))
        })
    }

    /// A square matrix, of which each rank takes a range of rows, and a right-hand side.
    fn system(self, matrix: &HostMatrix) -> Result<System> {
        let (whole, len) = (matrix.to_device(self.device)?, matrix.rows());
        let Some(ranks) = self.ranks else { return Ok((whole, Vector::from_host(self.device, &wavy(len))?)) };
        let owned = (0..len).filter(|row| row * (ranks.size() - self.idle) / len == ranks.rank()).count();
        let halo = Halo::from_globals(Distribution::new(self.device, ranks, owned)?, &Vec::from_iter(0..len as u64))?;
        let split = Split::new(whole.pattern(), Layout::Csr, &halo, &halo)?;
        let (mut matrix, mut rhs) = (split.zeros()?, halo.zeros()?);
        split.copy(&whole, &mut matrix).and(rhs.copy_from_host(&wavy(len)))?;
        Ok((matrix, rhs))
    }
}

/// The iterations on some ranks, or without any, once the solution has proved to be the whole system's.
fn iterations<S: LinearSolver>(
    device: &Device,
    [size, idle]: [usize; 2],
    problem: impl Fn(Place) -> Result<System> + Sync,
    solver: impl Fn() -> S + Sync,
) -> Result<usize> {
    let solve = |ranks: Option<&Ranks>| {
        let ((matrix, rhs), mut solver) = (problem(Place { device, ranks, idle })?, solver());
        let (mut x, mut image) = (rhs.zeros_like()?, rhs.zeros_like()?);
        solver.prepare(&matrix, &rhs)?;
        let report = solver.solve_prepared(&matrix, &rhs, &mut x)?;
        matrix.multiply(&x, &mut image)?;
        assert!(distance(&image.to_host()?, &rhs.to_host()?) < 1.1e-8, "{report}");
        Ok((report.iterations, report.residual))
    };
    let results = if size == 0 { vec![solve(None)?] } else { on_thread_ranks(size, |ranks| solve(Some(&ranks)))? };
    assert!(results.iter().all(|result| *result == results[0]), "{results:?}");
    Ok(results[0].0)
}

const SERIAL: [usize; 2] = [0, 0];

#[test]
fn multigrid_iterations_grow_by_at_most_three_tenths_from_one_rank_to_eight() -> Result<()> {
    let device = &devices()[0];
    let cases = [
        (Triangle, 160, 1, false),
        (Quadrilateral, 100, 2, false),
        (Hexahedron, 32, 1, false),
        (Tetrahedron, 16, 2, false),
        (Hexahedron, 22, 1, true),
        (Triangle, 50, 2, true),
    ];
    for (shape, divisions, order, is_solid) in cases {
        let problem = |place: Place| {
            let mesh = place.mesh(shape, divisions)?;
            if is_solid { solid(device, &mesh, order, shape.dimension()) } else { heat(device, &mesh, order) }
        };
        let (one, eight) =
            (iterations(device, SERIAL, problem, Cg::new)?, iterations(device, [8, 0], problem, Cg::new)?);
        let name = if is_solid { "elasticity" } else { "heat" };
        println!("{name}, {shape:?} {divisions}, order {order}: {one} iterations on one rank, {eight} on eight");
        assert!(10 * eight <= 13 * one);
    }
    Ok(())
}

#[test]
fn every_solver_works_beside_a_rank_that_owns_nothing() -> Result<()> {
    let plain = |place: Place| place.system(&Stencil::new(12).matrix()?);
    let windy = |place: Place| place.system(&Stencil { wind: 2.0, ..Stencil::new(12) }.matrix()?);
    for device in &devices() {
        let bare = || Cg::new().preconditioner(Identity);
        let serial = iterations(device, SERIAL, plain, bare)?;
        assert!(iterations(device, [3, 1], plain, bare)?.abs_diff(serial) <= 1);
        assert!(iterations(device, [3, 1], plain, || Minres::new().preconditioner(Chebyshev::new(3)))? < serial / 2);
        assert!(iterations(device, [3, 1], windy, || BiCgStab::new().preconditioner(Jacobi::new()))? < serial);
        assert!(iterations(device, [3, 1], windy, Gmres::new)? <= 2);
        assert_eq!(iterations(device, [3, 1], plain, Cholesky::new)? + iterations(device, [3, 1], windy, Lu::new)?, 0);
        let plate = |place: Place| heat(device, &place.mesh(Quadrilateral, 48)?, 2);
        assert!(iterations(device, [3, 1], plate, Cg::new)? < 15, "{device}");
    }
    Ok(())
}

#[test]
fn solids_flows_and_winds_take_about_the_serial_iterations() -> Result<()> {
    fn check<S: LinearSolver>(
        problem: impl Fn(Place) -> Result<System> + Sync,
        solver: impl Fn() -> S + Sync,
    ) -> Result<()> {
        let device = &devices()[0];
        let (serial, spread) =
            (iterations(device, SERIAL, &problem, &solver)?, iterations(device, [5, 1], problem, solver)?);
        assert!(10 * spread <= 13 * serial, "{spread} against {serial}");
        Ok(())
    }
    let body = |place: Place| solid(place.device, &place.mesh(Hexahedron, 9)?, 1, 3);
    check(body, || Cg::new().preconditioner(BlockJacobi::new()))?;
    check(|place| body(place).and_then(|(matrix, rhs)| Ok((matrix.to_layout(Layout::Csc)?, rhs))), Cg::new)?;
    check(|place| stokes(place.device, &place.mesh(Triangle, 40)?), Minres::new)?;
    check(|place| advection(place.device, &place.mesh(Quadrilateral, 140)?, 1, 1e-4), Gmres::new)
}

#[test]
fn new_values_update_the_hierarchy_in_place() -> Result<()> {
    on_thread_ranks(3, |ranks| {
        let device = &fresh_devices()[0];
        let (mut matrix, rhs) = Place { device, ranks: Some(&ranks), idle: 0 }.system(&Stencil::new(130).matrix()?)?;
        let (mut multigrid, mut first, mut second) = (Multigrid::new(), rhs.zeros_like()?, rhs.zeros_like()?);
        multigrid.prepare(&matrix, &rhs).and(multigrid.apply(&matrix, &rhs, &mut first))?;
        let (allocations, levels) = (device.counters().allocations, multigrid.coarse_levels());
        matrix.scale(4.0)?;
        multigrid.prepare(&matrix, &rhs).and(multigrid.apply(&matrix, &rhs, &mut second))?;
        assert_eq!(device.counters().allocations, allocations);
        second.scale(4.0)?;
        assert!(distance(&second.to_host()?, &first.to_host()?) < 1e-12);
        assert!(levels.len() >= 3 && ranks.gather_one(levels.len())? == [levels.len(); 3], "{levels:?}");
        Ok(())
    })
    .map(drop)
}

#[test]
fn all_ranks_fail_and_stop_together() -> Result<()> {
    let device = &devices()[0];
    on_thread_ranks(3, |ranks| {
        let place = Place { device, ranks: Some(&ranks), idle: 0 };
        let (matrix, rhs) = solid(device, &place.mesh(Hexahedron, 9)?, 1, 2)?;
        let outcome = Cg::new().solve(&matrix, &rhs).map(|solution| solution.report);
        assert!(outcome.as_ref().is_err_and(|error| error.to_string().contains("singular")), "{outcome:?}");

        let (mut matrix, rhs) = place.system(&Stencil::new(20).matrix()?)?;
        let mut solver = Cg::new().preconditioner(Jacobi::new());
        if ranks.rank() == 1 {
            solver = solver
                .progress(|at| if at.iterations < 8 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) });
        }
        let report = solver.solve(&matrix, &rhs)?.report;
        assert_eq!((report.outcome, report.iterations), (Outcome::Stopped, 8));
        let whole = Vector::from_host(device, &wavy(400))?;
        assert!(Cg::new().solve(&matrix, &whole).is_err_and(|error| error.to_string().contains("not distributed")));

        matrix.scale(if ranks.rank() == 2 { f64::NAN } else { 1.0 })?;
        assert!(Cg::new().solve(&matrix, &rhs).is_err_and(|error| error.kind() == ErrorKind::Solver));
        // The ranks are still in step.
        assert_eq!(ranks.gather_one(ranks.rank())?, [0, 1, 2]);
        Ok(())
    })
    .map(drop)
}

#[test]
fn the_modes_of_a_grid_are_found_on_ranks() -> Result<()> {
    let (device, n) = (&devices()[0], 50);
    let identity = HostMatrix::from_triplets(n * n, n * n, (0..n * n).map(|k| (k, k, 1.0)))?;
    let along = |k: f64| 2.0 - 2.0 * (k * std::f64::consts::PI / (n + 1) as f64).cos();
    let exact = [2.0 * along(1.0), along(1.0) + along(2.0), along(1.0) + along(2.0)];
    on_thread_ranks(4, |ranks| {
        let place = Place { device, ranks: Some(&ranks), idle: 1 };
        let (matrix, mass) = (place.system(&Stencil::new(n).matrix()?)?.0, place.system(&identity)?.0);
        for modes in [lobpcg(3).solve(&matrix, &mass)?, ShiftInvert::new(3, 0.0).solve(&matrix, &mass)?] {
            assert!(
                distance(&modes.values, &exact) < 1e-9 && (modes.vectors[0].norm()? - 1.0).abs() < 1e-9,
                "{:?}",
                modes.values
            );
        }
        Ok(())
    })
    .map(drop)
}
