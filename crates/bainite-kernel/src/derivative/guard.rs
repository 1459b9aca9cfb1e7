//! Partial derivatives that count only where a branch is taken.

use crate::expr::Expr;
use crate::int::Bool;
use crate::ir::Binary;

/// A condition, and whether it must hold or fail.
type Literal = (Bool, bool);

/// A number that is `value` where all of `guard` is met, and zero elsewhere, where `value` may be NaN.
///
/// Products keep the guard apart from the value, since zero times NaN is not zero.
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

fn demand(guard: &[Literal], condition: Bool) -> Option<bool> {
    guard.iter().find(|literal| literal.0.is(condition)).map(|literal| literal.1)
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
        Guarded { guard: self.guard.clone(), value: self.value.abs() }
    }

    pub fn resolve(&self) -> Expr {
        masked(&self.guard, self.value)
    }

    pub fn times(&self, other: &Guarded) -> Guarded {
        let mut guard = self.guard.clone();
        for &(condition, holds) in &other.guard {
            match demand(&guard, condition) {
                None => guard.push((condition, holds)),
                Some(demanded) if demanded != holds => return Expr::ZERO.into(),
                Some(_) => {}
            }
        }
        Guarded { guard, value: self.value.unrounded(Binary::Mul, other.value) }
    }

    pub fn plus(&self, other: &Guarded) -> Guarded {
        let split = |own: &[Literal], others: &[Literal]| -> (Vec<Literal>, Vec<Literal>) {
            own.iter().partition(|literal| demand(others, literal.0) == Some(literal.1))
        };
        let ((mut guard, first), (_, second)) = (split(&self.guard, &other.guard), split(&other.guard, &self.guard));
        let value = match (&first[..], &second[..]) {
            (&[(a, true)], &[(b, false)]) if a.is(b) => a.select(self.value, other.value),
            (&[(a, false)], &[(b, true)]) if a.is(b) => a.select(other.value, self.value),
            _ => {
                if !first.is_empty() && !second.is_empty() {
                    guard.push((is_met(&first) | is_met(&second), true));
                }
                masked(&first, self.value).unrounded(Binary::Add, masked(&second, other.value))
            }
        };
        Guarded { guard, value }
    }
}
