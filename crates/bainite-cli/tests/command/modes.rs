use std::f64::consts::TAU;

use crate::{Desk, assert_near, backends};

const STEEL: &str = "--young 210e9 --poisson 0.3 --density 7850";

/// The frequency of a steel beam of 2 m that bends across `depth`, for a root of its frequency equation.
fn bending(root: f64, depth: f64) -> f64 {
    (root / 2.0).powi(2) * (210e9 * depth * depth / 12.0 / 7850.0).sqrt() / TAU
}

#[test]
fn a_cantilever_rings_as_beam_theory_says() {
    let desk = Desk::new();
    desk.write_grid("bar.inp", &[40, 1, 1], &[0.0; 3], &[2.0, 0.04, 0.02]);
    let result = desk.json(&format!("modes bar.inp {STEEL} --fix left --order 2 --count 4 --out modes.vtu"));
    for (k, (root, depth)) in
        [(1.875104, 0.02), (1.875104, 0.04), (4.694091, 0.02), (4.694091, 0.04)].iter().enumerate()
    {
        assert_near(&result["frequencies"][k], bending(*root, *depth), 1e-2);
    }
    assert!(desk.read("modes.vtu").contains("mode_4"));
}

#[test]
fn a_free_beam_has_its_rigid_motions_first() {
    let desk = Desk::new();
    desk.write_grid("bar.inp", &[30, 1], &[0.0; 2], &[2.0, 0.04]);
    for device in backends() {
        let result = desk.json(&format!("modes bar.inp {STEEL} --plane-stress --order 2 --count 4 --device {device}"));
        assert!(result["frequencies"][2].as_f64().unwrap() < 0.05, "{result}");
        assert_near(&result["frequencies"][3], bending(4.730041, 0.04), 5e-3);
    }
}

#[test]
fn impossible_requests_are_named() {
    let desk = Desk::new();
    desk.fails("modes quad.msh --young 1 --poisson 0.3", "--density");
    desk.fails(
        &format!("modes quad.msh {STEEL} --plane-strain --order 1 --fix left --count 41 --out u.vtu"),
        "40 free unknowns",
    );
}
