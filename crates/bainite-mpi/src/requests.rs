//! Messages in flight. The `mpi` crate's own requests would allocate at each exchange.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use mpi::ffi::{self, MPI_Request, MPI_Status};
use mpi::raw::AsRaw;
use mpi::topology::SimpleCommunicator;

/// The most bytes of one message, which MPI counts in 31 bits.
const MOST_BYTES: usize = 1 << 30;

/// The tag of data.
const DATA: c_int = 0;

/// MPI ends the job if a call fails, so no result is looked at.
pub(crate) struct Requests {
    /// A copy of MPI's world, so that no other library's messages mix with these.
    pub world: SimpleCommunicator,
    requests: Vec<MPI_Request>,
    statuses: Vec<MaybeUninit<MPI_Status>>,
    /// The index and the length of each receive.
    awaited: Vec<(usize, c_int)>,
}

// SAFETY: these are handles that any thread may use, one at a time, under `Threading::Serialized`.
unsafe impl Send for Requests {}

/// How far the messages have come.
#[derive(PartialEq, Eq)]
pub(crate) enum RequestStatus {
    InFlight,
    Done,
    /// They have ended, but one was shorter than its buffer.
    Short,
}

impl Requests {
    pub fn new(world: SimpleCommunicator) -> Requests {
        Requests { world, requests: Vec::new(), statuses: Vec::new(), awaited: Vec::new() }
    }

    fn next(&mut self) -> *mut MPI_Request {
        self.statuses.push(MaybeUninit::uninit());
        // SAFETY: the constant is initialised when the library loads.
        self.requests.push_mut(unsafe { ffi::RSMPI_REQUEST_NULL })
    }

    /// # Safety
    /// `bytes` must stay, unchanged, while it is in flight.
    pub unsafe fn send(&mut self, rank: usize, bytes: &[u8]) {
        for chunk in bytes.chunks(MOST_BYTES) {
            let (start, len) = (chunk.as_ptr().cast(), chunk.len() as c_int);
            // SAFETY: the caller keeps the buffer.
            unsafe {
                ffi::MPI_Isend(start, len, ffi::RSMPI_UINT8_T, rank as c_int, DATA, self.world.as_raw(), self.next())
            };
        }
    }

    /// # Safety
    /// `bytes` must stay, untouched, while it is in flight.
    pub unsafe fn receive(&mut self, rank: usize, bytes: &mut [u8]) {
        for chunk in bytes.chunks_mut(MOST_BYTES) {
            let (start, len) = (chunk.as_mut_ptr().cast(), chunk.len() as c_int);
            self.awaited.push((self.requests.len(), len));
            // SAFETY: the caller keeps the buffer.
            unsafe {
                ffi::MPI_Irecv(start, len, ffi::RSMPI_UINT8_T, rank as c_int, DATA, self.world.as_raw(), self.next())
            };
        }
    }

    /// # Safety
    /// `all` has room for the `own` of each rank, whose length fits 31 bits, and both must stay, untouched, while
    /// they are in flight.
    pub unsafe fn gather(&mut self, own: &[u8], all: &mut [u8]) {
        let (from, to, len) = (own.as_ptr().cast(), all.as_mut_ptr().cast(), own.len() as c_int);
        // SAFETY: the caller keeps the buffers, and vouches for their sizes.
        unsafe {
            let byte = ffi::RSMPI_UINT8_T;
            ffi::MPI_Iallgather(from, len, byte, to, len, byte, self.world.as_raw(), self.next());
        }
    }

    /// Lets the messages advance.
    pub fn advance(&mut self) -> RequestStatus {
        let (count, statuses, mut are_done) = (self.requests.len() as c_int, self.statuses.as_mut_ptr().cast(), 0);
        // SAFETY: the requests are live or null, and each has a status.
        unsafe { ffi::MPI_Testall(count, self.requests.as_mut_ptr(), &mut are_done, statuses) };
        if are_done == 0 {
            return RequestStatus::InFlight;
        }
        let is_short = self.awaited.drain(..).any(|(index, len)| {
            let mut received = 0;
            // SAFETY: the test has filled every status.
            unsafe { ffi::MPI_Get_count(self.statuses[index].as_ptr(), ffi::RSMPI_UINT8_T, &mut received) };
            received != len
        });
        self.requests.clear();
        self.statuses.clear();
        if is_short { RequestStatus::Short } else { RequestStatus::Done }
    }
}
