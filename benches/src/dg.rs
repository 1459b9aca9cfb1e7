//! A mode of a conducting cube, advanced by discontinuous Galerkin.

use std::f64::consts::PI;

use bainite::dg::{Maxwell, Simulation};
use bainite::prelude::*;

use crate::bench::{Bench, Case};

pub const CASES: [Case; 2] = [
    Case { name: "dg-maxwell", run: |bench| run(bench, 4, true) },
    Case { name: "dg-orders", run: |bench| (1..=8).try_for_each(|order| run(bench, order, false)) },
];

/// The cubes a side on a GPU, by order: 25 to 45 million unknowns.
const SIZES: [usize; 8] = [56, 44, 36, 33, 26, 23, 20, 18];

const STEPS: usize = 2;

fn mode(x: Vec3, time: Expr) -> Vec<Expr> {
    let (s, c, phase) = (x.map(|x| (PI * x).sin()), x.map(|x| (PI * x).cos()), PI * 3f64.sqrt() * time);
    let e = Vec3::new(c[0] * s[1] * s[2], 2.0 * s[0] * c[1] * s[2], -3.0 * s[0] * s[1] * c[2]);
    let h = Vec3::new(5.0 * s[0] * c[1] * c[2], -4.0 * c[0] * s[1] * c[2], -c[0] * c[1] * s[2]);
    [(e * phase.cos()).to_array(), (h * (phase.sin() / 3f64.sqrt())).to_array()].concat()
}

/// The milliseconds of a stage, in a run whose result is checked.
fn time(bench: &Bench, simulation: &mut Simulation, tolerance: f64) -> Result<f64> {
    const START: f64 = 0.1;
    simulation.set_state(START, |x| mode(x, START.into()))?;
    let step = simulation.stable_step()?;
    let milliseconds = bench.median(|| (0..STEPS).try_for_each(|_| simulation.step(step)))?;
    let distance = |time: f64| {
        let square = simulation.integrate(|state| {
            state.values().iter().zip(mode(state.position(), time.into())).map(|(&u, exact)| (u - exact).powi(2)).sum()
        });
        square.map(f64::sqrt)
    };
    let share = distance(simulation.time())? / distance(START)?;
    bench.check("1 + the error over the change", 1.0 + share, 1.0, [tolerance; 2])?;
    Ok(milliseconds / (5 * STEPS) as f64)
}

fn run(bench: &mut Bench, order: usize, tunes: bool) -> Result<()> {
    if !tunes {
        *bench.mesh = None;
    }
    let mesh = bench.mesh(Shape::Tetrahedron, [SIZES[order - 1], SIZES[order - 1] / 3])?;
    let mesh = mesh.with_boundary_where("conductor", |_| true)?;
    let mut simulation =
        Simulation::builder(&mesh, Maxwell::new(1.0, 1.0), order).wall("conductor").build(&bench.device)?;
    let (dofs, tolerance) = (simulation.dofs(), if order < 3 { 0.1 } else { 0.01 });
    let report = |metric: &str, milliseconds: f64, simulation: &Simulation| {
        let plan = format!("order={order} {}", simulation.plan());
        bench.report_with(metric, dofs as f64 / milliseconds * 1e-6, Some(&plan));
    };
    let milliseconds = time(bench, &mut simulation, tolerance)?;
    report("gdofs_per_s", milliseconds, &simulation);

    // A stage reads and writes two arrays, and multiplies each unknown's row by the fluxes in the cell and on its faces.
    let columns = (order + 1) * (order + 2) * (order + 7) / 2;
    let label = format!("order={order}");
    let floor = bench.floor(4 * dofs * bench.device.precision().bytes())?;
    bench.report_with("memory_share", floor / milliseconds, Some(&label));
    bench.report_with("tflop_per_s", (2 * columns * dofs) as f64 / milliseconds * 1e-9, Some(&label));
    if tunes {
        simulation.tune()?;
        report("tuned_gdofs_per_s", time(bench, &mut simulation, tolerance)?, &simulation);
    }
    Ok(())
}
