//! Compiling generated HIP source, which is all that can be checked without an AMD card.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::Result;
use crate::cargo::run;

/// Compiles two kernels of each name and precision: the shortest and the median. The tests make thousands.
pub fn compile(folder: &Path) -> Result<()> {
    let mut kinds: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for entry in folder.read_dir().map_err(|cause| format!("cannot read {}: {cause}", folder.display()))? {
        let path = entry?.path();
        // A file is named NAME_PRECISION_HASH.hip.
        let name = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".hip"));
        if let Some((kind, _)) = name.and_then(|name| name.rsplit_once('_')) {
            kinds.entry(kind.to_owned()).or_default().push(fs::read_to_string(&path)?);
        }
    }
    if kinds.is_empty() {
        return Err(format!("{} holds no HIP kernel", folder.display()).into());
    }
    // Most of a small kernel's time goes into the headers, so each core compiles one file of many.
    let mut units = vec![
        String::from("#include <hip/hip_runtime.h>\n");
        std::thread::available_parallelism()?.get().min(kinds.len())
    ];
    let mut count = 0;
    for sources in kinds.values_mut() {
        sources.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        for source in sources.iter().step_by((sources.len() / 2).max(1)).take(2) {
            // CubeCL's kernels each define types of the same names.
            let source = format!("namespace kernel{count} {{\n{source}\n}}\n");
            units.iter_mut().min_by_key(|unit| unit.len()).into_iter().for_each(|unit| unit.push_str(&source));
            count += 1;
        }
    }
    std::thread::scope(|scope| {
        let spawn = |(index, unit)| scope.spawn(move || hipcc(folder, index, unit).map_err(|error| error.to_string()));
        let threads: Vec<_> = units.iter().map(String::as_str).enumerate().map(spawn).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("running hipcc does not panic"))
    })?;
    println!("{count} kernels of {} kinds compile for gfx90a", kinds.len());
    Ok(())
}

fn hipcc(folder: &Path, index: usize, source: &str) -> Result<()> {
    let path = folder.join(format!("unit{index}.hip"));
    fs::write(&path, source)?;
    let mut command = Command::new("hipcc");
    command.args(["--genco", "--offload-arch=gfx90a"]).arg(&path).arg("-o").arg(path.with_extension("co"));
    run(command.env("HIP_PLATFORM", "amd"))
}
