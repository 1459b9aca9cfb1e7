//! Setting a simulation up.

use bainite_backend::Device;
use bainite_element::{CellType, Family, Shape};
use bainite_error::{Result, ensure, index_count};
use bainite_kernel::{Expr, Vec3};
use bainite_mesh::Mesh;
use bainite_space::{Reads, Space};

use crate::cells::DeviceCells;
use crate::flux_checks::{ensure_conservative, is_linear};
use crate::law::Law;
use crate::links::Links;
use crate::plan::Plan;
use crate::problem::{BoundaryCondition, DgProblem, Outside, ReferenceTables, SourceTerm};
use crate::reference::Reference;
use crate::scheme::Scheme;
use crate::simulation::Simulation;
use crate::state::State;

const HIGHEST_ORDER: usize = 8;

/// Collects the boundaries and options of a [`Simulation`]. Mistakes are reported by [`build`](Self::build).
#[derive(derive_more::Debug)]
#[must_use]
#[debug("SimulationBuilder {{ order: {order:?}, .. }}")]
pub struct SimulationBuilder {
    mesh: Mesh,
    law: Box<dyn Law>,
    order: usize,
    boundaries: Vec<BoundaryCondition>,
    periodic: Vec<[String; 2]>,
    sources: Vec<SourceTerm>,
    scheme: Scheme,
    filter: Option<(f64, u32)>,
    plan: Option<Plan>,
    is_dealiased: Option<bool>,
}

impl Simulation {
    /// Starts a simulation of `law` with polynomials of degree `order`, from 1 to 8.
    ///
    /// On a distributed mesh every rank makes the same calls, and gets the same results.
    pub fn builder(mesh: &Mesh, law: impl Law + 'static, order: usize) -> SimulationBuilder {
        SimulationBuilder {
            mesh: mesh.clone(),
            law: Box::new(law),
            order,
            boundaries: Vec::new(),
            periodic: Vec::new(),
            sources: Vec::new(),
            scheme: Scheme::default(),
            filter: None,
            plan: None,
            is_dealiased: None,
        }
    }
}

fn shape_of(mesh: &Mesh) -> Result<Shape> {
    let shape = if mesh.dimension() == 3 { Shape::Tetrahedron } else { Shape::Triangle };
    for cell_type in mesh.blocks().iter().map(|block| block.cell_type()) {
        let (name, is_fit) = (cell_type.name(), cell_type == CellType::linear(shape));
        ensure!(is_fit, Unsupported, "the mesh has {name} cells, but a simulation needs tri3 or tet4 cells alone");
    }
    let is_flat = mesh.space_dimension() == mesh.dimension();
    ensure!(
        is_flat,
        Unsupported,
        "the mesh is a surface in space, but a simulation needs triangles in the plane z = 0"
    );
    Ok(shape)
}

impl SimulationBuilder {
    fn condition(mut self, set: &str, kind: &'static str, outside: Outside) -> SimulationBuilder {
        self.boundaries.push(BoundaryCondition { set: set.to_owned(), kind, outside });
        self
    }

    /// Makes a set of facets the law's [wall](Law::wall).
    pub fn wall(self, set: &str) -> SimulationBuilder {
        self.condition(set, "wall", Box::new(|law, inner, normal| law.wall(inner, normal)))
    }

    /// Lets waves leave through a set of facets. Those that meet it at an angle are partly reflected.
    pub fn absorbing(self, set: &str) -> SimulationBuilder {
        self.condition(set, "absorbing", Box::new(|law, inner, normal| law.absorbing(inner, normal)))
    }

    /// Gives the state outside a set of facets, from the state inside and the outward unit normal.
    pub fn boundary(
        self,
        set: &str,
        outside: impl Fn(&State, Vec3) -> Vec<Expr> + Send + Sync + 'static,
    ) -> SimulationBuilder {
        self.condition(set, "given", Box::new(move |_, inner, normal| Some(outside(inner, normal))))
    }

    /// Joins two sets of facets, of which one is a translation of the other, facet for facet.
    pub fn periodic(mut self, first: &str, second: &str) -> SimulationBuilder {
        self.periodic.push([first, second].map(str::to_owned));
        self
    }

    /// Adds a source, with a number for each component. A stiff one, such as a high conductivity, shortens the steps.
    pub fn source(mut self, source: impl Fn(&State) -> Vec<Expr> + Send + Sync + 'static) -> SimulationBuilder {
        self.sources.push(Box::new(source));
        self
    }

    /// Chooses the scheme in time.
    pub fn scheme(self, scheme: Scheme) -> SimulationBuilder {
        SimulationBuilder { scheme, ..self }
    }

    /// After each step, multiplies the orthogonal modes of degree k by exp(−`strength` (k / order)^`exponent`).
    pub fn filter(self, strength: f64, exponent: u32) -> SimulationBuilder {
        SimulationBuilder { filter: Some((strength, exponent)), ..self }
    }

    /// Chooses whether the fluxes are interpolated with one degree more than the state, at several times the work.
    ///
    /// By default they are, up to order 7, unless the flux is linear in the state and independent of the position.
    /// Other fluxes lose up to one order of accuracy without it.
    pub fn dealiased(self, is_dealiased: bool) -> SimulationBuilder {
        SimulationBuilder { is_dealiased: Some(is_dealiased), ..self }
    }

    /// Pins the plan, in place of the one that a fixed rule picks.
    pub fn plan(self, plan: Plan) -> SimulationBuilder {
        SimulationBuilder { plan: Some(plan), ..self }
    }

    /// The simulation, with the state zero at time zero.
    ///
    /// # Errors
    /// If the cells are not straight triangles or tetrahedra, a part of the boundary has no condition or two, periodic
    /// sets do not match, a coefficient lacks a value, a function gives the wrong number of components, or the law's
    /// fluxes break the rules that [`Law`] states.
    pub fn build(self, device: &Device) -> Result<Simulation> {
        let (simulation, reads) = Reads::record(|| self.trace(device));
        simulation.map(|simulation| simulation.with_reads(reads))
    }

    fn trace(self, device: &Device) -> Result<Simulation> {
        let SimulationBuilder { mesh, law, order, boundaries, periodic, sources, scheme, filter, plan, is_dealiased } =
            self;
        ensure!(
            (1..=HIGHEST_ORDER).contains(&order),
            Unsupported,
            "a simulation has an order from 1 to 8, not {order}"
        );
        let shape = mesh.ranks().agree(shape_of(&mesh))?;
        let names = law.components(shape.dimension());
        ensure!(!names.is_empty(), Invalid, "the law has no components");
        let are_distinct = names.iter().enumerate().all(|(k, name)| !names[..k].contains(name));
        ensure!(are_distinct, Invalid, "two of the components {names:?} share a name");
        let is_linear = is_linear(&*law, shape.dimension())?;
        ensure_conservative(&*law, shape.dimension())?;
        let flux_order = order + usize::from(is_dealiased.unwrap_or(!is_linear && order < HIGHEST_ORDER));
        ensure!(flux_order <= HIGHEST_ORDER, Unsupported, "a dealiased simulation has an order from 1 to 7, not 8");
        let reference = Reference::new(shape, order, flux_order)?;
        let filter = filter.map(|(strength, exponent)| {
            let is_valid = strength.is_finite() && strength >= 0.0 && exponent > 0;
            ensure!(is_valid, Invalid, "a filter with strength {strength} and exponent {exponent} does not damp");
            reference.filter(|degree| (-strength * (degree as f64 / order as f64).powf(exponent.into())).exp())
        });
        let filter = filter.transpose()?;

        let mut space = Space::builder(&mesh);
        let field = space.scalar("component", Family::Discontinuous(order));
        let space = space.build(device)?;
        let local = space.local_cells(&(0..mesh.cell_count() as u32).collect::<Vec<_>>(), None)?;
        let mut links = Links::new(&mesh, &local)?;
        periodic.iter().try_for_each(|[first, second]| links.add_periodic(first, second))?;
        boundaries.iter().enumerate().try_for_each(|(k, boundary)| links.add_boundary(&boundary.set, k))?;
        links.finish()?;
        let cells = DeviceCells::new(device, &links, shape, law.coefficients())?;
        space.agree(index_count((cells.room * reference.len() * names.len()) as u64, "unknowns"))?;

        let (device, tables) = (device.clone(), ReferenceTables::new(device, &reference)?);
        let problem = DgProblem { device, law, is_linear, names, boundaries, sources, reference, cells, tables };
        Simulation::new(problem, (space, field), &links.halo_faces, scheme, filter, plan)
    }
}
