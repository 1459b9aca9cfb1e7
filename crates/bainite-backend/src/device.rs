//! An open device, with its cache of compiled routines and its counters.

use std::fmt;
use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Once, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use bainite_error::{Result, ensure};
use bainite_kernel::Routine;

use crate::backend::{Backend, BackendKind, Info, Precision};
use crate::code::{Code, CodeCache};
use crate::foreign::SharedMemory;
use crate::job::KeptJobs;
use crate::queue::Queue;
use crate::report::Accounting;

/// What a device has done since it was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Arrays allocated.
    pub allocations: u64,
    /// Bytes in arrays now.
    pub bytes_in_use: u64,
    /// The most bytes in arrays at one time.
    pub peak_bytes: u64,
    /// Copies to the device.
    pub uploads: u64,
    /// Bytes copied to the device.
    pub uploaded_bytes: u64,
    /// Copies to the host.
    pub downloads: u64,
    /// Bytes copied to the host.
    pub downloaded_bytes: u64,
    /// Kernels launched.
    pub launches: u64,
    /// Kernels compiled, or loaded from the disk cache.
    pub compilations: u64,
    /// The time that the program has waited for that.
    pub compile_time: Duration,
}

/// A CPU or a GPU, opened in one precision. Clones are the same device.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    queue: Mutex<Queue>,
    kept_jobs: KeptJobs,
    routines: CodeCache,
    accounting: Mutex<Accounting>,
    shared_memory: Mutex<SharedMemory>,
    is_checked: AtomicBool,
    misses: AtomicU64,
    /// The CPU, if it may take this device's small jobs.
    host: OnceLock<Device>,
    profiles_kernels: bool,
    backend: Arc<dyn Backend>,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn warn_if_unoptimised() {
    static WARNING: Once = Once::new();
    if cfg!(unoptimised) {
        WARNING.call_once(|| {
            let _ = writeln!(std::io::stderr(), "warning: Bainite is slow in an unoptimised build; use `--release`");
        });
    }
}

impl Device {
    /// The backend that reaches it.
    pub fn kind(&self) -> BackendKind {
        self.info().kind
    }

    /// Whether it computes on the host's cores, in the host's memory.
    pub fn is_host(&self) -> bool {
        self.info().runs_on_host
    }

    /// The hardware's name.
    pub fn name(&self) -> &str {
        &self.info().name
    }

    /// The precision that it computes in.
    pub fn precision(&self) -> Precision {
        self.info().precision
    }

    /// Waits for all work on the device.
    ///
    /// # Errors
    /// If that work has failed.
    pub fn sync(&self) -> Result<()> {
        self.flushed()?.sync()
    }

    /// What it has done so far.
    pub fn counters(&self) -> Counters {
        self.accounting().counters
    }

    /// Turns the checking of indices on or off, for the kernels that are set up from now on. `BAINITE_CHECK=1` starts
    /// with it on. It is slow; an index outside its array then gives an error that names the kernel and the index.
    pub fn set_checked(&self, is_checked: bool) {
        self.0.is_checked.store(is_checked, Ordering::Relaxed);
    }

    /// Whether indices are [checked](Device::set_checked).
    pub fn is_checked(&self) -> bool {
        self.0.is_checked.load(Ordering::Relaxed)
    }

    pub(crate) fn bytes_below_limit(&self) -> Option<u64> {
        let accounting = self.accounting();
        accounting.memory_limit.map(|limit| limit.saturating_sub(accounting.counters.bytes_in_use))
    }

    /// Whether each launch is a phase of the report.
    pub(crate) fn profiles_kernels(&self) -> bool {
        self.0.profiles_kernels
    }

    pub(crate) fn accounting(&self) -> MutexGuard<'_, Accounting> {
        lock(&self.0.accounting)
    }

    pub(crate) fn shared_memory(&self) -> MutexGuard<'_, SharedMemory> {
        lock(&self.0.shared_memory)
    }

    pub(crate) fn count(&self, update: impl FnOnce(&mut Counters)) {
        update(&mut self.accounting().counters);
    }

    pub(crate) fn queue(&self) -> MutexGuard<'_, Queue> {
        lock(&self.0.queue)
    }

    /// The backend, for calls that need not follow the launches so far.
    pub(crate) fn unordered(&self) -> &dyn Backend {
        &*self.0.backend
    }

    /// Starts on a routine that nothing waits for yet.
    pub(crate) fn compile_ahead(&self, routine: &Routine) -> Result<()> {
        let (_, is_new) = self.0.routines.code(&self.0.backend, routine)?;
        self.count(|counters| counters.compilations += u64::from(is_new));
        Ok(())
    }

    pub(crate) fn kept_jobs(&self) -> &KeptJobs {
        &self.0.kept_jobs
    }

    pub(crate) fn compile(&self, routine: &Routine) -> Result<Arc<Code>> {
        let (name, info) = (&routine.name, self.info());
        let shared = routine.shared_bytes(info.precision.bytes());
        ensure!(
            shared <= info.shared_bytes,
            TooLarge,
            "{name} needs {shared} bytes of shared memory, too many for {self}"
        );
        ensure!(routine.group_size <= info.group_size, TooLarge, "{name} needs larger groups than {self} has");
        let start = Instant::now();
        let (code, is_new) = self.0.routines.code(&self.0.backend, routine)?;
        if is_new {
            self.0.misses.fetch_add(u64::from(code.is_slow), Ordering::Relaxed);
            self.count(|counters| {
                counters.compilations += 1;
                counters.compile_time += start.elapsed();
            });
        }
        Ok(code)
    }
}

#[doc(hidden)]
impl Device {
    pub fn new(backend: Box<dyn Backend>) -> Self {
        warn_if_unoptimised();
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty() && value != "0");
        let (is_checked, profiles_kernels) = (is_set("BAINITE_CHECK").into(), is_set("BAINITE_PROFILE"));
        let (queue, kept_jobs, routines, shared_memory, misses, host) = Default::default();
        let (backend, accounting) = (backend.into(), Mutex::new(Accounting::new()));
        Device(Arc::new(Shared {
            backend,
            queue,
            kept_jobs,
            routines,
            accounting,
            shared_memory,
            is_checked,
            misses,
            host,
            profiles_kernels,
        }))
    }

    /// The backend, after all launches so far. If one of those fails, the next read or wait says so.
    pub fn backend(&self) -> &dyn Backend {
        self.flushed().unwrap_or(self.unordered())
    }

    pub fn info(&self) -> &Info {
        self.0.backend.info()
    }

    /// The routines that have missed the disk cache of a slow compiler.
    pub fn cache_misses(&self) -> u64 {
        self.0.misses.load(Ordering::Relaxed)
    }

    /// Lets `cpu` take the jobs that are too small for this device.
    pub fn leave_small_jobs_to(&self, cpu: Device) {
        _ = self.0.host.set(cpu);
    }

    pub fn for_small_jobs(&self) -> Option<&Device> {
        self.0.host.get()
    }

    /// Makes the device run out of memory where its arrays would exceed `bytes`.
    pub fn set_memory_limit(&self, bytes: Option<u64>) {
        self.accounting().memory_limit = bytes;
    }

    /// The bytes that new arrays can take, where that is known.
    pub fn free_bytes(&self) -> Option<u64> {
        self.bytes_below_limit().into_iter().chain(self.0.backend.free_bytes()).min()
    }

    /// Fails unless `other`, where `what` lives, is this device.
    pub fn ensure_same(&self, other: &Device, what: &str) -> Result<()> {
        ensure!(
            self == other,
            Invalid,
            "{what} lives on another device ({other}) than the one in use ({self}). Each opening makes a device of its \
             own, so open one and clone it"
        );
        Ok(())
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Device) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}, {}", self.kind(), self.name(), self.precision())
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
