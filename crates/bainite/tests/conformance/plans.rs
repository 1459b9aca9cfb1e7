//! Every plan assembles the same matrix and vector, which are what the integrals say.

use bainite::assembly::Plan;
use bainite::prelude::*;
use bainite::space::Family;
use bainite::sparse::Layout;
use bainite_testing::devices;

use crate::support::{assert_close, irregular, noise};

pub const PLANS: [&str; 11] = [
    "auto",
    "tiles rows=8",
    "element-matrices rows=64 threads=32 scratch-kib=8",
    "row-owners staging=global rows=32 scratch-kib=4",
    "row-owners staging=shared rows=4",
    "row-owners staging=recomputed rows=48 threads=32 ahead=1",
    "element-matrices staging=shared rows=1024 threads=64",
    "row-owners staging=recomputed rows=8 team=4",
    "colours",
    "ranges rows=20",
    "ranges staging=shared rows=50",
];

/// An unsymmetric bilinear form, and a load, of two fields' values and gradients.
type Bilinear = dyn Fn(&Point, (Vec3, Mat3), (Vec3, Mat3)) -> [Expr; 2];

fn transport(p: &Point, (u, du): (Vec3, Mat3), (v, dv): (Vec3, Mat3)) -> [Expr; 2] {
    let x = p.position();
    [du.sym().ddot(dv) + (du * x).dot(v) + 2.0 * u.dot(v), (1.0 + x[0]) * v[0] + dv[(0, 0)]]
}

fn check_plans(mesh: &Mesh, family: Family, is_vector: bool, plans: &[&str], physics: &Bilinear) -> Result<()> {
    for device in devices() {
        let mut builder = Space::builder(mesh);
        let (vector, scalar) =
            (is_vector.then(|| builder.vector("u", family)), (!is_vector).then(|| builder.scalar("u", family)));
        let space = builder.build(&device)?;
        let (x, y) = (noise(space.dofs(), 1), noise(space.dofs(), 2));
        let (u, v) = (Vector::from_host(&device, &x)?, Vector::from_host(&device, &y)?);
        let widen = |jet: bainite::form::Jet<Scalar>| {
            let first = Vec3::from([1.0, 0.0, 0.0]);
            (first * jet.value(), first.outer(jet.grad()))
        };
        let pair = |jet: bainite::form::Jet<Vectorial>| (jet.value(), jet.grad());
        let unknown = |p: &Point| vector.map_or_else(|| widen(p.unknown(scalar.unwrap())), |f| pair(p.unknown(f)));
        let test = |p: &Point| vector.map_or_else(|| widen(p.test(scalar.unwrap())), |f| pair(p.test(f)));
        let known_vector = vector.map(|field| KnownField::new(&space, field, &v)).transpose()?;
        let known_scalar = scalar.map(|field| KnownField::new(&space, field, &v)).transpose()?;
        let known = |p: &Point| {
            known_vector.as_ref().map_or_else(|| widen(p.known(known_scalar.as_ref().unwrap())), |f| pair(p.known(f)))
        };
        let integral = |k: usize| {
            let kernel = |p: &Point| physics(p, unknown(p), known(p))[k];
            Form::new(&space).on_cells(kernel).on_facet_set("right", kernel).integrate(&u)
        };
        let expected = [integral(0)?, integral(1)?];
        let kernel = |p: &Point| {
            let [bilinear, load] = physics(p, unknown(p), test(p));
            bilinear - load
        };
        let form = Form::new(&space).on_cells(kernel).on_facet_set("right", kernel);
        let dot = |values: &[f64]| values.iter().zip(&y).map(|(a, b)| a * b).sum::<f64>();

        let mut first = None;
        for (index, plan) in plans.iter().enumerate() {
            if plan.starts_with("ranges") && device.kind() != BackendKind::Cpu {
                continue;
            }
            let layout = if index % 4 == 3 { Layout::Csc } else { Layout::Csr };
            let what = format!("{plan} for {family:?} on {}, {device}", mesh.cell(0).0.name());
            let mut assembler = Assembler::unconstrained(&form)?.with_plan(plan.parse()?).with_layout(layout);
            let (mut a, mut b) = assembler.system().map_err(|error| error.context(&what))?;
            assembler.system_into(&mut a, &mut b)?;
            let (a, b) = (a.to_host()?.to_layout(Layout::Csr), b.to_host()?);
            assert_close(&[dot(&a.multiply(&x)?), dot(&b)], &expected, 1e-11, &what);
            assert_close(a.values(), first.get_or_insert_with(|| a.values().to_vec()), 1e-13, &what);
            if index % 2 == 0 {
                let mut residual = assembler.vector()?;
                assembler.residual(&u, &mut residual)?;
                let expected: Vec<f64> = a.multiply(&x)?.iter().zip(&b).map(|(ax, b)| ax - b).collect();
                assert_close(&residual.to_host()?, &expected, 1e-12, &what);
            }
        }
    }
    Ok(())
}

#[test]
fn every_plan_agrees_on_quadratic_quadrilaterals() -> Result<()> {
    check_plans(&irregular(Shape::Quadrilateral, 9, 1), Lagrange(2), false, &PLANS, &transport)
}

#[test]
fn every_plan_agrees_on_vector_fields() -> Result<()> {
    check_plans(&irregular(Shape::Triangle, 12, 2), Lagrange(1), true, &PLANS, &transport)
}

#[test]
fn row_owners_agree_on_linear_tetrahedra() -> Result<()> {
    // Tiles of these sizes have records that end at different places in a word.
    let plans = ["colours", "row-owners staging=recomputed rows=4", "row-owners staging=recomputed rows=256"];
    check_plans(&irregular(Shape::Tetrahedron, 5, 6), Lagrange(1), false, &plans, &transport)
}

#[test]
fn unrolled_and_looped_rows_agree_in_three_dimensions() -> Result<()> {
    let plans = ["auto", "row-owners", "element-matrices"];
    check_plans(&irregular(Shape::Tetrahedron, 3, 3), Lagrange(2), false, &plans, &transport)?;
    check_plans(&irregular(Shape::Hexahedron, 3, 4), Lagrange(1), true, &plans[..2], &transport)?;
    check_plans(&irregular(Shape::Wedge, 2, 5), Lagrange(3), false, &plans[..1], &transport)
}

#[test]
fn rows_of_other_fields_stay_within_the_arrays() -> Result<()> {
    for device in bainite_testing::fresh_devices() {
        device.set_checked(true);
        let mut builder = Space::builder(&irregular(Shape::Triangle, 4, 7));
        let fields = [builder.scalar("a", Lagrange(1)), builder.scalar("b", Lagrange(1))];
        let space = builder.build(&device)?;
        let load = |field: Field<Scalar>| move |p: &Point| (p.unknown(field).value() - 1.0) * p.test(field).value();
        let form = Form::new(&space).on_cells(load(fields[0])).on_cells(load(fields[1]));
        let (_, b) = Assembler::unconstrained(&form)?.with_plan("row-owners staging=recomputed".parse()?).system()?;
        assert_close(&[b.sum()?], &[2.0], 1e-13, &device);
    }
    Ok(())
}

#[test]
fn a_plan_parses_from_its_own_text() -> Result<()> {
    // Users store such text, so each of its words must stay.
    let stored = "row-owners staging=shared rows=64 threads=128 resident=2 ahead=4 scratch-kib=1024 team=2";
    assert_eq!(stored.parse::<Plan>()?.to_string(), stored);
    for text in PLANS {
        assert_eq!(text.parse::<Plan>()?.to_string(), text);
    }
    for (text, cause) in [
        ("tile", "no strategy"),
        ("rows=0", "rows=0"),
        ("rows=many", "whole number"),
        ("a=1", "no size"),
        ("threads=536870912", "at most"),
    ] {
        assert!(text.parse::<Plan>().unwrap_err().to_string().contains(cause), "{text}");
    }
    Ok(())
}

#[test]
fn the_cpu_contracts_large_elements_on_the_host() -> Result<()> {
    let mut builder = Space::builder(&irregular(Shape::Hexahedron, 5, 1));
    let u = builder.vector("u", Lagrange(2));
    let space = builder.build(&bainite::device::open_cpu(Precision::F64, 2)?)?;
    let form = Form::new(&space).on_cells(bainite::kernels::LinearElasticity::new(u, 1.0, 0.25));
    let mut assembler = Assembler::unconstrained(&form)?;
    let (matrix, _) = assembler.system()?;
    assert!(assembler.plans()?[0].to_string().starts_with("ranges staging=shared"));
    let mut x = space.zeros()?;
    space.interpolate(u, |at: [f64; 3]| [at[0], at[2], 0.0], &mut x)?;
    let x = x.to_host()?;
    let energy: f64 = matrix.to_host()?.multiply(&x)?.iter().zip(&x).map(|(force, x)| force * x).sum();
    // Both Lamé constants are 0.4, and a stretch with a shear stores (λ + 2μ) + μ in the unit cube.
    assert_close(&[energy], &[1.6], 1e-12, "twice the energy");
    Ok(())
}
