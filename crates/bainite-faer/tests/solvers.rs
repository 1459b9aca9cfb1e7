//! The direct solvers against known solutions and spectra.

use std::collections::BTreeMap;
use std::f64::consts::PI;

use bainite_error::{ErrorKind, Result};
use bainite_faer::{Factors, cholesky, lu, symmetric_eigen};

type Factorise = fn(&[u32], &[u32], &[f64]) -> Result<Factors>;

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

    fn factorise(&self, new: Factorise) -> Result<Factors> {
        let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in &self.0 {
            let mut sums = BTreeMap::new();
            row.iter().for_each(|&(j, a)| *sums.entry(j as u32).or_insert(0.0) += a);
            columns.extend(sums.keys());
            values.extend(sums.values());
            starts.push(values.len() as u32);
        }
        new(&starts, &columns, &values)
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
fn assert_fails<T>(result: Result<T>, kind: ErrorKind, cause: &str) {
    let error = result.err().expect("it fails");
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
            let (cholesky, lu) =
                (rows.factorise(bainite_faer::cholesky).unwrap(), rows.factorise(bainite_faer::lu).unwrap());
            let tolerance = 1e-14 * cholesky.condition;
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
                assert_fails(rows.factorise(bainite_faer::cholesky), ErrorKind::Solver, "singular");
                assert_fails(rows.factorise(bainite_faer::lu), ErrorKind::Solver, "singular");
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
    for estimate in
        [rows.factorise(bainite_faer::cholesky).unwrap().condition, rows.factorise(bainite_faer::lu).unwrap().condition]
    {
        assert!((estimate / exact - 1.0).abs() < 0.05, "{estimate:e}");
    }
}

#[test]
fn lu_solves_the_matrix_and_not_its_transpose() {
    let convection = Rows::dense(3, &[1., 0., 0., -3., 4., -1., 0., 0., 1.]);
    let mut vector = [1.0, 0.0, 3.0];
    convection.factorise(bainite_faer::lu).unwrap().solve(&mut vector).unwrap();
    assert_eq!(vector, [1.0, 1.5, 3.0]);
    assert_fails(convection.factorise(bainite_faer::cholesky), ErrorKind::Solver, "not symmetric");

    let mut rows = Rows::neumann([12, 12, 12], 0.7);
    rows.0.iter_mut().enumerate().for_each(|(i, row)| row.extend([(i, 3.0), (i.max(1) - 1, -2.9)]));
    let lu = rows.factorise(bainite_faer::lu).unwrap();
    rows.assert_solves(|b| lu.solve(b), |_| 1.0, 1e-12);
}

#[test]
fn lu_solves_a_saddle_point_whose_blocks_have_any_units() {
    for viscosity in [1.0, 1e21, 1e-21] {
        let mut rows = Rows::neumann([10, 10, 1], 0.7);
        rows.0.iter_mut().flatten().for_each(|entry| entry.1 *= viscosity);
        rows.0.iter_mut().for_each(|row| row.push((100, 0.01)));
        rows.0.push((0..100).map(|j| (j, 0.01)).collect());
        let lu = rows.factorise(bainite_faer::lu).unwrap();
        rows.assert_solves(|b| lu.solve(b), |i| if i == 100 { viscosity } else { 1.0 }, 1e-11);
        assert_fails(rows.factorise(bainite_faer::cholesky), ErrorKind::Solver, "not positive definite");
    }
}

#[test]
fn bad_input_is_refused_with_the_cause() {
    use ErrorKind::{Invalid, Solver};
    assert_fails(Rows::dense(2, &[1., 2., 2., 1.]).factorise(bainite_faer::cholesky), Solver, "indefinite");
    assert_fails(
        Rows::dense(2, &[1., f64::NAN, 0., 1.]).factorise(bainite_faer::cholesky),
        Solver,
        "(0, 1) of the matrix is NaN",
    );
    assert_fails(Rows::dense(2, &[1., 0., 0., f64::INFINITY]).factorise(bainite_faer::lu), Solver, "is inf");
    assert_fails(Rows::dense(2, &[1., 1., 0., 0.]).factorise(bainite_faer::lu), Solver, "row 1 is zero");
    assert_fails(Rows::dense(2, &[1., 0., 1., 0.]).factorise(bainite_faer::lu), Solver, "singular");
    let lu = lu(&[0, 1], &[0], &[1e-300]).unwrap();
    assert_fails(lu.solve(&mut [1.0, 2.0]), Invalid, "2 entries");
    assert_fails(lu.solve(&mut [f64::NAN]), Solver, "is NaN");
    assert_fails(lu.solve(&mut [1e300]), Solver, "too large");
    assert_fails(symmetric_eigen(1, &|_, _| f64::NAN), Solver, "NaN");
}

#[test]
fn a_matrix_with_no_rows_has_an_empty_solution() {
    assert_eq!(cholesky(&[0], &[], &[]).unwrap().solve(&mut []), Ok(()));
    assert_eq!(lu(&[0], &[], &[]).unwrap().solve(&mut []), Ok(()));
    assert!(symmetric_eigen(0, &|_, _| 1.0).unwrap().values.is_empty());
}

#[test]
fn a_string_of_linear_elements_has_its_known_modes() {
    for (size, units) in [(1, 1.0), (2, 1.0), (7, 1e-30), (200, 1.0), (200, 1e25)] {
        let eigen = symmetric_eigen(size, &|i, j| units * [2.0, -1.0, 0.0][(i - j).min(2)]).unwrap();
        for k in 0..size {
            let angle = (k + 1) as f64 * PI / (size + 1) as f64;
            assert!((eigen.values[k] / units - 2.0 * (1.0 - angle.cos())).abs() < 1e-13);
            let overlap: f64 = (1..).zip(&eigen.vectors[k]).map(|(i, x)| x * (f64::from(i) * angle).sin()).sum();
            assert!((2.0 * overlap * overlap / (size + 1) as f64 - 1.0).abs() < 1e-12);
        }
    }
}

#[test]
fn repeated_eigenvalues_get_orthonormal_vectors() {
    // Two hundred zeros, then a hundred threes: the curl of an edge element has such a spectrum.
    let size = 300;
    let matrix: Vec<_> = (0..size * size).map(|k| f64::from(k / size % 100 == k % 100)).collect();
    let (eigen, rows) = (symmetric_eigen(size, &|i, j| matrix[i * size + j]).unwrap(), Rows::dense(size, &matrix));
    for k in 0..size {
        let (exact, vector) = (if k < 200 { 0.0 } else { 3.0 }, &eigen.vectors[k]);
        assert!((eigen.values[k] - exact).abs() < 1e-13);
        assert!(rows.times(vector).iter().zip(vector).all(|(a, x)| (a - exact * x).abs() < 1e-13));
        for other in 0..=k {
            let product: f64 = vector.iter().zip(&eigen.vectors[other]).map(|(a, b)| a * b).sum();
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
    let lu = rows.factorise(bainite_faer::lu).unwrap();
    rows.assert_solves(|vector| lu.solve(vector), |_| 1.0, 1e-7);
    border(&mut rows, &mean);
    assert_fails(rows.factorise(bainite_faer::lu), ErrorKind::Solver, "singular");
}
