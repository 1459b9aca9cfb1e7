//! What to do with a solution: a beam bends under a couple at its end, and then warms up.

use bainite::kernels::{Diffusion, Force, LinearElasticity, Source, von_mises};
use bainite::prelude::*;

fn main() -> Result<()> {
    let device = best_device(Precision::F64)?;
    let mesh = Grid::with_divisions(Shape::Quadrilateral, [20, 4]).spanning([0.0, -1.0], [10.0, 1.0]).build()?;
    let (space, displacement) = Space::vector(&mesh, "displacement", Lagrange(2), &device)?;
    let cork = LinearElasticity::new(displacement, 1000.0, 0.0);
    let couple = Force::new(displacement, |p: &Point| Vec3::new(3.0 * p.position()[1], Expr::ZERO, Expr::ZERO));
    let beam = Form::new(&space).on_cells(cork.clone()).on_facet_set("right", couple);
    let clamp = Constraints::new(&space).fix(displacement, "left", 0.0)?;

    // ANCHOR: numbers
    let solution = solve(&beam, &clamp)?;
    let bending = solution.function(displacement)?;
    let tip = bending.value_at([10.0, 0.0, 0.0])?;
    let stress = solution.value_at([5.0, 1.0, 0.0], |p| cork.stress(p))?;
    // ANCHOR_END: numbers
    println!("the tip moves by {:.4}, and the top has a stress of {:.4}", tip[1], stress[0][0]);
    assert!((tip[1] / -0.15 - 1.0).abs() < 1e-5 && (stress[0][0] / 3.0 - 1.0).abs() < 1e-5);

    // ANCHOR: output
    let mises = solution.results().projection("von Mises stress", Lagrange(2), |p| von_mises(cork.stress(p)))?;
    Plot::of(&mises).deformed_by(&bending, 10.0).write("results.png")?;
    Vtu::of(&bending).with(&mises).write("results.vtu")?;
    // ANCHOR_END: output

    // ANCHOR: input
    let (thermal, temperature) = Space::scalar(&mesh, "temperature", Lagrange(3), &device)?;
    let heating = Form::new(&thermal).on_cells((Diffusion::new(temperature, 1.0), Source::new(temperature, mises)));
    // ANCHOR_END: input
    let cooled = Constraints::new(&thermal).fix(temperature, "top", 0.0)?.fix(temperature, "bottom", 0.0)?;
    // −T″ = 3 |y| gives T = (1 − |y|³) / 2.
    assert!((solve(&heating, &cooled)?.function(temperature)?.value_at([5.0, 0.0, 0.0])? - 0.5).abs() < 1e-5);
    Ok(())
}
