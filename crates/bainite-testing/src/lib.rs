//! The devices that tests run on.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.
