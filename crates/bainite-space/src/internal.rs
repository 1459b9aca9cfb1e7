//! What other Bainite crates may do with the types that users see. The facade exports none of it.

pub use bainite_mesh::internal::*;
pub use bainite_sparse::internal::*;

pub use crate::batches::SpaceBatchesInternals;
pub use crate::constraints::couplings::ConstraintsCouplingsInternals;
pub use crate::constraints::matrix_free::ConstraintsFreeInternals;
pub use crate::field::FieldInternals;
pub use crate::hints::SpaceHintsInternals;
pub use crate::local::SpaceLocalInternals;
pub use crate::parameter::ParameterInternals;
pub use crate::results::functions::SpaceFunctionsInternals;
pub use crate::results::unknowns::SpaceUnknownsInternals;
pub use crate::space::SpaceInternals;
