//! Linear combinations with constant weights, in few operations.

use bainite_kernel::Expr;

/// The relative size below which tables differ by rounding alone.
const ROUNDING: f64 = 16.0 * f64::EPSILON;

/// The sum of constants times values.
pub(crate) fn combine(terms: impl IntoIterator<Item = (f64, Expr)>) -> Expr {
    let (mut constant, mut signed) = (0.0, Vec::new());
    for (weight, value) in terms.into_iter().filter(|term| term.0 != 0.0) {
        match (value.constant(), value.split_sign()) {
            (Some(value), _) => constant += weight * value,
            (None, (negated, value)) => signed.push((if negated { -weight } else { weight }, value)),
        }
    }
    signed.sort_by_key(|term| term.1.key());
    // Values whose weights are equal up to sign are added first, a sum that other outputs often share.
    let mut groups: Vec<(f64, Expr)> = Vec::new();
    for same in signed.chunk_by(|a, b| a.1.key() == b.1.key()) {
        let (weight, size) = same.iter().fold((0.0, 0.0), |(sum, size), term| (sum + term.0, size + term.0.abs()));
        if f64::abs(weight) <= ROUNDING * size {
            continue;
        }
        match groups.iter_mut().find(|group| (group.0.abs() - weight.abs()).abs() <= ROUNDING * weight.abs()) {
            Some(group) => group.1 += (weight * group.0).signum() * same[0].1,
            None => groups.push((weight, same[0].1)),
        }
    }
    let snapped = |weight: f64| if (weight.abs() - 1.0).abs() <= ROUNDING { weight.signum() } else { weight };
    groups.into_iter().fold(constant.into(), |sum: Expr, (weight, value)| sum + snapped(weight) * value)
}
