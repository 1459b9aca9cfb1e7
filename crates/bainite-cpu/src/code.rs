//! The instructions of the vector machine.

use std::sync::atomic::AtomicU64;

use bainite_backend::{Compiled, Precision};
use bainite_kernel::Type;
use bainite_kernel::ir::{Atomic, Binary, Declaration, Place, Unary};
use pulp::Arch;

use crate::jit::MachineCode;

/// The threads of a warp. A set of them is the bits of a `u32`.
pub const LANES: usize = 32;

/// The set of all lanes, and a condition that holds in all.
pub const ALL: u32 = u32::MAX;

/// The most additions to memory that one instruction makes for each lane.
pub const MAX_SCATTER: usize = 4;

/// The most neighbouring elements that one instruction loads for each lane.
pub const MAX_GATHER: usize = 4;

/// A number while a routine is compiled, and a byte offset in a warp's frame afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register(pub u32);

impl Register {
    /// An operand that an instruction lacks, or a word that nothing reads.
    pub const NONE: Register = Register(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a register holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// One integer, or a condition as the set of the lanes where it holds.
    Word,
    /// One real.
    Real,
    /// An integer for each lane.
    Ints,
    /// A real for each lane.
    Reals,
}

impl Class {
    /// The class of a value that all lanes share.
    pub fn scalar(kind: Type) -> Class {
        if kind == Type::Real { Class::Real } else { Class::Word }
    }

    /// The class of a value that differs between lanes.
    pub fn vector(kind: Type) -> Class {
        match kind {
            Type::Real => Class::Reals,
            Type::Int => Class::Ints,
            Type::Bool => Class::Word,
        }
    }

    pub fn bytes(self, precision: Precision) -> usize {
        match self {
            Class::Word | Class::Real => 8,
            Class::Ints => 4 * LANES,
            Class::Reals => precision.bytes() * LANES,
        }
    }
}

/// How a lane finds its element: at `b + x`, plus a part of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Address {
    /// Its part is its number times the word `a`.
    Strided,
    /// Its part is in the vector `a`.
    Indexed,
    /// It has no part, and the array is private.
    PrivateRow,
    /// Its part is in the vector `a`, and the array is private.
    PrivateIndexed,
}

/// What an instruction does with its registers `to`, `a`, `b` and `c`, and its immediate `x`.
///
/// Arithmetic ignores the mask, so an inactive lane holds anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Opcode {
    /// Marks the place that jumps to `x` reach. Finished code has none.
    Label,
    /// Goes to `x`.
    Jump,
    /// Goes to `x` if the word `a` is zero.
    JumpUnless,
    /// Saves the mask in `to`, keeps the lanes of `a`, and goes to `x` if none is left.
    Narrow,
    /// Goes to `x` unless `a < b`, on words.
    JumpUnlessLess,
    /// As `Narrow`, with the lanes where `a + lane < b`.
    NarrowBelow,
    /// Adds the word `c` to `a`. Goes to `x` if `a < b`, and else skips an instruction.
    Count,
    /// Adds the word `c` to `a`, and keeps the lanes where `a + lane < b`. Goes to `x` if any is left, and else skips
    /// an instruction.
    CountBelow,
    /// Activates the lanes of `b` that are not in `a`, and goes to `x` if there is none.
    Invert,
    /// Activates the lanes of `a`.
    Restore,
    /// Waits for the group's other warps.
    Barrier,
    /// Gives the group's other warps a turn.
    Yield,
    /// Ends the prologue or the routine.
    End,
    /// `to = a`.
    Copy(Class),
    /// `to = a` in the active lanes, and `b` in the others.
    Merge(Class),
    /// `to = if c { a } else { b }`.
    Select(Class),
    /// `to = a * x + b`, on words.
    WordMulAdd,
    /// The lanes where `a + lane < b`, on words.
    LanesBelow,
    WordUnary(Unary),
    WordBinary(Binary),
    RealUnary(Unary),
    RealBinary(Binary),
    /// `to = a` in every lane, from one real.
    Splat,
    /// `to = a * lane + b + x`, from words.
    Ramp,
    /// `to = a + b + x`, from a vector and a word.
    Offset,
    /// `to = a + ((b >> x) & c)`, from two vectors and a word.
    Field,
    IntsUnary(Unary),
    IntsBinary(Binary),
    RealsUnary(Unary),
    RealsBinary(Binary),
    /// A step of a sum that stays in the processor's registers. `x` holds the flags of [`step`].
    Chain,
    /// Does the run numbered `array` in machine code and goes to `x`, or else goes on to the run's instructions.
    MachineCode,
    /// Loads the one element at `b + x`.
    LoadWord,
    LoadReal,
    LoadInts(Address),
    LoadReals(Address),
    /// Loads reals as [`Address::Indexed`], with the next instructions, whose elements follow, to make this many.
    Gather(u8),
    /// The same for integers.
    GatherInts(u8),
    /// Stores `c`.
    StoreInts(Address),
    StoreReals(Address),
    /// Adds `c`.
    AddInts(Address),
    AddReals(Address),
    /// Adds the reals `c` as [`Address::Indexed`], together with the next instructions, to make this many.
    Scatter(u8),
    /// Updates an element with `c`, as [`Address::Indexed`].
    Atomic(Atomic),
}

/// The flags of [`Opcode::Chain`]. The sum starts as zero.
pub mod step {
    /// Adds the vector `a` times the real `b`.
    pub const ADD_SCALED: u32 = 1;
    /// Adds `a * b`.
    pub const ADD_PRODUCT: u32 = 2;
    /// Subtracts `a * b`.
    pub const SUB_PRODUCT: u32 = 4;
    /// Multiplies by the vector `a`.
    pub const TIMES: u32 = 8;
    /// Multiplies by the real `a`.
    pub const SCALE: u32 = 16;
    /// Then stores the sum in `to`, and starts another.
    pub const STORE: u32 = 32;
    /// The next instruction is no step.
    pub const LAST: u32 = 64;
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub opcode: Opcode,
    /// An index into [`Code::arrays`].
    pub array: u16,
    pub to: Register,
    pub a: Register,
    pub b: Register,
    pub c: Register,
    pub x: u32,
}

impl Instruction {
    /// An instruction with up to three operands, and no result yet.
    pub fn new(opcode: Opcode, operands: &[Register], x: u32) -> Instruction {
        let [a, b, c] = [0, 1, 2].map(|i| operands.get(i).copied().unwrap_or(Register::NONE));
        Instruction { opcode, array: 0, to: Register::NONE, a, b, c, x }
    }

    pub fn registers(&self) -> [Register; 4] {
        [self.to, self.a, self.b, self.c]
    }

    pub fn rename(&mut self, new: impl Fn(Register) -> Register) {
        [self.to, self.a, self.b, self.c] = self.registers().map(new);
    }

    /// Whether `x` is a place in the code.
    pub fn jumps(&self) -> bool {
        use Opcode::*;
        matches!(
            self.opcode,
            Jump | JumpUnless | JumpUnlessLess | Narrow | NarrowBelow | Invert | Count | CountBelow | MachineCode
        )
    }
}

/// What a register holds before the prologue runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Preset {
    Word(u32),
    /// The bits of an `f64`.
    Real(u64),
    /// A scalar argument of the launch.
    Argument(u32),
}

/// An array that the code addresses.
#[derive(Clone, Copy, Debug)]
pub struct ArrayDeclaration {
    pub place: Place,
    pub declaration: Declaration,
    /// The byte at which a shared array starts in shared memory, or a private one in the frame.
    pub offset: usize,
}

/// A compiled routine. Every register lies in a frame, aligned for its class, and every jump stays in the code.
pub struct Code {
    pub name: String,
    pub precision: Precision,
    pub arch: Arch,
    pub group_size: u32,
    pub scalars: Vec<Type>,
    /// The buffers, then the shared arrays, then the private ones.
    pub arrays: Vec<ArrayDeclaration>,
    pub presets: Vec<(Register, Preset)>,
    /// The prologue, which depends on the presets alone and runs once for each frame, then the body.
    pub instructions: Vec<Instruction>,
    pub machine_code: MachineCode,
    /// Where the body starts.
    pub body: usize,
    /// The word that holds the group's index.
    pub group: Register,
    /// The word that holds the index of the warp's first thread.
    pub first_thread: Register,
    /// Whether warps take turns, so that each needs a frame of its own.
    pub interleaves: bool,
    pub frame_bytes: usize,
    pub shared_bytes: usize,
    /// The nanoseconds that a group took in the last launch, or a guess before the first.
    pub group_time: AtomicU64,
}

impl Compiled for Code {}
