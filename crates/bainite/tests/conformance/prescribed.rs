//! Prescribed values that are traced, parameters in a vector, and one clock for several assemblers.

use bainite::form::Parameters;
use bainite::kernels::{Diffusion, Mass, Source};
use bainite::prelude::*;
use bainite::solve::Newmark;
use bainite_testing::{all_devices, devices, fresh_devices};

use crate::problems::{assert_refused, scalar_space, vector_space};
use crate::support::{assert_close, irregular};

/// The values that constraints give a vector of zeros at a time.
fn imposed(constraints: &Constraints, time: f64) -> Result<Vec<f64>> {
    let mut assembler = Assembler::new(&Form::new(constraints.space()), constraints)?;
    let mut u = constraints.space().zeros()?;
    assembler.set_time(time)?;
    assembler.impose(&mut u)?;
    u.to_host()
}

#[test]
fn a_traced_value_gives_what_the_host_computes() -> Result<()> {
    for device in all_devices() {
        let (mesh, tolerance) = (irregular(Shape::Triangle, 3, 1), 100.0 * device.precision().epsilon());
        for family in [Lagrange(2), Nedelec(1), RaviartThomas(1)] {
            let (space, u) = vector_space(&device, &mesh, family)?;
            let on_host = |x: [f64; 3], t: f64| [x[0] * x[1] + t, (t * x[0]).sin()];
            let traced = |p: &Point| {
                let (x, t) = (p.position(), p.time());
                Vec3::new(x[0] * x[1] + t, (t * x[0]).sin(), Expr::ZERO)
            };
            let expected = imposed(&Constraints::new(&space).fix_boundary(u, on_host)?, 0.7)?;
            let found = imposed(&Constraints::new(&space).fix_boundary(u, traced)?, 0.7)?;
            assert!(expected.iter().any(|value| value.abs() > 0.1));
            assert_close(&found, &expected, tolerance, format_args!("{family:?} on {device}"));
        }
    }
    Ok(())
}

#[test]
fn traced_values_mix_with_the_hosts_and_pass_through_ties() -> Result<()> {
    let mut builder = Space::builder(&Grid::new(Shape::Quadrilateral, 2).build()?);
    let (c, level) = (builder.components("c", Lagrange(1), 4), Parameter::new(2.0));
    let space = builder.build(&devices()[0])?;
    let at = |x: f64, y: f64, component| space.dof_at_point(c, [x, y, 0.0], component);
    let constraints = Constraints::new(&space)
        .fix(c, "left", |p: &Point| [1.0, 2.0, 3.0, 4.0].map(|k| k * p.time()))?
        .fix_component(c, 3, "bottom", |_| 7.0)?
        .fix_component(c, 0, "top", &level)?
        .tie(at(0.5, 0.5, 1)?, &[(at(0.0, 0.5, 3)?, 0.5), (at(1.0, 0.0, 3)?, 1.0), (at(1.0, 1.0, 0)?, 1.0)], 100.0)?;
    level.set(5.0);
    let u = imposed(&constraints, 10.0)?;
    let places = [(0.0, 0.0, 2), (0.0, 0.0, 3), (0.0, 1.0, 0), (0.0, 1.0, 3), (0.5, 0.5, 1)];
    let found = places.into_iter().map(|(x, y, c)| Ok(u[at(x, y, c)?])).collect::<Result<Vec<_>>>()?;
    assert_eq!(found, [30.0, 7.0, 5.0, 40.0, 20.0 + 7.0 + 5.0 + 100.0]);
    Ok(())
}

#[test]
fn a_function_prescribes_its_present_values_without_an_upload() -> Result<()> {
    for device in fresh_devices() {
        let mesh = irregular(Shape::Triangle, 3, 2);
        let (space, u) = scalar_space(&device, &mesh, Lagrange(2))?;
        let mut other = Space::builder(&mesh);
        let (_, g) = (other.vector("before", Lagrange(1)), other.scalar("g", Lagrange(2)));
        let mut g = Function::interpolate(&other.build(&device)?, g, |x: [f64; 3]| x[0] * x[0] - x[1] * x[1])?;
        let fixed = Constraints::new(&space).fix_boundary(u, &g)?;
        let fixed = fixed.fix(u, "top", |p: &Point| p.time() * p.known(&g).value())?;
        let mut assembler = Assembler::new(&Form::new(&space).on_cells(Diffusion::new(u, 1.0)), &fixed)?;
        assembler.set_time(1.0)?;
        let (mut a, mut b) = assembler.system()?;

        let before = device.counters();
        g.modify(|values| values.scale(3.0))?;
        assembler.system_into(&mut a, &mut b)?;
        let after = device.counters();
        assert_eq!((after.allocations, after.uploads), (before.allocations, before.uploads), "on {device}");
        // The boundary values are those of a harmonic function.
        let found = space.value_at(u, &Cholesky::new().solve(&a, &b)?.vector, [0.7, 0.4, 0.0])?;
        assert_close(&[found], &[3.0 * (0.49 - 0.16)], 1e-12, &device);
    }
    Ok(())
}

#[test]
fn a_function_prescribes_edge_unknowns_and_single_components() -> Result<()> {
    let (mesh, device) = (irregular(Shape::Tetrahedron, 2, 3), &devices()[0]);
    let (space, e) = vector_space(device, &mesh, Nedelec(1))?;
    let swirl = |x: [f64; 3]| [x[1], -x[0], x[0] * x[2]];
    let found = imposed(&Constraints::new(&space).fix_boundary(e, &Function::interpolate(&space, e, swirl)?)?, 0.0)?;
    assert_close(&found, &imposed(&Constraints::new(&space).fix_boundary(e, swirl)?, 0.0)?, 1e-14, "edges");

    let ((space, u), (scalars, s)) =
        (vector_space(device, &mesh, Lagrange(2))?, scalar_space(device, &mesh, Lagrange(2))?);
    let (free, height) = (Constraints::new(&space), |x: [f64; 3]| x[1] * x[2]);
    let found = imposed(&free.clone().fix_component(u, 2, "left", &Function::interpolate(&scalars, s, height)?)?, 0.0)?;
    assert_close(&found, &imposed(&free.fix_component(u, 2, "left", height)?, 0.0)?, 1e-14, "a component");
    Ok(())
}

#[test]
fn what_a_value_cannot_read_or_give_is_named() -> Result<()> {
    let (mesh, device) = (Grid::new(Shape::Quadrilateral, 2).build()?, &devices()[0]);
    let ((space, u), (finer, w)) =
        (scalar_space(device, &mesh, Lagrange(1))?, scalar_space(device, &mesh, Lagrange(2))?);
    let (free, fine) = (|| Constraints::new(&space), Function::interpolate(&finer, w, 1.0)?);
    let (own, level) = (Function::interpolate(&space, u, 1.0)?, Parameter::new(1.0));
    assert_refused(free().fix(u, "left", &fine), "other elements");
    assert_refused(free().fix(u, "left", |p: &Point| p.known(&fine).value()), "other elements");
    assert_refused(free().fix(u, "left", |p: &Point| p.known(&own).grad()[0]), "reads only");
    let (moved, plane) = (
        scalar_space(device, &mesh.mapped(|x| x.map(|x| 2.0 * x))?, Lagrange(1))?,
        vector_space(device, &mesh, Lagrange(1))?,
    );
    assert_refused(free().fix(u, "left", &Function::interpolate(&moved.0, moved.1, 1.0)?), "another mesh");
    let lifted = |p: &Point| Vec3::new(Expr::ZERO, Expr::ZERO, p.time());
    assert_refused(Constraints::new(&plane.0).fix(plane.1, "left", lifted), "3 components");
    assert_refused(free().fix(u, "left", |p: &Point| p.normal()[0]), "reads only");
    assert_refused(free().fix(u, "left", |p: &Point| p.unknown(u).value()), "reads only");
    assert_refused(free().fix(u.as_components(), "left", |p: &Point| [p.time(); 2]), "2 components");
    assert_refused(imposed(&free().fix(u, "left", |p: &Point| (1.0 - p.time()).recip())?, 1.0), "is inf at time 1");
    let periodic = free().periodic(u, "left", "right", [1.0, 0.0])?.fix(u, "left", 0.0)?;
    assert_refused(imposed(&periodic.fix(u, "right", |p: &Point| p.time())?, 0.5), "at time 0.5");
    let compiled_in = free().fix(u, "left", |p: &Point| level.get() * p.time())?;
    level.set(2.0);
    assert_refused(imposed(&compiled_in, 1.0), "p.get(&parameter)");
    Ok(())
}

#[test]
fn a_traced_support_has_its_exact_rates_and_uploads_no_more_than_a_fixed_one() -> Result<()> {
    for device in fresh_devices() {
        let (space, u) = scalar_space(&device, &Grid::new(Shape::Line, 4).build()?, Lagrange(1))?;
        let shaken = Constraints::new(&space).fix(u, "left", |p: &Point| (3.0 * p.time()).sin())?;
        let [mass, stiffness] =
            [Form::new(&space).on_cells(Mass::new(u, 1.0)), Form::new(&space).on_cells(Diffusion::new(u, 1.0))];
        let two_steps = |constraints: &Constraints| -> Result<_> {
            let (mut newmark, mut x) = (Newmark::new(&mass, &stiffness, constraints)?, space.zeros()?);
            newmark.step(&mut x, 0.25)?;
            let before = device.counters().uploads;
            newmark.step(&mut x, 0.25)?;
            Ok((newmark, x, device.counters().uploads - before))
        };
        let (newmark, x, uploads) = two_steps(&shaken)?;
        assert_eq!(uploads, two_steps(&Constraints::new(&space).fix(u, "left", 1.0)?)?.2, "on {device}");
        let motion = [&x, newmark.velocity(), newmark.acceleration()].map(|x| space.value_at(u, x, [0.0; 3]));
        let (sin, cos) = 1.5_f64.sin_cos();
        assert_close(&motion.into_iter().collect::<Result<Vec<_>>>()?, &[sin, 3.0 * cos, -9.0 * sin], 1e-13, &device);
    }
    Ok(())
}

#[test]
fn parameters_and_the_time_live_in_one_vector() -> Result<()> {
    for device in devices() {
        let (space, u) = scalar_space(&device, &Grid::new(Shape::Line, 2).build()?, Lagrange(2))?;
        let mut design = Parameters::from_vector(Vector::from_host(&device, &[1.0, 1.0, 1.0])?)?;
        let [k, level, clock] = [0, 1, 2].map(|index| design.as_slice()[index].clone());
        let form = Form::new(&space).on_cells((Diffusion::new(u, k.clone()), Source::new(u, |p: &Point| p.time())));
        let fixed = Constraints::new(&space).fix(u, "left", &level)?;
        let mut assembler = Assembler::with_clock(&form, &fixed, &clock)?;
        // −k u″ = t with a free right end gives u(1) = level + t / 2k.
        let mut end = || {
            let (a, b) = assembler.system()?;
            let x = Cholesky::new().solve(&a, &b)?;
            Ok(vec![space.value_at(u, &x, [1.0, 0.0, 0.0])?, x.time().unwrap()])
        };
        assert_close(&end()?, &[1.5, 1.0], 1e-13, &device);
        let step = Vector::from_host(&device, &[1.0, 2.0, 7.0])?;
        design.modify(|values| values.add_scaled(1.0, &step))?;
        assert_close(&end()?, &[3.0 + 8.0 / 4.0, 8.0], 1e-13, &device);
        k.set(4.0);
        assert_close(&end()?, &[4.0, 8.0], 1e-13, &device);
        assert_eq!(design.values().to_host()?, [4.0, 3.0, 8.0]);
        design.modify(|values| values.scale(-1.0))?;
        assert_refused::<Vec<f64>>(end(), "is -4");
    }
    Ok(())
}

#[test]
fn results_see_the_time_that_a_vector_is_given() -> Result<()> {
    let (space, _) = scalar_space(&devices()[0], &Grid::new(Shape::Line, 2).build()?, Lagrange(1))?;
    let (mut u, time) = (space.zeros()?, Form::new(&space).on_cells(|p: &Point| p.time()));
    assert_eq!(u.time(), None);
    u.set_time(2.5);
    assert_close(&[time.integrate(&u)?], &[2.5], 1e-15, "an integral");
    u.set_time(f64::NAN);
    assert_refused(time.integrate(&u), "NaN");
    Ok(())
}

#[test]
fn values_follow_a_function_that_is_solved_for_in_place_or_probed_on_the_host() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &Grid::new(Shape::Line, 2).build()?, Lagrange(1))?;
    let mut g = Function::interpolate(&space, u, 1.0)?;
    let probed = g.clone();
    let fixed = Constraints::new(&space).fix(u, "left", &g)?;
    let fixed = fixed.fix(u, "right", move |_: [f64; 3]| probed.value_at([0.0; 3]).unwrap())?;
    let (mut x, assembler) = (space.zeros()?, Assembler::new(&Form::new(&space), &fixed)?);
    let at_a_point = Form::new(&space).on_cells(|_: &Point| g.value_at([0.0; 3]).unwrap().into());
    g.modify(|values| assembler.impose(values).and_then(|()| values.scale(3.0)))?;
    assembler.impose(&mut x)?;
    assert_eq!(space.node_values(u, &x)?, [3.0, 0.0, 3.0]);
    assert_refused(at_a_point.integrate(&x), "a function that has changed");
    Ok(())
}

#[test]
fn a_contradiction_ends_when_the_values_agree() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &Grid::new(Shape::Line, 2).build()?, Lagrange(1))?;
    let (level, periodic) = (Parameter::new(2.0), Constraints::new(&space).periodic(u, "left", "right", [1.0])?);
    let fixed = periodic.fix(u, "left", |p: &Point| p.time().recip())?.fix(u, "right", &level)?;
    let at_time_one = || Assembler::with_clock(&Form::new(&space), &fixed, &Parameter::new(1.0));
    assert_refused(at_time_one(), "contradicts");
    level.set(1.0);
    let mut x = space.zeros()?;
    at_time_one()?.impose(&mut x)?;
    assert_eq!(space.node_values(u, &x)?, [1.0, 0.0, 1.0]);
    Ok(())
}

#[test]
fn the_reaction_of_an_earlier_solution_leaves_a_shared_clock_alone() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &Grid::new(Shape::Line, 2).build()?, Lagrange(1))?;
    let form = Form::new(&space).on_cells((Diffusion::new(u, 1.0), Source::new(u, |p: &Point| p.time())));
    let clock = Parameter::new(2.0);
    let mut assembler = Assembler::with_clock(&form, &Constraints::new(&space).fix(u, "left", 0.0)?, &clock)?;
    let (a, b) = assembler.system()?;
    let earlier = Cholesky::new().solve(&a, &b)?;
    clock.set(5.0);
    let reaction = std::thread::scope(|scope| {
        let reaction = scope.spawn(|| assembler.reaction(&earlier, u, "left"));
        while !reaction.is_finished() {
            assert_eq!(clock.get(), 5.0);
        }
        reaction.join().unwrap()
    })?;
    assert_close(&reaction, &[-2.0], 1e-13, "the reaction");
    Ok(())
}

#[test]
fn a_parameter_moves_a_support_in_the_first_step_unless_it_starts_there() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &Grid::new(Shape::Line, 2).build()?, Lagrange(1))?;
    for (start, velocity) in [(0.0, 3.0), (0.3, 0.0)] {
        let (level, mass) = (Parameter::new(0.0), Form::new(&space).on_cells(Mass::new(u, 1.0)));
        let mut newmark = Newmark::new(&mass, &mass, &Constraints::new(&space).fix(u, "left", &level)?)?;
        let mut x = space.zeros()?;
        x.fill(start)?;
        level.set(0.3);
        newmark.step(&mut x, 0.1)?;
        assert_close(&[1.0 + space.value_at(u, newmark.velocity(), [0.0; 3])?], &[1.0 + velocity], 1e-13, start);
    }
    Ok(())
}
