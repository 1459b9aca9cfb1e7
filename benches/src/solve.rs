//! Sparse products, and solves with the default settings.

use bainite::prelude::*;
use bainite::solve::LinearSolver;

use crate::bench::{Bench, Case, failure, noise};

pub const CASES: [Case; 3] = [
    Case { name: "solve-heat-q2", run: |bench| heat(bench, Shape::Quadrilateral, [1000, 500], 5) },
    Case { name: "solve-tet-p2", run: |bench| heat(bench, Shape::Tetrahedron, [64, 32], 2) },
    Case { name: "solve-hex-elastic", run: solid },
];

/// Even heating with a cold boundary, at order 2.
fn heat(bench: &mut Bench, shape: Shape, sizes: [usize; 2], degree: usize) -> Result<()> {
    let mut space = Space::builder(&bench.mesh(shape, sizes)?);
    let temperature = space.scalar("temperature", Lagrange(2));
    let space = space.build(&bench.device)?;
    let form = Form::new(&space).with_rule(Rule::Degree(degree)).on_cells(|p: &Point| {
        let (u, v) = (p.unknown(temperature), p.test(temperature));
        u.grad().dot(v.grad()) - v.value()
    });
    measure(bench, Assembler::new(&form, &Constraints::new(&space).fix_boundary(temperature, 0.0)?)?)
}

/// A cube under its weight, clamped on one face.
fn solid(bench: &mut Bench) -> Result<()> {
    let mut space = Space::builder(&bench.mesh(Shape::Hexahedron, [100, 40])?);
    let displacement = space.vector("displacement", Lagrange(1));
    let space = space.build(&bench.device)?;
    let form = Form::new(&space).with_rule(Rule::Degree(3)).on_cells(|p: &Point| {
        let (strain, v) = (p.unknown(displacement).grad().sym(), p.test(displacement));
        15.0 / 26.0 * strain.trace() * v.div() + 10.0 / 13.0 * strain.ddot(v.grad()) + v.value()[1]
    });
    measure(bench, Assembler::new(&form, &Constraints::new(&space).fix(displacement, "left", 0.0)?)?)
}

fn measure(bench: &Bench, mut assembler: Assembler) -> Result<()> {
    let (matrix, load) = assembler.system()?;
    let mut solver = Cg::new();
    let (solution, [solve, compile]) = bench.once(|| solver.solve(&matrix, &load))?;
    let peak = bench.device.counters().peak_bytes;
    let mut residual = load.zeros_like()?;
    assembler.residual(&solution, &mut residual)?;
    let relative = residual.norm()? / load.norm()?;
    if bench.device.precision() == Precision::F64 && (relative.is_nan() || relative > 1.1e-8) {
        return Err(failure(format!("{} is wrong: the assembled residual is {relative:e} of the load", bench.case)));
    }
    bench.report("solve_ms", solve);
    bench.report("iterations", solution.report.iterations as f64);
    bench.report("compile_ms", compile);
    bench.report("peak_bytes", peak as f64);
    bench.report("refresh_ms", bench.once(|| solver.prepare(&matrix, &load))?.1[0]);
    let mut again = load.zeros_like()?;
    bench.report("iterate_ms", bench.once(|| solver.solve_prepared(&matrix, &load, &mut again))?.1[0]);
    drop(solver);
    products(bench, &matrix)
}

fn products(bench: &Bench, matrix: &Matrix) -> Result<()> {
    let x = Vector::from_host(&bench.device, &noise(matrix.rows()))?;
    let (mut y, mut transposed) = (x.zeros_like()?, x.zeros_like()?);
    bench.report("product_ms", bench.median(|| matrix.multiply(&x, &mut y))?);
    bench.report("transposed_ms", bench.median(|| matrix.multiply_transposed(&x, &mut transposed))?);
    bench.check("the transposed product", transposed.dot(&y)?, y.dot(&y)?, [1e-11, 1e-4])
}
