//! What the command assumes where an option is not given.

use crate::{Desk, TWO_SQUARES, assert_near};

#[test]
fn solids_have_at_least_order_two() {
    // By beam theory the tip sinks by 3.05, the stress is 480 and the first frequency is 418.
    let (desk, steel) = (Desk::with_inputs(), "--young 210e3 --poisson 0.3 --fix left --device cpu");
    for beam in ["beam10.inp", "beam20.inp"] {
        let result = desk.json(&format!("elasticity {beam} {steel} --force right=0,0,-100"));
        assert_near(&result["max_displacement"], 3.05, 0.015);
        assert_near(&result["max_von_mises"], 480.0, 0.03);
    }
    let modes = desk.json(&format!("modes beam10.inp {steel} --density 7.85e-9 --count 2"));
    assert_near(&modes["frequencies"][0], 418.0, 0.01);
    assert_eq!(desk.json(&format!("elasticity --grid hex:2 {steel}"))["dofs"], 3 * 125);
    assert_eq!(desk.json(&format!("elasticity --grid hex:2 {steel} --order 1"))["dofs"], 3 * 27);
}

#[test]
fn heat_has_the_highest_order_of_the_cells() {
    let desk = Desk::new();
    let curved = "*Node\n9,2.5,0\n10,3,.5\n11,2.5,.5\n*Element, type=CPS6\n30,5,6,7,9,10,11\n";
    desk.write("mixed.inp", TWO_SQUARES.replace("*Element, type=CPS4, elset=second\n20,5,6,7,8\n", curved));
    for (mesh, order) in [("quad.msh", 1), ("mixed.inp", 2), ("mixed.inp --order 1", 1)] {
        assert_eq!(desk.json(&format!("heat {mesh} --fix-boundary 0 --device cpu"))["order"], order);
    }
}

#[test]
fn a_fixed_boundary_leaves_out_the_faces_that_other_options_name() {
    let desk = Desk::new();
    let result = desk.json("heat --grid quad:4 --fix-boundary 0 --flux left=2 --source 1 --device cpu");
    assert_near(&result["heat_flows"]["boundary"], -3.0, 1e-9);
    // Four such problems add up to a square at 100, so each has a quarter of its integral.
    let result = desk.json("heat --grid quad:16 --order 2 --fix top=100 --fix-boundary 0 --device cpu");
    assert_near(&result["integral"], 25.0, 2e-3);
    assert_near(&result["heat_flows"]["top"], -result["heat_flows"]["boundary"].as_f64().unwrap(), 1e-8);
}

#[test]
fn a_source_on_a_set_heats_only_that_set() {
    let desk = Desk::new();
    desk.write_grid("pair.inp", &[2, 2], &[0.0; 2], &[1.0; 2]);
    assert_near(&desk.json("heat pair.inp --source lower=6 --fix top=0")["heat_flows"]["top"], -3.0, 1e-9);
}

#[test]
fn there_is_no_source_and_unnamed_faces_are_insulated() {
    let desk = Desk::with_inputs();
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
    let desk = Desk::with_inputs();
    for line in ["elasticity quad.msh --thickness 100", "elasticity --grid tri:2", "modes wall.inp"] {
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
