//! The command as a process, from the mesh file to the result's file.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use bainite::prelude::*;
use serde_json::Value;

use crate::bench::{Bench, Case, failure};
use crate::meshes::{beside_program, bracket_deck};

pub const CASES: [Case; 2] = [Case { name: "job-bracket", run: bracket }, Case { name: "job-small", run: small }];

const STEEL: &str = "--young 210e3 --poisson 0.3";

fn bracket(bench: &mut Bench) -> Result<()> {
    let deck = bench.options.mesh.clone().map_or_else(bracket_deck, Ok)?;
    let mesh = bench.bracket()?;
    let (space, u) = Space::scalar(&mesh, "u", Lagrange(1), &bench.device)?;
    let along_x = Form::new(&space).on_facet_set("LOADED", |p: &Point| p.unknown(u).value() + p.normal()[0]);
    let balance = ("BOLTS", along_x.integrate(&space.zeros()?)?);
    measure(bench, &deck.canonicalize()?, "--order 2 --fix BOLTS --pressure LOADED=1 --out bracket.vtu", balance)
}

/// The README's example.
fn small(bench: &mut Bench) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mesh = folder.path().join("link.msh");
    std::fs::write(&mesh, include_bytes!("../../crates/bainite/examples/meshes/link.msh"))?;
    measure(bench, &mesh, "--fix clamp --force end=8000,0,0 --plot link.png --out link.vtu", ("clamp", -8000.0))
}

/// Runs `bainite elasticity` from empty caches, once over its own output, and then five times without. The reaction on `support` along x is `force`.
fn measure(bench: &Bench, mesh: &Path, options: &str, (support, force): (&str, f64)) -> Result<()> {
    let (folder, precision) = (tempfile::tempdir()?, bench.device.precision());
    let mut command = Command::new(beside_program(&format!("bainite{}", std::env::consts::EXE_SUFFIX))?);
    command.arg("elasticity").arg(mesh).args(STEEL.split(' ').chain(options.split(' ')));
    command.args(["--json", "--precision", &precision.to_string()]).current_dir(folder.path());
    command.env("BAINITE_CACHE_DIR", folder.path().join("cache")).env("CUDA_CACHE_PATH", folder.path().join("driver"));
    // The best device is only offered, so that the command may take the CPU. Any other must be named.
    if let Some(id) = bench.options.device
        && (id.card.is_some() || id.kind != best_device(precision)?.kind())
    {
        command.args(["--device", &id.to_string()]);
    }
    let mut run = || {
        let start = Instant::now();
        let output = command.output().map_err(|cause| failure(format!("cannot run the command: {cause}")))?;
        let time = start.elapsed().as_secs_f64() * 1e3;
        let report: Value = serde_json::from_slice(&output.stdout)
            .map_err(|_| failure(format!("the command fails: {}", String::from_utf8_lossy(&output.stderr))))?;
        bench.check("the reaction", report["reactions"][support][0].as_f64().unwrap_or(0.0), force, [1e-7, 1e-2])?;
        Ok((time, report))
    };
    let (cold, _) = run()?;
    let (replacing, _) = run()?;
    let mut anew = || {
        let files = folder.path().read_dir()?.flatten().map(|entry| entry.path());
        files.filter(|path| path.is_file()).try_for_each(std::fs::remove_file)?;
        run()
    };
    let mut runs = (0..5).map(|_| anew()).collect::<Result<Vec<_>>>()?;
    runs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (warm, report) = &runs[2];
    let ran_on = Some(("ran_on", report["device"].as_str().unwrap_or_default()));
    bench.report_with("cold_wall_ms", cold, ran_on);
    bench.report_with("wall_ms", *warm, ran_on);
    bench.report_with("replacing_ms", replacing, ran_on);
    for (phase, time) in report["time_ms"].as_object().into_iter().flatten() {
        bench.report_with(&format!("{phase}_ms"), time.as_f64().unwrap_or(f64::NAN), ran_on);
    }
    Ok(())
}
