//! Functions, `solve`, and expressions at points.

use bainite::kernels::{Diffusion, Force, LinearElasticity, Pressure, Source};
use bainite::prelude::*;
use bainite_mesh::{distribute, partition_along_curve};
use bainite_ranks::on_thread_ranks;
use bainite_testing::{devices, devices_in, fresh_devices};

use crate::components::space_of;
use crate::problems::assert_refused;
use crate::support::{assert_close, irregular};

#[test]
fn the_default_solver_serves_unsymmetric_and_nonlinear_forms() -> Result<()> {
    let mesh = Grid::with_divisions(Shape::Quadrilateral, [16, 2]).build()?;
    for device in [devices(), devices_in(Precision::F32)].concat() {
        let (space, u) = Space::scalar(&mesh, "u", Lagrange(2), &device)?;
        let ends = Constraints::new(&space).fix(u, "left", 0.0)?.fix(u, "right", 1.0)?;
        let middle = |form: Form| solve(&form, &ends)?.function(u)?.value_at([0.5, 0.3, 0.0]);
        let flux = |p: &Point| p.unknown(u).grad().dot(p.test(u).grad());
        let drift = |p: &Point| flux(p) + 2.0 * p.unknown(u).grad()[0] * p.test(u).value();
        let found = [
            middle(Form::new(&space).on_cells(drift))?,
            middle(Form::new(&space).on_cells(|p: &Point| (1.0 + p.unknown(u).value()) * flux(p)))?,
        ];
        assert_close(&found, &[1f64.exp_m1() / 2f64.exp_m1(), 2.5f64.sqrt() - 1.0], 1e-4, &device);
    }
    Ok(())
}

#[test]
fn the_default_solver_serves_a_saddle_point_and_refuses_a_loose_body() -> Result<()> {
    for device in devices() {
        let mut space = Space::builder(&Grid::new(Shape::Triangle, 6).build()?);
        let (velocity, pressure) = (space.vector("velocity", Lagrange(2)), space.scalar("pressure", Lagrange(1)));
        let space = space.build(&device)?;
        let stokes = Form::new(&space).on_cells(|p: &Point| {
            let (u, v) = (p.unknown(velocity), p.test(velocity));
            u.grad().ddot(v.grad()) - p.unknown(pressure).value() * v.div() - p.test(pressure).value() * u.div()
        });
        let inflow = Constraints::new(&space).fix(velocity, "left", |x: [f64; 3]| [x[1] * (1.0 - x[1]), 0.0])?;
        let flow = solve(&stokes, &inflow.fix(velocity, "top", 0.0)?.fix(velocity, "bottom", 0.0)?)?;
        assert_close(&[flow.function(pressure)?.value_at([0.25, 0.4, 0.0])?], &[1.5], 1e-5, &device);

        let (space, u) = Space::vector(&space.mesh(), "u", Lagrange(1), &device)?;
        let loose = Form::new(&space).on_cells((LinearElasticity::new(u, 1.0, 0.3), Force::new(u, [1.0, 0.0])));
        assert_eq!(solve(&loose, &Constraints::new(&space)).unwrap_err().kind(), bainite::ErrorKind::Solver);
    }
    Ok(())
}

#[test]
fn a_pipe_has_the_stresses_of_lame_at_a_point() -> Result<()> {
    let mesh = Grid::with_divisions(Shape::Quadrilateral, [200, 1]).spanning([1.0, 0.0], [2.0, 0.2]).build()?;
    for device in devices() {
        let (space, u) = Space::vector(&mesh, "u", Lagrange(2), &device)?;
        let steel = LinearElasticity::new(u, 200.0, 0.3);
        let pipe = Form::new(&space).axisymmetric().on_cells(steel.clone()).on_facet_set("left", Pressure::new(u, 3.0));
        let ends = Constraints::new(&space).fix_component(u, 1, "bottom", 0.0)?.fix_component(u, 1, "top", 0.0)?;
        let solution = solve(&pipe, &ends)?;
        let (stress, lame) = (solution.value_at([1.3, 0.07, 0.0], |p| steel.stress(p))?, 4.0 / (1.3 * 1.3));
        assert_close(&[0, 1, 2].map(|k| stress[k][k]), &[1.0 - lame, 0.6, 1.0 + lame], 1e-4, &device);
        assert_close(&solution.reaction(u, "top")?, &[0.0, 0.6 * 3.0 * std::f64::consts::PI], 1e-5, &device);
    }
    Ok(())
}

#[test]
fn an_expression_at_a_point_reads_data_time_curls_and_the_named_side() -> Result<()> {
    let mesh = Grid::new(Shape::Triangle, 4).build()?.shuffled(2);
    let mesh = mesh.with_cells_where("west", |x| x[0] < 0.5)?.with_cells_where("east", |x| x[0] > 0.5)?;
    for device in devices() {
        let (edges, e) = Space::vector(&mesh, "e", Nedelec(1), &device)?;
        let (faces, q) = Space::vector(&mesh, "q", RaviartThomas(1), &device)?;
        let swirl = Function::interpolate(&edges, e, |x: [f64; 3]| [-x[1], x[0]])?;
        let outflow = Function::interpolate(&faces, q, |x: [f64; 3]| [3.0 * x[0], 3.0 * x[1]])?;
        let (data, factor) = (CellData::by_set(&edges, &[("west", 1.0), ("east", 5.0)])?, Parameter::new(2.0));
        let (results, joint) = (Results::new(&Form::new(&edges), swirl.vector()).with_time(7.0), [0.5, 0.3, 0.0]);
        let all = |p: &Point| Vec3::new(p.unknown(e).curl()[2], p.known(&outflow).div(), p.time() * p.position()[1]);
        assert_refused(results.projection("curl", Lagrange(1), |p| p.unknown(e).curl()), "as a scalar");
        assert_close(&results.value_at(joint, all)?, &[2.0, 6.0, 2.1], 1e-9, &device);
        let on = |set| results.clone().on_cell_set(set).value_at(joint, |p| p.get(&data) * p.get(&factor));
        assert_eq!([on("west")?, on("east")?], [2.0, 10.0]);

        let history = PointData::new(&edges, 1, Rule::Degree(2))?;
        assert_refused(results.value_at(joint, |p| p.get(&history)), "probe a projection");
        assert_refused(results.value_at(joint, |p| p.test(e).value()), "test function");
        assert_refused(results.value_at([2.0, 0.0, 0.0], all), "outside");
        assert_refused(Function::new(&edges, q, swirl.vector()), "another space");
        assert_refused(swirl.set(outflow.vector()), "\"q\"");
    }
    Ok(())
}

#[test]
fn a_form_follows_a_function_through_its_clones() -> Result<()> {
    for device in devices() {
        let (space, u) = Space::scalar(&irregular(Shape::Triangle, 3, 1), "u", Lagrange(1), &device)?;
        let level = Function::interpolate(&space, u, 2.0)?;
        let mut total = Integral::new(&Form::new(&space).on_cells(|p: &Point| p.get(&level) + p.unknown(u).value()))?;
        let before = total.evaluate(level.vector())?;
        level.clone().set(Function::interpolate(&space, u, |x: [f64; 3]| x[0])?.vector())?;
        level.set(level.vector())?;
        assert_close(&[before, total.evaluate(level.vector())?], &[4.0, 1.0], 1e-13, &device);
        let slope = Results::new(&Form::new(&space), level.vector())
            .projection("slope", Discontinuous(0), |p| p.unknown(u).grad())?;
        assert_close(&slope.value_at([0.2, 0.9, 0.0])?, &[1.0, 0.0, 0.0], 1e-12, &device);
    }
    Ok(())
}

#[test]
fn functions_and_components_work_on_a_distributed_mesh() -> Result<()> {
    let (whole, point) = (Grid::new(Shape::Triangle, 6).build()?, [0.7, 0.4, 0.0]);
    for index in 0..devices().len() {
        let outcomes = on_thread_ranks(3, |ranks| {
            let mesh = distribute(&ranks, || Ok((whole.clone(), partition_along_curve(&whole, 3))))?;
            let device = fresh_devices().swap_remove(index);
            let (space, u) = Space::scalar(&mesh.mapped(|[x, y, z]| [x, 2.0 * y, z])?, "u", Lagrange(2), &device)?;
            let bar = Form::new(&space)
                .on_cells((Diffusion::new(u, 1.0), Source::new(u, Function::interpolate(&space, u, 2.0)?)));
            let solution = solve(&bar, &Constraints::new(&space).fix(u, "left", 0.0)?.fix(u, "right", 0.0)?)?;
            let mut found =
                vec![solution.function(u)?.value_at(point)?, solution.value_at(point, |p| p.unknown(u).grad()[0])?];

            let (space, c) = space_of(&device, &mesh, Lagrange(1), 5)?;
            let laplace = Form::new(&space).on_cells(|p: &Point| {
                p.unknown_components(c).iter().zip(p.test_components(c)).map(|(c, v)| c.grad().dot(v.grad())).sum()
            });
            let slopes = |x: [f64; 3]| [1.0, 2.0, 3.0, 4.0, 5.0].map(|k| k * x[1]);
            let sides = Constraints::new(&space).fix(c, "bottom", slopes)?.fix(c, "top", slopes)?;
            found.extend(
                solve(&laplace, &sides.periodic(c, "left", "right", [1.0, 0.0])?)?.function(c)?.value_at(point)?,
            );
            Ok(found)
        })?;
        for found in outcomes {
            assert_close(&found, &[0.21, -0.4, 0.4, 0.8, 1.2, 1.6, 2.0], 1e-6, index);
        }
    }
    Ok(())
}
