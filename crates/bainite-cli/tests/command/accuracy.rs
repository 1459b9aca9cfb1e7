//! `estimated_error` and `--accuracy`.

use std::f64::consts::{FRAC_PI_2, PI};

use crate::{Desk, UNIT, assert_near, backends};

/// A mesh of six-node triangles over a map of the unit square, with its sides as surfaces.
fn mapped([across, along]: [usize; 2], map: impl Fn(f64, f64) -> [f64; 2]) -> String {
    let (node, mut text) = (|i: usize, j: usize| 1 + i + j * (2 * across + 1), String::from("*Node\n"));
    for (j, i) in (0..=2 * along).flat_map(|j| (0..=2 * across).map(move |i| (j, i))) {
        let [x, y] = map(i as f64 / (2 * across) as f64, j as f64 / (2 * along) as f64);
        text += &format!("{},{x},{y}\n", node(i, j));
    }
    text += "*Element, type=CPS6, elset=all\n";
    let halves = [[(0, 0), (2, 0), (2, 2), (1, 0), (2, 1), (1, 1)], [(0, 0), (2, 2), (0, 2), (1, 1), (1, 2), (0, 1)]];
    for cell in 0..2 * across * along {
        let (i, j) = (cell / 2 % across, cell / 2 / across);
        text += &format!(
            "{}{}\n",
            cell + 1,
            halves[cell % 2].map(|(a, b)| format!(",{}", node(2 * i + a, 2 * j + b))).concat()
        );
    }
    let mut side = |name, squares: Vec<usize>, half, face| {
        text += &format!("*Surface, name={name}\n");
        text.extend(squares.iter().map(|square| format!("{},S{face}\n", 2 * square + half)));
    };
    side("left", (0..along).map(|j| j * across).collect(), 2, 3);
    side("right", (1..=along).map(|j| j * across - 1).collect(), 1, 2);
    side("bottom", (0..across).collect(), 1, 1);
    side("top", (0..across).map(|i| (along - 1) * across + i).collect(), 2, 2);
    text
}

#[test]
fn accuracy_finds_the_stress_of_nafems_le1_from_a_coarse_mesh() {
    let desk = Desk::new();
    let line = "elasticity le1.inp --young 210e3 --poisson 0.3 --pressure right=-10 --fix bottom:y --fix top:x --probe 2,0 --device cpu";
    for divisions in [[2, 3], [2, 4], [2, 6], [3, 8]] {
        desk.write(
            "le1.inp",
            mapped(divisions, |s, t| {
                [(2.0 + 1.25 * s) * (FRAC_PI_2 * t).cos(), (1.0 + 1.75 * s) * (FRAC_PI_2 * t).sin()]
            }),
        );
        let (coarse, (fine, notes)) = (desk.json(line), desk.json_and_notes(&format!("{line} --accuracy 1%")));
        assert!(coarse["estimated_error"].as_f64().unwrap() > 0.01 && fine["estimated_error"].as_f64().unwrap() < 0.01);
        assert_near(&fine["stress_at"]["2,0"][1], 92.7, 0.01);
        assert_near(&fine["max_von_mises"], 92.7, 0.01);
        assert!(fine.get("unbounded_stress_at").is_none() && notes.is_empty(), "{notes}");
    }
}

#[test]
fn the_estimate_of_heat_is_near_the_true_error_with_the_flag_and_without() {
    let desk = Desk::new();
    // Half a ring, whose temperature is the logarithm of the radius.
    desk.write("ring.inp", mapped([3, 24], |s, t| [(PI * t).cos(), (PI * t).sin()].map(|x| (1.0 + 3.0 * s) * x)));
    for (backend, flag) in backends().into_iter().map(|own| (own, "--accuracy 0.05")).chain([("cpu".into(), "")]) {
        let report =
            desk.json(&format!("heat ring.inp --fix left=0 --fix right=1 --order 1 --device {backend} {flag}"));
        // The energy is the heat that flows, and the error's is its excess.
        let error = (report["heat_flows"]["right"].as_f64().unwrap().abs() * 4.0_f64.ln() / PI - 1.0).sqrt();
        assert_near(&report["estimated_error"], error, 0.3);
        assert_eq!(report["estimated_error"].as_f64().unwrap() < 0.05, !flag.is_empty());
    }
}

#[test]
fn a_stress_without_bound_is_named() {
    let desk = Desk::new();
    desk.write("bar.inp", mapped([4, 2], |s, t| [2.0 * s, t]));
    let line = "elasticity bar.inp --young 1 --poisson 0.3 --fix left --traction right=0,-1 --device cpu --accuracy 1%";
    let (report, notes) = desk.json_and_notes(line);
    assert!(
        notes.contains("grows without bound") && report["unbounded_stress_at"][0].as_f64().unwrap() < 0.02,
        "{report}"
    );
}

#[test]
fn other_cells_are_cut_alike_and_a_point_load_is_explained() {
    let desk = Desk::new();
    let (report, notes) = desk.json_and_notes(&format!("heat quad.msh {UNIT} --order 1 --device cpu --accuracy 5%"));
    assert!(notes.contains("cut alike") && report["estimated_error"].as_f64().unwrap() < 0.05, "{notes}");
    desk.write("bar.inp", mapped([2, 2], |s, t| [s, t]) + "*Nset, nset=tip\n25\n");
    desk.fails(
        "elasticity bar.inp --young 1 --poisson 0.3 --fix left --force tip=0,1 --device cpu --accuracy 1%",
        "no bound",
    );
    for wrong in ["1", "0", "-1%", "100%", "one"] {
        let output = desk.run(&format!("heat tri.msh {UNIT} --accuracy={wrong}"));
        assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("--accuracy"));
    }
}

#[test]
fn a_mesh_whose_nodes_are_all_fixed_is_not_called_exact() {
    let (desk, line) = (Desk::new(), format!("heat --grid tri:1 {UNIT} --device cpu"));
    let (report, notes) = desk.json_and_notes(&line);
    assert!(report.get("estimated_error").is_none() && notes.contains("every node is fixed"), "{notes}");
    // A quarter of a square's torsion constant.
    assert_near(&desk.json(&format!("{line} --accuracy 10%"))["integral"], 0.035_144, 0.02);
}

#[test]
fn free_warming_changes_neither_the_stress_nor_its_estimated_error() {
    let desk = Desk::new();
    desk.write(
        "ring.inp",
        mapped([2, 4], |s, t| [(FRAC_PI_2 * t).cos(), (FRAC_PI_2 * t).sin()].map(|x| (1.0 + s) * x)),
    );
    for body in ["--plane-stress --fix top:x", "--axisymmetric"] {
        let line = format!(
            "elasticity ring.inp {body} --fix bottom:y --young 2e5 --poisson 0.3 --pressure left=20 --device cpu"
        );
        let [cold, warm] =
            [0, 400].map(|degrees| desk.json(&format!("{line} --expansion 1e-5 --temperature-change {degrees}")));
        assert_near(&warm["estimated_error"], cold["estimated_error"].as_f64().unwrap(), 1e-4);
    }
}

#[test]
fn a_body_without_stress_is_not_refined_for_its_peak() {
    let (desk, steel) = (Desk::new(), "elasticity --grid tet:3 --young 210e3 --poisson 0.3 --device cpu --accuracy 1%");
    let warm = "--fix left:x --fix bottom:y --fix front:z --expansion 1e-5 --temperature-change 100";
    for (motion, solver) in [(warm, "direct"), (warm, "multigrid"), ("--fix left=1,0,0", "multigrid")] {
        let (report, notes) = desk.json_and_notes(&format!("{steel} {motion} --solver {solver}"));
        assert!(report["refinements"] == 0 && notes.is_empty(), "{motion} by {solver}: {report} {notes}");
    }
}

#[test]
fn the_tip_of_a_slender_ellipse_is_no_corner_and_a_thin_wall_no_point_load() {
    let desk = Desk::new();
    let hole = |s: f64, t: f64| {
        let growth = 40.0 * s.powi(3) + s;
        [(1.0 + growth) * (FRAC_PI_2 * t).cos(), (0.2 + growth) * (FRAC_PI_2 * t).sin()]
    };
    desk.write("hole.inp", mapped([6, 4], hole));
    let line =
        "elasticity hole.inp --young 1 --poisson 0.3 --fix bottom:y --fix top:x --pressure right=-1 --device cpu";
    let (report, notes) = desk.json_and_notes(&format!("{line} --accuracy 2%"));
    assert!(notes.is_empty(), "{notes}");
    // Inglis's 2 a / b, under equal tension along both axes.
    assert_near(&report["max_von_mises"], 10.0, 0.02);

    desk.write("wall.inp", mapped([4, 1], |s, t| [s, 0.01 * t]));
    let line = "heat wall.inp --convection top=1e3,0 --convection bottom=1e3,0 --source 8e4 --order 1 --device cpu";
    assert_near(&desk.json(&format!("{line} --accuracy 15%"))["max"], 1.4, 0.05);
}
