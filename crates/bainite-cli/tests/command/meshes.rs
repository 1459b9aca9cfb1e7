//! Files that are easy to misread, and meshes that cannot mean what their maker meant.

use serde_json::json;

use crate::{Desk, TWO_SQUARES, assert_near};

#[test]
fn a_mesh_is_summarised() {
    let desk = Desk::new();
    desk.write("two.inp", TWO_SQUARES);
    let summary = desk.json("mesh two.inp");
    assert_eq!(summary["cells_by_type"], json!({"quad4": 2}));
    assert_eq!(summary["bounds"], json!([[0.0, 0.0, 0.0], [3.0, 1.0, 0.0]]));
    assert_eq!(summary["sets"]["far"], json!({"dimension": 0, "count": 2}));
    assert_near(&summary["measure"], 2.0, 1e-14);
    assert_near(&summary["quality"]["min"], 1.0, 1e-14);
    assert!(desk.text("mesh two.inp").contains("2 quad4"));
}

#[test]
fn a_deck_that_is_cut_off_is_an_error() {
    let (desk, options) = (Desk::with_inputs(), "--young 1 --poisson 0 --fix front --pressure back=1");
    assert_near(&desk.json(&format!("elasticity whole.inp {options}"))["reactions"]["front"][2], 6.0, 1e-8);
    desk.fails(&format!("elasticity cut.inp {options}"), "cut off");
}

#[test]
fn a_negative_physical_tag_reverses_a_curve() {
    let desk = Desk::with_inputs();
    for (mesh, set, reaction) in [
        ("neg_only2.2", "wall", -1.0),
        ("neg_only4.1", "wall", -1.0),
        ("neg2.2", "wall", -1.0),
        ("neg2.2", "plus", 1.0),
    ] {
        let line =
            format!("elasticity {mesh}.msh --plane-strain --young 1 --poisson 0.3 --fix left --pressure {set}=1");
        assert_near(&desk.json(&line)["reactions"]["left"][0], reaction, 1e-8);
    }
}

#[test]
fn blanks_and_parametric_nodes_are_read_as_the_formats_say() {
    let desk = Desk::with_inputs();
    let all_faces = desk.json("heat blank_surface.inp --fix BOT=0 --flux ALL=5");
    assert_near(&all_faces["heat_flows"]["BOT"], -30.0, 1e-9);
    let sets = json!({"E": {"dimension": 3, "count": 1}, "FIXED": {"dimension": 0, "count": 4}});
    assert_eq!(desk.json("mesh blanks.inp")["sets"], sets);
    assert_near(&desk.json("mesh param3.msh")["measure"], 1.0 / 6.0, 1e-14);
}
