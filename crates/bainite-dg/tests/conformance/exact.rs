//! Meshes and exact solutions.

use std::f64::consts::PI;

use bainite_assembly::CellData;
use bainite_backend::{BackendKind, Device, uniform_real};
use bainite_dg::{Law, Simulation, SimulationBuilder};
use bainite_element::Shape;
use bainite_kernel::{Expr, Vec3};
use bainite_mesh::{Grid, Mesh};

pub const SIDES: [&str; 6] = ["left", "right", "bottom", "top", "front", "back"];

/// The first device. High orders and long runs use it alone.
pub fn main_device() -> Device {
    let devices = bainite_testing::devices();
    devices.iter().find(|device| device.kind() == BackendKind::Cuda).unwrap_or(&devices[0]).clone()
}

/// A plan with some words changed.
pub fn plan_with(words: &str) -> bainite_dg::Plan {
    format!("teams=1 rows=4 depth=1 resident=1 matrix=shared faces=apart {words}").parse().unwrap()
}

pub fn grid(shape: Shape, size: usize) -> Mesh {
    Grid::new(shape, size).build().unwrap().perturbed(0.1, 3).unwrap().shuffled(5)
}

/// Gmsh's unstructured mesh of the unit square or cube, with each edge halved `halvings` times.
pub fn unstructured(shape: Shape, halvings: usize) -> Mesh {
    // The meshes are embedded, so that the tests also run from a packed folder.
    let texts = [include_str!("../meshes/square.msh"), include_str!("../meshes/cube.msh")];
    let file = tempfile::NamedTempFile::with_suffix(".msh").unwrap();
    std::fs::write(&file, texts[shape.dimension() - 2]).unwrap();
    (0..halvings).fold(bainite_io::read_mesh(file.path()).unwrap(), |mesh, _| mesh.refined().unwrap())
}

/// Two numbers for each cell: `value` at its centre, and NaN.
pub fn by_centre(mesh: &Mesh, value: impl Fn([f64; 3]) -> f64) -> Vec<f64> {
    (0..mesh.cell_count()).flat_map(|cell| [value(mesh.cell_centre(cell)), f64::NAN]).collect()
}

/// The data of [`by_centre`].
pub fn cell_data(mesh: &Mesh, device: &Device, value: impl Fn([f64; 3]) -> f64) -> bainite_error::Result<CellData> {
    let mut space = bainite_space::Space::builder(mesh);
    space.scalar("unused", bainite_element::Family::Lagrange(1));
    CellData::new(&space.build(device)?, 2, &by_centre(mesh, value))
}

pub fn gap(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap()
}

#[track_caller]
pub fn assert_says<T: std::fmt::Debug>(outcome: bainite_error::Result<T>, words: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

pub fn walled(mesh: &Mesh, law: impl Law + 'static, order: usize) -> SimulationBuilder {
    SIDES[..2 * mesh.dimension()].iter().fold(Simulation::builder(mesh, law, order), |builder, side| builder.wall(side))
}

pub fn periodic(mesh: &Mesh, law: impl Law + 'static, order: usize) -> SimulationBuilder {
    let pairs = SIDES[..2 * mesh.dimension()].chunks(2);
    pairs.fold(Simulation::builder(mesh, law, order), |builder, pair| builder.periodic(pair[0], pair[1]))
}

pub fn open(mesh: &Mesh, law: impl Law + 'static, order: usize, exact: Exact) -> SimulationBuilder {
    SIDES[..2 * mesh.dimension()].iter().fold(Simulation::builder(mesh, law, order), |builder, side| {
        builder.boundary(side, move |state, _| exact(state.position(), state.time()))
    })
}

/// The components at a position and a time.
pub type Exact = fn(Vec3, Expr) -> Vec<Expr>;

/// A mode of the unit cube with conducting walls.
pub fn cavity(x: Vec3, time: Expr) -> Vec<Expr> {
    let (s, c, phase) = (x.map(|x| (PI * x).sin()), x.map(|x| (PI * x).cos()), PI * 3f64.sqrt() * time);
    let e = Vec3::new(c[0] * s[1] * s[2], 2.0 * s[0] * c[1] * s[2], -3.0 * s[0] * s[1] * c[2]);
    let h = Vec3::new(5.0 * s[0] * c[1] * c[2], -4.0 * c[0] * s[1] * c[2], -c[0] * c[1] * s[2]);
    [(e * phase.cos()).to_array(), (h * (phase.sin() / 3f64.sqrt())).to_array()].concat()
}

pub fn error(simulation: &Simulation, exact: Exact) -> f64 {
    let square = simulation.integrate(|state| {
        let exact = exact(state.position(), state.time());
        state.values().iter().zip(exact).map(|(&value, exact)| (value - exact).powi(2)).sum()
    });
    square.unwrap().sqrt()
}

pub fn start(builder: SimulationBuilder, device: &Device, exact: Exact) -> Simulation {
    let mut simulation = builder.build(device).unwrap();
    simulation.set_state(0.0, |x| exact(x, uniform_real(0.0))).unwrap();
    simulation
}

pub fn error_at(end: f64, builder: SimulationBuilder, exact: Exact) -> f64 {
    let mut simulation = start(builder, &main_device(), exact);
    simulation.advance_to(end).unwrap();
    error(&simulation, exact)
}

/// A state with content at every scale.
pub fn rough(x: Vec3, components: usize) -> Vec<Expr> {
    (0..components).map(|k| (x.dot([91.0, 57.0, 73.0].into()) * (1.0 + k as f64)).sin() + 0.3).collect()
}

pub fn all_values(simulation: &Simulation) -> Vec<f64> {
    simulation.components().iter().flat_map(|name| simulation.component(name).unwrap().to_host().unwrap()).collect()
}
