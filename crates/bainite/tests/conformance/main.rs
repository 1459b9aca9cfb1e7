//! One suite for every backend. `BAINITE_TEST_BACKENDS` says which must be there.

mod debugging;
mod globals;
mod host_loop;
mod masses_and_loads;
mod measures;
mod plans;
mod results;
mod routines;
mod support;
mod tuning;
