//! The automatic solver beside the explicit choices, on problems that suit one or the other.

use std::ops::ControlFlow;
use std::time::Instant;

use bainite::kernels::{Diffusion, Force, LinearElasticity, Mass, NavierStokes, Source};
use bainite::prelude::*;
use bainite::solve::{Automatic, Gmres, Ldlt, Method, Newmark, Newton, Progress, Report};

use crate::bench::{Bench, Case, failure};

pub const CASES: [Case; 9] = [
    Case { name: "automatic-plate", run: plate },
    Case { name: "automatic-bracket", run: bracket },
    Case { name: "automatic-rubber", run: |bench| block(bench, 12, 2, 0.4999, &[Choice::Cg, Choice::Cholesky]) },
    Case { name: "automatic-cylinder", run: cylinder },
    Case { name: "automatic-cavity", run: cavity },
    Case { name: "automatic-helmholtz", run: helmholtz },
    Case { name: "automatic-newmark", run: newmark },
    // Factors of a million unknowns in a cube take minutes.
    Case { name: "automatic-heat", run: heat },
    Case { name: "automatic-elastic", run: |bench| block(bench, 69, 1, 0.3, &[Choice::Cg]) },
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Choice {
    Automatic,
    Cg,
    Gmres,
    Cholesky,
    Ldlt,
    Lu,
}

/// Times `work` with the default solver and with each of `choices`. Iterations that have taken twice the time of the
/// default are stopped, since they cannot be the best. `work` gives a result that all must agree on.
fn compare(bench: &Bench, choices: &[Choice], work: impl Fn(Newton) -> Result<(Report, f64)>) -> Result<()> {
    let run = |choice: Choice, limit: f64| {
        let (device, start, compiled) = (bench.device.clone(), Instant::now(), bench.device.counters().compile_time);
        let stop = move |_: Progress| {
            let time = start.elapsed().saturating_sub(device.counters().compile_time - compiled);
            if time.as_secs_f64() * 1e3 > limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let newton = match choice {
            Choice::Automatic => Newton::new().linear_solver(Automatic::new()),
            Choice::Cg => Newton::new().linear_solver(Cg::new().progress(stop)),
            Choice::Gmres => Newton::new().linear_solver(Gmres::new().progress(stop)),
            Choice::Cholesky => Newton::new().linear_solver(Cholesky::new()),
            Choice::Ldlt => Newton::new().linear_solver(Ldlt::new()),
            Choice::Lu => Newton::new().linear_solver(Lu::new()),
        };
        bench.once(|| work(newton))
    };
    let ((report, result), [time, _]) = run(Choice::Automatic, f64::INFINITY)?;
    bench.report("result", result);
    bench.report("automatic_ms", time);
    bench.report("is_direct", f64::from(u8::from(report.method.is_some_and(Method::is_direct))));
    let mut best = f64::INFINITY;
    for &choice in choices {
        let name = format!("{choice:?}").to_lowercase();
        match run(choice, 2.0 * time) {
            Ok(((_, other), [time, _])) => {
                bench.check(&name, other, result, [1e-5, 1e-2])?;
                bench.report(&format!("{name}_ms"), time);
                best = best.min(time);
            }
            Err(cause) => eprintln!("{}: {name} has not finished: {cause}", bench.case),
        }
    }
    bench.report("ratio", time / best);
    Ok(())
}

/// One solve of a form, which gives the solution's norm.
fn solve_form(bench: &Bench, form: &Form, constraints: &Constraints, choices: &[Choice]) -> Result<()> {
    let space = constraints.space();
    bench.report("dofs", space.dofs() as f64);
    compare(bench, choices, |mut newton| {
        let mut u = space.zeros()?;
        Ok((newton.solve(&mut Assembler::new(form, constraints)?, &mut u)?, u.norm()?))
    })
}

/// Steel under its weight, clamped on one set.
fn solid(bench: &Bench, mesh: &Mesh, (order, poisson): (usize, f64), clamp: &str, choices: &[Choice]) -> Result<()> {
    let (space, u) = Space::vector(mesh, "displacement", Lagrange(order), &bench.device)?;
    let form =
        Form::new(&space).on_cells((LinearElasticity::new(u, 210e3, poisson), Force::new(u, [0.0, 0.0, -77e-6])));
    solve_form(bench, &form, &Constraints::new(&space).fix(u, clamp, 0.0)?, choices)
}

fn plate(bench: &mut Bench) -> Result<()> {
    let mesh =
        Grid::with_divisions(Shape::Hexahedron, [55, 55, 1]).spanning([0.0; 3], [1000.0, 1000.0, 2.0]).build()?;
    solid(bench, &mesh, (2, 0.3), "left", &[Choice::Cg, Choice::Cholesky])
}

fn given_mesh(bench: &Bench, what: &str) -> Result<Mesh> {
    read_mesh(bench.options.mesh.as_ref().ok_or_else(|| failure(format!("{} needs `--mesh` with {what}", bench.case)))?)
}

fn bracket(bench: &mut Bench) -> Result<()> {
    let mesh = bench.thin_bracket()?;
    solid(bench, &mesh, (2, 0.3), "clamp", &[Choice::Cg, Choice::Cholesky])
}

fn block(bench: &mut Bench, size: usize, order: usize, poisson: f64, choices: &[Choice]) -> Result<()> {
    let mesh = bench.mesh(Shape::Hexahedron, [size; 2])?;
    solid(bench, &mesh, (order, poisson), "left", choices)
}

fn heat(bench: &mut Bench) -> Result<()> {
    let (space, u) = Space::scalar(&bench.mesh(Shape::Hexahedron, [100; 2])?, "u", Lagrange(1), &bench.device)?;
    let form = Form::new(&space).on_cells((Diffusion::new(u, 1.0), Source::new(u, 1.0)));
    solve_form(bench, &form, &Constraints::new(&space).fix_boundary(u, 0.0)?, &[Choice::Cg])
}

/// −Δu − k² u = 1 with k = 20, in the unit square.
fn helmholtz(bench: &mut Bench) -> Result<()> {
    let (space, u) = Space::scalar(&bench.mesh(Shape::Quadrilateral, [150; 2])?, "u", Lagrange(2), &bench.device)?;
    let form = Form::new(&space).on_cells(|p: &Point| {
        let (u, v) = (p.unknown(u), p.test(u));
        u.grad().dot(v.grad()) - (400.0 * u.value() + 1.0) * v.value()
    });
    solve_form(bench, &form, &Constraints::new(&space).fix_boundary(u, 0.0)?, &[Choice::Gmres, Choice::Ldlt])
}

/// 200 steps of a cantilever that is loaded at once.
fn newmark(bench: &mut Bench) -> Result<()> {
    let mesh = Grid::with_divisions(Shape::Hexahedron, [20, 3, 3]).spanning([0.0; 3], [1.0, 0.1, 0.1]).build()?;
    let (space, u) = Space::vector(&mesh, "displacement", Lagrange(2), &bench.device)?;
    let form = Form::new(&space).on_cells((LinearElasticity::new(u, 210e9, 0.3), Force::new(u, [0.0, 0.0, -77e3])));
    let (mass, clamp) =
        (Form::new(&space).on_cells(Mass::new(u, 7850.0)), Constraints::new(&space).fix(u, "left", 0.0)?);
    bench.report("dofs", space.dofs() as f64);
    compare(bench, &[Choice::Cg, Choice::Cholesky], |newton| {
        let (mut stepper, mut state) = (Newmark::new(&mass, &form, &clamp)?.newton(newton), space.zeros()?);
        (1..200).try_for_each(|_| stepper.step(&mut state, 2e-4).map(drop))?;
        Ok((stepper.step(&mut state, 2e-4)?, state.norm()?))
    })
}

/// Taylor–Hood elements for a fluid of unit density and the viscosity 10⁻³.
fn fluid(bench: &Bench, mesh: &Mesh) -> Result<(Form, Constraints, Field<Vectorial>, Field<Scalar>)> {
    let mut space = Space::builder(mesh);
    let (u, p) = (space.vector("velocity", Lagrange(2)), space.scalar("pressure", Lagrange(1)));
    let space = space.build(&bench.device)?;
    bench.report("dofs", space.dofs() as f64);
    let form = Form::new(&space).on_cells(NavierStokes::new(u, p, 1.0, 1e-3).without_stabilisation());
    Ok((form, Constraints::new(&space), u, p))
}

/// Schäfer and Turek's channel, which gives the drag coefficient.
fn cylinder(bench: &mut Bench) -> Result<()> {
    let (form, walls, u, _) =
        fluid(bench, &given_mesh(bench, "a channel that has the sets `inlet`, `walls` and `cyl`")?)?;
    let inflow = |[_, y, _]: [f64; 3]| [1.2 * y * (0.41 - y) / 0.1681, 0.0];
    let walls = walls.fix(u, "inlet", inflow)?.fix(u, "walls", 0.0)?.fix(u, "cyl", 0.0)?;
    compare(bench, &[Choice::Gmres, Choice::Lu], |mut newton| {
        let (mut assembler, mut state) = (Assembler::new(&form, &walls)?, walls.space().zeros()?);
        Ok((newton.solve(&mut assembler, &mut state)?, -500.0 * assembler.reaction(&state, u, "cyl")?[0]))
    })
}

/// The square cavity at Re 1000, which gives the velocity at (0.5, 0.1719).
fn cavity(bench: &mut Bench) -> Result<()> {
    let (form, walls, u, p) = fluid(bench, &Grid::new(Shape::Quadrilateral, 40).build()?)?;
    let space = walls.space().clone();
    let lid = walls.fix(u, "top", |_: [f64; 3], t: f64| [t, 0.0])?;
    let walls = ["left", "right", "bottom"].iter().try_fold(lid, |walls, set| walls.fix(u, set, 0.0))?;
    let walls = walls.tie(space.dof_at_point(p, [0.0; 3], 0)?, &[], 0.0)?;
    compare(bench, &[Choice::Gmres, Choice::Lu], |mut newton| {
        let mut state = space.zeros()?;
        let report = newton.solve_in_steps(&mut Assembler::new(&form, &walls)?, &mut state, 4)?;
        Ok((report, space.value_at(u, &state, [0.5, 0.1719, 0.0])?[0]))
    })
}
