//! The backend trait, devices, arrays and parallel primitives.
//!
//! A backend allocates, copies, and compiles and launches routines. Everything else is written once, as routines:
//!
//! ```text
//! device.for_each("scale", x.len(), |i| y.store(i, uniform_real(alpha) * x.load(i)))?;
//! ```
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.

mod array;
mod backend;
pub mod cache;
mod checked;
mod code;
mod device;
mod foreign;
mod job;
mod pages;
mod primitives;
mod queue;
mod report;
mod staging;
mod stand_in;
pub mod tuning;

pub use array::{Array, Element, Ints, Reals};
pub use backend::{Backend, BackendKind, Buffer, Compiled, Driver, Groups, Info, Precision, Scalar};
pub use device::{Counters, Device};
pub use foreign::{Foreign, Location, Stream};
pub use job::{Binding, Job, Slot, Uniform, shared_real, uniform, uniform_real};
pub use primitives::{
    Adjacency, Factor, NONE, Reducer, Reducible, Reduction, Right, bits_below, first_not_below, reduce_teams,
    uniform_size,
};
pub use report::{DeviceReport, Phase, PhaseReport};
pub use staging::{AsyncCopies, StagingBuffers, Transfer};
