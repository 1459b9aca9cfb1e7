//! Partial derivatives that count only where a branch is taken.

use crate::expr::Expr;
use crate::int::Bool;
use crate::ir::{Binary, Unary};

/// A condition, and whether it must hold or fail.
type Literal = (Bool, bool);

/// A number that is `value` where all of `guard` is met, and zero elsewhere, where `value` may be NaN.
///
/// Products keep the guard apart from the value, since zero times NaN is not zero. A condition that is met twice
/// is listed twice, which makes the chain rule exact in fingerprints, where a condition is not its own square.
#[derive(Clone, Debug)]
pub(super) struct Guarded {
    guard: Vec<Literal>,
    value: Expr,
}

impl From<Expr> for Guarded {
    fn from(value: Expr) -> Guarded {
        Guarded { guard: Vec::new(), value }
    }
}

fn is_met(guard: &[Literal]) -> Bool {
    guard.iter().fold(true.into(), |all, &(condition, holds)| all & if holds { condition } else { !condition })
}

fn masked(guard: &[Literal], value: Expr) -> Expr {
    match *guard {
        [(condition, false)] => condition.select(0.0, value),
        _ => is_met(guard).select(value, 0.0),
    }
}

impl Guarded {
    /// One where `condition` is `holds`.
    pub fn branch(condition: Bool, holds: bool) -> Guarded {
        Guarded { guard: vec![(condition, holds)], value: Expr::ONE }
    }

    pub fn is_zero(&self) -> bool {
        self.value.is_zero()
    }

    pub fn abs(&self) -> Guarded {
        Guarded { guard: self.guard.clone(), value: self.value.unary(Unary::Abs) }
    }

    pub fn resolve(&self) -> Expr {
        masked(&self.guard, self.value)
    }

    pub fn times(&self, other: &Guarded) -> Guarded {
        let guard = [&self.guard[..], &other.guard].concat();
        Guarded { guard, value: self.value.unfolded(Binary::Mul, other.value) }
    }

    pub fn plus(&self, other: &Guarded) -> Guarded {
        let (mut guard, mut first, mut second) = (Vec::new(), Vec::new(), other.guard.clone());
        for &literal in &self.guard {
            match second.iter().position(|other| other.0.is(literal.0) && other.1 == literal.1) {
                Some(position) => guard.push(second.remove(position)),
                None => first.push(literal),
            }
        }
        let value = match (&first[..], &second[..]) {
            (&[(a, true)], &[(b, false)]) if a.is(b) => a.select(self.value, other.value),
            (&[(a, false)], &[(b, true)]) if a.is(b) => a.select(other.value, self.value),
            _ => {
                if !first.is_empty() && !second.is_empty() {
                    guard.push(((is_met(&first) | is_met(&second)).nan_guard(), true));
                }
                masked(&first, self.value).unfolded(Binary::Add, masked(&second, other.value))
            }
        };
        Guarded { guard, value }
    }
}
