//! Messages of reals between the devices of the ranks.

use std::sync::{Mutex, PoisonError};

use bainite_backend::{Device, Reals, StagingBuffers, Transfer};
use bainite_error::Result;
use bainite_ranks::{Message, Ranks};

/// Which way the items of a channel travel.
#[derive(Clone, Copy)]
pub(super) enum Direction {
    Forward,
    Backward,
}

/// Two arrays of items, each grouped by rank: what this rank sends forward, and what it then receives.
pub(super) struct Channel {
    pub packed: Reals,
    pub arrived: Reals,
    ranks: Ranks,
    messages: [Vec<Message>; 2],
    staging: Mutex<StagingBuffers>,
}

impl Channel {
    /// The channel in which each rank gets one item of `width` reals for each element of its list in `sends`.
    pub fn new<T>(device: &Device, ranks: &Ranks, sends: &[Vec<T>], width: usize, transfer: Transfer) -> Result<Self> {
        let sent = Vec::from_iter(sends.iter().map(Vec::len));
        let counts = [&sent, &ranks.swap_counts(&sent)?];
        let staging = StagingBuffers::new(device, counts.map(|counts| counts.iter().sum::<usize>() * width), transfer)?;
        let messages = counts.map(|counts| Message::packed(counts.iter().copied(), width * device.precision().bytes()));
        let [packed, arrived] = staging.arrays().clone();
        Ok(Channel { packed, arrived, ranks: ranks.clone(), messages, staging: Mutex::new(staging) })
    }

    /// Sends `packed` into the other ranks' `arrived`, or backward. `meanwhile` touches neither, and sends nothing.
    pub fn exchange(&self, direction: Direction, meanwhile: impl FnOnce() -> Result<()>) -> Result<()> {
        let from = direction as usize;
        let (sends, receives) = (&self.messages[from], &self.messages[1 - from]);
        if sends.is_empty() && receives.is_empty() {
            return meanwhile();
        }
        let mut staging = self.staging.lock().unwrap_or_else(PoisonError::into_inner);
        staging.exchange(from, meanwhile, |outgoing, incoming, idle| {
            self.ranks.exchange(outgoing, sends, incoming, receives, idle)
        })
    }
}
