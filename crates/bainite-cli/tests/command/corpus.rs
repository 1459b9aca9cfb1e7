//! Real files from other projects, which stay outside this one.

use std::path::PathBuf;

use serde_json::{Map, Value};

use crate::{Desk, UNIT, assert_near};

#[test]
#[ignore = "needs BAINITE_MESH_CORPUS"]
fn real_files_are_read_and_solved_on() {
    let folder = PathBuf::from(std::env::var_os("BAINITE_MESH_CORPUS").expect("BAINITE_MESH_CORPUS is not set"));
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

        let line = format!("heat {file} {UNIT} --device cpu --out u.vtu");
        // The first is a closed surface, and the second has two instances in one place.
        let refused = [("bempp_sphere.msh", "nothing is fixed"), ("fmp_twoinstances.inp", "Cells overlap")];
        if let Some((_, cause)) = refused.iter().find(|(name, _)| *name == file) {
            desk.fails(&line, cause);
            continue;
        }
        // A coarse mesh may have no node inside, so order 1 may give zero. Order 2 holds it, and comes closer.
        let integrals = [1, 2].map(|order| desk.json(&format!("{line} --order {order}"))["integral"].as_f64().unwrap());
        assert!(0.0 <= integrals[0] && integrals[0] < integrals[1], "{file}: {integrals:?}");
    }
}
