//! The natural frequencies of a steel cantilever.

use std::f64::consts::TAU;

use bainite::kernels::{LinearElasticity, Mass};
use bainite::prelude::*;
use bainite::solve::Lobpcg;

fn main() -> Result<()> {
    // ANCHOR: matrices
    let (length, height, young, density) = (0.4, 0.01, 210e9, 7850.0);
    let device = best_device(Precision::F64)?;
    let mesh = Grid::with_divisions(Shape::Triangle, [60, 2]).spanning([0.0, 0.0], [length, height]).build()?;
    let (space, displacement) = Space::vector(&mesh, "displacement", Lagrange(2), &device)?;

    let clamp = Constraints::new(&space).fix(displacement, "left", [0.0, 0.0])?;
    let elasticity = Form::new(&space).on_cells(LinearElasticity::new(displacement, young, 0.3).plane_stress());
    let inertia = Form::new(&space).on_cells(Mass::new(displacement, density));
    let (stiffness, _) = Assembler::new(&elasticity, &clamp)?.system()?;
    let (mass, _) = Assembler::new(&inertia, &clamp)?.system()?;
    // ANCHOR_END: matrices

    // ANCHOR: solve
    let modes = Lobpcg::new(3).solve(&stiffness, &mass)?;

    let mut file = Vtu::new(&space);
    for (k, shape) in modes.vectors.iter().enumerate() {
        file = file.add_named(&format!("mode {}", k + 1), displacement, shape);
    }
    file.write("vibration_modes.vtu")?;

    let third = &modes.vectors[2];
    let scale = 0.1 * length / third.max_norm()?;
    let plot = Plot::new(&space, displacement, third).deformed(&space, displacement, third, scale);
    plot.title("Mode 3").size(800, 300).write("vibration_modes.png")?;
    // ANCHOR_END: solve

    // ANCHOR: check
    for (value, root) in modes.values.iter().zip([1.875104_f64, 4.694091, 7.854757]) {
        let frequency = value.sqrt() / TAU;
        let beam = (root / length).powi(2) * height * f64::sqrt(young / (12.0 * density)) / TAU;
        println!("{frequency:7.2} Hz; beam theory gives {beam:7.2} Hz");
        assert!((frequency / beam - 1.0).abs() < 0.01);
    }
    // ANCHOR_END: check
    Ok(())
}
