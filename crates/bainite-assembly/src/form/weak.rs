//! The flux and the tangent of an integrand, and what fingerprints prove about them.

use std::ops::Range;

use bainite_error::{Result, ensure};
use bainite_kernel::{Expr, Program, derivatives, fingerprint};
use rustc_hash::FxHashMap;

use super::integrand::{Integrand, Quantity, Role};

pub(crate) fn random_inputs(count: usize, round: u64) -> Vec<u64> {
    (0..count as u64).map(|input| fingerprint::random(round << 32 | input)).collect()
}

/// Whether the first `count` outputs are affine in the inputs that vary: f(a + b) + f(0) = f(a) + f(b).
pub(crate) fn is_affine(program: &Program, count: usize, varies: &dyn Fn(usize) -> bool) -> bool {
    let [a, b] = [1, 2].map(|round| random_inputs(program.input_count(), round));
    let at = |value: &dyn Fn(usize) -> u64| {
        program.fingerprints(&(0..a.len()).map(|k| if varies(k) { value(k) } else { a[k] }).collect::<Vec<_>>())
    };
    let [sum, zero, first, second] = [at(&|k| fingerprint::add(a[k], b[k])), at(&|_| 0), at(&|k| a[k]), at(&|k| b[k])];
    (0..count).all(|i| fingerprint::add(sum[i], zero[i]) == fingerprint::add(first[i], second[i]))
}

/// Declares `count` inputs of the running trace.
pub(crate) fn inputs(count: usize) -> Vec<Expr> {
    (0..count).map(|_| Program::input()).collect()
}

/// A program without the outputs that are constant, or equal to another up to sign.
pub(crate) struct DistinctOutputs {
    /// The outputs that remain.
    pub program: Program,
    outputs: Vec<Output>,
}

#[derive(Clone, Copy, PartialEq)]
enum Output {
    Constant(f64),
    Computed { index: usize, negated: bool },
}

impl DistinctOutputs {
    pub fn new(full: &Program) -> Result<DistinctOutputs> {
        let prints = full.fingerprints(&random_inputs(full.input_count(), 0));
        let (mut outputs, mut seen) = (Vec::new(), FxHashMap::default());
        let program = Program::trace(|| {
            let mut kept = Vec::new();
            for (value, &print) in full.call(&inputs(full.input_count())).into_iter().zip(&prints) {
                outputs.push(match (value.constant(), seen.get(&print)) {
                    (Some(constant), _) => Output::Constant(constant),
                    _ if print == 0 => Output::Constant(0.0),
                    (_, Some(&known)) => known,
                    (_, None) => {
                        let (index, (negated, magnitude)) = (kept.len(), value.split_sign());
                        kept.push(magnitude);
                        seen.insert(fingerprint::neg(print), Output::Computed { index, negated: !negated });
                        seen.insert(print, Output::Computed { index, negated });
                        Output::Computed { index, negated }
                    }
                });
            }
            kept
        })?;
        Ok(DistinctOutputs { program, outputs })
    }

    /// Whether an output of the full program vanishes.
    pub fn is_zero(&self, output: usize) -> bool {
        matches!(self.outputs[output], Output::Constant(constant) if constant == 0.0)
    }

    /// Whether two outputs of the full program are equal.
    pub fn are_equal(&self, a: usize, b: usize) -> bool {
        self.outputs[a] == self.outputs[b]
    }

    /// Whether any of some outputs of the full program is computed from each input.
    pub fn inputs_of(&self, outputs: Range<usize>) -> Vec<bool> {
        let (dependencies, mut is_used) = (self.program.dependencies(), vec![false; self.program.input_count()]);
        for output in &self.outputs[outputs] {
            if let Output::Computed { index, .. } = *output {
                is_used.iter_mut().zip(&dependencies[index]).for_each(|(is_used, &uses)| *is_used |= uses);
            }
        }
        is_used
    }

    /// The outputs of the full program, from those that remain.
    pub fn expand(&self, computed: &[Expr]) -> Vec<Expr> {
        let value = |output: &Output| match *output {
            Output::Constant(constant) => constant.into(),
            Output::Computed { index, negated: true } => -computed[index],
            Output::Computed { index, negated: false } => computed[index],
        };
        self.outputs.iter().map(value).collect()
    }

    /// The outputs of the full program.
    pub fn call(&self, inputs: &[Expr]) -> Vec<Expr> {
        self.expand(&self.program.call(inputs))
    }
}

/// An integrand that is linear in the test functions, differentiated.
pub(crate) struct WeakForm {
    /// The quantities of the test functions, as (operand, quantity).
    pub tests: Vec<(usize, Quantity)>,
    /// The quantities of the unknowns.
    pub unknowns: Vec<(usize, Quantity)>,
    /// Whether the flux is an affine function of the unknowns.
    pub is_linear: bool,
    /// The flux for each test quantity, then the tangent by rows, from the integrand's inputs.
    outputs: DistinctOutputs,
}

impl WeakForm {
    pub fn new(integrand: &Integrand) -> Result<WeakForm> {
        ensure!(integrand.routine.is_none(), Unsupported, "this needs a pointwise kernel, and not an element routine");
        WeakForm::for_assembly(integrand)
    }

    /// The same, or for an element routine the form without flux and tangent.
    pub fn for_assembly(integrand: &Integrand) -> Result<WeakForm> {
        let (tests, unknowns) = (integrand.inputs_of(Role::Test), integrand.inputs_of(Role::Unknown));
        let indices = |list: &[(usize, usize, Quantity)]| list.iter().map(|entry| entry.0).collect::<Vec<_>>();
        let (test_inputs, unknown_inputs, count) = (indices(&tests), indices(&unknowns), integrand.sources.len());
        let full = Program::trace(|| {
            let inputs = inputs(count);
            let pick = |indices: &[usize]| indices.iter().map(|&index| inputs[index]).collect::<Vec<_>>();
            let flux = derivatives(&integrand.program.call(&inputs)[..1], &pick(&test_inputs)).remove(0);
            let tangent = derivatives(&flux, &pick(&unknown_inputs));
            flux.into_iter().chain(tangent.into_iter().flatten()).collect()
        })?;

        let is_test = |input: usize| test_inputs.contains(&input);
        let mut untested = random_inputs(count, 1);
        test_inputs.iter().for_each(|&input| untested[input] = 0);
        ensure!(
            is_affine(&integrand.program, 1, &is_test) && integrand.program.fingerprints(&untested)[0] == 0,
            Kernel,
            "the integrand is not linear in the test functions: each term needs exactly one factor from `p.test(..)`"
        );
        let is_linear = is_affine(&full, tests.len(), &|input| unknown_inputs.contains(&input));

        let mut cells = integrand.routine.iter().flat_map(|routine| routine.by_group.iter().flatten());
        let is_linear = is_linear && cells.all(|cell| cell.is_linear);

        let quantities = |list: &[(usize, usize, Quantity)]| list.iter().map(|entry| (entry.1, entry.2)).collect();
        let outputs = DistinctOutputs::new(&full)?;
        Ok(WeakForm { tests: quantities(&tests), unknowns: quantities(&unknowns), is_linear, outputs })
    }

    /// Whether the tangent depends on each source of the `integrand` that this form comes from.
    pub fn tangent_sources(&self, integrand: &Integrand) -> Vec<bool> {
        let tangent = |rows: usize, columns: usize| rows..rows * (1 + columns);
        let mut is_used = self.outputs.inputs_of(tangent(self.tests.len(), self.unknowns.len()));
        for cell in integrand.routine.iter().flat_map(|routine| routine.by_group.iter().flatten()) {
            let inputs = cell.outputs.inputs_of(tangent(cell.rows.len(), cell.columns.len()));
            let of_sources = &inputs[inputs.len() - cell.sources.len()..];
            cell.sources.iter().zip(of_sources).for_each(|(&(source, _), &uses)| is_used[source] |= uses);
        }
        is_used
    }

    /// The flux, and the tangent by rows, at the integrand's inputs.
    pub fn call(&self, inputs: &[Expr]) -> (Vec<Expr>, Vec<Expr>) {
        let mut flux = self.outputs.call(inputs);
        let tangent = flux.split_off(self.tests.len());
        (flux, tangent)
    }
}
