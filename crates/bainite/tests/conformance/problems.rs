//! Small steps that many test problems take.

use bainite::mesh::{CellType, MeshBuilder};
use bainite::prelude::*;
use bainite::space::Family;

pub fn scalar_space(device: &Device, mesh: &Mesh, family: Family) -> Result<(Space, Field<Scalar>)> {
    let mut builder = Space::builder(mesh);
    let field = builder.scalar("u", family);
    Ok((builder.build(device)?, field))
}

pub fn vector_space(device: &Device, mesh: &Mesh, family: Family) -> Result<(Space, Field<Vectorial>)> {
    let mut builder = Space::builder(mesh);
    let field = builder.vector("u", family);
    Ok((builder.build(device)?, field))
}

/// The solution of a linear problem, by a direct solver.
pub fn solve(form: &Form, constraints: &Constraints) -> Result<Vector> {
    let (matrix, load) = Assembler::new(form, constraints)?.system()?;
    Ok(Lu::new().solve(&matrix, &load)?.vector)
}

pub fn matrix_of(form: &Form) -> Result<bainite::sparse::HostMatrix> {
    Assembler::unconstrained(form)?.system()?.0.to_host()
}

/// The value of a form that reads no unknown.
pub fn value_of(form: &Form) -> Result<f64> {
    form.integrate(&form.trial_space().zeros()?)
}

pub fn plane_nodes(nodes: &[[f64; 2]]) -> Vec<[f64; 3]> {
    nodes.iter().map(|&[x, y]| [x, y, 0.0]).collect()
}

/// A quadrilateral with two triangles beside it, or a cube with two wedges beside it, a pyramid on it and a
/// tetrahedron on that. Its side x = 0 is `left`.
pub fn mixed_mesh(dimension: usize) -> Result<Mesh> {
    let builder = if dimension == 2 {
        MeshBuilder::new(plane_nodes(&[[0., 0.], [0.5, 0.], [0.6, 0.9], [0., 1.], [1., 0.], [1., 1.]]))
            .cells(CellType::Tri3, [1, 4, 5])
            .cells(CellType::Quad4, [0, 1, 2, 3])
            .cells(CellType::Tri3, [1, 5, 2])
    } else {
        let mut nodes = Shape::Hexahedron.corners().to_vec();
        nodes.extend([[2., 0., 0.], [2., 1.1, 0.], [2., 0., 1.], [2.1, 1., 1.], [0.5, 0.5, 1.7], [0.5, -0.5, 1.7]]);
        nodes[6] = [1.1, 0.9, 1.05];
        MeshBuilder::new(nodes.iter().map(|x| x.map(|x| x / 2.0)).collect::<Vec<_>>())
            .cells(CellType::Wedge6, [1, 8, 2, 5, 10, 6])
            .cells(CellType::Hex8, [0, 1, 2, 3, 4, 5, 6, 7])
            .cells(CellType::Pyramid5, [4, 5, 6, 7, 12])
            .cells(CellType::Tet4, [4, 5, 12, 13])
            .cells(CellType::Wedge6, [8, 9, 2, 10, 11, 6])
    };
    builder.build()?.with_boundary_where("left", |x| x[0] == 0.0)
}

/// Asserts an error whose message has these words.
#[track_caller]
pub fn assert_refused<T>(outcome: Result<T>, words: &str) {
    let message = outcome.err().unwrap_or_else(|| panic!("there is no error that says {words:?}")).to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}
