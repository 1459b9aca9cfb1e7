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
    let result = desk.json(&format!("elasticity plate.inp {STEEL} {supports} --pressure back=10"));
    assert_eq!(result["solver"], "direct");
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
    let result = desk
        .json("heat wall.inp --source 0 --fix left=20 --fix right=0 --tolerance 1e-8 --device cpu --solver multigrid");
    assert_near(&result["heat_flows"]["left"], 900.0, 1e-6);
    assert!(result["iterations"].as_u64().unwrap() < 30, "{result}");
}

#[test]
fn a_stiff_grip_on_a_soft_block_gives_the_blocks_force_and_stress() {
    let desk = Desk::new();
    desk.write_grid("grip.inp", &[8, 16, 8], &[0.0; 3], &[1.0; 3]);
    let line = "elasticity grip.inp --device cpu --fix bottom=0,0.01,0 --fix top";
    let result = desk.json(&format!("{line} --young lower=1e10 --young upper=1 --poisson 0 --order 1"));
    assert_near(&result["reactions"]["bottom"][1], 0.02, 1e-6);
    assert_near(&result["reactions"]["top"][1], -0.02, 1e-6);
    assert_near(&result["max_von_mises"], 0.02, 1e-3);
    desk.fails(
        &format!("{line} --young lower=210e9 --young upper=1e5 --poisson 0 --order 1 --precision f32"),
        "lost in rounding",
    );
    let materials = "--young lower=210e9 --young upper=1e3 --poisson lower=0.3 --poisson upper=0.45";
    let result = desk.json(&format!("{line} {materials} --order 2"));
    assert_near(&result["reactions"]["bottom"][1], 29.23, 3e-4);
    assert_near(&result["max_von_mises"], 135.2, 1e-3);
}

#[test]
fn heat_flows_balance_beside_copper_and_beside_a_penalty() {
    let desk = Desk::new();
    desk.write_grid("layers.inp", &[60, 60], &[0.0; 2], &[1.0; 2]);
    for solver in ["multigrid", "direct"] {
        let line = format!("heat layers.inp --device cpu --solver {solver} --fix top=0");
        let result = desk.json(&format!("{line} --conductivity lower=6e7 --conductivity upper=1e-3 --fix bottom=100"));
        assert_near(&result["heat_flows"]["bottom"], 0.2, 1e-6);
        assert_near(&result["heat_flows"]["top"], -0.2, 1e-6);
        assert_near(&desk.json(&format!("{line} --convection bottom=1e20,100"))["heat_flows"]["top"], -100.0, 1e-6);
    }
}

#[test]
fn a_conductor_that_floats_on_an_insulator_warms_up() {
    let desk = Desk::new();
    desk.write_grid("layers.inp", &[10, 30], &[0.0; 2], &[1.0; 2]);
    for conductivity in [1e6, 1e7, 1e8, 1e9, 1e10] {
        let materials = format!("--conductivity lower={conductivity} --conductivity upper=1");
        let result =
            desk.json(&format!("heat layers.inp --device cpu {materials} --fix top=2 --end-time 100 --steps 20"));
        assert_near(&result["integral"], 2.0, 1e-6);
    }
}

#[test]
fn a_free_body_gives_fewer_modes_than_it_has_rigid_motions() {
    for solver in ["multigrid", "direct"] {
        let result =
            Desk::new().json(&format!("modes --grid hex:3 {STEEL} --density 7850 --count 3 --solver {solver}"));
        let frequencies = result["frequencies"].as_array().unwrap();
        assert!(frequencies.len() == 3 && frequencies.iter().all(|found| found.as_f64().unwrap() < 0.01), "{result}");
    }
}

#[test]
fn a_temperature_that_underflows_is_zero() {
    let result =
        Desk::new().json("heat --grid quad:32 --initial 100 --fix left=0 --end-time 1000 --precision f32 --device cpu");
    assert!(result["max"].as_f64().unwrap().abs() < 1e-25, "{result}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_direct_solver_that_is_short_of_memory_says_so() {
    let line =
        "elasticity --grid hex:12 --young 1 --poisson 0.3 --fix left --force right=1,0,0 --solver direct --device cpu";
    for kilobytes in [150_000, 400_000, 600_000] {
        let mut shell = std::process::Command::new("sh");
        shell
            .args(["-c", &format!("ulimit -v {kilobytes} && exec \"$0\" {line}")])
            .arg(Desk::new().command("").get_program());
        // Each thread takes address space for its stack and its own heap.
        let output = shell.env("RAYON_NUM_THREADS", "2").env("MALLOC_ARENA_MAX", "1").output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && message.contains("host's memory"), "{kilobytes}: {message}");
    }
}
