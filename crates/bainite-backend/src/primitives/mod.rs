//! Parallel primitives. Each gives the same bits in every run.

mod adjacency;
pub(crate) mod host;
mod invert;
mod product;
pub(crate) mod reduce;
pub(crate) mod scan;
pub(crate) mod sort;

use bainite_kernel::Int;

pub use adjacency::{Adjacency, first_not_below};
pub use product::{Factor, Right};
pub use reduce::{Reducer, Reducible, Reduction, reduce_teams};

/// The index that stands for nothing.
pub const NONE: u32 = u32::MAX;

/// A size as an argument of the launch. The caller knows that it fits in 32 bits.
pub fn uniform_size(size: usize) -> Int {
    crate::uniform(size as u32)
}

/// The bits that the integers below `count` need.
pub fn bits_below(count: usize) -> u32 {
    count.next_power_of_two().trailing_zeros()
}
