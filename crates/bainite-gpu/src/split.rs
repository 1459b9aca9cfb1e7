//! Arrays in several buffers, where one binding cannot hold them, and routines rewritten to find their elements.

use std::sync::{Arc, Mutex};

use bainite_backend::Precision;
use bainite_error::Result;
use bainite_kernel::Routine;
use bainite_kernel::ir::{Binary, Id, Op, Place, Statement, Type};

use crate::lock;

/// The size of the parts of an array that exceeds `binding_bytes`. Routines find the part by a shift.
fn part_bytes(binding_bytes: u64) -> u64 {
    1 << binding_bytes.ilog2().min(31)
}

/// The buffers of one array.
pub struct Parts<T> {
    buffers: Vec<T>,
    /// The size of each buffer but the last.
    part_bytes: u64,
}

impl<T> Parts<T> {
    /// An array in one buffer.
    pub fn whole(buffer: T) -> Parts<T> {
        Parts { buffers: vec![buffer], part_bytes: u64::MAX }
    }

    /// An array of `bytes`, in buffers of at most `binding_bytes`, which `allocate` makes from their sizes.
    pub fn new(bytes: u64, binding_bytes: u64, mut allocate: impl FnMut(u64) -> Result<T>) -> Result<Parts<T>> {
        let part_bytes = if bytes <= binding_bytes { bytes } else { part_bytes(binding_bytes) };
        let part = |index: u64| allocate(part_bytes.min(bytes - index * part_bytes));
        Ok(Parts { buffers: (0..bytes.div_ceil(part_bytes)).map(part).collect::<Result<_>>()?, part_bytes })
    }

    /// The buffers, in the order of their elements.
    pub fn buffers(&self) -> &[T] {
        &self.buffers
    }

    /// Cuts `len` bytes from `offset` into pieces of at most `most`: the buffer, the offset in it, and the length.
    pub fn pieces(&self, mut offset: u64, len: usize, most: u64) -> impl Iterator<Item = (&T, u64, usize)> {
        let end = offset + len as u64;
        std::iter::from_fn(move || {
            let (part, start) = (offset / self.part_bytes, offset % self.part_bytes);
            let len = (end - offset).min(self.part_bytes - start).min(most);
            offset += len;
            (len > 0).then(|| (&self.buffers[part as usize], start, len as usize))
        })
    }
}

/// The buffers of a launch's arrays in the order that its [variant](Variants::get) declares them: the first part of
/// each array, and then the other parts.
pub fn in_binding_order<'a, T>(arrays: &[&'a Parts<T>]) -> impl Iterator<Item = &'a T> {
    arrays.iter().map(|array| &array.buffers[0]).chain(arrays.iter().flat_map(|array| &array.buffers[1..]))
}

/// A routine, compiled once for each way in which its arrays are split.
pub struct Variants<C> {
    routine: Routine,
    precision: Precision,
    binding_bytes: u64,
    compiled: Mutex<Vec<(Vec<usize>, Arc<C>)>>,
}

impl<C> Variants<C> {
    /// Compiles the variant whose arrays are whole.
    pub fn new(
        routine: Routine,
        precision: Precision,
        binding_bytes: u64,
        compile: impl FnOnce(&Routine) -> Result<C>,
    ) -> Result<Variants<C>> {
        let compiled = Mutex::new(vec![(vec![1; routine.buffers.len()], Arc::new(compile(&routine)?))]);
        Ok(Variants { routine, precision, binding_bytes, compiled })
    }

    /// The variant for these arrays, which `compile` makes if it is new.
    pub fn get<T>(&self, arrays: &[&Parts<T>], compile: impl FnOnce(&Routine) -> Result<C>) -> Result<Arc<C>> {
        let (mut compiled, counts) = (lock(&self.compiled), || arrays.iter().map(|array| array.buffers.len()));
        if let Some((_, known)) = compiled.iter().find(|(known, _)| counts().eq(known.iter().copied())) {
            return Ok(known.clone());
        }
        let counts: Vec<usize> = counts().collect();
        let variant = Arc::new(compile(&self.split(&counts))?);
        compiled.push((counts, variant.clone()));
        Ok(variant)
    }

    fn split(&self, counts: &[usize]) -> Routine {
        let mut routine = self.routine.clone();
        let mut places = |(first, &count): (usize, &usize)| -> Vec<Place> {
            let (declaration, next) = (routine.buffers[first], routine.buffers.len());
            routine.buffers.resize(next + count - 1, declaration);
            [first].into_iter().chain(next..next + count - 1).map(|index| Place::Buffer(index as u32)).collect()
        };
        let parts = counts.iter().enumerate().map(&mut places).collect();
        let (body, results) = (std::mem::take(&mut routine.body), routine.vars.len() as u32);
        routine.vars.extend([Type::Real, Type::Int]);
        let mut splitter =
            Splitter { routine, parts, results, precision: self.precision, part_bytes: part_bytes(self.binding_bytes) };
        Routine { body: splitter.block(body), ..splitter.routine }
    }
}

/// Turns each access to a split array into a branch for each part.
struct Splitter {
    routine: Routine,
    /// The parts of each of the original buffers.
    parts: Vec<Vec<Place>>,
    /// The variable that carries a real out of the branches. The next carries an integer.
    results: u32,
    precision: Precision,
    part_bytes: u64,
}

/// Adds a value to a routine, and the statement that computes it to `block`.
pub(crate) fn define(routine: &mut Routine, op: Op, kind: Type, block: &mut Vec<Statement>) -> Id {
    let id = Id(routine.values.len() as u32);
    routine.values.push((op, kind));
    block.extend((!op.is_leaf()).then_some(Statement::Let(id)));
    id
}

/// Defines `a op constant`, for integers.
pub(crate) fn with_constant(routine: &mut Routine, op: Binary, a: Id, constant: u32, block: &mut Vec<Statement>) -> Id {
    let constant = define(routine, Op::Int(constant), Type::Int, block);
    define(routine, Op::Binary(op, a, constant), if op.compares() { Type::Bool } else { Type::Int }, block)
}

impl Splitter {
    /// Appends the branches to `block`, if the array is split. `access` gives a branch from its part and its index.
    fn branch(
        &mut self,
        (place, index): (Place, Id),
        block: &mut Vec<Statement>,
        access: impl Fn(&mut Routine, Place, Id) -> Vec<Statement>,
    ) -> bool {
        let Place::Buffer(buffer) = place else { return false };
        let [others @ .., last] = &self.parts[buffer as usize][..] else { return false };
        if others.is_empty() {
            return false;
        }
        let routine = &mut self.routine;
        let size = if routine.declaration(place).element == Type::Real { self.precision.bytes() } else { 4 };
        let len = (self.part_bytes / size as u64) as u32;
        let number = with_constant(routine, Binary::Shr, index, len.ilog2(), block);
        let index = with_constant(routine, Binary::And, index, len - 1, block);
        let mut otherwise = access(routine, *last, index);
        for (own, &part) in others.iter().enumerate().rev() {
            let mut test = Vec::new();
            let condition = with_constant(routine, Binary::Equal, number, own as u32, &mut test);
            test.push(Statement::If { condition, then: access(routine, part, index), otherwise });
            otherwise = test;
        }
        block.append(&mut otherwise);
        true
    }

    fn value(&mut self, id: Id, block: &mut Vec<Statement>) {
        let (op, kind) = self.routine.values[id.index()];
        if let Op::Load(place, index) | Op::Atomic(_, place, index, _) = op {
            let var = self.results + u32::from(kind == Type::Int);
            let is_split = self.branch((place, index), block, |routine, place, index| {
                let op = match op {
                    Op::Atomic(update, _, _, value) => Op::Atomic(update, place, index, value),
                    _ => Op::Load(place, index),
                };
                let mut branch = Vec::new();
                let value = define(routine, op, kind, &mut branch);
                branch.push(Statement::Assign { var, value });
                branch
            });
            if is_split {
                self.routine.values[id.index()].0 = Op::Read(var);
            }
        }
        block.push(Statement::Let(id));
    }

    fn block(&mut self, old: Vec<Statement>) -> Vec<Statement> {
        let mut block = Vec::new();
        for statement in old {
            match statement {
                Statement::Let(id) => self.value(id, &mut block),
                Statement::Store { place, index, value } | Statement::Accumulate { place, index, value } => {
                    let write = |_: &mut Routine, place, index| match statement {
                        Statement::Store { .. } => vec![Statement::Store { place, index, value }],
                        _ => vec![Statement::Accumulate { place, index, value }],
                    };
                    if !self.branch((place, index), &mut block, write) {
                        block.push(statement);
                    }
                }
                Statement::If { condition, then, otherwise } => {
                    block.push(Statement::If { condition, then: self.block(then), otherwise: self.block(otherwise) });
                }
                Statement::Loop { head, condition, body } => {
                    block.push(Statement::Loop { head: self.block(head), condition, body: self.block(body) });
                }
                Statement::Assign { .. } | Statement::Barrier => block.push(statement),
            }
        }
        block
    }
}
