//! Kernels, forms, plans and the assembler.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.
