//! Laplace's operator without a matrix.

use bainite::prelude::*;
use bainite::solve::{Identity, Operator};

use crate::bench::{Bench, Case, noise};

/// The hexahedra have 30 million unknowns on a GPU.
pub const CASES: [Case; 3] = [
    Case { name: "free-q3", run: |bench| laplace(bench, Shape::Hexahedron, [104, 24], 3) },
    Case { name: "free-q6", run: |bench| laplace(bench, Shape::Hexahedron, [52, 12], 6) },
    Case { name: "free-tet-p2", run: |bench| laplace(bench, Shape::Tetrahedron, [100, 32], 2) },
];

/// The products that are timed in one go.
const PRODUCTS: usize = 5;

/// On hexahedra it times CG without a preconditioner, with a fixed boundary; on tetrahedra the product alone.
fn laplace(bench: &mut Bench, shape: Shape, sizes: [usize; 2], order: usize) -> Result<()> {
    let (mut space, is_solved) = (Space::builder(&bench.mesh(shape, sizes)?), shape == Shape::Hexahedron);
    let temperature = space.scalar("temperature", Lagrange(order));
    let space = space.build(&bench.device)?;
    let conductivity = Parameter::new(1.0);
    let empty = Form::new(&space).with_rule(Rule::Degree(if is_solved { 2 * order + 1 } else { 2 * order - 2 }));
    let form = empty.clone().on_cells(|p: &Point| {
        let (u, v) = (p.unknown(temperature), p.test(temperature));
        p.get(&conductivity) * u.grad().dot(v.grad()) - v.value()
    });
    let rate = |steps: usize, milliseconds: f64| (space.dofs() * steps) as f64 / milliseconds * 1e-6;

    let (x, mut y) = (Vector::from_host(&bench.device, &noise(space.dofs()))?, space.zeros()?);
    let energy = empty.on_cells(|p: &Point| p.unknown(temperature).grad().norm().powi(2)).integrate(&x)?;
    let operator = Assembler::unconstrained(&form)?.operator(&x)?;
    let product = bench.median(|| (0..PRODUCTS).try_for_each(|_| operator.apply(&x, &mut y)))? / PRODUCTS as f64;
    bench.check("the energy of random unknowns", y.dot(&x)?, energy, [1e-11, 1e-4])?;
    bench.report("dofs", space.dofs() as f64);
    bench.report("product_ms", product);
    drop(operator);
    if !is_solved {
        bench.report("gdofs_per_s", rate(1, product));
        return Ok(());
    }

    let walls = Constraints::new(&space).fix_boundary(temperature, 0.0)?;
    let mut assembler = Assembler::new(&form, &walls)?;
    let ((mut operator, load), [setup, _]) = bench.once(|| assembler.operator_system())?;
    bench.report("setup_ms", setup);
    bench.report("diagonal_ms", bench.once(|| operator.update(&x))?.1[0]);
    let steps = if bench.device.kind() == BackendKind::Cpu { 10 } else { 200 };
    let mut solver = Cg::new().preconditioner(Identity).tolerance(1e-30).max_iterations(steps).accept_unconverged();
    let (solution, [time, _]) = bench.once(|| solver.solve(&operator, &load))?;
    // Each iterate of CG is orthogonal to its residual, which the assembler computes in its own way.
    assembler.residual(&solution, &mut y)?;
    let work = load.dot(&solution)?;
    bench.check("the energy of the last iterate", work + y.dot(&solution)?, work, [1e-6, 5e-2])?;
    bench.report("gdofs_per_s", rate(solution.report.iterations, time));
    Ok(())
}
