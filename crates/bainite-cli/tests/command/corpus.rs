//! `bainite mesh`, and real files from other projects, which stay outside this one.

use std::io::Write;
use std::path::PathBuf;

use serde_json::{Map, Value, json};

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
fn real_files_are_read_and_solved_on() {
    let Some(folder) = std::env::var_os("BAINITE_MESH_CORPUS").map(PathBuf::from) else {
        // The test harness captures `eprintln!`, but not this.
        writeln!(std::io::stderr(), "NOT TRIED: real mesh files, because BAINITE_MESH_CORPUS is not set").unwrap();
        return;
    };
    let read = |name: &str| std::fs::read(folder.join(name)).unwrap();
    let expected: Map<String, Value> = serde_json::from_slice(&read("expected.json")).unwrap();
    assert!(!expected.is_empty());
    let desk = Desk::new();
    for (file, expected) in expected {
        desk.write(&file, read(&file));
        let summary = desk.json(&format!("mesh {file}"));
        for key in ["dimension", "cells", "cells_by_type", "sets"] {
            assert_eq!(summary[key], expected[key], "{file}: {key}");
        }
        let measure = expected["measure"].as_f64().unwrap();
        assert_near(&summary["measure"], measure, 1e-9);

        let line = format!("heat {file} --source 1 --fix-boundary 0 --device cpu --out u.vtu");
        if file == "bempp_sphere.msh" {
            desk.fails(&line, "nothing is fixed");
            continue;
        }
        // A coarse mesh may have no node inside, so order 1 may give zero. Order 2 holds it, and comes closer.
        let integrals = [1, 2].map(|order| desk.json(&format!("{line} --order {order}"))["integral"].as_f64().unwrap());
        assert!(0.0 <= integrals[0] && integrals[0] < integrals[1], "{file}: {integrals:?}");
    }
}
