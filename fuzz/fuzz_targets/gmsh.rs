//! Any bytes, read as a Gmsh file, give a mesh or an error.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(mesh) = bainite_io::parse_gmsh(bytes, "fuzz.msh") {
        assert_eq!(mesh.summary().cells, mesh.cell_count());
        assert!(mesh.defects().is_ok());
    }
});
