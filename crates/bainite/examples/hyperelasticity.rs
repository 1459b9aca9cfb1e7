//! A rubber strip bends through 70 degrees under a load at its tip.

use bainite::kernels::Force;
use bainite::prelude::*;
use bainite::solve::Newton;

fn main() -> Result<()> {
    let (length, height, shear) = (100.0, 4.0, 1.0); // mm, mm and MPa
    let mesh = Grid::with_divisions(Shape::Triangle, [40, 2]).spanning([0.0, 0.0], [length, height]).build()?;
    let (space, displacement) = Space::vector(&mesh, "displacement", Lagrange(2), &best_device(Precision::F64)?)?;

    // ANCHOR: energy
    let rubber = |p: &Point| {
        let deformation = Mat3::identity() + p.unknown(displacement).grad();
        let energy = shear * (0.5 * (deformation.ddot(deformation) - 3.0) - deformation.det().ln());
        p.variation(energy)
    };
    // ANCHOR_END: energy

    // ANCHOR: load
    let bending_stiffness = 2.0 * shear * f64::powi(height, 3) / 12.0;
    let unit = bending_stiffness / (length * length) / height;
    let tip_load = Force::new(displacement, move |p: &Point| Vec3::new(Expr::ZERO, -unit * p.time(), Expr::ZERO));

    let strip = Form::new(&space).on_cells(rubber).on_facet_set("right", tip_load);
    let mut assembler = Assembler::new(&strip, &Constraints::new(&space).fix(displacement, "left", [0.0, 0.0])?)?;
    // ANCHOR_END: load

    // ANCHOR: solve
    let (mut newton, mut state) = (Newton::new().linear_solver(Lu::new()).without_line_search(), space.zeros()?);
    let elastica = [(1.0, 0.30172), (2.0, 0.49346), (3.0, 0.60325), (4.0, 0.66996), (5.0, 0.71379)];
    for (load, exact) in elastica {
        let report = newton.advance(&mut assembler, &mut state, load - 1.0, load)?;
        let drop = -space.value_at(displacement, &state, [length, 0.5 * height, 0.0])?[1] / length;
        println!("load {load}: the tip drops by {drop:.4} L, and the elastica by {exact:.4} L; {report}");
        assert!((drop / exact - 1.0).abs() < 0.01);
    }
    // ANCHOR_END: solve

    let plot = Plot::new(&space, displacement, &state).deformed(&space, displacement, &state, 1.0);
    plot.title("Displacement (mm)").write("hyperelasticity.png")?;
    Vtu::new(&space).add(displacement, &state).write("hyperelasticity.vtu")
}
