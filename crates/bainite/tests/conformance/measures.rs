//! Thickness and axisymmetry.

use std::f64::consts::PI;

use bainite::prelude::*;
use bainite_testing::devices;

use crate::support::{assert_close, irregular};

#[test]
fn a_thick_cylinder_under_pressure_follows_lame() -> Result<()> {
    let mesh = Grid::with_divisions(Shape::Quadrilateral, [16, 1]).spanning([1.0, 0.0], [2.0, 0.5]).build()?;
    let (lambda, mu) = (3.0, 2.0);
    for device in devices() {
        let mut builder = Space::builder(&mesh);
        let u = builder.vector("u", Lagrange(2));
        let space = builder.build(&device)?;
        let form = Form::new(&space)
            .axisymmetric()
            .on_cells(|p: &Point| {
                let u = p.unknown(u);
                p.variation(0.5 * lambda * u.div() * u.div() + mu * u.grad().sym().ddot(u.grad()))
            })
            .on_facet_set("left", |p: &Point| p.normal().dot(p.test(u).value()));
        let ends = Constraints::new(&space).fix_component(u, 1, "bottom", 0.0)?.fix_component(u, 1, "top", 0.0)?;
        let mut assembler = Assembler::new(&form, &ends)?;
        let (a, b) = assembler.system()?;
        let solution = Cg::new().tolerance(1e-12).solve(&a, &b)?.vector;

        // Unit pressure inside radii 1 and 2, in plane strain.
        let exact = |r: f64| r / (6.0 * (lambda + mu)) + 2.0 / (3.0 * mu * r);
        let found = space.values_at(u, &solution, &[[1.0, 0.2, 0.0], [2.0, 0.2, 0.0]])?;
        assert_close(&[found[0].unwrap()[0], found[1].unwrap()[0]], &[exact(1.0), exact(2.0)], 1e-6, &device);
        let axial_force = lambda / (3.0 * (lambda + mu)) * 3.0 * PI;
        assert_close(&assembler.reaction(&solution, u, "top")?[1..], &[axial_force], 1e-6, &device);
    }
    Ok(())
}

#[test]
fn the_divergence_theorem_holds_in_a_body_of_revolution() -> Result<()> {
    let mesh = irregular(Shape::Triangle, 3, 1);
    for device in devices() {
        let mut builder = Space::builder(&mesh);
        let fields = [builder.vector("u", Lagrange(1)), builder.vector("q", RaviartThomas(1))];
        let space = builder.build(&device)?;
        let mut x = space.zeros()?;
        fields.iter().try_for_each(|&field| space.interpolate(field, |x: [f64; 3]| [x[0], x[1]], &mut x))?;
        let divergence = |p: &Point| p.unknown(fields[0]).div() + p.unknown(fields[1]).div();
        let round = || Form::new(&space).axisymmetric();
        // The boundary includes the axis, which has no area.
        let found = [round().on_cells(divergence).integrate(&x)?, round().on_boundary(divergence).integrate(&x)?];
        assert_close(&found, &[6.0 * PI, 6.0 * 4.0 * PI], 1e-13, &device);
    }
    Ok(())
}

#[test]
fn a_thickness_weighs_cells_and_facets() -> Result<()> {
    let mesh = Grid::new(Shape::Quadrilateral, 2).build()?;
    for device in devices() {
        let mut builder = Space::builder(&mesh);
        builder.scalar("u", Lagrange(1));
        let space = builder.build(&device)?;
        let (one, zeros) = (|_: &Point| Expr::ONE, space.zeros()?);
        let slab = || Form::new(&space).with_thickness(CellData::new(&space, 1, &[1.0, 2.0, 3.0, 6.0]).unwrap());
        let form = slab().on_cells(one).on_boundary(one).on_interior_facets(one);
        assert_close(&[form.integrate(&zeros)?], &[3.0 + 12.0 + 6.0], 1e-14, &device);
        for (form, cause) in [(form.with_thickness(2.0), "after a kernel"), (slab().axisymmetric(), "one thickness")] {
            assert!(form.integrate(&zeros).unwrap_err().to_string().contains(cause), "{cause}");
        }
        space.move_nodes(&mesh.nodes().iter().map(|x| [x[0] - 0.5, x[1], 0.0]).collect::<Vec<_>>())?;
        assert!(Form::new(&space).axisymmetric().integrate(&zeros).unwrap_err().to_string().contains("radius"));
    }
    Ok(())
}
