//! Frequencies and buckling factors.

use bainite::adjoint::{Control, Eigenproblem};
use bainite::kernels::{Diffusion, Force, LinearElasticity, Mass, Source};
use bainite::prelude::*;
use bainite_testing::devices;

use crate::support::*;

#[test]
fn a_frequency_is_differentiated() -> Result<()> {
    for device in devices() {
        let (space, u) = Space::scalar(&Grid::new(Shape::Triangle, 3).build()?, "u", Lagrange(1), &device)?;
        let (tension, density) = (Parameter::new(2.0), cell_noise(&space, 1)?);
        // Neither the load nor the prescribed value takes part.
        let stiffness =
            Form::new(&space).on_cells((Diffusion::new(u, tension.clone()), Source::new(u, density.clone())));
        let mass = Form::new(&space).on_cells(Mass::new(u, density.clone()));
        let constraints = Constraints::new(&space).fix(u, "top", 3.0)?.periodic(u, "left", "right", [1.0, 0.0])?;
        let cases = [
            ("a parameter", (&tension).into(), 0.01),
            ("cell data", (&density).into(), 0.005),
            ("the nodes", Control::nodes(&space, &[]), 0.001),
        ];
        let mut problem = Eigenproblem::modes(&stiffness, &mass, &constraints, &controls(&cases), 2)?.tolerance(1e-10);
        let values = problem.solve()?.to_vec();
        // An eigenvalue is in proportion to the tension, and inversely to the density and to the square of the size.
        for ((case, gradient), power) in cases.iter().zip(problem.gradient(1)?).zip([1.0, -1.0, -2.0]) {
            assert_close(gradient.dot(&case.1.values(&device)?)?, power * values[1], 1e-9);
        }
        let gradients = problem.vjp(&[values[1], values[0]])?;
        assert_second_order(&cases, &gradients, || Ok(problem.solve()?.iter().product()))?;
    }
    Ok(())
}

#[test]
fn a_buckling_factor_is_differentiated_through_its_preload() -> Result<()> {
    for device in devices() {
        let mesh = Grid::with_divisions(Shape::Triangle, [6, 1]).spanning([0.0, 0.0], [6.0, 1.0]).build()?;
        let (space, u) = Space::vector(&mesh, "u", Lagrange(1), &device)?;
        let (young, load) = (cell_noise(&space, 1)?, Parameter::new(-0.01));
        let (solid, preload) = (LinearElasticity::new(u, young.clone(), 0.3), function_noise(&space, u, 1.0)?);
        let column =
            Form::new(&space).on_cells(solid.clone()).on_facet_set("right", Force::new(u, [load.clone(), 0.0.into()]));
        let geometric = Form::new(&space).on_cells(solid.geometric_stiffness(&preload));
        let clamp = Constraints::new(&space).fix(u, "left", [0.0; 2])?;
        let cases = [
            ("the load", (&load).into(), 1e-4),
            ("cell data", (&young).into(), 0.005),
            ("the nodes", Control::nodes(&space, &[]), 0.002),
        ];
        let problem = Eigenproblem::buckling(&column, &geometric, &clamp, &controls(&cases), 1)?.tolerance(1e-10);
        let mut problem = problem.with_preload(&column, &clamp, &preload, exact())?;
        let (factor, gradients) = (problem.solve()?[0], problem.gradient(0)?);
        assert_close(factor, bainite::solve::buckling(&column, &geometric, &clamp, 1)?.factors[0], 1e-9);
        assert_close(gradients[0].get(0)? * load.get(), -factor, 1e-9);
        assert_second_order(&cases, &gradients, || Ok(problem.solve()?[0]))?;
        load.set(0.0);
        assert!(problem.solve().is_err_and(|error| error.to_string().contains("Is the preload zero?")));
    }
    Ok(())
}

#[test]
fn only_the_sum_of_repeated_eigenvalues_has_a_gradient() -> Result<()> {
    for device in devices() {
        let (space, u) = Space::scalar(&Grid::new(Shape::Quadrilateral, 4).build()?, "u", Lagrange(1), &device)?;
        let density = CellData::new(&space, 1, &[1.0; 16])?;
        let stiffness = Form::new(&space).on_cells(Diffusion::new(u, 1.0));
        let mass = Form::new(&space).on_cells(Mass::new(u, density.clone()));
        let (rim, cases) = (Constraints::new(&space).fix_boundary(u, 0.0)?, [("cell data", (&density).into(), 0.005)]);
        let membrane = |count| Eigenproblem::modes(&stiffness, &mass, &rim, &controls(&cases), count);
        // The second and the third mode of a square are alike, whether or not the third is asked for.
        for count in [2, 3] {
            let mut problem = membrane(count)?;
            problem.solve()?;
            assert!(problem.gradient(1).unwrap_err().to_string().contains("eigenvalues 1 and 2 are both"));
        }
        let mut problem = membrane(3)?.tolerance(1e-10);
        problem.solve()?;
        let gradients = problem.vjp(&[0.0, 1.0, 1.0])?;
        assert_second_order(&cases, &gradients, || Ok(problem.solve()?[1..].iter().sum()))?;
    }
    Ok(())
}
