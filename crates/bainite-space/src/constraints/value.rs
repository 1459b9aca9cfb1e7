//! What users prescribe: a value that the host computes, a traced one, or a function.

use bainite_element::vector::Triple;
use bainite_error::{Result, ensure};
use bainite_kernel::{Expr, Program, Vec3};

use crate::field::{Components, FieldId, FieldInfo, Scalar, Vectorial};
use crate::function::{Function, LocalField};
use crate::parameter::{Parameter, Reads};
use crate::space::Space;
use crate::value::{self, FieldValue};

/// What a fix gives its unknowns.
pub enum FixedValue {
    /// The function writes `width` components for a position and a time.
    Host { function: HostFunction, width: usize, is_timed: bool },
    /// A program of one output for each component.
    Traced(TracedValue),
    /// The unknowns of a function with the same elements.
    Function(LocalField),
}

type HostFunction = Box<dyn Fn(Triple, f64, &mut [f64]) -> Result<()> + Send + Sync>;

/// A prescribed value as a program, which runs on the device.
pub struct TracedValue {
    /// It has an output for each component.
    pub program: Program,
    /// One for each input of the program.
    pub inputs: Vec<ValueInput>,
    /// The parameters that are compiled in.
    pub reads: Reads,
}

/// What an input of a [`TracedValue`] stands for.
pub enum ValueInput {
    /// A coordinate.
    Position(usize),
    /// The time.
    Time,
    /// A parameter.
    Parameter(Parameter),
    /// One component of a function with the same elements.
    Known(LocalField, usize),
}

/// The point that the closure of a traced value sees. The form language has it.
pub trait TracedPoint {
    /// Traces `body` on the mesh of `space`.
    fn trace(space: &Space, body: &dyn Fn(&Self) -> Vec<Expr>) -> Result<TracedValue>;
}

/// The field that a value is for.
pub struct FixedField<'a> {
    space: &'a Space,
    id: FieldId,
    info: &'a FieldInfo,
    /// Whether the value is that of the field, and not one number of it.
    is_whole: bool,
}

impl FixedField<'_> {
    pub(super) fn whole(space: &Space, id: FieldId) -> Result<FixedField<'_>> {
        Ok(FixedField { space, id, info: space.field(id)?, is_whole: true })
    }

    pub(super) fn number(space: &Space, id: FieldId) -> Result<FixedField<'_>> {
        Ok(FixedField { is_whole: false, ..FixedField::whole(space, id)? })
    }

    fn width(&self) -> usize {
        if self.is_whole { self.info.width } else { 1 }
    }

    fn ensure_width(&self, given: usize) -> Result<()> {
        let (name, wanted) = (&self.info.name, self.width());
        ensure!(given == wanted, Invalid, "the value for {name:?} has {given} components, but needs {wanted}");
        Ok(())
    }

    /// Fails unless a function has this field's basis functions, under the same numbers.
    fn ensure_same_elements(&self, LocalField { space, field, .. }: &LocalField) -> Result<()> {
        let (own, other) = (self.info, space.field(*field)?);
        self.space.device().ensure_same(space.device(), "the function")?;
        let is_on_mesh = space.shares_cells(self.space) && space.mesh().nodes() == self.space.mesh().nodes();
        ensure!(
            !self.space.anywhere(!is_on_mesh)?,
            Invalid,
            "the function {:?} is on another mesh, or its nodes have moved",
            other.name
        );
        let is_alike = other.family == own.family && space.presence(*field) == self.space.presence(self.id);
        ensure!(
            !self.space.anywhere(!is_alike)?,
            Invalid,
            "the value for {:?} reads {:?}, which has other elements or cells; `Results::project` moves a field \
             between spaces",
            own.name,
            other.name
        );
        Ok(())
    }

    fn traced<P: TracedPoint>(&self, body: &dyn Fn(&P) -> Vec<Expr>) -> Result<FixedValue> {
        let name = &self.info.name;
        let traced =
            P::trace(self.space, body).map_err(|error| error.context(format_args!("the value for {name:?}")))?;
        self.ensure_width(traced.program.output_count())?;
        for input in &traced.inputs {
            if let ValueInput::Known(function, _) = input {
                self.ensure_same_elements(function)?;
            }
        }
        Ok(FixedValue::Traced(traced))
    }
}

/// What can be prescribed for a field of kind `K`. The compiler infers `M`.
///
/// - A [`FieldValue`]: a number, an array, or a closure of `[f64; 3]`, which runs on the host.
/// - A closure of `&Point`, which is traced as a kernel is and runs on the device. It gives an `Expr`, a `Vec3`, or for
///   [`Components`] an array or a `Vec` of `Expr`. It reads the position, the time, parameters, and the values of
///   known nodal fields with the same elements.
/// - A `&`[`Parameter`], for a scalar.
/// - A `&`[`Function`] with the same elements.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be prescribed for a `{K}` field",
    note = "give a number such as `20.0`, an array for a vector field, a `&Parameter`, a `&Function`, or a closure \
            whose arguments have their types: `|x: [f64; 3]|`, `|x: [f64; 3], t: f64|` or `|p: &Point|`"
)]
pub trait PrescribedValue<K, M> {
    #[doc(hidden)]
    fn prepare(self, target: &FixedField) -> Result<FixedValue>;
}

/// These tell the forms of a value apart, so that the compiler can pick one.
pub struct OnHost<M>(M);
pub struct OfPoint<P>(P);
pub enum OnDevice {}

impl<K, M, V: FieldValue<K, M> + Send + Sync + 'static> PrescribedValue<K, OnHost<M>> for V {
    fn prepare(self, target: &FixedField) -> Result<FixedValue> {
        if target.is_whole {
            value::check(&self, target.info)?;
        }
        let function = Box::new(move |x, time, values: &mut [f64]| self.evaluate(x, time, values));
        Ok(FixedValue::Host { function, width: target.width(), is_timed: V::IS_TIMED })
    }
}

impl<P: TracedPoint, F: Fn(&P) -> Expr> PrescribedValue<Scalar, OfPoint<P>> for F {
    fn prepare(self, target: &FixedField) -> Result<FixedValue> {
        target.traced(&|p| vec![self(p)])
    }
}

impl<P: TracedPoint, F: Fn(&P) -> Vec3> PrescribedValue<Vectorial, OfPoint<P>> for F {
    fn prepare(self, target: &FixedField) -> Result<FixedValue> {
        target.traced(&|p| {
            // A component past the mesh's axes counts, and is refused, unless it is zero.
            let all = self(p).to_array();
            all[..target.width().max(all.iter().rposition(|x| !x.is_zero()).map_or(0, |last| last + 1))].to_vec()
        })
    }
}

impl<P: TracedPoint, V: AsRef<[Expr]>, F: Fn(&P) -> V> PrescribedValue<Components, OfPoint<P>> for F {
    fn prepare(self, target: &FixedField) -> Result<FixedValue> {
        target.traced(&|p| self(p).as_ref().to_vec())
    }
}

impl PrescribedValue<Scalar, OnDevice> for &Parameter {
    fn prepare(self, _: &FixedField) -> Result<FixedValue> {
        let (program, inputs) = (Program::trace(|| vec![Program::input()])?, vec![ValueInput::Parameter(self.clone())]);
        Ok(FixedValue::Traced(TracedValue { program, inputs, reads: Reads::default() }))
    }
}

impl<K> PrescribedValue<K, OnDevice> for &Function<K> {
    fn prepare(self, target: &FixedField) -> Result<FixedValue> {
        target.ensure_same_elements(self.local())?;
        target.ensure_width(self.local().field.width())?;
        Ok(FixedValue::Function(self.local().clone()))
    }
}
