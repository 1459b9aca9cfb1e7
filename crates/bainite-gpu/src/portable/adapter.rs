//! Finding and opening an adapter, and catching what it reports.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bainite_backend::{BackendKind, Info, Precision};
use bainite_error::{Error, Result, ensure, error};
use pollster::block_on;
use wgpu::{Adapter, DeviceType, ErrorFilter, Features};

use crate::{Card, choose};

/// How long a wait keeps asking before it sleeps, since waking up takes longer than many kernels do.
const SPIN: Duration = Duration::from_millis(3);

/// Doubles are taken apart as 64-bit integers.
const DOUBLES: Features = Features::SHADER_F64.union(Features::SHADER_INT64);

/// The adapters, real cards first. They are listed once, as some drivers do not survive being unloaded.
pub fn adapters() -> Result<&'static [Adapter]> {
    static ADAPTERS: OnceLock<Vec<Adapter>> = OnceLock::new();
    let adapters = ADAPTERS.get_or_init(|| {
        let descriptor = wgpu::InstanceDescriptor {
            // CubeCL turns on OpenGL, which would list each card again.
            backends: wgpu::Backends::PRIMARY,
            flags: wgpu::InstanceFlags::ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER,
            ..wgpu::InstanceDescriptor::new_without_display_handle()
        }
        .with_env();
        let backends = descriptor.backends;
        let mut adapters = block_on(wgpu::Instance::new(descriptor).enumerate_adapters(backends));
        adapters.sort_by_key(|adapter| match adapter.get_info().device_type {
            DeviceType::DiscreteGpu => 0,
            DeviceType::IntegratedGpu => 1,
            DeviceType::VirtualGpu | DeviceType::Other => 2,
            DeviceType::Cpu => 3,
        });
        adapters
    });
    ensure!(!adapters.is_empty(), Device, "no Vulkan, Metal or DX12 adapter was found; install the card's driver");
    Ok(adapters)
}

/// What an adapter is.
pub fn card(adapter: &Adapter) -> Card {
    let info = adapter.get_info();
    Card {
        name: info.name,
        driver: format!("{:?}, {} {}", info.backend, info.driver, info.driver_info).trim().into(),
        has_f64: adapter.features().contains(DOUBLES),
        is_software: info.device_type == DeviceType::Cpu,
        memory: None,
    }
}

pub fn cards() -> Result<Vec<Card>> {
    Ok(adapters()?.iter().map(card).collect())
}

fn most_arrays(backend: wgpu::Backend, limits: &wgpu::Limits) -> usize {
    // Metal has one table for all buffers, and wgpu reports its whole length. The uniform with a launch's arguments and
    // wgpu's own buffer of array sizes each take a slot, and wgpu loses the device if the table overflows.
    let reserved = if backend == wgpu::Backend::Metal { 2 } else { 0 };
    limits.max_storage_buffers_per_shader_stage.saturating_sub(reserved) as usize
}

/// An open adapter.
pub struct Gpu {
    pub info: Info,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub limits: wgpu::Limits,
    /// The storage buffers that one routine may bind.
    pub most_arrays: usize,
    /// The bytes of the buffers dropped since the device was last idle.
    pub garbage: Arc<AtomicU64>,
    /// The first failure of queued work. It stays, as any array may hold its consequences.
    failure: Arc<OnceLock<Error>>,
}

impl Gpu {
    pub fn open(precision: Precision, index: Option<usize>) -> Result<Gpu> {
        let adapter = &adapters()?[choose(&cards()?, precision, index)?];
        let processors = card(adapter).guessed_processors();
        let (Card { name, driver, is_software, .. }, limits) = (card(adapter), adapter.limits());
        let descriptor = wgpu::DeviceDescriptor {
            required_features: if precision == Precision::F32 { Features::empty() } else { DOUBLES },
            required_limits: limits.clone(),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) = block_on(adapter.request_device(&descriptor))
            .map_err(|cause| error!(Device, "{name} cannot be opened").caused_by(cause))?;
        let failure = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (failure.clone(), failure.clone());
        device.on_uncaptured_error(Arc::new(move |cause| drop(on_error.set(error!(Device, "wgpu failed: {cause}")))));
        device.set_device_lost_callback(move |_, cause| drop(on_loss.set(error!(Device, "the GPU is lost: {cause}"))));
        let info = Info {
            kind: BackendKind::Wgpu,
            name,
            driver,
            precision,
            is_software,
            runs_on_host: false,
            has_cheap_waits: false,
            limits_registers: false,
            shared_bytes: limits.max_compute_workgroup_storage_size as usize,
            group_size: limits.max_compute_invocations_per_workgroup.min(limits.max_compute_workgroup_size_x),
            processors,
        };
        let most_arrays = most_arrays(adapter.get_info().backend, &limits);
        Ok(Gpu { info, device, queue, limits, most_arrays, garbage: Arc::default(), failure })
    }

    /// Runs `make` and returns what wgpu has against it, which then does not count as a failure of the device.
    pub fn attempt<T>(&self, make: impl FnOnce() -> T) -> Result<T, wgpu::Error> {
        let filters = [ErrorFilter::Validation, ErrorFilter::OutOfMemory, ErrorFilter::Internal];
        let scopes = filters.map(|filter| self.device.push_error_scope(filter));
        let made = make();
        // Every scope is popped, the innermost first.
        let errors: Vec<_> = scopes.into_iter().rev().filter_map(|scope| block_on(scope.pop())).collect();
        errors.into_iter().next().map_or(Ok(made), Err)
    }

    pub fn fail(&self, error: Error) {
        self.failure.get_or_init(|| error);
    }

    /// Fails if queued work has.
    pub fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Waits for a submission, or for all.
    pub fn wait(&self, submission_index: Option<wgpu::SubmissionIndex>) -> Result<()> {
        self.check()?;
        // wgpu panics where it finds the device lost while waiting.
        let poll = || {
            let start = std::time::Instant::now();
            loop {
                let timeout = (start.elapsed() < SPIN && !self.info.is_software).then_some(Duration::ZERO);
                match self.device.poll(wgpu::PollType::Wait { submission_index: submission_index.clone(), timeout }) {
                    Err(wgpu::PollError::Timeout) if timeout.is_some() => {}
                    outcome => break outcome,
                }
            }
        };
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(poll)) {
            Ok(Ok(_)) => {}
            Ok(Err(cause)) => self.fail(error!(Device, "wgpu failed: {cause}")),
            Err(_) => self.fail(error!(Device, "the GPU is lost")),
        }
        self.check()
    }

    pub fn holds_much_garbage(&self) -> bool {
        self.garbage.load(Ordering::Relaxed) > 64 << 20
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn metal_keeps_two_of_its_31_slots_free() {
        let limits = wgpu::Limits { max_storage_buffers_per_shader_stage: 31, ..Default::default() };
        let most = [wgpu::Backend::Metal, wgpu::Backend::Vulkan].map(|backend| super::most_arrays(backend, &limits));
        assert_eq!(most, [29, 31]);
    }
}
