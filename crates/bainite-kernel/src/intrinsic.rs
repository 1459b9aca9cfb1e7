//! Functions that stay whole in a program, because their derivatives are not those of the steps that compute them.
//!
//! A routine holds their steps instead, so no backend sees one.

use std::sync::Arc;

use bainite_error::error;

use crate::control::Var;
use crate::expr::Expr;
use crate::int::Bool;
use crate::lu::Lu;
use crate::root::RootSystem;
use crate::tape::{Value, fail, with};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Intrinsic {
    /// The arguments of a closure while it is captured.
    Placeholders(usize),
    /// A root of the system. It takes the first guess, and then the parameters.
    Root(Arc<RootSystem>),
    /// The inverse of a matrix of this order, row by row.
    Inverse(usize),
    /// Its argument, with the derivative zero.
    Frozen,
    /// What a Taylor polynomial in the arguments leaves out: zero, with this many derivatives that are zero too.
    Remainder { derivatives: u8, complaint: &'static str },
    /// The distance from 1 to the next number in the precision of the arguments.
    Epsilon,
}

impl Intrinsic {
    pub fn results(&self) -> usize {
        match self {
            Intrinsic::Placeholders(count) => *count,
            Intrinsic::Root(system) => system.unknowns(),
            Intrinsic::Inverse(order) => order * order,
            Intrinsic::Frozen | Intrinsic::Remainder { .. } | Intrinsic::Epsilon => 1,
        }
    }

    /// Whether the results have derivatives by the arguments.
    pub fn varies(&self) -> bool {
        !matches!(self, Intrinsic::Frozen | Intrinsic::Epsilon)
    }

    /// The results, in the running trace.
    pub fn apply(&self, arguments: &[Expr]) -> Vec<Expr> {
        self.apply_where(true.into(), arguments)
    }

    /// The results where they are `wanted`, and anything elsewhere.
    pub fn apply_where(&self, wanted: Bool, arguments: &[Expr]) -> Vec<Expr> {
        let is_constant = arguments.iter().all(|x| x.constant().is_some());
        if !is_constant {
            if !with(|tape| tape.expands_calls()) {
                return self.record(arguments);
            }
            let entries: Vec<_> = arguments.iter().filter(|x| x.constant().is_none()).map(|x| x.entry()).collect();
            with(|tape| entries.into_iter().for_each(|entry| tape.note_expanded(entry)));
        }
        match self {
            Intrinsic::Placeholders(count) => vec![f64::NAN.into(); *count],
            Intrinsic::Root(system) if is_constant => system.solve_now(arguments),
            Intrinsic::Root(system) => system.solve_in_loop(wanted, arguments),
            Intrinsic::Inverse(order) => Lu::new(*order, arguments).inverse(),
            Intrinsic::Frozen => arguments.to_vec(),
            Intrinsic::Remainder { .. } => vec![Expr::ZERO],
            Intrinsic::Epsilon if is_constant => vec![f64::EPSILON.into()],
            Intrinsic::Epsilon => vec![device_epsilon()],
        }
    }

    /// Records a call, whatever the arguments are.
    pub fn record(&self, arguments: &[Expr]) -> Vec<Expr> {
        let entries: Vec<_> = arguments.iter().map(|x| x.entry()).collect();
        with(|tape| tape.call(self.clone(), &entries)).into_iter().map(Expr::from_entry).collect()
    }

    /// The derivatives of one result by each argument.
    pub fn gradient(&self, result: usize, arguments: &[Expr]) -> Vec<Expr> {
        match *self {
            Intrinsic::Root(ref system) => system.gradient(result, &self.apply(arguments), arguments),
            Intrinsic::Inverse(n) => {
                let (inverse, i, j) = (self.apply(arguments), result / n, result % n);
                (0..n * n).map(|entry| -inverse[i * n + entry / n] * inverse[entry % n * n + j]).collect()
            }
            Intrinsic::Remainder { derivatives: 0, complaint } => {
                fail(error!(Kernel, "{complaint}"));
                vec![f64::NAN.into(); arguments.len()]
            }
            Intrinsic::Remainder { derivatives, complaint } => {
                Intrinsic::Remainder { derivatives: derivatives - 1, complaint }
                    .apply(arguments)
                    .repeat(arguments.len())
            }
            Intrinsic::Placeholders(_) | Intrinsic::Frozen | Intrinsic::Epsilon => vec![Expr::ZERO; arguments.len()],
        }
    }
}

/// The machine epsilon of whichever device runs the routine.
pub(crate) fn device_epsilon() -> Expr {
    // A variable has the device's precision, where a compiler may compare literals in another.
    let nearly_one = Var::<Expr>::new(1.0 + f64::from(f32::EPSILON) / 16.0);
    nearly_one.get().equals(1.0).select(f64::from(f32::EPSILON), f64::EPSILON)
}
