//! A user's own problem, solver and operator are served as the built-in ones are.

use std::sync::{Arc, Mutex};

use bainite_assembly::{Assembler, Form, Point, Theta};
use bainite_backend::Device;
use bainite_element::Shape::{Hexahedron, Quadrilateral};
use bainite_error::Result;
use bainite_solve::{Cg, LinearSolver, Lu, Multigrid, Newton, NonlinearProblem, Outcome, Report};
use bainite_space::Constraints;
use bainite_sparse::{HostMatrix, Matrix, Operator, Vector};
use bainite_testing::devices;

use crate::models::{irregular, scalar_space, solid};

struct Wrapped<T>(T);

impl NonlinearProblem for Wrapped<Assembler> {
    fn matrix(&mut self) -> Result<Matrix> {
        self.0.matrix()
    }

    fn residual(&mut self, u: &Vector, r: &mut Vector) -> Result<()> {
        self.0.residual(u, r)
    }

    fn jacobian(&mut self, u: &Vector, jacobian: &mut Matrix) -> Result<()> {
        self.0.jacobian(u, jacobian)
    }

    fn impose(&mut self, u: &mut Vector) -> Result<()> {
        self.0.impose(u)
    }
}

impl LinearSolver for Wrapped<(Cg, Arc<Mutex<Vec<f64>>>)> {
    fn prepare(&mut self, operator: &dyn Operator, rhs: &Vector) -> Result<()> {
        self.0.0.prepare(operator, rhs)
    }

    fn solve_prepared(&mut self, operator: &dyn Operator, rhs: &Vector, x: &mut Vector) -> Result<Report> {
        self.0.0.solve_prepared(operator, rhs, x)
    }

    fn solve_step(&mut self, tolerance: f64, operator: &dyn Operator, rhs: &Vector, x: &mut Vector) -> Result<Report> {
        self.0.1.lock().unwrap().push(tolerance);
        self.0.0.solve_step(tolerance, operator, rhs, x)
    }
}

impl<T: Operator> Operator for Wrapped<T> {
    fn device(&self) -> &Device {
        self.0.device()
    }

    fn rows(&self) -> usize {
        self.0.rows()
    }

    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        self.0.apply(x, y)
    }

    fn approximation(&self) -> Option<&dyn Operator> {
        Some(&self.0)
    }
}

#[test]
fn newton_takes_the_same_steps_with_a_users_problem_and_solver() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &irregular(Quadrilateral, 20)?, 1)?;
    let form = Form::new(&space).on_cells(|p: &Point| {
        p.unknown(u).grad().dot(p.test(u).grad()) + (p.unknown(u).value().powi(3) - 50.0) * p.test(u).value()
    });
    let mut assembler = Assembler::new(&form, &Constraints::new(&space).fix_boundary(u, 0.0)?)?;
    let (mut expected, mut found, tolerances) = (space.zeros()?, space.zeros()?, Arc::new(Mutex::new(Vec::new())));
    let report = Newton::new().linear_solver(Cg::new()).solve(&mut assembler, &mut expected)?;
    Newton::new().linear_solver(Wrapped((Cg::new(), tolerances.clone()))).solve(&mut Wrapped(assembler), &mut found)?;
    let tolerances = tolerances.lock().unwrap();
    assert!(tolerances.len() == report.iterations && tolerances[0] == 1e-4, "{tolerances:?}");
    assert_eq!(found.to_host()?, expected.to_host()?);
    Ok(())
}

#[test]
fn a_users_operator_gets_the_multigrid_of_its_approximation() -> Result<()> {
    for device in devices() {
        let (matrix, rhs) = solid(&device, &irregular(Hexahedron, 8)?, 1, 3)?;
        let (expected, found) = (Cg::new().solve(&matrix, &rhs)?, Cg::new().solve(&Wrapped(Wrapped(matrix)), &rhs)?);
        assert_eq!((found.report, found.to_host()?), (expected.report, expected.to_host()?));
    }
    Ok(())
}

#[test]
fn a_users_operator_is_refused_where_rounding_spoils_its_matrix() -> Result<()> {
    // A stiff chain on one soft spring. Rounding its entries may change that spring by 0.1%.
    let (device, size) = (&devices()[0], 20);
    let stiff = 0.05 / device.precision().epsilon();
    let link = |i: usize| [(i, i, stiff), (i, i + 1, -stiff), (i + 1, i, -stiff), (i + 1, i + 1, stiff)];
    let matrix = HostMatrix::from_triplets(size, size, (0..size - 1).flat_map(link).chain([(0, 0, 1000.3)]))?;
    let (matrix, rhs) = (matrix.to_device(device)?, Vector::from_host(device, &vec![1.0 / 3.0; size])?);
    let own = Lu::new().solve(&matrix, &rhs).map(|solution| solution.report);
    let wrapped = Lu::new().solve(&Wrapped(matrix), &rhs).map(|solution| solution.report);
    assert!(own.as_ref().is_err_and(|error| error.to_string().contains("rounding may put")), "{own:?}");
    assert_eq!(wrapped, own);
    Ok(())
}

/// Gives a share of the solution, and reports the given outcome.
struct Partial(f64, Outcome);

impl LinearSolver for Partial {
    fn prepare(&mut self, _: &dyn Operator, _: &Vector) -> Result<()> {
        Ok(())
    }

    fn solve_prepared(&mut self, operator: &dyn Operator, rhs: &Vector, x: &mut Vector) -> Result<Report> {
        Lu::new().solve_into(operator, rhs, x)?;
        x.scale(self.0)?;
        Ok(Report::new(self.1, 1, 1.0 - self.0))
    }
}

#[test]
fn newton_blames_a_linear_solver_that_does_not_solve() -> Result<()> {
    let (space, u) = scalar_space(&devices()[0], &irregular(Quadrilateral, 4)?, 2)?;
    let form = Form::new(&space).on_cells(|p: &Point| p.unknown(u).grad().dot(p.test(u).grad()) - p.test(u).value());
    let mass = Form::new(&space).on_cells(|p: &Point| p.unknown(u).value() * p.test(u).value());
    let cubic = form.clone().on_cells(|p: &Point| p.unknown(u).value().powi(3) * p.test(u).value());
    let held = Constraints::new(&space).fix(u, "left", 0.0)?;
    let newton = |share, outcome| Newton::new().linear_solver(Partial(share, outcome));
    let mut x = space.zeros()?;
    newton(1.0, Outcome::Converged).solve(&mut Assembler::new(&form, &held)?, &mut x)?;
    assert!((space.value_at(u, &x, [0.5, 0.5, 0.0])? - 0.375).abs() < 1e-4);
    for (share, outcome) in [(0.0, Outcome::Converged), (0.0, Outcome::IterationLimit), (1e-9, Outcome::Converged)] {
        for (form, guess) in [(&form, 0.0), (&form, 1.0), (&cubic, 0.0), (&cubic, 1.0)] {
            x.fill(guess)?;
            let stepped = Theta::new(&mass, form, &held, 1.0)?.newton(newton(share, outcome)).step(&mut x, 1e6);
            let solved = newton(share, outcome).solve(&mut Assembler::new(form, &held)?, &mut x);
            for error in [stepped.unwrap_err(), solved.unwrap_err()] {
                assert!(error.to_string().contains("The linear solver's step"), "{share} from {guess}: {error}");
            }
        }
    }
    Ok(())
}

/// The sum of two matrices, with the first as its approximation.
struct Sum(Matrix, Matrix);

impl Operator for Sum {
    fn device(&self) -> &Device {
        self.0.device()
    }

    fn rows(&self) -> usize {
        self.0.rows()
    }

    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        self.0.multiply(x, y)?;
        self.1.multiply_add(1.0, x, 1.0, y)
    }

    fn approximation(&self) -> Option<&dyn Operator> {
        Some(&self.0)
    }
}

#[test]
fn a_singular_approximation_is_named_and_can_be_allowed() -> Result<()> {
    for device in devices() {
        let (space, u) = scalar_space(&device, &irregular(Quadrilateral, 8)?, 2)?;
        let stiffness = Form::new(&space).on_cells(|p: &Point| p.unknown(u).grad().dot(p.test(u).grad()));
        let mass = Form::new(&space).on_cells(|p: &Point| (p.unknown(u).value() - 1.0) * p.test(u).value());
        let (mass, rhs) = Assembler::unconstrained(&mass)?.system()?;
        let sum = Sum(Assembler::unconstrained(&stiffness)?.system()?.0, mass);
        let error = Cg::new().solve(&sum, &rhs).unwrap_err().to_string();
        assert!(error.contains("`approximation`") && error.contains("allow_singular"), "{error}");
        let found = Cg::new().preconditioner(Multigrid::new().allow_singular()).solve(&sum, &rhs)?.to_host()?;
        let allowed = 1e-7 + 1e4 * device.precision().epsilon();
        assert!(found.iter().all(|value| (value - 1.0).abs() < allowed), "{found:?} on {device}");
    }
    Ok(())
}
