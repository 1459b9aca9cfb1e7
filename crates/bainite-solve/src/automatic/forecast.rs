//! How long a running solve will take, and whether it should give way to a factorisation.

use crate::Progress;

/// The iterations that show a pace.
const LEAST_SEEN: usize = 6;

/// Watches one solve.
pub struct Forecast {
    goal: f64,
    /// The solve gives way once `to come + further · (so far + to come)` exceeds `limit`, all in iterations.
    limit: f64,
    /// The further solves that factors would serve.
    further: f64,
    /// The lowest residual up to each report.
    lowest: Vec<Progress>,
    /// The iterations that were still to come when it gave way.
    pub abandoned: Option<f64>,
}

impl Forecast {
    pub fn new(goal: f64, limit: f64, further: f64) -> Forecast {
        Forecast { goal, limit, further, lowest: Vec::new(), abandoned: None }
    }

    /// Takes the solve's progress, and gives the iterations still to come if it gives way.
    pub fn gives_way(&mut self, at: Progress) -> Option<f64> {
        let residual = self.lowest.last().map_or(at.residual, |last| last.residual.min(at.residual));
        self.lowest.push(Progress { residual, ..at });
        let earlier = self.lowest[self.lowest.partition_point(|past| 2 * past.iterations < at.iterations)];
        if at.iterations < LEAST_SEEN || earlier.iterations == at.iterations {
            return None;
        }
        // The pace of the later half goes on. A plateau often ends, so it counts as no more than thrice the past. A
        // solve that has met its goal may go on for its bound on the error.
        let (so_far, seen) = (at.iterations as f64, (at.iterations - earlier.iterations) as f64);
        let stretches = (residual / self.goal).ln().max(0.0) / (earlier.residual / residual).ln().max(1e-9);
        let to_come = (seen * stretches).clamp(0.25 * so_far, 3.0 * so_far);
        self.abandoned = (to_come + self.further * (so_far + to_come) > self.limit).then_some(to_come);
        self.abandoned
    }
}
