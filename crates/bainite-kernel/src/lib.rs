//! Traced expressions, programs, derivatives and device routines.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.
