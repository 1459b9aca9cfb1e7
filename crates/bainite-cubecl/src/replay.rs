//! A routine, replayed into CubeCL's intermediate representation.

use std::borrow::Cow;

use bainite_backend::Precision;
use bainite_error::{Result, bail};
use bainite_gpu::{barriers_on_buffers, kernel_name};
use bainite_kernel::Routine;
use bainite_kernel::ir::{Access, Atomic, Binary, Declaration, Id, Op, Place, Statement, Type, Unary};
use cubecl::ir::{
    self, AddressType, Arithmetic, AtomicOp, BinaryOperator, Bitwise, Branch, Builtin, Comparison, ConstantValue,
    ElemType, FloatKind, IndexAssignOperator, IndexOperator, Instruction, ManagedVariable, Operation, Operator, Scope,
    StorageType, Synchronization, UIntKind, UnaryOperator, Variable,
};
use cubecl::prelude::{KernelBuilder, KernelDefinition};
use cubecl::{CubeDim, KernelSettings};

pub const U32: StorageType = StorageType::Scalar(ElemType::UInt(UIntKind::U32));
const U64: StorageType = StorageType::Scalar(ElemType::UInt(UIntKind::U64));
const BOOL: StorageType = StorageType::Scalar(ElemType::Bool);

/// The first group of a launch whose threads do nothing.
pub const IDLE: u32 = u32::MAX;

pub fn storage(kind: Type, precision: Precision) -> StorageType {
    match (kind, precision) {
        (Type::Real, Precision::F32) => StorageType::Scalar(ElemType::Float(FloatKind::F32)),
        (Type::Real, _) => StorageType::Scalar(ElemType::Float(FloatKind::F64)),
        (Type::Int, _) => U32,
        (Type::Bool, _) => BOOL,
    }
}

fn element(array: &Declaration, precision: Precision) -> ir::Type {
    let atomic = StorageType::Atomic(ElemType::UInt(UIntKind::U32));
    ir::Type::new(if array.access == Access::Atomic { atomic } else { storage(array.element, precision) })
}

fn constant(value: ConstantValue, storage: StorageType) -> Variable {
    Variable::constant(value, ir::Type::new(storage))
}

fn int(value: u32) -> Variable {
    constant(ConstantValue::UInt(value.into()), U32)
}

fn one(input: Variable) -> UnaryOperator {
    UnaryOperator { input }
}

fn two(lhs: Variable, rhs: Variable) -> BinaryOperator {
    BinaryOperator { lhs, rhs }
}

/// Appends an operation, and gives its result.
fn emit(scope: &mut Scope, storage: StorageType, operation: impl Into<Operation>) -> Variable {
    let result = *scope.create_local(ir::Type::new(storage));
    scope.register(Instruction::new(operation, result));
    result
}

fn copy(scope: &mut Scope, value: Variable) -> Variable {
    emit(scope, value.storage_type(), Operation::Copy(value))
}

/// An element, or a pointer to an atomic one. CubeCL's optimiser may move a load by `Operator::Index` past a barrier.
fn index(scope: &mut Scope, list: Variable, index: Variable) -> Variable {
    let operands = IndexOperator { list, index, vector_size: 0, unroll_factor: 1 };
    emit(scope, list.storage_type(), Operator::UncheckedIndex(operands))
}

fn load(scope: &mut Scope, array: Variable, at: Variable) -> Variable {
    let element = index(scope, array, at);
    if array.ty.is_atomic() { emit(scope, U32, AtomicOp::Load(one(element))) } else { element }
}

fn store(scope: &mut Scope, array: Variable, at: Variable, value: Variable) {
    let instruction = if array.ty.is_atomic() {
        Instruction::new(AtomicOp::Store(one(value)), index(scope, array, at))
    } else {
        let operands = IndexAssignOperator { index: at, value, vector_size: 0, unroll_factor: 1 };
        Instruction::new(Operator::IndexAssign(operands), array)
    };
    scope.register(instruction);
}

fn when(scope: &mut Scope, condition: Variable, then: Scope) {
    scope.register(Branch::If(Box::new(ir::If { cond: condition, scope: then })));
}

struct Replay<'a> {
    routine: &'a Routine,
    precision: Precision,
    /// The values that are in scope.
    values: Vec<Option<Variable>>,
    /// An unused buffer has no binding.
    buffers: Vec<Option<Variable>>,
    shared: Vec<Variable>,
    private: Vec<Variable>,
    /// CubeCL reuses a variable once this is dropped.
    vars: Vec<ManagedVariable>,
    /// An argument that no compiler knows to be zero.
    zero: Variable,
    /// For each barrier still to come, whether it needs a second one for the buffers.
    barriers: std::vec::IntoIter<bool>,
}

impl Replay<'_> {
    fn get(&self, id: Id) -> Variable {
        self.values[id.index()].expect("operands come first")
    }

    fn array(&self, place: Place) -> Variable {
        match place {
            Place::Buffer(i) => self.buffers[i as usize].expect("a buffer that is accessed is declared as used"),
            Place::Shared(i) => self.shared[i as usize],
            Place::Private(i) => self.private[i as usize],
        }
    }

    fn real(&self, value: f64) -> Variable {
        constant(ConstantValue::Float(value), storage(Type::Real, self.precision))
    }

    fn largest(&self) -> f64 {
        if self.precision == Precision::F32 { f32::MAX.into() } else { f64::MAX }
    }

    /// Any real. CubeCL prints one that is not finite as Rust does, which no compiler takes.
    fn any_real(&self, scope: &mut Scope, value: f64) -> Variable {
        if (self.precision == Precision::F64 && value.is_finite()) || (value as f32).is_finite() {
            return self.real(value);
        }
        let largest = copy(scope, self.real(self.largest().copysign(value)));
        let infinite = emit(scope, largest.storage_type(), Arithmetic::Add(two(largest, largest)));
        if value.is_nan() {
            emit(scope, infinite.storage_type(), Arithmetic::Sub(two(infinite, infinite)))
        } else {
            infinite
        }
    }

    /// The operations on the bits of a real.
    fn on_bits(&self, scope: &mut Scope, op: Unary, a: Variable) -> Variable {
        let real = storage(Type::Real, self.precision);
        let (word, low_bits) = if self.precision == Precision::F32 { (U32, int(0)) } else { (U64, int(32)) };
        // A constant cannot be reinterpreted.
        let a = copy(scope, a);
        let bits = match op {
            Unary::FromHighWord => {
                let high = emit(scope, word, Operator::Cast(one(a)));
                emit(scope, word, Bitwise::ShiftLeft(two(high, low_bits)))
            }
            Unary::HighWord => {
                let bits = emit(scope, word, Operator::Reinterpret(one(a)));
                let high = emit(scope, word, Bitwise::ShiftRight(two(bits, low_bits)));
                return emit(scope, U32, Operator::Cast(one(high)));
            }
            _ => {
                let bits = emit(scope, word, Operator::Reinterpret(one(a)));
                let zero = emit(scope, word, Operator::Cast(one(self.zero)));
                emit(scope, word, Bitwise::BitwiseXor(two(bits, zero)))
            }
        };
        emit(scope, real, Operator::Reinterpret(one(bits)))
    }

    fn unary(&self, scope: &mut Scope, op: Unary, a: Variable, result: StorageType) -> Variable {
        let x = one(a);
        let operation: Operation = match op {
            Unary::Neg => Arithmetic::Neg(x).into(),
            Unary::Abs => Arithmetic::Abs(x).into(),
            Unary::Sqrt => Arithmetic::Sqrt(x).into(),
            Unary::Floor => Arithmetic::Floor(x).into(),
            Unary::Exp => Arithmetic::Exp(x).into(),
            Unary::Ln => Arithmetic::Log(x).into(),
            Unary::Sin => Arithmetic::Sin(x).into(),
            Unary::Cos => Arithmetic::Cos(x).into(),
            Unary::Tan => Arithmetic::Tan(x).into(),
            Unary::Asin => Arithmetic::ArcSin(x).into(),
            Unary::Acos => Arithmetic::ArcCos(x).into(),
            Unary::Atan => Arithmetic::ArcTan(x).into(),
            Unary::Sinh => Arithmetic::Sinh(x).into(),
            Unary::Cosh => Arithmetic::Cosh(x).into(),
            Unary::Tanh => Arithmetic::Tanh(x).into(),
            Unary::IsFinite => {
                let size = emit(scope, a.storage_type(), Arithmetic::Abs(x));
                Comparison::LowerEqual(two(size, self.real(self.largest()))).into()
            }
            Unary::Not => Operator::Not(x).into(),
            Unary::ToReal | Unary::ToInt => Operator::Cast(x).into(),
            Unary::CountOnes => Bitwise::CountOnes(x).into(),
            Unary::Opaque | Unary::HighWord | Unary::FromHighWord => return self.on_bits(scope, op, a),
        };
        emit(scope, result, operation)
    }

    fn binary(&self, op: Binary, a: Id, b: Id) -> Operation {
        let ((right, operands), x) = (self.routine.values[b.index()], two(self.get(a), self.get(b)));
        // Compilers refuse these, though they may stand in a branch that never runs.
        if let (Binary::Div | Binary::Rem, Op::Int(0)) | (Binary::Shl | Binary::Shr, Op::Int(32..)) = (op, right) {
            return Operation::Copy(int(0));
        }
        match (op, operands) {
            (Binary::Add, _) => Arithmetic::Add(x).into(),
            (Binary::Sub, _) => Arithmetic::Sub(x).into(),
            (Binary::Mul, _) => Arithmetic::Mul(x).into(),
            (Binary::Div, _) => Arithmetic::Div(x).into(),
            (Binary::Min, _) => Arithmetic::Min(x).into(),
            (Binary::Max, _) => Arithmetic::Max(x).into(),
            (Binary::Pow, _) => Arithmetic::Powf(x).into(),
            (Binary::Atan2, _) => Arithmetic::ArcTan2(x).into(),
            (Binary::Rem, _) => Arithmetic::Modulo(x).into(),
            (Binary::Shl, _) => Bitwise::ShiftLeft(x).into(),
            (Binary::Shr, _) => Bitwise::ShiftRight(x).into(),
            (Binary::And, Type::Bool) => Operator::And(x).into(),
            (Binary::Or, Type::Bool) => Operator::Or(x).into(),
            (Binary::Xor, Type::Bool) => Comparison::NotEqual(x).into(),
            (Binary::And, _) => Bitwise::BitwiseAnd(x).into(),
            (Binary::Or, _) => Bitwise::BitwiseOr(x).into(),
            (Binary::Xor, _) => Bitwise::BitwiseXor(x).into(),
            (Binary::Less, _) => Comparison::Lower(x).into(),
            (Binary::LessEqual, _) => Comparison::LowerEqual(x).into(),
            (Binary::Equal, _) => Comparison::Equal(x).into(),
        }
    }

    fn value(&self, scope: &mut Scope, id: Id) -> Result<Variable> {
        let (op, kind) = self.routine.values[id.index()];
        let result = storage(kind, self.precision);
        Ok(match op {
            _ if op.is_leaf() => self.get(id),
            Op::Unary(op, a) => self.unary(scope, op, self.get(a), result),
            Op::Binary(op, a, b) => emit(scope, result, self.binary(op, a, b)),
            Op::Select(condition, yes, no) => {
                let [cond, then, or_else] = [condition, yes, no].map(|id| self.get(id));
                emit(scope, result, Operator::Select(ir::Select { cond, then, or_else }))
            }
            Op::Load(place, at) => load(scope, self.array(place), self.get(at)),
            Op::Read(var) => copy(scope, *self.vars[var as usize]),
            Op::Atomic(op, place @ (Place::Buffer(_) | Place::Shared(_)), at, value) => {
                let update = match op {
                    Atomic::Add => AtomicOp::Add,
                    Atomic::Min => AtomicOp::Min,
                    Atomic::Max => AtomicOp::Max,
                    Atomic::Or => AtomicOp::Or,
                };
                let pointer = index(scope, self.array(place), self.get(at));
                emit(scope, U32, update(two(pointer, self.get(value))))
            }
            op => bail!(Unsupported, "{} holds {op:?}, which a GPU cannot run", self.routine.name),
        })
    }

    fn nested(&mut self, parent: &mut Scope, block: &[Statement]) -> Result<Scope> {
        let mut scope = parent.child();
        self.block(&mut scope, block).map(|()| scope)
    }

    fn block(&mut self, scope: &mut Scope, block: &[Statement]) -> Result<()> {
        for statement in block {
            match *statement {
                Statement::Let(id) => self.values[id.index()] = Some(self.value(scope, id)?),
                Statement::Assign { var, value } => {
                    scope.register(Instruction::new(Operation::Copy(self.get(value)), *self.vars[var as usize]));
                }
                Statement::Store { place, index, value } => {
                    store(scope, self.array(place), self.get(index), self.get(value));
                }
                Statement::Accumulate { place, index, value } => {
                    let old = load(scope, self.array(place), self.get(index));
                    let sum = emit(scope, old.storage_type(), Arithmetic::Add(two(old, self.get(value))));
                    store(scope, self.array(place), self.get(index), sum);
                }
                Statement::If { condition, ref then, ref otherwise } => {
                    let (cond, scope_if) = (self.get(condition), self.nested(scope, then)?);
                    if otherwise.is_empty() {
                        when(scope, cond, scope_if);
                    } else {
                        let scope_else = self.nested(scope, otherwise)?;
                        scope.register(Branch::IfElse(Box::new(ir::IfElse { cond, scope_if, scope_else })));
                    }
                }
                Statement::Loop { ref head, condition, ref body } => {
                    let mut lap = self.nested(scope, head)?;
                    let (ends, mut exit) = (emit(&mut lap, BOOL, Operator::Not(one(self.get(condition)))), lap.child());
                    exit.register(Branch::Break);
                    when(&mut lap, ends, exit);
                    self.block(&mut lap, body)?;
                    scope.register(Branch::Loop(Box::new(ir::Loop { scope: lap })));
                }
                Statement::Barrier => {
                    if self.barriers.next() == Some(true) {
                        scope.register(Synchronization::SyncStorage);
                    }
                    scope.register(Synchronization::SyncCube);
                }
            }
        }
        Ok(())
    }
}

/// The kernel. It binds the buffers that are used. Its scalars are the first group's index, zero, and the routine's.
pub fn define(routine: &Routine, precision: Precision, is_graphics: bool) -> Result<KernelDefinition> {
    let settings = KernelSettings::default()
        .cube_dim(CubeDim::new_1d(routine.group_size))
        .kernel_name(kernel_name(routine, precision));
    let routine = &*if is_graphics { routine.lowered(precision.bytes())? } else { Cow::Borrowed(routine) };
    let mut builder = KernelBuilder::new();
    AddressType::U32.register(&mut builder.scope);
    let mut scalar = |&kind: &Type| {
        // On wgpu and HIP each use of the argument itself would be a load.
        let argument = *builder.scalar(storage(kind, precision));
        copy(&mut builder.scope, argument)
    };
    let [first, zero] = [&Type::Int; 2].map(&mut scalar);
    let scalars: Vec<Variable> = routine.scalars.iter().map(scalar).collect();
    let bind = |buffer: &Declaration| match buffer.access {
        Access::Unused => None,
        Access::Read => Some(*builder.input_array(element(buffer, precision))),
        Access::Write | Access::Atomic => Some(*builder.output_array(element(buffer, precision))),
    };
    let buffers = routine.buffers.iter().map(bind).collect();

    let scope = &mut builder.scope;
    let share =
        |array: &Declaration| *scope.create_shared_array(element(array, precision), array.len as usize, Some(16));
    let shared = routine.shared.iter().map(share).collect();
    let reserve = |array: &Declaration| *scope.create_local_array(element(array, precision), array.len as usize);
    let private = routine.private.iter().map(reserve).collect();
    let declare = |&kind: &Type| {
        // CubeCL's conversion to single assignment wants a value on every path.
        let var = scope.create_local_mut(ir::Type::new(storage(kind, precision)));
        scope.register(Instruction::new(Operation::Copy(constant(ConstantValue::UInt(0), var.storage_type())), *var));
        var
    };
    let vars = routine.vars.iter().map(declare).collect();
    // In C a barrier orders the buffers too.
    let barriers = if is_graphics { barriers_on_buffers(routine) } else { Vec::new() }.into_iter();
    let mut replay = Replay { routine, precision, values: Vec::new(), buffers, shared, private, vars, zero, barriers };

    let group = emit(scope, U32, Arithmetic::Add(two(Variable::builtin(Builtin::CubePosX, U32), first)));
    // HIP's own index is of a type that makes overloaded functions ambiguous.
    let thread = copy(scope, Variable::builtin(Builtin::UnitPosX, U32));
    let leaf = |&(op, _): &(Op, Type)| match op {
        Op::Real(bits) => Some(replay.any_real(scope, f64::from_bits(bits))),
        Op::Int(value) => Some(int(value)),
        Op::Bool(value) => Some(constant(ConstantValue::Bool(value), BOOL)),
        Op::Input(i) => Some(scalars[i as usize]),
        Op::Thread => Some(thread),
        Op::Group => Some(group),
        _ => None,
    };
    replay.values = routine.values.iter().map(leaf).collect();
    let works = emit(scope, BOOL, Comparison::NotEqual(two(first, int(IDLE))));
    let body = replay.nested(scope, &routine.body)?;
    when(scope, works, body);
    Ok(builder.build(settings))
}
