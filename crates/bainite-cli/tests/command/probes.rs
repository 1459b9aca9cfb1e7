//! `--probe`, on problems whose solutions the elements hold exactly.

use crate::{Desk, assert_near, backends};

#[test]
fn a_probe_gives_the_temperature_between_the_nodes() {
    let (desk, line) = (Desk::new(), "heat --grid tri:3 --order 2 --source 2 --fix left=300 --fix right=301");
    for device in backends() {
        // u = 300 + 2 x − x².
        let result = desk.json(&format!("{line} --probe 0.3,0.45 --probe 1,1,0 --device {device}"));
        assert_near(&result["temperature_at"]["0.3,0.45"], 300.51, 1e-10);
        assert_near(&result["temperature_at"]["1,1,0"], 301.0, 1e-10);
    }
    assert!(desk.json(line).get("temperature_at").is_none());
    desk.fails(&format!("{line} --probe -0.5,0.5"), "--probe -0.5,0.5 lies outside");
    desk.fails(&format!("{line} --probe 0.5,0.5,1"), "lies outside");
    desk.fails(&format!("{line} --probe 0.5"), "needs 2 coordinates");
    desk.fails(&format!("{line} --probe 0,5,0,5"), "decimal with a point");
}

#[test]
fn a_probe_gives_the_displacement_and_the_stress() {
    // A bar that hangs from y = 1 has σ = ρ g y and u = ρ g (y² − 1) / 2 E.
    let line = "elasticity --grid hex:2 --young 1000 --poisson 0 --density 3 --gravity 0,-10,0 --fix top";
    for device in backends() {
        let result = Desk::new().json(&format!("{line} --probe 0.2,0.4,0.9 --device {device}"));
        assert_near(&result["displacement_at"]["0.2,0.4,0.9"][1], -0.0126, 1e-8);
        assert_near(&result["stress_at"]["0.2,0.4,0.9"][1], 12.0, 1e-8);
        assert_near(&result["von_mises_at"]["0.2,0.4,0.9"], 12.0, 1e-8);
        assert_eq!(result["stress_at"]["0.2,0.4,0.9"].as_array().map(Vec::len), Some(6));
    }
}
