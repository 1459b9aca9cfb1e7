//! Autofrettage: a thick steel tube yields under pressure, and keeps a compressive stress at its bore.

use std::f64::consts::FRAC_PI_2;

use bainite::kernels::{J2Plasticity, Pressure};
use bainite::prelude::*;
use bainite::solve::Newton;

// In mm and MPa.
const BORE: f64 = 100.0;
const OUTSIDE: f64 = 200.0;
const YIELD: f64 = 240.0;
/// The radius to which the wall is to yield.
const FRONT: f64 = 150.0;

fn main() -> Result<()> {
    // ANCHOR: mesh
    let device = best_device(Precision::F64)?;
    let polar = Grid::with_divisions(Shape::Triangle, [20, 16]).spanning([BORE, 0.0], [OUTSIDE, FRAC_PI_2]).build()?;
    let mesh = polar.with_geometry_order(2)?.mapped(|[r, angle, _]| [r * angle.cos(), r * angle.sin(), 0.0])?;
    // ANCHOR_END: mesh
    let (space, displacement) = Space::vector(&mesh, "displacement", Lagrange(2), &device)?;

    // ANCHOR: form
    let steel = J2Plasticity::new(&space, displacement, Rule::Degree(2), 210e3, 0.3, YIELD)?;
    let pressure = Parameter::new(0.0);
    let tube =
        Form::new(&space).on_cells(steel.clone()).on_facet_set("left", Pressure::new(displacement, pressure.clone()));
    let symmetry = Constraints::new(&space)
        .fix_component(displacement, 1, "bottom", 0.0)? // on the x axis
        .fix_component(displacement, 0, "top", 0.0)?; // on the y axis
    let mut assembler = Assembler::new(&tube, &symmetry)?;
    // ANCHOR_END: form

    // ANCHOR: steps
    let (mut newton, mut state) = (Newton::new().linear_solver(Cholesky::new()), space.zeros()?);
    for fraction in [0.6, 0.7, 0.8, 0.9, 1.0, 0.0] {
        pressure.set(fraction * peak_pressure());
        let report = newton.solve(&mut assembler, &mut state)?;
        assembler.commit(&state)?;
        println!("{:5.1} MPa: {report}", pressure.get());
    }
    // ANCHOR_END: steps

    // ANCHOR: stress
    let mut stresses = Space::builder(&mesh);
    let hoop = stresses.scalar("hoop stress", Lagrange(1));
    let stresses = stresses.build(&device)?;

    let around = |p: &Point| {
        let x = p.position();
        let direction = Vec3::new(-x[1], x[0], Expr::ZERO) / x.norm();
        direction.dot(steel.stress(p) * direction)
    };
    let mut residual = stresses.zeros()?;
    Results::new(&tube, &state).project(&stresses, hoop, around, &mut residual)?;
    // ANCHOR_END: stress

    let mut table = String::from("radius (mm),residual hoop stress (MPa): Bainite,Hill's solution\n");
    for radius in (100..=200).step_by(5).map(f64::from) {
        let found = stresses.value_at(hoop, &residual, [radius / 2.0_f64.sqrt(), radius / 2.0_f64.sqrt(), 0.0])?;
        table += &format!("{radius},{found},{}\n", residual_hoop_stress(radius));
        assert!((found - residual_hoop_stress(radius)).abs() < 0.01 * YIELD);
    }
    std::fs::write("plasticity.csv", table)?;
    Vtu::new(&space).add(displacement, &state).add_from(&stresses, hoop, &residual).write("plasticity.vtu")
}

/// The pressure that makes the wall yield up to the front.
fn peak_pressure() -> f64 {
    YIELD / 3.0_f64.sqrt() * (2.0 * (FRONT / BORE).ln() + 1.0 - (FRONT / OUTSIDE).powi(2))
}

/// The hoop stress at the peak pressure, less Lamé's elastic stress at that pressure.
fn residual_hoop_stress(radius: f64) -> f64 {
    let inner = if radius < FRONT { 1.0 + 2.0 * (radius / FRONT).ln() } else { (FRONT / radius).powi(2) };
    let loaded = YIELD / 3.0_f64.sqrt() * (inner + (FRONT / OUTSIDE).powi(2));
    loaded - peak_pressure() * ((OUTSIDE / radius).powi(2) + 1.0) / ((OUTSIDE / BORE).powi(2) - 1.0)
}
