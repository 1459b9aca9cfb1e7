//! The bounds-checked mode: a routine rewritten to compare each index with its array's length.
//!
//! The rewritten routine takes one more buffer, for the first fault, and each buffer's length as one more scalar. An
//! access that is out of bounds changes nothing and yields zero.

use std::sync::Arc;

use bainite_error::{Result, bail};
use bainite_kernel::ir::{Access, Atomic, Binary, Declaration, Id, Op, Place, Statement, Unary};
use bainite_kernel::{Routine, Type};

use crate::array::Storage;
use crate::backend::{Buffer, Scalar};
use crate::device::Device;

/// The kinds of array, in the order of their codes in a fault.
const KINDS: [&str; 3] = ["array argument", "shared array", "private array"];

/// Whether there is a fault, then its array's kind, number and length, and the index.
type Fault = [u32; 5];

struct Rewriter<'a> {
    old: &'a Routine,
    values: Vec<(Op, Type)>,
    /// The new index of each old value.
    renamed: Vec<Id>,
}

impl Rewriter<'_> {
    fn value(&mut self, op: Op, kind: Type, block: &mut Vec<Statement>) -> Id {
        let id = Id(self.values.len() as u32);
        self.values.push((op, kind));
        if !op.is_leaf() {
            block.push(Statement::Let(id));
        }
        id
    }

    fn int(&mut self, value: u32) -> Id {
        self.value(Op::Int(value), Type::Int, &mut Vec::new())
    }

    /// Whether an index is within its array. If it is not, and no thread has reported a fault yet, this one does.
    fn is_inside(&mut self, place: Place, index: Id, block: &mut Vec<Statement>) -> Id {
        let fixed = Op::Int(self.old.declaration(place).len);
        let (kind, number, len) = match place {
            Place::Buffer(i) => (0, i, Op::Input(self.old.scalars.len() as u32 + i)),
            Place::Shared(i) => (1, i, fixed),
            Place::Private(i) => (2, i, fixed),
        };
        let len = self.value(len, Type::Int, block);
        let is_inside = self.value(Op::Binary(Binary::Less, index, len), Type::Bool, block);
        let is_outside = self.value(Op::Unary(Unary::Not, is_inside), Type::Bool, block);

        let (place, zero, one) = (Place::Buffer(self.old.buffers.len() as u32), self.int(0), self.int(1));
        let mut report = Vec::new();
        let before = self.value(Op::Atomic(Atomic::Or, place, zero, one), Type::Int, &mut report);
        let is_first = self.value(Op::Binary(Binary::Equal, before, zero), Type::Bool, &mut report);
        let fields = (1..).zip([self.int(kind), self.int(number), len, index]);
        let then = fields.map(|(at, value)| Statement::Store { place, index: self.int(at), value }).collect();
        report.push(Statement::If { condition: is_first, then, otherwise: Vec::new() });
        block.push(Statement::If { condition: is_outside, then: report, otherwise: Vec::new() });
        is_inside
    }

    /// Computes a value whose operands are renamed already. Every buffer has an element 0, even an empty array's.
    fn define(&mut self, op: Op, kind: Type, block: &mut Vec<Statement>) -> Id {
        let (Op::Load(place, index) | Op::Atomic(_, place, index, _)) = op else {
            return self.value(op, kind, block);
        };
        let (is_inside, zero) = (self.is_inside(place, index, block), self.int(0));
        let index = self.value(Op::Select(is_inside, index, zero), Type::Int, block);
        let access = match op {
            Op::Atomic(op, _, _, value) => {
                let neutral = self.int(if op == Atomic::Min { u32::MAX } else { 0 });
                Op::Atomic(op, place, index, self.value(Op::Select(is_inside, value, neutral), Type::Int, block))
            }
            _ => Op::Load(place, index),
        };
        let loaded = self.value(access, kind, block);
        let zero = if kind == Type::Real { self.value(Op::Real(0), kind, block) } else { zero };
        self.value(Op::Select(is_inside, loaded, zero), kind, block)
    }

    fn block(&mut self, old: &[Statement]) -> Vec<Statement> {
        let mut block = Vec::new();
        for statement in old {
            let new = match *statement {
                Statement::Let(id) => {
                    let (op, kind) = self.old.values[id.index()];
                    self.renamed[id.index()] = self.define(op.map(|id| self.renamed[id.index()]), kind, &mut block);
                    continue;
                }
                Statement::Assign { var, value } => Statement::Assign { var, value: self.renamed[value.index()] },
                Statement::Store { place, index, value } | Statement::Accumulate { place, index, value } => {
                    let (index, value) = (self.renamed[index.index()], self.renamed[value.index()]);
                    let then = vec![match statement {
                        Statement::Store { .. } => Statement::Store { place, index, value },
                        _ => Statement::Accumulate { place, index, value },
                    }];
                    Statement::If { condition: self.is_inside(place, index, &mut block), then, otherwise: Vec::new() }
                }
                Statement::If { condition, ref then, ref otherwise } => {
                    let condition = self.renamed[condition.index()];
                    Statement::If { condition, then: self.block(then), otherwise: self.block(otherwise) }
                }
                Statement::Loop { ref head, condition, ref body } => {
                    let head = self.block(head);
                    Statement::Loop { head, condition: self.renamed[condition.index()], body: self.block(body) }
                }
                Statement::Barrier => Statement::Barrier,
            };
            block.push(new);
        }
        block
    }
}

/// The routine with every index checked.
pub(crate) fn with_checks(routine: &Routine) -> Routine {
    let mut rewriter = Rewriter { old: routine, values: Vec::new(), renamed: vec![Id(0); routine.values.len()] };
    for (index, &(op, kind)) in routine.values.iter().enumerate().filter(|(_, (op, _))| op.is_leaf()) {
        rewriter.renamed[index] = rewriter.value(op, kind, &mut Vec::new());
    }
    let body = rewriter.block(&routine.body);
    let mut checked = Routine { values: rewriter.values, body, resident_groups: 0, ..routine.clone() };
    checked.scalars.extend(routine.buffers.iter().map(|_| Type::Int));
    checked.buffers.push(Declaration { element: Type::Int, len: 0, access: Access::Atomic });
    checked
}

/// Runs a routine from [`with_checks`] to its end, and reports its fault. The device's counters see none of this.
pub(crate) fn launch(
    device: &Device,
    name: &str,
    arrays: &[&Storage],
    mut scalars: Vec<Scalar>,
    start: impl FnOnce(Vec<Arc<dyn Buffer>>, Vec<Scalar>) -> Result<()>,
) -> Result<()> {
    let mut fault = Fault::default();
    let record: Arc<dyn Buffer> = device.unordered().allocate(size_of::<Fault>())?.into();
    device.unordered().write(&*record, 0, bytemuck::bytes_of(&fault))?;
    let buffers = arrays.iter().map(|array| array.buffer.clone()).chain([record.clone()]).collect();
    scalars.extend(arrays.iter().map(|array| Scalar::Int(array.len as u32)));
    start(buffers, scalars)?;
    device.flushed()?.read(&*record, 0, bytemuck::bytes_of_mut(&mut fault))?;
    if let [1, kind, number, len, index] = fault {
        let kind = KINDS[kind as usize];
        bail!(Kernel, "{name} uses index {index} of its {kind} {number}, which has {len} elements");
    }
    Ok(())
}
