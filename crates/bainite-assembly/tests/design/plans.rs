//! The plan that each problem gets on each kind of device. A change here moves the benchmarks: time it on a card.

use bainite_backend::Device;
use bainite_element::Family::Lagrange;
use bainite_element::Shape::{self, Hexahedron, Quadrilateral, Tetrahedron, Triangle};
use bainite_error::Result;
use bainite_kernel::Mat3;
use bainite_mesh::Grid;
use bainite_space::Space;

use super::imitation::{cpu, gpu};
use Physics::*;
use bainite_assembly::{Assembler, CellValues, Domain, ElementSystem, Form, Point, Rule};

#[derive(Clone, Copy, Debug)]
enum Physics {
    Laplace,
    Elasticity,
    NeoHooke,
    BoundaryMass,
    MassRoutine,
}

/// The physics, the cells, the order of the elements and the degree of the quadrature.
type Problem = (Physics, Shape, usize, usize);

fn form(device: &Device, (physics, shape, order, degree): Problem) -> Result<Form> {
    let mesh = Grid::new(shape, if shape.dimension() == 2 { 40 } else { 5 }).build()?;
    let mut builder = Space::builder(&mesh);
    let start = |space: Space| Form::new(&space).with_rule(Rule::Degree(degree));
    if let Elasticity | NeoHooke = physics {
        let u = builder.vector("u", Lagrange(order));
        return Ok(start(builder.build(device)?).on_cells(|p: &Point| {
            let gradient = p.unknown(u).grad();
            let (strain, f) = (gradient.sym(), Mat3::identity() + gradient);
            p.variation(match physics {
                Elasticity => strain.ddot(strain) + strain.trace().powi(2),
                _ => f.ddot(f) - 2.0 * f.det().ln() + f.det().ln().powi(2),
            })
        }));
    }
    let u = builder.scalar("u", Lagrange(order));
    let form = start(builder.build(device)?);
    Ok(match physics {
        Laplace => form.on_cells(|p: &Point| p.unknown(u).grad().dot(p.test(u).grad()) - p.test(u).value()),
        BoundaryMass => form.on_boundary(|p: &Point| p.unknown(u).value() * p.test(u).value()),
        _ => form.with_routine(Domain::cells(), |cell: &CellValues, system: &mut ElementSystem| {
            cell.functions(u).for_each(|i| system.add_stiffness(i, i, cell.weight(0)));
        }),
    })
}

fn check(device: &Device, table: &[(Problem, &str)]) -> Result<()> {
    for &(problem, expected) in table {
        let plans = Assembler::unconstrained(&form(device, problem)?)?.plans()?;
        assert_eq!(plans[0].to_string(), expected, "{problem:?}");
    }
    Ok(())
}

#[test]
fn on_a_gpu_with_the_shared_memory_of_an_h100() -> Result<()> {
    check(
        &gpu(227),
        &[
            ((Laplace, Quadrilateral, 2, 4), "row-owners staging=recomputed rows=256 threads=128 ahead=2"),
            ((Laplace, Tetrahedron, 1, 1), "row-owners staging=recomputed rows=256 threads=256 ahead=2"),
            ((Laplace, Tetrahedron, 2, 2), "row-owners staging=recomputed rows=128 threads=128 ahead=2"),
            ((Elasticity, Hexahedron, 1, 2), "row-owners staging=recomputed rows=16 threads=64 ahead=1 team=4"),
            (
                (NeoHooke, Hexahedron, 1, 2),
                "element-matrices staging=shared rows=32 threads=96 ahead=1 scratch-kib=65536",
            ),
            (
                (Laplace, Hexahedron, 3, 6),
                "element-matrices staging=shared rows=64 threads=64 ahead=2 scratch-kib=65536",
            ),
            ((Laplace, Quadrilateral, 1, 12), "tiles rows=128 threads=128 ahead=2"),
            (
                (NeoHooke, Quadrilateral, 1, 8),
                "element-matrices staging=shared rows=128 threads=256 ahead=2 scratch-kib=65536",
            ),
            (
                (BoundaryMass, Tetrahedron, 2, 4),
                "row-owners staging=global rows=128 threads=128 ahead=2 scratch-kib=65536",
            ),
            ((MassRoutine, Triangle, 1, 1), "element-matrices rows=128 threads=128 ahead=2 scratch-kib=65536"),
            ((Laplace, Tetrahedron, 3, 1), "row-owners staging=shared rows=64 threads=64 ahead=2"),
        ],
    )
}

#[test]
fn on_a_gpu_with_scarce_shared_memory() -> Result<()> {
    check(
        &gpu(48),
        &[
            ((Laplace, Quadrilateral, 2, 4), "row-owners staging=recomputed rows=16 threads=32 ahead=1 team=2"),
            ((Laplace, Tetrahedron, 1, 1), "row-owners staging=recomputed rows=16 threads=32 ahead=1 team=2"),
            ((Laplace, Tetrahedron, 2, 2), "row-owners staging=recomputed rows=16 threads=64 ahead=1 team=4"),
            ((Elasticity, Hexahedron, 1, 2), "row-owners staging=recomputed rows=8 threads=32 ahead=1 team=4"),
            (
                (NeoHooke, Hexahedron, 1, 2),
                "element-matrices staging=shared rows=16 threads=48 ahead=1 scratch-kib=65536",
            ),
            (
                (Laplace, Hexahedron, 3, 6),
                "element-matrices staging=shared rows=32 threads=32 ahead=2 scratch-kib=65536",
            ),
        ],
    )
}

#[test]
fn on_the_cpu() -> Result<()> {
    check(
        &cpu(4),
        &[
            ((Laplace, Quadrilateral, 2, 4), "ranges rows=1024 threads=32"),
            ((Elasticity, Hexahedron, 1, 2), "ranges rows=1024 threads=32"),
            ((Laplace, Hexahedron, 3, 6), "ranges staging=shared rows=1024 threads=32"),
            ((Elasticity, Tetrahedron, 2, 5), "ranges staging=shared rows=1024 threads=32"),
            ((BoundaryMass, Tetrahedron, 2, 4), "ranges rows=1024 threads=32"),
            ((BoundaryMass, Hexahedron, 2, 4), "ranges staging=shared rows=1024 threads=32"),
            ((MassRoutine, Triangle, 1, 1), "ranges rows=1024 threads=32"),
            ((Elasticity, Hexahedron, 3, 6), "ranges staging=shared rows=1024 threads=32"),
        ],
    )
}
