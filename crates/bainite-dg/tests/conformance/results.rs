//! Probes, integrals and files.

use bainite_backend::Precision;
use bainite_dg::{Acoustics, Maxwell, Simulation};
use bainite_element::Shape::{Tetrahedron, Triangle};
use bainite_kernel::Expr;
use bainite_testing::{devices_in, fresh_devices};

use crate::exact::*;

/// Component k is k + x y.
fn saddles(builder: bainite_dg::SimulationBuilder, device: &bainite_backend::Device) -> Simulation {
    let mut simulation = builder.build(device).unwrap();
    let count = simulation.components().len() as u32;
    simulation.set_state(0.0, |x| (0..count).map(|k| f64::from(k) + x[0] * x[1]).collect()).unwrap();
    simulation
}

#[test]
fn a_probe_downloads_only_the_cells_of_its_points() {
    for device in fresh_devices() {
        let simulation = saddles(walled(&unstructured(Triangle, 2), Acoustics::new(1.0, 1.0), 2), &device);
        let before = device.counters();
        let values = simulation.probe("velocity_y", &[[0.3, 0.7, 0.0], [1.0, 1.0, 0.0]]).unwrap();
        assert!(gap(&values, &[2.21, 3.0]) < 1e-13, "{values:?}");
        let bytes = device.counters().downloaded_bytes - before.downloaded_bytes;
        assert!(bytes < 500 && simulation.dofs() > 5_000, "{bytes} bytes of {} unknowns", simulation.dofs());
        assert_eq!(simulation.probe("pressure", &[]), Ok(Vec::new()));
    }
}

#[test]
fn vectors_are_written_as_vectors() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("state.vtu");
    let written = |builder| {
        saddles(builder, &main_device()).write_vtu(&path).unwrap();
        std::fs::read(&path).unwrap()
    };
    let mesh = grid(Tetrahedron, 1);
    let file = written(walled(&mesh, Acoustics::new(1.0, 1.0), 2));

    // The same fields, interpolated by a space, give the same file. Halves and quarters are exact.
    let mut space = bainite_space::Space::builder(&mesh);
    let family = bainite_element::Family::Discontinuous(2);
    let (pressure, velocity) = (space.scalar("pressure", family), space.vector("velocity", family));
    let space = space.build(&main_device()).unwrap();
    let mut values = space.zeros().unwrap();
    space.interpolate(pressure, |x: [f64; 3]| x[0] * x[1], &mut values).unwrap();
    space.interpolate(velocity, |x: [f64; 3]| [1.0, 2.0, 3.0].map(|k| k + x[0] * x[1]), &mut values).unwrap();
    bainite_output::Vtu::new(&space).add(pressure, &values).add(velocity, &values).write(&path).unwrap();
    assert!(file == std::fs::read(&path).unwrap());

    let file = written(walled(&grid(Triangle, 1), Maxwell::new(1.0, 1.0), 2));
    let text = String::from_utf8_lossy(&file);
    assert!(["E_xy", "E_z", "H_xy", "H_z"].iter().all(|name| text.contains(&format!("Name=\"{name}\""))));
}

#[test]
fn the_energy_of_light_in_a_nanometre_does_not_underflow() {
    let mesh = grid(Tetrahedron, 2).mapped(|x| x.map(|x| 1e-9 * x)).unwrap();
    let builder = walled(&mesh, Maxwell::new(8.854e-12, 1.257e-6), 1);
    let mut light = builder.build(&devices_in(Precision::F32)[0]).unwrap();
    light.set_state(0.0, |_| [1e-3, 0.0, 0.0, 0.0, 0.0, 0.0].map(Expr::from).to_vec()).unwrap();
    assert!((light.energy().unwrap() / 4.427e-45 - 1.0).abs() < 1e-5);
}
