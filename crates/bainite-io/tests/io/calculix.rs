//! Decks of Debian's `calculix-ccx-test`, which stay outside this project.

use std::path::PathBuf;

#[test]
#[ignore = "needs BAINITE_CALCULIX_DECKS"]
fn the_liberties_in_calculixs_own_decks_are_read() {
    let folder =
        PathBuf::from(std::env::var_os("BAINITE_CALCULIX_DECKS").expect("BAINITE_CALCULIX_DECKS names a folder"));
    let shells =
        ["planestress", "rot4", "shell1", "shell1lin", "shell3", "shellf", "shellf2"].map(|name| (name, 4, "quad8"));
    for (name, cells, cell_type) in
        shells.into_iter().chain([("scheibe", 1, "quad8"), ("dloadlinI", 15, "hex8"), ("dloadlinIf", 15, "hex8")])
    {
        // Debian compresses the larger decks. With `-f` the others pass through.
        let paths = ["inp", "inp.gz"].map(|extension| folder.join(format!("{name}.{extension}")));
        let text = std::process::Command::new("gzip")
            .arg("-dcf")
            .args(paths.iter().find(|path| path.exists()))
            .output()
            .unwrap()
            .stdout;
        let mesh = bainite_io::parse_abaqus(&text, name).unwrap();
        assert_eq!((mesh.cell_count(), mesh.cell(0).0.name()), (cells, cell_type), "{name}");
    }
}
