//! The limits of the ready-made solids.

use bainite::kernels::{J2Plasticity, LinearElasticity};
use bainite::prelude::*;

use crate::problems::assert_refused;
use crate::support::{assert_same_matrix, irregular, noise};

fn sheet(precision: Precision) -> Result<(Space, Field<Vectorial>)> {
    let mut builder = Space::builder(&irregular(Shape::Triangle, 4, 1));
    let u = builder.vector("u", Lagrange(1));
    Ok((builder.build(&open_device(BackendKind::Cpu, precision)?)?, u))
}

#[test]
fn plane_stress_is_not_axisymmetric() -> Result<()> {
    let (space, u) = sheet(Precision::F64)?;
    let form = Form::new(&space).axisymmetric().on_cells(LinearElasticity::new(u, 1.0, 0.3).plane_stress());
    assert_refused(Assembler::unconstrained(&form), "this form is axisymmetric");
    Ok(())
}

#[test]
fn a_plastic_step_starts_with_the_elastic_tangent_in_either_precision() -> Result<()> {
    for precision in [Precision::F32, Precision::F64] {
        let (space, u) = sheet(precision)?;
        let metal = J2Plasticity::new(&space, u, Rule::Degree(1), 200.0, 0.3, 100.0)?.with_linear_hardening(5.0);
        let mut plastic = Assembler::unconstrained(&Form::new(&space).on_cells(metal))?;
        let (state, mut tangent) = (Vector::from_host(space.device(), &noise(space.dofs(), 2))?, plastic.matrix()?);
        plastic.commit(&state)?;
        plastic.jacobian(&state, &mut tangent)?;
        let elastic = Form::new(&space).on_cells(LinearElasticity::new(u, 200.0, 0.3));
        let stiffness = Assembler::unconstrained(&elastic)?.system()?.0;
        assert_same_matrix(&tangent.to_host()?, &stiffness.to_host()?, 1e-5, format_args!("{precision:?}"));
    }
    Ok(())
}
