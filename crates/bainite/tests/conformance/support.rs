//! Meshes and comparisons that the tests share.

use bainite::prelude::*;
use bainite::sparse::HostMatrix;

/// The unit square or cube with perturbed nodes, and with nodes and cells in a random order and rotation.
pub fn irregular(shape: Shape, divisions: usize, seed: u64) -> Mesh {
    Grid::new(shape, divisions).build().unwrap().perturbed(0.15, seed).unwrap().shuffled(seed)
}

/// Asserts that two lists agree within `tolerance` of the largest expected magnitude.
#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64, what: impl std::fmt::Display) {
    assert_eq!(found.len(), expected.len(), "{what}: the lengths differ");
    let scale = expected.iter().fold(0.0_f64, |most, value| most.max(value.abs()));
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).abs() <= tolerance * scale, "{what}: entry {index} is {found}, and not {expected}");
    }
}

/// Numbers between -1 and 1 without any order.
pub fn noise(len: usize, seed: u64) -> Vec<f64> {
    let mix = |x: u64| (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (1..=len as u64).map(|i| mix(mix(mix(i) ^ seed)) as i64 as f64 / i64::MAX as f64).collect()
}

/// Asserts that two matrices agree at every entry that either stores, within `tolerance` of the largest.
#[track_caller]
pub fn assert_same_matrix(found: &HostMatrix, expected: &HostMatrix, tolerance: f64, what: impl std::fmt::Display) {
    assert_eq!([found.rows(), found.columns()], [expected.rows(), expected.columns()], "{what}: the shapes differ");
    let entries = found.triplets().chain(expected.triplets());
    let (found, expected): (Vec<_>, Vec<_>) = entries.map(|(i, j, _)| (found.get(i, j), expected.get(i, j))).unzip();
    assert_close(&found, &expected, tolerance, what);
}
