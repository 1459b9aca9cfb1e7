//! AMD's part: finding the HIP runtime and hipRTC. The numbers are those of `hip_runtime_api.h` since ROCm 5.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;

use bainite_backend::BackendKind;
use bainite_error::{Result, error};
use libloading::Library;

use super::api::{Attributes, Calls, Handle, Status, Vendor, libraries, symbol, toolkit_folders};
use super::compiler::Compiler;
use crate::source::c::Dialect;

/// A card, by its number.
pub struct Hip {
    device: c_int,
    runtime: &'static Runtime,
}

struct Runtime {
    library: &'static Library,
    calls: Calls,
    set_device: unsafe extern "C" fn(c_int) -> Status,
    describe: unsafe extern "C" fn(Status) -> *const c_char,
}

fn first_library(names: impl IntoIterator<Item = String>) -> Option<&'static Library> {
    libraries(names.into_iter().collect(), toolkit_folders(&["ROCM_PATH", "HIP_PATH"], "/opt/rocm"))
        .next()
        .map(|found| found.1)
}

fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<Result<Runtime>> = OnceLock::new();
    let load = || {
        let names = [".so.7", ".so.6", ".so.5", ".so"].map(|ending| format!("libamdhip64{ending}"));
        let library = first_library(names).ok_or_else(|| error!(Device, "ROCm was not found (libamdhip64)"))?;
        let incomplete = |cause| error!(Device, "the HIP runtime is incomplete: {cause}");
        // SAFETY: the library stays loaded, and the fields have the signatures of its header.
        unsafe {
            Ok(Runtime {
                library,
                calls: Calls::load(Dialect::Hip, |name| symbol(library, name))?,
                set_device: *library.get(b"hipSetDevice").map_err(incomplete)?,
                describe: *library.get(b"hipGetErrorString").map_err(incomplete)?,
            })
        }
    };
    RUNTIME.get_or_init(load).as_ref().map_err(Clone::clone)
}

impl Vendor for Hip {
    const KIND: BackendKind = BackendKind::Hip;
    const DIALECT: Dialect = Dialect::Hip;
    const ATTRIBUTES: Attributes =
        Attributes { shared_bytes: 74, group_size: 56, processors: 63, generation: [23, 61] };

    fn calls() -> Result<&'static Calls> {
        let runtime = runtime()?;
        // Without the kernel's driver some runtimes abort the process as they start.
        let has_driver = ["/dev/kfd", "/dev/dxg"].iter().any(|path| std::path::Path::new(path).exists());
        has_driver
            .then_some(&runtime.calls)
            .ok_or_else(|| error!(Device, "no AMD card with a driver was found (/dev/kfd)"))
    }

    fn describe(status: Status) -> String {
        // SAFETY: the runtime gives a static string for any status.
        let words = |runtime: &Runtime| unsafe { CStr::from_ptr((runtime.describe)(status)) }.to_string_lossy().into();
        runtime().map(words).unwrap_or_default()
    }

    fn driver(version: c_int) -> String {
        format!("HIP {}.{}.{}", version / 10_000_000, version / 100_000 % 100, version % 100_000)
    }

    fn compiler(version: c_int, _: [c_int; 2]) -> Result<Compiler> {
        // Early runtimes hold the compiler themselves.
        let inside = Some(runtime()?.library).filter(|library| symbol(library, "hiprtcCompileProgram").is_some());
        let names = [format!("libhiprtc.so.{}", version / 10_000_000), "libhiprtc.so".into()];
        let missing = || error!(Device, "hipRTC, ROCm's run-time compiler, was not found (libhiprtc); set ROCM_PATH");
        // With no architecture named, it compiles for the thread's card.
        Compiler::new(first_library(names).or(inside).ok_or_else(missing)?, Dialect::Hip, "-O3".into(), "hiprtcGetCode")
    }

    fn open(device: c_int) -> Result<Hip, Status> {
        const NOT_INITIALISED: Status = 3;
        runtime().map(|runtime| Hip { device, runtime }).map_err(|_| NOT_INITIALISED)
    }

    fn bind(&self) -> Status {
        // SAFETY: the runtime has given this device.
        unsafe { (self.runtime.set_device)(self.device) }
    }

    unsafe fn allow_shared(&self, _: Handle, _: c_int) -> Status {
        0
    }
}
