//! What the elements of a vector mean: the space that numbers them, and the assembly that they come from.

use std::sync::Arc;

use bainite_error::{Result, ensure};

/// The numbering of a space's unknowns.
pub trait Numbering: Send + Sync {
    /// A hash that spaces share if they are built alike. It may take time in proportion to the mesh, once.
    fn digest(&self) -> u64;

    /// The fields and the mesh, for a message.
    fn describe(&self) -> String;
}

/// Fails if `what` has another numbering than is `needed`. An unknown numbering fits any.
pub fn ensure_same_numbering(
    found: Option<&Arc<dyn Numbering>>,
    needed: Option<&Arc<dyn Numbering>>,
    what: &str,
) -> Result<()> {
    let Some((found, needed)) = found.zip(needed) else { return Ok(()) };
    ensure!(
        Arc::ptr_eq(found, needed) || found.digest() == needed.digest(),
        Invalid,
        "{what} belongs to another space: it has {}, and is used with {}. `Results::project` moves a field \
         between spaces",
        found.describe(),
        needed.describe()
    );
    Ok(())
}

/// The time of the assembly that a vector's elements come from.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Time {
    /// They come from no assembly.
    #[default]
    Unset,
    /// They belong to this time.
    At(f64),
    /// They combine several times.
    Mixed,
}

impl Time {
    /// The time of a combination of two vectors.
    #[must_use]
    pub fn combined(self, other: Time) -> Time {
        match (self, other) {
            (Time::Unset, time) | (time, Time::Unset) => time,
            _ if self == other => self,
            _ => Time::Mixed,
        }
    }
}

/// The matrix that has carried the prescribed values into a right-hand side, and that alone fits it.
#[derive(Clone, Copy, Debug)]
pub struct Lifting {
    /// A hash of the inputs that the matrix depends on.
    pub inputs: u64,
    /// Whether the matrix was assembled, or is an operator without entries.
    pub is_assembled: bool,
}

/// Where a vector's present elements come from. Writing to the vector changes it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    /// It passes from a right-hand side to the solution, and through sums.
    pub time: Time,
    /// Only a right-hand side under constraints and its copies have one.
    pub lifting: Option<Lifting>,
}

impl From<Time> for Origin {
    fn from(time: Time) -> Origin {
        Origin { time, lifting: None }
    }
}
