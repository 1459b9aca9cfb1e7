//! The tape that records a trace, and its end as a routine.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, Ordering};

use bainite_error::{Error, Result, error};
use rustc_hash::FxHashMap;

use crate::ir::{Access, Declaration, Id, Op, Place, Routine, Statement, Type};

/// A value on one tape. Naming the tape catches a handle that has outlived its trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Node {
    pub(crate) tape: u32,
    pub(crate) id: Id,
}

/// A traced real, integer or condition.
pub trait Value: Copy + 'static {
    /// Which of them.
    const TYPE: Type;

    #[doc(hidden)]
    fn node(self) -> Node;

    #[doc(hidden)]
    fn from_node(node: Node) -> Self;
}

#[derive(Default)]
pub(crate) struct Tape {
    pub serial: u32,
    pub values: Vec<(Op, Type)>,
    /// The block that computes each value.
    homes: Vec<u32>,
    known: FxHashMap<Op, Id>,
    /// Whether each block is still being traced.
    open: Vec<bool>,
    blocks: Vec<(u32, Vec<Statement>)>,
    pub buffers: Vec<Declaration>,
    pub shared: Vec<Declaration>,
    pub private: Vec<Declaration>,
    pub inputs: Vec<Type>,
    pub vars: Vec<Type>,
    /// Whether memory and control flow are allowed.
    pub is_routine: bool,
    fault: Option<Error>,
}

thread_local! {
    /// Traces nest, and the last tape records.
    static TAPES: RefCell<Vec<Tape>> = const { RefCell::new(Vec::new()) };
}

/// Runs `f` on the tape that records. Outside a trace that is an empty one, whose values no trace accepts.
pub(crate) fn with<R>(f: impl FnOnce(&mut Tape) -> R) -> R {
    TAPES.with_borrow_mut(|tapes| match tapes.last_mut() {
        Some(tape) => f(tape),
        None => f(&mut Tape::new(false)),
    })
}

/// Records `body` on a new tape.
pub(crate) fn record<R>(is_routine: bool, body: impl FnOnce() -> R) -> Result<(Tape, R)> {
    /// Takes the tape away again if `body` unwinds.
    struct Depth(usize);
    impl Drop for Depth {
        fn drop(&mut self) {
            TAPES.with_borrow_mut(|tapes| tapes.truncate(self.0));
        }
    }
    let depth = Depth(TAPES.with_borrow(Vec::len));
    TAPES.with_borrow_mut(|tapes| tapes.push(Tape::new(is_routine)));
    let result = body();
    let mut tape = with(std::mem::take);
    drop(depth);
    match tape.fault.take() {
        Some(fault) => Err(fault),
        None => Ok((tape, result)),
    }
}

/// Makes the running trace end in `error`, unless it has failed already.
pub fn fail(error: Error) {
    with(|tape| tape.fail(error));
}

/// Records an operation on `operands`.
pub(crate) fn emit<T: Value, const N: usize>(operands: [Node; N], op: impl FnOnce([Id; N]) -> Op) -> T {
    T::from_node(with(|tape| {
        let op = op(operands.map(|node| tape.id(node)));
        tape.value(op, T::TYPE)
    }))
}

/// The handle of a value on the tape that records.
pub(crate) fn handle(id: Id) -> Node {
    Node { tape: with(|tape| tape.serial), id }
}

impl Tape {
    fn new(is_routine: bool) -> Tape {
        static SERIAL: AtomicU32 = AtomicU32::new(1);
        let mut tape = Tape { serial: SERIAL.fetch_add(1, Ordering::Relaxed), is_routine, ..Tape::default() };
        tape.open_block();
        tape
    }

    pub fn fail(&mut self, error: Error) {
        self.fault.get_or_insert(error);
    }

    pub fn has_failed(&self) -> bool {
        self.fault.is_some()
    }

    /// Forgets the values from `len` on, which are all pure and of the present block.
    pub fn truncate(&mut self, len: usize) {
        for (op, _) in self.values.drain(len..) {
            self.known.remove(&op);
        }
        self.homes.truncate(len);
        if let Some((_, statements)) = self.blocks.last_mut() {
            while statements.pop_if(|last| matches!(last, Statement::Let(id) if id.index() >= len)).is_some() {}
        }
    }

    fn is_visible(&self, id: Id) -> bool {
        self.open[self.homes[id.index()] as usize]
    }

    /// The index of a value that may be used here.
    pub fn id(&mut self, node: Node) -> Id {
        if node.tape != self.serial {
            self.fail(error!(
                Kernel,
                "a kernel uses a value from another kernel or an earlier call; compute it again from this call's point"
            ));
            return self.value(Op::Real(0), Type::Real).id;
        }
        if !self.is_visible(node.id) {
            self.fail(error!(Kernel, "a value is used outside the branch or loop that computes it"));
        }
        node.id
    }

    pub fn value(&mut self, op: Op, kind: Type) -> Node {
        let is_pure = !matches!(op, Op::Load(..) | Op::Read(_) | Op::Atomic(..));
        if let Some(&id) = self.known.get(&op).filter(|&&id| self.is_visible(id)) {
            return Node { tape: self.serial, id };
        }
        let id = Id(self.values.len() as u32);
        self.values.push((op, kind));
        if op.is_leaf() {
            self.homes.push(0);
        } else {
            self.homes.push(self.blocks.last().map_or(0, |block| block.0));
            if self.is_routine || !is_pure {
                self.push(Statement::Let(id));
            }
        }
        if is_pure {
            self.known.insert(op, id);
        }
        Node { tape: self.serial, id }
    }

    pub fn push(&mut self, statement: Statement) {
        if !self.is_routine {
            self.fail(error!(Kernel, "a pointwise kernel has no memory and no control flow; branch with `select`"));
        }
        if let Some((_, statements)) = self.blocks.last_mut() {
            statements.push(statement);
        }
    }

    pub fn open_block(&mut self) {
        self.blocks.push((self.open.len() as u32, Vec::new()));
        self.open.push(true);
    }

    pub fn close_block(&mut self) -> Vec<Statement> {
        let (block, statements) = self.blocks.pop().unwrap_or_default();
        self.open[block as usize] = false;
        statements
    }
}

/// The values that `roots` need, in order, and each value's new index.
pub(crate) fn needed(values: &[(Op, Type)], roots: impl IntoIterator<Item = Id>) -> (Vec<(Op, Type)>, Vec<Option<Id>>) {
    let mut live = vec![false; values.len()];
    roots.into_iter().for_each(|id| live[id.index()] = true);
    for (index, (op, _)) in values.iter().enumerate().rev() {
        if live[index] {
            op.operands().for_each(|id| live[id.index()] = true);
        }
    }
    let (mut kept, mut renamed) = (Vec::new(), vec![None; values.len()]);
    for (index, &(op, kind)) in values.iter().enumerate().filter(|(index, _)| live[*index]) {
        renamed[index] = Some(Id(kept.len() as u32));
        kept.push((op.map(|id| renamed[id.index()].unwrap_or(id)), kind));
    }
    (kept, renamed)
}

impl Routine {
    /// Traces what each thread of a group of `group_size` does.
    pub fn trace(name: &str, group_size: u32, body: impl FnOnce()) -> Result<Routine> {
        let (mut tape, ()) = record(true, body)?;
        let mut body = tape.close_block();
        let (mut roots, mut uses) = (Vec::new(), Vec::new());
        effects(&body, &tape.values, &mut roots, &mut uses);
        let (values, renamed) = needed(&tape.values, roots);
        rename(&mut body, &renamed);
        uses.extend(values.iter().filter_map(|(op, _)| match op {
            Op::Load(place, _) => Some((*place, Access::Read)),
            _ => None,
        }));
        for (place, access) in uses {
            let declaration = match place {
                Place::Buffer(i) => &mut tape.buffers[i as usize],
                Place::Shared(i) => &mut tape.shared[i as usize],
                Place::Private(i) => &mut tape.private[i as usize],
            };
            declaration.access = declaration.access.max(access);
        }
        let Tape { buffers, inputs: scalars, shared, private, vars, .. } = tape;
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        Ok(Routine { name, group_size, resident_groups: 0, buffers, scalars, shared, private, vars, values, body })
    }
}

/// Lists the values that statements with an effect use, and the arrays that they change.
fn effects(block: &[Statement], values: &[(Op, Type)], roots: &mut Vec<Id>, uses: &mut Vec<(Place, Access)>) {
    for statement in block {
        match statement {
            Statement::Let(id) => {
                if let Op::Atomic(_, place, ..) = values[id.index()].0 {
                    roots.push(*id);
                    uses.push((place, Access::Atomic));
                }
            }
            Statement::Assign { value, .. } => roots.push(*value),
            Statement::Store { place, index, value } | Statement::Accumulate { place, index, value } => {
                roots.extend([*index, *value]);
                uses.push((*place, Access::Write));
            }
            Statement::If { condition, then: first, otherwise: second }
            | Statement::Loop { head: first, condition, body: second } => {
                roots.push(*condition);
                effects(first, values, roots, uses);
                effects(second, values, roots, uses);
            }
            Statement::Barrier => {}
        }
    }
}

/// Gives values their new indices, and drops those that have none.
fn rename(block: &mut Vec<Statement>, renamed: &[Option<Id>]) {
    block.retain(|statement| !matches!(statement, Statement::Let(id) if renamed[id.index()].is_none()));
    let update = |id: &mut Id| *id = renamed[id.index()].unwrap_or(*id);
    for statement in block {
        match statement {
            Statement::Let(value) | Statement::Assign { value, .. } => update(value),
            Statement::Store { index, value, .. } | Statement::Accumulate { index, value, .. } => {
                update(index);
                update(value);
            }
            Statement::If { condition, then: first, otherwise: second }
            | Statement::Loop { head: first, condition, body: second } => {
                update(condition);
                rename(first, renamed);
                rename(second, renamed);
            }
            Statement::Barrier => {}
        }
    }
}
