//! Rewrites a routine for graphics drivers, with the elementary functions spelled out in arithmetic.
//!
//! These drivers lack the functions in `f64`, and their `f32` ones are good to a few digits only. They may also
//! reassociate, and assume that no real is infinite or NaN. [`Unary::Opaque`] stops both where it matters.

mod exponential;
mod format;
mod trigonometric;

use std::borrow::Cow;

use bainite_error::Result;

use self::format::Format;
pub use self::format::{from_high_word, high_word};
use self::trigonometric::Angle;
use crate::expr::Expr;
use crate::ir::{Binary, Id, Op, Routine, Statement, Type, Unary};
use crate::tape::{Tape, TapeEntry, Value, handle, with};

impl Routine {
    /// The same routine, with the same arguments, for a graphics driver whose reals have `real_bytes` bytes.
    ///
    /// On reals it has only arithmetic, comparisons, `Neg`, `Abs`, `Sqrt`, `Floor`, `ToReal`, `ToInt` below 2³¹,
    /// `Opaque`, `HighWord` and `FromHighWord`. Its constants are finite in that precision. It has no new loop or array.
    pub fn lowered(&self, real_bytes: usize) -> Result<Cow<'_, Routine>> {
        let format = if real_bytes == 4 { &Format::SINGLE } else { &Format::DOUBLE };
        if self.values.iter().all(|&(op, kind)| is_native(op, kind, format)) {
            return Ok(Cow::Borrowed(self));
        }
        let lowered = Routine::trace(&self.name, self.group_size, || {
            with(|tape| {
                (tape.buffers, tape.inputs) = (self.buffers.clone(), self.scalars.clone());
                (tape.shared, tape.private, tape.vars) = (self.shared.clone(), self.private.clone(), self.vars.clone());
            });
            let renamed = vec![None; self.values.len()];
            Lowering { routine: self, format, renamed, angles: Vec::new() }.statements(&self.body);
        })?;
        Ok(Cow::Owned(Routine { resident_groups: self.resident_groups, ..lowered }))
    }
}

/// Whether drivers can be trusted with an operation whose result is of this kind.
fn is_native(op: Op, kind: Type, format: &Format) -> bool {
    use Unary::*;
    match op {
        Op::Real(bits) => format.rounded(f64::from_bits(bits)).is_finite(),
        Op::Unary(op, _) => {
            matches!(op, Neg | Abs | Sqrt | Floor | Not | ToReal | CountOnes | Opaque | HighWord | FromHighWord)
        }
        Op::Binary(Binary::Min | Binary::Max | Binary::Pow | Binary::Atan2, ..) => kind != Type::Real,
        _ => true,
    }
}

/// Copies a routine into the running trace.
struct Lowering<'a> {
    routine: &'a Routine,
    format: &'static Format,
    /// The copy of each value that a statement computes.
    renamed: Vec<Option<Id>>,
    /// The arguments that the open blocks have reduced. The tape cannot share a reduction, since it branches.
    angles: Vec<(Id, Angle)>,
}

impl Lowering<'_> {
    fn operand(&mut self, id: Id) -> Id {
        self.renamed[id.index()].unwrap_or_else(|| self.value(id))
    }

    fn real(&mut self, id: Id) -> Expr {
        Expr::from_entry(handle(self.operand(id)))
    }

    /// A function's argument. A compiler refuses constant arithmetic that overflows, even in a value that is not taken.
    fn argument(&mut self, id: Id) -> Expr {
        let x = self.real(id);
        if self.routine.values[id.index()].0.is_constant() { format::opaque(x) } else { x }
    }

    fn angle(&mut self, id: Id) -> Angle {
        if let Some(&(_, angle)) = self.angles.iter().find(|known| known.0 == id) {
            return angle;
        }
        let angle = self.format.reduce(self.argument(id));
        self.angles.push((id, angle));
        angle
    }

    fn value(&mut self, id: Id) -> Id {
        let (op, kind) = self.routine.values[id.index()];
        let entry = match op {
            // It is copied as it stands, so that the tracer's algebra changes no rounding.
            _ if is_native(op, kind, self.format) => {
                let op = op.map(|operand| self.operand(operand));
                with(|tape| tape.value(op, kind))
            }
            Op::Real(bits) => self.format.non_finite(f64::from_bits(bits)).entry(),
            Op::Unary(op, a) => self.unary(op, a),
            Op::Binary(op, a, b) => self.binary(op, a, b).entry(),
            _ => unreachable!("{op:?} is native"),
        };
        entry.id
    }

    fn unary(&mut self, op: Unary, a: Id) -> TapeEntry {
        let (format, x) = (self.format, self.argument(a));
        let y = match op {
            Unary::IsFinite => return format.is_finite(x).entry(),
            Unary::ToInt => return format::to_int(x).entry(),
            Unary::Exp => format.exp(x),
            Unary::Ln => format.ln(x),
            Unary::Sinh => format.sinh(x),
            Unary::Cosh => format.cosh(x),
            Unary::Tanh => format.tanh(x),
            Unary::Sin => format.sin(self.angle(a)),
            Unary::Cos => format.cos(self.angle(a)),
            Unary::Tan => format.sin(self.angle(a)) / format.cos(self.angle(a)),
            Unary::Asin => format.atan2(x, format.other_leg(x)),
            Unary::Acos => format.atan2(format.other_leg(x), x),
            Unary::Atan => format.atan2(x, format::opaque(Expr::ONE)),
            _ => unreachable!("{op:?} is native"),
        };
        y.entry()
    }

    fn binary(&mut self, op: Binary, a: Id, b: Id) -> Expr {
        let format = self.format;
        match op {
            Binary::Min => format.min(self.real(a), self.real(b)),
            Binary::Max => format.max(self.real(a), self.real(b)),
            Binary::Pow => format.pow(self.argument(a), self.argument(b)),
            Binary::Atan2 => format.atan2(self.argument(a), self.argument(b)),
            _ => unreachable!("{op:?} is native"),
        }
    }

    /// Runs `fill` in a new block, and gives the block with the result.
    fn block<T>(&mut self, fill: impl FnOnce(&mut Self) -> T) -> (Vec<Statement>, T) {
        let outer_angles = self.angles.len();
        with(Tape::open_block);
        let result = fill(self);
        self.angles.truncate(outer_angles);
        (with(Tape::close_block), result)
    }

    fn nested(&mut self, statements: &[Statement]) -> Vec<Statement> {
        self.block(|this| this.statements(statements)).0
    }

    fn statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            let copy = match *statement {
                Statement::Let(id) => {
                    self.renamed[id.index()] = Some(self.value(id));
                    continue;
                }
                Statement::Assign { var, value } => Statement::Assign { var, value: self.operand(value) },
                Statement::Store { place, index, value } => {
                    Statement::Store { place, index: self.operand(index), value: self.operand(value) }
                }
                Statement::Accumulate { place, index, value } => {
                    Statement::Accumulate { place, index: self.operand(index), value: self.operand(value) }
                }
                Statement::If { condition, ref then, ref otherwise } => Statement::If {
                    condition: self.operand(condition),
                    then: self.nested(then),
                    otherwise: self.nested(otherwise),
                },
                Statement::Loop { ref head, condition, ref body } => {
                    let (head, (condition, body)) = self.block(|this| {
                        this.statements(head);
                        (this.operand(condition), this.nested(body))
                    });
                    Statement::Loop { head, condition, body }
                }
                Statement::Barrier => Statement::Barrier,
            };
            with(|tape| tape.push(copy));
        }
    }
}
