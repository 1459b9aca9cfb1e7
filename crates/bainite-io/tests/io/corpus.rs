//! Real files from other projects, which stay outside this one.

use std::path::PathBuf;

use bainite_io::read_mesh;
use serde_json::{Map, Value, json};

#[test]
#[ignore = "needs BAINITE_MESH_CORPUS"]
fn real_files_give_the_values_of_other_readers() {
    let folder = PathBuf::from(std::env::var_os("BAINITE_MESH_CORPUS").expect("BAINITE_MESH_CORPUS names a folder"));
    let expected: Map<String, Value> =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    assert!(!expected.is_empty());
    for (file, expected) in expected {
        let mesh = read_mesh(folder.join(&file)).unwrap();
        let summary = mesh.summary();
        let types = summary.cells_by_type.iter().map(|(cell_type, count)| (cell_type.to_string(), json!(count)));
        let sets = summary.sets.iter().map(|s| (s.key.clone(), json!({"dimension": s.dimension, "count": s.count})));
        assert_eq!(json!(summary.dimension), expected["dimension"], "{file}");
        assert_eq!(json!(summary.cells), expected["cells"], "{file}");
        assert_eq!(Value::Object(types.collect()), expected["cells_by_type"], "{file}");
        assert_eq!(Value::Object(sets.collect()), expected["sets"], "{file}");
        let error = summary.measure / expected["measure"].as_f64().unwrap() - 1.0;
        assert!(error.abs() < 1e-11, "{file}: the measure is off by {error:e}");
        for set in summary.sets.iter().filter(|set| set.kind == bainite_mesh::SetKind::Facets) {
            assert_eq!(mesh.facet_set(&set.key).unwrap().len(), set.count, "{file}: {}", set.key);
        }
    }
}
