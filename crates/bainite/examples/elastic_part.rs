//! The stress around the hole of a steel link in tension, on a mesh from Gmsh.

use bainite::kernels::{Force, LinearElasticity, von_mises};
use bainite::prelude::*;

fn main() -> Result<()> {
    // ANCHOR: mesh
    let device = best_device(Precision::F64)?;
    let mesh = read_mesh(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/meshes/link.msh"))?;
    println!("{}", mesh.summary());

    let (space, displacement) = Space::vector(&mesh, "displacement", Lagrange(2), &device)?;
    // ANCHOR_END: mesh

    // ANCHOR: solve
    let steel = LinearElasticity::new(displacement, 210e3, 0.3);
    let pull = Force::new(displacement, [50.0, 0.0, 0.0]);
    let link = Form::new(&space).on_cells(steel.clone()).on_facet_set("end", pull);
    let clamp = Constraints::new(&space).fix(displacement, "clamp", [0.0; 3])?;

    let mut assembler = Assembler::new(&link, &clamp)?;
    let (matrix, load) = assembler.system()?;
    let solution = Cholesky::new().solve(&matrix, &load)?;
    // ANCHOR_END: solve

    // ANCHOR: stress
    let results = Results::new(&link, &solution);
    let mises = results.projection("von Mises stress", Lagrange(2), |p| von_mises(steel.stress(p)))?;
    Plot::of(&mises).title("Von Mises stress (MPa)").write("elastic_part.png")?;
    Vtu::of(&mises).add_from(&space, displacement, &solution).write("elastic_part.vtu")?;
    // ANCHOR_END: stress

    // ANCHOR: check
    let reaction = assembler.reaction(&solution, displacement, "clamp")?;
    let peak = mises.value_at([0.0, 10.0, 0.0])?;
    println!("the clamp holds {:.1} N, and the stress beside the hole is {peak:.1} MPa", reaction[0]);
    assert!((reaction[0] / (-50.0 * 40.0 * 4.0) - 1.0).abs() < 1e-6);
    assert!((peak / 216.0 - 1.0).abs() < 0.02);
    // ANCHOR_END: check
    Ok(())
}
