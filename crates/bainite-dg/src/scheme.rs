//! Runge–Kutta schemes that need two arrays.

/// With k the step times the rate: `carry = keep * carry + k`, and then `u += of_carry * carry + of_rate * k`.
#[derive(Clone, Copy)]
pub(crate) struct StageWeights {
    pub keep: f64,
    pub of_carry: f64,
    pub of_rate: f64,
    /// The stage's time, as a part of the step.
    pub at: f64,
}

/// An explicit Runge–Kutta scheme.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scheme {
    /// Carpenter and Kennedy's low-storage scheme: order 4 in five stages.
    #[default]
    LowStorage4,
    /// Shu and Osher's scheme, which preserves strong stability: order 3 in three stages.
    Ssp3,
}

const fn stage(keep: f64, of_carry: f64, of_rate: f64, at: f64) -> StageWeights {
    StageWeights { keep, of_carry, of_rate, at }
}

#[rustfmt::skip]
const LOW_STORAGE: [StageWeights; 5] = [
    stage(0.0, 1432997174477.0 / 9575080441755.0, 0.0, 0.0),
    stage(-567301805773.0 / 1357537059087.0, 5161836677717.0 / 13612068292357.0, 0.0, 1432997174477.0 / 9575080441755.0),
    stage(-2404267990393.0 / 2016746695238.0, 1720146321549.0 / 2090206949498.0, 0.0, 2526269341429.0 / 6820363962896.0),
    stage(-3550918686646.0 / 2091501179385.0, 3134564353537.0 / 4481467310338.0, 0.0, 2006345519317.0 / 3224310063776.0),
    stage(-1275806237668.0 / 842570457699.0, 2277821191437.0 / 14882151754819.0, 0.0, 2802321613138.0 / 2924317926251.0),
];

/// The carry is the sum of the stages so far.
const SSP: [StageWeights; 3] =
    [stage(0.0, 1.0, 0.0, 0.0), stage(1.0, -0.75, 1.0, 1.0), stage(1.0, -1.0 / 12.0, 0.75, 0.5)];

impl Scheme {
    pub(crate) fn stages(self) -> &'static [StageWeights] {
        if self == Scheme::Ssp3 { &SSP } else { &LOW_STORAGE }
    }

    /// How far its region of stability reaches along the negative axis.
    pub(crate) fn reach(self) -> f64 {
        if self == Scheme::Ssp3 { 2.5 } else { 4.6 }
    }
}
