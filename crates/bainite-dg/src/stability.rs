//! One pass over the state, for the stable step and for signs of failure.

use bainite_assembly::Parameter;
use bainite_backend::{Reducer, Reduction, Slot, Uniform};
use bainite_error::{Result, ensure};
use bainite_kernel::{Bool, Expr, Int, derivatives};
use bainite_ranks::Ranks;

use crate::problem::DgProblem;
use crate::stage::StageArrays;
use crate::state::{State, Uniforms};

pub(crate) struct StabilityCheck {
    /// Gives the largest rate, whether the state or the material makes no sense somewhere, and the stiffness.
    reducer: Reducer<Expr>,
    state: Slot<Expr>,
    time: Uniform<Expr>,
}

/// Of all ranks together.
pub(crate) struct Stability {
    /// The largest wave speed times the sum of a cell's inverse heights, unless the state makes no sense.
    pub rate: Option<f64>,
    /// The largest [`stiffness`].
    pub stiffness: f64,
    /// As [`StageArrays::failure`].
    pub failure: Option<[f64; 2]>,
}

/// The rate at which the sources damp the state or make it oscillate: an estimate of their Jacobian's largest
/// eigenvalue.
fn stiffness(problem: &DgProblem, state: &State) -> Expr {
    if problem.sources.is_empty() {
        return Expr::ZERO;
    }
    let sources: Vec<_> = problem.sources.iter().map(|source| problem.complete("a source", source(state))).collect();
    let capacities = problem.complete("the list of capacities", problem.law.capacities(state));
    let components = 0..capacities.len();
    let totals: Vec<Expr> = components.clone().map(|k| sources.iter().map(|source| source[k]).sum()).collect();
    let jacobian = derivatives(&totals, state.values());
    // maxᵢ Σⱼ √|Jᵢⱼ Jⱼᵢ|, which does not depend on the components' units.
    let root = |i: usize, j: usize| (jacobian[i][j] / capacities[i]).abs().sqrt();
    let rows = components.clone().map(|i| components.clone().map(|j| root(i, j) * root(j, i)).sum::<Expr>());
    rows.fold(Expr::ZERO, |largest, row| largest.max(row.is_finite().select(row, 0.0)))
}

impl StabilityCheck {
    pub fn new(problem: &DgProblem) -> Result<StabilityCheck> {
        let (state, time) = (Slot::default(), Uniform::new(0.0));
        let reducer =
            problem.device.reducer("dg_stability", problem.padded_nodes(), &[Reduction::Max; 4], |index| {
                let (cell, node) = problem.site(index, problem.reference.len());
                let uniforms = Uniforms { time: time.get(), parameter: Parameter::traced };
                let state = problem.state_at(state.memory(), cell, node, &uniforms);
                let faces = (0..=problem.reference.dimension as u32).map(Int::from);
                let rate = problem.law.wave_speed(&state) * faces.map(|f| problem.cells.face(cell, f).1).sum::<Expr>();
                let is_sound =
                    state.values().iter().fold(rate.is_finite() & rate.ge(0.0), |all, value| all & value.is_finite());
                let capacities = problem.law.capacities(&state).into_iter();
                let are_finite = state.coefficients.iter().fold(Bool::from(true), |all, c| all & c.is_finite());
                let has_material = capacities.fold(are_finite, |all, c| all & c.gt(0.0) & c.is_finite());
                let stiffness = stiffness(problem, &state);
                vec![is_sound.select(rate, 0.0), is_sound.select(0.0, 1.0), has_material.select(0.0, 1.0), stiffness]
            })?;
        Ok(StabilityCheck { reducer, state, time })
    }

    pub fn run(&self, ranks: &Ranks, arrays: &StageArrays, time: f64) -> Result<Stability> {
        let bindings = [self.state.bind(&arrays.state), self.time.bind(time)];
        self.reducer.run(&bindings)?;
        let own = [self.reducer.results().to_host()?, arrays.failure.to_host()?].concat();
        let all = ranks.gather_alike(&own)?;
        let ranks = || all.chunks(own.len());
        let [rate, is_unsound, lacks_material, stiffness] =
            [0, 1, 2, 3].map(|k| ranks().map(|found| found[k]).filter(|&x| x > 0.0).fold(0.0, f64::max));
        ensure!(
            lacks_material == 0.0,
            Invalid,
            "a coefficient is not finite, or a capacity, such as a density or permittivity, is not positive everywhere"
        );
        let failures = ranks().map(|found| [found[4], found[5]]).filter(|&[_, step]| step != 0.0);
        Ok(Stability {
            rate: (is_unsound == 0.0).then_some(rate),
            stiffness,
            failure: failures.min_by(|a, b| a[0].total_cmp(&b[0])),
        })
    }
}
