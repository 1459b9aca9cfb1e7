//! Whether the largest stress, and that at the probes, can be trusted. A small error in the energy norm does not say that.

use bainite::adapt::Estimate;
use bainite::prelude::*;

use crate::output;
use crate::probes::Probes;
use crate::progress;
use crate::run::CommandRun;

/// The error of the stress at a cell's corner, as a multiple of its mean error there.
const AT_CORNER: f64 = 3.0;
/// The least growth for each halving of the cells that counts as without bound. A clamped corner gives about 1.2.
const GROWTH: f64 = 1.03;
/// The search for the peak ends after so many rounds, or with so many times the cells that it has started with.
const MOST_ROUNDS: usize = 10;
const MOST_GROWTH: usize = 4;

/// The largest von Mises stress on each mesh so far.
#[derive(Default)]
pub struct Peak {
    /// With the size of its cell.
    history: Vec<(f64, f64)>,
    /// That cell, on the last mesh.
    cell: usize,
    /// The cells when the search began, and its rounds.
    search: Option<(usize, usize)>,
    is_unsettled: bool,
    /// Whether the last mesh has any stress beyond the solver's error.
    is_stressed: bool,
    /// The stress at each probe in the last round of the search.
    probed: Vec<Vec<f64>>,
}

/// The longest distance between a cell's nodes.
pub fn diameter(mesh: &Mesh, cell: usize) -> f64 {
    let nodes = || mesh.cell(cell).1.iter().map(|&node| mesh.nodes()[node as usize]);
    let distance = |a: [f64; 3], b: [f64; 3]| (0..3).map(|axis| a[axis] - b[axis]).fold(0.0, f64::hypot);
    nodes().flat_map(|a| nodes().map(move |b| distance(a, b))).fold(0.0, f64::max)
}

impl Peak {
    /// Takes the largest stress in each cell of the next mesh.
    pub fn add(&mut self, mesh: &Mesh, by_cell: &[f64], is_stressed: bool) {
        self.is_stressed = is_stressed;
        self.cell = by_cell.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1)).map_or(0, |own| own.0);
        self.history.push((by_cell[self.cell], diameter(mesh, self.cell)));
    }

    /// Whether it has grown over each of the last three halvings of its cell, and by no less at the last than at the first.
    fn is_unbounded(&self, mesh: &Mesh) -> bool {
        let mut halvings: Vec<(f64, f64)> = Vec::new();
        for &(stress, size) in self.history.iter().rev() {
            halvings.extend(halvings.last().is_none_or(|finer| size >= 1.8 * finer.1).then_some((stress, size)));
        }
        let [(a, _), (b, _), (c, _), (d, _), ..] = halvings[..] else { return false };
        a > GROWTH * b && b > GROWTH * c && c > GROWTH * d && a - b > 0.9 * (c - d) && !mesh.is_at_bend(self.cell)
    }

    /// The cells to refine because their error could move the peak by more than the `accuracy`, and those around each probe
    /// whose `stresses` have not settled. They ascend.
    pub fn doubtful(
        &mut self,
        mesh: &Mesh,
        (by_cell, estimate): (&[f64], &Estimate),
        (probes, stresses): (&Probes, Vec<(Vec<f64>, f64)>),
        accuracy: f64,
    ) -> Vec<u32> {
        let (peak, is_bounded) = (by_cell[self.cell], !self.is_unbounded(mesh));
        let has_settled = |&probe: &usize| {
            let (now, equivalent) = &stresses[probe];
            let least = 0.5 * accuracy * equivalent.max(0.1 * peak);
            self.probed.get(probe).is_some_and(|before| now.iter().zip(before).all(|(a, b)| (a - b).abs() <= least))
        };
        let moving = Vec::from_iter((0..probes.len()).filter(|probe| !has_settled(probe)));
        // The estimate may miss what a peak that still moves shows.
        let is_moving =
            self.history.iter().rev().nth(1).is_none_or(|before| (before.0 - peak).abs() > 0.5 * accuracy * peak);
        let allowed = if is_moving || self.search.is_none() { 0.25 * accuracy } else { accuracy };
        let is_doubtful = |&cell: &usize| {
            let doubt = AT_CORNER * estimate.relative_in(cell);
            let may_be_peak = is_bounded && doubt > allowed && by_cell[cell] * (1.0 + doubt) >= peak;
            may_be_peak || moving.iter().any(|&probe| probes.is_near(mesh, cell, probe))
        };
        // A body that bears nothing, or the same everywhere, has only rounding for an error.
        let count = if self.is_stressed && estimate.relative_error() > 1e-6 * accuracy { by_cell.len() } else { 0 };
        let cells = Vec::from_iter((0..count).filter(is_doubtful).map(|cell| cell as u32));
        self.probed = stresses.into_iter().map(|own| own.0).collect();

        let (first, rounds) = self.search.get_or_insert((by_cell.len(), 0));
        let next = by_cell.len() << if mesh.ensure_bisectable().is_ok() { 0 } else { mesh.dimension() };
        *rounds += 1;
        self.is_unsettled = !cells.is_empty() && (*rounds > MOST_ROUNDS || next > MOST_GROWTH * (*first).max(5000));
        if self.is_unsettled { Vec::new() } else { cells }
    }

    /// Says if the peak on the last mesh is no property of the body.
    pub fn tell(&self, run: &mut CommandRun) {
        if !self.is_stressed {
            return;
        }
        let (mesh, advice) = (
            run.mesh.clone(),
            "so max_von_mises depends on the mesh. Read the stress further away, or round the corner. If there is none, the cells there are too coarse or too flat",
        );
        let corner = mesh.reentrant_corner_of(self.cell);
        // New nodes come last, so the cell's oldest one is the corner.
        let oldest = mesh.cell(self.cell).1.iter().min().map(|&node| mesh.nodes()[node as usize]);
        if let Some(place) = corner.or(oldest.filter(|_| self.is_unbounded(&mesh))) {
            progress::note(format_args!(
                "the stress grows without bound at the corner at {}, {advice}",
                output::point(&mesh, place)
            ));
            run.record("unbounded_stress_at", &place[..mesh.space_dimension()]);
        } else if self.is_unsettled {
            let place = output::point(&mesh, mesh.cell_centre(self.cell));
            let probes = if self.probed.is_empty() { "," } else { ", or that at a probe," };
            progress::note(format_args!(
                "the largest stress, at {place}{probes} has not settled, and may be less accurate than the energy. Mesh that \
                 place more finely"
            ));
        }
    }
}
