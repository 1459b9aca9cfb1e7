//! Means at nodes, of functions that jump between cells.

use bainite_element::{Family, Table};
use bainite_error::Result;
use bainite_sparse::Vector;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Sampler;
use crate::field::FieldId;
use crate::local::{LocalCell, LocalCells, find_point};
use crate::space::Space;

/// What `make` gives for the first cell of each group.
fn by_group<T>(cells: &LocalCells, make: impl Fn(usize, LocalCell) -> Option<T>) -> Vec<Option<T>> {
    let mut all = Vec::new();
    for (index, cell) in cells.iter().enumerate() {
        all.resize_with(all.len().max(cell.group + 1), || None);
        all[cell.group] = all[cell.group].take().or_else(|| make(index, cell));
    }
    all
}

#[doc(hidden)]
impl Space {
    /// The largest unknown of a scalar field in each cell.
    pub fn largest_by_cell(&self, id: FieldId, vector: &Vector) -> Result<Vec<f64>> {
        let sampler = Sampler::new(self, id)?;
        let unknowns = sampler.unknowns(vector)?;
        let functions = |cell: u32| sampler.functions_of(cell).into_iter().flat_map(|own| own.1);
        let largest = |cell: u32| functions(cell).map(|&function| unknowns[function as usize]).fold(f64::NAN, f64::max);
        Ok((0..self.mesh().cell_count() as u32).into_par_iter().with_min_len(4096).map(largest).collect())
    }

    /// The unknowns of the field `id`, with a component for each of `parts`. Those are values of the scalar field `from`
    /// of `source`, on the same mesh. Each unknown is their mean over the cells around its node that share its cell's
    /// region. `regions` has one for each cell and needs a discontinuous field, or is empty.
    pub fn averaged(
        &self,
        id: FieldId,
        (source, from): (&Space, FieldId),
        parts: &[Vec<f64>],
        regions: &[u32],
    ) -> Result<Vec<f64>> {
        self.refuse_distributed("averaging at nodes", "Project onto a continuous field.")?;
        // In the internal order, neighbouring cells have neighbouring unknowns.
        let order = self.groups().iter().map(|group| group.user_cells.to_host()).collect::<Result<Vec<_>>>()?.concat();
        let all_cells = |space: &Space, id: FieldId| space.local_cells(&order, Some(id));
        let (cells, sources, info) = (all_cells(self, id)?, all_cells(source, from)?, self.field(id)?);
        let tables: Vec<Option<Table>> =
            by_group(&cells, |index, cell| Some(sources.get(index).element?.tabulate(cell.element?.points())));
        let width = parts.len();
        // The row of the sums that each function adds to.
        let mut rows = Vec::from_iter(0..info.len / width as u32);
        if !regions.is_empty() {
            let family = Family::Lagrange(info.family.map_or(1, |family| family.order()));
            let (joined, nodal) = Space::scalar(&self.mesh(), "node", family, self.device())?;
            let (nodes, mut first) = (all_cells(&joined, nodal.id())?, FxHashMap::default());
            let places = by_group(&cells, |index, cell| {
                let points = nodes.get(index).element?.points();
                cell.element?.points().iter().map(|&point| find_point(points, point)).collect::<Option<Vec<_>>>()
            });
            for ((cell, node), &index) in cells.iter().zip(nodes.iter()).zip(&order) {
                let region = regions[index as usize];
                for (&function, &place) in cell.functions.iter().zip(places[cell.group].iter().flatten()) {
                    rows[function as usize] = *first.entry((node.functions[place], region)).or_insert(function);
                }
            }
        }
        let mean = |part: &Vec<f64>| {
            let mut sums = vec![[0.0; 2]; rows.len()];
            for (cell, from) in cells.iter().zip(sources.iter()) {
                let Some(table) = &tables[cell.group] else { continue };
                for (q, &function) in cell.functions.iter().enumerate() {
                    let terms =
                        from.functions.iter().enumerate().map(|(k, &at)| table.value(q, k, 0) * part[at as usize]);
                    let [mean, count] = &mut sums[rows[function as usize] as usize];
                    *count += 1.0;
                    *mean += (terms.sum::<f64>() - *mean) / *count;
                }
            }
            sums
        };
        let means: Vec<_> = parts.par_iter().map(mean).collect();
        Ok((0..rows.len() * width).into_par_iter().map(|k| means[k % width][rows[k / width] as usize][0]).collect())
    }
}
