//! A shallow pinned arch, traced through both of its limit points.

use std::f64::consts::PI;
use std::fmt::Write;

use bainite::kernels::{Force, NeoHookean};
use bainite::prelude::*;
use bainite::solve::ArcLength;

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    // ANCHOR: arch
    // The depth is 1. The rise is in units of twice the radius of gyration, and the load in units of `unit`.
    let (span, young, rise) = (400.0, 210e3, 2.1);
    let (gyration, wave) = (12_f64.sqrt().recip(), PI / span);
    let (height, unit) = (2.0 * gyration * rise, 2.0 * young * gyration.powi(3) * wave.powi(4));
    let flat = Grid::with_divisions(Shape::Quadrilateral, [40, 2]).spanning([0.0, -0.5], [span, 0.5]).build()?;
    let mesh = flat.mapped(|[x, y, z]| [x, y + height * (wave * x).sin(), z])?;
    let (space, u) = Space::vector(&mesh, "displacement", Lagrange(3), &best_device(Precision::F64)?)?;

    let mut pins = Constraints::new(&space);
    for (x, axis) in [(0.0, 0), (0.0, 1), (span, 0), (span, 1)] {
        pins = pins.tie(space.dof_at_point(u, [x, 0.0, 0.0], axis)?, &[], 0.0)?;
    }
    let load = move |p: &Point| Vec3::new(Expr::ZERO, -unit * p.time() * (wave * p.position()[0]).sin(), Expr::ZERO);
    let form = Form::new(&space).on_cells((NeoHookean::new(u, young, 0.0), Force::new(u, load)));
    // ANCHOR_END: arch

    // ANCHOR: trace
    let (mut arch, mut state) = (Assembler::new(&form, &pins)?, space.zeros()?);
    let (mut method, mut path) = (ArcLength::new(0.4), vec![[0.0; 2]]);
    let mut sag = 0.0;
    while sag < 2.3 {
        method.step(&mut arch, &mut state)?;
        sag = -space.value_at(u, &state, [0.5 * span, height, 0.0])?[1] / height;
        path.push([sag, method.load()]);
    }
    // ANCHOR_END: trace

    // ANCHOR: check
    let turns = path.windows(3).filter(|near| (near[1][1] - near[0][1]) * (near[2][1] - near[1][1]) < 0.0);
    let limits: Vec<f64> = turns.map(|near| near[1][1]).collect();
    let swing = (4.0 / 27.0 * (rise * rise - 1.0_f64).powi(3)).sqrt();
    println!("limit loads {limits:.3?} in {} steps; theory gives {:.3?}", path.len() - 1, [rise + swing, rise - swing]);
    assert!(limits.len() == 2 && (limits[0] - rise - swing).abs() < 0.05 && (limits[1] - rise + swing).abs() < 0.05);
    // ANCHOR_END: check

    let mut table = String::from("sag / rise,load: Bainite\n");
    path.iter().try_for_each(|[sag, load]| writeln!(table, "{sag},{load}"))?;
    Ok(std::fs::write("snap_through.csv", table)?)
}
