//! Vectors and matrices that are distributed over ranks.
//!
//! A rank owns one range of the rows and one of the columns. A matrix's own pattern and values are the block where
//! the two meet, and the rest of the rank's rows is its [`OffRank`] block. Unless it says otherwise, all ranks call
//! each function together.
//!
//! All values travel through a `Channel`. An [`Exchange`] packs items of an array into one, and a `BlockExchange`
//! packs blocks of a matrix.

mod block;
mod block_exchange;
mod channel;
mod distribution;
mod exchange;
mod gather;
mod halo;
mod matrices;
mod off_rank;
mod product;
mod selection;
mod split;
mod transpose;

pub use block::block_of;
pub use distribution::Distribution;
pub use exchange::Exchange;
pub use gather::Gathered;
pub use halo::Halo;
pub use off_rank::OffRank;
pub use split::Split;
pub use transpose::TransposedEntries;
