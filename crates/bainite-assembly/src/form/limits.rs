//! The ranges of a kernel's inputs, such as that of Poisson's ratio. They are checked on the host before each run.

use std::ops::{Bound, RangeBounds};
use std::sync::{Mutex, PoisonError};

use bainite_error::{Result, bail};
use bainite_kernel::{Expr, Program};
use bainite_space::{Snapshot, Space};

use super::integrand::Source;
use super::{CellData, Region, Term};
use crate::internal::*;

/// A function of parameters, the time and cell data that must be finite and in a range.
#[derive(Clone)]
pub(crate) struct Limit {
    name: String,
    range: (Bound<f64>, Bound<f64>),
    program: Program,
    /// One for each input of the program.
    sources: Vec<Source>,
}

impl PartialEq for Limit {
    fn eq(&self, other: &Limit) -> bool {
        (self.range, &self.program) == (other.range, &other.program)
            && self.sources.iter().zip(&other.sources).all(|(a, b)| a.is(b))
    }
}

impl Limit {
    /// The limit of a `value` of the running trace, which has these `inputs`. `None` if the host cannot compute it.
    pub fn new<'a>(
        name: &str,
        range: impl RangeBounds<f64>,
        value: Expr,
        inputs: impl Iterator<Item = (&'a Source, Expr)>,
    ) -> Option<Limit> {
        let is_on_host =
            |source: &Source| matches!(source, Source::Parameter(_) | Source::Time | Source::CellData { .. });
        let (sources, inputs): (Vec<_>, Vec<_>) = inputs.filter(|input| is_on_host(input.0)).unzip();
        let (program, used) = Program::of_value(value, &inputs)?;
        let range = (range.start_bound().cloned(), range.end_bound().cloned());
        Some(Limit { name: name.into(), range, program, sources: used.iter().map(|&k| sources[k].clone()).collect() })
    }

    pub fn is_constant(&self) -> bool {
        self.sources.is_empty()
    }

    fn cell_data(&self) -> impl Iterator<Item = (&CellData, usize)> {
        self.sources.iter().filter_map(|source| match source {
            Source::CellData { data, component, .. } => Some((data, *component)),
            _ => None,
        })
    }

    /// Fails if the value is outside the range, with the present parameters and the data of a cell.
    pub fn check(&self, time: f64, cell: usize) -> Result<()> {
        let input = |source: &Source| match source {
            Source::Parameter(parameter) => parameter.value(),
            Source::CellData { data, component, .. } => data.on_host()[cell * data.components + component],
            _ => time,
        };
        let value = self.program.evaluate(&self.sources.iter().map(input).collect::<Vec<_>>())[0];
        if value.is_finite() && self.range.contains(&value) {
            return Ok(());
        }
        let words = |bound: Bound<f64>, included: &str, excluded: &str| match bound {
            Bound::Included(end) => Some(format!("{included} {end}")),
            Bound::Excluded(end) => Some(format!("{excluded} {end}")),
            Bound::Unbounded => None,
        };
        let finite = (!value.is_finite()).then(|| "finite".to_owned());
        let demands = [finite, words(self.range.0, "at least", "above"), words(self.range.1, "at most", "below")];
        let demands = demands.into_iter().flatten().collect::<Vec<_>>().join(" and ");
        let place = self.cell_data().next().map(|(data, _)| format!(" in cell {}", data.space.mesh().cell_label(cell)));
        bail!(Invalid, "{} is {value}{}; it must be {demands}", self.name, place.unwrap_or_default())
    }

    /// Those of the `cells` where some data is least or greatest. A NaN counts as one of the two.
    fn extreme_cells(&self, cells: &[u32]) -> Vec<u32> {
        let extremes = |(data, component): (&CellData, usize)| {
            let values = data.on_host();
            let value = |cell: &u32| values[*cell as usize * data.components + component];
            let order = |a: &&u32, b: &&u32| value(a).total_cmp(&value(b));
            [cells.iter().min_by(order), cells.iter().max_by(order)]
        };
        self.cell_data().flat_map(extremes).flatten().copied().collect()
    }
}

/// Checks what one integral assumes about its inputs.
pub(crate) struct InputCheck {
    term: Term,
    space: Space,
    /// The cells to check for each limit, and the revisions of the data that they were chosen for.
    cells: Mutex<Option<(Vec<Vec<u32>>, Snapshot)>>,
}

impl InputCheck {
    pub fn new(term: &Term, space: &Space) -> InputCheck {
        InputCheck { term: term.clone(), space: space.clone(), cells: Mutex::default() }
    }

    /// The cells whose data the integral reads.
    fn domain_cells(&self) -> Result<Vec<u32>> {
        let (mesh, domain) = (self.space.mesh(), &self.term.domain);
        let mut cells: Vec<u32> = match (domain.region, domain.set.as_deref()) {
            (Region::Cells, Some(set)) => mesh.cell_set(set)?.to_vec(),
            (_, Some(set)) => mesh.facet_set(set)?.iter().map(|facet| facet.cell).collect(),
            (Region::Facets, None) => mesh.boundary_facets().iter().map(|facet| facet.cell).collect(),
            (_, None) => (0..mesh.cell_count() as u32).collect(),
        };
        for operand in self.term.integrand.operands.iter().filter(|operand| operand.space.is_restricted(operand.field))
        {
            cells.retain(|&cell| operand.space.lives_on(operand.field, cell));
        }
        Ok(cells)
    }

    fn choose_cells(&self) -> Result<(Vec<Vec<u32>>, Snapshot)> {
        let limits = &self.term.integrand.limits;
        let revisions: Vec<_> = limits.iter().flat_map(Limit::cell_data).map(|(data, c)| &data.revisions[c]).collect();
        let domain = if revisions.is_empty() { Vec::new() } else { self.domain_cells()? };
        let cells =
            |limit: &Limit| if limit.cell_data().next().is_some() { limit.extreme_cells(&domain) } else { vec![0] };
        Ok((limits.iter().map(cells).collect(), Snapshot::new(revisions)))
    }

    /// Fails if a parameter that is compiled in has changed, or an input has left its range.
    pub fn run(&self, time: f64) -> Result<()> {
        let Term { name, integrand, .. } = &self.term;
        integrand.reads.ensure_current(name, "p.get(&parameter)")?;
        let mut kept = self.cells.lock().unwrap_or_else(PoisonError::into_inner);
        let chosen = kept.take().filter(|chosen| chosen.1.is_current()).map_or_else(|| self.choose_cells(), Ok)?;
        for (limit, cells) in integrand.limits.iter().zip(&kept.insert(chosen).0) {
            cells.iter().try_for_each(|&cell| limit.check(time, cell as usize)).map_err(|error| error.context(name))?;
        }
        Ok(())
    }
}
