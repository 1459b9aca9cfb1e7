//! Simulations against exact solutions, on every backend.

mod convergence;
mod exact;
mod invariants;
mod mistakes;
