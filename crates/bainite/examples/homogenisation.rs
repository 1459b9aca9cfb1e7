//! The conductivity of a fibre composite across its fibres, from one periodic cell.

use bainite::kernels::Diffusion;
use bainite::prelude::*;
use bainite::space::Periodicity;

fn main() -> Result<()> {
    // ANCHOR: materials
    let mesh = read_mesh(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/meshes/fibre.msh"))?;
    let (space, temperature) = Space::scalar(&mesh, "temperature", Lagrange(2), &best_device(Precision::F64)?)?;

    let (resin, fibre) = (0.2, 2.0);
    let conductivity = CellData::by_set(&space, &[("resin", resin), ("fibre", fibre)])?;
    let conduction = Form::new(&space).on_cells(Diffusion::new(temperature, conductivity.clone()));
    // ANCHOR_END: materials

    // ANCHOR: periodic
    let corner = space.dof_at_point(temperature, [0.0; 3], 0)?;
    let repeating = Constraints::new(&space)
        .periodic(temperature, "left", "right", Periodicity::from([1.0, 0.0]).with_jump([1.0]))?
        .periodic(temperature, "bottom", "top", [0.0, 1.0])?
        .tie(corner, &[], 0.0)?;
    let (matrix, load) = Assembler::new(&conduction, &repeating)?.system()?;
    let solution = Cholesky::new().solve(&matrix, &load)?;
    // ANCHOR_END: periodic

    // ANCHOR: average
    let flux = |p: &Point| p.get(&conductivity) * p.unknown(temperature).grad()[0];
    let effective = Form::new(&space).on_cells(flux).integrate(&solution)? / mesh.measure();

    let exact = resin * square_array(0.5, fibre / resin);
    println!("the composite conducts {effective:.5} W/(m K), and {exact:.5} by Rayleigh's method");
    assert!((effective / exact - 1.0).abs() < 1e-4);
    // ANCHOR_END: average

    let fluxes = Results::new(&conduction, &solution).cell_averages(|p| [flux(p)])?;
    Plot::of_cells(&space, &fluxes).title("Heat flux to the left (W/m²)").write("homogenisation.png")?;
    Vtu::new(&space).add(temperature, &solution).write("homogenisation.vtu")
}

/// The conductivity of a square array of cylinders over that of their matrix, by Rayleigh's multipole expansion.
fn square_array(fraction: f64, contrast: f64) -> f64 {
    let (t, f4) = ((1.0 + contrast) / (1.0 - contrast), fraction.powi(4));
    let multipoles = 0.305827 * f4 * t / (t * t - 1.402958 * f4 * f4) + 0.013362 * f4 * f4 / t;
    1.0 - 2.0 * fraction / (t + fraction - multipoles)
}
