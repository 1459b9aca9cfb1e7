//! Terms that are smooth at zero, though they are written with a root, a power or a branch that is not.

use bainite::prelude::*;
use bainite::solve::Newton;
use bainite_testing::devices;

use crate::problems::vector_space;
use crate::support::assert_close;

#[test]
fn the_tangent_of_a_smooth_energy_is_right_at_zero() -> Result<()> {
    // Each is |w|², with the parameter 2.
    let squares: [fn(Vec3, Expr) -> Expr; 4] = [
        |w, two| w.norm().powf(two),
        |w, two| w[0].abs().powf(two) + w[1].abs().powf(two),
        |w, _| (0..2).map(|k| w[k].max(0.0).powi(2) + w[k].min(0.0).powi(2)).sum(),
        |w, two| (1.0 + w.norm()).powi(2) - two * w.norm() - 1.0,
    ];
    for (device, square) in devices().iter().flat_map(|device| squares.map(|square| (device, square))) {
        let (space, u) = vector_space(device, &Grid::new(Shape::Triangle, 2).build()?, Lagrange(1))?;
        let form = Form::new(&space).on_cells(|p: &Point| {
            let w = p.unknown(u).value();
            p.variation(
                0.5 * square(w, p.get(&Parameter::new(2.0))) + w.norm().powi(3) / 3.0 - 18.0 * w[0] - 24.0 * w[1],
            )
        });
        let (mut assembler, mut x) = (Assembler::unconstrained(&form)?, space.zeros()?);
        let mut tangent = assembler.matrix()?;
        assembler.jacobian(&x, &mut tangent)?;
        // The tangent is the mass matrix of two components on a unit area.
        assert_close(&[tangent.to_host()?.values().iter().sum()], &[2.0], 1e-12, device);
        Newton::new().linear_solver(Cholesky::new()).solve(&mut assembler, &mut x)?;
        // w + |w| w = (18, 24).
        assert_close(&space.value_at(u, &x, [0.3, 0.6, 0.0])?, &[3.0, 4.0, 0.0], 1e-6, device);
    }
    Ok(())
}
