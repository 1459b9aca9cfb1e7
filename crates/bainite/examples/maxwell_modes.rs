//! The cut-off frequencies of a rectangular waveguide, with edge elements.

use std::f64::consts::TAU;

use bainite::kernels::{CurlCurl, Mass};
use bainite::prelude::*;
use bainite::solve::ShiftInvert;

/// The speed of light in mm/ns, so that frequencies are in GHz.
const LIGHT: f64 = 299.792458;

fn main() -> Result<()> {
    // ANCHOR: matrices
    let (width, height) = (22.86, 10.16);
    let mesh = Grid::with_divisions(Shape::Triangle, [18, 8]).spanning([0.0, 0.0], [width, height]).build()?;
    let (space, field) = Space::vector(&mesh, "electric field", Nedelec(2), &best_device(Precision::F64)?)?;

    let metal = Constraints::new(&space).fix_boundary(field, [0.0, 0.0])?;
    let (stiffness, _) = Assembler::new(&Form::new(&space).on_cells(CurlCurl::new(field, 1.0)), &metal)?.system()?;
    let (mass, _) = Assembler::new(&Form::new(&space).on_cells(Mass::new(field, 1.0)), &metal)?.system()?;
    // ANCHOR_END: matrices

    // ANCHOR: solve
    let near_12_gigahertz = (TAU * 12.0 / LIGHT).powi(2);
    let modes = ShiftInvert::new(4, near_12_gigahertz).solve(&stiffness, &mass)?;

    for (value, (m, n)) in modes.values.iter().zip([(1.0, 0.0), (2.0, 0.0), (0.0, 1.0), (1.0, 1.0)]) {
        let (frequency, exact) = (LIGHT * value.sqrt() / TAU, 0.5 * LIGHT * f64::hypot(m / width, n / height));
        println!("TE{m}{n}: {frequency:7.4} GHz, and exactly {exact:7.4} GHz");
        assert!((frequency / exact - 1.0).abs() < 1e-4);
    }
    // ANCHOR_END: solve

    Plot::new(&space, field, &modes.vectors[3])
        .title("Electric field of TE11")
        .size(800, 400)
        .write("maxwell_modes.png")?;
    Vtu::new(&space).add(field, &modes.vectors[3]).write("maxwell_modes.vtu")
}
