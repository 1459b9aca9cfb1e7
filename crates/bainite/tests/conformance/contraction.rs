//! The CPU's two ways to an element matrix, on cells and on facets, against integrals that use no matrix.

use bainite::device::open_cpu;
use bainite::prelude::*;
use bainite::space::Family;
use bainite::sparse::Layout;

use crate::support::{assert_close, irregular, noise};

/// A field's value and one of its derivatives, as vectors.
type Pair = [Vec3; 2];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Coefficients {
    Constant,
    Symmetric,
    Unsymmetric,
}

fn bilinear(p: &Point, coefficients: Coefficients, [u, du]: Pair, [v, dv]: Pair) -> Expr {
    let (symmetric, x) = (du.dot(dv) + u.dot(v) + u[0] * dv[1] + v[0] * du[1], p.position());
    match coefficients {
        Coefficients::Constant => symmetric,
        Coefficients::Symmetric => symmetric * (1.0 + x[0]),
        Coefficients::Unsymmetric => symmetric + du.dot(x) * v[0],
    }
}

/// The bits of the matrix, once it has been checked.
fn check(
    device: &Device,
    (shape, family, is_vector): (Shape, Family, bool),
    plan: &str,
    coefficients: Coefficients,
) -> Result<Vec<u64>> {
    let mut builder = Space::builder(&irregular(shape, 2, 3));
    let (vector, scalar) =
        (is_vector.then(|| builder.vector("u", family)), (!is_vector).then(|| builder.scalar("u", family)));
    let space = builder.build(device)?;
    let [x, y] = [1, 2].map(|seed| noise(space.dofs(), seed));
    let (u, v) = (Vector::from_host(device, &x)?, Vector::from_host(device, &y)?);
    let of_scalar = |jet: bainite::form::Jet<Scalar>| [Vec3::from([1.0, 0.0, 0.0]) * jet.value(), jet.grad()];
    let of_vector = |jet: bainite::form::Jet<Vectorial>| match family {
        Nedelec(_) => [jet.value(), jet.curl()],
        RaviartThomas(_) => [jet.value(), Vec3::from([0.0, 1.0, 0.0]) * jet.div()],
        _ => [jet.value(), jet.grad().sym() * Vec3::from([1.0, 2.0, 3.0])],
    };
    let known_vector = vector.map(|field| KnownField::new(&space, field, &v)).transpose()?;
    let known_scalar = scalar.map(|field| KnownField::new(&space, field, &v)).transpose()?;
    let unknown = |p: &Point| vector.map_or_else(|| of_scalar(p.unknown(scalar.unwrap())), |f| of_vector(p.unknown(f)));
    let test = |p: &Point| vector.map_or_else(|| of_scalar(p.test(scalar.unwrap())), |f| of_vector(p.test(f)));
    let known = |p: &Point| {
        known_vector
            .as_ref()
            .map_or_else(|| of_scalar(p.known(known_scalar.as_ref().unwrap())), |f| of_vector(p.known(f)))
    };
    let form = |second: &dyn Fn(&Point) -> Pair| {
        let across = |p: &Point, jet: &dyn Fn(&Point) -> Pair| [p.jump(|p| jet(p)[0]), p.average(|p| jet(p)[1])];
        let own = |p: &Point| bilinear(p, coefficients, unknown(p), second(p));
        let between = |p: &Point| bilinear(p, coefficients, across(p, &unknown), across(p, second));
        Form::new(&space).on_cells(own).on_facet_set("right", own).on_interior_facets(between)
    };
    let layout = if coefficients == Coefficients::Unsymmetric && is_vector { Layout::Csc } else { Layout::Csr };
    let mut assembler = Assembler::unconstrained(&form(&test))?.with_plan(plan.parse()?).with_layout(layout);
    let (mut matrix, mut residual) = (assembler.matrix()?, assembler.vector()?);
    (0..2).try_for_each(|_| assembler.linearise(&u, &mut matrix, &mut residual))?;
    let (matrix, what) = (matrix.to_host()?, format!("{plan} for {family:?} on {shape:?}, {coefficients:?}"));
    let (image, tolerance) = (matrix.multiply(&x)?, 2e3 * device.precision().epsilon());
    assert_close(&residual.to_host()?, &image, tolerance, &what);
    let terms = || image.iter().zip(&y).map(|(a, b)| a * b);
    let error = terms().sum::<f64>() - form(&known).integrate(&u)?;
    assert!(error.abs() < tolerance * terms().map(f64::abs).sum::<f64>(), "{what}: {error}");
    Ok(matrix.values().iter().map(|value| value.to_bits()).collect())
}

#[test]
fn the_host_contracts_every_kind_of_element() -> Result<()> {
    let device = open_cpu(Precision::F64, 1)?;
    for element in [
        (Shape::Line, Lagrange(4), false),
        (Shape::Quadrilateral, Discontinuous(3), true),
        (Shape::Hexahedron, Lagrange(3), false),
        (Shape::Tetrahedron, Discontinuous(2), false),
        (Shape::Triangle, Nedelec(2), true),
        (Shape::Hexahedron, Nedelec(1), true),
        (Shape::Quadrilateral, RaviartThomas(2), true),
        (Shape::Wedge, Lagrange(1), true),
    ] {
        for coefficients in [Coefficients::Constant, Coefficients::Symmetric, Coefficients::Unsymmetric] {
            check(&device, element, "ranges staging=shared", coefficients)?;
        }
    }
    let single = open_cpu(Precision::F32, 1)?;
    check(&single, (Shape::Quadrilateral, Lagrange(3), false), "ranges staging=shared", Coefficients::Symmetric)
        .map(drop)
}

#[test]
fn small_facets_are_unrolled_with_their_variants_and_signs() -> Result<()> {
    let device = open_cpu(Precision::F64, 1)?;
    for element in [
        (Shape::Line, Discontinuous(2), false),
        (Shape::Tetrahedron, Discontinuous(1), false),
        (Shape::Quadrilateral, Lagrange(1), true),
        (Shape::Quadrilateral, Nedelec(1), true),
    ] {
        for coefficients in [Coefficients::Symmetric, Coefficients::Unsymmetric] {
            check(&device, element, "auto", coefficients)?;
        }
    }
    Ok(())
}

#[test]
fn neither_threads_nor_ranges_change_a_bit_of_a_contraction() -> Result<()> {
    let bits = |threads: usize, plan: &str| {
        let element = (Shape::Hexahedron, Lagrange(2), false);
        check(&open_cpu(Precision::F64, threads)?, element, plan, Coefficients::Unsymmetric)
    };
    assert!(bits(1, "ranges staging=shared")? == bits(3, "ranges staging=shared rows=7")?);
    Ok(())
}
