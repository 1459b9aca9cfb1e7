//! WGSL.
//!
//! Binding 0 holds the launch's arguments. The buffers that the routine uses follow.

use std::fmt::Write;

use bainite_backend::Precision;
use bainite_error::Result;
use bainite_kernel::Routine;
use bainite_kernel::ir::{Access, Atomic, Binary, Declaration, Place, Type, Unary};

use super::{Syntax, array_name, function_name, hazards, statements};

struct Wgsl<'a> {
    routine: &'a Routine,
    precision: Precision,
    barriers_on_buffers: Vec<bool>,
}

fn type_name(kind: Type) -> &'static str {
    match kind {
        Type::Real => "Real",
        Type::Int => "u32",
        Type::Bool => "bool",
    }
}

fn element_name(array: &Declaration) -> &'static str {
    if array.access == Access::Atomic { "atomic<u32>" } else { type_name(array.element) }
}

/// The type `Real` and the operations on its bits. The driver cannot know that `launch.zero` is zero.
fn prelude(precision: Precision) -> &'static str {
    if precision == Precision::F32 {
        "alias Real = f32;
fn opaque(x: f32) -> f32 { return bitcast<f32>(bitcast<u32>(x) ^ launch.zero); }
fn high_word(x: f32) -> u32 { return bitcast<u32>(x); }
fn from_high_word(word: u32) -> f32 { return bitcast<f32>(word); }
"
    } else {
        "alias Real = f64;
fn opaque(x: f64) -> f64 { return bitcast<f64>(bitcast<u64>(x) ^ u64(launch.zero)); }
fn high_word(x: f64) -> u32 { return u32(bitcast<u64>(x) >> 32u); }
fn from_high_word(word: u32) -> f64 { return bitcast<f64>(u64(word) << 32u); }
"
    }
}

impl Wgsl<'_> {
    fn is_atomic(&self, place: Place) -> bool {
        self.routine.declaration(place).access == Access::Atomic
    }

    fn declarations(&self) -> String {
        let routine = self.routine;
        let mut text = String::from("struct Launch {\n  groups: u32,\n  row: u32,\n  zero: u32,\n  padding: u32,\n");
        for (i, &kind) in routine.scalars.iter().enumerate() {
            let _ = writeln!(text, "  @size(8) a{i}: {},", type_name(kind));
        }
        text += "}\n@group(0) @binding(0) var<uniform> launch: Launch;\n";
        let used = routine.buffers.iter().enumerate().filter(|(_, buffer)| buffer.access != Access::Unused);
        for (binding, (i, buffer)) in (1..).zip(used) {
            let (mode, element) =
                (if buffer.access == Access::Read { "read" } else { "read_write" }, element_name(buffer));
            let _ = writeln!(text, "@group(0) @binding({binding}) var<storage, {mode}> b{i}: array<{element}>;");
        }
        for (i, array) in routine.shared.iter().enumerate() {
            let _ = writeln!(text, "var<workgroup> s{i}: array<{}, {}>;", element_name(array), array.len);
        }
        text
    }
}

impl Syntax for Wgsl<'_> {
    const LOOP: &'static str = "loop";

    fn real(&self, value: f64) -> String {
        if self.precision == Precision::F32 { format!("({:e}f)", value as f32) } else { format!("({value:e}lf)") }
    }

    fn input(&self, index: u32) -> String {
        format!("launch.a{index}")
    }

    fn define(&self, name: &str, _: Type, value: &str) -> String {
        format!("let {name} = {value};")
    }

    fn unary(&self, op: Unary, a: &str) -> String {
        match op {
            Unary::Neg => format!("-{a}"),
            Unary::Not => format!("!{a}"),
            Unary::ToReal => format!("Real({a})"),
            Unary::ToInt => format!("u32({a})"),
            Unary::CountOnes => format!("countOneBits({a})"),
            Unary::HighWord => format!("high_word({a})"),
            Unary::FromHighWord => format!("from_high_word({a})"),
            _ => format!("{}({a})", function_name(op)),
        }
    }

    fn function(&self, op: Binary, _: Type, a: &str, b: &str) -> String {
        format!("{}({a}, {b})", function_name(op))
    }

    fn special(&self, op: Binary, operands: Type, a: &str, b: &str) -> Option<String> {
        (op == Binary::Xor && operands == Type::Bool).then(|| format!("{a} != {b}"))
    }

    fn select(&self, condition: &str, yes: &str, no: &str) -> String {
        format!("select({no}, {yes}, {condition})")
    }

    fn load(&self, place: Place, index: &str) -> String {
        let element = format!("{}[{index}]", array_name(place));
        if self.is_atomic(place) { format!("atomicLoad(&{element})") } else { element }
    }

    fn store(&self, place: Place, index: &str, value: &str) -> String {
        let element = format!("{}[{index}]", array_name(place));
        if self.is_atomic(place) {
            format!("atomicStore(&{element}, {value});")
        } else {
            format!("{element} = {value};")
        }
    }

    fn atomic(&self, op: Atomic, place: Place, index: &str, value: &str) -> String {
        format!("atomic{op:?}(&{}[{index}], {value})", array_name(place))
    }

    fn barrier(&self, nth: usize) -> &'static str {
        if self.barriers_on_buffers[nth] { "storageBarrier(); workgroupBarrier();" } else { "workgroupBarrier();" }
    }
}

/// The shader, whose entry point is `main`. Groups are launched in rows, as an axis holds few of them.
pub fn source(routine: &Routine, precision: Precision) -> Result<String> {
    let routine = &*routine.lowered(precision.bytes())?;
    let syntax = Wgsl { routine, precision, barriers_on_buffers: hazards::barriers_on_buffers(routine) };
    let mut main = format!("@compute @workgroup_size({})\n", routine.group_size);
    main += "fn main(@builtin(local_invocation_id) local: vec3<u32>, @builtin(workgroup_id) cell: vec3<u32>) {\n";
    main += "  let thread = local.x;\n  let group = cell.y * launch.row + cell.x;\n";
    for (i, array) in routine.private.iter().enumerate() {
        let _ = writeln!(main, "  var p{i}: array<{}, {}>;", type_name(array.element), array.len);
    }
    for (i, &kind) in routine.vars.iter().enumerate() {
        let _ = writeln!(main, "  var x{i}: {};", type_name(kind));
    }
    let _ = writeln!(main, "  if (group < launch.groups) {{\n{}  }}", statements(routine, &syntax, 2)?);
    Ok(format!("// {}\n{}{}{main}}}\n", routine.name, syntax.declarations(), prelude(precision)))
}
