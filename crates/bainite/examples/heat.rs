//! Steady heat conduction in a square that is heated evenly and cold at its edges.

use bainite::prelude::*;

fn main() -> Result<()> {
    let device = best_device(Precision::F64)?;
    let mesh = Grid::new(Shape::Quadrilateral, 20).spanning([-1.0, -1.0], [1.0, 1.0]).build()?;
    let (space, temperature) = Space::scalar(&mesh, "temperature", Lagrange(1), &device)?;

    let (conductivity, source) = (1.0, 1.0);
    let heat = Form::new(&space).on_cells(|p: &Point| {
        let (u, v) = (p.unknown(temperature), p.test(temperature));
        conductivity * u.grad().dot(v.grad()) - source * v.value()
    });
    let cold_edges = Constraints::new(&space).fix_boundary(temperature, 0.0)?;
    let solution = solve(&heat, &cold_edges)?.function(temperature)?;

    println!("solved on {device}; the middle is at {:.4}", solution.value_at([0.0; 3])?);
    Vtu::of(&solution).write("heat.vtu")?;
    Plot::of(&solution).write("heat.png")?;

    assert!((solution.vector().norm()? - 3.307743912641305).abs() < 1e-7, "Ferrite.jl finds another norm");
    Ok(())
}
