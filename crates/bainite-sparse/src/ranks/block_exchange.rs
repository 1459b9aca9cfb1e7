//! Sends blocks of matrices to other ranks. The host exchanges their indices once; after that only values travel.

use std::ops::Range;

use bainite_backend::{Adjacency, Ints, Transfer, uniform};
use bainite_error::Result;
use bainite_kernel::{Int, for_range};

use super::channel::{Channel, Direction};
use super::off_rank::OffRankPattern;
use crate::{Matrix, Pattern};

/// A block of one of a rank's two parts, the owned and the off-rank one, by its row node and column node.
#[derive(Clone, Copy)]
pub(super) struct BlockIndex {
    pub part: usize,
    pub row: u32,
    pub column: u32,
}

/// For each rank, the blocks that go there, each with its local row and its global column on that rank.
pub(super) type SendLists = Vec<Vec<(BlockIndex, [u64; 2])>>;

/// How a rank numbers the blocks that it receives.
pub(super) struct Destination<'a> {
    pub rows: usize,
    /// The global columns of the owned part.
    pub owned: Range<u64>,
    /// The global columns of the off-rank part, ascending.
    pub ghosts: &'a [u64],
    /// Whether a block in any other column adds a ghost, or is dropped.
    pub adds_ghosts: bool,
    pub transposes: bool,
}

/// A plan that copies the same blocks again whenever their values change.
pub(crate) struct BlockExchange {
    /// The patterns of the received blocks in the owned and in the ghost columns.
    pub patterns: [Pattern; 2],
    pub ghosts: Vec<u64>,
    channel: Channel,
    transposes: bool,
    /// For each part, (row, column, slot in the channel) of each block that is sent, and of each that is received.
    sends: [Ints; 2],
    receives: [Ints; 2],
}

/// The blocks in the given rows of a pattern, each as the index of its row among `rows`, and its column.
pub(super) fn blocks_in(pattern: &Pattern, rows: &[u32]) -> Result<Vec<(usize, u32)>> {
    let picks = Adjacency::upload(pattern.device(), &Vec::from_iter(0..=rows.len() as u32), rows)?;
    let picked = Pattern::of_products(1, &[(&picks, pattern)])?;
    let (starts, columns) = (picked.adjacency().starts.to_host()?, picked.adjacency().targets.to_host()?);
    Ok((0..rows.len()).flat_map(|row| (starts[row]..starts[row + 1]).map(move |_| row)).zip(columns).collect())
}

impl BlockExchange {
    /// The plan that sends blocks of the matrices whose off-rank pattern is `source`.
    pub(super) fn new(source: &OffRankPattern, send_lists: &SendLists, to: Destination) -> Result<BlockExchange> {
        let (device, ranks, [height, width]) =
            (source.pattern.device(), source.communicator(), source.pattern.blocks());
        let indices = send_lists.iter().map(|list| list.iter().map(|block| block.1).collect());
        let arriving: Vec<Vec<[u64; 2]>> = ranks.all_to_all(&Vec::from_iter(indices))?;
        let channel = Channel::new(device, ranks, send_lists, height * width, Transfer::Blocking)?;

        let columns = arriving.iter().flatten().map(|&[_, column]| column);
        let mut ghosts = to.ghosts.to_vec();
        ghosts.extend(columns.filter(|column| to.adds_ghosts && !to.owned.contains(column)));
        ghosts.sort_unstable();
        ghosts.dedup();
        let place = |&[row, column]: &[u64; 2]| match to.owned.contains(&column) {
            true => Some(BlockIndex { part: 0, row: row as u32, column: (column - to.owned.start) as u32 }),
            false => Some(BlockIndex { part: 1, row: row as u32, column: ghosts.binary_search(&column).ok()? as u32 }),
        };
        let receives = by_part(arriving.iter().flatten().map(place));
        let sends = by_part(send_lists.iter().flatten().map(|block| Some(block.0)));

        let pattern = |part: usize, columns: usize| {
            let mut sorted = receives[part].clone();
            sorted.sort_unstable();
            let starts = (0..=to.rows as u32).map(|row| sorted.partition_point(|block| block[0] < row) as u32);
            let targets = Vec::from_iter(sorted.iter().map(|block| block[1]));
            let blocks = if to.transposes { [width, height] } else { [height, width] };
            Pattern::new(Adjacency::upload(device, &Vec::from_iter(starts), &targets)?, columns, blocks)
        };
        let patterns = [pattern(0, (to.owned.end - to.owned.start) as usize)?, pattern(1, ghosts.len())?];
        let upload = |list: &[[u32; 3]]| device.upload(list.as_flattened());
        let (sends, receives) =
            ([upload(&sends[0])?, upload(&sends[1])?], [upload(&receives[0])?, upload(&receives[1])?]);
        Ok(BlockExchange { patterns, ghosts, channel, transposes: to.transposes, sends, receives })
    }

    /// The plan by which each rank fetches the rows of `matrix` that it has `wanted`, by their global numbers.
    pub(super) fn of_rows(matrix: &Matrix, wanted: &[u64], to: Destination) -> Result<BlockExchange> {
        let source = &*matrix.ensure_off_rank()?.shared;
        let mut requests = vec![Vec::new(); source.communicator().size()];
        for (target, (rank, row)) in (0..).zip(wanted.iter().map(|&row| source.nodes[0].locate(row))) {
            requests[rank].push([row, target]);
        }
        let (mut send_lists, mut asked) = (vec![Vec::new(); requests.len()], Vec::new());
        for (rank, requests) in source.communicator().all_to_all(&requests)?.into_iter().enumerate() {
            asked.extend(requests.into_iter().map(|[row, target]| (rank, row, target)));
        }
        let (rows, first_column) =
            (Vec::from_iter(asked.iter().map(|request| request.1)), source.nodes[1].range().start);
        for (part, pattern) in matrix.parts().map(Matrix::pattern).enumerate() {
            for (request, column) in blocks_in(pattern, &rows)? {
                let (rank, row, target) = asked[request];
                let global = if part == 0 { first_column + u64::from(column) } else { source.ghosts[column as usize] };
                send_lists[rank].push((BlockIndex { part, row, column }, [target.into(), global]));
            }
        }
        BlockExchange::new(source, &send_lists, to)
    }

    /// Moves the present values of the parts of `source` into matrices that have the plan's patterns.
    pub fn run(&self, source: [&Matrix; 2], targets: [&Matrix; 2]) -> Result<()> {
        let Channel { packed, arrived, .. } = &self.channel;
        for (matrix, list) in source.into_iter().zip(&self.sends) {
            let pack = |stored, slot| packed.store(slot, matrix.values().load(stored));
            copy_blocks("pack_blocks", matrix, list, false, pack)?;
        }
        self.channel.exchange(Direction::Forward, || Ok(()))?;
        targets.into_iter().zip(&self.receives).try_for_each(|(matrix, list)| {
            let unpack = |stored, slot| matrix.values().store(stored, arrived.load(slot));
            copy_blocks("unpack_blocks", matrix, list, self.transposes, unpack)
        })
    }
}

/// For each part, (row, column, slot) of its blocks, given the block in each slot of the channel.
fn by_part(blocks: impl Iterator<Item = Option<BlockIndex>>) -> [Vec<[u32; 3]>; 2] {
    let mut lists = [Vec::new(), Vec::new()];
    for (slot, block) in (0..).zip(blocks) {
        block.into_iter().for_each(|block| lists[block.part].push([block.row, block.column, slot]));
    }
    lists
}

/// Runs `copy` with the position in the matrix and the position in the channel of each entry of the listed blocks.
fn copy_blocks(name: &str, matrix: &Matrix, list: &Ints, transposes: bool, copy: impl FnOnce(Int, Int)) -> Result<()> {
    matrix.device().for_each(name, list.len() / 3, |k| {
        let [row, column, slot] = [0, 1, 2].map(|field| list.load(k * 3 + field));
        let [height, width] = matrix.pattern().blocks().map(|size| uniform(size as u32));
        matrix.pattern().with_block(row, column, |line, offset| {
            for_range(0, height * width, |entry| {
                let (a, b) = if transposes { (entry % height, entry / height) } else { (entry / width, entry % width) };
                copy(line.entry(offset, a, b), slot * height * width + entry);
            });
        });
    })
}
