//! Each component of a field that is not a vector is solved to its own size.

use bainite_assembly::{Assembler, Form, Point};
use bainite_backend::{Device, Precision};
use bainite_element::Family::Lagrange;
use bainite_element::Shape::Quadrilateral;
use bainite_error::Result;
use bainite_kernel::Expr;
use bainite_mesh::Grid;
use bainite_solve::{Cg, Gmres, Jacobi, Newton, Report};
use bainite_space::{Constraints, Space};
use bainite_sparse::Vector;
use bainite_testing::{devices, is_software, runs_on};

/// The last of `count` species solves −c″ = `source`, and is 0.375 · `source` in the middle. The rest react fast, and
/// are about 1. Gives that value by each solver, from a first guess that is `guess` everywhere.
fn last_species(device: &Device, cells: usize, count: usize, source: f64, guess: f64) -> Result<[f64; 4]> {
    let mut space = Space::builder(&Grid::new(Quadrilateral, cells).build()?);
    let field = space.components("c", Lagrange(1), count);
    let space = space.build(device)?;
    let assembler = |cubic: f64| {
        let form = Form::new(&space).on_cells(|p: &Point| {
            let (c, v) = (p.unknown_components(field), p.test_components(field));
            let reaction = |c: Expr| 1e4 * (if cubic > 0.0 { c + cubic * c.powi(3) } else { c } - 1.0);
            let sink = |k: usize| if k + 1 == count { (-source).into() } else { reaction(c[k].value()) };
            (0..count).map(|k| c[k].grad().dot(v[k].grad()) + sink(k) * v[k].value()).sum::<Expr>()
        });
        Assembler::new(&form, &Constraints::new(&space).fix(field, "left", 0.0)?)
    };
    let (matrix, rhs) = assembler(0.0)?.system()?;
    let value = |solve: &dyn Fn(&mut Vector) -> Result<Report>| -> Result<f64> {
        let mut x = space.zeros()?;
        x.fill(guess)?;
        assert!(solve(&mut x)?.is_solved());
        Ok(space.value_at(field, &x, [0.5, 0.5, 0.0])?[count - 1])
    };
    Ok([
        value(&|x| Gmres::new().solve_into(&matrix, &rhs, x))?,
        value(&|x| Cg::new().solve_into(&matrix, &rhs, x))?,
        value(&|x| Cg::new().preconditioner(Jacobi::new()).solve_into(&matrix, &rhs, x))?,
        value(&|x| Newton::new().solve(&mut assembler(0.1)?, x))?,
    ])
}

#[test]
fn a_trace_species_is_as_accurate_as_the_rest() -> Result<()> {
    for device in devices() {
        let (source, allowed) = if device.precision() == Precision::F64 { (1e-9, 3e-6) } else { (1e-4, 1e-2) };
        for (cells, count) in [(24, 5), (8, 18)] {
            if !runs_on(&device, count < 18 || !is_software(&device), "software ends the loops over 18 modes") {
                continue;
            }
            let found = last_species(&device, cells, count, source, 0.0)?.map(|value| value / (0.375 * source));
            assert!(found.iter().all(|ratio| (ratio - 1.0).abs() < allowed), "{found:?} of {count} on {device}");
        }
    }
    Ok(())
}

#[test]
fn a_species_that_is_absent_is_zero_from_any_guess() -> Result<()> {
    for device in devices() {
        for guess in [0.0, 1.0] {
            let found = last_species(&device, 8, 5, 0.0, guess)?;
            assert!(found.iter().all(|value| value.abs() <= 1e-8 * guess), "{found:?} on {device}");
        }
    }
    Ok(())
}
