//! A block on rollers, pushed by a piston and then by a rigid plate.

use bainite::kernels::{LinearElasticity, von_mises};
use bainite::prelude::*;

fn main() -> Result<()> {
    let (space, displacement) = Space::vector(
        &Grid::new(Shape::Triangle, 2).build()?,
        "displacement",
        Lagrange(1),
        &best_device(Precision::F64)?,
    )?;

    // ANCHOR: fixed
    let rollers = Constraints::new(&space).fix_component(displacement, 0, "left", 0.0)?.fix_component(
        displacement,
        1,
        "bottom",
        0.0,
    )?;
    let piston = rollers.clone().fix_component(displacement, 1, "top", |p: &Point| -1e-3 * p.time())?;
    // ANCHOR_END: fixed

    // ANCHOR: stress
    let steel = LinearElasticity::new(displacement, 210e3, 0.3).plane_stress();
    let block = Form::new(&space).on_cells(steel.clone());
    let mut assembler = Assembler::new(&block, &piston)?;
    assembler.set_time(0.5)?;
    let (matrix, load) = assembler.system()?;
    let solution = Cholesky::new().solve(&matrix, &load)?;

    let total = Form::new(&space).on_cells(|p: &Point| von_mises(steel.stress(p))).integrate(&solution)?;
    // ANCHOR_END: stress
    assert!((total - 210e3 * 0.5e-3).abs() < 1e-9);

    // ANCHOR: ties
    let lift = |x: f64| space.dof_at_point(displacement, [x, 1.0, 0.0], 1);
    let plate = rollers.tie(lift(0.5)?, &[(lift(0.0)?, 1.0)], 0.0)?.tie(lift(1.0)?, &[(lift(0.0)?, 1.0)], 0.0)?;
    // ANCHOR_END: ties
    let pushed = block.with_point_load(displacement, [1.0, 1.0, 0.0], [0.0, -210.0]);
    let (matrix, load) = Assembler::new(&pushed, &plate)?.system()?;
    let solution = Cholesky::new().solve(&matrix, &load)?;
    let [across, along, _] = space.value_at(displacement, &solution, [1.0, 1.0, 0.0])?;
    println!("the block shortens by {:.1e} and widens by {across:.1e}", -along);
    assert!((along + 1e-3).abs() < 1e-12 && (across - 0.3e-3).abs() < 1e-12);
    Ok(())
}
