//! Control flow, variables and memory inside a routine.

use std::marker::PhantomData;

use bainite_error::error;

use crate::expr::Expr;
use crate::int::{Bool, Int};
use crate::ir::{Access, Atomic, Declaration, Id, Op, Place, Statement, Type};
use crate::tape::{Tape, Value, emit, fail, with};

/// The thread's index in its group.
pub fn thread() -> Int {
    emit([], |[]| Op::Thread)
}

/// The group's index in the launch.
pub fn group() -> Int {
    emit([], |[]| Op::Group)
}

/// Declares the routine's next scalar argument, a real or an integer.
pub fn scalar<T: Value>() -> T {
    T::from_entry(with(|tape| {
        if T::TYPE == Type::Bool {
            tape.fail(error!(Kernel, "a scalar argument is a real or an integer, not a condition"));
        }
        tape.inputs.push(T::TYPE);
        tape.value(Op::Input(tape.inputs.len() as u32 - 1), T::TYPE)
    }))
}

/// Waits for every thread of the group. All of them must reach it.
pub fn barrier() {
    with(|tape| tape.push(Statement::Barrier));
}

fn id_of(value: impl Value) -> Id {
    let entry = value.entry();
    with(|tape| tape.id(entry))
}

fn block(body: impl FnOnce()) -> Vec<Statement> {
    with(Tape::open_block);
    body();
    with(Tape::close_block)
}

/// Runs `then` in the threads where `condition` holds.
pub fn when(condition: Bool, then: impl FnOnce()) {
    when_else(condition, then, || {});
}

/// Runs `then` in the threads where `condition` holds, and `otherwise` in the rest.
pub fn when_else(condition: Bool, then: impl FnOnce(), otherwise: impl FnOnce()) {
    match condition.constant() {
        Some(true) => then(),
        Some(false) => otherwise(),
        None => {
            let statement =
                Statement::If { condition: id_of(condition), then: block(then), otherwise: block(otherwise) };
            with(|tape| tape.push(statement));
        }
    }
}

/// Runs `body` while `condition` holds.
pub fn while_loop(condition: impl FnOnce() -> Bool, body: impl FnOnce()) {
    with(Tape::open_block);
    let condition = id_of(condition());
    let body = block(body);
    with(|tape| {
        let head = tape.close_block();
        tape.push(Statement::Loop { head, condition, body });
    });
}

/// Runs `body` for each integer of `start..end`.
pub fn for_range(start: impl Into<Int>, end: impl Into<Int>, body: impl FnOnce(Int)) {
    for_step(start, end, 1, body);
}

/// The sum of `term` over the integers from `start` and below `end`, in their order.
pub fn sum_range(start: impl Into<Int>, end: impl Into<Int>, term: impl FnOnce(Int) -> Expr) -> Expr {
    let total = Var::<Expr>::new(0.0);
    for_range(start, end, |k| total.increase(term(k)));
    total.get()
}

/// Runs `body` for `start`, `start + step` and so on below `end`. `end + step` must not wrap.
pub fn for_step(start: impl Into<Int>, end: impl Into<Int>, step: impl Into<Int>, body: impl FnOnce(Int)) {
    let (start, end, step) = (start.into(), end.into(), step.into());
    if step.constant() == Some(0) {
        fail(error!(Kernel, "a loop has the step zero"));
    }
    if let (Some(first), Some(end), Some(step)) = (start.constant(), end.constant(), step.constant())
        && end.saturating_sub(first) <= step
    {
        return when((first < end).into(), || body(start));
    }
    let counter = Var::<Int>::new(start);
    while_loop(
        || counter.get().lt(end),
        || {
            let index = counter.get();
            body(index);
            counter.set(index + step);
        },
    );
}

/// A variable of each thread, which carries a value out of a branch or round a loop.
#[derive(Clone, Copy, Debug)]
pub struct Var<T> {
    tape: u32,
    index: u32,
    element: PhantomData<T>,
}

/// Whether a variable or array was declared in the running trace, which fails if not.
fn is_declared(serial: u32) -> bool {
    with(|tape| {
        let is_own = tape.serial == serial;
        if !is_own {
            tape.fail(error!(Kernel, "a routine uses a variable or an array of another routine"));
        }
        is_own
    })
}

impl<T: Value> Var<T> {
    /// Declares a variable.
    pub fn new(initial: impl Into<T>) -> Var<T> {
        let var = with(|tape| {
            tape.vars.push(T::TYPE);
            Var { tape: tape.serial, index: tape.vars.len() as u32 - 1, element: PhantomData }
        });
        var.set(initial);
        var
    }

    /// Its value now.
    pub fn get(self) -> T {
        is_declared(self.tape);
        emit([], |[]| Op::Read(self.index))
    }

    /// Changes it.
    pub fn set(self, value: impl Into<T>) {
        let value = id_of(value.into());
        if is_declared(self.tape) {
            with(|tape| tape.push(Statement::Assign { var: self.index, value }));
        }
    }

    /// Adds to it.
    pub fn increase(self, term: impl Into<T>)
    where
        T: std::ops::Add<Output = T>,
    {
        self.set(self.get() + term.into());
    }
}

/// An array of reals or integers, as a routine sees it.
#[derive(Clone, Copy, Debug)]
pub struct Memory<T> {
    tape: u32,
    place: Place,
    element: PhantomData<T>,
}

impl<T: Value> Memory<T> {
    fn declare(len: usize, place: fn(u32) -> Place, list: fn(&mut Tape) -> &mut Vec<Declaration>) -> Memory<T> {
        with(|tape| {
            if T::TYPE == Type::Bool {
                tape.fail(error!(Kernel, "an array holds reals or integers, not conditions"));
            }
            if u32::try_from(len).is_err() {
                tape.fail(error!(TooLarge, "an array of {len} elements is more than 32-bit indices can address"));
            }
            list(tape).push(Declaration { element: T::TYPE, len: len as u32, access: Access::Unused });
            Memory { place: place(list(tape).len() as u32 - 1), tape: tape.serial, element: PhantomData }
        })
    }

    /// Declares the routine's next argument in device memory.
    pub fn buffer() -> Memory<T> {
        Memory::declare(0, Place::Buffer, |tape| &mut tape.buffers)
    }

    /// The argument in device memory that the running trace declared as its `index`th.
    pub fn nth_buffer(index: usize) -> Memory<T> {
        with(|tape| {
            if tape.buffers.get(index).is_none_or(|buffer| buffer.element != T::TYPE) {
                tape.fail(error!(Kernel, "the routine has no buffer {index} with elements of type {:?}", T::TYPE));
            }
            Memory { tape: tape.serial, place: Place::Buffer(index as u32), element: PhantomData }
        })
    }

    /// Declares an array that the group shares, with undefined contents.
    pub fn shared(len: usize) -> Memory<T> {
        Memory::declare(len.max(1), Place::Shared, |tape| &mut tape.shared)
    }

    /// Declares an array of each thread's own, with undefined contents.
    pub fn private(len: usize) -> Memory<T> {
        Memory::declare(len.max(1), Place::Private, |tape| &mut tape.private)
    }

    /// An element.
    pub fn load(self, index: impl Into<Int>) -> T {
        is_declared(self.tape);
        emit([index.into().entry()], |[index]| Op::Load(self.place, index))
    }

    /// Sets an element.
    pub fn store(self, index: impl Into<Int>, value: impl Into<T>) {
        self.push(Statement::Store { place: self.place, index: id_of(index.into()), value: id_of(value.into()) });
    }

    /// Adds to an element that no other thread touches meanwhile; see [`Statement::Accumulate`].
    pub fn accumulate(self, index: impl Into<Int>, value: impl Into<T>) {
        self.push(Statement::Accumulate { place: self.place, index: id_of(index.into()), value: id_of(value.into()) });
    }

    fn push(self, statement: Statement) {
        if is_declared(self.tape) {
            with(|tape| tape.push(statement));
        }
    }
}

impl Memory<Int> {
    /// Updates an element indivisibly, and gives what it held before.
    pub fn atomic(self, op: Atomic, index: impl Into<Int>, value: impl Into<Int>) -> Int {
        is_declared(self.tape);
        if let Place::Private(_) = self.place {
            fail(error!(Kernel, "a thread's own array has no atomic updates"));
        }
        emit([index.into().entry(), value.into().entry()], |[index, value]| Op::Atomic(op, self.place, index, value))
    }
}
