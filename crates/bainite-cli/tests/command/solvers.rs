//! Bodies on which multigrid is slow, or single precision is weak.

use std::f64::consts::TAU;

use crate::{Desk, assert_near};

const STEEL: &str = "--young 210e9 --poisson 0.3 --order 2 --device cpu";

#[test]
fn the_direct_solver_takes_over_on_a_thin_plate() {
    let desk = Desk::new();
    desk.write_grid("plate.inp", &[6, 6, 1], &[0.0; 3], &[0.5, 0.5, 0.002]);
    // A quarter of a simply supported square of 1 m, which sinks by 0.00406 q / D.
    let supports = "--fix left:z --fix bottom:z --fix right:x --fix top:y";
    let (result, notes) = desk.json_and_notes(&format!("elasticity plate.inp {STEEL} {supports} --pressure back=10"));
    assert!(result["solver"] == "direct" && notes.contains("the direct solver takes over"), "{result} {notes}");
    assert_near(&result["max_displacement"], 0.00406 * 10.0 * 12.0 * 0.91 / (210e9 * 0.002_f64.powi(3)), 1e-2);
}

#[test]
fn the_direct_solver_finds_the_modes_of_a_free_strip() {
    let desk = Desk::new();
    desk.write_grid("strip.inp", &[30, 1], &[0.0; 2], &[1.0, 0.004]);
    let line = format!("modes strip.inp {STEEL} --density 7850 --plane-stress --count 4 --solver direct");
    let result = desk.json(&line);
    assert!(result["frequencies"][2].as_f64().unwrap() < 0.05, "{result}");
    assert!(result["residual"].as_f64().unwrap() < 1e-3, "{result}");
    assert_near(&result["frequencies"][3], 22.3733 * 0.004 * (210e9_f64 / 12.0 / 7850.0).sqrt() / TAU, 5e-3);
}

#[test]
fn both_solvers_give_the_same_temperatures() {
    let desk = Desk::new();
    for time in ["", "--end-time 0.05 --steps 3"] {
        let [iterative, direct] = ["multigrid", "direct"].map(|solver| {
            let result = desk.json(&format!(
                "heat --grid quad:20 --source 1 --fix-boundary 0 --device cpu --solver {solver} {time}"
            ));
            assert_eq!(result["solver"], solver);
            result["integral"].clone()
        });
        assert_near(&direct, iterative.as_f64().unwrap(), 1e-9);
    }
    desk.fails("heat --grid quad:2 --solver fast", "auto, multigrid or direct");
}

#[test]
fn single_precision_bends_a_slender_beam_as_far_as_double() {
    let desk = Desk::new();
    let line = format!("elasticity beam.inp {STEEL} --plane-stress --fix left --traction right=0,-1e4");
    desk.write_grid("beam.inp", &[20, 1], &[0.0; 2], &[1.0, 0.05]);
    let exact = desk.json(&line)["max_displacement"].as_f64().unwrap();
    assert_near(&desk.json(&format!("{line} --precision f32"))["max_displacement"], exact, 1e-3);
    desk.write_grid("beam.inp", &[50, 1], &[0.0; 2], &[1.0, 0.002]);
    desk.fails(&format!("{line} --precision f32"), "f64");
}

#[test]
fn flat_cells_beside_insulated_sides_do_not_slow_multigrid() {
    let desk = Desk::new();
    desk.write_grid("wall.inp", &[20, 10, 10], &[0.0; 3], &[0.2, 3.0, 3.0]);
    let result = desk.json("heat wall.inp --source 0 --fix left=20 --fix right=0 --tolerance 1e-8 --device cpu");
    assert_near(&result["heat_flows"]["left"], 900.0, 1e-6);
    assert!(result["iterations"].as_u64().unwrap() < 30, "{result}");
}
