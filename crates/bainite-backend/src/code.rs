//! The compiled routines of a device. Slow compilers work on other threads, side by side.

use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use bainite_error::{Result, error};
use bainite_kernel::Routine;
use rayon::{ThreadPool, ThreadPoolBuilder};
use rustc_hash::FxHashMap;

use crate::backend::{Backend, Compiled};
use crate::device::lock;

/// Compilers have threads of their own, so that they hold up no other parallel work.
static COMPILERS: LazyLock<Option<ThreadPool>> =
    LazyLock::new(|| ThreadPoolBuilder::new().stack_size(8 << 20).thread_name(|_| "compiler".into()).build().ok());

/// A routine that is compiled, or will be.
#[derive(Default)]
pub(crate) struct Code {
    /// Whether the backend could not compile it at once.
    pub is_slow: bool,
    /// Only until it is compiled.
    routine: Mutex<Option<Routine>>,
    compiled: OnceLock<Result<Box<dyn Compiled>>>,
}

impl Code {
    pub fn is_ready(&self) -> bool {
        self.compiled.get().is_some()
    }

    /// Waits for the thread that compiles it, or compiles it if none has started.
    pub fn get(&self, backend: &dyn Backend) -> Result<&dyn Compiled> {
        let compile = || {
            let routine = lock(&self.routine).take();
            backend.compile(&routine.ok_or_else(|| error!(Device, "the device is closed"))?)
        };
        self.compiled.get_or_init(compile).as_deref().map_err(Clone::clone)
    }
}

/// A routine's entry is locked until it has code, so that threads which need the same routine compile it once.
#[derive(Default)]
pub(crate) struct CodeCache(Mutex<FxHashMap<u128, Arc<Entry>>>);

type Entry = Mutex<Option<Arc<Code>>>;

impl CodeCache {
    /// The code of a routine, and whether that is new.
    pub fn code(&self, backend: &Arc<dyn Backend>, routine: &Routine) -> Result<(Arc<Code>, bool)> {
        let entry = lock(&self.0).entry(routine.key()).or_default().clone();
        let mut entry = lock(&entry);
        if let Some(code) = &*entry {
            return Ok((code.clone(), false));
        }
        let code = Arc::new(match backend.compile_at_once(routine)? {
            Some(compiled) => Code { compiled: Ok(compiled).into(), ..Code::default() },
            None => Code { is_slow: true, routine: Some(routine.clone()).into(), ..Code::default() },
        });
        if code.is_slow
            && let Some(pool) = &*COMPILERS
        {
            let (code, backend) = (Arc::downgrade(&code), Arc::downgrade(backend));
            pool.spawn_fifo(move || {
                _ = code.upgrade().zip(backend.upgrade()).map(|(code, backend)| code.get(&*backend).is_ok())
            });
        }
        Ok((entry.insert(code).clone(), true))
    }
}

/// Cancels what has not started, and waits for the rest: a compiler must not run while the process ends.
impl Drop for CodeCache {
    fn drop(&mut self) {
        let codes: Vec<Arc<Code>> = lock(&self.0).values().filter_map(|entry| lock(entry).take()).collect();
        // In two rounds, or more would start during the waits.
        codes.iter().for_each(|code| drop(lock(&code.routine).take()));
        codes.iter().for_each(|code| _ = code.compiled.get_or_init(|| Err(error!(Device, "the device is closed"))));
    }
}
