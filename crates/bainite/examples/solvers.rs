//! One problem, solved with a matrix and without one.

use bainite::kernels::{Diffusion, Source};
use bainite::prelude::*;
use bainite::solve::Chebyshev;

fn main() -> Result<()> {
    let (space, u) =
        Space::scalar(&Grid::new(Shape::Quadrilateral, 8).build()?, "u", Lagrange(2), &best_device(Precision::F64)?)?;
    let form = Form::new(&space).on_cells((Diffusion::new(u, 1.0), Source::new(u, 1.0)));
    let mut assembler = Assembler::new(&form, &Constraints::new(&space).fix(u, "left", 0.0)?)?;
    // The elements hold the exact solution, x − x²/2.
    let is_exact = |solution: &Vector| space.value_at(u, solution, [1.0, 0.3, 0.0]).map(|u| (u - 0.5).abs() < 1e-8);

    // ANCHOR: matrix
    let (matrix, load) = assembler.system()?;
    let solution = Cg::new().preconditioner(Jacobi::new()).tolerance(1e-10).solve(&matrix, &load)?;
    println!("{}", solution.report);
    // ANCHOR_END: matrix
    assert!(is_exact(&solution)?);

    // ANCHOR: operator
    let (operator, load) = assembler.operator_system()?;
    let solution = Cg::new().preconditioner(Chebyshev::new(3)).tolerance(1e-10).solve(&operator, &load)?;
    // ANCHOR_END: operator
    assert!(is_exact(&solution)?);

    // ANCHOR: export
    bainite::matrix_market::write_matrix("solvers.mtx", &matrix)?;
    let csr = matrix.to_host()?;
    println!("row 0 has the columns {:?}", &csr.indices()[..csr.starts()[1] as usize]);
    // ANCHOR_END: export
    // Along an axis, 9 vertices and 8 midpoints have 65 neighbours in all.
    assert_eq!(csr.entries(), 65 * 65);
    Ok(())
}
