//! Fields, their numbering on the device, and constraints.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.
