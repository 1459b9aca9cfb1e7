//! Loops over the points and shape functions of a cell: on the host, or traced for a device.

mod host;
mod system;
mod values;

pub use host::CellLoop;
pub use system::HostSystem;
pub use values::CellValues;
