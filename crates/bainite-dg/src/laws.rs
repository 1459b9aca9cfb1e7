//! Ready-made linear laws.

use bainite_kernel::{Expr, Vec3};

use crate::coefficient::Coefficient;
use crate::law::Law;
use crate::state::State;

pub(crate) fn axes(name: &str, dimension: usize) -> impl Iterator<Item = String> {
    ["x", "y", "z"].into_iter().take(dimension).map(move |axis| format!("{name}_{axis}"))
}

/// A scalar, and then a vector's components along the mesh's axes.
pub(crate) fn scalar_and_vector(state: &State, scalar: Expr, vector: Vec3) -> Vec<Expr> {
    [scalar].into_iter().chain(vector.to_array().into_iter().take(state.dimension())).collect()
}

pub(crate) fn mirrored(vector: Vec3, normal: Vec3) -> Vec3 {
    vector - normal * (2.0 * vector.dot(normal))
}

fn at_rest(state: &State) -> Option<Vec<Expr>> {
    Some(vec![Expr::ZERO; state.values().len()])
}

/// Transport of one component `u` by a given velocity `v`, with the upwind flux.
///
/// It solves ∂u/∂t + ∇·(v u) = 0, which conserves `u`. Where ∇·v is not zero, that is not ∂u/∂t + v·∇u = 0.
#[derive(derive_more::Debug)]
#[debug("Advection {{ .. }}")]
pub struct Advection {
    velocity: Box<dyn Fn(&State) -> Vec3 + Send + Sync>,
}

impl Advection {
    /// With the same velocity everywhere.
    pub fn new(velocity: [f64; 3]) -> Advection {
        Advection::varying(move |_| velocity.into())
    }

    /// With a velocity that is a continuous function of the position, the time and parameters, but not of `u`.
    pub fn varying(velocity: impl Fn(&State) -> Vec3 + Send + Sync + 'static) -> Advection {
        Advection { velocity: Box::new(velocity) }
    }
}

impl Law for Advection {
    fn components(&self, _: usize) -> Vec<String> {
        vec!["u".into()]
    }

    fn flux(&self, state: &State, direction: Vec3) -> Vec<Expr> {
        vec![(self.velocity)(state).dot(direction) * state[0]]
    }

    fn wave_speed(&self, state: &State) -> Expr {
        (self.velocity)(state).norm()
    }

    fn numerical_flux(&self, inner: &State, outer: &State, normal: Vec3) -> Vec<Expr> {
        let speed = (self.velocity)(inner).dot(normal);
        vec![speed * speed.gt(0.0).select(inner[0], outer[0])]
    }

    fn absorbing(&self, inner: &State, _: Vec3) -> Option<Vec<Expr>> {
        at_rest(inner)
    }
}

/// Linear sound, with the upwind flux. The components are `pressure`, `velocity_x` and so on. Walls are rigid.
#[derive(Clone, Debug)]
pub struct Acoustics {
    coefficients: [Coefficient; 2],
}

impl Acoustics {
    /// In a fluid with this density and speed of sound.
    pub fn new(density: impl Into<Coefficient>, sound_speed: impl Into<Coefficient>) -> Acoustics {
        Acoustics { coefficients: [density.into(), sound_speed.into()] }
    }
}

impl Law for Acoustics {
    fn components(&self, dimension: usize) -> Vec<String> {
        ["pressure".into()].into_iter().chain(axes("velocity", dimension)).collect()
    }

    fn flux(&self, state: &State, direction: Vec3) -> Vec<Expr> {
        scalar_and_vector(state, state.vector(1).dot(direction), direction * state[0])
    }

    fn wave_speed(&self, state: &State) -> Expr {
        state.coefficient(1)
    }

    fn numerical_flux(&self, inner: &State, outer: &State, normal: Vec3) -> Vec<Expr> {
        let [(p, v, z), (q, w, y)] =
            [inner, outer].map(|side| (side[0], side.vector(1).dot(normal), side.coefficient(0) * side.coefficient(1)));
        let velocity = (z * v + y * w + (p - q)) * (z + y).recip();
        scalar_and_vector(inner, velocity, normal * (p + z * (v - velocity)))
    }

    fn coefficients(&self) -> Vec<Coefficient> {
        self.coefficients.to_vec()
    }

    fn capacities(&self, state: &State) -> Vec<Expr> {
        let (density, speed) = (state.coefficient(0), state.coefficient(1));
        scalar_and_vector(state, (density * speed * speed).recip(), Vec3::from_fn(|_| density))
    }

    fn wall(&self, inner: &State, normal: Vec3) -> Option<Vec<Expr>> {
        Some(scalar_and_vector(inner, inner[0], mirrored(inner.vector(1), normal)))
    }

    fn absorbing(&self, inner: &State, _: Vec3) -> Option<Vec<Expr>> {
        at_rest(inner)
    }
}

/// Maxwell's equations, with the upwind flux. The components are `E_x`, `E_y`, `E_z`, `H_x`, `H_y` and `H_z`, in two
/// dimensions too. Walls are perfect electric conductors.
#[derive(Clone, Debug)]
pub struct Maxwell {
    coefficients: [Coefficient; 2],
}

impl Maxwell {
    /// In a material with this permittivity and permeability.
    pub fn new(permittivity: impl Into<Coefficient>, permeability: impl Into<Coefficient>) -> Maxwell {
        Maxwell { coefficients: [permittivity.into(), permeability.into()] }
    }

    fn split(state: &State) -> [Vec3; 2] {
        [0, 3].map(|first| Vec3::from_fn(|axis| state[first + axis]))
    }

    fn join(electric: Vec3, magnetic: Vec3) -> Vec<Expr> {
        [electric.to_array(), magnetic.to_array()].concat()
    }
}

impl Law for Maxwell {
    fn components(&self, _: usize) -> Vec<String> {
        axes("E", 3).chain(axes("H", 3)).collect()
    }

    fn flux(&self, state: &State, direction: Vec3) -> Vec<Expr> {
        let [e, h] = Maxwell::split(state);
        Maxwell::join(h.cross(direction), direction.cross(e))
    }

    fn wave_speed(&self, state: &State) -> Expr {
        (state.coefficient(0) * state.coefficient(1)).sqrt().recip()
    }

    fn numerical_flux(&self, inner: &State, outer: &State, normal: Vec3) -> Vec<Expr> {
        let ([e, h], [outer_e, outer_h]) = (Maxwell::split(inner), Maxwell::split(outer));
        let [z, outer_z] = [inner, outer].map(|side| (side.coefficient(1) / side.coefficient(0)).sqrt());
        // The tangential fields on the face differ from the inner ones by one incoming wave.
        let wave = ((outer_h - h) * outer_z - normal.cross(outer_e - e)) * (z + outer_z).recip();
        let tangential = wave - normal * wave.dot(normal);
        Maxwell::join((h + wave).cross(normal), normal.cross(e) - tangential * z)
    }

    fn coefficients(&self) -> Vec<Coefficient> {
        self.coefficients.to_vec()
    }

    fn capacities(&self, state: &State) -> Vec<Expr> {
        (0..6).map(|k| state.coefficient(k / 3)).collect()
    }

    fn wall(&self, inner: &State, _: Vec3) -> Option<Vec<Expr>> {
        let [e, h] = Maxwell::split(inner);
        Some(Maxwell::join(-e, h))
    }

    fn absorbing(&self, inner: &State, _: Vec3) -> Option<Vec<Expr>> {
        at_rest(inner)
    }
}
