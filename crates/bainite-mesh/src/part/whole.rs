//! What every rank knows of the whole mesh, so that asking for it needs no message.

use std::collections::BTreeMap;
use std::sync::Arc;

use bainite_element::CellType;
use bainite_error::Result;

use super::Part;
use super::wire::{Reader, Writer};
use crate::hilbert;
use crate::measure::Quality;
use crate::mesh::Mesh;

pub(crate) struct GlobalSummary {
    pub nodes: usize,
    pub cells: usize,
    pub cells_by_type: Vec<(CellType, usize)>,
    pub measure: f64,
    pub bounds: [[f64; 3]; 2],
    pub quality: Quality,
    pub worst_cell_label: String,
    /// The scaling of the axes for the Hilbert curve, which all ranks must share.
    pub stretch: [f64; 3],
}

impl Mesh {
    /// This mesh with the summary of the whole mesh, if it is a part. Every rank calls this.
    pub(crate) fn with_global_summary(mut self) -> Result<Mesh> {
        self.whole = None;
        self.whole = Part::of(&self).map(|part| GlobalSummary::new(&self, part).map(Arc::new)).transpose()?;
        Ok(self)
    }
}

/// One rank's contribution to the summary.
fn share(mesh: &Mesh, part: &Part) -> Vec<u8> {
    let (mut out, mut by_type) = (Writer::default(), vec![0_usize; CellType::ALL.len()]);
    for cell in (0..mesh.cell_count()).filter(|&cell| part.is_owned(cell)) {
        by_type[mesh.cell(cell).0 as usize] += 1;
    }
    let ((least, worst), sum) = mesh.own_quality();
    let nodes = (0..mesh.nodes().len()).filter(|&node| part.owns_node(node)).count();
    out.put(&by_type);
    out.numbers([nodes, part.cell_id(worst) as usize]);
    out.put(&[mesh.measure(), least, sum]);
    out.put(&mesh.bounds());
    out.text(&mesh.cell_label(worst));
    out.0
}

impl GlobalSummary {
    fn new(mesh: &Mesh, part: &Part) -> Result<GlobalSummary> {
        let (mut nodes, mut measure, mut sum, mut by_type) = (0, 0.0, 0.0, BTreeMap::new());
        let (mut worst, [mut low, mut high]) = (((f64::INFINITY, 0), String::new()), mesh.bounds());
        let shares = part.ranks.gather_all(&share(mesh, part))?;
        let mut from = Reader(&shares);
        for _ in 0..part.ranks.size() {
            for (&cell_type, count) in CellType::ALL.iter().zip(from.take::<usize>()).filter(|pair| pair.1 > 0) {
                *by_type.entry(cell_type).or_insert(0) += count;
            }
            let ([own_nodes, cell], figures, corners) = (from.numbers(), from.take::<f64>(), from.take::<[f64; 3]>());
            (nodes, measure, sum) = (nodes + own_nodes, measure + figures[0], sum + figures[2]);
            for axis in 0..3 {
                (low[axis], high[axis]) = (low[axis].min(corners[0][axis]), high[axis].max(corners[1][axis]));
            }
            let label = from.text();
            if (figures[1], cell) < worst.0 {
                worst = ((figures[1], cell), label);
            }
        }
        let (cells, ((min, worst_cell), worst_cell_label)) = (by_type.values().sum(), worst);
        Ok(GlobalSummary {
            stretch: stretch(mesh, part, cells)?,
            cells_by_type: by_type.into_iter().collect(),
            bounds: [low, high],
            quality: Quality { min, mean: sum / cells as f64, worst_cell },
            worst_cell_label,
            nodes,
            cells,
            measure,
        })
    }
}

/// The stretch that one rank would find on the whole mesh, to the last bit.
fn stretch(mesh: &Mesh, part: &Part, cells: usize) -> Result<[f64; 3]> {
    let own = |(sample, id): (usize, usize)| {
        let [x, y, z] = hilbert::proportions(mesh, part.find_cell(id as u64).filter(|&cell| part.is_owned(cell))?);
        Some([sample as f64, x, y, z])
    };
    let own: Vec<[f64; 4]> = hilbert::sampled_cells(cells).enumerate().filter_map(own).collect();
    let mut samples = part.ranks.gather_all(&own)?;
    samples.sort_by_key(|sample| sample[0] as usize);
    Ok(hilbert::stretch(mesh, samples.into_iter().map(|[_, x, y, z]| [x, y, z])))
}
