//! Sparsity patterns, colouring, vectors and matrices.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.
