//! The torsion of a square bar, with discontinuous elements and the symmetric interior penalty method.

use std::f64::consts::PI;

use bainite::kernels::{Diffusion, Source};
use bainite::prelude::*;

fn torsion_constant(device: &Device, divisions: usize) -> Result<f64> {
    // ANCHOR: form
    let (space, phi) =
        Space::scalar(&Grid::new(Shape::Triangle, divisions).build()?, "stress function", Discontinuous(1), device)?;

    let coupling = |p: &Point, (u, grad_u): (Expr, Vec3), (v, grad_v): (Expr, Vec3)| {
        10.0 / p.facet_size() * u * v - grad_u.dot(p.normal()) * v - grad_v.dot(p.normal()) * u
    };
    let between_cells = |p: &Point| {
        let u = (p.jump(|side| side.unknown(phi).value()), p.average(|side| side.unknown(phi).grad()));
        let v = (p.jump(|side| side.test(phi).value()), p.average(|side| side.test(phi).grad()));
        coupling(p, u, v)
    };
    let on_outline = |p: &Point| {
        let (u, v) = (p.unknown(phi), p.test(phi));
        coupling(p, (u.value(), u.grad()), (v.value(), v.grad()))
    };
    let torsion = Form::new(&space)
        .on_cells((Diffusion::new(phi, 1.0), Source::new(phi, 2.0)))
        .on_interior_facets(between_cells)
        .on_boundary(on_outline);
    // ANCHOR_END: form

    // ANCHOR: solve
    let (matrix, load) = Assembler::unconstrained(&torsion)?.system()?;
    let solution = Cholesky::new().solve(&matrix, &load)?;
    let constant = Form::new(&space).on_cells(|p: &Point| 2.0 * p.unknown(phi).value()).integrate(&solution)?;
    // ANCHOR_END: solve
    if divisions == 12 {
        Plot::new(&space, phi, &solution).write("interior_penalty.png")?;
    }
    Ok(constant)
}

fn main() -> Result<()> {
    let device = best_device(Precision::F64)?;
    let series: f64 = (1..200).step_by(2).map(f64::from).map(|n| (0.5 * n * PI).tanh() / n.powi(5)).sum();
    let exact = 1.0 / 3.0 - 64.0 / PI.powi(5) * series;

    // ANCHOR: check
    let mut errors = Vec::new();
    for divisions in [12, 24, 48] {
        let constant = torsion_constant(&device, divisions)?;
        println!("{divisions:2} cells a side: {constant:.6}, and exactly {exact:.6}");
        errors.push(exact - constant);
    }
    assert!(errors.windows(2).all(|pair| (3.5..4.5).contains(&(pair[0] / pair[1]))));
    // ANCHOR_END: check
    Ok(())
}
