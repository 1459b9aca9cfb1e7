//! What a backend compiles: values in single assignment under structured control flow.

/// The type of a value. A routine has one kind of real, whose precision is the device's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// `f32` or `f64`.
    Real,
    /// `u32`, with wrapping arithmetic.
    Int,
    /// A condition. Memory never holds one.
    Bool,
}

/// A value, as its index in [`Routine::values`]. Operands come before the values made from them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub u32);

impl Id {
    /// The position in a list of values.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An operation on one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Unary {
    Neg,
    Abs,
    Sqrt,
    Floor,
    Exp,
    Ln,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    /// Whether a real is neither infinite nor NaN.
    IsFinite,
    /// The negation of a condition.
    Not,
    /// An integer as a real.
    ToReal,
    /// A real in the integers' range, rounded down.
    ToInt,
    /// The number of set bits of an integer.
    CountOnes,
    /// The same real, across which no compiler may fold or reassociate. Only [`Routine::lowered`] makes it.
    Opaque,
    /// The 32 bits of a real that hold its sign and exponent: all of an `f32`.
    HighWord,
    /// The real with this high word, and zeros in any other bits.
    FromHighWord,
}

/// An operation on two values of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// An integer divided by zero has no defined value, and does not trap.
    Div,
    Min,
    Max,
    /// Reals only.
    Pow,
    /// Reals only.
    Atan2,
    /// Integers only.
    Rem,
    /// Integers, by less than 32.
    Shl,
    /// Integers, by less than 32.
    Shr,
    /// Integers or conditions.
    And,
    /// Integers or conditions.
    Or,
    /// Integers or conditions.
    Xor,
    Less,
    LessEqual,
    Equal,
}

/// An indivisible update of an integer in a buffer or in shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Atomic {
    Add,
    Min,
    Max,
    Or,
}

/// An array that a routine addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// An argument in device memory: an index into [`Routine::buffers`].
    Buffer(u32),
    /// An array that the threads of a group share: an index into [`Routine::shared`].
    Shared(u32),
    /// An array of each thread's own: an index into [`Routine::private`].
    Private(u32),
}

/// How a value is computed. The operations from [`Op::Call`] on occur only in programs, so no backend sees them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A real constant, as the bits of an `f64`.
    Real(u64),
    /// An integer constant.
    Int(u32),
    /// A constant condition.
    Bool(bool),
    /// An input of a program, or a launch's scalar argument: an index into [`Routine::scalars`].
    Input(u32),
    /// The thread's index in its group.
    Thread,
    /// The group's index in the launch.
    Group,
    /// An operation on one value.
    Unary(Unary, Id),
    /// An operation on two values.
    Binary(Binary, Id, Id),
    /// The second value if the first holds, else the third.
    Select(Id, Id, Id),
    /// An element of an array.
    Load(Place, Id),
    /// A variable's present value: an index into [`Routine::vars`].
    Read(u32),
    /// Updates the element at the first value with the second, and gives what it held before.
    Atomic(Atomic, Place, Id, Id),
    /// One result of a call of an intrinsic.
    Call {
        /// The call's index in its graph.
        call: u32,
        /// Which of its results.
        result: u32,
    },
    /// A condition whose `select` only keeps NaN out of a value that is zero anyway where the condition fails.
    /// Fingerprints take it to hold.
    NanGuard(Id),
    /// An operation on two real constants that stays unfolded, because folding would round. Fingerprints take it exactly.
    Unfolded(Binary, Id, Id),
    /// Its operand. It stands for a value that has been rewritten, and the next replay removes it.
    Identity(Id),
}

impl Op {
    /// The values that this one is made from. A call's arguments are kept in its graph instead.
    pub fn operands(self) -> impl Iterator<Item = Id> {
        let list = match self {
            Op::Unary(_, a) | Op::Load(_, a) | Op::NanGuard(a) | Op::Identity(a) => [Some(a), None, None],
            Op::Binary(_, a, b) | Op::Unfolded(_, a, b) | Op::Atomic(_, _, a, b) => [Some(a), Some(b), None],
            Op::Select(a, b, c) => [Some(a), Some(b), Some(c)],
            _ => [None; 3],
        };
        list.into_iter().flatten()
    }

    /// The same operation on other operands.
    pub fn map(self, mut f: impl FnMut(Id) -> Id) -> Op {
        match self {
            Op::Unary(op, a) => Op::Unary(op, f(a)),
            Op::Binary(op, a, b) => Op::Binary(op, f(a), f(b)),
            Op::Select(a, b, c) => Op::Select(f(a), f(b), f(c)),
            Op::Load(place, a) => Op::Load(place, f(a)),
            Op::Atomic(op, place, a, b) => Op::Atomic(op, place, f(a), f(b)),
            Op::NanGuard(a) => Op::NanGuard(f(a)),
            Op::Unfolded(op, a, b) => Op::Unfolded(op, f(a), f(b)),
            Op::Identity(a) => Op::Identity(f(a)),
            other => other,
        }
    }

    /// Whether the value is known while tracing.
    pub fn is_constant(self) -> bool {
        matches!(self, Op::Real(_) | Op::Int(_) | Op::Bool(_))
    }

    /// Whether the value is the same wherever it is asked for. No statement computes such a value.
    pub fn is_leaf(self) -> bool {
        matches!(self, Op::Real(_) | Op::Int(_) | Op::Bool(_) | Op::Input(_) | Op::Thread | Op::Group)
    }
}

/// A step of a routine.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Statement {
    /// Computes a value, which the rest of this block can use.
    Let(Id),
    /// Sets a variable. Each is set before it is read.
    Assign { var: u32, value: Id },
    /// Sets an element.
    Store { place: Place, index: Id, value: Id },
    /// Adds to an element, not atomically. On the CPU alone the threads of one group may name the same element; they
    /// then add in an order that the routine and its data fix.
    Accumulate { place: Place, index: Id, value: Id },
    /// Runs one of two blocks.
    If { condition: Id, then: Vec<Statement>, otherwise: Vec<Statement> },
    /// Runs `head`, and while `condition` holds, `body` and `head` again. `body` can use the values of `head`.
    Loop { head: Vec<Statement>, condition: Id, body: Vec<Statement> },
    /// Waits for every thread of the group, and makes their writes, to shared memory and to buffers, visible to it.
    Barrier,
}

/// What a routine does with an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Access {
    /// Nothing.
    Unused,
    /// It only loads.
    Read,
    /// It stores, and may load.
    Write,
    /// It updates atomically, and may load and store.
    Atomic,
}

/// An array's declaration. Shared and private arrays start with undefined contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Declaration {
    /// The type of the elements.
    pub element: Type,
    /// The number of elements; zero for a buffer, whose length is the argument's.
    pub len: u32,
    /// What the routine does with it.
    pub access: Access,
}

/// What each thread of a launch runs. A buffer that it writes is no other argument of the same launch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Routine {
    /// A name for profilers and messages: letters, digits and underscores.
    pub name: String,
    /// The threads in a group.
    pub group_size: u32,
    /// The groups that should fit on one multiprocessor at once, which bounds the registers; zero leaves that open.
    pub resident_groups: u32,
    /// The arguments in device memory.
    pub buffers: Vec<Declaration>,
    /// The scalar arguments.
    pub scalars: Vec<Type>,
    /// The arrays that a group shares.
    pub shared: Vec<Declaration>,
    /// The arrays of each thread.
    pub private: Vec<Declaration>,
    /// The variables of each thread.
    pub vars: Vec<Type>,
    /// Every value that the body uses.
    pub values: Vec<(Op, Type)>,
    /// The steps.
    pub body: Vec<Statement>,
}

impl Routine {
    /// A hash of everything in the routine, for caches.
    pub fn key(&self) -> u128 {
        let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
        std::hash::Hash::hash(self, &mut hasher);
        hasher.digest128()
    }

    /// The declaration of an array.
    pub fn declaration(&self, place: Place) -> &Declaration {
        match place {
            Place::Buffer(i) => &self.buffers[i as usize],
            Place::Shared(i) => &self.shared[i as usize],
            Place::Private(i) => &self.private[i as usize],
        }
    }

    /// The bytes of shared memory that a group needs, with reals of the given size.
    pub fn shared_bytes(&self, real_bytes: usize) -> usize {
        let size = |d: &Declaration| d.len as usize * if d.element == Type::Real { real_bytes } else { 4 };
        self.shared.iter().map(|d| size(d).next_multiple_of(16)).sum()
    }
}

impl Unary {
    /// The result on a real, for the operations from reals to reals.
    pub fn on_real(self, x: f64) -> Option<f64> {
        Some(match self {
            Unary::Neg => -x,
            Unary::Abs => x.abs(),
            Unary::Sqrt => x.sqrt(),
            Unary::Floor => x.floor(),
            Unary::Exp => libm::exp(x),
            Unary::Ln => libm::log(x),
            Unary::Sin => libm::sin(x),
            Unary::Cos => libm::cos(x),
            Unary::Tan => libm::tan(x),
            Unary::Asin => libm::asin(x),
            Unary::Acos => libm::acos(x),
            Unary::Atan => libm::atan(x),
            Unary::Sinh => libm::sinh(x),
            Unary::Cosh => libm::cosh(x),
            Unary::Tanh => libm::tanh(x),
            Unary::Opaque => x,
            Unary::IsFinite | Unary::Not | Unary::ToReal | Unary::ToInt | Unary::CountOnes => return None,
            Unary::HighWord | Unary::FromHighWord => return None,
        })
    }
}

impl Binary {
    /// Whether the result is a condition.
    pub fn compares(self) -> bool {
        matches!(self, Binary::Less | Binary::LessEqual | Binary::Equal)
    }

    /// Whether the operands can change places.
    pub fn commutes(self) -> bool {
        use Binary::*;
        matches!(self, Add | Mul | Min | Max | And | Or | Xor | Equal)
    }

    /// The result on reals, with 0 or 1 for a comparison.
    pub fn on_reals(self, a: f64, b: f64) -> Option<f64> {
        Some(match self {
            Binary::Add => a + b,
            Binary::Sub => a - b,
            Binary::Mul => a * b,
            Binary::Div => a / b,
            Binary::Min => a.min(b),
            Binary::Max => a.max(b),
            Binary::Pow => libm::pow(a, b),
            Binary::Atan2 => libm::atan2(a, b),
            Binary::Less => f64::from(a < b),
            Binary::LessEqual => f64::from(a <= b),
            Binary::Equal => f64::from(a == b),
            _ => return None,
        })
    }

    /// The result on integers, with 0 or 1 for a comparison.
    pub fn on_ints(self, a: u32, b: u32) -> Option<u32> {
        Some(match self {
            Binary::Add => a.wrapping_add(b),
            Binary::Sub => a.wrapping_sub(b),
            Binary::Mul => a.wrapping_mul(b),
            Binary::Div => a.checked_div(b).unwrap_or(0),
            Binary::Rem => a.checked_rem(b).unwrap_or(0),
            Binary::Min => a.min(b),
            Binary::Max => a.max(b),
            Binary::Shl => a.wrapping_shl(b),
            Binary::Shr => a.wrapping_shr(b),
            Binary::And => a & b,
            Binary::Or => a | b,
            Binary::Xor => a ^ b,
            Binary::Less => u32::from(a < b),
            Binary::LessEqual => u32::from(a <= b),
            Binary::Equal => u32::from(a == b),
            Binary::Pow | Binary::Atan2 => return None,
        })
    }
}
