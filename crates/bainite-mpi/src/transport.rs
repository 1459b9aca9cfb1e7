//! The communicator of all MPI processes.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bainite_error::{Error, Result, ensure, error};
use bainite_ranks::{Communicator, Message};
use mpi::topology::SimpleCommunicator;

use crate::requests::{RequestStatus, Requests};
use crate::watch::Watch;

/// A wait spins at first. Then it yields the core and looks for absent ranks, and later it sleeps between looks.
const SPIN: Duration = Duration::from_micros(50);
const YIELD: Duration = Duration::from_millis(20);
const NAP: Duration = Duration::from_micros(100);
/// A gather that has waited so long tells the other ranks.
const PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Transport {
    rank: usize,
    size: usize,
    /// MPI is called only under this lock.
    state: Mutex<TransportState>,
}

struct TransportState {
    requests: Requests,
    watch: Watch,
}

impl Transport {
    pub fn new(world: SimpleCommunicator, rank: usize, size: usize) -> Transport {
        Transport {
            rank,
            size,
            state: Mutex::new(TransportState { requests: Requests::new(world), watch: Watch::new(size) }),
        }
    }

    fn state(&self) -> MutexGuard<'_, TransportState> {
        // The order of two threads' calls would differ between the ranks.
        self.state.try_lock().unwrap_or_else(|_| self.end_all(&error!(Invalid, "two threads use the ranks at once")))
    }

    fn end_all(&self, cause: &Error) -> ! {
        // One write, so that the lines of several ranks do not mix.
        _ = std::io::stderr().write_all(format!("Error on rank {}: {cause}\n", self.rank).as_bytes());
        mpi::traits::Communicator::abort(&SimpleCommunicator::world(), 1)
    }

    /// Returns only when the requests are done.
    fn wait(&self, TransportState { requests, watch }: &mut TransportState, mut must_announce: bool) {
        let start = Instant::now();
        loop {
            match requests.advance() {
                RequestStatus::InFlight => {}
                RequestStatus::Done => return,
                RequestStatus::Short => {
                    self.end_all(&error!(Invalid, "a message belongs to another call; all ranks must make the same"))
                }
            }
            let waited = start.elapsed();
            if waited < SPIN {
                continue;
            }
            match watch.absentee(&requests.world) {
                Some((rank, true)) => self.end_all(&error!(Invalid, "rank {rank} has ended, and this one needs it")),
                Some((rank, false)) => {
                    self.end_all(&error!(Invalid, "rank {rank} has left out a call that all ranks must make"))
                }
                None if waited < YIELD => std::thread::yield_now(),
                None => std::thread::sleep(NAP),
            }
            if waited > PATIENCE && std::mem::take(&mut must_announce) {
                watch.announce(&requests.world, false);
            }
        }
    }

    /// Ends MPI once all ranks have come here. One that still needs this rank ends the job instead. Only the thread
    /// that has started MPI may call this.
    pub fn leave(&self) {
        // Another thread is within a call. `mpirun` ends the job when a rank exits without ending MPI.
        let Ok(mut state) = self.state.try_lock() else { return };
        let TransportState { requests, watch } = &mut *state;
        watch.announce(&requests.world, true);
        while !watch.is_alone(&requests.world) {
            std::thread::sleep(10 * NAP);
        }
        // SAFETY: no request is in flight, and the lock stays taken, so that no call follows.
        unsafe { mpi::ffi::MPI_Finalize() };
        std::mem::forget(state);
    }
}

impl Communicator for Transport {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn exchange(
        &self,
        outgoing: &[u8],
        sends: &[Message],
        incoming: &mut [u8],
        receives: &[Message],
        meanwhile: &mut dyn FnMut(),
    ) -> Result<()> {
        let fit = |messages: &[Message], buffer: &[u8]| {
            messages.iter().all(|message| message.rank < self.size && buffer.get(message.bytes.clone()).is_some())
        };
        ensure!(fit(sends, outgoing) && fit(receives, incoming), Invalid, "a message has no rank or no buffer");
        let mut state = self.state();
        for Message { rank, bytes } in receives {
            state.watch.counts[*rank].receives += 1;
            // SAFETY: this call borrows the buffer, and neither returns nor unwinds before the requests are done.
            unsafe { state.requests.receive(*rank, &mut incoming[bytes.clone()]) };
        }
        for Message { rank, bytes } in sends {
            state.watch.counts[*rank].sends += 1;
            // SAFETY: as for the receives.
            unsafe { state.requests.send(*rank, &outgoing[bytes.clone()]) };
        }
        if catch_unwind(AssertUnwindSafe(meanwhile)).is_err() {
            self.end_all(&error!(Invalid, "it has panicked"));
        }
        self.wait(&mut state, false);
        Ok(())
    }

    fn all_gather(&self, own: &[u8], all: &mut [u8]) -> Result<()> {
        let fits = i32::try_from(own.len()).is_ok() && all.len() == own.len() * self.size;
        ensure!(fits, TooLarge, "{} bytes of each rank cannot be gathered in {}", own.len(), all.len());
        let mut state = self.state();
        state.watch.gathers += 1;
        // SAFETY: the sizes are checked, and this call borrows the buffers until the request is done.
        unsafe { state.requests.gather(own, all) };
        self.wait(&mut state, true);
        Ok(())
    }
}
