//! Operators without a matrix.
//!
//! The derivative of a form is a linear form, whose residual is the action. Cells write their parts of it side by side,
//! by a thread each or by a team of threads (`sum_factorisation`), and each unknown then sums its own (`gather`).

mod action;
mod diagonal;
mod gather;
mod sum_factorisation;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bainite_backend::{Device, Reals, Reduction};
use bainite_error::{ErrorKind, Result, ensure};
use bainite_space::{Condensation, Constraints, Diagonal, LocalVector, Snapshot, SquaredWeights};
use bainite_sparse::{Distribution, Hints, Matrix, Operator, Vector};

use crate::Assembler;
use crate::form::weak::WeakForm;
use crate::form::{Form, Parameter};
use crate::local::batch::{Arguments, Batch};
use crate::pass::WeakBatch;
use action::Action;
use diagonal::DiagonalPass;

/// The Jacobian of a form as an [`Operator`] that stores no entries: each product computes it again from the kernels.
///
/// It comes from [`Assembler::operator`] or [`Assembler::operator_system`], and acts as the assembler's matrix would,
/// constraints included. After the first, a product allocates nothing and gives the same bits for the same inputs.
///
/// Products and the diagonal follow the parameters, the data, the nodes and the assembler's time. A solver refuses a
/// right-hand side that such a change has made wrong; take a new one from
/// [`right_hand_side`](MatrixFree::right_hand_side).
#[derive(derive_more::Debug)]
#[debug("MatrixFree({} by {})", self.rows(), self.columns())]
pub struct MatrixFree {
    /// The linearised form.
    form: Form,
    arguments: Arguments,
    pieces: Vec<WeakBatch>,
    /// Where the form is linearised, unless it is linear.
    state: Option<Reals>,
    /// It assembles right-hand sides, and its condensation serves the products too, so that both have the same scales.
    assembler: Assembler,
    constrained_rows: Diagonal,
    /// The argument of a product with the constraints imposed, if there are any.
    imposed: Option<Reals>,
    argument: LocalVector,
    product: LocalVector,
    hints: Option<Arc<dyn Hints>>,
    cache: Mutex<OperatorCache>,
}

/// What is made or changed behind a shared reference.
struct OperatorCache {
    action: Action,
    /// The inputs that the diagonal and the scales of the constrained rows are for.
    inputs: Snapshot,
    diagonal: Option<StoredDiagonal>,
    /// The inner `None` says that there is no lower order.
    lower: Option<Option<LowerOrder>>,
}

struct StoredDiagonal {
    pass: DiagonalPass,
    ties: SquaredWeights,
    values: Reals,
    /// The entries of the constrained rows before they took their scales.
    unconstrained: Reals,
    is_current: bool,
}

struct LowerOrder {
    interpolation: Matrix,
    assembler: Assembler,
    matrix: Matrix,
    zeros: Vector,
}

impl MatrixFree {
    /// The Jacobian of `form`, which `assembler` assembles, at a `state` that it keeps.
    pub(crate) fn new(
        form: &Form,
        assembler: Assembler,
        time: &Parameter,
        constrained_rows: Diagonal,
        state: Option<Reals>,
    ) -> Result<MatrixFree> {
        let (form, constraints) = (form.linearised(state.as_ref())?, assembler.constraints());
        let terms = form.terms()?;
        let (arguments, mut pieces) = (Arguments::new(&form, &terms, time.clone()), Vec::new());
        for term in &terms {
            let weak = WeakForm::new(&term.integrand).map_err(|error| error.context(&term.name))?;
            pieces.extend(WeakBatch::all(Batch::of_term(&form, term, &arguments)?, weak));
        }
        pieces.retain(|piece| piece.batch.len > 0 && piece.batch.tests.blocks > 0);
        pieces.sort_by_key(|piece| !piece.batch.is_on_cells());
        let space = &form.trial_space;
        let operator = MatrixFree {
            cache: Mutex::new(OperatorCache {
                action: Action::new(&pieces)?,
                inputs: Snapshot::default(),
                diagonal: None,
                lower: None,
            }),
            imposed: (!assembler.condensation().is_empty())
                .then(|| space.device().allocate(space.local_dofs()))
                .transpose()?,
            argument: LocalVector::new(space),
            product: LocalVector::new(&form.test_space),
            hints: form.test_space.is(space).then(|| space.hints(constraints)),
            form,
            arguments,
            pieces,
            state,
            assembler,
            constrained_rows,
        };
        operator.refresh().map(|()| operator)
    }

    /// Moves to the Jacobian at `u`.
    ///
    /// # Errors
    /// If `u` is not a vector of the space, or the device fails.
    pub fn update(&mut self, u: &Vector) -> Result<()> {
        let local = self.argument.read(u, "the solution")?;
        self.state.iter().try_for_each(|state| state.copy_from(0, &local, 0..local.len()))?;
        self.refresh()
    }

    /// The right-hand side of a linear form for this operator, with the present loads and prescribed values.
    ///
    /// # Errors
    /// If the form is not linear in the unknowns, the vector does not fit, or the device fails.
    pub fn right_hand_side(&mut self, b: &mut Vector) -> Result<()> {
        self.follow_inputs()?;
        self.assembler.assemble_linear(None, b)
    }

    fn cache(&self) -> MutexGuard<'_, OperatorCache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn condensation(&self) -> &Condensation {
        self.assembler.condensation()
    }

    fn follow_inputs(&self) -> Result<()> {
        let is_current = self.cache().inputs.is_current();
        if is_current { Ok(()) } else { self.refresh() }
    }

    /// Whether `rhs` prescribes a value for an unknown without a diagonal entry. A matrix scales such a row by its
    /// other entries, which an operator does not have.
    fn prescribes_without_diagonal(&self, rhs: &Vector) -> Result<bool> {
        let (rhs, unknowns, cache) =
            (self.product.read(rhs, "the right-hand side")?, self.condensation().unknowns(), self.cache());
        let Some(StoredDiagonal { unconstrained, .. }) = &cache.diagonal else { return Ok(false) };
        let found = self.device().reduce("rows_without_diagonal", unknowns.len(), Reduction::Max, |row| {
            (unconstrained.load(row).equals(0.0) & !rhs.load(unknowns.load(row)).equals(0.0)).to_int()
        })?;
        self.form.test_space.anywhere(found > 0)
    }

    /// Forgets the diagonal, and computes it at once if the constrained rows take their scales from it.
    fn refresh(&self) -> Result<()> {
        self.cache().diagonal.iter_mut().for_each(|diagonal| diagonal.is_current = false);
        let needs_scales = !self.condensation().is_empty() && self.constrained_rows == Diagonal::Keep;
        if needs_scales {
            self.diagonal()?;
        }
        self.cache().inputs = self.assembler.matrix_snapshot();
        Ok(())
    }

    fn diagonal(&self) -> Result<Reals> {
        let mut cache = self.cache();
        let diagonal = match &mut cache.diagonal {
            Some(diagonal) => diagonal,
            absent => absent.insert(StoredDiagonal {
                pass: DiagonalPass::new(&self.pieces)?,
                ties: SquaredWeights::new(self.assembler.constraints())?,
                values: self.form.test_space.local_zeros()?,
                unconstrained: self.device().allocate(self.condensation().unknowns().len())?,
                is_current: false,
            }),
        };
        if !diagonal.is_current {
            let (values, condensation) = (&diagonal.values, self.condensation());
            diagonal.pass.run(&self.arguments, values)?;
            let is_kept = self.constrained_rows == Diagonal::Keep;
            if is_kept {
                condensation.set_scales(values)?;
            }
            diagonal.ties.add_to_masters(values)?;
            values.device().for_each("constrained_diagonal", condensation.unknowns().len(), |row| {
                let scale = if is_kept { condensation.scales().load(row) } else { 0.0.into() };
                diagonal.unconstrained.store(row, values.load(condensation.unknowns().load(row)));
                values.store(condensation.unknowns().load(row), scale);
            })?;
            diagonal.ties.add_to_masters(values)?;
            diagonal.is_current = true;
        }
        Ok(diagonal.values.clone())
    }

    fn apply_locally(&self, x: &Reals, y: &Reals) -> Result<()> {
        let (condensation, mut cache) = (self.condensation(), self.cache());
        let Some(imposed) = &self.imposed else { return cache.action.run(&self.arguments, x, y) };
        imposed.copy_from(0, x, 0..x.len())?;
        condensation.impose_zero(imposed)?;
        cache.action.run(&self.arguments, imposed, y)?;
        condensation.condense_residual(y)?;
        if self.constrained_rows == Diagonal::Keep { condensation.add_action(x, y) } else { Ok(()) }
    }

    fn new_lower_order(&self) -> Result<Option<LowerOrder>> {
        let lower: Option<(Constraints, Matrix)> = self.assembler.constraints().on_lower_order()?;
        let Some((constraints, interpolation)) = lower else { return Ok(None) };
        let form = self.form.with_functions_of(constraints.space())?;
        let mut assembler = match Assembler::with_clock(&form, &constraints, &self.arguments.time) {
            // A kernel cannot read a state that lives on a part of the mesh from another space.
            Err(cause) if cause.kind() == ErrorKind::Unsupported => return Ok(None),
            assembler => assembler?,
        };
        Ok(Some(LowerOrder { interpolation, matrix: assembler.matrix()?, zeros: assembler.vector()?, assembler }))
    }
}

impl Operator for MatrixFree {
    fn device(&self) -> &Device {
        self.form.test_space.device()
    }

    fn rows(&self) -> usize {
        self.form.test_space.dofs()
    }

    fn columns(&self) -> usize {
        self.form.trial_space.dofs()
    }

    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        self.follow_inputs()?;
        y.set_origin(Default::default());
        let argument = self.argument.read(x, "the vector to multiply")?;
        self.apply_locally(&argument, &self.product.target(y, "the vector for the product")?)?;
        self.product.finish(y)
    }

    /// At the master of a tie it leaves out what the tied unknowns couple with the master and with each other.
    fn diagonal_into(&self, diagonal: &mut Vector) -> Result<bool> {
        if self.hints.is_none() {
            return Ok(false);
        }
        self.follow_inputs()?;
        let target = self.product.target(diagonal, "the vector for the diagonal")?;
        target.copy_from(0, &self.diagonal()?, 0..target.len())?;
        self.product.finish(diagonal).map(|()| true)
    }

    fn lower_order(&self) -> Result<Option<[Matrix; 2]>> {
        let mut cache = self.cache();
        if cache.lower.is_none() && self.hints.is_some() {
            cache.lower = Some(self.new_lower_order()?);
        }
        let Some(Some(lower)) = &mut cache.lower else { return Ok(None) };
        lower.assembler.jacobian(&lower.zeros, &mut lower.matrix)?;
        Ok(Some([lower.interpolation.share(), lower.matrix.share()]))
    }

    fn ensure_right_hand_side(&self, rhs: &Vector) -> Result<()> {
        const ADVICE: &str = "take a new one from the operator's `right_hand_side`";
        rhs.ensure_numbered(Some(self.form.test_space.numbering()), "the right-hand side")?;
        let Some(lifting) = rhs.origin().lifting else { return Ok(()) };
        let is_current = lifting.inputs == self.assembler.matrix_snapshot().digest();
        ensure!(is_current, Invalid, "the operator has changed since this right-hand side was assembled; {ADVICE}");
        let differs = lifting.is_assembled && self.prescribes_without_diagonal(rhs)?;
        ensure!(!differs, Invalid, "this right-hand side scales its prescribed values for a matrix; {ADVICE}");
        Ok(())
    }

    fn known_hints(&self) -> Option<&Arc<dyn Hints>> {
        self.hints.as_ref()
    }

    fn distribution(&self) -> Option<&Distribution> {
        Some(self.form.test_space.distribution())
    }
}
