//! A mode of a conducting cube, and a wave of density in a gas, advanced by discontinuous Galerkin.

use std::f64::consts::PI;

use bainite::dg::{Euler, Maxwell, Simulation, SimulationBuilder};
use bainite::prelude::*;

use crate::bench::{Bench, Case};

pub const CASES: [Case; 4] = [
    Case { name: "dg-maxwell", run: tuned },
    Case { name: "dg-orders", run: |bench| (1..=8).try_for_each(|order| limits(bench, order)) },
    Case { name: "dg-faces", run: |bench| [2, 4].into_iter().try_for_each(|order| paired(bench, order)) },
    Case { name: "dg-euler", run: gas },
];

/// The cubes a side on a GPU, by order: 25 to 45 million unknowns.
const SIZES: [usize; 8] = [56, 44, 36, 33, 26, 23, 20, 18];

const STEPS: usize = 2;

/// The components at a position and a time.
type Exact = fn(Vec3, Expr) -> Vec<Expr>;

fn mode(x: Vec3, time: Expr) -> Vec<Expr> {
    let (s, c, phase) = (x.map(|x| (PI * x).sin()), x.map(|x| (PI * x).cos()), PI * 3f64.sqrt() * time);
    let e = Vec3::new(c[0] * s[1] * s[2], 2.0 * s[0] * c[1] * s[2], -3.0 * s[0] * s[1] * c[2]);
    let h = Vec3::new(5.0 * s[0] * c[1] * c[2], -4.0 * c[0] * s[1] * c[2], -c[0] * c[1] * s[2]);
    [(e * phase.cos()).to_array(), (h * (phase.sin() / 3f64.sqrt())).to_array()].concat()
}

fn drift(x: Vec3, time: Expr) -> Vec<Expr> {
    let density = 1.0 + 0.3 * (PI * (x[0] + x[1] + x[2] - time)).sin();
    Euler::new(1.4).conserved(density, &[0.5, 0.3, 0.2].map(Expr::from), Expr::ONE)
}

/// Reports the speed of a run whose result is checked, and gives the milliseconds of a stage.
fn time(bench: &Bench, metric: &str, order: usize, simulation: &mut Simulation, exact: Exact) -> Result<f64> {
    const START: f64 = 0.1;
    simulation.set_state(START, |x| exact(x, START.into()))?;
    let step = simulation.stable_step()?;
    let milliseconds = bench.median(|| (0..STEPS).try_for_each(|_| simulation.step(step)))? / (5 * STEPS) as f64;
    let distance = |time: f64| {
        let square = simulation.integrate(|state| {
            state.values().iter().zip(exact(state.position(), time.into())).map(|(&u, exact)| (u - exact).powi(2)).sum()
        });
        square.map(f64::sqrt)
    };
    let share = distance(simulation.time())? / distance(START)?;
    bench.check("1 + the error over the change", 1.0 + share, 1.0, [if order < 3 { 0.1 } else { 0.01 }; 2])?;
    let plan = format!("order={order} {}", simulation.plan());
    bench.report_with(metric, simulation.dofs() as f64 / milliseconds * 1e-6, Some(("plan", &plan)));
    Ok(milliseconds)
}

fn cube(bench: &mut Bench, order: usize) -> Result<Mesh> {
    *bench.mesh = None;
    bench.mesh(Shape::Tetrahedron, [SIZES[order - 1], SIZES[order - 1] / 3])?.with_boundary_where("outside", |_| true)
}

fn cavity(mesh: &Mesh, order: usize) -> SimulationBuilder {
    Simulation::builder(mesh, Maxwell::new(1.0, 1.0), order).wall("outside")
}

fn tuned(bench: &mut Bench) -> Result<()> {
    let mut simulation = cavity(&cube(bench, 4)?, 4).build(&bench.device)?;
    time(bench, "gdofs_per_s", 4, &mut simulation, mode)?;
    simulation.tune()?;
    time(bench, "tuned_gdofs_per_s", 4, &mut simulation, mode).map(drop)
}

fn limits(bench: &mut Bench, order: usize) -> Result<()> {
    let mut simulation = cavity(&cube(bench, order)?, order).build(&bench.device)?;
    let milliseconds = time(bench, "gdofs_per_s", order, &mut simulation, mode)?;
    // A stage reads and writes two arrays, and multiplies each unknown's row by the fluxes in the cell and on its faces.
    let (dofs, columns) = (simulation.dofs(), (order + 1) * (order + 2) * (order + 7) / 2);
    let (floor, label) = (bench.floor(4 * dofs * bench.device.precision().bytes())?, format!("order={order}"));
    bench.report_with("memory_share", floor / milliseconds, Some(("plan", &label)));
    bench.report_with("tflop_per_s", (2 * columns * dofs) as f64 / milliseconds * 1e-9, Some(("plan", &label)));
    Ok(())
}

/// Times the rule's plan with each way to compute the faces' fluxes.
fn both_ways(bench: &Bench, order: usize, builder: impl Fn() -> SimulationBuilder, exact: Exact) -> Result<()> {
    let mut simulation = builder().build(&bench.device)?;
    time(bench, "gdofs_per_s", order, &mut simulation, exact)?;
    let plan = simulation.plan().to_string();
    let other =
        if plan.ends_with("paired") { plan.replace("paired", "apart") } else { plan.replace("apart", "paired") };
    simulation = builder().plan(other.parse()?).build(&bench.device)?;
    time(bench, "other_gdofs_per_s", order, &mut simulation, exact).map(drop)
}

fn paired(bench: &mut Bench, order: usize) -> Result<()> {
    let mesh = cube(bench, order)?;
    both_ways(bench, order, || cavity(&mesh, order), mode)
}

fn gas(bench: &mut Bench) -> Result<()> {
    let mesh = cube(bench, 4)?;
    let builder = || {
        let builder = Simulation::builder(&mesh, Euler::new(1.4), 4);
        builder.boundary("outside", |state, _| drift(state.position(), state.time()))
    };
    both_ways(bench, 4, builder, drift)?;
    time(bench, "aliased_gdofs_per_s", 4, &mut builder().dealiased(false).build(&bench.device)?, drift).map(drop)
}
