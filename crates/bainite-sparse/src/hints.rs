//! What a matrix's maker knows and its entries do not show.

use std::sync::Arc;

use bainite_error::Result;

use crate::{Matrix, Numbering, Vector};

/// Facts about the unknowns that a matrix acts on, for preconditioners. They are computed only when asked for.
pub trait Hints: Send + Sync {
    /// The vectors that the operator without its constraints nearly annihilates, such as rigid motions. Their values
    /// at fixed unknowns are ignored. An empty list means one constant for each component of a node.
    fn near_null_space(&self) -> Result<Vec<Vector>> {
        Ok(Vec::new())
    }

    /// The numbering of the unknowns.
    fn numbering(&self) -> Option<&Arc<dyn Numbering>> {
        None
    }

    /// 0 at each unknown that a constraint fixes, and 1 at the rest, tied ones included.
    fn free_unknowns(&self) -> Result<Vector>;

    /// The interpolation from a space of lower order, in CSR with the nodes and blocks of this space as its rows. Its
    /// own hints describe the lower space. The rows of fixed unknowns need no special values.
    fn lower_order(&self) -> Result<Option<Matrix>> {
        Ok(None)
    }
}
