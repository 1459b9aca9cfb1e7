//! What the command assumes where an option is not given.

use crate::{Desk, assert_near};

#[test]
fn there_is_no_source_and_unnamed_faces_are_insulated() {
    let desk = Desk::new();
    desk.write_grid("wall.inp", &[4, 2], &[0.0; 2], &[5.0, 1.0]);
    let wall = desk.json("heat wall.inp --conductivity 0.04 --fix left=20 --fix right=0");
    assert_near(&wall["max"], 20.0, 1e-12);
    assert_near(&wall["heat_flows"]["left"], 0.16, 1e-8);
    assert_near(&wall["heat_flows"]["right"], -0.16, 1e-8);
    let flask = desk.json("heat --grid quad:10 --initial 100 --end-time 1");
    ["min", "max", "integral"].iter().for_each(|key| assert_near(&flask[key], 100.0, 1e-12));
    desk.fails("heat --grid quad:2 --source 1", "nothing is fixed");
}

#[test]
fn a_plane_solid_must_say_what_it_stands_for() {
    let desk = Desk::new();
    for line in ["elasticity quad.msh --thickness 100", "elasticity --grid tri:2", "modes quad.msh"] {
        desk.fails(
            &format!("{line} --young 1 --poisson 0.3 --density 1 --fix left"),
            "--plane-stress for a thin sheet",
        );
    }
}

#[test]
fn a_decimal_comma_is_named() {
    let (desk, solid) = (Desk::new(), "elasticity --grid hex:1 --young 1 --poisson 0.3 --fix left");
    desk.fails(&format!("{solid} --fix right:x=0,5"), "needs one value, and has 2");
    for option in ["--fix right:x=0,5", "--fix right=0,5,0,0", "--force right=1,5,0,0", "--young 2,1e5"] {
        desk.fails(&format!("{solid} {option}"), "write a decimal with a point");
    }
    for option in ["--fix left=20,5", "--convection left=7,7,20", "--end-time 0,5"] {
        desk.fails(&format!("heat --grid quad:1 {option}"), "write a decimal with a point");
    }
}
