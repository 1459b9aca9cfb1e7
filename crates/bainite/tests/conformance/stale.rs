//! After an input has changed, each result follows it or is an error.

use bainite::cell::{CellValues, ElementSystem};
use bainite::kernels::{
    Convection, CurlCurl, Diffusion, J2Plasticity, LinearElasticity, Mass, NeoHookean, Source, Stokes,
};
use bainite::prelude::*;
use bainite::solve::{Minres, Newton, Operator};
use bainite_testing::{devices, fresh_devices};

use crate::problems::{assert_refused, scalar_space, value_of, vector_space};
use crate::support::assert_close;

const MIDDLE: [f64; 3] = [0.5, 0.5, 0.0];

fn square() -> Result<Mesh> {
    Grid::new(Shape::Quadrilateral, 4).build()?.with_cells_where("west", |x| x[0] < 0.5)
}

#[test]
fn a_parameter_that_is_compiled_in_must_not_change() -> Result<()> {
    let ((space, u), k) = (scalar_space(&devices()[0], &square()?, Lagrange(1))?, Parameter::new(2.0));
    let own = k.clone();
    let routine = |cell: &CellValues, system: &mut ElementSystem| system.add_load(0, k.get() * cell.weight(0));
    let forms = [
        Form::new(&space).on_cells(|p: &Point| k.get() * p.unknown(u).value() * p.test(u).value()),
        Form::new(&space).with_thickness(move |_: &Point| own.get().into()).on_cells(Mass::new(u, 1.0)),
        Form::new(&space).with_routine(Domain::cells(), routine),
    ];
    let mut area = Integral::new(&Form::new(&space).on_cells(|_: &Point| k.get().into()))?;
    assert_close(&[area.evaluate(&space.zeros()?)?], &[2.0], 1e-14, "the integral before the change");
    for form in forms {
        k.set(2.0);
        let mut assembler = Assembler::unconstrained(&form)?;
        assembler.system()?;
        k.set(3.0);
        assert_refused(assembler.system(), "its value 2, and it is now 3; read it with `p.get(&parameter)`");
    }
    assert_refused(area.evaluate(&space.zeros()?), "p.get(&parameter)");
    // These closures are traced at each call.
    assert_eq!(bainite::compute::sum(space.device(), 2, |_| k.get().into())?, 6.0);
    assert_close(&[value_of(&Form::new(&space).on_cells(|_: &Point| k.get().into()))?], &[3.0], 1e-14, "a new form");
    Ok(())
}

#[test]
fn a_prescribed_value_follows_its_parameter() -> Result<()> {
    for device in fresh_devices() {
        let ((space, u), level) = (scalar_space(&device, &square()?, Lagrange(1))?, Parameter::new(1.0));
        let own = level.clone();
        let fixed = Constraints::new(&space).fix_boundary(u, move |_: [f64; 3]| own.get())?;
        let mut assembler = Assembler::new(&Form::new(&space).on_cells(Diffusion::new(u, 1.0)), &fixed)?;
        let (mut a, mut b) = assembler.system()?;
        let middle = |a: &Matrix, b: &Vector| space.value_at(u, &Cholesky::new().solve(a, b)?.vector, MIDDLE);
        level.set(2.0);
        assembler.system_into(&mut a, &mut b)?;
        let mut found = vec![middle(&a, &b)?];
        level.set(3.0);
        assembler.right_hand_side(&mut b)?;
        found.push(middle(&a, &b)?);
        level.set(4.0);
        let mut x = space.zeros()?;
        Newton::new().linear_solver(Cholesky::new()).solve(&mut assembler, &mut x)?;
        found.push(space.value_at(u, &x, MIDDLE)?);
        assert_close(&found, &[2.0, 3.0, 4.0], 1e-12, &device);
        let before = device.counters();
        assembler.system_into(&mut a, &mut b)?;
        assert_eq!(device.counters().uploads, before.uploads, "values that have not changed are uploaded on {device}");
    }
    Ok(())
}

#[test]
fn a_right_hand_side_follows_the_loads_and_refuses_a_changed_matrix() -> Result<()> {
    let mesh = square()?;
    let (space, u) = scalar_space(&devices()[0], &mesh, Lagrange(1))?;
    let mut ones = space.zeros()?;
    ones.fill(1.0)?;
    // The first of each pair is in the matrix, and the second in the load.
    let (parameters, by_cell) = ([1.0; 2].map(Parameter::new), CellData::new(&space, 2, &[1.0; 32])?);
    let by_point = PointData::new(&space, 2, Rule::Degree(2))?;
    by_point.set(&[1.0; 128])?;
    let known = [KnownField::new(&space, u, &ones)?, KnownField::new(&space, u, &ones)?];
    let form = Form::new(&space).on_cells(|p: &Point| {
        let [k, f] = [0, 1].map(|c| {
            p.get(&parameters[c]) * p.cell_data(&by_cell, c) * p.point_data(&by_point, c) * p.known(&known[c]).value()
        });
        p.store(&by_point, 1, 2.0 * p.point_data(&by_point, 1));
        k * (1.0 + p.time()) * p.unknown(u).grad().dot(p.test(u).grad()) - f * p.test(u).value()
    });
    let mut assembler = Assembler::new(&form, &Constraints::new(&space).fix(u, "left", 1.0)?)?;
    let (mut a, mut b) = assembler.system()?;
    parameters[1].set(2.0);
    by_cell.set(&[1.0, 3.0].repeat(16))?;
    assembler.commit(&ones)?;
    ones.fill(5.0)?;
    known[1].set(&ones)?;
    assembler.right_hand_side(&mut b)?;
    // u = 1 + f (x − x² / 2), with f = 2 · 3 · 2 · 5.
    let middle = space.value_at(u, &Cholesky::new().solve(&a, &b)?.vector, MIDDLE)?;
    assert_close(&[middle], &[1.0 + 60.0 * 0.375], 1e-12, "new loads");

    let wider: Vec<_> = mesh.nodes().iter().map(|x| [2.0 * x[0], x[1], 0.0]).collect();
    for change in ["a parameter", "cell data", "point data", "a known field", "the time", "the nodes"] {
        match change {
            "a parameter" => parameters[0].set(2.0),
            "cell data" => by_cell.set(&[2.0, 3.0].repeat(16))?,
            "point data" => by_point.set(&[2.0; 128])?,
            "a known field" => known[0].set(&ones)?,
            "the time" => assembler.set_time(1.0)?,
            _ => space.move_nodes(&wider)?,
        }
        assert_refused(assembler.right_hand_side(&mut b), change);
        assembler.system_into(&mut a, &mut b)?;
        assembler.right_hand_side(&mut b)?;
    }
    Ok(())
}

#[test]
fn the_stiffness_of_an_element_routine_counts_as_the_matrix() -> Result<()> {
    let (space, _) = scalar_space(&devices()[0], &square()?, Lagrange(1))?;
    let [k, f] = [1.0; 2].map(Parameter::new);
    let spring = |cell: &CellValues, system: &mut ElementSystem| {
        system.add_load(0, cell.point(0).get(&f));
        system.add_stiffness(0, 0, cell.point(1).get(&k));
    };
    let mut assembler = Assembler::unconstrained(&Form::new(&space).with_routine(Domain::cells(), spring))?;
    let (_, mut b) = assembler.system()?;
    f.set(2.0);
    assembler.right_hand_side(&mut b)?;
    assert_eq!(b.sum()?, 32.0);
    k.set(2.0);
    assert_refused(assembler.right_hand_side(&mut b), "a parameter in the matrix");
    Ok(())
}

#[test]
fn an_operator_follows_its_inputs_and_refuses_an_old_right_hand_side() -> Result<()> {
    for device in devices() {
        let ((space, u), k) = (scalar_space(&device, &square()?, Lagrange(1))?, Parameter::new(1.0));
        let form = Form::new(&space).on_cells(Diffusion::new(u, k.clone()));
        let mut assembler = Assembler::new(&form, &Constraints::new(&space).fix(u, "left", 1.0)?)?;
        let (mut operator, mut b) = assembler.operator_system()?;
        k.set(2.0);
        let mut solver = Cg::new().preconditioner(Jacobi::new()).tolerance(1e-12);
        assert_refused(solver.solve(&operator, &b), "the operator has changed");
        let ((matrix, assembled), mut diagonal) = (assembler.system()?, space.zeros()?);
        operator.diagonal_into(&mut diagonal)?;
        assert_close(&diagonal.to_host()?, &matrix.diagonal()?.to_host()?, 1e-13, &device);
        operator.right_hand_side(&mut b)?;
        for b in [&b, &assembled] {
            assert_close(&solver.solve(&operator, b)?.to_host()?, &[1.0; 25], 1e-9, &device);
        }
    }
    Ok(())
}

#[test]
fn an_operator_refuses_a_pressure_that_is_scaled_for_a_matrix() -> Result<()> {
    for device in devices() {
        let mut builder = Space::builder(&Grid::new(Shape::Triangle, 2).build()?);
        let (u, p) = (builder.vector("u", Lagrange(1)), builder.scalar("p", Lagrange(1)));
        let space = builder.build(&device)?;
        let fixed = Constraints::new(&space).fix(p, "left", 5.0)?;
        let mut assembler = Assembler::new(&Form::new(&space).on_cells(Stokes::new(u, p, 1.0)), &fixed)?;
        let ((operator, _), (_, b)) = (assembler.operator_system()?, assembler.system()?);
        assert_refused(Minres::new().solve(&operator, &b), "for a matrix");
    }
    Ok(())
}

#[test]
fn an_impossible_material_is_refused_in_a_parameter_and_in_cell_data() -> Result<()> {
    let mut builder = Space::builder(&square()?);
    let (u, t) = (builder.vector("u", Lagrange(1)), builder.scalar("t", Lagrange(1)));
    let space = builder.build(&devices()[0])?;
    let (parameter, data) = (Parameter::new(0.3), CellData::new(&space, 1, &[0.3; 16])?);
    let metal = |input| J2Plasticity::new(&space, u, Rule::Degree(1), 1.0, 0.3, input);
    let inputs =
        [bainite::kernels::Coefficient::new(parameter.clone()), bainite::kernels::Coefficient::new(data.clone())];
    for (x, place) in inputs.into_iter().zip([";", " in cell 5;"]) {
        let form = || Form::new(&space);
        for (form, name, value) in [
            (form().on_cells(LinearElasticity::new(u, 1.0, x.clone())), "Poisson's ratio", 210e3),
            (form().on_cells(NeoHookean::new(u, 1.0, x.clone())), "Poisson's ratio", 0.5),
            (form().on_cells(LinearElasticity::new(u, x.clone(), 0.3)), "Young's modulus", -1.0),
            (form().on_cells(metal(x.clone())?), "the yield stress", -1.0),
            (form().on_cells(Diffusion::new(t, x.clone())), "the conductivity", -1.0),
            (form().on_cells(Convection::new(t, x.clone(), 0.0)), "the transfer coefficient", -1.0),
            (form().on_cells(Stokes::new(u, t, x.clone())), "the viscosity", -1.0),
            (form().on_cells(CurlCurl::new(u, x.clone())), "the reluctivity", f64::INFINITY),
            (form().with_thickness(x.clone()).on_cells(Source::new(t, 1.0)), "the thickness", -1.0),
        ] {
            let set = |value: f64| {
                parameter.set(value);
                data.set(&[&[0.3; 5][..], &[value], &[0.3; 10]].concat())
            };
            let (mut assembler, state, mut residual) =
                (Assembler::unconstrained(&form)?, space.zeros()?, space.zeros()?);
            set(0.3)?;
            assembler.residual(&state, &mut residual)?;
            set(value)?;
            let place = place.replace('5', &space.mesh().cell_label(5));
            assert_refused(assembler.residual(&state, &mut residual), &format!("{name} is {value}{place}"));
        }
    }
    Ok(())
}

#[test]
fn a_material_is_checked_through_a_formula_and_only_where_it_is_used() -> Result<()> {
    let (space, u) = vector_space(&devices()[0], &square()?, Lagrange(1))?;
    let (west, scale) = (space.mesh().cell_set("west")?.to_vec(), Parameter::new(1.0));
    let ratios: Vec<f64> = (0..16).map(|cell| if west.contains(&cell) { 0.25 } else { 9.0 }).collect();
    let (data, own) = (CellData::new(&space, 1, &ratios)?, scale.clone());
    let solid = LinearElasticity::new(u, 1.0, move |p: &Point| p.get(&own) * p.get(&data));
    let mut assembler = Assembler::unconstrained(&Form::new(&space).on_cell_set("west", solid))?;
    assembler.system()?;
    scale.set(3.0);
    assert_refused(assembler.system(), "Poisson's ratio is 0.75 in cell");
    Ok(())
}

#[test]
fn an_impossible_material_is_refused_at_one_point() -> Result<()> {
    let (space, u) = vector_space(&devices()[0], &square()?, Lagrange(1))?;
    let (ratios, mut values) = (PointData::new(&space, 1, Rule::Degree(2))?, [0.3; 64]);
    let mut assembler =
        Assembler::unconstrained(&Form::new(&space).on_cells(LinearElasticity::new(u, 1.0, ratios.clone())))?;
    ratios.set(&values)?;
    assembler.system()?;
    values[4 * 7 + 3] = 0.6;
    ratios.set(&values)?;
    assert_refused(assembler.system(), &format!("Poisson's ratio is 0.6 in cell {};", space.mesh().cell_label(7)));
    Ok(())
}
