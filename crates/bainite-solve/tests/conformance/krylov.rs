use std::ops::ControlFlow;

use bainite_backend::{Device, Precision};
use bainite_error::{ErrorKind, Result};
use bainite_solve::{BiCgStab, Cg, Cholesky, Gmres, Identity, Jacobi, LinearSolver, Lu, Minres, Outcome, Report};
use bainite_sparse::{HostMatrix, Layout, Operator, Vector};
use bainite_testing::{all_devices, devices, devices_in, fresh_devices};

use crate::problems::{Stencil, distance, wavy};

/// CG, MINRES, BiCGStab, GMRES, LU and Cholesky. The last four but one take unsymmetric matrices.
fn solvers() -> [Box<dyn LinearSolver>; 6] {
    [
        Box::new(Cg::new().preconditioner(Jacobi::new())),
        Box::new(Minres::new().preconditioner(Jacobi::new())),
        Box::new(BiCgStab::new().preconditioner(Jacobi::new())),
        Box::new(Gmres::new().preconditioner(Jacobi::new()).restart(20)),
        Box::new(Lu::new()),
        Box::new(Cholesky::new()),
    ]
}

pub fn solve(
    solver: &mut dyn LinearSolver,
    device: &Device,
    matrix: &HostMatrix,
    rhs: &[f64],
) -> Result<(Vec<f64>, Report)> {
    let (matrix, rhs) = (matrix.to_device(device)?, Vector::from_host(device, rhs)?);
    let mut x = rhs.zeros_like()?;
    solver.prepare(&matrix, &rhs)?;
    let report = solver.solve_prepared(&matrix, &rhs, &mut x)?;
    Ok((x.to_host()?, report))
}

#[test]
fn every_solver_finds_a_known_solution() -> Result<()> {
    let plain = Stencil::new(14);
    let cases = [(plain, 0..6), (Stencil { wind: 3.0, ..plain }, 2..5), (Stencil { shift: -0.15, ..plain }, 1..5)];
    for device in devices() {
        for (stencil, suited) in cases.clone() {
            let (matrix, exact) = (stencil.matrix()?.to_layout(Layout::Csc), wavy(196));
            let rhs = matrix.multiply(&exact)?;
            for which in suited {
                let (x, report) = solve(&mut *solvers()[which], &device, &matrix, &rhs)?;
                let residual = distance(&matrix.multiply(&x)?, &rhs);
                assert!(residual <= 1e-8 && distance(&x, &exact) < 1e-6, "solver {which} on {device} {report}");
                assert!(report.outcome == Outcome::Converged && (report.residual - residual).abs() < 1e-13);
            }
        }
    }
    Ok(())
}

#[test]
fn three_distinct_eigenvalues_take_three_steps() -> Result<()> {
    let matrix = HostMatrix::from_triplets(30, 30, (0..30).map(|i| (i, i, [1.0, 2.0, 5.0][i % 3])))?;
    for device in devices() {
        let solvers: [&mut dyn LinearSolver; 4] = [
            &mut Cg::new().preconditioner(Identity),
            &mut Minres::new().preconditioner(Identity),
            &mut BiCgStab::new().preconditioner(Identity),
            &mut Gmres::new().preconditioner(Identity),
        ];
        for solver in solvers {
            assert_eq!(solve(solver, &device, &matrix, &wavy(30))?.1.iterations, 3, "{device}");
        }
    }
    Ok(())
}

#[test]
fn single_precision_stops_at_rounding_in_any_units() -> Result<()> {
    let matrix = Stencil::new(16).matrix()?;
    for device in devices_in(Precision::F32) {
        for unit in [1e-24, 1e22] {
            let rhs: Vec<f64> = wavy(256).iter().map(|b| b * unit).collect();
            let exact = solve(&mut Cholesky::new(), &devices()[0], &matrix, &rhs)?.0;
            for (which, solver) in solvers()[..4].iter_mut().enumerate() {
                let (x, report) = solve(&mut **solver, &device, &matrix, &rhs)?;
                assert_eq!(report.outcome, Outcome::RoundingLimit, "solver {which} on {device}");
                assert!(distance(&x, &exact) < 1e-5 && report.iterations < 250, "solver {which} on {device} {report}");
            }
        }
    }
    Ok(())
}

#[test]
fn a_singular_system_is_an_error() -> Result<()> {
    let matrix = Stencil { insulated: true, ..Stencil::new(12) }.matrix()?;
    for device in all_devices() {
        for (which, mut solver) in solvers().into_iter().enumerate() {
            let error = solve(&mut *solver, &device, &matrix, &wavy(144)).map(|(_, report)| report).unwrap_err();
            assert!(error.to_string().contains("singular"), "solver {which} on {device}: {error}");
        }
    }
    Ok(())
}

#[test]
fn an_indefinite_matrix_and_a_nan_are_named() -> Result<()> {
    let (indefinite, mut spoilt) = (Stencil { shift: -1.0, ..Stencil::new(8) }.matrix()?, Stencil::new(8).matrix()?);
    spoilt.values_mut()[9] = f64::NAN;
    for device in all_devices() {
        let message = |matrix, rhs: &[f64]| solve(&mut Cg::new(), &device, matrix, rhs).unwrap_err().to_string();
        let refusal = message(&indefinite, &wavy(64));
        assert!(refusal.contains("indefinite"), "{device}: {refusal}");
        assert!(message(&spoilt, &wavy(64)).contains("NaN"));
        assert!(solve(&mut Cg::new(), &device, &Stencil::new(8).matrix()?, &[f64::NAN; 64]).is_err());
        assert!(message(&indefinite, &wavy(63)).contains("63 elements where 64"));
    }
    Ok(())
}

#[test]
fn limits_and_callbacks_end_a_solve() -> Result<()> {
    let (matrix, rhs) = (Stencil::new(20).matrix()?, wavy(400));
    for device in devices() {
        let cg = || Cg::new().preconditioner(Jacobi::new());
        let run = |mut cg: Cg| solve(&mut cg, &device, &matrix, &rhs).map(|(_, report)| report);
        assert_eq!(run(cg().max_iterations(5)).unwrap_err().kind(), ErrorKind::Solver);
        let report = run(cg().max_iterations(5).accept_unconverged())?;
        assert_eq!((report.outcome, report.iterations), (Outcome::IterationLimit, 5));
        let stop = |iterations| if iterations < 16 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        let report = run(cg().progress(move |at| stop(at.iterations)))?;
        assert_eq!((report.outcome, report.iterations), (Outcome::Stopped, 16));
        assert_eq!(run(cg().tolerance(f64::NAN)).unwrap_err().kind(), ErrorKind::Invalid);
        assert_eq!(solve(&mut cg(), &device, &matrix, &[0.0; 400])?.0, [0.0; 400]);
    }
    Ok(())
}

#[test]
fn a_second_solve_repeats_the_bits_and_allocates_nothing() -> Result<()> {
    for device in fresh_devices() {
        let (matrix, rhs) = (Stencil::new(12).matrix()?.to_device(&device)?, Vector::from_host(&device, &wavy(144))?);
        for solver in &mut solvers()[..4] {
            let (mut first, mut second) = (rhs.zeros_like()?, rhs.zeros_like()?);
            let mut run = |x: &mut Vector| solver.prepare(&matrix, &rhs).and(solver.solve_prepared(&matrix, &rhs, x));
            run(&mut first)?;
            let before = device.counters();
            run(&mut second)?;
            let after = device.counters();
            assert_eq!(after.allocations, before.allocations);
            assert!(after.downloaded_bytes - before.downloaded_bytes <= 24 * (after.downloads - before.downloads));
            assert_eq!(first.to_host()?, second.to_host()?);
        }
    }
    Ok(())
}

#[test]
fn an_operator_needs_no_entries() -> Result<()> {
    /// The identity plus the outer product of a vector with itself.
    struct RankOne(Vector);
    impl Operator for RankOne {
        fn device(&self) -> &Device {
            self.0.device()
        }

        fn rows(&self) -> usize {
            self.0.len()
        }

        fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
            y.update(0.0, &[(1.0, x), (self.0.dot(x)?, &self.0)])
        }
    }
    for device in devices() {
        let operator = RankOne(Vector::from_host(&device, &[1.0; 9])?);
        let solution = Cg::new().preconditioner(Identity).solve(&operator, &operator.0)?;
        assert!(distance(&solution.to_host()?, &[0.1; 9]) < 1e-14);
        assert!(Lu::new().solve(&operator, &operator.0).unwrap_err().to_string().contains("assembled matrix"));
    }
    Ok(())
}
