//! Eigenvalues that can be differentiated.
//!
//! For K x = λ M x with symmetric matrices, dλ = xᵀ (dK − λ dM) x / xᵀ M x. That needs no adjoint equation.

use bainite_assembly::{Assembler, Differentiated, Form, FormDerivative};
use bainite_error::{Result, bail, ensure};
use bainite_solve::{Lobpcg, Modes, Newton, ShiftInvert, is_symmetric};
use bainite_space::{Components, Constraints, Function, Parameter, Snapshot};
use bainite_sparse::{Matrix, Vector};

use crate::gradients::{Gradients, ensure_current};
use crate::{Control, Cotangent, Problem};

/// Eigenvalues count as one if they differ by less than this share, or by less than 1,000 roundings.
const LEAST_GAP: f64 = 1e-6;

/// The eigenvalues of two linear, symmetric forms, which can be differentiated by some [`Control`]s.
#[derive(derive_more::Debug)]
#[debug("Eigenproblem {{ controls: {:?}, .. }}", gradients.controls)]
pub struct Eigenproblem {
    count: usize,
    solver: Solver,
    sides: [Side; 2],
    gradients: Gradients,
    preload: Option<Preload>,
    /// With one mode more than is wanted, if there is one, to show whether the last is repeated.
    modes: Option<Modes>,
    solved: Option<Snapshot>,
}

enum Solver {
    Vibration(Lobpcg),
    Buckling(ShiftInvert),
}

/// K or M.
struct Side {
    form: Form,
    assembler: Assembler,
    matrix: Matrix,
    /// Built once all sinks are known.
    derivative: Option<FormDerivative>,
}

/// The problem whose solution the forms read as a function, and the gradient by that function.
struct Preload {
    problem: Problem,
    function: Function<Components>,
    cotangent: Vector,
}

impl Eigenproblem {
    /// The `count` lowest eigenvalues of K x = λ M x, by [`Lobpcg`]. Loads and prescribed values take no part.
    ///
    /// # Errors
    /// If a form is invalid, is not linear or has an element routine, the mesh is distributed, a control is given twice,
    /// or there are not that many modes.
    pub fn modes(
        stiffness: &Form,
        mass: &Form,
        constraints: &Constraints,
        controls: &[Control],
        count: usize,
    ) -> Result<Eigenproblem> {
        Eigenproblem::new([stiffness, mass], constraints, controls, count, |all| Solver::Vibration(Lobpcg::new(all)))
    }

    /// The `count` factors λ nearest zero that make K + λ K_g singular, from the smallest in size, by [`ShiftInvert`].
    ///
    /// Use [`with_preload`](Eigenproblem::with_preload) to let the stress in K_g follow the controls.
    ///
    /// # Errors
    /// As [`modes`](Eigenproblem::modes).
    pub fn buckling(
        stiffness: &Form,
        geometric: &Form,
        constraints: &Constraints,
        controls: &[Control],
        count: usize,
    ) -> Result<Eigenproblem> {
        let solver = |all| Solver::Buckling(ShiftInvert::new(all, 0.0));
        Eigenproblem::new([stiffness, geometric], constraints, controls, count, solver)
    }

    fn new(
        forms: [&Form; 2],
        constraints: &Constraints,
        controls: &[Control],
        count: usize,
        solver: fn(usize) -> Solver,
    ) -> Result<Eigenproblem> {
        constraints.space().refuse_distributed("a gradient", "Solve on one rank.")?;
        let (mut gradients, free) =
            (Gradients::new(constraints.space().device(), controls)?, constraints.free_count()?);
        ensure!(
            (1..=free).contains(&count),
            Invalid,
            "{count} modes are wanted of a problem with {free} free unknowns"
        );
        let mut side = |form: &Form, shape: fn(Assembler) -> Assembler| {
            gradients.note_form(form)?;
            let mut assembler = shape(Assembler::new(form, constraints)?);
            ensure!(assembler.is_linear(), Kernel, "the forms of an eigenproblem must be linear in the unknowns");
            Ok(Side { form: form.clone(), matrix: assembler.matrix()?, assembler, derivative: None })
        };
        let sides = [side(forms[0], |plain| plain)?, side(forms[1], Assembler::with_zero_constrained_rows)?];
        let solver = solver(free.min(count + 1));
        Ok(Eigenproblem { count, solver, sides, gradients, preload: None, modes: None, solved: None })
    }

    /// The relative residual that the eigensolver reaches. The error of a gradient is about that, over the
    /// relative gap to the nearest other eigenvalue.
    #[must_use]
    pub fn tolerance(mut self, tolerance: f64) -> Eigenproblem {
        self.solver = match self.solver {
            Solver::Vibration(solver) => Solver::Vibration(solver.tolerance(tolerance)),
            Solver::Buckling(solver) => Solver::Buckling(solver.tolerance(tolerance)),
        };
        self
    }

    /// Starts each solve with a steady problem, whose solution goes to a `function` that the two forms read. Gradients
    /// then go through that problem too. It is solved by `newton`.
    ///
    /// # Errors
    /// As [`Problem::new`]; and if the function is a control or belongs to another space, or there is a preload already.
    pub fn with_preload<K>(
        mut self,
        form: &Form,
        constraints: &Constraints,
        function: &Function<K>,
        newton: Newton,
    ) -> Result<Eigenproblem> {
        ensure!(self.preload.is_none(), Invalid, "an eigenproblem has only one preload");
        let (input, problem) = (function.into(), Problem::new(form, constraints, &self.gradients.controls)?);
        ensure!(
            !self.gradients.has(&input),
            Invalid,
            "the function of a preload is computed, so it cannot be a control"
        );
        form.trial_space().ensure_fits(function.vector(), "the function of the preload")?;
        let cotangent = self.gradients.add(form.trial_space().device(), &input)?;
        self.sides.iter_mut().for_each(|side| side.derivative = None);
        let preload = Preload { problem: problem.newton(newton), function: function.as_components(), cotangent };
        Ok(Eigenproblem { preload: Some(preload), modes: None, solved: None, ..self })
    }

    /// Solves with the present inputs, and gives the eigenvalues.
    ///
    /// # Errors
    /// If the preload has no solution, a form is not symmetric, or the eigensolver fails.
    pub fn solve(&mut self) -> Result<&[f64]> {
        (self.modes, self.solved) = (None, None);
        if let Some(Preload { problem, function, .. }) = &mut self.preload {
            problem.solve()?;
            function.set(problem.solution()?)?;
            self.gradients.note(&problem.gradients.read, &problem.gradients.opaque);
        }
        let zeros = self.sides[0].assembler.vector()?;
        let mut largest = [0.0_f64; 2];
        for (Side { assembler, matrix, .. }, largest) in self.sides.iter_mut().zip(&mut largest) {
            assembler.jacobian(&zeros, matrix)?;
            *largest = Vector::from_values(matrix.values().clone()).max_norm()?;
            ensure!(largest.is_finite(), Invalid, "a form of the eigenproblem gives a NaN or an infinity");
            // The gradient would need the left eigenvector too.
            let is_symmetric = is_symmetric(matrix, &zeros)?;
            ensure!(is_symmetric, Unsupported, "the forms of an eigenproblem must be symmetric");
        }
        let [stiffness, mass] = &mut self.sides;
        let modes = match &mut self.solver {
            Solver::Vibration(solver) => solver.solve(&stiffness.matrix, &mass.matrix)?,
            Solver::Buckling(solver) => {
                ensure!(
                    largest[1] > 0.0,
                    Invalid,
                    "the geometric stiffness is zero, so no load buckles the body. Is the preload zero?"
                );
                mass.matrix.scale(-1.0)?;
                let mut modes = solver.solve(&stiffness.matrix, &mass.matrix)?;
                let mut pairs: Vec<_> = modes.values.drain(..).zip(modes.vectors.drain(..)).collect();
                pairs.sort_by(|a, b| a.0.abs().total_cmp(&b.0.abs()));
                (modes.values, modes.vectors) = pairs.into_iter().unzip();
                modes
            }
        };
        ensure!(
            modes.report.is_solved() && modes.values.len() >= self.count,
            Solver,
            "the eigensolver {}",
            modes.report
        );
        self.solved = Some(self.gradients.snapshot());
        Ok(&self.modes.insert(modes).values[..self.count])
    }

    /// The eigenvectors of the last solve, or none before the first.
    pub fn vectors(&self) -> &[Vector] {
        self.modes.as_ref().map_or(&[], |modes| &modes.vectors[..self.count])
    }

    /// The gradient of one eigenvalue, counted from 0: a vector for each control, in their order.
    ///
    /// # Errors
    /// As [`vjp`](Eigenproblem::vjp).
    pub fn gradient(&mut self, mode: usize) -> Result<Vec<Vector>> {
        ensure!(mode < self.count, Invalid, "there is no mode {mode}: {} are computed, numbered from 0", self.count);
        self.vjp(&(0..self.count).map(|other| f64::from(other == mode)).collect::<Vec<_>>())
    }

    /// The gradient of the sum of the eigenvalues times their `weights`.
    ///
    /// # Errors
    /// As [`Problem::vjp`]; and if repeated eigenvalues have different weights, since only their sum has a derivative.
    pub fn vjp(&mut self, weights: &[f64]) -> Result<Vec<Vector>> {
        ensure_current(self.solved.as_ref())?;
        self.gradients.ensure_differentiable()?;
        let (count, given) = (self.count, weights.len());
        ensure!(given == count, Invalid, "{count} eigenvalues are computed, and {given} weights are given");
        ensure!(weights.iter().all(|weight| weight.is_finite()), Invalid, "the weights {weights:?} are not finite");
        let Eigenproblem { modes: Some(modes), sides, gradients, solver, preload, .. } = self else {
            bail!(Invalid, "the problem has no solution yet; call `solve` first")
        };
        ensure_simple(modes, weights)?;
        gradients.clear()?;
        // In buckling M is minus the matrix of the second form.
        let (sign, mut image) =
            (if matches!(solver, Solver::Buckling(_)) { 1.0 } else { -1.0 }, modes.vectors[0].zeros_like()?);
        for ((&weight, value), x) in weights.iter().zip(&modes.values).zip(&modes.vectors).filter(|own| *own.0.0 != 0.0)
        {
            sides[1].matrix.multiply(x, &mut image)?;
            let weight = weight / image.dot(x)?;
            for (Side { form, derivative, .. }, factor) in sides.iter_mut().zip([1.0, sign * value]) {
                let new = || FormDerivative::new(form, Differentiated::Matrix, &Parameter::new(0.0), &gradients.sinks);
                derivative.get_or_insert_with(new).add(weight * factor, x, Some(x), None)?;
            }
        }
        if let Some(Preload { problem, cotangent, .. }) = preload {
            problem.differentiate(&Cotangent::new().with_solution(0, cotangent))?;
            gradients.add_those_of(&problem.gradients)?;
        }
        gradients.copies()
    }
}

/// Fails if neighbouring eigenvalues of one size have different weights. The one beyond the last weight has none.
fn ensure_simple(modes: &Modes, weights: &[f64]) -> Result<()> {
    let gap = LEAST_GAP.max(1e3 * modes.vectors[0].device().precision().epsilon());
    for (k, pair) in modes.values.windows(2).enumerate() {
        let is_repeated = (pair[0].abs() - pair[1].abs()).abs() <= gap * pair[1].abs();
        ensure!(
            !is_repeated || weights.get(k) == Some(weights.get(k + 1).unwrap_or(&0.0)),
            Unsupported,
            "eigenvalues {k} and {} are both of the size {:.6e}, and only their sum has a derivative. Compute both, \
             and give them equal weights in `vjp`",
            k + 1,
            pair[0].abs()
        );
    }
    Ok(())
}
