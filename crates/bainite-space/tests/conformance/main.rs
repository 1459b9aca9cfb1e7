//! Spaces, constraints and results on every backend.

mod batches;
mod constraints;
mod numbering;
mod results;
mod selection;

use bainite_backend::Device;
use bainite_element::{CellType, Family, Shape};
use bainite_error::Result;
use bainite_mesh::{Grid, Mesh, MeshBuilder};
use bainite_space::{Field, Scalar, Space, Vectorial};

type Point = [f64; 3];

/// Every shape but the point.
const SHAPES: [Shape; 7] = {
    let [_, cells @ ..] = Shape::ALL;
    cells
};

const MAIN_SHAPES: [Shape; 4] = [Shape::Triangle, Shape::Quadrilateral, Shape::Tetrahedron, Shape::Hexahedron];

/// The unit box with its nodes and cells in random order, and its cells turned at random.
fn grid(shape: Shape, divisions: usize) -> Mesh {
    Grid::new(shape, divisions).build().unwrap().shuffled(7)
}

fn rough_grid(shape: Shape, divisions: usize) -> Mesh {
    grid(shape, divisions).perturbed(0.2, 3).unwrap()
}

/// A cube, with two wedges beside it, a pyramid on it and a tetrahedron on that.
fn mixed_mesh() -> Mesh {
    let mut nodes = Shape::Hexahedron.corners().to_vec();
    nodes.extend([[2., 0., 0.], [2., 1., 0.], [2., 0., 1.], [2., 1., 1.], [0.5, 0.5, 1.6], [0.5, -0.5, 1.7]]);
    MeshBuilder::new(nodes)
        .cells(CellType::Wedge6, [1, 8, 2, 5, 10, 6])
        .cells(CellType::Hex8, [0, 1, 2, 3, 4, 5, 6, 7])
        .cells(CellType::Pyramid5, [4, 5, 6, 7, 12])
        .cells(CellType::Tet4, [4, 5, 12, 13])
        .cells(CellType::Wedge6, [8, 9, 2, 10, 11, 6])
        .build()
        .unwrap()
}

fn scalar_space(device: &Device, mesh: &Mesh, family: Family) -> (Space, Field<Scalar>) {
    let mut builder = Space::builder(mesh);
    let field = builder.scalar("u", family);
    (builder.build(device).unwrap(), field)
}

fn vector_space(device: &Device, mesh: &Mesh, family: Family) -> (Space, Field<Vectorial>) {
    let mut builder = Space::builder(mesh);
    let field = builder.vector("u", family);
    (builder.build(device).unwrap(), field)
}

/// Where a reference point lies in a cell with these nodes.
fn place(mesh: &Mesh, cell_type: CellType, nodes: &[u32], point: Point) -> Point {
    let table = cell_type.geometry().tabulate(&[point]);
    [0, 1, 2].map(|axis| (0..nodes.len()).map(|k| table.value(0, k, 0) * mesh.nodes()[nodes[k] as usize][axis]).sum())
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (k, (a, e)) in actual.iter().zip(expected).enumerate() {
        assert!((a - e).abs() <= tolerance, "entry {k} is {a}, not {e}");
    }
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, words: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}
