//! The graded mesh of a part with holes, which Gmsh makes from `part.geo`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bainite::prelude::*;

use crate::bench::{Bench, failure};

/// The mesh's file, which is made if it is not there.
fn file() -> Result<PathBuf> {
    let benches = Path::new(env!("CARGO_MANIFEST_DIR"));
    let target = benches.with_file_name("target");
    let (whole, partial) = (target.join("part.msh"), target.join("unfinished-part.msh"));
    if whole.exists() {
        return Ok(whole);
    }
    eprintln!("Gmsh is making {}", whole.display());
    let make = || {
        std::fs::create_dir_all(&target)?;
        let mut gmsh = Command::new("gmsh");
        let status =
            gmsh.arg("-3").arg(benches.join("part.geo")).arg("-o").arg(&partial).stdout(Stdio::null()).status()?;
        if status.success() {
            std::fs::rename(&partial, &whole)
        } else {
            Err(std::io::Error::other(status.to_string()))
        }
    };
    make().map_err(|cause| {
        failure(format!(
            "cannot run gmsh: {cause}. Install it with `pip install gmsh`, or make the mesh elsewhere with \
             `gmsh -3 benches/part.geo -o part.msh` and pass `--mesh part.msh`."
        ))
    })?;
    Ok(whole)
}

impl Bench<'_> {
    /// The file that was asked for, or the part.
    pub fn part(&mut self) -> Result<Mesh> {
        let mesh = match self.mesh.take() {
            Some(mesh) => mesh,
            None => read_mesh(self.options.mesh.clone().map_or_else(file, Ok)?)?,
        };
        Ok(self.mesh.insert(mesh).clone())
    }
}
