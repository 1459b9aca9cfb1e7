//! The same programs on distributed meshes, against the whole mesh.

use bainite_backend::Device;
use bainite_dg::{Acoustics, Advection, Coefficient, Euler, Maxwell, Simulation, SimulationBuilder, tune_in};
use bainite_element::Shape::{Tetrahedron, Triangle};
use bainite_error::Result;
use bainite_kernel::Expr;
use bainite_mesh::{Grid, Mesh, distribute, part_of_grid, partition_along_curve};
use bainite_output::Pvd;
use bainite_ranks::{Ranks, on_thread_ranks};
use bainite_testing::{devices, fresh_devices};

use crate::exact::*;

#[derive(Clone, Copy, Debug)]
enum Cut {
    Curve,
    /// The first rank owns nothing.
    Idle,
    /// Nearly every face lies between ranks.
    Scattered,
}

const CUTS: [(usize, Cut); 5] =
    [(1, Cut::Curve), (2, Cut::Curve), (3, Cut::Scattered), (3, Cut::Idle), (4, Cut::Curve)];

fn part(ranks: &Ranks, whole: &Mesh, cut: Cut) -> Result<Mesh> {
    let owners = || match cut {
        Cut::Curve => partition_along_curve(whole, ranks.size()),
        Cut::Idle => partition_along_curve(whole, ranks.size() - 1).into_iter().map(|rank| rank + 1).collect(),
        Cut::Scattered => (0..whole.cell_count()).map(|cell| (cell % ranks.size()) as u32).collect(),
    };
    distribute(ranks, || Ok((whole.clone(), owners())))
}

/// All that a short run can tell: counts, integrals, and each component in every cell and at some vertices.
fn run(builder: SimulationBuilder, device: &Device, whole: &Mesh, exact: Exact) -> Result<Vec<f64>> {
    let mut simulation = builder.build(device)?;
    simulation.set_state(0.0, |x| exact(x, Expr::ONE))?;
    let step = simulation.stable_step()?;
    let steps = simulation.advance_to(2.5 * step)?;
    let mut results = vec![step, steps as f64, simulation.dofs() as f64, simulation.energy()?];
    let centres = (0..whole.cell_count()).map(|cell| whole.cell_centre(cell));
    let points: Vec<_> = centres.chain(whole.nodes().iter().copied().step_by(5)).collect();
    for name in simulation.components() {
        results.extend(simulation.probe(name, &points)?);
    }
    Ok(results)
}

fn assert_agree(
    whole: &Mesh,
    builder: impl Fn(&Mesh) -> SimulationBuilder + Sync,
    exact: Exact,
    device: &Device,
    cuts: &[(usize, Cut)],
) {
    let expected = run(builder(whole), device, whole, exact).unwrap();
    for &(size, cut) in cuts {
        let all =
            on_thread_ranks(size, |ranks| run(builder(&part(&ranks, whole, cut)?), device, whole, exact)).unwrap();
        assert!(all.iter().all(|results| *results == all[0]), "the ranks differ");
        let gap = gap(&all[0], &expected);
        assert!(gap < 1e-12, "{size} ranks, {cut:?}, on {device}: {gap}");
    }
}

/// Light in cells of many materials, periodic along two axes.
fn light(mesh: &Mesh) -> SimulationBuilder {
    let permittivity: Vec<_> = (0..mesh.cell_count()).map(|cell| 1.0 + mesh.cell_centre(cell)[0]).collect();
    let builder = Simulation::builder(mesh, Maxwell::new(permittivity, 1.0), 3);
    builder.periodic("left", "right").periodic("top", "bottom").wall("front").absorbing("back")
}

#[test]
fn light_in_tetrahedra_equals_the_serial_run() {
    let mesh = unstructured(Tetrahedron, 0);
    assert_agree(&mesh, light, cavity, &main_device(), &CUTS);
    let paired = |mesh: &Mesh| light(mesh).plan(plan_with("teams=3 rows=4 faces=paired"));
    assert_agree(&mesh, paired, cavity, &main_device(), &CUTS[3..4]);
}

#[test]
fn new_cell_data_acts_as_a_new_simulation_would_and_compiles_nothing() {
    let (whole, density) = (unstructured(Triangle, 1), |x: [f64; 3]| 1.0 + 3.0 * x[0]);
    let energy = |mut simulation: Simulation, change: &dyn Fn() -> Result<()>| {
        simulation.set_state(0.0, |x| rough(x, 3))?;
        simulation.step(1e-4)?;
        simulation.set_state(0.0, |x| rough(x, 3))?;
        change()?;
        (0..5).try_for_each(|_| simulation.step(1e-3))?;
        simulation.energy()
    };
    for device in fresh_devices() {
        let values: Vec<_> = (0..whole.cell_count()).map(|cell| density(whole.cell_centre(cell))).collect();
        let expected =
            energy(periodic(&whole, Acoustics::new(values, 1.0), 1).build(&device).unwrap(), &|| Ok(())).unwrap();
        let changed = |mesh: &Mesh| {
            let data = cell_data(mesh, &device, |_| 1.0)?;
            let simulation = periodic(mesh, Acoustics::new(&data, 1.0), 1).build(&device)?;
            energy(simulation, &|| data.set(&by_centre(mesh, density)))
        };
        assert_eq!(changed(&whole), Ok(expected), "{device}");
        let parts = on_thread_ranks(3, |ranks| changed(&part(&ranks, &whole, Cut::Scattered)?)).unwrap();
        assert!((parts[0] / expected - 1.0).abs() < 100.0 * device.precision().epsilon(), "{device}");

        let data = cell_data(&whole, &device, |_| 1.0).unwrap();
        let mut simulation = periodic(&whole, Acoustics::new(&data, 1.0), 1).build(&device).unwrap();
        let compilations = device.counters().compilations;
        data.set(&by_centre(&whole, |x| x[0] - 0.5)).unwrap();
        assert_says(simulation.step(1e-3), "not positive");
        assert_eq!(device.counters().compilations, compilations);
    }
}

#[test]
fn a_filtered_gas_equals_the_serial_run() {
    let exact: Exact = |x, _| Euler::new(1.4).conserved(1.0 + 0.5 * x[0] * x[1], &[0.3 * x[1], -x[0]], 1.0 + x[0]);
    let builder = |mesh: &Mesh| {
        let builder = Simulation::builder(mesh, Euler::new(1.4), 2).periodic("bottom", "top").filter(0.5, 8);
        builder.wall("left").boundary("right", move |state, _| exact(state.position(), state.time()))
    };
    assert_agree(&unstructured(Triangle, 2), builder, exact, &main_device(), &CUTS[1..]);
}

#[test]
fn every_backend_exchanges_faces() {
    let builder = |mesh: &Mesh| periodic(mesh, Advection::new([1.0, -0.6, 0.0]), 1);
    for device in devices() {
        assert_agree(&unstructured(Triangle, 1), builder, |x, _| rough(x, 1), &device, &CUTS[3..4]);
    }
}

#[test]
fn a_tuned_run_on_a_grid_keeps_its_mass_allocates_nothing_and_is_written() {
    let folder = tempfile::tempdir().unwrap();
    on_thread_ranks(3, |ranks| {
        let (mesh, device) = (part_of_grid(&ranks, &Grid::new(Triangle, 12))?, fresh_devices().remove(0));
        let mut simulation = periodic(&mesh, Acoustics::new(1.0, 1.0), 1).build(&device)?;
        simulation.set_state(0.0, |x| vec![x[0], x[1], Expr::ZERO])?;
        tune_in(&mut simulation, None)?;
        let (step, allocations) = (simulation.stable_step()?, device.counters().allocations);
        (0..20).try_for_each(|_| simulation.step(step))?;
        assert_eq!(device.counters().allocations, allocations);
        assert!((simulation.integrate(|state| state[0])? - 0.5).abs() < 1e-14);
        simulation.add_to(&mut Pvd::new(folder.path().join("run.pvd")))?;
        simulation.write_vtu(folder.path().join("last.vtu"))
    })
    .unwrap();
    let index = std::fs::read_to_string(folder.path().join("last.pvtu")).unwrap();
    assert!(index.contains("Name=\"velocity\"") && index.matches("<Piece").count() == 3, "{index}");
    assert!(std::fs::read_to_string(folder.path().join("run.pvd")).unwrap().contains("run_0000.pvtu"));
}

#[test]
fn all_ranks_report_what_one_finds() {
    let whole = unstructured(Triangle, 1).with_cells_where("most", |x| x[0] + x[1] > 0.2).unwrap();
    let messages = |mesh: &Mesh| -> Result<Vec<String>> {
        let (device, sound) = (main_device(), || Acoustics::new(1.0, 1.0));
        let mut errors = vec![
            Simulation::builder(mesh, sound(), 1).periodic("left", "right").wall("top").build(&device).err(),
            Simulation::builder(mesh, sound(), 1).periodic("left", "top").build(&device).err(),
            walled(mesh, sound(), 1).absorbing("top").build(&device).err(),
            walled(mesh, Acoustics::new(Coefficient::by_set(&[("most", 1.0)]), 1.0), 1).build(&device).err(),
        ];
        let builder = walled(mesh, sound(), 1).source(|state| {
            let is_lit = state.position().norm().lt(0.1) & state.time().gt(0.0105);
            vec![is_lit.select(f64::INFINITY, 0.0); 3]
        });
        let mut simulation = builder.build(&device)?;
        errors.push(simulation.set_state(0.0, |x| vec![x[0]]).err());
        errors.push(simulation.set_state(0.0, |x| vec![(x.norm() - 0.1).sqrt(); 3]).err());
        simulation.set_state(0.0, |x| vec![x[0]; 3])?;
        errors.push(simulation.probe("pressure", &[[0.5, 0.5, 0.0], [2.0, 0.5, 0.0]]).err());
        (0..20).try_for_each(|_| simulation.step(1e-3))?;
        errors.push(simulation.energy().err());
        Ok(errors.into_iter().map(|error| error.unwrap().to_string()).collect())
    };
    let mut expected = messages(&whole).unwrap();
    assert!(expected[7].contains("near the time 1.06"), "{expected:?}");
    // Of several cells without a material, any may be named.
    expected[3].truncate("a coefficient: cell".len());
    for found in on_thread_ranks(4, |ranks| messages(&part(&ranks, &whole, Cut::Idle)?)).unwrap() {
        assert!(found.iter().zip(&expected).all(|(found, expected)| found.starts_with(expected)), "{found:#?}");
    }
}
