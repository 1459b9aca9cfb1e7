//! The direct solvers against known solutions and spectra.

use std::collections::BTreeMap;
use std::f64::consts::PI;
use std::sync::Arc;

use bainite_error::{ErrorKind, Result};
use bainite_faer::Factorisation::{self, Cholesky, Ldlt, Lu};
use bainite_faer::{Analysis, CompressedRows, Factors, symmetric_eigen};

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

    fn factorise(&self, factorisation: Factorisation) -> Result<Factors> {
        self.analyse_and_factorise(factorisation).map(|both| both.1)
    }

    fn analyse_and_factorise(&self, factorisation: Factorisation) -> Result<(Arc<Analysis>, Factors)> {
        let (mut starts, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
        for row in &self.0 {
            let mut sums = BTreeMap::new();
            row.iter().for_each(|&(j, a)| *sums.entry(j as u32).or_insert(0.0) += a);
            columns.extend(sums.keys());
            values.extend(sums.values());
            starts.push(values.len() as u32);
        }
        let analysis = Arc::new(Analysis::new(&starts, &columns)?);
        let factors = Factors::new(
            &analysis,
            factorisation,
            CompressedRows { starts: &starts, columns: &columns, values: &values },
        )?;
        Ok((analysis, factors))
    }

    fn transposed(&self) -> Rows {
        let mut rows = vec![Vec::new(); self.0.len()];
        self.0.iter().enumerate().for_each(|(i, row)| row.iter().for_each(|&(j, a)| rows[j].push((i, a))));
        Rows(rows)
    }

    /// The second difference on a grid with fixed sides, less `shift` on the diagonal.
    fn laplace(side: usize, dimension: u32, shift: f64) -> Rows {
        let row = |i: usize| {
            let along = |stride: usize| {
                [
                    (!(i / stride).is_multiple_of(side)).then(|| i - stride),
                    (i / stride % side + 1 < side).then(|| i + stride),
                ]
            };
            let neighbours = (0..dimension).flat_map(|axis| along(side.pow(axis))).flatten().map(|j| (j, -1.0));
            neighbours.chain([(i, 2.0 * f64::from(dimension) - shift)]).collect()
        };
        Rows((0..side.pow(dimension)).map(row).collect())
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
            let (cholesky, lu) = (rows.factorise(Cholesky).unwrap(), rows.factorise(Lu).unwrap());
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
                assert_fails(rows.factorise(Cholesky), ErrorKind::Solver, "singular");
                assert_fails(rows.factorise(Ldlt), ErrorKind::Solver, "singular");
                assert_fails(rows.factorise(Lu), ErrorKind::Solver, "singular");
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
    for estimate in [rows.factorise(Cholesky).unwrap().condition, rows.factorise(Lu).unwrap().condition] {
        assert!((estimate / exact - 1.0).abs() < 0.05, "{estimate:e}");
    }
}

#[test]
fn lu_solves_the_matrix_and_not_its_transpose() {
    let convection = Rows::dense(3, &[1., 0., 0., -3., 4., -1., 0., 0., 1.]);
    let mut vector = [1.0, 0.0, 3.0];
    convection.factorise(Lu).unwrap().solve(&mut vector).unwrap();
    assert_eq!(vector, [1.0, 1.5, 3.0]);
    assert_fails(convection.factorise(Cholesky), ErrorKind::Solver, "not symmetric");

    let mut rows = Rows::neumann([12, 12, 12], 0.7);
    rows.0.iter_mut().enumerate().for_each(|(i, row)| row.extend([(i, 3.0), (i.max(1) - 1, -2.9)]));
    let lu = rows.factorise(Lu).unwrap();
    rows.assert_solves(|b| lu.solve(b), |_| 1.0, 1e-12);
}

#[test]
fn pivoting_solves_a_saddle_point_whose_blocks_have_any_units() {
    for viscosity in [1.0, 1e21, 1e-21] {
        let mut rows = Rows::neumann([10, 10, 1], 0.7);
        rows.0.iter_mut().flatten().for_each(|entry| entry.1 *= viscosity);
        rows.0.iter_mut().for_each(|row| row.push((100, 0.01)));
        rows.0.push((0..100).map(|j| (j, 0.01)).collect());
        for factors in [Ldlt, Lu].map(|factorisation| rows.factorise(factorisation).unwrap()) {
            rows.assert_solves(|b| factors.solve(b), |i| if i == 100 { viscosity } else { 1.0 }, 1e-11);
        }
        assert_fails(rows.factorise(Cholesky), ErrorKind::Solver, "not positive definite");
    }
}

#[test]
fn bad_input_is_refused_with_the_cause() {
    use ErrorKind::{Invalid, Solver};
    assert_fails(Rows::dense(2, &[1., 2., 2., 1.]).factorise(Cholesky), Solver, "indefinite");
    assert_fails(Rows::dense(2, &[1., f64::NAN, 0., 1.]).factorise(Cholesky), Solver, "(0, 1) of the matrix is NaN");
    assert_fails(Rows::dense(2, &[1., 0., 0., f64::INFINITY]).factorise(Lu), Solver, "is inf");
    assert_fails(Rows::dense(2, &[1., 1., 0., 0.]).factorise(Lu), Solver, "row 1 is zero");
    assert_fails(Rows::dense(2, &[1., 0., 1., 0.]).factorise(Lu), Solver, "singular");
    let lu = Rows::dense(2, &[1e-300, 0., 0., 1.]).factorise(Lu).unwrap();
    assert_fails(lu.solve(&mut [1.0; 3]), Invalid, "3 entries");
    assert_fails(lu.solve(&mut [f64::NAN, 0.0]), Solver, "is NaN");
    assert_fails(lu.solve(&mut [1e300, 0.0]), Solver, "too large");
    assert_fails(symmetric_eigen(1, &|_, _| f64::NAN), Solver, "NaN");
}

#[test]
fn a_matrix_with_no_rows_has_an_empty_solution() {
    for factorisation in [Cholesky, Ldlt, Lu] {
        assert_eq!(Rows(Vec::new()).factorise(factorisation).unwrap().solve(&mut []), Ok(()));
    }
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
    let (analysis, lu) = rows.analyse_and_factorise(Lu).unwrap();
    assert!(lu.entries() < analysis.predict(Lu).entries * 11 / 10);
    rows.assert_solves(|vector| lu.solve(vector), |_| 1.0, 1e-7);
    border(&mut rows, &mean);
    assert_fails(rows.factorise(Lu), ErrorKind::Solver, "singular");
}

/// A number between −1 and 1 that depends only on `key`.
fn noise(key: usize) -> f64 {
    xxhash_rust::xxh3::xxh3_64(&key.to_le_bytes()) as f64 / u64::MAX as f64 * 2.0 - 1.0
}

#[test]
fn ldlt_counts_the_eigenvalues_below_a_shift() {
    for (side, dimension) in [(300, 1), (40, 2), (14, 3)] {
        let along: Vec<f64> = (1..=side).map(|k| 2.0 - 2.0 * (k as f64 * PI / (side + 1) as f64).cos()).collect();
        let eigenvalue = |i: usize| (0..dimension).map(|axis| along[i / usize::pow(side, axis) % side]).sum::<f64>();
        // The third shift leaves a diagonal of almost zero.
        for shift in [-1.0, 0.37, 2.0 * f64::from(dimension) + 1e-3, 3.3, 13.0] {
            let rows = Rows::laplace(side, dimension, shift);
            let factors = rows.factorise(Ldlt).unwrap();
            assert_eq!(factors.negative_eigenvalues(), (0..rows.0.len()).filter(|&i| eigenvalue(i) < shift).count());
            rows.assert_solves(|b| factors.solve(b), |_| 1.0, 1e-8);
        }
    }
}

#[test]
fn random_patterns_without_a_diagonal_leave_small_residuals() {
    for seed in 0..60 {
        let size = 2 + 2 * (seed * seed % 150);
        let (mut rows, mut key) = (Rows(vec![Vec::new(); size]), (seed << 32..).map(noise));
        for i in 0..size {
            // One entry in each row and column keeps the matrix regular.
            rows.0[i].push((size - 1 - i, 2.0 + key.next().unwrap()));
            for _ in 0..seed % 4 {
                let j = (key.next().unwrap().abs() * size as f64) as usize;
                rows.0[i].push((j, key.next().unwrap()));
            }
        }
        let mut symmetric = rows.transposed();
        symmetric.0.iter_mut().zip(&rows.0).for_each(|(own, other)| own.extend(other));
        for (rows, factorisation) in [(&rows, Lu), (&symmetric, Ldlt)] {
            let factors = rows.factorise(factorisation).unwrap();
            let given: Vec<f64> = key.by_ref().take(3 * size).collect();
            let (mut plain, mut transposed) = (given.clone(), given.clone());
            factors.solve(&mut plain).unwrap();
            factors.solve_transposed(&mut transposed).unwrap();
            for (rows, solutions) in [(rows.clone(), plain), (rows.transposed(), transposed)] {
                for (b, x) in given.chunks(size).zip(solutions.chunks(size)) {
                    let largest = x.iter().fold(1.0, |most, x| x.abs().max(most));
                    let is_small = |(ax, b): (f64, &f64)| (ax - b).abs() < 1e-11 * largest;
                    assert!(rows.times(x).into_iter().zip(b).all(is_small), "{factorisation:?}, seed {seed}");
                }
            }
        }
    }
}

#[test]
fn the_number_of_threads_changes_no_bit() {
    for (factorisation, shift) in [(Cholesky, 0.0), (Ldlt, 0.5), (Lu, 0.5)] {
        // The largest fronts are cut into tiles.
        let rows = Rows::laplace(28, 3, shift);
        let solve = |threads: usize| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                let (factors, mut vector) = (rows.factorise(factorisation).unwrap(), vec![1.0; rows.0.len()]);
                rows.assert_solves(|b| factors.solve(b), |_| 1.0, 1e-8);
                factors.solve(&mut vector).map(|()| vector).unwrap()
            })
        };
        assert!(solve(1) == solve(5), "{factorisation:?}");
    }
}

#[test]
fn the_fill_is_that_of_nested_dissection_and_is_predicted() {
    // George's dissection of a grid of n × n nodes, with nine points, has about 7.75 n² log₂ n entries.
    let (analysis, factors) = Rows::laplace(256, 2, 0.0).analyse_and_factorise(Cholesky).unwrap();
    assert_eq!(analysis.predict(Cholesky).entries, factors.entries());
    assert!((factors.entries() as f64) < 7.75 * 256.0 * 256.0 * 8.0, "{}", factors.entries());
}
