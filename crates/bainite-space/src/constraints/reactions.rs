//! The forces that supports exert.

use bainite_backend::Reals;
use bainite_error::{Result, ensure};
use rustc_hash::FxHashMap;

use super::across::Named;
use super::{Enforcer, select};
use crate::field::FieldId;
use crate::gather::fetch;
use crate::internal::*;

impl Enforcer {
    /// The sum of an unconstrained residual over a set, for each component of a field.
    ///
    /// What ties pass to a fixed unknown of the set counts too. Only the entries in question come to the host.
    pub fn reaction(&self, residual: &Reals, field: FieldId, set: &str) -> Result<Vec<f64>> {
        self.ensure_fits(residual)?;
        let info = self.space.field(field)?;
        ensure!(
            !info.has_vector_functions(),
            Unsupported,
            "the unknowns of {:?} are not components, so their reactions have no sum",
            info.name
        );
        let component = |unknown: u32| ((unknown - info.offset) % info.components) as usize;
        let (mut sites, spread) = (select::on_set(&self.space, field, set)?, self.space.spread());
        sites.retain(|site| spread.is_none_or(|spread| spread.owns(site.unknown)));
        let mut terms: Vec<_> = sites.iter().map(|site| (site.unknown, component(site.unknown), 1.0)).collect();
        terms.extend(self.passed_by_ties(terms.iter().map(|term| (term.0, term.1)).collect())?);
        let forces = fetch(residual, &terms.iter().map(|term| term.0).collect::<Vec<_>>())?;
        let mut totals = vec![0.0; info.components as usize];
        terms.iter().zip(forces).for_each(|(&(_, component, weight), force)| totals[component] += weight * force);
        totals.into_iter().map(|own| self.space.total(own)).collect()
    }

    /// The owned unknowns whose forces ties pass to the `members`, each with that member's component and the weight.
    fn passed_by_ties(&self, mut members: FxHashMap<u32, usize>) -> Result<Vec<(u32, usize, f64)>> {
        let (mut ties, across) = (&*self.resolved, self.resolved.across.as_ref().zip(self.space.spread()));
        if let Some((across, spread)) = across {
            let member = |(k, named): (usize, &Named)| Some([k, *members.get(&spread.owned(named.global)?)?]);
            let own: Vec<_> = across.named.iter().enumerate().filter_map(member).collect();
            members = spread.ranks.gather_all(&own)?.into_iter().map(|[k, c]| (k as u32, c)).collect();
            ties = &across.resolved;
        }
        let (unknown, mut terms) = (|row: u32| ties.unknowns[row as usize], Vec::new());
        for (row, sum) in ties.derived.iter().filter(|(row, _)| !members.contains_key(&unknown(*row))) {
            let own = across.map_or(Some(unknown(*row)), |(across, spread)| spread.owned(across.of_row(*row).global));
            let passed = |&(fixed, weight): &(u32, f64)| Some((own?, *members.get(&unknown(fixed))?, weight));
            terms.extend(sum.terms.iter().filter_map(passed));
        }
        Ok(terms)
    }
}
