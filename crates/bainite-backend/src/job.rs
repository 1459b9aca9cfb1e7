//! Routines together with their arguments.
//!
//! An array that a trace touches becomes an argument by itself. [`Device::for_each`] traces at every call, which costs
//! some microseconds; a hot path keeps a [`Job`], with a [`Slot`] or a [`Uniform`] for what changes between runs.

use std::any::TypeId;
use std::cell::RefCell;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use bainite_error::{Result, bail, ensure, error, index_count};
use bainite_kernel::ir::{Access, Atomic};
use bainite_kernel::{Expr, Int, Memory, Routine, fail, group, thread, when};
use rustc_hash::FxHashMap;

use crate::array::{Array, Element, Storage};
use crate::backend::{Buffer, Groups, Scalar};
use crate::checked;
use crate::code::Code;
use crate::device::{Device, lock};
use crate::queue::Launch;

#[derive(Clone)]
enum BufferSource {
    Array(Arc<Storage>),
    Slot(u64),
}

#[derive(Clone)]
enum ScalarSource {
    /// A uniform's key, and its value unless a run binds it.
    Uniform(u64, Scalar),
    /// The bits of a real, as they are at each launch, and that real in the trace.
    Shared(Arc<AtomicU64>, Expr),
}

#[derive(Clone, Default)]
struct TracedArguments {
    buffers: Vec<BufferSource>,
    scalars: Vec<ScalarSource>,
}

thread_local! {
    static TRACED: RefCell<Vec<TracedArguments>> = const { RefCell::new(Vec::new()) };
}

fn next_key() -> u64 {
    static KEY: AtomicU64 = AtomicU64::new(0);
    KEY.fetch_add(1, Ordering::Relaxed)
}

fn with_arguments<R>(f: impl FnOnce(&mut TracedArguments) -> R) -> R {
    TRACED.with_borrow_mut(|traced| match traced.last_mut() {
        Some(arguments) => f(arguments),
        None => {
            fail(error!(Kernel, "a device array is used outside a device routine"));
            f(&mut TracedArguments::default())
        }
    })
}

fn capture<T: Element>(source: BufferSource) -> Memory<T> {
    with_arguments(|arguments| {
        let known = arguments.buffers.iter().position(|other| match (other, &source) {
            (BufferSource::Array(a), BufferSource::Array(b)) => Arc::ptr_eq(a, b),
            (BufferSource::Slot(a), BufferSource::Slot(b)) => a == b,
            _ => false,
        });
        known.map(Memory::nth_buffer).unwrap_or_else(|| {
            arguments.buffers.push(source);
            Memory::buffer()
        })
    })
}

/// A stand-in for an array that each run of a job names anew.
#[derive(Clone, Copy, Debug)]
pub struct Slot<T>(u64, PhantomData<fn() -> T>);

/// A number that a routine takes at launch, so that a new value needs no new compilation.
#[derive(Clone, Copy)]
pub struct Uniform<T: Element>(u64, T::Host);

/// What a slot or a uniform is in one run.
#[derive(Clone, Copy)]
pub struct Binding<'a>(u64, Bound<'a>);

#[derive(Clone, Copy)]
enum Bound<'a> {
    Array(&'a Storage),
    Scalar(Scalar),
}

impl<T: Element> Default for Slot<T> {
    fn default() -> Slot<T> {
        Slot(next_key(), PhantomData)
    }
}

impl<T: Element> Slot<T> {
    /// The argument with this index of a [kept job](Device::kept_job).
    pub(crate) const fn kept(index: u64) -> Slot<T> {
        Slot(u64::MAX - index, PhantomData)
    }

    /// The array, inside a trace.
    pub fn memory(&self) -> Memory<T> {
        capture(BufferSource::Slot(self.0))
    }

    /// Fills the slot for one run.
    pub fn bind<'a>(&self, array: &'a Array<T>) -> Binding<'a> {
        Binding(self.0, Bound::Array(&array.storage))
    }
}

impl<T: Element> Array<T> {
    /// The array, inside a trace.
    pub fn memory(&self) -> Memory<T> {
        capture(BufferSource::Array(self.storage.clone()))
    }
}

macro_rules! accessors {
    ($($name:ident)*) => {$(
        impl<T: Element> $name<T> {
            /// An element, inside a trace.
            pub fn load(&self, index: impl Into<Int>) -> T {
                self.memory().load(index)
            }

            /// Sets an element, inside a trace.
            pub fn store(&self, index: impl Into<Int>, value: impl Into<T>) {
                self.memory().store(index, value);
            }

            /// Adds to an element that no other thread touches, inside a trace.
            pub fn accumulate(&self, index: impl Into<Int>, value: impl Into<T>) {
                self.memory().accumulate(index, value);
            }
        }

        impl $name<Int> {
            /// Updates an element indivisibly and gives what it held, inside a trace.
            pub fn atomic(&self, op: Atomic, index: impl Into<Int>, value: impl Into<Int>) -> Int {
                self.memory().atomic(op, index, value)
            }
        }
    )*};
}

accessors!(Array Slot);

impl<T: Element> Uniform<T> {
    /// A uniform that is `value` unless a run binds it.
    pub fn new(value: T::Host) -> Uniform<T> {
        Uniform(next_key(), value)
    }

    /// The argument with this index of a [kept job](Device::kept_job). Each run binds it.
    pub(crate) fn kept(index: u64) -> Uniform<T> {
        Uniform(u64::MAX - index, T::Host::default())
    }

    /// The number, inside a trace. Each call adds an argument.
    pub fn get(&self) -> T {
        with_arguments(|arguments| arguments.scalars.push(ScalarSource::Uniform(self.0, T::scalar(self.1))));
        bainite_kernel::scalar()
    }

    /// Sets it for one run.
    pub fn bind(&self, value: T::Host) -> Binding<'static> {
        Binding(self.0, Bound::Scalar(T::scalar(value)))
    }
}

/// An integer that is passed at launch, inside a trace.
pub fn uniform(value: u32) -> Int {
    Uniform::<Int>::new(value).get()
}

/// A real that is passed at launch, inside a trace.
pub fn uniform_real(value: f64) -> Expr {
    Uniform::<Expr>::new(value).get()
}

/// The real that has these `bits` at each launch, inside a trace.
pub fn shared_real(bits: &Arc<AtomicU64>) -> Expr {
    with_arguments(|arguments| {
        let known = arguments.scalars.iter().find_map(|source| match source {
            ScalarSource::Shared(other, real) if Arc::ptr_eq(other, bits) => Some(*real),
            _ => None,
        });
        known.unwrap_or_else(|| {
            let real = bainite_kernel::scalar();
            arguments.scalars.push(ScalarSource::Shared(bits.clone(), real));
            real
        })
    })
}

/// A compiled routine with its arguments. It keeps the arrays that it uses alive.
#[derive(Clone)]
pub struct Job {
    device: Device,
    linked: Linked,
    groups: u32,
}

/// What a job has that is the same in all its runs. It lacks the device, so that the device can keep it.
#[derive(Clone)]
pub(crate) struct Linked {
    name: String,
    code: Arc<Code>,
    arguments: TracedArguments,
    written: Vec<bool>,
    is_checked: bool,
}

/// By the type of their body, and by whether they are checked.
pub(crate) type KeptJobs = Mutex<FxHashMap<(TypeId, bool), Linked>>;

fn trace(name: &str, group_size: u32, body: impl FnOnce()) -> Result<(Routine, TracedArguments)> {
    let depth = TRACED.with_borrow_mut(|traced| {
        traced.push(TracedArguments::default());
        traced.len() - 1
    });
    let routine = Routine::trace(name, group_size, body);
    let arguments = TRACED.with_borrow_mut(|traced| traced.drain(depth..).next().unwrap_or_default());
    Ok((routine?, arguments))
}

/// The group size of a plain map.
pub(crate) const MAP_GROUP: u32 = 256;

impl Device {
    fn link(&self, routine: Routine, arguments: TracedArguments, groups: usize) -> Result<Job> {
        let is_checked = self.is_checked();
        let linked = Linked {
            is_checked,
            code: if is_checked { self.compile(&checked::with_checks(&routine)) } else { self.compile(&routine) }?,
            arguments,
            written: routine.buffers.iter().map(|buffer| buffer.access >= Access::Write).collect(),
            name: routine.name,
        };
        Ok(Job { device: self.clone(), linked, groups: index_count(groups as u64, "groups of threads")? })
    }

    /// A job that is traced only once for this device, to save a set-up that needs it often. `body` captures nothing, so its
    /// type says what it does. Each run gives the number of groups.
    pub(crate) fn kept_job<F: FnOnce() + 'static>(&self, name: &str, group_size: u32, body: F) -> Result<Job> {
        const { assert!(size_of::<F>() == 0, "the body of a kept job captures nothing") };
        if let Some(linked) = lock(self.kept_jobs()).get(&(TypeId::of::<F>(), self.is_checked())).cloned() {
            return Ok(Job { device: self.clone(), linked, groups: 0 });
        }
        let job = self.job(name, group_size, 0, body)?;
        lock(self.kept_jobs()).insert((TypeId::of::<F>(), job.linked.is_checked), job.linked.clone());
        Ok(job)
    }
}

#[doc(hidden)]
impl Device {
    /// Compiles `body` for `groups` groups of `group_size` threads.
    pub fn job(&self, name: &str, group_size: u32, groups: usize, body: impl FnOnce()) -> Result<Job> {
        self.resident_job(name, group_size, 0, groups, body)
    }

    /// The same, with few enough registers that `resident` groups fit on a multiprocessor.
    pub fn resident_job(
        &self,
        name: &str,
        group_size: u32,
        resident: u32,
        groups: usize,
        body: impl FnOnce(),
    ) -> Result<Job> {
        let (routine, arguments) = trace(name, group_size, body)?;
        self.link(Routine { resident_groups: resident, ..routine }, arguments, groups)
    }

    /// Traces `body` without compiling or launching it, to find its errors and the values that it reads.
    pub fn dry_run(&self, body: impl FnOnce()) -> Result<()> {
        trace("dry_run", 1, body).map(drop)
    }

    /// Compiles `body` for each integer below `count`.
    pub fn map_job(&self, name: &str, count: usize, body: impl FnOnce(Int)) -> Result<Job> {
        let count = index_count(count as u64, "threads")?;
        self.job(name, MAP_GROUP, count.div_ceil(MAP_GROUP) as usize, || {
            let index = group() * MAP_GROUP + thread();
            when(index.lt(uniform(count)), || body(index));
        })
    }

    /// Runs `body` for each integer below `count`.
    pub fn for_each(&self, name: &str, count: usize, body: impl FnOnce(Int)) -> Result<()> {
        if count == 0 {
            return Ok(());
        }
        self.map_job(name, count, body)?.run(&[])
    }

    /// A new array of `body` at each integer below `count`.
    pub fn map<T: Element>(&self, name: &str, count: usize, body: impl FnOnce(Int) -> T) -> Result<Array<T>> {
        let result = self.allocate(count)?;
        self.for_each(name, count, |i| result.store(i, body(i)))?;
        Ok(result)
    }
}

impl Job {
    /// Starts the routine. Bindings that it has no use for are ignored.
    pub fn run(&self, bindings: &[Binding]) -> Result<()> {
        self.run_groups(self.groups, bindings)
    }

    /// The same routine for another number of groups, with other values for some uniforms.
    pub fn fixed(&self, groups: u32, uniforms: &[Binding]) -> Job {
        let mut job = Job { groups, ..self.clone() };
        for source in &mut job.linked.arguments.scalars {
            if let ScalarSource::Uniform(key, value) = source
                && let Some(Bound::Scalar(new)) = bound(uniforms, *key)
            {
                *value = new;
            }
        }
        job
    }

    /// Starts another number of groups than the job was made with.
    pub fn run_groups(&self, groups: u32, bindings: &[Binding]) -> Result<()> {
        self.start(groups, bindings, |buffers, scalars| {
            self.device.launch(Launch { code: self.linked.code.clone(), groups, buffers, scalars })
        })
    }

    /// Hands each task to `work` on one of the CPU's threads, with the groups for it to run. That is one launch.
    pub fn drive<T: Send>(
        &self,
        bindings: &[Binding],
        tasks: Vec<T>,
        work: impl Fn(T, &mut dyn Groups) -> Result<()> + Sync,
    ) -> Result<()> {
        let (backend, count) = (self.device.flushed()?, index_count(tasks.len() as u64, "tasks")?);
        let tasks: Vec<_> = tasks.into_iter().map(|task| Mutex::new(Some(task))).collect();
        let driver = |index: u32, groups: &mut dyn Groups| {
            let task = lock(&tasks[index as usize]).take();
            task.map_or(Ok(()), |task| work(task, groups))
        };
        self.start(count, bindings, |buffers, scalars| {
            let buffers: Vec<&dyn Buffer> = buffers.iter().map(|buffer| &**buffer).collect();
            backend.drive(self.linked.code.get(backend)?, count, &buffers, &scalars, &driver)
        })
    }

    /// Fails if the routine uses an array that host code writes to while it runs.
    pub fn ensure_apart<T: Element>(&self, bindings: &[Binding], result: &Array<T>) -> Result<()> {
        self.device.ensure_same(result.device(), "an array")?;
        let is_used = self.arrays(bindings)?.into_iter().any(|array| std::ptr::eq(array, &*result.storage));
        ensure!(!is_used, Invalid, "{} cannot write to its own input", self.linked.name);
        Ok(())
    }

    fn arrays<'a>(&'a self, bindings: &[Binding<'a>]) -> Result<Vec<&'a Storage>> {
        let name = &self.linked.name;
        let mut arrays: Vec<&Storage> = Vec::with_capacity(self.linked.written.len());
        for (index, source) in self.linked.arguments.buffers.iter().enumerate() {
            let array: &Storage = match source {
                BufferSource::Array(array) => array,
                BufferSource::Slot(key) => match bound(bindings, *key) {
                    Some(Bound::Array(array)) => array,
                    _ => bail!(Invalid, "{name} is started without its argument {index}"),
                },
            };
            self.device.ensure_same(&array.device, "an array")?;
            let clashes = |(other, &written): (&&Storage, &bool)| {
                std::ptr::eq(*other, array) && (written || self.linked.written[index])
            };
            ensure!(
                !arrays.iter().zip(&self.linked.written).any(clashes),
                Invalid,
                "{name} cannot write to its own input"
            );
            arrays.push(array);
        }
        Ok(arrays)
    }

    /// Hands the arguments to `launch`, unless `count` says that there is nothing to do.
    fn start(
        &self,
        count: u32,
        bindings: &[Binding],
        launch: impl FnOnce(Vec<Arc<dyn Buffer>>, Vec<Scalar>) -> Result<()>,
    ) -> Result<()> {
        let arrays = self.arrays(bindings)?;
        let scalar = |source: &ScalarSource| match source {
            ScalarSource::Shared(bits, _) => Expr::scalar(f64::from_bits(bits.load(Ordering::Relaxed))),
            ScalarSource::Uniform(key, default) => match bound(bindings, *key) {
                Some(Bound::Scalar(value)) => value,
                _ => *default,
            },
        };
        let scalars: Vec<Scalar> = self.linked.arguments.scalars.iter().map(scalar).collect();
        if count == 0 {
            return Ok(());
        }
        let _phase = self.device.profiles_kernels().then(|| self.device.phase(&self.linked.name));
        self.device.count(|counters| counters.launches += 1);
        self.device.in_order(&arrays, || match self.linked.is_checked {
            true => checked::launch(&self.device, &self.linked.name, &arrays, scalars, launch),
            false => launch(arrays.iter().map(|array| array.buffer.clone()).collect(), scalars),
        })
    }
}

fn bound<'a>(bindings: &[Binding<'a>], key: u64) -> Option<Bound<'a>> {
    bindings.iter().find(|binding| binding.0 == key).map(|binding| binding.1)
}
