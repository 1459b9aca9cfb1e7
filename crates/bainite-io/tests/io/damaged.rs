//! Files that were cut short or garbled.

use bainite_io::{parse_abaqus, parse_gmsh};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::{GMSH_SAMPLES, sample};

#[test]
fn every_truncation_gives_an_error_or_the_whole_mesh() {
    for name in GMSH_SAMPLES {
        let bytes = std::fs::read(sample(name)).unwrap();
        let whole = parse_gmsh(&bytes, name).unwrap().summary();
        for length in 0..bytes.len() {
            match parse_gmsh(&bytes[..length], name) {
                Ok(mesh) => assert_eq!(mesh.summary(), whole, "{name} cut at {length}"),
                Err(error) => {
                    let has_place = [", line ", ", byte "].iter().any(|place| error.to_string().contains(place));
                    assert!(has_place && error.to_string().starts_with(name), "{error}");
                }
            }
        }
    }
}

const INSERTIONS: [&[u8]; 10] =
    [b"", b"0", b"-1", b"9", b"4294967296", b"1e308", b"\n", b",", b" ", b"\xff\xff\xff\x7f\xff\xff\xff\x7f"];

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_garbled_file_gives_a_valid_mesh_or_an_error_that_names_it(
        file in 0..12usize,
        edits in prop::collection::vec((any::<Index>(), 0..9usize, 0..INSERTIONS.len()), 1..4),
    ) {
        let name = GMSH_SAMPLES.iter().chain(&["sector_22.msh", "sector_41_binary.msh"]).nth(file).unwrap_or(&"bracket.inp");
        let mut bytes = std::fs::read(sample(name)).unwrap();
        for (place, removed, inserted) in edits {
            let start = place.index(bytes.len() - removed);
            bytes.splice(start..start + removed, INSERTIONS[inserted].iter().copied());
        }
        match if name.ends_with("inp") { parse_abaqus(&bytes, name) } else { parse_gmsh(&bytes, name) } {
            Ok(mesh) => prop_assert!(mesh.measure() > 0.0 && mesh.with_nodes(mesh.nodes()).is_ok() && mesh.defects().is_ok()),
            Err(error) => prop_assert!(error.to_string().starts_with(name), "{error}"),
        }
    }
}
