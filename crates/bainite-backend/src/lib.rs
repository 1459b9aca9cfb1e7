//! The backend trait, devices, arrays and parallel primitives.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.
