//! Fields whose number of components is known at run time.

use bainite::form::Probe;
use bainite::prelude::*;
use bainite::space::{Family, Periodicity};
use bainite_testing::{devices, is_software};

use crate::output::{array, points, written};
use crate::plans::PLANS;
use crate::problems::{assert_refused, solve, vector_space};
use crate::support::{assert_close, irregular};

pub fn space_of(device: &Device, mesh: &Mesh, family: Family, count: usize) -> Result<(Space, Field<Components>)> {
    let mut builder = Space::builder(mesh);
    let field = builder.components("c", family, count);
    Ok((builder.build(device)?, field))
}

/// Component k is a quadratic of its own.
fn quadratics(count: usize) -> impl Fn([f64; 3]) -> Vec<f64> + Copy + Send + Sync {
    move |[x, y, _]| (0..count).map(|k| k as f64 * x * x + x * y + (k % 3) as f64).collect()
}

/// −Δcₖ + cₖ − ½ cₖ₊₁ = fₖ in a ring of species, with the source that makes the solution [`quadratics`].
fn ring(space: &Space, field: Field<Components>) -> Form {
    Form::new(space).on_cells(|p: &Point| {
        let (c, v, x) = (p.unknown_components(field), p.test_components(field), p.position());
        let excess = |k: usize| c[k].value() - (k as f64 * x[0] * x[0] + x[0] * x[1] + (k % 3) as f64);
        let reaction = |k: usize| excess(k) - 0.5 * excess((k + 1) % c.len()) + 2.0 * k as f64;
        (0..c.len()).map(|k| c[k].grad().dot(v[k].grad()) + reaction(k) * v[k].value()).sum()
    })
}

#[test]
fn reacting_species_have_their_exact_solution_for_any_count() -> Result<()> {
    let (mesh, point) = (irregular(Shape::Triangle, 4, 1), [0.3, 0.6, 0.0]);
    // A software adapter takes minutes to compile the large elements.
    let counts = |device: &Device| if is_software(device) { &[1, 5][..] } else { &[1, 2, 5, 9, 33] };
    for (device, count) in devices().iter().flat_map(|device| counts(device).iter().map(move |&count| (device, count)))
    {
        let (space, c) = space_of(device, &mesh, Lagrange(2), count)?;
        let (form, rim) = (ring(&space, c), Constraints::new(&space).fix_boundary(c, quadratics(count))?);
        let (matrix, load) = Assembler::new(&form, &rim)?.system()?;
        assert_eq!(matrix.pattern().blocks(), [if count > 32 { 1 } else { count }; 2]);
        let u = bainite::solve::Gmres::new().tolerance(1e-11).solve(&matrix, &load)?.vector;
        assert_close(&space.value_at(c, &u, point)?, &quadratics(count)(point), 1e-8, count);
        let slopes: Vec<_> = (0..count).flat_map(|k| [0.6 * k as f64 + 0.6, 0.3, 0.0]).collect();
        assert_close(space.gradients_at(c, &u, &[point])?[0].as_ref().unwrap().as_flattened(), &slopes, 1e-7, count);
    }
    Ok(())
}

#[test]
fn many_species_take_no_more_iterations_than_one() -> Result<()> {
    let iterations = |count| {
        let (space, c) = space_of(&devices()[0], &irregular(Shape::Triangle, 48, 1), Lagrange(1), count)?;
        let rim = Constraints::new(&space).fix_boundary(c, quadratics(count))?;
        let (matrix, load) = Assembler::new(&ring(&space, c), &rim)?.system()?;
        bainite::solve::Gmres::new().solve(&matrix, &load).map(|solution| solution.report.iterations)
    };
    let [one, nine, many] = [iterations(1)?, iterations(9)?, iterations(33)?];
    assert!(nine.max(many) <= one + one / 2, "{one}, {nine} and {many} iterations");
    Ok(())
}

#[test]
fn every_plan_and_the_operator_without_a_matrix_serve_five_components() -> Result<()> {
    for device in devices() {
        let (space, c) = space_of(&device, &irregular(Shape::Triangle, 3, 2), Lagrange(2), 5)?;
        let (form, rim) = (ring(&space, c), Constraints::new(&space).fix_boundary(c, quadratics(5))?);
        let (mut exact, mut product) = (space.zeros()?, space.zeros()?);
        space.interpolate(c, quadratics(5), &mut exact)?;
        for plan in PLANS.into_iter().filter(|plan| device.kind() == BackendKind::Cpu || !plan.starts_with("ranges")) {
            let (matrix, load) = Assembler::new(&form, &rim)?.with_plan(plan.parse()?).system()?;
            matrix.multiply(&exact, &mut product)?;
            assert_close(&product.to_host()?, &load.to_host()?, 1e-12, plan);
        }
        let (operator, load) = Assembler::new(&form, &rim)?.operator_system()?;
        let u = bainite::solve::Gmres::new().tolerance(1e-11).solve(&operator, &load)?.vector;
        assert_close(&u.to_host()?, &exact.to_host()?, 1e-8, &device);
    }
    Ok(())
}

#[test]
fn a_plane_beam_bends_as_timoshenko_says() -> Result<()> {
    let (length, axial, shear, bending) = (2.0, 50.0, 30.0, 4.0);
    let [pull, push, moment] = [3.0, -1.0, 0.5];
    let mesh = Grid::new(Shape::Line, 4).spanning([0.0], [length]).build()?;
    for device in devices() {
        let (space, beam) = space_of(&device, &mesh, Lagrange(3), 3)?;
        let energy = |p: &Point| {
            let [u, v, theta] = p.unknown_components(beam)[..] else { unreachable!() };
            let [stretch, slip, curvature] = [u.grad()[0], v.grad()[0] - theta.value(), theta.grad()[0]];
            p.variation(0.5 * (axial * stretch * stretch + shear * slip * slip + bending * curvature * curvature))
        };
        let form = Form::new(&space).on_cells(energy).with_point_load(beam, [length, 0.0, 0.0], [pull, push, moment]);
        let clamp = Constraints::new(&space).fix(beam, "left", [0.0; 3])?;
        let u = solve(&form, &clamp)?;
        let drop =
            push * (length.powi(3) / (3.0 * bending) + length / shear) + moment * length.powi(2) / (2.0 * bending);
        let tip = [pull * length / axial, drop, (0.5 * push * length + moment) * length / bending];
        assert_close(&space.value_at(beam, &u, [length, 0.0, 0.0])?, &tip, 1e-10, &device);
        let reaction = Assembler::new(&form, &clamp)?.reaction(&u, beam, "left")?;
        assert_close(&reaction, &[-pull, -push, -moment - push * length], 1e-10, &device);
    }
    Ok(())
}

#[test]
fn components_are_periodic_with_jumps_of_their_own() -> Result<()> {
    let jumps = [1.0, -2.0, 0.0, 4.0, 0.5];
    for device in devices() {
        let (space, c) = space_of(&device, &Grid::new(Shape::Quadrilateral, 3).build()?, Lagrange(1), 5)?;
        let laplace = Form::new(&space).on_cells(|p: &Point| {
            p.unknown_components(c).iter().zip(p.test_components(c)).map(|(c, v)| c.grad().dot(v.grad())).sum()
        });
        let mut ties =
            Constraints::new(&space).periodic(c, "left", "right", Periodicity::from([1.0, 0.0]).with_jump(jumps))?;
        for k in 0..5 {
            ties = ties.tie(space.dof_at_point(c, [0.0; 3], k)?, &[], k as f64)?;
        }
        let expected: Vec<_> = (0..5).map(|k| k as f64 + 0.4 * jumps[k]).collect();
        assert_close(&space.value_at(c, &solve(&laplace, &ties)?, [0.4, 0.7, 0.0])?, &expected, 1e-11, &device);
    }
    Ok(())
}

#[test]
fn files_nodes_kernels_and_probes_see_every_component() -> Result<()> {
    let mesh = irregular(Shape::Triangle, 2, 1);
    for device in devices() {
        let (space, c) = space_of(&device, &mesh, Lagrange(2), 5)?;
        let mut u = space.zeros()?;
        space.interpolate(c, quadratics(5), &mut u)?;
        let at = |points: &[[f64; 3]]| points.iter().copied().flat_map(quadratics(5)).collect::<Vec<_>>();
        let file = written(Vtu::new(&space).add(c, &u));
        assert_close(&array(&file, "c"), &at(&points(&file)), 1e-13, &device);
        assert_close(&space.node_values(c, &u)?.concat(), &at(mesh.nodes()), 1e-13, &device);
        let known = KnownField::new(&space, c, &u)?;
        let last = Form::new(&space).on_cells(|p: &Point| p.known_components(&known)[4].value());
        assert_close(&[last.integrate(&u)?], &[4.0 / 3.0 + 0.25 + 1.0], 1e-13, &device);
        let probe = Probe::new(&last).with_unknown(c, &(0..15).map(f64::from).collect::<Vec<_>>());
        assert_eq!(probe.evaluate(|p: &Point| p.unknown_components(c)[4].grad()[1])?.value(), 14.0);
    }
    Ok(())
}

#[test]
fn mistakes_with_components_are_named() -> Result<()> {
    let (device, mesh) = (&devices()[0], irregular(Shape::Triangle, 2, 1));
    assert_refused(space_of(device, &mesh, Lagrange(1), 0), "at least one component");
    assert_refused(space_of(device, &mesh, Lagrange(1), usize::MAX), "components");
    assert_refused(space_of(device, &mesh, Nedelec(1), 2), "has vector values");
    let ((space, c), (edges, e)) = (space_of(device, &mesh, Lagrange(1), 5)?, vector_space(device, &mesh, Nedelec(1))?);
    let free = || Constraints::new(&space);
    assert_refused(free().fix(c, "left", [0.0; 4]), "has 4 components");
    assert_refused(free().fix_component(c, 5, "left", 0.0), "no component 5");
    assert_refused(Assembler::new(&ring(&space, c), &free().fix(c, "left", vec![0.0; 6])?), "has 6 components");
    assert_refused(space.interpolate(c, quadratics(2), &mut space.zeros()?), "has 2 components");
    assert_refused(Assembler::unconstrained(&ring(&edges, c)), "another space");
    assert_refused(Assembler::unconstrained(&ring(&edges, e.as_components())), "not components");
    assert_refused(Assembler::unconstrained(&ring(&space, c).with_point_load(c, [0.0; 3], [1.0])), "has 1 components");
    Ok(())
}
