//! The solvers on every device, against known solutions and residuals that the host computes.

mod krylov;
mod problems;
