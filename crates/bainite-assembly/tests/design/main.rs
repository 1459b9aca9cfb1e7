//! Tests of the crate's layers and plans. Those of its results are in the conformance suite of `bainite`.

mod imitation;
mod layers;
mod plans;
