//! Random scalings of rows, units and materials, against a reference that is assembled and solved with 32 digits.

use std::cell::Cell;

use bainite_assembly::{Assembler, CellData, Form, Parameter, Point};
use bainite_element::Family::Lagrange;
use bainite_element::Shape::Quadrilateral;
use bainite_error::{ErrorKind, Result};
use bainite_mesh::Grid;
use bainite_solve::{BiCgStab, Cg, Cholesky, Gmres, LinearSolver, Lu, Minres, Newton};
use bainite_space::{Constraints, Space};
use bainite_sparse::{HostMatrix, Matrix, Vector};
use bainite_testing::{check, devices};
use faer::fx128;
use proptest::prelude::*;

/// The cells along a side. The 289 nodes are more than multigrid solves exactly.
const N: usize = 16;

/// Two fields on the unit square. Each diffuses through 4 by 4 patches of two materials, and they exchange by a
/// reaction. On the left the first is fixed or has a penalty, and on the right both are fixed.
#[derive(Clone, Debug)]
struct Problem {
    is_stiff: Vec<bool>,
    contrast: f64,
    /// The unit of the whole equation.
    unit: f64,
    /// The unit of the second field.
    field_unit: f64,
    penalty: Option<f64>,
    source: f64,
    /// The factor of each row. For the solvers that need symmetry, each column has it too.
    rows: Vec<f64>,
}

fn problems() -> impl Strategy<Value = Problem> {
    let power = |range: std::ops::Range<f64>| range.prop_map(|exponent| 10_f64.powf(exponent));
    let rows = prop::collection::vec(prop_oneof![Just(1.0), power(-5.0..5.0)], 2 * (N + 1) * (N + 1));
    let (patches, source) = (prop::collection::vec(any::<bool>(), 16), prop_oneof![Just(0.0), power(-2.0..4.0)]);
    (
        patches,
        power(0.0..10.0),
        power(-10.0..10.0),
        power(-10.0..10.0),
        prop::option::of(power(0.0..10.0)),
        source,
        rows,
    )
        .prop_map(|(is_stiff, contrast, unit, field_unit, penalty, source, rows)| Problem {
            is_stiff,
            contrast,
            unit,
            field_unit,
            penalty,
            source,
            rows,
        })
}

impl Problem {
    fn conductivity(&self, x: [f64; 3]) -> f64 {
        if self.is_stiff[4 * (4.0 * x[0]) as usize + (4.0 * x[1]) as usize] { self.contrast } else { 1.0 }
    }

    /// Both fields at each node, in units of 1, from bilinear elements and banded Gaussian elimination.
    fn reference(&self) -> Vec<f64> {
        let (size, band, h) = (2 * (N + 1) * (N + 1), 2 * (N + 2) + 1, fx128::from(1.0 / N as f64));
        let (mut a, mut b) = (vec![vec![fx128::from(0.0); size]; size], vec![fx128::from(0.0); size]);
        let number = |value: f64| fx128::from(value);
        let line_mass = |i: usize, j: usize| h * number(if i == j { 2.0 } else { 1.0 }) / number(6.0);
        let line_stiffness = |i: usize, j: usize| number(if i == j { 1.0 } else { -1.0 }) / h;
        for (i, j) in (0..N * N).map(|cell| (cell / N, cell % N)) {
            let k = number(self.conductivity([(i as f64 + 0.5) / N as f64, (j as f64 + 0.5) / N as f64, 0.0]));
            let node = |corner: usize| 2 * ((i + corner / 2) * (N + 1) + j + corner % 2);
            for (p, q) in (0..16).map(|pair| (pair / 4, pair % 4)) {
                let (along, across) = (
                    [line_mass(p / 2, q / 2), line_stiffness(p / 2, q / 2)],
                    [line_mass(p % 2, q % 2), line_stiffness(p % 2, q % 2)],
                );
                let (mass, diffusion) = (along[0] * across[0], k * (along[1] * across[0] + along[0] * across[1]));
                for field in 0..2 {
                    a[node(p) + field][node(q) + field] += diffusion + mass;
                    a[node(p) + field][node(q) + 1 - field] -= mass;
                }
                b[node(p)] += number(self.source) * mass;
                if let Some(penalty) = self.penalty.filter(|_| i == 0 && p < 2 && q < 2) {
                    a[node(p)][node(q)] += number(penalty) * across[0];
                    b[node(p)] += number(penalty) * number(100.0) * across[0];
                }
            }
        }
        for j in 0..=N {
            let (left, right) = (2 * j, 2 * (N * (N + 1) + j));
            for (row, value) in
                [(right, 20.0), (right + 1, 30.0)].into_iter().chain(self.penalty.is_none().then_some((left, 100.0)))
            {
                a[row].fill(number(0.0));
                (a[row][row], b[row]) = (number(1.0), number(value));
            }
        }
        for pivot in 0..size {
            for row in pivot + 1..size.min(pivot + band + 1) {
                let factor = a[row][pivot] / a[pivot][pivot];
                for column in pivot..size.min(pivot + band + 1) {
                    a[row][column] = a[row][column] - factor * a[pivot][column];
                }
                b[row] = b[row] - factor * b[pivot];
            }
        }
        for row in (0..size).rev() {
            b[row] = (row + 1..size.min(row + band + 1)).fold(b[row], |rest, column| rest - a[row][column] * b[column])
                / a[row][row];
        }
        b.iter().map(|value| value.0).collect()
    }

    /// The largest relative error in a field for each solver, or its failure.
    fn errors(&self) -> Result<Vec<(&'static str, Result<f64>)>> {
        let mesh = Grid::new(Quadrilateral, N).build()?;
        let mut space = Space::builder(&mesh);
        let fields = ["first", "second"].map(|name| space.scalar(name, Lagrange(1)));
        let space = space.build(&devices()[0])?;
        let conductivity = Vec::from_iter((0..N * N).map(|cell| self.conductivity(mesh.cell_centre(cell))));
        let conductivity = CellData::new(&space, 1, &conductivity)?;
        let [unit, scale, penalty, source] =
            [self.unit, self.field_unit, self.penalty.unwrap_or(0.0), self.source].map(Parameter::new);
        let form = Form::new(&space)
            .on_cells(|p: &Point| {
                let ([u, w], [v, z], scale) = (fields.map(|f| p.unknown(f)), fields.map(|f| p.test(f)), p.get(&scale));
                let diffusion =
                    p.get(&conductivity) * (u.grad().dot(v.grad()) + scale * scale * w.grad().dot(z.grad()));
                let exchange = (u.value() - scale * w.value()) * (v.value() - scale * z.value());
                p.get(&unit) * (diffusion + exchange - p.get(&source) * v.value())
            })
            .on_facet_set("left", |p: &Point| {
                p.get(&unit) * p.get(&penalty) * (p.unknown(fields[0]).value() - 100.0) * p.test(fields[0]).value()
            });
        let mut fixed =
            Constraints::new(&space).fix(fields[0], "right", 20.0)?.fix(fields[1], "right", 30.0 / self.field_unit)?;
        if self.penalty.is_none() {
            fixed = fixed.fix(fields[0], "left", 100.0)?;
        }
        let mut assembler = Assembler::new(&form, &fixed)?;
        let (matrix, rhs) = assembler.system()?;

        let (reference, mut unknowns) = (self.reference(), Vec::new());
        for node in 0..(N + 1) * (N + 1) {
            let x = [(node / (N + 1)) as f64 / N as f64, (node % (N + 1)) as f64 / N as f64, 0.0];
            unknowns.extend([space.dof_at_point(fields[0], x, 0)?, space.dof_at_point(fields[1], x, 0)?]);
        }
        let error = |x: &Vector| {
            let x = x.to_host()?;
            let of_field = |(field, unit): (usize, f64)| {
                let own = || unknowns.iter().zip(&reference).skip(field).step_by(2);
                let worst = own().map(|(&unknown, exact)| (x[unknown] * unit - exact).abs()).fold(0.0, f64::max);
                worst / own().map(|(_, exact)| exact.abs()).fold(0.0, f64::max)
            };
            Ok([(0, 1.0), (1, self.field_unit)].map(of_field).into_iter().fold(0.0, f64::max))
        };
        let solution = |solver: &mut dyn LinearSolver, matrix: &Matrix, rhs: &Vector| {
            let mut x = rhs.zeros_like()?;
            solver.prepare(matrix, rhs)?;
            assert!(solver.solve_prepared(matrix, rhs, &mut x)?.is_solved());
            Ok::<_, bainite_error::Error>(x)
        };
        let (host, mut x) = (matrix.to_host()?, rhs.zeros_like()?);
        // A matrix from the host knows neither its fields nor its form.
        let scaled = |solver: &mut dyn LinearSolver, columns: &[f64]| {
            let entries = host.triplets().map(|(i, j, entry)| (i, j, entry * (self.rows[i] * columns[j])));
            let matrix = HostMatrix::from_triplets(host.rows(), host.rows(), entries)?.to_device(rhs.device())?;
            let times = |vector: &Vector, factors: &[f64]| {
                Vector::from_host(
                    rhs.device(),
                    &Vec::from_iter(vector.to_host()?.iter().zip(factors).map(|(a, b)| a * b)),
                )
            };
            error(&times(&solution(solver, &matrix, &times(&rhs, &self.rows)?)?, columns)?)
        };
        let solve = |solver: &mut dyn LinearSolver| error(&solution(solver, &matrix, &rhs)?);
        let ones = vec![1.0; rhs.len()];
        Ok(vec![
            ("CG", solve(&mut Cg::new())),
            ("MINRES", solve(&mut Minres::new())),
            ("GMRES", solve(&mut Gmres::new())),
            ("BiCGStab", solve(&mut BiCgStab::new())),
            ("Cholesky", solve(&mut Cholesky::new())),
            ("LU", solve(&mut Lu::new())),
            ("Newton", Newton::new().solve(&mut assembler, &mut x).and_then(|_| error(&x))),
            ("GMRES with scaled rows", scaled(&mut Gmres::new(), &ones)),
            ("BiCGStab with scaled rows", scaled(&mut BiCgStab::new(), &ones)),
            ("LU with scaled rows", scaled(&mut Lu::new(), &ones)),
            ("CG with scaled rows", scaled(&mut Cg::new(), &self.rows)),
            ("MINRES with scaled rows", scaled(&mut Minres::new(), &self.rows)),
            ("Cholesky with scaled rows", scaled(&mut Cholesky::new(), &self.rows)),
        ])
    }
}

#[test]
fn no_scaling_of_rows_units_or_materials_gives_a_wrong_answer() {
    const CASES: u32 = 40;
    let failures: [Cell<u32>; 13] = Default::default();
    check(CASES, problems(), |problem| {
        for ((name, error), failures) in problem.errors()?.into_iter().zip(&failures) {
            let what = (problem.contrast, problem.unit, problem.field_unit, problem.penalty, problem.source);
            match error {
                Ok(error) => prop_assert!(error <= 1e-4, "{name} is off by {error:e} for {what:?}"),
                Err(cause) => {
                    prop_assert!(cause.kind() == ErrorKind::Solver, "{name}: {cause}");
                    println!("{name} fails for {what:?}: {cause}");
                    failures.set(failures.get() + 1);
                }
            }
        }
        Ok(())
    });
    assert!(failures.iter().all(|failures| 20 * failures.get() <= CASES), "{failures:?}");
}
