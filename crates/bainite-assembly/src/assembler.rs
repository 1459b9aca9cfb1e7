//! Residuals, Jacobians and linear systems of a form.

mod local;
mod operator;
mod passes;
mod problem;
mod reaction;
pub(crate) mod state;
pub(crate) mod tuning;
mod unrounded;

use std::sync::Arc;

use bainite_backend::Reals;
use bainite_error::{Result, bail, ensure};
use bainite_space::{Constraints, Diagonal, Enforcer, LocalVector, Revision, Snapshot, Space};
use bainite_sparse::{Layout, Lifting, Matrix, Origin, Pattern, Vector};

use crate::border::Border;
use crate::check::Checker;
use crate::form::loads::Loads;
use crate::form::weak::WeakForm;
use crate::form::{Form, Parameter};
use crate::integral::Stores;
use crate::internal::*;
use crate::local::batch::{Arguments, Batch};
use crate::local::pullback::State;
use crate::local::system::Request;
use crate::pass::{Pass, Piece};
use crate::plan::Plan;
use local::LocalMatrix;
use state::MatrixInputs;
use unrounded::LinearForm;

/// Assembles a form on its device.
///
/// The first call of each kind builds the pattern and the plan, and compiles. Later calls allocate and move no array,
/// and give the same bits for the same inputs.
///
/// With constraints, the rows and columns of the constrained unknowns are condensed, which keeps a symmetric matrix
/// symmetric. A fixed unknown keeps the magnitude of its diagonal entry.
pub struct Assembler {
    form: Form,
    test_space: Space,
    trial_space: Space,
    constraints: Constraints,
    enforcer: Enforcer,
    /// Those of the form as it was written.
    batches: Vec<Arc<Batch>>,
    /// What the skeletons assemble: all but the border and the point loads.
    pieces: Vec<Piece>,
    /// Pieces of other forms, whose entries the pattern has too.
    reserved: Vec<Piece>,
    border: Border,
    loads: Loads,
    checker: Option<Checker>,
    is_checked: bool,
    /// The first kernel that is not linear in the unknowns.
    nonlinear: Option<String>,
    arguments: Arguments,
    plan: Plan,
    layout: Layout,
    diagonal: Diagonal,
    matrix_pass: Option<(Pass, Pattern)>,
    vector_pass: Option<Pass>,
    state: LocalVector,
    result: LocalVector,
    local_matrix: Option<LocalMatrix>,
    stores: Stores,
    /// The fixed values, and zero elsewhere.
    lift: Option<Reals>,
    matrix_inputs: MatrixInputs,
    /// Those inputs at the last assembly of a matrix, whose diagonal the enforcer knows.
    assembled: Option<Snapshot>,
    is_time_set: bool,
    /// A number that no other assembler has.
    identity: Revision,
    linear_form: Option<Arc<LinearForm>>,
}

impl Assembler {
    /// The assembler of a form under constraints.
    ///
    /// # Errors
    /// If the form is invalid, is not linear in the test functions or names a set that does not exist, or if the
    /// constraints contradict each other or belong to another space.
    pub fn new(form: &Form, constraints: &Constraints) -> Result<Assembler> {
        Assembler::sharing_time(form, constraints, Parameter::new(0.0))
    }

    fn sharing_time(form: &Form, constraints: &Constraints, time: Parameter) -> Result<Assembler> {
        let (test_space, trial_space) = (form.test_space.clone(), form.trial_space.clone());
        let (terms, enforcer) = (form.terms()?, Enforcer::for_vectors(constraints)?);
        ensure!(constraints.space().is(&trial_space), Invalid, "the constraints belong to another space than the form");
        ensure!(
            enforcer.is_empty() || test_space.is(&trial_space),
            Unsupported,
            "constraints need a form whose test functions and unknowns are from one space"
        );
        let (mut arguments, mut pieces, mut nonlinear) = (Arguments::new(form, &terms), Vec::new(), None);
        arguments.time = time;
        let mut matrix_inputs = MatrixInputs::new(form);
        let (mut border, mut batches) = (Border::new(form, &arguments), Vec::new());
        for term in &terms {
            let weak = WeakForm::for_assembly(&term.integrand).map_err(|error| error.context(&term.name))?;
            nonlinear = nonlinear.or((!weak.is_linear).then(|| term.name.clone()));
            matrix_inputs.add(term, &weak, &arguments.time);
            let own = Batch::of_term(form, term, &arguments)?;
            pieces.extend(border.split(term, weak, &own)?);
            batches.extend(own);
        }
        // The first piece can write where the others add.
        pieces.sort_by_key(|piece| !piece.batch.is_on_cells());
        Ok(Assembler {
            form: form.clone(),
            state: LocalVector::new(&trial_space),
            result: LocalVector::new(&test_space),
            local_matrix: None,
            test_space,
            trial_space,
            constraints: constraints.clone(),
            enforcer,
            stores: Stores::new(batches.iter()),
            loads: Loads::new(form, &arguments)?,
            checker: None,
            is_checked: false,
            batches,
            border,
            pieces,
            nonlinear,
            arguments,
            plan: Plan::default(),
            layout: Layout::Csr,
            diagonal: Diagonal::Keep,
            matrix_pass: None,
            vector_pass: None,
            lift: None,
            reserved: Vec::new(),
            matrix_inputs,
            assembled: None,
            is_time_set: false,
            identity: Revision::unique(),
            linear_form: None,
        })
    }

    /// The assembler of a form without constraints.
    ///
    /// # Errors
    /// As [`new`](Assembler::new).
    pub fn unconstrained(form: &Form) -> Result<Assembler> {
        Assembler::new(form, &Constraints::new(&form.trial_space))
    }

    /// Follows `plan` in place of the library's choice. Matrices made before no longer fit.
    #[must_use]
    pub fn with_plan(self, plan: Plan) -> Assembler {
        Assembler { plan, matrix_pass: None, vector_pass: None, ..self }
    }

    /// Stores matrices by rows, as is the default, or by columns. Matrices made before no longer fit.
    #[must_use]
    pub fn with_layout(self, layout: Layout) -> Assembler {
        Assembler { layout, matrix_pass: None, ..self }
    }

    /// Leaves the constrained rows and columns zero, as another library's eigensolver needs of a mass matrix.
    #[must_use]
    pub fn with_zero_constrained_rows(self) -> Assembler {
        Assembler { diagonal: Diagonal::Zero, ..self }
    }

    /// [`check`](Assembler::check)s the kernels before each assembly, which takes time and waits for the device.
    #[must_use]
    pub fn checked(self) -> Assembler {
        Assembler { is_checked: true, ..self }
    }

    /// Looks for a kernel whose residual or tangent at `u` is NaN or infinite.
    ///
    /// # Errors
    /// If there is one. The message names it, and the first such cell as the mesh file numbers it.
    pub fn check(&mut self, u: &Vector) -> Result<()> {
        self.at_set_time(u, |this| this.check_at(&this.state(u)?))
    }

    fn check_at(&mut self, state: &Reals) -> Result<()> {
        let checker = self.checker.take().map_or_else(|| Checker::new(&self.batches), Ok)?;
        self.trial_space.agree(self.checker.insert(checker).run(state))
    }

    /// The space of the unknowns.
    pub fn space(&self) -> &Space {
        &self.trial_space
    }

    /// The constraints.
    pub fn constraints(&self) -> &Constraints {
        &self.constraints
    }

    /// Whether the form is linear in the unknowns.
    pub fn is_linear(&self) -> bool {
        self.nonlinear.is_none()
    }

    /// Sets the time that kernels and prescribed values see. It starts at zero.
    ///
    /// A solution remembers the time of its assembly, and results that are computed from it see that time.
    ///
    /// # Errors
    /// If the time is not finite, or a prescribed value then.
    pub fn set_time(&mut self, time: f64) -> Result<()> {
        ensure!(time.is_finite(), Invalid, "the time of an assembly is {time}");
        self.arguments.time.set(time);
        self.is_time_set = true;
        self.trial_space.note_time(time);
        self.enforcer.set_time(time)
    }

    fn is_transposed(&self) -> bool {
        self.layout == Layout::Csc
    }

    /// The complete plan of the matrix, for each batch of like cells or facets of each integral.
    ///
    /// # Errors
    /// If the plan does not suit the elements or the device, or memory runs out.
    pub fn plans(&mut self) -> Result<Vec<Plan>> {
        Ok(self.matrix_pass()?.0.plans())
    }

    /// A matrix of zeros with the form's pattern.
    ///
    /// # Errors
    /// If the plan does not suit the elements or the device, or memory runs out.
    pub fn matrix(&mut self) -> Result<Matrix> {
        let pattern = self.matrix_pass()?.1.clone();
        let distributed = self.local_matrix.as_ref().map(|local| local.split.zeros());
        let mut matrix = distributed.unwrap_or_else(|| Matrix::zeros(&pattern, self.layout))?;
        if self.test_space.is(&self.trial_space) {
            matrix.set_hints(self.trial_space.hints(&self.constraints));
        }
        Ok(matrix)
    }

    /// A vector of zeros, one for each test function.
    ///
    /// # Errors
    /// If memory runs out.
    pub fn vector(&self) -> Result<Vector> {
        // A solver shapes the solution after the right-hand side, and that solution is a vector of the other space.
        let (zeros, is_square) = (self.test_space.zeros()?, self.test_space.dofs() == self.trial_space.dofs());
        Ok(if is_square && !self.test_space.is(&self.trial_space) { zeros.numbered(None) } else { zeros })
    }

    /// What one pass computes of a state, a matrix and a vector, and which of them it takes.
    fn request<'a>(&self, arrays: [Option<&'a Reals>; 3], is_negated: bool) -> (Request, [Option<&'a Reals>; 3]) {
        let [state, matrix, vector] = arrays;
        let is_transposed = matrix.is_some() && self.is_transposed();
        let vector = vector.filter(|_| !is_transposed);
        let known = if state.is_some() { State::Given } else { State::Zero };
        let request =
            Request { matrix: matrix.is_some(), vector: vector.is_some(), is_transposed, is_negated, state: known };
        (request, [state, matrix, vector])
    }

    /// The state at which a linear form is assembled: the fixed values and zero elsewhere, or none if none is read.
    fn linear_state(&mut self) -> Result<Option<Reals>> {
        if self.enforcer.is_empty() && !self.is_checked {
            return Ok(self.border.zeros());
        }
        let lift = self.lift.take().map_or_else(|| self.trial_space.local_zeros(), Ok)?;
        self.enforcer.impose_values(self.lift.insert(lift))?;
        Ok(self.lift.clone())
    }

    /// Assembles without the constraints.
    fn assemble(
        &mut self,
        state: Option<&Reals>,
        a: Option<&Reals>,
        vector: Option<&Reals>,
        is_negated: bool,
    ) -> Result<()> {
        let _phase = self.test_space.device().phase("assembly");
        if let Some(state) = state.filter(|_| self.is_checked) {
            self.check_at(state)?;
        }
        let arguments = self.arguments.clone();
        if a.is_some() {
            let (request, arrays) = self.request([state, a, vector], is_negated);
            self.matrix_pass()?.0.run(request, &arguments, arrays)?;
            self.assembled = Some(self.matrix_inputs.snapshot());
        }
        if vector.is_some() && (a.is_none() || self.is_transposed()) {
            let (request, arrays) = self.request([state, None, vector], is_negated);
            self.vector_pass()?.run(request, &arguments, arrays)?;
        }
        self.border.add([state, a, vector], is_negated)?;
        vector.map_or(Ok(()), |vector| self.loads.add(&arguments, vector, is_negated))
    }

    fn condense(&mut self, a: Option<&Reals>, r: Option<&Reals>) -> Result<()> {
        if self.enforcer.is_empty() {
            return Ok(());
        }
        a.map_or(Ok(()), |a| self.enforcer.condense_matrix(a, self.diagonal))?;
        r.map_or(Ok(()), |r| self.enforcer.condense_residual(r))
    }

    fn assemble_at(&mut self, u: &Vector, a: Option<&Matrix>, r: Option<&mut Vector>) -> Result<()> {
        let state = self.state(u)?;
        self.write_to(a, r.as_deref(), |this, a, r| {
            this.assemble(Some(&state), a, r, false)?;
            this.condense(a, r)
        })?;
        r.into_iter().for_each(|r| r.set_origin(self.time().into()));
        Ok(())
    }

    /// Makes `u` satisfy the constraints, as Newton's method needs before its first step.
    ///
    /// # Errors
    /// If `u` is not a vector of the space.
    pub fn impose(&self, u: &mut Vector) -> Result<()> {
        self.enforcer.impose(&self.state(u)?)?;
        u.set_origin(self.time().into());
        self.state.finish(u)
    }

    /// The residual at `u`, which is zero at the constrained unknowns.
    ///
    /// # Errors
    /// If a vector does not fit, or the device fails.
    pub fn residual(&mut self, u: &Vector, r: &mut Vector) -> Result<()> {
        self.assemble_at(u, None, Some(r))
    }

    /// The derivative of the residual at `u`, into a matrix from [`matrix`](Assembler::matrix).
    ///
    /// # Errors
    /// If the vector or the matrix does not fit, or the device fails.
    pub fn jacobian(&mut self, u: &Vector, a: &mut Matrix) -> Result<()> {
        self.fill_matrix(a, |this, a| this.assemble_at(u, Some(a), None))
    }

    /// The [`jacobian`](Assembler::jacobian) and the [`residual`](Assembler::residual) in one sweep.
    ///
    /// # Errors
    /// If a vector or the matrix does not fit, or the device fails.
    pub fn linearise(&mut self, u: &Vector, a: &mut Matrix, r: &mut Vector) -> Result<()> {
        self.fill_matrix(a, |this, a| this.assemble_at(u, Some(a), Some(r)))
    }

    fn ensure_linear(&self) -> Result<()> {
        if let Some(name) = &self.nonlinear {
            bail!(Kernel, "{name} is not linear in the unknowns; use Newton's method, or `residual` and `jacobian`");
        }
        Ok(())
    }

    fn assemble_linear(&mut self, a: Option<&Matrix>, b: &mut Vector) -> Result<()> {
        self.ensure_linear()?;
        let state = self.linear_state()?;
        self.write_to(a, Some(b), |this, a, b| {
            this.assemble(state.as_ref(), a, b, true)?;
            b.map_or(Ok(()), |b| this.enforcer.condense_system(a, b, this.diagonal))
        })?;
        let lifting =
            Lifting { inputs: self.matrix_inputs.snapshot().digest(), is_assembled: self.assembled.is_some() };
        b.set_origin(Origin { time: self.time(), lifting: (!self.enforcer.is_homogeneous()).then_some(lifting) });
        Ok(())
    }

    /// The matrix and the right-hand side of a linear form. Their solution is the whole of u, fixed values included.
    ///
    /// # Errors
    /// If the form is not linear in the unknowns, or the device fails.
    pub fn system(&mut self) -> Result<(Matrix, Vector)> {
        let (mut a, mut b) = (self.matrix()?, self.vector()?);
        self.system_into(&mut a, &mut b)?;
        Ok((a, b))
    }

    /// The [`system`](Assembler::system), into existing storage.
    ///
    /// # Errors
    /// If the form is not linear in the unknowns, the matrix or the vector does not fit, or the device fails.
    pub fn system_into(&mut self, a: &mut Matrix, b: &mut Vector) -> Result<()> {
        self.fill_matrix(a, |this, a| this.assemble_linear(Some(a), b))
    }

    /// A new right-hand side for the matrix that was assembled last, after loads or prescribed values have changed.
    ///
    /// # Errors
    /// If anything that the matrix depends on has changed since it was assembled, there are constraints and no matrix
    /// was assembled, the form is not linear, or the vector does not fit.
    pub fn right_hand_side(&mut self, b: &mut Vector) -> Result<()> {
        self.ensure_matrix_fits()?;
        self.assemble_linear(None, b)
    }

    /// Computes what the kernels [`store`](crate::Point::store), at `u`, as the trial values of their point data.
    ///
    /// # Errors
    /// If `u` is not a vector of the space, or the device fails.
    pub fn update(&mut self, u: &Vector) -> Result<()> {
        self.at_set_time(u, |this| this.stores.update(&this.arguments, &this.state(u)?))
    }

    /// [`update`](Assembler::update)s the point data and commits it: the end of a converged step.
    ///
    /// # Errors
    /// If `u` is not a vector of the space, or the device fails.
    pub fn commit(&mut self, u: &Vector) -> Result<()> {
        self.update(u)?;
        self.stores.commit()
    }
}
