//! The meshes that Gmsh makes: a graded part with holes, a bolted bracket of a million unknowns, and one of sheet metal.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bainite::prelude::*;

use crate::bench::{Bench, failure};

/// A file in the folder of this program.
pub fn beside_program(name: &str) -> Result<PathBuf> {
    let program = std::env::current_exe().map_err(|cause| failure(format!("cannot find this program: {cause}")))?;
    Ok(program.with_file_name(name))
}

/// The file `name` beside this program. If it is not there, `command` makes it, with its path as the last argument.
fn made(name: &str, command: &[&str]) -> Result<PathBuf> {
    let (whole, partial) = (beside_program(name)?, beside_program(&format!("unfinished-{name}"))?);
    if whole.exists() {
        return Ok(whole);
    }
    eprintln!("Gmsh is making {}", whole.display());
    let make = || {
        let mut maker = Command::new(command[0]);
        maker.args(&command[1..]).arg(&partial).current_dir(Path::new(env!("CARGO_MANIFEST_DIR")));
        match maker.stdout(Stdio::null()).status()? {
            status if status.success() => std::fs::rename(&partial, &whole),
            status => Err(std::io::Error::other(status.to_string())),
        }
    };
    make().map_err(|cause| {
        failure(format!(
            "cannot run `{0} {name}` in `benches`: {cause}. Install Gmsh with `pip install gmsh`, or run that \
             elsewhere and pass `--mesh {name}`.",
            command.join(" ")
        ))
    })?;
    Ok(whole)
}

/// The deck of the bracket, which is held at `BOLTS` and pressed on `LOADED`.
pub fn bracket_deck() -> Result<PathBuf> {
    made("bracket.inp", &["python3", "make_big_deck.py", "--unknowns", "1000000"])
}

impl Bench<'_> {
    fn read(&mut self, file: impl FnOnce() -> Result<PathBuf>) -> Result<Mesh> {
        let mesh = match self.mesh.take() {
            Some(mesh) => mesh,
            None => read_mesh(self.options.mesh.clone().map_or_else(file, Ok)?)?,
        };
        Ok(self.mesh.insert(mesh).clone())
    }

    /// The file that was asked for, or the part.
    pub fn part(&mut self) -> Result<Mesh> {
        self.read(|| made("part.msh", &["gmsh", "-3", "part.geo", "-o"]))
    }

    /// The file that was asked for, or the bracket.
    pub fn bracket(&mut self) -> Result<Mesh> {
        self.read(bracket_deck)
    }

    /// The file that was asked for, or the bracket of sheet metal.
    pub fn thin_bracket(&mut self) -> Result<Mesh> {
        self.read(|| made("thin.msh", &["python3", "thin_bracket.py", "1.5"]))
    }
}
