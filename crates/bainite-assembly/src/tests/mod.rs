//! Tests of the crate's insides. Those of its results are in the conformance suite of `bainite`.

pub(crate) mod imitation;
mod layers;
mod plans;
