//! Sparse products, and solves with the default settings.

use bainite::kernels::{LinearElasticity, Mass};
use bainite::prelude::*;
use bainite::solve::{LinearSolver, Lobpcg};

use crate::bench::{Bench, Case, failure, noise};

pub const CASES: [Case; 7] = [
    Case {
        name: "solve-heat-q2",
        run: |bench| bench.mesh(Shape::Quadrilateral, [1000, 500]).and_then(|mesh| heat(bench, &mesh, 5)),
    },
    Case {
        name: "solve-tet-p2",
        run: |bench| bench.mesh(Shape::Tetrahedron, [64, 32]).and_then(|mesh| heat(bench, &mesh, 2)),
    },
    Case {
        name: "solve-hex-elastic",
        run: |bench| bench.mesh(Shape::Hexahedron, [100, 40]).and_then(|mesh| solid(bench, &mesh, 1, "left")),
    },
    Case { name: "solve-gmsh-heat", run: |bench| bench.part().and_then(|mesh| heat(bench, &mesh, 2)) },
    Case { name: "solve-gmsh-elastic", run: |bench| bench.part().and_then(|mesh| solid(bench, &mesh, 2, "bolts")) },
    Case { name: "solve-thin", run: thin },
    Case { name: "modes-bracket", run: modes },
];

/// Even heating with a cold boundary, at order 2.
fn heat(bench: &Bench, mesh: &Mesh, degree: usize) -> Result<()> {
    let mut space = Space::builder(mesh);
    let temperature = space.scalar("temperature", Lagrange(2));
    let space = space.build(&bench.device)?;
    let form = Form::new(&space).with_rule(Rule::Degree(degree)).on_cells(|p: &Point| {
        let (u, v) = (p.unknown(temperature), p.test(temperature));
        u.grad().dot(v.grad()) - v.value()
    });
    measure(bench, Assembler::new(&form, &Constraints::new(&space).fix_boundary(temperature, 0.0)?)?)
}

/// A body under its weight, clamped on one set.
fn solid(bench: &Bench, mesh: &Mesh, order: usize, clamp: &str) -> Result<()> {
    let mut space = Space::builder(mesh);
    let displacement = space.vector("displacement", Lagrange(order));
    let space = space.build(&bench.device)?;
    let form = Form::new(&space).with_rule(Rule::Degree(if order == 1 { 3 } else { 2 })).on_cells(|p: &Point| {
        let (strain, v) = (p.unknown(displacement).grad().sym(), p.test(displacement));
        15.0 / 26.0 * strain.trace() * v.div() + 10.0 / 13.0 * strain.ddot(v.grad()) + v.value()[1]
    });
    measure(bench, Assembler::new(&form, &Constraints::new(&space).fix(displacement, clamp, 0.0)?)?)
}

/// The sheet-metal bracket of `thin_bracket.py`, at order 2 under a load on its end, and then under its weight.
fn thin(bench: &mut Bench) -> Result<()> {
    let (space, u) = Space::vector(&bench.thin_bracket()?, "displacement", Lagrange(2), &bench.device)?;
    let (steel, clamp) = (LinearElasticity::new(u, 210e3, 0.3), Constraints::new(&space).fix(u, "clamp", 0.0)?);
    let (body, down) = (Form::new(&space).on_cells(steel), |p: &Point| p.test(u).value()[2]);
    bench.report("dofs", space.dofs() as f64);
    for (prefix, form) in [("", body.clone().on_facet_set("end", down)), ("weight_", body.on_cells(down))] {
        let mut assembler = Assembler::new(&form, &clamp)?;
        let (matrix, load) = assembler.system()?;
        let (solution, time) = bench.compiled(|| Cg::new().solve(&matrix, &load))?;
        let loaded = if prefix.is_empty() { 200.0 } else { space.mesh().measure() };
        bench.check("the reaction", assembler.reaction(&solution, u, "clamp")?[2], loaded, [1e-6, 1e-2])?;
        bench.report(&format!("{prefix}solve_ms"), time);
        bench.report(&format!("{prefix}iterations"), solution.report.iterations as f64);
    }
    Ok(())
}

/// The ten lowest modes of the bracket.
fn modes(bench: &mut Bench) -> Result<()> {
    let (space, u) = Space::vector(&bench.bracket()?, "displacement", Lagrange(2), &bench.device)?;
    let bolts = Constraints::new(&space).fix(u, "BOLTS", 0.0)?;
    let stiffness =
        Assembler::new(&Form::new(&space).on_cells(LinearElasticity::new(u, 210e3, 0.3)), &bolts)?.system()?.0;
    let mass = Form::new(&space).on_cells(Mass::new(u, 7.85e-9));
    let mass = Assembler::new(&mass, &bolts)?.with_zero_constrained_rows().system()?.0;
    let (modes, time) = bench.compiled(|| Lobpcg::new(10).solve(&stiffness, &mass))?;
    let mut image = space.zeros()?;
    for (value, vector) in modes.values.iter().zip(&modes.vectors) {
        stiffness.multiply(vector, &mut image)?;
        bench.check("the energy of a mode", image.dot(vector)?, *value, [1e-8, 1e-2])?;
    }
    bench.report("dofs", space.dofs() as f64);
    bench.report("solve_ms", time);
    bench.report("iterations", modes.report.iterations as f64);
    bench.report("lowest_hz", modes.values[0].sqrt() / std::f64::consts::TAU);
    Ok(())
}

fn measure(bench: &Bench, mut assembler: Assembler) -> Result<()> {
    let (matrix, load) = assembler.system()?;
    // In f32 the residual of these solutions is rounding, far above what the check below allows.
    if bench.device.precision() == Precision::F32 {
        return products(bench, &matrix);
    }
    let ((solution, mut solver), solve) = bench.compiled(|| {
        let mut solver = Cg::new();
        Ok((solver.solve(&matrix, &load)?, solver))
    })?;
    let peak = bench.device.counters().peak_bytes;
    let mut residual = load.zeros_like()?;
    assembler.residual(&solution, &mut residual)?;
    let relative = residual.norm()? / load.norm()?;
    if relative.is_nan() || relative > 1.1e-8 {
        return Err(failure(format!("{} is wrong: the assembled residual is {relative:e} of the load", bench.case)));
    }
    bench.report("dofs", load.len() as f64);
    bench.report("solve_ms", solve);
    bench.report("iterations", solution.report.iterations as f64);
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
