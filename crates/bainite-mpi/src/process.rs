//! The start and the end of MPI in this process.

use std::ffi::c_int;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Barrier, OnceLock};

use bainite_error::{Result, ensure, error};
use bainite_ranks::Ranks;
use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};

use crate::transport::Transport;

/// This process among those that `mpirun` has started.
pub struct Process {
    transport: Arc<Transport>,
    rank_on_node: usize,
    threads: usize,
}

static PROCESS: OnceLock<Result<Process>> = OnceLock::new();

unsafe extern "C" {
    safe fn atexit(callback: extern "C" fn()) -> c_int;
}

/// The exiting thread and MPI's main thread meet here twice: before and after MPI ends.
static EXIT: Barrier = Barrier::new(2);

// This runs after `main` has printed its error or panic, and after `exit` too. A destructor would run before.
extern "C" fn leave() {
    EXIT.wait();
    EXIT.wait();
}

/// MPI must end on the thread that has started it. The caller's may be gone by then, so this thread does both.
fn run_main_thread(started: &Sender<Result<Process>>) {
    let process = Process::new();
    let transport = process.as_ref().ok().map(|process| process.transport.clone());
    _ = started.send(process);
    if let Some(transport) = transport {
        EXIT.wait();
        transport.leave();
        EXIT.wait();
    }
}

impl Process {
    /// Starts MPI at the first call. It ends when the process does.
    ///
    /// # Errors
    /// If something else has started MPI, or the library cannot be called from more than one thread.
    pub fn start() -> Result<&'static Process> {
        let start = || {
            let (sender, receiver) = channel();
            std::thread::Builder::new().name("mpi".into()).spawn(move || run_main_thread(&sender))?;
            let process = receiver.recv().map_err(|_| error!(Device, "MPI has failed to start"))??;
            ensure!(atexit(leave) == 0, OutOfMemory, "the end of MPI cannot be registered");
            Ok(process)
        };
        PROCESS.get_or_init(start).as_ref().map_err(Clone::clone)
    }

    fn new() -> Result<Process> {
        let (universe, threading) = mpi::initialize_with_threading(Threading::Serialized)
            .ok_or_else(|| error!(Invalid, "MPI has been started already, and Bainite must start it itself"))?;
        ensure!(threading >= Threading::Serialized, Unsupported, "this MPI library is built without threads");
        let world = universe.world();
        std::mem::forget(universe);
        let node = world.split_shared(world.rank());
        let threads = share_of_cores(&node);
        if std::env::var_os("RAYON_NUM_THREADS").is_none() {
            // A program that has sized the pool itself keeps its choice.
            _ = rayon::ThreadPoolBuilder::new().num_threads(threads).build_global();
        }
        let transport = Arc::new(Transport::new(world.duplicate(), world.rank() as usize, world.size() as usize));
        Ok(Process { transport, rank_on_node: node.rank() as usize, threads })
    }

    /// All processes.
    pub fn ranks(&self) -> Ranks {
        self.transport.clone()
    }

    /// Its number among the processes on its machine.
    pub fn rank_on_node(&self) -> usize {
        self.rank_on_node
    }

    /// The threads that it can run without taking cores from other ranks.
    pub fn threads(&self) -> usize {
        self.threads
    }
}

/// The cores that this process may use, divided among the ranks that are bound to the same ones.
fn share_of_cores(node: &SimpleCommunicator) -> usize {
    let (status, mut hasher) = (std::fs::read_to_string("/proc/self/status").unwrap_or_default(), DefaultHasher::new());
    status.lines().find(|line| line.starts_with("Cpus_allowed")).hash(&mut hasher);
    let mut bindings = vec![0_u64; node.size() as usize];
    node.all_gather_into(&hasher.finish(), &mut bindings[..]);
    let sharers = bindings.into_iter().filter(|&binding| binding == hasher.finish()).count();
    (std::thread::available_parallelism().map_or(1, usize::from) / sharers).max(1)
}
