//! Finding and opening a CPU or a GPU.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

pub use bainite_backend::{BackendKind, Counters, Device, DeviceReport, Phase, PhaseReport, Precision};
use bainite_error::{ensure, error};
pub use bainite_gpu::Card;

use crate::{Error, Result};

/// A backend, and perhaps one of its cards. It parses from and prints as `cuda` or `cuda:1`.
///
/// A [`BackendKind`] converts to one, and then means that backend's best card.
///
/// ```
/// use bainite::device::{BackendKind, DeviceId};
///
/// assert_eq!("cuda:1".parse::<DeviceId>()?, DeviceId::new(BackendKind::Cuda, 1));
/// assert_eq!("wgpu".parse::<DeviceId>()?, BackendKind::Wgpu.into());
/// # Ok::<(), bainite::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct DeviceId {
    /// The backend.
    pub kind: BackendKind,
    /// The card's position in [`list_cards`], from 0.
    pub card: Option<usize>,
}

impl DeviceId {
    /// The card at this position in [`list_cards`].
    pub fn new(kind: BackendKind, card: usize) -> DeviceId {
        DeviceId { kind, card: Some(card) }
    }
}

impl From<BackendKind> for DeviceId {
    fn from(kind: BackendKind) -> DeviceId {
        DeviceId { kind, card: None }
    }
}

impl FromStr for DeviceId {
    type Err = Error;

    fn from_str(name: &str) -> Result<DeviceId> {
        let Some((kind, card)) = name.split_once(':') else { return Ok(name.parse::<BackendKind>()?.into()) };
        let kind = kind.parse()?;
        let no_number = |_| error!(Invalid, "{card:?} is no card's number; they count from 0, as in cuda:1");
        Ok(DeviceId::new(kind, card.parse().map_err(no_number)?))
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.card {
            Some(card) => f.pad(&format!("{}:{card}", self.kind)),
            None => self.kind.fmt(f),
        }
    }
}

/// The cards that a GPU backend finds, the best first. None is opened.
///
/// # Errors
/// If there is none. The message says whether the backend's feature, its driver or a card is missing.
pub fn list_cards(kind: BackendKind) -> Result<Vec<Card>> {
    #[cfg(feature = "cubecl")]
    if kind.is_cubecl() {
        return bainite_cubecl::cards(kind);
    }
    bainite_gpu::cards(kind)
}

/// Opens the best card that computes in `precision`, through the first of CUDA, ROCm and wgpu that has one, or else
/// the CPU. It never takes a GPU that software imitates. [`Device::kind`] says which it took. On a card that
/// it has chosen, [`solve`](crate::solve::solve) leaves a [small job](SMALL_JOB) to the CPU.
///
/// The environment variable `BAINITE_DEVICE` overrides the choice with a [`DeviceId`] such as `cpu` or `cuda:1`,
/// which then opens as by [`open_device`].
///
/// # Errors
/// If the card that was found does not open, or `BAINITE_DEVICE` names no backend or one that does not open.
pub fn best_device(precision: Precision) -> Result<Device> {
    let device = open_best(precision, &|id| open_device(id, precision))?;
    if !device.is_host() && named_device().is_none() {
        device.leave_small_jobs_to(bainite_cpu::open(precision, None)?);
    }
    Ok(device)
}

/// A job is small up to this many entries of its matrix, times its solves. The CPU then finishes in about the time
/// that a card takes to open.
pub const SMALL_JOB: u64 = 2_000_000;

/// As [`best_device`], but it opens the CPU for a `size` of up to [`SMALL_JOB`], unless `BAINITE_DEVICE` is set.
/// [`SpaceBuilder::estimate`](crate::space::SpaceBuilder::estimate) gives the entries of a matrix.
///
/// # Errors
/// As [`best_device`].
pub fn best_device_for(precision: Precision, size: u64) -> Result<Device> {
    if size <= SMALL_JOB && named_device().is_none() {
        bainite_cpu::open(precision, None)
    } else {
        best_device(precision)
    }
}

fn named_device() -> Option<std::ffi::OsString> {
    std::env::var_os("BAINITE_DEVICE").filter(|name| !name.is_empty())
}

/// Has `open` open what [`best_device`] chooses.
pub(crate) fn open_best(precision: Precision, open: &dyn Fn(DeviceId) -> Result<Device>) -> Result<Device> {
    if let Some(name) = named_device() {
        let device = name.to_string_lossy().parse().and_then(open);
        return device.map_err(|cause| cause.context(format_args!("BAINITE_DEVICE is {name:?}")));
    }
    let has_card =
        |&kind: &BackendKind| list_cards(kind).is_ok_and(|cards| cards.iter().any(|card| serves(card, precision)));
    open(bainite_gpu::KINDS.into_iter().find(has_card).unwrap_or(BackendKind::Cpu).into())
}

/// Whether a card may be taken without being named.
pub(crate) fn serves(card: &Card, precision: Precision) -> bool {
    !card.is_software && (card.has_f64 || precision == Precision::F32)
}

/// Opens the CPU with all its cores, the best card of a GPU backend, or the card that a [`DeviceId`] names.
///
/// # Errors
/// If the backend's feature is off, or its driver, the card or the precision is missing. The message says which.
pub fn open_device(id: impl Into<DeviceId>, precision: Precision) -> Result<Device> {
    let DeviceId { kind, card } = id.into();
    if let Some(card) = card {
        ensure_listed(kind, card)?;
    }
    match kind {
        BackendKind::Cpu => bainite_cpu::open(precision, None),
        #[cfg(feature = "cubecl")]
        _ if kind.is_cubecl() => bainite_cubecl::open_card(kind, precision, card),
        _ => bainite_gpu::open_card(kind, precision, card),
    }
}

fn ensure_listed(kind: BackendKind, card: usize) -> Result<()> {
    let id = DeviceId::new(kind, card);
    ensure!(kind != BackendKind::Cpu, Invalid, "there is no {id}: `cpu` has all cores, and takes no number");
    let cards = list_cards(kind)?;
    let names: Vec<_> =
        cards.iter().enumerate().map(|(index, card)| format!("{kind}:{index} ({})", card.name)).collect();
    ensure!(card < cards.len(), Device, "there is no card {id}, only {}", names.join(", "));
    Ok(())
}

/// Opens the CPU with a number of threads. The results do not depend on that number.
///
/// # Errors
/// If `threads` is zero, or the threads cannot be started.
pub fn open_cpu(precision: Precision, threads: usize) -> Result<Device> {
    bainite_cpu::open(precision, Some(threads))
}

/// Runs `job`, and compiles its kernels on all cores before it needs them.
///
/// A job finds its kernels one after another, which from an empty cache takes seconds. So at its first miss, another
/// thread runs `sample`: the same steps for a few thousand unknowns, on the device that it is given. That one computes on
/// the CPU, and fails once `job` has ended. With a full cache, and on other backends than CUDA and HIP, `sample` does not run.
pub fn compile_ahead<T>(device: &Device, sample: impl FnOnce(Device) + Send, job: impl FnOnce() -> T) -> T {
    /// Enough for a set-up and a few solves. Later launches repeat those.
    const LAUNCHES: usize = 20_000;
    /// Ends the sample, also if the job panics.
    struct Stop<'a>(&'a AtomicUsize, std::thread::Thread);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(0, Ordering::Relaxed);
            self.1.unpark();
        }
    }
    let (launches_left, misses) = (Arc::new(AtomicUsize::new(LAUNCHES)), device.cache_misses());
    let run_sample = || {
        while device.cache_misses() == misses {
            std::thread::park_timeout(Duration::from_millis(5));
            if launches_left.load(Ordering::Relaxed) == 0 {
                return;
            }
        }
        // Whatever becomes of the sample, the job only takes longer.
        let run = || {
            bainite_cpu::open(device.precision(), None).map(|cpu| sample(device.stand_in(cpu, launches_left.clone())))
        };
        _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run));
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, run_sample);
        let _stop = thread.map(|thread| Stop(&launches_left, thread.thread().clone()));
        job()
    })
}
