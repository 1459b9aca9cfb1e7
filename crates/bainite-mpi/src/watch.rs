//! Noticing that a rank waits for a message that will never come.
//!
//! All ranks make the same calls in the same order. A rank that ends, or waits long in a gather, tells the others how
//! far it has come. A rank that still waits for it in an earlier call then knows that it has skipped that call.

use mpi::request::{Request, StaticScope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Source};

const NOTICE: i32 = 1;

/// What a rank has begun with another.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub sends: u64,
    pub receives: u64,
}

#[derive(Clone, Copy, Default)]
struct Notice {
    has_left: bool,
    gathers: u64,
    counts: Counts,
}

pub(crate) struct Watch {
    /// The gathers that this rank has begun.
    pub gathers: u64,
    /// By rank.
    pub counts: Vec<Counts>,
    notices: Vec<Notice>,
    sends: Vec<Request<'static, [u64], StaticScope>>,
}

// SAFETY: requests are handles that any thread may use, one at a time, under `Threading::Serialized`.
unsafe impl Send for Watch {}

impl Watch {
    pub fn new(size: usize) -> Watch {
        Watch {
            gathers: 0,
            counts: vec![Counts::default(); size],
            notices: vec![Notice::default(); size],
            sends: Vec::new(),
        }
    }

    /// Tells the others how far this rank has come. All ranks may do so at once and MPI need not buffer, so no send
    /// waits.
    pub fn announce(&mut self, world: &SimpleCommunicator, has_left: bool) {
        for (rank, counts) in (0..).zip(&self.counts).filter(|&(rank, _)| rank != world.rank()) {
            // A send needs its buffer until it ends. Notices are small and come seconds apart, so they are never freed.
            let notice: &[u64] = vec![has_left.into(), self.gathers, counts.sends, counts.receives].leak();
            self.sends.push(world.process_at_rank(rank).immediate_send_with_tag(StaticScope, notice, NOTICE));
        }
    }

    fn listen(&mut self, world: &SimpleCommunicator) {
        self.sends = self.sends.drain(..).filter_map(|send| send.test().err()).collect();
        while let Some((message, status)) = world.any_process().immediate_matched_probe_with_tag(NOTICE) {
            let mut words = [0_u64; 4];
            message.matched_receive_into(&mut words[..]);
            let [has_left, gathers, sends, receives] = words;
            let counts = Counts { sends, receives };
            self.notices[status.source_rank() as usize] = Notice { has_left: has_left == 1, gathers, counts };
        }
    }

    /// A rank that has gone on without a call that this one has begun, and whether it has ended.
    pub fn absentee(&mut self, world: &SimpleCommunicator) -> Option<(usize, bool)> {
        self.listen(world);
        let is_absent = |&(_, (other, own)): &(usize, (&Notice, &Counts))| {
            let lacks_message = other.counts.sends < own.receives || other.counts.receives < own.sends;
            let lacks_gather = other.has_left && other.gathers < self.gathers;
            lacks_gather || lacks_message && (other.has_left || other.gathers > self.gathers)
        };
        let absent = self.notices.iter().zip(&self.counts).enumerate().filter(is_absent);
        absent.map(|(rank, (notice, _))| (rank, notice.has_left)).next()
    }

    /// Whether all other ranks have ended, and all of this rank's notices have gone.
    pub fn is_alone(&mut self, world: &SimpleCommunicator) -> bool {
        self.listen(world);
        self.sends.is_empty() && self.notices.iter().filter(|notice| !notice.has_left).count() == 1
    }
}
