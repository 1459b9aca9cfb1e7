//! A folder that repeats the benchmarks and the device tests on a machine without Rust.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::Result;
use crate::cargo::{build, build_tests, run};

const ARCHIVE: &str = "programs.tar.gz";

/// The test programs that use a device. Each embeds its data.
const TESTS: [&str; 3] = ["conformance", "command", "reference"];

pub fn pack(folder: &Path) -> Result<()> {
    if folder.join("run").exists() && !folder.join(ARCHIVE).exists() {
        return Err(format!("{} already has another file named `run`", folder.display()).into());
    }
    fs::create_dir_all(folder).map_err(|cause| format!("cannot make {}: {cause}", folder.display()))?;
    let programs = build(&["build", "--release", "--package", "bainite-bench", "--package", "bainite-cli"])?;
    // The tests are the ones that `cargo xtask test` runs, with their debug assertions.
    let tests = build_tests()?.into_iter().filter(|test| test.is_test && TESTS.contains(&test.name.as_str()));

    let staging = programs.first().ok_or("no program was built")?.path.with_file_name("pack");
    _ = fs::remove_dir_all(&staging);
    fs::create_dir(&staging)?;
    for program in programs.into_iter().chain(tests) {
        let name = if program.is_test { format!("test-{}-{}", program.package, program.name) } else { program.name };
        run(Command::new("strip").arg("-o").arg(staging.join(name)).arg(program.path))?;
    }
    let bench = staging.with_file_name(format!("bainite-bench{}", std::env::consts::EXE_SUFFIX));
    run(Command::new(&bench).arg("--make-bracket"))?;
    fs::copy(bench.with_file_name("bracket.inp"), staging.join("bracket.inp"))?;
    // Each program holds the whole library, and shrinks to a third.
    let archive = folder.join(ARCHIVE);
    run(Command::new("tar").arg("-czf").arg(&archive).arg("-C").arg(&staging).arg("."))?;
    fs::remove_dir_all(&staging)?;
    fs::write(folder.join("run"), include_str!("run.sh"))?;
    run(Command::new("chmod").arg("+x").arg(folder.join("run")))?;
    let size = archive.metadata()?.len() as f64 / f64::from(1 << 20);
    println!("packed {size:.1} MiB into {0}; `{0}/run --help` says how to use it", folder.display());
    Ok(())
}
