//! What other Bainite crates may do with the types that users see. The facade exports none of it.

pub use bainite_space::internal::*;
