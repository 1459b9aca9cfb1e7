//! The direct solvers against known solutions and spectra.

use std::f64::consts::PI;

use bainite_error::{ErrorKind, Result};
use bainite_faer::{Cholesky, Lu, generalised_eigen, generalised_eigenvalues, symmetric_eigen};

type Factorise<T> = fn(usize, &[u32], &[u32], &[f64]) -> Result<T>;

/// Rows of (column, value), unsorted and with repeats, as assembly makes them.
#[derive(Clone)]
struct Rows(Vec<Vec<(usize, f64)>>);

impl Rows {
    fn dense(size: usize, values: &[f64]) -> Rows {
        let row = |i: usize| (0..size).map(|j| (j, values[i * size + j])).filter(|entry| entry.1 != 0.0).collect();
        Rows((0..size).map(row).collect())
    }

    /// Springs of uneven stiffness between the neighbours of a grid. Constants are its null space.
    fn neumann([nx, ny, nz]: [usize; 3], seed: f64) -> Rows {
        let mut rows = vec![Vec::new(); nx * ny * nz];
        for a in 0..rows.len() {
            for (stride, count) in [(1, nx), (nx, ny), (nx * ny, nz)] {
                if a / stride % count + 1 < count {
                    let (b, k) = (a + stride, 1.1 + (seed * (a + stride) as f64).sin());
                    rows[a].extend([(b, -k), (a, k)]);
                    rows[b].extend([(b, k), (a, -k)]);
                }
            }
        }
        Rows(rows)
    }

    fn factorise<T>(&self, new: Factorise<T>) -> Result<T> {
        let mut starts = vec![0];
        self.0.iter().for_each(|row| starts.push(starts[starts.len() - 1] + row.len() as u32));
        let (columns, values): (Vec<_>, Vec<_>) = self.0.iter().flatten().map(|&(j, a)| (j as u32, a)).unzip();
        new(self.0.len(), &starts, &columns, &values)
    }

    fn times(&self, x: &[f64]) -> Vec<f64> {
        self.0.iter().map(|row| row.iter().map(|&(j, a)| a * x[j]).sum()).collect()
    }

    fn assert_solves(&self, solve: impl Fn(&mut [f64]) -> Result<()>, units: impl Fn(usize) -> f64, tolerance: f64) {
        let expected: Vec<_> = (0..self.0.len()).map(|i| (1.0 + i as f64).cos() * units(i)).collect();
        let mut vector = self.times(&expected);
        solve(&mut vector).unwrap();
        for i in 0..vector.len() {
            assert!((vector[i] - expected[i]).abs() < tolerance * units(i), "{i}: {} {}", vector[i], expected[i]);
        }
    }
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(cause), "{error}");
}

const GRIDS: [[usize; 3]; 6] = [[2, 1, 1], [3, 2, 1], [20_000, 1, 1], [9, 9, 1], [70, 70, 1], [12, 12, 12]];

#[test]
fn a_grounded_grid_is_solved_in_any_units_and_with_a_penalty() {
    for grid in GRIDS {
        for (units, ground) in [(1.0, 1.0), (2e11, 1e30), (1e-40, 1.0)] {
            let mut rows = Rows::neumann(grid, 0.7);
            rows.0[0].push((0, ground));
            rows.0.iter_mut().flatten().for_each(|entry| entry.1 *= units);
            let (cholesky, lu) = (rows.factorise(Cholesky::new).unwrap(), rows.factorise(Lu::new).unwrap());
            let tolerance = 1e-14 * cholesky.condition();
            rows.assert_solves(|b| cholesky.solve(b), |_| 1.0, tolerance);
            rows.assert_solves(|b| lu.solve(b), |_| 1.0, tolerance);
        }
    }
}

#[test]
fn a_pure_neumann_matrix_is_singular() {
    for grid in GRIDS {
        for seed in [0.0, 0.3, 0.7, 1.9, 2.3] {
            let mut rows = Rows::neumann(grid, seed);
            for _ in 0..2 {
                assert_fails(rows.factorise(Cholesky::new), ErrorKind::Solver, "singular");
                assert_fails(rows.factorise(Lu::new), ErrorKind::Solver, "singular");
                // A sound part beside the floating one does not hide it.
                let size = rows.0.len();
                rows.0.extend((size..size + 1000).map(|i| vec![(i, 1.0)]));
            }
        }
    }
}

#[test]
fn the_condition_estimate_is_near_that_of_the_second_difference() {
    let size: usize = 100_000;
    let row = |i: usize| (i.max(1) - 1..size.min(i + 2)).map(|j| (j, if i == j { 2.0 } else { -1.0 })).collect();
    let rows = Rows((0..size).map(row).collect());
    let exact = (2.0 * (size + 1) as f64 / PI).powi(2);
    for estimate in [rows.factorise(Cholesky::new).unwrap().condition(), rows.factorise(Lu::new).unwrap().condition()] {
        assert!((estimate / exact - 1.0).abs() < 0.05, "{estimate:e}");
    }
}

#[test]
fn lu_solves_the_matrix_and_not_its_transpose() {
    let convection = Rows::dense(3, &[1., 0., 0., -3., 4., -1., 0., 0., 1.]);
    let mut vector = [1.0, 0.0, 3.0];
    convection.factorise(Lu::new).unwrap().solve(&mut vector).unwrap();
    assert_eq!(vector, [1.0, 1.5, 3.0]);
    assert_fails(convection.factorise(Cholesky::new), ErrorKind::Solver, "not symmetric");

    let mut rows = Rows::neumann([12, 12, 12], 0.7);
    rows.0.iter_mut().enumerate().for_each(|(i, row)| row.extend([(i, 3.0), (i.max(1) - 1, -2.9)]));
    let lu = rows.factorise(Lu::new).unwrap();
    rows.assert_solves(|b| lu.solve(b), |_| 1.0, 1e-12);
}

#[test]
fn lu_solves_a_saddle_point_whose_blocks_have_any_units() {
    for viscosity in [1.0, 1e21, 1e-21] {
        let mut rows = Rows::neumann([10, 10, 1], 0.7);
        rows.0.iter_mut().flatten().for_each(|entry| entry.1 *= viscosity);
        rows.0.iter_mut().for_each(|row| row.push((100, 0.01)));
        rows.0.push((0..100).map(|j| (j, 0.01)).collect());
        let lu = rows.factorise(Lu::new).unwrap();
        rows.assert_solves(|b| lu.solve(b), |i| if i == 100 { viscosity } else { 1.0 }, 1e-11);
        assert_fails(rows.factorise(Cholesky::new), ErrorKind::Solver, "not positive definite");
    }
}

#[test]
fn bad_input_is_refused_with_the_cause() {
    use ErrorKind::{Invalid, Solver};
    assert_fails(Rows::dense(2, &[1., 2., 2., 1.]).factorise(Cholesky::new), Solver, "indefinite");
    assert_fails(
        Rows::dense(2, &[1., f64::NAN, 0., 1.]).factorise(Cholesky::new),
        Solver,
        "(0, 1) of the matrix is NaN",
    );
    assert_fails(Rows::dense(2, &[1., 0., 0., f64::INFINITY]).factorise(Lu::new), Solver, "is inf");
    assert_fails(Rows::dense(2, &[1., 1., 0., 0.]).factorise(Lu::new), Solver, "row 1 is zero");
    assert_fails(Rows::dense(2, &[1., 0., 1., 0.]).factorise(Lu::new), Solver, "singular");
    assert_fails(Lu::new(2, &[0, 1], &[0], &[1.0]), Invalid, "row starts");
    assert_fails(Lu::new(2, &[0, 3, 1], &[0], &[1.0]), Invalid, "do not ascend");
    assert_fails(Lu::new(1, &[0, 1], &[1], &[1.0]), Invalid, "column 1");
    let lu = Lu::new(1, &[0, 1], &[0], &[1e-300]).unwrap();
    assert_fails(lu.solve(&mut [1.0, 2.0]), Invalid, "2 entries");
    assert_fails(lu.solve(&mut [f64::NAN]), Solver, "is NaN");
    assert_fails(lu.solve(&mut [1e300]), Solver, "too large");
    assert_fails(symmetric_eigen(2, &[1.0; 3]), Invalid, "3 values");
    assert_fails(symmetric_eigen(2, &[1., 2., 3., 4.]), Solver, "not symmetric");
    assert_fails(symmetric_eigen(1, &[f64::NAN]), Solver, "is NaN");
    assert_fails(generalised_eigen(1, &[1.0], &[-1.0]), Solver, "not positive definite");
    assert_fails(generalised_eigen(2, &[1., 0., 0., 1.], &[1., 1., 1., 1. + 1e-15]), Solver, "singular");
}

#[test]
fn a_matrix_with_no_rows_has_an_empty_solution() {
    assert_eq!(Cholesky::new(0, &[0], &[], &[]).unwrap().solve(&mut []), Ok(()));
    assert_eq!(Lu::new(0, &[0], &[], &[]).unwrap().solve(&mut []), Ok(()));
    assert!(generalised_eigen(0, &[], &[]).unwrap().values.is_empty());
}

#[test]
fn a_string_of_linear_elements_has_its_known_modes() {
    for (size, units) in [(1, 1.0), (2, 1.0), (7, 1e-30), (200, 1.0), (200, 1e25)] {
        let band = |middle: f64, side: f64| -> Vec<f64> {
            (0..size * size).map(|k: usize| [middle, side, 0.0][(k / size).abs_diff(k % size).min(2)]).collect()
        };
        let (stiffness, mass) = (band(2.0 * units, -units), band(4.0 / 6.0, 1.0 / 6.0));
        let standard = symmetric_eigen(size, &stiffness).unwrap();
        let modes = generalised_eigen(size, &stiffness, &mass).unwrap();
        let values = generalised_eigenvalues(size, &stiffness, &mass).unwrap();
        let (stiffness, mass) = (Rows::dense(size, &stiffness), Rows::dense(size, &mass));
        for k in 0..size {
            let cosine = ((k + 1) as f64 * PI / (size + 1) as f64).cos();
            let exact = 6.0 * (1.0 - cosine) / (2.0 + cosine);
            assert!((standard.values[k] / units - 2.0 * (1.0 - cosine)).abs() < 1e-13);
            assert!((modes.values[k] / units - exact).abs() < 1e-12 && (values[k] / units - exact).abs() < 1e-12);
            let (force, inertia) = (stiffness.times(modes.vector(k)), mass.times(modes.vector(k)));
            assert!(force.iter().zip(&inertia).all(|(f, m)| (f / units - exact * m).abs() < 1e-12));
            assert!((inertia.iter().zip(modes.vector(k)).map(|(m, x)| m * x).sum::<f64>() - 1.0).abs() < 1e-12);
        }
    }
}

#[test]
fn repeated_eigenvalues_get_orthonormal_vectors() {
    // Two hundred zeros, then a hundred threes: the curl of an edge element has such a spectrum.
    let size = 300;
    let matrix: Vec<_> = (0..size * size).map(|k| f64::from(k / size % 100 == k % 100)).collect();
    let (eigen, rows) = (symmetric_eigen(size, &matrix).unwrap(), Rows::dense(size, &matrix));
    for k in 0..size {
        let (exact, vector) = (if k < 200 { 0.0 } else { 3.0 }, eigen.vector(k));
        assert!((eigen.values[k] - exact).abs() < 1e-13);
        assert!(rows.times(vector).iter().zip(vector).all(|(a, x)| (a - exact * x).abs() < 1e-13));
        for other in 0..=k {
            let product: f64 = vector.iter().zip(eigen.vector(other)).map(|(a, b)| a * b).sum();
            assert!((product - f64::from(k == other)).abs() < 1e-13);
        }
    }
}

#[test]
fn dense_rows_and_columns_are_solved_and_their_dependence_is_noticed() {
    // Dense factors of this size would take 26 GB.
    let (mut rows, size) = (Rows::neumann([240, 240, 1], 0.7), 240 * 240);
    let border = |rows: &mut Rows, weight: &dyn Fn(usize) -> f64| {
        let last = rows.0.len();
        (0..size).for_each(|i| rows.0[i].push((last, weight(i))));
        rows.0.push((0..size).map(|i| (i, 2.0 * weight(i))).collect());
    };
    let (mean, moment) = (|i: usize| 1e-4 * (1 + i % 3) as f64, |i: usize| (i % 2 * (i / 240)) as f64);
    border(&mut rows, &mean);
    border(&mut rows, &moment);
    let lu = rows.factorise(Lu::new).unwrap();
    rows.assert_solves(|vector| lu.solve(vector), |_| 1.0, 1e-7);
    border(&mut rows, &mean);
    assert_fails(rows.factorise(Lu::new), ErrorKind::Solver, "singular");
}
