//! Sends blocks of matrices to other ranks. The host exchanges their indices once; after that only values travel.

use std::sync::Arc;

use bainite_backend::{Adjacency, Device, Factor, Ints, Reals, Right, Transfer, uniform};
use bainite_error::Result;
use bainite_kernel::{Int, for_range};
use bainite_ranks::Communicator;

use super::channel::{Channel, Direction};
use super::exchange::lengths;
use crate::{Matrix, Pattern};

/// A block of a rank's owned or off-rank matrix, by its row node and column node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BlockIndex {
    pub matrix: usize,
    pub row: u32,
    pub column: u32,
}

/// For each rank, the blocks that go there, and the global row and column that they have there.
pub(super) type SendLists = Vec<Vec<(BlockIndex, [u64; 2])>>;

/// A plan that copies the same blocks again whenever their values change.
pub(super) struct BlockExchange {
    channel: Channel,
    /// The height and width of a block that is sent.
    blocks: [usize; 2],
    transposes: bool,
    /// For each matrix, (row, column, slot in the channel) of each block that is sent, and of each that is received.
    sends: [Ints; 2],
    receives: [Ints; 2],
}

/// The first half of setting up a [`BlockExchange`]: the indices have arrived, and have no local positions yet.
pub(super) struct ReceivedIndices {
    exchange: BlockExchange,
    /// The global row and column of each block that arrives.
    pub arriving: Vec<[u64; 2]>,
}

fn lists(device: &Device, places: impl Iterator<Item = Option<BlockIndex>>) -> Result<[Ints; 2]> {
    let mut lists = [Vec::new(), Vec::new()];
    for (slot, place) in (0..).zip(places) {
        place.into_iter().for_each(|place| lists[place.matrix].extend([place.row, place.column, slot]));
    }
    Ok([device.upload(&lists[0])?, device.upload(&lists[1])?])
}

/// The columns of each of some rows, on the host.
pub(super) fn columns_of(pattern: &Pattern, rows: &[u32]) -> Result<Vec<Vec<u32>>> {
    let (device, right) = (pattern.device(), Right::Lists(pattern.adjacency()));
    let left = Adjacency::upload(device, &Vec::from_iter(0..=rows.len() as u32), rows)?;
    let picked =
        Adjacency::product(device, rows.len(), pattern.nodes()[1], &[Factor { left: &left, divisor: 1, right }])?;
    let (starts, targets) = (picked.starts.to_host()?, picked.targets.to_host()?);
    Ok(starts.windows(2).map(|row| targets[row[0] as usize..row[1] as usize].to_vec()).collect())
}

/// The row and the column of every block, on the host.
pub(super) fn blocks_of(pattern: &Pattern) -> Result<Vec<[u32; 2]>> {
    let (starts, targets) = (pattern.adjacency().starts.to_host()?, pattern.adjacency().targets.to_host()?);
    let rows = (0..).zip(starts.windows(2)).flat_map(|(row, range)| (range[0]..range[1]).map(move |_| row));
    Ok(rows.zip(targets).map(Into::into).collect())
}

/// The pattern that has the places of one matrix.
pub(super) fn pattern_of(
    device: &Device,
    places: &[BlockIndex],
    matrix: usize,
    nodes: [usize; 2],
    blocks: [usize; 2],
) -> Result<Pattern> {
    let own = places.iter().filter(|place| place.matrix == matrix);
    let mut keys: Vec<u64> = own.map(|place| u64::from(place.row) << 32 | u64::from(place.column)).collect();
    keys.sort();
    let mut starts = vec![0; nodes[0] + 1];
    keys.iter().for_each(|key| starts[(key >> 32) as usize + 1] += 1);
    (0..nodes[0]).for_each(|row| starts[row + 1] += starts[row]);
    Pattern::new(
        Adjacency::upload(device, &starts, &Vec::from_iter(keys.iter().map(|&key| key as u32)))?,
        nodes[1],
        blocks,
    )
}

impl ReceivedIndices {
    /// Sends the global indices of the blocks. If it `transposes`, each block is transposed as it is unpacked.
    pub fn new(
        device: &Device,
        ranks: &Arc<dyn Communicator>,
        send_lists: &SendLists,
        blocks: [usize; 2],
        transposes: bool,
    ) -> Result<ReceivedIndices> {
        let names = send_lists.iter().map(|send_lists| send_lists.iter().map(|order| order.1).collect());
        let arriving: Vec<Vec<[u64; 2]>> = ranks.all_to_all(&Vec::from_iter(names))?;
        let counts = [lengths(send_lists), lengths(&arriving)];
        let channel = Channel::new(device, ranks, [&counts[0], &counts[1]], blocks[0] * blocks[1], Transfer::Blocking)?;
        let sends = lists(device, send_lists.iter().flatten().map(|order| Some(order.0)))?;
        let exchange = BlockExchange { channel, blocks, transposes, receives: sends.clone(), sends };
        Ok(ReceivedIndices { exchange, arriving: arriving.concat() })
    }

    /// Gives each arriving block its place, or none. It sends nothing.
    pub fn place(self, places: impl Iterator<Item = Option<BlockIndex>>) -> Result<BlockExchange> {
        Ok(BlockExchange { receives: lists(self.exchange.channel.packed.device(), places)?, ..self.exchange })
    }
}

impl BlockExchange {
    /// Moves the present values. A block that its target does not store is dropped.
    pub fn run(&self, sources: &[&Matrix], targets: &[&Matrix]) -> Result<()> {
        let Channel { packed, arrived, .. } = &self.channel;
        for (matrix, list) in sources.iter().zip(&self.sends) {
            self.for_entries("pack_blocks", matrix, list, false, [matrix.values(), packed], false)?;
        }
        self.channel.exchange(Direction::Forward, || Ok(()))?;
        let mut targets = targets.iter().zip(&self.receives);
        targets.try_for_each(|(matrix, list)| {
            self.for_entries("unpack_blocks", matrix, list, self.transposes, [arrived, matrix.values()], true)
        })
    }

    /// Copies the listed blocks between a matrix and the channel.
    fn for_entries(
        &self,
        name: &str,
        matrix: &Matrix,
        list: &Ints,
        transposes: bool,
        [from, to]: [&Reals; 2],
        arrives: bool,
    ) -> Result<()> {
        matrix.device().for_each(name, list.len() / 3, |k| {
            let ([row, column, slot], [height, width]) =
                ([0, 1, 2].map(|field| list.load(k * 3 + field)), self.blocks.map(|size| uniform(size as u32)));
            matrix.pattern().with_block(row, column, |line, offset| {
                for_range(0, height * width, |entry: Int| {
                    let (a, b) = (entry / width, entry % width);
                    let stored = if transposes { line.entry(offset, b, a) } else { line.entry(offset, a, b) };
                    let packed = slot * height * width + entry;
                    if arrives { to.store(stored, from.load(packed)) } else { to.store(packed, from.load(stored)) }
                });
            });
        })
    }
}
