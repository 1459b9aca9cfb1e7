use serde_json::Value;

use crate::{Desk, TWO_SQUARES, assert_near, backends};

/// Compares with other libraries' values: at every order on the CPU, and up to `order_on_gpu` elsewhere.
fn check_reference(cell: &str, order_on_gpu: usize) {
    let reference: Value = serde_json::from_str(include_str!("../../../../reference/heat.json")).unwrap();
    let desk = Desk::new();
    for device in backends() {
        for order in 1..=if device == "cpu" { 3 } else { order_on_gpu } {
            let case = &reference["cases"][format!("{cell}/{order}")];
            let line = format!("heat {cell}.msh --order {order} --device {device}");
            let result = desk.json(&format!("{line} --quadrature-degree {}", case["quadrature_degree"]));
            assert_eq!((&result["device"], &result["dofs"]), (&device.as_str().into(), &case["dofs"]), "{line}");
            assert_near(&result["integral"], case["integral_u"].as_f64().unwrap(), 1e-9);
            if let (Some(integral), "cpu") = (case["standard_gauss"]["integral_u"].as_f64(), device.as_str()) {
                assert_near(&desk.json(&line)["integral"], integral, 1e-9);
            }
        }
    }
}

#[test]
fn triangles_agree_with_other_libraries() {
    check_reference("tri", 2);
}

#[test]
fn quadrilaterals_agree_with_other_libraries() {
    check_reference("quad", 2);
}

#[test]
fn tetrahedra_agree_with_other_libraries() {
    check_reference("tet", 2);
}

#[test]
fn hexahedra_agree_with_other_libraries() {
    check_reference("hex", 2);
}

#[test]
fn wedges_agree_with_other_libraries() {
    check_reference("wedge", 0);
}

#[test]
fn a_parabola_is_exact_at_order_two() {
    // u = 1 + 2 x - 3 x (1 - x) / 4
    let desk = Desk::new();
    for grid in ["tri:3", "quad:3", "tet:2", "hex:2"] {
        let line = "heat --order 2 --conductivity 2 --source -3e0 --fix left=1 --fix right=3 --device cpu";
        let result = desk.json(&format!("{line} --grid {grid}"));
        assert_near(&result["integral"], 1.875, 1e-9);
        assert_near(&result["min"], 1.0, 1e-9);
        assert_near(&result["max"], 3.0, 1e-9);
    }
}

#[test]
fn the_report_has_sizes_and_times_and_the_file_has_the_field() {
    let desk = Desk::new();
    let result = desk.json("heat --grid quad:8 --out u.vtu");
    assert_eq!((&result["dofs"], &result["entries"]), (&81.into(), &625.into()));
    assert!(result["iterations"].as_u64().unwrap() > 0);
    for phase in ["open", "mesh", "setup", "assemble", "solve", "output", "compile"] {
        assert!(result["time_ms"][phase].as_f64().unwrap() >= 0.0);
    }
    assert!(desk.read("u.vtu").contains("Name=\"temperature\""));
    assert!(desk.text("heat --grid quad:8").lines().any(|line| line.split_whitespace().eq(["dofs", "81"])));
}

#[test]
fn single_precision_stops_at_what_rounding_allows() {
    let desk = Desk::new();
    let exact = desk.json("heat --grid quad:40 --device cpu")["integral"].as_f64().unwrap();
    for device in backends() {
        let result = desk.json(&format!("heat --grid quad:40 --precision f32 --device {device}"));
        assert_eq!(result["precision"], "f32");
        assert_near(&result["integral"], exact, 1e-4);
    }
}

#[test]
fn node_sets_hold_parts_of_different_materials() {
    // Each square has u = F x (2 - x) / (2 K) above its fixed value.
    let desk = Desk::new();
    desk.write("two.inp", TWO_SQUARES);
    let result = desk.json("heat two.inp --order 2 --fix near=0 --fix far=1 --conductivity second=4 --conductivity 2");
    assert_near(&result["integral"], 1.0 / 6.0 + 1.0 + 1.0 / 12.0, 1e-9);
    assert_near(&result["max"], 1.125, 1e-9);
}
