//! The Euler equations.

use bainite_error::error;
use bainite_kernel::{Expr, Vec3, fail};

use crate::law::Law;
use crate::laws::{axes, mirrored, scalar_and_vector};
use crate::state::State;

/// Smooth flow of an ideal gas, with Rusanov's flux. The components are `density`, `momentum_x` and so on, and the
/// total `energy` in a unit of volume. The gas slips along walls.
#[derive(Clone, Debug)]
pub struct Euler {
    gamma: f64,
    far_field: Option<(f64, [f64; 3], f64)>,
}

/// A gas on one side of a face.
struct Primitive {
    density: Expr,
    velocity: Vec3,
    pressure: Expr,
}

impl Euler {
    /// For a gas with this ratio of specific heats, which exceeds 1.
    pub fn new(gamma: f64) -> Euler {
        Euler { gamma, far_field: None }
    }

    /// The same with this gas far away, which [absorbing](crate::SimulationBuilder::absorbing) boundaries need. They
    /// let it in and out, below and above the speed of sound.
    #[must_use]
    pub fn with_far_field(self, density: f64, velocity: [f64; 3], pressure: f64) -> Euler {
        Euler { far_field: Some((density, velocity, pressure)), ..self }
    }

    fn far_field(&self) -> Option<Primitive> {
        let Some((density, velocity, pressure)) = self.far_field else {
            fail(error!(Invalid, "an absorbing boundary of a gas needs the state far away. Use `with_far_field`."));
            return None;
        };
        if !(density > 0.0 && pressure > 0.0 && (density + pressure + velocity.iter().sum::<f64>()).is_finite()) {
            fail(error!(Invalid, "the far field must be finite, and its density and pressure positive"));
        }
        Some(Primitive { density: density.into(), velocity: velocity.into(), pressure: pressure.into() })
    }

    /// The components of a gas with this density, velocity (a number for each axis of the mesh) and pressure.
    pub fn conserved(&self, density: Expr, velocity: &[Expr], pressure: Expr) -> Vec<Expr> {
        let energy = pressure / (self.gamma - 1.0) + 0.5 * density * velocity.iter().map(|&v| v * v).sum::<Expr>();
        [density].into_iter().chain(velocity.iter().map(|&v| density * v)).chain([energy]).collect()
    }

    /// The pressure.
    pub fn pressure(&self, state: &State) -> Expr {
        let momentum = state.vector(1);
        (self.gamma - 1.0) * (self.energy(state) - 0.5 * momentum.dot(momentum) * state[0].recip())
    }
}

impl Law for Euler {
    fn components(&self, dimension: usize) -> Vec<String> {
        ["density".into()].into_iter().chain(axes("momentum", dimension)).chain(["energy".into()]).collect()
    }

    fn flux(&self, state: &State, direction: Vec3) -> Vec<Expr> {
        if !(self.gamma > 1.0 && self.gamma.is_finite()) {
            fail(error!(Invalid, "the ratio of specific heats must exceed 1, and is {}", self.gamma));
        }
        let (momentum, pressure) = (state.vector(1), self.pressure(state));
        let speed = momentum.dot(direction) * state[0].recip();
        let mut flux = scalar_and_vector(state, momentum.dot(direction), momentum * speed + direction * pressure);
        flux.push((self.energy(state) + pressure) * speed);
        flux
    }

    fn wave_speed(&self, state: &State) -> Expr {
        // Separate square roots give NaN for a negative density even if the pressure is negative too.
        (state.vector(1).norm() + (self.gamma * self.pressure(state)).sqrt() * state[0].sqrt()) * state[0].recip()
    }

    fn energy(&self, state: &State) -> Expr {
        state[state.dimension() + 1]
    }

    fn wall(&self, inner: &State, normal: Vec3) -> Option<Vec<Expr>> {
        let mut outer = scalar_and_vector(inner, inner[0], mirrored(inner.vector(1), normal));
        outer.push(self.energy(inner));
        Some(outer)
    }

    /// Of the characteristics p ± ρ c v·n, the outgoing come from the inner state and the incoming from the far field.
    fn absorbing(&self, inner: &State, normal: Vec3) -> Option<Vec<Expr>> {
        let far = self.far_field()?;
        let velocity = inner.vector(1) * inner[0].recip();
        let near = Primitive { density: inner[0], velocity, pressure: self.pressure(inner) };
        let (outflow, sound) = (velocity.dot(normal), (self.gamma * near.pressure / near.density).sqrt());
        let impedance = near.density * sound;
        let [leaving, entering] = [1.0, -1.0].map(|sign| {
            let strength = |gas: &Primitive| gas.pressure + sign * impedance * gas.velocity.dot(normal);
            (outflow + sign * sound).gt(0.0).select(strength(&near), strength(&far))
        });
        let (pressure, across) = (0.5 * (leaving + entering), 0.5 * (leaving - entering) / impedance);
        // The entropy and the tangential velocity come from the upstream side.
        let upstream = |part: &dyn Fn(&Primitive) -> Expr| across.gt(0.0).select(part(&near), part(&far));
        let density = upstream(&|gas| gas.density * (1.0 + (pressure / gas.pressure - 1.0) / self.gamma));
        let along = Vec3::from_fn(|axis| upstream(&|gas| gas.velocity[axis]));
        let velocity = along + normal * (across - along.dot(normal));
        Some(self.conserved(density, &velocity.to_array()[..inner.dimension()], pressure))
    }
}
