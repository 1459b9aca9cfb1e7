//! What every backend must do, checked against the host.

mod control;
mod primitives;
