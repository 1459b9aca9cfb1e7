//! The one error type.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::{fmt, io};

/// The result of anything in Bainite that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs that handle some failures differently from others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument is wrong: a misspelt set, a vector of another length.
    Invalid,
    /// The request makes sense, but Bainite or this device cannot do it.
    Unsupported,
    /// A file cannot be opened, read or written.
    Io,
    /// A file's content is not what its format demands.
    Parse,
    /// A mesh is not valid: a tangled cell, a node that does not exist.
    Mesh,
    /// A kernel is not valid, or gave a value that is not a number.
    Kernel,
    /// A device is absent or has failed.
    Device,
    /// The device has too little memory.
    OutOfMemory,
    /// A count is past what 32-bit indices hold, or past a stated limit.
    TooLarge,
    /// A solver found no solution.
    Solver,
}

/// A failure, with a message that names its cause.
///
/// Where the operating system or another library has failed, [`source`](std::error::Error::source) is its error.
/// Errors are equal if their kinds and messages are.
#[derive(Clone, derive_more::Display, derive_more::Debug)]
#[display("{message}")]
#[debug("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: Box<str>,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Error {
        Error { kind, message: message.to_string().into(), cause: None }
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The same error with `context`, such as a file name, before its message.
    #[must_use]
    pub fn context(self, context: impl fmt::Display) -> Error {
        Error { message: format!("{context}: {}", self.message).into(), ..self }
    }

    /// The same error with `cause` as its source, and with the cause's message after its own.
    #[must_use]
    pub fn caused_by(self, cause: impl std::error::Error + Send + Sync + 'static) -> Error {
        Error { kind: self.kind, message: format!("{}: {cause}", self.message).into(), cause: Some(Arc::new(cause)) }
    }

    /// The kind of the [`io::Error`] among its causes, such as [`io::ErrorKind::NotFound`].
    pub fn io_kind(&self) -> Option<io::ErrorKind> {
        let mut causes = std::iter::successors(std::error::Error::source(self), |cause| cause.source());
        causes.find_map(|cause| cause.downcast_ref()).map(io::Error::kind)
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Error) -> bool {
        self.kind == other.kind && self.message == other.message
    }
}

impl Eq for Error {}

// Nothing changes a cause, so a panic cannot leave one half changed.
impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}

// A `main` that returns an error prints this form, so it is the message too.
impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.cause.as_deref()?)
    }
}

/// Lets `?` pass on the failure of a program's own input or output.
impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Error {
        Error { kind: ErrorKind::Io, message: cause.to_string().into(), cause: Some(Arc::new(cause)) }
    }
}

/// Makes an [`Error`]: `error!(Invalid, "no set named {name:?}")`.
#[macro_export]
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($message)+))
    };
}

/// Returns an [`Error`] from the enclosing function.
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+))
    };
}

/// Returns an [`Error`] from the enclosing function unless a condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            $crate::bail!($($error)+);
        }
    };
}

/// A count of `what` as a 32-bit index. The largest value is kept free to mean "none".
pub fn index_count(count: u64, what: &str) -> Result<u32> {
    ensure!(count < u64::from(u32::MAX), TooLarge, "{count} {what} are more than 32-bit indices can address");
    Ok(count as u32)
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn a_cause_survives_context_cloning_and_wrapping() {
        let error = Error::from(io::Error::new(io::ErrorKind::NotFound, "it is gone")).context("a.msh").clone();
        assert_eq!(error.source().map(ToString::to_string).as_deref(), Some("it is gone"));
        let outer = error!(Mesh, "no mesh").caused_by(error);
        assert_eq!(outer.to_string(), "no mesh: a.msh: it is gone");
        assert_eq!((outer.kind(), outer.io_kind()), (ErrorKind::Mesh, Some(io::ErrorKind::NotFound)));
        assert_eq!(error!(Io, "no cause").io_kind(), None);
    }
}
