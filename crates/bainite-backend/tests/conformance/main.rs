//! What every backend must do, checked against the host.

mod background;
mod control;
mod diagnosis;
mod foreign;
mod functions;
mod lowering;
mod memory;
mod primitives;
mod speed;
