//! CUDA C and HIP C. Neither needs a header when its run-time compiler takes it.

use std::fmt::Write;

use bainite_backend::Precision;
use bainite_error::Result;
use bainite_kernel::Routine;
use bainite_kernel::ir::{Access, Atomic, Binary, Place, Type, Unary};

use super::{Syntax, array_name, function_name, statements};

/// Whose C it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Cuda,
    Hip,
}

struct C(Precision);

impl C {
    fn type_name(&self, kind: Type) -> &'static str {
        match (kind, self.0) {
            (Type::Real, Precision::F32) => "float",
            (Type::Real, _) => "double",
            (Type::Int, _) => "unsigned",
            (Type::Bool, _) => "bool",
        }
    }

    /// What libm adds to a name in this precision.
    fn suffix(&self) -> &'static str {
        if self.0 == Precision::F32 { "f" } else { "" }
    }
}

impl Syntax for C {
    const LOOP: &'static str = "for (;;)";

    fn real(&self, value: f64) -> String {
        let narrow = value as f32;
        match self.0 {
            Precision::F32 if narrow.is_finite() => format!("({narrow:e}f)"),
            Precision::F32 => format!("__uint_as_float({:#x}u)", narrow.to_bits()),
            _ if value.is_finite() => format!("({value:e})"),
            _ => format!("__longlong_as_double((long long){:#x}ull)", value.to_bits()),
        }
    }

    fn input(&self, index: u32) -> String {
        format!("a{index}")
    }

    fn define(&self, name: &str, kind: Type, value: &str) -> String {
        format!("const {} {name} = {value};", self.type_name(kind))
    }

    fn unary(&self, op: Unary, a: &str) -> String {
        let suffix = self.suffix();
        match op {
            Unary::Neg => format!("-{a}"),
            Unary::Not => format!("!{a}"),
            Unary::Abs => format!("fabs{suffix}({a})"),
            Unary::Ln => format!("log{suffix}({a})"),
            Unary::IsFinite => format!("isfinite({a})"),
            Unary::ToReal => format!("({}){a}", self.type_name(Type::Real)),
            Unary::ToInt => format!("(unsigned){a}"),
            Unary::CountOnes => format!("__popc({a})"),
            Unary::HighWord if self.0 == Precision::F32 => format!("__float_as_uint({a})"),
            Unary::HighWord => format!("(unsigned)__double2hiint({a})"),
            Unary::FromHighWord if self.0 == Precision::F32 => format!("__uint_as_float({a})"),
            Unary::FromHighWord => format!("__hiloint2double((int){a}, 0)"),
            _ => format!("{}{suffix}({a})", function_name(op)),
        }
    }

    fn function(&self, op: Binary, operands: Type, a: &str, b: &str) -> String {
        match (op, operands) {
            (Binary::Min, Type::Int) => format!("{a} < {b} ? {a} : {b}"),
            (Binary::Max, Type::Int) => format!("{a} < {b} ? {b} : {a}"),
            (Binary::Min | Binary::Max, _) => format!("f{}{}({a}, {b})", function_name(op), self.suffix()),
            _ => format!("{}{}({a}, {b})", function_name(op), self.suffix()),
        }
    }

    fn special(&self, _: Binary, _: Type, _: &str, _: &str) -> Option<String> {
        None
    }

    fn select(&self, condition: &str, yes: &str, no: &str) -> String {
        format!("{condition} ? {yes} : {no}")
    }

    fn load(&self, place: Place, index: &str) -> String {
        format!("{}[{index}]", array_name(place))
    }

    fn store(&self, place: Place, index: &str, value: &str) -> String {
        format!("{} = {value};", self.load(place, index))
    }

    fn atomic(&self, op: Atomic, place: Place, index: &str, value: &str) -> String {
        format!("atomic{op:?}(&{}, {value})", self.load(place, index))
    }

    fn barrier(&self, _: usize) -> &'static str {
        "__syncthreads();"
    }
}

/// The kernel's name. It differs between routines, so that any number of them can share a file.
pub fn kernel_name(routine: &Routine, precision: Precision) -> String {
    let prefix = if routine.name.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "k" };
    format!("{prefix}{}_{precision}_{:012x}", routine.name, routine.key() >> 80)
}

/// The kernel. Its arguments are the buffers, the scalars and the first group's index. Its shared memory is dynamic.
pub fn source(routine: &Routine, precision: Precision, dialect: Dialect) -> Result<String> {
    let syntax = C(precision);
    let name = |kind| syntax.type_name(kind);
    // Threads pass values to each other through written buffers, which a restricted pointer would deny at a barrier.
    let exchanges = super::hazards::barriers_on_buffers(routine).contains(&true);
    let buffers = routine.buffers.iter().enumerate().map(|(i, buffer)| match buffer.access {
        Access::Unused | Access::Read => format!("const {}* __restrict__ b{i}", name(buffer.element)),
        _ if exchanges => format!("{}* b{i}", name(buffer.element)),
        _ => format!("{}* __restrict__ b{i}", name(buffer.element)),
    });
    let scalars = routine.scalars.iter().enumerate().map(|(i, &kind)| format!("const {} a{i}", name(kind)));
    let arguments = buffers.chain(scalars).chain(["const unsigned first_group".into()]).collect::<Vec<_>>().join(", ");
    // HIP reads a second bound as wavefronts on an execution unit, and its cards have other budgets anyway.
    let bounds = match (dialect, routine.resident_groups) {
        (Dialect::Cuda, resident @ 1..) => format!("{}, {resident}", routine.group_size),
        _ => routine.group_size.to_string(),
    };
    let kernel = kernel_name(routine, precision);
    let mut text = format!("extern \"C\" __global__ void __launch_bounds__({bounds}) {kernel}({arguments}) {{\n");
    text += "  const unsigned thread = threadIdx.x, group = blockIdx.x + first_group;\n";
    let _ = writeln!(text, "  __builtin_assume(thread < {}u);", routine.group_size);
    if !routine.shared.is_empty() {
        text += "  extern __shared__ __attribute__((aligned(16))) unsigned char shared_bytes[];\n";
    }
    let mut offset = 0;
    for (i, array) in routine.shared.iter().enumerate() {
        let element = name(array.element);
        let _ = writeln!(text, "  {element}* const s{i} = ({element}*)(shared_bytes + {offset});");
        let size = if array.element == Type::Real { precision.bytes() } else { 4 };
        offset += (array.len as usize * size).next_multiple_of(16);
    }
    for (i, array) in routine.private.iter().enumerate() {
        let _ = writeln!(text, "  {} p{i}[{}];", name(array.element), array.len);
    }
    for (i, &kind) in routine.vars.iter().enumerate() {
        let _ = writeln!(text, "  {} x{i};", name(kind));
    }
    Ok(text + &statements(routine, &syntax, 1)? + "}\n")
}
