//! CubeCL's server for one card, and the stream on which all of Bainite's work goes to it.
//!
//! A `ComputeClient` can neither write into a buffer nor tell that an allocation or a launch has panicked on the server's
//! thread. So work goes through the client's own queue, as closures that catch what fails.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use bainite_error::{Error, Result, error};
use bainite_gpu::lock;
use cubecl::client::ComputeClient;
use cubecl::future::{DynFut, block_on};
use cubecl::server::{ComputeServer, Handle, ServerError};
use cubecl::{MemoryAllocationMode, Runtime};
use cubecl_common::device::Device as _;
use cubecl_common::device_handle::DeviceHandle;
use cubecl_common::stream_id::StreamId;

/// CubeCL numbers the streams of the host's threads upwards from zero.
pub const STREAM: StreamId = StreamId { value: u64::MAX };

/// The bytes of dropped arrays that may wait for an array of their size.
const IDLE_BYTES: u64 = 64 << 20;

/// What all of Bainite's devices on one server share: a stream, and with it a memory pool and a list of errors.
pub struct Server<R: Runtime> {
    queue: DeviceHandle<R::Server>,
    pub client: ComputeClient<R>,
    /// The first failure of queued work. CubeCL reports it once at most, but any array may hold its consequences.
    failure: Arc<OnceLock<Error>>,
    /// The user's streams that have been given memory of this stream's pool.
    borrowers: Mutex<Vec<StreamId>>,
    /// That memory. A launch may allocate for its scalars, so these handles keep it from the pool until `with_pool`.
    lent: Mutex<Vec<Handle>>,
    /// The bytes dropped since the pool was last emptied.
    dropped: AtomicU64,
}

/// Runs `work`, in which CubeCL panics where Bainite must give an error.
pub fn catching<T>(work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let words = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        failure(words.unwrap_or("it has panicked"))
    })
}

/// CubeCL's words for a failure, without the backtrace and the kernel's source that follow them.
pub fn failure(cause: impl std::fmt::Display) -> Error {
    let text = cause.to_string();
    let end = ["[Source]", "acktrace", "   0: "].iter().filter_map(|mark| text.find(mark)).min();
    let words: Vec<&str> = text[..end.unwrap_or(text.len())].trim_end_matches(['b', 'B']).split_whitespace().collect();
    error!(Device, "CubeCL has failed: {:.2000}", words.join(" "))
}

/// Makes later work on `follower` wait for what is queued on `leader`.
///
/// CubeCL has no call for that, and orders a stream only after the *allocation* of another stream's memory. So `leader`
/// allocates a word, and `follower` asks for it. On wgpu the streams share a queue, and asking submits a stream's work.
fn follow<S: ComputeServer>(server: &mut S, follower: StreamId, leader: StreamId) -> Result<(), ServerError> {
    let word = reserve(server, leader, 4).binding();
    [leader, follower].into_iter().try_for_each(|stream| server.get_resource(word.clone(), stream).map(drop))
}

fn reserve<S: ComputeServer>(server: &mut S, stream: StreamId, bytes: u64) -> Handle {
    let handle = Handle::new(stream, bytes);
    server.initialize_memory(handle.memory.clone(), bytes, stream);
    handle
}

/// Adds a stream of the user's to a list.
pub fn note(streams: &mut Vec<StreamId>, stream: StreamId) {
    if stream != STREAM && !streams.contains(&stream) {
        streams.push(stream);
    }
}

impl<R: Runtime> Server<R> {
    /// The server of a device, which CubeCL starts if it has none yet, and keeps until the process ends.
    pub fn of(device: &R::Device) -> Result<Arc<Server<R>>> {
        static SERVERS: Mutex<Vec<Arc<dyn Any + Send + Sync>>> = Mutex::new(Vec::new());
        let (client, mut servers) = (catching(|| R::client(device))?, lock(&SERVERS));
        let mut known = servers.iter().filter_map(|server| server.clone().downcast::<Server<R>>().ok());
        Ok(known.find(|server| server.serves(&client)).unwrap_or_else(|| {
            let server = Arc::new(Server {
                queue: DeviceHandle::new(device.to_id()),
                client,
                failure: Arc::default(),
                borrowers: Mutex::default(),
                lent: Mutex::default(),
                dropped: AtomicU64::new(0),
            });
            servers.push(server.clone());
            server
        }))
    }

    /// Whether a client sends its work here. The clients of one server share its properties.
    pub fn serves(&self, client: &ComputeClient<impl Runtime>) -> bool {
        std::ptr::eq(self.client.properties(), client.properties())
    }

    /// Fails if queued work has.
    pub fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Keeps a failure of queued work, and gives the first.
    pub fn record<T>(&self, outcome: Result<T>) -> Result<T> {
        let value = outcome.map_err(|error| self.failure.get_or_init(|| error).clone())?;
        self.check().map(|()| value)
    }

    /// Runs `work` on the server's thread, after what is queued.
    pub fn call<T: Send>(&self, work: impl FnOnce(&mut R::Server) -> T + Send) -> Result<T> {
        let outcome = self.queue.submit_blocking(|server| catching(|| work(server)));
        outcome.map_err(|_| failure("its server does not answer"))?
    }

    /// The same for work whose failure spoils the stream.
    pub fn run<T: Send>(&self, work: impl FnOnce(&mut R::Server) -> Result<T, ServerError> + Send) -> Result<T> {
        self.record(self.call(work).and_then(|outcome| outcome.map_err(failure)))
    }

    /// Queues such work.
    pub fn post(&self, work: impl FnOnce(&mut R::Server) -> Result<(), ServerError> + Send + 'static) -> Result<()> {
        let first = self.failure.clone();
        self.queue.submit(move |server| {
            if let Err(error) = catching(|| work(server)).and_then(|outcome| outcome.map_err(failure)) {
                first.get_or_init(|| error);
            }
        });
        self.check()
    }

    /// Waits for work that the server has started.
    pub fn wait<T>(&self, future: DynFut<Result<T, ServerError>>) -> Result<T> {
        self.record(catching(|| block_on(future)).and_then(|outcome| outcome.map_err(failure)))
    }

    /// The server's own thread waits. Left idle it would fall asleep, and delay the next launch by 0.1 ms.
    pub fn sync(&self) -> Result<()> {
        self.run(|server| block_on(server.sync(STREAM)))
    }

    /// Makes Bainite's later work wait for what is queued on `streams`.
    pub fn wait_for(&self, streams: Vec<StreamId>) -> Result<()> {
        self.post(move |server| streams.into_iter().try_for_each(|stream| follow(server, STREAM, stream)))
    }

    /// Makes later work on `streams` wait for what Bainite has queued.
    pub fn make_wait(&self, streams: Vec<StreamId>) -> Result<()> {
        self.post(move |server| streams.into_iter().try_for_each(|stream| follow(server, stream, STREAM)))
    }

    /// Notes that `stream` gets a handle to one of Bainite's arrays.
    pub fn lend_to(&self, stream: StreamId) {
        note(&mut lock(&self.borrowers), stream);
    }

    /// Notes that one of Bainite's arrays is shared for the first time.
    pub fn keep(&self, handle: &Handle) {
        lock(&self.lent).push(handle.clone());
    }

    /// Whether this server has lent a handle's memory. CubeCL would take the handle of another card's array for the one
    /// at the same position in this pool. Only its debug text shows a handle's identity.
    pub fn has_lent(&self, handle: &Handle) -> Result<bool> {
        let identity = |handle: &Handle| format!("{:?}", handle.memory);
        self.call(|_| lock(&self.lent).iter().any(|own| identity(own) == identity(handle)))
    }

    /// Runs `work`, which may reuse or free dropped memory. The pool takes memory back as soon as its handles are gone,
    /// though the user's launches on it may not have ended.
    fn with_pool<T: Send>(&self, work: impl FnOnce(&mut R::Server) -> T + Send) -> Result<T> {
        let outcome = self.call(|server| {
            let borrowers = lock(&self.borrowers).clone();
            borrowers.into_iter().try_for_each(|stream| follow(server, STREAM, stream))?;
            // A handle can be mutated once only it and the pool are left.
            lock(&self.lent).retain(|handle| !handle.can_mut());
            Ok::<_, ServerError>(work(server))
        });
        outcome?.map_err(failure)
    }

    /// A block of exactly `bytes`. CubeCL's usual pools would round the large ones up to gigabytes.
    pub fn allocate(&self, bytes: u64) -> Result<Handle> {
        self.with_pool(|server| {
            // One of the user's threads may share the stream, so the mode does not stay.
            server.allocation_mode(MemoryAllocationMode::Persistent, STREAM);
            let handle = catching(|| reserve(server, STREAM, bytes));
            server.allocation_mode(MemoryAllocationMode::Auto, STREAM);
            handle
        })?
    }

    /// Gives the dropped blocks back to the driver. CubeCL keeps them until it is told to.
    pub fn empty_pool(&self) -> Result<()> {
        self.dropped.store(0, Ordering::Relaxed);
        self.record(self.with_pool(|server| server.memory_cleanup(STREAM)))
    }

    /// Notes that the handles to `bytes` have been dropped.
    pub fn release(&self, bytes: u64) {
        if self.dropped.fetch_add(bytes, Ordering::Relaxed) + bytes > IDLE_BYTES {
            // A failure is kept for the next call.
            let _ = self.empty_pool();
        }
    }
}
