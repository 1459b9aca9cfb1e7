//! Multigrid on what real parts have: slivers, thin walls, and matrices that outgrow the caches.

use bainite_backend::Precision;
use bainite_element::Shape::{Hexahedron, Tetrahedron};
use bainite_error::Result;
use bainite_mesh::{Grid, Mesh};
use bainite_solve::{Cg, Cholesky};
use bainite_testing::{devices, fast_devices_in};

use crate::models::{irregular, solid};
use crate::problems::distance;

/// Pushes some inner nodes until a cell around each is nearly flat.
fn with_slivers(mesh: &Mesh, divisions: usize) -> Result<Mesh> {
    let side = divisions as f64;
    let is_pushed = |at: [f64; 3]| at.iter().all(|x| (x * side).round() as usize % 5 == 2);
    let push = |&at: &[f64; 3]| if is_pushed(at) { [at[0] + 0.4995 / side, at[1] - 0.4995 / side, at[2]] } else { at };
    mesh.with_nodes(mesh.nodes().iter().map(push).collect::<Vec<_>>())
}

#[test]
fn slivers_cost_few_iterations() -> Result<()> {
    let sound = Grid::new(Tetrahedron, 9).build()?;
    let poor = with_slivers(&sound, 9)?;
    for device in devices() {
        let (matrix, rhs) = solid(&device, &poor, 1, 3)?;
        let (found, exact) = (Cg::new().solve(&matrix, &rhs)?, Cholesky::new().solve(&matrix, &rhs)?);
        assert!(distance(&found.to_host()?, &exact.to_host()?) < 1e-7, "{device}");
        assert!(found.report.iterations < 30, "{device}: {}", found.report);
    }
    Ok(())
}

#[test]
fn a_thin_wall_takes_a_bounded_number_of_iterations() -> Result<()> {
    let mesh = Grid::with_divisions(Tetrahedron, [70, 1, 40]).spanning([0.0; 3], [70.0, 1.3, 40.0]).build()?;
    for device in fast_devices_in(Precision::F64) {
        let (matrix, rhs) = solid(&device, &mesh, 2, 3)?;
        let (found, exact) = (Cg::new().solve(&matrix, &rhs)?, Cholesky::new().solve(&matrix, &rhs)?);
        assert!(distance(&found.to_host()?, &exact.to_host()?) < 1e-7, "{device}");
        assert!(found.report.iterations < 100, "{device}: {}", found.report);
    }
    Ok(())
}

#[test]
fn a_large_matrix_converges_alike_in_any_units_and_after_an_update() -> Result<()> {
    for device in fast_devices_in(Precision::F64) {
        let (mut matrix, rhs) = solid(&device, &irregular(Hexahedron, 17)?, 1, 3)?;
        assert!(matrix.entries() > 1 << 20);
        let mut solver = Cg::new();
        let first = solver.solve(&matrix, &rhs)?;
        assert!(first.report.iterations < 20, "{device}: {}", first.report);
        // These entries lie far outside the range of f32.
        matrix.scale(1e60)?;
        let mut second = solver.solve(&matrix, &rhs)?;
        second.vector.scale(1e60)?;
        assert!(second.report.iterations.abs_diff(first.report.iterations) <= 1, "{device}: {}", second.report);
        assert!(distance(&second.to_host()?, &first.to_host()?) < 1e-7, "{device}");
    }
    Ok(())
}
