//! One suite for every backend. `BAINITE_TEST_BACKENDS` says which must be there.

mod host_loop;
mod measures;
mod plans;
mod support;
