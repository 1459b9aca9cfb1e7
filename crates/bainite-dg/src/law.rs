//! What the user says about the physics.

use std::ops::Index;

use bainite_error::{Result, ensure, error};
use bainite_kernel::{Expr, Vec3, fail};
use bainite_mesh::Mesh;

/// A conservation law: cₖ ∂uₖ/∂t + ∇·Fₖ(u) = sₖ for each component k.
///
/// The methods are traced, as kernels are. Those that return a vector give one number for each component.
pub trait Law: Send + Sync {
    /// The name of each component, on a mesh of this dimension.
    fn components(&self, dimension: usize) -> Vec<String>;

    /// F(u) · `direction`. The direction has any length, so the result must be linear in it.
    fn flux(&self, state: &State, direction: Vec3) -> Vec<Expr>;

    /// The speed of the fastest wave, in any direction.
    fn wave_speed(&self, state: &State) -> Expr;

    /// The flux through a face whose unit `normal` points from `inner` to `outer`. The default is Rusanov's.
    ///
    /// It must change only its sign when the sides change places.
    fn numerical_flux(&self, inner: &State, outer: &State, normal: Vec3) -> Vec<Expr> {
        let speed = self.wave_speed(inner).max(self.wave_speed(outer));
        let fluxes = self.flux(inner, normal).into_iter().zip(self.flux(outer, normal));
        let capacities = self.capacities(inner).into_iter().zip(self.capacities(outer));
        let terms = fluxes.zip(capacities).enumerate();
        terms.map(|(k, ((f, g), (c, d)))| 0.5 * (f + g + speed * c.max(d) * (inner[k] - outer[k]))).collect()
    }

    /// The material's numbers, which [`State::coefficient`] reads in this order.
    fn coefficients(&self) -> Vec<Coefficient> {
        Vec::new()
    }

    /// The factors c of the time derivatives, which may depend on the coefficients alone. The default is 1.
    fn capacities(&self, state: &State) -> Vec<Expr> {
        vec![Expr::ONE; state.values.len()]
    }

    /// The energy in a unit of volume. The default is ½ Σ cₖ uₖ².
    fn energy(&self, state: &State) -> Expr {
        self.capacities(state).into_iter().zip(&state.values).map(|(c, &u)| 0.5 * c * u * u).sum()
    }

    /// The state behind a wall with this outward normal, if the law has walls.
    fn wall(&self, _inner: &State, _normal: Vec3) -> Option<Vec<Expr>> {
        None
    }

    /// The state outside a boundary through which nothing comes in, if the law has one.
    fn absorbing(&self, _inner: &State, _normal: Vec3) -> Option<Vec<Expr>> {
        None
    }
}

/// The solution and the material at a point. Component `k` is `state[k]`.
#[derive(Clone, Debug)]
pub struct State {
    pub(crate) values: Vec<Expr>,
    pub(crate) coefficients: Vec<Expr>,
    pub(crate) position: Vec3,
    pub(crate) time: Expr,
    pub(crate) dimension: usize,
}

fn element<'a>(list: &'a [Expr], index: usize, what: &str) -> &'a Expr {
    list.get(index).unwrap_or_else(|| {
        fail(error!(Kernel, "{what} {index} is read, but the law has {}, counted from 0", list.len()));
        &Expr::ZERO
    })
}

impl Index<usize> for State {
    type Output = Expr;

    fn index(&self, component: usize) -> &Expr {
        element(&self.values, component, "component")
    }
}

impl State {
    /// All components.
    pub fn values(&self) -> &[Expr] {
        &self.values
    }

    /// The vector of the components from `first`, one for each axis of the mesh.
    pub fn vector(&self, first: usize) -> Vec3 {
        Vec3::from_fn(|axis| if axis < self.dimension { self[first + axis] } else { Expr::ZERO })
    }

    /// One of [`Law::coefficients`], in the point's cell.
    pub fn coefficient(&self, index: usize) -> Expr {
        *element(&self.coefficients, index, "coefficient")
    }

    /// Where the point lies.
    pub fn position(&self) -> Vec3 {
        self.position
    }

    /// The time.
    pub fn time(&self) -> Expr {
        self.time
    }

    /// The dimension of the mesh.
    pub fn dimension(&self) -> usize {
        self.dimension
    }
}

/// A number that is constant in each cell. An `f64` converts to one that is the same everywhere, and a `Vec<f64>` to
/// one with a value for each cell, in the mesh's order.
#[derive(Clone, Debug)]
pub struct Coefficient(Values);

#[derive(Clone, Debug)]
enum Values {
    Constant(f64),
    ByCell(Vec<f64>),
    BySet(Vec<(String, f64)>),
}

impl From<f64> for Coefficient {
    fn from(value: f64) -> Coefficient {
        Coefficient(Values::Constant(value))
    }
}

impl From<Vec<f64>> for Coefficient {
    fn from(values: Vec<f64>) -> Coefficient {
        Coefficient(Values::ByCell(values))
    }
}

impl Coefficient {
    /// A value for each named set of cells. A later set overrides an earlier one.
    pub fn by_set(values: &[(&str, f64)]) -> Coefficient {
        Coefficient(Values::BySet(values.iter().map(|&(name, value)| (name.to_owned(), value)).collect()))
    }

    pub(crate) fn constant(&self) -> Option<f64> {
        if let Values::Constant(value) = self.0 { Some(value) } else { None }
    }

    /// The value in each of the user's cells.
    pub(crate) fn on(&self, mesh: &Mesh) -> Result<Vec<f64>> {
        let cells = mesh.cell_count();
        let mut all = vec![self.constant().unwrap_or(f64::NAN); cells];
        match &self.0 {
            Values::Constant(_) => {}
            Values::ByCell(values) => {
                ensure!(values.len() == cells, Invalid, "a coefficient has {} values for {cells} cells", values.len());
                all.copy_from_slice(values);
            }
            Values::BySet(values) => {
                for (name, value) in values {
                    mesh.cell_set(name)?.iter().for_each(|&cell| all[cell as usize] = *value);
                }
            }
        }
        match all.iter().position(|value| !value.is_finite()) {
            Some(cell) => Err(error!(Invalid, "a coefficient has no finite value in cell {}", mesh.cell_label(cell))),
            None => Ok(all),
        }
    }
}
