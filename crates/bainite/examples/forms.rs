//! A cooled wall: forms, parameters, results, and ways to find a mistake.

use bainite::ErrorKind;
use bainite::form::Probe;
use bainite::kernels::Convection;
use bainite::prelude::*;

fn main() -> Result<()> {
    // ANCHOR: device
    let device = best_device(Precision::F64)?;
    println!("computing on {device}");
    // ANCHOR_END: device

    // ANCHOR: sets
    let mesh = Grid::new(Shape::Triangle, 10)
        .build()?
        .with_cells_where("brick", |[x, _, _]| x < 0.8)?
        .with_cells_where("plaster", |[x, _, _]| x > 0.8)?
        .with_boundary_where("skin", |[x, _, _]| x > 0.999)?;
    // ANCHOR_END: sets
    let (space, temperature) = Space::scalar(&mesh, "temperature", Lagrange(1), &device)?;
    let constraints = Constraints::new(&space).fix(temperature, "left", 100.0)?;

    // ANCHOR: form
    let conductivity = CellData::by_set(&space, &[("brick", 0.8), ("plaster", 0.2)])?;
    let conduction = |p: &Point| p.get(&conductivity) * p.unknown(temperature).grad().dot(p.test(temperature).grad());

    let transfer = Parameter::new(25.0);
    let air = Convection::new(temperature, transfer.clone(), 20.0);
    let wall = Form::new(&space).on_cells(conduction).on_facet_set("skin", air);

    let mut assembler = Assembler::new(&wall, &constraints)?;
    let (mut matrix, mut load) = assembler.system()?;
    // ANCHOR_END: form

    // ANCHOR: sweep
    let (mut solver, mut solution) = (Cholesky::new(), space.zeros()?);
    for value in [5.0, 10.0, 25.0] {
        transfer.set(value);
        assembler.system_into(&mut matrix, &mut load)?;
        solver.solve_into(&matrix, &load, &mut solution)?;

        let flow = assembler.reaction(&solution, temperature, "left")?[0];
        assert!((flow - 80.0 / (1.0 + 1.0 + 1.0 / value)).abs() < 1e-9);
    }
    // ANCHOR_END: sweep

    // ANCHOR: values
    let joint = space.value_at(temperature, &solution, [0.8, 0.5, 0.0])?;
    let in_brick = Form::new(&space).on_cell_set("brick", |p: &Point| p.unknown(temperature).value());
    let mean = in_brick.integrate(&solution)? / 0.8;
    // ANCHOR_END: values
    assert!((joint - (100.0 - 80.0 / 2.04)).abs() < 1e-9 && (mean - 0.5 * (100.0 + joint)).abs() < 1e-9);

    // ANCHOR: file
    let flux = |p: &Point| (-p.get(&conductivity) * p.unknown(temperature).grad()).to_array();
    let fluxes = Results::new(&wall, &solution).cell_averages(flux)?;
    Vtu::new(&space).add(temperature, &solution).add_cell_components("flux", 3, &fluxes).write("forms.vtu")?;
    // ANCHOR_END: file
    assert!(fluxes.chunks(3).all(|flux| (flux[0] - 80.0 / 2.04).abs() < 1e-9));

    // ANCHOR: probe
    // A temperature of 50 with the gradient (10, 0), in the first cell, which is brick.
    let probe = Probe::new(&wall).with_unknown(temperature, &[50.0, 10.0, 0.0]).with_data_of(0, 0);
    assert_eq!(probe.evaluate(conduction)?.flux(temperature)?, [0.0, 8.0, 0.0]);
    // ANCHOR_END: probe

    // ANCHOR: check
    let faulty = |p: &Point| (p.unknown(temperature).value() - 50.0).sqrt() * p.test(temperature).value();
    let error = Assembler::unconstrained(&Form::new(&space).on_cells(faulty))?.check(&solution).unwrap_err();
    println!("{error}");
    assert_eq!(error.kind(), ErrorKind::Kernel);
    // ANCHOR_END: check

    // ANCHOR: report
    println!("{}", device.report());
    // ANCHOR_END: report
    Ok(())
}
