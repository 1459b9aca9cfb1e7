//! Lumped masses and point loads.

use bainite::assembly::Lumping;
use bainite::prelude::*;
use bainite_testing::devices;

use crate::support::{assert_close, irregular, noise};

#[test]
fn a_quadratic_triangle_has_its_textbook_lumped_masses() -> Result<()> {
    let mesh = Grid::new(Shape::Triangle, 2).build()?.with_cell_set("first", [0])?;
    for device in devices() {
        let mut builder = Space::builder(&mesh);
        let u = builder.vector("u", Lagrange(2));
        let space = builder.build(&device)?;
        // The cell has the area 1/8.
        let form =
            Form::new(&space).on_cell_set("first", |p: &Point| 8.0 * p.unknown(u).value().dot(p.test(u).value()));
        for (lumping, corner, middle) in
            [(Lumping::RowSums, 0.0, 1.0 / 3.0), (Lumping::ScaledDiagonal, 3.0 / 57.0, 16.0 / 57.0)]
        {
            let mut expected = vec![0.0; space.dofs()];
            for (k, dof) in space.cell_dofs(u, 0)?.into_iter().enumerate() {
                expected[dof] = if k < 6 { corner } else { middle };
            }
            assert_close(&form.lumped(lumping)?.to_host()?, &expected, 1e-13, &device);
        }
        let with_boundary =
            form.on_boundary(|p: &Point| p.position()[0] * p.unknown(u).value()[1] * p.test(u).value()[1]);
        assert_close(&[with_boundary.lumped(Lumping::ScaledDiagonal)?.sum()?], &[2.0 + 2.0], 1e-13, &device);
        let stiffness = Form::new(&space).on_cells(|p: &Point| p.unknown(u).div() * p.test(u).div());
        assert!(stiffness.lumped(Lumping::RowSums).unwrap_err().to_string().contains("needs a mass"));
    }
    Ok(())
}

#[test]
fn a_string_under_point_loads_follows_its_green_function() -> Result<()> {
    let mesh = Grid::new(Shape::Line, 4).build()?.with_nodes_where("middle", |x| (x[0] - 0.5).abs() < 1e-9)?;
    let green = |x: f64, at: f64| x.min(at) * (1.0 - x.max(at));
    for device in devices() {
        let mut builder = Space::builder(&mesh);
        let w = builder.scalar("w", Lagrange(1));
        let space = builder.build(&device)?;
        let (weight, string) = (Parameter::new(0.0), |p: &Point| p.unknown(w).grad().dot(p.test(w).grad()));
        let form = Form::new(&space).on_cells(string).with_point_load(w, [0.1, 0.0, 0.0], [weight.clone()]);
        let ends = Constraints::new(&space).fix_boundary(w, 0.0)?;
        let mut assembler = Assembler::new(&form.clone().with_node_load(w, "middle", [3.0]), &ends)?;
        weight.set(2.0);
        let (a, b) = assembler.system()?;
        let solution = Cholesky::new().solve(&a, &b)?.vector;
        let exact = space.dof_points(w)?.into_iter().map(|x| 2.0 * green(x[0], 0.1) + 3.0 * green(x[0], 0.5));
        assert_close(&solution.to_host()?, &exact.collect::<Vec<_>>(), 1e-13, &device);
        assert_close(&assembler.reaction(&solution, w, "left")?, &[-2.0 * 0.9 - 1.5], 1e-13, &device);

        for (position, load, cause) in [(2.0, vec![1.0], "outside"), (0.5, vec![1.0, 2.0], "2 components")] {
            let faulty = form.clone().with_point_load(w, [position, 0.0, 0.0], load);
            assert!(Assembler::unconstrained(&faulty).expect_err(cause).to_string().contains(cause));
        }
    }
    Ok(())
}

#[test]
fn a_point_force_does_the_work_of_the_field_at_its_position() -> Result<()> {
    let (mesh, at, force) = (irregular(Shape::Tetrahedron, 2, 1), [0.3, 0.6, 0.2], [1.0, -2.0, 0.5]);
    for device in devices() {
        let mut builder = Space::builder(&mesh);
        let fields = [builder.vector("u", Lagrange(1)), builder.vector("e", Nedelec(1))];
        let space = builder.build(&device)?;
        let (x, mut residual) = (Vector::from_host(&device, &noise(space.dofs(), 1))?, space.zeros()?);
        for field in fields {
            Assembler::unconstrained(&Form::new(&space).with_point_load(field, at, force))?
                .residual(&x, &mut residual)?;
            let value = Vec3::<f64>::from(space.values_at(field, &x, &[at])?[0].unwrap());
            assert_close(&[-residual.dot(&x)?], &[value.dot(force.into())], 1e-13, &device);
        }
    }
    Ok(())
}
