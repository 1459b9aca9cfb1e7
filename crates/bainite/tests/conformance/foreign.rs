//! A vector knows its space, and a solution its time.

use bainite::cell::CellLoop;
use bainite::kernels::{Diffusion, Mass, Source};
use bainite::prelude::*;
use bainite::solve::{LinearSolver, Newton, Theta};
use bainite_testing::devices;

use crate::problems::{assert_refused, scalar_space};
use crate::support::assert_close;

const MIDDLE: [f64; 3] = [0.5, 0.5, 0.0];

fn square(divisions: usize) -> Result<Mesh> {
    Grid::new(Shape::Quadrilateral, divisions).build()
}

#[test]
fn a_vector_of_another_space_of_equal_length_is_refused() -> Result<()> {
    let (device, folder) = (&devices()[0], tempfile::tempdir()?);
    let (space, u) = scalar_space(device, &square(4)?, Lagrange(1))?;
    let form = Form::new(&space).on_cells((Mass::new(u, 1.0), Source::new(u, 1.0)));
    let mut assembler = Assembler::unconstrained(&form)?;
    let (a, b) = assembler.system()?;
    let skewed = Grid::new(Shape::Quadrilateral, 4).spanning([0.0, -1.0], [1.0, 0.0]).build()?;
    for (mesh, order) in [(square(2)?, 2), (skewed, 1)] {
        let (other, v) = scalar_space(device, &mesh, Lagrange(order))?;
        let (m, f) = Assembler::unconstrained(&Form::new(&other).on_cells(Mass::new(v, 1.0)))?.system()?;
        let solved = [Cg::new().solve(&m, &f)?.vector, Lu::new().solve(&m, &f)?.vector];
        for mut x in solved.into_iter().chain([f.zeros_like()?, f.duplicate()?]) {
            let outcomes = [
                space.value_at(u, &x, MIDDLE).map(drop),
                space.node_values(u, &x).map(drop),
                space.part(u, &x).map(drop),
                space.interpolate(u, 1.0, &mut x),
                space.zeros()?.copy_from(&x),
                KnownField::new(&space, u, &x).map(drop),
                assembler.residual(&x, &mut space.zeros()?),
                assembler.right_hand_side(&mut x),
                assembler.reaction(&x, u, "left").map(drop),
                Cg::new().solve(&a, &x).map(drop),
                Cholesky::new().solve_into(&a, &b, &mut x).map(drop),
                Newton::new().solve(&mut assembler, &mut x).map(drop),
                Results::new(&form, &x).l2_error(u, |x| x[0]).map(drop),
                CellLoop::new(&space).at(&x).for_each(|_| Ok(())),
                Plot::new(&space, u, &x).write(folder.path().join("u.png")),
                Vtu::new(&space).add(u, &x).write(folder.path().join("u.vtu")),
            ];
            outcomes.into_iter().for_each(|outcome| assert_refused(outcome, "belongs to another space"));
        }
    }
    Ok(())
}

#[test]
fn a_vector_fits_a_space_that_is_built_alike_and_not_one_with_its_fields_swapped() -> Result<()> {
    let device = &devices()[0];
    let build = |names: [&str; 2]| -> Result<_> {
        let mut builder = Space::builder(&square(3)?);
        let fields = names.map(|name| builder.scalar(name, Lagrange(1)));
        Ok((builder.build(device)?, fields))
    };
    let ((space, [t, _]), (twin, [twin_t, _])) = (build(["t", "c"])?, build(["t", "c"])?);
    let (swapped, [_, swapped_t]) = build(["c", "t"])?;
    let mut x = space.zeros()?;
    space.interpolate(t, 300.0, &mut x)?;
    let computed = bainite::compute::map(device, x.len(), |item| item.get(&x))?;
    for x in [&x, &Vector::from_host(device, &x.to_host()?)?, &computed] {
        assert_close(&[twin.value_at(twin_t, x, MIDDLE)?], &[300.0], 1e-14, "the twin");
    }
    assert_refused(swapped.value_at(swapped_t, &x, MIDDLE), r#"it has the fields "t""#);
    Ok(())
}

#[test]
fn one_solver_serves_spaces_of_equal_length_in_turn() -> Result<()> {
    let mut solver = Cg::new().tolerance(1e-12);
    for (divisions, order) in [(4, 1), (2, 2)] {
        let (space, u) = scalar_space(&devices()[0], &square(divisions)?, Lagrange(order))?;
        let form = Form::new(&space).on_cells((Mass::new(u, 1.0), Source::new(u, 3.0)));
        let (a, b) = Assembler::unconstrained(&form)?.system()?;
        assert_close(&[space.value_at(u, &solver.solve(&a, &b)?.vector, MIDDLE)?], &[3.0], 1e-9, order);
    }
    Ok(())
}

#[test]
fn results_see_the_time_of_their_solution() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &square(2)?, Lagrange(1))?;
    let form = Form::new(&space).on_cells((Diffusion::new(u, 1.0), Source::new(u, |p: &Point| p.time())));
    let (fixed, clock) =
        (Constraints::new(&space).fix(u, "left", 0.0)?, Form::new(&space).on_cells(|p: &Point| p.time()));
    assert_eq!(clock.integrate(&space.zeros()?)?, 0.0);

    let (mut assembler, mut solutions) = (Assembler::new(&form, &fixed)?, Vec::new());
    let (mut x, mut newton) = (space.zeros()?, Newton::new());
    let solvers: [Box<dyn LinearSolver>; 2] = [Box::new(Cg::new().tolerance(1e-12)), Box::new(Cholesky::new())];
    for (mut solver, time) in solvers.into_iter().zip([1.0, 2.0]) {
        assembler.set_time(time)?;
        let (a, b) = assembler.system()?;
        solver.prepare(&a, &b)?;
        solver.solve_prepared(&a, &b, &mut x)?;
        solutions.push((time, x.duplicate()?));
    }
    assembler.set_time(3.0)?;
    newton.solve(&mut assembler, &mut x)?;
    solutions.push((3.0, x.duplicate()?));
    newton.advance(&mut assembler, &mut x, 3.0, 4.0)?;
    solutions.push((4.0, x.duplicate()?));
    let no_mass = Form::new(&space).on_cells(Mass::new(u, 0.0));
    Theta::new(&no_mass, &form, &fixed, 1.0)?.starting_at(4.0).step(&mut x, 1.0)?;
    solutions.push((5.0, x));

    let mut integral = Integral::new(&clock)?;
    for (time, x) in &solutions {
        let (results, mut projected) = (Results::new(&form, x), space.zeros()?);
        results.project(&space, u, |p| p.time(), &mut projected)?;
        let found = [
            clock.integrate(x)?,
            integral.evaluate(x)?,
            results.cell_averages(|p| [p.time()])?[0],
            space.value_at(u, &projected, MIDDLE)?,
            // The support takes up the whole source.
            -assembler.reaction(x, u, "left")?[0],
            -Assembler::new(&form, &fixed)?.reaction(x, u, "left")?[0],
        ];
        assert_close(&found, &[*time; 6], 1e-6, format_args!("the time {time}"));
    }

    let mut sum = solutions[0].1.duplicate()?;
    sum.add_scaled(1.0, &solutions[1].1)?;
    for timeless in [sum, space.zeros()?] {
        assert_refused(clock.integrate(&timeless), "with_time");
        assert_close(
            &Results::new(&form, &timeless).with_time(7.0).cell_averages(|p| [p.time()])?,
            &[7.0; 4],
            1e-14,
            7,
        );
    }
    Ok(())
}
