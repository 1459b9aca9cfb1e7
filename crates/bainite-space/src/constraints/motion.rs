//! The velocity and the acceleration of prescribed values, by differences on the host.

use bainite_backend::{Reals, uniform_real, uniform_size};
use bainite_error::Result;
use bainite_sparse::Vector;

use super::{Condensation, Constraints};
use crate::ownership::LocalVector;

/// The samples of a step. They make two stencils of four, of which a kink or a jump can spoil only one.
const SAMPLES: usize = 8;

/// The stencil at the end gives way to the other if it is this many times as rough.
const ROUGHER: f64 = 8.0;

/// The motion that constraints prescribe, step by step.
pub struct SupportMotion {
    condensation: Condensation,
    local: LocalVector,
    /// The values of all constrained unknowns, then their velocities, then their accelerations.
    motion: Reals,
    accepted: Option<StepEnd>,
    trial: Option<StepEnd>,
}

struct StepEnd {
    values: Vec<f64>,
    /// The velocity that changes of parameters have caused in the step.
    drift: Vec<f64>,
}

/// The first two derivatives at `samples[0]`, from samples that go back in time by `spacing` each.
fn rates(samples: [f64; SAMPLES], spacing: f64) -> [f64; 2] {
    let backward_differences = |first: usize| {
        let [a, b, c] = [0, 1, 2].map(|k| samples[first + k] - samples[first + k + 1]);
        [a, a - b, (a - b) - (b - c)]
    };
    let roughness = |first: usize| backward_differences(first)[1..].iter().map(|x| x.abs()).sum::<f64>();
    let noise = 64.0 * f64::EPSILON * samples[0].abs();
    let first = if roughness(0) > ROUGHER * roughness(SAMPLES / 2) + noise { SAMPLES / 2 } else { 0 };
    // Newton's cubic through the stencil, differentiated at s spacings past its first sample.
    let ([d1, d2, d3], s) = (backward_differences(first), first as f64);
    let slope = d1 + (s + 0.5) * d2 + (3.0 * s * s + 6.0 * s + 2.0) / 6.0 * d3;
    [slope / spacing, (d2 + (s + 1.0) * d3) / (spacing * spacing)]
}

impl SupportMotion {
    /// The motion of the supports that `constraints` prescribe.
    pub fn new(constraints: &Constraints) -> Result<SupportMotion> {
        let (condensation, space) = (Condensation::for_vectors(constraints)?, constraints.space());
        let motion = space.device().filled(3 * condensation.unknowns().len(), 0.0)?;
        Ok(SupportMotion { condensation, local: LocalVector::new(space), motion, accepted: None, trial: None })
    }

    /// Takes the motion at `time`, where the first `step` begins.
    pub fn start(&mut self, time: f64, step: f64) -> Result<()> {
        self.accepted = None;
        self.evaluate(time, -step)?;
        self.accept();
        Ok(())
    }

    /// Takes the motion at the end of a `step` from `time`. Values that never change are not uploaded again.
    pub fn advance(&mut self, time: f64, step: f64) -> Result<()> {
        let moves = self.condensation.is_timed || self.condensation.reads_parameters();
        if moves { self.evaluate(time + step, step) } else { Ok(()) }
    }

    /// Ends the step that was last advanced over.
    pub fn accept(&mut self) {
        self.accepted = self.trial.take();
    }

    fn evaluate(&mut self, time: f64, step: f64) -> Result<()> {
        let (resolved, spacing) = (&self.condensation.resolved, step / (SAMPLES - 1) as f64);
        let count = if self.condensation.is_timed { SAMPLES } else { 1 };
        let mut samples = (0..count).map(|k| resolved.values(time - k as f64 * spacing)).collect::<Result<Vec<_>>>()?;
        let rows = samples[0].len();
        let (mut motion, mut drift) = (vec![0.0; 3 * rows], vec![0.0; rows]);
        for row in 0..rows {
            let own: [f64; SAMPLES] = std::array::from_fn(|k| samples[k % count][row]);
            let [mut velocity, mut acceleration] = rates(own, spacing);
            // A parameter that was set before the step moves its support during the step.
            if let Some(last) = self.accepted.as_ref().filter(|_| self.condensation.reads_parameters()) {
                drift[row] = (own[SAMPLES - 1] - last.values[row]) / step;
                velocity += drift[row];
                acceleration += (drift[row] - last.drift[row]) / step;
            }
            [motion[row], motion[rows + row], motion[2 * rows + row]] = [own[0], velocity, acceleration];
        }
        self.trial = Some(StepEnd { values: samples.swap_remove(0), drift });
        self.motion.write(0, &motion)
    }

    /// Gives the constrained unknowns of `vector` the sum of value, velocity and acceleration with these `weights`. A
    /// tied unknown also follows its masters.
    pub fn impose(&self, weights: [f64; 3], vector: &mut Vector) -> Result<()> {
        let (local, rows) = (self.local.read(vector, "the vector")?, self.condensation.unknowns().len());
        let term = |k: usize, row| uniform_real(weights[k]) * self.motion.load(uniform_size(k * rows) + row);
        self.condensation.impose_with(&local, |row| (0..3).map(|k| term(k, row)).sum())?;
        self.local.finish(vector)
    }
}
