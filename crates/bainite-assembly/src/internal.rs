//! What other Bainite crates may do with the types that users see. The facade exports none of it.

pub use bainite_space::internal::*;

pub use crate::assembler::tuning::AssemblerTuningInternals;
pub use crate::averages::FormAveragesInternals;
pub use crate::form::FormInternals;
