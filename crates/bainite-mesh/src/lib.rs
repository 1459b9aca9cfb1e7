//! Meshes, named sets, generators and ordering.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.
