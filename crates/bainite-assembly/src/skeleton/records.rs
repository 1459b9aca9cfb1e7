//! The schedule of row owners: for each row, a packed record of each of its uses.
//!
//! A tile's rows are sorted by their number of uses, so that neighbouring threads loop equally long. The records of
//! each *slice* of sorted rows are interleaved, so that those threads load neighbouring words.

use bainite_backend::{Adjacency, Device, Ints, NONE, uniform, uniform_size};
use bainite_error::{Result, index_count};
use bainite_kernel::{Int, Var, for_range, when};

use super::Target;
use super::bits::{self, Writer};
use super::classes::Tile;

const SLICE: u32 = 32;

/// The bits of a header that hold the row within its tile. The rest hold its number of uses.
const ROW_BITS: u32 = 10;

pub(super) const MOST_ROWS: u32 = 1 << ROW_BITS;

/// A record holds the item's staged position, the row's node in the item, and the offset of each column in the row.
#[derive(Clone, Copy, Debug)]
pub(super) struct Format {
    position_bits: u32,
    node_bits: u32,
    offset_bits: u32,
    pub words: u32,
}

impl Format {
    pub fn new(target: &Target, positions: usize) -> Result<Format> {
        let (node_bits, offset_bits) = (bits::needed(target.width), target.offset_bits()?);
        let rest = node_bits + offset_bits * target.column_width as u32;
        let words = (rest + bits::needed(positions)).div_ceil(32).max(1);
        // The position takes all spare bits, so that the kernel seldom depends on the mesh's size.
        Ok(Format { position_bits: (32 * words - rest).min(32), node_bits, offset_bits, words })
    }

    pub fn position(self, word: &dyn Fn(Int) -> Int) -> Int {
        bits::extract(word, 0.into(), self.position_bits)
    }

    pub fn node(self, word: &dyn Fn(Int) -> Int) -> Int {
        bits::extract(word, self.position_bits.into(), self.node_bits)
    }

    pub fn offset(self, word: &dyn Fn(Int) -> Int, column: Int) -> Int {
        bits::extract(word, column * self.offset_bits + (self.position_bits + self.node_bits), self.offset_bits)
    }
}

/// For each run of `rows` row nodes, the first position in the target's table of each item that touches it, ascending.
pub(super) fn items_around(target: &Target, rows: u32) -> Result<Adjacency> {
    let (device, width) = (target.rows.device(), target.width as u32);
    let firsts = device.map("first_uses", target.rows.len(), |position| {
        let (run, node) = (target.rows.load(position) / uniform(rows), position % uniform(width));
        let result = Var::<Int>::new(run);
        for_range(position - node, position, |earlier| {
            when((target.rows.load(earlier) / uniform(rows)).equals(run), || result.set(NONE));
        });
        result.get()
    })?;
    Adjacency::invert(&firsts, target.uses.rows().div_ceil(rows as usize))
}

/// The runs of `rows` row nodes, on the host.
pub(super) fn tiles(target: &Target, rows: u32, around: Option<&Adjacency>) -> Result<Vec<Tile>> {
    let count = target.uses.rows().div_ceil(rows as usize);
    let sampled = |adjacency: Option<&Adjacency>, step: u32| match adjacency {
        Some(adjacency) => {
            let start = |tile: Int| adjacency.starts.load((tile * uniform(step)).min(uniform_size(adjacency.rows())));
            adjacency.device().map("tile_starts", count + 1, start)?.to_host()
        }
        None => Ok(vec![0; count + 1]),
    };
    let entries = sampled(target.pattern().map(|pattern| pattern.adjacency()), rows)?;
    let (uses, items) = (sampled(Some(&target.uses), rows)?, sampled(around, 1)?);
    let tile = |t: usize| {
        let len = |starts: &[u32]| starts[t + 1] - starts[t];
        Tile { index: t as u32, first_entry: entries[t], entries: len(&entries), uses: len(&uses), items: len(&items) }
    };
    Ok((0..count).map(tile).collect())
}

/// The schedule of the tiles of one launch.
pub(super) struct Records {
    pub format: Format,
    pub count: usize,
    rows: u32,
    /// The index, the first entry and the number of entries of each tile.
    tiles: Ints,
    headers: Ints,
    /// The first record of each slice, in records of all its rows.
    slices: Ints,
    words: Ints,
}

/// One row of a tile, inside a trace.
#[derive(Clone, Copy)]
pub(super) struct Owner {
    /// The row node, which in the last tile may lie past the end.
    pub row: Int,
    pub uses: Int,
    first_word: Int,
}

impl Records {
    /// `position` gives an item's staged position from the tile's index and the item.
    pub fn new(
        target: &Target,
        (tiles, rows): (&[Tile], u32),
        format: Format,
        position: &dyn Fn(Int, Int) -> Int,
    ) -> Result<Records> {
        let (device, count) = (target.rows.device(), tiles.len());
        let listed: Vec<u32> = tiles.iter().flat_map(|tile| [tile.index, tile.first_entry, tile.entries]).collect();
        let tiles: Ints = device.upload(&listed)?;
        let headers = sorted_rows(device, &target.uses, &tiles, rows)?;
        let (lanes, per_tile) = (rows.min(SLICE), rows.div_ceil(SLICE));
        let (slices, total) = device.scan(count * per_tile as usize, |slice| {
            let (tile, within) = (slice / uniform(per_tile), slice % uniform(per_tile));
            headers.load(tile * uniform(rows) + within * SLICE) >> ROW_BITS
        })?;
        // One spare record lets a row without uses load like the others.
        let len = index_count((u64::from(total) + 1) * u64::from(lanes * format.words), "words of a plan")?;
        let records = Records { format, count, rows, tiles, headers, slices, words: device.allocate(len as usize)? };
        records.write(target, position)?;
        Ok(records)
    }

    fn write(&self, target: &Target, position: &dyn Fn(Int, Int) -> Int) -> Result<()> {
        let format = self.format;
        self.words.device().for_each("write_records", self.headers.len(), |index| {
            let (tile, width) = (index / self.rows, uniform_size(target.width));
            let owner = self.owner(tile, index % self.rows);
            for_range(0, owner.uses, |k| {
                let used = target.uses.targets.load(target.uses.starts.load(owner.row) + k);
                let store = |word, value| self.words.store(self.address(owner, k, word), value);
                let (writer, item) = (Writer::new(&store), used / width);
                writer.push(position(self.tiles.load(tile * 3), item), uniform(format.position_bits));
                writer.push(used % width, uniform(format.node_bits));
                if let Some((pattern, columns)) = &target.matrix {
                    let width = uniform_size(target.column_width);
                    for_range(item * width, item * width + width, |at| {
                        writer.push(pattern.find(owner.row, columns.load(at)), uniform(format.offset_bits));
                    });
                }
                writer.finish();
            });
        })
    }

    /// A tile's first entry and number of entries, inside a trace.
    pub fn entries(&self, tile: Int) -> (Int, Int) {
        (self.tiles.load(tile * 3 + 1), self.tiles.load(tile * 3 + 2))
    }

    /// The row of a tile that comes `rank`th by its number of uses, inside a trace.
    pub fn owner(&self, tile: Int, rank: Int) -> Owner {
        let header = self.headers.load(tile * self.rows + rank);
        let slice = self.slices.load(tile * self.rows.div_ceil(SLICE) + rank / SLICE);
        Owner {
            row: self.tiles.load(tile * 3) * self.rows + (header & (MOST_ROWS - 1)),
            uses: header >> ROW_BITS,
            first_word: slice * (self.rows.min(SLICE) * self.format.words) + rank % SLICE,
        }
    }

    fn address(&self, owner: Owner, k: Int, word: Int) -> Int {
        owner.first_word + k * (self.format.words * self.rows.min(SLICE)) + word * self.rows.min(SLICE)
    }

    /// A word of a row's `k`th record, inside a trace.
    pub fn word(&self, owner: Owner, k: Int, word: Int) -> Int {
        self.words.load(self.address(owner, k, word))
    }
}

/// The headers of each listed tile's rows, those with the most uses first.
fn sorted_rows(device: &Device, uses: &Adjacency, tiles: &Ints, rows: u32) -> Result<Ints> {
    let most = uses.longest_row()?;
    bainite_error::ensure!(
        most < 1 << (32 - ROW_BITS),
        TooLarge,
        "one unknown lies in {most} cells or facets, too many to own"
    );
    let len = tiles.len() / 3 * rows as usize;
    let counts = device.map("use_counts", len, |index| {
        let (row, count) = (tiles.load(index / uniform(rows) * 3) * uniform(rows) + index % uniform(rows), Var::new(0));
        when(row.lt(uniform_size(uses.rows())), || count.set(uses.row_len(row)));
        count.get()
    })?;
    let headers: Ints = device.allocate(len)?;
    device.for_each("sort_rows", len, |index| {
        let (row, rank) = (index % uniform(rows), Var::<Int>::new(0));
        let count: Int = counts.load(index);
        for_range(0, uniform(rows), |other| {
            let theirs = counts.load(index - row + other);
            rank.increase((theirs.gt(count) | theirs.equals(count) & other.lt(row)).to_int());
        });
        headers.store(index - row + rank.get(), count << ROW_BITS | row);
    })?;
    Ok(headers)
}
