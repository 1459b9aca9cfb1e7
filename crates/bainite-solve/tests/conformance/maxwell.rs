//! The auxiliary-space preconditioner.

use bainite_assembly::{Assembler, Form, Point};
use bainite_backend::Device;
use bainite_element::Family::Nedelec;
use bainite_element::Shape::{self, Hexahedron, Quadrilateral, Tetrahedron, Triangle};
use bainite_error::Result;
use bainite_kernel::{Expr, Vec3};
use bainite_solve::{AuxiliarySpace, Cg, Cholesky};
use bainite_space::{Constraints, Space};
use bainite_testing::{devices, is_software};

use crate::models::{heat, irregular};
use crate::problems::distance;

/// The iterations for curl curl u + σ u = f, where σ is `conductivity` in one half and 1 in the other.
fn iterations(device: &Device, (shape, divisions, order): (Shape, usize, usize), conductivity: f64) -> Result<usize> {
    let mut space = Space::builder(&irregular(shape, divisions)?.shuffled(1));
    let field = space.vector("u", Nedelec(order));
    let space = space.build(device)?;
    let form = Form::new(&space).on_cells(|p: &Point| {
        let (u, v, x) = (p.unknown(field), p.test(field), p.position());
        let source = Vec3::new(x[0] + x[1], x[0].sin(), Expr::ONE);
        u.curl().dot(v.curl()) + (x[0].lt(0.5).select(conductivity, 1.0) * u.value() - source).dot(v.value())
    });
    let (matrix, load) = Assembler::new(&form, &Constraints::new(&space).fix_boundary(field, 0.0)?)?.system()?;
    let solution = Cg::new().solve(&matrix, &load)?;
    assert!(distance(&solution.to_host()?, &Cholesky::new().solve(&matrix, &load)?.to_host()?) < 1e-5);
    Ok(solution.report.iterations)
}

#[test]
fn curl_curl_takes_few_iterations_on_every_shape_and_order() -> Result<()> {
    let cases = [
        (Tetrahedron, 5, 1),
        (Tetrahedron, 12, 1),
        (Tetrahedron, 5, 2),
        (Hexahedron, 10, 1),
        (Triangle, 16, 3),
        (Quadrilateral, 24, 2),
    ];
    for device in devices() {
        for &case in &cases[..if is_software(&device) { 1 } else { cases.len() }] {
            for conductivity in [1.0, 1e-2] {
                let found = iterations(&device, case, conductivity)?;
                assert!(found <= 40, "{case:?}, σ = {conductivity}: {found} iterations");
            }
        }
    }
    Ok(())
}

#[test]
fn a_nodal_field_is_refused() -> Result<()> {
    let (matrix, load) = heat(&devices()[0], &irregular(Triangle, 3)?, 1)?;
    let message = Cg::new().preconditioner(AuxiliarySpace::new()).solve(&matrix, &load).unwrap_err().to_string();
    assert!(message.contains("one Nédélec field"), "{message}");
    Ok(())
}
