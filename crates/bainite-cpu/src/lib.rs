//! The CPU backend.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.

mod backend;
mod machine;
mod memory;

pub use backend::open;
