//! What differs between CubeCL's runtimes.

#[cfg(feature = "wgpu")]
mod graphics;
#[cfg(any(feature = "cuda", feature = "hip"))]
mod vendor;

use bainite_backend::{BackendKind, Device, Location, Precision};
use bainite_error::Result;
use bainite_gpu::{Card, dump_folder, kernel_name, write_dump};
use bainite_kernel::Routine;
use cubecl::client::ComputeClient;
use cubecl::server::ComputeServer;
use cubecl::{Compiler, ExecutionMode, Runtime};
use cubecl_runtime::storage::ComputeStorage;

use crate::replay::{self, U32};
use crate::server::failure;

type Resource<R> = <<<R as Runtime>::Server as ComputeServer>::Storage as ComputeStorage>::Resource;

/// What CubeCL does not tell about a client's card.
pub struct Hardware {
    pub card: Card,
    /// The same card through Bainite's own driver, if that knows its multiprocessors and its free memory.
    pub native: Option<Device>,
    /// The most bytes in one buffer of a launch.
    pub binding_bytes: u64,
    /// The most buffers in one launch.
    pub most_arrays: usize,
    /// The offset of such a buffer in its allocation is a multiple of this.
    pub alignment: u64,
}

pub trait Platform: Runtime {
    const KIND: BackendKind;
    /// Whether it runs on a graphics driver, which lacks addresses, pinned memory and the elementary functions.
    const IS_GRAPHICS: bool;
    /// The extension of a file of its source.
    const EXTENSION: &str;

    /// Its cards, the best first. This comes before any call of CubeCL, which panics or aborts where a driver is missing.
    fn cards() -> Result<Vec<Card>>;

    /// CubeCL's name for one of those cards.
    fn device(card: usize) -> Result<Self::Device>;

    fn hardware(client: &ComputeClient<Self>, device: &Self::Device) -> Result<Hardware>;

    /// Where some memory is, and its size.
    fn locate(resource: &Resource<Self>) -> (Location, u64);

    /// A compiler without a card.
    fn compiler() -> Self::Compiler;

    /// Prepares the compiler that the server has chosen.
    fn configure(_: &mut Self::Compiler) {}

    /// Adds to a routine's source what CubeCL's representation cannot say.
    fn amend(source: String, _: &Routine) -> String {
        source
    }
}

/// Writes a routine as each runtime of this build would compile it, if `BAINITE_DUMP_KERNELS` asks for that.
pub fn dump(routine: &Routine, precision: Precision) -> Result<()> {
    fn dump_for<R: Platform>(routine: &Routine, precision: Precision) -> Result<()> {
        let Some(folder) = dump_folder() else { return Ok(()) };
        let definition = replay::define(routine, precision, R::IS_GRAPHICS)?;
        let code = R::compiler().compile(definition, &Default::default(), ExecutionMode::Unchecked, U32);
        let source = R::amend(code.map_err(failure)?.to_string(), routine);
        write_dump(&folder.join("cubecl"), &kernel_name(routine, precision), R::EXTENSION, &source)
    }
    #[cfg(feature = "cuda")]
    dump_for::<cubecl::cuda::CudaRuntime>(routine, precision)?;
    #[cfg(feature = "hip")]
    dump_for::<cubecl::hip::HipRuntime>(routine, precision)?;
    #[cfg(feature = "wgpu")]
    dump_for::<cubecl::wgpu::WgpuRuntime>(routine, precision)?;
    Ok(())
}
