//! One suite for every backend. `BAINITE_TEST_BACKENDS` says which must be there.

mod plans;
mod support;
