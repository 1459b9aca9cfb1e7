//! What VTU files hold.

use bainite::prelude::*;
use bainite::space::Pvd;
use bainite_testing::devices;
use base64::Engine;

use crate::problems::{assert_refused, mixed_mesh, scalar_space};
use crate::support::{assert_close, irregular};

type Triple = [f64; 3];

/// The text of the file.
pub fn written(vtu: Vtu) -> String {
    let folder = tempfile::tempdir().unwrap();
    vtu.write(folder.path().join("out.vtu")).unwrap();
    std::fs::read_to_string(folder.path().join("out.vtu")).unwrap()
}

pub fn array(file: &str, name: &str) -> Vec<f64> {
    let text = file.split_once(&format!(" Name=\"{name}\"")).unwrap().1.split(['>', '<']).nth(1).unwrap();
    let bytes = base64::engine::general_purpose::STANDARD.decode(text).unwrap();
    bytes[8..].chunks(8).map(|bytes| f64::from_ne_bytes(bytes.try_into().unwrap())).collect()
}

pub fn points(file: &str) -> Vec<Triple> {
    array(file, "Points").as_chunks().0.to_vec()
}

#[test]
fn a_field_has_its_value_at_every_point_of_the_file() {
    for device in devices() {
        for shape in Shape::ALL.into_iter().filter(|shape| !matches!(shape, Shape::Point | Shape::Pyramid)) {
            for order in 1..=4_usize {
                let power = |[x, y, z]: Triple| (x + 0.5 * y - z).powi(order as i32);
                let (space, u) = scalar_space(&device, &irregular(shape, 2, 3), Lagrange(order)).unwrap();
                let mut vector = space.zeros().unwrap();
                space.interpolate(u, power, &mut vector).unwrap();
                let file = written(Vtu::new(&space).add(u, &vector));
                assert_eq!(points(&file).len(), (2 * order + 1).pow(shape.dimension() as u32));
                assert_close(
                    &array(&file, "u"),
                    &points(&file).into_iter().map(power).collect::<Vec<_>>(),
                    1e-11,
                    shape,
                );
            }
        }
    }
}

#[test]
fn broken_restricted_and_constant_fields_share_a_file() {
    let mesh =
        Grid::new(Shape::Triangle, 2).build().unwrap().shuffled(7).with_cells_where("east", |x| x[0] > 0.5).unwrap();
    for device in devices() {
        let mut builder = Space::builder(&mesh);
        let (e, p, t) =
            (builder.vector("e", Nedelec(1)), builder.scalar("p", Discontinuous(0)), builder.scalar("t", Lagrange(1)));
        let mean = builder.global("mean");
        let space = builder.restrict(t, "east").build(&device).unwrap();
        let mut vector = space.zeros().unwrap();
        space.interpolate(e, |x: Triple| [-x[1], x[0]], &mut vector).unwrap();
        space.interpolate(p, |x: Triple| x[0], &mut vector).unwrap();
        space.interpolate(t, 7.0, &mut vector).unwrap();
        space.interpolate(mean, 4.0, &mut vector).unwrap();
        let centres: Vec<_> = (0..8).map(|cell| mesh.cell_centre(cell)[0]).collect();
        let vtu = Vtu::new(&space).add(e, &vector).add(p, &vector).add(t, &vector).add_named("m", mean, &vector);
        let file = written(vtu.add_cell_data("x", &centres));
        assert_close(
            &array(&file, "e"),
            &points(&file).iter().flat_map(|x| [-x[1], x[0], 0.0]).collect::<Vec<_>>(),
            1e-13,
            &device,
        );
        assert_close(&array(&file, "p"), &array(&file, "x"), 1e-15, &device);
        assert_eq!(array(&file, "m"), [4.0; 24]);
        assert!(array(&file, "t").iter().enumerate().all(|(k, t)| if centres[k / 3] > 0.5 {
            *t == 7.0
        } else {
            t.is_nan()
        }));
    }
}

#[test]
fn a_series_lists_its_steps_and_a_mistake_writes_nothing() {
    let (device, folder) = (&devices()[0], tempfile::tempdir().unwrap());
    let (space, u) = scalar_space(device, &mixed_mesh(3).unwrap(), Lagrange(2)).unwrap();
    let (other, v) = scalar_space(device, &irregular(Shape::Line, 2, 1), Lagrange(1)).unwrap();
    let (vector, short, mut series) =
        (space.zeros().unwrap(), other.zeros().unwrap(), Pvd::new(folder.path().join("heat.pvd")));
    assert_refused(series.add(0.0, &Vtu::new(&space).add(u, &short)), "the vector of \"u\"");
    assert_refused(series.add(0.0, &Vtu::new(&space).add(v, &vector)), "another space");
    assert_refused(series.add(0.0, &Vtu::new(&space).add_from(&other, v, &short)), "another mesh");
    assert_refused(series.add(0.0, &Vtu::new(&space).add_cell_data("x", &[1.0])), "5 cells");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    [0.0, 0.5].into_iter().for_each(|time| series.add(time, &Vtu::new(&space).add(u, &vector)).unwrap());
    assert!(std::fs::read_to_string(folder.path().join("heat.pvd")).unwrap().contains("heat_0001.vtu"));
    assert_eq!(points(&std::fs::read_to_string(folder.path().join("heat_0001.vtu")).unwrap()).len(), 27 + 18 + 5 + 4);
}

#[test]
fn each_step_of_a_series_is_the_file_that_it_would_be_alone() -> Result<()> {
    let (device, folder, mesh) = (&devices()[0], tempfile::tempdir().unwrap(), irregular(Shape::Triangle, 2, 1));
    let mut series = Pvd::new(folder.path().join("a.pvd"));
    let moved = mesh.mapped(|[x, y, _]| [2.0 * x, y + x, 0.0])?;
    let steps = [(&mesh, Lagrange(2)), (&moved, Lagrange(2)), (&mesh, Discontinuous(2)), (&mesh, Discontinuous(3))];
    for (step, (mesh, family)) in steps.into_iter().chain([(&mesh.shuffled(3), Discontinuous(3))]).enumerate() {
        let (space, u) = scalar_space(device, mesh, family)?;
        let function = Function::interpolate(&space, u, |x: Triple| x[0] * x[1])?;
        series.add(step as f64, &Vtu::of(&function))?;
        let file = std::fs::read_to_string(folder.path().join(format!("a_000{step}.vtu"))).unwrap();
        assert!(file == written(Vtu::of(&function)), "step {step}");
    }
    Ok(())
}

#[test]
fn a_clamped_plot_draws_values_beyond_its_bounds_as_those() {
    let (folder, (space, _)) = (
        tempfile::tempdir().unwrap(),
        scalar_space(&devices()[0], &irregular(Shape::Line, 3, 1), Lagrange(1)).unwrap(),
    );
    let picture = |plot: Plot| {
        plot.write(folder.path().join("a.png")).map(|()| std::fs::read(folder.path().join("a.png")).unwrap())
    };
    let of = |values| Plot::of_cells(&space, values);
    assert!(picture(of(&[-4.0, 1.0, 2.0]).clamped(0.0, 9.0)).unwrap() == picture(of(&[0.0, 1.0, 2.0])).unwrap());
    assert_refused(picture(of(&[0.0; 3]).clamped(1.0, 0.0)), "cannot be clamped");
}
