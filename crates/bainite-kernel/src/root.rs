//! A local Newton iteration.

use std::sync::Arc;

use bainite_error::Result;

use crate::capture::{Closure, capture};
use crate::control::{Var, while_loop};
use crate::derivative::{derivatives, rounding};
use crate::expr::Expr;
use crate::int::Bool;
use crate::intrinsic::{Intrinsic, device_epsilon};
use crate::lu::Lu;
use crate::program::Program;
use crate::tape::fail;

const MOST_EVALUATIONS: f64 = 200.0;

/// The `x` near `initial` at which `residual(x)` is zero, by Newton's method. The closure may use any value of the
/// kernel. [`Real::find_root`](crate::Real::find_root) is the same for code that also runs on plain numbers.
///
/// Derivatives of the root, of any order, come from the implicit function theorem, so a tangent is consistent.
///
/// The iteration ends when each residual is as small as the rounding of its own terms, whatever the units and the
/// precision. A step that leaves the residual's domain is halved; there is no other line search. The result is NaN if
/// 200 evaluations find no root. That does no harm in a value that `select` does not take, and a kernel skips the
/// iteration there if the condition does not depend on it.
///
/// ```
/// # use bainite_kernel::{Expr, find_root};
/// let area = Expr::from(2.0);
/// let [side] = find_root([Expr::ONE], |[side]| [side * side - area]);
/// # assert!((side.constant().unwrap() - 2f64.sqrt()).abs() < 1e-15);
/// ```
pub fn find_root<const N: usize>(initial: [Expr; N], residual: impl FnOnce([Expr; N]) -> [Expr; N]) -> [Expr; N] {
    let root = root(&initial, Box::new(|x| residual(std::array::from_fn(|i| x[i])).to_vec()));
    std::array::from_fn(|i| root.as_ref().map_or(f64::NAN.into(), |root| root[i]))
}

fn root(initial: &[Expr], residual: Closure) -> Option<Vec<Expr>> {
    let (residual, parameters) = capture(initial.len(), residual).filter(|_| !initial.is_empty())?;
    let system = RootSystem::new(&residual).map_err(fail).ok()?;
    Some(Intrinsic::Root(Arc::new(system)).apply(&[initial, &parameters].concat()))
}

/// Equations, as programs of the unknowns followed by the parameters.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct RootSystem {
    unknowns: usize,
    /// The residuals, the bounds of their rounding, and the Jacobian.
    linearised: Program,
    /// Each residual's derivatives by the unknowns and the parameters.
    gradients: Program,
}

/// What one evaluation hands to the next.
struct Iterate {
    /// The point to evaluate, and in the end the result.
    x: Vec<Expr>,
    /// The last point with a finite step.
    base: Vec<Expr>,
    /// The residuals that the rounding of that step can leave.
    step_rounding: Vec<Expr>,
    /// Whether the residuals at `base` were no more than the rounding of the step before.
    was_close: Bool,
    evaluations: Expr,
    goes_on: Bool,
}

impl Iterate {
    fn new(initial: &[Expr], goes_on: Bool) -> Iterate {
        let (x, step_rounding) = (initial.to_vec(), vec![Expr::ZERO; initial.len()]);
        Iterate { base: x.clone(), x, step_rounding, was_close: false.into(), evaluations: Expr::ZERO, goes_on }
    }

    fn to_reals(&self) -> Vec<Expr> {
        let rest = [self.was_close.select(1.0, 0.0), self.evaluations, self.goes_on.select(1.0, 0.0)];
        [&self.x, &self.base, &self.step_rounding, &rest[..]].concat()
    }

    fn from_reals(reals: &[Expr]) -> Iterate {
        let n = reals.len() / 3 - 1;
        let [x, base, step_rounding] = [0, 1, 2].map(|part| reals[part * n..][..n].to_vec());
        let [was_close, evaluations, goes_on] = [0, 1, 2].map(|i| reals[3 * n + i]);
        Iterate { x, base, step_rounding, was_close: was_close.equals(1.0), evaluations, goes_on: goes_on.equals(1.0) }
    }
}

fn all(count: usize, condition: impl Fn(usize) -> Bool) -> Bool {
    (0..count).fold(true.into(), |all, i| all & condition(i))
}

impl RootSystem {
    fn new(residual: &Program) -> Result<RootSystem> {
        let (unknowns, inputs) = (residual.output_count(), residual.input_count());
        let linearised = Program::trace_on(inputs, |inputs| {
            let (residuals, x) = (residual.call(inputs), &inputs[..unknowns]);
            let (bounds, jacobian) = (rounding(&residuals, x), derivatives(&residuals, x).concat());
            [residuals, bounds, jacobian].concat()
        })?;
        let gradients = Program::trace_on(inputs, |inputs| derivatives(&residual.call(inputs), inputs).concat())?;
        Ok(RootSystem { unknowns, linearised, gradients })
    }

    pub fn unknowns(&self) -> usize {
        self.unknowns
    }

    /// The derivatives of one component of the `root` by the first guess, which are zero, and by the parameters.
    pub fn gradient(&self, component: usize, root: &[Expr], arguments: &[Expr]) -> Vec<Expr> {
        let n = self.unknowns;
        let gradients = self.gradients.call(&[root, &arguments[n..]].concat());
        let rows: Vec<_> = gradients.chunks(arguments.len()).collect();
        let jacobian: Vec<Expr> = rows.iter().flat_map(|row| row[..n].to_vec()).collect();
        let inverse = if n == 1 { vec![jacobian[0].recip()] } else { Intrinsic::Inverse(n).apply(&jacobian) };
        let by_parameter = |p: usize| -(0..n).map(|k| inverse[component * n + k] * rows[k][p]).sum::<Expr>();
        (0..arguments.len()).map(|p| if p < n { Expr::ZERO } else { by_parameter(p) }).collect()
    }

    /// The root for constant arguments.
    pub fn solve_now(&self, arguments: &[Expr]) -> Vec<Expr> {
        let (initial, parameters) = arguments.split_at(self.unknowns);
        let mut iterate = Iterate::new(initial, true.into());
        while iterate.goes_on.constant() == Some(true) {
            iterate = self.advance(&iterate, parameters, f64::EPSILON.into());
        }
        iterate.x
    }

    /// The root where it is `wanted`, by a loop of the running routine.
    pub fn solve_in_loop(&self, wanted: Bool, arguments: &[Expr]) -> Vec<Expr> {
        let (initial, parameters) = arguments.split_at(self.unknowns);
        let epsilon = device_epsilon();
        let vars: Vec<Var<Expr>> = Iterate::new(initial, wanted).to_reals().into_iter().map(Var::new).collect();
        let read = || Iterate::from_reals(&vars.iter().map(|var| var.get()).collect::<Vec<_>>());
        while_loop(
            || read().goes_on,
            || {
                let next = self.advance(&read(), parameters, epsilon);
                vars.iter().zip(next.to_reals()).for_each(|(var, value)| var.set(value));
            },
        );
        read().x
    }

    fn advance(&self, now: &Iterate, parameters: &[Expr], epsilon: Expr) -> Iterate {
        let n = self.unknowns;
        let linearised = self.linearised.call(&[&now.x, parameters].concat());
        let (residuals, bounds, lu) = (&linearised[..n], &linearised[n..2 * n], Lu::new(n, &linearised[2 * n..]));
        let step = lu.solve(residuals);
        let is_defined = all(n, |i| residuals[i].is_finite() & bounds[i].is_finite());
        let can_step = is_defined & all(n, |i| (now.x[i] - step[i]).is_finite());

        // The tolerance widens slowly, for devices whose functions are less accurate than their arithmetic.
        let evaluations = now.evaluations + 1.0;
        let tolerance = 4.0 * epsilon * evaluations;
        let is_solved = all(n, |i| residuals[i].abs().le(tolerance * bounds[i]));
        // An unknown whose root is zero holds only the rounding of the steps, which is never small beside itself.
        let is_close = is_defined & all(n, |i| residuals[i].abs().le(tolerance * (bounds[i] + now.step_rounding[i])));
        let has_converged = is_defined & is_solved | is_close & now.was_close;
        let can_go_on = evaluations.lt(MOST_EVALUATIONS) & (can_step | now.evaluations.gt(0.0));

        let next = |i: usize| {
            let without_step = has_converged.select(now.x[i], 0.5 * (now.x[i] + now.base[i]));
            (has_converged | can_go_on).select(can_step.select(now.x[i] - step[i], without_step), f64::NAN)
        };
        Iterate {
            x: (0..n).map(next).collect(),
            base: (0..n).map(|i| can_step.select(now.x[i], now.base[i])).collect(),
            step_rounding: lu.rounding(&step).into_iter().map(|x| (can_step & x.is_finite()).select(x, 0.0)).collect(),
            was_close: is_close,
            evaluations,
            goes_on: !has_converged & can_go_on,
        }
    }
}
