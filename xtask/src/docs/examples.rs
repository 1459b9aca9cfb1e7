//! Running every example on each backend.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::Instant;

use crate::Result;
use crate::cargo::{self, Program};

/// Runs the examples on the CPU and on the backends that `BAINITE_TEST_BACKENDS` names, each backend in its own
/// folder under `output`. Gives the CPU's folder.
pub fn run_all(output: &Path) -> Result<PathBuf> {
    // The whole workspace has the features of the tests' build, so nothing is compiled twice.
    let mut examples = cargo::build(&["build", "--workspace", "--examples"])?;
    examples.retain(|example| example.package == "bainite");
    let asked = std::env::var("BAINITE_TEST_BACKENDS").unwrap_or_default();
    let others = asked.split(',').map(str::trim).filter(|name| !["", "cpu"].contains(name));

    let mut runs = Vec::new();
    for backend in others.chain(["cpu"]) {
        std::fs::create_dir_all(output.join(backend))?;
        runs.extend(examples.iter().map(|example| (example, backend)));
    }
    let (waiting, failed) = (Mutex::new(runs.iter()), Mutex::new(Vec::new()));
    let next = || waiting.lock().unwrap().next();
    // Most of an example's time goes to compiling kernels, on one core.
    let workers = std::thread::available_parallelism()?.get().min(4);
    std::thread::scope(|scope| {
        for _ in 0..workers {
            scope.spawn(|| {
                while let Some(&(example, backend)) = next() {
                    if let Err(cause) = run_one(example, backend, &output.join(backend)) {
                        failed.lock().unwrap().push(format!("{} on {backend}: {cause}", example.name));
                    }
                }
            });
        }
    });
    match failed.into_inner()? {
        failed if failed.is_empty() => Ok(output.join("cpu")),
        failed => Err(format!("examples have failed:\n{}", failed.join("\n")).into()),
    }
}

fn run_one(example: &Program, backend: &str, folder: &Path) -> Result<()> {
    let start = Instant::now();
    let ended = Command::new(&example.path).env("BAINITE_DEVICE", backend).current_dir(folder).output()?;
    let printed = String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into_owned();
    println!("{:<24}{backend:<12}{:5.1} s", example.name, start.elapsed().as_secs_f64());
    std::fs::write(folder.join(&example.name).with_extension("log"), &printed)?;
    if ended.status.success() { Ok(()) } else { Err(format!("{}\n{printed}", ended.status).into()) }
}
