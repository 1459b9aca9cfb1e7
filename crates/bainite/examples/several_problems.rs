//! Solves a sweep of problems at once, on one device.

use bainite::kernels::{Diffusion, Source};
use bainite::prelude::*;

// ANCHOR: threads
/// The temperature in the middle of a heated wall.
fn middle(device: &Device, mesh: &Mesh, conductivity: f64) -> Result<f64> {
    let (space, u) = Space::scalar(mesh, "temperature", Lagrange(2), device)?;
    let heat = Form::new(&space).on_cells((Diffusion::new(u, Parameter::new(conductivity)), Source::new(u, 1.0)));
    let cold = Constraints::new(&space).fix(u, "left", 0.0)?.fix(u, "right", 0.0)?;
    solve(&heat, &cold)?.value_at([0.5, 0.5, 0.0], |p| p.unknown(u).value())
}

fn main() -> Result<()> {
    let (device, mesh) = (&best_device(Precision::F64)?, &Grid::new(Shape::Quadrilateral, 6).build()?);
    let conductivities = [0.5, 1.0, 2.0, 4.0];
    let temperatures = std::thread::scope(|scope| {
        let threads = conductivities.map(|conductivity| scope.spawn(move || middle(device, mesh, conductivity)));
        threads.into_iter().map(|thread| thread.join().expect("no solve panics")).collect::<Result<Vec<_>>>()
    })?;
    // ANCHOR_END: threads
    for (conductivity, temperature) in conductivities.into_iter().zip(temperatures) {
        println!("with a conductivity of {conductivity}, the middle is at {temperature:.5}");
        assert!((temperature * 8.0 * conductivity - 1.0).abs() < 1e-6);
    }
    Ok(())
}
