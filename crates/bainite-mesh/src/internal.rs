//! What other Bainite crates may do with the types that users see. The facade exports none of it.

pub use bainite_element::internal::*;

pub use crate::builder::MeshBuilderInternals;
pub use crate::mesh::MeshInternals;
pub use crate::model::{LocationInternals, UnsupportedInternals};
pub use crate::sets::MeshSetsInternals;
