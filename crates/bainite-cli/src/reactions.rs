//! The forces or heat flows with which the supports hold.

use bainite::prelude::*;

/// What each named set's constraints exert at the solution `u`, for each of the field's `components`.
///
/// An unknown that several sets fix gives each an equal share, so that the sum over the sets balances the loads.
pub fn reactions(
    form: &Form,
    u: &Vector,
    components: usize,
    sets: &[(String, Constraints)],
) -> Result<Vec<(String, Vec<f64>)>> {
    if sets.is_empty() {
        return Ok(Vec::new());
    }
    let mut residual = u.zeros_like()?;
    Assembler::unconstrained(form)?.residual(u, &mut residual)?;
    let (residual, mut shares) = (residual.to_host()?, vec![0_u32; u.len()]);
    for (_, constraints) in sets {
        constraints.constrained()?.iter().for_each(|&unknown| shares[unknown] += 1);
    }
    let mut totals: Vec<(String, Vec<f64>)> = Vec::new();
    for (set, constraints) in sets {
        let index = totals.iter().position(|(other, _)| other == set).unwrap_or_else(|| {
            totals.push((set.clone(), vec![0.0; components]));
            totals.len() - 1
        });
        for unknown in constraints.constrained()? {
            totals[index].1[unknown % components] += residual[unknown] / f64::from(shares[unknown]);
        }
    }
    Ok(totals)
}
