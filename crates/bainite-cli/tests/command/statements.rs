//! What a file states is applied or refused.

use std::f64::consts::{LN_2, PI, TAU};
use std::fmt::Write;

use crate::{Desk, assert_near, backends};

const STEEL: &str = "--young 210e3 --poisson 0.3";

#[test]
fn plane_stress_and_thickness_come_from_the_deck_unless_an_option_says_otherwise() {
    // A sheet of 100 by 10 by 2, pulled by 1000.
    let (desk, line) = (Desk::with_inputs(), format!("elasticity sheet.inp {STEEL} --fix left:x --fix bottom:y"));
    let stretch = 50.0 * 100.0 / 210e3;
    for (options, expected, is_noted) in [
        ("", stretch, false),
        ("--plane-stress", stretch, false),
        ("--plane-strain", 0.91 * stretch, true),
        ("--thickness 4", 0.5 * stretch, true),
        ("--mesh-only --plane-stress", 2.0 * stretch, true),
    ] {
        let (result, notes) = desk.json_and_notes(&format!("{line} --force right=1000,0 {options}"));
        assert_near(&result["displacement_max"][0], expected, 1e-8);
        assert_eq!(!notes.is_empty(), is_noted, "{options}: {notes}");
    }
    assert_near(&desk.json(&format!("{line} --force right=1000,0"))["max_von_mises"], 50.0, 1e-8);
    desk.write("slice.inp", desk.read("sheet.inp").replace("CPS4", "CPE4"));
    let slice = desk.json(&format!("{} --force right=1000,0", line.replace("sheet", "slice")));
    assert_near(&slice["displacement_max"][0], 0.91 * stretch, 1e-8);
    desk.write("both.inp", desk.read("sheet.inp").replace("2, 2, 5,", "*Element, type=CPE4, elset=ALL\n2, 2, 5,"));
    desk.fails(&line.replace("sheet", "both"), "plane stress and plane strain");
}

#[test]
fn each_section_has_its_own_thickness() {
    let desk = Desk::with_inputs();
    desk.write("step.inp", desk.read("sheet.inp") + "*Solid Section, elset=B, material=STEEL\n5\n");
    let compliance = 50.0 / 20.0 + 50.0 / 50.0;
    for device in backends() {
        let heat = desk.json(&format!("heat step.inp --fix left=1 --fix right=0 --device {device}"));
        assert_near(&heat["heat_flows"]["left"], 1.0 / compliance, 1e-8);
    }
    let pulled = desk.json("elasticity step.inp --young 1 --poisson 0 --fix left --force right=1,0");
    assert_near(&pulled["max_displacement"], compliance, 1e-8);
    assert_near(&desk.json("heat quad.msh --thickness 3 --fix left=1 --fix right=0")["heat_flows"]["left"], 3.0, 1e-8);
}

#[test]
fn axisymmetric_elements_make_a_body_of_revolution() {
    // A tube with radii of 10 and 20, and a height of 2.
    let desk = Desk::with_inputs();
    for device in backends() {
        let result = desk.json(&format!("heat tube.inp --fix left=100 --fix right=0 --device {device}"));
        assert_near(&result["heat_flows"]["left"], 200.0 * TAU / LN_2, 1e-5);
    }
    let line = format!("elasticity tube.inp {STEEL} --pressure left=100");
    let clamped = desk.json(&format!("{line} --fix bottom"));
    assert_near(&clamped["strain_energy"], 5.27, 1e-3);
    assert_near(&clamped["max_von_mises"], 156.6, 1e-3);
    let lame = desk.json(&format!("{line} --fix bottom:y --fix top:y"));
    assert_near(&lame["max_displacement"], 1.3 / 210e3 * 100.0 / 3.0 * 44.0, 1e-4);
    desk.fails("heat tube.inp --fix left=1 --thickness 2", "has no --thickness");
}

#[test]
fn the_axis_is_no_part_of_the_surface() {
    // A long rod has u = (1 - r²) / 4, and a lid of the same temperature would spoil that.
    let (desk, line) = (Desk::new(), "heat --grid quad:2 --order 2 --axisymmetric --source 1");
    let rod = desk.json(&format!("{line} --fix-boundary 0 --flux top=0 --flux bottom=0"));
    assert_near(&rod["max"], 0.25, 1e-9);
    assert_near(&rod["heat_flows"]["boundary"], -PI, 1e-9);
    desk.fails(&format!("{line} --convection left=1,0"), "it lies on the axis");
}

/// A Gmsh file of quadrilaterals on a map of the unit square, whose side `right` repeats `left`. It lacks the column
/// of cells `gap`.
fn periodic_mesh([nx, ny]: [usize; 2], gap: Option<usize>, map: impl Fn(f64, f64) -> [f64; 2]) -> String {
    let node = |i: usize, j: usize| 1 + i + j * (nx + 1);
    let mut text = String::from("$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$PhysicalNames\n4\n");
    text += "1 1 \"left\"\n1 2 \"right\"\n1 3 \"bottom\"\n1 4 \"top\"\n$EndPhysicalNames\n";
    writeln!(text, "$Nodes\n{}", node(nx, ny)).unwrap();
    for (j, i) in (0..=ny).flat_map(|j| (0..=nx).map(move |i| (j, i))) {
        let [x, y] = map(i as f64 / nx as f64, j as f64 / ny as f64);
        writeln!(text, "{} {x} {y} 0", node(i, j)).unwrap();
    }
    let (line, mut elements) = (|set: usize, a, b| format!("1 2 {set} {set} {a} {b}"), Vec::new());
    elements.extend((0..ny).flat_map(|j| [(1, 0), (2, nx)].map(|(set, i)| line(set, node(i, j), node(i, j + 1)))));
    for i in (0..nx).filter(|&i| Some(i) != gap) {
        elements.extend([(3, 0), (4, ny)].map(|(set, j)| line(set, node(i, j), node(i + 1, j))));
        let cell = |j| format!("3 2 5 5 {} {} {} {}", node(i, j), node(i + 1, j), node(i + 1, j + 1), node(i, j + 1));
        elements.extend((0..ny).map(cell));
    }
    writeln!(text, "$EndNodes\n$Elements\n{}", elements.len()).unwrap();
    elements.iter().zip(1..).for_each(|(element, tag)| writeln!(text, "{tag} {element}").unwrap());
    writeln!(text, "$EndElements\n$Periodic\n1\n1 2 1\n{}", ny + 1).unwrap();
    (0..=ny).for_each(|j| writeln!(text, "{} {}", node(nx, j), node(0, j)).unwrap());
    text + "$EndPeriodic\n"
}

#[test]
fn periodic_sides_pass_heat() {
    let desk = Desk::with_inputs();
    for device in backends() {
        let result = desk.json(&format!("heat per.msh --fix left=100 --flux right=10 --device {device}"));
        assert_near(&result["max"], 100.0, 1e-9);
        assert_near(&result["heat_flows"]["left"], -10.0, 1e-9);
    }
    assert_near(&desk.json("heat per.msh --fix left=100 --flux right=10 --mesh-only")["max"], 110.0, 1e-9);
    assert_near(&desk.json("heat per.msh --source 1 --fix-boundary 0 --order 2")["integral"], 1.0 / 12.0, 1e-9);
    desk.fails("heat per.msh --fix left=1 --fix right=0", "$Periodic");
    // Only the periodicity holds the right part.
    desk.write("halves.msh", periodic_mesh([4, 1], Some(1), |x, y| [x, y]));
    assert_near(&desk.json("heat halves.msh --source 1 --fix left=0")["heat_flows"]["left"], -0.75, 1e-9);
    let early = desk.json("heat per.msh --flux left=1 --end-time 1e-4 --steps 2");
    assert_near(&early["integral"], 1e-4, 1e-9);
    assert_eq!(early["min"], 0.0);
}

#[test]
fn an_endless_layer_shears_and_rings_as_theory_says() {
    let (desk, layer) = (Desk::new(), "layer.msh --plane-strain --young 2.6 --poisson 0.3 --fix bottom");
    desk.write("layer.msh", periodic_mesh([2, 8], None, |x, y| [0.2 * x, y]));
    let sheared = desk.json(&format!("elasticity {layer} --traction top=1,0"));
    assert_near(&sheared["max_displacement"], 1.0, 1e-8);
    assert_near(&sheared["reactions"]["bottom"][0], -0.2, 1e-8);
    assert_near(&desk.json(&format!("modes {layer} --density 1 --count 1"))["frequencies"][0], 0.25, 1e-5);
    desk.fails(&format!("elasticity {layer}:y"), "move along x");
}

#[test]
fn a_periodic_sector_is_a_whole_ring() {
    // The periodicity stops both slides, so a support need only stop the turn.
    let (desk, line) =
        (Desk::new(), "elasticity ring.msh --plane-strain --young 1000 --poisson 0.3 --pressure bottom=3");
    let sector = |s: f64, t: f64| [(1.0 + t) * (0.5 * s).cos(), (1.0 + t) * (0.5 * s).sin()];
    desk.write("ring.msh", periodic_mesh([12, 6], None, sector));
    assert_near(&desk.json(&format!("{line} --fix left:y"))["max_displacement"], 1.3 / 1000.0 * 4.4, 2e-3);
    desk.fails(line, "turn");
}

#[test]
fn what_is_not_built_is_refused_with_its_line() {
    let desk = Desk::with_inputs();
    let modes = format!("{STEEL} --density 7.85e-9 --count 1");
    desk.fails(&format!("modes shell.inp {modes} --fix clamp"), "shell.inp, line 27: *Element, type=S4R");
    desk.fails(&format!("modes mass.inp {modes} --fix left"), "mass.inp, line 203: *Element, type=MASS");
    desk.fails("heat tie.inp --fix left1=100 --fix right2=0", "tie.inp, line 51: *Tie");
    assert_near(&desk.json(&format!("modes mass.inp {modes} --fix left --mesh-only"))["frequencies"][0], 418.0, 0.01);
    // Plasticity has no bearing on heat.
    desk.write("plastic.inp", desk.read("sheet.inp") + "*Plastic\n200, 0\n");
    desk.fails(&format!("elasticity plastic.inp {STEEL} --fix left"), "*Plastic");
    assert_near(&desk.json("heat plastic.inp --fix left=1 --fix right=0")["heat_flows"]["left"], 0.2, 1e-9);
}

#[test]
fn several_materials_need_a_value_each() {
    let (desk, line) = (Desk::with_inputs(), "elasticity twomat.inp --poisson 0 --fix left --force right=1,0,0");
    desk.fails(&format!("{line} --young 210e3"), "RUBBER in the set \"B\"");
    desk.fails(&format!("{line} --young ALL=210e3"), "one value for all");
    desk.fails("heat twomat.inp --fix left=1", "--conductivity SET=VALUE");
    desk.fails(
        "heat twomat.inp --conductivity A=1 --conductivity B=2 --end-time 1 --capacity 3",
        "--capacity SET=VALUE",
    );
    desk.fails("modes twomat.inp --young A=210e3 --young B=10 --poisson 0 --density 7.85e-9", "--density SET=VALUE");
    assert_near(&desk.json(&format!("{line} --young 210e3 --young B=10"))["max_displacement"], 0.1, 1e-4);
    assert_near(&desk.json(&format!("{line} --young 10 --mesh-only"))["max_displacement"], 0.2, 1e-8);
}
