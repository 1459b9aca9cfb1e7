//! The preconditioners for flow and for Maxwell's equations, and the direct solver.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};

use bainite::kernels::{CurlCurl, Force, LinearElasticity, Mass, NavierStokes};
use bainite::prelude::*;
use bainite::solve::{Automatic, Factors, Newton, Progress};

use crate::bench::{Bench, Case, failure};

pub const CASES: [Case; 3] = [
    Case { name: "solve-cavity", run: cavity },
    Case { name: "solve-curl-curl", run: curl_curl },
    Case { name: "solve-direct", run: direct },
];

/// The cubic cavity at Re 100, with Taylor–Hood elements and the default solvers.
fn cavity(bench: &mut Bench) -> Result<()> {
    let mut space = Space::builder(&bench.mesh(Shape::Hexahedron, [34, 10])?);
    let (u, p) = (space.vector("velocity", Lagrange(2)), space.scalar("pressure", Lagrange(1)));
    let space = space.build(&bench.device)?;
    let form = Form::new(&space).on_cells(NavierStokes::new(u, p, 1.0, 0.01).without_stabilisation());
    let lid = Constraints::new(&space).fix(u, "top", [1.0, 0.0, 0.0])?;
    let walls =
        ["left", "right", "bottom", "front", "back"].iter().try_fold(lid, |walls, set| walls.fix(u, set, 0.0))?;
    let most = Arc::new(Mutex::new(0));
    let counter = most.clone();
    let solver = Automatic::new().progress(move |at: Progress| {
        let mut most = counter.lock().unwrap_or_else(PoisonError::into_inner);
        *most = at.iterations.max(*most);
        ControlFlow::Continue(())
    });
    let mut state = space.zeros()?;
    let (report, [time, compile]) =
        bench.once(|| Newton::new().linear_solver(solver).solve(&mut Assembler::new(&form, &walls)?, &mut state))?;
    bench.report("dofs", space.dofs() as f64);
    bench.report("solve_ms", time);
    bench.report("compile_ms", compile);
    bench.report("newton_steps", report.iterations as f64);
    bench.report("most_iterations", *most.lock().unwrap_or_else(PoisonError::into_inner) as f64);
    bench.report("centre_velocity", space.value_at(u, &state, [0.5; 3])?[0]);
    Ok(())
}

/// curl curl u + u = f in a conducting box, at order 1.
fn curl_curl(bench: &mut Bench) -> Result<()> {
    let (space, u) = Space::vector(&bench.mesh(Shape::Tetrahedron, [75, 20])?, "u", Nedelec(1), &bench.device)?;
    let source = |p: &Point| Vec3::new(p.position()[1] + p.position()[0], p.position()[2].sin(), Expr::ONE);
    let form = Form::new(&space).on_cells((CurlCurl::new(u, 1.0), Mass::new(u, 1.0), Force::new(u, source)));
    let (matrix, load) = Assembler::new(&form, &Constraints::new(&space).fix_boundary(u, 0.0)?)?.system()?;
    let (solution, [time, _]) = bench.once(|| Cg::new().solve(&matrix, &load))?;
    bench.report("dofs", space.dofs() as f64);
    bench.report("solve_ms", time);
    bench.report("iterations", solution.report.iterations as f64);
    Ok(())
}

/// Cholesky's method for the elastic body of `--mesh` at order 2, clamped on the set `BOLTS`.
fn direct(bench: &mut Bench) -> Result<()> {
    let path = bench.options.mesh.as_ref().ok_or_else(|| failure("solve-direct needs `--mesh`".into()))?;
    let (space, u) = Space::vector(&read_mesh(path)?, "displacement", Lagrange(2), &bench.device)?;
    let form = Form::new(&space).on_cells((LinearElasticity::new(u, 210e3, 0.3), Force::new(u, [0.0, 0.0, -77e-6])));
    let (matrix, load) = Assembler::new(&form, &Constraints::new(&space).fix(u, "BOLTS", 0.0)?)?.system()?;
    let (prediction, [analysis, _]) = bench.once(|| Factors::cholesky().predict(&matrix))?;
    bench.report("dofs", space.dofs() as f64);
    bench.report("analysis_ms", analysis);
    bench.report("operations", prediction.operations);
    bench.report("predicted_bytes", prediction.bytes as f64);
    bench.report("solve_ms", bench.once(|| Cholesky::new().solve(&matrix, &load))?.1[0]);
    Ok(())
}
