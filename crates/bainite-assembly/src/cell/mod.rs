//! Loops over the points and shape functions of a cell: on the host, or traced for a device.

mod host;
mod routine;
mod system;
pub(crate) mod traced;
mod values;

pub use host::CellLoop;
pub use routine::{ElementRoutine, ElementSystem};
pub use system::HostSystem;
pub use values::CellValues;
