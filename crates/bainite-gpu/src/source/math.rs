//! The elementary functions in WGSL: `math.wgsl`, with its constants and series for one precision.

use std::fmt::Write;
use std::sync::OnceLock;

use bainite_backend::Precision;

use super::wgsl::literal;

/// What depends on the precision.
struct FloatFormat {
    head: &'static str,
    /// ln 2 and π/2 as sums, in which all terms but the last have few digits.
    ln2: [f64; 2],
    half_pi: [f64; 5],
    /// The terms of the series for exp, of the odd and even parts of it, for atanh and for atan.
    terms: [u32; 4],
}

const SINGLE: FloatFormat = FloatFormat {
    head: "alias Real = f32;\nalias Bits = u32;\n
const SIGN = 0x80000000u;\n\nconst INFINITE = 0x7f800000u;\n\nconst FRACTION = 23u;\n\nconst BIAS = 127i;\n
const EXP_LIMIT = 110f;\n\nconst REDUCE_LIMIT = 4096f;\n\n",
    ln2: [0.693115234375, 3.1946184945309415e-05],
    half_pi: [1.5703125, 0.0004837512969970703, 7.543712854385376e-08, 6.076561476220377e-11, 5.390302858158119e-15],
    terms: [8, 6, 6, 9],
};

const DOUBLE: FloatFormat = FloatFormat {
    head: "alias Real = f64;\nalias Bits = u64;\n
const SIGN = 0x8000000000000000lu;\n\nconst INFINITE = 0x7ff0000000000000lu;\n\nconst FRACTION = 52u;\n
const BIAS = 1023i;\n\nconst EXP_LIMIT = 760lf;\n\nconst REDUCE_LIMIT = 2097152lf;\n\n",
    ln2: [0.6931471803691238, 1.9082149292705877e-10],
    half_pi: [1.5707963267341256, 6.07710049817245e-11, 8.333742909677158e-20, 8.843720566135701e-29, 0.0],
    terms: [14, 10, 12, 21],
};

fn paragraphs(format: &FloatFormat, precision: Precision) -> String {
    let mut text = String::from(format.head);
    for (name, terms) in [("LN2", &format.ln2[..]), ("HALF_PI", &format.half_pi)] {
        for (i, &term) in terms.iter().enumerate() {
            let _ = writeln!(text, "const {name}_{i} = {};\n", literal(term, precision));
        }
    }
    let factorial = |n: u32| (1..=n).map(f64::from).product::<f64>();
    let [exp, parity, atanh, atan] = format.terms;
    let series = [
        ("exp", exp, &factorial as &dyn Fn(u32) -> f64),
        ("odd", parity - 1, &|k| factorial(2 * k + 3)),
        ("even", parity, &|k| factorial(2 * k)),
        ("atanh", atanh, &|k| f64::from(2 * k + 3)),
        ("atan", atan, &|k| f64::from(2 * k + 3)),
    ];
    for (name, terms, divisor) in series {
        let coefficient = |k| literal(1.0 / divisor(k), precision);
        let _ = writeln!(text, "fn {name}_series(z: Real) -> Real {{\n  var sum = {};", coefficient(terms - 1));
        for k in (0..terms - 1).rev() {
            let _ = writeln!(text, "  sum = sum * z + {};", coefficient(k));
        }
        text += "  return sum;\n}\n\n";
    }
    text + include_str!("math.wgsl")
}

/// The name that a paragraph defines.
fn defined(paragraph: &str) -> Option<&str> {
    let code = paragraph.lines().find(|line| !line.starts_with("//"))?;
    code.split([' ', '(']).nth(1)
}

/// The definitions that `code` needs, the types `Real` and `Bits` among them.
pub fn library(precision: Precision, code: &str) -> String {
    static TEXTS: [OnceLock<String>; 2] = [const { OnceLock::new() }; 2];
    let (slot, format) = if precision == Precision::F32 { (0, &SINGLE) } else { (1, &DOUBLE) };
    let mut needed: Vec<&str> = Vec::new();
    for paragraph in TEXTS[slot].get_or_init(|| paragraphs(format, precision)).rsplit("\n\n") {
        let is_used = |name| name == "Real" || code.contains(name) || needed.iter().any(|user| user.contains(name));
        if defined(paragraph).is_some_and(is_used) {
            needed.push(paragraph);
        }
    }
    needed.iter().rev().flat_map(|paragraph| [paragraph, "\n"]).collect()
}
