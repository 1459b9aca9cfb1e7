//! Any bytes, read as an Abaqus file, give a mesh or an error.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(mesh) = bainite_io::parse_abaqus(bytes, "fuzz.inp") {
        assert_eq!(mesh.summary().cells, mesh.cell_count());
        assert!(mesh.defects().is_ok());
    }
});
