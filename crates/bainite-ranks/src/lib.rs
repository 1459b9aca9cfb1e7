//! Messages between the ranks that share a problem. Nothing here needs MPI.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.

mod communicator;
mod threads;

pub use communicator::{Alone, Communicator, Message};
pub use threads::on_thread_ranks;

/// A shared handle to this rank's communicator.
pub type Ranks = std::sync::Arc<dyn Communicator>;
