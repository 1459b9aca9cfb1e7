//! What a backend implements.

use std::any::Any;
use std::fmt;

use bainite_error::{Result, bail};
use bainite_kernel::Routine;

use crate::{AsyncCopies, Foreign, Location, Stream};

/// The floating-point type that a device computes in. Numbers on the host are always `f64`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// Single precision.
    F32,
    /// Double precision.
    #[default]
    F64,
}

impl Precision {
    /// The size of one number.
    pub fn bytes(self) -> usize {
        match self {
            Precision::F32 => 4,
            Precision::F64 => 8,
        }
    }

    /// The gap between 1 and the next number.
    pub fn epsilon(self) -> f64 {
        match self {
            Precision::F32 => f32::EPSILON.into(),
            Precision::F64 => f64::EPSILON,
        }
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(if *self == Precision::F32 { "f32" } else { "f64" })
    }
}

/// A way to reach hardware.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BackendKind {
    /// The host's cores.
    Cpu,
    /// An NVIDIA card, through CUDA.
    Cuda,
    /// An AMD card, through ROCm.
    Hip,
    /// Any Vulkan, Metal or DX12 card.
    Wgpu,
    /// An NVIDIA card, through CubeCL's runtime for CUDA.
    CubeclCuda,
    /// An AMD card, through CubeCL's runtime for HIP.
    CubeclHip,
    /// A Vulkan or Metal card, through CubeCL's runtime for wgpu.
    CubeclWgpu,
}

impl BackendKind {
    /// Every backend, whether or not this build has its feature.
    pub const ALL: &[BackendKind] = {
        use BackendKind::*;
        &[Cpu, Cuda, Hip, Wgpu, CubeclCuda, CubeclHip, CubeclWgpu]
    };

    /// Whether it runs on one of CubeCL's runtimes.
    pub fn is_cubecl(self) -> bool {
        matches!(self, BackendKind::CubeclCuda | BackendKind::CubeclHip | BackendKind::CubeclWgpu)
    }
}

impl fmt::Display for BackendKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            BackendKind::Cpu => "cpu",
            BackendKind::Cuda => "cuda",
            BackendKind::Hip => "hip",
            BackendKind::Wgpu => "wgpu",
            BackendKind::CubeclCuda => "cubecl-cuda",
            BackendKind::CubeclHip => "cubecl-hip",
            BackendKind::CubeclWgpu => "cubecl-wgpu",
        })
    }
}

/// What an open device is, its abilities and its limits. Code that adapts to a device reads these, never its `kind`.
#[derive(Clone, Debug)]
pub struct Info {
    /// Its backend.
    pub kind: BackendKind,
    /// The hardware's name.
    pub name: String,
    /// The driver's and the compiler's versions.
    pub driver: String,
    /// The precision of its reals.
    pub precision: Precision,
    /// Whether it is a GPU that software imitates.
    pub is_software: bool,
    /// Whether routines run on the host's threads, in its memory. A group's threads are then the SIMD lanes of one
    /// core, its shared memory is that core's cache, and [`Backend::drive`] and [`Backend::host_pointer`] work.
    pub runs_on_host: bool,
    /// Whether reading a result is about as cheap as a launch, because there is no queue to drain.
    pub has_cheap_waits: bool,
    /// Whether the compiler limits a routine's registers to suit [`Routine::resident_groups`].
    pub limits_registers: bool,
    /// The most shared memory that a group can have.
    pub shared_bytes: usize,
    /// The most threads that a group can have.
    pub group_size: u32,
    /// The multiprocessors of a GPU (a guess where the driver does not say), or the threads of the CPU.
    pub processors: u32,
}

/// Device memory, which is freed on drop once the launches that use it have ended.
pub trait Buffer: Any + Send + Sync {}

/// A routine that is ready to launch.
pub trait Compiled: Any + Send + Sync {}

/// A scalar argument of a launch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// A real, which the backend rounds to its precision.
    Real(f64),
    /// An integer.
    Int(u32),
}

impl Scalar {
    /// The bits that a device of this precision takes, in the low end of a word.
    pub fn bits(self, precision: Precision) -> u64 {
        match self {
            Scalar::Real(value) if precision == Precision::F32 => (value as f32).to_bits().into(),
            Scalar::Real(value) => value.to_bits(),
            Scalar::Int(value) => value.into(),
        }
    }
}

/// A routine's groups, on one of the host's threads.
pub trait Groups {
    /// Runs a group to its end. Gives its shared memory, which starts with the first array and is aligned for any number.
    fn run(&mut self, group: u32) -> Result<&[u8]>;
}

/// Does the task of some number.
pub type Driver<'a> = dyn Fn(u32, &mut dyn Groups) -> Result<()> + Sync + 'a;

/// One device. Its calls take effect in the order in which they are made, from whichever thread.
///
/// [`Device`](crate::Device) checks ranges and arguments first, and passes only buffers and routines that this backend
/// made. It asks for no empty buffer, copy or launch.
pub trait Backend: Any + Send + Sync {
    /// What the device is.
    fn info(&self) -> &Info;

    /// Memory with undefined contents. `bytes` is a multiple of 4.
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>>;

    /// Copies from the host, to a byte offset.
    fn write(&self, buffer: &dyn Buffer, offset: usize, data: &[u8]) -> Result<()>;

    /// Copies to the host, from a byte offset. It fails if an earlier launch has failed.
    fn read(&self, buffer: &dyn Buffer, offset: usize, data: &mut [u8]) -> Result<()>;

    /// Compiles a routine.
    fn compile(&self, routine: &Routine) -> Result<Box<dyn Compiled>>;

    /// Compiles a routine if that is quick, as from a cache. Otherwise another thread calls [`compile`](Backend::compile).
    fn compile_at_once(&self, routine: &Routine) -> Result<Option<Box<dyn Compiled>>> {
        self.compile(routine).map(Some)
    }

    /// Starts `groups` groups, and may return before they end.
    fn launch(&self, routine: &dyn Compiled, groups: u32, buffers: &[&dyn Buffer], scalars: &[Scalar]) -> Result<()>;

    /// Runs `tasks` tasks on the host's threads, each of which runs those groups of a routine that it chooses.
    fn drive(&self, _: &dyn Compiled, _tasks: u32, _: &[&dyn Buffer], _: &[Scalar], _: &Driver) -> Result<()> {
        bail!(Unsupported, "{} runs no host code between the groups of a routine", self.info().kind)
    }

    /// Waits for everything that was started, and reports what failed. Such a failure is reported ever after.
    fn sync(&self) -> Result<()>;

    /// Host buffers of the given sizes, not both zero, if this backend has copies that run beside its launches.
    fn async_copies(&self, _bytes: [usize; 2]) -> Result<Option<Box<dyn AsyncCopies>>> {
        Ok(None)
    }

    /// The free bytes of device memory, where the driver says.
    fn free_bytes(&self) -> Option<u64> {
        None
    }

    /// The address of a buffer that the host can use in place: aligned for its elements, initialised, and valid while the
    /// buffer lives. Launches on such a backend have ended when they return.
    fn host_pointer(&self, _buffer: &dyn Buffer) -> Option<*mut u8> {
        None
    }

    /// The address that a buffer has for the device's own code, if the backend can tell.
    fn device_pointer(&self, buffer: &dyn Buffer) -> Option<*mut u8> {
        self.host_pointer(buffer)
    }

    /// Where a buffer starts. It fails for one in several parts, which no other library can take as an array.
    fn locate(&self, buffer: &dyn Buffer) -> Result<Location> {
        let Some(start) = self.device_pointer(buffer) else {
            bail!(Unsupported, "the arrays of {} have no address", self.info().kind)
        };
        Ok(Location { allocation: 0, offset: start.addr() as u64 })
    }

    /// A buffer in the first `bytes` of another library's memory. It fails where it can tell that they are not there.
    ///
    /// # Safety
    /// As for [`Device::import`](crate::Device::import).
    unsafe fn import(&self, _memory: Foreign, _bytes: usize) -> Result<Box<dyn Buffer>> {
        bail!(Unsupported, "{} imports no memory", self.info().kind)
    }

    /// Makes the device's later work wait for what another library has queued on `stream`. The host does not wait.
    ///
    /// # Safety
    /// `stream` is a live stream of this device.
    unsafe fn wait_for_stream(&self, _stream: Stream) -> Result<()> {
        bail!(Unsupported, "{} shares no streams", self.info().kind)
    }

    /// Makes later work on `stream` wait for what the device has started. The host does not wait.
    ///
    /// # Safety
    /// `stream` is a live stream of this device.
    unsafe fn make_stream_wait(&self, _stream: Stream) -> Result<()> {
        bail!(Unsupported, "{} shares no streams", self.info().kind)
    }

    /// Runs `work` so that rayon's parallel calls inside it use the device's threads, if it has any on the host.
    fn install(&self, work: &mut (dyn FnMut() + Send)) {
        work();
    }
}

/// The one of `choices` that prints as `name`.
fn named<T: fmt::Display + Copy>(choices: &[T], name: &str) -> Result<T> {
    choices.iter().copied().find(|choice| choice.to_string() == name).ok_or_else(|| {
        let names: Vec<String> = choices.iter().map(T::to_string).collect();
        bainite_error::error!(Invalid, "{name:?} is none of {}", names.join(", "))
    })
}

impl std::str::FromStr for Precision {
    type Err = bainite_error::Error;

    fn from_str(name: &str) -> Result<Precision> {
        named(&[Precision::F32, Precision::F64], name)
    }
}

impl std::str::FromStr for BackendKind {
    type Err = bainite_error::Error;

    fn from_str(name: &str) -> Result<BackendKind> {
        named(BackendKind::ALL, name)
    }
}
