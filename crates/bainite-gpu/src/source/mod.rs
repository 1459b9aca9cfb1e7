//! Routines as source text. The walk over statements is shared; a [`Syntax`] spells the rest.

pub mod c;
mod dump;
mod hazards;
pub mod wgsl;

use std::fmt::Write;

use bainite_error::{Result, bail};
use bainite_kernel::Routine;
use bainite_kernel::ir::{Atomic, Binary, Id, Op, Place, Statement, Type, Unary};

pub use dump::{dump, dump_folder, write_dump};
pub use hazards::{barriers_on_buffers, has_loop};

/// What differs between the languages. Operands are names or literals, so they need no parentheses.
trait Syntax {
    /// The head of an endless loop.
    const LOOP: &'static str;

    fn real(&self, value: f64) -> String;
    fn input(&self, index: u32) -> String;
    fn define(&self, name: &str, kind: Type, value: &str) -> String;
    fn unary(&self, op: Unary, a: &str) -> String;
    /// The operations that are no operator in either language.
    fn function(&self, op: Binary, operands: Type, a: &str, b: &str) -> String;
    /// An operator on integers or conditions, where the language has its own way.
    fn special(&self, op: Binary, operands: Type, a: &str, b: &str) -> Option<String>;
    fn select(&self, condition: &str, yes: &str, no: &str) -> String;
    fn load(&self, place: Place, index: &str) -> String;
    fn store(&self, place: Place, index: &str, value: &str) -> String;
    fn atomic(&self, op: Atomic, place: Place, index: &str, value: &str) -> String;
    /// The routine's `nth` barrier.
    fn barrier(&self, nth: usize) -> &'static str;
}

fn array_name(place: Place) -> String {
    match place {
        Place::Buffer(i) => format!("b{i}"),
        Place::Shared(i) => format!("s{i}"),
        Place::Private(i) => format!("p{i}"),
    }
}

/// The name of a function that both languages know.
fn function_name(op: impl std::fmt::Debug) -> String {
    format!("{op:?}").to_lowercase()
}

fn operator(op: Binary) -> Option<&'static str> {
    Some(match op {
        Binary::Add => "+",
        Binary::Sub => "-",
        Binary::Mul => "*",
        Binary::Div => "/",
        Binary::Rem => "%",
        Binary::Shl => "<<",
        Binary::Shr => ">>",
        Binary::And => "&",
        Binary::Or => "|",
        Binary::Xor => "^",
        Binary::Less => "<",
        Binary::LessEqual => "<=",
        Binary::Equal => "==",
        Binary::Min | Binary::Max | Binary::Pow | Binary::Atan2 => return None,
    })
}

/// The statements of a routine, indented by `depth` levels.
fn statements<S: Syntax>(routine: &Routine, syntax: &S, depth: usize) -> Result<String> {
    let mut writer = Writer { routine, syntax, text: String::new(), barriers: 0 };
    writer.block(&routine.body, depth)?;
    Ok(writer.text)
}

struct Writer<'a, S> {
    routine: &'a Routine,
    syntax: &'a S,
    text: String,
    barriers: usize,
}

impl<S: Syntax> Writer<'_, S> {
    fn line(&mut self, depth: usize, line: &str) {
        let _ = writeln!(self.text, "{:1$}{line}", "", 2 * depth);
    }

    fn operand(&self, id: Id) -> String {
        match self.routine.values[id.index()].0 {
            Op::Real(bits) => self.syntax.real(f64::from_bits(bits)),
            Op::Int(value) => format!("{value}u"),
            Op::Bool(value) => value.to_string(),
            Op::Input(index) => self.syntax.input(index),
            Op::Thread => "thread".into(),
            Op::Group => "group".into(),
            _ => format!("v{}", id.0),
        }
    }

    fn binary(&self, op: Binary, a: Id, b: Id) -> String {
        let (right, operands) = self.routine.values[b.index()];
        // Compilers refuse these, though they may stand in a branch that never runs.
        if let (Binary::Div | Binary::Rem, Op::Int(0)) | (Binary::Shl | Binary::Shr, Op::Int(32..)) = (op, right) {
            return "0u".into();
        }
        let (a, b) = (self.operand(a), self.operand(b));
        self.syntax.special(op, operands, &a, &b).unwrap_or_else(|| match operator(op) {
            Some(operator) => format!("({a} {operator} {b})"),
            None => self.syntax.function(op, operands, &a, &b),
        })
    }

    fn value(&self, id: Id) -> Result<String> {
        let (syntax, text) = (self.syntax, |id| self.operand(id));
        Ok(match self.routine.values[id.index()].0 {
            op if op.is_leaf() => text(id),
            Op::Unary(op, a) => syntax.unary(op, &text(a)),
            Op::Binary(op, a, b) => self.binary(op, a, b),
            Op::Select(condition, yes, no) => syntax.select(&text(condition), &text(yes), &text(no)),
            Op::Load(place, index) => syntax.load(place, &text(index)),
            Op::Read(var) => format!("x{var}"),
            Op::Atomic(op, place @ (Place::Buffer(_) | Place::Shared(_)), index, value) => {
                syntax.atomic(op, place, &text(index), &text(value))
            }
            op => bail!(Unsupported, "{} holds {op:?}, which a GPU cannot run", self.routine.name),
        })
    }

    fn block(&mut self, block: &[Statement], depth: usize) -> Result<()> {
        for statement in block {
            let line = match statement {
                Statement::Let(id) => {
                    self.syntax.define(&format!("v{}", id.0), self.routine.values[id.index()].1, &self.value(*id)?)
                }
                Statement::Assign { var, value } => format!("x{var} = {};", self.operand(*value)),
                Statement::Store { place, index, value } => {
                    self.syntax.store(*place, &self.operand(*index), &self.operand(*value))
                }
                Statement::Accumulate { place, index, value } => {
                    let index = self.operand(*index);
                    let sum = format!("{} + {}", self.syntax.load(*place, &index), self.operand(*value));
                    self.syntax.store(*place, &index, &sum)
                }
                Statement::If { condition, then, otherwise } => {
                    self.line(depth, &format!("if ({}) {{", self.operand(*condition)));
                    self.block(then, depth + 1)?;
                    if !otherwise.is_empty() {
                        self.line(depth, "} else {");
                        self.block(otherwise, depth + 1)?;
                    }
                    "}".into()
                }
                Statement::Loop { head, condition, body } => {
                    self.line(depth, &format!("{} {{", S::LOOP));
                    self.block(head, depth + 1)?;
                    self.line(depth + 1, &format!("if (!{}) {{ break; }}", self.operand(*condition)));
                    self.block(body, depth + 1)?;
                    "}".into()
                }
                Statement::Barrier => {
                    self.barriers += 1;
                    self.syntax.barrier(self.barriers - 1).into()
                }
            };
            self.line(depth, &line);
        }
        Ok(())
    }
}
