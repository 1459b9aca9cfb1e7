//! `bainite buckling`, and modes under a preload.

use std::f64::consts::{FRAC_PI_2, PI};

use crate::{Desk, assert_near, backends};

const SHEET: &str = "--young 210e9 --poisson 0.3 --plane-stress";
/// The bending stiffness of a sheet that is 0.02 deep.
const BENDING: f64 = 210e9 * 8e-6 / 12.0;

#[test]
fn a_column_buckles_at_eulers_load() {
    let (desk, euler) = (Desk::new(), PI * PI * BENDING / 4.0);
    desk.write_grid("column.inp", &[30, 2], &[0.0; 2], &[1.0, 0.02]);
    let line = format!("buckling column.inp {SHEET} --fix left --count 2");
    for device in backends() {
        let result = desk.json(&format!("{line} --force right=-1000,0 --device {device} --out column.vtu"));
        assert_near(&result["factors"][0], euler / 1000.0, 5e-3);
        assert_near(&result["factors"][1], 9.0 * euler / 1000.0, 5e-3);
        assert!(desk.read("column.vtu").contains("mode_2"));
    }
    let line = format!("{line} --device cpu");
    assert_near(
        &desk.json(&format!("{line} --force right=1000,0 --solver direct"))["factors"][0],
        -euler / 1000.0,
        5e-3,
    );
    let (result, notes) = desk.json_and_notes(&format!("{line} --pressure right=1e6"));
    assert_near(&result["factors"][0], euler / 2e4, 5e-3);
    assert!(notes.contains("keep their directions"), "{notes}");
    // Greenhill's column under its own weight.
    let result = desk.json(&format!("{line} --density 1000 --gravity -10,0"));
    assert_near(&result["factors"][0], 7.837 * BENDING / 200.0, 5e-3);
    desk.fails(&line, "needs a load");
    let free = format!("buckling column.inp {SHEET} --fix left:x --fix bottom:y --device cpu");
    desk.fails(&format!("{free} --expansion 1e-5 --temperature-change 100"), "no stress");
}

#[test]
fn a_pressure_follows_a_ring() {
    // A quarter of a ring of radius 1, from a strip whose x is the angle.
    let desk = Desk::new();
    desk.write_grid("ring.inp", &[90, 1], &[0.0, 0.99], &[FRAC_PI_2, 1.01]);
    let text = desk.read("ring.inp");
    let (nodes, rest) = text.split_at(text.find("*Element").unwrap());
    let bent = nodes.lines().skip(1).map(|line| {
        let numbers: Vec<f64> = line.split(',').map(|word| word.parse().unwrap()).collect();
        format!("{},{:.17},{:.17}\n", numbers[0], numbers[2] * numbers[1].sin(), numbers[2] * numbers[1].cos())
    });
    desk.write("ring.inp", format!("*Node\n{}{rest}", bent.collect::<String>()));
    let line =
        format!("buckling ring.inp {SHEET} --fix left:x --fix right:y --pressure top=1000 --count 1 --device cpu");
    let (result, notes) = desk.json_and_notes(&line);
    assert_near(&result["factors"][0], 3.0 * BENDING / 1000.0, 0.02);
    assert!(!notes.contains("free edge"), "{notes}");
}

#[test]
fn tension_raises_a_frequency_and_too_much_compression_leaves_none() {
    let (desk, euler) = (Desk::new(), PI * PI * BENDING / 4.0);
    desk.write_grid("half.inp", &[20, 1], &[0.0; 2], &[1.0, 0.02]);
    let line = format!("modes half.inp {SHEET} --density 7850 --fix left:x --fix right:y --count 1 --device cpu");
    let free = desk.json(&line)["frequencies"][0].as_f64().unwrap();
    assert_near(&desk.json(&format!("{line} --force right={},0", 3.0 * euler))["frequencies"][0], 2.0 * free, 5e-3);
    for solver in ["auto", "multigrid", "direct"] {
        desk.fails(&format!("{line} --force right={},0 --solver {solver}", -1.5 * euler), "buckled");
    }
}
