//! Files that are easy to misread, and meshes that cannot mean what their maker meant.

use std::fmt::Write;

use bainite::mesh::{Grid, Shape};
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

#[test]
fn a_defect_is_reported_with_its_position_and_no_analysis_accepts_it() {
    let desk = Desk::with_inputs();
    assert_near(&desk.json("heat frag.msh --fix left=100 --fix right=0")["heat_flows"]["left"], 50.0, 1e-9);
    assert_eq!(desk.json("mesh frag.msh")["defects"], json!([]));
    for (file, kind, remedy) in [
        ("nofrag.msh", "touching_bodies", "BooleanFragments"),
        ("touch.inp", "touching_bodies", "Merge their nodes"),
        ("overlap.msh", "overlap", "Move the parts apart"),
        ("hang.inp", "hanging_node", "transition cells"),
        ("hextet.inp", "mismatched_faces", "pyramids"),
    ] {
        // The two halves meet at x = 1, or overlap from x = 0.5 to there.
        let defect = desk.json(&format!("mesh {file}"))["defects"][0].take();
        assert_eq!(defect["kind"], kind, "{file}");
        let (middle, tolerance) = if kind == "overlap" { (0.75, 0.34) } else { (1.0, 1e-9) };
        assert_near(&defect["position"][0], middle, tolerance);
        assert!(desk.text(&format!("mesh {file}")).contains(defect["message"].as_str().unwrap()), "{file}");
        let flags = if kind == "touching_bodies" { "--mesh-only" } else { "--mesh-only --allow-touching" };
        for analysis in ["heat --fix-boundary 0", "elasticity --young 1 --poisson 0"] {
            desk.fails(&format!("{analysis} {file} {flags}"), remedy);
        }
    }
}

#[test]
fn bodies_may_touch_if_asked_and_a_slit_needs_no_asking() {
    let (desk, line) = (Desk::with_inputs(), "heat touch.inp --fix left1=100 --fix right2=0");
    desk.fails(line, "--allow-touching");
    assert_near(&desk.json(&format!("{line} --allow-touching"))["integral"], 100.0, 1e-9);
    // A slit runs from the middle of the left side to the centre, along the flow of heat.
    desk.write_grid("slit.inp", &[2, 2], &[0.0; 2], &[1.0; 2]);
    desk.write(
        "slit.inp",
        desk.read("slit.inp").replace("*Node\n", "*Node\n10,0,0.5\n").replace("\n3,4,5,", "\n3,10,5,"),
    );
    assert_eq!(desk.json("heat slit.inp --fix left=1")["dofs"], 10);
    assert_near(&desk.json("heat slit.inp --fix left=1 --fix right=0")["heat_flows"]["left"], 1.0, 1e-9);
}

#[test]
fn a_fold_is_found_among_300_000_cells() {
    let mesh = Grid::new(Shape::Tetrahedron, 37).spanning([0.0; 3], [37.0; 3]).build().unwrap();
    let mut nodes = mesh.nodes().to_vec();
    nodes.iter_mut().find(|node| node.map(f64::round) == [2.0; 3]).unwrap()[0] += 1.6;
    let mut text = String::from("*Node\n");
    nodes.iter().zip(1..).for_each(|([x, y, z], label)| writeln!(text, "{label},{x},{y},{z}").unwrap());
    text += "*Element, type=C3D4\n";
    for cell in 0..mesh.cell_count() {
        // Every cell is listed with a positive volume, so none is mirrored.
        let mut corners: [u32; 4] = mesh.cell(cell).1.try_into().unwrap();
        let edge = |k: usize, axis: usize| nodes[corners[k] as usize][axis % 3] - nodes[corners[0] as usize][axis % 3];
        if (0..3).map(|i| edge(1, i) * (edge(2, i + 1) * edge(3, i + 2) - edge(2, i + 2) * edge(3, i + 1))).sum::<f64>()
            < 0.0
        {
            corners.swap(0, 1);
        }
        let [a, b, c, d] = corners.map(|node| node + 1);
        writeln!(text, "{},{a},{b},{c},{d}", cell + 1).unwrap();
    }
    let desk = Desk::new();
    desk.write("fold.inp", text);
    desk.fails("mesh fold.inp", "folded over its neighbour");
}
