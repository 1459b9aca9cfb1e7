//! Eliminating chains and cycles, so that each constrained unknown follows from free ones alone.

use std::sync::Arc;

use bainite_error::{Result, ensure};
use rustc_hash::FxHashMap;

use super::global_ties::GlobalTies;
use super::{Fix, Tie};
use crate::space::Space;

/// A sum that is less than this part of its terms is zero.
const CANCELLED: f64 = 1e-10;

/// The rows C u = g, one for each constrained unknown.
pub(super) struct Resolved {
    pub space: Space,
    /// The global number and the field of each unknown, where these are not the space's local ones.
    names: Option<Vec<(u64, usize)>>,
    /// The ties of a distributed mesh. `tied` is then empty.
    pub global: Option<Box<GlobalTies>>,
    /// The constrained unknowns, ascending. Their indices here name the rows.
    pub unknowns: Vec<u32>,
    /// The rows that have free masters, ascending, with those and their weights.
    pub tied: Vec<(u32, Vec<(u32, f64)>)>,
    /// The rows that come from ties, with the part of the value that fixed rows give.
    pub derived: Vec<(u32, Sum)>,
    pub fixes: Vec<Applied>,
    /// Sums of fixed rows that must vanish, each with the unknown whose tie demands it.
    checks: Vec<(u32, Sum)>,
}

/// A fix with the sites that no later one takes over, and their rows.
type Applied = (Arc<Fix>, Vec<(usize, u32)>);

/// Unknowns or rows with weights, plus a constant.
#[derive(Clone, Debug, Default)]
pub(super) struct Sum {
    pub terms: Vec<(u32, f64)>,
    constant: f64,
    /// The sum of the magnitudes of what went into the constant.
    size: f64,
}

impl Sum {
    fn at(&self, values: &[f64]) -> f64 {
        self.terms.iter().fold(self.constant, |total, &(row, weight)| total + weight * values[row as usize])
    }
}

/// Gaussian elimination, one tie at a time. Fixed unknowns stay symbols, so that their values can change.
struct Elimination<'a> {
    fixed: &'a FxHashMap<u32, (usize, usize)>,
    /// A definition may name unknowns that were defined after it, but never before.
    definitions: FxHashMap<u32, Sum>,
    checks: Vec<(u32, Sum)>,
}

impl Elimination<'_> {
    fn add(&mut self, tie: &Tie) {
        let terms = tie.masters.iter().copied().chain([(tie.unknown, -1.0)]).collect();
        let mut zero = Sum { terms, constant: tie.offset, size: tie.offset.abs() };
        zero.terms.iter().for_each(|&(unknown, _)| self.update(unknown));
        zero = self.substitute(&zero);
        let free = || zero.terms.iter().copied().filter(|(unknown, _)| !self.fixed.contains_key(unknown));
        let own = free().find(|&(unknown, weight)| unknown == tie.unknown && weight.abs() > 0.1);
        let Some((pivot, weight)) = own.or_else(|| free().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))) else {
            return self.checks.push((tie.unknown, zero));
        };
        let others = zero.terms.iter().filter(|term| term.0 != pivot).map(|&(unknown, w)| (unknown, -w / weight));
        let definition =
            Sum { terms: others.collect(), constant: -zero.constant / weight, size: zero.size / weight.abs() };
        self.definitions.insert(pivot, definition);
    }

    fn is_stale(&self, unknown: u32) -> bool {
        let is_defined = |term: &(u32, f64)| self.definitions.contains_key(&term.0);
        self.definitions.get(&unknown).is_some_and(|sum| sum.terms.iter().any(is_defined))
    }

    /// Rewrites a definition in undefined unknowns. A chain may be longer than the call stack is deep.
    fn update(&mut self, unknown: u32) {
        let mut pending = Vec::from_iter(self.is_stale(unknown).then_some(unknown));
        while let Some(&top) = pending.last() {
            let (sum, waiting) = (&self.definitions[&top], pending.len());
            pending.extend(sum.terms.iter().map(|term| term.0).filter(|&master| self.is_stale(master)));
            if pending.len() == waiting {
                let sum = self.substitute(sum);
                self.definitions.insert(top, sum);
                pending.pop();
            }
        }
    }

    fn substitute(&self, sum: &Sum) -> Sum {
        let (mut terms, mut constant, mut size) = (Vec::new(), sum.constant, sum.size);
        for &(unknown, weight) in &sum.terms {
            match self.definitions.get(&unknown) {
                Some(inner) => {
                    terms.extend(inner.terms.iter().map(|&(master, factor)| (master, weight * factor)));
                    (constant, size) = (constant + weight * inner.constant, size + weight.abs() * inner.size);
                }
                None => terms.push((unknown, weight)),
            }
        }
        terms.sort_by_key(|term| term.0);
        let merge = |same: &[(u32, f64)]| {
            let (total, size) =
                same.iter().fold((0.0, 0.0), |(total, size), term| (total + term.1, size + term.1.abs()));
            (!total.is_finite() || total.abs() > CANCELLED * size).then_some((same[0].0, total))
        };
        Sum { terms: terms.chunk_by(|a, b| a.0 == b.0).filter_map(merge).collect(), constant, size }
    }
}

impl Resolved {
    pub fn eliminate(
        space: &Space,
        names: Option<Vec<(u64, usize)>>,
        fixes: &[Arc<Fix>],
        ties: &[Tie],
    ) -> Result<Resolved> {
        let mut fixed = FxHashMap::default();
        for (index, fix) in fixes.iter().enumerate() {
            fixed.extend(fix.sites.iter().enumerate().map(|(k, site)| (site.unknown, (index, k))));
        }
        let mut elimination = Elimination { fixed: &fixed, definitions: FxHashMap::default(), checks: Vec::new() };
        ties.iter().for_each(|tie| elimination.add(tie));
        let mut unknowns: Vec<u32> = fixed.keys().chain(elimination.definitions.keys()).copied().collect();
        unknowns.sort_unstable();
        unknowns.iter().for_each(|&unknown| elimination.update(unknown));
        // Splits a sum into its free masters and its fixed rows.
        let split = |sum: Sum| {
            let (mut rows, free): (Vec<_>, Vec<_>) =
                sum.terms.into_iter().partition(|term| fixed.contains_key(&term.0));
            rows.iter_mut().for_each(|term| term.0 = unknowns.partition_point(|&unknown| unknown < term.0) as u32);
            (free, Sum { terms: rows, ..sum })
        };
        let mut fixes: Vec<_> = fixes.iter().map(|fix| (fix.clone(), Vec::new())).collect();
        let (mut tied, mut derived) = (Vec::new(), Vec::new());
        for (row, &unknown) in (0..).zip(&unknowns) {
            if let Some(sum) = elimination.definitions.remove(&unknown) {
                let (free, rest) = split(sum);

                tied.extend((!free.is_empty()).then_some((row, free)));
                derived.push((row, rest));
            } else {
                let (fix, site) = fixed[&unknown];
                fixes[fix].1.push((site, row));
            }
        }
        let checks = elimination.checks.into_iter().map(|(unknown, sum)| (unknown, split(sum).1)).collect();
        let resolved = Resolved { space: space.clone(), names, global: None, unknowns, tied, derived, fixes, checks };
        for (row, masters) in &resolved.tied {
            let (is_finite, unknown) =
                (masters.iter().all(|term| term.1.is_finite()), resolved.unknowns[*row as usize]);
            ensure!(is_finite, Invalid, "the weights that tie {} overflow", resolved.describe(unknown));
        }
        Ok(resolved)
    }

    /// Fails if the ties contradict each other or the fixed values.
    pub fn checked(self) -> Result<Resolved> {
        if !self.global.as_ref().map_or(&self, |global| &global.resolved).checks.is_empty() {
            self.values(0.0)?;
        }
        Ok(self)
    }

    /// Whether some unknown, on any rank, follows from free ones.
    pub fn has_ties(&self) -> bool {
        !self.global.as_ref().map_or(self, |global| &global.resolved).tied.is_empty()
    }

    pub fn field_of(&self, unknown: u32) -> usize {
        self.names.as_ref().map_or_else(|| self.space.field_of(unknown).index(), |names| names[unknown as usize].1)
    }

    fn describe(&self, unknown: u32) -> String {
        let Some(names) = &self.names else { return self.space.describe(unknown) };
        let (number, field) = names[unknown as usize];
        format!("unknown {number} ({:?})", self.space.fields()[field].name)
    }

    /// g at a time.
    pub fn values(&self, time: f64) -> Result<Vec<f64>> {
        let mut values = self.space.agree(self.evaluate(time))?;
        let Some((global, ownership)) = self.global.as_ref().zip(self.space.ownership()) else {
            return self.check(&values, &self.largest(&values, self), time).map(|()| values);
        };
        let all = global.resolved.evaluate(time)?;
        global.rows.iter().for_each(|&(row, there)| values[row as usize] = all[there as usize]);
        let fields = self.space.fields().len();
        let by_rank = ownership.ranks.gather_alike(&self.largest(&values, &global.resolved))?;
        let largest = |field: usize| by_rank.iter().copied().skip(field).step_by(fields).fold(0.0, f64::max);
        global.resolved.check(&all, &(0..fields).map(largest).collect::<Vec<_>>(), time).map(|()| values)
    }

    fn evaluate(&self, time: f64) -> Result<Vec<f64>> {
        let mut values = vec![0.0; self.unknowns.len()];
        for (fix, rows) in &self.fixes {
            let mut value = vec![0.0; fix.width];
            for &(site, row) in rows {
                let site = &fix.sites[site];
                (fix.function)(site.point, time, &mut value)?;
                values[row as usize] = site.unknown_for(&value);
            }
        }

        self.derived.iter().for_each(|(row, sum)| values[*row as usize] = sum.at(&values));
        if let Some(row) = values.iter().position(|value| !value.is_finite()) {
            let unknown = self.describe(self.unknowns[row]);
            bainite_error::bail!(Invalid, "the value prescribed for {unknown} is {} at time {time}", values[row]);
        }
        Ok(values)
    }

    /// The largest of each field's values, if `ties` has anything to check.
    fn largest(&self, values: &[f64], ties: &Resolved) -> Vec<f64> {
        let mut largest = vec![0.0_f64; self.space.fields().len()];
        for (&unknown, value) in self.unknowns.iter().zip(values).filter(|_| !ties.checks.is_empty()) {
            let field = self.field_of(unknown);
            largest[field] = largest[field].max(value.abs());
        }
        largest
    }

    /// Fails if a sum that must vanish exceeds 10⁻⁸ of its terms, each taken at the `largest` value of its field.
    fn check(&self, values: &[f64], largest: &[f64], time: f64) -> Result<()> {
        let field = |row: u32| self.field_of(self.unknowns[row as usize]);
        for (unknown, sum) in &self.checks {
            let size =
                sum.terms.iter().fold(sum.size, |size, &(row, weight)| size + weight.abs() * largest[field(row)]);
            let gap = sum.at(values).abs();
            ensure!(
                gap <= 1e-8 * size,
                Invalid,
                "the tie of {} contradicts {} by {gap:e}",
                self.describe(*unknown),
                match sum.terms.first() {
                    Some(&(row, _)) => {
                        let other = self.describe(self.unknowns[row as usize]);
                        format!("the value that is fixed for {other}, at time {time},")
                    }
                    None => "the other ties".to_owned(),
                }
            );
        }
        Ok(())
    }
}
