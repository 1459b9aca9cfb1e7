//! Colours for items that share nodes.

use std::ops::Range;

use bainite_backend::{Device, Ints, NONE};
use bainite_error::{Result, bail, ensure};

/// Colours are handed out a word's worth at a time.
const PALETTE: usize = u64::BITS as usize;

/// A split of items, such as cells, into colours of similar size. No two items of one colour share a node.
///
/// It depends on the items' nodes alone, so it is the same on every device.
#[derive(Clone, Debug)]
pub struct Colouring {
    items: Ints,
    starts: Vec<usize>,
}

impl Colouring {
    /// Colours items whose nodes are listed in `table`, `width` for each. `u32::MAX` stands for no node.
    ///
    /// # Errors
    /// If `width` does not divide the table, or if a node is not less than `nodes`.
    pub fn from_host(device: &Device, table: &[u32], width: usize, nodes: usize) -> Result<Colouring> {
        let len = table.len();
        ensure!(width > 0 && len.is_multiple_of(width), Invalid, "{len} nodes do not make items of {width} each");
        if let Some(node) = table.iter().find(|&&node| node != NONE && node as usize >= nodes) {
            bail!(Invalid, "an item has node {node}, but there are only {nodes} nodes");
        }
        let used = table.iter().filter(|&&node| node != NONE).max().map_or(0, |&last| last as usize + 1);
        let mut painter = Painter { table, width, taken: vec![0; used] };
        let mut pending: Vec<u32> = (0..(len / width) as u32).collect();
        let (mut items, mut starts) = (Vec::with_capacity(pending.len()), vec![0]);
        while !pending.is_empty() {
            for colour in painter.paint(&mut pending) {
                items.extend(colour);
                starts.push(items.len());
            }
        }
        Ok(Colouring { items: device.upload(&items)?, starts })
    }

    /// The number of colours.
    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The items of each colour, ascending.
    ///
    /// # Errors
    /// If the device has failed.
    pub fn to_host(&self) -> Result<Vec<Vec<u32>>> {
        let items = self.items.to_host()?;
        Ok(self.ranges().map(|range| items[range].to_vec()).collect())
    }
}

#[doc(hidden)]
impl Colouring {
    /// Colours the rows of `table`, each of which has `width` nodes below `nodes`, or `NONE` in place of some.
    pub fn new(table: &Ints, width: usize, nodes: usize) -> Result<Colouring> {
        Colouring::from_host(table.device(), &table.to_host()?, width, nodes)
    }

    /// The items of one colour after another, ascending within each.
    pub fn items(&self) -> &Ints {
        &self.items
    }

    /// Where each colour lies in the items.
    pub fn ranges(&self) -> impl ExactSizeIterator<Item = Range<usize>> {
        self.starts.windows(2).map(|pair| pair[0]..pair[1])
    }
}

struct Painter<'a> {
    table: &'a [u32],
    width: usize,
    /// The colours of the present palette that each node has.
    taken: Vec<u64>,
}

impl<'a> Painter<'a> {
    fn nodes(&self, item: u32) -> impl Iterator<Item = usize> + use<'a> {
        let nodes = &self.table[item as usize * self.width..][..self.width];
        nodes.iter().filter(|&&node| node != NONE).map(|&node| node as usize)
    }

    fn free(&self, item: u32) -> u64 {
        !self.nodes(item).fold(0, |taken, node| taken | self.taken[node])
    }

    fn change(&mut self, item: u32, remove: u64, add: u64) {
        self.nodes(item).for_each(|node| self.taken[node] = self.taken[node] & !remove | add);
    }

    /// Takes the items that one palette can colour out of `pending`.
    fn paint(&mut self, pending: &mut Vec<u32>) -> Vec<Vec<u32>> {
        let (mut painted, mut sizes) = (Vec::new(), [0_usize; PALETTE]);
        pending.retain(|&item| {
            let colour = self.free(item).trailing_zeros() as usize;
            if colour < PALETTE {
                self.change(item, 0, 1 << colour);
                painted.push((item, colour));
                sizes[colour] += 1;
            }
            colour == PALETTE
        });
        // Taking the first free colour needs few colours but crowds the early ones, so items move on to small ones.
        let used = sizes.iter().take_while(|&&size| size > 0).count();
        for _ in 0..2 {
            for (item, colour) in &mut painted {
                let free = self.free(*item);
                let smallest = (0..used).filter(|other| free >> other & 1 == 1).min_by_key(|&other| sizes[other]);
                if let Some(other) = smallest.filter(|&other| sizes[other] + 1 < sizes[*colour]) {
                    self.change(*item, 1 << *colour, 1 << other);
                    sizes[*colour] -= 1;
                    sizes[other] += 1;
                    *colour = other;
                }
            }
        }
        let mut colours = vec![Vec::new(); used];
        for (item, colour) in painted {
            self.change(item, u64::MAX, 0);
            colours[colour].push(item);
        }
        colours
    }
}
