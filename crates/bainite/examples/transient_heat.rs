//! A hot steel bar of square section is quenched in oil.

use std::f64::consts::PI;

use bainite::kernels::{Convection, Diffusion, Mass};
use bainite::prelude::*;
use bainite::solve::{Newton, Theta};
use bainite::space::Pvd;

// ANCHOR: data
const HALF_WIDTH: f64 = 0.02; // m
const CONDUCTIVITY: f64 = 30.0; // W/(m K)
const CAPACITY: f64 = 7850.0 * 650.0; // J/(m³ K)
const TRANSFER: f64 = 1500.0; // W/(m² K)
const FURNACE: f64 = 850.0; // °C
const OIL: f64 = 50.0; // °C
// ANCHOR_END: data

fn main() -> Result<()> {
    let mesh = Grid::new(Shape::Quadrilateral, 8).spanning([0.0; 2], [HALF_WIDTH; 2]).build()?;
    let (space, temperature) = Space::scalar(&mesh, "temperature", Lagrange(2), &best_device(Precision::F64)?)?;

    // ANCHOR: forms
    let oil = Convection::new(temperature, TRANSFER, OIL);
    let storage = Form::new(&space).on_cells(Mass::new(temperature, CAPACITY));
    let flow = Form::new(&space)
        .on_cells(Diffusion::new(temperature, CONDUCTIVITY))
        .on_facet_set("right", oil.clone())
        .on_facet_set("top", oil);
    let solver = Newton::new().linear_solver(Cholesky::new());
    let mut stepper = Theta::new(&storage, &flow, &Constraints::new(&space), 0.5)?.newton(solver);
    // ANCHOR_END: forms

    // ANCHOR: steps
    let mut state = space.zeros()?;
    space.interpolate(temperature, FURNACE, &mut state)?;

    let mut film = Pvd::new("transient_heat.pvd");
    let mut table = String::from("time (s),temperature (°C): Bainite at the centre,Bainite at a corner,exact,exact\n");
    for _ in 0..20 {
        for _ in 0..25 {
            stepper.step(&mut state, 0.2)?;
        }
        let time = stepper.time();
        film.add(time, &Vtu::new(&space).add(temperature, &state))?;

        let centre = space.value_at(temperature, &state, [0.0; 3])?;
        let corner = space.value_at(temperature, &state, [HALF_WIDTH, HALF_WIDTH, 0.0])?;
        let (exact_centre, exact_corner) = (on_diagonal(0.0, time), on_diagonal(1.0, time));
        table += &format!("{time},{centre},{corner},{exact_centre},{exact_corner}\n");
        assert!((centre - exact_centre).abs() < 0.1 && (corner - exact_corner).abs() < 0.1);
    }
    std::fs::write("transient_heat.csv", table)?;
    // ANCHOR_END: steps
    println!("the centre has {:.1} °C after {:.0} s", space.value_at(temperature, &state, [0.0; 3])?, stepper.time());
    Ok(())
}

/// The exact temperature at a fraction of the way from the centre to a corner: the square of a plane wall's series.
fn on_diagonal(fraction: f64, time: f64) -> f64 {
    let biot = TRANSFER * HALF_WIDTH / CONDUCTIVITY;
    let fourier = CONDUCTIVITY * time / (CAPACITY * HALF_WIDTH.powi(2));
    let term = |n: u8| {
        // The roots of ζ tan ζ = Bi.
        let root = (0..100).fold(1.0, |root: f64, _| f64::from(n) * PI + (biot / root).atan());
        4.0 * root.sin() / (2.0 * root + (2.0 * root).sin()) * (root * fraction).cos() * (-root * root * fourier).exp()
    };
    OIL + (FURNACE - OIL) * (0..20).map(term).sum::<f64>().powi(2)
}
