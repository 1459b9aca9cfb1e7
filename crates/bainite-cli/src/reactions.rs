//! The forces or heat flows with which the supports hold.

use bainite::prelude::*;

/// What each of the `sets` exerts at the solution `u`, for each of the field's components. A set counts once.
pub fn reactions<'a, K>(
    (form, constraints): (&Form, &Constraints),
    u: &Vector,
    field: Field<K>,
    sets: impl IntoIterator<Item = &'a str>,
) -> Result<Vec<(&'a str, Vec<f64>)>> {
    let (mut assembler, mut found) = (Assembler::new(form, constraints)?, Vec::new());
    for set in sets {
        if found.iter().all(|(other, _)| *other != set) {
            found.push((set, assembler.reaction(u, field, set)?));
        }
    }
    Ok(found)
}
