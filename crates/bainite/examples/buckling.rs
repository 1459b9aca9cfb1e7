//! Euler's loads of a column that is clamped at its foot and free at its top.

use std::f64::consts::PI;

use bainite::kernels::{Force, LinearElasticity};
use bainite::prelude::*;
use bainite::solve::buckling;

fn main() -> Result<()> {
    // ANCHOR: preload
    let (length, depth, young) = (500.0, 10.0, 210e3);
    let mesh = Grid::with_divisions(Shape::Quadrilateral, [40, 2]).spanning([0.0, 0.0], [length, depth]).build()?;
    let (space, displacement) = Space::vector(&mesh, "displacement", Lagrange(2), &best_device(Precision::F64)?)?;
    let clamp = Constraints::new(&space).fix(displacement, "left", [0.0, 0.0])?;

    let steel = LinearElasticity::new(displacement, young, 0.3).plane_stress();
    let unit_load = Force::new(displacement, [-1.0 / depth, 0.0]);
    let column = Form::new(&space).on_cells(steel.clone()).on_facet_set("right", unit_load);
    let preload = solve(&column, &clamp)?.function(displacement)?;
    // ANCHOR_END: preload

    // ANCHOR: solve
    let geometric = Form::new(&space).on_cells(steel.geometric_stiffness(&preload));
    let found = buckling(&column, &geometric, &clamp, 2)?;

    for (factor, quarter_waves) in found.factors.iter().zip([1.0, 3.0]) {
        let euler = (quarter_waves * PI / (2.0 * length)).powi(2) * young * depth.powi(3) / 12.0;
        println!("{factor:7.2} N; Euler gives {euler:7.2} N");
        assert!((factor / euler - 1.0).abs() < 5e-3);
    }
    // ANCHOR_END: solve

    let second = &found.shapes[1];
    let plot = Plot::new(&space, displacement, second).deformed(&space, displacement, second, 0.1 * length);
    plot.title("Mode 2").size(800, 300).write("buckling.png")
}
