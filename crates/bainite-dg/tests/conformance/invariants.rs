use bainite_backend::Device;
use bainite_dg::{Acoustics, Advection, Euler, Maxwell, Scheme, Simulation, tune_in};
use bainite_element::Shape::{Tetrahedron, Triangle};
use bainite_kernel::Expr;
use bainite_mesh::Grid;
use bainite_output::Pvd;
use bainite_testing::{all_devices, fresh_devices};

use crate::exact::*;

fn three_steps(simulation: &mut Simulation) -> Vec<f64> {
    simulation.set_state(0.0, |x| cavity(x, Expr::ONE)).unwrap();
    (0..3).for_each(|_| simulation.step(0.002).unwrap());
    all_values(simulation)
}

#[test]
fn backends_and_plans_agree_and_runs_repeat() {
    let mesh = unstructured(Tetrahedron, 0);
    let builder = || walled(&mesh, Maxwell::new((0..100).map(|k| f64::from(1 + k % 3)).collect::<Vec<_>>(), 1.0), 2);
    let expected = three_steps(&mut builder().build(&bainite_testing::devices()[0]).unwrap());
    for device in all_devices() {
        let mut simulation = builder().build(&device).unwrap();
        let values = three_steps(&mut simulation);
        assert!(gap(&values, &expected) < 200.0 * device.precision().epsilon(), "{device}");
        assert_eq!(three_steps(&mut simulation), values, "{device}");
    }
    let agrees = |plan: &str, device: &Device| {
        let mut simulation = builder().plan(plan_with(plan)).build(device).unwrap();
        assert!(gap(&three_steps(&mut simulation), &expected) < 1e-13, "{plan} on {device}");
    };
    for plan in ["teams=3 rows=2 depth=2 matrix=global", "teams=4 rows=3 matrix=shared", "rows=10 faces=paired"] {
        agrees(plan, &main_device());
    }
    bainite_testing::devices().iter().for_each(|device| agrees("teams=3 rows=4 faces=paired", device));
}

#[test]
fn tuning_keeps_the_state_and_remembers_its_plan() {
    let folder = tempfile::tempdir().unwrap();
    let builder = periodic(&grid(Triangle, 4), Advection::new([1.0, 0.5, 0.0]), 2);
    let mut simulation = start(builder, &main_device(), |x, _| rough(x, 1));
    let before = all_values(&simulation);
    let plan = tune_in(&mut simulation, Some(folder.path())).unwrap();
    assert_eq!(all_values(&simulation), before);
    assert_eq!(plan.to_string().parse(), Ok(plan));
    assert_eq!(std::fs::read_dir(folder.path().join("plans")).unwrap().count(), 1);
    assert_eq!(tune_in(&mut simulation, Some(folder.path())), Ok(plan));
}

#[test]
fn energy_never_grows_at_the_stable_step() {
    for (shape, order) in [(Triangle, 1), (Triangle, 8), (Tetrahedron, 1), (Tetrahedron, 3)] {
        let mesh = grid(shape, 2);
        let varied = |period| (0..mesh.cell_count()).map(|k| 10f64.powi((k % period) as i32)).collect::<Vec<_>>();
        let builders = [
            walled(&mesh, Maxwell::new(varied(2), varied(3)), order),
            walled(&mesh, Acoustics::new(varied(3), 1.0), order).scheme(Scheme::Ssp3),
            periodic(&mesh, Advection::new([1.0, -0.6, 0.0]), order).scheme(Scheme::Ssp3),
        ];
        for builder in builders {
            let mut simulation = builder.build(&main_device()).unwrap();
            let components = simulation.components().len();
            simulation.set_state(0.0, |x| rough(x, components)).unwrap();
            let (step, mut energy) = (simulation.stable_step().unwrap(), simulation.energy().unwrap());
            for _ in 0..20 {
                simulation.step(step).unwrap();
                let before = std::mem::replace(&mut energy, simulation.energy().unwrap());
                assert!(energy <= before, "{simulation:?} {shape:?} {order}: {before} to {energy}");
            }
        }
    }
}

#[test]
fn a_filtered_gas_keeps_its_mass_and_energy_and_a_step_moves_nothing() {
    for device in fresh_devices() {
        let builder = walled(&grid(Triangle, 5), Euler::new(1.4), 2).filter(1.0, 8);
        let mut simulation = start(builder, &device, |x, _| {
            Euler::new(1.4).conserved(1.0 + 0.5 * x[0] * x[1], &[0.3 * x[1], -0.2 * x[0]], 1.0 + x[0])
        });
        let totals = |s: &Simulation| [s.integrate(|u| u[0]).unwrap(), s.energy().unwrap()];
        let (before, step) = (totals(&simulation), simulation.stable_step().unwrap());
        assert!((before[0] - 1.125).abs() < 1e-13);
        let counts = || {
            let counters = device.counters();
            (counters.allocations, counters.uploads, counters.downloads)
        };
        let counted = counts();
        (0..30).for_each(|_| simulation.step(0.8 * step).unwrap());
        assert_eq!(counts(), counted);
        assert!(gap(&totals(&simulation), &before) < 1e-13, "{device}");
    }
}

#[test]
fn the_filter_does_not_drift_in_single_precision() {
    let device = &bainite_testing::devices_in(bainite_backend::Precision::F32)[0];
    let builder = walled(&grid(Triangle, 3), Euler::new(1.4), 2).filter(1.0, 8);
    let mut simulation = start(builder, device, |x, _| {
        Euler::new(1.4).conserved(1.0 + 0.5 * x[0] * x[1], &[Expr::ZERO; 2], 1.0 + 0.1 * x[0])
    });
    let step = 0.8 * simulation.stable_step().unwrap();
    (0..3000).for_each(|_| simulation.step(step).unwrap());
    let mass = simulation.integrate(|u| u[0]).unwrap();
    assert!((mass - 1.125).abs() < 1e-5, "{mass}");
}

#[test]
fn a_plan_needs_all_its_words() {
    let text = "teams=5 rows=7 depth=1 resident=3 matrix=shared faces=apart";
    assert_eq!(text.parse::<bainite_dg::Plan>().unwrap().to_string(), text);
    assert_says("faces=paired".parse::<bainite_dg::Plan>(), "lacks `teams=`");
}

#[test]
fn the_filter_damps_each_degree_by_its_factor() {
    let builder = periodic(&grid(Triangle, 1), Advection::new([0.0; 3]), 3).filter(2.0, 2);
    let mut simulation = start(builder, &main_device(), |x, _| vec![x[0]]);
    simulation.step(1.0).unwrap();
    // The triangles' means of x are 1/3 and 2/3, and the rest has the degree 1.
    let expected = 5.0 / 18.0 + (-4.0_f64 / 9.0).exp() / 18.0;
    assert!((2.0 * simulation.energy().unwrap() - expected).abs() < 1e-13);
}

#[test]
fn a_polynomial_crosses_a_gmsh_mesh_exactly_and_is_written() {
    let exact: Exact = |x, time| vec![(x[0] - time) * (x[1] - 2.0 * time) + (x[2] + time).powi(2)];
    let mesh = unstructured(Tetrahedron, 0);
    let builder = open(&mesh, Advection::new([1.0, 2.0, -1.0]), 2, exact);
    let mut simulation = start(builder, &main_device(), exact);
    simulation.advance_to(10.0 * simulation.stable_step().unwrap()).unwrap();
    let (time, x) = (simulation.time(), mesh.cell_centre(7));
    let expected = exact(x.into(), time.into())[0].constant().unwrap();
    assert!((simulation.probe("u", &[x]).unwrap()[0] - expected).abs() < 1e-7);
    assert!(error(&simulation, exact) < 1e-7);

    let folder = tempfile::tempdir().unwrap();
    simulation.add_to(&mut Pvd::new(folder.path().join("run.pvd"))).unwrap();
    simulation.write_vtu(folder.path().join("last.vtu")).unwrap();
    let [step, last] = ["run_0000.vtu", "last.vtu"].map(|name| std::fs::read(folder.path().join(name)).unwrap());
    assert!(step == last && String::from_utf8_lossy(&last).contains("Name=\"u\""));
}

#[test]
fn dealiasing_keeps_a_paraboloid_still_in_a_rotating_flow() {
    let exact: Exact = |x, _| vec![x.dot(x)];
    let rotation = Advection::varying(|state| state.position().cross([1.0, 2.0, 3.0].into()));
    assert!(error_at(0.02, open(&grid(Tetrahedron, 2), rotation, 2, exact), exact) < 1e-13);
}

#[test]
fn padding_wastes_at_most_a_twentieth() {
    for size in [1, 17, 49, 81, 145, 305, 337] {
        let device = &fresh_devices()[0];
        let mesh = Grid::with_divisions(Triangle, [size, 1]).build().unwrap();
        // What each further component takes is the state's, the next state's and the carry's share alone.
        let [few, many] =
            [walled(&mesh, Acoustics::new(1.0, 1.0), 8), walled(&mesh, Maxwell::new(1.0, 1.0), 8)].map(|builder| {
                let before = device.counters().bytes_in_use;
                let simulation = builder.plan(plan_with("rows=45")).build(device).unwrap();
                [(device.counters().bytes_in_use - before) as f64, 24.0 * simulation.dofs() as f64]
            });
        let share = (many[0] - few[0]) / (many[1] - few[1]);
        assert!((1.0..=1.05).contains(&share), "{size}: {share}");
    }
}
