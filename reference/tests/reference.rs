//! Bainite against the values of MFEM, NGSolve, DOLFINx and scikit-fem.

use std::time::Instant;

use bainite::prelude::*;
use bainite_reference::{cases, select};
use bainite_testing::{devices, is_software, runs_on};
use serde_json::Value;
use tempfile::TempDir;

/// Embedded, so that the test also runs on a machine without this checkout.
const MESHES: [(&str, &[u8]); 5] = [
    ("tri.msh", include_bytes!("../meshes/tri.msh")),
    ("quad.msh", include_bytes!("../meshes/quad.msh")),
    ("tet.msh", include_bytes!("../meshes/tet.msh")),
    ("hex.msh", include_bytes!("../meshes/hex.msh")),
    ("wedge.msh", include_bytes!("../meshes/wedge.msh")),
];

/// Each problem and each cell, at what a GPU that software imitates can afford.
const IN_SOFTWARE: [&str; 8] = [
    "laplace/tri/3",
    "laplace/wedge/1",
    "elasticity/hex/1",
    "stokes/tri/2",
    "sipg/quad/2",
    "maxwell/tet/2",
    "maxwell/quad/3",
    "neo_hookean/tet/2",
];

fn expected() -> Value {
    serde_json::from_str::<Value>(include_str!("../reference.json")).unwrap()["cases"].take()
}

fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    let meshes = folder.path().join("meshes");
    std::fs::create_dir(&meshes).unwrap();
    MESHES.iter().for_each(|(name, bytes)| std::fs::write(meshes.join(name), bytes).unwrap());
    folder
}

/// Integers are equal, and reals agree to 1e-9 of the largest in their list.
fn agree(found: &Value, expected: &Value) -> bool {
    if expected.is_u64() {
        return found == expected;
    }
    let reals = |value: &Value| -> Vec<f64> {
        let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        list.iter().map(|real| real.as_f64().unwrap_or(f64::NAN)).collect()
    };
    let (found, expected) = (reals(found), reals(expected));
    let scale = expected.iter().fold(0.0_f64, |most, value| most.max(value.abs()));
    found.len() == expected.len() && found.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= 1e-9 * scale)
}

fn check(problem: &str) -> Result<()> {
    let (folder, expected, mut faults) = (folder(), expected(), Vec::new());
    for device in devices() {
        for case in select(&[problem])? {
            let is_affordable = !is_software(&device) || IN_SOFTWARE.contains(&&*case.key);
            if !runs_on(&device, is_affordable, "software takes only one or two cases of each problem") {
                continue;
            }
            let start = Instant::now();
            let found = case.compute(folder.path(), &device).map_err(|error| error.context(&device))?;
            println!("{} on {} took {:.2?}", case.key, device.kind(), start.elapsed());
            let expected = expected[&case.key]["values"].as_object().unwrap();
            assert_eq!(found.as_object().unwrap().len(), expected.len(), "{}", case.key);
            for (name, value) in expected.iter().filter(|(name, value)| !agree(&found[name], value)) {
                faults.push(format!("{} on {device}: {name} is {}, and not {value}", case.key, found[name]));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

#[test]
fn laplace_agrees() -> Result<()> {
    check("laplace")
}

#[test]
fn elasticity_agrees() -> Result<()> {
    check("elasticity")
}

#[test]
fn stokes_agrees() -> Result<()> {
    check("stokes")
}

#[test]
fn interior_penalty_agrees() -> Result<()> {
    check("sipg")
}

#[test]
fn maxwell_agrees() -> Result<()> {
    check("maxwell")
}

#[test]
fn neo_hookean_agrees() -> Result<()> {
    check("neo_hookean")
}

#[test]
fn every_reference_value_has_its_case() {
    let (cases, expected) = (cases(), expected());
    assert_eq!(cases.len(), expected.as_object().unwrap().len());
    assert!(cases.iter().all(|case| expected[&case.key].is_object()));
    assert!(IN_SOFTWARE.iter().all(|&key| expected[key].is_object()));
}

#[test]
fn a_wrong_key_or_folder_is_named() {
    assert!(select(&["laplace", "stoke/"]).err().unwrap().to_string().contains("\"stoke/\""));
    let error = cases()[0].compute(TempDir::new().unwrap().path(), &devices()[0]).unwrap_err();
    assert!(error.to_string().contains("tri.msh"), "{error}");
}
