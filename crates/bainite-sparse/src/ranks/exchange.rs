//! Copies of items that other ranks own.

use std::sync::OnceLock;

use bainite_backend::{Adjacency, Device, Ints, Job, Reals, Slot, Transfer, uniform};
use bainite_error::{Result, ensure};
use bainite_kernel::{Expr, Var, for_range};
use bainite_ranks::Ranks;

use super::Distribution;
use super::channel::{Channel, Direction};
use crate::pattern::cached;

/// A plan that brings *ghosts*, copies of items in other ranks' arrays. An item is `width` consecutive reals.
///
/// It owns one send and one receive buffer on the host, which both directions share.
pub struct Exchange {
    channel: Channel,
    /// The index of each item that is sent.
    picks: Ints,
    width: u32,
    /// The reals that an array needs to hold them all.
    reach: usize,
    array: Slot<Expr>,
    pack: Job,
    add: OnceLock<Job>,
}

/// The indices of each rank.
fn by_rank(size: usize, items: &[(usize, u32)]) -> Result<Vec<Vec<u32>>> {
    let is_valid = items.is_sorted_by_key(|item| item.0) && items.last().is_none_or(|item| item.0 < size);
    ensure!(is_valid, Invalid, "the items of an exchange are listed by ascending rank, of which there are {size}");
    let mut lists = vec![Vec::new(); size];
    items.iter().for_each(|&(rank, index)| lists[rank].push(index));
    Ok(lists)
}

impl Exchange {
    /// The plan whose ghosts are `wanted`: ranks, ascending, each with an index into its array.
    pub fn new(device: &Device, ranks: &Ranks, wanted: &[(usize, u32)], width: usize) -> Result<Exchange> {
        let sends = ranks.all_to_all(&by_rank(ranks.size(), wanted)?)?;
        Exchange::over(device, ranks, &sends, width, Transfer::default())
    }

    /// The plan whose ghosts are some items of a distribution, ascending, with a given way to the host.
    pub(super) fn of_ghosts(all: &Distribution, ghosts: &[u64], width: usize, transfer: Transfer) -> Result<Exchange> {
        let (ranks, wanted) = (all.communicator(), Vec::from_iter(ghosts.iter().map(|&ghost| all.locate(ghost))));
        Exchange::over(all.device(), ranks, &ranks.all_to_all(&by_rank(ranks.size(), &wanted)?)?, width, transfer)
    }

    /// The plan in which this rank `sends` to each rank, ascending, an item of its array. The ghosts are in the order
    /// of the ranks, and then in the sender's.
    pub fn sending(device: &Device, ranks: &Ranks, sends: &[(usize, u32)], width: usize) -> Result<Exchange> {
        Exchange::over(device, ranks, &by_rank(ranks.size(), sends)?, width, Transfer::default())
    }

    fn over(device: &Device, ranks: &Ranks, sends: &[Vec<u32>], width: usize, transfer: Transfer) -> Result<Exchange> {
        let channel = Channel::new(device, ranks, sends, width, transfer)?;
        let (picks, array) = (sends.concat(), Slot::<Expr>::default());
        let reach = picks.iter().max().map_or(0, |&last| (last as usize + 1) * width);
        let (picks, width): (Ints, _) = (device.upload(&picks)?, width as u32);
        let pack = device.map_job("pack", channel.packed.len(), |k| {
            let width = uniform(width);
            channel.packed.store(k, array.load(picks.load(k / width) * width + k % width));
        })?;
        Ok(Exchange { channel, picks, width, reach, array, pack, add: OnceLock::new() })
    }

    /// The ghosts, one after another.
    pub fn ghosts(&self) -> &Reals {
        &self.channel.arrived
    }

    fn ensure_reach(&self, array: &Reals) -> Result<()> {
        let (len, reach) = (array.len(), self.reach);
        ensure!(reach <= len, Invalid, "other ranks ask for {reach} elements of an array of {len}");
        Ok(())
    }

    /// Fills the ghosts from each rank's `source`, and allocates nothing.
    ///
    /// `meanwhile` starts the work that hides the exchange. It may change `source`, but neither uses the ghosts nor
    /// sends anything.
    pub fn gather(&self, source: &Reals, meanwhile: impl FnOnce() -> Result<()>) -> Result<()> {
        self.ensure_reach(source)?;
        self.pack.run(&[self.array.bind(source)])?;
        self.channel.exchange(Direction::Forward, meanwhile)
    }

    /// Runs the plan backwards: after `meanwhile`, adds each ghost to its item of `target`, in the order of the ranks.
    pub fn add_back(&self, target: &Reals, meanwhile: impl FnOnce() -> Result<()>) -> Result<()> {
        self.ensure_reach(target)?;
        let add = cached(&self.add, || self.adding_job())?;
        self.channel.exchange(Direction::Backward, meanwhile)?;
        add.run(&[self.array.bind(target)])
    }

    fn adding_job(&self) -> Result<Job> {
        let (device, picks) = (self.picks.device(), self.picks.to_host()?);
        let mut places: Vec<u32> = (0..picks.len() as u32).collect();
        places.sort_by_key(|&place| picks[place as usize]);
        let mut starts = vec![0];
        for copies in places.chunk_by(|&a, &b| picks[a as usize] == picks[b as usize]) {
            starts.push(starts[starts.len() - 1] + copies.len() as u32);
        }
        let copies = Adjacency::upload(device, &starts, &places)?;
        device.map_job("add_ghosts", copies.rows() * self.width as usize, |k| {
            let (width, sum) = (uniform(self.width), Var::<Expr>::new(0.0));
            let ((start, end), component) = (copies.range(k / width), k % width);
            for_range(start, end, |at| {
                sum.increase(self.channel.packed.load(copies.targets.load(at) * width + component))
            });
            self.array.accumulate(self.picks.load(copies.targets.load(start)) * width + component, sum.get());
        })
    }
}
