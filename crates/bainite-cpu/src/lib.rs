//! The CPU backend.
//!
//! A routine is compiled to the instructions of a small vector machine, which runs 32 threads of a group at once, as a
//! *warp*: each instruction is a few SIMD operations, under a mask of the threads that are active. The warps of a group
//! take turns on one core, and the groups are spread over the cores. No result depends on how many those are.
//! Long stretches of arithmetic also get machine code.
//!
//! A routine runs fastest when its groups have 32 threads, its loop bounds are the same for the whole warp, and it
//! addresses memory at `base + thread()`.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.

mod backend;
mod code;
mod compile;
mod jit;
mod launch;
mod machine;
mod memory;

pub use backend::{machine_code_bytes, open, open_baseline, open_interpreted};
