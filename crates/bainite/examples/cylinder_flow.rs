//! Steady flow past a cylinder at Re 20: the case 2D-1 of Schäfer and Turek.

use bainite::kernels::NavierStokes;
use bainite::prelude::*;

fn main() -> Result<()> {
    // ANCHOR: form
    let mesh = read_mesh(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/meshes/cylinder.msh"))?;
    let mut space = Space::builder(&mesh);
    let velocity = space.vector("velocity", Lagrange(2));
    let pressure = space.scalar("pressure", Lagrange(1));
    let space = space.build(&best_device(Precision::F64)?)?;

    let fluid = NavierStokes::new(velocity, pressure, 1.0, 1e-3).without_stabilisation();
    let boundaries = Constraints::new(&space)
        .fix(velocity, "inlet", |[_, y, _]: [f64; 3]| [1.2 * y * (0.41 - y) / (0.41 * 0.41), 0.0])?
        .fix(velocity, "walls", [0.0, 0.0])?
        .fix(velocity, "cylinder", [0.0, 0.0])?;
    let flow = solve(&Form::new(&space).on_cells(fluid), &boundaries)?;
    println!("Newton's method has {}", flow.report());
    // ANCHOR_END: form

    // ANCHOR: check
    // A force is divided by ½ ρ U² D, with the mean inflow U = 0.2 and the diameter D = 0.1.
    let force = flow.reaction(velocity, "cylinder")?;
    let (drag, lift) = (-500.0 * force[0], -500.0 * force[1]);
    let pressure_at = |x: f64| space.value_at(pressure, &flow, [x, 0.2, 0.0]);
    let drop = pressure_at(0.15)? - pressure_at(0.25)?;
    println!("drag {drag:.4}, lift {lift:.5}, drop of pressure {drop:.4}");
    assert!((drag / 5.5795 - 1.0).abs() < 1e-3 && (lift / 0.010619 - 1.0).abs() < 0.05);
    assert!((drop / 0.11752 - 1.0).abs() < 0.01);
    // ANCHOR_END: check

    Plot::new(&space, velocity, &flow).title("Speed").size(800, 240).write("cylinder_flow.png")
}
