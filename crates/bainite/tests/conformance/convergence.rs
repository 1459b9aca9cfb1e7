//! Every space converges at its optimal rate to a manufactured solution.
//!
//! Each problem has prescribed values on one side and a natural condition on the others. The meshes refine an irregular
//! one, since serendipity, Nédélec and Raviart–Thomas elements need cells that become affine in the limit.

use bainite::kernels::{CurlCurl, Diffusion, Force, Mass, Source};
use bainite::prelude::*;
use bainite::space::Family;
use bainite_testing::{devices, fast_devices_in, runs_on};

use crate::problems::{mixed_mesh, scalar_space, vector_space};
use crate::support::irregular;

use Shape::{Hexahedron, Line, Pyramid, Quadrilateral, Tetrahedron, Triangle, Wedge};

/// How far a rate between two coarse meshes may fall short of its limit.
const SLACK: f64 = 0.3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Body {
    Straight(Shape),
    Mixed(usize),
    /// A part of a ring, with geometry of this order.
    Curved(Shape, usize),
    Helix(usize),
    Sphere(Shape, usize),
}

use Body::{Curved, Helix, Mixed, Sphere, Straight};

impl Body {
    fn mesh(self, refinements: usize) -> Result<Mesh> {
        let coarse = match self {
            Mixed(dimension) => mixed_mesh(dimension)?,
            Helix(_) => irregular(Line, 2, 1),
            Straight(shape) | Curved(shape, _) | Sphere(shape, _) => irregular(shape, 2, 1),
        };
        let mesh = (0..refinements).try_fold(coarse, |mesh, _| mesh.refined())?.shuffled(2);
        match self {
            Straight(_) | Mixed(_) => Ok(mesh),
            Curved(_, order) => (mesh.with_geometry_order(order)?).mapped(|[x, y, z]| {
                [(1.0 + x) * (0.7 * y).cos(), (1.0 + x) * (0.7 * y).sin(), z * (1.0 + 0.2 * x * y)]
            }),
            Helix(order) => mesh.with_geometry_order(order)?.mapped(|[s, ..]| [0.6 * s.cos(), 0.6 * s.sin(), 0.8 * s]),
            Sphere(_, order) => (mesh.with_geometry_order(order)?)
                .mapped(|[x, y, _]| [x, y, 1.0].map(|c| c / (x * x + y * y + 1.0).sqrt())),
        }
    }
}

/// The cases of a GPU that software imitates, which compiles slowly. The reference problems give it the other families.
const IN_SOFTWARE: [(Body, Family); 2] = [(Sphere(Triangle, 1), Lagrange(1)), (Straight(Triangle), RaviartThomas(1))];

/// A plane wave, which is the shorter the higher the order, so that its error stays far above rounding.
#[derive(Clone, Copy)]
struct Wave([f64; 3]);

impl Wave {
    fn new(dimension: usize, order: usize) -> Wave {
        Wave(std::array::from_fn(|k| if k < dimension { [0.5, 0.4, -0.3][k] * (order + 2) as f64 } else { 0.0 }))
    }

    fn number(self) -> Vec3 {
        self.0.into()
    }

    fn phase(self, x: Vec3) -> Expr {
        self.number().dot(x) + 0.7
    }
}

/// A solution's value, its gradient along the body, and minus its Laplacian.
fn scalar_solution(body: Body, wave: Wave, x: Vec3) -> (Expr, Vec3, Expr) {
    match body {
        Helix(_) => {
            let (phase, tangent) = (3.0 * x[2] / 0.8 + 0.7, Vec3::new(-x[1], x[0], 0.8.into()));
            (phase.sin(), 3.0 * phase.cos() * tangent, 9.0 * phase.sin())
        }
        // A spherical harmonic of degree 3.
        Sphere(..) => {
            let value = x[0] * x[1] * x[2];
            (value, Vec3::new(x[1] * x[2], x[0] * x[2], x[0] * x[1]) - 3.0 * value * x, 12.0 * value)
        }
        _ => {
            let (k, phase) = (wave.number(), wave.phase(x));
            (phase.sin(), phase.cos() * k, k.dot(k) * phase.sin())
        }
    }
}

/// The solution of a positive definite problem, and the roots of two integrals of it.
fn errors(form: &Form, fixed: &Constraints, order: usize, squares: &dyn Fn(&Point) -> [Expr; 2]) -> Result<[f64; 2]> {
    let (matrix, load) = Assembler::new(form, fixed)?.system()?;
    let solution = Cholesky::new().solve(&matrix, &load)?.vector;
    let root = |k: usize| {
        let form = Form::new(fixed.space()).with_rule(Rule::Degree(2 * order + 2));
        form.on_cells(|p: &Point| squares(p)[k]).integrate(&solution).map(f64::sqrt)
    };
    Ok([root(0)?, root(1)?])
}

/// The errors of the value and the gradient for −Δu + u = f. Discontinuous elements are tied by interior penalties.
fn scalar_errors(device: &Device, body: Body, mesh: &Mesh, family: Family) -> Result<[f64; 2]> {
    let ((space, field), order) = (scalar_space(device, mesh, family)?, family.order());
    let wave = Wave::new(mesh.dimension(), order);
    let exact = move |p: &Point| scalar_solution(body, wave, p.position());
    // Constants have no gradient, so they solve u = f.
    let conductivity = if order == 0 { 0.0 } else { 1.0 };
    let source = Source::new(field, move |p: &Point| exact(p).0 + conductivity * exact(p).2);
    let mut form = Form::new(&space)
        .on_cells((Diffusion::new(field, conductivity), Mass::new(field, 1.0), source))
        .on_boundary(Source::new(field, move |p: &Point| conductivity * exact(p).1.dot(p.normal())));
    let mut fixed = Constraints::new(&space);
    if family == Discontinuous(order) {
        form = form.on_interior_facets(|p: &Point| {
            let (u, du) = (p.jump(|p| p.unknown(field).value()), p.average(|p| p.unknown(field).grad()));
            let (v, dv) = (p.jump(|p| p.test(field).value()), p.average(|p| p.test(field).grad()));
            let penalty = 3.0 * (order + 1).pow(2) as f64 * p.facet_size() * p.average(|p| p.cell_size().recip());
            conductivity * (penalty * u * v - (du * v + dv * u).dot(p.normal()))
        });
    } else {
        let on_host = move |x: [f64; 3]| scalar_solution(body, wave, x.into()).0.constant().unwrap();
        fixed = fixed.fix(field, "left", on_host)?;
    }
    errors(&form, &fixed, order, &|p| {
        let (u, (value, gradient, _)) = (p.unknown(field), exact(p));
        [(u.value() - value).powi(2), (u.grad() - gradient).dot(u.grad() - gradient)]
    })
}

/// The errors of the value and its curl for curl curl u + u = f, or of the value and its divergence for
/// −grad div u + u = f.
fn vector_errors(device: &Device, mesh: &Mesh, family: Family) -> Result<[f64; 2]> {
    let ((space, field), order) = (vector_space(device, mesh, family)?, family.order());
    let (wave, amplitude) = (Wave::new(mesh.dimension(), order), [1.0, -0.5, 0.7 * (mesh.dimension() - 2) as f64]);
    let (k, a, is_nedelec) = (wave.number(), Vec3::from(amplitude), family == Nedelec(order));
    let value = move |x: Vec3| wave.phase(x).sin() * Vec3::from(amplitude);
    let cosine = move |p: &Point| wave.phase(p.position()).cos();

    let second = if is_nedelec { -k.cross(k.cross(a)) } else { k.dot(a) * k };
    let load = Force::new(field, move |p: &Point| wave.phase(p.position()).sin() * (a + second));
    let (form, mass) = (Form::new(&space), Mass::new(field, 1.0));
    let form = if is_nedelec {
        let current = Force::new(field, move |p: &Point| cosine(p) * k.cross(a).cross(p.normal()));
        form.on_cells((CurlCurl::new(field, 1.0), mass, load)).on_boundary(current)
    } else {
        let tension = Force::new(field, move |p: &Point| cosine(p) * k.dot(a) * p.normal());
        form.on_cells((|p: &Point| p.unknown(field).div() * p.test(field).div(), mass, load)).on_boundary(tension)
    };
    let on_host = move |x: [f64; 3]| value(x.into()).to_array().map(|c| c.constant().unwrap());
    let fixed = match mesh.dimension() {
        2 => Constraints::new(&space).fix(field, "left", move |x: [f64; 3]| [on_host(x)[0], on_host(x)[1]])?,
        _ => Constraints::new(&space).fix(field, "left", on_host)?,
    };
    errors(&form, &fixed, order, &|p| {
        let (u, error) = (p.unknown(field), p.unknown(field).value() - value(p.position()));
        let derivative =
            if is_nedelec { (u.curl() - cosine(p) * k.cross(a)).norm() } else { u.div() - cosine(p) * k.dot(a) };
        [error.dot(error), derivative.powi(2)]
    })
}

/// Checks each body and family, from a number of refinements to one more. GPUs take the cases in `on_gpus`.
fn check(cases: impl IntoIterator<Item = (Body, Family, usize)>, on_gpus: &[(Body, Family)]) -> Result<()> {
    let (cases, mut faults) = (Vec::from_iter(cases), Vec::new());
    assert!(on_gpus.iter().all(|&wanted| cases.iter().any(|case| (case.0, case.1) == wanted)));
    let takes = |device: &Device, case: &(Body, Family, usize)| {
        let part = if device.info().is_software { &IN_SOFTWARE } else { on_gpus };
        runs_on(
            device,
            device.kind() == BackendKind::Cpu || part.contains(&(case.0, case.1)),
            "GPUs take few of the cases",
        )
    };
    let mut devices = devices();
    if !devices.iter().any(|device| cases.iter().any(|case| takes(device, case))) {
        devices = vec![open_device(BackendKind::Cpu, Precision::F64)?];
    }
    for device in devices {
        for &(body, family, level) in cases.iter().filter(|case| takes(&device, case)) {
            let what = format!("{family:?} on {body:?}, {}", device.kind());
            let is_vector = matches!(family, Nedelec(_) | RaviartThomas(_));
            let errors = |refinements: usize| {
                let mesh = body.mesh(refinements)?;
                let found = if is_vector {
                    vector_errors(&device, &mesh, family)
                } else {
                    scalar_errors(&device, body, &mesh, family)
                };
                found.map_err(|error| error.context(&what))
            };
            let (coarse, fine) = (errors(level)?, errors(level + 1)?);
            let rates = [0, 1].map(|k| (coarse[k] / fine[k]).log2());
            let optimal = [family.order() + usize::from(!is_vector), family.order()];
            println!("{what}: rates {rates:.2?} of {optimal:?}, error {:.0e}", fine[0]);
            if !(0..2).all(|k| rates[k] > optimal[k] as f64 - SLACK) {
                faults.push(format!("{what}: the rates are {rates:.2?}, and not {optimal:?}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

/// The refinements of the coarser mesh: as few as show the rate.
fn level(body: Body, order: usize) -> usize {
    match body {
        Mixed(3) => 1,
        Mixed(_) => 2,
        Straight(shape) | Curved(shape, _) if shape.dimension() == 3 => usize::from(order < 2),
        _ => 1 + usize::from(order < 3),
    }
}

fn table(
    bodies: &[Body],
    family: fn(usize) -> Family,
    orders: std::ops::RangeInclusive<usize>,
) -> Vec<(Body, Family, usize)> {
    bodies.iter().flat_map(|&body| orders.clone().map(move |order| (body, family(order), level(body, order)))).collect()
}

const MAIN: [Body; 4] = [Straight(Triangle), Straight(Quadrilateral), Straight(Tetrahedron), Straight(Hexahedron)];

#[test]
fn lagrange_converges_on_every_shape() -> Result<()> {
    let others = table(&[Straight(Line), Straight(Wedge)], Lagrange, 1..=4);
    let cases = [table(&MAIN, Lagrange, 1..=4), others, table(&[Straight(Pyramid)], Lagrange, 1..=2)].concat();
    check(cases, &[(Straight(Triangle), Lagrange(3)), (Straight(Pyramid), Lagrange(2))])
}

#[test]
fn lagrange_converges_on_mixed_meshes() -> Result<()> {
    let cases = [table(&[Mixed(2)], Lagrange, 1..=4), table(&[Mixed(3)], Lagrange, 1..=2)].concat();
    check(cases, &[(Mixed(2), Lagrange(2))])
}

#[test]
fn high_orders_converge_on_tensor_cells() -> Result<()> {
    let cases = table(&[Straight(Line), Straight(Quadrilateral)], Lagrange, 5..=8);
    check(cases, &[(Straight(Quadrilateral), Lagrange(8))])
}

/// Refining cells of up to 729 nodes would take minutes, so a warped patch of them shrinks instead.
fn check_shrinking(shape: Shape, family: Family) -> Result<()> {
    let (device, dimension) = (open_device(BackendKind::Cpu, Precision::F64)?, shape.dimension());
    let patch = Grid::with_divisions(shape, &[2, 1, 1][..dimension]).build()?.shuffled(4);
    let errors = |size: f64| {
        let warped = |[x, y, z]: [f64; 3]| [x - 0.5 + 0.1 * y * z, (y - 0.5) * (0.5 + 0.1 * x), (z - 0.5) * 0.5];
        let mesh =
            patch.mapped(|at| std::array::from_fn(|k| if k < dimension { size * warped(at)[k] } else { 0.0 }))?;
        Ok::<_, bainite::Error>(
            scalar_errors(&device, Straight(shape), &mesh, family)?.map(|e| e / mesh.measure().sqrt()),
        )
    };
    // Small enough to show the rate, and large enough to stay above rounding.
    let size = match shape {
        Tetrahedron | Wedge => 0.55,
        Pyramid => 1.0,
        _ => 0.7,
    };
    let (coarse, fine) = (errors(size)?, errors(size / 2.0)?);
    let (rates, optimal) = ([0, 1].map(|k| (coarse[k] / fine[k]).log2()), [family.order() + 1, family.order()]);
    println!("{family:?} on a {shape}: rates {rates:.2?} of {optimal:?}, error {:.0e}", fine[0]);
    assert!((0..2).all(|k| rates[k] > optimal[k] as f64 - SLACK), "{family:?} on a {shape} has the rates {rates:.2?}");
    Ok(())
}

#[test]
fn high_orders_converge_on_shrinking_hexahedra() -> Result<()> {
    (5..=8).try_for_each(|order| check_shrinking(Hexahedron, Lagrange(order)))
}

#[test]
fn high_discontinuous_orders_converge_on_shrinking_cells() -> Result<()> {
    let shapes = [Line, Triangle, Quadrilateral, Tetrahedron, Hexahedron, Wedge, Pyramid];
    let orders = |shape: Shape| 3..=if shape.dimension() < 3 { 8 } else { 5 };
    shapes.into_iter().try_for_each(|shape| orders(shape).try_for_each(|p| check_shrinking(shape, Discontinuous(p))))
}

#[test]
fn high_orders_solve_for_their_polynomials_on_a_hexahedron() -> Result<()> {
    let mesh = Grid::new(Hexahedron, 1).build()?.shuffled(3).mapped(|[x, y, z]| [x + 0.2 * y, y - 0.1 * z, 0.8 * z])?;
    let devices = fast_devices_in(Precision::F64).into_iter();
    for (device, order) in devices.flat_map(|device| (5..=8).map(move |order| (device.clone(), order))) {
        let (space, u) = scalar_space(&device, &mesh, Lagrange(order))?;
        let (n, base) = (order as i32, |x: Vec3| x.dot([0.6, 0.48, -0.64].into()));
        let source = Source::new(u, move |p: &Point| -f64::from(n * (n - 1)) * base(p.position()).powi(n - 2));
        let exact = move |x: [f64; 3]| base(x.into()).powi(n).constant().unwrap();
        let (form, fixed) = (Form::new(&space).on_cells((Diffusion::new(u, 1.0), source)), Constraints::new(&space));
        let square = |p: &Point| [(p.unknown(u).value() - base(p.position()).powi(n)).powi(2); 2];
        let [error, _] = errors(&form, &fixed.fix_boundary(u, exact)?, order, &square)?;
        assert!(error < 1e-12, "the error is {error} at order {order} on {device}");
    }
    Ok(())
}

#[test]
fn serendipity_converges() -> Result<()> {
    let bodies = [Straight(Quadrilateral), Straight(Hexahedron), Straight(Wedge), Straight(Pyramid), Mixed(3)];
    check(bodies.map(|body| (body, Serendipity(2), 1)), &[(Straight(Quadrilateral), Serendipity(2))])
}

#[test]
fn discontinuous_elements_converge() -> Result<()> {
    let solids = [Straight(Tetrahedron), Straight(Hexahedron), Straight(Wedge), Straight(Pyramid), Mixed(3)];
    let flat = [Straight(Line), Straight(Triangle), Straight(Quadrilateral), Mixed(2)];
    let cases = [table(&flat, Discontinuous, 0..=3), table(&solids, Discontinuous, 0..=2)].concat();
    check(cases, &[(Straight(Triangle), Discontinuous(2)), (Straight(Hexahedron), Discontinuous(1))])
}

#[test]
fn nedelec_converges() -> Result<()> {
    check(table(&MAIN, Nedelec, 1..=3), &[(Straight(Hexahedron), Nedelec(1))])
}

#[test]
fn raviart_thomas_converges() -> Result<()> {
    let on_gpus = [(Straight(Quadrilateral), RaviartThomas(2)), (Straight(Tetrahedron), RaviartThomas(1))];
    check(table(&MAIN, RaviartThomas, 1..=3), &on_gpus)
}

#[test]
fn vector_elements_converge_on_mixed_and_curved_meshes() -> Result<()> {
    let bodies = [Mixed(2), Curved(Triangle, 2), Curved(Tetrahedron, 2)];
    check([table(&bodies, Nedelec, 2..=2), table(&bodies, RaviartThomas, 2..=2)].concat(), &[])
}

#[test]
fn curved_cells_keep_the_rate() -> Result<()> {
    let shapes = [Triangle, Quadrilateral, Tetrahedron, Hexahedron, Wedge];
    let bodies = shapes.into_iter().flat_map(|shape| [2, 3].map(|order| (Curved(shape, order), order)));
    let cases =
        bodies.chain([(Curved(Pyramid, 2), 2)]).map(|(body, order)| (body, Lagrange(order), level(body, order)));
    check(cases, &[(Curved(Tetrahedron, 2), Lagrange(2))])
}

#[test]
fn a_curve_and_a_surface_in_space_keep_the_rate() -> Result<()> {
    let bodies = |order| [Helix(order), Sphere(Triangle, order), Sphere(Quadrilateral, order)];
    let cases = (1..=3).flat_map(|order| table(&bodies(order), Lagrange, order..=order));
    check(cases, &[(Helix(2), Lagrange(2)), (Sphere(Triangle, 2), Lagrange(2))])
}
