//! Meshes against counts and measures that are known in closed form.

mod builder;
mod defects;
mod grid;
mod parts;
mod refine;

use bainite_element::{CellType, Shape};
use bainite_mesh::MeshBuilder;

/// Every shape but the point.
const SHAPES: [Shape; 7] = {
    let [_, cells @ ..] = Shape::ALL;
    cells
};

#[track_caller]
fn assert_close(value: f64, expected: f64) {
    assert!((value - expected).abs() <= 1e-12 * expected.abs(), "{value} is not {expected}");
}

/// A mesh of one cell, whose nodes are the images of the reference cell's.
fn one_cell(cell_type: CellType, map: impl Fn([f64; 3]) -> [f64; 3]) -> MeshBuilder {
    let nodes: Vec<_> = cell_type.reference_nodes().iter().map(|&node| map(node)).collect();
    MeshBuilder::new(nodes).cells(cell_type, (0..cell_type.node_count() as u32).collect::<Vec<_>>())
}
