//! Every backend assembles what the textbook loop on the host does, entry by entry.

use bainite::cell::{CellLoop, CellValues, HostSystem};
use bainite::form::Jet;
use bainite::prelude::*;
use bainite::space::Family;
use bainite::sparse::Layout;
use bainite_testing::{PRECISIONS, check, devices, devices_in, fast_devices_in};
use proptest::prelude::*;

use crate::support::{assert_close, assert_same_matrix, irregular};

/// A field of any kind and family, as its value and the derivatives that it has.
#[derive(Clone, Copy)]
enum AnyField {
    Scalar(Field<Scalar>),
    Vector(Field<Vectorial>, Family),
}

type Pair<R> = (Vec3<R>, Mat3<R>);

impl AnyField {
    fn pair<R: Real>(
        self,
        scalar: impl Fn(Field<Scalar>) -> Jet<Scalar, R>,
        vector: impl Fn(Field<Vectorial>) -> Jet<Vectorial, R>,
    ) -> Pair<R> {
        let first = Mat3::<R>::identity().row(0);
        match self {
            AnyField::Scalar(u) => (first.map(|x| x * scalar(u).value()), first.outer(scalar(u).grad())),
            AnyField::Vector(u, Nedelec(_)) => (vector(u).value(), vector(u).curl().outer(first)),
            AnyField::Vector(u, RaviartThomas(_)) => {
                (vector(u).value(), first.outer(first.map(|x| x * vector(u).div())))
            }
            AnyField::Vector(u, _) => (vector(u).value(), vector(u).grad()),
        }
    }
}

/// An unsymmetric bilinear form and a load, both of which vary in space.
fn transport<R: Real>(x: Vec3<R>, (u, du): Pair<R>, (v, dv): Pair<R>) -> [R; 2] {
    [du.sym().ddot(dv) + (du * x).dot(v) + u.dot(v), x[0] * v[0] + dv[(0, 0)] + dv[(2, 0)]]
}

fn on_host(space: &Space, field: AnyField) -> Result<HostSystem> {
    let mut system = HostSystem::new(space);
    CellLoop::new(space).for_each(|cell: &CellValues<f64>| {
        let n = cell.dof_count();
        let (mut ke, mut fe) = (vec![0.0; n * n], vec![0.0; n]);
        for q in cell.points() {
            let shape = |i| field.pair(|u| cell.shape(u, q, i), |u| cell.shape(u, q, i));
            let shapes: Vec<_> = (0..n).map(shape).collect();
            for i in 0..n {
                fe[i] += cell.weight(q) * transport(cell.position(q), shapes[i], shapes[i])[1];
                for j in 0..n {
                    ke[i * n + j] += cell.weight(q) * transport(cell.position(q), shapes[j], shapes[i])[0];
                }
            }
        }
        system.add(cell.dofs(), &ke, &fe)
    })?;
    Ok(system)
}

fn problem(mesh: &Mesh, family: Family, is_vector: bool, device: &Device) -> Result<(Space, AnyField, Form)> {
    let mut builder = Space::builder(mesh);
    let field = match is_vector {
        true => AnyField::Vector(builder.vector("u", family), family),
        false => AnyField::Scalar(builder.scalar("u", family)),
    };
    let space = builder.build(device)?;
    let form = Form::new(&space).on_cells(|p: &Point| {
        let (u, v) = (field.pair(|u| p.unknown(u), |u| p.unknown(u)), field.pair(|v| p.test(v), |v| p.test(v)));
        let [bilinear, load] = transport(p.position(), u, v);
        bilinear - load
    });
    Ok((space, field, form))
}

fn compare(mesh: &Mesh, family: Family, is_vector: bool, device: &Device, plan: &str, layout: Layout) -> Result<()> {
    let (space, field, form) = problem(mesh, family, is_vector, device)?;
    let what = format!("{family:?} on {} with {plan}, {layout:?}, {device}", mesh.cell(0).0.name());
    let mut assembler = Assembler::unconstrained(&form)?.with_plan(plan.parse()?).with_layout(layout);
    let ((a, b), expected) = (assembler.system().map_err(|error| error.context(&what))?, on_host(&space, field)?);
    let tolerance = if device.precision() == Precision::F64 { 1e-12 } else { 2e-5 };
    assert_eq!(a.entries(), expected.matrix()?.entries(), "{what}");
    assert_same_matrix(&a.to_host()?, &expected.matrix()?, tolerance, &what);
    assert_close(&b.to_host()?, expected.vector(), tolerance, &what);
    Ok(())
}

#[test]
fn every_backend_agrees_with_the_host_loop() {
    const PLANS: [&str; 5] = ["auto", "tiles rows=8", "element-matrices", "row-owners", "colours"];
    let shapes = [Shape::Triangle, Shape::Quadrilateral, Shape::Tetrahedron, Shape::Hexahedron];
    let elements =
        shapes.into_iter().flat_map(|shape| [(shape, 1, false), (shape, 2, false), (shape, 1, true), (shape, 2, true)]);
    // Each element compiles once. The plans, precisions and layouts take turns.
    for (turn, (shape, order, is_vector)) in elements.enumerate() {
        let is_solid = shape.dimension() == 3;
        let is_large = is_solid && (shape == Shape::Hexahedron) as usize + order + is_vector as usize > 2;
        let plan = if is_large { "auto" } else { PLANS[turn % PLANS.len()] };
        let (precision, layout) = (PRECISIONS[(turn + turn / 4) % 2], [Layout::Csr, Layout::Csc][turn % 3 / 2]);
        check(2, (if is_solid { 2..4_usize } else { 3..8 }, any::<u64>()), |(divisions, seed)| {
            let mesh = irregular(shape, divisions, seed);
            // A software GPU takes minutes to compile the largest element.
            let is_largest = (shape, order, is_vector) == (Shape::Hexahedron, 2, true);
            for device in if is_largest { fast_devices_in(precision) } else { devices_in(precision) } {
                compare(&mesh, Lagrange(order), is_vector, &device, plan, layout)?;
            }
            Ok(())
        });
    }
}

#[test]
fn other_families_and_curved_surfaces_agree_with_the_host_loop() -> Result<()> {
    let bent = |shape| irregular(shape, 3, 5).mapped(|[x, y, _]| [x, y + x * x, x * y + 0.5 * x]);
    let cases = [
        (irregular(Shape::Triangle, 3, 1), Nedelec(2), true),
        (irregular(Shape::Tetrahedron, 2, 2), Nedelec(1), true),
        (irregular(Shape::Quadrilateral, 3, 3), RaviartThomas(2), true),
        (irregular(Shape::Tetrahedron, 2, 4), RaviartThomas(1), true),
        (bent(Shape::Triangle)?, Lagrange(1), false),
        (bent(Shape::Quadrilateral)?, Nedelec(1), true),
        (bent(Shape::Line)?, Discontinuous(2), false),
    ];
    for device in devices() {
        for (mesh, family, is_vector) in &cases {
            compare(mesh, *family, *is_vector, &device, "auto", Layout::Csr)?;
        }
    }
    Ok(())
}

#[test]
fn constraints_act_on_a_host_system_as_on_a_form() -> Result<()> {
    let mesh = Grid::new(Shape::Triangle, 4).build()?;
    for device in devices() {
        let (space, field @ AnyField::Scalar(u), form) = problem(&mesh, Lagrange(1), false, &device)? else {
            unreachable!("the field is a scalar")
        };
        let constraints = Constraints::new(&space).fix(u, "bottom", 2.0)?.periodic(u, "left", "right", [1.0, 0.0])?;
        let (a, b) = on_host(&space, field)?.to_device(&constraints)?;
        let expected = Assembler::new(&form, &constraints)?.system()?;
        assert_same_matrix(&a.to_host()?, &expected.0.to_host()?, 1e-13, &device);
        assert_close(&b.to_host()?, &expected.1.to_host()?, 1e-13, &device);

        let mut system = HostSystem::new(&space);
        for (dof, ke, cause) in [(0, &[1.0, 2.0][..], "2 numbers"), (25, &[1.0], "no unknown"), (0, &[f64::NAN], "NaN")]
        {
            assert!(system.add(&[dof], ke, &[]).unwrap_err().to_string().contains(cause), "{cause}");
        }
        let foreign = Space::builder(&mesh).scalar("other", Lagrange(1));
        let outcome = CellLoop::new(&space)
            .for_each(|cell| system.add(cell.dofs(), &[], &vec![1.0; cell.functions(foreign).len()]));
        assert!(outcome.unwrap_err().to_string().contains("another space"));
    }
    Ok(())
}
