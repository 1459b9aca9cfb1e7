//! CubeCL's runtime for wgpu, always with WGSL. Its SPIR-V gives wrong results on lavapipe 22.3, and is no faster.

use bainite_backend::{BackendKind, Location};
use bainite_error::{Result, bail, ensure};
use bainite_gpu::{Card, adapters, card, location};
use cubecl::client::ComputeClient;
use cubecl::ir::{ElemType, FloatKind, UIntKind};
use cubecl::wgpu::{AutoCompiler, AutoGraphicsApi, GraphicsApi, WgpuDevice, WgpuRuntime};
use wgpu::{Adapter, DeviceType};

use super::{Hardware, Platform, Resource};

/// The adapters of one graphics API, the best first.
fn adapters_of(api: wgpu::Backend) -> Result<Vec<&'static Adapter>> {
    let adapters: Vec<_> = adapters()?.iter().filter(|adapter| adapter.get_info().backend == api).collect();
    ensure!(!adapters.is_empty(), Device, "no {api:?} adapter was found; install the card's driver");
    Ok(adapters)
}

/// CubeCL's name for an adapter: its type, and its position among those of that type.
fn name(adapters: &[&Adapter], index: usize) -> Option<WgpuDevice> {
    let own = adapters[index].get_info().device_type;
    let nth = adapters[..index].iter().filter(|other| other.get_info().device_type == own).count();
    match own {
        DeviceType::DiscreteGpu => Some(WgpuDevice::DiscreteGpu(nth)),
        DeviceType::IntegratedGpu => Some(WgpuDevice::IntegratedGpu(nth)),
        DeviceType::VirtualGpu => Some(WgpuDevice::VirtualGpu(nth)),
        DeviceType::Cpu if nth == 0 => Some(WgpuDevice::Cpu),
        _ => None,
    }
}

/// The adapter behind a client. Unless `device` names it, it is the best of those whose limits are most like the client's.
fn adapter_of(client: &ComputeClient<WgpuRuntime>, device: &WgpuDevice) -> Result<&'static Adapter> {
    let (adapters, known) = (adapters_of(*client.info())?, &client.properties().hardware);
    let differences = |&index: &usize| {
        let (info, limits) = (adapters[index].get_info(), adapters[index].limits());
        let pairs = [
            (info.subgroup_min_size, known.plane_size_min),
            (info.subgroup_max_size, known.plane_size_max),
            (limits.max_compute_invocations_per_workgroup, known.max_units_per_cube),
            (limits.max_compute_workgroup_size_z, known.max_cube_dim.2),
            (limits.max_compute_workgroups_per_dimension, known.max_cube_count.0),
            (limits.max_compute_workgroup_storage_size, known.max_shared_memory_size as u32),
        ];
        (name(&adapters, index).as_ref() != Some(device), pairs.iter().filter(|(a, b)| a != b).count())
    };
    Ok(adapters[(0..adapters.len()).min_by_key(differences).unwrap_or(0)])
}

impl Platform for WgpuRuntime {
    const KIND: BackendKind = BackendKind::CubeclWgpu;
    const IS_GRAPHICS: bool = true;
    const EXTENSION: &str = "wgsl";

    fn cards() -> Result<Vec<Card>> {
        Ok(adapters_of(AutoGraphicsApi::backend())?.into_iter().map(card).collect())
    }

    fn device(card: usize) -> Result<WgpuDevice> {
        let adapters = adapters_of(AutoGraphicsApi::backend())?;
        match name(&adapters, card) {
            // CubeCL starts a server for each name, and this is the one that most programs use for the best card.
            _ if card == 0 && std::env::var_os("CUBECL_WGPU_DEFAULT_DEVICE").is_none() => Ok(WgpuDevice::DefaultDevice),
            Some(device) => Ok(device),
            None => bail!(Unsupported, "CubeCL has no name for {}", adapters[card].get_info().name),
        }
    }

    fn hardware(client: &ComputeClient<Self>, device: &WgpuDevice) -> Result<Hardware> {
        let (properties, mut card) = (client.properties(), card(adapter_of(client, device)?));
        let doubles = [ElemType::Float(FloatKind::F64), ElemType::UInt(UIntKind::U64)];
        card.has_f64 &= doubles.into_iter().all(|kind| properties.supports_type(kind));
        // The scalars take the binding that CubeCL holds back. On Metal wgpu takes another.
        let reserved = u32::from(*client.info() == wgpu::Backend::Metal);
        Ok(Hardware {
            card,
            native: None,
            binding_bytes: properties.memory.max_page_size / properties.memory.alignment * properties.memory.alignment,
            most_arrays: properties.hardware.max_bindings.saturating_sub(reserved) as usize,
            alignment: properties.memory.alignment,
        })
    }

    fn locate(resource: &Resource<Self>) -> (Location, u64) {
        (location(&resource.buffer, resource.offset), resource.size)
    }

    fn compiler() -> AutoCompiler {
        AutoCompiler::Wgsl(Default::default())
    }

    fn configure(compiler: &mut AutoCompiler) {
        *compiler = Self::compiler();
    }
}
