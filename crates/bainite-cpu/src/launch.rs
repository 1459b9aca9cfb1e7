//! Spreads the groups of a launch over the cores.

use std::cell::Cell;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use bainite_backend::{Driver, Groups, Scalar};
use bainite_error::{Error, Result, ensure, error};
use bainite_kernel::Type;
use bainite_kernel::ir::{Access, Place};
use rayon::ThreadPool;

use crate::code::{ArrayDeclaration, Code};
use crate::machine::{ArrayView, IndexFault, Machine};
use crate::memory::HostBuffer;

/// The nanoseconds of work that make it worth waking another thread.
const WORTH_A_THREAD: u64 = 25_000;

/// The runs of groups that each thread takes on average, so that one that is slowed down takes fewer.
const BATCHES: u64 = 16;

thread_local! {
    /// A thread's shared memory and frames, kept from launch to launch.
    static SCRATCH: Cell<Option<HostBuffer>> = const { Cell::new(None) };
}

struct CpuLaunch<'a> {
    code: &'a Code,
    buffers: &'a [&'a HostBuffer],
    scalars: &'a [Scalar],
    driver: Option<&'a Driver<'a>>,
    /// The groups, or the driver's tasks.
    groups: u64,
    batch: u64,
    /// The first group that no thread has taken.
    next: AtomicU64,
    failure: OnceLock<Error>,
}

/// Runs all groups, or all tasks of a driver. The calling thread is one of those that work, and the only one in a
/// small launch.
pub fn launch(
    pool: &ThreadPool,
    code: &Code,
    groups: u32,
    buffers: &[&HostBuffer],
    scalars: &[Scalar],
    driver: Option<&Driver>,
) -> Result<()> {
    let kinds = scalars.iter().map(|scalar| if matches!(scalar, Scalar::Real(_)) { Type::Real } else { Type::Int });
    let taken = code.arrays.iter().filter(|array| matches!(array.place, Place::Buffer(_))).count();
    let fits = kinds.eq(code.scalars.iter().copied()) && buffers.len() == taken;
    ensure!(fits, Invalid, "{} is started with other arguments than it takes", code.name);

    let (groups, threads) = (u64::from(groups), pool.current_num_threads() as u64);
    let batch = groups.div_ceil(threads * BATCHES);
    let launch =
        CpuLaunch { code, buffers, scalars, driver, groups, batch, next: AtomicU64::new(0), failure: OnceLock::new() };
    let useful_threads = || {
        let left = groups.saturating_sub(launch.next.load(Relaxed));
        let time = if driver.is_some() { WORTH_A_THREAD } else { code.group_time.load(Relaxed) };
        (left.saturating_mul(time) / WORTH_A_THREAD).min(left).min(threads)
    };
    if useful_threads() <= 1 {
        // The estimate may be wrong, as loops take their bounds from the arguments.
        launch.work(|| useful_threads() <= 1);
    }
    if launch.next.load(Relaxed) < groups {
        pool.in_place_scope(|scope| {
            (1..useful_threads()).for_each(|_| scope.spawn(|_| launch.work(|| true)));
            launch.work(|| true);
        });
    }
    launch.failure.into_inner().map_or(Ok(()), Err)
}

/// A launch on one thread.
struct Core<'a> {
    launch: &'a CpuLaunch<'a>,
    machine: Machine<'a>,
    views: &'a [ArrayView],
    scratch: &'a HostBuffer,
}

impl Core<'_> {
    fn run_all(&mut self, groups: Range<u32>) -> Result<()> {
        self.machine.run(groups).map_err(|fault| self.launch.describe(fault, self.views))
    }
}

impl Groups for Core<'_> {
    fn run(&mut self, group: u32) -> Result<&[u8]> {
        self.run_all(group..group.saturating_add(1))?;
        // SAFETY: shared memory starts the scratch block, which is initialised. Only the borrowed machine writes to it.
        Ok(unsafe { std::slice::from_raw_parts(self.scratch.start(), self.launch.code.shared_bytes) })
    }
}

impl CpuLaunch<'_> {
    fn take(&self) -> Option<Range<u32>> {
        let first = self.next.fetch_add(self.batch, Relaxed);
        (first < self.groups).then(|| first as u32..(first + self.batch).min(self.groups) as u32)
    }

    /// Runs batches while there are any and `goes_on` holds.
    fn work(&self, goes_on: impl Fn() -> bool) {
        if let Err(error) = self.try_work(&goes_on) {
            self.next.store(self.groups, Relaxed);
            self.failure.get_or_init(|| error);
        }
    }

    fn try_work(&self, goes_on: &dyn Fn() -> bool) -> Result<()> {
        let code = self.code;
        let bytes = code.shared_bytes + Machine::frames(code) * code.frame_bytes;
        let scratch = match SCRATCH.take().filter(|scratch| scratch.bytes() >= bytes) {
            Some(scratch) => scratch,
            None => HostBuffer::new(bytes).map_err(|error| error.context(&code.name))?,
        };
        let views: Vec<ArrayView> = code.arrays.iter().map(|array| self.view(array, &scratch)).collect();
        let frames = scratch.start().wrapping_add(code.shared_bytes);
        // SAFETY: the scratch block is this thread's and large enough, and `launch` has checked the arguments.
        let machine = unsafe { Machine::new(code, frames, &views, self.scalars) };
        let mut core = Core { launch: self, machine, views: &views, scratch: &scratch };
        let (start, mut done) = (Instant::now(), 0);
        while let Some(mut groups) = self.take() {
            done += groups.len() as u64;
            match self.driver {
                Some(driver) => groups.try_for_each(|task| driver(task, &mut core))?,
                None => core.run_all(groups)?,
            }
            code.group_time.store(start.elapsed().as_nanos() as u64 / done, Relaxed);
            if !goes_on() {
                break;
            }
        }
        SCRATCH.set(Some(scratch));
        Ok(())
    }

    fn view(
        &self,
        &ArrayDeclaration { place, declaration, offset }: &ArrayDeclaration,
        scratch: &HostBuffer,
    ) -> ArrayView {
        let len = declaration.len;
        match place {
            Place::Buffer(index) => {
                let block = self.buffers[index as usize];
                let size = if declaration.element == Type::Real { self.code.precision.bytes() } else { 4 };
                let len = u32::try_from(block.bytes() / size).unwrap_or(u32::MAX);
                ArrayView { start: block.start(), len, is_stable: declaration.access <= Access::Read }
            }
            Place::Shared(_) => ArrayView { start: scratch.start().wrapping_add(offset), len, is_stable: true },
            Place::Private(_) => ArrayView { start: std::ptr::without_provenance_mut(offset), len, is_stable: true },
        }
    }

    fn describe(&self, IndexFault { array, index }: IndexFault, views: &[ArrayView]) -> Error {
        let (kind, number) = match self.code.arrays[usize::from(array)].place {
            Place::Buffer(number) => ("buffer", number),
            Place::Shared(number) => ("shared array", number),
            Place::Private(number) => ("private array", number),
        };
        let (name, len) = (&self.code.name, views[usize::from(array)].len);
        error!(Kernel, "{name} uses index {index} of its {kind} {number}, which has {len} elements")
    }
}
