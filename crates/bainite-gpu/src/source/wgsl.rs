//! WGSL.
//!
//! Binding 0 holds the launch's arguments. The parts of the buffers that the routine uses follow, and last comes the
//! word that reports a loop cut short, where the layout asks for it.

use std::fmt::Write;

use bainite_backend::Precision;
use bainite_error::Result;
use bainite_kernel::Routine;
use bainite_kernel::ir::{Access, Atomic, Binary, Declaration, Place, Type, Unary};

use super::{Syntax, array_name, function_name, hazards, statements};

/// How a launch's buffers are bound.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BindingLayout {
    /// The number of parts of each buffer.
    pub parts: Vec<u32>,
    /// The size of each part but the last, where there are several: a power of two.
    pub part_bytes: u64,
    /// Whether the driver may end loops early, so that the shader must look out for it.
    pub watches_loops: bool,
}

impl BindingLayout {
    /// Every buffer in one piece.
    pub fn whole(routine: &Routine) -> BindingLayout {
        BindingLayout { parts: vec![1; routine.buffers.len()], part_bytes: 0, watches_loops: false }
    }
}

/// Mesa's software rasteriser gives a thread 65,535 iterations for all its loops together, and once they are spent
/// runs each loop once. A last short loop shows that.
const WATCH_LOOPS: &str = "  var laps = 0u;
  loop {
    laps += 1u;
    if (laps >= launch.zero + 8u) { break; }
  }
  if (laps != 8u) { cut_short = launch.routine; }
";

struct Wgsl<'a> {
    routine: &'a Routine,
    precision: Precision,
    layout: &'a BindingLayout,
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
    /// An access to an element: an expression, or a statement if it yields nothing. `access` spells it for one part.
    fn element(&self, place: Place, index: &str, split: (&str, &str), access: impl Fn(&str) -> String) -> String {
        let name = array_name(place);
        match place {
            Place::Buffer(i) if self.layout.parts[i as usize] > 1 => format!("{name}_{}({index}{})", split.0, split.1),
            _ => access(&format!("{name}[{index}]")),
        }
    }

    fn load_from(&self, place: Place, element: &str) -> String {
        let is_atomic = self.routine.declaration(place).access == Access::Atomic;
        if is_atomic { format!("atomicLoad(&{element})") } else { element.into() }
    }

    fn store_to(&self, place: Place, element: &str, value: &str) -> String {
        let is_atomic = self.routine.declaration(place).access == Access::Atomic;
        if is_atomic { format!("atomicStore(&{element}, {value})") } else { format!("{element} = {value}") }
    }

    /// The functions that reach the elements of a buffer in several parts.
    fn accessors(&self, index: usize, text: &mut String) {
        let (buffer, place) = (&self.routine.buffers[index], Place::Buffer(index as u32));
        let (parts, kind) = (self.layout.parts[index], type_name(buffer.element));
        let size = if buffer.element == Type::Real { self.precision.bytes() } else { 4 };
        let shift = (self.layout.part_bytes / size as u64).ilog2();
        let mut function = |name: &str, body: &dyn Fn(&str) -> String| {
            let value = if name == "load" { String::new() } else { format!(", value: {kind}") };
            let _ = writeln!(text, "fn b{index}_{name}(i: u32{value}) -> {kind} {{\n  var result: {kind};");
            let _ = writeln!(text, "  switch (i >> {shift}u) {{");
            for part in 0..parts {
                let case = if part + 1 == parts { "default".into() } else { format!("case {part}u") };
                let element = format!("b{index}_{part}[i & {}u]", (1_u64 << shift) - 1);
                let _ = writeln!(text, "    {case}: {{ {}; }}", body(&element));
            }
            *text += "  }\n  return result;\n}\n";
        };
        function("load", &|element| format!("result = {}", self.load_from(place, element)));
        if buffer.access >= Access::Write {
            function("store", &|element| self.store_to(place, element, "value"));
        }
        if buffer.access == Access::Atomic {
            for op in [Atomic::Add, Atomic::Min, Atomic::Max, Atomic::Or] {
                function(&function_name(op), &|element| format!("result = atomic{op:?}(&{element}, value)"));
            }
        }
    }

    fn declarations(&self) -> String {
        let routine = self.routine;
        let mut text = String::from("struct Launch {\n  groups: u32,\n  row: u32,\n  zero: u32,\n  routine: u32,\n");
        for (i, &kind) in routine.scalars.iter().enumerate() {
            let _ = writeln!(text, "  @size(8) a{i}: {},", type_name(kind));
        }
        text += "}\n@group(0) @binding(0) var<uniform> launch: Launch;\n";
        let mut binding = 1;
        for (i, buffer) in routine.buffers.iter().enumerate().filter(|(_, buffer)| buffer.access != Access::Unused) {
            let (mode, parts) =
                (if buffer.access == Access::Read { "read" } else { "read_write" }, self.layout.parts[i]);
            for part in 0..parts {
                let name = if parts == 1 { format!("b{i}") } else { format!("b{i}_{part}") };
                let element = element_name(buffer);
                let _ = writeln!(text, "@group(0) @binding({binding}) var<storage, {mode}> {name}: array<{element}>;");
                binding += 1;
            }
            if parts > 1 {
                self.accessors(i, &mut text);
            }
        }
        if self.layout.watches_loops {
            let _ = writeln!(text, "@group(0) @binding({binding}) var<storage, read_write> cut_short: u32;");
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
        self.element(place, index, ("load", ""), |element| self.load_from(place, element))
    }

    fn store(&self, place: Place, index: &str, value: &str) -> String {
        self.element(place, index, ("store", &format!(", {value}")), |element| self.store_to(place, element, value))
            + ";"
    }

    fn atomic(&self, op: Atomic, place: Place, index: &str, value: &str) -> String {
        let split = (&*function_name(op), &*format!(", {value}"));
        self.element(place, index, split, |element| format!("atomic{op:?}(&{element}, {value})"))
    }

    fn barrier(&self, nth: usize) -> &'static str {
        if self.barriers_on_buffers[nth] { "storageBarrier(); workgroupBarrier();" } else { "workgroupBarrier();" }
    }
}

/// The shader, whose entry point is `main`. Groups are launched in rows, as an axis holds few of them.
pub fn source(routine: &Routine, precision: Precision, layout: &BindingLayout) -> Result<String> {
    let routine = &*routine.lowered(precision.bytes())?;
    let syntax = Wgsl { routine, precision, layout, barriers_on_buffers: hazards::barriers_on_buffers(routine) };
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
    if layout.watches_loops {
        main += WATCH_LOOPS;
    }
    Ok(format!("// {}\n{}{}{main}}}\n", routine.name, syntax.declarations(), prelude(precision)))
}
