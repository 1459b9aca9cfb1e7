//! The tape that records a trace.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, Ordering};

use bainite_error::{Error, Result, error};
use rustc_hash::FxHashMap;

use crate::derivative::Perturbation;
use crate::graph::Graph;
use crate::intrinsic::Intrinsic;
use crate::ir::{Declaration, Id, Op, Statement, Type};

pub(crate) const ESCAPED: &str = "a value from the closure of `find_root` or `map_eigenvalues` is used outside it";

/// The values that a tape has room for at first. Set-up traces hundreds of short routines.
const USUAL_VALUES: usize = 200;

/// A value on one tape. Naming the tape catches a handle that has outlived its trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TapeEntry {
    pub(crate) tape: u32,
    pub(crate) id: Id,
}

/// A traced real, integer or condition.
pub trait Value: Copy + 'static {
    /// Which of them.
    const TYPE: Type;

    /// Its place on the tape.
    fn entry(self) -> TapeEntry;

    /// The handle of a place on the tape.
    fn from_entry(entry: TapeEntry) -> Self;
}

#[derive(Default)]
pub(crate) struct Tape {
    pub serial: u32,
    pub graph: Graph,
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
    /// How many closures are being captured.
    pub closures: usize,
    /// The arguments of calls that became steps, through which nothing can be differentiated.
    pub expanded: Vec<Id>,
    /// Absolute values and norms whose squares are computed without them.
    pub bypassed: Vec<TapeEntry>,
    /// What breaks the ties of `min`, `max` and `abs`.
    pub perturbation: Perturbation,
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

pub(crate) fn is_tracing() -> bool {
    TAPES.with_borrow(|tapes| !tapes.is_empty())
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
    let mut tape = Tape::new(is_routine);
    tape.known.reserve(USUAL_VALUES);
    tape.graph.values.reserve(USUAL_VALUES);
    tape.homes.reserve(USUAL_VALUES);
    TAPES.with_borrow_mut(|tapes| tapes.push(tape));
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
pub(crate) fn emit<T: Value, const N: usize>(operands: [TapeEntry; N], op: impl FnOnce([Id; N]) -> Op) -> T {
    T::from_entry(with(|tape| {
        let op = op(operands.map(|entry| tape.id(entry)));
        tape.value(op, T::TYPE)
    }))
}

/// The handle of a value on the tape that records.
pub(crate) fn handle(id: Id) -> TapeEntry {
    TapeEntry { tape: with(|tape| tape.serial), id }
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
        for (op, _) in self.graph.values.drain(len..) {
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
    pub fn id(&mut self, entry: TapeEntry) -> Id {
        if entry.tape != self.serial {
            self.fail(error!(
                Kernel,
                "a kernel uses a value from another kernel or an earlier call; compute it again from this call's point"
            ));
            return self.value(Op::Real(0), Type::Real).id;
        }
        if !self.is_visible(entry.id) {
            self.fail(error!(Kernel, "a value is used outside the branch or loop that computes it"));
        }
        entry.id
    }

    pub fn value(&mut self, op: Op, kind: Type) -> TapeEntry {
        let is_pure = !matches!(op, Op::Load(..) | Op::Read(_) | Op::Atomic(..));
        if let Some(&id) = self.known.get(&op).filter(|&&id| self.is_visible(id)) {
            return TapeEntry { tape: self.serial, id };
        }
        let id = Id(self.graph.values.len() as u32);
        self.graph.values.push((op, kind));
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
        TapeEntry { tape: self.serial, id }
    }

    /// The operation behind a handle of this tape.
    pub fn op(&self, entry: TapeEntry) -> Option<Op> {
        (entry.tape == self.serial).then(|| self.graph.op(entry.id))
    }

    /// Whether a call becomes its steps here.
    pub fn expands_calls(&self) -> bool {
        self.is_routine && self.closures == 0
    }

    pub fn note_expanded(&mut self, argument: TapeEntry) {
        let id = self.id(argument);
        self.expanded.push(id);
    }

    /// Records a call, and gives its results.
    pub fn call(&mut self, intrinsic: Intrinsic, arguments: &[TapeEntry]) -> Vec<TapeEntry> {
        let arguments = arguments.iter().map(|&entry| self.id(entry)).collect();
        self.graph.add_call(intrinsic, arguments).map(|op| self.value(op, Type::Real)).collect()
    }

    pub fn push(&mut self, statement: Statement) {
        if !self.is_routine {
            self.fail(error!(Kernel, "a pointwise kernel has no memory and no control flow; branch with `select`"));
        }
        if self.closures > 0 && !matches!(statement, Statement::Let(_)) {
            self.fail(error!(Kernel, "the closure of `find_root` or `map_eigenvalues` has stores or control flow"));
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
