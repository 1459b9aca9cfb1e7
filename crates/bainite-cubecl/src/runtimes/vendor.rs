//! CubeCL's runtimes for CUDA and HIP. They number the cards as the driver does, and so as Bainite's own backends do.

use bainite_backend::{BackendKind, Location, Precision};
use bainite_error::{Result, ensure};
use bainite_gpu::Card;
use bainite_kernel::Routine;
use cubecl::client::ComputeClient;

use super::{Hardware, Platform, Resource};

fn hardware<R: Platform>(native: BackendKind, index: usize, most_arrays: u32) -> Result<Hardware> {
    let device = bainite_gpu::open_card(native, Precision::F64, Some(index))?;
    Ok(Hardware {
        card: R::cards()?.swap_remove(index),
        native: Some(device),
        binding_bytes: u64::MAX,
        most_arrays: most_arrays as usize,
        alignment: 1,
    })
}

#[cfg(feature = "cuda")]
impl Platform for cubecl::cuda::CudaRuntime {
    const KIND: BackendKind = BackendKind::CubeclCuda;
    const IS_GRAPHICS: bool = false;
    const EXTENSION: &str = "cu";

    fn cards() -> Result<Vec<Card>> {
        // This also loads NVRTC from folders where CubeCL would not look.
        let cards = bainite_gpu::cards(BackendKind::Cuda)?;
        ensure!(cubecl::cuda::install::cuda_path().is_some(), Device, "CubeCL finds no CUDA toolkit; set CUDA_PATH");
        Ok(cards)
    }

    fn device(card: usize) -> Result<Self::Device> {
        Ok(cubecl::cuda::CudaDevice::new(card))
    }

    fn hardware(client: &ComputeClient<Self>, device: &Self::Device) -> Result<Hardware> {
        hardware::<Self>(BackendKind::Cuda, device.index, client.properties().hardware.max_bindings)
    }

    fn locate(resource: &Resource<Self>) -> (Location, u64) {
        (Location { allocation: 0, offset: resource.ptr }, resource.size)
    }

    fn compiler() -> Self::Compiler {
        Default::default()
    }

    fn amend(source: String, routine: &Routine) -> String {
        // No routine needs the header, and NVRTC would parse it for each.
        let source = source.replacen("#include <cuda_runtime.h>\n", "", 1);
        let bounds = format!("__launch_bounds__({}", routine.group_size);
        match routine.resident_groups {
            0 => source,
            resident => source.replacen(&bounds, &format!("{bounds}, {resident}"), 1),
        }
    }
}

#[cfg(feature = "hip")]
impl Platform for cubecl::hip::HipRuntime {
    const KIND: BackendKind = BackendKind::CubeclHip;
    const IS_GRAPHICS: bool = false;
    const EXTENSION: &str = "hip";

    fn cards() -> Result<Vec<Card>> {
        let cards = bainite_gpu::cards(BackendKind::Hip)?;
        // CubeCL aborts the process where a library or one of its functions is missing.
        ensure!(cubecl_hip_sys::is_available(), Device, "CubeCL finds no ROCm; set ROCM_PATH");
        ensure!(!cards[0].driver.starts_with("HIP 5."), Device, "CubeCL needs ROCm 6 or later");
        Ok(cards)
    }

    fn device(card: usize) -> Result<Self::Device> {
        Ok(cubecl::hip::AmdDevice::new(card))
    }

    fn hardware(client: &ComputeClient<Self>, device: &Self::Device) -> Result<Hardware> {
        // One binding holds the scalars.
        hardware::<Self>(BackendKind::Hip, device.index, client.properties().hardware.max_bindings - 1)
    }

    fn locate(resource: &Resource<Self>) -> (Location, u64) {
        (Location { allocation: 0, offset: resource.ptr.expose_provenance() as u64 }, resource.size)
    }

    fn compiler() -> Self::Compiler {
        Default::default()
    }
}
