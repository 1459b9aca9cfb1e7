//! The hand-written CUDA of `assembly.cu`, built and timed in the same run.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;

use bainite::prelude::*;
use tempfile::TempDir;

use crate::bench::Bench;

const SOURCE: &str = include_str!("../assembly.cu");
const CASES: [&str; 4] = ["heat-q2", "tet-p1", "tet-p2", "hex-elastic"];

/// The last columns of the program's table.
const METHODS: [&str; 5] = ["colours, search", "atomics, search", "atomics, stored offsets", "row owners", "tiles"];

/// What the baseline has built and printed so far.
#[derive(Default)]
pub struct Baseline {
    folder: Option<Result<TempDir, String>>,
    /// One run times a case in both precisions.
    tables: HashMap<&'static str, Result<String, String>>,
}

fn output(command: &mut Command) -> Result<String, String> {
    let name = command.get_program().display().to_string();
    let output = command.output().map_err(|cause| format!("cannot run {name}: {cause}"))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(format!("{name} has failed: {}", String::from_utf8_lossy(&output.stderr).trim())),
    }
}

fn build() -> Result<TempDir, String> {
    let homes = ["CUDA_PATH", "CUDA_HOME"].into_iter().filter_map(std::env::var_os).chain(["/usr/local/cuda".into()]);
    let mut compilers = ["nvcc".into()].into_iter().chain(homes.map(|home| PathBuf::from(home).join("bin/nvcc")));
    let nvcc = compilers.find(|nvcc| output(Command::new(nvcc).arg("--version")).is_ok()).ok_or("there is no nvcc")?;
    let folder = tempfile::tempdir().map_err(|cause| cause.to_string())?;
    std::fs::write(folder.path().join("assembly.cu"), SOURCE).map_err(|cause| cause.to_string())?;
    let arguments = "-O3 -std=c++17 -arch=native -Xcompiler -fopenmp assembly.cu -o assembly".split(' ');
    output(Command::new(nvcc).args(arguments).current_dir(folder.path()))?;
    Ok(folder)
}

/// The fastest method in a table's row, and its milliseconds. A method that a case lacks has NaN.
fn fastest(table: &str, case: &str, precision: Precision) -> Option<(&'static str, f64)> {
    let mut rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let row = rows.find(|row| row.starts_with(&[case, &precision.to_string()]))?;
    let times = METHODS.into_iter().rev().zip(row.iter().rev());
    let times = times.filter_map(|(method, time)| Some((method, time.parse().ok().filter(|time| *time > 0.0)?)));
    times.min_by(|a, b| f64::total_cmp(&a.1, &b.1))
}

impl Baseline {
    /// Reports `baseline_ms`, if the baseline has the problem that was just timed and the device is CUDA's.
    pub fn report(&mut self, bench: &Bench) {
        let (case, options) = (bench.case, bench.options);
        let is_same_problem = CASES.contains(&case) && options.size.is_none() && options.mesh.is_none();
        let is_cuda = matches!(bench.device.kind(), BackendKind::Cuda | BackendKind::CubeclCuda);
        if options.no_baseline || !is_same_problem || !is_cuda {
            return;
        }
        let table = self.tables.entry(case).or_insert_with(|| {
            let folder = self.folder.get_or_insert_with(build).as_ref()?;
            output(Command::new(folder.path().join("assembly")).arg(case))
        });
        match table.as_ref().map(|table| fastest(table, case, bench.device.precision())) {
            Ok(Some((method, time))) => bench.report_with("baseline_ms", time, Some(("plan", method))),
            Ok(None) => eprintln!("{case}: the baseline printed no time"),
            Err(cause) => eprintln!("{case}: no baseline, because {cause}"),
        }
    }
}
