//! Each mistake in a form gives an error that says what it is.

use bainite::device::open_cpu;
use bainite::form::Quadrature;
use bainite::kernels::{Diffusion, Force, J2Plasticity, LinearElasticity, Mass, NeoHookean, Pressure};
use bainite::prelude::*;
use bainite_testing::devices;

use crate::problems::{assert_refused, matrix_of, scalar_space, value_of, vector_space};

fn square() -> Mesh {
    Grid::new(Shape::Triangle, 2).build().unwrap()
}

fn on_cells(space: &Space, kernel: &dyn Fn(&Point) -> Expr) -> Result<()> {
    matrix_of(&Form::new(space).on_cells(kernel)).map(drop)
}

#[test]
fn a_form_must_be_linear_in_its_test_functions() -> Result<()> {
    for device in devices() {
        let (space, u) = scalar_space(&device, &square(), Lagrange(1))?;
        let mistakes: [fn(Expr, Expr) -> Expr; 6] = [
            |u, v| u * v * v,
            |u, v| u * v - 1.0,
            |u, _| u * u,
            |u, v| u * v.abs(),
            |u, v| u * v.gt(0.0).select(v, 0.0),
            |u, v| u * v.sin(),
        ];
        for mistake in mistakes {
            let kernel = |p: &Point| mistake(p.unknown(u).value(), p.test(u).value());
            assert_refused(on_cells(&space, &kernel), "not linear in the test functions");
        }
        assert_refused(value_of(&Form::new(&space).on_cells(Mass::new(u, 1.0))), "has a test function");
    }
    Ok(())
}

#[test]
fn a_system_must_be_linear_in_its_unknowns() -> Result<()> {
    for device in devices() {
        let (space, u) = scalar_space(&device, &square(), Lagrange(1))?;
        let laws: [fn(Expr) -> Expr; 6] = [
            |u| u * u,
            |u| u.abs(),
            |u| u.max(0.0),
            |u| u.gt(1.0).select(1.0, 2.0),
            |u| u.gt(1e9).select(2.0 * u, u),
            |u| u + u.floor(),
        ];
        for law in laws {
            let kernel = |p: &Point| law(p.unknown(u).value()) * p.test(u).value();
            assert_refused(on_cells(&space, &kernel), "not linear in the unknowns");
        }
        // A branch on the position leaves a form linear.
        let patchy = |p: &Point| p.position()[0].gt(0.5).select(p.unknown(u).value() * p.test(u).value(), 0.0);
        assert!(Assembler::unconstrained(&Form::new(&space).on_cells(patchy))?.is_linear());

        let (space, u) = vector_space(&device, &square(), Lagrange(1))?;
        assert_refused(matrix_of(&Form::new(&space).on_cells(NeoHookean::new(u, 1.0, 0.3))), "(NeoHookean)");
        let metal = J2Plasticity::new(&space, u, Rule::Degree(1), 1.0, 0.3, 1.0)?;
        assert_refused(matrix_of(&Form::new(&space).on_cells(metal)), "not linear in the unknowns");
    }
    Ok(())
}

#[test]
fn things_of_another_space_mesh_or_device_are_refused() -> Result<()> {
    for device in devices() {
        let mesh = square();
        let ((space, u), (twin, w)) =
            (scalar_space(&device, &mesh, Lagrange(1))?, scalar_space(&device, &mesh, Lagrange(1))?);
        let form = Form::new(&space).on_cells(Mass::new(u, 1.0));
        assert_refused(matrix_of(&Form::new(&space).on_cells(Mass::new(w, 1.0))), "another space");
        assert_refused(Assembler::new(&form, &Constraints::new(&twin)), "another space");
        let known = KnownField::new(&twin, u, &twin.zeros()?);
        assert_refused(
            known.and_then(|known| on_cells(&space, &|p| p.known(&known).value() * p.test(u).value())),
            "another space",
        );
        let between = Form::between(&space, &twin).on_cells(|p: &Point| p.unknown(w).value() * p.test(u).value());
        assert_refused(Assembler::new(&between, &Constraints::new(&twin).fix(w, "left", 0.0)?), "one space");

        let (elsewhere, _) = scalar_space(&device, &square().refined()?, Lagrange(1))?;
        let data = CellData::new(&elsewhere, 1, &[1.0; 32])?;
        assert_refused(matrix_of(&Form::new(&space).on_cells(Mass::new(u, data))), "another mesh");
        assert_refused(matrix_of(&Form::between(&space, &elsewhere)), "another mesh");

        let mut assembler = Assembler::unconstrained(&form)?;
        let (mut foreign, mut load) =
            Assembler::unconstrained(&Form::new(&twin).on_boundary(Mass::new(w, 1.0)))?.system()?;
        assert_refused(assembler.system_into(&mut foreign, &mut load), "another pattern");
        assert_refused(assembler.residual(&elsewhere.zeros()?, &mut load), "25");
        let far = Vector::zeros(&open_cpu(Precision::F64, 1)?, space.dofs())?;
        assert_refused(assembler.residual(&far, &mut load), "device");
        assert_refused(KnownField::new(&space, u, &far), "device");
        assert_refused(assembler.reaction(&load, w, "left"), "another space");
    }
    Ok(())
}

#[test]
fn what_a_point_lacks_is_named() -> Result<()> {
    for device in devices() {
        let (space, u) = scalar_space(&device, &square(), Lagrange(1))?;
        let (form, v) = (|| Form::new(&space), |p: &Point| p.test(u).value());
        assert_refused(on_cells(&space, &|p| p.normal()[0] * v(p)), "a normal exists on facets");
        assert_refused(on_cells(&space, &|p| p.facet_size() * v(p)), "a facet size exists on facets");
        assert_refused(on_cells(&space, &|p| p.jump(v)), "two sides");
        assert_refused(matrix_of(&form().on_interior_facets(Mass::new(u, 1.0))), "two values");
        assert_refused(matrix_of(&form().on(Domain::interface("left"), |p: &Point| p.jump(v))), "no second side");
        assert_refused(matrix_of(&form().on_facet_set("lift", v)), "\"left\"");
        assert_refused(matrix_of(&form().on_cell_set("left", v)), "\"left\"");

        let (by_cell, by_point) = (CellData::new(&space, 1, &[1.0; 8])?, PointData::new(&space, 1, Rule::Degree(2))?);
        assert_refused(CellData::new(&space, 2, &[1.0; 8]), "16");
        assert_refused(on_cells(&space, &|p| p.cell_data(&by_cell, 1) * v(p)), "none numbered 1");
        assert_refused(matrix_of(&form().on_boundary(Mass::new(u, by_point.clone()))), "not on facets");
        let other_rule = form().with_rule(Rule::Degree(4)).on_cells(Mass::new(u, by_point));
        assert_refused(matrix_of(&other_rule), "another quadrature rule");
        let for_squares = Rule::Custom(vec![Quadrature::gauss(Shape::Quadrilateral, 2)?]);
        assert_refused(matrix_of(&form().with_rule(for_squares).on_cells(v)), "triangle");
        assert_refused(matrix_of(&form().with_rule(Rule::Lobatto(2)).on_cells(v)), "triangle");

        let fixed = Constraints::new(&space).fix(u, "left", 1.0)?;
        let mut assembler = Assembler::new(&form().on_cells(Diffusion::new(u, 1.0)), &fixed)?;
        assert_refused(assembler.right_hand_side(&mut space.zeros()?), "assemble that first");
    }
    Ok(())
}

#[test]
fn what_an_element_or_a_ready_made_kernel_lacks_is_named() -> Result<()> {
    for device in devices() {
        let (space, u) = vector_space(&device, &square(), Nedelec(1))?;
        assert_refused(on_cells(&space, &|p| p.test(u).div()), "no divergence");
        assert_refused(matrix_of(&Form::new(&space).on_cells(Diffusion::new(u, 1.0))), "no gradient");
        let (space, u) = vector_space(&device, &square(), RaviartThomas(1))?;
        assert_refused(on_cells(&space, &|p| p.test(u).curl()[2]), "no curl");
        assert_refused(
            vector_space(&device, &square().mapped(|[x, y, _]| [x, y, x * y])?, RaviartThomas(1)),
            "surface",
        );
        assert_refused(vector_space(&device, &Grid::new(Shape::Wedge, 1).build()?, Nedelec(1)), "wedge");

        let (space, u) = vector_space(&device, &Grid::new(Shape::Tetrahedron, 1).build()?, Lagrange(1))?;
        let refusal = |kernel: &dyn Kernel| on_cells(&space, &|p| kernel.integrand(p));
        assert_refused(refusal(&LinearElasticity::new(u, 1.0, 0.3).plane_stress()), "two dimensions");
        assert_refused(refusal(&LinearElasticity::new(u, 1.0, 0.5)), "Poisson's ratio is 0.5");
        assert_refused(refusal(&Force::new(u, [0.0, 1.0])), "2 components");
        assert_refused(refusal(&Pressure::new(u, 1.0)), "exists on facets");
        let (space, u) = vector_space(&device, &square(), Lagrange(1))?;
        assert_refused(matrix_of(&Form::new(&space).on_cells(Force::new(u, [0.0, 0.0, -9.8]))), "3 components");
    }
    Ok(())
}

#[test]
fn a_value_that_escapes_its_kernel_is_refused() -> Result<()> {
    for device in devices() {
        let ((space, u), kept) = (scalar_space(&device, &square(), Lagrange(1))?, std::cell::Cell::new(Expr::ZERO));
        let first = Form::new(&space).on_cells(|p: &Point| {
            kept.set(p.unknown(u).value());
            p.test(u).value()
        });
        assert_refused(matrix_of(&first.on_cells(|p: &Point| kept.get() * p.test(u).value())), "kernel 2");
    }
    Ok(())
}
