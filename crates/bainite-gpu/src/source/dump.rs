//! Copies of the generated source, for people and for compilers of cards that are absent.

use std::path::{Path, PathBuf};

use bainite_backend::Precision;
use bainite_backend::cache::write_whole;
use bainite_error::{Result, error};
use bainite_kernel::Routine;

use super::c::{self, Dialect};
use super::wgsl;

/// The folder that `BAINITE_DUMP_KERNELS` names, if it names one.
pub fn dump_folder() -> Option<PathBuf> {
    std::env::var_os("BAINITE_DUMP_KERNELS").filter(|name| !name.is_empty()).map(PathBuf::from)
}

/// Writes the source of one kernel.
pub fn write_dump(folder: &Path, name: &str, extension: &str, text: &str) -> Result<()> {
    write_whole(folder, &format!("{name}.{extension}"), text.as_bytes())
        .map_err(|cause| error!(Io, "BAINITE_DUMP_KERNELS: cannot write to {}", folder.display()).caused_by(cause))
}

/// Writes a routine in every language into the [`dump_folder`], if there is one.
pub fn dump(routine: &Routine, precision: Precision) -> Result<()> {
    let Some(folder) = dump_folder() else { return Ok(()) };
    let sources = [
        ("cu", c::source(routine, precision, Dialect::Cuda)?),
        ("hip", format!("#include <hip/hip_runtime.h>\n{}", c::source(routine, precision, Dialect::Hip)?)),
        ("wgsl", wgsl::source(routine, precision)?),
    ];
    let name = c::kernel_name(routine, precision);
    sources.iter().try_for_each(|(extension, text)| write_dump(&folder, &name, extension, text))
}
