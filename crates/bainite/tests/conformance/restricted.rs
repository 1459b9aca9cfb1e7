//! Fields on parts of the mesh, and forms on several spaces.

use bainite::kernels::{Diffusion, LinearElasticity};
use bainite::prelude::*;
use bainite_testing::devices;

use crate::problems::assert_refused;
use crate::support::assert_close;

fn halves() -> Result<Mesh> {
    let mesh = Grid::new(Shape::Triangle, 4).build()?.shuffled(3);
    let mesh = mesh.with_cells_where("west", |x| x[0] < 0.5)?.with_cells_where("east", |x| x[0] > 0.5)?;
    mesh.with_cells_where("far", |x| x[0] > 0.75)?.with_facets_where("middle", |x| x[0] == 0.5)
}

#[test]
fn an_integral_that_would_lose_cells_is_refused() -> Result<()> {
    let mut builder = Space::builder(&halves()?);
    let [t, a, b] = ["t", "a", "b"].map(|name| builder.scalar(name, Lagrange(1)));
    let u = builder.vector("u", Lagrange(1));
    let space = builder.restrict(u, "east").restrict(a, "west").restrict(b, "far").build(&devices()[0])?;
    let (form, both) = (|| Form::new(&space), || (Diffusion::new(t, 1.0), LinearElasticity::new(u, 1.0, 0.3)));
    let refused = |form: Form, text: &str| assert_refused(Assembler::unconstrained(&form), text);
    refused(form().on_cells(both()), r#""t" and "u", which live on different cells"#);
    Assembler::unconstrained(&form().on_cell_set("east", both()).on_cells(both().0).on_cells(both().1))?;
    let product = |p: &Point, q: &Point| p.unknown(a).value() * q.test(b).value();
    refused(form().on_cells(|p: &Point| product(p, p)), r#""a" and "b", which share no cell"#);
    refused(form().on_interior_facets(|p: &Point| product(&p.sides().0, &p.sides().1)), "meet at no facet");
    Ok(())
}

#[test]
fn two_fields_exchange_heat_across_their_interface() -> Result<()> {
    for device in devices() {
        let mut builder = Space::builder(&halves()?);
        let [a, b] = ["a", "b"].map(|name| builder.scalar(name, Lagrange(1)));
        let space = builder.restrict(a, "west").restrict(b, "east").build(&device)?;
        let constraints = Constraints::new(&space).fix(a, "left", 1.0)?.fix(b, "right", 0.0)?;
        let cases = [
            (Domain::interface("middle"), [a, b]),
            (Domain::interface("middle"), [b, a]),
            (Domain::interior_facets(), [a, b]),
        ];
        for (domain, [first, second]) in cases {
            let contact = |p: &Point| {
                let (p, q) = p.sides();
                let jump = p.unknown(first).value() - q.unknown(second).value();
                4.0 * jump * (p.test(first).value() - q.test(second).value())
            };
            let form = Form::new(&space).on_cells(Diffusion::new(a, 1.0)).on_cells(Diffusion::new(b, 1.0));
            let form = form.on(domain, contact);
            let (matrix, load) = Assembler::new(&form, &constraints)?.system()?;
            let solution = Cg::new().tolerance(1e-12).solve(&matrix, &load)?.vector;
            // The resistances 1/2, 1/4 and 1/2 are in series, so the flux is 0.8.
            let results = Results::new(&form, &solution);
            let errors = [results.l2_error(a, |x| 1.0 - 0.8 * x[0])?, results.l2_error(b, |x| 0.8 - 0.8 * x[0])?];
            assert!(errors.iter().all(|&error| error < 1e-5), "{errors:?} on {device:?}");
        }
    }
    Ok(())
}

#[test]
fn spaces_of_one_form_move_together() -> Result<()> {
    let (mesh, device) = (halves()?, &devices()[0]);
    let build = |name: &str| {
        let mut builder = Space::builder(&mesh);
        let field = builder.scalar(name, Lagrange(1));
        builder.build(device).map(|space| (space, field))
    };
    let ((space, t), (other, s)) = (build("t")?, build("s")?);
    let (form, ones) = (Form::new(&space), Vector::from_host(device, &vec![1.0; space.dofs()])?);
    let known = KnownField::new(&other, s, &ones)?;
    let mut area = Integral::new(&form.clone().on_cells(|p: &Point| p.known(&known).value()))?;
    let mass = Form::between(&other, &space).on_cells(|p: &Point| p.unknown(t).value() * p.test(s).value());
    let (mut mass, mut vector) = (Assembler::unconstrained(&mass)?, other.zeros()?);
    assert_close(&[area.evaluate(&ones)?], &[1.0], 1e-5, "the area");

    let wider: Vec<_> = mesh.nodes().iter().map(|x| [2.0 * x[0], x[1], 0.0]).collect();
    space.move_nodes(&wider)?;
    assert_refused(area.evaluate(&ones), "move both");
    assert_refused(mass.residual(&ones, &mut vector), "move both");
    assert_refused(Results::new(&form, &ones).project(&other, s, |p| p.position()[0], &mut vector), "move both");
    other.move_nodes(&wider)?;
    mass.residual(&ones, &mut vector)?;
    assert_close(&[area.evaluate(&ones)?, vector.to_host()?.iter().sum()], &[2.0; 2], 1e-5, "the area after the move");
    Ok(())
}

#[test]
fn a_term_that_a_restricted_field_would_take_away_is_refused() -> Result<()> {
    let mut builder = Space::builder(&halves()?);
    let [t, a] = ["t", "a"].map(|name| builder.scalar(name, Lagrange(1)));
    let space = builder.restrict(a, "west").build(&devices()[0])?;
    let heating = |p: &Point| -p.unknown(a).value().abs() * p.test(t).value();
    let (form, both) = (|| Form::new(&space), || (Diffusion::new(t, 1.0), heating));
    let lost = r#"terms in "t" that would be left out on the cells without "a""#;
    assert_refused(Assembler::unconstrained(&form().on_cells(both())), lost);
    let energy = |p: &Point| p.unknown(t).value().powi(2) + p.unknown(a).value().powi(2);
    assert_refused(Integral::new(&form().on_cells(energy)), lost);
    Assembler::unconstrained(&form().on_cell_set("west", both()).on_cells(heating))?;
    Ok(())
}

#[test]
fn a_projection_fits_an_expression_only_where_that_exists() -> Result<()> {
    for device in devices() {
        let mesh = halves()?;
        let mut builder = Space::builder(&mesh);
        let a = builder.scalar("a", Lagrange(1));
        let space = builder.restrict(a, "west").build(&device)?;
        let (whole, s) = crate::problems::scalar_space(&device, &mesh, Lagrange(1))?;
        let (form, mut x, mut projected) = (Form::new(&space), space.zeros()?, whole.zeros()?);
        x.fill(7.0)?;
        for is_named in [false, true] {
            match is_named {
                true => Results::new(&form, &x).on_cell_set("west").project(
                    &whole,
                    s,
                    |_| Expr::from(7.0),
                    &mut projected,
                )?,
                false => Results::new(&form, &x).project(&whole, s, |p| p.unknown(a).value(), &mut projected)?,
            }
            let found = [0.25, 0.5, 1.0].map(|x| whole.value_at(s, &projected, [x, 0.5, 0.0]));
            assert_close(&found.into_iter().collect::<Result<Vec<_>>>()?, &[7.0, 7.0, 0.0], 1e-10, &device);
        }
    }
    Ok(())
}
