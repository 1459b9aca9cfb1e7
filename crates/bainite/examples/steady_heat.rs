//! Steady heat conduction in a plate with one hot edge and two cooled ones: the NAFEMS benchmark T4.

// ANCHOR: space
use bainite::prelude::*;

fn main() -> Result<()> {
    let device = best_device(Precision::F64)?;
    let mesh = Grid::with_divisions(Shape::Quadrilateral, [18, 30]).spanning([0.0, 0.0], [0.6, 1.0]).build()?;

    let (space, temperature) = Space::scalar(&mesh, "temperature", Lagrange(2), &device)?;
    // ANCHOR_END: space

    // ANCHOR: form
    let (conductivity, transfer, ambient) = (52.0, 750.0, 0.0);
    let conduction = |p: &Point| conductivity * p.unknown(temperature).grad().dot(p.test(temperature).grad());
    let loss = |p: &Point| transfer * (p.unknown(temperature).value() - ambient);
    let cooling = |p: &Point| loss(p) * p.test(temperature).value();

    let heat = Form::new(&space).on_cells(conduction).on_facet_set("right", cooling).on_facet_set("top", cooling);
    let hot_edge = Constraints::new(&space).fix(temperature, "bottom", 100.0)?;
    // ANCHOR_END: form

    // ANCHOR: solve
    let mut assembler = Assembler::new(&heat, &hot_edge)?;
    let (matrix, load) = assembler.system()?;
    let solution = Cg::new().solve(&matrix, &load)?;
    println!("{} unknowns on {device}: {}", space.dofs(), solution.report);

    Plot::new(&space, temperature, &solution).title("Temperature (°C)").write("steady_heat.png")?;
    Vtu::new(&space).add(temperature, &solution).write("steady_heat.vtu")?;
    // ANCHOR_END: solve

    // ANCHOR: check
    let at_sensor = space.value_at(temperature, &solution, [0.6, 0.2, 0.0])?;
    let supplied = assembler.reaction(&solution, temperature, "bottom")?[0];
    let lost = Form::new(&space).on_facet_set("right", loss).on_facet_set("top", loss).integrate(&solution)?;
    println!("{at_sensor:.2} °C at the sensor; {supplied:.1} W/m enter and {lost:.1} W/m leave");
    assert!((at_sensor - 18.3).abs() < 0.05);
    assert!((supplied / lost - 1.0).abs() < 1e-5);
    // ANCHOR_END: check
    Ok(())
}
