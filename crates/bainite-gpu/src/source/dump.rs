//! Copies of the generated source, for people and for compilers of cards that are absent.

use std::path::PathBuf;

use bainite_backend::Precision;
use bainite_backend::cache::write_whole;
use bainite_error::{Result, error};
use bainite_kernel::Routine;

use super::c::{self, Dialect};
use super::wgsl;

/// Writes a routine in every language into the folder that `BAINITE_DUMP_KERNELS` names, if it names one.
pub fn dump(routine: &Routine, precision: Precision) -> Result<()> {
    let Some(folder) = std::env::var_os("BAINITE_DUMP_KERNELS").filter(|name| !name.is_empty()).map(PathBuf::from)
    else {
        return Ok(());
    };
    let sources = [
        ("cu", c::source(routine, precision, Dialect::Cuda)?),
        ("hip", format!("#include <hip/hip_runtime.h>\n{}", c::source(routine, precision, Dialect::Hip)?)),
        ("wgsl", wgsl::source(routine, precision, &wgsl::BindingLayout::whole(routine))?),
    ];
    let name = c::kernel_name(routine, precision);
    for (extension, text) in sources {
        write_whole(&folder, &format!("{name}.{extension}"), text.as_bytes()).map_err(|cause| {
            error!(Io, "BAINITE_DUMP_KERNELS: cannot write to {}", folder.display()).caused_by(cause)
        })?;
    }
    Ok(())
}
